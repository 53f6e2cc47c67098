"""From labelled rows to a tuned model that is ready to count them.

First each column of strings gets the way of cutting it that suits it best. Then a whole tuning
(`attempt`) is checked on held-out rows (`promise`), and is done again on all of them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, one_blas_thread
from plainbayes.families.family import Family
from plainbayes.families.text import Tags, Text
from plainbayes.model.model import Model, Settings
from plainbayes.model.schema import Group, Schema
from plainbayes.sources.source import Examples
from plainbayes.sources.trainer import new_model
from plainbayes.tuned.text_family import TunedNames, TunedTags, TunedText
from plainbayes.tuning.attempt import FEWEST_CASES, Attempt, Sample
from plainbayes.tuning.copies import level_hashes, mixed, row_traits
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.promise import group_column, held_out, mean_and_error, telling_gaps
from plainbayes.tuning.weights import log_losses
from plainbayes.tuning.words import Documents
from plainbayes.values.column import Column
from plainbayes.values.guess import named_as_identifier
from plainbayes.words.tokenizer import alphabet, fold

Progress = Callable[[str, float], None]
_AMPLE_TEXT = 36 << 20  # bytes; nearly all that a sample may hold
_PIECES = (1, 4)  # their lengths, in characters
_LONGEST_FOR_PIECES = 300  # bytes in a row; longer texts have words enough
_TRIAL_ROWS = 4000
_TRIAL_BYTES = 400_000
_GAIN_A_MEGABYTE = 0.01  # of the loss: pieces take time, so more is asked of them in a large sample
_SURE_OF_PIECES = 2  # standard errors of gain, to add pieces to words
_SURE_OF_NAMES = 3  # and to read a column as names
_LEAST_UNSEEN = 0.2  # the share of new values at which a category may be better read as a name
_MOST_TRADITIONAL = 0.05  # in Japanese and in traditional Chinese, a fifth of the characters fold
_MOST_STRAY = 0.005  # of the characters; English has far fewer accents, and German has 1%
_SERIAL = re.compile(r"(?i)[0-9a-f-]{8,}|\d+")
_ACCENTED = re.compile("LETTER .*(WITH|SHORT I)")


@one_blas_thread
def tune(
    rows: Examples,
    families: Any = None,
    random_state: Any = 0,
    threads: int = 1,
    progress: Progress | None = None,
) -> Model:
    """A tuned model that holds no rows yet. `progress` hears of each stage and the share done."""
    schema = new_model(rows, families, Settings()).schema
    seed = int(random_state)
    tell = progress or (lambda stage, share: None)
    tell("reading columns", 0)
    schema = _with_texts_drafted(rows, schema, seed, threads)
    traits, hashes = row_traits(rows.frame, schema)
    every = TuningRows.of(rows, traits, hashes, seed, threads)
    sample = Sample(rows, schema, threads)

    tell("checking on held-out rows", 0.1)
    check, attempt = held_out(sample, every)

    tell("weighing views", 0.6)
    # Counts add, so a large table needs no second tuning. The weights of words would miss the rows,
    # unless those are anyway a small part of all the text.
    has_text = any(isinstance(part, Documents) for part in sample.parts)
    if not attempt or (has_text and rows.frame.text_sizes().sum() < _AMPLE_TEXT):
        attempt = Attempt(sample, every)
    partial_rows, leaks = attempt.standing_alone()
    scale = check.scale() if check else 1.0
    model = attempt.model(scale, partial_rows)

    found: dict[str, Any] = {"rows": round(every.n_cases)}
    if check:
        shares = (check.spreads / (check.spreads.sum() or 1)).tolist()
        found["columns"] = [[*pair] for pair in zip(schema.names, shares, strict=True) if pair[1]]
        found |= check.promise(scale)
        for name in telling_gaps(traits, every):
            leaks.setdefault(name)
        found["leaks"] = [[*leak] for leak in leaks.items()]
        found["new"] = "times" if every.forward else "rows" if rows.groups is None else "groups"
        found["copies"] = len(hashes) - int(every.cases.max()) - 1 if rows.groups is None else 0
    if check and rows.groups is None and (name := group_column(traits, every)) is not None:
        tell("checking on held-out groups", 0.8)
        grouped = rows._replace(groups=_column(rows, name))
        if by_group := held_out(sample, TuningRows.of(grouped, traits, hashes, seed, threads))[0]:
            found["group"] = by_group.promise(scale) | {"column": name}
    model.notes = {"tuning": found}
    model.families = families
    model.target = rows.target
    tell("weighing views", 1)
    return model


def _column(rows: Examples, name: Hashable) -> Column:
    return rows.frame.column(rows.frame.names.index(name))


def _with_texts_drafted(rows: Examples, schema: Schema, seed: int, threads: int) -> Schema:
    """With a tuned family, still without weights, for each text, set of tags and telling name."""
    if rows.frame.is_uniform:
        return schema
    texts = {name: family for name, family in schema.families.items() if isinstance(family, Text)}
    sizes = {name: _column(rows, name).sizes().mean() for name in texts}
    drafts: dict[Hashable, Family] = {}
    for name, family in texts.items():
        column = _column(rows, name)
        drafts[name] = words = _draft(family, column)
        is_free = family == Text() and column.stored != "tokens"  # the user's choice holds
        if is_free and sizes[name] and sum(sizes.values()) <= _LONGEST_FOR_PIECES:
            pieces = replace(words, chars=_PIECES)
            least = _GAIN_A_MEGABYTE * max(sizes[name] * rows.frame.n_rows / 1e6, 1)
            gain, error = _gain(rows, schema, name, [words, pieces], seed, threads)
            if gain > max(_SURE_OF_PIECES * error, least):
                drafts[name] = pieces
    for name, reason in schema.reasons.items():
        if reason in ("identifier", "strings") and _may_be_names(_column(rows, name)):
            names = TunedNames(chars=_PIECES, whole=reason == "strings")
            gain, error = _gain(rows, schema, name, [schema.families[name], names], seed, threads)
            if gain > _SURE_OF_NAMES * error:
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
    if column.stored == "tokens":
        return draft
    texts = (text[:200] for text in column.values() if isinstance(text, str))
    codes = np.frombuffer(fold(" ".join(texts)).encode("utf-32-le", "surrogatepass"), np.uint32)
    counts = np.bincount(codes)
    seen = {chr(code): counts[code] for code in np.flatnonzero(counts).tolist()}
    # Accents and traditional characters are no disguise in a language that is written with them.
    accented = [c for c in seen if _ACCENTED.search(unicodedata.name(c, ""))]
    is_native = sum(seen[c] for c in accented) > _MOST_STRAY * len(codes)
    chinese = [c for c in seen if "\u3400" <= c <= "\u9fff"]
    n_traditional = sum(seen[c] for c in chinese if c in alphabet(True, True).changes)
    return replace(
        draft,
        disguises=True,
        simplified=bool(n_traditional <= _MOST_TRADITIONAL * sum(seen[c] for c in chinese)),
        native="".join(accented) if is_native else "",
    )


def _may_be_names(column: Column) -> bool:
    """Whether its strings are often new. Serial numbers are not tried: they tell only the order."""
    sample = [*map(str, column.sample)]
    if column.stored != "string" or len(set(sample)) <= _LEAST_UNSEEN * len(sample):
        return False
    forms = Counter(_SERIAL.sub("", text) for text in sample)
    if named_as_identifier(column) or max(forms.values()) > 0.9 * len(sample):
        return False
    hashes = level_hashes(column)
    repeats = np.unique(hashes[hashes != 0], return_counts=True)[1]
    return bool((repeats == 1).sum() >= _LEAST_UNSEEN * repeats.sum() and column.sizes().any())


def _with_families(schema: Schema, families: dict[Hashable, Family]) -> Schema:
    """The schema with each of these columns in a group of its own."""
    if not families:
        return schema
    groups = []
    for family, names in schema.groups:
        if others := [name for name in names if name not in families]:
            groups.append(Group(family, others))
    groups += [Group(family, [name]) for name, family in families.items()]
    as_names = {name: "names" for name in families if isinstance(families[name], TunedNames)}
    kinds = {name: kind for name, kind in schema.notation.kinds.items() if name not in as_names}
    return replace(
        schema,
        groups=tuple(groups),
        reasons=schema.reasons | as_names,
        notation=replace(schema.notation, kinds=kinds),
    )


def _gain(
    rows: Examples,
    schema: Schema,
    name: Hashable,
    rivals: Sequence[Family | None],
    seed: int,
    threads: int,
) -> tuple[float, float]:
    """The share of one column's loss that the second family saves over the first, and its error.

    The column is tuned by itself, on some thousands of rows. None stands for leaving it out.
    """
    schema = replace(schema, groups=())
    column = _column(rows, name)
    sizes = column.sizes()
    most = int(min(_TRIAL_ROWS, _TRIAL_BYTES / sizes[sizes > 0].mean() + 1))
    if len(column) > most:  # by content, so that the rows' order plays no part
        ranks = mixed(level_hashes(column) + np.uint64(seed))
        last = np.sort(ranks[sizes > 0])[:most][-1]
        rows = rows.take(np.flatnonzero((ranks <= last) & (sizes > 0)))
    traits, hashes = row_traits(rows.frame, _with_families(schema, {name: Text()}))
    tried = TuningRows.of(rows, traits, hashes, seed, threads)
    labels = tried.labels[tried.judged]
    weights = tried.weights[tried.judged]
    if weights.sum() < FEWEST_CASES:
        return 0, 0

    def losses(family: Family | None) -> Array:
        if family is None:
            return -np.log(tried.prior)[labels]
        sample = Sample(rows, _with_families(schema, {name: family}), threads)
        return log_losses(Attempt(sample, tried).weights.scores, labels)

    before, after = map(losses, rivals)
    shares = (before - after) / (np.average(before, weights=weights) + 1e-12)
    return mean_and_error(shares, weights, tried.blocks[tried.judged])
