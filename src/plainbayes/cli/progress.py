"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from plainbayes.sources.source import Source


@contextmanager
def progress_bar(source: Source, wanted: bool = True) -> Iterator[None]:
    """Show how far the source has been read. The bar is gone when the block ends."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, current = bar.add_task("Reading", total=1), "Reading"

        def progress(stage: str, done: float) -> None:
            nonlocal current
            if stage != current:
                current = stage
                bar.reset(task, description=stage)
            bar.update(task, completed=done)

        source.progress = progress
        yield
