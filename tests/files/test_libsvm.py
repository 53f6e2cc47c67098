import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

from plainbayes import DataError


def test_an_index_is_a_column_and_one_left_out_is_zero(read):
    text = "# made up\n+1 qid:3 2:0.5 10:1e2 # first\n\n-1 1:-3\n-1\n"
    assert read(text, "a1a", target=None) == {
        "1": [0, -3, 0],
        "2": [0.5, 0, 0],
        "10": [100, 0, 0],
        "label": [1, -1, -1],
    }


def test_what_scikit_learn_wrote_comes_back(read, small_pieces):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, "iris.txt")
    table = read(None, "iris.txt", target=None)
    assert table.pop("label") == y.tolist()
    assert list(table.values()) == [pytest.approx(column) for column in X.T.tolist()]


def test_a_later_file_may_lack_indices_or_bring_new_ones(save, train, predict, run):
    train(save("1 1:5 2:1\n1 1:6 2:2\n0 2:1\n0 1:1 2:2\n", "train"))
    assert predict(save("0 2:1.5 7:1\n0\n", "test"))["prediction"].to_list() == [0, 0]
    assert run("evaluate", "m", "train").status == 0


def test_numbers_beside_times_of_day_are_a_table(read):
    assert read("1 14:05\n0 09:30\n", "a.txt", target="1", header=False)["column_1"] == [1, 0]


@pytest.mark.parametrize("line", ["1,2 1:1", "1 1:x", "1 2"])
def test_an_odd_line_is_named(read, line):
    with pytest.raises(DataError, match="line 3, is not one label and then pairs"):
        read(f"1 1:1 2:1\n0 1:2\n{line}\n", "a.txt", target=None)


def test_a_file_too_sparse_for_a_table_is_refused(read, monkeypatch):
    monkeypatch.setattr("plainbayes.limits.MOST_GAPS", 80)
    with pytest.raises(DataError, match="load_svmlight_file"):
        read("".join(f"1 {n}:1\n" for n in range(10)), "a.txt", target=None)
