"""Rows that are all of one class, which the user names with --label."""

from dataclasses import replace
from functools import partial

import polars as pl

from plainbayes.files.cells import Cells, OpenFile, Piece
from plainbayes.files.names import Wanted, matched
from plainbayes.files.plain_text import LABEL


def without_target(wanted: Wanted) -> Wanted:
    """The file need not have a label column."""
    names = [name for name in wanted.names if name != wanted.target]
    return replace(wanted, names=names, target=None)


def with_label(opened: OpenFile, wanted: Wanted, label: str) -> OpenFile:
    """The label takes the place of any that the file has."""
    target = wanted.target or opened.label or LABEL
    own = opened.label or matched([target], opened.columns, opened.name).get(target)
    if own and not opened.label:
        opened.remarks.append(f"Took every row of {opened.name} for {label!r}, whatever its {own}.")
    relabelled, pieces = partial(_relabelled, own or target, target, label), opened.pieces
    return replace(
        opened,
        columns=[*(name for name in opened.columns if name not in (own, target)), target],
        pieces=lambda: (Piece(partial(relabelled, piece), piece.done) for piece in pieces()),
        label=target,
    )


def _relabelled(own: str, target: str, label: str, piece: Piece) -> Cells:
    cells = piece.read()
    labels = pl.repeat(label, cells.places.height, eager=True).alias(target)
    others = [column for column in cells.table if column.name not in (own, target)]
    return replace(cells, table=pl.DataFrame([*others, labels]))
