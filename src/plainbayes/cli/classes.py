"""Options that name classes."""

from collections.abc import Sequence

from plainbayes.base.phrases import listed
from plainbayes.errors import CellError, SettingError
from plainbayes.model.model import Model
from plainbayes.values.labels import Label
from plainbayes.values.near_matches import KnownClasses


def named_class(text: str, classes: Sequence[Label], flag: str) -> Label:
    """The class that an option's text names."""
    known = KnownClasses(classes)
    try:
        label = known.read(text)
    except CellError:
        label = text
    if label not in known:
        raise SettingError(
            f"{flag}: there is no class {text!r}. The classes are {listed(classes)}."
        )
    return classes[classes.index(label)]


def adopt_priors(model: Model, texts: Sequence[str] | None) -> None:
    """Follow `--prior`. The classes that it leaves out share the rest, in their own proportions."""
    given: dict[Label, float] = {}
    for text in texts or ():
        name, _, share = text.rpartition("=")  # a class may be "<=50K"
        try:
            value = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        except ValueError:
            value = -1
        if not (name and 0 <= value <= 1):
            raise SettingError(f"--prior takes CLASS=P, with P from 0 to 1, but got {text!r}.")
        if (label := named_class(name, model.classes, "--prior")) in given:
            raise SettingError(f"--prior names the class {label!r} twice.")
        given[label] = value
    if given:
        shares = model.settings.shares(model.classes, model.class_weights).tolist()
        others = {c: p for c, p in zip(model.classes, shares, strict=True) if c not in given}
        scale = max(1 - sum(given.values()), 0) / (sum(others.values()) or 1)
        model.adopt(model.settings.with_priors(given | {c: p * scale for c, p in others.items()}))
