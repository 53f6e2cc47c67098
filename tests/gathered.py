"""For tests that look at all of a source's rows at once."""

import polars as pl

from plainbayes.sources.source import until_settled
from plainbayes.values.guess import guess_kind
from plainbayes.values.notation import LEVEL, as_needed
from plainbayes.values.readers import read_column


def whole(source):
    """Every labelled row, as one `Examples`."""
    first, *others = until_settled(lambda: [batch.examples for batch in source.batches()]) or [None]
    if first is None:
        raise source.no_rows()
    return first.joined(others)


def as_read(source):
    """{column: values} as a family would get them, with the labels under the target."""
    frame, labels, target, *_ = whole(source)
    notation, columns = source.notation(), {}
    for name, column in zip(frame.names, frame.columns, strict=True):
        kind = notation.kinds.get(name) or guess_kind(column, notation)
        if isinstance(source.families, dict) and source.families.get(name) == "text":
            kind = as_needed(LEVEL, "text")
        if column.stored == "string":
            column = read_column(column, kind, notation)
        values = pl.Series(column.values(), nan_to_null=True, strict=False)
        columns[name] = (values.fill_nan(None) if values.dtype.is_float() else values).to_list()
    return columns | {target: [labels.classes[code] for code in labels.codes]}
