"""One whole tuning, on all of a sample's rows or on some of them."""

import zlib
from collections.abc import Hashable

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.model.model import Model
from plainbayes.model.partial_rows import PartialRows
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings, Tuning
from plainbayes.tuned.standing_alone import StandingAlone
from plainbayes.tuned.table_columns import TableColumns
from plainbayes.tuned.table_tuner import TableTuner
from plainbayes.tuned.text_family import TunedCounts, TunedText
from plainbayes.tuned.text_tuner import TextColumn, TextTuner
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import MOST_BIASES, Weights, log_losses
from plainbayes.values.fingerprints import class_fingerprints
from plainbayes.values.frame import Frame

FEWEST_CASES = 30  # to check anything on, or to doubt the classes' shares
_MANY_BLANK = 0.02  # of the documents; then being blank is worth a bias


class Sample:
    """The columns to tune, read once for every attempt. `hashes` has one for each row."""

    def __init__(
        self, frame: Frame, schema: Schema, groups: tuple[Group, ...], untuned: list[Group],
        hashes: Array, seed: int, threads: int,
    ) -> None:  # fmt: skip
        self.frame, self.schema, self.untuned = frame, schema, untuned
        self.hashes, self.seed, self.threads = hashes, seed, threads
        # In the order that a schema keeps when it takes on another column.
        self.groups = tuple(sorted(groups, key=lambda group: schema.names.index(group.names[0])))
        frames = schema.regrouped(self.groups).select(frame)
        self.columns = [
            TextColumn(own, family, threads)
            if isinstance(family, TunedText)
            else TableColumns(own, [schema.family_names[name] for name in names], threads)
            for (family, names), own in zip(self.groups, frames, strict=True)
        ]
        texts = [column for column in self.columns if isinstance(column, TextColumn)]
        self.has_text = bool(texts)
        # Documents alone carry the bias themselves, so that unknown words leave the prior as it is.
        self.has_biased_prior = len(texts) < len(self.columns) or any(
            text.is_blank.mean() > _MANY_BLANK for text in texts
        )


class Attempt:
    """Making it chooses the views and fits their weights."""

    def __init__(self, sample: Sample, rows: TuningRows) -> None:
        self._sample, self._rows = sample, rows
        biased = rows.n_classes <= MOST_BIASES and rows.weights.sum() >= FEWEST_CASES
        self._tuners = [
            TableTuner(column, rows)
            if isinstance(column, TableColumns)
            else TextTuner(column, rows, biased and not sample.has_biased_prior)
            for column in sample.columns
        ]
        self._fitted = fitted = Weights(
            rows, rows.judged, biased and sample.has_biased_prior, sample.threads
        )
        fitted.start([view for tuner in self._tuners for view in tuner.views])
        cost = fitted.fit(steps=10, tolerance=0.003)
        for tuner in self._tuners:
            if isinstance(tuner, TableTuner):
                tuner.search(fitted, cost, sample.seed)
        fitted.fit(steps=6, tolerance=3e-4)
        self._partial_rows: PartialRows | None = None

    def losses(self) -> Array:
        """The log loss of each judged row, from the counts of the other folds."""
        return log_losses(self._fitted.scores, self._fitted.labels)

    def weigh_alone(self) -> dict[Hashable, tuple[float, float, float]]:
        """Prepare for partial rows. Returns what `StandingAlone.errors` does, by name."""
        sample, fitted = self._sample, self._fitted
        names: list[Hashable] = []
        columns, terms = [], []
        for tuner, (family, own) in zip(self._tuners, sample.groups, strict=True):
            if isinstance(tuner, TableTuner):
                terms += [
                    ({len(names) + j: lost for j, lost in js.items()}, views)
                    for js, views in tuner.combined()
                ]
            names += ["the counts"] if isinstance(family, TunedCounts) else own
            columns += tuner.columns()
        terms += [({j: 1.0}, column.views) for j, column in enumerate(columns)]
        influences = np.array([fitted.influence(views) for _, views in terms])
        stakes = np.zeros(len(columns))
        for (members, _), share in zip(terms, influences / (influences.sum() or 1), strict=True):
            stakes[[*members]] += share * np.array([*members.values()])
        is_matrix = any(isinstance(group.family, TunedCounts) for group in sample.groups)
        if is_matrix or not columns or not len(fitted.labels):
            return {}
        alone = StandingAlone(columns, stakes, self._rows)
        if len(columns) > 1:
            self._partial_rows = alone.partial_rows(fitted)
        return {names[j]: errors for j, errors in alone.errors().items()}

    def model(self, scale: float = 1.0) -> Model:
        """A model that holds no rows, with its evidence scaled for good."""
        sample, rows, fitted = self._sample, self._rows, self._fitted
        fitted.rescale(scale)
        tuned = [
            Group(tuner.family(), group.names)
            for tuner, group in zip(self._tuners, sample.groups, strict=True)
        ]
        signature = 0
        for array in (sample.hashes[rows.positions], rows.labels, fitted.parameters()):
            signature = zlib.crc32(array.data, signature)
        biases = tuple((fitted.bias - fitted.bias.mean()).tolist())
        fingerprints = tuple(class_fingerprints(rows.classes))
        tuning = Tuning(signature, sample.seed, fingerprints, biases, self._partial_rows)
        schema = sample.schema.regrouped((*sample.untuned, *tuned))
        return Model(schema, Settings(tuning=tuning))
