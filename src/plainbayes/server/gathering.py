"""Small requests that arrive together are scored together, for little more than the cost of one."""

import asyncio

from plainbayes.model.model import Model
from plainbayes.server import answers
from plainbayes.server.messages import PredictRequest

_MOST_TOGETHER = 64
# Seconds. Requests that give up go to threads, which keep the model busy for the next group too.
_PATIENCE = 0.005
Waiting = list[tuple[PredictRequest, "asyncio.Future[bytes | None]"]]


class Gatherer:
    """Nobody waits for company: a group is whoever came in one turn of the event loop."""

    def __init__(self) -> None:
        self._model: Model | None = None
        self._waiting: Waiting = []

    def answer(self, model: Model, request: PredictRequest) -> "asyncio.Future[bytes | None]":
        """The answer; or None if the model is busy or the group failed, and then ask alone."""
        loop = asyncio.get_running_loop()
        if model is not self._model or len(self._waiting) >= _MOST_TOGETHER:
            self._model, self._waiting = model, []
            loop.call_soon(self._score, model, self._waiting)
        self._waiting.append((request, future := loop.create_future()))
        return future

    def _score(self, model: Model, group: Waiting) -> None:
        if group is self._waiting:
            self._model = None
        bodies: list[bytes] = []
        if model.lock.acquire(timeout=_PATIENCE):
            try:
                bodies = answers.predictions_together(model, [request for request, _ in group])
            except Exception:  # asked alone, the request that is at fault raises it again
                pass
            finally:
                model.lock.release()
        for position, (_, future) in enumerate(group):
            if not future.done():
                future.set_result(bodies[position] if bodies else None)
