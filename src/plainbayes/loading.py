"""A saved model, opened as the class that saved it."""

from collections.abc import Iterator
from contextlib import contextmanager

from plainbayes import sklearn as lookalikes
from plainbayes.base.storage import PathLike, locked
from plainbayes.estimators import Estimator, NaiveBayes, TunedNaiveBayes
from plainbayes.model import file
from plainbayes.sklearn.lookalike import NOTE


def load(path: PathLike) -> Estimator:
    """Open a saved model. Loading runs no code from the file."""
    model = file.load(path)
    if model.settings.tuning:
        return TunedNaiveBayes.around(model)
    note = model.notes.get(NOTE)
    if isinstance(note, dict) and note.get("class") in lookalikes.__all__:
        return getattr(lookalikes, note["class"]).around(model)
    return NaiveBayes.around(model)


@contextmanager
def updating(path: PathLike) -> Iterator[Estimator]:
    """Open a saved model, and save it again if the block ends without error.

    Other writers, such as a running service, wait meanwhile, so no update is lost.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NaiveBayes().fit(["free prize"], ["spam"]).save(f"{folder}/posts.pbayes")
    ...     with updating(f"{folder}/posts.pbayes") as model:
    ...         _ = model.learn_one("see you at lunch", "ham")
    ...     load(f"{folder}/posts.pbayes").predict_one("lunch?")
    'ham'
    """
    with locked(path):
        yield (estimator := load(path))
        estimator.save(path)
