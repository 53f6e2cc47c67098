"""What each call does with the model, once its body has been read."""

from heapq import nsmallest

from pydantic_core import to_json

from plainbayes.columns.labels import as_labels
from plainbayes.errors import CellError, DataError
from plainbayes.files.remembered import known_levels
from plainbayes.model import scoring
from plainbayes.model.explanation import explain
from plainbayes.model.journal import Change
from plainbayes.model.model import Model
from plainbayes.model.posterior import to_posterior
from plainbayes.server.messages import ExplainRequest, PredictRequest, UpdateRequest
from plainbayes.server.reading import MOST_CELLS, frame_of, known_labels, named_rows
from plainbayes.server.writing import written
from plainbayes.tuned.table_design import MISSING_LEVEL

_LEVELS_SHOWN = 100


def predictions(model: Model, request: PredictRequest) -> bytes:
    """A `Predictions`, all from one state of the model."""
    return predictions_together(model, [request])[0]


def predictions_together(model: Model, requests: list[PredictRequest]) -> list[bytes]:
    """`predictions` for each request."""
    rows = [row for request in requests for row in request.rows]
    with model.lock:
        classes = model.classes
        if len(rows) == 1:
            posteriors = scoring.row_scores(model, named_rows(model, rows)[0])
            to_posterior(posteriors)
        else:
            posteriors = scoring.posteriors(model, frame_of(model, rows))
    return written(requests, classes, posteriors)


def explanations(model: Model, request: ExplainRequest) -> bytes:
    """An `Explanations`. The model is held for one row at a time, so predictions go on."""
    explained = []
    for number, row in enumerate(named_rows(model, request.rows)):
        try:
            with model.lock:
                explanation = explain(model, row)
        except CellError as error:
            raise CellError(error.column, number, error.problem) from None
        explained.append(explanation.to_json().encode())
    return b'{"explanations":[%b]}' % b",".join(explained)


def change(model: Model, request: UpdateRequest, forgets: bool) -> Change:
    """The rows, counted apart from the model."""
    frame = frame_of(model, request.rows)
    if len(request.labels) != frame.n_rows:
        raise DataError(f"There are {frame.n_rows:,} rows but {len(request.labels):,} labels.")
    counts = model.blank()
    counts.learn(frame, as_labels(known_labels(model, request.labels), None, frame.n_rows))
    return Change(counts, forgets)


def columns(model: Model) -> bytes:
    """A `Columns`."""
    with model.lock:
        schema, known = model.schema, known_levels(model)
    levels = {
        name: nsmallest(_LEVELS_SHOWN, k.texts - {MISSING_LEVEL}) for name, k in known.items()
    }
    listed = [
        {
            "name": str(name),
            "family": schema.family_names[name],
            "levels": levels.get(str(name), []),
        }
        for name in schema.used
    ]
    return to_json({"columns": listed})


def warm_up(model: Model) -> None:
    """Load or compile the kernels now, so that no request waits for them."""
    families = model.schema.family_names
    row = {str(n): "warm up" if families[n] == "text" else None for n in model.schema.used}
    if not (model.classes and row) or 2 * len(row) > MOST_CELLS:
        return
    for rows in ([row], [row, row]):
        predictions(model, PredictRequest(rows=[*rows]))
    explanations(model, ExplainRequest(rows=[row]))
    counts = change(model, UpdateRequest(rows=[row], labels=model.classes[:1]), False).counts
    Change(counts).line()
    counts.copy().subtract(counts)
