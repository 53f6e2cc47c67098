"""Libraries that only some features need, or that only some users bring."""

import sys
from importlib.util import find_spec
from typing import Any

from plainbayes.errors import PlainBayesError


class MissingExtra(PlainBayesError, ImportError):
    """A feature whose libraries are not installed."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Call this before importing an extra's top-level modules. It loads none of them.

    >>> try:
    ...     require_extra("serve", "The service", "json", "not_installed")
    ... except MissingExtra as error:
    ...     print(error)
    The service needs not_installed. In the plainbayes source folder, run: pip install ".[serve]"
    """
    if absent := [module for module in modules if find_spec(module) is None]:
        raise MissingExtra(
            f"{purpose} needs {' and '.join(absent)}. "
            f'In the plainbayes source folder, run: pip install ".[{extra}]"'
        )


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` for a library that, if it is not loaded, cannot have made `value`."""
    library = sys.modules.get(module)
    for name in classes:  # noqa: SIM110, since `any` would double the cost of each call
        if isinstance(value, getattr(library, name, ())):
            return True
    return False
