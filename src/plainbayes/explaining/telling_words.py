"""A text's evidence as a reader wants it: by whole words, though the model counts finer tokens."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.adapting import shares
from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.explaining.contributions import ReadPart
from plainbayes.families.family import Fitted
from plainbayes.families.terms import Term, exact_logs
from plainbayes.model.model import Model
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary
from plainbayes.words.bags import Bags, drop_repeats
from plainbayes.words.cut import GAP, Cut
from plainbayes.words.documents import tokens_of
from plainbayes.words.tokenizer import Tokens

NOTHING, ENDLESS = 1e-9, 1e6  # in logs: no evidence, and what stands for a factor of zero
_MARK_AT_AN_END = re.compile(r"""^[-,.;:!?'"()] (?=\w)|(?<=\w) [-,.;:!?'"()]$""")
_SPELLED = re.compile(r"[^ \u2e80-\u9fff]+")  # one word, in a script that has spaces


def telling_words(
    model: Model, number: int, part: ReadPart, rows: slice, block: Any, sides: Floats, n: int
) -> Array:
    """(rows, n): the words that speak most for the classes that `sides` weighs above zero.

    The text is the model's part at position `number`, and its table read these rows as `block`.
    """
    family: Any = part.family
    tokens, seen = _whole_tokens(part, rows), Vocabulary()
    bags = Bags(tokens.bounds, seen.add(tokens.strings))
    if family.once_a_document:
        drop_repeats(bags)
    keys, row = bags.keys[bags.keys >= 0], _rows_of(bags.bounds)[bags.keys >= 0]
    logs = np.maximum(word_evidence(part.fitted, family.cut, seen.strings()), -ENDLESS)
    strengths = np.einsum("kc,kc->k", logs[keys], sides[row])
    if corrections := model.corrections:
        strengths *= corrections.scale * part.fitted.table.factors(block)[0][row]
        at, ids, logs = shares.by_word(corrections, model.fitted(), number, part.frame, rows)
        own = seen.find(corrections.vocabulary.strings(ids))
        more = np.einsum("kc,kc->k", logs, sides[at]) * (own >= 0)
        row, keys, strengths = np.r_[row, at], np.r_[keys, own.clip(0)], np.r_[strengths, more]
    row, keys, strengths, _ = _first_few(row, keys, strengths, 3 * n)
    # ", mr" and "mr ." are tokens of their own, but to a reader they are "mr" again.
    (distinct, keys), places = np.unique(keys, return_inverse=True), dict[str, int]()
    texts = (_MARK_AT_AN_END.sub("", text) for text in seen.texts(distinct))
    read = np.array([places.setdefault(text, len(places)) for text in texts], int)
    row, keys, _, rank = _first_few(row, read[keys], strengths, n)
    out = np.full((len(sides), n), None, object)
    out[row, rank] = np.array([*places], object)[keys]
    return out


def word_evidence(fitted: Fitted, cut: Cut, words: Strings) -> Floats:
    """(words, classes): the table's evidence for each, with that of the pieces within it."""
    logs = _evidence(fitted, words)
    if has_pieces(cut):
        spelled = np.flatnonzero([*map(bool, map(_SPELLED.fullmatch, words.to_list()))])
        pieces = Cut(chars=cut.chars, separator="").tokens(words.take(spelled))
        logs[spelled] = 0  # each word is the first of its own tokens
        np.add.at(logs, spelled[_rows_of(pieces.bounds)], _evidence(fitted, pieces.strings))
    return logs


def by_whole_words(terms: list[Term], part: ReadPart) -> list[Term]:
    """One row's terms, with each piece of a word added to the first word that holds it."""
    family: Any = part.family
    if not has_pieces(family.cut):
        return terms
    words = dict.fromkeys(_whole_tokens(part, slice(0, 1)).strings.to_list())
    line = f" {' '.join(word for word in words if ' ' not in word)} "
    sums, others = dict[str, Floats](), []
    for term in terms:
        if term.count is None:
            others.append(term)
            continue
        word = term.value
        if GAP in word:  # one that reaches across a space goes to the word with most of it
            piece = max(word.split(" "), key=lambda own: len(own.strip(GAP)))
            found = line.find(f" {piece} ".replace(f" {GAP}", "").replace(f"{GAP} ", ""))
            holder = line[line.rfind(" ", 0, found + 1) + 1 : line.find(" ", found + 1)]
            # Without spaces, as in Chinese, a piece may be longer than any word.
            pairs = (piece[at : at + 2] for at in range(len(piece)))
            word = holder if found >= 0 else next(filter(words.__contains__, pairs), word)
        sums[word] = sums.get(word, 0) + term.log_evidence
    for at, term in enumerate(others):  # a word that was never seen may have pieces that were
        if isinstance(term.value, list):
            others[at] = replace(term, value=[word for word in term.value if word not in sums])
    pooled = [Term(tuple(part.fitted.names), word, logs, count=1) for word, logs in sums.items()]
    return pooled + [term for term in others if term.value != []]


def has_pieces(cut: Cut) -> bool:
    """Whether pieces stand beside words. A name has no words, so its pieces speak for it."""
    return cut.chars is not None and cut.separator is None


def _whole_tokens(part: ReadPart, rows: slice) -> Tokens:
    family: Any = part.family
    cut = family.cut._replace(chars=None) if has_pieces(family.cut) else family.cut
    return tokens_of(part.frame.column(0), rows, cut, family.lexicon(part.fitted))[0]


def _evidence(fitted: Fitted, tokens: Strings) -> Floats:
    keys = fitted.tally.vocabulary.find(tokens)
    return exact_logs(fitted.table, lambda table: table.evidence(keys))


def _rows_of(bounds: Ints) -> Ints:
    return np.arange(len(bounds) - 1).repeat(np.diff(bounds))


def _first_few(rows: Ints, keys: Ints, strengths: Array, n: int) -> tuple[Ints, Ints, Array, Ints]:
    """Each row's `n` strongest keys, with their summed strengths and their ranks."""
    pairs, which = np.unique(rows << 32 | keys, return_inverse=True)
    rows, keys, strengths = pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(which, strengths)
    order = np.flatnonzero(strengths > NOTHING)
    order = order[np.lexsort((-strengths[order], rows[order]))]
    rank = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    kept = order[rank < n]
    return rows[kept], keys[kept], strengths[kept], rank[rank < n]
