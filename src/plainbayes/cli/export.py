"""plainbayes export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from plainbayes.cli.options import Force, ModelPath, pairs
from plainbayes.files.flags import STANDARD


def export(
    model_path: ModelPath,
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, sqlite or postgres.")],
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score.")],
    column: Annotated[
        list[str] | None,
        Option(metavar="COL=NAME", help="What the table calls a column of the model. Repeatable."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A file for the query.")
    ] = STANDARD,
    contributions: Annotated[
        bool,
        Option("--contributions", help="Also return each column's contribution to each class."),
    ] = False,
    force: Force = False,
) -> None:
    """Write one SELECT that scores a table inside its database."""
    from plainbayes.files.writing import QUERY, refuse_other_kinds, refuse_to_overwrite, write
    from plainbayes.model import file
    from plainbayes.sql import to_sql

    refuse_to_overwrite(output, [model_path])
    refuse_other_kinds(output, [QUERY], force)
    query = to_sql(
        file.load(model_path), table, sql, pairs(column or (), "COL=NAME"), contributions
    )
    write(output, f"{query}\n".encode())
