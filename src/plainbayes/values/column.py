"""One column, whatever holds it. The base class works from Python values; the rest are faster."""

import io
import sys
from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.errors import CellError
from plainbayes.values.single import (
    date_value,
    is_missing,
    is_token_list,
    level_text,
    number_value,
    text_size,
)
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import first_sightings

Kind = Literal["integer", "float", "boolean", "string", "category", "date", "tokens", "empty"]
_SAMPLE_SIZE = 500
_NUMPY_TIMES = {np.timedelta64, np.datetime64}  # as floats they would be in units of their own
_EXACT_INTEGERS = 2**53


class Column:
    """Values of one column. `rows` is always a slice with a start and a stop."""

    def __init__(self, name: Hashable, source: Any) -> None:
        self.name, self.source = name, source

    def __len__(self) -> int:
        return len(self.source)

    def values(self, rows: slice) -> list[Any]:
        """Python values, for a slice that may have a step."""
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
        values = [value for column in every for value in column.values(slice(0, len(column)))]
        if not any(isinstance(column, CodedColumn) for column in every):
            return Column(self.name, values)
        ids: dict[Any, int] = {None: -1}
        codes = np.array([ids.setdefault(value, len(ids) - 1) for value in values], np.int32)
        return CodedColumn(self.name, codes, Column(self.name, list(ids)[1:]))

    def _end_to_end(self, sources: list[Any]) -> Any:
        """Containers of one type as one, or None if that takes Python values."""
        return np.concatenate(sources) if isinstance(self.source, np.ndarray) else None

    def filled(self) -> Array:
        """Whether each row has a value that is neither missing nor empty."""
        values = self.values(slice(0, len(self)))
        return np.array([bool(v) if type(v) is str else not is_missing(v) for v in values], bool)

    def sizes(self) -> Ints:
        """The bytes of each string, and 30 for each token of a list. Other values have none."""
        if self.kind not in ("string", "category", "tokens"):
            return np.zeros(len(self), np.int64)
        return np.fromiter(map(text_size, self.values(slice(0, len(self)))), np.int64, len(self))

    @cached_property
    def sample(self) -> list[Any]:
        """Values from all along the column, none of them missing or empty."""
        for step in sorted({max(1, len(self) // _SAMPLE_SIZE) | 1, 1}, reverse=True):
            values = self.values(slice(0, len(self), step))
            found = [v for v in values if (v if type(v) is str else not is_missing(v))]
            if found:
                return found[:: max(1, len(found) // _SAMPLE_SIZE)]
        return []

    @cached_property
    def kind(self) -> Kind:
        """What the column holds. A mixture counts as strings."""
        examples = list({type(value): value for value in self.sample}.values())
        if not examples:
            return "empty"
        if any(map(is_token_list, examples)):
            return "tokens"
        kinds: list[tuple[Kind, Any]] = [
            ("boolean", bool | np.bool_),
            ("integer", Integral),
            ("float", Real | Decimal | timedelta),
            ("date", date | np.datetime64),
        ]
        return next((k for k, of in kinds if all(isinstance(v, of) for v in examples)), "string")

    def numbers(self) -> Array:
        """The whole column in any numeric type, NaN where missing."""
        values = self.values(slice(0, len(self)))
        try:
            numbers = np.array(values, np.float64)
            if numbers.ndim == 1 and _NUMPY_TIMES.isdisjoint(
                map(type, values[:: len(values) // 100 + 1])
            ):
                return numbers
        except (TypeError, ValueError, OverflowError):
            pass
        return np.array([number_value(v, self.name, row) for row, v in enumerate(values)])

    def dates(self, rows: slice) -> Array:
        """As datetime64[s], NaT where missing."""
        cells = enumerate(self.values(rows), rows.start)
        return np.array([date_value(v, self.name, row) for row, v in cells], "datetime64[s]")

    def strings(self, rows: slice) -> Strings:
        """Each value's text."""
        return self._texts(self.values(rows), range(rows.start, rows.stop))

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        """Texts, and which of them each row holds; None if there is one for each row."""
        return self.strings(rows), None

    def _texts(self, values: list[Any], rows: Sequence[int] | Ints) -> Strings:
        try:
            return Strings.of(values)
        except TypeError:
            cells = zip(values, rows, strict=True)
            return Strings.of([level_text(value, self.name, row) for value, row in cells])


class ObjectColumn(Column):
    """A NumPy array of Python objects."""

    def values(self, rows: slice) -> list[Any]:
        return self.source[rows].tolist()

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        objects = self.source[rows]
        if len(objects) < 1000 or objects.itemsize != 8:
            return super().levels(rows)
        # Equal strings are mostly the very same object, so sort out the addresses first.
        codes, first = first_sightings(np.frombuffer(objects.tobytes(), np.uint64))
        return self._texts(objects[first].tolist(), first + rows.start), codes


class NumberColumn(Column):
    """A NumPy array of integers, floats or booleans."""

    def values(self, rows: slice) -> list[Any]:
        numbers = self.source[rows]
        # As a Python float, a float32's 0.2 would read 0.20000000298.
        return list(numbers) if numbers.dtype == np.float32 else numbers.tolist()

    @cached_property
    def kind(self) -> Kind:
        if self.source.dtype.kind != "f":
            return "boolean" if self.source.dtype.kind == "b" else "integer"
        return "empty" if is_missing(self.source[0]) and np.isnan(self.source).all() else "float"

    def numbers(self) -> Array:
        return self.source

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        numbers = self.source[rows]
        if numbers.dtype.kind == "b":
            return Strings.of(["False", "True"]), numbers.astype(np.int8)
        wide = {"i": np.int64, "u": np.uint64, "f": np.float64}[numbers.dtype.kind]
        codes, first = first_sightings(numbers.astype(wide, copy=False))
        distinct = numbers[first]
        if wide is np.int64:
            return Strings.from_integers(distinct), codes
        missing = np.isnan(distinct)
        whole = np.where(missing, 0, distinct)
        if ((whole == np.floor(whole)) & (np.abs(whole) < np.float64(_EXACT_INTEGERS))).all():
            return Strings.from_integers(whole, missing), codes
        return self._texts(list(distinct), first + rows.start), codes


class DateColumn(Column):
    """A NumPy array of datetime64."""

    kind: Kind = "date"

    def values(self, rows: slice) -> list[Any]:
        return self.source[rows].astype("datetime64[us]").tolist()

    def numbers(self) -> Array:
        raise CellError(self.name, 0, "a date is not a number. Use the 'date' family.")

    def dates(self, rows: slice) -> Array:
        return self.source[rows].astype("datetime64[s]")


class CodedColumn(Column):
    """Positions in a column of distinct values, -1 where missing, as a pandas Categorical."""

    kind: Kind = "category"

    def __init__(self, name: Hashable, codes: Ints, distinct: Column) -> None:
        super().__init__(name, codes)
        self._distinct = [*distinct.values(slice(0, len(distinct))), None]

    def take(self, rows: Ints | slice) -> Column:
        return CodedColumn(self.name, self.source[rows], Column(self.name, self._distinct[:-1]))

    def _end_to_end(self, sources: list[Any]) -> None:
        return None

    @cached_property
    def _distinct_texts(self) -> Strings:
        return self._texts(self._distinct, [0] * len(self._distinct))

    def values(self, rows: slice) -> list[Any]:
        return [self._distinct[code] for code in self.source[rows].tolist()]

    def strings(self, rows: slice) -> Strings:
        return self._distinct_texts.take(self.source[rows])

    def levels(self, rows: slice) -> tuple[Strings, Ints | None]:
        if len(self._distinct) > rows.stop - rows.start:
            return super().levels(rows)
        return self._distinct_texts, self.source[rows]


class PolarsColumn(Column):
    """A polars Series with no plain NumPy form: strings, lists, or anything with nulls."""

    def values(self, rows: slice) -> list[Any]:
        if rows.step in (None, 1):
            return self.source.slice(rows.start, rows.stop - rows.start).to_list()
        if self.source.dtype.is_nested():
            return self.source[rows].to_list()
        # Row by row, because a step runs a query, which may have to wait for a reader's.
        return [self.source.item(row) for row in range(*rows.indices(len(self)))]

    def compact(self) -> Column:
        # Strings that were gathered still lie in the buffers of all the rows.
        packed = io.BytesIO(self.source.to_frame().serialize())
        return PolarsColumn(self.name, sys.modules["polars"].DataFrame.deserialize(packed)[:, 0])

    def _end_to_end(self, sources: list[Any]) -> Any:
        return sys.modules["polars"].concat(sources, rechunk=True)

    def sizes(self) -> Ints:
        if self.source.dtype.to_python() is not str:
            return super().sizes()
        return self.source.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)

    @cached_property
    def _encoded(self) -> Any:
        source = self.source
        return (source if source.dtype.to_python() is str else source.cast(str)).cast(bytes)

    def numbers(self) -> Array:
        if self.source.dtype.is_numeric() or self.source.dtype.to_python() is bool:
            return self.source.cast(float).to_numpy()
        return super().numbers()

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
    def kind(self) -> Kind:
        return "string" if len(self) and self.source[0].as_py() else super().kind

    def take(self, rows: Ints | slice) -> Column:
        some = self.source[rows] if isinstance(rows, slice) else self.source.take(rows)
        return ArrowStringColumn(self.name, some)

    def _end_to_end(self, sources: list[Any]) -> Any:
        chunks = [chunk.cast("large_string") for source in sources for chunk in source.chunks]
        return sys.modules["pyarrow"].chunked_array(chunks, "large_string")

    def sizes(self) -> Ints:
        from pyarrow.compute import binary_length

        return binary_length(self.source).fill_null(0).to_numpy().astype(np.int64)

    def values(self, rows: slice) -> list[Any]:
        if rows.step in (None, 1) or self.source.num_chunks == 1:
            return self.source[rows].to_numpy().tolist()
        # Row by row, because a step would first join the chunks.
        return [self.source[row].as_py() for row in range(*rows.indices(len(self)))]

    def strings(self, rows: slice) -> Strings:
        piece = self.source.slice(rows.start, rows.stop - rows.start)
        array = piece.chunk(0) if piece.num_chunks == 1 else piece.combine_chunks()
        _, offsets, data = array.buffers()
        width = np.int32 if str(array.type) == "string" else np.int64
        return Strings.from_offsets(
            np.frombuffer(data or b"", np.uint8),
            np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1],
            np.asarray(array.is_null()) if array.null_count else None,
        )
