"""Columns with a few, or a great many, distinct values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.errors import CellError, SettingError
from plainbayes.families import estimates
from plainbayes.families.family import Earlier, Fitted, RowAdder, Smoothing, first_value
from plainbayes.families.inputs import Input, Level
from plainbayes.families.level_family import LevelFamily, keys_by_group
from plainbayes.families.terms import Sheet, Term, and_more, exact_logs, fraction, fractions
from plainbayes.tables.lookup import Lookup
from plainbayes.tallies.count_matrix import Entries
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tallies.tally import Changed
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Label
from plainbayes.values.near_matches import KnownLevels
from plainbayes.values.single import is_missing, level_text, shown
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary


@dataclass(frozen=True)
class Categorical(LevelFamily):
    """(count + alpha) / (rows + levels × alpha).

    `levels` lists every value that the column may take, so that smoothing allows for those that
    the rows happen to lack. Learning any other value is then an error.

    >>> Categorical(levels=[1, 2, 3])
    Categorical(levels=('1', '2', '3'))
    """

    name: ClassVar[str] = "categorical"
    levels: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.levels is not None:
            texts = [level_text(level, "levels", i) for i, level in enumerate(self.levels)]
            if isinstance(self.levels, str) or not texts or not all(texts):
                raise SettingError("levels must list one value or more, none missing or empty.")
            object.__setattr__(self, "levels", tuple(dict.fromkeys(texts)))

    def tally(self, n_columns: int, n_classes: int) -> LevelCounts:
        tally = super().tally(n_columns, n_classes)
        if self.levels is not None:
            groups = np.arange(n_columns, dtype=np.int32).repeat(len(self.levels))
            tally.declare(Strings.of(list(self.levels) * n_columns), groups)
        return tally

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        declared = vocabulary.size
        codes = super().codes(frame, rows, vocabulary, add)
        if self.levels is not None and vocabulary.size > declared and (codes >= declared).any():
            row, column = np.argwhere(declared <= codes.T)[0]
            level = shown(vocabulary.texts(codes[column, row : row + 1])[0])
            problem = f"{level} is not one of the categories that were listed in `levels`."
            raise CellError(frame.names[column], rows.start + row, problem)
        return codes

    def table(
        self, tally: LevelCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Lookup:
        n_levels, all_known = self.n_levels(tally), self.levels is not None
        return estimates.categorical(tally.cells, n_levels, smoothing.alpha, all_known, earlier)

    def known_levels(self, names: Names, tally: LevelCounts) -> dict[Hashable, KnownLevels]:
        cells = tally.cells if self.levels is None else None
        return {name: KnownLevels(tally.vocabulary, j, cells) for j, name in enumerate(names)}

    def n_levels(self, tally: LevelCounts) -> Ints:
        """How many levels each group has."""
        distinct = tally.cells.distinct
        return distinct if self.levels is None else np.full_like(distinct, len(self.levels))

    def inputs(self, fitted: Fitted) -> Sequence[Input]:
        columns = zip(fitted.names, self._known(fitted.tally), strict=True)
        return [Level(name, keys, fitted.tally.vocabulary.texts) for name, keys in columns]

    def _known(self, tally: LevelCounts) -> list[Ints]:
        """Each group's keys: of the levels that were listed, or else those that have counts."""
        listed = self.levels is not None
        return keys_by_group(
            tally, np.arange(tally.n_levels) if listed else tally.cells.live_keys()
        )

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Ints:
        return fitted.tally.vocabulary.find(*_row_levels(fitted.names, values)).reshape(-1, 1)

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        if self.levels is not None:
            return super().row_adder(names, values, label)
        levels = _row_levels(names, values)

        def add(tally: LevelCounts, at: int) -> Changed:
            keys = tally.vocabulary.add(*levels)
            tally.count(Entries.once(keys, at))
            return keys

        return add

    def terms(self, frame: Frame, fitted: Fitted) -> list[Term]:
        tally, alpha = fitted.tally, fitted.smoothing.alpha
        codes = next(self.blocks(frame, slice(0, 1), fitted))[1]
        logs = exact_logs(fitted.table, lambda table: table.terms(codes))
        known, n_levels = fitted.table.knows(codes[:, 0]), self.n_levels(tally)
        counts = tally.cells.dense(np.maximum(codes[:, 0], 0))
        terms = []
        for group, totals in enumerate(tally.cells.totals):
            columns, value = self.asked(frame, group)
            if known[group]:
                working = fractions(counts[group], totals, alpha, n_levels[group] * alpha)
                overall = fraction(counts[group].sum(), totals.sum())
                terms.append(Term(columns, value, logs[group], working, overall=overall))
            elif is_missing(value) or value == "":
                terms.append(Term(columns, None, logs[group], note="missing"))
            else:
                terms.append(Term(columns, value, logs[group], note="never seen"))
        return terms

    def asked(self, frame: Frame, group: int) -> tuple[tuple[Hashable, ...], Any]:
        """The columns and the value of a group's term."""
        return (frame.names[group],), first_value(frame, group)

    def headings(self, group: int, levels: list[str]) -> list[str]:
        """A group's levels as a sheet shows them."""
        return levels

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        tally, alpha = fitted.tally, fitted.smoothing.alpha
        sheets, n_levels = [], self.n_levels(tally)
        for group, keys in enumerate(self._known(tally)):
            commonest = keys[np.argsort(-tally.cells.key_totals(keys), kind="stable")[:limit]]
            texts, totals = tally.vocabulary.texts(commonest), tally.cells.totals[group]
            counts, headings = tally.cells.dense(commonest), self.headings(group, texts)
            rows = [
                (headings[i], list(fractions(counts[i], totals, alpha, n_levels[group] * alpha)))
                for i in sorted(range(len(texts)), key=lambda i: _natural_order(texts[i]))
            ]
            name = fitted.names[group // self.groups_per_column]
            sheets.append(Sheet((name,), self.name, and_more(rows, len(keys))))
        return sheets


def _row_levels(names: Names, values: Sequence[Any]) -> tuple[Strings, Ints]:
    texts = [level_text(value, name, 0) or "" for name, value in zip(names, values, strict=True)]
    return Strings.of(texts), np.arange(len(texts), dtype=np.int32)


def _natural_order(text: str) -> tuple[int, str]:
    """Puts 2 before 10."""
    return (len(text) if text.isdecimal() else 1 << 30, text)
