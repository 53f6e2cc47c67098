import csv
import gzip
import io
import lzma
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plainbayes import DataError, SettingError
from plainbayes.files.delimited import Quoting
from plainbayes.files.streams import Block

CLEAN = "city,size,y\nZürich,1.5,a\nSão Paulo,20,b\nMálaga,-3,a\n"
ROWS = {"city": ["Zürich", "São Paulo", "Málaga"], "size": [1.5, 20, -3], "y": ["a", "b", "a"]}
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "excel's hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "full-width": CLEAN.replace(",", "，").replace("20", "２０"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "padded quotes": CLEAN.replace(",a", ', "a" ').replace("Málaga", ' "Málaga"'),
    "empty rows": f"\n{HEADER}\n,,\n  \n{BODY},,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "y\nCities, by size\n\n" + CLEAN,
    "comments": f"# exported\n{CLEAN}# the end\n",
    "header again": CLEAN.replace("Málaga", HEADER + "\nMálaga"),
    "no units": f"{HEADER}\n,-,\n{BODY}",
    "a line under the header": f"{HEADER}\n----,----,---\n{BODY}",
    "aligned": "city       size  y\nZürich      1.5  a\nSão Paulo  20    b \n Málaga    -3    a\n",
    "aligned and quoted": 'city   size y\nZürich  1.5 a\n"São Paulo" 20\tb\nMálaga   -3 a\n',
    "doubled tabs": "city\t\tsize\ty\nZürich\t\t1.5\ta\nSão Paulo\t20\tb\nMálaga\t\t-3\t\ta\n",
    "hive's separator": CLEAN.replace(",", "\x01"),
    "orange": f"{HEADER}\nstring,continuous,a b\n,,class\n{BODY}".replace(",", "\t"),
    "orange's letters": f"{HEADER}\nd,c,d\n,,c\n{BODY}",
    "comments with commas": f"{CLEAN}# made on Monday, 4 March, by hand, twice\n#end\n",
    "total": CLEAN + "Total,18.5,3\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("n_rows", [1, 2, 3, 40])
def test_chinese_among_numbers_is_read_as_it_was_saved(read, encoding, n_rows):
    titles = ["雅虎内部任命新首席技术专家(图)", "老布乐观面对处子秀 直言有独家秘诀", "沪铝期货大涨"]
    text = "a,b\n" + "".join(f"{titles[row % 3]},{row}.25\n" for row in range(n_rows))
    assert read(text.encode(encoding), target="b", families={"a": "text", "b": "categorical"}) == {
        "a": [titles[row % 3] for row in range(n_rows)],
        "b": [f"{row}.25" for row in range(n_rows)],
    }


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(read, form):
    assert read(SAVED[form]) == ROWS


def test_korean_as_a_mac_saves_it_is_composed(read):
    assert read("x,y\n\u1112\u1161\u11ab,a\n한,b\n")["x"] == ["한", "한"]


def test_gbk(read):
    text = "色泽,好瓜\n青绿,是\n乌黑,否\n"
    assert read(text.encode("gbk"), target="好瓜") == {
        "色泽": ["青绿", "乌黑"],
        "好瓜": ["是", "否"],
    }


def test_messy_utf8_is_still_utf8(read):
    assert read("x,y\nÜ ü…£\x92¡¡ ☺½,a\n")["x"] == ["Ü ü…£\x92¡¡ ☺½"]


def test_the_encoding_may_show_only_far_down(read, small_pieces):
    text = "city,y\n" + "Paris,a\n" * 20_000 + "Zürich café,b\n"
    assert read(text.encode("cp1252"))["city"][-1] == "Zürich café"


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [
        *((cell, "cp1252") for cell in ("don’t", "I’m sure", "20°C", "Größe", "µg", "£5 off")),
        *((cell, "cp1252") for cell in ("3 ± 1", "2 × 4", "Ü there")),
        *((cell, "gbk") for cell in ("北京", "男", "味道很好")),
    ],
)
def test_one_cell_tells_the_encoding(read, cell, encoding):
    text = "x,y\n" + "Paris,a\n" * 300 + f"{cell},b\n" + "Paris,a\n" * 300
    assert read(text.encode(encoding))["x"][300] == cell


@pytest.mark.parametrize(("cell", "encoding"), [("Zürich", "cp1252"), ("北京", "gbk")])
def test_the_encoding_may_show_only_past_the_sample(
    read, train, small_pieces, monkeypatch, cell, encoding
):
    monkeypatch.setattr("plainbayes.files.streams._SAMPLE_BYTES", 100)
    cells = [*(f"town {row}" for row in range(20_000)), cell, "Paris"]
    content = "".join(f"{text},{'y' if text == 'x' else 'a'}\r\n" for text in ["x", *cells])
    assert read(content.encode(encoding))["x"] == cells
    assert train("data.csv", "--target", "y").err.count("Read data.csv as") == 1


@pytest.mark.parametrize("sample", [20, 1 << 20])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("damage", [b"Z\xfcrich,b\n", b"Zurich,\xc3"])
def test_damaged_utf8_is_refused_and_not_garbled(read, monkeypatch, sample, encoding, damage):
    monkeypatch.setattr("plainbayes.files.streams._SAMPLE_BYTES", sample)
    content = ("x,y\n" + "café,a\ndon’t,b\n£5,a\n" * 9000).encode(encoding) + damage
    with pytest.raises(DataError, match=r"not utf-8 text, near .*--encoding"):
        read(content)


@pytest.mark.parametrize(
    ("encoding", "name", "cells"),
    [
        ("big5", "Big5", ["台北市", "高雄", "服務很好"]),
        ("shift_jis", "Shift-JIS", ["東京", "大阪府", "とても良い"]),
        ("euc_kr", "EUC-KR", ["서울", "부산", "맛있어요"]),
        ("cp1251", "Windows-1251", ["Москва", "Казань", "очень хорошо"]),
        ("cp1253", "Windows-1253", ["Αθήνα", "Πάτρα", "πολύ καλό"]),
        ("gbk", "GBK", ["男", "女", "男"]),
    ],
)
def test_a_short_table_in_a_legacy_encoding(read, train, encoding, name, cells):
    text = "x,n,y\n" + "".join(f"{cell},{n}.5,{'ab'[n % 2]}\n" for n, cell in enumerate(cells))
    assert read(text.encode(encoding))["x"] == cells
    assert f"Read data.csv as {name};" in train("data.csv", "--target", "y").err


def test_a_character_cut_in_half_is_refused(read):
    with pytest.raises(DataError, match="--encoding"):
        read(b"y,x\na,%b\nb,Paris\n" % "味道很好，送餐很快".encode("gbk")[:-1])


def test_a_sample_is_cut_between_characters_whatever_the_line_ends(read, monkeypatch):
    monkeypatch.setattr("plainbayes.files.streams._SAMPLE_BYTES", 9)
    monkeypatch.setattr("plainbayes.limits.LONGEST_DOCUMENT", 20)
    assert read("x,y\r" + "很好,a\r" * 20)["x"] == ["很好"] * 20


def test_the_sample_does_not_end_inside_a_character(read, monkeypatch):
    monkeypatch.setattr("plainbayes.files.streams._SAMPLE_BYTES", 9)
    assert read("x,y\n很好,a\n")["x"] == ["很好"]


def test_dashes_that_are_values_stay(read):
    assert read("x,y\n-,-\n+,+\n") == {"x": ["-", "+"], "y": ["-", "+"]}


def test_the_total_of_a_long_file_is_no_row(read, small_pieces):
    rows = read("item,n,y\n" + "nail,2,1\n" * 1000 + "Total,2000,1000\n")
    assert (len(rows["y"]), set(rows["y"])) == (1000, {1})


def test_a_total_needs_no_line_end(read):
    assert read("brand,amount,y\nA,10,0\nB,21,1\nC,5,1\nTotal,36,2")["y"] == [0, 1, 1]


def test_a_row_called_total_stays_unless_it_is_the_sum(read):
    assert read(CLEAN + "Total,7,b\n")["city"][-1] == "Total"


@pytest.mark.parametrize(
    "rows", ["Shell,0,a\nBP,1,b\nEsso,0,a\nTotal,1,b\n", "Total,2,a\nBP,3,b\nEsso,0,a\nTotal,5,b\n"]
)
def test_a_brand_called_total_stays_though_a_sum_matches(read, rows):
    assert len(read("brand,open,y\n" + rows)["y"]) == 4


@pytest.mark.parametrize(
    "row", ["#sale, now on,spam", "# 1 deal, now on,spam", "#sale, now on,new"]
)
def test_a_row_that_begins_with_a_hashtag_is_no_comment(read, row):
    with pytest.raises(DataError, match=r"line 4, has 3 cell.*quotation marks"):
        read(f"x,y\nhello,ham\nwin,spam\n{row}\n")


def test_a_short_row_may_begin_with_a_hash(read):
    assert read("x,y,z\n#f00,a\n#0f0,b,1\n", short_rows=True)["x"] == ["#f00", "#0f0"]


def test_flags_override_the_guesses(read):
    text = "a:y\nx:y\nяд:1\n?:0\n".encode("cp1251")
    assert read(text, encoding="cp1251", separator=":", header_row=2) == {
        "x": ["яд", None],
        "y": [1, 0],
    }
    assert read('"a",u\n"b",v\n', target="last", header=False, quotes=False) == {
        "column_1": ['"a"', '"b"'],
        "column_2": ["u", "v"],
    }
    assert read("y,x,z\na,1\nb,2,3\n", short_rows=True)["z"] == [None, 3]


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        (",", ['5" nail', "screw", '6" nail']),
        (",", ['"never closed', "screw", '"nor this']),
        (",", ['"Hi" he said', "screw", '"a" and "b"']),
        ("\t", ['"opens here', "screw", 'closes here"']),
    ],
)
def test_stray_quotation_marks_merge_no_rows(read, separator, cells):
    text = f"y{separator}x\n" + "".join(f"a{separator}{cell}\n" for cell in cells)
    assert read(text)["x"] == cells


def test_quoting_every_cell_costs_no_memory():
    text, quoting = b'"abc","de",1.5,"q"\n' * 50_000, Quoting(b",", 4, False)
    quoting.mended(Block("a.csv", 1, text[:19], 1), True)  # compiles
    tracemalloc.start()
    mended = quoting.mended(Block("a.csv", 1, text, 1), True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mended == (text, b"") and peak < 2 * len(text)


def test_a_quoted_cell_that_looks_like_rows_needs_a_flag(read):
    text = 'y,x\nham,hello\nspam,"free\nham,bye"\n'
    with pytest.raises(DataError, match=r"line 3.*--no-quotes"):
        read(text)
    assert read(text, quotes=True)["x"] == ["hello", "free\nham,bye"]
    assert read(text, quotes=False)["x"] == ["hello", '"free', 'bye"']


@settings(max_examples=60)
@given(
    cells=st.lists(st.text('w,;" \né', max_size=300), min_size=1, max_size=40),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_whatever_a_csv_writer_wrote_comes_back(read, small_pieces, cells, separator, quoting):
    rows = [[f"<{cell}>", "label"] for cell in cells]
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([["x", "y"], *rows])
    assert read(out.getvalue(), families={"x": "text"})["x"] == [row[0] for row in rows]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n"two\nlines",a\n\n1,2,b\n', r"line 5, has 3 cell"),
        ("x,z,y\n1,2,a\n1,b\n", r"line 3, has 2 cell.*--short-rows"),
        ("x,x,y\n1,2,a\n", "two columns named 'x'"),
        ("x,label\n1,a\n", r"no label column 'y'.*--no-header"),
        ("1,y\n2,n\n3,y\n", "looks like a row of data"),
        ("y\na\n", "no column but 'y'"),
        ("x,y\n", "no rows"),
        ("x,y\n1,\n", "No row has a label"),
        ("\n\n", "is empty"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (",".join(map(str, range(100_001))) + ",y\n", "the limit is 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_flags_are_checked(read):
    for flags in (
        {"encoding": "klingon"},
        {"separator": "ab"},
        {"decimal": ";"},
        {"header_row": 0},
    ):
        with pytest.raises(SettingError):
            read(CLEAN, **flags)
