"""The page itself. Templates escape every value, and the page has no script and loads nothing."""

from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from plainbayes.evaluation.result import Evaluation
from plainbayes.explaining.chart import chart, shortened
from plainbayes.explaining.description import describe_trust
from plainbayes.explaining.explanation import Explanation, explain
from plainbayes.explaining.odds_steps import factor, percent
from plainbayes.explaining.printing import printable
from plainbayes.model.model import Model
from plainbayes.report import drawing
from plainbayes.report.column_ranking import ranked
from plainbayes.report.profile import MOST_SHOWN, Classes, commonest
from plainbayes.report.trial import Trial, WrongRow

_LONGEST_EXCERPT = 400


class ExplainedRow(NamedTuple):
    """A wrong row, explained. `excerpts` has the start of each of its texts."""

    row: WrongRow
    explanation: Explanation
    excerpts: list[str]


def page(model: Model, trial: Trial | None = None, title: str | None = None) -> bytes:
    """The whole file. The same model and rows give the same bytes."""
    with model.lock:
        classes, result = Classes(model), trial and trial.evaluator.result()
        target = "the class" if model.target is None else model.target
        template = _templates().get_template("page.html")
        return template.render(
            title=title or f"Predicting {target}",
            version=version("plainbayes"),
            model=model,
            shown=classes.shown.tolist(),
            names=[str(model.classes[c]) for c in classes.shown],
            few=classes.are_few,
            tuning=model.notes.get("tuning") or {},
            ranking=ranked(model, classes),
            ignored=[name for name, family in model.schema.families.items() if family is None],
            result=result,
            scored=result and _largest(result),
            adapted=model.corrections and describe_trust(model.corrections),
            were_learned=trial and trial.were_learned,
            remarks=trial.remarks if trial else [],
            mistakes=[_explained(model, row) for row in trial.wrong_rows] if trial else [],
        ).encode("utf-8", "backslashreplace")


def _largest(result: Evaluation) -> list[int]:
    """The positions of the classes that have the most rows; all, if they are few."""
    rows = np.array([score.rows + 0.5 for score in result.per_class])
    return sorted(commonest(rows, MOST_SHOWN).tolist())


def _explained(model: Model, row: WrongRow) -> ExplainedRow:
    texts = [
        " ".join(text[: 2 * _LONGEST_EXCERPT].split())
        for family, names in model.schema.groups
        if family.kind == "text" and isinstance(text := row.values[names[0]], str)
    ]
    excerpts = [t[:_LONGEST_EXCERPT] + "…" * (len(t) > _LONGEST_EXCERPT) for t in texts if t]
    return ExplainedRow(row, explain(model, row.values), [*map(printable, excerpts)])


def _amount(value: float, noun: str = "", plural: str = "") -> str:
    text = f"{value:,.0f}" if value % 1 == 0 or value > 100 else f"{value:.3g}"
    return f"{text} {noun if value == 1 else plural or noun + 's'}" if noun else text


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("plainbayes.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        "name": lambda value: shortened(str(value)),
        "percent": lambda share: "–" if share is None else percent(share),
        "decimal": lambda value: "–" if value is None else f"{value:.3f}",
        "width": lambda share: f"{100 * share:.3g}%",
        "factor": factor,
        "amount": _amount,
        "kind": lambda view: type(view).__name__,
    }
    templates.filters.update(filters)
    templates.globals.update(draw=drawing, chart=chart, zip=zip)
    return templates
