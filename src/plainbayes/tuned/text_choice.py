"""How each column of strings is best cut into tokens. Rival ways are tried on held-out rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.families.family import Family
from plainbayes.families.tags import Tags
from plainbayes.families.text import Text
from plainbayes.model.examples import Examples
from plainbayes.model.guess import named_as_identifier
from plainbayes.model.schema import Group, Schema
from plainbayes.tuned.attempt import FEWEST_CASES, Attempt, Sample
from plainbayes.tuned.text_family import TunedNames, TunedTags, TunedText
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuning.copies import level_hashes, mixed, row_traits
from plainbayes.values.column import Column
from plainbayes.words.characters import alphabet, fold

_PIECES, _LONGEST_FOR_PIECES = (1, 4), 300  # bytes in a row; longer texts have words enough
_TRIAL_ROWS, _TRIAL_BYTES = 4000, 400_000
_GAIN_A_MEGABYTE = 0.01  # of the loss: pieces take time, so more is asked of them in a large sample
_SURE, _SURER = 2, 3  # standard errors: to add pieces to words, and to use a column at all
_LEAST_UNSEEN = 0.2  # the share of new values at which a category may be better read as a name
_MOST_TRADITIONAL = 0.05  # in Japanese and in traditional Chinese, a fifth of the characters fold
_MOST_STRAY = 0.005  # of the characters; English has far fewer accents, and German has 1%
_SERIAL = re.compile(r"(?i)[0-9a-f-]{8,}|\d+")
_ACCENTED = re.compile("LETTER .*(WITH|SHORT I)")


def with_texts_drafted(rows: Examples, schema: Schema, seed: int, threads: int) -> Schema:
    """With a tuned family, still without weights, for each text, set of tags and telling name."""
    if rows.frame.is_uniform:
        return schema

    def column(name: Hashable) -> Column:
        return rows.frame.column(rows.frame.names.index(name))

    texts = {name: own for name, own in schema.families.items() if isinstance(own, Text)}
    sizes = {name: float(column(name).sizes().mean()) for name in texts}
    drafts: dict[Hashable, Family] = {}
    for name, family in texts.items():
        drafts[name] = words = _draft(family, column(name))
        is_free = family == Text() and column(name).kind != "tokens"  # the user's choice holds
        if is_free and sizes[name] and sum(sizes.values()) <= _LONGEST_FOR_PIECES:
            pieces = replace(words, chars=_PIECES)
            least = _GAIN_A_MEGABYTE * max(sizes[name] * rows.frame.n_rows / 1e6, 1)
            if _Trial(rows, schema, name, seed, threads).prefers(pieces, words, _SURE, least):
                drafts[name] = pieces
    for name, reason in schema.reasons.items():
        if reason in ("identifier", "strings") and _may_be_names(column(name)):
            names, old = TunedNames(chars=_PIECES, whole=reason == "strings"), schema.families[name]
            if _Trial(rows, schema, name, seed, threads).prefers(names, old, _SURER):
                drafts[name] = names
    return _with_families(schema, drafts)


def _draft(family: Text, column: Column) -> TunedText:
    if isinstance(family, TunedText):
        return family
    if isinstance(family, Tags):
        return TunedTags(separator=family.cut.separator or "")
    draft = TunedText()
    if family != Text():
        draft = TunedText(family.ngrams, punctuation=family.punctuation, chars=family.chars)
    if column.kind == "tokens":
        return draft
    texts = (text[:200] for text in column.values(slice(0, len(column))) if isinstance(text, str))
    codes = np.frombuffer(fold(" ".join(texts)).encode("utf-32-le", "surrogatepass"), np.uint32)
    counts = np.bincount(codes)
    seen = {chr(code): counts[code] for code in np.flatnonzero(counts).tolist()}
    # Accents and traditional characters are no disguise in a language that is written with them.
    accented = [c for c in seen if _ACCENTED.search(unicodedata.name(c, ""))]
    chinese = [c for c in seen if "\u3400" <= c <= "\u9fff"]
    n_traditional = sum(seen[c] for c in chinese if c in alphabet(True, True).changes)
    return replace(
        draft,
        disguises=True,
        simplified=bool(n_traditional <= _MOST_TRADITIONAL * sum(seen[c] for c in chinese)),
        native="".join(accented) * bool(sum(seen[c] for c in accented) > _MOST_STRAY * len(codes)),
    )


def _may_be_names(column: Column) -> bool:
    """Strings that are often new. Serial numbers are not tried: they tell only the rows' order."""
    sample = [*map(str, column.sample)]
    if column.kind != "string" or len(set(sample)) <= _LEAST_UNSEEN * len(sample):
        return False
    forms = Counter(_SERIAL.sub("", text) for text in sample)
    if named_as_identifier(column) or max(forms.values()) > 0.9 * len(sample):
        return False
    hashes = level_hashes(column)
    repeats = np.unique(hashes[hashes != 0], return_counts=True)[1]
    return bool((repeats == 1).sum() >= _LEAST_UNSEEN * repeats.sum() and column.sizes().any())


def _with_families(schema: Schema, families: dict[Hashable, Family]) -> Schema:
    """Each of these columns in a group of its own."""
    if not families:
        return schema
    others = [Group(own, [n for n in names if n not in families]) for own, names in schema.groups]
    groups = [group for group in others if group.names]
    names = {name for name, own in families.items() if isinstance(own, TunedNames)}
    kinds = {name: kind for name, kind in schema.notation.kinds.items() if name not in names}
    return replace(
        schema,
        groups=(*groups, *(Group(family, [name]) for name, family in families.items())),
        reasons=schema.reasons | dict.fromkeys(names, "names"),
        notation=replace(schema.notation, kinds=kinds),
    )


class _Trial:
    """One column by itself, in some thousands of rows."""

    def __init__(
        self, rows: Examples, schema: Schema, name: Hashable, seed: int, threads: int
    ) -> None:
        self._schema, self._name = replace(schema, groups=()), name
        column = rows.frame.column(rows.frame.names.index(name))
        sizes = column.sizes()
        most = int(min(_TRIAL_ROWS, _TRIAL_BYTES / sizes[sizes > 0].mean() + 1))
        if len(column) > most:  # by content, so that the rows' order plays no part
            ranks = mixed(level_hashes(column) + np.uint64(seed))
            last = np.sort(ranks[sizes > 0])[:most][-1]
            rows = rows.take(np.flatnonzero((ranks <= last) & (sizes > 0)))
        traits, hashes = row_traits(rows.frame, _with_families(self._schema, {name: Text()}))
        self._rows = TuningRows.of(rows, traits, hashes, seed)
        self._frame, self._settings = rows.frame, (hashes, seed, threads)

    def prefers(self, new: Family, old: Family | None, sure: float, least: float = 0.0) -> bool:
        """Whether `new` gains so many standard errors, and at least this share of the loss."""
        rows = self._rows
        weights, blocks = rows.weights[rows.judged], rows.blocks[rows.judged]
        if weights.sum() < FEWEST_CASES:
            return False
        before = self._losses(old)
        gains = before - self._losses(new)
        gain = weights @ gains
        pulls = np.bincount(blocks, weights * (gains - gain / weights.sum()))
        return bool(gain > max(sure * np.sqrt(pulls @ pulls), least * (weights @ before)))

    def _losses(self, family: Family | None) -> Array:
        if family is None:
            return -np.log(self._rows.prior)[self._rows.labels[self._rows.judged]]
        schema = _with_families(self._schema, {self._name: family})
        sample = Sample(self._frame, schema, schema.groups, [], *self._settings)
        return Attempt(sample, self._rows).losses()
