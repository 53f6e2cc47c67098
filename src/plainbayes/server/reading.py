"""A request's rows and labels, in the model's own terms."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

from plainbayes.errors import DataError
from plainbayes.files.messages import row_for
from plainbayes.model.model import Model
from plainbayes.model.schema import hint
from plainbayes.server.messages import MailRow
from plainbayes.values.column import Column, level_text, shown
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, as_label
from plainbayes.values.notation import case_key

MOST_CELLS = 2_000_000  # rows × columns, rows × classes, and so on
Values = dict[Hashable, Any]


def named_rows(
    model: Model, given: list[Any], to_learn: bool = False, others: Sequence[str] = ()
) -> list[Values]:
    """Each row under the model's names, which need not be strings as JSON's are.

    A row may also have the columns `others`.
    """
    schema = model.schema
    if not schema.names:
        raise DataError("The model has learned nothing yet. Send its first rows to /learn.")
    refuse_past_limit(len(given), "rows", row_width(model))
    families, by_text, rows = schema.families, None, []
    passed_over = {str(model.target), model.notes.get("group_column")}
    for number, row in enumerate(given):
        if type(row) is MailRow:
            row = row_for(row, schema.used)
        elif isinstance(row, str) and schema.is_one_text:
            row = {schema.used[0]: row}
        elif not isinstance(row, dict):
            raise DataError(f"Row {number} must be {{column: value}}, not {shown(row)}.")
        elif to_learn and schema.is_open:  # it takes on columns as they appear
            row = {key: value for key, value in row.items() if key != model.target}
        elif not row.keys() <= families.keys():
            by_text = by_text or {str(name): name for name in (*families, *others)}
            for key in row.keys() - by_text.keys() - passed_over:
                problem = f"Row {number} has the column {shown(key)}, which the model does not."
                raise DataError(problem + hint(key[:200], by_text))
            row = {by_text[key]: value for key, value in row.items() if key in by_text}
        if schema.groups and not any(map(families.get, row)):
            raise DataError(
                f"Row {number} has none of the model's columns." + hint("", schema.used)
            )
        rows.append(row)
    return rows


def frame_of(model: Model, rows: list[Values], others: Sequence[str] = ()) -> Frame:
    """All the model's columns and the `others`, with None for what a row leaves out."""
    names = [*model.schema.names, *others] if others else model.schema.names
    if model.schema.is_open:
        names = [*dict.fromkeys(chain(names, *rows))]
        refuse_past_limit(len(rows), "rows", len(names))
    return Frame(names, len(rows), lambda j: Column(names[j], [row.get(names[j]) for row in rows]))


def row_width(model: Model) -> int:
    """The cells that one row takes up, going in or coming out."""
    return max(len(model.schema.used), len(model.classes), 1)


def known_labels(model: Model, given: list[Any]) -> list[Label]:
    """Each as the class that it names. A slip must not found a class."""
    classes, labels = model.known_to_learning().classes, []
    spellings = {case_key(label_key(label)): label for label in model.classes}
    for number, written in enumerate(given):
        labels.append(label := classes.read(as_label(written, "labels", number), "labels", number))
        near = spellings.setdefault(case_key(label_key(label)), label)
        if label not in classes and near != label:
            raise DataError(
                f"Label {number} is {shown(label)}, which differs from {shown(near)} "
                "only in case or spaces."
            )
    return labels


def label_key(label: Label) -> str:
    """A label as the key of a JSON object."""
    return str(label).lower() if isinstance(label, bool) else level_text(label, "label", 0) or ""


def refuse_past_limit(count: int, what: str, width: int) -> None:
    """Raise if so many rows or actions, each so wide, make more than `MOST_CELLS`."""
    if count * width > MOST_CELLS:
        most = max(MOST_CELLS // width, 1)
        raise DataError(f"{count:,} {what} are too many for this model. Send at most {most:,}.")
