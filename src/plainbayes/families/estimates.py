"""Tables from counts, and the three event models that words and columns of counts share.

A likelihood (count + alpha) / (total + added) splits into log(1 + count / alpha), which is zero
wherever nothing was counted, and a remainder for each class. So tables are as sparse as tallies,
and an earlier table needs new logs only for the keys that changed.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainbayes.base.arrays import NOTHING, Floats, Ints, grown
from plainbayes.compiling import lean_kernel
from plainbayes.errors import SettingError
from plainbayes.families.family import Earlier
from plainbayes.families.terms import Factor, Formulas, SheetRows, and_more, fraction, fractions
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.lookup import Gains
from plainbayes.tables.table import SmoothedLog, smoothed_log, vanishes
from plainbayes.tallies.count_matrix import SIZE, START, CountMatrix, Entries
from plainbayes.tallies.key_counts import Counts

EVENTS = ("multinomial", "bernoulli", "complement")
Heading = tuple[tuple[Hashable, ...], Any]  # a factor's columns and its value


def check_alpha(event: str, alpha: float) -> None:
    """With alpha=0 a word seen in one class alone would be infinite evidence for it."""
    if event == "complement" and alpha == 0:
        raise SettingError("The complement model needs alpha above zero.")


@dataclass(frozen=True)
class Events:
    """An event model over a tally. `n_keys` is None for a vocabulary, which is what was seen.

    `alpha` is one number or, unless the event model is the complement, one for each key.
    """

    event: str
    tally: Counts
    n_keys: int | None
    alpha: Any
    total_alpha: float | None = None

    def table(self, earlier: Earlier | None) -> Linear:
        """The estimate, which mends the `earlier` one if it can."""
        if isinstance(self.alpha, np.ndarray):
            table = self._dense(smoothed_log(0))
            table.zeros = None if self.alpha.all() else self._dense(vanishes)
        elif self.event == "bernoulli":
            table = self._bernoulli(smoothed_log(self.alpha))
            table.zeros = None if self.alpha else self._bernoulli(vanishes)
        elif self.event == "complement":
            table = self._complement(earlier)
        else:
            table = self._multinomial(earlier)
        return table

    def factors(
        self,
        table: Linear,
        block: Amounts,
        keys: Ints,
        amounts: Floats,
        headings: Iterable[Heading],
    ) -> list[Factor]:
        """The factors of a row's keys. Under Bernoulli, the last heading is for all the absent."""

        def read(twin: Linear) -> Floats:
            present = self._log_likelihoods(twin, keys, twin is table) * amounts[:, None]
            whole = np.zeros((1, present.shape[1]))
            twin.add(block, whole)
            return np.vstack([present, whole - present.sum(axis=0)])

        *logs, rest = table.exactly(read)
        *headings, absent = headings
        counts, totals, _, _ = self._fractions(keys)
        overall = map(fraction, counts.sum(axis=1), totals.sum(axis=1))
        each = zip(headings, logs, self._formulas(keys), overall, amounts.tolist(), strict=True)
        factors = [Factor(*heading, log, how, "", seen, n) for heading, log, how, seen, n in each]
        if self.event == "bernoulli":
            factors.append(Factor(*absent, rest, note="each gives 1 − P(present)"))
        return factors

    def log_likelihoods(self, table: Linear) -> Floats:
        """(keys, classes): the evidence of each count column's being present once."""
        keys = np.arange(self.n_keys or 0)
        return table.exactly(lambda twin: self._log_likelihoods(twin, keys, twin is table))

    def telling_rows(
        self, keys: Ints, limit: int, headings: Callable[[Ints], list[str]]
    ) -> SheetRows:
        """A sheet's rows for the keys whose counts depart furthest from chance (by G-test)."""
        cells, total = self.tally.cells, len(keys)
        if total > limit:
            which, labels, counts = cells.entries(keys)
            shares = cells.totals[0] / max(cells.totals[0].sum(), 1e-300)
            expected = cells.key_totals(keys)[which] * shares[labels]
            departure = np.bincount(which, counts * np.log(counts / expected), total)
            keys = keys[np.argsort(-departure, kind="stable")[:limit]]
        return and_more([*zip(headings(keys), map(list, self._formulas(keys)), strict=True)], total)

    @property
    def _size(self) -> int:
        return self.n_keys or int(self.tally.cells.distinct[0]) or 1

    def _multinomial(self, earlier: Earlier | None) -> Linear:
        """P(word | class) = (count + alpha) / (the class's total + words × alpha)."""
        cells, alpha = self.tally.cells, self.alpha
        totals = cells.totals[0] + (self.total_alpha or 0)
        per_token = unseen(totals, 0 if self.total_alpha else self._size, alpha)
        table = Linear(gains(cells, alpha, earlier), per_token, self.n_keys)
        if alpha == 0:
            table.zeros = Linear(seen(cells), 1 - vanishes(totals, 1), self.n_keys)
        return table

    def _complement(self, earlier: Earlier | None) -> Linear:
        """The evidence is 1 / P(word | every other class) (Rennie and others, 2003)."""
        cells, alpha = self.tally.cells, self.alpha
        if earlier:
            per_key = grown(earlier.table.per_key, len(cells.rows))
        else:
            per_key = np.full(len(cells.rows), -math.log(alpha))
        others = np.maximum(cells.totals[0].sum() - cells.totals[0], 0)
        per_token = np.log(others + self._size * alpha)
        return Linear(gains(cells, alpha, earlier, per_key), per_token, self.n_keys, per_key)

    def _bernoulli(self, log: SmoothedLog) -> Linear:
        """P(present | class) = (count + alpha) / (rows + 2 × alpha), and absence is evidence too.

        The bias is that of a row with every key absent; a key that is present swaps its factor.
        """
        cells, documents, n_keys = self.tally.cells, self.tally.documents, self.n_keys or 0
        layout = _with_gaps(cells, n_keys) if cells.distinct[1:].any() else cells
        keys = layout.live_keys()
        which, where = layout.positions(keys)
        labels = layout.labels.take(where).astype(np.intp)  # or NumPy would convert it at each use
        present, rows = layout.counts.take(where), documents.take(labels)
        if layout is not cells:
            present = cells.counts_at(keys[which], labels)
            rows = rows - cells.counts_at(keys[which] + n_keys, labels)

        def linear(in_cells: Floats, per_token: Floats) -> Linear:
            values = np.zeros(len(layout.counts))
            values[where] = in_cells
            return Linear(Gains(layout.rows, layout.labels, values), per_token, self.n_keys)

        # Each cell holds how far it departs from a key that its class never had.
        log_never, log_all = log(documents, 1), log(documents, 2)
        if_absent = log(_absences(present, rows), 1) - log_never.take(labels)
        table = linear(log(present, 1) - log(0.0, 1) - if_absent, log(0.0, 1) - log_never)
        if layout is not cells:
            if_absent -= log(rows, 2) - log_all.take(labels)
        table.bias = (n_keys or len(keys)) * (log_never - log_all)
        table.bias += np.bincount(labels, if_absent, len(documents))
        table.if_missing = linear(-if_absent, log_all - log_never) if n_keys else None
        return table

    def _dense(self, log: SmoothedLog) -> Linear:
        """With a cell for every key and class, since unequal alphas leave nothing in common."""
        counts, totals, alphas, added = self._fractions(np.arange(self._size))
        log_totals = log(totals + added, 2 if self.event == "bernoulli" else self._size)
        if_present = log(counts + alphas, 1) - log_totals
        if self.event != "bernoulli":
            return dense_linear(if_present)
        if_absent = log(_absences(counts, totals) + alphas, 1) - log_totals
        table = dense_linear(if_present - if_absent)
        table.bias, table.if_missing = if_absent.sum(axis=0), dense_linear(-if_absent)
        return table

    def _log_likelihoods(self, twin: Linear, keys: Ints, is_finite_part: bool) -> Floats:
        if self.event != "bernoulli":
            return twin.evidence(keys)
        counts, totals, alphas, added = self._fractions(keys)
        log = smoothed_log(0) if is_finite_part else vanishes
        return log(counts + alphas, 1) - log(totals + added, 2)

    def _formulas(self, keys: Ints) -> list[Formulas]:
        """Each key's likelihood in each class, as a fraction."""
        counts, totals, alphas, added = self._fractions(keys)
        if self.event != "complement":
            return [*map(fractions, counts, totals, alphas.flat, added.flat)]
        others = (each.sum(axis=1, keepdims=True) - each for each in (counts, totals))
        inverted = map(fractions, *others, alphas.flat, added.flat)
        return [Formulas("1/({})".format, formulas) for formulas in inverted]

    def _fractions(self, keys: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """(keys, classes) counts and totals, and what smoothing adds to them, as (keys, 1)."""
        cells, alphas = self.tally.cells, np.take(self.alpha, keys[:, None], mode="clip")
        counts = cells.dense(keys)
        if self.event == "bernoulli":
            gaps = cells.dense(keys + self.n_keys) if self.n_keys else 0 * counts
            return counts, self.tally.documents - gaps, alphas, 2 * alphas
        added = np.full(alphas.shape, self.total_alpha or np.mean(self.alpha) * self._size)
        return counts, np.broadcast_to(cells.totals[0], counts.shape), alphas, added


def dense_linear(evidence: Floats) -> Linear:
    """The table that has this (keys, classes) evidence."""
    return Linear(Gains.full(evidence), np.zeros(evidence.shape[1]), len(evidence))


def unseen(totals: Floats, n_keys: Ints | int, alpha: float) -> Floats:
    """The log likelihood of a key that a class never had."""
    return math.log(alpha or 1) - smoothed_log(alpha)(totals, n_keys)


def seen(cells: CountMatrix) -> Gains:
    """At alpha=0: one factor of zero less, in each class that had the key."""
    return Gains(cells.rows, cells.labels, vanishes(cells.counts, 1) - 1)


def gains(
    cells: CountMatrix, alpha: float, earlier: Earlier | None, per_key: Floats = NOTHING
) -> Gains:
    """log(1 + count / alpha) in each cell; or the complement's, if there is a `per_key` to fill."""
    values = grown(earlier.table.gains.values if earlier else NOTHING, len(cells.counts))
    found = Gains(cells.rows, cells.labels, values)
    keys = earlier.changed if earlier else cells.live_keys()
    _fill_gains(keys, cells.counts, alpha, found, per_key)
    return found


def _absences(present: Floats, rows: Floats) -> Floats:
    """`rows - present`, and exactly zero where only rounding is left."""
    absent = rows - present
    absent[absent <= 1e-12 * rows] = 0
    return absent


def _with_gaps(cells: CountMatrix, n_keys: int) -> CountMatrix:
    """A cell wherever a column was present or missing."""
    keys = cells.live_keys()
    which, labels, amounts = cells.entries(keys)
    union = CountMatrix(n_keys, cells.totals.shape[1])
    union.add(Entries(keys[which] % np.int32(n_keys), labels, amounts), np.zeros(n_keys, np.int32))
    return union


@lean_kernel
def _fill_gains(keys: Ints, counts: Floats, alpha: float, gains: Gains, per_key: Floats) -> None:
    log_alpha = math.log(alpha) if alpha else 0.0
    for key in keys:
        if key < 0:
            continue
        cells = range(gains.rows[key, START], gains.rows[key, START] + gains.rows[key, SIZE])
        total = 0.0
        if len(per_key):
            for cell in cells:
                total += counts[cell]
            per_key[key] = -math.log(total + alpha)
        for cell in cells:
            if not counts[cell]:
                gains.values[cell] = 0.0
            elif len(per_key):
                gains.values[cell] = -per_key[key] - math.log(total - counts[cell] + alpha)
            else:
                gains.values[cell] = math.log(counts[cell] + alpha) - log_alpha
