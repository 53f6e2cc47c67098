"""Sets of tags, such as a film's genres."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from plainbayes.errors import SettingError
from plainbayes.families.text import Text
from plainbayes.values.column import Column
from plainbayes.values.tag_strings import SEPARATORS, tag_separator
from plainbayes.words.cut import Cut


@dataclass(frozen=True)
class Tags(Text):
    """A set of tags, in which order and repeats mean nothing. Each tag is present or absent.

    A cell is a set, a list, or a string with `separator` between its tags. Unless given, that is
    whichever of | ; and , the first rows use.

    >>> Tags("|").tokens("Action | Film Noir")
    ['Action', 'Film Noir']
    """

    name: ClassVar[str] = "tags"
    separator: str | None = None
    ngrams: int = field(default=1, init=False, repr=False)
    event: str = field(default="bernoulli", init=False, repr=False)
    total_alpha: float | None = field(default=None, init=False, repr=False)
    punctuation: bool = field(default=False, init=False, repr=False)
    chars: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.separator is not None:
            check_separator(self.separator)

    @cached_property
    def cut(self) -> Cut:
        return Cut(separator=self.separator or SEPARATORS[0])

    def adapted(self, column: Callable[[], Column]) -> Self:
        if self.separator:
            return self
        texts = [value for value in column().sample if isinstance(value, str)]
        used = [mark for mark in SEPARATORS if any(mark in text for text in texts)]
        return replace(self, separator=tag_separator(texts) or [*used, SEPARATORS[0]][0])

    def options(self) -> dict[str, Any]:
        return {"separator": self.separator}


def check_separator(separator: Any) -> None:
    """Raise SettingError unless it is some text."""
    if not (isinstance(separator, str) and separator):
        raise SettingError(f'separator must be a string such as "|", not {separator!r}.')
