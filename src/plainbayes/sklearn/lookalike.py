"""What the five share: scikit-learn's conventions around a model with one family."""

import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache, wraps
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import validate_data

from plainbayes.base.arrays import Array, Floats, frozen, is_instance
from plainbayes.errors import DataError, SettingError
from plainbayes.estimators import Estimator
from plainbayes.families.family import Family, Fitted
from plainbayes.model.decision import Loss
from plainbayes.model.history import History
from plainbayes.model.model import Model, Settings
from plainbayes.model.schema import Group, Schema
from plainbayes.model.scoring import as_array
from plainbayes.sources.source import Roles, Source
from plainbayes.sources.trainer import Recipe
from plainbayes.tables.table import Table
from plainbayes.values.adapters import as_frame
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Label, Labels, as_label, as_labels, sorted_classes

NOTE = "lookalike"  # in a model's notes: the class, its parameters and the labels' type
_LONG = 10_000  # rows, from which copying a table costs more than visiting each column
_DERIVED: WeakKeyDictionary[Table, dict[Any, Any]] = WeakKeyDictionary()


def derived(compute: Callable[[Any, Fitted], Any]) -> Any:
    """A fitted attribute, worked out when first read and kept for as long as the table is.

    Its arrays are read-only, since writing to them could not change a prediction.
    """

    @wraps(compute)
    def read(self: "Lookalike") -> Any:
        with self._model.lock:
            (fitted,) = self._model.fitted()
            known = _DERIVED.setdefault(fitted.table, {})
            if compute not in known:
                known[compute] = _read_only(compute(self, fitted))
            return known[compute]

    return property(read)


@dataclass(eq=False, repr=False)
class Lookalike(Estimator):
    """A subclass has its parameters as fields, and turns them into a family and settings."""

    _original: ClassVar[type]  # scikit-learn's class
    _accepts_sparse: ClassVar[bool] = False
    _warns = False
    families = None

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a model that this class saved."""
        estimator = cls(**model.notes[NOTE]["parameters"])
        estimator.model_ = model
        return estimator

    def _choices(self, n_classes: int) -> tuple[Family, Settings]:
        """The family and the settings that the parameters ask for."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        model = self._first_model(X, y, sample_weight, None)
        model.history = History()
        self.model_ = model
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. The first call must list every class in `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise DataError("classes must be passed on the first call to partial_fit.")
            model = self._first_model(X, y, sample_weight, classes)
            # If another thread was quicker, these rows join its model.
            if self.__dict__.setdefault("model_", model) is model:
                return self
        model = self.model_
        with model.lock:
            if classes is not None:
                _refuse_changed(classes, getattr(self, "_failed_classes", model.classes))
                _refuse_changed(classes, model.classes)
            frame = self._frame(X)
            labels = as_labels(y, sample_weight, frame.n_rows)
            _refuse_undeclared(labels.classes, model.classes)
            if self._parameters() != model.notes[NOTE]["parameters"]:
                model = self._with_new_parameters(model)
            self._learn(model, frame, labels, model.classes, self.model_)
            self.model_ = model
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """(rows, classes) log P(class) + log P(row | class), with the prior as it was given."""
        joints = super().predict_joint_log_proba(X)
        joints += math.log(self._prior_total())
        return joints

    @property
    def expected_score_(self) -> Floats:
        """(classes,): the mean of `predict_joint_log_proba` in the rows learned."""
        return super().expected_score_ + math.log(self._prior_total())

    score = ClassifierMixin.score

    @property
    def classes_(self) -> Array:
        """The labels, sorted, in the type that `y` had."""
        classes, dtype = self._model.classes, self._model.notes[NOTE]["label_type"]
        array = np.array(classes) if classes and type(classes[0]) is str else as_array(classes)
        typed = array.astype(dtype) if dtype and array.dtype.kind in "iuf" else array
        return typed if typed.tolist() == classes else as_array(classes)

    @property
    def n_jobs(self) -> int | None:  # type: ignore[override]
        """Every core, unless OMP_NUM_THREADS says otherwise, as joblib makes it in its workers."""
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return int(limit) if limit.isdecimal() and int(limit) else None

    @property
    def _model(self) -> Model:
        if "model_" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self.model_

    def _first_model(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Model:
        frame, names = self._numbers(X), _feature_names(X)
        if names and len(set(names)) < len(names):
            [(twice, _)] = Counter(names).most_common(1)
            raise DataError(f"Expected unique column names, but two are named {twice!r}.")
        frame = frame.select(range(len(frame.names)), names or range(len(frame.names)))
        labels = as_labels(y, sample_weight, frame.n_rows)
        if not labels.totals.any():
            raise DataError("Sample weights must contain at least one non-zero number.")
        declared = labels.classes if classes is None else _as_classes(classes)
        _refuse_undeclared(labels.classes, declared)
        self._failed_classes = declared  # to scikit-learn, a fit that fails is still the last call
        model = self._empty_model(frame.names, len(declared))
        self._learn(model, frame, labels, declared, None)
        self._check_estimate(model)
        name = getattr(y, "name", None)
        dtype = getattr(y if classes is None else classes, "dtype", None)
        model.target = name if isinstance(name, str) and name else None
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            model.notes[NOTE]["label_type"] = dtype.str
        self.__dict__.pop("_failed_classes", None)
        return model

    def _learn(
        self, model: Model, frame: Frame, labels: Labels, classes: list[Label], before: Model | None
    ) -> None:
        """Add a batch. `before` is the model as the last call left it, under its old parameters."""
        model.learn(frame, labels, self._threads, classes)

    def _recipe(self) -> Recipe:
        return Recipe(lambda rows, _: self._empty_model(rows.frame.names, len(rows.labels.classes)))

    def _empty_model(self, names: Names, n_classes: int) -> Model:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        is_plain = all(value is None or np.isscalar(value) for value in given.values())
        (_check_plain if is_plain else _check_parameters)(self._original, **given)
        family, settings = self._choices(n_classes)
        model = Model(Schema(names, (Group(family, names),)), settings, family)
        note = {"class": type(self).__name__, "parameters": self._parameters(), "label_type": None}
        model.notes = {NOTE: note}
        return model

    def _check_estimate(self, model: Model) -> None:
        """Raise now, rather than at the first prediction, if these counts can give no table."""

    def _with_new_parameters(self, old: Model) -> Model:
        """The old counts under the parameters that `set_params` has since changed."""
        empty, model = self._empty_model(old.schema.names, len(old.classes)), old.copy()
        model.set_families([empty.families])
        model.families = empty.families
        model.adopt(empty.settings)
        model.notes = old.notes | {NOTE: old.notes[NOTE] | {"parameters": self._parameters()}}
        self._check_estimate(model)
        return model

    def _parameters(self) -> dict[str, Any]:
        """The parameters as plain data, which a file can hold."""
        return {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}

    def _prior_total(self) -> float:
        """What the prior that scikit-learn uses sums to. The model's own sums to 1."""
        parameters = self._model.notes[NOTE]["parameters"]
        return sum(parameters.get("class_prior") or parameters.get("priors") or [1.0])

    def _frame(self, X: Any) -> Frame:
        if isinstance(X, Frame):
            return X
        names = self._model.schema.names
        if _feature_names(X) != (None if isinstance(names, range) else names):
            # For scikit-learn's own warning or error.
            validate_data(self, X, reset=False, skip_check_array=True)
        frame = self._numbers(X)
        if len(frame.names) != len(names):
            raise DataError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                f"{len(names)} features as input."
            )
        return frame.select(range(len(names)), names)

    def _numbers(self, X: Any) -> Frame:
        """X by position. Usual containers are read in place; scikit-learn converts any other."""
        numbers = _in_place(X, self._accepts_sparse)
        if numbers is None or 0 in numbers.shape:
            numbers = check_array(
                X,
                accept_sparse=self._accepts_sparse and "csr",
                ensure_all_finite=False,
                estimator=self,
                input_name="X",
            )
            if numbers.dtype == object:  # a list that holds None
                numbers = numbers.astype(np.float64)
        return as_frame(numbers)

    def _source(self, X: Any, roles: Roles | None = None, loss: Loss | None = None) -> Source:
        return super()._source(self._frame(X), roles, loss)

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self._original())
        tags.input_tags.allow_nan, tags.array_api_support = True, False
        return tags


def given_priors(priors: Any, n_classes: int) -> Floats:
    """The priors as an array. Raises SettingError unless they can be scaled to sum to 1."""
    shares = np.asarray(priors, np.float64)
    if shares.shape != (n_classes,):
        raise SettingError(
            f"Number of priors must match number of classes. Got {shares.size} for {n_classes}."
        )
    if not ((shares >= 0).all() and 0 < shares.sum() < np.inf):
        raise SettingError("Priors must be non-negative and finite, and not all zero.")
    return shares


def _check_parameters(original: type, **parameters: Any) -> None:
    """Raise what scikit-learn does. Its `fit` checks the parameters before it asks for rows."""
    try:
        original(**parameters).fit(None, None)
    except ValueError as error:
        if isinstance(error, TypeError):  # only its error for a parameter is both
            raise


_check_plain = lru_cache(typed=True)(_check_parameters)  # or it is a third of a small fit


def _read_only(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_read_only, value)]
    return value if np.isscalar(value) else frozen(np.ascontiguousarray(value))


def _as_classes(classes: Any) -> list[Label]:
    return sorted_classes(as_label(label, "classes") for label in classes)


def _refuse_changed(classes: Any, known: list[Label]) -> None:
    if _as_classes(classes) != known:
        raise DataError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, "
            f"was: {np.array(known)!r}"
        )


def _refuse_undeclared(labels: list[Label], declared: list[Label]) -> None:
    if others := set(labels).difference(declared):
        raise DataError(
            f"The target label(s) {np.array(sorted(others))} in y do not exist in the initial "
            f"classes {np.array(declared)}"
        )


def _feature_names(X: Any) -> list[str] | None:
    """The columns' names, if they are all strings."""
    arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    columns = X.column_names if arrow else getattr(X, "columns", None)
    if columns is None:
        return None
    names = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    return names if set(map(type, names)) == {str} else None


def _in_place(X: Any, accept_sparse: bool) -> Any:
    """X as `as_frame` takes it, or None unless it is a usual container of numbers."""
    if is_instance(X, "pandas", "DataFrame"):
        if not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in set(X.dtypes.tolist())):
            return None
        if len(X) >= _LONG:
            return X.set_axis(range(X.shape[1]), axis=1)
        numbers = X.to_numpy()
        return X.to_numpy(np.float64) if numbers.dtype == object else numbers
    if is_instance(X, "polars", "DataFrame"):
        if not all(dtype.is_numeric() and not dtype.is_decimal() for dtype in set(X.dtypes)):
            return None
        return X if len(X) >= _LONG else X.to_numpy()
    if isinstance(X, list):
        X = np.asarray(X)
    usual = type(X) in (np.ndarray, np.memmap) or (accept_sparse and issparse(X))
    return X if usual and X.ndim == 2 and X.dtype.kind in "biuf" else None
