"""The three event models, for words and for count columns alike: their tables and their working."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.families import estimates
from plainbayes.families.family import Earlier
from plainbayes.families.terms import Formulas, and_more, exact_logs, fraction, fractions
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.table import smoothed_log, vanishes
from plainbayes.tallies.key_counts import Counts

EVENTS = ("multinomial", "bernoulli", "complement")


def check_alpha(event: str, alpha: float) -> None:
    """With alpha=0 a word seen in one class alone would be infinite evidence for it."""
    if event == "complement" and alpha == 0:
        raise SettingError("The complement model needs alpha above zero.")


@dataclass(frozen=True)
class Events:
    """An event model over a tally. `n_keys` is None for a vocabulary, which is what was seen.

    `alpha` is one number, or one for each key.
    """

    event: str
    tally: Counts
    n_keys: int | None
    alpha: float | Floats
    total_alpha: float | None = None

    def formulas(self, keys: Ints) -> list[Formulas]:
        """Each key's likelihood in each class, as a fraction."""
        each = zip(*self._fractions(keys), strict=True)
        if self.event != "complement":
            return [fractions(*parts) for parts in each]
        return [
            Formulas("1/({})".format, fractions(c.sum() - c, t.sum() - t, alpha, added))
            for c, t, alpha, added in each
        ]

    def overall(self, keys: Ints) -> list[str]:
        """Each key's frequency in all the classes together."""
        counts, totals, _, _ = self._fractions(keys)
        return [*map(fraction, counts.sum(axis=1), totals.sum(axis=1))]

    def logs(self, table: Linear, block: Amounts, keys: Ints, amounts: Floats) -> Floats:
        """The evidence of a row's keys; under Bernoulli, then that of all the absent ones."""
        if self.event != "bernoulli":
            return exact_logs(table, lambda t: t.evidence(keys) * amounts[:, None])

        def read(twin: Linear) -> Floats:
            present = self._log_present(keys, twin is table) * amounts[:, None]
            whole = np.zeros((1, present.shape[1]))
            twin.add(block, whole)
            return np.vstack([present, whole - present.sum(axis=0)])

        return exact_logs(table, read)

    def log_likelihoods(self, table: Linear) -> Floats:
        """(keys, classes): the evidence of each count column's being present once."""
        if self.event != "bernoulli":
            return exact_logs(table, lambda twin: twin.dense)
        keys = np.arange(self.n_keys or 0)
        return exact_logs(table, lambda twin: self._log_present(keys, twin is table))

    def telling_rows(
        self, keys: Ints, limit: int, headings: Callable[[Ints], list[str]]
    ) -> list[tuple[str, list[str]]]:
        """A sheet's rows for the keys whose counts depart furthest from chance (by G-test)."""
        cells, total = self.tally.cells, len(keys)
        if total > limit:
            which, labels, counts = cells.entries(keys)
            shares = cells.totals[0] / max(cells.totals[0].sum(), 1e-300)
            expected = cells.key_totals(keys)[which] * shares[labels]
            departure = np.bincount(which, counts * np.log(counts / expected), total)
            keys = keys[np.argsort(-departure, kind="stable")[:limit]]
        return and_more([*zip(headings(keys), map(list, self.formulas(keys)), strict=True)], total)

    def _log_present(self, keys: Ints, finite_part: bool) -> Floats:
        counts, totals, alphas, added = self._fractions(keys)
        log = smoothed_log(0) if finite_part else vanishes
        return log(counts + alphas[:, None], 1) - log(totals + added[:, None], 2)

    def _fractions(self, keys: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """(keys, classes) counts and totals, and what smoothing adds to each key's."""
        cells, alpha = self.tally.cells, self.alpha
        counts = cells.dense(keys)
        if isinstance(alpha, np.ndarray):
            alphas, added = alpha[keys], alpha.sum()
        else:
            alphas, added = np.full(len(keys), alpha), (self.n_keys or cells.distinct[0]) * alpha
        if self.event == "bernoulli":
            gaps = cells.dense(keys + self.n_keys) if self.n_keys else 0 * counts
            return counts, self.tally.documents - gaps, alphas, 2 * alphas
        totals = np.broadcast_to(cells.totals[0], counts.shape)
        return counts, totals, alphas, np.full(len(keys), self.total_alpha or added)


def event_table(
    event: str, tally: Counts, n_keys: int | None, alpha: float, total_alpha: float | None,
    earlier: Earlier | None,
) -> Linear:  # fmt: skip
    """The estimate for an event model."""
    if event == "multinomial":
        return estimates.multinomial(tally.cells, n_keys, alpha, total_alpha, earlier)
    if event == "complement":
        return estimates.complement(tally.cells, n_keys, alpha, earlier)
    return estimates.bernoulli(tally.cells, tally.documents, n_keys, alpha)
