"""One row's explanation: the very terms that its prediction adds up, value by value."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.explaining.calculation import Explanation as Explanation
from plainbayes.explaining.telling_words import by_whole_words
from plainbayes.families.family import Term, first_value
from plainbayes.families.terms import MISSING, Factor, value_text
from plainbayes.families.text import Text
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score, first_best, row_scores, to_posterior
from plainbayes.values.frame import Frame, MatrixFrame, Names
from plainbayes.values.notation import CLOCK, level_text

_MOST_PARTNERS = 3


def explain(model: Model, row: Any) -> Explanation:
    """A plain model's factors follow the columns, and a tuned one's come strongest first."""
    with model.lock:
        schema, settings, row = model.schema, model.settings, model.schema.row_dict(row)
        scores, score, log_prior = row_scores(model, row), Score(model), model.log_prior()
        each = zip(score.counted, schema.row_values(row, model.known), strict=True)
        frames = [_row_frame(term.names, values) for term, values in each]
        if settings.tuning:
            log_prior = log_prior + settings.unbias(model.classes, log_prior)
            factors = _tuned_factors(score, Rows(frames), log_prior, scores[0])
        else:
            factors = [one for term in score.counted for one in term.factors(frames[term.part])]
            order = {name: position for position, name in enumerate(schema.names)}
            if len(frames) > 1:
                factors.sort(
                    key=lambda f: (len(f.columns) > 1, order[f.columns[0]] if f.columns else 0)
                )
        clocks = {(name,) for name, kind in schema.notation.kinds.items() if kind == CLOCK}
        factors = [_as_given(one, row) if one.columns in clocks else one for one in factors]
        prediction, is_tuned = model.classes[first_best(scores)[0]], bool(settings.tuning)
        to_posterior(scores)
        counted = settings.prior_working(model.class_weights)
    found = Explanation(model.classes, log_prior, counted, factors, scores[0], prediction, is_tuned)
    if is_tuned:
        first, second = found.contenders()
        factors.sort(key=lambda one: -abs(one.log_evidence[first] - one.log_evidence[second]))
    return found


def _tuned_factors(score: Score, row: Rows, log_prior: Floats, scores: Floats) -> list[Factor]:
    """A contribution for each column, and each word, which lead from `log_prior` to `scores`.

    Contributions are measured from the average row, so one factor leads from the prior to that.
    """
    factors, (evidence, offsets) = [], score.by_column(row)
    for term, places in zip(score.counted, score.places, strict=True):
        if isinstance(term.family, Text):
            factors += _word_factors(score, term, row)
            continue
        notes = _partners(term, row)
        for j, (name, place) in enumerate(zip(term.names, places, strict=True)):
            value = first_value(row.parts[term.part], j)
            value = value if value_text(value) else None
            if evidence[place].any():
                logs, shown = (
                    (evidence[place] + offsets[place])[:, 0],
                    MISSING if value is None else value,
                )
                factors.append(Factor((name,), shown, logs, note=notes.get(j, "")))
            else:
                note = _silence(score.model, name, value)
                factors.append(Factor((name,), value, np.zeros(len(scores)), note=note))
    rest = np.subtract(scores, log_prior, np.zeros(len(scores)), where=np.isfinite(log_prior))
    rest -= sum(factor.log_evidence for factor in factors)
    if np.abs(rest).max() > 1e-12:
        factors.append(Factor((), "an average row", rest))
    return factors


def _word_factors(score: Score, term: Term, row: Rows) -> list[Factor]:
    """A text's words, each with its weighted counts and its correction."""
    frame, weight = row.parts[term.part], score.weight(row, term)
    corrected = score.corrected[term.part].factors(frame) if score.corrected else []
    added = {(factor.columns, factor.value): factor for factor in corrected}
    factors = []
    for factor in term.factors(frame):
        more = factor.count is not None and added.pop((factor.columns, factor.value), None)
        logs = weight * factor.log_evidence + (more.log_evidence if more else 0)
        factors.append(replace(factor, log_evidence=logs))
    factors = by_whole_words([*factors, *added.values()], term, row)
    # A word that was never counted may yet have a correction, or pieces that were.
    known = {factor.value for factor in factors if factor.count is not None}
    factors = [
        replace(one, value=[word for word in one.value if word not in known])
        if isinstance(one.value, list)
        else one
        for one in factors
    ]
    return [factor for factor in factors if factor.value != []]


def _partners(term: Term, row: Rows) -> dict[int, str]:
    """Such as "with age", for each column whose evidence is mostly that of one combination."""
    shares = term.by_column(row.on, row.block(term))
    sizes = [(owners, np.ptp(logs)) for owners, logs in shares if logs.ndim == 2]
    whole = np.zeros(len(term.names))
    for owners, size in sizes:
        whole[owners] += size
    return {
        j: "with " + ", ".join(str(term.names[k]) for k in owners if k != j)
        for owners, size in sizes
        if 1 < len(owners) <= _MOST_PARTNERS + 1
        for j in owners
        if 2 * size > whole[j]
    }


def _silence(model: Model, name: Hashable, value: Any) -> str:
    """Why a column gave no evidence."""
    if value is None:
        return "missing"
    levels = model.known.levels.get(name)
    return "never seen" if levels and str(level_text(value, name, 0)) not in levels else "no weight"


def _as_given(factor: Factor, row: Mapping[Hashable, Any]) -> Factor:
    """A time of day as it was given: 14:05, and not its 14.083 hours."""
    return (
        factor
        if factor.value is None
        else replace(factor, value=str(row[factor.columns[0]]).strip())
    )


def _row_frame(names: Names, values: Sequence[Any]) -> Frame:
    """A vectorizer's row would take seconds as separate columns."""
    if len(values) > 1000 and {*map(type, values)} in ({int}, {float}):
        matrix = np.array([values])
        if matrix.dtype != object:
            return MatrixFrame(names, matrix)
    return Frame.of_row(names, values)
