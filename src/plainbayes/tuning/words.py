"""The views of a text: the counts of its words, and a weight for each word from linear SVMs.

The SVMs follow Wang and Manning's NBSVM (2012). Each class is set against the rest, with a squared
hinge loss, by coordinate descent on the dual (Hsieh and others, 2008). All classes share each pass.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from plainbayes.base.arrays import Array, Floats, Ints, frozen, in_order, run_all
from plainbayes.compiling import inline, kernel, lean_kernel
from plainbayes.compiling.machine import prefetch
from plainbayes.tallies.count_matrix import sum_bags
from plainbayes.tuned.text_estimate import (
    N_FREQUENCIES,
    STRENGTHS,
    band_of,
    class_shares,
    damping,
    gain_of,
    n_views,
    sorts_of,
    trust,
)
from plainbayes.tuned.text_family import TunedText, WordWeights
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import (
    BIAS_STIFFNESS,
    LEAST_BIAS,
    Proposer,
    Subject,
    TunedColumn,
    View,
    centred,
    dense_view,
)
from plainbayes.values.frame import Frame
from plainbayes.values.strings import Vocabulary
from plainbayes.words.cut import Bags

_CAUTION = 1.0  # one known word earns half the trust that many do
_PLAIN_COUNTS = 0.4  # the weight that a view of the counts starts from
_PLAIN_WORD_WEIGHTS = 0.75
# Rare words are all that a correction can move, so their counts always keep some weight.
_LEAST_FOR_RARE_WORDS = 0.25
_TOKENS_FOR_THREADS = 100_000
_MOST_WORD_WEIGHTS = 10_000_000  # words × classes; the commonest words get them
_SVM_FOLDS = 4
_PASSES = 4  # over the documents, for each SVM
_SMOOTHING = 0.25
_INTERCEPT = 0.1  # its squared scale


class _Scaling(NamedTuple):
    """A token's squared scale is |log-count ratio| ** `ratio` × idf ** `rarity` × its share."""

    ratio: int
    rarity: int
    shares: tuple[float, float, float]  # of a word, a pair and a piece
    cost: float  # of a mistake, against the size of the weights, where documents have length 1


# The first suits sentiment, where phrases matter. The second suits topics, which a few sharp words
# settle. Each becomes a view, so the rows choose between them.
_SCALINGS = (_Scaling(1, 1, (1, 1, 0.3), 0.5), _Scaling(2, 0, (1, 0.3, 0.3), 1.0))


class Documents:
    """A sample's column of text, cut into tokens once for every attempt."""

    def __init__(self, frame: Frame, draft: TunedText, threads: int) -> None:
        """`draft` is the family before it has any weights."""
        self.draft = draft
        self.name = frame.names[0]
        self.vocabulary = vocabulary = Vocabulary()
        bounds, keys, _ = draft.bags(frame, slice(0, frame.n_rows), vocabulary, threads)[0]
        self.share_blank = np.mean(np.diff(bounds) == 0) if draft.one_column_each else 0
        # (documents, tokens). A token's repeats in a document have the key -1.
        shape = frame.n_rows, vocabulary.size
        self.matrix = csr_array((keys >= 0, keys, bounds.astype(np.int32)), shape)
        self.matrix.eliminate_zeros()
        self.kinds, self.are_words = sorts_of(vocabulary.strings(), bool(draft.chars))

    def family(self, **options: Any) -> TunedText:
        """The tuned family with these options."""
        return replace(self.draft, caution=_CAUTION, **options)

    def damping(self, n_tokens: Floats, n_words: Floats) -> Array:
        """(documents, 1): what the evidence of so many known tokens and words is multiplied by."""
        return damping(n_tokens, n_words, self.draft.power, _CAUTION).astype(np.float32)[:, None]


class _Rows(NamedTuple):
    """Labelled documents. Document r has the tokens `keys[bounds[r]:bounds[r + 1]]`."""

    bounds: Ints
    keys: Ints
    labels: Ints
    weights: Floats


class _Tokens(NamedTuple):
    """Token t has the cells `bounds[t]:bounds[t + 1]`, one for each class that has met it."""

    bounds: Array
    labels: Array
    kinds: Array
    are_words: Array


class WordCountViews(Proposer):
    """A view for each band of tokens and strength of smoothing; and any biases of the classes."""

    def __init__(self, text: Documents, rows: TuningRows, n_biases: int) -> None:
        sums, n_words = _from_other_folds(text, rows)
        column = TunedColumn(text.name, n_words > 0, [], is_text=True)
        self.columns = [column]
        self._counted = [
            dense_view(column.subject, evidence, plain=_PLAIN_COUNTS, stiffness=4)
            for evidence in sums
        ]
        for band, weakest in enumerate(self._counted[:: len(STRENGTHS)]):
            if band % N_FREQUENCIES < 2:
                weakest.least = _LEAST_FOR_RARE_WORDS
        # A bias is earned with trust, so that a document of unknown words leaves the prior alone.
        sizes, codes = np.unique(n_words, return_inverse=True)
        tables = np.eye(n_biases)[:, None] * trust(sizes, _CAUTION)[:, None]
        codes = codes.astype(np.uint32)
        self._biases = [
            View(column.subject, codes, table, stiffness=BIAS_STIFFNESS, least=LEAST_BIAS)
            for table in tables.astype(np.float32)
        ]
        self.views = self._counted + self._biases

    def finish(self) -> dict[str, Any]:
        return {"views": [view.weight for view in self._counted], "biases": centred(self._biases)}


def _from_other_folds(text: Documents, rows: TuningRows) -> tuple[Array, Floats]:
    """(views, judged rows, classes) evidence from the counts, and each row's known words."""
    matrix = text.matrix[rows.positions]
    documents = _Rows(
        matrix.indptr, matrix.indices.astype(np.int32, copy=False), rows.labels, rows.weights
    )
    cells = _counts(documents, matrix.shape[1], rows.n_classes).tocsr()
    tokens = _Tokens(cells.indptr, cells.indices.astype(np.uint32), text.kinds, text.are_words)
    n_judged = len(rows.judged)
    sums = np.zeros((n_views(bool(text.draft.chars)), n_judged, rows.n_classes), np.float32)
    known = np.zeros((2, n_judged))
    amounts = rows.weights * np.diff(matrix.indptr)

    def sum_fold(fold: int) -> None:
        train = rows.folds.train(fold)
        totals: Array = np.bincount(rows.labels, amounts * train)
        test = rows.folds.test(fold)[rows.judged]
        counts = cells.data.copy()
        _take_out(documents, np.flatnonzero(~train), tokens, counts)
        sums[:, test], known[:, test] = _sum_gains(
            documents, rows.judged[test], tokens, counts, class_shares(totals), len(sums)
        )

    threads = rows.threads if matrix.nnz > _TOKENS_FOR_THREADS else 1
    run_all(sum_fold, list(set(rows.folds.of_row[rows.judged])), threads)
    sums *= text.damping(*known)
    return sums, known[1]


class WordSvmViews(Proposer):
    """A view for each scaling: a document's scores from an SVM that was fitted without it."""

    def __init__(self, text: Documents, rows: TuningRows, subject: Subject) -> None:
        self._vocabulary = text.vocabulary
        self._classes = rows.classes
        matrix = text.matrix[rows.positions]
        # A token of one document has its counts to speak for it. The commonest come first, which
        # also keeps the weights that are used most in cache.
        frequencies = np.bincount(matrix.indices)
        shared = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies > 1)]
        matrix = matrix[:, shared]
        dampings = text.damping(np.diff(matrix.indptr), matrix @ (1.0 * text.are_words[shared]))
        self._tokens = shared[: _MOST_WORD_WEIGHTS // rows.n_classes]
        matrix.resize(len(rows.labels), len(self._tokens))
        scores, self._means = _cross_fitted(matrix, dampings, text.kinds[self._tokens], rows)
        self.views = [
            dense_view(subject, self._by_class(evidence[rows.judged]), plain=_PLAIN_WORD_WEIGHTS)
            for evidence in scores * dampings
        ]

    def finish(self) -> dict[str, Any]:
        weights = np.array([view.weight for view in self.views], np.float32)
        values = self._by_class(np.tensordot(weights, self._means, 1))
        useful = values.any(axis=1)
        words = self._vocabulary.strings(self._tokens[useful])
        return {"word_weights": WordWeights.of(words, values[useful], self._classes)}

    def _by_class(self, values: Array) -> Array:
        """From a column for each problem to one for each class. Every row has a mean of zero."""
        if len(self._classes) == 2:
            return np.hstack([values, -values])
        return values - values.mean(axis=1, keepdims=True)


def _cross_fitted(
    matrix: csr_array, dampings: Array, kinds: Array, rows: TuningRows
) -> tuple[Array, Array]:
    """By scaling, (documents, problems) scores from other folds, and (tokens, problems) weights.

    A problem is one class against the rest; two classes make only one. The weights are the mean of
    the folds'. Going forward those have seen only early rows, so they come from all the rows.
    """
    n_problems = 1 if rows.n_classes == 2 else rows.n_classes
    scores = np.zeros((len(_SCALINGS), len(rows.labels), n_problems), np.float32)
    means = np.zeros((len(_SCALINGS), len(kinds), n_problems), np.float32)
    if rows.n_classes < 2 or not len(kinds):
        return scores, means
    folds = rows.dealt(_SVM_FOLDS - 1 if rows.forward else _SVM_FOLDS)

    def fit_fold(fold: int) -> list[Array]:
        train = np.flatnonzero(folds.train(fold))
        test = folds.test(fold)
        weights = rows.weights * folds.train(fold)
        documents = _Rows(
            matrix.indptr, matrix.indices.astype(np.int32, copy=False), rows.labels, weights
        )
        counts = _counts(documents, len(kinds), rows.n_classes)
        ratios, rarity = _ratios_and_rarity(counts, weights.sum())
        random = np.random.default_rng(fold)
        fitted = []
        for scaling, out in zip(_SCALINGS, scores, strict=True):
            of_tokens = rarity**scaling.rarity * (rarity > 0) * np.take(scaling.shares, kinds)
            scales = ratios[:, :n_problems] ** scaling.ratio * of_tokens.astype(np.float32)[:, None]
            lengths = matrix @ (scales @ np.ones((n_problems, 1), np.float32)) * dampings**2
            scales /= max(lengths[train].sum() / max(len(train) * n_problems, 1), 1e-9)
            order = np.concatenate([random.permutation(train) for _ in range(_PASSES)])
            fitted.append(_descend(documents, order, dampings.ravel(), scales, scaling.cost))
            out[test] = matrix[test] @ fitted[-1]
        return fitted

    turns = range(folds.n_folds + 1 if rows.forward else folds.n_folds)
    kept = turns[-1:] if rows.forward else turns
    for fold, fitted in enumerate(in_order(fit_fold, turns, rows.threads)):
        if fold in kept:
            means += fitted
    return scores, means / len(kept)


def _counts(documents: _Rows, n_tokens: int, n_classes: int) -> coo_array:
    """(tokens, classes): the weight of the documents that hold each token."""
    bounds, keys, labels, weights = documents
    bags = Bags(bounds.astype(np.int64), keys)
    cells = sum_bags(bags, labels, frozen(weights), n_tokens, n_classes, 1)
    return coo_array((cells.amounts, (cells.keys, cells.labels)), (n_tokens, n_classes))


@inline
def _keys(documents: _Rows, row: int) -> Array:
    """A document's tokens. They are unsigned, so that indexing by them tests no sign."""
    return documents.keys[documents.bounds[row] : documents.bounds[row + 1]].view(np.uint32)


@lean_kernel
def _take_out(documents: _Rows, rows: Ints, tokens: _Tokens, counts: Floats) -> None:
    """Subtract some of the documents from the cells' counts."""
    for row in rows:
        for key in _keys(documents, row):
            for cell in range(tokens.bounds[key], tokens.bounds[key + 1]):
                if tokens.labels[cell] == documents.labels[row]:
                    counts[cell] -= documents.weights[row]
                    break


@kernel
def _sum_gains(
    documents: _Rows, rows: Ints, tokens: _Tokens, counts: Floats, shares: Floats, n_views: int
) -> tuple[Floats, Floats]:
    """(views, rows, classes) gains from the cells' counts, and the rows' known tokens and words."""
    bounds, labels, kinds, are_words = tokens
    sums = np.zeros((n_views, len(rows), len(shares)))
    known = np.zeros((2, len(rows)))
    # A token's gains and frequency are worked out when it is first met.
    gains = np.empty((len(counts), len(STRENGTHS)))
    frequencies = np.full(len(kinds), -1.0)
    for i, row in enumerate(rows):
        for key in _keys(documents, row):
            cells = range(np.uint64(bounds[key]), np.uint64(bounds[key + 1]))
            if frequencies[key] < 0:
                frequencies[key] = 0
                for cell in cells:
                    count = counts[cell] if counts[cell] > 1e-9 else 0  # less is rounding
                    frequencies[key] += count
                    for s, strength in enumerate(STRENGTHS):
                        gains[cell, s] = gain_of(count, shares[labels[cell]], strength)
            if frequencies[key] > 0:
                known[0, i] += 1
                known[1, i] += are_words[key]
                view = len(STRENGTHS) * band_of(kinds[key], frequencies[key])
                for cell in cells:
                    for s in range(len(STRENGTHS)):
                        sums[view + s, i, labels[cell]] += gains[cell, s]
    return sums, known


def _ratios_and_rarity(cells: coo_array, n_documents: float) -> tuple[Array, Floats]:
    """|log P(token | class) / P(token | the rest)|, and the idf, which is 0 for an absent token."""
    counts = cells.toarray().astype(np.float32)
    frequency = cells.sum(axis=1, dtype=np.float32)
    totals = cells.sum(axis=0)
    added = _SMOOTHING * len(counts)
    odds = (counts + _SMOOTHING) / (np.maximum(frequency[:, None] - counts, 0) + _SMOOTHING)
    odds *= (totals.sum() - totals + added) / (totals + added)
    rarity = (np.log((n_documents + 1) / (frequency + 1)) + 1) * (frequency > 0)
    return abs(np.log(odds)), rarity


@kernel
def _descend(documents: _Rows, order: Ints, dampings: Array, scales: Array, cost: float) -> Array:
    """The (tokens, problems) weights, after a step for each of the documents in `order`.

    `scales` are squared, and so are the lengths.
    """
    labels = documents.labels
    costs = cost * documents.weights
    values = np.zeros_like(scales)
    lengths = np.zeros((len(labels), scales.shape[1]), np.float32)
    duals = np.zeros_like(lengths)
    scores = np.zeros_like(lengths[0])
    intercepts = np.zeros_like(scores)
    for row in order:
        tokens = _keys(documents, row)
        if not lengths[row, 0]:
            _sum_tokens(tokens, scales, lengths[row])
        _sum_tokens(tokens, values, scores)
        softness = 1 / (2 * costs[row])
        for problem, score in enumerate(scores):
            side = 1 if labels[row] == problem else -1
            margin = side * (score * dampings[row] + intercepts[problem])
            slope = margin - 1 + softness * duals[row, problem]
            curvature = lengths[row, problem] * dampings[row] ** 2 + _INTERCEPT + softness
            step = max(-duals[row, problem], -slope / curvature)
            if abs(step) > 4e-3 * costs[row]:
                duals[row, problem] += step
                intercepts[problem] += _INTERCEPT * side * step
                change = np.float32(side * step * dampings[row])
                for token in tokens:
                    values[token, problem] += change * scales[token, problem]
    return values


@lean_kernel
def _sum_tokens(tokens: Array, values: Array, sums: Array) -> None:
    if len(sums) == 1:  # several times quicker than the loop over problems
        total = np.float32(0)
        for token in tokens:
            total += values[token, 0]
        sums[0] = total
        return
    sums[:] = 0
    for i, token in enumerate(tokens):
        ahead = tokens[min(i + 8, len(tokens) - 1)] * len(sums)
        prefetch(values, ahead)
        prefetch(values, ahead + 16)
        for problem in range(len(sums)):
            sums[problem] += values[token, problem]
