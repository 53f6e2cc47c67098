"""Posteriors as the JSON of a `Predictions`."""

import io
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from plainbayes.arrays import Floats
from plainbayes.columns.labels import Label
from plainbayes.model.decision import Loss
from plainbayes.model.posterior import most_probable
from plainbayes.server.messages import PredictRequest
from plainbayes.server.reading import label_key, refuse_past_limit

_MANY_ROWS = 100  # from here, polars writes them sooner than a dict for each can be made
Fields = dict[str, list[Any]]


def written(
    requests: list[PredictRequest], classes: list[Label], posteriors: Floats
) -> list[bytes]:
    """A body for each request, from the (rows, classes) posteriors of all their rows in order."""
    best = most_probable(posteriors)
    predicted = [classes[position] for position in best.tolist()]
    keys, bodies, stop = [*map(label_key, classes)], [], 0
    for request in requests:
        start, stop = stop, stop + len(request.rows)
        fields, own = {"prediction": predicted[start:stop]}, posteriors[start:stop]
        if request.loss is not None:
            fields |= _decisions(request.loss, classes, own)
        write = _by_column if len(own) >= _MANY_ROWS and _fit_one_column(classes) else _by_row
        bodies.append(b'{"predictions":%b}' % write(fields, keys, own))
    return bodies


def _decisions(given: dict[str, Any], classes: list[Label], posteriors: Floats) -> Fields:
    refuse_past_limit(len(given), "actions", max(posteriors.shape))
    loss = Loss.of({action: _costs(costs, classes) for action, costs in given.items()}, classes)
    return {
        "decision": loss.decide(posteriors).tolist(),
        "risk": loss.risk(posteriors).min(axis=1).tolist(),
    }


def _costs(costs: float | dict[str, float], classes: list[Label]) -> Any:
    if not isinstance(costs, dict):
        return costs
    return {c: costs.get(label_key(c), costs.get(str(c))) for c in classes}


def _fit_one_column(classes: list[Any]) -> bool:
    """Whether polars would write each label as it is."""
    kind, *others = set(map(type, classes))
    return not others and (kind is str or max(map(abs, classes)) < 2**63)


def _by_row(fields: Fields, keys: list[str], posteriors: Floats) -> bytes:
    rows = [
        {name: values[row] for name, values in fields.items()}
        | {"probabilities": dict(zip(keys, posterior, strict=True))}
        for row, posterior in enumerate(posteriors.tolist())
    ]
    return to_json(rows)


def _by_column(fields: Fields, keys: list[str], posteriors: Floats) -> bytes:
    probabilities = pl.DataFrame(np.asfortranarray(posteriors), keys, orient="row").to_struct()
    pl.DataFrame({**fields, "probabilities": probabilities}).write_json(body := io.BytesIO())
    return body.getvalue()
