"""From what the user passes to `fit` to rows, labels and a first model."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, NamedTuple

from plainbayes.columns.frame import Frame
from plainbayes.columns.labels import Labels, as_labels
from plainbayes.errors import DataError
from plainbayes.model.choosing import guessed
from plainbayes.model.model import Model
from plainbayes.model.schema import hint
from plainbayes.model.settings import Settings


class Examples(NamedTuple):
    """Rows with their labels. `target` names the labels' column, if they had one."""

    frame: Frame
    labels: Labels
    target: Hashable


def examples(frame: Frame, y: Any, sample_weight: Any = None) -> Examples:
    """`y` and `sample_weight` may each be the name of a column, which then leaves the frame."""
    target = getattr(y, "name", None) or None
    if isinstance(y, str | Integral):
        target = y
        frame, y = _take_column(frame, y, "label")
    if isinstance(sample_weight, str):
        frame, sample_weight = _take_column(frame, sample_weight, "weight")
    return Examples(
        frame,
        as_labels(y, sample_weight, frame.n_rows),
        target if isinstance(target, str | int) else None,
    )


def new_model(first: Examples, families: Any, settings: Settings) -> Model:
    """An empty model whose schema is guessed from its first rows."""
    if not first.frame.n_rows:
        raise DataError("There are no rows to learn from: 0 sample(s) were given.")
    if not first.labels.totals.any():
        raise DataError("There are no rows to learn from: every weight is zero.")
    model = Model(guessed(first.frame, families), settings, families)
    model.target = first.target
    return model


def _take_column(frame: Frame, name: Any, role: str) -> tuple[Frame, Any]:
    if name not in frame.names:
        raise DataError(f"There is no {role} column {name!r}." + hint(name, frame.names))
    position = frame.names.index(name)
    others = [j for j in range(len(frame.names)) if j != position]
    return frame.select(others, [frame.names[j] for j in others]), frame.column(position)
