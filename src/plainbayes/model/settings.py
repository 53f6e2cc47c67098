"""The choices that enter after counting: smoothing and the prior."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, frozen
from plainbayes.base.codec import require
from plainbayes.errors import SettingError
from plainbayes.families.family import Smoothing, checked_number
from plainbayes.families.terms import fraction
from plainbayes.model.partial_rows import PartialRows
from plainbayes.values.fingerprints import class_fingerprints
from plainbayes.values.labels import Label, as_label

Priors = str | list[float] | dict[Label, float] | None


class Tuning(NamedTuple):
    """What a tuned model has beyond its families. Only models with equal tunings merge."""

    signature: int  # of everything that was fitted
    random_state: int
    class_fingerprints: tuple[int, ...]
    biases: tuple[float, ...]
    partial_rows: PartialRows | None = None

    def content(self) -> tuple[Any, ...]:
        """As plain data."""
        return (*self[:-1], self.partial_rows and astuple(self.partial_rows))

    def factors(self, classes: Sequence[Label]) -> Floats:
        """What each class's prior is multiplied by; 1 for a class that came later."""
        return _factors(self.class_fingerprints, self.biases, tuple(classes))


@lru_cache(8)  # the prior is worked out again after each message
def _factors(
    fingerprints: tuple[int, ...], biases: tuple[float, ...], classes: tuple[Label, ...]
) -> Floats:
    known = dict(zip(fingerprints, biases, strict=True))
    return frozen(np.exp([known.get(own, 0.0) for own in class_fingerprints(classes)]))


@dataclass(frozen=True)
class Settings:
    """See `NaiveBayes` for the meaning of each. `checked` makes them from the user's values."""

    alpha: float = 1.0
    prior_alpha: float = 0.0
    priors: Priors = None
    ddof: float = 0.0
    tuning: Tuning | None = None

    @classmethod
    def checked(
        cls, alpha: Any, prior_alpha: Any, priors: Any, ddof: Any, tuning: Any = None
    ) -> "Settings":
        """Raises SettingError for a value out of range."""
        return cls(
            checked_number("alpha", alpha),
            checked_number("prior_alpha", prior_alpha),
            _checked_priors(priors),
            checked_number("ddof", ddof),
            tuning and _checked_tuning(*tuning),
        )

    def with_priors(self, priors: Any) -> "Settings":
        """The same, but for the user's `priors`."""
        return replace(self, priors=_checked_priors(priors))

    @property
    def smoothing(self) -> Smoothing:
        """What the families need."""
        return Smoothing(self.alpha, self.ddof)

    def summary(self) -> str:
        """In a few words."""
        if self.tuning:
            return "tuned. Each number below multiplies a class's odds."
        return f"alpha={self.alpha:g}, prior_alpha={self.prior_alpha:g}, ddof={self.ddof:g}"

    def prior(self, classes: Sequence[Label], class_weights: Floats) -> Floats:
        """What a score starts from: P(class), times a tuned model's factor for each."""
        shares = self.shares(classes, class_weights)
        if not self.tuning:
            return shares
        shares *= self.tuning.factors(classes)
        return shares / sum(shares.tolist())

    def shares(self, classes: Sequence[Label], class_weights: Floats) -> Floats:
        """P(class). Raises SettingError if given priors do not cover the classes."""
        if self.priors is None:
            shares = class_weights + self.prior_alpha
        elif isinstance(self.priors, str):
            shares = np.ones(len(classes))
        elif isinstance(self.priors, dict):
            if absent := [label for label in classes if label not in self.priors]:
                raise SettingError(f"priors gives nothing for the class {absent[0]!r}.")
            shares = np.array([self.priors[label] for label in classes])
        elif len(self.priors) == len(classes):
            shares = np.array(self.priors)
        else:
            raise SettingError(
                f"Number of priors ({len(self.priors)}) must match number of classes "
                f"({len(classes)}). Give them as {{label: prior}} if classes come and go."
            )
        total = sum(shares.tolist())  # quicker than NumPy for a few, and this follows each message
        return shares / total if total else np.full(len(classes), 1 / len(classes))

    def unbias(self, classes: Sequence[Label], log_prior: Floats) -> Floats:
        """What to add to a tuned log prior to have the classes' own shares again."""
        assert self.tuning
        factors = self.tuning.factors(classes)
        return -np.log(factors * (np.exp(log_prior) / factors).sum())

    @property
    def partial_rows(self) -> PartialRows | None:
        """How rows that leave columns out are scored, if otherwise than whole ones."""
        return self.tuning and self.tuning.partial_rows

    def prior_working(self, class_weights: Floats) -> tuple[str, ...]:
        """How each class's share is reached."""
        if self.priors is not None:
            return ("given",) * len(class_weights)
        total, added = class_weights.sum(), len(class_weights) * self.prior_alpha
        return tuple(fraction(count, total, self.prior_alpha, added) for count in class_weights)


def _checked_tuning(
    signature: Any, random_state: Any, fingerprints: Any, biases: Any, partial_rows: Any = None
) -> Tuning:
    require(len(fingerprints) == len(biases) and all(abs(bias) < 500 for bias in biases), "biases")
    if partial_rows and not isinstance(partial_rows, PartialRows):
        partial_rows = PartialRows(*partial_rows)
    by_class = (*map(int, fingerprints),), (*map(float, biases),)
    return Tuning(int(signature), int(random_state), *by_class, partial_rows)


def _checked_priors(priors: Any) -> Priors:
    if priors is None or (isinstance(priors, str) and priors == "uniform"):
        return priors
    checked: list[float] | dict[Label, float]
    if isinstance(priors, Mapping) or hasattr(priors, "to_dict"):
        pairs = priors.items()
        checked = {as_label(label, "priors"): checked_number("A prior", p) for label, p in pairs}
    elif np.ndim(priors) == 1:
        checked = [checked_number("A prior", prior) for prior in priors]
    else:
        raise SettingError(f'priors must be a dict, a list or "uniform", not {priors!r}.')
    total = sum(checked.values() if isinstance(checked, dict) else checked)
    if abs(total - 1) > 1e-5:
        raise SettingError(f"The sum of the priors should be 1, not {total:g}.")
    return checked
