"""What each call does with the model, once its body has been read."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nsmallest
from typing import Any

import numpy as np
from pydantic_core import to_json

from plainbayes.base.arrays import Floats, blocks
from plainbayes.errors import CellError
from plainbayes.explaining.explanation import explain
from plainbayes.explaining.reasons import reasons
from plainbayes.model import scoring
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.scoring import most_probable, to_posterior
from plainbayes.server.live import LiveModel
from plainbayes.server.messages import MOST_ROWS, ExplainRequest, PredictRequest, writable
from plainbayes.server.reading import (
    MOST_CELLS,
    Values,
    frame_of,
    label_key,
    named_rows,
    refuse_past_limit,
    row_width,
)
from plainbayes.sources.source import Watch
from plainbayes.values.labels import Label

_LEVELS_SHOWN = 100
_BLOCK_CELLS, _BLOCK_BYTES = 30_000, 1 << 19  # some 20 ms of work, which others may wait for
_MOST_TOGETHER = 64
# Seconds. Requests that give up go to threads, which keep the model busy for the next group too.
_PATIENCE = 0.005


class Gatherer:
    """Scores small requests that arrive together, for little more than the cost of one."""

    def __init__(self) -> None:
        self._group: _Group | None = None

    async def answer(self, model: Model, request: PredictRequest) -> bytes | None:
        """The answer; or None if the model is busy or the group failed, and then ask alone."""
        group = self._group
        if not group or group.model is not model or len(group.requests) == _MOST_TOGETHER:
            group = self._group = _Group(model)
        position = len(group.requests)
        group.requests.append(request)
        await asyncio.sleep(0)  # a group is whoever comes in this turn of the event loop
        if group is self._group:
            self._group = None
        return group.bodies[position] if group.bodies else None


@dataclass
class _Group:
    model: Model
    requests: list[PredictRequest] = field(default_factory=list)

    @cached_property
    def bodies(self) -> list[bytes]:
        """Each request's answer, or none at all."""
        if not self.model.lock.acquire(timeout=_PATIENCE):
            return []
        try:
            return predictions(self.model, self.requests, MOST_ROWS)
        except Exception:  # asked alone, the request that is at fault raises it again
            return []
        finally:
            self.model.lock.release()


def rows_at_a_time(model: Model, n_rows: int, n_bytes: int) -> int:
    """How many rows of a request are scored in one run."""
    return max(min(_BLOCK_CELLS // row_width(model), n_rows * _BLOCK_BYTES // n_bytes), 1)


def predictions(model: Model, requests: list[PredictRequest], run_size: int) -> list[bytes]:
    """A `Predictions` for each request.

    With several runs of rows, the model is held for one at a time, and the caller must keep it
    from changing in between.
    """
    with model.lock if len(requests[0].rows) <= run_size else nullcontext():
        asked = [_rows_and_loss(model, request) for request in requests]
        every_row, scored, bodies = [row for rows, _ in asked for row in rows], [], []
        for run in blocks(len(every_row) or 1, run_size):
            with model.lock, _rows_from(run.start):
                scored.append(_posteriors(model, every_row[run]))
        posteriors = np.concatenate(scored)
        for request, (rows, loss) in zip(requests, asked, strict=True):
            written = []
            for run in blocks(len(rows), run_size):
                costs = loss and loss.take(run)
                written.append(_answers(model, rows[run], posteriors[run], costs, request.reasons))
            bodies.append(b'{"predictions":[%b]%b}' % (b",".join(written), _warnings(model, rows)))
            posteriors = posteriors[len(rows) :]
    return bodies


def explanations(model: Model, request: ExplainRequest) -> bytes:
    """An `Explanations`. The model is held for one row at a time, so predictions go on."""
    explained = []
    for number, row in enumerate(named_rows(model, request.rows)):
        with _rows_from(number):
            explained.append(explain(model, row).to_json().encode(errors="replace"))
    return b'{"explanations":[%b]}' % b",".join(explained)


def rows_in(model: Model) -> float:
    """The weight of the rows that the model holds, as a whole number if it is one."""
    total = float(model.class_weights.sum())
    return int(total) if total.is_integer() else total


def columns(model: Model) -> bytes:
    """A `Columns`."""
    listed = []
    with model.lock:
        for name in model.schema.used:
            family, levels = model.schema.family_names[name], model.known.levels.get(name)
            some = nsmallest(_LEVELS_SHOWN, levels.texts()) if levels else []
            listed.append({"name": str(name), "family": family, "levels": some})
    return json.dumps({"columns": listed}, ensure_ascii=False).encode(errors="replace")


def warm_up(live: LiveModel) -> None:
    """Load or compile the kernels now, so that no request waits for them."""
    model = live.model
    families = model.schema.family_names
    row = {str(n): "warm up" if families[n] == "text" else None for n in model.schema.used}
    if not (model.classes and row) or 2 * len(row) > MOST_CELLS:
        return
    predictions(model, [PredictRequest(rows=[row], reasons=1)], 1)
    scoring.posteriors(model, frame_of(model, named_rows(model, [row, row])))
    explanations(model, ExplainRequest(rows=[row]))
    live.rehearse([row], model.classes[:1])


def _posteriors(model: Model, rows: list[Values]) -> Floats:
    """A few rows are scored one by one, since each column of a frame has a cost of its own."""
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
) -> bytes:
    """A `Prediction` for each row, with commas between."""
    classes, chosen = model.classes, most_probable(posteriors).tolist()
    keys = [*map(label_key, classes)]
    answers: list[dict[str, Any]] = [
        {"prediction": classes[best], "probabilities": dict(zip(keys, chances, strict=True))}
        for best, chances in zip(chosen, posteriors.tolist(), strict=True)
    ]
    if loss:
        decisions, risks = loss.decide(posteriors), loss.risk(posteriors).min(axis=1)
        for answer, decision, risk in zip(answers, decisions, risks.tolist(), strict=True):
            answer.update(decision=decision, risk=risk)
    if n_reasons:
        found = reasons(model, frame_of(model, rows), n=n_reasons, loss=loss, chances=posteriors)
        for answer, texts in zip(answers, found.tolist(), strict=True):
            answer["reasons"] = [writable(text) for text in texts if text]
    return to_json(answers)[1:-1]


def _warnings(model: Model, rows: list[Values]) -> bytes:
    """The last field of an answer, if it needs one."""
    watch = Watch(model)
    with model.lock:
        watch.add_rows(rows)
        found = watch.warnings()
    return b',"warnings":%b' % to_json(found) if found else b""


def _rows_and_loss(model: Model, request: PredictRequest) -> tuple[list[Values], Loss | None]:
    """The rows under the model's names, and the loss with each row's costs in it."""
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
    """An action's costs by class, which JSON can name only by a string."""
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
