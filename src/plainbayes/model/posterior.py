"""From log joints to posteriors and choices. Each function works in place on (rows, classes)."""

import math

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.compiling import lean_kernel

# Scores this close are a tie, however the order of the rows happened to round them.
TIE = 1e-11
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


def keep_fewest_zeros(scores: Floats, zeros: Floats) -> None:
    """The limit as alpha falls to 0: only the classes with the fewest factors of zero remain.

    Usually that is the classes with none. It also settles a row that every class rules out.
    """
    zeros = np.where(scores == -np.inf, np.inf, zeros)
    scores[zeros > zeros.min(axis=1, keepdims=True) + 1e-9] = -np.inf


def to_log_posterior(scores: Floats) -> None:
    """Bayes' rule in logs."""
    lower_to_zero(scores)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))


def first_best(scores: Floats) -> Ints:
    """Each row's most probable class; of several that tie, the first."""
    lower_to_zero(scores)
    return (scores >= -TIE).argmax(axis=1)


def most_probable(posteriors: Floats) -> Ints:
    """`first_best`, from probabilities, which it leaves as they are."""
    return (posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1)


@lean_kernel
def lower_to_zero(scores: Floats) -> None:
    """Subtract each row's largest score. If even that overflowed, the classes tie."""
    for row in range(len(scores)):
        best = -np.inf
        for label in range(scores.shape[1]):
            best = max(best, scores[row, label])
        for label in range(scores.shape[1]):
            scores[row, label] = scores[row, label] - best if best > -np.inf else 0.0


@lean_kernel
def to_posterior(scores: Floats) -> None:
    """Bayes' rule. The exponential is spelled out because the C library's is not vectorised."""
    lower_to_zero(scores)
    flat = scores.flat
    for i in range(scores.size):
        log = max(flat[i], -708.0)
        halvings = np.floor(log * 1.4426950408889634 + 0.5)
        rest = (log - halvings * 0.6931471803691238) - halvings * 1.9082149292705877e-10  # ln 2
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        # 2 ** halvings, from the bits of a float that holds the exponent in its last places
        bits = np.float64(halvings + (2.0**52 + 1023)).view(np.int64) << 52
        flat[i] = series * np.int64(bits).view(np.float64) if log > -708.0 else 0.0
    for row in range(len(scores)):
        total = 0.0
        for label in range(scores.shape[1]):
            total += scores[row, label]
        for label in range(scores.shape[1]):
            scores[row, label] *= 1 / total
