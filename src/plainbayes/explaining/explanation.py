"""One row's calculation: the very terms that its prediction adds up."""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plainbayes.explaining import printing
from plainbayes.explaining.calculation import Calculation, working
from plainbayes.explaining.chart import chart
from plainbayes.explaining.odds_steps import account
from plainbayes.explaining.tuned_terms import tuned_terms
from plainbayes.families.terms import Term
from plainbayes.model.model import Model
from plainbayes.model.posterior import first_best, to_posterior
from plainbayes.model.scoring import row_scores
from plainbayes.values.frame import Frame, MatrixFrame, Names
from plainbayes.values.kinds import CLOCK


@dataclass(frozen=True, repr=False)
class Explanation(Calculation):
    """Prints as a worked calculation, and draws in a notebook. Numbers follow `classes`.

    It has `log_prior`, `terms`, `log_joint` (their sum), `posterior` and `prediction`.
    """

    is_tuned: bool = False

    def to_dict(self) -> dict[str, Any]:
        """As plain Python values. A factor of zero has a log of minus infinity."""
        return {
            "classes": list(self.classes),
            "log_prior": self.log_prior.tolist(),
            "terms": [_term_dict(term) for term in self.terms],
            "log_joint": self.log_joint.tolist(),
            "posterior": self.posterior.tolist(),
            "prediction": self.prediction,
        }

    def to_json(self) -> str:
        """As JSON, which has no infinity: the log of zero is written -1e308."""
        text = json.dumps(self.to_dict(), ensure_ascii=False, default=str)
        token = r'"(?:[^"\\]|\\.)*"|-Infinity'
        return re.sub(token, lambda found: found[0] if found[0][0] == '"' else "-1e308", text)

    def __repr__(self) -> str:
        return str(printing.as_text(*self._table()))

    def _repr_html_(self) -> str:
        table = printing.as_html(*self._table())
        return f"{chart(self)}<details><summary>The calculation</summary>{table}</details>"

    def _table(self) -> tuple[list[list[str]], list[str]]:
        return account(self) if self.is_tuned and len(self.classes) > 1 else working(self)


def explain(model: Model, row: Any) -> Explanation:
    """A plain model's terms come in the order of the columns, and a tuned one's strongest first."""
    with model.lock:
        schema, settings, row = model.schema, model.settings, model.schema.row_dict(row)
        scores, is_tuned = row_scores(model, row), settings.tuning is not None
        each = zip(model.parts, schema.row_values(row, model.known), strict=True)
        frames = [_row_frame(part.names, values) for part, values in each]
        log_prior = model.log_prior()
        if is_tuned:
            log_prior = log_prior + settings.unbias(model.classes, log_prior)
            terms = tuned_terms(model, frames, log_prior, scores[0])
        else:
            parts = zip(model.parts, frames, model.fitted(), strict=True)
            terms = [t for part, own, fitted in parts for t in part.family.terms(own, fitted)]
        if clocks := {(n,) for n, kind in schema.notation.kinds.items() if kind == CLOCK}:
            terms = [_as_given(term, row) if term.columns in clocks else term for term in terms]
        if len(model.parts) > 1 and not is_tuned:
            order = {name: position for position, name in enumerate(schema.names)}
            terms.sort(key=lambda t: (len(t.columns) > 1, order[t.columns[0]] if t.columns else 0))
        prediction = model.classes[first_best(scores)[0]]
        to_posterior(scores)
        counted = settings.prior_working(model.class_weights)
        found = Explanation(
            model.classes, log_prior, counted, terms, scores[0], prediction, is_tuned
        )
    if is_tuned:
        first, second = found.contenders()
        terms.sort(key=lambda term: -abs(term.log_evidence[first] - term.log_evidence[second]))
    return found


def _as_given(term: Term, row: Mapping[Hashable, Any]) -> Term:
    """With 14:05, and not its 14.083 hours."""
    return term if term.value is None else replace(term, value=str(row[term.columns[0]]).strip())


def _row_frame(names: Names, values: Sequence[Any]) -> Frame:
    """A vectorizer's row would take seconds as separate columns."""
    if len(values) > 1000 and {*map(type, values)} in ({int}, {float}):
        matrix = np.array([values])
        if matrix.dtype != object:
            return MatrixFrame(names, matrix)
    return Frame.of_row(names, values)


def _term_dict(term: Term) -> dict[str, Any]:
    details = {
        "working": list(term.working),
        "overall": term.overall,
        "note": term.note,
        "count": term.count,
    }
    return {
        "columns": list(term.columns),
        "value": term.value.item() if isinstance(term.value, np.generic) else term.value,
        "log_evidence": term.log_evidence.tolist(),
        **{name: detail for name, detail in details.items() if detail},
    }
