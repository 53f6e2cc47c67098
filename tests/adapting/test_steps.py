"""The arithmetic of a step, worked by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.adapting.corrections import Corrections, GroupKeys, Taught, cell_borders
from plainbayes.adapting.steps import ERROR, KEPT_STEPS, LOSS, Counted, LatestSteps
from plainbayes.base.arrays import ONES
from plainbayes.families.gaussian import Gaussian

NUMBER = GroupKeys(Gaussian(), ["x"], [0], 1.0)


def of_words():
    return Corrections([(pb.Text(), ["text"])], ["text"], 2, 100)


def step(corrections, text, label, evidence=(0.0, 0.0), counted=0.0):
    counts = Counted(np.array([evidence]), np.array([50.0, 50.0]), np.zeros(2), 1.0)

    def rows_with(texts, columns):
        return np.full(len(texts.spans), counted)

    labels = np.array([label], np.int32)
    corrections.teach(Taught(corrections.row_keys([[text]]), labels, ONES, counts, rows_with))


def scores(corrections, text, evidence=(0.0, 0.0)):
    [keys], found = corrections.row_keys([[text]]), corrections.scale * np.array([evidence])
    corrections.add(corrections.bags(keys), found)
    return found[0]


def test_a_word_gains_its_errors_over_the_root_of_their_squares():
    corrections = of_words()
    step(corrections, "win a free prize", 1)
    r, v = 0.5, 1 / math.sqrt(4)
    weight = 0.5 * r * v / math.sqrt(0.1 + r**2 * v**2)
    assert_allclose(scores(corrections, "prize"), [-weight, weight])
    assert_allclose(scores(corrections, "prize prize or not"), [-weight / 2, weight / 2])
    assert_allclose(corrections.latest.record(), (1, 0, math.log(2)))  # a tie goes to the first


def test_a_word_that_was_counted_often_hardly_moves():
    corrections = of_words()
    step(corrections, "the", 1, counted=80.0)
    assert scores(corrections, "the")[1] == pytest.approx(0.25 / math.sqrt(0.1 + 120 + 0.25), 0.01)


def test_a_message_on_the_wrong_side_is_pushed_over_by_more_the_worse_it_was():
    corrections = of_words()
    step(corrections, "win a free prize", 1, evidence=(9.0, 0.0))
    assert np.diff(scores(corrections, "win a free prize", (9.0, 0.0))) == pytest.approx(
        0.2 + 0.4 * math.log(1 + math.exp(9))
    )


@given(st.lists(st.floats(-1e40, 1e40), min_size=1, max_size=5), st.floats(-1e40, 1e40))
def test_numbers_between_two_borders_have_the_same_known_cells(known, x):
    def cells(*numbers):
        return NUMBER.of_numbers(np.array(numbers, float).reshape(-1, 1), [0]).strings

    borders, held = cell_borders(cells(*known)), set(cells(*known).to_list())
    for number in (x, *known, 0.0, -0.0, 1.0, -3.0):
        if 0 < (at := np.searchsorted(borders, number)) < len(borders):
            middle = (borders[at - 1] + borders[at]) / 2
            assert held & set(cells(number).to_list()) == held & set(cells(middle).to_list())


@given(st.lists(st.tuples(st.integers(0, 1500), st.booleans()), max_size=8))
def test_the_latest_steps_are_those_of_a_plain_list(changes):
    latest, plain, serial = LatestSteps(2), [], 0
    for n_steps, removes in changes:
        steps = np.zeros((n_steps, ERROR + 2))
        steps[:, LOSS] = range(serial, serial := serial + n_steps)
        latest.extend(steps)
        plain = [*plain, *steps[:, LOSS]][-KEPT_STEPS:]
        if removes and plain:
            latest.remove(np.array([len(plain) // 2]))
            del plain[len(plain) // 2]
        assert latest.steps[:, LOSS].tolist() == plain
