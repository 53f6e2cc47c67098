"""The table that `plainbayes predict` writes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plainbayes.arrays import Floats
from plainbayes.errors import SettingError
from plainbayes.model import scoring
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable
from plainbayes.sources.files_for_model import FilesForModel


def predictions(
    model: Model, rows: FilesForModel, loss: Loss | None, threads: int
) -> Iterator[pl.DataFrame]:
    """A table for each batch; with no rows, one that has just the columns."""
    nothing = _results(model, np.empty((0, len(model.log_prior()))), loss)
    if clash := set(rows.keep).intersection(nothing.columns):
        raise SettingError(f"Cannot keep {min(clash)!r}: the results have a column of that name.")
    for batch in rows.batches("Predicting", len(model.classes)):
        with batch.located():
            posteriors = scoring.posteriors(model, batch.frame, threads)
        yield pl.DataFrame([*(batch.kept if rows.keep else ()), *_results(model, posteriors, loss)])
    if not rows.count:
        yield pl.DataFrame([*(pl.Series(name, dtype=pl.String) for name in rows.keep), *nothing])


def _results(model: Model, posteriors: Floats, loss: Loss | None) -> pl.DataFrame:
    best = most_probable(posteriors)
    columns = {"prediction": pl.Series(model.classes, strict=False).gather(best)}
    if loss:
        columns["decision"] = pl.Series([*map(str, loss.actions)]).gather(loss.best(posteriors))
        columns["risk"] = pl.Series(loss.risk(posteriors).min(axis=1))
    columns |= {f"p_{c}": pl.Series(p) for c, p in zip(model.classes, posteriors.T, strict=True)}
    return pl.DataFrame(columns)
