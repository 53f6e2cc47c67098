"""explaining/contributions.py in SQL, from the evidence that a query credits to each column."""

import numpy as np

from plainbayes.explaining import contributions
from plainbayes.model.model import Model
from plainbayes.sql.scores import Scores
from plainbayes.sql.sliding import Slid
from plainbayes.sql.syntax import Sql
from plainbayes.tables.table import Sliding


def headings(query: Scores, model: Model) -> list[str]:
    """The names of the results."""
    return [f"c_{name}_{label}" for name in query.names.values() for label in model.classes]


def slide_credits(query: Scores, model: Model, slid: Slid) -> None:
    """`Splitter._slide`."""
    assert query.credits is not None
    each = zip(model.fitted(), contributions.places(model), strict=True)
    places = np.concatenate([own for fitted, own in each if isinstance(fitted.table, Sliding)])
    usual = contributions.counted_centres(model)[places]
    lost = model.settings.unbias(model.classes, model.log_prior()) - usual.sum(axis=0)
    template = (
        "CASE WHEN slide > 0 THEN x * (1 - slide)"
        " + slide * (alone + usual + absence / absent * lost) ELSE x END"
    )
    absent, nothing = query.let(query.total(slid.absences), "absent"), [query.engine.value(0)]
    for j, place in enumerate(places):
        for label, terms in enumerate(query.credits[model.schema.names[place]]):
            whole = query.let(query.total(terms or nothing), "whole")
            terms[:] = [query.sql(
                template, x=whole, slide=slid.slide, usual=usual[j, label],
                alone=query.total(slid.alone[j][label] or nothing), absence=slid.absences[j],
                absent=absent, lost=lost[label],
            )]  # fmt: skip


def centred(query: Scores, model: Model) -> list[Sql]:
    """The results. SQLite cannot return infinity, so the log of zero is -1e308, as in JSON."""
    assert query.credits is not None
    centres = dict(zip(model.schema.names, contributions.centres(model).tolist(), strict=True))
    results = []
    for column, by_class in query.credits.items():
        for terms, mean in zip(by_class, centres[column], strict=True):
            x = query.let(
                query.total([*terms, query.engine.as_double(query.engine.value(-mean))]), "part"
            )
            results.append(
                query.sql("CASE WHEN x < least THEN least ELSE x END", x=x, least=-1e308)
            )
    return results
