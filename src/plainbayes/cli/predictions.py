"""The table that `plainbayes predict` writes."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from plainbayes.errors import SettingError
from plainbayes.explaining.reasons import headings, reasons
from plainbayes.model import scoring
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable
from plainbayes.sources.files_for_model import FilesForModel
from plainbayes.values.frame import Frame


def predictions(
    model: Model, rows: FilesForModel, loss: Loss | None, n_reasons: int, threads: int
) -> Iterator[pl.DataFrame]:
    """A table for each batch; with no rows, one that has just the columns."""
    results = partial(_results, model, loss, headings(n_reasons) if n_reasons else [], threads)
    nothing = results(Frame([], 0, [].__getitem__))
    if clash := set(rows.keep).intersection(nothing.columns):
        raise SettingError(f"Cannot keep {min(clash)!r}: the results have a column of that name.")
    for batch in rows.batches("Predicting", len(model.classes) + 8 * n_reasons):
        with batch.located():
            table = results(batch.frame)
        yield pl.DataFrame([*(batch.kept if rows.keep else ()), *table])
    if not rows.count:
        yield pl.DataFrame([*(pl.Series(name, dtype=pl.String) for name in rows.keep), *nothing])


def _results(
    model: Model, loss: Loss | None, ranks: list[str], threads: int, frame: Frame
) -> pl.DataFrame:
    posteriors = scoring.posteriors(model, frame, threads)
    columns = {
        "prediction": pl.Series(model.classes, strict=False).gather(most_probable(posteriors))
    }
    if loss:
        costs = loss.for_rows(frame, model.schema)
        columns["decision"] = pl.Series([*map(str, loss.actions)]).gather(costs.best(posteriors))
        columns["risk"] = pl.Series(costs.risk(posteriors).min(axis=1))
    columns |= {f"p_{c}": pl.Series(p) for c, p in zip(model.classes, posteriors.T, strict=True)}
    if ranks:
        found = reasons(model, frame, threads, n=len(ranks), loss=loss, chances=posteriors)
        for rank, texts in zip(ranks, found.T, strict=True):
            columns[rank] = pl.Series(texts.tolist(), dtype=pl.String)
    return pl.DataFrame(columns)
