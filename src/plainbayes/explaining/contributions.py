"""Each column's evidence for many rows, measured from that of the average row learned.

Uncentred, a value that nearly every row has would seem to be a reason for every answer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from plainbayes.adapting import shares
from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.threads import blocks, run_all
from plainbayes.errors import DataError
from plainbayes.families.family import Family, Fitted
from plainbayes.limits import MOST_CONTRIBUTIONS
from plainbayes.model.model import Model
from plainbayes.model.partial_rows import given_columns
from plainbayes.tables.quadratic import HugeValue
from plainbayes.tables.table import Sliding, Table
from plainbayes.values.frame import Frame
from plainbayes.values.numbers import refuse_huge

_BLOCK_BYTES = 1 << 23
_learned: "WeakKeyDictionary[Table, Floats]" = WeakKeyDictionary()  # a change makes a new table

Runs = list[tuple[slice, Any]]  # where each run of rows stands, and the block that a table reads


class ReadPart(NamedTuple):
    """A part of a model with its columns of some rows, and their places among all the columns."""

    family: Family
    fitted: Fitted
    frame: Frame
    places: Ints


def contributions(model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, columns, classes). With `constants`, a row's add up to its log joints."""
    with model.lock:
        splitter = Splitter.of(model, frame := model.schema.frame(X))
        if frame.n_rows * (size := splitter.centres.size) > MOST_CONTRIBUTIONS:
            raise DataError(
                f"{frame.n_rows:,} rows of {len(model.schema.names):,} columns have too many "
                f"contributions to hold. Ask for {MOST_CONTRIBUTIONS // size:,} rows at a time."
            )
        out = np.zeros((frame.n_rows, *splitter.centres.shape))
        tasks = splitter.row_blocks(frame.n_rows)
        run_all(lambda rows: splitter.fill(rows, out[rows]), tasks, threads)
    return out


def constants(model: Model) -> Floats:
    """(classes,): the log joints of the average row learned."""
    with model.lock:
        return model.log_prior() + centres(model).sum(axis=0)


def centres(model: Model) -> Floats:
    """(columns, classes): each column's mean evidence in the rows learned."""
    if corrections := model.corrections:
        return corrections.scale * counted_centres(model) + shares.centres(
            corrections, model.class_weights.sum()
        )
    return counted_centres(model)


def counted_centres(model: Model) -> Floats:
    """The same without any corrections."""
    sums = np.zeros((len(model.schema.names), len(model.log_prior())))
    for part, fitted, own in zip(model.parts, model.fitted(), places(model), strict=True):
        if fitted.table not in _learned:
            _learned[fitted.table] = part.family.evidence_learned(fitted)
        sums[own] = _learned[fitted.table]
    return sums / (model.tallied_weight or 1)


def places(model: Model) -> list[Ints]:
    """For each part, where its columns stand among all the model's."""
    names = model.schema.names
    if len(model.parts) == 1 and model.parts[0].names == names:
        return [np.arange(len(names))]
    place = {name: j for j, name in enumerate(names)}
    return [np.array([place[name] for name in part.names]) for part in model.parts]


class Splitter:
    """Splits the scores of a frame's rows by column. Hold the model's lock while it is in use."""

    def __init__(self, model: Model, frames: list[Frame]) -> None:
        """`frames` has each part's columns, read."""
        self._model, self._ones = model, np.ones(len(model.classes))
        self.centres, self._counted_centres = centres(model), counted_centres(model)
        families = [part.family for part in model.parts]
        self.parts = [*map(ReadPart, families, model.fitted(), frames, places(model))]

    @classmethod
    def of(cls, model: Model, frame: Frame) -> "Splitter":
        """For rows as they were given."""
        return cls(model, model.schema.select(frame, model.known) if frame.n_rows else [])

    def row_blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows that are short enough to work on at once."""
        row_cost = 8 * self.centres.size + sum(p.family.row_cost(p.frame) for p in self.parts)
        return blocks(n_rows, int(_BLOCK_BYTES / (row_cost or 1)))

    def fill(self, rows: slice, out: Floats, speaks: Array | None = None) -> list[Runs]:
        """Put these rows' contributions in `out`, all zeros so far. Returns what each part read.

        `speaks`, (rows, columns), is set to whether each value gave any evidence of its own.
        """
        every = [_add_evidence(part, rows, out) for part in self.parts]
        slid, scale = self._slide(every, out), 1.0
        if corrections := self._model.corrections:
            out *= (scale := corrections.scale)
            fitted = [part.fitted for part in self.parts]
            out += shares.by_column(corrections, fitted, [part.frame for part in self.parts], rows)
        if speaks is not None:
            speaks[:] = np.abs(out).reshape(-1, out.shape[2]).dot(self._ones).reshape(speaks.shape)
        out -= self.centres
        if slid is not None:
            out[slid[0]] += scale * slid[1]
        return every

    def _slide(self, every: list[Runs], out: Floats) -> tuple[Any, Floats] | None:
        """Move the evidence of partial rows as `PartialRows.apply` moves their scores.

        Such a row starts from the classes' shares, and not from the average row. The difference
        is put down to the columns that it leaves out. Returns that, and its place in `out`.
        """
        model, pairs = self._model, zip(self.parts, every, strict=True)
        sliding = [(part, runs) for part, runs in pairs if isinstance(part.fitted.table, Sliding)]
        if not (partial_rows := model.settings.partial_rows):
            return None
        given = given_columns([(part.fitted.table, runs) for part, runs in sliding])
        if given.all() or not (slides := partial_rows.slides(given)).any():
            return None
        alone, rows = np.zeros(out.shape), np.flatnonzero(slides)
        for part, runs in sliding:
            with _columns_of(alone, part.places) as own:
                for here, block in runs:
                    part.fitted.table.alone.add_by_column(block, own[here])
        columns = np.concatenate([part.places for part, _ in sliding])
        at, slides, given = np.ix_(rows, columns), slides[rows, None, None], given[:, rows]
        out[at] += slides * (partial_rows.weights(given).T[..., None] * alone[at] - out[at])
        absences = ~given.T * np.array(partial_rows.steps)
        absences /= absences.sum(axis=1, keepdims=True)
        unbias = model.settings.unbias(model.classes, model.log_prior())
        usual = self._counted_centres[columns]
        return at, slides * (usual + absences[..., None] * (unbias - usual.sum(axis=0)))


def _add_evidence(part: ReadPart, rows: slice, out: Floats) -> Runs:
    table, runs = part.fitted.table, []
    with _columns_of(out, part.places) as own:
        for run, block in part.family.blocks(part.frame, rows, part.fitted):
            runs.append((here := slice(run.start - rows.start, run.stop - rows.start), block))
            try:
                table.add_by_column(block, own[here])
            except HugeValue:
                refuse_huge(block, part.fitted.names, run.start)
            if (shared := part.family.shared_log(block, part.fitted)) is not None:
                own[here] += shared[..., None]
            if table.zeros is not None:
                table.zeros.add_by_column(block, zeros := np.zeros(own[here].shape))
                own[here][zeros > 1e-9] = -np.inf
    return runs


@contextmanager
def _columns_of(out: Floats, places: Ints) -> Iterator[Floats]:
    """Those columns, which hold zeros, as an array of their own that a kernel can fill."""
    if np.array_equal(places, np.arange(out.shape[1])):
        yield out
        return
    own = np.zeros((len(out), len(places), out.shape[2]))
    yield own
    cell = f"V{own.itemsize * own.shape[2]}"  # NumPy moves a few classes quickest as one item
    out.view(cell)[:, places, 0] = own.view(cell)[..., 0]
