"""A model's score, and the answers that follow from it by Bayes' rule.

    score = log prior + scale × (the terms of the counts, slid) + the terms of the corrections

`Score` is written once, over `Rows`: those of a frame, one row of Python values, or SQL's.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.adapting.terms import Corrected
from plainbayes.base.arrays import Array, Floats, Ints, blocks, run_all
from plainbayes.compiling import lean_kernel
from plainbayes.families.family import Term
from plainbayes.tables.table import NUMBERS, Share, Sliding
from plainbayes.values.frame import Frame

if TYPE_CHECKING:
    from plainbayes.model.decision import Loss
    from plainbayes.model.model import Model

# Scores this close are a tie, however the order of the rows happened to round them.
TIE = 1e-11
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LEAST_WORK, _MOST_WORK = 1 << 18, 1 << 22  # in a block, in bytes as families reckon them
_FEWEST_ROWS = 2500  # since each column costs some calls for each block
_ONE_ROW = slice(0, 1)


class Rows:
    """A run of rows, from each part's columns as the schema has read them."""

    on = NUMBERS
    dtype: type = np.float64

    def __init__(self, parts: Sequence[Any], run: slice = _ONE_ROW) -> None:
        self.parts, self.run, self.n_rows = parts, run, run.stop - run.start
        self._read: dict[Term, Any] = {}

    def blocks(self, term: Term) -> Iterable[tuple[slice, Any]]:
        """What a term's table reads, a few rows at a time, each with its place among these."""
        if isinstance(term.table, Sliding):
            return [(slice(None), self.block(term))]
        first, runs = self.run.start, term.blocks(self.parts[term.part], self.run)
        return ((slice(run.start - first, run.stop - first), block) for run, block in runs)

    def block(self, term: Term) -> Any:
        """The whole of it, read once, for a term that reads any run as one block."""
        if term not in self._read:
            [(_, self._read[term])] = term.blocks(self.parts[term.part], self.run)
        return self._read[term]

    def take(self, some: Ints) -> "Rows":
        """Just these."""
        if len(some) == self.n_rows:
            return self
        return Rows(
            [frame.take(self.run.start + some) for frame in self.parts], slice(0, len(some))
        )


class OneRow(Rows):
    """From each part's Python values."""

    def blocks(self, term: Term) -> Iterable[tuple[slice, Any]]:
        return [(_ONE_ROW, self.block(term))]

    def block(self, term: Term) -> Any:
        if term not in self._read:
            self._read[term] = self.read(term)
        return self._read[term]

    def read(self, term: Term) -> Any:
        """The row in the form that a term's table reads."""
        return term.row_block(self.parts[term.part])


class Score:
    """A model as a list of terms. Hold the model's lock while this is in use."""

    def __init__(self, model: "Model", log_prior: Floats | None = None) -> None:
        self.model, self.log_prior = model, model.log_prior() if log_prior is None else log_prior
        self.counted = [
            Term(number, model.parts[number].family, fitted)
            for number, fitted in enumerate(model.fitted())
        ]
        self.sliding: list[Term] = []
        self.corrected: list[Any] = []
        self.scale = 1.0
        self._partial: Any = model.settings.partial_rows
        if self._partial:
            self.sliding = [term for term in self.counted if isinstance(term.table, Sliding)]
        if corrections := model.corrections:
            self.scale = corrections.scale
            self.corrected = [Corrected(term, corrections) for term in self.counted]

    def fill(self, rows: Rows, scores: Array, is_joint: bool = False) -> None:
        """Put the score in (rows, classes) `scores`.

        With `is_joint` it is log P(class, row). Otherwise it may lack what is the same in every
        class; and under alpha=0, the classes with the fewest factors of zero remain, which is the
        limit as alpha falls to 0. That settles even a row that every class rules out.
        """
        is_scaled = bool(self.sliding or self.model.corrections)
        scores[:] = 0 if is_scaled else self.log_prior
        zeros = self.add_counted(rows, scores, is_joint)
        if is_scaled:
            scores *= self.scale
            for term in self.corrected:
                self._add(rows, term, scores)
            scores += self.log_prior
        if zeros is not None:
            on, logs = rows.on, rows.on.let(scores.T)
            zeros = on.let(on.if_above(logs, -np.inf, zeros.T, np.inf))
            fewest = 0 if is_joint else on.let(-on.greatest(-zeros))
            scores[:] = on.if_above(zeros, fewest + 1e-9, -np.inf, logs).T

    def add_counted(self, rows: Rows, scores: Array, is_joint: bool = False) -> Array | None:
        """Add the evidence of the counts. Returns how many factors are zero, if any may be."""
        zeros = None
        for term in self.sliding:
            self._add(rows, term, scores)
        if self.sliding:
            self._slide(rows, scores)
        for term in self.counted:
            if term.table.zeros and zeros is None:
                zeros = np.zeros_like(scores)
            if term not in self.sliding:
                self._add(rows, term, scores, zeros, is_joint)
        return zeros

    def by_column(self, rows: Rows) -> tuple[Array, Array]:
        """Each column's own (columns, classes, rows) evidence, and what makes it a contribution.

        A contribution is measured from the average row. A partial row starts from the classes'
        shares instead, and the difference is put down to the columns that it leaves out.
        """
        evidence = np.zeros((*self.means.shape, rows.n_rows), rows.dtype)
        offsets: Array = -self.means[..., None]
        self._share_out(rows, self.counted, evidence)
        if self._partial and np.count_nonzero(slides := self.slides(rows)):
            columns = np.concatenate([self.places[term.part] for term in self.sliding])
            evidence[columns] *= 1 - slides
            for column, alone in self._alone(rows):
                evidence[column] += slides * alone
            usual = self._counted_means[columns, :, None]
            blame = self._partial.blame(self._given(rows), rows.on)[:, None]
            offsets = offsets + np.zeros_like(evidence)
            offsets[columns] += (
                self.scale * slides * (usual + blame * (self._unbias - usual.sum(0)))
            )
        if self.model.corrections:
            evidence *= self.scale
            self._share_out(rows, self.corrected, evidence)
        return evidence, offsets

    def slides(self, rows: Rows) -> Array:
        """How far each row slides from its tuned evidence; see `PartialRows`."""
        return self._partial.slides(self._given(rows), rows.on)

    def weight(self, rows: Rows, term: Term) -> Array:
        """What the evidence of a text's counts is multiplied by in each row."""
        if term not in self.sliding:
            return np.full(rows.n_rows, self.scale)
        column = sum(len(other.names) for other in self.sliding[: self.sliding.index(term)])
        alone = self._partial.weights(self._given(rows))[column]
        return self.scale * (1 + self.slides(rows) * (alone - 1))

    def runs(self, frames: Sequence[Frame], n_rows: int) -> list[slice]:
        """Rows to score together. They do not depend on the threads, so neither does rounding."""
        row_cost = 8 * len(self.log_prior) + self.row_cost(frames)
        work = min(max(max(n_rows / 8, _FEWEST_ROWS) * row_cost, _LEAST_WORK), _MOST_WORK)
        return blocks(n_rows, int(work / row_cost) + 1)

    def row_cost(self, frames: Sequence[Frame]) -> float:
        """Roughly the bytes of work in a row. Call it before threads share the frames."""
        return sum(term.family.row_cost(frames[term.part]) for term in self.counted)

    @cached_property
    def places(self) -> list[Ints]:
        """For each part, where its columns stand among all the model's."""
        names = self.model.schema.names
        if len(self.counted) == 1 and self.counted[0].names == names:
            return [np.arange(len(names))]
        place = {name: j for j, name in enumerate(names)}
        return [np.array([place[name] for name in term.names]) for term in self.counted]

    @cached_property
    def means(self) -> Floats:
        """(columns, classes): each column's mean evidence in the rows learned."""
        corrected = self._means(self.corrected, self.model.class_weights.sum())
        return self.scale * self._counted_means + corrected

    @property
    def log_shares(self) -> Floats:
        """A tuned model's log prior without its factor for each class."""
        return self.log_prior + self._unbias[:, 0]

    @cached_property
    def _counted_means(self) -> Floats:
        return self._means(self.counted, self.model.tallied_weight)

    @cached_property
    def _unbias(self) -> Floats:
        """(classes, 1): what to add to a tuned log prior to have the classes' own shares again."""
        assert self.model.settings.tuning
        factors = self.model.settings.tuning.factors(self.model.classes)
        return -np.log(factors * (np.exp(self.log_prior) / factors).sum())[:, None]

    def _means(self, terms: list[Term], n_rows: float) -> Floats:
        means = np.zeros((len(self.model.schema.names), len(self.log_prior)))
        for term in terms:
            means[self.places[term.part]] = term.mean(n_rows)
        return means

    def _add(
        self, rows: Rows, term: Term, scores: Array, zeros: Any = None, with_shared: bool = False
    ) -> None:
        for run, block in rows.blocks(term):
            rows.on.add(term.table, block, scores[run])
            if term.table.zeros:
                rows.on.add(term.table.zeros, block, zeros[run])
            if with_shared and (shared := term.family.shared_log(block, term.fitted)) is not None:
                scores[run] += shared.sum(axis=1, keepdims=True)

    def _share_out(self, rows: Rows, terms: list[Term], evidence: Array) -> None:
        for term in terms:
            for run, block in rows.blocks(term):
                for columns, share in term.by_column(rows.on, block):
                    evidence[self.places[term.part][columns], :, run] += share

    def _slide(self, rows: Rows, scores: Array) -> None:
        on, given = rows.on, self._given(rows)
        if on is NUMBERS and given.all():
            return
        slides = self._partial.slides(given, on)
        if len(moving := np.flatnonzero(slides)):
            alone = on.total([logs for _, logs in self._alone(rows.take(moving))]) + self._unbias
            slides, tuned = slides[moving], on.let(scores[moving].T)
            # The test lets SQL skip the work for a whole row.
            scores[moving] = on.if_above(slides, 0, tuned + slides * (alone - tuned), tuned).T

    def _given(self, rows: Rows) -> Array:
        return np.concatenate([t.table.given(rows.on, rows.block(t)) for t in self.sliding])

    def _alone(self, rows: Rows) -> Iterator[Share]:
        """Each column's place in the model, and its weighted evidence in a row that slides."""
        weights = self._partial.weights(self._given(rows), rows.on)
        for term in self.sliding:
            for [column], logs in term.table.alone(rows.on, rows.block(term)):
                yield self.places[term.part][column], logs * weights[column]
            weights = weights[len(term.names) :]


def posteriors(model: "Model", X: Any, threads: int = 1) -> Floats:
    """(rows, classes) P(class | row)."""
    return _answers(model, X, threads, to_posterior)


def log_posteriors(model: "Model", X: Any, threads: int = 1) -> Floats:
    """(rows, classes) log P(class | row)."""
    return _answers(model, X, threads, to_log_posterior)


def log_joints(model: "Model", X: Any, threads: int = 1) -> Floats:
    """(rows, classes) log P(class, row)."""
    return _answers(model, X, threads, None)


def best_classes(model: "Model", X: Any, threads: int = 1) -> Ints:
    """Each row's most probable class, by position. No (rows, classes) array is kept."""
    return _answers(model, X, threads, first_best, choose=True)


def best_actions(loss: "Loss", model: "Model", X: Any, threads: int = 1) -> Ints:
    """Each row's action of least risk, by position. No (rows, classes) array is kept."""
    if loss.by_row:  # then one is, as the costs take up as much
        frame = model.schema.frame(X)
        return loss.for_rows(frame, model.schema).best(posteriors(model, frame, threads))

    def best(scores: Floats) -> Ints:
        to_posterior(scores)
        return loss.best(scores)

    return _answers(model, X, threads, best, choose=True)


def risks(loss: "Loss", model: "Model", X: Any, threads: int = 1) -> Floats:
    """(rows, actions) expected losses."""
    frame = model.schema.frame(X)
    return loss.for_rows(frame, model.schema).risk(posteriors(model, frame, threads))


def row_scores(model: "Model", row: Any) -> Floats:
    """(1, classes) scores for one row, ready to be made a posterior or a choice."""
    with model.lock:
        score, scores = Score(model), np.empty((1, len(model.classes)))
        score.fill(OneRow(model.schema.row_values(row, model.known)), scores)
    return scores


def row_evidence(model: "Model", each: Sequence[Sequence[Any]]) -> Floats:
    """(1, classes): the evidence of a tuned model's counts, from each part's values in a row."""
    scores = np.zeros((1, len(model.classes)))
    Score(model, scores[0].copy()).add_counted(OneRow(each), scores)
    return scores


def counted_evidence(model: "Model", frames: list[Frame], n_rows: int, threads: int) -> Floats:
    """(rows, classes): the evidence of a tuned model's counts, from each part's columns."""
    score, scores = (
        Score(model, np.zeros(len(model.classes))),
        np.zeros((n_rows, len(model.classes))),
    )
    runs = score.runs(frames, n_rows)
    run_all(lambda run: score.add_counted(Rows(frames, run), scores[run]), runs, threads)
    return scores


def _answers(
    model: "Model",
    X: Any,
    threads: int,
    finish: Callable[[Floats], Any] | None,
    choose: bool = False,
) -> Array:
    """`finish` works on a run's scores in place or, with `choose`, returns a choice for each."""
    with model.lock:
        score, frame = Score(model), model.schema.frame(X)
        n_rows, n_classes = frame.n_rows, len(model.classes)
        out: Array = np.empty(n_rows, np.intp) if choose else np.empty((n_rows, n_classes))
        if not n_rows:
            return out
        frames = model.schema.select(frame, model.known)

        def answer(run: slice) -> None:
            scores = np.empty((run.stop - run.start, n_classes)) if choose else out[run]
            score.fill(Rows(frames, run), scores, is_joint=finish is None)
            chosen = finish and finish(scores)
            if choose:
                out[run] = chosen

        run_all(answer, score.runs(frames, n_rows), threads)
    return out


def as_array(values: Sequence[Any]) -> Array:
    """Labels or actions in an array that gives each back as it was."""
    if len(set(map(type, values))) == 1 and isinstance(values[0], bool | int | float):
        array = np.array(values)
        if array.tolist() == list(values):
            return array
    return np.fromiter(values, object, len(values))


def to_log_posterior(scores: Floats) -> None:
    """Bayes' rule in logs, in place."""
    _lower_to_zero(scores)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))


def first_best(scores: Floats) -> Ints:
    """Each row's most probable class; of several that tie, the first."""
    _lower_to_zero(scores)
    return (scores >= -TIE).argmax(axis=1)


def most_probable(posteriors: Floats) -> Ints:
    """`first_best`, from probabilities, which it leaves as they are."""
    return (posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1)


@lean_kernel
def _lower_to_zero(scores: Floats) -> None:
    """Subtract each row's largest score. If even that overflowed, the classes tie."""
    for row in range(len(scores)):
        best = -np.inf
        for label in range(scores.shape[1]):
            best = max(best, scores[row, label])
        for label in range(scores.shape[1]):
            scores[row, label] = scores[row, label] - best if best > -np.inf else 0.0


@lean_kernel
def to_posterior(scores: Floats) -> None:
    """Bayes' rule, in place. It spells the exponential out, since libm's is not vectorised."""
    _lower_to_zero(scores)
    flat = scores.flat
    for i in range(scores.size):
        log = max(flat[i], -708.0)
        halvings = np.floor(log * 1.4426950408889634 + 0.5)
        rest = (log - halvings * 0.6931471803691238) - halvings * 1.9082149292705877e-10  # ln 2
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        # 2 ** halvings, from the bits of a float that holds the exponent in its last places
        bits = np.float64(halvings + (2.0**52 + 1023)).view(np.int64) << 52
        flat[i] = series * np.int64(bits).view(np.float64) if log > -708.0 else 0.0
    for row in range(len(scores)):
        total = 0.0
        for label in range(scores.shape[1]):
            total += scores[row, label]
        for label in range(scores.shape[1]):
            scores[row, label] *= 1 / total
