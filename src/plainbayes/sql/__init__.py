"""A model as one SELECT.

`score` runs the model's own formulas on expressions, and `statement` adds Bayes' rule. What differs
between databases is in `engines`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from plainbayes.model.model import Model

ColumnNames = Mapping[Any, str] | Sequence[str] | None


def to_sql(
    model: Model,
    table: str,
    dialect: str = "duckdb",
    columns: ColumnNames = None,
    contributions: bool = False,
) -> str:
    """See `NaiveBayes.to_sql`."""
    from plainbayes.sql.statement import statement

    with model.lock:
        return statement(model, table, dialect, columns, contributions)
