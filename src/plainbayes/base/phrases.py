"""Messages that several layers share. It imports no large library."""

from collections.abc import Sequence
from importlib.util import find_spec

from plainbayes.errors import PlainBayesError


def listed(values: Sequence[object], most: int = 10) -> str:
    """The first few of these values, for a message.

    >>> listed(["a", 2]), listed(range(5), most=2)
    ("'a', 2", '0, 1, …')
    """
    return ", ".join(map(repr, values[:most])) + (", …" if len(values) > most else "")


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
