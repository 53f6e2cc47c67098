"""One row's explanation: the very terms that its prediction adds up, value by value."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.explaining.calculation import Explanation
from plainbayes.explaining.reasons import has_pieces, whole_tokens
from plainbayes.families.family import Term, first_value
from plainbayes.families.terms import MISSING, Factor, Sheet, value_text
from plainbayes.families.text import Text
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score, first_best, row_scores, to_posterior
from plainbayes.values.column import level_text
from plainbayes.values.frame import Frame, MatrixFrame
from plainbayes.values.notation import CLOCK
from plainbayes.words.cut import GAP

_MOST_PARTNERS = 3


def explain(model: Model, row: Any) -> Explanation:
    """A plain model's factors follow the columns, and a tuned one's come strongest first."""
    with model.lock:
        schema, settings, score = model.schema, model.settings, Score(model)
        row, log_prior = schema.row_dict(row), score.log_prior
        scores = row_scores(model, row)
        frames = [*map(_row_frame, score.counted, schema.row_values(row, model.known))]
        is_tuned = settings.tuning is not None
        if is_tuned:
            log_prior = score.log_shares
            factors = _tuned_factors(score, Rows(frames), log_prior, scores[0])
        else:
            factors = [one for term in score.counted for one in term.factors(frames[term.part])]
            if len(frames) > 1:
                sort_by_columns(factors, model)
        # A time of day is shown as it was given: 14:05, and not its 14.083 hours.
        clocks = {(name,) for name, kind in schema.notation.kinds.items() if kind == CLOCK}
        for at, factor in enumerate(factors):
            if factor.columns in clocks and factor.value is not None:
                factors[at] = replace(factor, value=str(row[factor.columns[0]]).strip())
        prediction = model.classes[first_best(scores)[0]]
        to_posterior(scores)
        counted = settings.prior_working(model.class_weights)
    found = Explanation(model.classes, log_prior, counted, factors, scores[0], prediction, is_tuned)
    if is_tuned:
        first, second = found.contenders()
        factors.sort(key=lambda one: -abs(one.log_evidence[first] - one.log_evidence[second]))
    return found


def sort_by_columns(items: list[Factor] | list[Sheet], model: Model) -> None:
    """Put them in the order of the model's columns, and those of several columns last."""
    order = {name: position for position, name in enumerate(model.schema.names)}
    items.sort(
        key=lambda item: (len(item.columns) > 1, order[item.columns[0]] if item.columns else 0)
    )


def _tuned_factors(score: Score, row: Rows, log_prior: Floats, scores: Floats) -> list[Factor]:
    """A contribution for each column, and each word, which lead from `log_prior` to `scores`.

    Contributions are measured from the average row, so one factor leads from the prior to that.
    """
    evidence, offsets = score.by_column(row)
    contributions, factors = (evidence + offsets)[..., 0], []
    for term, places in zip(score.counted, score.places, strict=True):
        if isinstance(term.family, Text):
            factors += _word_factors(score, term, row)
            continue
        notes = _partners(term, row)
        for j, (name, place) in enumerate(zip(term.names, places, strict=True)):
            value = first_value(row.parts[term.part], j)
            if evidence[place].any():
                shown = value if value_text(value) else MISSING
                factors.append(Factor((name,), shown, contributions[place], note=notes.get(j, "")))
            elif not value_text(value):
                factors.append(Factor((name,), None, evidence[place, :, 0], note="missing"))
            else:
                levels = score.model.known.levels.get(name)
                is_new = levels and str(level_text(value, name, 0)) not in levels
                note = "never seen" if is_new else "no weight"
                factors.append(Factor((name,), value, evidence[place, :, 0], note=note))
    rest = np.subtract(scores, log_prior, np.zeros(len(scores)), where=np.isfinite(log_prior))
    rest -= sum(factor.log_evidence for factor in factors)
    if np.abs(rest).max() > 1e-12:
        factors.append(Factor((), "an average row", rest))
    return factors


def _word_factors(score: Score, term: Term, row: Rows) -> list[Factor]:
    """A text's words, each with its weighted counts, its correction and its pieces."""
    frame, weight = row.parts[term.part], score.weight(row, term)
    counted = [replace(one, log_evidence=weight * one.log_evidence) for one in term.factors(frame)]
    corrected = score.corrected[term.part].factors(frame) if score.corrected else []
    holder = _holder(term, row) if has_pieces(term.family.cut) else None
    words: dict[Any, Factor] = {}
    for factor in counted + corrected:
        if factor.count is not None:
            if holder:
                factor = Factor(factor.columns, holder(factor.value), factor.log_evidence, count=1)
            key = factor.columns, factor.value
            if key in words:
                factor = replace(
                    words[key], log_evidence=words[key].log_evidence + factor.log_evidence
                )
            words[key] = factor
    factors = [*words.values()]
    for factor in counted:
        if isinstance(factor.value, list):
            # A word that was never counted may yet have a correction, or pieces that were.
            if unknown := [word for word in factor.value if (factor.columns, word) not in words]:
                factors.append(replace(factor, value=unknown))
        elif factor.count is None:
            factors.append(factor)
    return factors


def _holder(term: Term, row: Rows) -> Callable[[str], str]:
    """A function from each of a row's tokens to the first of its words that holds the token."""
    words = dict.fromkeys(whole_tokens(term, row).strings.to_list())
    line = f" {' '.join(word for word in words if ' ' not in word)} "

    def holder(token: str) -> str:
        if GAP not in token:
            return token
        # A piece that reaches across a space goes to the word with most of it.
        piece = max(token.split(" "), key=lambda side: len(side.strip(GAP)))
        found = line.find(f" {piece} ".replace(f" {GAP}", "").replace(f"{GAP} ", ""))
        if found >= 0:
            return line[line.rfind(" ", 0, found + 1) + 1 : line.find(" ", found + 1)]
        # Without spaces, as in Chinese, a piece may be longer than any word.
        pairs = (piece[at : at + 2] for at in range(len(piece)))
        return next(filter(words.__contains__, pairs), token)

    return holder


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


def _row_frame(term: Term, values: Sequence[Any]) -> Frame:
    """A vectorizer's row would take seconds as separate columns."""
    if len(values) > 1000 and {*map(type, values)} in ({int}, {float}):
        matrix = np.array([values])
        if matrix.dtype != object:
            return MatrixFrame(term.names, matrix)
    return Frame.of_row(term.names, values)
