"""The families behind the look-alikes: ours, with scikit-learn's smoothing and its checks."""

import math
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.codec import Shape, Within, decode
from plainbayes.compiling import lean_kernel
from plainbayes.errors import SettingError
from plainbayes.families.categorical import Categorical, number_codes, require_integers
from plainbayes.families.estimates import Events, dense_linear
from plainbayes.families.family import Earlier, Fitted, Smoothing, checked_number
from plainbayes.families.gaussian import Gaussian, Normals, normals
from plainbayes.families.inputs import Coded
from plainbayes.families.multinomial import Bernoulli, Complement, Multinomial
from plainbayes.families.terms import Factor
from plainbayes.families.transform import ANY_NUMBER, Allowed
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tallies.key_counts import ColumnCounts, LevelCounts
from plainbayes.tallies.moments import Moments, pooled
from plainbayes.values.frame import LARGEST, Frame, all_within, refuse_cells, small_integer_codes
from plainbayes.values.strings import FIRST_GROUP, UNKNOWN, Strings, Vocabulary

MOST_CATEGORIES = 100_000_000
_NO_ROWS = 0  # the key that stands for any category that no row has had
_PROBLEM = "is no code. Negative values in data passed to CategoricalNB (input X)."
_CODES = Allowed(math.nextafter(-1, 0), math.inf, _PROBLEM)
_BINARY = Allowed(0.0, 1.0, "is not between 0 and 1, as binarize=None requires. Set a threshold.")
_LEAST_FLOOR = 1e-300
# The positions, values and floors of the columns that had one value in every row.
_CONSTANT_COLUMNS: WeakKeyDictionary[Quadratic, tuple[Ints, Floats, Floats]] = WeakKeyDictionary()
_SavedFloors: Any = Annotated[Floats, Shape("floors"), Within(0)]  # by class, and then the last


class Floors(NamedTuple):
    """What each class's variances gain, and what the last batch gave."""

    by_class: Floats
    last: float


class FlooredMoments(Moments):
    """With the floors that `GaussianNB` worked out from its batches, until the next change.

    scikit-learn takes a floor from each batch alone, without its weights. So a class's floor is the
    mean, over its rows, of the floors of the batches that they came in. Without them, all the rows
    held count as one batch, as after merging or forgetting.
    """

    floors: Floors | None = None

    def count_row(self, row: Sequence[float], label: int) -> None:
        self.floors = None
        super().count_row(row, label)

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        self.floors = None
        if other.floors and not self.sums.any():  # a copy
            self.floors = Floors(np.full(len(self.sums), other.floors.last), other.floors.last)
            self.floors.by_class[classes[classes >= 0]] = other.floors.by_class[classes >= 0]
        super().add(other, classes, columns)

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        self.floors = None
        super().subtract(other, classes, class_weights)

    def content(self) -> dict[str, Any]:
        return super().content() | ({"floors": np.append(*self.floors)} if self.floors else {})

    def load(self, content: dict[str, Any]) -> None:
        super().load(content)
        if "floors" in content:
            floors = decode(_SavedFloors, content["floors"], floors=len(self.sums) + 1)
            self.floors = Floors(floors[:-1], floors[-1])


@dataclass(frozen=True)
class SklearnGaussian(Gaussian):
    """Each variance gains a floor: `var_smoothing` times the largest variance of any column.

    Models from release 0.1.0 have no `shared_floor`, and there each column's own variance counts.
    A class with no spread has only its floor. It borrows one, as in `Gaussian`, if that is zero.
    """

    identifier = "sklearn.gaussian"
    var_smoothing: float = 1e-9
    shared_floor: bool = False

    def __post_init__(self) -> None:
        share = checked_number("var_smoothing", self.var_smoothing)
        object.__setattr__(self, "var_smoothing", share)

    def tally(self, n_columns: int, n_classes: int) -> FlooredMoments:
        return FlooredMoments(n_columns, n_classes)

    def floor(self, tally: Moments) -> Any:
        """The floor of these rows as one batch: a number, or one for each column."""
        variances = pooled(tally.summary())[1]
        return self.var_smoothing * (variances.max() if self.shared_floor else variances)

    def floors(self, tally: FlooredMoments) -> Floats:
        """(classes, columns): what each variance gains."""
        floors = tally.floors.by_class[:, None] if tally.floors else self.floor(tally)
        return np.broadcast_to(floors, tally.sums.shape[:2])

    def normals(self, tally: Any, smoothing: Smoothing) -> Normals:
        summary = tally.summary()
        mean, variance, borrowed, varies = normals(summary, smoothing.ddof)
        floors, held = self.floors(tally), summary.weight > 0
        flat = borrowed & held & (floors > _LEAST_FLOOR)
        if tally.floors:  # under unequal floors, even a constant column tells the classes apart
            lowest = floors.min(axis=0)
            varies = varies | flat.any(axis=0) & (lowest > _LEAST_FLOOR) & (floors > lowest).any(0)
        return Normals(mean, np.where(flat, 0, variance) + floors, borrowed & ~flat, varies)

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats | None:
        """Constant columns count in the joint alone, where they cannot round a posterior away."""
        if fitted.table not in _CONSTANT_COLUMNS:
            mean, variance, borrowed, varies = self.normals(fitted.tally, fitted.smoothing)
            columns = np.flatnonzero(~varies & ~borrowed.all(axis=0))
            label = borrowed[:, columns].argmin(axis=0)
            _CONSTANT_COLUMNS[fitted.table] = (
                columns,
                mean[label, columns],
                variance[label, columns],
            )
        columns, values, floors = _CONSTANT_COLUMNS[fitted.table]
        if not len(columns):
            return None
        logs, gaps = np.zeros(block.shape), block[:, columns] - values
        with np.errstate(over="ignore"):
            densities = -0.5 * (np.log(2 * math.pi * floors) + gaps**2 / floors)
        logs[:, columns] = np.where(np.isnan(gaps), 0, densities)
        return logs


@dataclass(frozen=True)
class _AlphaForEach(Multinomial):
    """`alphas` has one for each column, and replaces the model's alpha."""

    _estimator: ClassVar[str]
    alphas: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.alphas is not None:
            alphas = np.array(self.alphas, np.float64)
            if alphas.ndim != 1 or not all_within(alphas, 0.0, LARGEST):
                raise SettingError("All values in alpha must be greater than 0 or equal to it.")
            object.__setattr__(self, "alphas", tuple(alphas.tolist()))

    def __str__(self) -> str:
        options = (f"{name}={reprlib.repr(value)}" for name, value in self.options().items())
        return f"{type(self).__name__}({', '.join(options)})"

    def tally(self, n_columns: int, n_classes: int) -> ColumnCounts:
        if self.alphas is not None and len(self.alphas) != n_columns:
            raise SettingError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {len(self.alphas)} elements instead of {n_columns}."
            )
        return super().tally(n_columns, n_classes)

    def allowed(self, learning: bool) -> Allowed:
        # A scaler fitted on other rows may put a new row a little below zero.
        problem = f"is no count. Negative values in data passed to {self._estimator} (input X)."
        return Allowed(0.0, LARGEST, problem) if learning else ANY_NUMBER

    def events(self, tally: ColumnCounts, smoothing: Smoothing) -> Events:
        alpha = smoothing.alpha if self.alphas is None else np.array(self.alphas)
        return Events(self.name, tally, tally.n_columns, alpha)


@dataclass(frozen=True)
class SklearnMultinomial(_AlphaForEach):
    """(count + the column's alpha) / (the class's total + every alpha)."""

    identifier = "sklearn.multinomial"
    _estimator = "MultinomialNB"


@dataclass(frozen=True)
class SklearnComplement(_AlphaForEach, Complement):
    """`norm` scales each class's weights to sum to 1 (Rennie and others, 2003)."""

    identifier = "sklearn.complement"
    _estimator = "ComplementNB"
    norm: bool = False

    def check(self, smoothing: Smoothing) -> None:
        """Whether alpha=0 will do depends on the counts, so the table decides."""

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        factors = super().factors(frame, fitted)
        if self.norm:
            return [replace(factor, working=(), note="normalised") for factor in factors]
        return factors

    def table(
        self, tally: ColumnCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Linear:
        if smoothing.alpha and self.alphas is None and not self.norm:
            return super().table(tally, smoothing, earlier)
        counts = tally.cells.dense(np.arange(tally.n_columns))
        alphas = np.reshape(self.alphas or smoothing.alpha, (-1, 1))
        others = counts.sum(axis=1, keepdims=True) - counts + alphas
        if not others.all():
            raise SettingError(
                f"With alpha=0, feature {others.min(axis=1).argmin()} would be infinite evidence, "
                "since it occurs in one class or none. Use an alpha above zero."
            )
        weights = np.log(others.sum(axis=0)) - np.log(others)
        if self.norm:
            totals = weights.sum(axis=0)
            weights /= np.where(totals > 0, totals, 1)
        return dense_linear(weights)


@dataclass(frozen=True)
class SklearnBernoulli(_AlphaForEach, Bernoulli):
    """A value above `threshold` is present. With None, a value is how far it is present."""

    identifier = "sklearn.bernoulli"
    _estimator = "BernoulliNB"
    threshold: float | None = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            object.__setattr__(self, "threshold", checked_number("binarize", self.threshold))

    def allowed(self, learning: bool) -> Allowed:
        return _BINARY if learning and self.threshold is None else ANY_NUMBER

    def present_above(self) -> float | None:
        return self.threshold


class CodeLookup(Lookup):
    """Column j has `n_categories[j]` codes. Its first ones' keys begin at `keys[starts[j]]`."""

    n_categories: Ints
    starts: Ints
    keys: Ints

    def by_code(self) -> Iterator[Ints]:
        """For each column, the key of each of its categories."""
        for keys, size in zip(
            np.split(self.keys, self.starts[1:]), self.n_categories, strict=False
        ):
            yield np.pad(keys, (0, size - len(keys)))


@dataclass(frozen=True)
class SklearnCategorical(Categorical):
    """A column's levels run from 0 to its largest code, and number at least `min_categories`.

    That is one number, or one for each column. A code's fraction is dropped.
    """

    identifier = "sklearn.categorical"
    levels: None = field(default=None, repr=False)
    min_categories: int | Sequence[int] = 0

    def __post_init__(self) -> None:
        least = np.asarray(self.min_categories)
        if least.dtype.kind not in "iu":
            raise SettingError(
                f"'min_categories' should have integral type. Got {least.dtype} instead."
            )
        plain = least.astype(np.int64).tolist()
        object.__setattr__(self, "min_categories", tuple(plain) if least.ndim else plain)

    def tally(self, n_columns: int, n_classes: int) -> LevelCounts:
        if np.shape(self.min_categories) not in ((), (1,), (n_columns,)):
            raise SettingError(
                f"'min_categories' should have shape ({n_columns},) when an array-like is "
                f"provided. Got {np.shape(self.min_categories)} instead."
            )
        tally = super().tally(n_columns, n_classes)
        tally.declare(Strings.of(["no rows"]), FIRST_GROUP)
        return tally

    def check_saved(self, tally: LevelCounts) -> None:
        require_integers(tally, 0, MOST_CATEGORIES + 1)

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        codes = small_integer_codes(frame, rows, vocabulary, add)
        if codes is not None:
            return codes
        whole = []
        for run, tile in frame.numbers.tiles(rows):
            _CODES.refuse_others(tile, frame.names, run.start)
            problem = f"is too large for a category's code; the limit is {MOST_CATEGORIES:,}."
            refuse_cells(tile > MOST_CATEGORIES, tile, frame.names, run.start, problem)
            whole.append(np.trunc(tile))
        return number_codes(np.vstack(whole), vocabulary, add)

    def n_levels(self, tally: LevelCounts) -> Ints:
        return np.maximum(_held(tally)[-1], self.min_categories)

    def table(
        self, tally: LevelCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> CodeLookup:
        keys, codes, sizes = _held(tally)
        plain = super().table(tally, smoothing, earlier)
        table = CodeLookup(plain.gains, plain.base, all_known=True)
        table.n_categories = np.maximum(sizes, self.min_categories)
        table.starts = np.append(0, np.cumsum(sizes))
        table.keys = np.zeros(table.starts[-1], np.int32)  # all _NO_ROWS, and no page is touched
        table.keys[table.starts[tally.groups[keys]] + codes] = keys
        table.zeros = plain.zeros and replace(plain.zeros, all_known=True)  # type: ignore[assignment]
        return table

    def row_cost(self, frame: Frame) -> float:
        return 4 * len(frame.numbers.names)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        table = fitted.table
        for run, tile in frame.numbers.tiles(rows, np.int64):
            keys = np.empty(tile.shape[::-1], np.int32)
            if not _find_keys(tile, table.n_categories, table.starts, table.keys, keys):
                _CODES.refuse_others(tile, frame.names, run.start)
            yield run, keys

    def inputs(self, fitted: Fitted) -> list[Coded]:
        columns = zip(fitted.names, fitted.table.by_code(), strict=True)
        return [Coded(name, keys, allowed=_CODES) for name, keys in columns]


def _held(tally: LevelCounts) -> tuple[Ints, Ints, Ints]:
    """The keys that have counts, their codes, and for each column its largest code plus one."""
    keys = tally.cells.live_keys()
    codes = tally.vocabulary.strings(keys).to_integers()
    sizes = np.zeros(len(tally.cells.totals), np.int64)
    np.maximum.at(sizes, tally.groups[keys], codes + 1)
    return keys, codes, sizes


@lean_kernel
def _find_keys(tile: Array, n_categories: Ints, starts: Ints, keys: Ints, found: Ints) -> bool:
    """Fill (columns, rows) `found`. False if a value may be wrong, and is taken as unknown."""
    doubtful = False
    for column in range(tile.shape[1]):
        start, held = starts[column], starts[column + 1] - starts[column]
        for row in range(len(tile)):
            value = tile[row, column]
            if -1 < value < held:
                found[column, row] = keys[np.uint64(start + int(value))]
            else:
                found[column, row] = _NO_ROWS if -1 < value < n_categories[column] else UNKNOWN
                doubtful |= (value <= -1) | (value > MOST_CATEGORIES)
    return not doubtful
