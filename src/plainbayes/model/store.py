"""The safe way to change a model file.

Writers take turns, and each either renames a whole new file into place or appends one line to the
journal. So a kill or a full disk leaves the old model or the new one, and reading needs no lock.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plainbayes.model import file
from plainbayes.model.locking import locked
from plainbayes.model.model import Model
from plainbayes.storage import PathLike


@contextmanager
def updating(path: PathLike) -> Iterator[Model]:
    """The saved model, which is saved again if the block ends without error.

    Other writers wait meanwhile, so no update is lost. Do not save to `path` inside the block.

    >>> import tempfile, plainbayes as pb
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pb.NaiveBayes().fit(["free prize"], ["spam"]).save(f"{folder}/m")
    ...     with updating(f"{folder}/m") as model:
    ...         model.learn_row("see you at lunch", "ham")
    ...     file.load(f"{folder}/m").classes
    ['ham', 'spam']
    """
    Path(path).stat()  # a mistyped path must not get a lock, or a folder to hold one
    with locked(path):
        model = file.load(path)
        yield model
        file.save_locked(model, path)
