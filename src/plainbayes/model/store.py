"""The safe way to change a model file.

Writers take turns, and each either renames a whole new file into place or appends one line to the
journal. So a kill or a full disk leaves the old model or the new one, and reading needs no lock.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from plainbayes.base.storage import PathLike
from plainbayes.errors import ModelFileError, SettingError
from plainbayes.model import file
from plainbayes.model.locking import locked
from plainbayes.model.model import Model


@contextmanager
def updating(path: PathLike) -> Iterator[Model]:
    """The saved model, which is saved again if the block ends without error.

    Other writers wait meanwhile, so no update is lost.
    """
    with locked(path):
        model = file.load(path)
        yield model
        file.save(model, path)


def refuse_to_drop_updates(path: Path, successor: Model | None = None) -> None:
    """Raise SettingError if the file has rows, learned since training, that `successor` lacks."""
    if not (path.is_file() and path.stat().st_size):
        return
    try:
        history = file.history_of(path)
    except ModelFileError as error:
        raise SettingError(f"{error} Add --force to replace it.") from None
    if history.is_updated and not (successor and successor.history.includes(history)):
        raise SettingError(
            f"{path} has learned or forgotten rows since it was trained, and replacing it would "
            "undo that. Choose another file with -o, or add --force."
        )


def save_new(model: Model, path: Path, force: bool) -> None:
    """Save what a command has made. The file may have been updated while the command worked."""
    with locked(path) if path.is_file() else nullcontext():
        if not force:
            refuse_to_drop_updates(path, model)
        file.save(model, path)
