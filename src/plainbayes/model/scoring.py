"""A model's answers for many rows, or for one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plainbayes.adapting.corrections import Corrections
from plainbayes.adapting.row_keys import Keys
from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.threads import blocks, run_all
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.part import add_evidence
from plainbayes.model.partial_rows import Scored
from plainbayes.model.posterior import (
    first_best,
    keep_fewest_zeros,
    to_log_posterior,
    to_posterior,
)
from plainbayes.values.frame import Frame

_LEAST_WORK, _MOST_WORK = 1 << 18, 1 << 22  # in a block, in bytes as families reckon them
_FEWEST_ROWS = 2500  # since each column costs some calls for each block
_ONE_ROW = slice(0, 1)


def posteriors(model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, classes) P(class | row)."""
    return _score(model, X, threads, to_posterior)


def log_posteriors(model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, classes) log P(class | row)."""
    return _score(model, X, threads, to_log_posterior)


def log_joints(model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, classes) log P(class, row)."""
    return _score(model, X, threads, None)


def best_classes(model: Model, X: Any, threads: int = 1) -> Ints:
    """Each row's most probable class, by position. No (rows, classes) array is kept."""
    return _score(model, X, threads, first_best, choose=True)


def best_actions(loss: Loss, model: Model, X: Any, threads: int = 1) -> Ints:
    """Each row's action of least risk, by position. No (rows, classes) array is kept."""
    if loss.by_row:  # then one is, as the costs take up as much
        frame = model.schema.frame(X)
        return loss.for_rows(frame, model.schema).best(posteriors(model, frame, threads))

    def best(scores: Floats) -> Ints:
        to_posterior(scores)
        return loss.best(scores)

    return _score(model, X, threads, best, choose=True)


def risks(loss: Loss, model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, actions) expected losses."""
    frame = model.schema.frame(X)
    return loss.for_rows(frame, model.schema).risk(posteriors(model, frame, threads))


def row_scores(model: Model, row: Any) -> Floats:
    """(1, classes) scores for one row, ready to be made a posterior or a choice."""
    with model.lock:
        log_prior, each = model.log_prior(), model.schema.row_values(row, model.known)
        if corrections := model.corrections:
            scores, keys = counted_row(model, corrections, each, log_prior)
            keys = keys or corrections.reader.of_row(each, corrections.lexicons(model.fitted()))
            corrections.apply(keys, scores)
            return scores + log_prior
        zeros = _add_row(model, each, log_prior, scores := log_prior[None].copy())
    if zeros is not None:
        keep_fewest_zeros(scores, zeros)
    return scores


def counted_row(
    model: Model, corrections: Corrections, each: Sequence[Sequence[Any]], log_prior: Floats
) -> tuple[Floats, list[Keys] | None]:
    """A row's (1, classes) evidence from the counts, from each group's values.

    The keys of a message with no disguise come too. It is mostly learned right after it is judged,
    so the last one's are kept.
    """
    scores = np.zeros((1, len(log_prior)))
    if not (model.schema.is_one_text and type(text := each[0][0]) is str):
        _add_row(model, each, log_prior, scores)
        return scores, None
    fitted, group = model.parts[0].fitted(model.smoothing), corrections.reader.groups[0]
    last = corrections.last_message
    if not (last and last[1] is fitted and last[0] == text):
        assert group.text
        lexicon = group.text.lexicon(fitted)
        before = lexicon and lexicon.n_readings
        tokens, missing = group.text.row_tokens(fitted.names, [text], lexicon)
        fitted.table.add(group.text.block_of(tokens, missing, fitted.tally), scores)
        keys = None if lexicon and lexicon.n_readings != before else [group.words(tokens)]
        last = corrections.last_message = text, fitted, scores, keys
    return last[2].copy(), last[3]


def counted_evidence(model: Model, frames: list[Frame], n_rows: int, threads: int) -> Floats:
    """(rows, classes): the evidence of a tuned model's counts, from each group's columns."""
    scores = np.zeros((n_rows, len(model.classes)))
    counted = _Counted(model, frames, np.zeros(len(model.classes)))
    run_all(lambda rows: counted.add(rows, scores[rows]), counted.blocks(n_rows), threads)
    return scores


def _add_row(
    model: Model, each: Sequence[Sequence[Any]], log_prior: Floats, scores: Floats
) -> Floats | None:
    """Returns the counts of the factors of zero, if there may be any."""
    zeros, scored = None, []
    for part, values in zip(model.parts, each, strict=True):
        fitted = part.fitted(model.smoothing)
        if zeros is None and fitted.table.zeros is not None:
            zeros = np.zeros_like(scores)
        add_evidence(fitted, block := part.family.row_block(values, fitted), 0, scores, zeros)
        scored.append((fitted.table, [(_ONE_ROW, block)]))
    _slide(model, scored, log_prior, scores)
    return zeros


def _slide(model: Model, scored: list[Scored], log_prior: Floats, scores: Floats) -> None:
    if model.settings.tuning and (partial_rows := model.settings.partial_rows):
        slides = partial_rows.apply(scored, scores)
        if slides is not None:
            scores += slides[:, None] * model.settings.unbias(model.classes, log_prior)


class _Counted:
    """The evidence of a model's counts for some rows, which threads may ask for block by block."""

    def __init__(self, model: Model, frames: list[Frame], log_prior: Floats) -> None:
        families = [part.family for part in model.parts]
        self._parts = list(zip(families, frames, model.fitted(), strict=True))
        self._model, self._log_prior = model, log_prior

    def blocks(self, n_rows: int) -> list[slice]:
        """They do not depend on the number of threads, so neither does any rounding."""
        costs = [family.row_cost(columns) for family, columns, _ in self._parts]
        row_cost = 8 * len(self._log_prior) + sum(costs)
        work = min(max(max(n_rows / 8, _FEWEST_ROWS) * row_cost, _LEAST_WORK), _MOST_WORK)
        return blocks(n_rows, int(work / row_cost) + 1)

    def add(self, rows: slice, scores: Floats, with_shared: bool = False) -> Floats | None:
        """`_add_row` for a block. `with_shared` adds what is the same in every class too."""
        model, parts = self._model, self._parts
        has_zeros = any(fitted.table.zeros is not None for _, _, fitted in parts)
        zeros = np.zeros_like(scores) if has_zeros else None
        scored: list[Scored] = [(fitted.table, []) for _, _, fitted in parts]
        for (family, columns, fitted), (_, runs) in zip(parts, scored, strict=True):
            for run, block in family.blocks(columns, rows, fitted):
                here = slice(run.start - rows.start, run.stop - rows.start)
                own_zeros = None if zeros is None else zeros[here]
                add_evidence(fitted, block, run.start, scores[here], own_zeros)
                runs += [(here, block)] * bool(model.settings.partial_rows)
                if with_shared and (shared := family.shared_log(block, fitted)) is not None:
                    scores[here] += shared.sum(axis=1, keepdims=True)
        _slide(model, scored, self._log_prior, scores)
        return zeros


def _score(
    model: Model, X: Any, threads: int, finish: Callable[[Floats], Any] | None, choose: bool = False
) -> Array:
    with model.lock:
        log_prior, frame = model.log_prior(), model.schema.frame(X)
        n_rows, n_classes = frame.n_rows, len(log_prior)
        out: Array = np.empty(n_rows, np.intp) if choose else np.empty((n_rows, n_classes))
        if not n_rows:
            return out
        frames, corrections = model.schema.select(frame, model.known), model.corrections
        counted = _Counted(model, frames, log_prior)
        lexicons = corrections.lexicons(model.fitted()) if corrections else ()

        def score_block(rows: slice) -> None:
            scores = np.empty((rows.stop - rows.start, n_classes)) if choose else out[rows]
            scores[:] = 0 if corrections else log_prior
            zeros = counted.add(rows, scores, with_shared=finish is None)
            if corrections:
                corrections.apply(corrections.reader.of_rows(frames, rows, lexicons), scores)
                scores += log_prior
            if zeros is not None and finish is None:
                scores[zeros > 1e-9] = -np.inf
            elif zeros is not None:
                keep_fewest_zeros(scores, zeros)
            if finish is not None:
                chosen = finish(scores)
                if choose:
                    out[rows] = chosen

        run_all(score_block, counted.blocks(n_rows), threads)
    return out
