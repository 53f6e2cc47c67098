"""The numbers, levels and dates of a table, read once for every tuning."""

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families import REGISTRY
from plainbayes.families.date import PARTS
from plainbayes.tuned.table_design import (
    LEVEL,
    MISSING_LEVEL,
    NUMBER,
    TIME,
    Feature,
    numbers_of,
)
from plainbayes.values.fingerprints import level_fingerprints
from plainbayes.values.frame import Frame
from plainbayes.values.levels import level_codes
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

_FEWEST_DATES = 21


class TableColumns:
    """`numbers` and `levels` are by feature, before any is cut into bins."""

    def __init__(self, frame: Frame, kinds: list[str], threads: int) -> None:
        """`kinds` names each column's plain family."""
        plain = {"level": "categorical", "date": "date"}  # whatever a user's own family is called
        kinds = [plain.get(REGISTRY[name].kind, name) for name in kinds]
        self.kinds, self.threads = kinds, threads
        parts = {"date": (*PARTS, TIME), "categorical": ()}
        drafts = [
            Feature(j, part) for j, kind in enumerate(kinds) for part in parts.get(kind, [NUMBER])
        ]
        numbers = (np.asarray(a, np.float64) + 0.0 for a in numbers_of(frame, drafts))
        self.numbers = dict(zip(drafts, numbers, strict=True))
        times = {draft.column: own for draft, own in self.numbers.items() if draft.part == TIME}
        # Their weekdays would only stand for the luck of those few days.
        self.with_few_dates = {j for j, own in times.items() if len(np.unique(own)) < _FEWEST_DATES}
        # Times, and numbers that run with one, as a year does. Later rows will lie beyond them.
        self.clocks = {
            draft
            for draft, values in self.numbers.items()
            if draft.part == TIME
            or (draft.part == NUMBER and any(_run_together(values, own) for own in times.values()))
        }
        self.levels: dict[Feature, tuple[Ints, Ints]] = {}  # each row's, and their fingerprints
        for j, kind in enumerate(kinds):
            if kind == "categorical":
                vocabulary, column = Vocabulary(), frame.select([j], [frame.names[j]])
                codes = level_codes(column, slice(0, frame.n_rows), vocabulary, add=True)[0]
                codes[codes < 0] = vocabulary.add(Strings.of([MISSING_LEVEL]))[0]
                self.levels[Feature(j, LEVEL)] = codes, level_fingerprints(vocabulary.strings())


def _run_together(values: Floats, times: Floats) -> bool:
    both = np.isfinite(values + times)
    if not both.any() or not np.ptp(values[both]) or not np.ptp(times[both]):
        return False
    return bool(abs(np.corrcoef(values[both], times[both])[0, 1]) > 0.8)
