"""What a column holds, and which family suits it if the user said nothing about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.errors import CellError
from plainbayes.values.column import Column, is_token_list
from plainbayes.values.frame import Frame
from plainbayes.values.notation import (
    BOOLEAN,
    CLOCK,
    DATE,
    DATE_PATTERN,
    LEVEL,
    NUMBER,
    Kind,
    Notation,
    hours,
)
from plainbayes.values.readers import read_column
from plainbayes.values.strings import Vocabulary

SEPARATORS = "|;,"  # of tags
_MOST_WORDS, _MOST_CHARACTERS = 3, 25  # in a tag, on average
_LIKE_A_DATE = re.compile(DATE_PATTERN)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d.*)?")
_LONGEST_DATE = 60
_STORED_KINDS = {"boolean": BOOLEAN, "integer": NUMBER, "float": NUMBER, "date": DATE}
_ID_NAME = re.compile(r"(?i)id|idx|index|no\.?|row|#|unnamed: ?\d+|\W?(编号|序号|行号)|")
_ID_SUFFIX = re.compile(
    r"(?i:.*[\W_](id|no|uuid|guid)|id[\W_].*|uuid|guid|row[\W_]?(num|number|names?))"
    r"|.*[a-z0-9](Id|ID|No)|(?i:(user|customer|order|passenger|row)id)|.*(编号|序号|单号|学号|工号|ID)"
)
_POSTAL_NAME = re.compile(
    r"(?i:(.*[\W_])?(zip|postal|post(?=.?code)|pin(?=.?code)|plz|postleitzahl|cep|fips)"
    r"[\W_]?(code|cd)?([\W_]?\d)?|c[oó]d(e|igo).?postal)|.*[a-z](Zip|Zipcode|Postcode|(Zip|Postal|Post)Code)"
    r"|.*(邮编|邮政编码)"
)
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?code)|.*[a-z]Code|.*(代码|编码)")
_TEXT_NAME = re.compile(
    "(?i)text|message|msg|headers|body|review|comment|content|subject|tweet|post|评论|内容|文本|正文|标题"
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_DECIMAL = re.compile(r"\s*[-+]?(0|[1-9]\d*|\d*\.\d+)([eE][-+]?\d+)?\s*")
_ROWS_TO_TELL_BY_NAME = 4
_ROWS_TO_TELL_BY_VALUES = 50
_LONGEST_TAGS = 500  # of a cell's characters, so many are looked at
_MOST_SLOTS = 24  # so few times of day are a timetable's, and levels
ROWS_TO_GUESS_FROM = 100_000  # or fewer, if they are large
_BYTES_TO_GUESS_FROM, _ROWS_TO_WEIGH = 32 << 20, 128

# Why a column has its family. A model file holds the keys.
REASONS = {
    "given": "as given",
    "empty": "no values yet",
    "identifier": "an identifier: no value repeats",
    "booleans": "true or false",
    "tokens": "token lists",
    "sets": "sets of tags",
    "names": "strings whose pieces tell the classes apart",
    "sparse": "a sparse matrix",
    "clock": "times of day, in hours",
    "places": "postal codes that seldom repeat",
}


class Guess(NamedTuple):
    """A family's name, and the reason: a key of REASONS, or a word that explains itself."""

    family: str
    reason: str


EMPTY = Guess("ignore", "empty")
NUMBERS = Guess("gaussian", "numbers")
TAGS = Guess("tags", "sets")
IDENTIFIER = Guess("ignore", "identifier")


def rows_to_guess_from(frame: Frame) -> int:
    """How many of a table's first rows decide its schema, given at least the first few of them.

    Every source must hold so many at once, and gives the same number.
    """
    if frame.n_rows < _ROWS_TO_WEIGH or frame.is_uniform:
        return ROWS_TO_GUESS_FROM
    first = frame.take(slice(0, _ROWS_TO_WEIGH))
    row_bytes = 8 * len(frame.names) + first.text_sizes().mean()
    return min(ROWS_TO_GUESS_FROM, max(1 << int(np.log2(_BYTES_TO_GUESS_FROM / row_bytes)), 128))


def guess_kind(column: Column, notation: Notation) -> Kind:
    """What a column of a table holds. Its strings are dates only if they leave no doubt.

    >>> [guess_kind(Column("x", values), Notation()) for values in (
    ...     ["TRUE", "false", "NA"], ["25/03/2024"], ["03/04/2024"])]
    [Kind(name='boolean', ...), Kind(name='date', unit='', style='day-first'), Kind(name='level'...
    """
    kind = likely_kind(column, notation)
    if kind != DATE or column.stored != "string":
        return kind
    if all(map(_is_iso_date, _sample_texts(column, notation))):
        return kind
    try:
        return with_style(kind, column, notation)
    except CellError:
        return LEVEL


def likely_kind(column: Column, notation: Notation, in_file: bool = False) -> Kind:
    """What all of a column holds but a few odd cells.

    Strings of digits are codes, not numbers. Only `in_file` may they be dates, as 20240331 is.
    """
    if column.stored != "string":
        return _STORED_KINDS.get(column.stored, LEVEL)
    texts = _sample_texts(column, notation)
    if not texts:
        return LEVEL
    if texts.keys() <= {"true", "false"}:
        return BOOLEAN
    if all(map(_is_iso_date, texts)):
        return DATE
    if sum(hours(text) is None for text in texts) <= len(texts) / 20:
        return CLOCK
    dates = [text for text in texts if _LIKE_A_DATE.match(unicodedata.normalize("NFKC", text))]
    if in_file:
        dates += [text for text in texts if len(text) == 8 and text.isdecimal()]
    if not dates:
        return LEVEL
    from plainbayes.values.written import Written, are_few

    moments = Written.of(dates, DATE, notation).in_either_style()
    n_dates = sum(texts[text] for text, moment in zip(dates, moments, strict=True) if moment)
    return DATE if are_few(texts.total() - n_dates, texts.total()) else LEVEL


def with_style(kind: Kind, column: Column, notation: Notation) -> Kind:
    """The kind of some numbers or dates, with the style that their strings show.

    Raises CellError if they cannot all be read in one.
    """
    from plainbayes.values.written import Written

    texts = column.distinct(slice(0, len(column)))[0].to_list()
    written = Written.of(texts, kind, notation)
    style = written.shown_style()
    written.read(style)
    return kind._replace(style=style)


def _sample_texts(column: Column, notation: Notation) -> Counter[str]:
    """The sample's values in lower case, and how often each came, without the missing ones."""
    texts = Counter(str(value)[:_LONGEST_DATE].strip().lower() for value in column.sample)
    for text in notation.no_values():
        del texts[text]
    return texts


def _is_iso_date(text: str) -> bool:
    try:
        return bool(_ISO_DATE.fullmatch(text) and datetime.fromisoformat(text.upper()))
    except ValueError:
        return False


def guess_family(column: Column, kind: Kind, notation: Notation) -> Guess:
    """The family for a column of this kind.

    >>> ids, ages = Column("PassengerId", [1, 2, 3, 4, 5]), Column("age", [22, 38, 26])
    >>> [guess_family(column, Kind("number"), Notation()).family for column in (ids, ages)]
    ['ignore', 'gaussian']
    """
    if column.stored == "string":
        column = read_column(column, LEVEL, notation)
    if column.stored == "empty" or (column.stored == "string" and not column.sample):
        return EMPTY
    if holds_tags(column, in_table=True):
        return TAGS
    if column.stored == "tokens":
        return Guess("text", "tokens")
    if kind.name == "date":
        return Guess("date", "dates")
    if kind == BOOLEAN:
        return Guess("categorical", "booleans")
    if kind == CLOCK and len(set(column.sample)) > min(_MOST_SLOTS, len(column.sample) / 2):
        return Guess("kernel", "clock")  # no bell fits night and day
    if column.stored == "category" or kind == CLOCK:
        return Guess("categorical", "categories")
    if column.stored == "string":
        return _guess_strings(column)
    if named_as_identifier(column) and _is_whole(column) and _never_repeats(column):
        return IDENTIFIER
    if len(column) < _ROWS_TO_TELL_BY_NAME and _matches(_ID_SUFFIX, column.name):
        return Guess("categorical", "codes")
    return _guess_codes(column) or NUMBERS


def holds_tags(column: Column, in_table: bool) -> bool:
    """Sets, and strings such as Action|Comedy. Less is asked of a table than of bare documents."""
    if column.stored == "tokens":
        cells = [*filter(is_token_list, column.sample)]
        if any(isinstance(cell, set | frozenset) for cell in cells):
            return True
        sets = [[*map(str, cell)] for cell in cells]
        # The words of sentences repeat.
        never_repeat = all(len(set(tags)) == len(tags) for tags in sets)
        return in_table and len(sets) >= _ROWS_TO_TELL_BY_VALUES and never_repeat and _recur(sets)
    if column.stored not in ("string", "category"):
        return False
    texts = [value[:_LONGEST_TAGS] for value in column.sample if isinstance(value, str)]
    if tag_separator(texts):
        return True
    barred = tag_sets(texts, "|") if in_table else None
    is_early = len(texts) < _ROWS_TO_TELL_BY_NAME
    return bool(barred and (is_early or (len(set(map(len, barred))) > 1 and _recur(barred))))


def _recur(sets: list[list[str]]) -> bool:
    return 2 * len({tag for tags in sets for tag in tags}) <= sum(map(len, sets))


def _guess_codes(column: Column) -> Guess | None:
    """Whole numbers that the column's name shows to be no amounts."""
    is_postal = _matches(_POSTAL_NAME, column.name)
    if not (is_postal or _matches(_CODE_NAME, column.name)) or not _is_whole(column):
        return None
    widths = {len(str(int(value))) for value in column.sample}
    if max(widths) < 4 if is_postal else len(widths) > 1:  # such as lines_of_code
        return None
    if len(column) < _ROWS_TO_TELL_BY_VALUES or _repeats(column).mean() > 1.5:
        return Guess("categorical", "codes")
    return Guess("kernel", "places") if is_postal else None  # close codes are neighbours


def _guess_strings(column: Column) -> Guess:
    sample = column.sample
    texts = [*map(str, sample)]
    distinct = set(texts)
    varied = len(distinct) > len(texts) / 2
    examples = texts[:: max(1, len(texts) // 50)]
    words = sum(map(_word_count, examples)) / len(examples)
    too_few = len(column) < _ROWS_TO_TELL_BY_NAME  # as when a filter's first message is "Hi"
    if words >= 6 or (too_few and _matches(_TEXT_NAME, column.name)):
        return Guess("text", "prose")
    if varied and words >= (1.5 if len(texts) >= 50 else 3):
        return Guess("text", "prose")
    if named_as_identifier(column) and _never_repeats(column):
        return IDENTIFIER
    if len(distinct) > 20 and _mostly_numbers(sample):
        return NUMBERS  # an odd cell among them is then reported, not made a level
    many = len(distinct) == len(texts) >= _ROWS_TO_TELL_BY_VALUES
    return IDENTIFIER if many and _never_repeats(column) else Guess("categorical", "strings")


def _word_count(text: str) -> float:
    """Roughly. A Chinese word has between one and two characters."""
    text = text[:200]
    if text.isascii():
        return len(text.split())
    spaced, characters = _UNSPACED.subn(" ", text)
    return len(spaced.split()) + 0.75 * characters


def _mostly_numbers(sample: list[Any]) -> bool:
    """Numbers with a stray string, or decimals kept as strings. Strings of digits are codes."""
    numbers = [v for v in sample if not isinstance(v, str) or _DECIMAL.fullmatch(v)]
    measured = any("." in v if isinstance(v, str) else isinstance(v, int | float) for v in numbers)
    return measured and len(numbers) >= 0.9 * len(sample)


def _matches(pattern: re.Pattern[str], name: Hashable) -> bool:
    return isinstance(name, str) and pattern.fullmatch(name.strip()) is not None


def named_as_identifier(column: Column) -> bool:
    """Such as id, user_id or 编号."""
    enough = len(column) >= _ROWS_TO_TELL_BY_NAME  # a first store_id is unique too
    return _matches(_ID_NAME, column.name) or (enough and _matches(_ID_SUFFIX, column.name))


def _is_whole(column: Column) -> bool:
    return column.stored == "integer" or all(value % 1 == 0 for value in column.sample)


def _never_repeats(column: Column) -> bool:
    try:
        return bool(_repeats(column).max(initial=0) <= 1)
    except CellError:
        return False  # counting will report it


def _repeats(column: Column) -> Ints:
    """How often each value occurs."""
    texts, which = column.distinct(slice(0, len(column)))
    ids = Vocabulary().add(texts).take(which)
    return np.bincount(ids[ids >= 0])


def tag_separator(texts: Sequence[str]) -> str | None:
    """What parts the tags, if these texts are sets of them.

    Tags are short, come once in a cell, and do not keep to one place in it.

    >>> tag_separator(["Action|Comedy", "Comedy", "Drama"]), tag_separator(["Nice, FR", "Rome, IT"])
    ('|', None)
    """
    for separator in SEPARATORS:
        if sets := tag_sets(texts, separator):
            places = Counter(tag for _, tag in {each for tags in sets for each in enumerate(tags)})
            moving = [places[tag] > 1 for tags in sets if len(tags) > 1 for tag in tags]
            if sum(moving) >= len(moving) * (0.25 if separator == "|" else 0.5):
                return separator
    return None


def tag_sets(texts: Sequence[str], separator: str) -> list[list[str]] | None:
    """Each text cut at the separator, if enough of them have one and the pieces may be tags."""
    if separator not in "".join(texts):
        return None
    counts = [text.count(separator) for text in texts]
    is_common = len(texts) - counts.count(0) > len(texts) / 20
    if not is_common or sum(map(len, texts)) > _MOST_CHARACTERS * (sum(counts) + len(texts)):
        return None
    sets = [[tag for piece in text.split(separator) if (tag := piece.strip())] for text in texts]
    joined = " ".join(tag for tags in sets for tag in tags)
    are_short = len(joined.split()) <= _MOST_WORDS * sum(map(len, sets))
    are_numbers = separator == "," and not any(map(str.isalpha, joined))  # such as 1,250
    n_several = sum(len(tags) > 1 for tags in sets)
    n_repeating = sum(len(set(tags)) < len(tags) for tags in sets)
    return sets if are_short and not are_numbers and 10 * n_repeating < n_several else None
