"""Adding a part's evidence to scores."""

from typing import Any

from plainbayes.base.arrays import Floats
from plainbayes.families.family import Fitted
from plainbayes.tables.quadratic import HugeValue
from plainbayes.values.numbers import refuse_huge


def add_evidence(
    fitted: Fitted, block: Any, first_row: int, scores: Floats, zeros: Floats | None
) -> None:
    """Add a block's log evidence to `scores`, and count its factors of zero in `zeros`."""
    try:
        fitted.table.add(block, scores)
    except HugeValue:
        refuse_huge(block, fitted.names, first_row)
    if zeros is not None and fitted.table.zeros is not None:
        fitted.table.zeros.add(block, zeros)
