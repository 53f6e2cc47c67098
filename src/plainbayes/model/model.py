"""The model: a schema, tallies and settings, and the one way in which it changes.

`prepare` checks some rows in full and changes nothing, so a call that is refused leaves the model
as it was. `commit` refuses nothing. A tuned model takes the rows in a run at a time, and if it is
interrupted it keeps the runs that it has finished.
"""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import compress
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import numpy as np

from plainbayes.adapting.corrections import Corrections
from plainbayes.base.arrays import Floats, fork_safe_lock, frozen
from plainbayes.base.codec import Shape, Within, decode
from plainbayes.errors import DataError, ForgetError, SettingError
from plainbayes.families.family import Fitted, Smoothing, checked_number
from plainbayes.families.terms import fraction
from plainbayes.model.history import History
from plainbayes.model.schema import Schema, extended, extended_for_row
from plainbayes.model.tallies import CountedRows, RowValues, Step, Tallies, counted
from plainbayes.tables.table import PartialRows
from plainbayes.tallies.tally import difference
from plainbayes.values.frame import Frame
from plainbayes.values.labels import (
    KnownClasses,
    Label,
    Labels,
    as_label,
    class_fingerprints,
    sorted_classes,
)
from plainbayes.values.readers import Known

if TYPE_CHECKING:
    from plainbayes.model.learner import Learner

Priors = str | list[float] | dict[Label, float] | None


class Tuning(NamedTuple):
    """What a tuned model has beyond its families. Only models with equal tunings merge."""

    signature: int  # of everything that was fitted
    random_state: int
    class_fingerprints: Annotated[tuple[int, ...], Shape("classes")]
    biases: Annotated[tuple[float, ...], Shape("classes"), Within(-500, 500)]
    partial_rows: PartialRows | None = None

    def factors(self, classes: Sequence[Label]) -> Floats:
        """What each class's prior is multiplied by; 1 for a class that came later."""
        return _factors(self.class_fingerprints, self.biases, tuple(classes))


@lru_cache(8)  # the prior is worked out again after each message
def _factors(
    fingerprints: tuple[int, ...], biases: tuple[float, ...], classes: tuple[Label, ...]
) -> Floats:
    known = dict(zip(fingerprints, biases, strict=True))
    return frozen(np.exp([known.get(key, 0.0) for key in class_fingerprints(classes)]))


@dataclass(frozen=True)
class Settings:
    """The choices that enter after counting. `NaiveBayes` explains each."""

    alpha: float = 1.0
    prior_alpha: float = 0.0
    priors: Priors = None
    ddof: float = 0.0
    tuning: Tuning | None = None

    @classmethod
    def checked(
        cls, alpha: Any, prior_alpha: Any, priors: Any, ddof: Any, tuning: Any = None
    ) -> "Settings":
        """Settings from the user's values. Raises SettingError for one that is out of range."""
        return cls(
            checked_number("alpha", alpha),
            checked_number("prior_alpha", prior_alpha),
            _checked_priors(priors),
            checked_number("ddof", ddof),
            None if tuning is None else decode(Tuning, tuning),
        )

    def with_priors(self, priors: Any) -> "Settings":
        """These settings with the user's `priors`, checked."""
        return replace(self, priors=_checked_priors(priors))

    def check_priors(self, classes: Sequence[Label]) -> None:
        """Raise SettingError if given priors do not cover these classes."""
        if classes and self.priors is not None:
            self.shares(classes, np.ones(len(classes)))

    def summary(self) -> str:
        """The settings in a few words."""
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


@dataclass(slots=True)
class Change:
    """A change that has been checked. It holds good until the model's lock is let go."""

    make: Step
    sign: int  # 1 to learn, and -1 to forget
    rows: CountedRows | None = None  # unless it is of a single row


class Model(Tallies):
    """Hold `lock` to read a model that threads share, and from `prepare` until `commit`."""

    learner: "Learner | None" = None  # a tuned model has one, once it is trained

    def __init__(self, schema: Schema, settings: Settings, families: Any = None) -> None:
        """`families` is the user's choice, kept for columns that appear later."""
        super().__init__(schema)
        self.families = families
        self.declared: list[Label] = []  # classes that stay even with no rows
        self.target: Hashable = None  # the name of the label column, if it had one
        self.notes: dict[str, Any] = {}  # plain data that is saved along, such as how to read files
        self.peak = 0.0  # the largest class weight that was ever subtracted from
        self.history = History()
        self.lock = fork_safe_lock()
        self._known: Known | None = None
        self._log_prior: Floats | None = None
        self.smoothing = Smoothing()
        self.adopt(settings)

    def adopt(self, settings: Settings) -> None:
        """Change the settings. Nothing needs counting again."""
        with self.lock:
            smoothing = Smoothing(settings.alpha, settings.ddof, tuple(self.classes))
            for part in self.parts:
                part.family.check(smoothing)
            settings.check_priors(self.classes)
            if smoothing != self.smoothing:
                for part in self.parts:
                    part.note(None)
            self.settings, self.smoothing, self._log_prior = settings, smoothing, None

    def log_prior(self) -> Floats:
        """log P(class)."""
        if self._log_prior is None:
            if not self.classes:
                raise DataError("The model holds no rows, so it has nothing to predict from.")
            prior = self.settings.prior(self.classes, self.class_weights)
            self._log_prior = np.log(prior, np.full(len(prior), -np.inf), where=prior > 0)
        return self._log_prior

    def fitted(self) -> list[Fitted]:
        """Each part with its table up to date."""
        return [part.current or part.fitted(self.smoothing) for part in self.parts]

    @property
    def corrections(self) -> Corrections | None:
        """What it has learned from its errors, if anything."""
        return self.learner.corrections if self.learner else None

    @property
    def adapts(self) -> bool:
        """Whether it judges each new row and learns from the error, before counting it."""
        return self.learner is not None and self.learner.adapts

    @property
    def waiting_weight(self) -> float:
        """The weight of the rows in the backlog, which `class_weights` has and `parts` lack."""
        learner = self.learner
        return learner.backlog.class_weights.sum() if learner and not learner.has_joined else 0.0

    @property
    def tallied_weight(self) -> float:
        """The weight of the rows in `parts`."""
        return float(self.class_weights.sum() - self.waiting_weight)

    @property
    def known(self) -> Known:
        """The levels and classes that the values of new rows are matched with."""
        if self._known is None:
            levels = {}
            for part in self.parts:
                levels.update(part.family.known_levels(part.names, part.tally))
            keeps_case = self.schema.notation.label_case == "keep"
            self._known = Known(levels, KnownClasses(self.classes, keeps_case))
        return self._known

    def known_to_learning(self, declared: Sequence[Label] = ()) -> Known:
        """`known`, for rows that are learned or forgotten."""
        if not (self.schema.in_training or declared):
            return self.known
        is_exact = self.schema.in_training or self.schema.notation.label_case == "keep"
        classes = KnownClasses([*self.classes, *declared] if declared else self.classes, is_exact)
        return Known(self.known.levels, classes, self.schema.in_training)

    def counted(self, frame: Frame, labels: Labels, threads: int = 1) -> Tallies:
        """Rows in tallies of their own, read as this model reads them."""
        schema = extended(self.schema, frame, self.families)
        return counted(schema, frame, labels, self.known_to_learning(), threads)

    def prepare(self, rows: CountedRows, sign: int = 1) -> Change:
        """Check that the rows can be learned or, with a sign of -1, forgotten."""
        return Change(self._addition(rows) if sign > 0 else self._subtraction(rows), sign, rows)

    def prepare_row(self, row: Any, label: Any, sign: int) -> Change:
        """`prepare` for one row. Learning it costs no more as the levels and words held grow."""
        schema, known = self.schema, self.known_to_learning()
        if type(label) not in (str, int) or label not in self.positions:
            label = known.classes.read(as_label(label))
        if sign > 0 and (schema.is_open or schema.waiting) and type(row) is not str:
            row = schema.row_dict(row)
            schema = extended_for_row(schema, row, self.families)
        values = schema.row_values(row, known)
        if sign > 0 and schema is self.schema and label in self.positions:
            return Change(self._row_addition(values, label), sign)
        counts = Tallies(schema, [label])
        counts.plan_row(values, label)()
        if sign < 0:
            return Change(self._subtraction(CountedRows(counts), values), sign)
        return Change(
            partial(self._grow_by_row, schema, self._classes_with([label]), values, label), sign
        )

    def commit(self, change: Change) -> None:
        """Make a change that was prepared for this model as it is now."""
        try:
            change.make()
        finally:
            self._log_prior = None
            # Forgetting no rows is no change, but learning none may have declared classes.
            if change.sign > 0 or not change.rows or change.rows.counts.class_weights.any():
                self.history.is_changed = True

    def change(self, rows: CountedRows, sign: int = 1) -> None:
        """`prepare` and `commit`, with the lock held."""
        with self.lock:
            self.commit(self.prepare(rows, sign))

    def learn(
        self, frame: Frame, labels: Labels, threads: int = 1, declared: Sequence[Label] = ()
    ) -> None:
        """Count rows that are in memory, and add them."""
        self.change(CountedRows(self.counted(frame, labels, threads), declared))

    def all_rows(self) -> Tallies:
        """A copy of its tallies, with the rows of the backlog among them."""
        every = self.moved(self.schema, self.classes)
        if self.learner and self.waiting_weight:
            every.add_parts(self.learner.counted_backlog())
        return every

    def copy(self) -> Self:
        """An independent model with the same rows."""
        with self.lock:
            twin = copy(self)
            twin.lock = fork_safe_lock()
            twin.history, twin.learner = copy(self.history), copy(self.learner)
            twin.take_over(self.moved(self.schema, self.classes))
        return twin

    def take_over(self, other: Tallies) -> None:
        super().take_over(other)
        self.smoothing = self.smoothing._replace(classes=tuple(self.classes))
        self._log_prior = self._known = None
        if self.learner:
            self.learner.follow(self)

    def _classes_with(self, labels: Sequence[Label]) -> list[Label]:
        classes = sorted_classes([*self.classes, *labels])
        self.settings.check_priors(classes)
        return classes

    def _row_addition(self, values: RowValues, label: Label) -> Step:
        if self.learner and self.learner.adapts:
            return self.learner.plan_row(self, values, label)
        return self.plan_row(values, label)

    def _grow_by_row(
        self, schema: Schema, classes: list[Label], values: RowValues, label: Label
    ) -> None:
        """Learn a row that brings a new column or class, and has been checked."""
        self.make_room(schema, classes)
        self._row_addition(values, label)()

    def _addition(self, rows: CountedRows) -> Step:
        counts = rows.counts
        schema = self.schema_with(counts)
        classes = self._classes_with(
            [*compress(counts.classes, counts.class_weights), *rows.declared]
        )

        def add() -> None:
            self.declared = sorted_classes([*self.declared, *rows.declared])
            if self.learner and (rows.lesson or (rows.batches and self.adapts)):
                # Other new classes wait for their first rows, as when rows come one by one.
                self.make_room(schema, sorted_classes([*self.classes, *self.declared]))
                self.learner.learn(self, rows)
            else:
                self.absorb(counts, schema, classes)

        return add

    def _subtraction(self, rows: CountedRows, values: RowValues | None = None) -> Step:
        """`values` are those of a single row, which comes with no batches."""
        counts = rows.counts
        if counts.schema != self.schema:
            raise ForgetError(
                "These rows were never learned: they have values in a column that has had none."
            )
        peak = max(self.peak, self.class_weights.max(initial=0))
        left = difference(self.class_weights, self.weights_of(counts), peak)
        for label, weight in zip(counts.classes, counts.class_weights, strict=True):
            position = self.positions.get(label)
            if weight > 0 and (position is None or left[position] < 0):
                held = 0 if position is None else self.class_weights[position]
                raise ForgetError(
                    f"Cannot forget {weight:g} rows of the class {label!r}: "
                    f"the model holds {held:g}."
                )
        if not counts.class_weights.any():
            return lambda: None
        if self.learner:
            subtract_counts = self.learner.plan_subtraction(self, counts, left, peak)
        else:
            subtract_counts = self.plan_subtraction(counts, left)
        kept = sorted_classes([*compress(self.classes, left), *self.declared])
        self.settings.check_priors(kept)

        def subtract() -> None:
            if self.learner:
                self.learner.unlearn(self, rows, values)
            subtract_counts()
            self.class_weights, self.peak = left, peak
            if kept != self.classes or any(part.tally.is_mostly_forgotten for part in self.parts):
                self.take_over(self.moved(self.schema, kept))

        return subtract
