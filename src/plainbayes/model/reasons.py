"""Each row's strongest reasons for its prediction or decision, in words."""

import re
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.adapting import shares
from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.bags import Bags
from plainbayes.columns.frame import Frame
from plainbayes.errors import SettingError
from plainbayes.families.terms import exact_logs, quoted, value_text
from plainbayes.limits import MOST_REASONS
from plainbayes.model.contributions import ReadPart, Runs, Splitter, constants
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable, to_posterior
from plainbayes.model.scoring import posteriors
from plainbayes.threads import run_all

_WORDS_A_TEXT = 3
_NOTHING = 1e-9
_SLIGHT = 0.1  # in logs, and beside the strongest: a column below both would only fill the list
_MARK_AT_AN_END = re.compile(r"""^[-,.;:!?'"()] (?=\w)|(?<=\w) [-,.;:!?'"()]$""")
_ENDLESS = 1e6  # in logs, this stands for a factor of zero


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
        splitter, given = Splitter.of(model, frame), model.schema.found(frame)
        owners = {
            place: (number, j)
            for number, part in enumerate(splitter.parts)
            for j, place in enumerate(part.places.tolist())
        }
        to_posterior(usual := constants(model)[None])
        costs = loss and loss.for_rows(frame, model.schema)

        def fill(rows: slice) -> None:
            sides = _sides(answers[rows], usual, costs and costs.take(rows))
            each = np.zeros((len(sides), *splitter.centres.shape))
            runs = splitter.fill(rows, each, speaks := np.empty(each.shape[:2], bool))
            if model.schema.is_one_text:
                out[rows] = _words(model, 0, splitter.parts[0], rows, runs[0], sides, n)
                return
            strengths = np.einsum("rjc,rc->rj", np.maximum(each, -_ENDLESS, out=each), sides)
            best = _strongest(strengths * speaks, n)
            for place in np.unique(best[best >= 0]).tolist():
                (number, j), (at, rank) = owners[place], np.nonzero(best == place)
                if (part := splitter.parts[number]).family.kind == "text":
                    found = _words(model, number, part, rows, runs[number], sides, _WORDS_A_TEXT)
                    texts: Any = [
                        _text_reason(part.frame.names[0], words) for words in found[at].tolist()
                    ]
                else:
                    texts = _value_reasons(given[number], j, rows.start + at)
                out[rows.start + at, rank] = texts

        run_all(fill, splitter.row_blocks(frame.n_rows), threads)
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
            least = (_SLIGHT * strengths[every, top]).clip(_NOTHING, _SLIGHT)
        best[:, rank] = np.where(strengths[every, top] > least, top, -1)
        strengths[every, top] = 0
    return best


def _value_reasons(frame: Frame, position: int, rows: Ints) -> list[str]:
    """Such as `age = 39`, with the value as it was given."""
    name, values = (
        frame.names[position],
        frame.column(position).take(rows).values(slice(0, len(rows))),
    )
    written = {value: value_text(value) for value in set(values)}
    texts = {v: f"{name} = {text}" if text else f"{name} is missing" for v, text in written.items()}
    return [*map(texts.__getitem__, values)]


def _text_reason(name: Hashable, words: list[str | None]) -> str:
    """Few words may say less than the usual document does."""
    return f"{name}: {', '.join(map(quoted, filter(None, words))) or 'the words that it lacks'}"


def _words(
    model: Model, number: int, part: ReadPart, rows: slice, runs: Runs, sides: Floats, n: int
) -> Array:
    """(rows, n): the words that speak most for each row's side, in the part at this position."""
    table, vocabulary = part.fitted.table, part.fitted.tally.vocabulary
    corrections = model.corrections
    found = []  # rows, keys and their evidence
    for here, block in runs:
        bags: Bags = block.present
        row = np.arange(here.start, here.stop).repeat(np.diff(bags.bounds))[bags.keys >= 0]
        keys = bags.keys[bags.keys >= 0]
        logs = exact_logs(table, lambda twin: twin.evidence(keys))  # noqa: B023
        if corrections:  # then its size matters
            logs *= corrections.scale * table.factors(block)[0][row - here.start, None]
        found.append((row, keys, logs))
    if corrections:  # a word that only they know gets a key past those of the tally
        row, ids, logs = shares.by_word(corrections, model.fitted(), number, part.frame, rows)
        keys = vocabulary.find(corrections.vocabulary.strings(ids))
        found.append((row, np.where(keys >= 0, keys, vocabulary.size + ids), logs))
    row, keys, logs = map(np.concatenate, zip(*found, strict=True))
    pairs, which = np.unique(row << 32 | keys, return_inverse=True)
    strengths = np.einsum("kc,kc->k", np.maximum(logs, -_ENDLESS), sides[row])
    row, keys, strengths, _ = _first_few(pairs, np.bincount(which, strengths), 3 * n)
    distinct, keys = np.unique(keys, return_inverse=True)
    texts = vocabulary.texts(distinct[distinct < vocabulary.size])
    if corrections:
        texts += corrections.vocabulary.texts(distinct[len(texts) :] - vocabulary.size)
    # ", mr" and "mr ." are tokens of their own, but to a reader they are "mr" again.
    places: dict[str, int] = {}
    read = np.array(
        [places.setdefault(_MARK_AT_AN_END.sub("", t), len(places)) for t in texts], int
    )
    pairs, which = np.unique(row << 32 | read[keys], return_inverse=True)
    row, keys, _, rank = _first_few(pairs, np.bincount(which, strengths), n)
    out = np.full((len(sides), n), None, object)
    out[row, rank] = np.array([*places], object)[keys]
    return out


def _first_few(pairs: Ints, strengths: Array, n: int) -> tuple[Ints, Ints, Array, Ints]:
    """Each row's `n` strongest keys, with their ranks. A pair has its row above its key's bits."""
    rows, keys = pairs >> 32, pairs & 0xFFFFFFFF
    order = np.flatnonzero(strengths > _NOTHING)
    order = order[np.lexsort((-strengths[order], rows[order]))]
    rank = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    kept = order[rank < n]
    return rows[kept], keys[kept], strengths[kept], rank[rank < n]
