"""model/partial_rows.py in SQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.inputs import Input
from plainbayes.model.partial_rows import PartialRows
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.evidence import Found, add_evidence
from plainbayes.sql.scores import Scores
from plainbayes.sql.shapes import Terms, add_lookup
from plainbayes.sql.syntax import Sql
from plainbayes.tables.scaled import Scaled


class Slid(NamedTuple):
    """How far a row slides; and for each column, its part in that and its weighted evidence."""

    slide: Sql
    absences: list[Sql]
    alone: list[list[Terms]]


def add_sliding(
    query: Scores, reader: ColumnReader, partial: PartialRows,
    parts: list[tuple[Sequence[Input], Any]], unbias: Floats,
) -> Slid:  # fmt: skip
    """Add the sliding tables' evidence: the tuned, or as columns go absent, each column's own."""
    tuned: list[Terms] = [[] for _ in query.scores]
    given: list[Sql] = []  # for each column, 1 or 0
    alone: list[list[Terms]] = []
    for inputs, table in parts:
        with apart(query) as own:
            found = add_evidence(query, reader, inputs, table)
        if isinstance(table, Scaled):
            own = [[query.let(query.total(terms), "text")] if terms else [] for terms in own]
            given.append(_any(query, [*found.values()], np.array([False, True])))
            alone.append([[*terms] for terms in own])
        for column in range(0 if isinstance(table, Scaled) else table.n_columns):
            features = np.flatnonzero(table.feature_columns == column).tolist()
            given.append(_any(query, [found[f] for f in features], table.is_value))
            with apart(query) as by_itself:
                for feature in features:
                    add_lookup(query, table.alone, feature, *found[feature])
            alone.append(by_itself)
        tuned = [before + more for before, more in zip(tuned, own, strict=True)]
    steps = [
        query.sql("step * (1 - x)", step=s, x=x) for s, x in zip(partial.steps, given, strict=True)
    ]
    taken = [step for step, size in zip(steps, partial.steps, strict=True) if size]
    slide = query.let(query.total([*taken, _real(query, -partial.slack)]), "slide")
    clipped = "CASE WHEN x < 0 THEN 0 WHEN x > 1 THEN 1 ELSE x END"
    slide = query.let(query.sql(clipped, x=slide), "slide")
    slid: list[Terms] = [[_real(query, change)] for change in unbias]
    for own, scale, overlaps in zip(alone, partial.scales, partial.overlaps, strict=True):
        if any(own):
            query.spend(terms=len(own) + len(overlaps))
            shared = [query.sql("r * x", r=share, x=given[other]) for other, share in overlaps]
            whole = query.total([_real(query, 1.0), *shared])
            weight = query.let(query.sql("scale / x", scale=scale, x=whole), "weight")
            for terms, some in zip(slid, own, strict=True):
                some[:] = [query.sql("x * w", x=term, w=weight) for term in some]
                terms += some
    for terms, whole_row, part_row in zip(query.scores, tuned, slid, strict=True):
        if whole_row:
            terms.append(query.sql("x * (1 - slide)", x=query.total(whole_row), slide=slide))
        template = "CASE WHEN slide > 0 THEN x * slide ELSE 0 END"  # whole rows skip the work
        terms.append(query.sql(template, x=query.total(part_row), slide=slide))
    return Slid(slide, steps, alone)


@contextmanager
def apart(query: Scores) -> Iterator[list[Terms]]:
    """Meanwhile, terms go to these lists and not to the scores."""
    scores, query.scores = query.scores, [[] for _ in query.scores]
    yield query.scores
    query.scores = scores


def _any(query: Scores, found: list[Found], is_value: Any) -> Sql:
    """1 if any of a column's inputs found a value, else 0. Values come before the other keys."""
    tests = []
    for keys, code in found:
        places = np.flatnonzero(is_value[keys])
        if len(places):
            template = "CASE WHEN x BETWEEN first AND last THEN 1 ELSE 0 END"
            tests.append(query.sql(template, x=code, first=int(places[0]), last=int(places[-1])))
    return query.let(query.engine.as_double(tests[0] if tests else query.engine.value(0)), "given")


def _real(query: Scores, number: float) -> Sql:
    return query.engine.as_double(query.engine.value(float(number)))
