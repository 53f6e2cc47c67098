"""A whole tuning, checked on rows that it never saw. That calibrates it and makes its promise."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.explaining import importance
from plainbayes.explaining.description import describe_ranking
from plainbayes.explaining.printing import as_text, joined, printable
from plainbayes.explaining.telling_words import has_pieces
from plainbayes.families.terms import quoted
from plainbayes.model.model import Model
from plainbayes.model.scoring import log_posteriors
from plainbayes.tuned.attempt import FEWEST_CASES, Attempt, Sample
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import log_losses, margins_and_rivals, softplus
from plainbayes.tuning.copies import Trait, agreement
from plainbayes.values.vocabulary import first_sightings
from plainbayes.words.cut import GAP

_FOLDS, _AMPLE_CASES = (4, 10), 700  # a fold is a quarter of the rows, or of many rows a tenth
# Folds are held out in turn until they hold this much.
_ENOUGH_CASES, _ENOUGH_UNCOMMON, _ENOUGH_BLOCKS, _FOLDS_OF_TIME = 600, 100, 10, 3
_ENOUGH_GAIN, _MOST_CASES = 80, 4000  # the gain over the prior is in nats, over all those rows
_CHEAP_CELLS = 20_000  # a smaller table is held out whole, for the closest promise
_LUCKY_GAIN = 7  # in nats: about the most that a hundred rows of noise give, in thousands of tries
_LUCKY_SAVING = 2  # in nats: what a scale two standard errors from the right one seems to save
_LEAST_SCALE = 0.1  # so that a model which found nothing can still learn


class HeldOut(NamedTuple):
    """Rows, each with the prior and the evidence of a model tuned and counted without it."""

    labels: Ints
    weights: Floats  # summing to 1
    blocks: Ints
    n_cases: float
    log_priors: Array  # (rows, classes), as is the evidence
    evidence: Array
    spreads: Floats  # of each column's contributions; see explaining/importance.py

    def losses(self, scale: float) -> Array:
        """Each row's log loss, with its evidence so scaled."""
        return log_losses(self.log_priors + np.float32(scale) * self.evidence, self.labels)

    def mean(self, values: Array) -> tuple[float, float]:
        """With its standard error, for which a block counts once."""
        mean = float(self.weights @ values)
        pulls = np.bincount(self.blocks, self.weights * (values - mean))
        n_blocks = len(np.unique(self.blocks))
        return mean, float(np.sqrt(pulls @ pulls * n_blocks / max(n_blocks - 1, 1)))

    def is_enough(self, n_cases: float) -> bool:
        """To make a promise on. A weak model takes more rows to calibrate than a strong one."""
        uncommon = 1 - np.bincount(self.labels).max() / len(self.labels)
        gain = self.weights @ (self.losses(0) - self.losses(1))
        return bool(
            n_cases >= _ENOUGH_CASES
            and n_cases * uncommon >= _ENOUGH_UNCOMMON
            and (n_cases * gain >= _ENOUGH_GAIN or n_cases >= _MOST_CASES)
            and len(np.unique(self.blocks)) >= _ENOUGH_BLOCKS
        )

    def scale(self) -> float:
        """What to multiply the evidence by. A gain over the prior that may be luck is let go."""
        # Few rows may hold no surprise, so half of one is added: a sure case, had it been wrong.
        sure = np.argsort(self.losses(1) - self.losses(0))[: len(self.labels) // 10 + 1]
        priors, evidence, labels = self.log_priors[sure], self.evidence[sure], self.labels[sure]

        def cost(scale: float) -> float:
            margins = margins_and_rivals(priors + np.float32(scale) * evidence, labels)[0]
            surprise = softplus(margins).mean() / 2
            loss = self.n_cases * (self.weights @ self.losses(scale))
            return loss + surprise + 3 * (scale - 1) ** 2

        best = minimize_scalar(cost, bounds=(0, 1.1), options={"xatol": 0.01}).x
        # The weights were fitted out of fold already, so 1 stands unless these rows refute it.
        best = 1 + (best - 1) * (1 - _LUCKY_SAVING / max(cost(1) - cost(best), _LUCKY_SAVING))
        gains = self.losses(0) - self.losses(best)
        gain, noise = self.mean(gains)
        # A rare class weighs little in the sample of a huge table, but each of its rows is proof.
        nats = self.n_cases * max(gain, gains.mean())
        luck = max(noise / gain, _LUCKY_GAIN / nats) if gain > 0 else 1
        trust = 1 - luck**2  # James and Stein's shrinkage
        return max(round(float(best * trust), 2), _LEAST_SCALE)

    def promise(self, scale: float) -> dict[str, Any]:
        """The figures to expect, as plain data."""
        scores = self.log_priors + np.float32(scale) * self.evidence
        accuracy, noise = self.mean(scores.argmax(axis=1) == self.labels)
        # After Agresti and Coull, so that a perfect score has some error too.
        smoothed = (accuracy * self.n_cases + 2) / (self.n_cases + 4)
        noise = max(noise, float(np.sqrt(smoothed * (1 - smoothed) / (self.n_cases + 4))))
        # One guess for all rows, since each fold's own prior leans away from that fold.
        guess = self.weights @ np.exp(self.log_priors)
        losses, constant = self.losses(scale), -np.log(guess)[self.labels]
        gain, luck = self.mean(constant - losses)
        return {
            "held_out": len(self.labels),
            "accuracy": accuracy,
            "accuracy_error": noise,
            "baseline": float(np.bincount(self.labels, self.weights).max()),
            "log_loss": self.mean(losses)[0],
            "log_loss_error": self.mean(losses)[1],
            "baseline_log_loss": self.mean(constant)[0],
            "auc": self._auc(np.log(guess) + scale * self.evidence),
            "beats_guessing": bool(gain > luck and scale > _LEAST_SCALE),
        }

    def _auc(self, scores: Floats) -> float | None:
        """The mean over the classes, each against the rest."""
        logs = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        present, areas = np.unique(self.labels), []
        for label in present[: 1 if len(present) == 2 else None] if len(present) > 1 else ():
            rank, is_own = np.unique(logs[:, label], return_inverse=True)[1], self.labels == label
            own, others = (np.bincount(rank, self.weights * side) for side in (is_own, ~is_own))
            areas.append(own @ (np.cumsum(others) - others / 2) / own.sum() / others.sum())
        return float(np.mean(areas)) if areas else None


def held_out(sample: Sample, rows: TuningRows) -> tuple[HeldOut | None, Attempt | None]:
    """Tune, count and predict as a user would, fold by fold. None if the rows are too few.

    If one fold was enough, its attempt comes too, since that has seen most of the rows.
    """
    # Folds with equal shares of each class would pass the sample's luck in those off as knowledge.
    n_folds = 4 if rows.forward else int(np.clip(rows.weights.sum() // _AMPLE_CASES, *_FOLDS))
    folds, frame, threads = rows.dealt(n_folds, by_class=False), sample.frame, sample.threads
    if rows.weights.sum() < FEWEST_CASES or rows.n_classes < 2 or folds.n_folds < 2 - rows.forward:
        return None, None
    log_priors, evidence = np.zeros((2, len(rows.labels), rows.n_classes), np.float32)
    is_cheap = frame.n_rows * len(sample.schema.used) + frame.text_sizes().sum() / 8 < _CHEAP_CELLS
    done, spreads = np.zeros(len(rows.labels), bool), np.zeros(len(sample.schema.names))
    for turn, fold in enumerate(reversed(range(folds.n_folds)), 1):
        train, test = folds.train(fold), folds.test(fold)
        attempt = Attempt(sample, others := rows.only(train))
        model = attempt.model()
        model.learn(frame.take(others.positions), others.as_labels(), threads)
        logs = log_posteriors(model, held := frame.take(rows.positions[test]), threads)
        spreads += importance.spreads(model, held, rows.weights[test], threads)
        totals = np.bincount(rows.labels[train], rows.weights[train], rows.n_classes)
        logs -= np.log(others.prior)
        evidence[np.ix_(test, totals > 0)] = logs
        totals[totals == 0] = 0.5  # the whole model will know the classes that this one lacks
        log_priors[test] = np.log(totals / totals.sum())
        done |= test
        weights = rows.weights[done] / rows.weights[done].sum()
        checked = HeldOut(
            rows.labels[done], weights, rows.blocks[done],
            1 / (weights @ weights) / rows.rows_per_case, log_priors[done], evidence[done], spreads,
        )  # fmt: skip
        is_enough = not is_cheap and checked.is_enough(done.sum() / rows.rows_per_case)
        if is_enough and (turn >= _FOLDS_OF_TIME or not rows.forward):
            break
    return checked, attempt if turn == 1 and not rows.forward else None


_WHAT_IS_NEW = {"rows": "new rows like these", "groups": "new groups", "times": "later rows"}
_MOST_LEAKS = 8


def summary(model: Model) -> str:
    """The quality to expect, what matters most, and any column that the user should look at."""
    found = model.notes.get("tuning")
    if not found:
        return ""
    if "accuracy" not in found:
        return joined(
            ["There are too few separate rows to estimate the model's quality on new ones."]
        )
    blocks = [_promise(found)]
    if model.settings.priors is not None:
        blocks[0] += (
            "\nThese figures are for the classes' shares in the training rows, not for your priors."
        )
    if found.get("beats_guessing", True):
        blocks += [*describe_ranking(model), *_telling_words(model)]
    blocks += [printable(_leak(*leak)) for leak in found["leaks"][:_MOST_LEAKS]]
    if group := found.get("group"):
        blocks.append(printable(
            f"Warning: rows with the same {group['column']!r} tend to share their label, as one "
            f"customer's rows do. For values of it that are new, expect {_figures(group)}. If that "
            "is what you will predict, name it with --group, or groups= in Python."
        ))  # fmt: skip
    return joined(blocks)


def _promise(found: dict[str, Any]) -> str:
    if "held_out" not in found:  # saved in format 1
        return (
            f"On the rows it was tuned on, each left out in turn, accuracy was "
            f"{found['accuracy']:.1%} and log loss {found['log_loss']:.3f}.\n"
            f"Always answering the commonest class scores {found['baseline']:.1%}."
        )
    lines = [
        f"On {_WHAT_IS_NEW[found['new']]}, expect {_figures(found)}.",
        f"Guessing from the classes' shares gives accuracy {found['baseline']:.1%}, "
        f"log loss {_loss(found['baseline_log_loss'])} and AUC 0.5.",
        f"Measured on {found['held_out']:,} rows that were held out of tuning and counting.",
    ]
    if found["copies"] > 0.05 * found["rows"]:
        lines.append(
            f"{found['copies']:,} rows repeat others, or nearly, and were held out with them."
        )
    if not found["beats_guessing"]:
        lines.append("The model is no better than guessing, so its answers stay near those shares.")
    return "\n".join(lines)


def _figures(found: dict[str, Any]) -> str:
    accuracy = f"accuracy {found['accuracy']:.1%} ± {2 * found['accuracy_error']:.1%}"
    loss = f"log loss {_loss(found['log_loss'])}"
    if found["auc"] is None:
        return f"{accuracy} and {loss}"
    return f"{accuracy}, {loss} and AUC {found['auc']:.3f}"


def _loss(value: float) -> str:
    """Where a class is very rare, all the difference lies beyond three decimals."""
    return f"{value:.3f}" if value >= 0.01 else f"{value:.5f}"


def _leak(name: Any, accuracy: float | None) -> str:
    name = repr(name) if isinstance(name, str) else f"column {name}"
    if accuracy is None:
        sign = f"whether {name} is filled in singles out one class"
    else:
        sign = f"{name} alone gets {accuracy:.1%} of the rows right"
    return (
        f"Warning: {sign}, so it may give the answer away. If it will not be known when you "
        "predict, give it the family 'ignore'."
    )


def _telling_words(model: Model) -> list[str]:
    blocks, largest = list[str](), np.sort(np.argsort(-model.class_weights, kind="stable")[:30])
    for part in model.parts:
        if isinstance(part.family, TunedText) and len(part.names) == 1:
            fitted = part.fitted(model.smoothing)
            by_class, words = part.family.telling_words(fitted, 200), []
            for texts in (fitted.tally.vocabulary.texts(by_class[c]) for c in largest):
                whole = [t for t in texts if not (GAP in t and has_pieces(part.family.cut))]
                words.append(", ".join(map(quoted, whole[:6])))
            rows = [[str(model.classes[c]), own] for c, own in zip(largest, words, strict=True)]
            blocks.append(as_text([["class", f"telling words in {part.names[0]}"], *rows]))
    return blocks


_FEWEST_GROUPS, _LEAST_AGREEMENT = 20, 0.15


def leaks(
    errors: dict[Hashable, tuple[float, float, float]], traits: list[Trait], rows: TuningRows
) -> list[list[Any]]:
    """[column, its accuracy alone], or [column, None] if it is enough to know that it is filled.

    `errors` has each column's errors alone, those of guessing, and the cases tried.
    """
    found: dict[Hashable, float | None] = {}
    for name, (wrong, guessing, cases) in errors.items():
        # A row at each border between two classes may fall on the wrong side of a cut.
        if guessing >= 10 and wrong < 0.05 * guessing + min(rows.n_classes - 1, guessing / 20):
            found[name] = 1 - wrong / cases
    for values, name, _ in traits:
        if name is not None and name not in found:
            is_gap = (np.isinf(values) if values.dtype.kind == "f" else values == 0)[rows.positions]
            if is_gap.any() and (_marks_a_class(is_gap, rows) or _marks_a_class(~is_gap, rows)):
                found[name] = None
    return [[name, accuracy] for name, accuracy in found.items()]


def group_column(traits: list[Trait], rows: TuningRows) -> Hashable | None:
    """The column, if any, with many values, whose rows share their label as one customer's do."""
    best, most = None, _LEAST_AGREEMENT
    labels, ones = rows.labels, np.ones(len(rows.labels))
    for values, name, is_date in traits:
        is_number = values.dtype.kind == "f"
        if name is None or is_date:
            continue
        values = values[rows.positions]
        sets, first = first_sightings(values)
        sizes = np.bincount(sets)
        if not _may_be_groups(sizes) or (is_number and (values[np.isfinite(values)] % 1).any()):
            continue
        own = agreement(sets, labels, ones) - 4 / np.sqrt(len(sets) - len(sizes))
        if is_number and own > most:  # near values agree too, if it is an amount and no name
            own -= max(_agreement_of_neighbours(np.argsort(values[first]), labels[first]), 0)
        if own > most:
            best, most = name, own
    return best


def _may_be_groups(sizes: Ints) -> bool:
    return bool(
        np.count_nonzero(sizes > 1) >= _FEWEST_GROUPS
        and sizes[sizes > 1].sum() > sizes.sum() / 2
        and sizes.max() <= sizes.sum() / 10
    )


def _agreement_of_neighbours(rising: Ints, labels: Ints) -> float:
    differing = np.mean(np.diff(labels[rising]) != 0)
    return float(1 - differing / (1 - np.square(np.bincount(labels) / len(labels)).sum() + 1e-9))


def _marks_a_class(chosen: Array, rows: TuningRows) -> bool:
    """Whether these rows are all of one class, a good part of it, and too many to be luck."""
    by_class = np.bincount(rows.labels[chosen], rows.weights[chosen], rows.n_classes)
    label = by_class.argmax()
    return bool(
        by_class[label] >= 0.99 * by_class.sum()
        and by_class[label] >= 0.3 * rows.prior[label] * rows.weights.sum()
        and by_class[label] * np.log(rows.prior[label]) < -15
    )
