"""Each row's strongest reasons for its prediction or decision: its values, and its words.

A text's evidence is told by whole words, though the model may count finer tokens.
"""

import re
from collections.abc import Callable, Hashable
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.explaining.contributions import constants, for_runs
from plainbayes.families.family import Term
from plainbayes.families.terms import quoted, value_text
from plainbayes.limits import MOST_REASONS
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score, most_probable, posteriors, to_posterior
from plainbayes.tables.table import rows_of
from plainbayes.values.column import Column
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import Bags, Cut, drop_repeats, tokens_of
from plainbayes.words.tokenizer import Tokens

_WORDS_A_TEXT = 3
_SLIGHT = 0.1  # in logs, and beside the strongest: a column below both would only fill the list
_NOTHING, _ENDLESS = 1e-9, 1e6  # in logs: no evidence, and what stands for a factor of zero
_SIGN_AT_AN_END = re.compile(r"""^[-,.;:!?'"()] (?=\w)|(?<=\w) [-,.;:!?'"()]$""")
_SPELLED = re.compile(r"[^ \u2e80-\u9fff]+")  # one word, in a script that has spaces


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
        usual = constants(model)[None]
        to_posterior(usual)
        costs = loss and loss.for_rows(frame, model.schema)

        def fill(rows: Rows) -> None:
            sides = _sides(answers[rows.run], usual, costs and costs.take(rows.run))
            if model.schema.is_one_text:
                out[rows.run] = _telling_words(score, score.counted[0], rows, sides, n)
                return
            evidence, offsets = score.by_column(rows)
            strengths = (np.maximum(evidence + offsets, -_ENDLESS) * sides.T).sum(axis=1)
            best = _strongest((strengths * evidence.any(axis=1)).T, n)
            for term, places in zip(score.counted, score.places, strict=True):
                for j in np.flatnonzero(np.isin(places, best)).tolist():
                    at, rank = np.nonzero(best == places[j])
                    if term.family.kind == "text":
                        found = _telling_words(score, term, rows, sides, _WORDS_A_TEXT)[at]
                        texts = [_text_reason(term.names[0], words) for words in found]
                    else:
                        texts = _value_reasons(
                            given[term.part].column(j).take(rows.run.start + at), term.names[j]
                        )
                    out[rows.run.start + at, rank] = np.array(texts, object)

        for_runs(fill, score, frame, threads)
    return out


def headings(n: int) -> list[str]:
    """The names of the columns that hold so many reasons."""
    if not isinstance(n, Integral) or not 1 <= n <= MOST_REASONS:
        raise SettingError(f"The number of reasons must be from 1 to {MOST_REASONS}, not {n!r}.")
    return [f"reason_{rank}" for rank in range(1, n + 1)]


def _sides(chances: Floats, usual: Floats, loss: Loss | None) -> Floats:
    """(rows, classes) weights that sum to 1 over the classes for the answer, and -1 over the rest.

    A decision is set against the usual row's, or else against the next best.
    """
    if loss is None:
        gaps = np.where(np.arange(usual.size) == most_probable(chances)[:, None], 1.0, -1.0)
    else:
        chosen, risks = loss.best(chances), loss.risk(chances)
        risks[np.arange(len(risks)), chosen] = np.inf
        rival = loss.best(np.broadcast_to(usual, chances.shape))
        rival = np.where(rival == chosen, risks.argmin(axis=1), rival)
        gaps = loss.of_actions(rival) - loss.of_actions(chosen)
    weights = gaps * np.maximum(chances, 1e-200)
    ours, theirs = np.clip([weights, -weights], 0, None).sum(axis=2, keepdims=True)
    is_contested = (ours > 0) & (theirs > 0)
    return weights / np.where(is_contested, np.where(gaps > 0, ours, theirs), np.inf)


def _strongest(strengths: Floats, n: int) -> Ints:
    """(rows, at most n): the columns that speak most for each row's side, or -1."""
    best = np.argsort(-strengths, stable=True)[:, :n]
    top = np.take_along_axis(strengths, best, 1)
    return np.where(top > (_SLIGHT * top[:, :1]).clip(_NOTHING, _SLIGHT), best, -1)


def _value_reasons(column: Column, name: Hashable) -> list[str]:
    """Such as `age = 39`, with each value as it was given."""

    @cache
    def reason(value: Any) -> str:
        text = value_text(value)
        return f"{name} = {text}" if text else f"{name} is missing"

    return [*map(reason, column.values())]


def _text_reason(name: Hashable, words: Array) -> str:
    """Few words may say less than the usual document does."""
    return f"{name}: {', '.join(map(quoted, filter(None, words))) or 'the words that it lacks'}"


def _telling_words(score: Score, term: Term, rows: Rows, sides: Floats, n: int) -> Array:
    """(rows, n): a text's words that speak most for the classes that `sides` weighs above zero."""
    tokens, seen = whole_tokens(term, rows), Vocabulary()
    bags = Bags(tokens.bounds, seen.add(tokens.strings))
    if term.family.once_a_document:
        drop_repeats(bags)
    keys, row = bags.keys[bags.keys >= 0], rows_of(bags.bounds)[bags.keys >= 0]
    logs = word_evidence(partial(token_evidence, term), term.family.cut, seen.strings())
    strengths = np.einsum("kc,kc->k", np.maximum(logs, -_ENDLESS)[keys], sides[row])
    if score.corrected:
        corrected = score.corrected[term.part]
        strengths *= score.scale * term.family.dampings(rows.block(term), term.fitted)[row]
        more_rows, ids, logs = corrected.by_key(*rows.block(corrected))
        more_keys = seen.find(corrected.words(ids))
        more = np.einsum("kc,kc->k", logs, sides[more_rows]) * (more_keys >= 0)
        row, keys = np.append(row, more_rows), np.append(keys, more_keys.clip(0))
        strengths = np.append(strengths, more)
    row, keys, strengths, _ = _first_few(row, keys, strengths, 3 * n)
    # ", mr" and "mr ." are tokens of their own, but to a reader they are "mr" again.
    distinct, keys = np.unique(keys, return_inverse=True)
    texts = [_SIGN_AT_AN_END.sub("", text) for text in seen.texts(distinct)]
    places: dict[str, int] = {}
    read = np.array([places.setdefault(text, len(places)) for text in texts], int)
    row, keys, _, rank = _first_few(row, read[keys], strengths, n)
    out = np.full((len(sides), n), None, object)
    out[row, rank] = np.array([*places], object)[keys]
    return out


def token_evidence(term: Term, tokens: Strings) -> Floats:
    """(tokens, classes): the evidence of a text's counts for each."""
    keys = term.fitted.tally.vocabulary.find(tokens)
    return term.table.exactly(lambda table: table.evidence(keys))


def word_evidence(of_tokens: Callable[[Strings], Floats], cut: Cut, words: Strings) -> Floats:
    """(words, classes): the evidence of each, with that of the pieces within it."""
    logs = of_tokens(words)
    if has_pieces(cut):
        spelled = np.flatnonzero([*map(bool, map(_SPELLED.fullmatch, words.to_list()))])
        pieces = Cut(chars=cut.chars, separator="").tokens(words.take(spelled))
        logs[spelled] = 0  # each word is the first of its own tokens
        np.add.at(logs, spelled[rows_of(pieces.bounds)], of_tokens(pieces.strings))
    return logs


def has_pieces(cut: Cut) -> bool:
    """Whether pieces stand beside words. A name has no words, so its pieces speak for it."""
    return cut.chars is not None and cut.separator is None


def whole_tokens(term: Term, rows: Rows) -> Tokens:
    """The tokens of some rows' texts, without the pieces of their words."""
    cut, column = term.family.cut, rows.parts[term.part].column(0)
    whole = cut._replace(chars=None) if has_pieces(cut) else cut
    return tokens_of(column, rows.run, whole, term.family.lexicon(term.fitted))[0]


def _first_few(rows: Ints, keys: Ints, strengths: Array, n: int) -> tuple[Ints, Ints, Array, Ints]:
    """Each row's `n` strongest keys, with their summed strengths and their ranks."""
    pairs, which = np.unique(rows << 32 | keys, return_inverse=True)
    rows, keys, strengths = pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(which, strengths)
    order = np.flatnonzero(strengths > _NOTHING)
    order = order[np.lexsort((-strengths[order], rows[order]))]
    rank = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    kept = order[rank < n]
    return rows[kept], keys[kept], strengths[kept], rank[rank < n]
