"""One file for each family. A family enters the registry when its file is imported."""

from importlib import import_module
from typing import Any

from plainbayes.errors import ModelFileError, SettingError
from plainbayes.families import (  # noqa: F401
    categorical,
    date,
    gaussian,
    joint_gaussian,
    kernel,
    multinomial,
    poisson,
    text,
)
from plainbayes.families.family import REGISTRY as REGISTRY
from plainbayes.families.family import Family

IGNORE = "ignore"
# Where the families whose identifiers begin "tuned." or "sklearn." are defined. A model file
# chooses only among these, so opening one imports nothing else.
_FEATURES = {"tuned": "plainbayes.tuned", "sklearn": "plainbayes.sklearn"}


def named_families() -> dict[str, type[Family]]:
    """The families that users choose by name."""
    return {name: family for name, family in REGISTRY.items() if family.name == name}


def saved_family(identifier: str) -> type[Family]:
    """The family that a model file names."""
    if identifier not in REGISTRY and (module := _FEATURES.get(identifier.partition(".")[0])):
        import_module(module)
    if identifier not in REGISTRY:
        raise ModelFileError(
            f"The model uses the family {identifier!r}, which is not defined here. "
            "Import the module that defines it first."
        )
    return REGISTRY[identifier]


def as_family(choice: Any) -> Family | None:
    """From a name, or an object with options. None means that the column is ignored."""
    if isinstance(choice, Family):
        return choice
    if isinstance(choice, type) and issubclass(choice, Family):
        return choice()
    if isinstance(choice, str):
        if choice == IGNORE:
            return None
        if choice in REGISTRY and REGISTRY[choice].name == choice:
            return REGISTRY[choice]()
    names = ", ".join([*named_families(), IGNORE])
    raise SettingError(f"{choice!r} is no family. Choose from {names}.")
