"""A saved model, opened as the class that saved it."""

from plainbayes import sklearn as lookalikes
from plainbayes.estimators.base import Estimator
from plainbayes.estimators.plain import NaiveBayes
from plainbayes.estimators.tuned import TunedNaiveBayes
from plainbayes.model import file
from plainbayes.sklearn.lookalike import NOTE
from plainbayes.storage import PathLike


def load(path: PathLike) -> Estimator:
    """Open a saved model. Loading runs no code from the file."""
    model = file.load(path)
    if model.settings.tuning:
        return TunedNaiveBayes.around(model)
    note = model.notes.get(NOTE)
    if isinstance(note, dict) and note.get("class") in lookalikes.__all__:
        return getattr(lookalikes, note["class"]).around(model)
    return NaiveBayes.around(model)
