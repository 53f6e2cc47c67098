import pandas as pd
import pytest

from plainbayes import DataError


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_rs_tables_have_row_names_under_no_heading(read, separator):
    rows = [
        ['"x"', '"say"', '"y"'],
        ['"7"', "1.5", r'"a \"b\" c"', '"u"'],
        ['"9"', "NA", '"d"', '"v"'],
    ]
    assert read("".join(separator.join(row) + "\n" for row in rows)) == {
        "Unnamed: 0": [7, 9],
        "x": [1.5, None],
        "say": ['a "b" c', "d"],
        "y": ["u", "v"],
    }


def test_some_of_rs_rows_without_quotation_marks(read):
    assert read("x y\n17 1.5 u\n4 2 v\n") == {"Unnamed: 0": [17, 4], "x": [1.5, 2], "y": ["u", "v"]}


def test_spaces_between_numbers_and_a_tab_before_a_name(read):
    table = read('18.0   8   1\t"buick skylark"\n9.5   12   2\t"fiat"\n', target="3", header=False)
    assert (table["column_2"], table["column_4"]) == ([8, 12], ["buick skylark", "fiat"])


def test_unquoted_spaces_in_aligned_cells_get_advice(read):
    with pytest.raises(DataError, match="put quotation marks around a cell with spaces"):
        read("city     wind speed y\nNew York 3.5        a\nParis    12         b\n")


def test_a_table_as_pandas_prints_it(read):
    table = {"x": [1.5, 200.25, -3], "y": ["u", "long", "v"]}
    assert read(pd.DataFrame(table).to_string()) == {"Unnamed: 0": [0, 1, 2], **table}


@pytest.mark.parametrize("text", ["x,y\n1,5,a\n7,5,b\n4,2,a\n", "x y\nAl Po a\nBo Li b\nCy Wu a\n"])
def test_a_cell_split_in_two_is_not_taken_for_a_row_name(read, text):
    with pytest.raises(DataError):
        read(text)


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_two_separators_may_still_enclose_an_empty_cell(read, separator):
    text = "x,z,y\n1,,a\n,2,b\n3,4,a\n".replace(",", separator)
    assert read(text) == {"x": [1, None, 3], "z": [None, 2, 4], "y": ["a", "b", "a"]}


def test_aligned_columns_stream_and_name_a_row_with_a_gap(read, small_pieces):
    text = "   x    z  y\n" + " 1.5   20  a\n10.5    3  b\n" * 500
    assert read(text)["z"] == [20, 3] * 500
    with pytest.raises(DataError, match=r"line 1002, has 2 cell.*\? for an empty one"):
        read(text + " 2.5       a\n")


@pytest.mark.parametrize(
    "remark", ["Exported by the till", "Exported by the till,,", "# a\n\nTill"]
)
@pytest.mark.parametrize("separator", [",", "   "])
def test_a_remark_above_rows_with_no_header(read, train, remark, separator):
    text = f"{remark}\n" + "1,2,a\n3,4,b\n" * 20
    assert read(text.replace(",", separator), target="3", header=False)["column_1"] == [1, 3] * 20
    assert "rows of data.csv begin on line" in train("data.csv", "--no-header", "--target", 3).err


def test_oranges_rows_give_the_label_the_levels_and_what_to_leave_out(read):
    text = "name,legs,size,junk,type\ns,d,c,c,d\nmeta,,,i,class\nbee,6,1,0,bug\ncat,4,9,0,pet\n"
    assert read(text.replace(",", "\t"), "zoo.tab", target=None) == {
        "legs": ["6", "4"],
        "size": [1, 9],
        "type": ["bug", "pet"],
    }


def test_rows_of_single_letters_are_not_oranges(read):
    assert read("x,y\nc,d\nw,c\ns,d\n")["x"] == ["c", "w", "s"]
