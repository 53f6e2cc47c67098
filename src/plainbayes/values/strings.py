"""Many strings in one UTF-8 buffer, so that kernels can read them without Python objects."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.errors import DataError

# Half an emoji, as cut-off JSON often holds, must not stop a fit.
_ERRORS = "surrogatepass"
_WIDEST_INTEGER = 20  # the sign and 19 digits


class Strings(NamedTuple):
    """String i is `data[spans[i, 0]:spans[i, 1]]`. A missing one has the span (-1, -1)."""

    data: Bytes
    spans: Ints

    @classmethod
    def of(cls, texts: Sequence[str | None]) -> "Strings":
        """From Python strings; anything else but None raises TypeError."""
        if len(texts) == 1 and isinstance(texts[0], str):
            encoded = texts[0].encode("utf-8", _ERRORS)
            return cls(np.frombuffer(encoded, np.uint8), np.array([(0, len(encoded))]))
        try:
            joined = "\0".join(cast(Sequence[str], texts))
        except TypeError:
            missing = [text is None for text in texts]
            if not any(missing):
                raise
            strings = cls.of(["" if text is None else text for text in texts])
            strings.spans[missing] = -1
            return strings
        data = np.frombuffer(joined.encode("utf-8", _ERRORS), np.uint8)
        breaks = (data == 0).nonzero()[0]
        if len(breaks) == len(texts) - 1:
            spans = np.empty((len(texts), 2), np.int64)
            spans[0, 0], spans[-1, 1] = 0, len(data)
            spans[1:, 0], spans[:-1, 1] = breaks + 1, breaks
            return cls(data, spans)
        lengths = np.array([len(str(text).encode("utf-8", _ERRORS)) for text in texts], np.int64)
        ends = np.cumsum(lengths + 1) - 1  # some texts hold the separator themselves
        return cls(data, np.column_stack([ends - lengths, ends]))

    @classmethod
    def from_offsets(cls, data: Bytes, offsets: Array, missing: Array | None = None) -> "Strings":
        """From strings laid end to end, as Arrow keeps them."""
        spans = np.empty((len(offsets) - 1, 2), np.int64)
        spans[:, 0], spans[:, 1] = offsets[:-1], offsets[1:]
        if missing is not None:
            spans[missing] = -1
        return cls(frozen(data), spans)

    @classmethod
    def from_integers(cls, integers: Array, missing: Array | None = None) -> "Strings":
        """In decimal, as `str` writes them."""
        data = np.empty(_WIDEST_INTEGER * len(integers) + 16, np.uint8)
        spans = np.empty((len(integers), 2), np.int64)
        _write_decimal(frozen(np.ascontiguousarray(integers, np.int64)), data, spans)
        if missing is not None:
            spans[missing] = -1
        return cls(frozen(data), spans)

    def take(self, positions: Array | slice) -> "Strings":
        """Some of the strings, over the same buffer."""
        return Strings(self.data, self.spans[positions])

    def replaced(self, positions: Array, texts: Sequence[str | None]) -> "Strings":
        """With other texts in some places."""
        new, spans = Strings.of(texts), self.spans.copy()
        spans[positions] = np.where(new.spans < 0, -1, new.spans + len(self.data))
        if all(text is None for text in texts):  # the buffer may be a whole column's
            return Strings(self.data, spans)
        return Strings(frozen(np.concatenate([self.data, new.data])), spans)

    def to_list(self) -> list[str]:
        """Each string; a missing one is empty."""
        buffer = self.data.data
        try:
            return [str(buffer[start:end], "utf-8", _ERRORS) for start, end in self.spans.tolist()]
        except UnicodeDecodeError as error:  # Arrow takes its buffers on trust
            raise DataError(f"A string is not valid UTF-8: {error.object[:40]!r}.") from None

    def to_integers(self) -> Ints:
        """The reverse of `from_integers`, for strings of which none is missing."""
        starts, stops = self.spans.T
        negative = self.data[starts] == ord("-")
        lengths, integers = stops - starts - negative, np.zeros(len(starts), np.int64)
        for place in range(min(lengths.max(initial=0), _WIDEST_INTEGER), 0, -1):
            digits = self.data.take(stops - place, mode="clip") - np.uint8(ord("0"))
            integers = 10 * integers + digits * (lengths >= place)
        return np.where(negative, -integers, integers)

    def fingerprints(self) -> Array:
        """A hash of each string that is the same in every process (FNV-1a)."""
        hashes = np.empty(len(self.spans), np.uint64)
        _hash_each(*self, hashes)
        return hashes

    @classmethod
    def unpacked(cls, text: Array, lengths: Array) -> "Strings":
        """From saved bytes and lengths. Raises ValueError unless each is valid UTF-8."""
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        sound = text.dtype == np.uint8 and lengths.dtype.kind == "i" and lengths.ndim == 1
        if not (sound and text.shape == (offsets[-1],) and (lengths > 0).all()):
            raise ValueError("bad string lengths")
        str(text.data, "utf-8", _ERRORS)
        if (text[offsets[:-1]] & 0xC0 == 0x80).any():
            raise ValueError("a string starts inside a character")
        return cls.from_offsets(text, offsets)

    def packed(self) -> tuple[Bytes, Ints]:
        """For saving: the strings' bytes end to end, and their lengths."""
        lengths = (self.spans[:, 1] - self.spans[:, 0]).astype(np.int32)
        text = np.empty(lengths.sum(), np.uint8)
        _pack(*self, text)
        return text, lengths


@lean_kernel
def _pack(data: Bytes, spans: Ints, text: Bytes) -> None:
    written = 0
    for i in range(len(spans)):
        for at in range(spans[i, 0], spans[i, 1]):
            text[written] = data[at]
            written += 1


@lean_kernel
def _write_decimal(integers: Ints, data: Bytes, spans: Ints) -> None:
    for i in range(len(integers)):
        start = end = _WIDEST_INTEGER * (i + 1)
        rest = np.uint64(abs(integers[i]))
        while rest or start == end:
            start -= 1
            data[start] = np.uint64(48) + rest % np.uint64(10)
            rest //= np.uint64(10)
        if integers[i] < 0:
            start -= 1
            data[start] = 45
        spans[i, 0], spans[i, 1] = start, end


@lean_kernel
def _hash_each(data: Bytes, spans: Ints, hashes: Array) -> None:
    for i in range(len(spans)):
        bits = np.uint64(0xCBF29CE484222325)
        for at in range(spans[i, 0], spans[i, 1]):
            bits = (bits ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        hashes[i] = bits
