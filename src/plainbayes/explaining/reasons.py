"""Each row's strongest reasons for its prediction or decision, in words."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.explaining.contributions import constants, for_runs
from plainbayes.explaining.telling_words import ENDLESS, NOTHING, telling_words
from plainbayes.families.terms import quoted, value_text
from plainbayes.limits import MOST_REASONS
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score, most_probable, posteriors, to_posterior
from plainbayes.values.frame import Frame

_WORDS_A_TEXT = 3
_SLIGHT = 0.1  # in logs, and beside the strongest: a column below both would only fill the list


def reasons(
    model: Model,
    X: Any,
    threads: int = 1,
    *,
    n: int,
    loss: Loss | None = None,
    chances: Floats | None = None,
) -> Array:
    """(rows, n) strings, strongest first, and None where a row has fewer.

    A reason is a column whose contribution speaks for the answer. In a model of one text, a word.
    `chances` are the rows' posteriors, if the caller has them.
    """
    with model.lock:
        frame = model.schema.frame(X)
        out = np.full((frame.n_rows, n), None, object)
        if not frame.n_rows:
            return out
        answers = posteriors(model, frame, threads) if chances is None else chances
        score, given = Score(model), model.schema.found(frame)
        owners = {
            place: (term, j)
            for term, places in zip(score.counted, score.places, strict=True)
            for j, place in enumerate(places.tolist())
        }
        to_posterior(usual := constants(model)[None])
        costs = loss and loss.for_rows(frame, model.schema)

        def fill(rows: Rows) -> None:
            sides = _sides(answers[rows.run], usual, costs and costs.take(rows.run))
            if model.schema.is_one_text:
                out[rows.run] = telling_words(score, score.counted[0], rows, sides, n)
                return
            evidence, offsets = score.by_column(rows)
            strengths = (np.maximum(evidence + offsets, -ENDLESS) * sides.T).sum(axis=1)
            best = _strongest((strengths * evidence.any(axis=1)).T.copy(), n)
            for place in np.unique(best[best >= 0]).tolist():
                (term, j), (at, rank) = owners[place], np.nonzero(best == place)
                if term.family.kind == "text":
                    found = telling_words(score, term, rows, sides, _WORDS_A_TEXT)[at].tolist()
                    texts: Any = [_text_reason(term.names[0], words) for words in found]
                else:
                    texts = _value_reasons(given[term.part], j, rows.run.start + at)
                out[rows.run.start + at, rank] = texts

        for_runs(fill, score, frame, threads)
    return out


def headings(n: int) -> list[str]:
    """The names of the columns that hold so many reasons."""
    if not isinstance(n, Integral) or not 1 <= n <= MOST_REASONS:
        raise SettingError(f"The number of reasons must be from 1 to {MOST_REASONS}, not {n!r}.")
    return [f"reason_{rank}" for rank in range(1, n + 1)]


def _sides(chances: Floats, usual: Floats, loss: Loss | None) -> Floats:
    """(rows, classes) weights that sum to 1 over the classes that favour the answer, and to -1 over
    those against it. A decision is set against the usual row's, or else against the next best."""
    every = np.arange(len(chances))
    if loss is None:
        gaps = np.full(chances.shape, -1.0)
        gaps[every, most_probable(chances)] = 1
    else:
        chosen, risks = loss.best(chances), loss.risk(chances)
        risks[every, chosen] = np.inf
        rival = loss.best(np.broadcast_to(usual, chances.shape))
        rival = np.where(rival == chosen, risks.argmin(axis=1), rival)
        gaps = loss.of_actions(rival) - loss.of_actions(chosen)
    weights = gaps * np.maximum(chances, 1e-200)
    ours, theirs = (
        side.sum(axis=1, keepdims=True) for side in (weights.clip(0), -weights.clip(None, 0))
    )
    is_contested = (ours > 0) & (theirs > 0)
    return is_contested * weights / np.where(is_contested, np.where(gaps > 0, ours, theirs), 1)


def _strongest(strengths: Floats, n: int) -> Ints:
    """(rows, at most n): the columns that speak most for each row's side, or -1."""
    every = np.arange(len(strengths))
    best = np.empty((len(strengths), min(n, strengths.shape[1])), np.intp)
    for rank in range(best.shape[1]):
        top = strengths.argmax(axis=1)
        if not rank:
            least = (_SLIGHT * strengths[every, top]).clip(NOTHING, _SLIGHT)
        best[:, rank] = np.where(strengths[every, top] > least, top, -1)
        strengths[every, top] = 0
    return best


def _value_reasons(frame: Frame, position: int, rows: Ints) -> list[str]:
    """Such as `age = 39`, with the value as it was given."""
    name = frame.names[position]
    values = frame.column(position).take(rows).values(slice(0, len(rows)))
    written = {value: value_text(value) for value in set(values)}
    texts = {v: f"{name} = {text}" if text else f"{name} is missing" for v, text in written.items()}
    return [*map(texts.__getitem__, values)]


def _text_reason(name: Hashable, words: list[str | None]) -> str:
    """Few words may say less than the usual document does."""
    return f"{name}: {', '.join(map(quoted, filter(None, words))) or 'the words that it lacks'}"
