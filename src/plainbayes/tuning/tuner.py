"""From labelled rows to a tuned model that is ready to count them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.base.arrays import one_blas_thread
from plainbayes.model.examples import Examples, new_model
from plainbayes.model.model import Model
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings
from plainbayes.tuned import suspects
from plainbayes.tuned.attempt import Attempt, Sample
from plainbayes.tuned.text_choice import with_texts_drafted
from plainbayes.tuned.text_family import TunedCounts, TunedText
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuning.copies import row_traits
from plainbayes.tuning.promise import held_out
from plainbayes.values.frame import Names, SparseFrame

Progress = Callable[[str, float], None]
_FEWEST_ROWS = 10
_AMPLE_TEXT = 36 << 20  # bytes; nearly all that a sample may hold
_WIDE, _MOST_VALUED = 200, 1000  # a wider sparse matrix is mostly taken for a bag of words


def tune(
    rows: Examples, families: Any = None, random_state: Any = 0, threads: int = 1,
    progress: Progress | None = None,
) -> Model:  # fmt: skip
    """A tuned model that holds no rows yet. `progress` hears of each stage and the share done."""
    schema = new_model(rows, families, Settings()).schema
    seed, tell = int(random_state), progress or _tell_nobody
    model = _tuned(rows, schema, seed, threads, tell)
    model.families, model.target = families, rows.target
    return model


@one_blas_thread
def _tuned(rows: Examples, schema: Schema, seed: int, threads: int, tell: Progress) -> Model:
    tell("reading columns", 0)
    schema = with_texts_drafted(rows, schema, seed, threads)
    traits, hashes = row_traits(rows.frame, schema)
    every = TuningRows.of(rows, traits, hashes, seed)
    sample = Sample(rows.frame, schema, *_draft_groups(schema, rows), hashes, seed, threads)
    tell("checking on held-out rows", 0.1)
    check, only = held_out(sample, every)
    tell("weighing views", 0.6)
    # Counts add, so a large table needs no second tuning. The weights of words would miss the rows,
    # unless those are anyway a small part of all the text.
    misses_rows = sample.has_text and rows.frame.text_sizes().sum() < _AMPLE_TEXT
    attempt = only if only and not misses_rows else Attempt(sample, every)
    errors, scale = attempt.weigh_alone(), check.scale() if check else 1.0
    model = attempt.model(scale)
    found: dict[str, Any] = {"rows": round(every.weights.sum())}
    if check:
        shares = (check.spreads / (check.spreads.sum() or 1)).tolist()
        found["columns"] = [[*pair] for pair in zip(schema.names, shares, strict=True) if pair[1]]
        found |= check.promise(scale) | {"leaks": suspects.leaks(errors, traits, every)}
        found["new"] = "times" if every.forward else "rows" if rows.groups is None else "groups"
        found["copies"] = len(hashes) - int(every.cases.max()) - 1 if rows.groups is None else 0
    if check and rows.groups is None and (name := suspects.group_column(traits, every)) is not None:
        tell("checking on held-out groups", 0.8)
        grouped = rows._replace(groups=rows.frame.column(rows.frame.names.index(name)))
        if by_group := held_out(sample, TuningRows.of(grouped, traits, hashes, seed))[0]:
            found["group"] = by_group.promise(scale) | {"column": name}
    model.notes = {"tuning": found}
    tell("weighing views", 1)
    return model


def _tell_nobody(stage: str, share: float) -> None:
    pass


def _draft_groups(schema: Schema, rows: Examples) -> tuple[tuple[Group, ...], list[Group]]:
    """The groups to tune, and those that stay plain.

    Each text is tuned by itself, and all other columns together. But bins cut from a handful of
    rows, or from one class, would blind the model to what it learns later.
    """
    texts, others = [], []
    for family, names in schema.groups:
        if isinstance(family, TunedText):
            texts.append(Group(family, names))
        elif isinstance(rows.frame, SparseFrame) and len(names) > _WIDE:
            rare, common = _by_density(rows.frame, names)
            texts += [Group(TunedCounts(), rare)] if rare else []
            others += [Group(family, common)] if common else []
        else:
            others.append(Group(family, names))
    weights = np.broadcast_to(rows.labels.weights, rows.frame.n_rows)
    cases = np.count_nonzero(weights) if (weights % 1).any() else weights.sum()
    if cases < _FEWEST_ROWS or np.count_nonzero(rows.labels.totals) < 2:
        return tuple(texts), others
    if len(others) > 1:
        members = {name for group in others for name in group.names}
        others = [Group(others[0].family, [name for name in schema.used if name in members])]
    return (*others, *texts), []


def _by_density(frame: SparseFrame, names: Names) -> tuple[Names, Names]:
    """The columns whose presence says most, and those filled so often that their values must."""
    matrix = frame.matrix[:: frame.n_rows // 10_000 + 1]
    shares = np.bincount(matrix.indices, minlength=matrix.shape[1]) / matrix.shape[0]
    fullest = np.argsort(-shares, kind="stable")[:_MOST_VALUED]
    common = {frame.names[j] for j in fullest[shares[fullest] > 0.5].tolist()}
    if not common:
        return names, []
    return [n for n in names if n not in common], [n for n in names if n in common]
