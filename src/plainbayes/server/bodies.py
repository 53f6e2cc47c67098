"""How a request becomes a checked body, and a mistake becomes a status with its cause."""

import asyncio
import hmac
import json
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from pydantic_core import from_json

from plainbayes.errors import CellError, ForgetError
from plainbayes.files.mail.message import read_mail
from plainbayes.limits import LONGEST_DOCUMENT
from plainbayes.server.messages import MOST_ROWS, Body, MailRow

TOKEN_VARIABLE = "PLAINBAYES_TOKEN"
QUICK_BYTES = 8192  # handled on the event loop, since a thread would cost more than the work
_OPENING_BYTES = 4 << 20  # tried first, since 32 MiB of tiny rows would take a gigabyte to refuse
Form = TypeVar("Form", bound=Body)


async def refusal(request: Request, error: Exception) -> Response:
    """The answer to a `PlainBayesError`."""
    parts: dict[str, object] = {"detail": error}
    if isinstance(error, CellError):
        parts["column"] = error.column
    problem = {name: str(part).encode(errors="replace").decode() for name, part in parts.items()}
    return JSONResponse(problem, 409 if isinstance(error, ForgetError) else 422)


async def read_body(request: Request, form: type[Form], most_bytes: int) -> tuple[Form, int]:
    """The checked body and its size. Reading stops at the limit."""
    headers = dict(request.scope["headers"])
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if media_type not in (b"application/json", b"message/rfc822"):
        raise HTTPException(
            415,
            "Send JSON, with the header Content-Type: application/json, "
            "or one mail message, with Content-Type: message/rfc822.",
        )
    is_mail = media_type == b"message/rfc822"
    most_bytes = LONGEST_DOCUMENT if is_mail else most_bytes
    if headers.get(b"content-encoding", b"").lower() not in (b"", b"identity"):
        plain = {"Accept-Encoding": "identity"}
        raise HTTPException(415, "Send the body uncompressed, with no Content-Encoding.", plain)
    data, declared, more = bytearray(), int(headers.get(b"content-length", 0)), True
    while max(declared, len(data)) <= most_bytes and more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The body was cut short.")
        data += message.get("body", b"")
        more = message.get("more_body", False)
    if max(declared, len(data)) > most_bytes:
        raise HTTPException(413, f"The body is larger than the limit of {most_bytes:,} bytes.")
    if is_mail:
        labels = request.query_params.getlist("label")
        return await asyncio.to_thread(_of_mail, data, form, labels), len(data)
    if len(data) <= QUICK_BYTES:
        return _checked(data, form), len(data)
    return await asyncio.to_thread(_checked, data, form), len(data)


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


def _of_mail(data: bytearray, form: type[Form], labels: list[str]) -> Form:
    if not data.strip():
        raise HTTPException(400, "The message is empty.")
    content: dict[str, list[Any]] = {"rows": [MailRow(read_mail(bytes(data)))]}
    if "labels" in form.model_fields:
        if len(labels) != 1 or not labels[0].strip():
            raise HTTPException(422, "Name the message's class once, as in /learn?label=spam.")
        content["labels"] = labels
    return form.model_validate(content)


def _checked(data: bytearray, form: type[Form]) -> Form:
    if len(data) > _OPENING_BYTES:
        with suppress(ValueError, TypeError, LookupError):  # which the whole body will show again
            if len(from_json(data[:_OPENING_BYTES], allow_partial=True)["rows"]) > MOST_ROWS:
                raise HTTPException(413, f"There are too many rows. Send at most {MOST_ROWS:,}.")
    # Python code for each row lets other threads run while a long body is parsed.
    hook = (lambda row: row) if len(data) > QUICK_BYTES else None
    try:
        content = json.loads(data, object_hook=hook)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"Invalid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise HTTPException(422, 'The body must be an object, such as {"rows": [...]}.')
    try:
        return form.model_validate(content)
    except ValidationError as error:
        raise _invalid(error) from None


def _invalid(error: ValidationError) -> HTTPException:
    problems = error.errors(include_input=False, include_url=False)
    first = problems[0]
    if first["type"] == "too_long":
        field, sizes = first["loc"][0], first["ctx"]
        too_many = f"{sizes['actual_length']:,} {field} are too many."
        return HTTPException(413, f"{too_many} Send at most {sizes['max_length']:,}.")
    place = first["loc"][:2]
    where = "".join(f"[{step!r}]" if j else str(step) for j, step in enumerate(place))[:200]
    # A value that may take several forms has a complaint for each.
    causes = [p["msg"] for p in problems[:6] if p["loc"][:2] == place]
    cause = ", or ".join(dict.fromkeys(c.removeprefix("Input should be ") for c in causes))
    cause = cause.replace("a valid list", "an array").replace("a valid dictionary", "an object")
    lead = "expected " * first["msg"].startswith("Input should be ")
    return HTTPException(422, f"{where}: {lead}{cause[0].lower()}{cause[1:]}.")
