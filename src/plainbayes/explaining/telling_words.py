"""A text's evidence as a reader wants it: by whole words, though the model counts finer tokens."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.family import Term
from plainbayes.families.terms import Factor
from plainbayes.model.scoring import Rows, Score
from plainbayes.tables.table import rows_of
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import GAP, Bags, Cut, drop_repeats, tokens_of
from plainbayes.words.tokenizer import Tokens

NOTHING, ENDLESS = 1e-9, 1e6  # in logs: no evidence, and what stands for a factor of zero
_SIGN_AT_AN_END = re.compile(r"""^[-,.;:!?'"()] (?=\w)|(?<=\w) [-,.;:!?'"()]$""")
_SPELLED = re.compile(r"[^ \u2e80-\u9fff]+")  # one word, in a script that has spaces


def telling_words(score: Score, term: Term, rows: Rows, sides: Floats, n: int) -> Array:
    """(rows, n): a text's words that speak most for the classes that `sides` weighs above zero."""
    tokens, seen = _whole_tokens(term, rows), Vocabulary()
    bags = Bags(tokens.bounds, seen.add(tokens.strings))
    if term.family.once_a_document:
        drop_repeats(bags)
    keys, row = bags.keys[bags.keys >= 0], rows_of(bags.bounds)[bags.keys >= 0]
    logs = word_evidence(partial(token_evidence, term), term.family.cut, seen.strings())
    strengths = np.einsum("kc,kc->k", np.maximum(logs, -ENDLESS)[keys], sides[row])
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
    texts, places = (_SIGN_AT_AN_END.sub("", t) for t in seen.texts(distinct)), dict[str, int]()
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


def by_whole_words(factors: list[Factor], term: Term, row: Rows) -> list[Factor]:
    """One row's factors, with each piece of a word added to the first word that holds it."""
    if not has_pieces(term.family.cut):
        return factors
    words = dict.fromkeys(_whole_tokens(term, row).strings.to_list())
    line = f" {' '.join(word for word in words if ' ' not in word)} "

    def holder(token: str) -> str:
        """A piece that reaches across a space goes to the word with most of it."""
        piece = max(token.split(" "), key=lambda side: len(side.strip(GAP)))
        found = line.find(f" {piece} ".replace(f" {GAP}", "").replace(f"{GAP} ", ""))
        if found >= 0:
            return line[line.rfind(" ", 0, found + 1) + 1 : line.find(" ", found + 1)]
        # Without spaces, as in Chinese, a piece may be longer than any word.
        pairs = (piece[at : at + 2] for at in range(len(piece)))
        return next(filter(words.__contains__, pairs), token)

    sums = dict[str, Floats]()
    for factor in factors:
        if factor.count is not None:
            word = holder(factor.value) if GAP in factor.value else factor.value
            sums[word] = sums.get(word, 0) + factor.log_evidence
    pooled = [Factor(tuple(term.names), word, logs, count=1) for word, logs in sums.items()]
    return pooled + [factor for factor in factors if factor.count is None]


def has_pieces(cut: Cut) -> bool:
    """Whether pieces stand beside words. A name has no words, so its pieces speak for it."""
    return cut.chars is not None and cut.separator is None


def _whole_tokens(term: Term, rows: Rows) -> Tokens:
    cut, column = term.family.cut, rows.parts[term.part].column(0)
    whole = cut._replace(chars=None) if has_pieces(cut) else cut
    return tokens_of(column, rows.run, whole, term.family.lexicon(term.fitted))[0]


def _first_few(rows: Ints, keys: Ints, strengths: Array, n: int) -> tuple[Ints, Ints, Array, Ints]:
    """Each row's `n` strongest keys, with their summed strengths and their ranks."""
    pairs, which = np.unique(rows << 32 | keys, return_inverse=True)
    rows, keys, strengths = pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(which, strengths)
    order = np.flatnonzero(strengths > NOTHING)
    order = order[np.lexsort((-strengths[order], rows[order]))]
    rank = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    kept = order[rank < n]
    return rows[kept], keys[kept], strengths[kept], rank[rank < n]
