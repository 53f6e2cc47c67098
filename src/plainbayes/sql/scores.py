"""A query with the sums that make each class's score."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from plainbayes.sql.engines import Engine
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql


class Scores(Query):
    """A query, and the terms that have been added so far."""

    def __init__(
        self, engine: Engine, table: str, names: Mapping[Hashable, str], n_classes: int
    ) -> None:
        super().__init__(engine, table, names)
        self.scores: list[list[Sql]] = [[] for _ in range(n_classes)]  # each class's terms
        self.zeros: list[list[Sql]] = [[] for _ in range(n_classes)]  # its factors of zero
        # If contributions are wanted: each column's part in each class's terms.
        self.credits: dict[Hashable, list[list[Sql]]] | None = None

    @contextmanager
    def crediting(self, columns: Collection[Hashable]) -> Iterator[None]:
        """If contributions are wanted, these columns share the terms that are added meanwhile."""
        if self.credits is None or not columns:
            yield
            return
        sums = [(terms, len(terms)) for terms in (*self.scores, *self.zeros)]
        yield
        for at, (terms, before) in enumerate(sums):
            if terms[before:]:
                terms[before:] = [x := self.let(self.total(terms[before:]), "term")]
                x = (
                    self.where(x > 1e-9, -np.inf, 0)
                    if at >= len(self.scores)
                    else x * (1 / len(columns))
                )
                for column in columns:
                    self.credits[column][at % len(self.scores)].append(x)
