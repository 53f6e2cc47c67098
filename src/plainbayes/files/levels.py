"""Categories and labels, which one file may spell a little differently from another."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse

import polars as pl

from plainbayes.files.cells import Columns, first_matches

NO_LEVEL = ["", "?", "#N/A"]  # NA, none and null are real values somewhere
_ZERO_PADDED = re.compile(r"0[0-9]+$")
_PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")


def tidied(columns: Columns, missing: Sequence[str]) -> Columns:
    """Columns of strings stripped, with accents composed, and null where there is no value."""
    tidy = pl.all().str.strip_chars().str.normalize("NFC").replace([*NO_LEVEL, *missing], None)

    def is_untidy(cells: pl.Series) -> pl.Series:
        # Where values repeat, it is quicker to test each once.
        texts = cells.unique() if cells.head(2000).n_unique() < 500 else cells
        untidy = texts.to_frame().filter(tidy.ne_missing(pl.all())).to_series()
        return cells.is_in(untidy.implode())

    table = pl.DataFrame({n: columns[n] for n in first_matches([*columns.values()], is_untidy)})
    return columns | table.select(tidy).to_dict()


def case_key(text: str) -> str:
    """Without letter case, full width or a final full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def level_key(text: str) -> str:
    """What is left of a value whichever way it was saved.

    >>> [level_key(text) for text in ("PARIS", "Ｐａｒｉｓ", "00501", "501.0", "2,50")]
    ['paris', 'paris', '501', '501', '2.5']
    """
    text = case_key(text)
    if len(text) < 40 and (number := _PADDED_NUMBER.fullmatch(text)):
        return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".")
    return text


class Known:
    """The levels, or the classes, that a model has."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = set(texts)

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        by_key: dict[str, str | None] = {}
        for text in self.texts:
            key = level_key(text)
            by_key[key] = None if key in by_key else text
        return by_key

    def spelling(self, text: str) -> str:
        """An unseen value that matches exactly one level is that level."""
        if text in self.texts or _ZERO_PADDED.match(text):  # saving loses zeros but adds none
            return text
        return self._by_key.get(level_key(text)) or text


def respelled(columns: Columns, known: Mapping[str, Known]) -> Columns:
    """With `Known.spelling` for each cell of the columns whose levels are known."""
    table = pl.DataFrame([column for name, column in columns.items() if name in known])
    changed = {}
    for distinct in table.select(pl.all().drop_nulls().unique().implode()):
        name, levels = distinct.name, known[distinct.name]
        unseen = filterfalse(levels.texts.__contains__, distinct.to_list()[0])
        if changes := {text: level for text in unseen if (level := levels.spelling(text)) != text}:
            changed[name] = columns[name].replace(changes)
    return columns | changed
