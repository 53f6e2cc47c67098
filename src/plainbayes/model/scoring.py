"""A model's answers for many rows, or for one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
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
from plainbayes.threads import blocks, run_all

_LEAST_WORK, _MOST_WORK = 1 << 18, 1 << 22  # in a block, in bytes as families reckon them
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
        scores, zeros, scored = model.log_prior()[None].copy(), None, []
        each = model.schema.row_values(row, model.known)
        for part, values in zip(model.parts, each, strict=True):
            fitted = part.fitted(model.smoothing)
            if zeros is None and fitted.table.zeros is not None:
                zeros = np.zeros_like(scores)
            add_evidence(fitted, block := part.family.row_block(values, fitted), 0, scores, zeros)
            scored.append((fitted.table, [(_ONE_ROW, block)]))
        _slide(model, scored, scores)
    if zeros is not None:
        keep_fewest_zeros(scores, zeros)
    return scores


def _slide(model: Model, scored: list[Scored], scores: Floats) -> None:
    if model.settings.tuning and (partial_rows := model.settings.partial_rows):
        slides = partial_rows.apply(scored, scores)
        if slides is not None:
            scores += slides[:, None] * model.settings.unbias(model.classes, model.log_prior())


def _score(
    model: Model, X: Any, threads: int, finish: Callable[[Floats], Any] | None, choose: bool = False
) -> Array:
    with model.lock:
        log_prior, frame = model.log_prior(), model.schema.frame(X)
        n_rows, n_classes = frame.n_rows, len(log_prior)
        out: Array = np.empty(n_rows, np.intp) if choose else np.empty((n_rows, n_classes))
        if not n_rows:
            return out
        families = [part.family for part in model.parts]
        frames = model.schema.select(frame, model.known)
        parts = list(zip(families, frames, model.fitted(), strict=True))
        has_zeros = any(fitted.table.zeros is not None for _, _, fitted in parts)

        def score_block(rows: slice) -> None:
            scores = np.empty((rows.stop - rows.start, n_classes)) if choose else out[rows]
            scores[:] = log_prior
            zeros = np.zeros_like(scores) if has_zeros else None
            scored: list[Scored] = [(fitted.table, []) for _, _, fitted in parts]
            for (family, columns, fitted), (_, runs) in zip(parts, scored, strict=True):
                for run, block in family.blocks(columns, rows, fitted):
                    here = slice(run.start - rows.start, run.stop - rows.start)
                    own_zeros = None if zeros is None else zeros[here]
                    add_evidence(fitted, block, run.start, scores[here], own_zeros)
                    runs += [(here, block)] * bool(model.settings.partial_rows)
                    if finish is None and (shared := family.shared_log(block, fitted)) is not None:
                        scores[here] += shared.sum(axis=1, keepdims=True)
            _slide(model, scored, scores)
            if zeros is not None and finish is None:
                scores[zeros > 1e-9] = -np.inf
            elif zeros is not None:
                keep_fewest_zeros(scores, zeros)
            if finish is not None:
                chosen = finish(scores)
                if choose:
                    out[rows] = chosen

        # The blocks do not depend on the number of threads, so neither does any rounding.
        row_cost = 8 * n_classes + sum(family.row_cost(columns) for family, columns, _ in parts)
        work = min(max(n_rows * row_cost / 8, _LEAST_WORK), _MOST_WORK)
        run_all(score_block, blocks(n_rows, int(work / row_cost) + 1), threads)
    return out
