from datetime import datetime

import pytest

import plainbayes as pb
from plainbayes import DataError

HEAD = "@relation r\n@attribute x numeric\n@attribute y {u, 'v w'}\n@data\n"


def test_every_type(read):
    text = (
        "% comment\n@RELATION r\n@attribute 'a b' {1,2}\n@attribute n real [0, 9]\n"
        "@attribute s string % said\n@attribute 'release date' numeric\n@attribute i INTEGER\n"
        "@attribute d date\n@attribute y{u,v}\n@data\n"
        r"1,?,'it\'s 5%,\n{x}',1999,0.9,2024-03-04T05:06:07,u"
    )
    assert read(text, "data.txt") == {
        "a b": ["1"],
        "n": [None],
        "s": ["it's 5%,\n{x}"],
        "release date": [1999],
        "i": [0.9],
        "d": [datetime(2024, 3, 4, 5, 6, 7)],
        "y": ["u"],
    }


@pytest.mark.parametrize(
    "rows",
    [
        "0,u\n2,'v w'\n",
        '0\tu\n2\t "v w"\n',
        "0, u % first\n% none\n\n2, 'v w'%second\n",
        "0,u,\n2,'v w',\n",
        "{}\n{0 2, 1 'v w'}\n",
    ],
)
def test_every_way_to_write_rows(read, rows):
    assert read(HEAD + rows, "a.arff") == {"x": [0, 2], "y": ["u", "v w"]}


@pytest.mark.parametrize(
    ("form", "cell", "moment"),
    [
        ("dd/MM/yyyy", "03/04/2024", datetime(2024, 4, 3)),
        ("MM/dd/yy", "03/04/24", datetime(2024, 3, 4)),
        ("yyyy-dd-MM'T'HH:mm:ssZ", "2024-03-04T05:06:07+0530", datetime(2024, 4, 3, 5, 6, 7)),
        ("EEE, d MMM yyyy h:mm a", "Wed, 3 Apr 2024 1:05 PM", datetime(2024, 4, 3, 13, 5)),
    ],
)
def test_a_dates_format_is_followed(read, form, cell, moment):
    text = HEAD.replace("numeric", f'date "{form}"') + f'"{cell}",u\n'
    assert read(text, "a.arff")["x"] == [moment]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,u\n" * 900 + "1,w\n", "line 905.*'y' holds w, not one of its categories"),
        (HEAD + "one,u\n", "'x' holds one, not a number"),
        (HEAD + "1,v w\n", "3 value.* for 2 attributes"),
        (HEAD + "1,'v w\n", "never closed"),
        (HEAD + "{2 1}\n", "2 is not an index from 0 to 1"),
        (HEAD.replace("numeric", "relational"), "line 2.*'x' is relational"),
        (HEAD.replace("numeric", "date yyyy-ww"), "'ww' in a date's format"),
        (HEAD.replace("@data", ""), "no line that says @data"),
    ],
    ids=lambda value: value[-20:],
)
def test_mistakes_are_named_by_line(read, small_pieces, text, message):
    with pytest.raises(DataError, match=message):
        read(text, "a.arff")


def test_weights_count_wherever_a_file_has_them(save, run, train):
    save(HEAD + "0,u\n1,'v w'\n", "plain.arff")
    save(HEAD + "1,u, {5}\n2,u\n{0 3, 1 'v w'} {0.5} % light\n", "heavy.arff")
    train("plain.arff", "heavy.arff", "--target", "y")
    assert pb.load("m").class_count_.tolist() == [1 + 5 + 1, 1 + 0.5]
    assert pb.load("m").families_ == {"x": "gaussian"}
    assert run("forget", "m", "heavy.arff").status == 0
    assert pb.load("m").class_count_.tolist() == [1, 1]
    assert pb.TunedNaiveBayes().fit(pb.scan("heavy.arff"), "y").class_count_.tolist() == [6, 0.5]
