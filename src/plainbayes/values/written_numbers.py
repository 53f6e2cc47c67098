"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and １２, $5 and 5%."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from plainbayes.values.kinds import COMMA, NO_VALUE, POINT

_GROUPED = {
    # The second form is India's: 12,34,567.
    POINT: r"^[-+]?[1-9]\d{0,2}(([, '’]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?%?$",
    COMMA: r"^[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?%?$",
}


class Clues(NamedTuple):
    """Each column's decimal mark, where it shows, and a cell that could be read both ways."""

    marks: dict[str, str]
    doubts: list[tuple[str, int]]

    @property
    def usual(self) -> str | None:
        """The mark of most columns."""
        return next((mark for mark, _ in Counter(self.marks.values()).most_common(1)), None)


def filled(texts: pl.Series, missing: Iterable[str] = ()) -> pl.Series:
    """Stripped, and null wherever a cell says in some way that it has no value."""
    text = pl.first().str.strip_chars()
    absent = text.str.to_lowercase().is_in([*NO_VALUE, *(word.lower() for word in missing)])
    return texts.to_frame().select(pl.when(~absent).then(text)).to_series()


def cleaned(texts: pl.Series, unit: str = "") -> pl.Series:
    """With plain digits and signs, and without a currency or `unit`.

    >>> cleaned(pl.Series(["１２", "−3", "($4.50)", "7-", "8 mm"]), "mm").to_list()
    ['12', '-3', '-4.50', '-7', '8']
    """
    text = pl.first().str.normalize("NFKC").str.strip_chars().str.strip_suffix(unit)
    text = text.str.replace(r"^([-+−(]?)\p{Sc} ?([-−]?\d)", "${1}${2}")
    text = text.str.replace(r"(\d) ?(?:\p{Sc}|(%))(\)?)$", "${1}${2}${3}")
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-|[−–](.+))$", "-${1}${2}${3}")
    return texts.to_frame().select(text.str.strip_chars()).to_series()


def parsed(texts: pl.Series, mark: str) -> pl.Series:
    """Cleaned cells as floats; null where one is no number with this decimal mark.

    >>> parsed(pl.Series(["1.234,5", "2,5", "50%", "1.5"]), COMMA).to_list()
    [1234.5, 2.5, 0.5, None]
    """
    text = pl.first()
    bare = text.str.replace_all("[, '’]" if mark == POINT else "[. '’]", "")
    text = pl.when(text.str.contains(_GROUPED[mark])).then(bare).otherwise(text)
    if mark == COMMA:
        text = text.str.replace_many([".", ","], ["?", "."])
    number = text.str.replace("%", "e-2", literal=True).cast(pl.Float64, strict=False)
    return texts.to_frame().select(number).to_series()


def clues_in(columns: Mapping[str, pl.Series]) -> Clues:
    """What cleaned cells say of their decimal mark."""
    clues = Clues({}, [])
    for name, texts in columns.items():
        point, comma = parsed(texts, POINT), parsed(texts, COMMA)
        if point.null_count() != comma.null_count():
            clues.marks[name] = POINT if point.null_count() < comma.null_count() else COMMA
        elif len(differing := (point != comma).arg_true()):
            clues.doubts.append((name, differing[0]))
    return clues
