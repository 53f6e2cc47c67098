"""Runs of three words that are commoner than their pairs foretell, such as "a piece of"."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from plainbayes.base.arrays import Bytes, Ints
from plainbayes.base.codec import require
from plainbayes.spelling.word_pairs import STEP


class WordTriples(NamedTuple):
    """Each run's further lift, in `STEP`s, by the rising checksums of the runs.

    One other run in a few thousand shares a checksum. That matters less than the room it saves.
    """

    keys: Ints = np.empty(0, np.int32)
    lifts: Bytes = np.empty(0, np.uint8)

    @classmethod
    def from_lifts(cls, lifts: Mapping[tuple[str, str, str], float]) -> Self:
        keys, kept = np.unique(np.array([*map(_key, lifts)], np.int32), return_index=True)
        steps = np.round(np.array([*lifts.values()])[kept] / STEP)
        return cls(keys, steps.clip(0, 255).astype(np.uint8))

    def lift(self, words: Sequence[str]) -> float:
        """The sum, in logs, over each three in a row.

        >>> triples = WordTriples.from_lifts({("a", "b", "c"): 2, ("b", "c", "d"): 0.5})
        >>> triples.lift("abcd"), triples.lift("abd")
        (2.5, 0.0)
        """
        keys, steps = self.keys.data, 0
        for run in filter(all, zip(words, words[1:], words[2:], strict=False)):
            at = bisect_left(keys, key := _key(run))
            if at < len(keys) and keys[at] == key:
                steps += self.lifts.item(at)
        return steps * STEP

    def checked(self) -> Self:
        require(self.keys.dtype == np.int32 and self.lifts.dtype == np.uint8, "triple")
        require(self.keys.shape == self.lifts.shape == (len(self.keys),), "triple")
        return self


def _key(run: Sequence[str]) -> int:
    return crc32(" ".join(run).encode()) - (1 << 31)
