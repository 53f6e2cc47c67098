"""Saved records come back as they were, and nothing else is let in."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from plainbayes.base.arrays import Floats, Ints
from plainbayes.base.codec import (
    NAN_ALLOWED,
    InOrder,
    Key,
    Shape,
    Within,
    decode,
    encode,
)


class Cut(NamedTuple):
    side: Literal["left", "right"]
    at: tuple[float, ...] = ()


@dataclass
class Span(InOrder):
    ends: tuple[int, float]


@dataclass
class Word:
    text: str

    def to_saved(self):
        return list(self.text)

    @classmethod
    def from_saved(cls, saved: list[str]):
        return cls("".join(saved))


@dataclass
class Design:
    cuts: Annotated[Sequence[Cut], Key("readings"), Shape("cuts")]
    weights: Annotated[Sequence[float], Shape("cuts"), Within(0, 10)]
    columns: Mapping[Hashable, Span] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    seen: frozenset[int] = frozenset()
    size: int | list[str] = 0
    word: Word | None = None


@dataclass
class Arrays:
    keys: Annotated[NDArray[np.int32], Shape("keys"), Within(0, "classes")]
    sums: Annotated[Floats, Shape("keys", 2)]
    scores: Annotated[Floats | None, NAN_ALLOWED, Within(-5, 5)] = None
    owners: Ints | None = None


DESIGN = Design(
    (Cut("left", (1.5,)),),
    (2.0,),
    {("a", 1): Span((1, 2.5))},
    {"b": 3},
    frozenset({2, 1}),
    ["c"],
    Word("hi"),
)
SAVED = {
    "readings": [["left", [1.5]]],
    "weights": [2.0],
    "columns": [[["a", 1], [[1, 2.5]]]],
    "counts": {"b": 3},
    "seen": [1, 2],
    "size": ["c"],
    "word": ["h", "i"],
}
ARRAYS = {"keys": np.array([0, 2], np.int32), "sums": np.ones((2, 2))}


def test_a_record_is_saved_as_its_annotations_say_and_comes_back_equal():
    assert encode(DESIGN) == SAVED
    assert decode(Design, json.loads(json.dumps(SAVED))) == DESIGN


def test_absent_fields_take_their_defaults():
    design = decode(Design, {"readings": [["right"]], "weights": [1]})
    assert design == Design((Cut("right"),), (1.0,))


@pytest.mark.parametrize(
    "damage",
    [
        {"readings": [["up"]]},
        {"readings": [["left", [float("nan")]]]},
        {"readings": [["left", [], 3]]},
        {"weights": [1, 2]},
        {"weights": [10]},
        {"weights": ["1"]},
        {"columns": [[{}, [[1, 2]]]]},
        {"counts": {"b": 1.5}},
        {"size": "c"},
        {"word": [1]},
    ],
)
def test_a_value_that_is_not_as_declared_is_refused(damage):
    with pytest.raises(ValueError, match="bad "):
        decode(Design, SAVED | damage)


def test_arrays_may_widen_and_may_hold_nan_where_that_is_declared():
    saved = ARRAYS | {"scores": np.array([np.nan, 1], np.float32), "owners": np.array([7])}
    assert decode(Arrays, saved, classes=3).scores.dtype == np.float64


@pytest.mark.parametrize(
    "damage",
    [
        {"keys": np.array([0, 3], np.int32)},
        {"keys": np.array([0, -1], np.int32)},
        {"keys": np.array([0, 1], np.int64)},
        {"keys": [0, 1]},
        {"sums": np.ones((3, 2))},
        {"sums": np.ones(4)},
        {"sums": np.full((2, 2), np.nan)},
        {"scores": np.array([np.inf])},
        {"scores": np.array([6.0])},
        {"owners": np.ones(2)},
    ],
)
def test_an_array_that_is_not_as_declared_is_refused(damage):
    with pytest.raises(ValueError, match=f"bad {next(iter(damage))}"):
        decode(Arrays, ARRAYS | damage, classes=3)
