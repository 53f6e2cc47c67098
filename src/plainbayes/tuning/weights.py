"""Views, what proposes them, and their weights, which Newton's method fits to log loss.

A row's loss is log(1 + exp(-margin)), where its margin is its true class's score less the log-sum
of the others. The margin's slopes give the gradient exactly, and the curvature exactly for two
classes and nearly for more, at a cost that does not grow with the square of the classes.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel, summing_kernel
from plainbayes.tuning.folds import TuningRows

BIAS_STIFFNESS = 0.5
LEAST_BIAS = -40.0
_TRUSTS = np.geomspace(1 / 256, 2, 19)  # how much of the plain model's confidence to start with
_STEP_SIZES = (*0.5 ** np.arange(8), 0)
_ROWS_FOR_CURVATURE = 6000

# The columns that a view reads, each with the share of its evidence that is lost without it.
Subject = tuple[tuple[Hashable, float], ...]


@dataclass(eq=False, kw_only=True)
class Parameter:
    """A number to fit, with what it costs besides the loss."""

    weight: float = 0.0
    plain: float = 0.0  # its weight in a plain model, towards which few rows pull it
    stiffness: float = 1.0  # of that pull, in nats at a distance of √2
    price: float = 0.0  # nats for each unit of weight, which keeps idle views at zero
    least: float = 0.0


@dataclass(eq=False)
class View(Parameter):
    """One way to count the rows. Other folds give judged row r the evidence `table[codes[r]]`."""

    subject: Subject
    codes: Array  # uint32, which kernels index by without a test for negative numbers
    table: Array  # (lines, classes) float32


@dataclass
class TunedColumn:
    """What it takes to weigh one column by itself."""

    name: Hashable
    given: Array  # whether each judged row has a value that the other folds knew
    alone: list[View]  # its views again, for weights of their own
    is_text: bool = False  # if so it has none of those, but one scale for all its views

    @property
    def subject(self) -> Subject:
        """The subject of its views."""
        return ((self.name, 1.0),)


class Proposal(NamedTuple):
    """Views to add. They are dropped unless so many steps save this share of the cost."""

    views: list[View]
    steps: int
    least_gain: float | None = None


class Proposer:
    """One kind of view. Tuning starts from every proposer's `views`, then asks each for more."""

    views: Sequence[View] = ()

    def propose(self, weights: "Weights") -> Iterable[Proposal]:
        """Views that may explain what `weights` gets wrong. Each is tried as it comes."""
        return ()

    def finish(self) -> dict[str, Any]:
        """The options of the tuned family that hold its views, with the weights they ended at."""
        raise NotImplementedError


class Weights:
    """Keeps the views, their weights, the judged rows' scores and the cost of all that in step."""

    def __init__(self, rows: TuningRows, judged: Ints, n_biases: int = 0) -> None:
        self._rows = rows
        self.labels = rows.labels[judged]
        self.row_weights = rows.weights[judged]
        self.n_cases = self.row_weights.sum()
        self.views: list[View] = []
        self.biases = [
            Parameter(stiffness=BIAS_STIFFNESS, least=LEAST_BIAS) for _ in range(n_biases)
        ]
        self._move_to(np.zeros(n_biases))

    @property
    def parameters(self) -> list[Parameter]:
        """The biases of the classes, then the views."""
        return [*self.biases, *self.views]

    def start(self, views: list[View]) -> None:
        """Begin at the plain model, made only as sure of itself as the rows bear out."""
        for view in views:
            view.weight = view.plain
        evidence = self.evidence_of(views)

        trust = min(
            _TRUSTS,
            key=lambda t: self._loss(self.scores + np.float32(t) * evidence) + np.log(t) ** 2,
        )
        for view in views:
            view.plain *= trust
        self.add(views)

    def add(self, views: list[View]) -> None:
        """Add views, at their plain weights."""
        weights = [parameter.weight for parameter in self.parameters]
        self.views = self.views + views
        self._move_to(weights + [max(view.plain, view.least) for view in views])

    def consider(self, proposal: Proposal) -> None:
        """Add its views and fit again. If they save too little, all is put back as it was."""
        views = self.views
        cost = self.cost
        weights = [parameter.weight for parameter in self.parameters]
        self.add(proposal.views)
        self.fit(proposal.steps, tolerance=0.004)
        if proposal.least_gain and cost - self.cost <= proposal.least_gain * cost + 1:
            self._move_to(weights + [0.0] * len(proposal.views))
            self.views = views

    def fit(self, steps: int, tolerance: float) -> None:
        """Step until a step gains under `tolerance` of the cost."""
        for _ in range(steps if len(self.labels) else 0):
            table = [(p.weight, p.plain, p.stiffness, p.price, p.least) for p in self.parameters]
            now, plain, stiffness, price, least = np.reshape(table, (-1, 5)).T
            slopes, row_weights, doubt = self._slopes()
            gradient = stiffness * (now - plain) + price - slopes @ row_weights
            # Most idle views would stay idle, and solving for them is much of the work.
            free = (now > least + 1e-9) | (gradient < 0)
            if not free.any():
                return
            curvature = self._curvature(slopes[free], row_weights, doubt) + np.diag(stiffness[free])
            step = np.zeros(len(now))
            step[free] = _newton_step(gradient[free], curvature, (now - least)[free])
            before = self.cost
            for size in _STEP_SIZES:
                self._move_to(now + size * step)
                if self.cost <= before + size * (gradient @ step) / 4:
                    break
            if before - self.cost < tolerance * self.cost + 1e-3:
                return

    def residuals(self) -> tuple[Array, Array]:
        """(rows, classes) truth less posterior; and each row's doubt, 1 - P(its true class)."""
        odds, totals = odds_against(self.scores, self.labels)
        doubt = totals / (1 + totals)
        odds *= (-1 / (1 + totals))[:, None]
        odds[np.arange(len(odds)), self.labels] = doubt
        return odds, doubt

    def evidence_of(self, views: Iterable[View], rows: Ints | slice = slice(None)) -> Array:
        """(rows, classes): these views' weighted evidence for some of the judged rows."""
        evidence = np.zeros((len(self.labels[rows]), self._rows.n_classes), np.float32)
        for view in views:
            if view.weight:
                _add_view(view.codes[rows], view.table, view.weight, evidence)
        return evidence

    def influence(self, views: Sequence[View]) -> float:
        """How far these views together move a typical row's scores."""
        if not any(view.weight for view in views):
            return 0.0
        some = slice(2000)
        return np.average(self.evidence_of(views, some).std(axis=1), weights=self.row_weights[some])

    def _move_to(self, weights: Iterable[float]) -> None:
        """Give the parameters these weights, and work out the scores and the cost."""
        penalty = 0.0
        for p, weight in zip(self.parameters, weights, strict=True):
            p.weight = float(weight) if abs(weight) > 1e-6 else 0.0
            penalty += p.stiffness * (p.weight - p.plain) ** 2 / 2 + p.price * p.weight
        base = np.log(self._rows.prior) + ([bias.weight for bias in self.biases] or 0)
        self.scores: Array = self.evidence_of(self.views) + base.astype(np.float32)
        self.cost = self._loss(self.scores) + penalty

    def _loss(self, scores: Array) -> float:
        return float(self.row_weights @ log_losses(scores, self.labels))

    def _slopes(self) -> tuple[Array, Array, Array]:
        """For the rows still in doubt: (parameters, rows) slopes of log P, weights and doubt."""
        residuals, doubt = self.residuals()
        rows = np.flatnonzero(doubt > min(2e-3, 0.02 * doubt.mean()))
        residuals = residuals.take(rows, axis=0)
        slopes = np.empty((len(self.parameters), len(rows)), np.float32)
        slopes[: len(self.biases)] = residuals.T[: len(self.biases)]
        for view, out in zip(self.views, slopes[len(self.biases) :], strict=True):
            _view_slopes(view.codes, view.table, rows, residuals, out)
        return slopes, self.row_weights[rows].astype(np.float32), doubt[rows]

    def _curvature(self, slopes: Array, row_weights: Array, doubt: Array) -> Floats:
        # With many rivals the margin bends as well, most in the rows that are most wrong.
        least_bend = 0 if self._rows.n_classes == 2 else 0.25
        bends = row_weights * doubt * np.maximum(1 - doubt, least_bend)
        kept, bends = thinned(bends, max(_ROWS_FOR_CURVATURE, 12 * len(slopes)))
        scaled = slopes.take(kept, axis=1) * (np.sqrt(bends) / doubt[kept])
        curvature = (scaled @ scaled.T).astype(np.float64)
        return curvature + np.diag(1e-4 * curvature.diagonal())  # against float32's rounding


def _newton_step(gradient: Floats, curvature: Floats, room: Floats) -> Floats:
    """The step to the least of a quadratic, in which no weight falls by more than its `room`."""
    lower = np.linalg.cholesky(curvature)
    aim = room @ lower - np.linalg.solve(lower, gradient)
    return nnls(lower.T, aim, maxiter=50 * len(aim))[0] - room


def centred(biases: Sequence[Parameter]) -> list[float]:
    """The weights of the classes' biases, less their mean."""
    weights = [bias.weight for bias in biases]
    return [weight - sum(weights) / len(weights) for weight in weights]


def dense_view(subject: Subject, evidence: Array, **costs: float) -> View:
    """A view in which each judged row has evidence of its own."""
    return View(subject, np.arange(len(evidence), dtype=np.uint32), evidence, **costs)


def thinned(sizes: Array, count: int) -> tuple[Ints, Array]:
    """At most about `count` positions, spread by size, with sizes that stand for those skipped."""
    if len(sizes) <= count:
        return np.arange(len(sizes)), sizes
    step = sizes.sum() / count
    reached = np.cumsum(np.minimum(sizes / step, 1), dtype=np.float64).astype(int)
    kept = np.flatnonzero(np.diff(reached, prepend=0))
    return kept, np.maximum(sizes[kept], step)


def log_losses(scores: Array, labels: Ints) -> Array:
    """Each row's -log P(its true class)."""
    return np.log(1 + odds_against(scores, labels)[1])  # log1p is far slower


def odds_against(scores: Array, labels: Ints) -> tuple[Array, Array]:
    """(rows, classes) odds of each class against the true one, which has 0; and each row's sum."""
    odds = scores.astype(np.float32)
    _subtract_true_score(odds, labels)
    np.exp(odds, out=odds)
    return odds, odds @ np.ones(odds.shape[1], np.float32)


@lean_kernel
def _subtract_true_score(scores: Array, labels: Ints) -> None:
    """The limits keep the odds clear of overflow, and of subnormal floats, which are slow."""
    for row in range(len(scores)):
        true_score = scores[row, labels[row]]
        for label in range(scores.shape[1]):
            scores[row, label] = min(max(scores[row, label] - true_score, -30), 75)
        scores[row, labels[row]] = -np.inf


@lean_kernel
def _add_view(codes: Array, table: Array, weight: float, total: Array) -> None:
    factor = np.float32(weight)
    for row, code in enumerate(codes):
        if total.shape[1] == 2:  # quicker than so short a loop
            total[row, 0] += factor * table[code, 0]
            total[row, 1] += factor * table[code, 1]
        else:
            for label in range(total.shape[1]):
                total[row, label] += factor * table[code, label]


@summing_kernel
def _view_slopes(codes: Array, table: Array, rows: Ints, residuals: Array, out: Array) -> None:
    for i, row in enumerate(rows):
        code = codes[row]
        if table.shape[1] == 2:  # the second residual is minus the first
            slope = residuals[i, 0] * (table[code, 0] - table[code, 1])
        else:
            slope = np.float32(0)
            for label in range(table.shape[1]):
                slope += residuals[i, label] * table[code, label]
        out[i] = slope
