"""The result of a polars query, which is typed already."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from plainbayes.base.threads import one_ahead
from plainbayes.files.cells import place
from plainbayes.files.formats import lazy_pieces
from plainbayes.sources.source import Batch, Roles, Source
from plainbayes.values.adapters import as_frame


class QuerySource(Source):
    """A LazyFrame, run afresh for each pass."""

    def __init__(self, query: pl.LazyFrame, roles: Roles, families: Any) -> None:
        super().__init__(roles, families)
        self._query = query

    def _read(self) -> Iterator[Batch]:
        for piece in one_ahead(lazy_pieces(self._query, "Row ", 0)):
            cells = piece.read()
            yield Batch(as_frame(cells.table), self.roles, partial(place, cells.places), piece.done)
