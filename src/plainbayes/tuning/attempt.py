"""One whole tuning: each kind of view is proposed in turn, and the rows give each its weight.

To add a kind of view, write a `Proposer` and list it in `_proposers`.
"""

import zlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.model.examples import Examples
from plainbayes.model.model import Model, Settings, Tuning
from plainbayes.model.partial_rows import PartialRows
from plainbayes.model.schema import Group, Schema
from plainbayes.tuned.text_family import TunedCounts, TunedText
from plainbayes.tuning.columns import ColumnViews, Table
from plainbayes.tuning.combinations import Combinations
from plainbayes.tuning.curves import Curves
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.trees import Trees
from plainbayes.tuning.weights import (
    Subject,
    TunedColumn,
    View,
    Weights,
    centred,
    dense_view,
    log_losses,
)
from plainbayes.tuning.words import Documents, WordCounts, WordSvms
from plainbayes.values.frame import Names, SparseFrame
from plainbayes.values.labels import class_fingerprints

FEWEST_CASES = 30  # to check anything on, or to doubt the classes' shares
_FEWEST_ROWS = 10  # to cut bins from
_WIDE, _MOST_VALUED = 200, 1000  # a wider sparse matrix is mostly taken for a bag of words
_MANY_BLANK = 0.02  # of the documents; then being blank is worth a bias
_MOST_BIASES = 64  # with more classes than this, the prior alone sets them apart

_MOST_COLUMNS, _MOST_SCORES, _ROWS_ALONE = 100, 6000, 800  # the second is rows × classes
_MOST_OVERLAPS, _LEAST_OVERLAP = 8, 0.05
_WHOLE_SLIDE = 0.7  # of the evidence, gone, slides a row all the way
_TOLERATED_LOSS = 2.0  # in nats, over all the rows tuned on
_TOLERATED_TURNS = 0.01  # of their predictions, since the promise is measured without sliding


class Sample:
    """The columns to tune, read once for every attempt. Each group will be one tuned family."""

    def __init__(self, rows: Examples, schema: Schema, threads: int) -> None:
        self.frame = rows.frame
        self.schema = schema
        groups, self.untuned = _drafted_groups(rows, schema)
        # In the order that a schema keeps when it takes on another column.
        self.groups = sorted(groups, key=lambda group: schema.names.index(group.names[0]))
        frames = schema.regrouped(tuple(self.groups)).select(rows.frame)
        self.parts = [
            Documents(frame, family, threads)
            if isinstance(family, TunedText)
            else Table(frame, [schema.family_names[name] for name in names])
            for (family, names), frame in zip(self.groups, frames, strict=True)
        ]


def _proposers(part: Table | Documents, rows: TuningRows, n_biases: int) -> list[Any]:
    """The kinds of view, in the order in which they are tried. The first lists the `columns`."""
    if isinstance(part, Table):
        columns = ColumnViews(part, rows)
        return [columns, Curves(columns), Trees(columns), Combinations(columns)]
    counts = WordCounts(part, rows, n_biases)
    return [counts, WordSvms(part, rows, counts.columns[0].subject)]


class Attempt:
    """The views that some of a sample's rows choose, with their weights."""

    def __init__(self, sample: Sample, rows: TuningRows) -> None:
        self._sample = sample
        self._rows = rows
        is_biased = rows.n_classes <= _MOST_BIASES and rows.n_cases >= FEWEST_CASES
        n_biases = rows.n_classes if is_biased else 0
        # Texts alone carry the biases themselves, so that unknown words leave the prior as it is.
        is_all_text = all(
            isinstance(part, Documents) and part.share_blank <= _MANY_BLANK for part in sample.parts
        )
        of_texts, of_prior = (n_biases, 0) if is_all_text else (0, n_biases)
        self._by_part = [_proposers(part, rows, of_texts) for part in sample.parts]
        proposers = [proposer for of_part in self._by_part for proposer in of_part]

        self.weights = weights = Weights(rows, rows.judged, of_prior)
        weights.start([view for proposer in proposers for view in proposer.views])
        weights.fit(steps=10, tolerance=0.003)
        for proposer in proposers:
            for proposal in proposer.propose(weights):
                weights.consider(proposal)
        weights.fit(steps=6, tolerance=3e-4)

    def standing_alone(self) -> "StandingAlone | None":
        """Weigh each column by itself. None for a bag of counts, or with nothing to judge by."""
        columns = [column for first, *_ in self._by_part for column in first.columns]
        is_matrix = any(isinstance(family, TunedCounts) for family, _ in self._sample.groups)
        if is_matrix or not columns or not len(self._rows.judged):
            return None
        return StandingAlone(columns, self.weights, self._rows)

    def model(self, scale: float = 1.0, partial_rows: PartialRows | None = None) -> Model:
        """A model that holds no rows. The attempt's weights are multiplied by `scale` for good."""
        sample, rows, parameters = self._sample, self._rows, self.weights.parameters
        for parameter in parameters:
            parameter.weight *= scale
        groups = list(sample.untuned)
        for group, part, proposers in zip(sample.groups, sample.parts, self._by_part, strict=True):
            options = {"unit": rows.unit}
            for proposer in proposers:
                options |= proposer.finish()
            groups.append(Group(part.family(**options), group.names))
        weights = np.array([parameter.weight for parameter in parameters])
        signature = zlib.crc32(rows.hashes.tobytes() + weights.tobytes())
        biases = tuple(centred(self.weights.biases) or [0.0] * rows.n_classes)
        fingerprints = tuple(class_fingerprints(rows.classes))
        tuning = Tuning(signature, rows.seed, fingerprints, biases, partial_rows)
        return Model(sample.schema.regrouped(tuple(groups)), Settings(tuning=tuning))


class StandingAlone:
    """What each column says by itself, and from that, how partial rows are to be scored.

    Making it fits the weights of each column's `alone` views, and the scale of each text.
    """

    def __init__(self, columns: list[TunedColumn], tuned: Weights, rows: TuningRows) -> None:
        self._columns = columns
        self._tuned = tuned
        self._rows = rows
        self._size = max(_MOST_SCORES // rows.n_classes, _ROWS_ALONE)
        by_subject = defaultdict[Subject, list[View]](list)
        for view in tuned.views:
            by_subject[view.subject].append(view)
        carried = _carried(by_subject, tuned, columns)
        self._chosen = chosen = np.sort(np.argsort(-carried, kind="stable")[:_MOST_COLUMNS])
        self._carried, self._scales = np.zeros((2, len(columns)))
        self._carried[chosen] = carried[chosen] + 0.5 / len(chosen)
        for j in chosen:
            self._scales[j] = self._fit(columns[j], by_subject[columns[j].subject])
        self._evidence = self._evidence_at(slice(self._size))
        self._labels = tuned.labels[: self._size]

    def giveaways(self) -> dict[Hashable, float | None]:
        """The columns of a table that get nearly every row right alone, with their accuracy."""
        weights = self._tuned.row_weights[: self._size]
        guessing = weights.sum() - np.bincount(self._labels, weights).max()
        # A row at each border between two classes may fall on the wrong side of a cut.
        few = 0.05 * guessing + min(self._rows.n_classes - 1, guessing / 20)
        predicted = (self._evidence + np.log(self._rows.prior)).argmax(axis=2)
        return {
            self._columns[j].name: float(1 - wrong / weights.sum())
            for j, wrong in zip(self._chosen, (predicted != self._labels) @ weights, strict=True)
            if not self._columns[j].is_text and guessing >= 10 and wrong < few
        }

    def partial_rows(self) -> PartialRows | None:
        """With the least slack at which the rows tuned on, gaps and all, are scored no worse."""
        if len(self._columns) < 2:
            return None
        tuned = self._tuned
        whole = self._carried.sum()
        overlaps = self._overlaps()
        given = np.array([column.given for column in self._columns])
        lost = self._carried @ ~given

        def with_slack(slack: float) -> PartialRows:
            width = float(np.clip((whole - slack) / 2, 0.01, _WHOLE_SLIDE))
            steps = np.round(self._carried / width, 6).tolist()
            return PartialRows(steps, slack / width * (1 + 1e-4), self._scales.tolist(), overlaps)

        # The rows with most gaps, and a sample that stands for the others that have any.
        gappy = np.argsort(-lost, kind="stable")[: np.count_nonzero(lost)]
        step = len(gappy) // self._size + 1
        some = np.concatenate([gappy[:200], gappy[200::step]])
        weights = tuned.row_weights[some]
        weights[200:] *= step
        given = given[:, some]
        scores = tuned.scores[some]
        # The evidence has its scale already.
        shares = replace(with_slack(0), scales=[1] * len(given)).weights(given)[self._chosen]
        alone = np.log(self._rows.prior) + np.einsum("jr,jrc->rc", shares, self._evidence_at(some))

        def loss(choice: PartialRows) -> float:
            slid = scores + choice.slides(given)[:, None] * (alone - scores)
            turned = weights @ (slid.argmax(axis=1) != scores.argmax(axis=1))
            if turned > _TOLERATED_TURNS * tuned.n_cases:
                return np.inf
            return weights @ log_losses(slid, tuned.labels[some])

        slacks = np.unique(np.linspace(0, min(lost.max(), whole), 9))
        choices = [with_slack(slack) for slack in slacks.tolist()]
        losses = np.array([loss(choice) for choice in choices])
        return choices[np.argmax(losses <= losses.min() + _TOLERATED_LOSS)]

    def _fit(self, column: TunedColumn, tuned_views: list[View]) -> float:
        """Weigh a column's `alone` views on the rows that have a value. Returns its scale."""
        views = column.alone
        if len(views) == 1 and views[0].plain == 1:
            views[0].weight = 1.0  # a few levels, or two bins: their counts are the answer
            return 1.0
        if column.is_text:
            evidence = self._tuned.evidence_of(tuned_views, slice(None))
            views.append(dense_view(column.subject, evidence, plain=1, stiffness=0.2))
        some = np.flatnonzero(column.given)[: self._size]
        weights = Weights(self._rows, self._rows.judged[some])
        weights.add([replace(view, codes=view.codes[some]) for view in views])
        weights.fit(steps=4, tolerance=0.002)
        for view, fitted in zip(views, weights.views, strict=True):
            view.weight = fitted.weight
        return views[0].weight if column.is_text else 1.0

    def _evidence_at(self, some: Ints | slice) -> Array:
        """(chosen columns, rows, classes), centred; 0 where a column is not given."""
        columns = [self._columns[j] for j in self._chosen]
        evidence = np.array(
            [self._tuned.evidence_of(c.alone, some) * c.given[some, None] for c in columns]
        )
        return evidence - (evidence @ self._rows.prior)[..., None]

    def _overlaps(self) -> list[list[tuple[int, float]]]:
        """How much of one column's evidence another repeats, among rows of one class."""
        within = self._evidence * np.sqrt(self._rows.prior)
        for label in np.unique(self._labels):
            of_class = self._labels == label
            within[:, of_class] -= within[:, of_class].mean(axis=1, keepdims=True)
        flat = within.reshape(len(within), -1)
        covariance = flat @ flat.T
        shares = (covariance / (covariance.diagonal()[:, None] + 1e-9)).clip(0, 10).round(3)
        np.fill_diagonal(shares, 0)
        chosen = self._chosen.tolist()
        overlaps: list[list[tuple[int, float]]] = [[] for _ in self._columns]
        for j, repeated in zip(chosen, shares, strict=True):
            largest = np.argsort(-repeated, kind="stable")[:_MOST_OVERLAPS]
            overlaps[j] = [
                (chosen[k], repeated[k]) for k in largest if repeated[k] > _LEAST_OVERLAP
            ]
        return overlaps


def _carried(
    by_subject: dict[Subject, list[View]], tuned: Weights, columns: list[TunedColumn]
) -> Floats:
    """For each column, the share of all the evidence that is lost without it."""
    carried = {column.name: 0.0 for column in columns}
    total = 0.0
    for subject, views in by_subject.items():
        influence = tuned.influence(views)
        total += influence
        for name, share in subject:
            carried[name] += share * influence
    return np.array(list(carried.values())) / (total or 1)


def _drafted_groups(rows: Examples, schema: Schema) -> tuple[list[Group], list[Group]]:
    """The groups to tune, and those that stay plain.

    Each text is tuned by itself, and all other columns together. But bins cut from a handful of
    rows, or from one class, would blind the model to what it learns later.
    """
    texts, others = [], []
    for family, names in schema.groups:
        if isinstance(family, TunedText):
            texts.append(Group(family, names))
            continue
        if isinstance(rows.frame, SparseFrame) and len(names) > _WIDE:
            rare, names = _by_density(rows.frame, names)
            if rare:
                texts.append(Group(TunedCounts(), rare))
        if names:
            others.append(Group(family, names))
    weights = np.broadcast_to(rows.labels.weights, rows.frame.n_rows)
    cases = np.count_nonzero(weights) if (weights % 1).any() else weights.sum()
    if cases < _FEWEST_ROWS or np.count_nonzero(rows.labels.totals) < 2:
        return texts, others
    if len(others) > 1:
        members = {name for group in others for name in group.names}
        others = [Group(others[0].family, [name for name in schema.used if name in members])]
    return others + texts, []


def _by_density(frame: SparseFrame, names: Names) -> tuple[Names, Names]:
    """The columns whose presence says most, and those filled so often that their values must."""
    matrix = frame.matrix[:: frame.n_rows // 10_000 + 1]
    shares = np.bincount(matrix.indices, minlength=matrix.shape[1]) / matrix.shape[0]
    fullest = np.argsort(-shares, kind="stable")[:_MOST_VALUED]
    common = {frame.names[j] for j in fullest[shares[fullest] > 0.5].tolist()}
    if not common:
        return names, []
    return [n for n in names if n not in common], [n for n in names if n in common]
