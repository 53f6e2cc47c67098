"""The service's calls."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from importlib import resources
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json

from plainbayes.errors import ModelFileError, PlainBayesError
from plainbayes.model.model import Model
from plainbayes.server import answers, messages
from plainbayes.server.bodies import QUICK_BYTES, read_body, refusal, require_token
from plainbayes.server.folding import folding
from plainbayes.server.gathering import Gatherer
from plainbayes.server.live import LiveModel
from plainbayes.server.messages import ExplainRequest, PredictRequest, UpdateRequest
from plainbayes.version import __version__

MOST_BYTES, MOST_EXPLAINED_BYTES = 32 << 20, 256 << 10
PATIENCE = 30.0  # seconds that an update waits for another process to finish with the file
_SCHEMAS = "#/components/schemas/{model}"
_SCRIPTS = dict.fromkeys(("page.js", "answer.js", "service.js"), "text/javascript")
_PAGE = {"": "text/html", "page.css": "text/css", **_SCRIPTS}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; "
    "form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


def create_app(live: LiveModel, token: str | None, root_path: str = "") -> FastAPI:
    """Without a token the service never writes. `root_path` is the prefix that a proxy gives it."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with folding(live) if token else nullcontext():
            yield

    app = FastAPI(
        title="plainbayes",
        version=__version__,
        lifespan=lifespan,
        root_path=root_path,
        servers=[{"url": "."}],  # beside the OpenAPI document, whatever its prefix
        docs_url=None,  # these two pages would load scripts from other sites
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.add_exception_handler(PlainBayesError, refusal)
    gatherer = Gatherer()
    turn = asyncio.Lock()  # updates queue here, and not on the threads that predictions need

    async def current() -> Model:
        if live.is_stale:
            await asyncio.to_thread(live.refresh)
        return live.model

    async def update(request: Request, forgets: bool) -> Response:
        require_token(request, token)
        body, _ = await read_body(request, UpdateRequest, MOST_BYTES)
        count = partial(answers.change, request=body, forgets=forgets)
        deadline = time.monotonic() + PATIENCE
        async with turn:
            try:
                model = await asyncio.to_thread(
                    live.change, count, max(deadline - time.monotonic(), 0.1)
                )
            except TimeoutError:
                busy = "Another process is changing the model's file. Try again."
                raise HTTPException(503, busy, {"Retry-After": "5"}) from None
            except (OSError, ModelFileError) as error:
                cause = getattr(error, "strerror", None) or error
                raise HTTPException(503, f"The update was not made: {cause}") from None
            return _json(to_json({"rows": len(body.rows), "model_rows": answers.rows_in(model)}))

    @app.post("/predict", **_described(messages.Predictions, PredictRequest))
    async def predict(request: Request) -> Response:
        """Each row's most probable class and probabilities; with a loss, the best action."""
        body, size = await read_body(request, PredictRequest, MOST_BYTES)
        model = await current()
        is_small = size <= QUICK_BYTES and len(body.rows) <= 16 and not body.reasons
        if is_small and (answer := await gatherer.answer(model, body)):
            return _json(answer)
        runs = answers.row_blocks(model, len(body.rows), size)
        with live.unchanging() if len(runs) > 1 else nullcontext(model) as model:
            return _json(await asyncio.to_thread(answers.predictions, model, body, runs))

    @app.post("/explain", **_described(messages.Explanations, ExplainRequest))
    async def explain(request: Request) -> Response:
        """The prior and the terms that each row's prediction adds up."""
        body, _ = await read_body(request, ExplainRequest, MOST_EXPLAINED_BYTES)
        return _json(await asyncio.to_thread(answers.explanations, await current(), body))

    @app.post("/learn", **_described(messages.Updated, UpdateRequest))
    async def learn(request: Request) -> Response:
        """Add these rows to the model and its file, all or none."""
        return await update(request, forgets=False)

    @app.post("/forget", **_described(messages.Updated, UpdateRequest))
    async def forget(request: Request) -> Response:
        """Take back rows that were learned, all or none."""
        return await update(request, forgets=True)

    @app.get("/health", **_described(messages.Health))
    async def health(request: Request) -> Response:
        """Whether the service is up, and what it holds."""
        model, status = await current(), "stale" if live.problem else "ok"
        held = {"status": status, **answers.health(model), "learning": bool(token)}
        answer = _json(to_json(held))
        answer.headers["Model-Revision"] = live.revision  # so that the page can tell it is stale
        return answer

    @app.get("/columns", **_described(messages.Columns))
    async def columns(request: Request) -> Response:
        """What a row may hold."""
        return _json(await asyncio.to_thread(answers.columns, await current()))

    for name, media_type in _PAGE.items():
        app.add_route(f"/{name}", _page(name or "index.html", media_type), include_in_schema=False)
    _describe_requests(app.openapi())
    return app


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


def _page(name: str, media_type: str) -> Callable[[Request], Any]:
    content = resources.files(__package__).joinpath("page", name).read_bytes()

    async def show(request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return show


def _described(answer: type[BaseModel], body: type[BaseModel] | None = None) -> dict[str, Any]:
    """What FastAPI would have read from an endpoint's signature."""
    extra: dict[str, Any] = {"security": [{"token": []}]} if body is UpdateRequest else {}
    if body:
        schema = {"$ref": _SCHEMAS.format(model=body.__name__)}
        extra["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": schema}, "message/rfc822": {}},
        }
    if body is UpdateRequest:
        label = {"name": "label", "in": "query", "description": "The class of a mail message."}
        extra["parameters"] = [label | {"schema": {"type": "string"}}]
    refused = {"4XX": {"model": messages.Problem, "description": "Refused, with the cause"}}
    return {"response_model": answer, "responses": refused, "openapi_extra": extra}


def _describe_requests(document: dict[str, Any]) -> None:
    forms = (PredictRequest, ExplainRequest, UpdateRequest)
    _, schemas = models_json_schema([(f, "validation") for f in forms], ref_template=_SCHEMAS)
    document["components"]["schemas"].update(schemas["$defs"])
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
