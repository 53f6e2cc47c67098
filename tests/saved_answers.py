"""The questions that are put to saved models: once by their release, and now by the tests.

A *case* holds a model's `rows` to ask about, some `more` rows with their `labels` to learn, and the
`form` in which the model takes rows. Every answer is made of plain values, as JSON holds them.
"""

import pickle
import warnings
from datetime import date

import numpy as np
import polars as pl
from scipy import sparse

import plainbayes as pb


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else pb.load(path)


def batch(rows, form):
    if form == "table":
        return pl.DataFrame(rows, infer_schema_length=None)
    if form == "array":
        return np.array(rows, float)
    if form == "sparse":
        return sparse.csr_array(np.array(rows, float))
    return rows  # documents, or dicts whose values differ in type


def asked(case):
    return batch(case["rows"], case["form"])


def probabilities(model, case):
    return {"proba": model.predict_proba(asked(case)), "predictions": model.predict(asked(case))}


def joint_logs(model, case):
    return model.predict_joint_log_proba(asked(case))


def one_row(model, case):
    rows = case["rows"]
    if case["form"] == "table":  # one row may simply leave a column out
        rows = [{name: value for name, value in row.items() if value is not None} for row in rows]
    return [[model.predict_one(row), [*model.predict_proba_one(row).items()]] for row in rows]


def contributions(model, case):
    return {"expected": model.expected_score_, "each": model.contributions(asked(case))}


def reasons(model, case):
    first, *others = model.classes_.tolist()
    loss = {"act": {first: 3} | dict.fromkeys(others, 0), "wait": 1}
    return [model.reasons(asked(case), 3), model.reasons(asked(case), 2, loss)]


def explanations(model, case):
    return [model.explain(row).to_dict() for row in case["rows"]]


def printed_explanations(model, case):
    return [str(model.explain(row)) for row in case["rows"]]


def description(model, case):
    return model.describe(6)


def summary(model, case):
    return model.summary() if isinstance(model, pb.TunedNaiveBayes) else None


def attributes(model, case):
    return {
        "class": type(model).__name__,
        "classes": model.classes_,
        "class_count": model.class_count_,
        "families": [*model.families_.items()],
    }


def importances(model, case):
    return model.feature_importances_


def learning(model, case):
    """The probabilities after each of five changes, which are made in turn."""
    more, labels, form = case["more"], case["labels"], case["form"]
    changes = {
        "learn_one": lambda: model.learn_one(more[0], labels[0]),
        "partial_fit": lambda: model.partial_fit(batch(more[1:], form), labels[1:]),
        "forget_one": lambda: model.forget_one(more[-1], labels[-1]),
        "forget": lambda: model.forget(batch(more[:10], form), labels[:10]),
        "weighted": lambda: model.partial_fit(batch(more[:2], form), labels[:2], None, [0.5, 3]),
    }
    return {name: change().predict_proba(asked(case)) for name, change in changes.items()}


QUESTIONS = [
    probabilities,
    joint_logs,
    one_row,
    contributions,
    reasons,
    explanations,
    printed_explanations,
    description,
    summary,
    attributes,
    importances,
    learning,
]


def in_sql(model, case, database, contributions):
    """The names and the values of the columns that the query adds."""
    query = model.to_sql("rows", database.dialect, contributions=contributions)
    rows = case.get("sql_rows", case["rows"])
    if case["form"] == "documents":
        rows = [[row] for row in rows]
    names = None if isinstance(rows[0], dict) else [*map(str, model.families_)]
    table = pl.DataFrame(rows, names, orient="row", infer_schema_length=None, strict=False)
    database.load(table)
    names, found = database.run(query)
    return {"names": names[table.width :], "rows": [row[table.width :] for row in found]}


def answer(question, *arguments):
    """What a question returns, or the error with which the model refuses it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.DataWarning)
        try:
            return plain(question(*arguments))
        except pb.PlainBayesError as error:
            return {"refused": type(error).__name__, "message": str(error)}


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return str(value) if isinstance(value, date) else value


def assert_same(found, released, where="answer"):
    """Floats agree to 1e-9, and all else exactly."""
    if isinstance(released, dict):
        assert isinstance(found, dict), f"{where}: {found!r}, released {released!r}"
        assert found.keys() == released.keys(), f"{where}: {found!r}, released {released!r}"
        for key in released:
            assert_same(found[key], released[key], f"{where}[{key!r}]")
    elif isinstance(released, list):
        assert isinstance(found, list), f"{where}: {found!r}, released {released!r}"
        assert len(found) == len(released), f"{where}: {found!r}, released {released!r}"
        for j, (one, other) in enumerate(zip(found, released, strict=True)):
            assert_same(one, other, f"{where}[{j}]")
    elif isinstance(released, float) and isinstance(found, float | int):
        close = np.isclose(found, released, rtol=1e-9, atol=1e-9, equal_nan=True)
        assert close, f"{where}: {found!r}, released {released!r}"
    else:
        assert found == released, f"{where}:\n{found}\nreleased:\n{released}"
