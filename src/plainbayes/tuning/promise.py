"""The promise: a whole tuning checked on rows that it never saw, and what that tells the user.

The same rows calibrate the model. The summary also warns of a column that gives the answer away,
or that names the rows' groups.
"""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.explaining import contributions
from plainbayes.explaining.description import describe_ranking
from plainbayes.explaining.printing import as_text, joined, printable
from plainbayes.explaining.reasons import has_pieces
from plainbayes.families.terms import quoted
from plainbayes.model.model import Model
from plainbayes.model.scoring import log_posteriors
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuning.attempt import FEWEST_CASES, Attempt, Sample
from plainbayes.tuning.copies import Trait, agreement
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import log_losses, odds_against
from plainbayes.values.labels import Labels
from plainbayes.values.strings import first_sightings
from plainbayes.words.cut import GAP

_FOLDS = (4, 10)  # a fold is a quarter of the rows, or of many rows a tenth
_AMPLE_CASES = 700  # for one fold
# Folds are held out in turn until they hold this much.
_ENOUGH_CASES = 600
_ENOUGH_UNCOMMON = 100  # cases outside the commonest class
_ENOUGH_BLOCKS = 10
_ENOUGH_GAIN = 80  # over the prior, in nats over all those rows
_MOST_CASES = 4000  # which are enough whatever the gain
_FOLDS_OF_TIME = 3
_CHEAP_CELLS = 20_000  # a smaller table is held out whole, for the closest promise
_LUCKY_GAIN = 7  # in nats: about the most that a hundred rows of noise give, in thousands of tries
_LUCKY_SAVING = 2  # in nats: what a scale two standard errors from the right one seems to save
_LEAST_SCALE = 0.1  # so that a model which found nothing can still learn
_FEWEST_GROUPS = 20
_LEAST_AGREEMENT = 0.15  # within the groups
_WHAT_IS_NEW = {"rows": "new rows like these", "groups": "new groups", "times": "later rows"}
_MOST_LEAKS = 8


def mean_and_error(values: Array, weights: Floats, blocks: Ints) -> tuple[float, float]:
    """A weighted mean, and its standard error, for which a block counts once."""
    mean = float(np.average(values, weights=weights))
    pulls = np.bincount(blocks, weights * (values - mean)) / weights.sum()
    n_blocks = len(np.unique(blocks))
    return mean, float(np.sqrt(pulls @ pulls * n_blocks / max(n_blocks - 1, 1)))


class HeldOut(NamedTuple):
    """Rows, each with the prior and the evidence of a model tuned and counted without it."""

    labels: Ints
    weights: Floats  # summing to 1
    blocks: Ints
    n_cases: float
    log_priors: Array  # (rows, classes), as is the evidence
    evidence: Array
    spreads: Floats  # of each column's contributions

    def scores(self, scale: float) -> Array:
        """(rows, classes), with the evidence so scaled."""
        return self.log_priors + np.float32(scale) * self.evidence

    def losses(self, scale: float) -> Array:
        """Each row's log loss, with its evidence so scaled."""
        return log_losses(self.scores(scale), self.labels)

    def mean(self, values: Array) -> tuple[float, float]:
        """The mean of a value for each row, and its standard error."""
        return mean_and_error(values, self.weights, self.blocks)

    def is_enough(self, n_cases: float) -> bool:
        """Whether a promise can rest on them. A weak model takes more rows than a strong one."""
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

        def cost(scale: float) -> float:
            odds = odds_against(self.scores(scale), self.labels)[1]
            surprise = np.log(1 + 1 / odds[sure]).mean() / 2
            loss = self.n_cases * (self.weights @ np.log(1 + odds))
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
        accuracy, noise = self.mean(self.scores(scale).argmax(axis=1) == self.labels)
        # After Agresti and Coull, so that a perfect score has some error too.
        smoothed = (accuracy * self.n_cases + 2) / (self.n_cases + 4)
        noise = max(noise, float(np.sqrt(smoothed * (1 - smoothed) / (self.n_cases + 4))))
        # One guess for all rows, since each fold's prior leans away from that fold.
        log_guess = np.log(self.weights @ np.exp(self.log_priors))
        losses = self.losses(scale)
        constant = -log_guess[self.labels]
        log_loss, log_loss_error = self.mean(losses)
        gain, luck = self.mean(constant - losses)
        labels = _labels(list(range(len(log_guess))), self.labels, self.weights)
        evaluator = Evaluator(labels.classes)
        evaluator.add(softmax(log_guess + scale * self.evidence, axis=1), labels)
        figures = evaluator.result()
        return {
            "held_out": len(self.labels),
            "accuracy": accuracy,
            "accuracy_error": noise,
            "baseline": figures.baseline_accuracy,
            "log_loss": log_loss,
            "log_loss_error": log_loss_error,
            "baseline_log_loss": float(self.weights @ constant),
            "auc": figures.auc,
            "beats_guessing": bool(gain > luck and scale > _LEAST_SCALE),
        }


def held_out(sample: Sample, rows: TuningRows) -> tuple[HeldOut | None, Attempt | None]:
    """Tune, count and predict as a user would, fold by fold. None if the rows are too few.

    If one fold was enough, its attempt comes too, since that has seen most of the rows.
    """
    n_folds = 4 if rows.forward else int(np.clip(rows.n_cases // _AMPLE_CASES, *_FOLDS))
    # Folds with equal shares of each class would pass the sample's luck in those off as knowledge.
    folds = rows.dealt(n_folds, by_class=False)
    if rows.n_cases < FEWEST_CASES or rows.n_classes < 2 or rows.blocks.max() < 1:
        return None, None
    frame = sample.frame
    is_cheap = frame.n_rows * len(sample.schema.used) + frame.text_sizes().sum() / 8 < _CHEAP_CELLS
    log_priors, evidence = np.zeros((2, len(rows.labels), rows.n_classes), np.float32)
    done = np.zeros(len(rows.labels), bool)
    spreads = np.zeros(len(sample.schema.names))
    for turn, fold in enumerate(reversed(range(folds.n_folds)), 1):
        train = folds.train(fold)
        test = folds.test(fold)
        others = rows.only(train)
        attempt = Attempt(sample, others)
        model = attempt.model()
        labels = _labels(others.classes, others.labels, others.given_weights)
        model.learn(frame.take(others.positions), labels, rows.threads)
        held = frame.take(rows.positions[test])
        totals = np.bincount(rows.labels[train], rows.weights[train], rows.n_classes)
        logs = log_posteriors(model, held, rows.threads)
        evidence[np.ix_(test, totals > 0)] = logs - np.log(others.prior)
        totals[totals == 0] = 0.5  # the whole model will know the classes that this one lacks
        log_priors[test] = np.log(totals / totals.sum())
        spreads += contributions.spreads(model, held, rows.weights[test], rows.threads)
        done |= test
        weights = rows.weights[done] / rows.weights[done].sum()
        checked = HeldOut(
            labels=rows.labels[done],
            weights=weights,
            blocks=rows.blocks[done],
            n_cases=1 / (weights @ weights) / rows.rows_per_case,
            log_priors=log_priors[done],
            evidence=evidence[done],
            spreads=spreads,
        )
        is_enough = not is_cheap and checked.is_enough(done.sum() / rows.rows_per_case)
        if is_enough and (turn >= _FOLDS_OF_TIME or not rows.forward):
            break
    return checked, attempt if turn == 1 and not rows.forward else None


def _labels(classes: list[Any], codes: Ints, weights: Floats) -> Labels:
    totals: Array = np.bincount(codes, weights, len(classes))
    return Labels(classes, codes, frozen(weights), totals)


def telling_gaps(traits: list[Trait], rows: TuningRows) -> Iterator[Hashable]:
    """The columns in which having a value, or having none, singles out one class."""
    for values, name, _ in traits:
        is_gap = (np.isinf(values) if values.dtype.kind == "f" else values == 0)[rows.positions]
        if name is None or not is_gap.any():
            continue
        for chosen in (is_gap, ~is_gap):
            by_class = np.bincount(rows.labels, rows.weights * chosen)
            weight = by_class.max()
            share = rows.prior[by_class.argmax()]
            # They are all of one class, a good part of it, and too many to be luck.
            is_most = weight >= max(0.99 * by_class.sum(), 0.3 * share * rows.n_cases)
            if is_most and weight * np.log(share) < -15:
                yield name


def group_column(traits: list[Trait], rows: TuningRows) -> Hashable | None:
    """The column, if any, with many values, whose rows share their label as one customer's do."""
    best = None
    most = _LEAST_AGREEMENT
    for values, name, is_date in traits:
        if name is None or is_date:
            continue
        values = values[rows.positions]
        is_number = values.dtype.kind == "f"
        sets, first = first_sightings(values)
        sizes = np.bincount(sets)
        if not _may_be_groups(sizes) or (is_number and (values[np.isfinite(values)] % 1).any()):
            continue
        excess = agreement(sets, rows.labels) - 4 / np.sqrt(len(sets) - len(sizes))
        if is_number and excess > most:  # near values agree too, if it is an amount and no name
            labels = rows.labels[first[np.argsort(values[first])]]
            by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum() + 1e-9
            excess -= max(1 - np.mean(np.diff(labels) != 0) / by_chance, 0)
        if excess > most:
            best = name
            most = excess
    return best


def _may_be_groups(sizes: Ints) -> bool:
    repeated = sizes[sizes > 1]
    return (
        len(repeated) >= _FEWEST_GROUPS
        and repeated.sum() > sizes.sum() / 2
        and sizes.max() <= sizes.sum() / 10
    )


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
    if model.classes and found.get("beats_guessing", True):
        blocks += [*describe_ranking(model), *_telling_words(model)]
    blocks += [printable(_leak(*leak)) for leak in found["leaks"][:_MOST_LEAKS]]
    if group := found.get("group"):
        warning = (
            f"Warning: rows with the same {group['column']!r} tend to share their label, as one "
            f"customer's rows do. For values of it that are new, expect {_figures(group)}. If that "
            "is what you will predict, name it with --group, or groups= in Python."
        )
        blocks.append(printable(warning))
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


def _telling_words(model: Model) -> Iterator[str]:
    """For each text, a table of the words that do most for each of the largest classes."""
    largest = np.sort(np.argsort(-model.class_weights, kind="stable")[:30])
    for part in model.parts:
        if isinstance(part.family, TunedText) and len(part.names) == 1:
            fitted = part.fitted(model.smoothing)
            by_class = part.family.telling_words(fitted, 200)
            rows = [["class", f"telling words in {part.names[0]}"]]
            for label in largest:
                tokens = fitted.tally.vocabulary.texts(by_class[label])
                words = [t for t in tokens if not (GAP in t and has_pieces(part.family.cut))]
                rows.append([str(model.classes[label]), ", ".join(map(quoted, words[:6]))])
            yield as_text(rows)
