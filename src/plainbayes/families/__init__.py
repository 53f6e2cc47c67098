"""One file for each family. A new one needs its file and a place in FAMILIES."""

from importlib import import_module
from typing import Any

from plainbayes.errors import SettingError
from plainbayes.families.base import Family
from plainbayes.families.categorical import Categorical
from plainbayes.families.counts import Bernoulli, Complement, Multinomial
from plainbayes.families.date import Date
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.kernel import Kernel
from plainbayes.families.lognormal import LogNormal
from plainbayes.families.lookalikes import LOOKALIKES
from plainbayes.families.poisson import Poisson
from plainbayes.families.text import Text

IGNORE = "ignore"
_CHOSEN_BY_NAME: list[type[Family]] = [
    Categorical, Gaussian, LogNormal, Poisson, Kernel,
    Bernoulli, Multinomial, Complement, Text, Date,
]  # fmt: skip
FAMILIES = {family.name: family for family in _CHOSEN_BY_NAME}
_BY_NAME = {**{name: family() for name, family in FAMILIES.items()}, IGNORE: None}
# Every family that a model file may name, by its class.
SAVED_FAMILIES: dict[str, type[Family]] = {
    family.__name__: family for family in (*_CHOSEN_BY_NAME, *LOOKALIKES)
}


def saved_family(name: str) -> type[Family]:
    """The family that a model file names."""
    if name not in SAVED_FAMILIES:
        import_module("plainbayes.tuned")  # which registers its own
    return SAVED_FAMILIES[name]


def as_family(choice: Any) -> Family | None:
    """From a name, or an object with options. None means that the column is ignored."""
    if isinstance(choice, Family):
        return choice
    if isinstance(choice, type) and issubclass(choice, Family):
        return choice()
    if not isinstance(choice, str) or choice not in _BY_NAME:
        raise SettingError(f"{choice!r} is no family. Choose from {', '.join(_BY_NAME)}.")
    return _BY_NAME[choice]
