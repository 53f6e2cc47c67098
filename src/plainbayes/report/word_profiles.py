"""Profiles of text, and of columns of counts."""

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.explaining.telling_words import has_pieces, word_evidence
from plainbayes.families.family import Fitted
from plainbayes.families.inputs import Counted, Document
from plainbayes.families.terms import exact_logs
from plainbayes.report.profile import MOST_WORDS, Classes, Word, Words, commonest
from plainbayes.tables.scaled import Scaled, damping
from plainbayes.words.cut import GAP

_MOST_CANDIDATES = 20_000  # a rarer word is seldom of use to a reader


def words(own: Counted | Document, fitted: Fitted, classes: Classes) -> Words:
    """The view of a whole bag."""
    tally, table, shown = fitted.tally, fitted.table, classes.shown
    cells, bias = tally.cells, getattr(table, "bias", None)
    keys = np.intersect1d(own.keys, cells.live_keys(), assume_unique=True)
    scale, meaning = 1.0, "each time it occurs" if bias is None else "by being present"
    if isinstance(table, Scaled):
        usual = cells.totals.sum() / max(tally.documents.sum(), 1e-300)
        scale = float(damping(usual, usual, table.power, table.caution))
        meaning = "in a document of usual length"

    def logs(some: Ints) -> Floats:
        if isinstance(own, Document):
            return word_evidence(fitted, own.cut, tally.vocabulary.strings(some)) * scale
        return exact_logs(table, lambda twin: twin.evidence(some)) * scale

    def names(some: Ints) -> list[str]:
        if isinstance(own, Document):
            return own.texts(some)
        return [str(own.columns[at]) for at in np.searchsorted(own.keys, some)]

    most = min(_MOST_CANDIDATES, 4_000_000 // len(classes.weights))
    some = keys[commonest(cells.key_totals(keys), most)]
    if isinstance(own, Document) and has_pieces(own.cut):
        some = some[np.array([GAP not in text for text in own.texts(some)], bool)]
    factors, times = classes.log_factors(logs(some)), cells.dense(some)[:, shown]
    worth = factors.clip(0, 8) * np.log1p(times) * (factors > 1e-9)
    by_class = []
    for place in range(len(shown)):
        best = commonest(worth[:, place], MOST_WORDS)
        found = map(Word, names(some[best]), times[best, place], factors[best, place])
        by_class.append(sorted(found, key=lambda word: -word.log_factor))
    return Words(by_class, len(keys), "word" if isinstance(own, Document) else "column", meaning)
