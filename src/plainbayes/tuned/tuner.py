"""From labelled rows to a tuned model that is ready to count them."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from plainbayes.arrays import Floats, Ints, frozen
from plainbayes.columns.fingerprints import class_fingerprints
from plainbayes.columns.frame import Frame, Names, SparseFrame
from plainbayes.columns.labels import Labels
from plainbayes.errors import CellError
from plainbayes.families.text import Text
from plainbayes.model.model import Model
from plainbayes.model.schema import Group, Schema
from plainbayes.model.scoring import log_posteriors
from plainbayes.model.settings import Settings, Tuning
from plainbayes.model.training import Examples, new_model
from plainbayes.tuned import summary
from plainbayes.tuned.distinct_rows import DistinctRows, distinct_rows, stratified_folds
from plainbayes.tuned.table_tuner import TableTuner
from plainbayes.tuned.text_family import TunedCounts, TunedText
from plainbayes.tuned.text_tuner import TextTuner
from plainbayes.tuned.view_weights import Weights

Progress = Callable[[str, float], None]
Tuner = TableTuner | TextTuner
_FEWEST_ROWS, _FOLDS = 10, 5
_WIDE, _MOST_VALUED = 200, 1000  # a wider sparse matrix is mostly taken for a bag of words


def tune(
    rows: Examples, families: Any = None, random_state: Any = 0, threads: int = 1,
    progress: Progress | None = None,
) -> Model:  # fmt: skip
    """A tuned model that holds no rows yet. `progress` hears of each stage and the share done."""
    schema = new_model(rows, families, Settings()).schema
    seed, tell = int(random_state), progress or _tell_nobody
    # Our own threads share the work; more from the BLAS would fight them, and change the rounding.
    with _libraries().limit(limits=1, user_api="blas"):
        model = _tuned(rows, schema, seed, threads, tell, check=True)
    model.families, model.target = families, rows.target
    return model


def _tuned(
    rows: Examples, schema: Schema, seed: int, threads: int, tell: Progress, check: bool
) -> Model:
    groups, untuned = _draft_groups(schema, rows)
    frames = schema.regrouped(groups).select(rows.frame)
    sample = np.arange(rows.frame.n_rows)
    weights = np.broadcast_to(rows.labels.weights, len(sample)).copy()
    present, labels = np.unique(rows.labels.codes[sample], return_inverse=True)
    classes = [rows.labels.classes[code] for code in present]
    tell("reading columns", 0)
    tuners = [_tuner(schema, *pair, sample, threads) for pair in zip(groups, frames, strict=True)]
    hashes = [values for tuner in tuners for values in tuner.hashes()]
    has_text = any(isinstance(tuner, TextTuner) for tuner in tuners)
    distinct = distinct_rows(hashes, labels.astype(np.int32), weights, len(classes), seed, has_text)
    fitted = _fitted_weights(tuners, distinct, threads, tell)
    unseen = fitted.calibrate()
    if check and fitted.may_be_overfitted:
        tell("checking on held-out rows", 0.95)
        positions, cases = sample[distinct.positions], distinct.weights * distinct.unit
        held_out = _held_out_evidence(rows, schema, positions, cases, seed, threads)
        unseen = fitted.rescale(held_out[distinct.judged][:, present], least=0.05)
    pairs = [(tuner, group.names) for tuner, group in zip(tuners, groups, strict=True)]
    tuned = [Group(tuner.family(distinct.unit, classes), names) for tuner, names in pairs]
    signature = 0
    for array in (*hashes, labels, fitted.parameters()):
        signature = zlib.crc32(np.ascontiguousarray(array).data, signature)
    biases = tuple((fitted.bias - fitted.bias.mean()).tolist())
    settings = Settings(tuning=Tuning(signature, seed, tuple(class_fingerprints(classes)), biases))
    model = Model(replace(schema, groups=(*untuned, *tuned)), settings)
    if check:
        views = [(tuner.views_by_column(), names) for tuner, names in pairs]
        model.notes = {"tuning": summary.findings(fitted, unseen, views)}
    tell("weighing views", 1)
    return model


def _held_out_evidence(
    rows: Examples, schema: Schema, positions: Ints, weights: Floats, seed: int, threads: int
) -> Floats:
    """(positions, classes): each row's evidence from a model that was tuned without it."""
    codes, classes = rows.labels.codes[positions], rows.labels.classes
    evidence, fold_of = np.zeros((len(codes), len(classes))), stratified_folds(codes, _FOLDS)
    for fold in range(_FOLDS):
        kept, held = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        totals = np.bincount(codes[kept], weights[kept], len(classes)).astype(np.float64)
        frame = rows.frame.take(positions[kept])
        labels = Labels(classes, codes[kept], frozen(weights[kept]), totals)
        others = Examples(frame, labels, None)
        model = _tuned(others, schema, seed, threads, _tell_nobody, check=False)
        model.learn(frame, labels, threads)
        logs = log_posteriors(model, rows.frame.take(positions[held]), threads)
        evidence[np.ix_(held, totals > 0)] = logs - np.log(totals[totals > 0] / totals.sum())
    return evidence


def _tell_nobody(stage: str, share: float) -> None:
    pass


def _fitted_weights(
    tuners: list[Tuner], rows: DistinctRows, threads: int, tell: Progress
) -> Weights:
    tell("weighing views", 0.1)
    fitted = Weights(rows, threads)
    fitted.start([view for tuner in tuners for view in tuner.views(rows)])
    tell("weighing views", 0.3)
    cost = fitted.fit(steps=10, tolerance=0.003)
    for tuner in tuners:
        if isinstance(tuner, TableTuner):
            tuner.search(fitted, cost, lambda share: tell("combining columns", 0.35 + 0.6 * share))
    fitted.fit(steps=6, tolerance=3e-4)
    return fitted


def _tuner(schema: Schema, group: Group, frame: Frame, sample: Ints, threads: int) -> Tuner:
    frame = frame.take(sample) if len(sample) < frame.n_rows else frame
    try:
        if isinstance(group.family, TunedText):
            return TextTuner(frame, group.family, threads)
        return TableTuner(frame, [schema.family_names[name] for name in group.names], threads)
    except CellError as error:
        raise type(error)(error.column, sample[error.row], error.problem) from None


def _draft_groups(schema: Schema, rows: Examples) -> tuple[tuple[Group, ...], list[Group]]:
    """The groups to tune, and those that stay plain.

    Each text is tuned by itself, and all other columns together. But bins cut from a handful of
    rows, or from one class, would blind the model to what it learns later.
    """
    texts, others = [], []
    for family, names in schema.groups:
        if family == Text():
            texts.append(Group(TunedText(), names))
        elif isinstance(family, Text):  # the user's choice of tokens holds
            texts.append(Group(TunedText(family.ngrams, punctuation=family.punctuation), names))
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


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
