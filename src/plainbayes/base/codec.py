"""Saves a record as plain data, and checks it on the way back, by its fields' annotations.

>>> from plainbayes.base.arrays import Floats, Ints
>>> @dataclass
... class Counted:
...     labels: Annotated[Ints, Shape("cells"), Within(0, "classes")]
...     counts: Annotated[Floats, Shape("cells"), Within(0)]
...     peak: float = 0.0
>>> saved = encode(Counted(np.array([0, 2]), np.ones(2)))
>>> decode(Counted, saved, classes=3)
Counted(labels=array([0, 2]), counts=array([1., 1.]), peak=0.0)
>>> decode(Counted, saved, classes=2)
Traceback (most recent call last):
ValueError: bad labels

| annotation | is saved as |
| --- | --- |
| a dataclass | an object; a list if it derives from `InOrder`. An absent field takes its default |
| a NamedTuple | a list, whose absent last fields take their defaults |
| a class with `to_saved()` and `from_saved(saved: T)` | the `T` that stands for it |
| `tuple`, `list`, `Sequence` (read as a tuple), `frozenset` | a list |
| `dict` or `Mapping` | an object if its keys are `str`, and otherwise a list of pairs |
| `Hashable`, for a column's name | itself, with a tuple as a list |
| an array, `int`, `float`, `bool`, `str`, `Literal`, None, a union of these | itself |
| anything else, such as `Any` | itself, unchecked |

Numbers must be finite. What an annotation cannot say belongs in `__post_init__`, with `require`.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from plainbayes.base.arrays import Array

Record = TypeVar("Record")
Sizes = dict[str, int]
NAN_ALLOWED = "the array may hold NaN"
_SCALARS: dict[Any, Any] = {float: (float, int), int: int, bool: int, str: str}


class Shape:
    """The lengths of an array's axes, or the length of a sequence.

    A name stands for one size throughout a record: that given to `decode`, or else the first met.
    """

    def __init__(self, *axes: int | str) -> None:
        self.axes = axes

    def holds(self, value: Any, sizes: Sizes) -> bool:
        """Whether the value has this shape. Notes the sizes that it is the first to show."""
        shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
        return len(shape) == len(self.axes) and all(
            length == (sizes.setdefault(axis, length) if isinstance(axis, str) else axis)
            for length, axis in zip(shape, self.axes, strict=True)
        )


@dataclass(frozen=True)
class Within:
    """A number, or all those of an array or sequence, are at least `least` and under `below`."""

    least: float
    below: float | str = math.inf  # or the name of a size

    def holds(self, value: Any, sizes: Sizes) -> bool:
        """Whether no number is out of range."""
        below = sizes[self.below] if isinstance(self.below, str) else self.below
        numbers = np.asarray(value)
        return not ((numbers < self.least) | (numbers >= below)).any()


@dataclass(frozen=True)
class Key:
    """The name that files give a field, if that is not the field's own."""

    name: str


class InOrder:
    """A base for a dataclass that is saved as a list of its fields."""


def require(condition: object, what: str) -> None:
    """Refuse saved content in which `what` is wrong."""
    if not condition:
        raise ValueError(f"bad {what.replace('_', ' ')}")


def encode(value: Any, hint: Any = Any) -> Any:
    """The value as dicts, lists, scalars and arrays. The arrays are not copied."""
    if type(value) in _SCALARS:
        return value
    if hasattr(value, "to_saved"):
        return encode(value.to_saved())
    kind: type = type(value)
    if _is_record(kind):
        saved = {key: encode(getattr(value, name), hint) for name, key, hint in _fields(kind)}
        return list(saved.values()) if isinstance(value, InOrder | tuple) else saved
    if isinstance(value, Mapping):
        if get_origin(hint) not in (dict, Mapping) or get_args(hint)[0] is str:
            return {key: encode(item) for key, item in value.items()}
        value = list(value.items())
    if get_origin(hint) is frozenset:  # and not a column's name that happens to be one
        return sorted(value)
    return list(map(encode, value)) if isinstance(value, list | tuple) else value


def decode(kind: type[Record], saved: Any, **sizes: int) -> Record:
    """The reverse of `encode`. Raises ValueError or TypeError unless `saved` is as declared."""
    return _read(kind, saved, sizes, "content")


def _read(hint: Any, saved: Any, sizes: Sizes, what: str, rules: Sequence[Any] = ()) -> Any:
    """A value of the annotated type. `what` names it in errors."""
    if hint in _SCALARS:
        saved = saved.item() if isinstance(saved, np.generic) else saved
        require(isinstance(saved, _SCALARS[hint]), what)
        require(hint is not float or math.isfinite(saved), what)
        return hint(saved)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        value = _read(arguments[0], saved, sizes, what, arguments)
        limits = [rule for rule in arguments if isinstance(rule, Shape | Within)]
        require(value is None or all(limit.holds(value, sizes) for limit in limits), what)
        return value
    if origin in (Union, UnionType):
        if saved is None and NoneType in arguments:
            return None
        *others, last = (option for option in arguments if option is not NoneType)
        for option in others:
            with suppress(ValueError):
                return _read(option, saved, sizes, what, rules)
        return _read(last, saved, sizes, what, rules)
    if origin in (np.ndarray, NDArray):
        array = _read_array(arguments[-1], saved, what)
        require((~np.isinf(array) if NAN_ALLOWED in rules else np.isfinite(array)).all(), what)
        return array
    if origin in (tuple, list, Sequence, frozenset):
        require(isinstance(saved, list | tuple), what)
        is_fixed = origin is tuple and arguments[-1] is not ...
        hints = arguments if is_fixed else arguments[:1] * len(saved)
        items = saved  # a tuned table has thousands of numbers, which need only be finite
        is_plain = hints == tuple(map(type, saved)) and set(hints) <= {int, float}
        if not (is_plain and all(map(math.isfinite, saved))):
            items = [_read(*pair, sizes, what) for pair in zip(hints, saved, strict=True)]
        return tuple(items) if origin is Sequence else origin(items)
    if origin in (dict, Mapping):
        return {
            _read(arguments[0], key, sizes, what): _read(arguments[1], item, sizes, what)
            for key, item in (saved.items() if isinstance(saved, dict) else saved)
        }
    if hint is Hashable:
        require(not isinstance(saved, dict | np.ndarray), what)
        # JSON turns the tuples of a pandas MultiIndex into lists.
        return _read(Sequence[Hashable], saved, sizes, what) if isinstance(saved, list) else saved
    if hasattr(hint, "from_saved"):
        return hint.from_saved(_read(get_type_hints(hint.from_saved)["saved"], saved, sizes, what))
    if _is_record(hint):
        return _read_record(hint, saved, dict(sizes), what)
    require(origin is not Literal or saved in arguments, what)
    return saved


def _read_array(element: Any, saved: Any, what: str) -> Array:
    """An array whose type is the declared one, or can become that with no loss."""
    require(isinstance(saved, np.ndarray), what)
    if get_origin(element) is np.dtype:
        (element,) = get_args(element)
    if element is Any:
        return saved
    if get_origin(element):  # a family of types, such as signed integers of any width
        require(np.issubdtype(saved.dtype, get_origin(element)), what)
        return saved
    require(np.can_cast(saved.dtype, element), what)
    return saved.astype(element, copy=False)


def _read_record(kind: Any, saved: Any, sizes: Sizes, what: str) -> Any:
    declared = _fields(kind)
    if not isinstance(saved, dict):
        require(isinstance(saved, list | tuple) and len(saved) <= len(declared), what)
        saved = {field[1]: item for field, item in zip(declared, saved, strict=False)}
    given = {
        name: _read(hint, saved[key], sizes, key) for name, key, hint in declared if key in saved
    }
    return kind(**given)


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


@cache
def _fields(kind: Any) -> list[tuple[str, str, Any]]:
    """Each field's name, the name that files give it, and its annotation."""
    hints = get_type_hints(kind, include_extras=True)
    found = []
    for name in [f.name for f in fields(kind) if f.init] if is_dataclass(kind) else kind._fields:
        keys = (rule.name for rule in get_args(hints[name]) if isinstance(rule, Key))
        found.append((name, next(keys, name), hints[name]))
    return found
