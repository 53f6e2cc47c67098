"""A weight for each word and class, from a linear SVM on features scaled by naive Bayes.

After Wang and Manning's NBSVM (2012). Each class is set against the rest, with a squared hinge
loss, by coordinate descent on the dual (Hsieh and others, 2008). All classes share each pass.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen, in_order
from plainbayes.compiling import lean_kernel
from plainbayes.compiling.machine import prefetch
from plainbayes.tallies.summing import sum_bags
from plainbayes.tuning.folds import Folds
from plainbayes.words.bags import Bags

FOLDS, _PASSES = 4, 4
_SMOOTHING = 0.25
_INTERCEPT = 0.1  # its squared scale


class Scaling(NamedTuple):
    """A squared scale is |log-count ratio| ** `ratio` × idf ** `rarity` × its kind's share."""

    ratio: int
    rarity: int
    shares: tuple[float, float, float]  # of a word, a pair and a piece
    cost: float  # of a mistake, against the size of the weights, where documents have length 1


# The first suits sentiment, where phrases matter. The second suits topics, which a few sharp words
# settle. Each becomes a view, so the rows choose between them.
SCALINGS = (Scaling(1, 1, (1, 1, 0.3), 0.5), Scaling(2, 0, (1, 0.3, 0.3), 1.0))


class Documents(NamedTuple):
    """Shuffled documents. `kinds` has one for each token."""

    bags: Bags
    kinds: Array
    labels: Ints
    weights: Floats
    dampings: Floats
    n_classes: int


def cross_fitted(documents: Documents, folds: Folds, threads: int) -> list[tuple[Array, Array]]:
    """For each scaling: (documents, classes) scores from weights that never saw the document, and
    the mean of those (words, classes) weights. Every row of either has a mean of zero.

    Going forward, the folds' weights have seen only early rows, so all rows make one more set.
    """
    bags, kinds, labels, weights, dampings, n_classes = documents
    n_problems = 1 if n_classes == 2 else n_classes
    scores = np.zeros((len(SCALINGS), len(labels), n_problems), np.float32)
    means = np.zeros((len(SCALINGS), len(kinds), n_problems), np.float32)

    def fit_fold(fold: int) -> list[Array]:
        own = frozen(np.where(folds.train(fold), weights, 0.0))
        ratios, rarity = _ratios_and_rarity(documents, own)
        random, rows, fitted = np.random.default_rng(fold), np.flatnonzero(own), []
        for scaling, out in zip(SCALINGS, scores, strict=True):
            by_word = rarity**scaling.rarity * (rarity > 0) * np.take(scaling.shares, kinds)
            scales = ratios[:, :n_problems] ** scaling.ratio * by_word.astype(np.float32)[:, None]
            order = np.concatenate([random.permutation(rows) for _ in range(_PASSES)])
            fitted.append(_fitted(documents, rows, order, own * scaling.cost, scales))
            _sum_rows(bags.bounds, bags.keys, np.flatnonzero(folds.test(fold)), fitted[-1], out)
        return fitted

    turns = range(folds.n_folds + folds.forward if n_classes > 1 and len(kinds) else 0)
    kept = turns[-1:] if folds.forward else turns
    for fold, fitted in enumerate(in_order(fit_fold, turns, threads)):
        for mean, values in zip(means, fitted, strict=True):
            mean += values * np.float32((fold in kept) / len(kept))
    scores *= dampings.astype(np.float32)[:, None]
    return [
        (_centred(s, n_classes), _centred(m, n_classes)) for s, m in zip(scores, means, strict=True)
    ]


def _ratios_and_rarity(documents: Documents, weights: Floats) -> tuple[Array, Floats]:
    """|log P(word | class) / P(word | the rest)|, and the idf, which is 0 for an absent word."""
    n_words, n_classes = len(documents.kinds), documents.n_classes
    keys, labels, amounts = sum_bags(
        documents.bags, documents.labels, weights, n_words, n_classes, 1
    )
    counts = np.zeros((n_words, n_classes), np.float32)
    counts[keys, labels] = amounts
    frequency = counts @ np.ones(n_classes, np.float32)
    totals = np.ones(n_words, np.float32) @ counts
    added = _SMOOTHING * n_words
    odds = (counts + _SMOOTHING) / (np.maximum(frequency[:, None] - counts, 0) + _SMOOTHING)
    odds *= (totals.sum() - totals + added) / (totals + added)
    rarity = (np.log((weights.sum() + 1) / (frequency + 1)) + 1) * (frequency > 0)
    return np.abs(np.log(odds, out=odds), out=odds), rarity


def _fitted(documents: Documents, rows: Ints, order: Ints, costs: Floats, scales: Array) -> Array:
    (bounds, keys, _), dampings = documents.bags, documents.dampings
    lengths = np.zeros((len(dampings), scales.shape[1]), np.float32)  # squared
    _sum_rows(bounds, keys, rows, scales, lengths)
    lengths *= (dampings**2).astype(np.float32)[:, None]
    typical = max(float(lengths.sum()) / max(len(rows) * scales.shape[1], 1), 1e-9)
    values, work = np.zeros(scales.shape, np.float32), np.zeros((2, scales.shape[1]), np.float32)
    _descend(
        bounds, keys, order, documents.labels, costs, dampings, typical,
        scales, lengths, np.zeros_like(lengths), work, values,
    )  # fmt: skip
    return values


def _centred(values: Array, n_classes: int) -> Array:
    if n_classes == 2:
        return np.hstack([values, -values])
    return values - values.mean(axis=1, keepdims=True)


@lean_kernel
def _sum_rows(bounds: Ints, keys: Ints, rows: Ints, table: Array, sums: Array) -> None:
    for row in rows:
        _sum_row(bounds, keys, row, table, sums, row)


@lean_kernel
def _sum_row(bounds: Ints, keys: Ints, row: int, table: Array, sums: Array, into: int) -> None:
    tokens = range(np.uint64(bounds[row]), np.uint64(bounds[row + 1]))
    if table.shape[1] == 1:
        total = np.float32(0)
        for token in tokens:
            total += table[np.uint64(keys[token]), 0]
        sums[into, 0] = total
        return
    for problem in range(table.shape[1]):
        sums[into, problem] = 0
    for token in tokens:
        ahead = np.int64(keys[np.minimum(np.int64(token) + 8, len(keys) - 1)]) * table.shape[1]
        prefetch(table, ahead)
        prefetch(table, ahead + 16)
        key = np.uint64(keys[token])
        for problem in range(table.shape[1]):
            sums[np.uint64(into), problem] += table[key, problem]


@lean_kernel
def _descend(
    bounds: Ints, keys: Ints, order: Ints, labels: Ints, costs: Floats, dampings: Floats,
    typical: float, scales: Array, lengths: Array, duals: Array, work: Array, values: Array,
) -> None:  # fmt: skip
    """`work` holds a document's scores, and the intercepts."""
    for row in order:
        _sum_row(bounds, keys, row, values, work, 0)
        softness = 1 / (2 * costs[row])
        for problem in range(values.shape[1]):
            side = 1.0 if labels[row] == problem else -1.0
            margin = side * (work[0, problem] * dampings[row] + work[1, problem])
            slope = margin - 1 + softness * duals[row, problem]
            curvature = lengths[row, problem] / typical + _INTERCEPT + softness
            step = max(-duals[row, problem], -slope / curvature)
            if abs(step) > 4e-3 * costs[row]:
                duals[row, problem] += step
                work[1, problem] += _INTERCEPT * side * step
                change = np.float32(side * step * dampings[row] / typical)
                for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                    key = np.uint64(keys[token])
                    values[key, problem] += change * scales[key, problem]
