"""The page, and the trial on labelled rows that it may show.

Templates escape every value, and the page has no script and loads nothing.
"""

from bisect import insort
from collections.abc import Hashable
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from plainbayes.base.arrays import Ints
from plainbayes.errors import SettingError
from plainbayes.evaluation.evaluator import Evaluator, scored
from plainbayes.explaining.calculation import Explanation, chart, factor_text, percent, shortened
from plainbayes.explaining.description import describe_trust
from plainbayes.explaining.explanation import explain
from plainbayes.model import scoring
from plainbayes.model.model import Model
from plainbayes.model.scoring import most_probable
from plainbayes.report import drawing
from plainbayes.report.profiles import Ranking, largest
from plainbayes.sources.source import Batch, Source
from plainbayes.sources.trainer import holds
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.version import __version__

_MOST_MISTAKES, _LONGEST_EXCERPT = 1000, 400


class WrongRow(NamedTuple):
    """`log_doubt` is of the probability that was left for all the classes but the predicted."""

    log_doubt: float
    truth: int  # by position
    scores: bytes  # by which its twins are known
    place: str
    values: dict[Hashable, Any]  # in the columns that the model uses, and no others


class Trial:
    """A model's figures on labelled rows, and the `limit` mistakes that it was surest of."""

    def __init__(self, model: Model, source: Source, limit: int, threads: int) -> None:
        if not isinstance(limit, int) or not 0 <= limit <= _MOST_MISTAKES:
            raise SettingError(f"mistakes must be from 0 to {_MOST_MISTAKES:,}, not {limit!r}.")
        self._model, self._limit, self._threads = model, limit, threads
        self.wrong_rows: list[WrongRow] = []
        evaluator = Evaluator(model.classes)
        for batch, labels, posteriors in scored(model, source, threads):
            evaluator.add(posteriors, labels)
            if limit:
                self._keep_mistakes(batch, evaluator.positions(labels), most_probable(posteriors))
        self.result, self.remarks = evaluator.result(), source.remarks()
        # They are the very rows that the model holds if they are as many, and it could forget them.
        is_as_many = evaluator.rows == model.class_weights.sum()
        self.were_learned = is_as_many and holds(model, source, threads)

    def _keep_mistakes(self, batch: Batch, truth: Ints, predicted: Ints) -> None:
        """Of mistakes that were scored just alike, only the first is kept."""
        frame, kept = batch.examples.frame, self.wrong_rows
        wrong = np.flatnonzero((predicted != truth) & (truth < len(self._model.classes)))
        # The doubt about a long document rounds to 0, so only logs tell such mistakes apart.
        logs = scoring.log_posteriors(self._model, frame.take(wrong), self._threads)
        is_other = np.arange(logs.shape[1]) != predicted[wrong, None]
        log_doubts = np.logaddexp.reduce(logs, axis=1, where=is_other)
        seen = {mistake[:3] for mistake in kept}
        for at in log_doubts.argsort(stable=True):
            row, log_doubt = int(wrong[at]), log_doubts[at]
            if len(kept) == self._limit and log_doubt >= kept[-1].log_doubt:
                break
            scored_as = log_doubt, truth[row], logs[at].tobytes()
            if log_doubt == -np.inf or scored_as not in seen:
                seen.add(scored_as)
                mistake = WrongRow(*scored_as, _place(batch, row), self._values(frame, row))
                insort(kept, mistake, key=lambda other: other.log_doubt)
                del kept[self._limit :]

    def _values(self, frame: Frame, row: int) -> dict[Hashable, Any]:
        values: dict[Hashable, Any] = {}
        for part in self._model.schema.found(frame):
            if isinstance(part, SparseFrame):
                cells = part.matrix[[row]].toarray()[0].tolist()
            else:
                cells = [
                    part.column(j).values(slice(row, row + 1))[0] for j in range(len(part.names))
                ]
            values.update(zip(part.names, cells, strict=True))
        return values


def _place(batch: Batch, row: int) -> str:
    if not batch.place:
        return f"Row {row:,}, counting from 0"
    place = batch.place(row)
    return PurePath(place).name if batch.is_from_file else place  # a reader needs no folders


def page(model: Model, trial: Trial | None = None, title: str | None = None) -> bytes:
    """The whole file. The same model and rows give the same bytes."""
    with model.lock:
        ranking = Ranking(model)
        target = "the class" if model.target is None else model.target
        template = _templates().get_template("page.html")
        return template.render(
            title=title or f"Predicting {target}",
            version=__version__,
            model=model,
            shown=ranking.shown.tolist(),
            names=[str(model.classes[c]) for c in ranking.shown],
            few=ranking.has_few_classes,
            tuning=model.notes.get("tuning") or {},
            ranking=ranking,
            ignored=[name for name, family in model.schema.families.items() if family is None],
            adapted=model.corrections and describe_trust(model.corrections),
            trial=trial,
            result=trial and trial.result,
            scored=trial and largest([score.rows for score in trial.result.per_class]).tolist(),
            mistakes=[_explained(model, row) for row in trial.wrong_rows] if trial else [],
        ).encode("utf-8", "backslashreplace")


def _explained(model: Model, row: WrongRow) -> tuple[WrongRow, Explanation, list[str]]:
    """A wrong row, its explanation, and the start of each of its texts."""
    excerpts = []
    for family, names in model.schema.groups:
        text = row.values[names[0]]
        if family.kind == "text" and isinstance(text, str):
            excerpts.append(
                shortened(" ".join(text[: 2 * _LONGEST_EXCERPT].split()), _LONGEST_EXCERPT)
            )
    return row, explain(model, row.values), excerpts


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
        "name": shortened,
        "percent": lambda share: "–" if share is None else percent(share),
        "decimal": lambda value: "–" if value is None else f"{value:.3f}",
        "width": lambda share: f"{100 * share:.3g}%",
        "factor": factor_text,
        "amount": _amount,
        "kind": lambda view: type(view).__name__,
    }
    templates.filters.update(filters)
    templates.globals.update(draw=drawing, chart=chart, zip=zip)
    return templates
