"""Many strings in one UTF-8 buffer, which kernels can read, and a table that numbers them."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints, frozen, grown
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import (
    folded_product,
    load_eight_bytes,
    prefetch,
    store_eight_bytes,
)
from plainbayes.errors import DataError

UNKNOWN = -1  # the id of a string that is missing or unseen
FIRST_GROUP = np.zeros(1, np.int32)
# Half an emoji, as cut-off JSON often holds, must not stop a fit.
_ERRORS = "surrogatepass"
_WIDEST_INTEGER = 20  # the sign and 19 digits
_BATCH = 64
# For each length up to 16, which bits of a string's first eight bytes are its own, and of its next.
_KEPT = (255 * np.tri(17, 16, -1, np.uint8)).view(np.uint64)
# Random, so that nobody can prepare words that collide. Ids do not depend on it.
_SEED = secrets.randbits(62) | 1


class Strings(NamedTuple):
    """String i is `data[spans[i, 0]:spans[i, 1]]`. A missing one has the span (-1, -1)."""

    data: Bytes
    spans: Ints

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "Strings":
        """From Python strings; anything else but None raises TypeError."""
        if len(texts) == 1 and isinstance(texts[0], str):
            encoded = texts[0].encode("utf-8", _ERRORS)
            return cls(np.frombuffer(encoded, np.uint8), np.array([(0, len(encoded))]))
        try:
            joined = "\0".join(texts)
        except TypeError:
            missing = [text is None for text in texts]
            if not any(missing):
                raise
            strings = cls.of(["" if text is None else text for text in texts])
            strings.spans[missing] = -1
            return strings
        data = np.frombuffer((joined + "\0").encode("utf-8", _ERRORS), np.uint8)
        ends = (data == 0).nonzero()[0]
        if len(ends) != len(texts):  # some texts hold the separator themselves
            ends = np.cumsum([len(text.encode("utf-8", _ERRORS)) + 1 for text in texts]) - 1
        spans = np.zeros((len(texts), 2), np.int64)
        spans[1:, 0], spans[:, 1] = ends[:-1] + 1, ends
        return cls(data, spans)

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
        """From integers, in decimal as `str` writes them."""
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
        integers = np.zeros(len(self.spans), np.int64)
        _read_decimal(*self, integers)
        return integers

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
            data[start] = np.uint64(ord("0")) + rest % np.uint64(10)
            rest //= np.uint64(10)
        if integers[i] < 0:
            start -= 1
            data[start] = ord("-")
        spans[i, 0], spans[i, 1] = start, end


@lean_kernel
def _read_decimal(data: Bytes, spans: Ints, integers: Ints) -> None:
    for i in range(len(spans)):
        sign = 1
        for at in range(spans[i, 0], spans[i, 1]):
            if data[at] == ord("-"):
                sign = -1
            else:
                integers[i] = 10 * integers[i] + sign * (data[at] - ord("0"))


@lean_kernel
def _hash_each(data: Bytes, spans: Ints, hashes: Array) -> None:
    for i in range(len(spans)):
        bits = np.uint64(0xCBF29CE484222325)
        for at in range(spans[i, 0], spans[i, 1]):
            bits = (bits ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        hashes[i] = bits


def level_fingerprints(levels: Strings) -> Ints:
    """Numbers that stand for levels and leave no text behind. Any JSON reader can hold them."""
    return (levels.fingerprints() >> np.uint64(12)).astype(np.int64)


class _Table(NamedTuple):
    """An open-addressing hash table. String i's text is `text[offsets[i]:offsets[i + 1]]`."""

    slots: Ints  # an id + 1, or 0 if free
    keys: Array  # (ids, 3): see `_key`
    text: Bytes
    offsets: Ints
    groups: Ints
    seed: int


class Vocabulary:
    """Gives each string an id, in order of first sight.

    Strings belong to groups, one for each column, so that a whole table shares one vocabulary.
    An empty or missing string never gets an id.

    >>> words = Vocabulary()
    >>> words.add(Strings.of(["to", "be", "to"])), words.find(Strings.of(["be", "not"]))
    (array([0, 1, 0], dtype=int32), array([ 1, -1], dtype=int32))
    """

    def __init__(self) -> None:
        self.size = 0
        self._table = _Table(
            slots=np.zeros(512, np.int32),
            keys=np.zeros((64, 3), np.uint64),
            text=np.zeros(1024, np.uint8),
            offsets=np.zeros(65, np.int64),
            groups=np.zeros(64, np.int32),
            seed=_SEED,
        )

    @property
    def groups(self) -> Ints:
        """The group of each id. Past `size` it means nothing."""
        return self._table.groups

    @classmethod
    def distinct(cls, strings: Strings) -> tuple[Strings, Ints]:
        """Each string once, and which of those each is. The last stands for the missing ones."""
        seen = cls()
        which = seen.add(strings)
        data, spans = seen.strings()
        return Strings(data, np.concatenate([spans, [(-1, -1)]])), which

    def find(self, strings: Strings, groups: Ints = FIRST_GROUP) -> Ints:
        """Each string's id, or UNKNOWN. `groups` holds one for each string, or one for all."""
        return self._ids(strings, groups, False)

    def add(self, strings: Strings, groups: Ints = FIRST_GROUP) -> Ints:
        """Each string's id, as from `find`, but new strings get new ones."""
        return self._ids(strings, groups, True)

    def absorb(self, other: "Vocabulary") -> Ints:
        """Add all of another's strings. Returns our id for each of its, and UNKNOWN at -1."""
        return np.append(self.add(other.strings(), other.groups[: other.size]), np.int32(UNKNOWN))

    def strings(self, ids: Ints | None = None) -> Strings:
        """The strings with these ids, or all of them."""
        text, offsets = frozen(self._table.text), self._table.offsets
        if ids is None:
            return Strings.from_offsets(text, offsets[: self.size + 1])
        return Strings(text, np.column_stack([offsets.take(ids), offsets[1:].take(ids)]))

    def texts(self, ids: Ints) -> list[str]:
        """The Python strings with these ids."""
        return self.strings(ids).to_list()

    def _ids(self, strings: Strings, groups: Ints, add: bool) -> Ints:
        ids, asked = np.empty(len(strings.spans), np.int32), np.empty((_BATCH, 4), np.uint64)
        done = 0
        while True:
            done, size = _look_up(self._table, self.size, strings, groups, add, done, ids, asked)
            self.size = size
            if done == len(ids):
                return ids
            self._make_room(strings.spans[done, 1] - strings.spans[done, 0])

    def _make_room(self, length: int) -> None:
        slots, keys, text, offsets, groups, seed = self._table
        text = grown(text, offsets[self.size] + length + 16)
        if self.size == len(groups):
            room = self.size * (4 if self.size < 1 << 16 else 2)
            keys, offsets, groups = grown(keys, room), grown(offsets, room + 1), grown(groups, room)
            # Kept sparse, since each collision costs a mispredicted branch.
            slots = np.zeros(room * (8 if room <= 1 << 14 else 4), np.int32)
            _fill_slots(keys[: self.size], slots, seed)
        self._table = _Table(slots, keys, text, offsets, groups, seed)


@inline
def _hash(head: Any, tail: Any, shape: Any, seed: int) -> Any:
    bits = folded_product(head ^ np.uint64(seed * seed), tail + np.uint64(shape * seed))
    return bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)


@inline
def _key(data: Bytes, start: int, end: int, seed: int) -> tuple[Any, Any]:
    """A string's first eight bytes, and its next eight with any others hashed in."""
    if 0 <= start <= len(data) - 16:
        kept = np.uint64(min(end - start, 16))
        head = load_eight_bytes(data, start) & _KEPT[kept, 0]
        tail = load_eight_bytes(data, start + 8) & _KEPT[kept, 1]
    else:  # there may be no more bytes to load
        head = tail = np.uint64(0)
        for at in range(end - 1, start - 1, -1):
            tail = tail << 8 | head >> 56
            head = head << 8 | data[at]
    at = start + 16
    while at < end:
        tail += _hash(load_eight_bytes(data, min(at, end - 8)), tail, 1, seed)
        at += 8
    return head, tail


@inline
def _same_text(one: Bytes, start: int, other: Bytes, other_start: int, length: int) -> bool:
    """Whether two long strings of one length are the same after their first eight bytes."""
    for word in range(1, (length + 7) >> 3):
        at = min(8 * word, length - 8)
        if load_eight_bytes(one, start + at) != load_eight_bytes(other, other_start + at):
            return False
    return True


@lean_kernel
def _look_up(
    table: _Table,
    size: int,
    strings: Strings,
    groups: Ints,
    add: bool,
    first: int,
    ids: Ints,
    asked: Array,
) -> tuple[int, int]:
    """Fill `ids` from `first` on. Stops early when out of room; returns where, and the size.

    A key is `_key` and the length with the group. Past 16 bytes, a match is confirmed on the text.
    Keys are made a batch ahead of their use, in `asked`, while their slots travel into cache.
    """
    slots, keys, text, offsets, _, seed = table
    data, spans = strings
    mask, step = np.uint64(len(slots) - 1), np.uint64(len(groups) > 1)
    for batch in range(first, len(ids), _BATCH):
        n = np.uint64(min(_BATCH, len(ids) - batch))
        for b in range(n):
            i = np.uint64(batch) + b
            head, tail = _key(data, spans[i, 0], spans[i, 1], seed)
            shape = (spans[i, 1] - spans[i, 0]) << 28 | groups[i * step]
            slot = _hash(head, tail, shape, seed) & mask
            prefetch(slots, slot)
            asked[b, 0], asked[b, 1], asked[b, 2], asked[b, 3] = head, tail, shape, slot
        if size > 4096:
            for b in range(n):
                prefetch(keys, 3 * slots[asked[b, 3]] - 2)
        for b in range(n):
            i = np.uint64(batch) + b
            head, tail, packed, slot = asked[b, 0], asked[b, 1], asked[b, 2], asked[b, 3]
            start, length = spans[i, 0], spans[i, 1] - spans[i, 0]
            while slots[slot]:
                held = np.uint64(slots[slot] - 1)
                differ = keys[held, 0] ^ head | keys[held, 1] ^ tail | keys[held, 2] ^ packed
                if not differ and (
                    length <= 16 or _same_text(data, start, text, offsets[held], length)
                ):
                    break
                slot = np.uint64(slot + 1) & mask
            if not slots[slot] and add and length:
                end = offsets[size]
                if size == len(keys) or end + length + 16 > len(text):
                    return int(np.int64(i)), size
                store_eight_bytes(text, end, head)
                store_eight_bytes(text, end + 8, tail)
                for at in range(8, length if length > 16 else 0):  # the key has only a hash of it
                    text[np.uint64(end + at)] = data[np.uint64(start + at)]
                offsets[size + 1], table.groups[size] = end + length, groups[i * step]
                keys[size, 0], keys[size, 1], keys[size, 2] = head, tail, packed
                size += 1
                slots[slot] = size
            ids[i] = slots[slot] - 1
    return len(ids), size


@lean_kernel
def _fill_slots(keys: Array, slots: Ints, seed: int) -> None:
    mask = np.uint64(len(slots) - 1)
    for i in range(len(keys)):
        slot = _hash(keys[i, 0], keys[i, 1], keys[i, 2], seed) & mask
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = i + 1


def first_sightings(values: Array) -> tuple[Ints, Ints]:
    """A code for each number, in order of first sight, and the first row of each code."""
    wide = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else np.int64)
    bits = frozen(wide.view(np.uint64))
    codes, first = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
    n_slots = 1024
    while True:
        slots, held = np.zeros(n_slots, np.int32), np.empty(n_slots, np.uint64)
        if (n := _code_bits(bits, slots, held, codes, first, _SEED)) >= 0:
            return codes, first[:n]
        n_slots *= 16


@lean_kernel
def _code_bits(bits: Array, slots: Ints, held: Array, codes: Ints, first: Ints, seed: int) -> int:
    """Returns the number of distinct values, or -1 if there are too many for the slots."""
    mask, size = np.uint64(len(slots) - 1), 0
    for row in range(len(bits)):
        slot = _hash(bits[row], np.uint64(0), 1, seed) & mask
        while slots[slot] and held[slot] != bits[row]:
            slot = np.uint64(slot + 1) & mask
        if not slots[slot]:
            if size > len(slots) // (16 if len(slots) < len(bits) else 2):
                return -1
            first[size], held[slot] = row, bits[row]
            size += 1
            slots[slot] = size
        codes[row] = slots[slot] - 1
    return size


@lean_kernel
def renumber(codes: Ints, ids: Ints) -> None:
    """`codes[:] = ids[codes]`, for which NumPy would first copy and widen the codes."""
    for row in range(len(codes)):
        codes[row] = ids[codes[row]]
