"""Numbers for strings: an open-addressing table that keeps each string's text."""

import secrets
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints, frozen, grown
from plainbayes.compiling import inline, lean_kernel
from plainbayes.machine import folded_product, load_eight_bytes, prefetch, store_eight_bytes
from plainbayes.values.strings import Strings

UNKNOWN = -1
_BATCH = 64
# For each length up to 16, the bits of a string's first eight bytes and then those of its next.
_KEPT = np.array(
    [(1 << 8 * min(max(n - skip, 0), 8)) - 1 for n in range(17) for skip in (0, 8)], "u8"
)
FIRST_GROUP = np.zeros(1, np.int32)
# Random, so that nobody can prepare words that collide. Ids do not depend on it.
_SEED = secrets.randbits(62) | 1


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
        self.groups = np.zeros(64, np.int32)
        self._offsets = np.zeros(65, np.int64)
        self._text = np.zeros(1024, np.uint8)
        self._keys = np.zeros((64, 3), np.uint64)
        self._slots = np.zeros(512, np.int32)  # an id + 1, or 0 if free
        self._seed = _SEED

    @classmethod
    def distinct(cls, strings: Strings) -> tuple[Strings, Ints]:
        """Each string once, and which of those each is. The last stands for the missing ones."""
        seen = cls()
        which = seen.add(strings)
        return seen.strings_and_gap(), which

    def strings_and_gap(self) -> Strings:
        """All the strings, and a missing one at UNKNOWN."""
        data, spans = self.strings()
        return Strings(data[: self._offsets[self.size] + 16], np.concatenate([spans, [(-1, -1)]]))

    def find(self, strings: Strings, groups: Ints = FIRST_GROUP) -> Ints:
        """Each string's id, or UNKNOWN. `groups` holds one for each string, or one for all."""
        ids = np.empty(len(strings.spans), np.int32)
        self._look_up(strings, groups, ids, 0, False)
        return ids

    def add(self, strings: Strings, groups: Ints = FIRST_GROUP) -> Ints:
        """Like `find`, but new strings get new ids."""
        ids = np.empty(len(strings.spans), np.int32)
        done = 0
        while (done := self._look_up(strings, groups, ids, done, True)) < len(ids):
            start, end = strings.spans[done]
            self._make_room(end - start)
        return ids

    def absorb(self, other: "Vocabulary") -> Ints:
        """Add all of another's strings. Returns our id for each of its, and UNKNOWN at -1."""
        return np.append(self.add(other.strings(), other.groups[: other.size]), np.int32(UNKNOWN))

    def strings(self, ids: Ints | None = None) -> Strings:
        """The strings with these ids, or all of them."""
        if ids is None:
            return Strings.from_offsets(self._text, self._offsets[: self.size + 1])
        spans = np.empty((len(ids), 2), np.int64)
        spans[:, 0], spans[:, 1] = self._offsets.take(ids), self._offsets[1:].take(ids)
        return Strings(frozen(self._text), spans)

    def texts(self, ids: Ints) -> list[str]:
        """The same as Python strings."""
        return self.strings(ids).to_list()

    def _look_up(self, strings: Strings, groups: Ints, ids: Ints, first: int, add: bool) -> int:
        done, self.size = _look_up(
            strings.data, strings.spans, groups, ids, first, add,
            np.empty(4 * _BATCH, np.uint64),
            self._slots, self._keys, self._text, self._offsets, self.groups, self.size, self._seed,
        )  # fmt: skip
        return done

    def _make_room(self, length: int) -> None:
        self._text = grown(self._text, self._offsets[self.size] + length + 16)
        if self.size == len(self.groups):
            capacity = self.size * (4 if self.size < 1 << 16 else 2)
            self.groups = grown(self.groups, capacity)
            self._offsets = grown(self._offsets, capacity + 1)
            self._keys = grown(self._keys, capacity)
            # Kept sparse, since each collision costs a mispredicted branch.
            self._slots = np.zeros(capacity * (8 if capacity <= 1 << 14 else 4), np.int32)
            _fill_slots(self._keys[: self.size], self._slots, self._seed)


@inline
def _hash(head: Any, tail: Any, shape: Any, seed: int) -> Any:
    bits = folded_product(head ^ np.uint64(seed * seed), tail + shape * np.uint64(seed))
    return bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)


@lean_kernel
def _look_up(
    data: Bytes, spans: Ints, groups: Ints, ids: Ints, first: int, add: bool, asked: Array,
    slots: Ints, keys: Array, text: Bytes, offsets: Ints, own_groups: Ints, size: int, seed: int,
) -> tuple[int, int]:  # fmt: skip
    """Fill `ids` from `first` on. Stops early when out of room; returns where, and the size.

    A key is three numbers: a string's first 16 bytes, and its length with its group. A longer
    string has the rest hashed in, and a match is confirmed on the text. Keys are made a batch ahead
    of their use, while their slots travel into cache.
    """
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    mask, step = np.uint64(len(slots) - 1), np.uint64(len(groups) > 1)
    edges: Any = spans.flat
    held: Any = keys.flat
    for batch in range(first, len(ids), _BATCH):
        some = range(np.uint64(batch), np.uint64(min(batch + _BATCH, len(ids))))
        b = np.uint64(0)
        for i in some:
            start, end = edges[two * i], edges[two * i + one]
            length, head, tail = end - start, np.uint64(0), np.uint64(0)
            if 0 <= start <= len(data) - 16:
                kept = np.uint64(2 * min(length, 16))
                head = load_eight_bytes(data, start) & _KEPT[kept]
                tail = load_eight_bytes(data, start + 8) & _KEPT[kept + one]
            else:
                at = end
                while at > start:
                    at -= 1
                    tail = tail << np.uint64(8) | head >> np.uint64(56)
                    head = head << np.uint64(8) | np.uint64(data[at])
            at = start + 16
            while at < end:
                tail += _hash(load_eight_bytes(data, min(at, end - 8)), tail, one, seed)
                at += 8
            shape = np.uint64(length << 28 | groups[i * step])
            slot = _hash(head, tail, shape, seed) & mask
            prefetch(slots, slot)
            asked[b], asked[b + one], asked[b + two], asked[b + three] = head, tail, shape, slot
            b += four
        for later in range(three, b if size > 4096 else three, four):
            prefetch(keys, 3 * np.int64(slots[asked[later]]) - 2)
        b = np.uint64(0)
        for i in some:
            head, tail, shape, slot = asked[b], asked[b + one], asked[b + two], asked[b + three]
            length, b = int(np.int64(shape >> np.uint64(28))), b + four
            while slots[slot]:
                own = np.uint64(slots[slot] - 1)
                differ = held[three * own] ^ head | held[three * own + one] ^ tail
                differ |= held[three * own + two] ^ shape
                at = 8
                while length > 16 and at < length and not differ:
                    at = min(at, length - 8)
                    differ = load_eight_bytes(data, edges[two * i] + at)
                    differ ^= load_eight_bytes(text, offsets[own] + at)
                    at += 8
                if not differ:
                    break
                slot = (slot + one) & mask
            if not slots[slot] and add and length:
                end = offsets[size]
                if size == len(own_groups) or end + length + 16 > len(text):
                    return int(np.int64(i)), size
                store_eight_bytes(text, end, head)
                store_eight_bytes(text, end + 8, tail)
                at = 8
                while length > 16 and at < length:
                    at = min(at, length - 8)
                    store_eight_bytes(text, end + at, load_eight_bytes(data, edges[two * i] + at))
                    at += 8
                offsets[size + 1], own_groups[size] = end + length, groups[i * step]
                keys[size, 0], keys[size, 1], keys[size, 2] = head, tail, shape
                size += 1
                slots[slot] = size
            ids[i] = slots[slot] - 1
    return len(ids), size


@lean_kernel
def _fill_slots(keys: Array, slots: Ints, seed: int) -> None:
    mask = np.uint64(len(slots) - 1)
    for own in range(len(keys)):
        slot = _hash(keys[own, 0], keys[own, 1], keys[own, 2], seed) & mask
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = own + 1


def first_sightings(values: Array) -> tuple[Ints, Ints]:
    """For 8-byte values: a code for each, in order of first sight, and each code's first row."""
    codes, first = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
    bits, n_slots = frozen(np.ascontiguousarray(values).view(np.uint64)), 1024
    while (
        n := _code_bits(
            bits, np.zeros(n_slots, np.int32), np.empty(n_slots, np.uint64), codes, first, _SEED
        )
    ) < 0:
        n_slots *= 16
    return codes, first[:n]


@lean_kernel
def _code_bits(bits: Array, slots: Ints, held: Array, codes: Ints, first: Ints, seed: int) -> int:
    """Returns the number of distinct values, or -1 if there are too many for the slots."""
    mask, size = np.uint64(len(slots) - 1), 0
    for row in range(len(bits)):
        slot = _hash(bits[row], np.uint64(0), np.uint64(1), seed) & mask
        while slots[slot] and held[slot] != bits[row]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if size > len(slots) // (16 if len(slots) < len(bits) else 2):
                return -1
            first[size], held[slot] = row, bits[row]
            size += 1
            slots[slot] = size
        codes[row] = slots[slot] - 1
    return size
