"""The service's calls, and how it is started."""

import asyncio
import gc
import ipaddress
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from importlib import resources
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from plainbayes.base.storage import is_writable
from plainbayes.errors import ModelFileError, PlainBayesError, SettingError
from plainbayes.families import as_family
from plainbayes.model.model import Model
from plainbayes.server import answers, messages
from plainbayes.server.connections import Connection, Guard, listening
from plainbayes.server.live import LiveModel, folding, no_model
from plainbayes.server.messages import (
    QUICK_BYTES,
    TOKEN_VARIABLE,
    Body,
    ExplainRequest,
    PredictRequest,
    UpdateRequest,
    read_body,
    refusal,
    require_token,
)
from plainbayes.version import __version__

MOST_BYTES, MOST_EXPLAINED_BYTES = 32 << 20, 256 << 10
PATIENCE = 30.0  # seconds that an update waits for another process to finish with the file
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
    gatherer = answers.Gatherer()
    turn = asyncio.Lock()  # updates queue here, and not on the threads that predictions need

    async def current() -> Model:
        if live.is_stale:
            await asyncio.to_thread(live.refresh)
        return live.model

    async def update(request: Request, sign: int) -> Response:
        require_token(request, token)
        body, _ = await read_body(request, UpdateRequest, MOST_BYTES)
        deadline = time.monotonic() + PATIENCE
        async with turn:
            patience = max(deadline - time.monotonic(), 0.1)
            try:
                model = await asyncio.to_thread(live.update, body.rows, body.labels, sign, patience)
            except TimeoutError:
                busy = "Another process is changing the model's file. Try again."
                raise HTTPException(503, busy, {"Retry-After": "5"}) from None
            except (OSError, ModelFileError) as error:
                cause = getattr(error, "strerror", None) or error
                raise HTTPException(503, f"The update was not made: {cause}") from None
            return _Json(to_json({"rows": len(body.rows), "model_rows": answers.rows_in(model)}))

    @app.post("/predict", **_described(messages.Predictions, PredictRequest))
    async def predict(request: Request) -> Response:
        """Each row's most probable class and probabilities; with a loss, the best action."""
        body, size = await read_body(request, PredictRequest, MOST_BYTES)
        model = await current()
        is_small = size <= QUICK_BYTES and len(body.rows) <= 16 and not body.reasons
        if is_small and (answer := await gatherer.answer(model, body)):
            return _Json(answer)
        run_size = answers.rows_at_a_time(model, len(body.rows), size)
        with live.unchanging() if len(body.rows) > run_size else nullcontext(model) as model:
            [answer] = await asyncio.to_thread(answers.predictions, model, [body], run_size)
        return _Json(answer)

    @app.post("/explain", **_described(messages.Explanations, ExplainRequest))
    async def explain(request: Request) -> Response:
        """The prior and the terms that each row's prediction adds up."""
        body, _ = await read_body(request, ExplainRequest, MOST_EXPLAINED_BYTES)
        return _Json(await asyncio.to_thread(answers.explanations, await current(), body))

    @app.post("/learn", **_described(messages.Updated, UpdateRequest))
    async def learn(request: Request) -> Response:
        """Add these rows to the model and its file, all or none."""
        return await update(request, 1)

    @app.post("/forget", **_described(messages.Updated, UpdateRequest))
    async def forget(request: Request) -> Response:
        """Take back rows that were learned, all or none."""
        return await update(request, -1)

    @app.get("/health", **_described(messages.Health))
    async def health(request: Request) -> Response:
        """Whether the service is up, and what it holds."""
        model = await current()
        record = model.corrections and model.corrections.latest.record()
        held = {
            "status": "stale" if live.problem else "ok",
            "model_rows": answers.rows_in(model),
            "classes": model.classes,
            "lately": record and record._asdict(),
            "learning": bool(token),
        }
        # The page watches the revision, to tell when its answer is out of date.
        return _Json(to_json(held), headers={"Model-Revision": live.revision})

    @app.get("/columns", **_described(messages.Columns))
    async def columns(request: Request) -> Response:
        """What a row may hold."""
        return _Json(await asyncio.to_thread(answers.columns, await current()))

    for name, media_type in _PAGE.items():
        content = (resources.files(__package__) / "page" / (name or "index.html")).read_bytes()
        page: Any = Response(content, 200, _PAGE_HEADERS, media_type)
        app.add_route(f"/{name}", page, ["GET"], include_in_schema=False)
    components = app.openapi()["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for form in Body.__subclasses__():
        components["schemas"][form.__name__] = form.model_json_schema()
    return app


class _Json(Response):
    """JSON that is written already."""

    media_type = "application/json"


def _described(answer: type[BaseModel], body: type[BaseModel] | None = None) -> dict[str, Any]:
    """What FastAPI would have read from an endpoint's signature."""
    extra: dict[str, Any] = {}
    if body:
        schema = {"$ref": f"#/components/schemas/{body.__name__}"}
        extra["requestBody"] = {
            "required": True,
            "content": {"application/json": {"schema": schema}, "message/rfc822": {}},
        }
    if body is UpdateRequest:
        label = {"name": "label", "in": "query", "description": "The class of a mail message."}
        extra["parameters"] = [label | {"schema": {"type": "string"}}]
        extra["security"] = [{"token": []}]
    refused = {"4XX": {"model": messages.Problem, "description": "Refused, with the cause"}}
    return {"response_model": answer, "responses": refused, "openapi_extra": extra}


def run(
    path: Path,
    host: str,
    port: int,
    names: Sequence[str],
    root_path: str,
    families: dict[str, str],
    notice: Callable[[str], None],
) -> None:
    """Serve until interrupted. Port 0 takes any that is free. `families` are for a new model."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    for family in families.values():
        as_family(family)  # so that a slip is reported now
    live = LiveModel(path, no_model(families) if token else None)
    starts = not live.model.schema.names
    if token and not ((starts or is_writable(path)) and os.access(path.resolve().parent, os.W_OK)):
        raise SettingError(
            f"To learn, the service must be able to write {path} and its folder. "
            f"Unset {TOKEN_VARIABLE} to serve it as it is."
        )
    with listening(host, port) as listener:
        answers.warm_up(live)
        config = uvicorn.Config(
            Guard(create_app(live, token, f"/{root_path.strip('/')}".rstrip("/")), [host, *names]),
            http=Connection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
        # A small request gives up the GIL at every kernel and write, and a large one then keeps it.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # a full collection of numba's objects would hold up requests
        address, port = listener.getsockname()[:2]
        notice(f"Serving {path} at http://{f'[{address}]' if ':' in address else address}:{port}")
        notice(
            "Learning is on." if token else f"Learning is off; set {TOKEN_VARIABLE} to allow it."
        )
        if starts:
            notice(f"There is no {path} yet. The first rows sent to /learn will make it.")
        if not ipaddress.ip_address(address).is_loopback:
            notice("Anyone who can reach this address can ask for predictions and explanations.")
        uvicorn.Server(config).run([listener])
