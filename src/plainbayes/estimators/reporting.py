"""Where an estimator meets the report."""

from pathlib import Path
from typing import Any

from plainbayes.errors import DataError
from plainbayes.estimators import cluster, streaming
from plainbayes.extras import is_instance
from plainbayes.model.model import Model
from plainbayes.report import require_libraries
from plainbayes.storage import PathLike, replacing


def write_report(
    model: Model, path: PathLike, X: Any, y: Any, title: str | None, mistakes: int, threads: int
) -> None:
    """See `Estimator.report`."""
    require_libraries()
    from plainbayes.report.page import page
    from plainbayes.report.trial import Trial

    if X is None and y is not None:
        raise DataError("The labels y came without their rows X.")
    if cluster.is_partitioned(X):
        raise DataError("A report does not read a Dask DataFrame. Call its compute(), or use scan.")
    with model.lock:
        if X is None:
            trial = None
        elif streaming.is_stream(X):
            from plainbayes.files.progress import no_progress
            from plainbayes.files.writing import refuse_to_overwrite

            if not is_instance(X, "polars", "LazyFrame"):
                refuse_to_overwrite(Path(path), X.paths)
            rows = streaming.labelled(model, X, model.target if y is None else y, None)
            trial = Trial.of_rows(model, rows, mistakes, threads, no_progress)
        else:
            trial = Trial.of_table(model, X, y, mistakes, threads)
        content = page(model, trial, title)
    with replacing(path) as stream:
        stream.write(content)
