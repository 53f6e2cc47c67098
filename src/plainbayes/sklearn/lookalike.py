"""What the five share: scikit-learn's conventions around a model with one family."""

import math
import os
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from plainbayes.base.arrays import Array, Floats, frozen
from plainbayes.errors import DataError, SettingError
from plainbayes.estimators.estimator import Estimator
from plainbayes.families.family import Family, Fitted
from plainbayes.model.decision import Loss, as_array
from plainbayes.model.history import History
from plainbayes.model.model import Model
from plainbayes.model.part import Part
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings
from plainbayes.sklearn.numeric_input import feature_names, numeric_frame, renamed
from plainbayes.sources.source import Roles, Source
from plainbayes.sources.trainer import Recipe
from plainbayes.tables.table import Table
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Label, Labels, as_label, as_labels, sorted_classes

NOTE = "lookalike"  # in a model's notes: the class, its parameters and the labels' type
_DERIVED: WeakKeyDictionary[Table, dict[str, Any]] = WeakKeyDictionary()


def derived(compute: Callable[[Any, Fitted], Any]) -> Any:
    """A fitted attribute, worked out when first read and kept for as long as the table is.

    Its arrays are read-only, since writing to them could not change a prediction.
    """

    @wraps(compute)
    def read(self: "Lookalike") -> Any:
        with self._model.lock:
            (fitted,) = self._model.fitted()
            known = _DERIVED.setdefault(fitted.table, {})
            if compute.__name__ not in known:
                value = compute(self, fitted)
                many = isinstance(value, list)
                known[compute.__name__] = [*map(_kept, value)] if many else _kept(value)
            return known[compute.__name__]

    return property(read)


class Lookalike(Estimator):
    """A subclass turns its parameters into a family and settings, and names what was fitted."""

    _original: ClassVar[type]  # scikit-learn's class
    _accepts_sparse: ClassVar[bool] = False
    _failed_classes: list[Label] | None = None  # to scikit-learn a failed fit is the last call
    _warns = False
    families = None

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a model that this class saved."""
        estimator = cls(**model.notes[NOTE]["parameters"])
        estimator.model_ = model
        return estimator

    def _choices(self, n_classes: int) -> tuple[Family, Settings]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        self._start(X, y, sample_weight, None).model_.history = History()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. The first call must list every class in `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise DataError("classes must be passed on the first call to partial_fit.")
            return self._start(X, y, sample_weight, classes)
        model = self.model_
        with model.lock:
            if classes is not None:
                _refuse_changed(classes, self._failed_classes or model.classes, model.classes)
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
        return int(limit) or None if limit.isdecimal() else None

    @property
    def _model(self) -> Model:
        if "model_" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self.model_

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        frame = numeric_frame(X, self, self._accepts_sparse)
        frame = renamed(frame, _distinct(feature_names(X)) or range(len(frame.names)))
        labels = as_labels(y, sample_weight, frame.n_rows)
        if not labels.totals.any():
            raise DataError("Sample weights must contain at least one non-zero number.")
        declared = labels.classes if classes is None else _as_classes(classes)
        _refuse_undeclared(labels.classes, declared)
        self._failed_classes = declared
        model = self._empty_model(frame.names, len(declared))
        self._learn(model, frame, labels, declared, None)
        self._check_estimate(model)
        name = getattr(y, "name", None)
        dtype = getattr(y if classes is None else classes, "dtype", None)
        model.target = name if isinstance(name, str) and name else None
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            model.notes[NOTE]["label_type"] = dtype.str
        self.model_ = model
        del self._failed_classes
        return self

    def _learn(
        self, model: Model, frame: Frame, labels: Labels, classes: list[Label], before: Model | None
    ) -> None:
        """Add a batch. `before` is the model as the last call left it, under its old parameters."""
        model.learn(frame, labels, self._threads, classes)

    def _recipe(self) -> Recipe:
        return Recipe(lambda rows, _: self._empty_model(rows.frame.names, len(rows.labels.classes)))

    def _empty_model(self, names: Names, n_classes: int) -> Model:
        given = {name: getattr(self, name) for name in _parameter_names(self._original)}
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
        model = self._empty_model(old.schema.names, len(old.classes))
        model.notes[NOTE]["label_type"] = old.notes[NOTE]["label_type"]
        model.notes = old.notes | model.notes
        model.target, model.declared, model.peak = old.target, old.declared, old.peak
        copy = old.copy()
        model.history = copy.history
        part = Part(model.schema.groups[0], copy.parts[0].tally)
        model.fill(copy.classes, copy.class_weights, [part])
        self._check_estimate(model)
        return model

    def _parameters(self) -> dict[str, Any]:
        values = ((name, getattr(self, name)) for name in _parameter_names(self._original))
        return {name: np.asarray(value).tolist() for name, value in values}

    def _prior_total(self) -> float:
        """What the prior that scikit-learn uses sums to. The model's own sums to 1."""
        return 1.0

    def _frame(self, X: Any) -> Frame:
        if isinstance(X, Frame):
            return X
        names = self._model.schema.names
        if feature_names(X) != (None if isinstance(names, range) else names):
            # For scikit-learn's own warning or error.
            validate_data(self, X, reset=False, skip_check_array=True)
        frame = numeric_frame(X, self, self._accepts_sparse)
        if len(frame.names) != len(names):
            raise DataError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                f"{len(names)} features as input."
            )
        return renamed(frame, names)

    def _source(self, X: Any, roles: Roles | None = None, loss: Loss | None = None) -> Source:
        return super()._source(self._frame(X), roles, loss)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = False
        tags.input_tags.sparse = self._accepts_sparse
        return tags


def given_priors(priors: Any, n_classes: int) -> Floats:
    """As an array. Raises SettingError unless they can be scaled to sum to 1."""
    shares = np.asarray(priors, np.float64)
    if shares.shape != (n_classes,):
        raise SettingError(
            f"Number of priors must match number of classes. Got {shares.size} for {n_classes}."
        )
    if not ((shares >= 0).all() and 0 < shares.sum() < np.inf):
        raise SettingError("Priors must be non-negative and finite, and not all zero.")
    return shares


@cache
def _parameter_names(original: type) -> list[str]:
    return list(original().get_params())


def _check_parameters(original: type, **parameters: Any) -> None:
    """Raise what scikit-learn does. Its `fit` checks the parameters before it asks for rows."""
    try:
        original(**parameters).fit(None, None)
    except ValueError as error:
        if isinstance(error, TypeError):  # only its error for a parameter is both
            raise


_check_plain = lru_cache(typed=True)(_check_parameters)  # or it is a third of a small fit


def _kept(value: Any) -> Any:
    return value if np.isscalar(value) else frozen(np.ascontiguousarray(value))


def _distinct(names: list[str] | None) -> list[str] | None:
    if names and len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise DataError(f"Expected unique column names, but two are named {twice!r}.")
    return names


def _as_classes(classes: Any) -> list[Label]:
    return sorted_classes(as_label(label, "classes") for label in classes)


def _refuse_changed(classes: Any, *earlier: list[Label]) -> None:
    given = _as_classes(classes)
    for known in earlier:
        if given != known:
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
