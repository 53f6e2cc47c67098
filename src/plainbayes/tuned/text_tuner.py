"""Tuning for one column of text."""

from dataclasses import replace

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen, run_all
from plainbayes.compiling import lean_kernel
from plainbayes.tables.scaled import damping, trust
from plainbayes.tallies.count_matrix import CountMatrix, Entries
from plainbayes.tallies.summing import sum_bags
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import BIAS_STIFFNESS, LEAST_BIAS, TunedColumn, View
from plainbayes.tuned.word_ratios import (
    N_FREQUENCIES,
    STRENGTHS,
    class_shares,
    fill_strengths,
    n_views,
    sorts_of,
    sum_views,
)
from plainbayes.tuned.word_svm import FOLDS, SCALINGS, Documents, cross_fitted
from plainbayes.tuned.word_weights import WordWeights
from plainbayes.values.frame import Frame
from plainbayes.values.vocabulary import Vocabulary
from plainbayes.words.bags import Bags

_MOST_WORD_WEIGHTS = 10_000_000  # words × classes; the commonest words get them
_PLAIN_COUNTS, _PLAIN_WORD_WEIGHTS = 0.4, 0.75
# Rare words are all that a correction can move, so their counts always keep some weight.
_LEAST_FOR_RARE_WORDS = 0.25
_CAUTION = 1.0  # one known word earns half the trust that many do


class TextColumn:
    """A column of documents, cut into tokens once for every tuning."""

    def __init__(self, frame: Frame, draft: TunedText, threads: int) -> None:
        """`draft` is the family before it has any weights."""
        self.draft, self.threads = replace(draft, caution=_CAUTION), threads
        self.vocabulary = Vocabulary()
        self.bags = draft.bags(frame, slice(0, frame.n_rows), self.vocabulary, threads)[0]
        tokens = self.vocabulary.strings()
        self.is_blank = (
            ~(np.diff(self.bags.bounds) > 0)
            if draft.one_column_each
            else np.zeros(frame.n_rows, bool)
        )
        self.n_views = n_views(bool(draft.chars))
        self.kinds, self.are_words = sorts_of(tokens, bool(draft.chars))


class TextTuner:
    """`views` has one for each band and strength, then the words' own weights, then any biases."""

    def __init__(self, column: TextColumn, rows: TuningRows, biased: bool) -> None:
        self._column, self._rows, self._draft = column, rows, column.draft
        self._ids = np.arange(column.vocabulary.size, dtype=np.int32)
        self._bags = _selected(column.bags, rows.positions, self._ids)
        counted, (n_tokens, self._n_words) = self._counted()
        dampings = damping(n_tokens, self._n_words, self._draft.power, _CAUTION)
        counted *= dampings.astype(np.float32)[:, None]
        scores, self._word_values = zip(*self._fit_word_weights(), strict=True)
        own, self.views = np.arange(len(rows.judged), dtype=np.int32), list[View]()
        for view, table in enumerate(counted):
            band, strength = divmod(view, len(STRENGTHS))
            least = _LEAST_FOR_RARE_WORDS * (band % N_FREQUENCIES < 2 and strength == 0)
            self.views.append(View(own, table, _PLAIN_COUNTS, stiffness=4, least=least))
        self.views += [View(own, table[rows.judged], _PLAIN_WORD_WEIGHTS) for table in scores]
        sizes, codes = np.unique(self._n_words, return_inverse=True)
        trusts, codes = trust(sizes, _CAUTION)[:, None], codes.astype(np.int32)
        self.views += [
            View(codes, (trusts * only).astype(np.float32), 0, BIAS_STIFFNESS, least=LEAST_BIAS)
            for only in np.eye(rows.n_classes if biased else 0)
        ]

    def columns(self) -> list[TunedColumn]:
        """Its one column."""
        return [TunedColumn(self._n_words > 0, self.views, None)]

    def family(self) -> TunedText:
        """With the weights that the views ended at."""
        every, first = np.array([view.weight for view in self.views]), self._column.n_views
        views, of_words, biases = np.split(every, [first, first + len(SCALINGS)])
        values = np.tensordot(of_words.astype(np.float32), self._word_values, 1)
        useful = np.flatnonzero(values.any(axis=1))
        words = self._column.vocabulary.strings(self._weighted[useful])
        weights = WordWeights.of(words, values[useful].astype(np.float32), self._rows.classes)
        biases -= biases.sum() / max(len(biases), 1)
        return replace(
            self._draft,
            views=views.tolist(),
            biases=biases.tolist(),
            unit=self._rows.unit,
            word_weights=weights,
        )

    def _entries(self, chosen: Array) -> Entries:
        rows, some = self._rows, np.flatnonzero(chosen)
        bags, weights = _selected(self._bags, some, self._ids), frozen(rows.weights[some])
        return sum_bags(bags, rows.labels[some], weights, len(self._ids), rows.n_classes, 1)

    def _counted(self) -> tuple[Array, Floats]:
        """(views, judged rows, classes) evidence from other folds, and known tokens and words."""
        rows, column, bags, n_words = self._rows, self._column, self._bags, len(self._ids)
        cells = CountMatrix(n_words + 1, rows.n_classes)
        cells.add(self._entries(rows.weights > 0), np.zeros(n_words + 1, np.int32))
        n_views, judged, folds = column.n_views, rows.judged, rows.folds
        out = np.empty((n_views, len(judged), rows.n_classes), np.float32)
        known = np.zeros((2, len(judged)))

        def sum_fold(fold: int) -> None:
            keys, labels, amounts = self._entries(~folds.train(fold))
            counts, own = cells.counts.copy(), cells.find(keys, labels)
            counts[own] = np.where(counts[own] > amounts + 1e-9, counts[own] - amounts, 0)
            totals = cells.totals[0] - np.bincount(labels, amounts, rows.n_classes)
            gains, frequencies = np.empty((len(STRENGTHS), len(counts))), np.zeros(n_words)
            frequencies[keys] = 1
            fill_strengths(
                np.flatnonzero(frequencies), cells.rows, cells.labels, counts,
                class_shares(totals), gains, frequencies,
            )  # fmt: skip
            sum_views(
                bags.bounds, bags.keys, judged, np.flatnonzero(folds.of_row[judged] == fold),
                column.kinds, column.are_words, frequencies, cells.rows, cells.labels, gains,
                np.empty((n_views, rows.n_classes)), out, known,
            )  # fmt: skip

        threads = column.threads if len(bags.keys) > 100_000 else 1
        run_all(sum_fold, np.unique(folds.of_row[judged]).tolist(), threads)
        return out, known

    def _fit_word_weights(self) -> list[tuple[Array, Array]]:
        """For the words of two documents or more; a word of one has its counts to speak for it."""
        rows, column, bags = self._rows, self._column, self._bags
        documents, everyone = (
            np.bincount(bags.keys, minlength=len(self._ids)),
            np.arange(len(rows.labels)),
        )
        n_tokens, n_words = (
            np.diff(_selected(bags, everyone, np.where(kind, self._ids, -1)).bounds) * 1.0
            for kind in (documents > 1, (documents > 1) & column.are_words)
        )
        # The commonest first, which also keeps the weights that are used most in cache.
        shared = np.flatnonzero(documents > 1)
        self._weighted = shared[np.argsort(-documents[shared], kind="stable")]
        self._weighted = self._weighted[: _MOST_WORD_WEIGHTS // rows.n_classes]
        ids = np.full(len(documents), -1, np.int32)
        ids[self._weighted] = np.arange(len(self._weighted))
        dampings = damping(n_tokens, n_words, self._draft.power, _CAUTION)
        kept, kinds = _selected(bags, everyone, ids), column.kinds[self._weighted]
        return cross_fitted(
            Documents(kept, kinds, rows.labels, rows.weights, dampings, rows.n_classes),
            rows.dealt(FOLDS - rows.forward),
            column.threads,
        )


def _selected(bags: Bags, rows: Ints, ids: Ints) -> Bags:
    """These rows with their keys renumbered, and with no negative ones."""
    room = (bags.bounds[rows + 1] - bags.bounds[rows]).sum() + 1
    bounds, keys = np.zeros(len(rows) + 1, np.int64), np.empty(room, np.int32)
    _select(bags.bounds, bags.keys, rows, ids, bounds, keys)
    return Bags(bounds, keys[: bounds[-1]])


@lean_kernel
def _select(
    bounds: Ints, keys: Ints, rows: Ints, ids: Ints, new_bounds: Ints, new_keys: Ints
) -> None:
    count = 0
    for i in range(len(rows)):
        for token in range(bounds[rows[i]], bounds[rows[i] + 1]):
            key = keys[np.uint64(token)]
            key = ids[np.uint64(key)] if key >= 0 else key
            new_keys[np.uint64(count)] = key
            count += key >= 0
        new_bounds[i + 1] = count
