"""As a scikit-learn estimator, and as a library in someone's program."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from textbook import ABUSIVE, POSTS

import plainbayes as pb
from plainbayes import sklearn as lookalikes


@parametrize_with_checks([pb.NaiveBayes()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(TfidfVectorizer(), pb.NaiveBayes()).fit(POSTS, ABUSIVE)
    assert pipeline.predict(["stupid garbage", "love my dalmation"]).tolist() == [1, 0]
    grid = {"families": ["bernoulli", "gaussian"], "alpha": [0.1, 1]}
    search = GridSearchCV(pb.NaiveBayes(), grid).fit(*load_iris(return_X_y=True))
    assert search.best_params_["families"] == "gaussian"


def test_declared_classes_stay_without_rows():
    model = pb.NaiveBayes().partial_fit([[1.0], [2.0]], ["b", "b"], classes=["a", "b"])
    assert model.predict_proba_one([1.0]) == {"a": 0, "b": 1}


def test_threads_never_see_half_an_update():
    model = pb.NaiveBayes().fit(["a b", "c"], ["x", "y"])
    message = "a " + " ".join(f"w{i}" for i in range(500))
    allowed = [model.predict_proba_one("a")["x"]]
    allowed.append(model.learn_one(message, "y").predict_proba_one("a")["x"])

    def churn():
        for _ in range(60):
            model.forget_one(message, "y").learn_one(message, "y")

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(churn)
        seen = list(pool.map(lambda _: model.predict_proba(["a"])[0, 0], range(600)))
        writer.result()
    assert np.isclose(np.array(seen)[:, None], allowed).any(axis=1).all()


@pytest.mark.parametrize(
    "kind",
    [pb.NaiveBayes, pb.TunedNaiveBayes, *(getattr(lookalikes, n) for n in lookalikes.__all__)],
)
@pytest.mark.parametrize("ways", ["rrrr", "bbbb", "rbrb"], ids=["rows", "batches", "both"])
def test_threads_that_start_a_model_together_lose_no_row(kind, ways):
    model, together = kind(), threading.Barrier(len(ways))

    def teach(way):
        together.wait()
        for number in range(25):
            if way == "r":
                model.learn_one([number % 3, 1], 1)
            else:
                model.partial_fit([[number % 3, 1]], [1], classes=[1])

    with ThreadPoolExecutor(len(ways)) as pool:
        list(pool.map(teach, ways))
    assert model.class_count_.tolist() == [100]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_worker_processes(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 4)), rng.integers(2, size=200_000)
    model = pb.NaiveBayes(n_jobs=2).fit(X, y)  # the pool of threads now exists
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply_async(model.predict, [X]).get(120), model.predict(X))


def python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )


ONE_KERNEL = "from plainbayes.values.strings import *; print(Strings.from_integers([7]).to_list())"


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    first, second = (python(ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert "compiling" in first.stderr
    assert second.stderr == ""


def test_it_works_with_nowhere_to_cache():
    nowhere = "import numba.core.caching as c; c.CacheImpl._locator_classes = []; "
    ended = python(nowhere + ONE_KERNEL)
    assert (ended.stdout, "compiling" in ended.stderr) == ("['7']\n", True)
