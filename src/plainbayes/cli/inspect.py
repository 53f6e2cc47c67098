"""plainbayes explain and plainbayes show"""

import os
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plainbayes.cli.options import DATES_HELP, DECIMAL_HELP, AsJson, ModelPath, pairs
from plainbayes.errors import AmbiguousCell, CellError, DataError
from plainbayes.files.flags import STANDARD, DateOrder, DecimalMark, ReadOptions

if TYPE_CHECKING:
    from plainbayes.model.schema import Schema


def explain(
    model_path: ModelPath,
    values: Annotated[
        list[str],
        Argument(
            metavar="COL=VALUE...",
            help="The row's values. A model of one text takes just the text, and a model of mail "
            "takes a message's file.",
        ),
    ],
    as_json: AsJson = False,
    decimal: Annotated[DecimalMark | None, Option(help=DECIMAL_HELP)] = None,
    dates: Annotated[DateOrder | None, Option(help=DATES_HELP)] = None,
) -> None:
    """Show the whole calculation for one row."""
    from plainbayes.explaining import explanation
    from plainbayes.files.names import matched
    from plainbayes.model import file
    from plainbayes.model.schema import hint

    model = file.load(model_path)
    schema = model.schema
    names = {str(name): name for name in schema.names}
    typed = [value.partition("=")[0] for value in values if "=" in value]
    found = matched(dict.fromkeys(typed), [*names, str(model.target)], "the model")
    if not found and (mail := _mail_row(values, schema)):
        texts = {str(name): text for name, text in mail.items()}
    elif schema.is_one_text and not found:
        texts = {str(schema.used[0]): " ".join(values)}
    else:
        given = pairs(values, "COL=VALUE")
        if unknown := [name for name in given if name not in found]:
            raise DataError(f"The model has no column {unknown[0]!r}." + hint(unknown[0], names))
        texts = {found[name]: text for name, text in given.items() if found[name] in names}
    habits = schema.notation
    habits = replace(habits, decimal=decimal or habits.decimal, dates=dates or habits.dates)
    if dates:
        kinds = {
            n: k._replace(style="") if k.name == "date" else k for n, k in habits.kinds.items()
        }
        habits = replace(habits, kinds=kinds)
    model.schema = replace(schema, notation=habits)
    try:
        explained = explanation.explain(model, {names[name]: texts[name] for name in texts})
    except CellError as error:
        flags = f" {error.flags}" if isinstance(error, AmbiguousCell) else ""
        raise DataError(f"Column {error.column!r}: {error.problem}{flags}") from None
    print(explained.to_json() if as_json else explained)


def _mail_row(values: list[str], schema: "Schema") -> dict[Hashable, str] | None:
    """The row of the message that is named or on standard input, if there is one."""
    from plainbayes.files.mail.boxes import only_message
    from plainbayes.files.mail.message import COLUMNS, read_mail, row_for
    from plainbayes.files.paths import inputs

    path, is_for_mail = Path(values[0]), set(COLUMNS).issubset(schema.names)
    is_there = path == STANDARD or os.access(path, os.F_OK)
    is_message = (is_for_mail and is_there) or (path.suffix == ".eml" and (is_for_mail or is_there))
    if len(values) > 1 or not is_message:
        return None
    return row_for(read_mail(only_message(inputs([path], ReadOptions()))), schema.used)


def show(
    model_path: ModelPath,
    limit: Annotated[
        int, Option(min=1, help="The most categories or words to print for each column.")
    ] = 20,
) -> None:
    """Print what a model has learned about each column."""
    from plainbayes.explaining.description import describe
    from plainbayes.model import file

    print(describe(file.load(model_path), limit))
