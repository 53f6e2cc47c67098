"""The terms of a tuned model's explanation: a contribution for each column, and each word."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.adapting import shares
from plainbayes.base.arrays import Floats
from plainbayes.explaining.contributions import ReadPart, Runs, Splitter
from plainbayes.explaining.telling_words import by_whole_words
from plainbayes.families.family import first_value
from plainbayes.families.terms import MISSING, Term, value_text
from plainbayes.families.text import Text
from plainbayes.model.model import Model
from plainbayes.model.partial_rows import given_columns
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Sliding
from plainbayes.values.frame import Frame
from plainbayes.values.single import level_text

AVERAGE = "an average row"
_MOST_PARTNERS = 3


def tuned_terms(model: Model, frames: list[Frame], log_prior: Floats, scores: Floats) -> list[Term]:
    """They lead from `log_prior` to `scores`. `frames` has each part's columns of one row, read.

    Contributions are measured from the average row, so one term leads from the prior to that.
    """
    splitter = Splitter(model, frames)
    each = np.zeros((1, *splitter.centres.shape))
    speaks = np.empty(each.shape[:2], bool)
    every, terms = splitter.fill(slice(0, 1), each, speaks), []
    corrections, kept = model.corrections, _kept(model, splitter, every)
    for number, (part, runs) in enumerate(zip(splitter.parts, every, strict=True)):
        if isinstance(part.family, Text):
            scale = kept[number] * (corrections.scale if corrections else 1)
            words = part.family.terms(part.frame, part.fitted)
            words = [replace(word, log_evidence=scale * word.log_evidence) for word in words]
            words = _corrected(words, model, number, part.frame) if corrections else words
            terms += by_whole_words(words, part)
            continue
        notes = _partners(part, runs[0][1])
        for j, (name, place) in enumerate(zip(part.fitted.names, part.places, strict=True)):
            value = own if value_text(own := first_value(part.frame, j)) else None
            if speaks[0, place]:
                shown = MISSING if value is None else value
                terms.append(Term((name,), shown, each[0, place], note=notes.get(j, "")))
            else:
                note = _silence(model, name, value)
                terms.append(Term((name,), value, np.zeros(len(scores)), note=note))
    rest = np.subtract(scores, log_prior, np.zeros(len(scores)), where=np.isfinite(log_prior))
    rest -= sum(term.log_evidence for term in terms)
    return terms + [Term((), AVERAGE, rest)] * bool(np.abs(rest).max() > 1e-12)


def _corrected(terms: list[Term], model: Model, group: int, frame: Frame) -> list[Term]:
    """A text's terms with the corrections' evidence, which may be for words not yet tallied."""
    corrections = model.corrections
    assert corrections
    _, ids, logs = shares.by_word(corrections, model.fitted(), group, frame, slice(0, 1))
    words, names = corrections.vocabulary.texts(ids), tuple(frame.names)
    places = [(names, word) for word in words]
    if len(names) > 1:  # a sparse matrix
        places = [((names[int(word)],), "present") for word in words]
    added, corrected = dict(zip(places, logs, strict=True)), []
    for term in terms:
        if isinstance(term.value, list):  # the words never seen
            unknown = [word for word in term.value if word not in words]
            corrected += [replace(term, value=unknown)] * bool(unknown)
        else:
            more = added.pop((term.columns, term.value), 0)
            corrected.append(replace(term, log_evidence=term.log_evidence + more))
    return corrected + [Term(*place, more, count=1) for place, more in added.items()]


def _kept(model: Model, splitter: Splitter, every: list[Runs]) -> list[float]:
    """For each part that is a text, how much of its evidence counts beside the columns given."""
    tables = [part.fitted.table for part in splitter.parts]
    if not (partial_rows := model.settings.partial_rows):
        return [1.0] * len(tables)
    given = given_columns([*zip(tables, every, strict=True)])
    kept = 1 + partial_rows.slides(given) * (partial_rows.weights(given)[:, 0] - 1)
    ends = np.cumsum([len(p.places) * isinstance(p.fitted.table, Sliding) for p in splitter.parts])
    return kept[ends - 1].tolist()


def _partners(part: ReadPart, block: Any) -> dict[int, str]:
    """Such as "with age", for each column whose evidence is mostly that of one combination."""
    table, names = part.fitted.table, part.fitted.names
    if not isinstance(table, Lookup) or table.owners is None:
        return {}
    sizes = np.ptp(table.terms(block), axis=1) / np.maximum([*map(len, table.owners)], 1)
    whole = np.zeros(len(names))
    for size, owners in zip(sizes, table.owners, strict=True):
        whole[list(owners)] += size
    return {
        j: "with " + ", ".join(str(names[k]) for k in owners if k != j)
        for size, owners in zip(sizes, table.owners, strict=True)
        for j in (owners if 1 < len(owners) <= _MOST_PARTNERS + 1 else ())
        if 2 * size > whole[j]
    }


def _silence(model: Model, name: Hashable, value: Any) -> str:
    """Why a column gave no evidence."""
    if value is None:
        return "missing"
    levels = model.known.levels.get(name)
    return "never seen" if levels and str(level_text(value, name, 0)) not in levels else "no weight"
