"""Rows in a form in which any two can be compared, whatever their columns hold."""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.base.threads import blocks
from plainbayes.compiling import lean_kernel
from plainbayes.model.schema import Schema
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.values.numbers import refuse_huge
from plainbayes.words.cut import Cut
from plainbayes.words.documents import tokens_of

MOST_TRAITS = 48  # enough to tell any two rows apart, and few enough to multiply their chances
_WORD_BUCKETS, _DOCUMENTS_AT_ONCE = 24, 2000


class Trait(NamedTuple):
    """A value for each row. If they are floats, close ones are alike; hashes are equal or not."""

    values: Array
    name: object = None  # of the column, if the trait is all of one
    is_date: bool = False


def row_traits(frame: Frame, schema: Schema) -> tuple[list[Trait], Array]:
    """The traits of the columns in use, and a hash of each whole row."""
    traits, hashes = list[Trait](), np.zeros(frame.n_rows, np.uint64)
    for (family, names), columns in zip(schema.groups, schema.select(frame), strict=True):
        if isinstance(columns, SparseFrame):
            matrix = columns.canonical.sorted_indices()
            matrix.eliminate_zeros()
            cells = mixed(matrix.indices.astype(np.uint64)) + _bits(matrix.data.astype(np.float64))
            sketch = _sketch(matrix.indptr.astype(np.int64), mixed(cells))
            traits += map(Trait, sketch[1:])
            hashes = mixed(hashes + sketch[0])
            continue
        for position, kind in enumerate(family.column_kinds(len(names))):
            column = columns.column(position)
            if kind == "text":
                whole, *buckets = _document_sketch(column)
                traits += map(Trait, buckets)
            else:
                whole = _values(column, kind)
                traits.append(Trait(whole, names[position], kind == "date"))
            hashes = mixed(hashes + _bits(whole))
    return traits, hashes


def level_hashes(column: Column) -> Array:
    """A hash of each row's value; 0 where it is missing."""
    texts, which = column.levels(slice(0, len(column)))
    hashes = texts.fingerprints() * (texts.spans[:, 1] > texts.spans[:, 0])
    return hashes if which is None else hashes.take(which)


def seconds(column: Column) -> Array:
    """Each date as a number; NaN where it is missing."""
    dates = column.dates(slice(0, len(column)))
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))


def mixed(bits: Array) -> Array:
    """A 64-bit scramble."""
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> np.uint64(29)


def _values(column: Column, kind: str) -> Array:
    if kind == "level":
        return level_hashes(column)
    values = seconds(column) if kind == "date" else np.asarray(column.numbers(), np.float64)
    refuse_huge(values[:, None], [column.name], 0)
    return np.fmin(values + 0.0, np.inf)  # one zero, and infinity for what is missing


def _bits(values: Array) -> Array:
    return values.view(np.uint64)


def _document_sketch(column: Column) -> Array:
    pieces = []
    for rows in blocks(len(column), _DOCUMENTS_AT_ONCE):
        tokens = tokens_of(column, rows, Cut(punctuation=True))[0]
        pieces.append(_sketch(tokens.bounds, mixed(tokens.strings.fingerprints())))
    return np.hstack(pieces)


def _sketch(bounds: Ints, words: Array) -> Array:
    """(1 + buckets, rows): a hash of each row's words, and its highest word in each bucket.

    Two rows agree in a bucket about as often as they share their words (Broder's MinHash).
    """
    sketch = np.zeros((1 + _WORD_BUCKETS, len(bounds) - 1), np.uint64)
    _fill_sketch(bounds, words, sketch)
    return sketch


@lean_kernel
def _fill_sketch(bounds: Ints, words: Array, sketch: Array) -> None:
    for row in range(len(bounds) - 1):
        for word in words[bounds[row] : bounds[row + 1]]:
            bucket = np.uint64(1) + word % np.uint64(_WORD_BUCKETS)
            sketch[0, row] = sketch[0, row] * np.uint64(0x100000001B3) + word
            sketch[bucket, row] = max(sketch[bucket, row], word)
