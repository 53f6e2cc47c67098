"""One column, whatever holds it. The base class works from Python values; the rest are faster."""

import io
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.errors import CellError
from plainbayes.values.notation import (
    PLAIN_NUMBERS,
    date_value,
    is_missing,
    is_token_list,
    level_text,
    number_value,
    text_size,
)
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


class Column:
    """The values of one column. `rows` is a slice with a start and a stop, except in `values`."""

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

    @property
    def kind(self) -> Stored:
        """The former name of `stored`."""
        return self.stored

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
        return self.source.cast(str).cast(bytes)

    def strings(self, rows: slice) -> Strings:
        dtype = self.source.dtype
        if dtype.to_python() is not str and not dtype.is_integer():
            return super().strings(rows)
        if rows.stop - rows.start < 8000:  # queries cost more than so few objects
            pieces = self._encoded[rows].to_list()
            text, lengths = b"".join(filter(None, pieces)), [len(piece or "") for piece in pieces]
        else:
            texts = self.source[rows].cast(str)
            text = texts.str.join("").cast(bytes).item()
            lengths = texts.str.len_bytes().fill_null(0).to_numpy()
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        missing = self.source[rows].is_null().to_numpy() if self.source.has_nulls() else None
        return Strings.from_offsets(np.frombuffer(text, np.uint8), offsets, missing)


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
