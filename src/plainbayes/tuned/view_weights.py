"""One weight for each view and a bias for each class, fitted to log loss by Newton's method.

A row's loss is log(1 + exp(-margin)), where its margin is its own class's score less the log-sum
of the others. The margin's slopes give the gradient exactly, and the curvature exactly for two
classes and nearly for more, at a cost that does not grow with the square of the classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from plainbayes.base.arrays import Array, Floats, Ints, blocks, run_all
from plainbayes.compiling import lean_kernel, summing_kernel
from plainbayes.tuned.tuning_rows import TuningRows

MOST_BIASES = 64  # with more classes than this, the prior alone sets them apart
BIAS_STIFFNESS, LEAST_BIAS = 0.5, -40.0
_ROWS_FOR_CURVATURE = 6000


@dataclass(eq=False)
class View:
    """Row r's evidence, from the counts of the other folds, is `table[codes[r]]`."""

    codes: Ints
    table: Array  # (cells, classes) float32
    plain: float = 0.0  # its weight in a plain model, towards which few rows pull it
    stiffness: float = 1.0  # of that pull, in nats at a distance of √2
    price: float = 0.0  # nats for each unit of weight, which keeps idle views at zero
    least: float = 0.0
    weight: float = 0.0


class TunedColumn(NamedTuple):
    """Whether each judged row has a value that the other folds knew, and the views of it.

    `alone` has the same views again, to be weighed by themselves; None for a text.
    """

    given: Array
    views: list[View]
    alone: list[View] | None


class Weights:
    """Keeps the views, their weights and the rows' scores in step."""

    def __init__(self, rows: TuningRows, judged: Ints, biased: bool, threads: int) -> None:
        labels, log_prior, self._threads = rows.labels[judged], np.log(rows.prior), threads
        self.labels, self.row_weights = labels, rows.weights[judged]
        self.n_cases = float(self.row_weights.sum())
        self.views: list[View] = []
        self.log_prior, self.bias = log_prior, np.zeros(len(log_prior))
        self._priors = np.tile(log_prior.astype(np.float32), (len(labels), 1))
        self.scores: Array = self._priors
        self.trust = 1.0  # how much of the plain model's confidence the rows bear out
        self._n_biases = len(log_prior) * biased

    def start(self, views: list[View], trust: float | None = None) -> None:
        """Begin at the plain model, cooled as far as the rows ask, or else by `trust`."""
        self.views = views
        if trust is None:
            evidence = self._evidence(np.array([view.plain for view in views]))
            trusts = np.geomspace(1 / 256, 2, 19)
            trust = trusts[np.argmin(self._losses(evidence, trusts) + np.log(trusts) ** 2)]
        self.trust = trust
        for view in views:
            view.weight = max(view.plain * self.trust, view.least)
        self.scores = self._priors + self._evidence(self.parameters()[: len(views)])

    def fit(self, steps: int, tolerance: float) -> float:
        """Step until a step gains under `tolerance` of the cost, and return the cost."""
        now, (centre, stiffness, price, least) = self.parameters(), self._penalties()

        def cost_at(parameters: Floats, scores: Array) -> float:
            penalty = stiffness @ (parameters - centre) ** 2 / 2 + price @ parameters
            return self._loss(scores) + penalty

        cost = cost_at(now, self.scores)
        for _ in range(steps if len(self.labels) and len(now) else 0):
            rows, slopes, doubt = self._slopes()
            pull = (self.row_weights[rows] * doubt).astype(np.float32)
            gradient = stiffness * (now - centre) + price - slopes @ pull
            # Most idle views would stay idle, and solving for them is much of the work.
            free, step = np.flatnonzero((now > least + 1e-9) | (gradient < 0)), np.zeros(len(now))
            if not len(free):
                break
            upper = cholesky(self._curvature(rows, slopes[free], doubt) + np.diag(stiffness[free]))
            above = (now - least)[free]
            aim = upper @ above - solve_triangular(upper, gradient[free], trans="T")
            step[free] = nnls(upper, aim, maxiter=50 * len(aim))[0] - above
            change = self._evidence(step[: len(self.views)])
            change[:, : self._n_biases] += step[len(self.views) :].astype(np.float32)
            for size in 0.5 ** np.arange(8):
                scores = self.scores + np.float32(size) * change
                lower = cost_at(now + size * step, scores)
                if lower <= cost + size * (gradient @ step) / 4:
                    break
            else:
                break
            gained, cost, now, self.scores = cost - lower, lower, now + size * step, scores
            if gained < tolerance * cost + 1e-3:
                break
        for view, weight in zip(self.views, now, strict=False):
            view.weight = weight if abs(weight) > 1e-6 else 0.0
        self.bias[: self._n_biases] = now[len(self.views) :]
        return cost

    def try_view(self, view: View, cost: float, least_gain: float) -> float:
        """Add a view, and keep it if it lowers the cost by so much. Returns the cost."""
        views, bias, scores = self.views, self.bias.copy(), self.scores
        weights = {own: own.weight for own in (*views, view)}
        self.views = [*views, view]
        if (lower := self.fit(steps=5, tolerance=0.004)) < cost - least_gain:
            return lower
        for own, weight in weights.items():
            own.weight = weight
        self.views, self.bias, self.scores = views, bias, scores
        return cost

    def add_view(self, view: View, least: float) -> float:
        """Add a view that must have at least this weight. Returns the cost."""
        view.weight = view.least = least
        self.views = [*self.views, view]
        self.scores = self.scores + np.float32(least) * view.table[view.codes]
        return self.fit(steps=8, tolerance=0.004)

    def rescale(self, scale: float) -> None:
        """Multiply all the evidence."""
        self.bias *= scale
        for view in self.views:
            view.weight = view.weight * scale

    def influence(self, views: list[View]) -> float:
        """How far these views together move a typical row's scores."""
        if not len(self.labels) or not any(view.weight for view in views):
            return 0.0
        rows, n_classes = np.arange(min(len(self.labels), 2000)), len(self.bias)
        evidence, weights = evidence_of(views, rows, n_classes), self.row_weights[rows]
        mean = np.full(n_classes, 1 / n_classes, np.float32)  # NumPy's own is slow on short rows
        variance = np.square(evidence) @ mean - np.square(evidence @ mean)
        return float(weights @ np.sqrt(np.abs(variance)) / weights.sum())

    def parameters(self) -> Floats:
        """The views' weights, then the biases."""
        return np.concatenate([[view.weight for view in self.views], self.bias[: self._n_biases]])

    def _penalties(self) -> Floats:
        views = [(v.plain * self.trust, v.stiffness, v.price, v.least) for v in self.views]
        biases = [(0, BIAS_STIFFNESS, 0, LEAST_BIAS)] * self._n_biases
        return np.array(views + biases).reshape(-1, 4).T

    def _loss(self, scores: Array) -> float:
        return float(self.row_weights @ log_losses(scores, self.labels))

    def _losses(self, evidence: Array, scales: Floats) -> Floats:
        """The loss of the prior plus each multiple of the evidence."""
        return np.array([self._loss(self._priors + np.float32(s) * evidence) for s in scales])

    def _evidence(self, weights: Floats) -> Array:
        """(rows, classes): the views' evidence under these weights."""
        used = [(view, np.float32(w)) for view, w in zip(self.views, weights, strict=True) if w]
        total = np.zeros_like(self.scores)

        def add(rows: slice) -> None:
            for view, weight in used:
                _add_view(view.codes[rows], view.table, weight, total[rows])

        size = max(-(-len(total) // self._threads), 20_000 // total.shape[1])
        run_all(add, blocks(len(total), size), self._threads)
        return total

    def _slopes(self) -> tuple[Ints, Array, Array]:
        """The rows still in doubt, (parameters, rows) slopes of their margins, and 1 - P(own)."""
        margins, rivals = margins_and_rivals(self.scores, self.labels)
        doubt = np.exp(-softplus(margins))
        rows = np.flatnonzero(doubt > min(2e-3, 0.02 * doubt.mean()))
        pulls = -rivals.take(rows, axis=0)
        pulls.put(np.arange(0, pulls.size, pulls.shape[1]) + self.labels.take(rows), 1)
        slopes = np.empty((len(self.views) + self._n_biases, len(rows)), np.float32)
        slopes[len(self.views) :] = pulls.T[: self._n_biases]

        def fill(share: slice) -> None:
            for view, out in zip(self.views[share], slopes[share], strict=False):
                _view_slopes(view.codes, view.table, rows, pulls, out)

        size = max(len(self.views) // 4, 400_000 // (pulls.size + 1)) + 1
        run_all(fill, blocks(len(self.views), size), self._threads)
        return rows, slopes, doubt[rows]

    def _curvature(self, rows: Ints, slopes: Array, doubt: Array) -> Floats:
        # With many rivals the margin bends as well, most in the rows that are most wrong.
        bend = 0.0 if len(self.bias) == 2 else 0.25
        spread = self.row_weights[rows] * doubt * np.maximum(1 - doubt, bend)
        wanted = max(_ROWS_FOR_CURVATURE, 12 * len(slopes))
        if len(rows) > wanted:
            kept, spread = thinned(spread, wanted)
            slopes = slopes.take(kept, axis=1)
        scaled = slopes * np.sqrt(spread).astype(np.float32)
        curvature = (scaled @ scaled.T).astype(np.float64)
        return curvature + np.diag(1e-4 * curvature.diagonal())  # against float32's rounding


def evidence_of(views: list[View], rows: Ints, n_classes: int) -> Array:
    """(rows, classes): these views' evidence for some of the judged rows."""
    evidence = np.zeros((len(rows), n_classes), np.float32)
    for view in views:
        if view.weight:
            _add_view(view.codes.take(rows), view.table, np.float32(view.weight), evidence)
    return evidence


def thinned(sizes: Array, count: int) -> tuple[Ints, Floats]:
    """About `count` positions, spread evenly by size, with sizes that stand for those skipped."""
    step = sizes.sum() / count
    reached = np.cumsum(np.minimum(sizes / step, 1), dtype=np.float64).astype(np.int32)
    kept = np.flatnonzero(np.diff(reached, prepend=0) > 0)
    return kept, np.maximum(sizes[kept], step)


def softplus(values: Array) -> Array:
    """log(1 + exp(x))."""
    return np.maximum(values, 0) + np.log(1 + np.exp(-np.abs(values)))  # log1p is far slower


def log_losses(scores: Array, labels: Ints) -> Array:
    """Each row's -log P(its own class)."""
    return softplus(-margins_and_rivals(scores, labels)[0])


def margins_and_rivals(scores: Array, labels: Ints) -> tuple[Array, Array]:
    """Each row's margin, and (rows, classes) shares of the other classes among themselves."""
    rivals, leads = np.empty(scores.shape, np.float32), np.empty(len(scores), np.float32)
    _against_best_rival(scores.astype(np.float32, copy=False), labels, rivals, leads)
    if scores.shape[1] == 2:
        return leads, rivals
    np.exp(rivals, out=rivals)
    totals = rivals @ np.ones(scores.shape[1], np.float32)
    rivals *= (1 / totals)[:, None]
    return leads - np.log(totals), rivals


@lean_kernel
def _against_best_rival(scores: Array, labels: Ints, rivals: Array, leads: Array) -> None:
    """`rivals` gets the logs of the others' odds against the best of them; of two, the shares."""
    if scores.shape[1] == 2:
        for row in range(len(scores)):
            second = np.float32(labels[row])
            leads[row] = (scores[row, 1] - scores[row, 0]) * (second + second - np.float32(1))
            rivals[row, 0], rivals[row, 1] = second, np.float32(1) - second
        return
    for row in range(len(scores)):
        best = np.float32(-np.inf)
        for label in range(scores.shape[1]):
            best = max(best, scores[row, label] if label != labels[row] else np.float32(-np.inf))
        for label in range(scores.shape[1]):  # the floor keeps clear of slow, subnormal floats
            rivals[row, label] = max(scores[row, label] - best, np.float32(-30))
        leads[row], rivals[row, labels[row]] = scores[row, labels[row]] - best, -30


@lean_kernel
def _add_view(codes: Ints, table: Array, weight: np.float32, total: Array) -> None:
    if total.shape[1] == 2:
        for row in range(len(codes)):
            total[row, 0] += weight * table[np.uint64(codes[row]), 0]
            total[row, 1] += weight * table[np.uint64(codes[row]), 1]
        return
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        for label in range(total.shape[1]):
            total[row, label] += weight * table[code, label]


@summing_kernel
def _view_slopes(codes: Ints, table: Array, rows: Ints, pulls: Array, out: Array) -> None:
    if pulls.shape[1] == 2:
        for i in range(len(rows)):
            code = np.uint64(codes[np.uint64(rows[i])])
            out[i] = pulls[i, 0] * table[code, 0] + pulls[i, 1] * table[code, 1]
        return
    for i in range(len(rows)):
        code, slope = np.uint64(codes[np.uint64(rows[i])]), np.float32(0)
        for label in range(pulls.shape[1]):
            slope += pulls[i, label] * table[code, label]
        out[i] = slope
