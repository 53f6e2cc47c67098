"""One row's calculation: the very terms that its prediction adds up."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainbayes.arrays import Floats
from plainbayes.columns.frame import Frame, MatrixFrame, Names
from plainbayes.columns.labels import Label
from plainbayes.families.terms import Term
from plainbayes.model import printing
from plainbayes.model.calculation import calculation
from plainbayes.model.chart import chart
from plainbayes.model.model import Model
from plainbayes.model.posterior import first_best, to_posterior
from plainbayes.model.scoring import row_scores


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as a worked calculation, and draws in a notebook. Numbers follow `classes`."""

    classes: list[Label]
    log_prior: Floats
    prior_working: tuple[str, ...]
    terms: list[Term]
    posterior: Floats
    prediction: Label

    @property
    def log_joint(self) -> Floats:
        """The prior plus the terms."""
        return sum((term.log_evidence for term in self.terms), self.log_prior)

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
        return printing.as_text(*self._calculation())

    def _repr_html_(self) -> str:
        working = printing.as_html(*self._calculation())
        return f"{chart(self)}<details><summary>The calculation</summary>{working}</details>"

    def _calculation(self) -> tuple[list[list[str]], list[str]]:
        prior = Term((), None, self.log_prior, self.prior_working)
        return calculation(self.classes, prior, self.terms, self.posterior, self.prediction)


def explain(model: Model, row: Any) -> Explanation:
    """The terms come in the order of the columns."""
    with model.lock:
        schema, row = model.schema, model.schema.row_dict(row)
        scores, parts = row_scores(model, row), []
        for part, fitted, values in zip(
            model.parts, model.fitted(), schema.row_values(row, model.known), strict=True
        ):
            block = model.settings.partial_rows and part.family.row_block(values, fitted)
            parts.append((fitted, block, part.family.terms(_row_frame(part.names, values), fitted)))
        terms, log_prior = [term for *_, own in parts for term in own], model.log_prior()
        slide = 0.0
        if partial_rows := model.settings.partial_rows:
            slide, terms = partial_rows.explained(parts)
            log_prior = log_prior + slide * model.settings.unbias(model.classes, log_prior)
        if len(model.parts) > 1:
            order = {name: position for position, name in enumerate(schema.names)}
            terms.sort(key=lambda t: (len(t.columns) > 1, order[t.columns[0]] if t.columns else 0))
        prediction = model.classes[first_best(scores)[0]]
        to_posterior(scores)
        working = model.settings.prior_working(model.class_weights, slide)
        return Explanation(model.classes, log_prior, working, terms, scores[0], prediction)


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
