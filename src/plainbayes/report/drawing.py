"""Paths and ticks for the templates.

A plot is a square of SIDE units that the page stretches to fit. Its text is HTML, placed by
percentage, so that it keeps its size on a phone.
"""

import math
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.base.arrays import Floats, Ints
from plainbayes.report.profiles import Curve

SIDE = 950  # a whole number of units between a curve's points
_REACHES = (1.25, 2, 5, 10, 20, 100, 1000)  # the factors that an axis of evidence may reach
_SHADES = np.log([1.25, 2, 5, 20])  # where each darker shade begins


class Tick(NamedTuple):
    """`at` is a percentage of the axis."""

    at: float
    text: str


def through(points: ArrayLike) -> str:
    """A path through points of the unit square, with none that lies straight between two others.

    >>> through([(0, 0), (0.5, 0), (1, 0), (1, 1)])
    'M0 950l950 0 0-950'
    """
    x, y = np.transpose(points).clip(0, 1)
    corners = np.rint(SIDE * np.column_stack([x, 1 - y])).astype(int)
    is_turn = np.diff(corners, 2, axis=0).any(axis=1)
    moves = np.diff(corners[[True, *is_turn, True]], axis=0)
    path = " ".join(map(str, moves.ravel().tolist())).replace(" -", "-")
    return f"M{corners[0, 0]} {corners[0, 1]}l{path}"


def _graph(heights: Floats) -> Floats:
    """Points at these heights, evenly spaced across the square."""
    return np.column_stack([np.linspace(0, 1, len(heights)), heights])


def distributions(curve: Curve) -> list[str]:
    """An outline for each class. One narrow spike is cut off rather than flatten the others."""
    peaks = curve.shares.max(axis=0)
    top = 1.05 * min(peaks.max(), 5 * np.median(peaks)) or 1
    return [through(np.vstack([(0, 0), _graph(shares / top), (1, 0)])) for shares in curve.shares.T]


def evidence(curve: Curve) -> tuple[list[str], list[Tick]]:
    """A line for each class, and the ticks of their logarithmic axis."""
    largest = np.abs(curve.log_factors).max()
    reach = next((r for r in _REACHES if largest <= math.log(r)), _REACHES[-1])
    heights = curve.log_factors / math.log(reach)
    low = f"{'≤' if heights.min() < -1 else '×'}{1 / reach:.2g}"
    high = f"{'≥' if heights.max() > 1 else '×'}{reach:,}"
    ticks = [Tick(0, low), Tick(50, "×1"), Tick(100, high)]
    return [through(_graph(0.5 + line / 2)) for line in heights.T], ticks


def shade(log_factors: Floats) -> Ints:
    """From -4, strongly against, to 4, strongly for; of one factor or of an array."""
    return np.copysign(_SHADES.searchsorted(np.abs(log_factors)), log_factors).astype(int)


def by_median(curve: Curve) -> tuple[list[int], Curve]:
    """The classes from the lowest values to the highest, and the curve in that order."""
    order = _quantiles(curve, 0.5).argsort(stable=True)
    return order.tolist(), curve._replace(
        shares=curve.shares[:, order], log_factors=curve.log_factors[:, order]
    )


def strips(curve: Curve) -> dict[int, str]:
    """For many classes, a path for each shade. A class has one unit of height, a value of width."""
    paths = defaultdict[int, str](str)
    for row, shades in enumerate(shade(curve.log_factors.T).tolist()):
        stop = 0
        for darkness, run in groupby(shades):
            start, stop = stop, stop + len([*run])
            if darkness:
                paths[darkness] += f"M{start} {row}H{stop}"
    return paths


def spans(curve: Curve, outside: float) -> str:
    """On `strips`, a line over each class's rows, but for the share `outside` at each end."""
    ends = zip(_quantiles(curve, outside), _quantiles(curve, 1 - outside), strict=True)
    return "".join(f"M{start} {row}H{stop + 1}" for row, (start, stop) in enumerate(ends))


def _quantiles(curve: Curve, share: float) -> Ints:
    """For each class, the position of the value that has this share of its rows below it."""
    below = curve.shares.cumsum(axis=0)
    return (below < share * below[-1]).sum(axis=0)


def is_to_scale(curve: Curve) -> bool:
    """Whether equal distances along the axis are equal differences."""
    gaps = np.diff(curve.values)
    return curve.cuts is None and bool(np.ptp(gaps) <= 0.01 * gaps.mean())


def value_ticks(curve: Curve) -> list[Tick]:
    """Round values along a curve's axis, with room between them."""
    values, places = curve.values, np.linspace(0, 100, len(curve.values))
    span = float(values[-1] - values[0])
    if not span > 0:
        return [Tick(50, _written(values[0]))]
    if curve.is_time:
        at = np.array([12, 50, 88])
        times = np.interp(at, places, values).astype("datetime64[s]")
        texts = np.datetime_as_string(times, "D" if span > 4 * 86400 else "m").tolist()
        return [Tick(a, text.replace("T", " ")) for a, text in zip(at, texts, strict=True)]
    if curve.cuts is not None:
        return _spaced(_cut_ticks(curve.cuts))
    if is_to_scale(curve):
        size = 10.0 ** math.floor(math.log10(span / 7))
        step = next(size * k for k in (1, 2, 5, 10) if span / (size * k) <= 7.001)
        step = max(step, 1) if (values % 1 == 0).all() else step
        chosen = step * np.arange(math.ceil(values[0] / step), math.floor(values[-1] / step) + 1.0)
        if any(len(_written(value)) > 9 for value in chosen):  # there is room for just two
            chosen = size * np.round(np.interp([22, 78], places, values) / size)
    else:
        near = np.interp(np.linspace(4, 96, 9), places, values)
        sizes = 10.0 ** np.floor(np.log10(np.clip(np.gradient(near), 1e-300, near)))
        chosen = np.round(near / sizes) * sizes
    chosen = chosen[(values[0] <= chosen) & (chosen <= values[-1])]
    return _spaced([Tick(float(np.interp(v, values, places)), _written(v)) for v in chosen])


def _cut_ticks(cuts: Floats) -> list[Tick]:
    """The outer bins have no far edge, so a wide one is named instead."""
    (first, low), (last, high) = cuts[0], cuts[-1]
    ticks = [Tick(100 * place, _written(cut)) for place, cut in cuts if 0.04 < place < 0.96]
    if first > 0.1:
        ticks[:1] = [Tick(50 * first, f"≤ {_written(low)}")]
    if last < 0.9:
        ticks[-1:] = [Tick(50 + 50 * last, f"> {_written(high)}")]
    return ticks


def _spaced(candidates: list[Tick]) -> list[Tick]:
    ticks: list[Tick] = []
    for at, text in candidates:
        if 50 - abs(at - 50) < 1.3 * len(text) - 5:  # it would hang over the edge
            continue
        if not ticks or at - ticks[-1].at > 5 + 1.4 * (len(text) + len(ticks[-1].text)):
            ticks.append(Tick(round(float(at), 1), text))
    return ticks


def _written(value: float) -> str:
    return f"{value + 0.0:,.12g}" if abs(value) >= 1e4 else f"{value + 0.0:.10g}"
