"""How a request becomes a checked body, and a mistake becomes a status with its cause."""

import hmac
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from typing import TypeVar

import numpy as np
from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.types import ASGIApp, Receive, Scope, Send

from plainbayes.arrays import Array
from plainbayes.compiling import lean_kernel
from plainbayes.errors import ForgetError, PlainBayesError
from plainbayes.server.messages import MOST_ROWS, Body

TOKEN_VARIABLE = "PLAINBAYES_TOKEN"
REFUSALS = (HTTPException, PlainBayesError)
_SAFE_BYTES = 1 << 20
Form = TypeVar("Form", bound=Body)


def with_shortcut(
    app: ASGIApp, path: str, endpoint: Callable[[Request], Awaitable[Response]]
) -> ASGIApp:
    """POSTs to `path` skip FastAPI's layers, which take longer than a prediction does."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != path or scope.get("method") != "POST":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await endpoint(request)
        except REFUSALS as error:
            response = await refusal(request, error)
        await response(scope, receive, send)

    return route


async def refusal(request: Request, error: Exception) -> Response:
    """The answer to one of `REFUSALS`."""
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, ForgetError) else 422)


async def read_body(request: Request, form: type[Form], most_bytes: int) -> tuple[Form, int]:
    """The checked body and its size. Reading stops at the limit."""
    headers = dict(request.scope["headers"])
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    data, declared, more = bytearray(), int(headers.get(b"content-length", 0)), True
    while max(declared, len(data)) <= most_bytes and more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The body was cut short.")
        data += message.get("body", b"")
        more = message.get("more_body", False)
    if max(declared, len(data)) > most_bytes:
        raise HTTPException(413, f"The body is larger than the limit of {most_bytes:,} bytes.")
    return _checked(data.removeprefix(BOM_UTF8), form), len(data)


def require_token(request: Request, token: str | None) -> None:
    """Before the body is read."""
    if not token:
        raise HTTPException(
            403, f"Learning and forgetting are off. Start the service with {TOKEN_VARIABLE} set."
        )
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if scheme.lower() != "bearer" or not matches:
        raise HTTPException(
            401,
            "This needs the service's token, in the header Authorization: Bearer TOKEN.",
            {"WWW-Authenticate": "Bearer"},
        )


def _checked(data: bytearray, form: type[Form]) -> Form:
    """In two steps, since `model_validate_json` builds every row twice."""
    # Once parsed, 32 MiB of small rows would take seconds and a gigabyte to refuse.
    if (
        len(data) > _SAFE_BYTES
        and (count := _most_items(np.frombuffer(data, np.uint8))) > MOST_ROWS
    ):
        raise HTTPException(413, f"{count:,} rows are too many. Send at most {MOST_ROWS:,}.")
    try:
        content = from_json(data)
    except ValueError as error:
        raise HTTPException(400, f"Invalid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise HTTPException(422, 'The body must be an object, such as {"rows": [...]}.')
    try:
        return form.model_validate(content)
    except ValidationError as error:
        raise _invalid(error) from None


@lean_kernel
def _most_items(json: Array) -> int:
    """The length of the longest array that is a field of the body."""
    depth = items = most = 0
    in_string = is_escaped = in_array = False
    for byte in json:
        if in_string:
            in_string = is_escaped or byte != ord('"')
            is_escaped = not is_escaped and byte == ord("\\")
        elif byte == ord('"'):
            in_string = True
        elif byte == ord("[") or byte == ord("{"):
            depth += 1
            if depth == 2:
                in_array, items = byte == ord("["), 1
        elif byte == ord("]") or byte == ord("}"):
            depth -= 1
        elif byte == ord(",") and depth == 2 and in_array:
            items += 1
            most = max(most, items)
    return most


def _invalid(error: ValidationError) -> HTTPException:
    problems = error.errors(include_input=False, include_url=False, include_context=False)
    first = problems[0]
    place = first["loc"][:2]
    where = "".join(f"[{step!r}]" if j else str(step) for j, step in enumerate(place))[:200]
    # A value that may take several forms has a complaint for each.
    causes = [p["msg"] for p in problems[:6] if p["loc"][:2] == place]
    cause = ", or ".join(dict.fromkeys(c.removeprefix("Input should be ") for c in causes))
    cause = cause.replace("a valid list", "an array").replace("a valid dictionary", "an object")
    lead = "expected " * first["msg"].startswith("Input should be ")
    status = 413 if first["type"] == "too_long" else 422
    return HTTPException(status, f"{where}: {lead}{cause[0].lower()}{cause[1:]}.")
