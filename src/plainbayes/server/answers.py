"""What each call does with the model, once its body has been read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import nsmallest
from typing import Any

import numpy as np
from pydantic_core import to_json

from plainbayes.arrays import Floats
from plainbayes.columns.labels import Label, as_labels
from plainbayes.errors import CellError, DataError
from plainbayes.model import scoring
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.decision import Loss
from plainbayes.model.explanation import explain
from plainbayes.model.journal import Change
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable, to_posterior
from plainbayes.model.unfamiliar import Watch
from plainbayes.server.messages import ExplainRequest, PredictRequest, UpdateRequest
from plainbayes.server.reading import (
    MOST_CELLS,
    Values,
    frame_of,
    known_labels,
    label_key,
    named_rows,
    refuse_past_limit,
    row_width,
)
from plainbayes.server.starting import first_model
from plainbayes.threads import blocks

_LEVELS_SHOWN = 100
_BLOCK_CELLS, _BLOCK_BYTES = 30_000, 1 << 19  # some 20 ms of work, which others may wait for


def row_blocks(model: Model, n_rows: int, n_bytes: int) -> list[slice]:
    """The runs of a request's rows that are scored at a time."""
    return blocks(n_rows, min(_BLOCK_CELLS // row_width(model), n_rows * _BLOCK_BYTES // n_bytes))


def predictions(model: Model, request: PredictRequest, runs: list[slice]) -> bytes:
    """A `Predictions`. The model is held for one run of rows at a time."""
    rows, written, loss = named_rows(model, request.rows), [], None
    for run in runs or [slice(0, 0)]:
        with model.lock, _rows_from(run.start):
            classes, posteriors = model.classes, _posteriors(model, rows[run])
        loss = loss or _loss(request, classes)
        written.append(to_json(_answers(classes, posteriors, loss))[1:-1])
    with model.lock:
        return b'{"predictions":[%b]%b}' % (b",".join(written), _warnings(model, rows))


def predictions_together(model: Model, requests: list[PredictRequest]) -> list[bytes]:
    """A `Predictions` for each of several small requests. The caller holds the model."""
    rows = named_rows(model, [row for request in requests for row in request.rows])
    posteriors, bodies, stop = _posteriors(model, rows), [], 0
    for request in requests:
        start, stop = stop, stop + len(request.rows)
        answers = _answers(model.classes, posteriors[start:stop], _loss(request, model.classes))
        warnings = _warnings(model, rows[start:stop])
        bodies.append(b'{"predictions":%b%b}' % (to_json(answers), warnings))
    return bodies


def explanations(model: Model, request: ExplainRequest) -> bytes:
    """An `Explanations`. The model is held for one row at a time, so predictions go on."""
    explained = []
    for number, row in enumerate(named_rows(model, request.rows)):
        with _rows_from(number):
            explained.append(explain(model, row).to_json().encode(errors="replace"))
    return b'{"explanations":[%b]}' % b",".join(explained)


def change(model: Model, request: UpdateRequest, forgets: bool) -> Change | Model:
    """The rows, counted apart from the model; or a new model, if a journal cannot hold them."""
    if len(request.labels) != len(request.rows):
        raise DataError(f"There are {len(request.rows):,} rows but {len(request.labels):,} labels.")
    given = known_labels(model, request.labels)
    if not (model.schema.names or forgets):
        return first_model(request.rows, given, model.families)
    frame = frame_of(model, named_rows(model, request.rows, not forgets))
    labels, counts = as_labels(given, None, frame.n_rows), model.blank()
    counts.learn(frame, labels)
    fits = counts.schema == model.schema  # unless a column has its first values
    if not (isinstance(model, AdaptingModel) and (model.adapts or forgets) and frame.n_rows):
        if fits or forgets:
            return Change(counts, forgets)
        (grown := model.copy()).add(counts)
        return grown
    if forgets:
        model.subtract(counts, check_only=True)
        lesson = model.unlearn(frame, labels, on_trial=True)
        return Change(counts, forgets, lesson and lesson.content())
    if fits and (lesson := model.try_learning(frame, labels)):
        return Change(counts, forgets, lesson.content())
    (taught := model.copy()).prepare_for(counts)
    taught.learn_in_order(frame, labels)
    return taught


def health(model: Model) -> dict[str, Any]:
    """What a `Health` says of the model."""
    record = model.corrections and model.corrections.latest.record()
    lately = record and record._asdict()
    return {"model_rows": rows_in(model), "classes": model.classes, "lately": lately}


def rows_in(model: Model) -> float:
    """Their weight, as a whole number if it is one."""
    total = float(model.class_weights.sum())
    return int(total) if total.is_integer() else total


def columns(model: Model) -> bytes:
    """A `Columns`."""
    with model.lock:
        schema, known = model.schema, model.known.levels
        levels = {name: nsmallest(_LEVELS_SHOWN, own.texts()) for name, own in known.items()}
    listed = [
        {
            "name": str(name),
            "family": schema.family_names[name],
            "levels": levels.get(name, []),
        }
        for name in schema.used
    ]
    return json.dumps({"columns": listed}, ensure_ascii=False).encode(errors="replace")


def warm_up(model: Model) -> None:
    """Load or compile the kernels now, so that no request waits for them."""
    families = model.schema.family_names
    row = {str(n): "warm up" if families[n] == "text" else None for n in model.schema.used}
    if not (model.classes and row) or 2 * len(row) > MOST_CELLS:
        return
    predictions(model, PredictRequest(rows=[row]), [slice(0, 1)])
    scoring.posteriors(model, frame_of(model, named_rows(model, [row, row])))
    explanations(model, ExplainRequest(rows=[row]))
    update = change(model, UpdateRequest(rows=[row], labels=model.classes[:1]), False)
    if isinstance(update, Change):
        update.line()
        update.counts.copy().subtract(update.counts)


def _posteriors(model: Model, rows: list[Values]) -> Floats:
    """Each column of a frame has a cost of its own, which a few rows do not repay."""
    if not 0 < len(rows) <= max(len(model.schema.used), 1):
        return scoring.posteriors(model, frame_of(model, rows))
    scores = np.empty((len(rows), len(model.classes)))
    for number, row in enumerate(rows):
        with _rows_from(number):
            scores[number] = scoring.row_scores(model, row)
    to_posterior(scores)
    return scores


def _answers(classes: list[Label], posteriors: Floats, loss: Loss | None) -> list[Any]:
    keys = [*map(label_key, classes)]
    answers: list[dict[str, Any]] = [
        {"prediction": classes[best], "probabilities": dict(zip(keys, own, strict=True))}
        for best, own in zip(most_probable(posteriors).tolist(), posteriors.tolist(), strict=True)
    ]
    if loss:
        decisions, risks = loss.decide(posteriors), loss.risk(posteriors).min(axis=1)
        for answer, decision, risk in zip(answers, decisions, risks.tolist(), strict=True):
            answer.update(decision=decision, risk=risk)
    return answers


def _warnings(model: Model, rows: list[Values]) -> bytes:
    """The last field of an answer, if it needs one."""
    (watch := Watch(model)).add_rows(rows)
    return b',"warnings":%b' % to_json(found) if (found := watch.warnings()) else b""


def _loss(request: PredictRequest, classes: list[Label]) -> Loss | None:
    if request.loss is None:
        return None
    refuse_past_limit(len(request.loss), "actions", max(len(request.rows), len(classes)))
    return Loss.of({act: _costs(costs, classes) for act, costs in request.loss.items()}, classes)


def _costs(costs: float | dict[str, float], classes: list[Label]) -> Any:
    if not isinstance(costs, dict):
        return costs
    return {c: costs.get(label_key(c), costs.get(str(c))) for c in classes}


@contextmanager
def _rows_from(first: int) -> Iterator[None]:
    """A bad value is reported by its row in the request."""
    try:
        yield
    except CellError as error:
        raise CellError(error.column, first + error.row, error.problem) from None
