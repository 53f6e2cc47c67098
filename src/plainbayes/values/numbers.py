"""Numeric columns as tiles: a few rows at a time, in float64, small enough to stay in cache."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.base.threads import blocks
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError
from plainbayes.machine import LANES, load_across, load_address, store_lanes

LARGEST = 1e100  # so that sums of squares stay finite
_TILE_CELLS = 1 << 17
_GATHERED = [np.dtype(name) for name in ("f8", "f4", "i8", "i4", "i2", "i1", "u1", "?")]


class Numbers:
    """Hands out C-ordered, read-only tiles, copying only where the source is not one already."""

    def __init__(self, names: Sequence[Hashable], source: Any) -> None:
        """`source` is a 2-D array, a CSR matrix, or a list of 1-D arrays."""
        self.names, self._layout = names, None
        if isinstance(source, np.ndarray) and _is_by_column(source):
            self._layout = np.empty((source.shape[1], 3), np.int64)
            self._layout[:, 0] = source.ctypes.data + source.strides[1] * np.arange(source.shape[1])
            self._layout[:, 1:] = source.strides[0], _GATHERED.index(source.dtype)
        elif isinstance(source, list):
            source = [c if c.dtype in _GATHERED else c.astype(np.float64) for c in source]
            layout = [(c.ctypes.data, c.strides[0], _GATHERED.index(c.dtype)) for c in source]
            self._layout = np.array(layout, np.int64).reshape(-1, 3)
        self._source = source  # also keeps alive the memory that the layout points to

    def tiles(self, rows: slice, keep: type = np.float64) -> Iterator[tuple[slice, Floats]]:
        """(which rows, their values). A tile is valid only until the next is asked for.

        A matrix of the type `keep` is left in that type.
        """
        source, width = self._source, len(self.names)
        fewest = 64 if self._layout is not None else 16 if width <= _TILE_CELLS else 1
        cells = _TILE_CELLS if self._layout is None else _TILE_CELLS // 2  # beside their source
        size = max(cells // width // 4 * 4, fewest)  # kernels take four rows at a time
        scratch = None
        tile: Array
        for part in blocks(rows.stop, size, rows.start):
            start = part.start
            if self._layout is not None:
                scratch = np.empty((part.stop - start, width)) if scratch is None else scratch
                tile = scratch[: part.stop - start]
                _gather(self._layout, start, tile)
            elif isinstance(source, np.ndarray):
                dtype = keep if source.dtype == keep else np.float64
                tile = np.ascontiguousarray(source[part], dtype)
            else:
                tile = source[part].toarray().astype(np.float64, copy=False)
            yield part, frozen(tile)


def _is_by_column(matrix: Array) -> bool:
    """Whether it is worth gathering, as NumPy's own change of order is slow."""
    down, across = matrix.strides
    return abs(down) < abs(across) and len(matrix) > 1000 and matrix.dtype in _GATHERED


def refuse_cells(
    wrong: Array, tile: Floats, names: Sequence[Hashable], first_row: int, problem: str
) -> None:
    """Raise for the first cell of a tile that is marked `wrong`, if there is one."""
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise CellError(names[column], first_row + row, f"{tile[row, column]:g} {problem}")


def refuse_huge(tile: Floats, names: Sequence[Hashable], first_row: int) -> None:
    """Raise if a tile holds an infinite number, or one too large to work with."""
    problem = f"is infinite or too large; the limit is {LARGEST:g}."
    refuse_cells(np.abs(tile) > np.float64(LARGEST), tile, names, first_row, problem)


@lean_kernel
def all_within(values: Array, least: float, most: float) -> bool:
    """Whether every value is present and in this range."""
    wrong = 0
    for i in range(len(values)):
        wrong += not ((values[i] >= least) & (values[i] <= most))
    return wrong == 0


@lean_kernel
def _gather(layout: Ints, first_row: int, tile: Floats) -> None:
    """Fill a tile from columns given as (address, stride, position in _GATHERED).

    Addresses let one compiled loop serve any number of columns in any mixture of types.
    """
    width, whole, done = len(layout), len(tile) // LANES * LANES, 0
    for column in range(width):
        stride, dtype = layout[column, 1], layout[column, 2]
        start, plain = layout[column, 0] + first_row * stride, 0
        for next_one in range(column, min(column + LANES, width) if column >= done else 0):
            plain += layout[next_one, 1] == 8 and layout[next_one, 2] == 0
        if plain == LANES:  # four columns of floats, four rows at a time
            b, c = layout[column + 1, 0] + 8 * first_row, layout[column + 2, 0] + 8 * first_row
            d, done = layout[column + 3, 0] + 8 * first_row, column + LANES
            for top in range(0, whole, LANES):
                rows = load_across(start + 8 * top, b + 8 * top, c + 8 * top, d + 8 * top)
                for row in range(LANES):
                    store_lanes(tile, (top + row) * width + column, rows[row])
        for row in range(whole if column < done else 0, len(tile)):
            address = start + row * stride
            if dtype == 0:
                tile[row, column] = load_address(address, np.float64)
            elif dtype == 1:
                tile[row, column] = load_address(address, np.float32)
            elif dtype == 2:
                tile[row, column] = load_address(address, np.int64)
            elif dtype == 3:
                tile[row, column] = load_address(address, np.int32)
            elif dtype == 4:
                tile[row, column] = load_address(address, np.int16)
            elif dtype == 5:
                tile[row, column] = load_address(address, np.int8)
            else:
                tile[row, column] = load_address(address, np.uint8)
