"""Names for the arrays that pass between layers, and the habits they share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bytes: TypeAlias = NDArray[np.uint8]


def frozen(array: Array) -> Array:
    """A read-only view. Users' arrays come both ways, and numba would compile for each."""
    view = array.view()
    view.setflags(write=False)
    return view


def grown(array: Array, length: int) -> Array:
    """`array` with room for `length` rows, padded with zeros. Doubling keeps growth linear."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


# For kernels' optional arguments: no values at all, and a 1 that stands for every row or key.
NOTHING, ONES = np.zeros(0), frozen(np.ones(1))
