"""Columns in which a row holds one level, of a few or of a great many."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from plainbayes.base.arrays import Floats, Ints, blocks, in_order
from plainbayes.base.codec import require
from plainbayes.errors import CellError, SettingError
from plainbayes.families import association, estimates
from plainbayes.families.family import (
    Earlier,
    Family,
    Fitted,
    Kind,
    RowAdder,
    Smoothing,
    first_value,
)
from plainbayes.families.inputs import Input, Level
from plainbayes.families.terms import Factor, Sheet, and_more, fraction, fractions
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import vanishes
from plainbayes.tallies.count_matrix import CountMatrix, Entries, sum_codes
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tallies.tally import Changed
from plainbayes.values.column import is_missing, level_text, shown
from plainbayes.values.frame import Frame, MatrixFrame, Names, level_codes
from plainbayes.values.labels import Label, Labels
from plainbayes.values.readers import KnownLevels
from plainbayes.values.strings import Strings, Vocabulary

_BLOCK_ROWS, _BLOCK_CELLS = 62_500, 1 << 23


@dataclass(frozen=True)
class LevelFamily(Family):
    """A subclass says how values become levels, and makes the table."""

    kind: ClassVar[Kind] = "level"
    groups_per_column: ClassVar[int] = 1

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        """(groups, rows) ids of levels."""
        return level_codes(frame, rows, vocabulary, add)

    def tally(self, n_columns: int, n_classes: int) -> LevelCounts:
        return LevelCounts(n_columns, n_classes, self.groups_per_column)

    def weight_with_values(self, tally: LevelCounts, column: int) -> float:
        return float(tally.cells.totals[column * self.groups_per_column].sum())

    def count(self, frame: Frame, labels: Labels, threads: int) -> LevelCounts:
        width, n_classes = len(frame.names), len(labels.classes)
        self.row_cost(frame)

        def sum_block(rows: slice) -> tuple[Vocabulary, Entries]:
            met = self.tally(width, n_classes).vocabulary
            codes = self.codes(frame, rows, met, add=True)
            return met, sum_codes(codes, *labels.at(rows), met.size, n_classes)

        # Sums go straight into one tally, which is much quicker than adding up one for each block.
        tally = self.tally(width, n_classes)
        size = min(_BLOCK_ROWS, max(_BLOCK_CELLS // width, 2000))
        summed = in_order(sum_block, blocks(frame.n_rows, size), threads)
        tally.vocabulary, entries = next(summed)
        tally.count(entries)
        for met, entries in summed:
            tally.count(entries._replace(keys=tally.vocabulary.absorb(met).take(entries.keys)))
        return tally

    def row_cost(self, frame: Frame) -> float:
        # Each column costs some calls for each block, so blocks must stay long however wide.
        return 4 * len(frame.numbers.names) if frame.is_numeric else min(8 * len(frame.names), 40)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        for run in blocks(rows.stop, max(_BLOCK_CELLS // len(frame.names), 2000), rows.start):
            yield run, self.codes(frame, run, fitted.tally.vocabulary, add=False)

    def counts(self, fitted: Fitted) -> CountMatrix:
        """The counts behind the table's keys, which the report shows beside their evidence."""
        return fitted.tally.cells

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        tally, keys = fitted.tally, fitted.tally.cells.live_keys()
        by_group = association.of_levels(tally.cells, keys, tally.groups[keys], n_rows)
        return by_group.reshape(len(fitted.names), -1).sum(axis=1)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        cells = fitted.tally.cells
        keys = cells.live_keys()
        return fitted.table.summed(
            keys, fitted.tally.groups[keys], cells.key_totals(keys), len(fitted.names)
        )


@dataclass(frozen=True)
class Categorical(LevelFamily):
    """(count + alpha) / (rows + levels × alpha).

    `levels` lists every value that the column may take, so that smoothing allows for those that
    the rows happen to lack. Learning any other value is then an error.

    >>> Categorical(levels=[1, 2, 3])
    Categorical(levels=('1', '2', '3'))
    """

    name = "categorical"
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
        cells, alpha = tally.cells, smoothing.alpha
        table = Lookup(
            estimates.gains(cells, alpha, earlier),
            estimates.unseen(cells.totals, np.maximum(self.n_levels(tally), 1)[:, None], alpha),
            all_known=self.levels is not None,
            owners=lambda group: [group // self.groups_per_column],
        )
        if alpha == 0:
            base = 1 - vanishes(cells.totals, 1)
            table.zeros = replace(table, gains=estimates.seen(cells), base=base)
        return table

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

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        cells, alpha = fitted.tally.cells, fitted.smoothing.alpha
        keys = next(self.blocks(frame, slice(0, 1), fitted))[1][:, 0]
        logs = fitted.table.exactly(lambda table: table.evidence(keys, np.arange(len(keys))))
        known, added = fitted.table.knows(keys), self.n_levels(fitted.tally) * alpha
        factors, counts = [], cells.dense(np.maximum(keys, 0))
        for group in self.groups_shown(cells):
            columns = (fitted.names[group // self.groups_per_column],)
            value, totals = self.asked(frame, group), cells.totals[group]
            if known[group]:
                working = fractions(counts[group], totals, alpha, added[group])
                overall = fraction(counts[group].sum(), totals.sum())
                factors.append(Factor(columns, value, logs[group], working, overall=overall))
            elif is_missing(value) or value == "":
                factors.append(Factor(columns, None, logs[group], note="missing"))
            else:
                factors.append(Factor(columns, value, logs[group], note="never seen"))
        return factors

    def groups_shown(self, cells: CountMatrix) -> Iterable[int]:
        """The groups that have a factor and a sheet."""
        return range(len(cells.totals))

    def asked(self, frame: Frame, group: int) -> Any:
        """A group's value in a frame of one row."""
        return first_value(frame, group)

    def headings(self, group: int, levels: list[str]) -> list[str]:
        """A group's levels as a sheet shows them."""
        return levels

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        tally, alpha = fitted.tally, fitted.smoothing.alpha
        sheets, added, known = [], self.n_levels(tally) * alpha, self._known(tally)
        for group in self.groups_shown(tally.cells):
            keys = known[group]
            commonest = keys[np.argsort(-tally.cells.key_totals(keys), kind="stable")[:limit]]
            texts, totals = tally.vocabulary.texts(commonest), tally.cells.totals[group]
            counts, headings = tally.cells.dense(commonest), self.headings(group, texts)
            rows = [
                (headings[i], list(fractions(counts[i], totals, alpha, added[group])))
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


def number_codes(numbers: Floats, vocabulary: Vocabulary, add: bool) -> Ints:
    """`codes`, for levels that a family has worked out as (rows, groups) whole numbers."""
    frame = MatrixFrame(range(numbers.shape[1]), numbers)
    return level_codes(frame, slice(0, frame.n_rows), vocabulary, add)


def keys_by_group(tally: LevelCounts, keys: Ints) -> list[Ints]:
    """These keys, split into a list for each group."""
    groups = tally.groups[keys]
    sizes = np.bincount(groups, minlength=len(tally.cells.totals))
    return np.split(keys[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])


def require_integers(tally: LevelCounts, least: int, stop: Ints | int) -> None:
    """For `check_saved`: each level is an integer from `least` up to its group's `stop`."""
    keys = tally.cells.live_keys()
    levels = tally.vocabulary.strings(keys)
    integers, stops = levels.to_integers(), np.broadcast_to(stop, len(tally.cells.totals))
    require(((least <= integers) & (integers < stops[tally.groups[keys]])).all(), "level")
    rewritten = Strings.from_integers(integers)
    require(np.array_equal(rewritten.packed()[0], levels.packed()[0]), "level")
