"""The corrections' evidence, split among the columns and words that it comes from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.adapting.corrections import Corrections
from plainbayes.adapting.row_keys import Keys
from plainbayes.adapting.steps import ROWS
from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.family import Fitted
from plainbayes.values.frame import Frame

_EARLIER_ROWS = 20
USUAL_TOKENS = 25  # of a document, to show its words' evidence by


class KeyEvidence(NamedTuple):
    """For each key of some rows that has any: its row, its id and its (classes,) evidence."""

    rows: Ints
    ids: Ints
    logs: Floats


def by_key(corrections: Corrections, keys: Keys) -> KeyEvidence:
    """In the order of the rows."""
    bounds, ids, amounts = corrections.bags(keys)
    rows, logs = (
        np.arange(len(bounds) - 1).repeat(np.diff(bounds)),
        corrections.evidence(ids, amounts),
    )
    kept = logs.any(axis=1)
    return KeyEvidence(rows[kept], ids[kept], logs[kept])


def by_word(
    corrections: Corrections, fitted: Sequence[Fitted], group: int, frame: Frame, rows: slice
) -> KeyEvidence:
    """Of one text, which is the group at this position."""
    lexicon = corrections.lexicons(fitted)[group]
    return by_key(corrections, corrections.reader.groups[group].words_of(frame, rows, lexicon))


def by_column(
    corrections: Corrections, fitted: Sequence[Fitted], frames: Sequence[Frame], rows: slice
) -> Floats:
    """(rows, columns, classes), from each group's columns."""
    reader, vocabulary = corrections.reader, corrections.vocabulary
    out = np.zeros((rows.stop - rows.start, len(reader.are_words), corrections.n_classes))
    # A sparse matrix's words are the positions of its columns.
    matrices = {g.columns[0]: g.columns for g in reader.groups if g.text and len(g.names) > 1}
    for keys in reader.of_rows(frames, rows, corrections.lexicons(fitted)):
        own, ids, logs = by_key(corrections, keys)
        columns = vocabulary.groups[ids]
        if keys.columns[0] in matrices:
            columns = matrices[keys.columns[0]][vocabulary.strings(ids).to_integers()]
        cells, flat = own * out.shape[1] + columns, out.reshape(-1, out.shape[2])
        for label in range(out.shape[2]):
            flat[:, label] += np.bincount(cells, logs[:, label], len(flat))
    return out


def centres(corrections: Corrections, n_rows: float) -> Floats:
    """(columns, classes): each column's mean evidence in the rows learned; 0 for a text."""
    reader = corrections.reader
    means = np.zeros((len(reader.are_words), corrections.n_classes))
    if reader.sizes.any():
        ids = corrections.live_keys()
        ids = ids[reader.sizes[corrections.vocabulary.groups[ids]] > 0]
        columns, weights = corrections.vocabulary.groups[ids], corrections.sums[ids, ROWS]
        # A few corrected rows cannot stand for all those that were learned before them.
        seen = np.bincount(columns, weights)[columns]
        shares = weights / (seen + np.clip(n_rows - seen, 0, _EARLIER_ROWS))
        np.add.at(means, columns, corrections.evidence(ids, shares * reader.sizes[columns]))
    return means


def strongest(corrections: Corrections, column: int, limit: int) -> tuple[list[str], Floats]:
    """The words or levels moved most, by size and frequency, and their evidence."""
    ids, reader = corrections.live_keys(column), corrections.reader
    amount = reader.sizes[column] or USUAL_TOKENS**-0.5
    logs = corrections.evidence(ids, np.full(len(ids), amount))
    worth = np.ptp(logs, axis=1) * np.log1p(corrections.sums[ids, ROWS])
    best = np.argsort(-worth, kind="stable")[: min(limit, np.count_nonzero(worth > 1e-9))]
    return corrections.vocabulary.texts(ids[best]), logs[best]
