import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from served import Service

import plainbayes as pb
from plainbayes import limits

pytestmark = pytest.mark.filterwarnings("error::plainbayes.DataWarning")


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    left = rng.random(n_rows) < 0.4

    def sometimes(share, values):
        return pl.Series(values).set(pl.Series(rng.random(n_rows) > share), None)

    return pl.DataFrame(
        {
            "member": np.where(left ^ (rng.random(n_rows) < 0.2), "no", "yes"),
            "age": sometimes(0.8, rng.normal(40 - 5 * left, 9)),
            "refund": sometimes(0.2, rng.normal(9 + left)),
            "ticket": [f"T{seed}-{n}" for n in rng.integers(2 * n_rows, size=n_rows)],
            "joined": [f"2024-03-{day:02}" for day in rng.integers(1, 29, n_rows)],
            "note": [f"word{seed} " * 6 + f"and{n}" for n in range(n_rows)],
            "y": left,
        }
    )


NEW = customers(300, 1)
RENAMED = NEW.with_columns(pl.col("member").replace({"yes": "Y", "no": "N"}))
UNSEEN = r"Column 'member' holds mostly values .* such as '[YN]', .* It knows 'no', 'yes'\."


@pytest.fixture(scope="module", params=[pb.NaiveBayes, pb.TunedNaiveBayes])
def model(request):
    return request.param({"ticket": "categorical"}).fit(customers(400, 0), "y")


def test_new_words_new_identifiers_usual_gaps_and_partial_rows_are_no_news(model):
    partial = {name: [None] for name in NEW.columns} | {"member": ["YES"]}
    shouted = NEW.with_columns(pl.col("member").str.to_uppercase())
    for rows in (shouted.to_pandas(), NEW[:0], partial, *NEW.iter_slices(10)):
        assert len(model.predict(rows)) == len(rows["member"])


def test_python_warns_of_unseen_values_at_the_callers_line(model):
    for ask in (model.predict, lambda rows: model.score(rows.lazy(), "y")):
        with pytest.warns(pb.DataWarning, match=UNSEEN) as caught:
            ask(RENAMED)
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(pb.DataWarning, match=UNSEEN):
        model.predict(dd.from_pandas(RENAMED.to_pandas(), 1)).compute(scheduler="sync")


@pytest.mark.parametrize("column", ["member", "age", "refund", "joined", "note"])
def test_a_column_of_any_kind_that_goes_blank_is_named(model, column):
    with pytest.warns(pb.DataWarning, match=f"Column '{column}' is mostly missing") as caught:
        model.predict(NEW.with_columns(pl.lit("").alias(column)))
    assert len(caught) == 1


def test_an_array_is_watched_too():
    X = np.random.default_rng(0).normal(size=(50, 300))
    model = pb.NaiveBayes().fit(X, np.arange(50) % 2)
    X[:40, 7] = np.nan
    with pytest.warns(pb.DataWarning, match="Column 7 is mostly missing .* in 0% of those"):
        model.predict(X)


def test_commands_judge_the_whole_file(model, run, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", 3000)
    model.save("m")
    pl.concat([RENAMED[:100], NEW]).write_csv("few.csv")
    pl.concat([NEW[:100], RENAMED]).write_csv("most.csv")
    for command in ("predict", "evaluate"):
        assert "Column" not in run(command, "m", "few.csv").err
        assert run(command, "m", "most.csv").err.count("Column 'member' holds mostly") == 1


def test_the_service_says_so_in_its_answer(tmp_path):
    pb.NaiveBayes().fit(customers(400, 0), "y").save(tmp_path / "m")
    service = Service(tmp_path / "m")

    def warned(*rows):
        answer = service.post("/predict", rows=rows).json()
        assert len(answer["predictions"]) == len(rows)
        return [warning[:24] for warning in answer.get("warnings", [])]

    try:
        assert warned({"member": "yes"}) == warned(*NEW.to_dicts()) == []
        assert warned({"member": "Y"}) == ["Column 'member' holds mo"]
        assert warned(*NEW.drop("age").to_dicts()) == ["Column 'age' is mostly m"]
    finally:
        service.close()


@pytest.mark.filterwarnings("error::plainbayes.DataWarning")
def test_a_column_that_is_seldom_filled_is_not_named_when_the_look_misses_its_values():
    rows = {"refund": [float(row) if row % 101 == 1 else None for row in range(10_100)]}
    model = pb.NaiveBayes().fit(rows, ["stays", "leaves"] * 5050)
    assert len(model.predict(rows)) == 10_100
