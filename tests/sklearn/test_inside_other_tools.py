"""What other libraries take for granted in a scikit-learn classifier."""

import copy
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import SelfTrainingClassifier

import plainbayes as pb
from plainbayes import sklearn as ours

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
OWN = [pb.NaiveBayes(), pb.TunedNaiveBayes()]
EVERY = [*OWN, *(getattr(ours, name)() for name in ours.__all__)]


def messages(words, ending=""):
    return [" ".join(three) + ending for three in combinations(words.split(), 3)]


# "jackpot" and "noon" occur only in the messages that have no label.
SPAM, HAM = "free prize win cash now claim offer urgent", "see you at lunch home later mum thanks"
MESSAGES = messages(SPAM) + messages(HAM) + messages(SPAM, " jackpot") + messages(HAM, " noon")
PARTLY = np.repeat([1, 0, -1, -1], len(MESSAGES) // 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("blank", EVERY, ids=repr)
def test_a_copy_whose_names_are_set_to_none_takes_bare_arrays(blank):
    """That is how shap's KernelExplainer calls a model."""
    model = clone(blank).fit(IRIS, SPECIES)
    predict = copy.deepcopy(model).predict_proba
    predict.__self__.feature_names_in_ = None
    assert_allclose(predict(IRIS.to_numpy()), model.predict_proba(IRIS))
    assert predict.__self__.feature_names_in_ is None
    for named in (model, predict.__self__.fit(IRIS, SPECIES)):
        assert named.feature_names_in_.tolist() == list(IRIS)
    with pytest.raises(AttributeError, match="cannot be renamed"):
        model.feature_names_in_ = list("abcd")


@pytest.mark.parametrize("blank", EVERY, ids=repr)
def test_a_class_of_weight_zero_keeps_its_column_in_a_soft_vote(blank):
    vote = VotingClassifier([("ours", blank), ("theirs", MultinomialNB())], voting="soft")
    vote.fit(IRIS, SPECIES, sample_weight=(SPECIES != 1).astype(float))
    model = vote.estimators_[0]
    assert model.class_count_.tolist() == [50, 0, 50]
    assert vote.predict(IRIS.iloc[[0, 149]]).tolist() == [0, 2]
    if not isinstance(model, ours.ComplementNB):  # which has no prior to rule the class out
        assert not model.predict_proba(IRIS)[:, 1].any()


@pytest.mark.parametrize("blank", [*OWN, ours.MultinomialNB(), ours.BernoulliNB()], ids=repr)
def test_self_training_after_a_vectorizer_learns_from_messages_without_labels(blank):
    model = make_pipeline(CountVectorizer(), SelfTrainingClassifier(blank)).fit(MESSAGES, PARTLY)
    assert model[-1].transduction_.tolist() == [*PARTLY[PARTLY >= 0]] * 2
    # The first half's words settle every message, so a tuned model has no use for these.
    if not isinstance(blank, pb.TunedNaiveBayes):
        assert model.predict(["jackpot", "noon"]).tolist() == [1, 0]


@pytest.mark.parametrize("blank", OWN, ids=repr)
def test_self_training_on_raw_text_passes_row_numbers(blank):
    """SelfTrainingClassifier refuses strings itself, whatever model it holds."""
    look_up = FunctionTransformer(lambda rows: [MESSAGES[row] for row in rows[:, 0]])
    taught = SelfTrainingClassifier(make_pipeline(look_up, blank))
    taught.fit(np.arange(len(MESSAGES))[:, None], PARTLY)
    assert taught.estimator_[-1].predict(["jackpot", "noon"]).tolist() == [1, 0]
