"""What each call does with the model, once its body has been read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from heapq import nsmallest
from typing import Any

import numpy as np
from pydantic_core import to_json

from plainbayes.base.arrays import Floats, blocks
from plainbayes.errors import CellError, DataError
from plainbayes.explaining.explanation import explain
from plainbayes.explaining.reasons import reasons
from plainbayes.model import scoring
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.decision import Loss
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
from plainbayes.values.labels import Label, as_labels

_LEVELS_SHOWN = 100
_BLOCK_CELLS, _BLOCK_BYTES = 30_000, 1 << 19  # some 20 ms of work, which others may wait for


def row_blocks(model: Model, n_rows: int, n_bytes: int) -> list[slice]:
    """The runs of a request's rows that are scored at a time."""
    return blocks(n_rows, min(_BLOCK_CELLS // row_width(model), n_rows * _BLOCK_BYTES // n_bytes))


def predictions(model: Model, request: PredictRequest, runs: list[slice]) -> bytes:
    """A `Predictions`. The model is held for one run of rows at a time."""
    # With several runs, the caller keeps the model from changing.
    with model.lock if len(runs) <= 1 else nullcontext():
        (rows, loss), written = _rows_and_loss(model, request), []
        for run in runs or [slice(0, 0)]:
            with model.lock, _rows_from(run.start):
                posteriors, costs = _posteriors(model, rows[run]), loss and loss.take(run)
                answers = _answers(model, rows[run], posteriors, costs, request.reasons)
            written.append(to_json(answers)[1:-1])
    with model.lock:
        return b'{"predictions":[%b]%b}' % (b",".join(written), _warnings(model, rows))


def predictions_together(model: Model, requests: list[PredictRequest]) -> list[bytes]:
    """A `Predictions` for each of several small requests. The caller holds the model."""
    read = [_rows_and_loss(model, request) for request in requests]
    posteriors, bodies, stop = _posteriors(model, [row for rows, _ in read for row in rows]), [], 0
    for request, (rows, loss) in zip(requests, read, strict=True):
        start, stop = stop, stop + len(rows)
        answers = _answers(model, rows, posteriors[start:stop], loss, request.reasons)
        bodies.append(b'{"predictions":%b%b}' % (to_json(answers), _warnings(model, rows)))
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
    predictions(model, PredictRequest(rows=[row], reasons=1), [slice(0, 1)])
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


def _answers(
    model: Model, rows: list[Values], posteriors: Floats, loss: Loss | None, n_reasons: int
) -> list[Any]:
    classes = model.classes
    keys = [*map(label_key, classes)]
    answers: list[dict[str, Any]] = [
        {"prediction": classes[best], "probabilities": dict(zip(keys, own, strict=True))}
        for best, own in zip(most_probable(posteriors).tolist(), posteriors.tolist(), strict=True)
    ]
    if loss:
        decisions, risks = loss.decide(posteriors), loss.risk(posteriors).min(axis=1)
        for answer, decision, risk in zip(answers, decisions, risks.tolist(), strict=True):
            answer.update(decision=decision, risk=risk)
    if n_reasons:
        found = reasons(model, frame_of(model, rows), n=n_reasons, loss=loss, chances=posteriors)
        for answer, texts in zip(answers, found.tolist(), strict=True):
            answer["reasons"] = [text.encode(errors="replace").decode() for text in texts if text]
    return answers


def _warnings(model: Model, rows: list[Values]) -> bytes:
    """The last field of an answer, if it needs one."""
    (watch := Watch(model)).add_rows(rows)
    return b',"warnings":%b' % to_json(found) if (found := watch.warnings()) else b""


def _rows_and_loss(model: Model, request: PredictRequest) -> tuple[list[Values], Loss | None]:
    """The loss has each row's costs in it."""
    refuse_past_limit(len(request.rows), "rows", request.reasons)
    if request.loss is None:
        return named_rows(model, request.rows), None
    classes = model.classes
    refuse_past_limit(len(request.loss), "actions", max(len(request.rows), len(classes)))
    loss = Loss.of({act: _costs(costs, classes) for act, costs in request.loss.items()}, classes)
    refuse_past_limit(len(loss.by_row), "costs that differ by row", max(len(request.rows), 1000))
    others = [name for name in loss.columns if name not in model.schema.families]
    rows = named_rows(model, request.rows, others=others)
    return rows, loss.for_rows(frame_of(model, rows, others), model.schema) if loss.by_row else loss


def _costs(costs: Any, classes: list[Label]) -> Any:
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
