"""The bodies of requests and answers, which also make the OpenAPI document.

A request is read into a checked body, and a mistake becomes a status with its cause.
"""

import asyncio
import hmac
import json
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, SkipValidation, ValidationError
from pydantic_core import from_json

from plainbayes.errors import CellError, ForgetError
from plainbayes.files.messages import read_mail
from plainbayes.limits import LONGEST_DOCUMENT, MOST_REASONS

MOST_ROWS, MOST_EXPLAINED_ROWS = 100_000, 100

Name = Annotated[str, Field(min_length=0)]  # any constraint also refuses half an emoji
AnyLabel = Name | bool | int | FiniteFloat
Cost = (
    FiniteFloat
    | Annotated[Name, Field(max_length=1000)]
    | Annotated[list[FiniteFloat], Field(fail_fast=True)]
)
Row = Annotated[
    dict[str, Any] | str,
    SkipValidation,  # which would copy each row; `reading` checks them against the model
    Field(
        description="{column: value}; a column that is left out or null is missing. "
        "A model of one text column also takes the text alone.",
        examples=[{"text": "Win a free prize"}],
    ),
]


class MailRow(dict[str, str]):
    """A mail message, of whose columns a model need not have all."""


class Body(BaseModel):
    """A misspelt field is refused, or `los` would pass for no loss."""

    model_config = ConfigDict(extra="forbid", strict=True)


class PredictRequest(Body):
    """Rows to classify."""

    rows: list[Row] = Field(max_length=MOST_ROWS)
    loss: dict[Name, Cost | dict[str, Cost]] | None = Field(
        default=None,
        description="{action: {true class: cost}}; one cost stands for every class. A cost is a "
        'number, a column such as "amount" or "0.6 * amount", or an array with one for each row.',
        examples=[{"publish": {"ham": 0, "spam": 5}, "hide": {"ham": 10, "spam": 0}, "ask": 1}],
    )
    reasons: int = Field(default=0, ge=0, le=MOST_REASONS, description="How many, for each row.")


class ExplainRequest(Body):
    """Rows to explain."""

    rows: list[Row] = Field(max_length=MOST_EXPLAINED_ROWS)


class UpdateRequest(Body):
    """Rows with a label for each."""

    rows: list[Row] = Field(min_length=1, max_length=MOST_ROWS)
    labels: list[AnyLabel] = Field(max_length=MOST_ROWS, fail_fast=True)


class Prediction(BaseModel):
    """With a loss, `decision` is the action of least risk, and `risk` is its expected cost."""

    prediction: AnyLabel
    probabilities: dict[str, float]
    decision: str | None = None
    risk: float | None = None
    reasons: list[str] = Field(default=[], description="For the decision, or else the prediction.")


class Predictions(BaseModel):
    """One for each row, in order."""

    predictions: list[Prediction]
    warnings: list[str] = Field(
        default=[], description="Of columns that are mostly unseen or newly missing, if any are."
    )


class Term(BaseModel):
    """What one value or word adds to each class's score."""

    model_config = ConfigDict(extra="allow")
    columns: list[Any]
    value: Any
    log_evidence: list[float]


class Explanation(BaseModel):
    """Each list of numbers follows `classes`. The log of zero is written -1e308."""

    classes: list[AnyLabel]
    log_prior: list[float]
    terms: list[Term]
    log_joint: list[float]
    posterior: list[float]
    prediction: AnyLabel


class Explanations(BaseModel):
    """One for each row, in order."""

    explanations: list[Explanation]


class Updated(BaseModel):
    """The update is on the disk. `model_rows` is the number of rows that the model now holds."""

    rows: int
    model_rows: float


class Lately(BaseModel):
    """How the model did on the latest rows, each judged just before it was learned."""

    rows: int
    accuracy: float
    log_loss: float


class Health(BaseModel):
    """`status` is "stale" while the model's file cannot be read, and the last good one answers."""

    status: str
    model_rows: float
    classes: list[AnyLabel]
    lately: Lately | None
    learning: bool


class ColumnInfo(BaseModel):
    """`levels` has some of a categorical column's values."""

    name: str
    family: str
    levels: list[str]


class Columns(BaseModel):
    """The columns that the model uses."""

    columns: list[ColumnInfo]


class Problem(BaseModel):
    """Why a request was refused. Nothing was changed."""

    detail: str
    column: str | None = Field(default=None, description="If one value was at fault.")


TOKEN_VARIABLE = "PLAINBAYES_TOKEN"
QUICK_BYTES = 8192  # handled on the event loop, since a thread would cost more than the work
_OPENING_BYTES = 4 << 20  # tried first, since 32 MiB of tiny rows would take a gigabyte to refuse
Form = TypeVar("Form", bound=Body)


def writable(value: object) -> str:
    """As text that UTF-8 can hold: half an emoji becomes a question mark."""
    return str(value).encode(errors="replace").decode()


async def refusal(request: Request, error: Exception) -> Response:
    """The answer to a `PlainBayesError`."""
    problem = {"detail": writable(error)}
    if isinstance(error, CellError):
        problem["column"] = writable(error.column)
    return JSONResponse(problem, 409 if isinstance(error, ForgetError) else 422)


async def read_body(request: Request, form: type[Form], most_bytes: int) -> tuple[Form, int]:
    """The checked body and its size. Reading stops at the limit."""
    headers = request.headers
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    is_mail = media_type == "message/rfc822"
    if media_type != "application/json" and not is_mail:
        raise HTTPException(
            415,
            "Send JSON, with the header Content-Type: application/json, "
            "or one mail message, with Content-Type: message/rfc822.",
        )
    if headers.get("content-encoding", "").lower() not in ("", "identity"):
        plain = {"Accept-Encoding": "identity"}
        raise HTTPException(415, "Send the body uncompressed, with no Content-Encoding.", plain)
    data = await _received(request, LONGEST_DOCUMENT if is_mail else most_bytes)
    if is_mail:
        labels = request.query_params.getlist("label")
        return await asyncio.to_thread(_of_mail, data, form, labels), len(data)
    if len(data) <= QUICK_BYTES:
        return _checked(data, form), len(data)
    return await asyncio.to_thread(_checked, data, form), len(data)


async def _received(request: Request, most_bytes: int) -> bytearray:
    data, declared = bytearray(), int(request.headers.get("content-length", 0))
    more = True
    while max(declared, len(data)) <= most_bytes:
        if not more:
            return data
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The body was cut short.")
        data += message.get("body", b"")
        more = message.get("more_body", False)
    raise HTTPException(413, f"The body is larger than the limit of {most_bytes:,} bytes.")


def require_token(request: Request, token: str | None) -> None:
    """Refuse a request that lacks the service's token, before its body is read."""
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
    lead = "expected " if first["msg"].startswith("Input should be ") else ""
    return HTTPException(422, f"{where}: {lead}{cause[0].lower()}{cause[1:]}.")
