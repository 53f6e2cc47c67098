"""What a family is: a transform of its columns, a tally, and an estimate that makes a table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from plainbayes.base.arrays import ONES, Floats, Ints, blocks, in_order
from plainbayes.errors import ExportError, SettingError
from plainbayes.families.inputs import Input
from plainbayes.families.terms import Factor, Sheet, value_text
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Table
from plainbayes.tallies.tally import Changed, Tally
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Label, Labels
from plainbayes.values.readers import KnownLevels

REGISTRY: dict[str, type["Family"]] = {}  # by identifier
SomeTally = TypeVar("SomeTally", bound=Tally)
# Adds one checked row to a tally, under the class at this position.
RowAdder = Callable[[Any, int], Changed]
Kind = Literal["number", "level", "date", "text"]
# The methods by which a family reads values, and those that restate how it does.
_READERS = {"count", "blocks", "codes", "transformed", "amounts", "tokens_in"}
_RESTATEMENTS = ("inputs", "row_block", "row_adder")


class Smoothing(NamedTuple):
    """The settings that enter when a table is built."""

    alpha: float = 1.0
    ddof: float = 0.0
    classes: tuple[Any, ...] = ()  # for families that keep something of their own for each class


class Earlier(NamedTuple):
    """A table that is out of date, and the only keys whose counts have changed since."""

    table: Any
    changed: Ints


class Fitted(NamedTuple):
    """A family's columns, with what was counted in them and the table made from it."""

    names: Names
    tally: Any
    table: Any
    smoothing: Smoothing


@dataclass(frozen=True)
class Family(ABC):
    """A family's fields are its options. Columns with equal families are worked on together."""

    name: ClassVar[str]  # what users choose it by, and see
    identifier: ClassVar[str | None]  # what files know it by: its name, unless it gives another
    kind: ClassVar[Kind] = "number"  # of the values in its columns
    one_column_each: ClassVar[bool] = False
    # Whether single rows may wait to be counted together: it can count any that it has scored.
    counts_in_batches: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """Register the family, and keep it from inheriting what would be untrue of it.

        With its parent's identifier it would load as the parent. If it reads values in a way of its
        own, the parent's inputs and one-row shortcuts would read them in another.
        """
        for method in _RESTATEMENTS:
            nearest = next(vars(c) for c in cls.__mro__ if vars(c).keys() & {method, *_READERS})
            if method not in nearest:
                setattr(cls, method, vars(Family)[method])
        cls.identifier = vars(cls).get("identifier", vars(cls).get("name"))
        if cls.identifier is not None:
            holder = REGISTRY.get(cls.identifier, cls)
            if repr(holder) != repr(cls):  # a notebook may define the same class again
                raise SettingError(f"{cls.identifier!r} is taken by the family {holder.__name__}.")
            REGISTRY[cls.identifier] = cls

    def adapted(self, column: Callable[[], Column]) -> Self:
        """The family with any option that depends on the data settled, at the first fit."""
        return self

    def check(self, smoothing: Smoothing) -> None:  # noqa: B027
        """Raise SettingError if the family cannot work with these settings."""

    def column_names(self, n_columns: int) -> list[str]:
        """The name of the family that each column is read as."""
        return [self.name] * n_columns

    def column_uses(self, n_columns: int) -> list[str]:
        """What is done with each column, in a few words for the user."""
        return self.column_names(n_columns)

    def column_kinds(self, n_columns: int) -> list[str]:
        """The `kind` of each column."""
        return [self.kind] * n_columns

    def options(self) -> dict[str, Any]:
        """What the constructor needs, as plain data."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """The reverse of `options`."""
        return cls(**options)

    @abstractmethod
    def tally(self, n_columns: int, n_classes: int) -> Tally:
        """An empty tally."""

    @abstractmethod
    def count(self, frame: Frame, labels: Labels, threads: int) -> Tally:
        """A new tally of these rows. Raises CellError for a value that the family cannot take."""

    @abstractmethod
    def table(self, tally: Any, smoothing: Smoothing, earlier: Earlier | None = None) -> Table:
        """The estimate. A family may mend the `earlier` one instead of starting afresh."""

    def known_levels(self, names: Names, tally: Any) -> dict[Hashable, KnownLevels]:
        """The levels of each column that is read as levels."""
        return {}

    def weight_with_values(self, tally: Any, column: int) -> float:
        """The weight of the rows in which a column was not missing; 0 if the tally cannot tell."""
        return 0.0

    def check_saved(self, tally: Any) -> None:  # noqa: B027
        """Raise ValueError if a tally from a file holds what this family never counts."""

    def after_forgetting(self, tally: Any, changed: Changed) -> Self:
        """The family without what its options hold about keys whose counts have reached zero."""
        return self

    def united(self, other: Self, their_tally: Any) -> Self:
        """The family with what an equal one holds about the keys of a tally that is merged in."""
        return self

    @abstractmethod
    def row_cost(self, frame: Frame) -> float:
        """Roughly the bytes of work in a row. Called once, before threads share the frame."""

    @abstractmethod
    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Any]]:
        """Runs of these rows, each in the form that the table reads."""

    def shared_log(self, block: Any, fitted: Fitted) -> Floats | None:
        """(rows, columns): any part of the log likelihood that is the same in every class."""
        return None

    def by_column(self, on: Arithmetic, block: Any, fitted: Fitted) -> Iterator[Share]:
        """A block's evidence, shared out among the columns. SQL leaves out the `shared_log`."""
        yield from fitted.table.exactly_by_column(on, block)
        if on is NUMBERS and (shared := self.shared_log(block, fitted)) is not None:
            yield slice(None), shared.T[:, None]

    def evidence_learned(self, fitted: Fitted) -> Floats:
        """(columns, classes): each column's evidence, summed over the rows in the tally."""
        raise NotImplementedError(f"{type(self).__name__} needs its own evidence_learned.")

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        """How much each column tells of the label; see families/association.py."""
        return np.zeros(len(fitted.names))

    def inputs(self, fitted: Fitted) -> Sequence[Input]:
        """What `blocks` reads, as data, for SQL and the report."""
        raise ExportError(
            f"The family {self.name!r} ({type(self).__name__}) reads its values in a way that it "
            "does not declare, so it has no SQL and no report. Give it `inputs`, or a `transform`."
        )

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Any:
        """`blocks` for one row of Python values. A family may opt into a shortcut."""
        return next(self.blocks(Frame.of_row(fitted.names, values), slice(0, 1), fitted))[1]

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        """`count` for one row, checked now and added later. A family may opt into a shortcut."""
        labels = Labels([label], np.zeros(1, np.int32), ONES, np.ones(1))
        counted = self.count(Frame.of_row(names, values), labels, 1)
        columns = np.arange(len(names), dtype=np.int32)
        return lambda tally, at: tally.add(counted, np.array([at], np.int32), columns)

    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        """For each column of numbers, each class's distribution; nothing if it is no evidence."""
        return [()] * len(fitted.names)

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        """The evidence in a frame of one row, with its working."""
        logs = np.zeros((len(fitted.names), len(fitted.smoothing.classes), 1))
        _, block = next(self.blocks(frame, slice(0, 1), fitted))
        for columns, evidence in self.by_column(NUMBERS, block, fitted):
            logs[columns] += evidence
        factors = []
        for j, working in enumerate(self.formulas(fitted)):
            name, value = fitted.names[j], first_value(frame, j)
            if value_text(value):
                note = "" if working or np.ptp(logs[j]) else "the same in every row"
                factors.append(Factor((name,), value, logs[j, :, 0], working, note))
            else:
                factors.append(Factor((name,), None, logs[j, :, 0], note="missing"))
        return factors

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        """What was learned, for people to read: at most `limit` levels or words in each sheet."""
        return []


class Term:
    """One summand of a model's score: some columns, and a table of their evidence.

    Predictions, contributions, explanations, the report and SQL all read a model as a list of
    terms. This one is a family's; adapting/terms.py has those of the corrections.
    """

    def __init__(self, part: int, family: Any, fitted: Fitted) -> None:
        """`part` is the position of the model's part whose columns it reads."""
        self.part, self.family, self.fitted = part, family, fitted
        self.names, self.table = fitted.names, fitted.table

    def blocks(self, frame: Frame, rows: slice) -> Iterator[tuple[slice, Any]]:
        """Runs of these rows, each in the form that the table reads."""
        return self.family.blocks(frame, rows, self.fitted)

    def row_block(self, values: Sequence[Any]) -> Any:
        """The block of one row of Python values."""
        return self.family.row_block(values, self.fitted)

    def inputs(self) -> Sequence[Input]:
        """What `blocks` reads, as data."""
        return self.family.inputs(self.fitted)

    def by_column(self, on: Arithmetic, block: Any) -> Iterator[Share]:
        """A block's evidence, shared out among the columns."""
        return self.family.by_column(on, block, self.fitted)

    def mean(self, n_rows: float) -> Floats:
        """(columns, classes): each column's mean evidence in the rows learned, which weigh this."""
        if self.table.learned is None:
            self.table.learned = self.family.evidence_learned(self.fitted)
        return self.table.learned / (n_rows or 1)

    def factors(self, frame: Frame) -> list[Factor]:
        """The evidence in a frame of one row, value by value or word by word."""
        return self.family.factors(frame, self.fitted)


def counted_in_blocks(
    count_block: Callable[[slice], SomeTally], frame: Frame, labels: Labels, size: int, threads: int
) -> SomeTally:
    """Count runs of `size` rows on the pool, and add their tallies in order."""
    counted = in_order(count_block, blocks(frame.n_rows, size), threads)
    total = next(counted)
    classes = np.arange(len(labels.classes), dtype=np.int32)
    columns = np.arange(len(frame.names), dtype=np.int32)
    for tally in counted:
        total.add(tally, classes, columns)
    return total


def checked_number(name: str, value: Any, positive: bool = False) -> float:
    """A setting that must be a finite number, zero or more."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not 0 <= number <= 1e100 or (positive and number == 0):
        least = "above zero" if positive else "zero or more"
        raise SettingError(f"{name} must be a finite number, {least}, not {value!r}.")
    return number


def first_value(frame: Frame, position: int) -> Hashable:
    """A one-row frame's value, as plain Python."""
    value = frame.column(position).values(slice(0, 1))[0]
    return value.item() if isinstance(value, np.generic) else value
