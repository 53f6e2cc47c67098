"""A value means the same alone as in a column, and what it means is worked by hand."""

from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes.errors import DataError
from plainbayes.values.column import Column
from plainbayes.values.notation import BOOLEAN, DATE, LEVEL, NUMBER, NUMERAL, TEXT, Kind, Notation
from plainbayes.values.readers import NOTHING_KNOWN, reader_for

MARKED = Notation(missing=("999", "n/k"), dates="day-first")


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        (NUMBER, " 1e3 ", 1000),
        (NUMBER, "($4.50)", -4.5),
        (NUMBER, 999.0, None),
        (NUMBER, "N/A", None),
        (Kind("number", "mm", "comma"), "1.234,5 mm", 1234.5),
        (DATE, "03/04/2024", datetime(2024, 4, 3)),
        (DATE, 20240331, datetime(2024, 3, 31)),
        (DATE, "n/k", None),
        (BOOLEAN, "TRUE", "True"),
        (BOOLEAN, 0, "False"),
        (BOOLEAN, "null", None),
        (NUMERAL, "2.0", "2"),
        (LEVEL, "2.0", "2.0"),
        (LEVEL, " E\u0301vry", "Évry"),
        (LEVEL, "NA", "NA"),
        (LEVEL, "?", None),
        (TEXT, "?", "?"),
        (TEXT, " \n", None),
    ],
)
def test_what_a_value_means(kind, written, meant):
    assert reader_for(kind, MARKED).value(written, "x", NOTHING_KNOWN) == meant


spellings = st.text("aAée\u0301 ?.019TRUE", max_size=4) | st.sampled_from(["n/k", "true", "999"])


@pytest.mark.parametrize("kind", [LEVEL, NUMERAL, BOOLEAN, TEXT])
@given(st.lists(spellings, min_size=30), st.lists(spellings, max_size=6))
def test_a_column_is_read_as_its_values_are(kind, values, levels):
    known = pb.NaiveBayes("categorical").fit({"x": [*levels, "z"]}, [0] * (len(levels) + 1))
    reader, known = reader_for(kind, MARKED), known.model_.known
    column = reader.column(Column("x", values), "x", known)
    expected = [reader.value(value, "x", known) or "" for value in values]
    assert column.strings(slice(0, len(values))).to_list() == expected


def test_a_near_match_is_one_known_level_or_none():
    model = pb.NaiveBayes(alpha=0.01).fit({"x": ["ab", "AB", "Paris", "007"]}, [0, 1, 2, 3])
    chances = model.predict_proba({"x": ["AB ", "ＰＡＲＩＳ", "7", "Ab", "07"]})
    assert chances[:3].argmax(axis=1).tolist() == [1, 2, 3]
    assert np.allclose(chances[3:], 0.25)


def test_text_that_is_no_number_is_refused_by_name():
    model = pb.NaiveBayes().fit({"size": [1.0, 2.0]}, [0, 1])
    with pytest.raises(DataError, match=r"size.*'large' is not a number"):
        model.predict({"size": ["1", "large"]})
