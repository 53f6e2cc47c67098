"""The bodies of requests and answers. They check what comes in, and make the OpenAPI document."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, SkipValidation

from plainbayes.limits import MOST_REASONS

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
