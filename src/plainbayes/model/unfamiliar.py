"""Columns whose values are mostly unseen or newly missing, as when an export has changed.

Such values are no evidence, so the answers would only get worse, in silence. A glance at a few
rows clears most columns, and only the others get a closer look.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.base.phrases import listed
from plainbayes.model.model import Model
from plainbayes.values.column import Column, level_text, shown
from plainbayes.values.frame import Frame, MatrixFrame, SparseFrame

_GLANCE, _LOOK = 11, 100  # rows of a batch
_FEWEST_WITH_GAPS = 5  # fewer rows may leave columns out on purpose
_SURPRISE = math.log(20)  # chance must give such rows less than one time in twenty
_MOST_LEVELLED = 100  # in a wider array, a glance at each column would cost more than the answer
_MOST_LISTED, _MOST_NAMED = 1000, 10


class Watch:
    """Takes note of the rows that a model has answered."""

    def __init__(self, model: Model) -> None:
        self._model, self._n_rows = model, 0
        self._suspects: dict[Hashable, _Suspect] = {}

    def add(self, frame: Frame) -> None:
        """Note some rows, as they were given."""
        self._n_rows += frame.n_rows
        if frame.n_rows and not isinstance(frame, SparseFrame):
            for group in self._model.schema.found(frame):
                for j in self._worth_a_glance(group):
                    self._look(group.names[j], group.column(j))

    def add_rows(self, rows: Sequence[dict[Hashable, Any]]) -> None:
        """Note some rows that are dicts, and may leave columns out."""
        self._n_rows += len(rows)
        model = self._model
        names = model.known.levels if len(rows) < _FEWEST_WITH_GAPS else model.schema.used
        for name in names if rows else ():
            self._look(name, Column(name, [row.get(name) for row in rows]))

    def warnings(self) -> list[str]:
        """A sentence or two for each column at fault."""
        found = [*filter(None, (one.warning(self._n_rows) for one in self._suspects.values()))]
        if len(found) > _MOST_NAMED:
            found[_MOST_NAMED:] = [f"{len(found) - _MOST_NAMED:,} more columns are like these."]
        return found

    def _worth_a_glance(self, frame: Frame) -> Iterable[int]:
        levels = self._model.known.levels
        if self._n_rows < _FEWEST_WITH_GAPS:
            return [j for j, name in enumerate(frame.names) if name in levels] if levels else ()
        if not isinstance(frame, MatrixFrame) or (levels and len(frame.names) <= _MOST_LEVELLED):
            return range(len(frame.names))
        return np.isnan(frame.matrix[_spread(frame.n_rows, _GLANCE)]).any(axis=0).nonzero()[0]

    def _look(self, name: Hashable, column: Column) -> None:
        values = column.values(_spread(len(column), _GLANCE))
        if (levels := self._model.known.levels.get(name)) is None:
            n_odd = sum([type(v) not in (int, float) or v != v for v in values])
        else:
            n_odd = sum([(level_text(value, name, 0) or "") not in levels for value in values])
        if n_odd > len(values) / 3 or self._model.schema.notation.missing:
            self._suspects.setdefault(name, _Suspect(self._model, name)).look(column, values)


@dataclass
class _Suspect:
    """A column, and about how many of its values have been missing or unseen."""

    model: Model
    name: Hashable
    missing: float = 0.0
    unseen: float = 0.0
    example: str = ""
    n_skipped: int = 0  # rows that a look stood for without seeing them, and which prove nothing

    def look(self, column: Column, glance: list[Any]) -> None:
        """Count a batch's odd values, if enough of those glanced at still are odd once read."""
        gaps, unseen = self._sorted_out(glance)
        has_gaps = gaps > len(glance) * max(1 / 3, self._usually_missing)
        if has_gaps or len(unseen) > (len(glance) - gaps) / 3:
            values = column.values(_spread(len(column), _LOOK))
            gaps, unseen = self._sorted_out(values)
            self.missing += gaps * len(column) / len(values)
            self.unseen += len(unseen) * len(column) / len(values)
            self.example = self.example or next(iter(unseen), "")
            self.n_skipped += len(column) - len(values)

    def warning(self, n_rows: int) -> str | None:
        """What is wrong with the column in so many rows, if anything."""
        filled, seen = n_rows - self.missing, 1 - self.n_skipped / n_rows
        if self.unseen and _is_far_above(self.unseen * seen, filled * seen, self._usually_unseen):
            levels = self.model.known.levels[self.name]
            warning = (
                f"Column {self.name!r} holds mostly values that the model has never seen, such as "
                f"{shown(self.example)}, and they count for nothing."
            )
            if len(levels) <= _MOST_LISTED and (known := sorted(levels.texts())):
                warning += f" It knows {listed(known, 5)}."
            return warning
        is_blank = self.missing and n_rows >= _FEWEST_WITH_GAPS
        if is_blank and _is_far_above(self.missing * seen, n_rows * seen, self._usually_missing):
            return (
                f"Column {self.name!r} is mostly missing in these rows, but was missing in "
                f"{self._usually_missing:.0%} of those that the model learned."
            )
        return None

    def _sorted_out(self, values: list[Any]) -> tuple[int, list[str]]:
        """The number of gaps, and the unseen values."""
        schema, known, name = self.model.schema, self.model.known, self.name
        reader = schema.readers[name]
        if name not in known.levels or self._usually_unseen > 0.5:
            return sum(map(reader.is_gap, values)), []
        read = [level_text(reader.value(value, name, known), name, 0) for value in values]
        unseen = [text for text in read if text and text not in known.levels[name]]
        if corrections := self.model.corrections:  # they know the levels of the latest rows
            column = schema.names.index(name)
            unseen = [text for text in unseen if not corrections.holds(column, text)]
        return read.count(None), unseen

    @cached_property
    def _weight_with_values(self) -> float:
        part = next(part for part in self.model.parts if self.name in part.names)
        return part.family.weight_with_values(part.tally, part.names.index(self.name))

    @cached_property
    def _usually_missing(self) -> float:
        return 1 - self._weight_with_values / (self.model.tallied_weight or 1)

    @cached_property
    def _usually_unseen(self) -> float:
        """The share of learned rows that brought a new level: near 1 for an identifier."""
        return len(self.model.known.levels[self.name]) / max(self._weight_with_values, 1e-300)


def _is_far_above(count: float, total: float, usual: float) -> bool:
    """Whether a share has gone over halfway from the usual one to all, and not by chance."""
    share, usual = min(count / max(total, count), 1 - 1e-9), max(usual, 1e-9)
    if share <= (1 + usual) / 2:
        return False
    # Chernoff's bound on the binomial's tail.
    divergence = sum(p * math.log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)))
    return total * divergence > _SURPRISE


def _spread(n_rows: int, most: int) -> slice:
    """Rows from all along, at an odd step so as not to keep time with alternate ones."""
    return slice(0, n_rows, -(-n_rows // most) | 1)
