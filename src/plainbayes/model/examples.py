"""From what the user passes to `fit` to rows, labels and a first model."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import ONES, Ints, frozen
from plainbayes.errors import DataError
from plainbayes.model.schema import hint
from plainbayes.values.adapters import as_column
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Labels, as_labels, sorted_classes
from plainbayes.values.notation import Notation


class Examples(NamedTuple):
    """Rows with their labels. `target` names the labels' column, if they had one."""

    frame: Frame
    labels: Labels
    target: Hashable
    groups: Column | None = None  # rows with the same value belong together, as one customer's do
    time: Column | None = None
    notation: Notation = Notation()  # what their source knows of how they were written

    def take(self, rows: Ints | slice) -> "Examples":
        """Just these rows."""
        groups, time = (c if c is None else c.take(rows) for c in (self.groups, self.time))
        frame, labels = self.frame.take(rows), self.labels.take(rows)
        return self._replace(frame=frame, labels=labels, groups=groups, time=time)

    def joined(self, others: Sequence["Examples"]) -> "Examples":
        """These rows and then the others', with no hold on the batches that they came in."""
        every = [self, *others]

        def column(parts: list[Any]) -> Column | None:
            return parts[0] if parts[0] is None else parts[0].joined(parts[1:]).compact()

        return self._replace(
            frame=self.frame.joined([other.frame for other in others]),
            labels=_joined_labels([part.labels for part in every]),
            groups=column([part.groups for part in every]),
            time=column([part.time for part in every]),
        )


def examples(
    frame: Frame, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> Examples:
    """Each argument may be the name of a column. That then leaves the frame, but for the time."""
    target = getattr(y, "name", None) or None
    if isinstance(y, str | Integral):
        target = y
        frame, y = _take_column(frame, y, "label")
    if isinstance(sample_weight, str):
        frame, sample_weight = _take_column(frame, sample_weight, "weight")
    if isinstance(time, str | Integral):
        time = _take_column(frame, time, "time")[1]
    if isinstance(groups, str | Integral):
        frame, groups = _take_column(frame, groups, "group")
    return Examples(
        frame,
        as_labels(y, sample_weight, frame.n_rows),
        target if isinstance(target, str | int) else None,
        _beside(frame, groups, "groups"),
        _beside(frame, time, "time"),
    )


def _take_column(frame: Frame, name: Any, role: str) -> tuple[Frame, Any]:
    if name not in frame.names:
        raise DataError(f"There is no {role} column {name!r}." + hint(name, frame.names))
    position = frame.names.index(name)
    others = [j for j in range(len(frame.names)) if j != position]
    return frame.select(others, [frame.names[j] for j in others]), frame.column(position)


def _beside(frame: Frame, values: Any, role: str) -> Column | None:
    if values is None or isinstance(values, Column):
        return values
    column = as_column(role, values)
    if len(column) != frame.n_rows:
        raise DataError(f"X has {frame.n_rows} rows but {role} has {len(column)} values.")
    return column


def _joined_labels(parts: list[Labels]) -> Labels:
    classes = sorted_classes(label for part in parts for label in part.classes)
    position = {label: code for code, label in enumerate(classes)}
    renumbered = [np.array([position[c] for c in p.classes], np.int32)[p.codes] for p in parts]
    weights = np.concatenate([np.broadcast_to(p.weights, len(p.codes)) for p in parts])
    weights = ONES if (weights == 1).all() else frozen(weights)
    whole = Labels(classes, np.concatenate(renumbered), weights, np.zeros(0), parts[0].are_read)
    return whole.take(slice(None))


def new_model(first: Examples, families: Any, settings: Any) -> Any:
    """Moved to the trainer."""
    from plainbayes.sources import trainer

    return trainer.new_model(first, families, settings)
