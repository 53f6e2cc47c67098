"""What one Python value means, and one column of them, whatever holds it."""

import io
import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.errors import CellError, CellTypeError
from plainbayes.values.strings import Strings, Vocabulary, first_sightings

Stored = Literal["integer", "float", "boolean", "string", "category", "date", "tokens", "empty"]
_TYPES: dict[Stored, Any] = {
    "boolean": bool | np.bool_,
    "integer": Integral,
    "float": Real | Decimal | timedelta,
    "date": date | np.datetime64,
}
_SAMPLE_SIZE = 500
ALL = slice(None)
PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.int64}  # as types of a value


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, or the NA or NaT of pandas or NumPy."""
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(value: Any) -> bool:
    """Whether a value is missing, or a string of nothing but spaces."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


def is_token_list(value: Any) -> bool:
    """Whether a cell holds a document that is already cut up, or a set of tags."""
    return isinstance(value, (list, tuple, np.ndarray, set, frozenset))


def text_size(value: Any) -> int:
    """The bytes of a string, or roughly those of a token list."""
    if isinstance(value, str):
        return len(value if value.isascii() else value.encode(errors="replace"))
    return 30 * len(value) if is_token_list(value) else 0


def level_text(value: Any, column: Hashable, row: int) -> str | None:
    """The text by which a level is known, so that 2, 2.0 and "2" are one level."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return None
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return _number_text(value, column, row)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if is_token_list(value) or isinstance(value, dict | complex):
        raise _wrong_type(value, column, row)
    return str(value)


def _number_text(number: Any, column: Hashable, row: int) -> str | None:
    if not isinstance(number, Integral):
        if math.isinf(number):
            raise CellError(column, row, f"{number} is infinite.")
        if math.isnan(number):
            return None
        if number != int(number):
            return str(number if isinstance(number, np.floating) else float(number))
    try:
        return str(int(number))
    except ValueError:  # Python writes at most 4,300 digits
        raise CellError(column, row, "the number has too many digits.") from None


def plain_number(value: Any) -> float:
    """`float`, but for Python's own 1_000, which no file or database reads."""
    if isinstance(value, str) and "_" in value:
        raise ValueError(value)
    return float(value)


def number_value(value: Any, column: Hashable, row: int) -> float:
    """A value as a float, NaN if it is missing. A duration counts in seconds."""
    if type(value) is float:
        return value
    if isinstance(value, np.timedelta64):  # which float() would read in its own unit
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    with suppress(TypeError, ValueError, OverflowError):
        return plain_number(value)
    if is_blank(value):
        return math.nan
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, str | int | date):
        raise _wrong_type(value, column, row)
    problem = f"{shown(value)} is not a number. Correct it, or use another family."
    raise CellError(column, row, problem)


def number_row(values: Sequence[Any], columns: Sequence[Hashable]) -> Sequence[float]:
    """`number_value` for each of one row's values."""
    types = set(map(type, values))
    if types == {float}:
        return values
    if types <= PLAIN_NUMBERS:
        with suppress(OverflowError):
            return [math.nan if value is None else float(value) for value in values]
    return [number_value(value, column, 0) for value, column in zip(values, columns, strict=True)]


def date_value(value: Any, column: Hashable, row: int) -> Any:
    """A value as something that NumPy reads as a date, on the clock of its own time zone."""
    if is_blank(value):
        return None
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    if not isinstance(value, (date, np.datetime64)):
        raise CellError(column, row, f"{shown(value)} is not a date such as 2024-03-31.")
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def shown(value: Any) -> str:
    """A value for a message, cut short if need be."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _wrong_type(value: Any, column: Hashable, row: int) -> CellError:
    wanted = "the argument must be a string or a real number"
    return CellTypeError(column, row, f"{shown(value)} is a {type(value).__name__}, but {wanted}.")


class Column:
    """The values of one column. This class works from Python values; its subclasses are faster.

    `rows` is a slice with a start and a stop, except in `values`.
    """

    def __init__(self, name: Hashable, source: Any) -> None:
        self.name, self.source = name, source

    def __len__(self) -> int:
        return len(self.source)

    def values(self, rows: slice = ALL) -> list[Any]:
        """A new list of Python values, for any slice."""
        return list(self.source[rows])

    def take(self, rows: Ints | slice) -> "Column":
        """A column of just these rows."""
        if isinstance(rows, slice) or not isinstance(self.source, Sequence):
            return type(self)(self.name, self.source[rows])
        return type(self)(self.name, [self.source[row] for row in rows.tolist()])

    def compact(self) -> "Column":
        """The same values, with no hold on a larger column that they were taken from."""
        return self

    def joined(self, others: Sequence["Column"]) -> "Column":
        """This column's rows, and then the others'."""
        every = [self, *others]
        dtypes = {(type(column), str(getattr(column.source, "dtype", ""))) for column in every}
        if len(dtypes) == 1 and (source := self._end_to_end([c.source for c in every])) is not None:
            return type(self)(self.name, source)
        values = [value for column in every for value in column.values()]
        if not any(isinstance(column, CodedColumn) for column in every):
            return Column(self.name, values)
        ids: dict[Any, int] = {None: -1}
        codes = np.array([ids.setdefault(value, len(ids) - 1) for value in values], np.int32)
        return CodedColumn(self.name, codes, list(ids)[1:])

    def _end_to_end(self, sources: list[Any]) -> Any:
        """Containers of one type as one, or None if that takes Python values."""
        return np.concatenate(sources) if isinstance(self.source, np.ndarray) else None

    def filled(self) -> Array:
        """Whether each row has a value that is neither missing nor empty."""
        return np.fromiter(map(_is_filled, self.values()), bool)

    def sizes(self) -> Ints:
        """The bytes of each string, and 30 for each token of a list. Other values have none."""
        if self.stored not in ("string", "category", "tokens"):
            return np.zeros(len(self), np.int64)
        return np.fromiter(map(text_size, self.values()), np.int64, len(self))

    @cached_property
    def sample(self) -> list[Any]:
        """Values from all along the column, none of them missing or empty."""
        step = len(self) // _SAMPLE_SIZE | 1
        found = [*filter(_is_filled, self.values(slice(0, len(self), step)))]
        found = found or [*filter(_is_filled, self.values())]
        return found[:: max(1, len(found) // _SAMPLE_SIZE)]

    @cached_property
    def stored(self) -> Stored:
        """What the values are stored as, to judge by a sample. A mixture counts as strings."""
        examples = {type(value): value for value in self.sample}.values()
        if not examples:
            return "empty"
        if any(map(is_token_list, examples)):
            return "tokens"
        for stored, types in _TYPES.items():
            if all(isinstance(value, types) for value in examples):
                return stored
        return "string"

    def numbers(self) -> Array:
        """The whole column in any numeric type, NaN where missing."""
        values = self.values()
        if PLAIN_NUMBERS.issuperset(map(type, values)):
            with suppress(OverflowError):
                return np.array(values, np.float64)
        return np.array([number_value(v, self.name, row) for row, v in enumerate(values)])

    def dates(self, rows: slice) -> Array:
        """Some rows as datetime64[s], NaT where missing."""
        cells = enumerate(self.values(rows), rows.start)
        return np.array([date_value(v, self.name, row) for row, v in cells], "datetime64[s]")

    def strings(self, rows: slice) -> Strings:
        """The text of each of some rows."""
        return self._texts(self.values(rows), range(rows.start, rows.stop))

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        """Texts, and which of them each row holds; None if there is one for each row."""
        return self.strings(rows), None

    def distinct(self, rows: slice) -> tuple[Strings, Ints]:
        """Texts, few of which repeat, and which of them each row holds."""
        texts, which = self.levels(rows)
        return Vocabulary.distinct(texts) if which is None else (texts, which)

    def _texts(self, values: list[Any], rows: Sequence[int] | Ints) -> Strings:
        try:
            return Strings.of(values)
        except TypeError:
            cells = zip(values, rows, strict=True)
            return Strings.of([level_text(value, self.name, row) for value, row in cells])


def _is_filled(value: Any) -> bool:
    return bool(value) if type(value) is str else not is_missing(value)


class ObjectColumn(Column):
    """A NumPy array of Python objects."""

    def values(self, rows: slice = ALL) -> list[Any]:
        return self.source[rows].tolist()

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        objects = self.source[rows]
        if len(objects) < 1000:
            return super().levels(rows)
        # Equal strings are mostly the very same object, so sort out the addresses first.
        codes, first = first_sightings(np.frombuffer(objects.tobytes(), np.intp))
        return self._texts(objects[first].tolist(), first + rows.start), codes


class NumberColumn(Column):
    """A NumPy array of integers, floats or booleans."""

    def values(self, rows: slice = ALL) -> list[Any]:
        numbers = self.source[rows]
        # As a Python float, a float32's 0.2 would read 0.20000000298.
        return list(numbers) if numbers.dtype == np.float32 else numbers.tolist()

    @cached_property
    def stored(self) -> Stored:
        if self.source.dtype.kind != "f":
            return "boolean" if self.source.dtype == bool else "integer"
        return "empty" if np.isnan(self.source[0]) and np.isnan(self.source).all() else "float"

    def numbers(self) -> Array:
        return self.source

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        numbers = self.source[rows]
        if numbers.dtype == bool:
            return Strings.of(["False", "True"]), numbers.astype(np.int8)
        codes, first = first_sightings(numbers)
        distinct = numbers[first]
        missing = np.isnan(distinct)
        whole = np.where(missing, 0, distinct)
        if (np.abs(whole) < np.float64(2**63)).all() and not (whole % 1).any():
            return Strings.from_integers(whole, missing), codes
        return self._texts(list(distinct), first + rows.start), codes


class DateColumn(Column):
    """A NumPy array of datetime64."""

    stored: Stored = "date"

    def values(self, rows: slice = ALL) -> list[Any]:
        return self.source[rows].astype("datetime64[us]").tolist()

    def numbers(self) -> Array:
        raise CellError(self.name, 0, "a date is not a number. Use the 'date' family.")

    def dates(self, rows: slice) -> Array:
        return self.source[rows].astype("datetime64[s]")


class CodedColumn(Column):
    """Positions in a list of categories, -1 where missing, as in a pandas Categorical."""

    stored: Stored = "category"

    def __init__(self, name: Hashable, codes: Ints, categories: list[Any]) -> None:
        super().__init__(name, codes)
        self._categories = [*categories, None]

    def take(self, rows: Ints | slice) -> Column:
        return CodedColumn(self.name, self.source[rows], self._categories[:-1])

    def _end_to_end(self, sources: list[Any]) -> None:
        return None

    @cached_property
    def _category_texts(self) -> Strings:
        return self._texts(self._categories, [0] * len(self._categories))

    def values(self, rows: slice = ALL) -> list[Any]:
        return [self._categories[code] for code in self.source[rows].tolist()]

    def strings(self, rows: slice) -> Strings:
        return self._category_texts.take(self.source[rows])

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        if len(self._categories) > rows.stop - rows.start:
            return super().levels(rows)
        return self._category_texts, self.source[rows]


class PolarsColumn(Column):
    """A polars Series with no plain NumPy form: strings, lists, or anything with nulls."""

    def values(self, rows: slice = ALL) -> list[Any]:
        if rows.step in (None, 1) or self.source.dtype.is_nested():
            return self.source[rows].to_list()
        # Row by row, because a step runs a query, which may have to wait for a reader's.
        return [*map(self.source.item, range(len(self))[rows])]

    def compact(self) -> Column:
        # Strings that were gathered still lie in the buffers of all the rows.
        table = self.source.to_frame()
        return PolarsColumn(self.name, table.deserialize(io.BytesIO(table.serialize())).to_series())

    def _end_to_end(self, sources: list[Any]) -> Any:
        import polars as pl

        return pl.concat(sources, rechunk=True)

    def sizes(self) -> Ints:
        if self.source.dtype.to_python() is not str:
            return super().sizes()
        return self.source.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)

    def numbers(self) -> Array:
        if self.source.dtype.is_numeric() or self.source.dtype.to_python() is bool:
            return self.source.cast(float).to_numpy()
        return super().numbers()

    @cached_property
    def _encoded(self) -> Any:
        source = self.source
        return (source if source.dtype.to_python() is str else source.cast(str)).cast(bytes)

    def strings(self, rows: slice) -> Strings:
        dtype = self.source.dtype
        if dtype.to_python() is not str and not dtype.is_integer():
            return super().strings(rows)
        size = rows.stop - rows.start
        if size < 8000 and not self.source.null_count():  # queries cost more than so few objects
            pieces = self._encoded.slice(rows.start, size).to_list()
            offsets = np.cumsum([0, *map(len, pieces)])
            return Strings.from_offsets(np.frombuffer(b"".join(pieces), np.uint8), offsets)
        texts = self.source.slice(rows.start, size).cast(str)
        if size < 1000:
            return Strings.of(texts.to_list())
        offsets = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(texts.str.len_bytes().fill_null(0).to_numpy(), out=offsets[1:])
        data = np.frombuffer(texts.str.join("").cast(bytes).item(), np.uint8)
        missing = texts.is_null().to_numpy() if texts.null_count() else None
        return Strings.from_offsets(data, offsets, missing)


class ArrowStringColumn(Column):
    """A pyarrow ChunkedArray of strings, which is also how pandas keeps them. Read in place."""

    @cached_property
    def stored(self) -> Stored:
        return "string" if len(self) and self.source[0].as_py() else super().stored

    def take(self, rows: Ints | slice) -> Column:
        some = self.source[rows] if isinstance(rows, slice) else self.source.take(rows)
        return ArrowStringColumn(self.name, some)

    def _end_to_end(self, sources: list[Any]) -> Any:
        from pyarrow import chunked_array

        chunks = [chunk for source in sources for chunk in source.cast("large_string").chunks]
        return chunked_array(chunks, "large_string")

    def sizes(self) -> Ints:
        from pyarrow.compute import binary_length

        return binary_length(self.source).fill_null(0).to_numpy().astype(np.int64)

    def values(self, rows: slice = ALL) -> list[Any]:
        if rows.step in (None, 1) or self.source.num_chunks == 1:
            return self.source[rows].to_numpy().tolist()
        # Row by row, because a step would first join the chunks.
        return [self.source[row].as_py() for row in range(len(self))[rows]]

    def strings(self, rows: slice) -> Strings:
        piece = self.source[rows]
        array = piece.chunk(0) if piece.num_chunks == 1 else piece.combine_chunks()
        _, offsets, data = array.buffers()
        width = np.int32 if str(array.type) == "string" else np.int64
        return Strings.from_offsets(
            np.frombuffer(data or b"", np.uint8),
            np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1],
            np.asarray(array.is_null()) if array.null_count else None,
        )
