"""What the families that count one level a row share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.base.storage import require
from plainbayes.base.threads import blocks, in_order
from plainbayes.families import association
from plainbayes.families.family import Family, Fitted, Kind
from plainbayes.tallies.count_matrix import Entries
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tallies.summing import sum_codes
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Labels
from plainbayes.values.levels import level_codes
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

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
        for number, (met, entries) in enumerate(
            in_order(sum_block, blocks(frame.n_rows, size), threads)
        ):
            if number:
                entries = entries._replace(keys=tally.vocabulary.absorb(met).take(entries.keys))
            else:
                tally.vocabulary = met
            tally.count(entries)
        return tally

    def row_cost(self, frame: Frame) -> float:
        # Each column costs some calls for each block, so blocks must stay long however wide.
        return 4 * len(frame.numbers.names) if frame.is_numeric else min(8 * len(frame.names), 40)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        for part in blocks(rows.stop, max(_BLOCK_CELLS // len(frame.names), 2000), rows.start):
            yield part, self.codes(frame, part, fitted.tally.vocabulary, add=False)

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        tally, keys = fitted.tally, fitted.tally.cells.live_keys()
        by_group = association.of_levels(tally.cells, keys, tally.groups[keys], n_rows)
        return by_group.reshape(len(fitted.names), -1).sum(axis=1)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        cells = fitted.tally.cells
        keys = cells.live_keys()
        return fitted.table.summed_by_column(
            keys, fitted.tally.groups[keys], cells.key_totals(keys), len(fitted.names)
        )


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
