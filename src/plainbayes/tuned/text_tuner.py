"""Tuning for one column of text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plainbayes.arrays import Array, Floats, Ints, frozen
from plainbayes.columns.bags import Bags
from plainbayes.columns.frame import Frame
from plainbayes.columns.labels import Label
from plainbayes.columns.vocabulary import Vocabulary
from plainbayes.compiling import lean_kernel
from plainbayes.tables.scaled import damping
from plainbayes.tallies.count_matrix import CountMatrix
from plainbayes.tallies.summing import sum_bags
from plainbayes.threads import blocks, run_all
from plainbayes.tuned.distinct_rows import DistinctRows, mixed
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuned.view_weights import View
from plainbayes.tuned.word_ratios import (
    N_BANDS,
    N_FREQUENCIES,
    STRENGTHS,
    are_pairs,
    class_shares,
    fill_gains,
    left_out_sums,
)
from plainbayes.tuned.word_svm import SCALINGS, Documents, cross_fitted
from plainbayes.tuned.word_weights import WordWeights

_MOST_WORD_WEIGHTS = 10_000_000  # words × classes; the commonest words get them
_PLAIN_COUNTS, _PLAIN_WORD_WEIGHTS = 0.4, 0.75
# Rare words are all that a correction can move, so their counts always keep some weight.
_LEAST_FOR_RARE_WORDS = 0.2


class TextTuner:
    """`frame` holds only the sampled rows. `draft` is the family before it has any weights."""

    def __init__(self, frame: Frame, draft: TunedText, threads: int) -> None:
        self._draft, self._threads, self._vocabulary = draft, threads, Vocabulary()
        self._bags = draft.bags(frame, slice(0, frame.n_rows), self._vocabulary, threads)[0]
        self._views: list[View] = []

    def hashes(self) -> list[Array]:
        """A hash of each document's set of words, but for a few of its very own, such as an id."""
        hashes = np.empty(len(self._bags.bounds) - 1, np.uint64)
        words = mixed(self._vocabulary.strings().fingerprints())
        is_shared = np.bincount(self._bags.keys + 1, minlength=len(words) + 1)[1:] > 1
        _sum_hashes(self._bags.bounds, self._bags.keys, words, is_shared, hashes)
        return [hashes]

    def views(self, rows: DistinctRows) -> list[View]:
        """One for each band and strength, and then those of the words' own weights."""
        n_words = self._vocabulary.size
        bags = _selected(self._bags, rows.positions, np.arange(n_words, dtype=np.int32))
        cells, weights = CountMatrix(n_words + 1, rows.n_classes), frozen(rows.weights)
        entries = sum_bags(bags, rows.labels, weights, n_words, rows.n_classes, self._threads)
        cells.add(entries, np.zeros(n_words + 1, np.int32))
        frequencies = np.bincount(entries.keys, entries.amounts, n_words).astype(np.float64)
        counted, n_known = self._left_out(bags, cells, frequencies, rows)
        counted *= damping(n_known, self._draft.power).astype(np.float32)[:, None]
        scores, self._word_values = zip(*self._fit_word_weights(bags, rows), strict=True)
        own = np.arange(len(rows.judged), dtype=np.int32)
        for view, table in enumerate(counted):
            band, strength = divmod(view, len(STRENGTHS))
            least = _LEAST_FOR_RARE_WORDS * (band % N_FREQUENCIES < 2 and strength == 0)
            self._views.append(View(own, table, _PLAIN_COUNTS, stiffness=4, least=least))
        self._views += [View(own, table[rows.judged], _PLAIN_WORD_WEIGHTS) for table in scores]
        return self._views

    def views_by_column(self) -> dict[tuple[int, ...], list[View]]:
        """As for a table. A sparse matrix's views belong to no one column."""
        return {(0,) if self._draft.one_column_each else (): self._views}

    def family(self, unit: float, classes: Sequence[Label]) -> TunedText:
        """With the weights that the views ended at."""
        counted, of_words = self._views[: -len(SCALINGS)], self._views[-len(SCALINGS) :]
        values = np.tensordot([view.weight for view in of_words], self._word_values, 1)
        useful = np.flatnonzero(values.any(axis=1))
        words = self._vocabulary.strings(self._weighted[useful])
        weights = WordWeights.of(words, values[useful].astype(np.float32), classes)
        return replace(
            self._draft, views=[v.weight for v in counted], unit=unit, word_weights=weights
        )

    def _left_out(
        self, bags: Bags, cells: CountMatrix, frequencies: Floats, rows: DistinctRows
    ) -> tuple[Array, Floats]:
        pairs, shares = are_pairs(self._vocabulary.strings()), class_shares(cells.totals[0])
        pool = cells.rows, cells.labels, cells.counts
        gains = np.empty((len(STRENGTHS), len(cells.counts)))
        keys = np.arange(len(pairs), dtype=np.int32)

        def fill(strength: int) -> None:
            only = np.zeros((N_BANDS, len(STRENGTHS)))
            only[:, strength] = 1
            fill_gains(keys, pairs, *pool, 1.0, shares, only, gains[strength], np.empty(len(keys)))

        threads = self._threads if len(bags.keys) > 100_000 else 1
        run_all(fill, range(len(STRENGTHS)), threads)
        n_views, judged = N_BANDS * len(STRENGTHS), rows.judged
        out = np.empty((n_views, len(judged), rows.n_classes), np.float32)
        n_known = np.empty(len(judged))

        def sum_share(share: slice) -> None:
            left_out_sums(
                bags.bounds, bags.keys, judged, rows.labels[judged], rows.left_out[judged],
                share.start, share.stop, pairs, frequencies, *pool, shares, gains,
                np.empty((n_views, rows.n_classes)), out, n_known,
            )  # fmt: skip

        run_all(sum_share, blocks(len(judged), len(judged) // threads + 1), threads)
        return out, n_known

    def _fit_word_weights(self, bags: Bags, rows: DistinctRows) -> list[tuple[Array, Array]]:
        """For the words of two documents or more; a word of one has its counts to speak for it."""
        documents = np.bincount(bags.keys, minlength=self._vocabulary.size)
        shared = np.flatnonzero(documents > 1)
        ids = np.full(len(documents), -1, np.int32)
        ids[shared] = 0
        n_known = np.diff(_selected(bags, np.arange(len(rows.labels)), ids).bounds)
        # The commonest first, which also keeps the weights that are used most in cache.
        self._weighted = shared[np.argsort(-documents[shared], kind="stable")]
        self._weighted = self._weighted[: _MOST_WORD_WEIGHTS // rows.n_classes]
        ids[:] = -1
        ids[self._weighted] = np.arange(len(self._weighted))
        pairs = are_pairs(self._vocabulary.strings(self._weighted))
        dampings = damping(n_known * 1.0, self._draft.power)
        kept = _selected(bags, np.arange(len(rows.labels)), ids)
        return cross_fitted(
            Documents(kept, pairs, rows.labels, rows.weights, dampings, rows.n_classes),
            self._threads,
        )


def _selected(bags: Bags, rows: Ints, ids: Ints) -> Bags:
    """These rows with their keys renumbered, and with no negative ones."""
    bounds, keys = np.zeros(len(rows) + 1, np.int64), np.empty(len(bags.keys) + 1, np.int32)
    _select(bags.bounds, bags.keys, rows, np.concatenate([[-1], ids], dtype=np.int32), bounds, keys)
    return Bags(bounds, keys[: bounds[-1]])


@lean_kernel
def _select(
    bounds: Ints, keys: Ints, rows: Ints, ids: Ints, new_bounds: Ints, new_keys: Ints
) -> None:
    count = 0
    for i in range(len(rows)):
        for token in range(bounds[rows[i]], bounds[rows[i] + 1]):
            key = ids[np.uint64(keys[np.uint64(token)] + 1)]
            new_keys[np.uint64(count)] = key
            count += key >= 0
        new_bounds[i + 1] = count


@lean_kernel
def _sum_hashes(bounds: Ints, keys: Ints, words: Array, is_shared: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        shared, own, n_shared, n_own = np.uint64(0), np.uint64(0), 0, 0
        for token in range(bounds[row], bounds[row + 1]):
            key = keys[token]
            if key >= 0 and is_shared[key]:
                shared, n_shared = shared + words[key], n_shared + 1
            elif key >= 0:
                own, n_own = own + words[key], n_own + 1
        hashes[row] = shared if n_shared >= max(9, 2 * n_own) else shared + own
