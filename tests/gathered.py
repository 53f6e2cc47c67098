"""For tests that look at all of a file's rows at once."""

from plainbayes.files.batches import Batch
from plainbayes.files.rows import until_typed


def whole(rows):
    """Every row in one batch."""
    batches = until_typed(lambda: list(rows.batches()))
    if not batches:
        raise rows.no_rows()
    return Batch.joined(batches)
