"""Dates and times, as the parts that come round again."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.categorical import Categorical, require_integers
from plainbayes.families.family import Fitted
from plainbayes.families.inputs import DATE_PARTS, Coded
from plainbayes.families.terms import Factor, Sheet
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.values.frame import Frame, MatrixFrame, Names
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
        parts = np.hstack(
            [date_parts(frame.column(j).dates(rows)) for j in range(len(frame.names))]
        )
        derived = MatrixFrame(range(parts.shape[1]), parts)
        return super().codes(derived, slice(0, len(parts)), vocabulary, add)

    def inputs(self, fitted: Fitted) -> list[Coded]:
        inputs = []
        for group, (column, part) in enumerate(product(fitted.names, PARTS)):
            codes = Strings.from_integers(np.arange(len(DATE_PARTS[part])))
            keys = fitted.tally.vocabulary.find(codes, np.array([group], np.int32))
            inputs.append(Coded(column, keys, part, DATE_PARTS[part]))
        return inputs

    def asked(self, frame: Frame, group: int) -> tuple[tuple[Hashable, ...], Any]:
        column, part = divmod(group, len(PARTS))
        value = date_parts(frame.column(column).dates(slice(0, 1)))[0, part]
        return (frame.names[column],), None if np.isnan(value) else _NAMES[part][int(value)]

    def headings(self, group: int, levels: list[str]) -> list[str]:
        return [_NAMES[group % len(PARTS)][int(level)] for level in levels]

    def factors(self, frame: Frame, fitted: Fitted, formulas: Any = ()) -> list[Factor]:
        return _where_it_varies(super().factors(frame, fitted), fitted)

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        return _where_it_varies(super().sheets(fitted, limit), fitted)


def _where_it_varies(items: list[Any], fitted: Fitted) -> list[Any]:
    """Leave out the hour when there is only one: its factor is 1 in every class."""
    distinct = fitted.tally.cells.distinct
    return [
        item
        for group, item in enumerate(items)
        if distinct[group] > 1 or PARTS[group % len(PARTS)] != "hour"
    ]
