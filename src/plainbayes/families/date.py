"""Dates and times, as the parts that come round again."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import cycle, product
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.categorical import Categorical, number_codes, require_integers
from plainbayes.families.family import Fitted
from plainbayes.families.inputs import DATE_PARTS, Coded
from plainbayes.tallies.count_matrix import CountMatrix
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.values.frame import Frame, Names
from plainbayes.values.strings import Strings, Vocabulary

PARTS, _NAMES = tuple(DATE_PARTS), tuple(DATE_PARTS.values())


def date_parts(dates: Array) -> Floats:
    """(rows, 3): the month and the weekday from 0, and the hour. NaN where a date is missing."""
    days, seconds = np.divmod(dates.astype(np.int64), 86400)
    months = dates.astype("datetime64[M]").astype(np.int64) % 12
    parts = np.column_stack([months, (days + 3) % 7, seconds // 3600])  # 1970 began on a Thursday
    return np.where(np.isnat(dates)[:, None], np.nan, parts)


@dataclass(frozen=True)
class Date(Categorical):
    """The month, the weekday and the hour, each a category. Dates without times have one hour."""

    name = "date"
    kind = "date"
    groups_per_column = len(PARTS)
    levels: None = field(default=None, init=False, repr=False)

    def known_levels(self, names: Names, tally: LevelCounts) -> dict[Hashable, Any]:
        return {}

    def check_saved(self, tally: LevelCounts) -> None:
        require_integers(tally, 0, np.resize([*map(len, _NAMES)], len(tally.cells.totals)))

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        parts = [date_parts(frame.column(j).dates(rows)) for j in range(len(frame.names))]
        return number_codes(np.hstack(parts), vocabulary, add)

    def inputs(self, fitted: Fitted) -> list[Coded]:
        inputs = []
        for group, (column, part) in enumerate(product(fitted.names, PARTS)):
            codes = Strings.from_integers(np.arange(len(DATE_PARTS[part])))
            keys = fitted.tally.vocabulary.find(codes, np.array([group], np.int32))
            inputs.append(Coded(column, keys, part, DATE_PARTS[part]))
        return inputs

    def asked(self, frame: Frame, group: int) -> str | None:
        column, part = divmod(group, len(PARTS))
        value = date_parts(frame.column(column).dates(slice(0, 1)))[0, part]
        return None if np.isnan(value) else _NAMES[part][int(value)]

    def headings(self, group: int, levels: list[str]) -> list[str]:
        return [_NAMES[group % len(PARTS)][int(level)] for level in levels]

    def groups_shown(self, cells: CountMatrix) -> list[int]:
        """All but an hour that is the only one, since its factor is 1 in every class."""
        groups = enumerate(zip(cells.distinct, cycle(PARTS)))
        return [group for group, (n_levels, part) in groups if n_levels > 1 or part != "hour"]
