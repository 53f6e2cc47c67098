"""The classes that users call: scikit-learn estimators around a `Model`."""

import logging
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from plainbayes.base.arrays import Array, Floats, thread_count
from plainbayes.base.codec import encode
from plainbayes.base.storage import PathLike, replacing
from plainbayes.errors import DataError, DataWarning, MergeError, SettingError
from plainbayes.explaining import contributions, reasons
from plainbayes.explaining.calculation import Explanation
from plainbayes.explaining.contributions import importances
from plainbayes.explaining.description import describe
from plainbayes.explaining.explanation import explain
from plainbayes.model import file, history, scoring
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model, Settings
from plainbayes.model.schema import first_row
from plainbayes.model.scoring import as_array, first_best, to_posterior
from plainbayes.report import require_libraries
from plainbayes.sources.sampler import as_seed
from plainbayes.sources.source import Question, Roles, Source, as_source
from plainbayes.sources.trainer import Recipe, new_model, read_rows, train
from plainbayes.sql import ColumnNames, to_sql
from plainbayes.values.labels import Label, as_label

# The pickles of releases 0.1.0 and 0.2.0 look for these classes in two other modules.
sys.modules[f"{__name__}.plain"] = sys.modules[f"{__name__}.tuned"] = sys.modules[__name__]


class Estimator(ClassifierMixin, BaseEstimator):
    """All that plain and tuned models do alike. A subclass has the settings, and a recipe."""

    families: Any
    priors: Any
    n_jobs: int | None
    model_: Model
    _warns = True  # of unfamiliar columns

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. `y` is the labels, or the name of a column of `X`."""
        self.model_ = self._trained(X, Roles(y, sample_weight))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. New classes may appear at any time.

        `classes` is never needed. Those that it lists stay in `classes_` even with no rows.
        """
        declared = [] if classes is None else [as_label(label, "classes") for label in classes]
        roles = Roles(y, sample_weight)
        if self.__sklearn_is_fitted__() or not self._begins_with(self._trained(X, roles, declared)):
            self._change(X, roles, 1, declared)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undo the learning of these rows. Raises ForgetError if the model does not hold them."""
        self._change(X, Roles(y, sample_weight), -1, [])
        return self

    def learn_one(self, row: Any, label: Any) -> Self:
        """Learn one row: a dict, which may leave columns out, or a document.

        A model that began with `learn_one` takes on columns as they appear.
        """
        if "model_" not in self.__dict__:
            model = self._trained(first_row(row, self.families), Roles([label]), [])
            model.schema = replace(model.schema, is_open=isinstance(row, Mapping))
            if self._begins_with(model):
                return self
        model = self._model
        with model.lock:
            model.commit(model.prepare_row(row, label, 1))
        return self

    def forget_one(self, row: Any, label: Any) -> Self:
        """Undo `learn_one`."""
        model = self._model
        with model.lock:
            model.commit(model.prepare_row(row, label, -1))
        return self

    def predict(self, X: Any) -> Array:
        """Each row's most probable class. A tie goes to the first in `classes_`."""
        return self._answer(scoring.best_classes, X, "prediction")

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) P(class | row), in the order of `classes_`."""
        return self._answer(scoring.posteriors, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """(rows, classes) log P(class | row), exact even where the probability rounds to 0."""
        return self._answer(scoring.log_posteriors, X)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """(rows, classes) log P(class) + Σ log P(value | class)."""
        return self._answer(scoring.log_joints, X)

    def predict_one(self, row: Any) -> Label:
        """The most probable class of one row: a document, or a dict that may omit columns."""
        model = self._model
        with model.lock:
            return model.classes[first_best(scoring.row_scores(model, row))[0]]

    def predict_proba_one(self, row: Any) -> dict[Label, float]:
        """{class: probability} for one row."""
        model = self._model
        with model.lock:
            scores, classes = scoring.row_scores(model, row), model.classes
        to_posterior(scores)
        return dict(zip(classes, scores.tolist()[0], strict=True))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on these rows. `y` is the labels, or the name of a column of `X`."""
        from plainbayes.evaluation.evaluator import accuracy

        with self._answering(X, Roles(y, sample_weight)) as (source, threads):
            return accuracy(self.model_, source, threads)

    def risk(self, X: Any, loss: Any) -> Floats:
        """(rows, actions) expected losses, in the order of `loss`: {action: {true class: cost}}.

        A cost is a number, a column such as "amount" or "0.6 * amount", or a value for each row.
        """
        with self._model.lock:
            costs = Loss.of(loss, self._model.classes)
            return self._answer(partial(scoring.risks, costs), X, None, costs.actions, costs)

    def decide(self, X: Any, loss: Any) -> Array:
        """Each row's action of least risk. A tie goes to the first in `loss`."""
        with self._model.lock:
            costs = Loss.of(loss, self._model.classes)
            ask = partial(scoring.best_actions, costs)
            return self._answer(ask, X, "decision", costs.actions, costs)

    def contributions(self, X: Any) -> Floats:
        """(rows, columns, classes): each column's log evidence, less its mean in the rows learned.

        A row's contributions and `expected_score_` add up to its `predict_joint_log_proba`.
        """
        return self._answer(contributions.contributions, X)

    def reasons(self, X: Any, n: int = 3, loss: Any = None) -> Array:
        """(rows, n) strings: the strongest reasons for each prediction or, with `loss`, decision.

        A row with fewer reasons has None for the rest.

        >>> from plainbayes import NaiveBayes
        >>> days = {"sky": ["sun", "sun", "rain"], "wind": ["calm", "gale", "gale"]}
        >>> NaiveBayes().fit(days, ["out", "out", "in"]).reasons(days, 2)[:2].tolist()
        [['sky = sun', 'wind = calm'], ['sky = sun', None]]
        """
        with self._model.lock:
            costs = None if loss is None else Loss.of(loss, self._model.classes)
            ask = partial(reasons.reasons, n=n, loss=costs)
            return self._answer(ask, X, None, reasons.headings(n), costs)

    def explain(self, row: Any) -> Explanation:
        """One row's calculation. Print it, show it in a notebook, or call `to_dict()`."""
        return explain(self._model, row)

    def describe(self, limit: int = 20) -> str:
        """The model's tables as text, with at most `limit` levels or words in each."""
        return describe(self._model, limit)

    def report(
        self,
        path: PathLike,
        X: Any = None,
        y: Any = None,
        *,
        title: str | None = None,
        mistakes: int = 10,
    ) -> None:
        """Write one HTML file of what was learned; given labelled rows, also of how it does.

        It quotes the values of the `mistakes` rows that the model was most confidently wrong about.
        """
        require_libraries()
        from plainbayes.files.writing import refuse_to_overwrite
        from plainbayes.report.page import Trial, page

        model, trial = self._model, None
        if X is None and y is not None:
            raise DataError("The labels y came without their rows X.")
        if X is not None and y is None and (y := model.target) is None:
            raise DataError("The rows need labels: give y, or the name of their column.")
        refuse_to_overwrite(Path(path), getattr(X, "__dict__", {}).get("paths", ()))
        with model.lock:
            if X is not None:
                trial = Trial(model, self._source(X, Roles(y)), mistakes, self._threads)
            content = page(model, trial, title)
        with replacing(path) as stream:
            stream.write(content)

    def to_sql(
        self,
        table: str,
        dialect: str = "duckdb",
        columns: ColumnNames = None,
        contributions: bool = False,
    ) -> str:
        """One SELECT that returns the table's columns with `prediction` and `p_<class>`.

        `dialect` is "duckdb", "sqlite" or "postgres". Where the table has other names for the
        columns, `columns` lists them all, or maps the model's names to the table's.
        With `contributions`, it also returns those, as `c_<column>_<class>`.

        >>> import sqlite3
        >>> from plainbayes import NaiveBayes
        >>> model = NaiveBayes().fit({"sky": ["sun", "rain"]}, ["walk", "bus"])
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE days AS SELECT 'rain' AS sky")
        >>> database.execute(model.to_sql("days", "sqlite")).fetchall()
        [('rain', 'bus', 0.666..., 0.333...)]
        """
        return to_sql(self._model, table, dialect, columns, contributions)

    def save(self, path: PathLike) -> None:
        """Write a file for `plainbayes.load`. It holds counts, and no rows or code.

        Raises ModelFileError if the file has changed since this model was loaded from it.
        """
        file.save(self._model, path)

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return as_array(self._model.classes)

    @property
    def class_count_(self) -> Floats:
        """The total weight of each class's rows."""
        return self._model.class_weights.copy()

    @property
    def expected_score_(self) -> Floats:
        """(classes,): the mean log joint of the rows learned, from which contributions start."""
        return contributions.constants(self._model)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the evidence, judged on rows that had no part in it."""
        return importances(self._model)

    @property
    def families_(self) -> dict[Hashable, str]:
        """{column: the name of its family}."""
        return dict(self._model.schema.family_names)

    @property
    def n_features_in_(self) -> int:
        """The number of columns, counting those that are ignored."""
        return len(self._model.schema.names)

    @property
    def feature_names_in_(self) -> Array | None:
        """The columns' names, if they had any."""
        if self._model.notes.get("names_hidden"):
            return None
        schema = self._model.schema
        if schema.from_documents or not all(isinstance(name, str) for name in schema.names):
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(schema.names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """shap sets it to None, to pass bare arrays without a warning."""
        if names is not None:
            raise AttributeError("The columns cannot be renamed. Fit on a table with those names.")
        self._model.notes = self._model.notes | {"names_hidden": True}

    @property
    def _model(self) -> Model:
        try:
            model = self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} has learned nothing yet. Call fit or learn_one first."
            ) from None
        if self.priors is not None or model.settings.priors is not None:  # they may have been set
            with model.lock:
                if (settings := model.settings.with_priors(self.priors)) != model.settings:
                    model.adopt(settings)
        return model

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _trained(self, X: Any, roles: Roles, declared: list[Label] | None = None) -> Model:
        with self._reading(as_source(X, roles, None, self.families)) as (source, threads):
            return train(source, self._recipe(), threads, declared)

    def _begins_with(self, model: Model) -> bool:
        """Take on a first model, unless another thread has been quicker with its own."""
        return self.__dict__.setdefault("model_", model) is model

    def _change(self, X: Any, roles: Roles, sign: int, declared: list[Label]) -> None:
        with self._reading(self._source(X, roles)) as (source, threads):
            self.model_.change(read_rows(self.model_, source, sign, threads, declared), sign)

    def _source(self, X: Any, roles: Roles | None = None, loss: Loss | None = None) -> Source:
        return as_source(X, roles, self._model, loss=loss)

    @contextmanager
    def _reading(self, source: Source) -> Iterator[tuple[Source, int]]:
        """The source, and the threads to use on each batch. Afterwards its remarks are logged."""
        yield source, 1 if source.has_threads and self.n_jobs is None else self._threads
        for remark in source.remarks():
            logging.getLogger("plainbayes").warning(remark)

    @contextmanager
    def _answering(
        self, X: Any, roles: Roles | None = None, loss: Loss | None = None
    ) -> Iterator[tuple[Source, int]]:
        """`_reading`, with a warning for each column that is mostly unseen or newly missing."""
        with self._model.lock, self._reading(self._source(X, roles, loss)) as (source, threads):
            yield source.watched(self.model_) if self._warns else source, threads
            for warning in source.unfamiliar():
                warnings.warn(warning, DataWarning, stacklevel=4 if roles else 5)

    def _answer(
        self,
        ask: Callable[[Model, Any, int], Array],
        X: Any,
        name: str | None = None,
        choices: list[Any] | None = None,
        loss: Loss | None = None,
    ) -> Any:
        """Put a `Question` to every row. The choices are the classes, unless others are given."""
        with self._answering(X, None, loss) as (source, threads):
            question = Question(ask, as_array(choices) if choices else self.classes_, name)
            return source.answers(question, self.model_, threads)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.categorical = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a file does, so a forgotten word is gone from it too."""
        state = dict(super().__getstate__())
        if model := state.get("model_"):
            with model.lock:
                model.history.seal()
                state["model_"] = file.content(model) | {"history": encode(model.history)}
            # With these, a stale copy cannot overwrite a file either.
            state["_visits"] = [(str(path), *visit) for path, visit in model.history.files.items()]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            self.model_ = file.from_content(state["model_"])
            self.model_.history = file.saved_history(state["model_"])
            for path, *visit in self.__dict__.pop("_visits", ()):
                self.model_.history.files[Path(path)] = history.Visit(*visit)


class NaiveBayes(Estimator):
    """Exact naive Bayes on any mixture of numbers, categories, dates, counts and text.

    `families` is one family for every column, or {column: family}; the rest are guessed.
    `alpha` is added to every count: 0 is maximum likelihood and 1 Laplace's correction.
    `prior_alpha` is added to each class's count. `priors` replaces the counted prior: a dict by
    label, a list in the order of `classes_`, or "uniform". A variance divides by rows - `ddof`.
    `n_jobs` is the number of threads; None uses every core.

    >>> model = NaiveBayes().fit(["质量很好", "味道很好", "质量很差"], ["good", "good", "bad"])
    >>> model.predict_one("包装很差")
    'bad'
    """

    def __init__(
        self,
        families: Any = None,
        alpha: float = 1.0,
        prior_alpha: float = 0.0,
        priors: Any = None,
        ddof: float = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.families = families
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.priors = priors
        self.ddof = ddof
        self.n_jobs = n_jobs

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a model that exists already."""
        settings = model.settings
        estimator = cls(
            model.families, settings.alpha, settings.prior_alpha, settings.priors, settings.ddof
        )
        estimator.model_ = model
        return estimator

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. Smoothing changed by `set_params` applies to all the rows."""
        if not self.__sklearn_is_fitted__() or self._settings() == self.model_.settings:
            return super().partial_fit(X, y, classes, sample_weight)
        with self.model_.lock:
            before = self.model_.settings
            self.model_.adopt(self._settings())
            try:
                return super().partial_fit(X, y, classes, sample_weight)
            except BaseException:
                self.model_.adopt(before)
                raise

    def _settings(self) -> Settings:
        return Settings.checked(self.alpha, self.prior_alpha, self.priors, self.ddof)

    def _recipe(self) -> Recipe:
        return Recipe(partial(new_model, settings=self._settings()))


class TunedNaiveBayes(Estimator):
    """Naive Bayes with learned bins, weights and combinations of columns. It needs no settings.

    The first rows that it sees settle the tuning, and `fit` tunes afresh. `partial_fit` and
    `learn_one` judge each later row, learn from the error and count the row; with `adapt=False`
    they only count it. `families` says what kind of column each is, where the guess is wrong.
    `random_state` seeds the sample and the folds.

    `priors` is the classes' shares in the rows to be predicted, if not those in the rows learned:
    a dict by label, a list in the order of `classes_`, or "uniform". Changing it needs no new fit.

    >>> rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50}
    >>> model = TunedNaiveBayes().fit(rows, ["same", "differ", "differ", "same"] * 50)
    >>> model.predict({"a": [0, 1], "b": [1, 1]}).tolist()
    ['differ', 'same']
    """

    priors, adapt = None, True  # for a pickle that is older than these settings

    def __init__(
        self,
        families: Any = None,
        priors: Any = None,
        adapt: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.families = families
        self.priors = priors
        self.adapt = adapt
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a tuned model that exists already."""
        assert model.settings.tuning
        seed = model.settings.tuning.random_state
        estimator = cls(model.families, model.settings.priors, model.adapts, seed)
        estimator.model_ = model
        return estimator

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune on these rows and learn them. Each argument after `X` may be a column's name.

        Rows with the same value in `groups`, such as one customer's, are never used to judge each
        other. With `time`, later rows are judged from earlier ones.
        """
        self.model_ = self._trained(X, Roles(y, sample_weight, groups, time))
        return self

    def summary(self) -> str:
        """The quality to expect on new rows, and the columns or words that matter most."""
        from plainbayes.tuning.promise import summary

        return summary(self._model)

    def __setattr__(self, name: str, value: Any) -> None:
        """`adapt` takes effect at once, and is saved with the model."""
        if name == "adapt" and (model := vars(self).get("model_")):
            model.learner.adapt(model, _checked_adapt(value))
        super().__setattr__(name, value)

    def _recipe(self) -> Recipe:
        from plainbayes.tuning.tuner import tune

        Settings().with_priors(self.priors)  # a slip is reported before the work
        seed = as_seed(self.random_state)
        design = partial(tune, random_state=seed, threads=self._threads)
        return Recipe(design, seed, _checked_adapt(self.adapt))

    def _trained(self, X: Any, roles: Roles, declared: list[Label] | None = None) -> Model:
        model = super()._trained(X, roles, declared)
        model.adopt(model.settings.with_priors(self.priors))
        model.fitted()  # slight beside tuning, and it spares the first prediction
        return model


def _checked_adapt(adapt: Any) -> bool:
    if not isinstance(adapt, bool | np.bool_):
        raise SettingError(f"adapt must be True or False, not {adapt!r}.")
    return bool(adapt)


def merge(models: Iterable[Estimator], base: Estimator | None = None) -> Estimator:
    """A new model of all the rows that these have learned. They stay as they are.

    Copies of one model need `base`, the model that they all began as, so that its rows count once.

    >>> from plainbayes import NaiveBayes
    >>> monday = NaiveBayes().fit(["free prize"], ["spam"])
    >>> tuesday = NaiveBayes().fit(["see you at lunch"], ["ham"])
    >>> merge([monday, tuesday]).predict_one("lunch?")
    'ham'
    """
    estimators = list(models) if isinstance(models, Iterable) else []
    if not estimators or not all(isinstance(one, Estimator) for one in estimators):
        raise MergeError("merge takes a list of one fitted model or more.")
    if not isinstance(base, Estimator | None):
        raise MergeError("base must be a fitted model, such as one that pb.load has opened.")
    names = [f"models[{position}]" for position in range(len(estimators))]
    merged: Estimator = clone(estimators[0])
    merged.model_ = history.merge(
        [one._model for one in estimators], names, None if base is None else base._model
    )
    return merged
