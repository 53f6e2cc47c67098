"""Everything that plain and tuned models do alike."""

import logging
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from plainbayes.base.arrays import Array, Floats, thread_count
from plainbayes.base.storage import PathLike, replacing
from plainbayes.errors import DataError, DataWarning
from plainbayes.explaining import contributions, reasons
from plainbayes.explaining.description import describe
from plainbayes.explaining.explanation import Explanation, explain
from plainbayes.explaining.importance import importances
from plainbayes.model import file, scoring
from plainbayes.model.choosing import first_row
from plainbayes.model.decision import Loss, as_array
from plainbayes.model.history import Visit
from plainbayes.model.model import Model
from plainbayes.model.posterior import first_best, to_posterior
from plainbayes.report import require_libraries
from plainbayes.sources import trainer
from plainbayes.sources.choice import as_source
from plainbayes.sources.source import Question, Roles, Source
from plainbayes.sql import ColumnNames, to_sql
from plainbayes.values.labels import Label, as_label


class Estimator(ClassifierMixin, BaseEstimator):
    """A subclass has the settings, and says how a model is designed."""

    families: Any
    priors: Any
    n_jobs: int | None
    model_: Model
    _warns = True  # of unfamiliar columns

    def _recipe(self) -> trainer.Recipe:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. `y` is the labels, or the name of a column of `X`."""
        return self._train(X, Roles(y, sample_weight))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. New classes may appear at any time.

        `classes` is never needed. Those that it lists stay in `classes_` even with no rows.
        """
        declared = [] if classes is None else [as_label(label, "classes") for label in classes]
        if not self.__sklearn_is_fitted__():
            return self._train(X, Roles(y, sample_weight), declared)
        with self._reading(self._source(X, Roles(y, sample_weight))) as (source, threads):
            trainer.learn(self.model_, source, threads, declared)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undo the learning of these rows. Raises ForgetError if the model does not hold them."""
        with self._reading(self._source(X, Roles(y, sample_weight))) as (source, threads):
            trainer.forget(self.model_, source, threads)
        return self

    def learn_one(self, row: Any, label: Any) -> Self:
        """Learn one row: a dict, which may leave columns out, or a document.

        A model that began with `learn_one` takes on columns as they appear.
        """
        if "model_" in self.__dict__:
            self._model.learn_row(row, label)
        else:
            self._train(first_row(row, self.families), Roles([label]), [])
            self.model_.schema = replace(self.model_.schema, is_open=isinstance(row, Mapping))
        return self

    def forget_one(self, row: Any, label: Any) -> Self:
        """Undo `learn_one`."""
        self._model.forget_row(row, label)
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
        from plainbayes.evaluation.measuring import accuracy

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
        self, path: PathLike, X: Any = None, y: Any = None,
        *, title: str | None = None, mistakes: int = 10,
    ) -> None:  # fmt: skip
        """Write one HTML file of what was learned; given labelled rows, also of how it does.

        It quotes the values of the `mistakes` rows that the model was most confidently wrong about.
        """
        require_libraries()
        from plainbayes.files.writing import refuse_to_overwrite
        from plainbayes.report.page import page
        from plainbayes.report.trial import Trial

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

    def _train(self, X: Any, roles: Roles, declared: list[Label] | None = None) -> Self:
        with self._reading(as_source(X, roles, None, self.families)) as (source, threads):
            self.model_ = trainer.train(source, self._recipe(), threads, declared)
        return self

    def _source(self, X: Any, roles: Roles | None = None, loss: Loss | None = None) -> Source:
        return as_source(X, roles, self._model, loss=loss)

    @contextmanager
    def _reading(self, source: Source) -> Iterator[tuple[Source, int]]:
        """With the threads to use on each batch. Afterwards, the source's remarks are logged."""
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
        self, ask: Callable[[Model, Any, int], Array], X: Any, name: str | None = None,
        choices: list[Any] | None = None, loss: Loss | None = None,
    ) -> Any:  # fmt: skip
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
        if "model_" in state:
            state["model_"] = file.with_history(self.model_)
            visits = self.model_.history.files.items()  # so that a stale copy cannot save either
            state["_visits"] = [(str(path), *visit) for path, visit in visits]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = {**state, "model_": file.restored(state["model_"])}
            visits = state.pop("_visits", ())
            state["model_"].history.files = {Path(path): Visit(*rest) for path, *rest in visits}
        super().__setstate__(state)
