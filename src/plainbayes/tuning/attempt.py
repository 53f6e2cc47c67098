"""One whole tuning: each kind of view is proposed in turn, and the rows give each its weight.

To add a kind of view, write a `Proposer` and list it in `_proposers`.
"""

import zlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.model.model import Model, Settings, Tuning
from plainbayes.model.schema import Group, Schema
from plainbayes.sources.source import Examples
from plainbayes.tables.table import PartialRows
from plainbayes.tuned.text_family import TunedCounts, TunedText
from plainbayes.tuning.columns import ColumnViews, TableColumns
from plainbayes.tuning.combinations import CombinationViews
from plainbayes.tuning.curves import CurveViews
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.trees import TreeViews
from plainbayes.tuning.weights import (
    Subject,
    TunedColumn,
    View,
    Weights,
    centred,
    dense_view,
    log_losses,
)
from plainbayes.tuning.words import Documents, WordCountViews, WordSvmViews
from plainbayes.values.frame import Names, SparseFrame
from plainbayes.values.labels import class_fingerprints

FEWEST_CASES = 30  # to check anything on, or to doubt the classes' shares
_FEWEST_ROWS = 10  # to cut bins from
_WIDE = 200  # columns; a wider sparse matrix is mostly taken for a bag of words
_MOST_VALUED = 1000  # of its columns, that are not
_MANY_BLANK = 0.02  # of the documents; then being blank is worth a bias
_MOST_BIASES = 64  # with more classes than this, the prior alone sets them apart

_MOST_COLUMNS = 100  # that are weighed alone
_MOST_SCORES = 6000  # rows × classes that they are weighed on
_ROWS_ALONE = 800  # but at least so many rows
_MOST_OVERLAPS = 8
_LEAST_OVERLAP = 0.05
_WHOLE_SLIDE = 0.7  # of the evidence, gone, slides a row all the way
_TOLERATED_LOSS = 2.0  # from sliding, in nats over all the rows tuned on
_TOLERATED_TURNS = 0.01  # of their predictions, since the promise is measured without sliding
_GAPPIEST = 200  # rows, which are all tried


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
            else TableColumns(frame, [schema.family_names[name] for name in names])
            for (family, names), frame in zip(self.groups, frames, strict=True)
        ]


def _proposers(part: TableColumns | Documents, rows: TuningRows, n_biases: int) -> list[Any]:
    """The kinds of view, in the order in which they are tried. The first lists the `columns`."""
    if isinstance(part, TableColumns):
        columns = ColumnViews(part, rows)
        return [columns, CurveViews(columns), TreeViews(columns), CombinationViews(columns)]
    counts = WordCountViews(part, rows, n_biases)
    return [counts, WordSvmViews(part, rows, counts.columns[0].subject)]


class Alone(NamedTuple):
    """What follows from weighing each column by itself."""

    partial_rows: PartialRows | None
    giveaways: dict[Hashable, float | None]  # those that get nearly every row right, and how many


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

    def standing_alone(self) -> Alone:
        """Weigh each column by itself. The columns of a bag of counts are too many for that."""
        columns = [column for first, *_ in self._by_part for column in first.columns]
        is_matrix = any(isinstance(family, TunedCounts) for family, _ in self._sample.groups)
        if is_matrix or not columns or not len(self._rows.judged):
            return Alone(None, {})
        return _weighed_alone(columns, self.weights, self._rows)

    def model(self, scale: float = 1.0, partial_rows: PartialRows | None = None) -> Model:
        """A model that holds no rows. The attempt's weights are multiplied by `scale` for good."""
        sample = self._sample
        rows = self._rows
        parameters = self.weights.parameters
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


def _weighed_alone(columns: list[TunedColumn], tuned: Weights, rows: TuningRows) -> Alone:
    """Fit each telling column's `alone` views, and see how far the columns repeat each other."""
    by_subject = defaultdict[Subject, list[View]](list)
    for view in tuned.views:
        by_subject[view.subject].append(view)
    carried = _carried(by_subject, tuned, columns)
    chosen = np.sort(np.argsort(-carried, kind="stable")[:_MOST_COLUMNS]).tolist()
    steps, scales = np.zeros((2, len(columns)))
    steps[chosen] = carried[chosen] + 0.5 / len(chosen)

    n_rows = max(_MOST_SCORES // rows.n_classes, _ROWS_ALONE)
    labels = tuned.labels[:n_rows]
    weights = tuned.row_weights[:n_rows]
    guessing = weights.sum() - np.bincount(labels, weights).max()
    # A row at each border between two classes may fall on the wrong side of a cut.
    few = 0.05 * guessing + min(rows.n_classes - 1, guessing / 20)
    giveaways: dict[Hashable, float | None] = {}
    by_column = []
    for j in chosen:
        column = columns[j]
        if column.is_text:
            evidence = tuned.evidence_of(by_subject[column.subject])
            column.alone.append(dense_view(column.subject, evidence, plain=1, stiffness=0.2))
        _fit_alone(column, rows, n_rows)
        scales[j] = column.alone[0].weight if column.is_text else 1
        evidence = tuned.evidence_of(column.alone, slice(n_rows)) * column.given[:n_rows, None]
        by_column.append(evidence - (evidence @ rows.prior)[:, None])
        wrong = weights @ ((evidence + np.log(rows.prior)).argmax(axis=1) != labels)
        if guessing >= 10 and wrong < few and not column.is_text:
            giveaways[column.name] = float(1 - wrong / weights.sum())
    if len(columns) < 2:
        return Alone(None, giveaways)

    overlaps: list[list[tuple[int, float]]] = [[] for _ in columns]
    repeats = _repeats(np.array(by_column) * np.sqrt(rows.prior), labels)
    for j, shares in zip(chosen, repeats.tolist(), strict=True):
        largest = sorted(zip(chosen, shares, strict=True), key=lambda pair: -pair[1])
        overlaps[j] = [pair for pair in largest[:_MOST_OVERLAPS] if pair[1] > _LEAST_OVERLAP]
    draft = PartialRows(steps.tolist(), 0.0, [1.0] * len(columns), overlaps)
    partial_rows = _with_least_slack(draft, columns, tuned, rows)
    return Alone(replace(partial_rows, scales=scales.tolist()), giveaways)


def _with_least_slack(
    draft: PartialRows, columns: list[TunedColumn], tuned: Weights, rows: TuningRows
) -> PartialRows:
    """The least slack at which the rows tuned on, gaps and all, are scored no worse for sliding.

    The draft's steps are the shares of the evidence that are lost with each column.
    """
    steps = np.array(draft.steps)
    given = np.array([column.given for column in columns])
    lost = steps @ ~given
    # The rows with most gaps, and a sample that stands for the others that have any.
    gappy = np.argsort(-lost, kind="stable")[: np.count_nonzero(lost)]
    stride = len(gappy) // max(_MOST_SCORES // rows.n_classes, _ROWS_ALONE) + 1
    some = np.append(gappy[:_GAPPIEST], gappy[_GAPPIEST::stride])
    weights = tuned.row_weights[some]
    weights[_GAPPIEST:] *= stride
    given = given[:, some]
    scores = tuned.scores[some]
    alone = np.log(rows.prior)
    for column, shares in zip(columns, draft.weights(given), strict=True):
        alone = alone + shares[:, None] * tuned.evidence_of(column.alone, some)
    losses = []
    choices = []
    for slack in np.linspace(0, lost.max(), 9):
        width = np.clip((steps.sum() - slack) / 2, 0.01, _WHOLE_SLIDE)
        slack = float(slack / width * (1 + 1e-4))
        choices.append(replace(draft, steps=(steps / width).round(6).tolist(), slack=slack))
        slid = scores + choices[-1].slides(given)[:, None] * (alone - scores)
        turned = weights @ (slid.argmax(axis=1) != scores.argmax(axis=1))
        is_tolerated = turned <= _TOLERATED_TURNS * tuned.n_cases
        losses.append(weights @ log_losses(slid, tuned.labels[some]) if is_tolerated else np.inf)
    return choices[np.argmax(np.array(losses) <= min(losses) + _TOLERATED_LOSS)]


def _fit_alone(column: TunedColumn, rows: TuningRows, n_rows: int) -> None:
    """Weigh a column's `alone` views, on so many of the rows that have a value in it."""
    views = column.alone
    if len(views) == 1 and views[0].plain == 1 and not column.is_text:
        views[0].weight = 1.0  # a few levels, or two bins: their counts are the answer
        return
    some = np.flatnonzero(column.given)[:n_rows]
    weights = Weights(rows, rows.judged[some])
    weights.add([replace(view, codes=view.codes[some]) for view in views])
    weights.fit(steps=4, tolerance=0.002)
    for view, fitted in zip(views, weights.views, strict=True):
        view.weight = fitted.weight


def _repeats(evidence: Array, labels: Ints) -> Floats:
    """How much of each column's evidence each other repeats, among rows of one class.

    `evidence` is (columns, rows, classes), and is centred in place.
    """
    for label in np.unique(labels):
        evidence[:, labels == label] -= evidence[:, labels == label].mean(axis=1, keepdims=True)
    flat = evidence.reshape(len(evidence), -1)
    covariance = flat @ flat.T
    shares = covariance / (covariance.diagonal()[:, None] + 1e-9)
    np.fill_diagonal(shares, 0)
    return shares.clip(0, 10).round(3)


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
    texts = []
    others = []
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
