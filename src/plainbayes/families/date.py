"""Dates and times, as the parts that come round again."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.categorical import Categorical
from plainbayes.families.family import Fitted
from plainbayes.families.inputs import Coded
from plainbayes.families.level_family import require_integers
from plainbayes.families.terms import Sheet, Term
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.values.frame import Frame, MatrixFrame, Names
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

PARTS = ("month", "weekday", "hour")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
PART_NAMES = (
    _MONTHS.split(),
    _WEEKDAYS.split(),
    [f"{hour:02}:00–{hour:02}:59" for hour in range(24)],
)


def date_parts(dates: Array) -> Floats:
    """(rows, 3): the month and the weekday from 0, and the hour. NaN where a date is missing."""
    days, seconds = np.divmod(dates.astype(np.int64), 86400)
    months = dates.astype("datetime64[M]").astype(np.int64) % 12
    parts = np.column_stack([months, (days + 3) % 7, seconds // 3600])  # 1970 began on a Thursday
    return np.where(np.isnat(dates)[:, None], np.nan, parts)


@dataclass(frozen=True)
class Date(Categorical):
    """The month, the weekday and the hour, each a category. Dates without times have one hour."""

    name: ClassVar[str] = "date"
    kind = "date"
    groups_per_column: ClassVar[int] = len(PARTS)
    levels: None = field(default=None, init=False, repr=False)

    def options(self) -> dict[str, Any]:
        return {}

    def known_levels(self, names: Names, tally: LevelCounts) -> dict[Hashable, Any]:
        return {}

    def check_saved(self, tally: LevelCounts) -> None:
        require_integers(tally, 0, np.resize([*map(len, PART_NAMES)], len(tally.cells.totals)))

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        parts = np.hstack(
            [date_parts(frame.column(j).dates(rows)) for j in range(len(frame.names))]
        )
        derived = MatrixFrame(range(parts.shape[1]), parts)
        return super().codes(derived, slice(0, len(parts)), vocabulary, add)

    def inputs(self, fitted: Fitted) -> list[Coded]:
        inputs = []
        for group, (column, part) in enumerate(product(fitted.names, range(len(PARTS)))):
            codes = Strings.from_integers(np.arange(len(PART_NAMES[part])))
            keys = fitted.tally.vocabulary.find(codes, np.array([group], np.int32))
            inputs.append(Coded(column, keys, PARTS[part], PART_NAMES[part]))
        return inputs

    def asked(self, frame: Frame, group: int) -> tuple[tuple[Hashable, ...], Any]:
        column, part = divmod(group, len(PARTS))
        value = date_parts(frame.column(column).dates(slice(0, 1)))[0, part]
        return (frame.names[column],), None if np.isnan(value) else PART_NAMES[part][int(value)]

    def headings(self, group: int, levels: list[str]) -> list[str]:
        return [PART_NAMES[group % len(PARTS)][int(level)] for level in levels]

    def terms(self, frame: Frame, fitted: Fitted) -> list[Term]:
        return _where_it_varies(super().terms(frame, fitted), fitted)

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
