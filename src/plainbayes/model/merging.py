"""One model of the rows of several, with the rows that they have in common counted once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from plainbayes.errors import ForgetError, MergeError
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.history import History
from plainbayes.model.model import Model

_REMEDY = "Give the model that they all began as: base=MODEL in Python, or --base MODEL."


def merge(models: Sequence[Model], names: Sequence[str], base: Model | None = None) -> Model:
    """A new model. `base` is what all of `models` began as, and `names` are for messages."""
    with ExitStack() as held:
        for model in sorted([*models, *filter(None, [base])], key=id):
            held.enter_context(model.lock)
            model.history.seal()
        total = models[0].copy()
        if isinstance(total, AdaptingModel):
            total.settle()
        for name, model in zip(names[1:], models[1:], strict=True):
            with _blaming(f"Cannot merge {name} with {names[0]}."):
                total.add(model)
        _refuse_common_rows(models, names, base)
        if base:
            for name, model in zip(names, models, strict=True):
                with _blaming(f"The base is not the model that {name} began as."):
                    _require_descent(model, base)
            with _blaming("Several of the models have forgotten the same row of the base."):
                common = _in_terms_of(total, base)
                for _ in models[1:]:
                    total.subtract(common)
        if isinstance(total, AdaptingModel):
            total.join_corrections(models, base)
        total.history = History.joined([model.history for model in models])
    return total


def _refuse_common_rows(models: Sequence[Model], names: Sequence[str], base: Model | None) -> None:
    allowed = {*base.history.roots, *base.history.marks} if base else set()
    holders: dict[int, str] = {}
    for name, model in zip(names, models, strict=True):
        own = {*model.history.roots, *model.history.marks} - allowed
        if model.settings.tuning and not base:  # only copies share a tuning, marked or not
            own.add(-1)
        if shared := own & holders.keys():
            how = "have more in common than the base" if base else "are copies of one model"
            raise MergeError(
                f"The models would count some rows twice, since {holders[shared.pop()]} and {name} "
                f"{how}. {_REMEDY}"
            )
        holders |= dict.fromkeys(own, name)


def _require_descent(model: Model, base: Model) -> None:
    common = _in_terms_of(model, base)
    if not model.history.roots.isdisjoint(base.history.roots):
        if not model.history.includes(base.history):
            raise MergeError("It has changed since they parted.")
    elif not model.settings.tuning:  # trained apart, or saved by 0.1.0: only the counts can tell
        model.subtract(common, check_only=True)


def _in_terms_of(model: Model, base: Model) -> Model:
    """The base's rows, in the columns that the model has by now."""
    common = model.empty(model.settings)
    common.add(base)
    return common


@contextmanager
def _blaming(cause: str) -> Iterator[None]:
    try:
        yield
    except (MergeError, ForgetError) as error:
        raise MergeError(f"{cause} {error}") from None
