"""Profiles of text, and of columns of counts."""

from collections.abc import Iterator

import numpy as np

from plainbayes.arrays import Floats, Ints
from plainbayes.families.family import Fitted
from plainbayes.families.multinomial import Multinomial
from plainbayes.families.terms import exact_logs
from plainbayes.families.text import Text
from plainbayes.report.profile import (
    MOST_WORDS,
    Classes,
    Profile,
    Word,
    Words,
    commonest,
    in_pieces,
)
from plainbayes.tables.scaled import damping
from plainbayes.tuned.text_family import TunedCounts, TunedText

_MOST_CANDIDATES = 20_000  # a rarer word is seldom of use to a reader


def words(family: Text | Multinomial, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for the whole bag. Its influence is that of an average document of each class."""
    tally, table, shown = fitted.tally, fitted.table, classes.shown
    cells, keys = tally.cells, tally.cells.live_keys()
    if isinstance(family, Multinomial):
        keys = keys[keys < len(fitted.names)]  # the others count missing values
    scale, meaning = 1.0, "each time it occurs"
    if isinstance(family, TunedText):
        usual = cells.totals.sum() / max(tally.documents.sum(), 1e-300)
        scale, meaning = float(damping(usual, family.power)), "in a document of usual length"
    elif table.bias is not None:
        meaning = "by being present"

    def logs(some: Ints) -> Floats:
        return exact_logs(table, lambda twin: twin.evidence(some)) * scale

    def names(some: Ints) -> list[str]:
        if isinstance(family, Multinomial):
            return [str(fitted.names[key]) for key in some]
        texts = tally.vocabulary.texts(some)
        return [str(fitted.names[int(t)]) for t in texts] if type(family) is TunedCounts else texts

    def telling() -> list[Ints]:
        if isinstance(family, TunedText):
            by_class = family.telling_words(fitted, MOST_WORDS)
            return [by_class[c] for c in shown]
        most = min(_MOST_CANDIDATES, 4_000_000 // len(classes.weights))
        some = keys[commonest(cells.key_totals(keys), most)]
        lifts = classes.log_factors(logs(some)).clip(0, 8)
        worth = lifts * np.log1p(cells.dense(some)[:, shown]) * (lifts > 1e-9)
        return [some[commonest(own, MOST_WORDS)] for own in worth.T]

    def view() -> Words:
        by_class = []
        for place, own in enumerate(telling()):
            factors = classes.log_factors(logs(own))[:, place].tolist()
            found = map(Word, names(own), cells.dense(own)[:, shown[place]].tolist(), factors)
            by_class.append(sorted(found, key=lambda word: -word.log_factor))
        return Words(by_class, len(keys), "word" if family.one_column_each else "column", meaning)

    average = np.zeros((len(shown), len(classes.weights)))
    for some in in_pieces(keys, len(classes.weights)):
        average += cells.dense(some)[:, shown].T @ logs(some).clip(-50, 50)
    average /= np.maximum(tally.documents[shown, None], 1e-300)
    if getattr(table, "bias", None) is not None:
        average += table.bias
    rows = tally.documents[shown]
    influence = classes.influence(average, rows * tally.documents.sum() / max(rows.sum(), 1e-300))
    yield Profile(fitted.names, family.name, influence, view)
