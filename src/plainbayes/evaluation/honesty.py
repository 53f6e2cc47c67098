"""Plain words for probabilities that are off by more than chance explains, and enough to matter."""

import math
from collections.abc import Sequence

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.evaluation.figures import Calibration
from plainbayes.explaining.odds_steps import percent
from plainbayes.values.labels import Label

_DEVIATIONS = 3.5  # chance goes so far in about one test of 2,000
_MATTERS = 0.15  # of the rows that were expected, or of those that were not


def wrong_share(classes: Sequence[Label], expected: Floats, met: Floats, n_cases: float) -> str:
    """If a class is commoner or rarer than its probabilities say. Both arrays hold shares."""
    gaps, spreads = np.abs(met - expected), np.minimum(expected, 1 - expected).clip(0)
    deviations = n_cases * gaps / np.sqrt(n_cases * spreads * (1 - spreads) + 2)
    bar = _DEVIATIONS + math.log(max(len(classes) / 2, 1)) / 3  # many classes are many tests
    is_off = (deviations > bar) & (gaps > _MATTERS * np.minimum(spreads, 0.3))
    if not is_off.any():
        return ""
    worst = int(met.argmin() if len(classes) == 2 else (deviations * is_off).argmax())
    return (
        f"The probabilities are off: the model expects {percent(expected[worst])} of these rows to "
        f"be {classes[worst]!r}, but {percent(met[worst])} are. If the classes' shares are not "
        "those of training, give them with --prior, or priors= in Python."
    )


def wrong_bands(calibration: Calibration, n_cases: float) -> str:
    """If the bands together stray from what they predicted. It quotes the worst."""
    bands = calibration.bands
    rows, predicted, observed = np.array([(b.rows, b.predicted, b.observed) for b in bands]).T
    cases, gaps = rows * n_cases / rows.sum(), observed - predicted
    squares = (cases * gaps) ** 2 / (cases * predicted * (1 - predicted) + 1)
    # Wilson and Hilferty's cube root makes χ² nearly normal.
    spread = 2 / (9 * len(bands))
    deviations = (squares.mean() ** (1 / 3) - 1 + spread) / math.sqrt(spread)
    doubt = cases @ np.minimum(predicted, 1 - predicted)
    if deviations < _DEVIATIONS or cases @ np.abs(gaps) < _MATTERS * doubt:
        return ""
    band = bands[int(squares.argmax())]
    leaning = band.predicted - 0.5 if calibration.label is not None else 1
    fault = "too sure" if leaning * (band.predicted - band.observed) > 0 else "not sure enough"
    claim = "the predicted class" if calibration.label is None else repr(calibration.label)
    return (
        f"The probabilities are off: the model is {fault}. Where it gives {claim} about "
        f"{percent(band.predicted)}, that comes true in {percent(band.observed)} of "
        f"{band.rows:,.0f} rows."
    )
