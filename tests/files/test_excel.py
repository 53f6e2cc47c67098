import zipfile
from datetime import datetime, timedelta

import openpyxl
import pytest
import xlsxwriter

from plainbayes import DataError


def workbook(name="data.xlsx", merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(name)
    return name


def test_excel_keeps_codes_digits_dates_and_late_text(read):
    day = datetime(2024, 3, 4, 5, 6)
    rows = [[None, "00501", 1.23456789e-12, day, 2, 1]] * 1100 + [
        [None, "7", "2", day, "more", 0]
    ] * 99
    name = workbook(
        notes=[["Read me"]], data=[["Title"], [], [None, "zip", "x", "day", "doors", "Y"], *rows]
    )
    table = read(None, name)
    assert [values[0] for values in table.values()] == ["00501", 1.23456789e-12, day, "2", 1]
    assert [values[-1] for values in table.values()] == ["7", 2, day, "more", 0]


def test_excel_names_the_sheet_and_row_of_an_odd_cell(read):
    name = workbook(a=[["x", "y"], [1, "u"]], b=[[], ["x", "y"], *[[1, "u"]] * 9, ["l", "u"]])
    assert read(None, name) == {"x": [1], "y": ["u"]}
    with pytest.raises(DataError, match="sheet 'b', row 12, column 'x'"):
        read(None, name, sheet="b")
    with pytest.raises(DataError, match="Its sheets are"):
        read(None, name, sheet="c")


def test_a_duration_is_its_seconds(read):
    rows = [["wait", "y"], [timedelta(hours=30), "a"], [timedelta(seconds=90), "b"]]
    assert read(None, workbook(a=rows))["wait"] == [108_000, 90]


def test_times_under_a_clocks_format_may_pass_midnight(read):
    book = openpyxl.load_workbook(workbook(a=[["shift", "y"], [1.25, "a"], [0.5, "b"]]))
    book["a"]["A2"].number_format = book["a"]["A3"].number_format = "h:mm"
    book.save("data.xlsx")
    assert read(None, "data.xlsx")["shift"] == [30, 12]


def test_an_error_of_any_kind_is_a_missing_value(read):
    book = openpyxl.load_workbook(
        workbook(a=[["x", "y"], [1, "a"], ["#SPILL!", "b"], ["#N/A", "a"]])
    )
    book["a"]["A3"].data_type = "e"
    book.save("data.xlsx")
    assert read(None, "data.xlsx")["x"] == [1, None, None]


def test_a_merged_cell_fills_its_rows_but_a_title_or_a_note_does_not_spread(read):
    rows = [
        ["Sales"],
        ["area", "x", "y"],
        ["north", 1, "a"],
        [None, 2],
        ["south", 3, "b"],
        ["Note"],
    ]
    name = workbook(a=rows, merged=["A1:C1", "A3:A4", "C3:C4", "A6:C6"])
    assert read(None, name) == {"area": ["north", "north", "south"], "x": [1, 2, 3], "y": [*"aab"]}


def test_a_header_of_two_merged_rows(read):
    rows = [["size", None, "y"], ["min", "max"], [1, 2, "a"], [3, 4, "b"]]
    name = workbook(a=rows, merged=["A1:B1", "C1:C2"])
    assert read(None, name) == {"size min": [1, 3], "size max": [2, 4], "y": ["a", "b"]}


def test_a_formula_with_no_stored_value_is_refused(read):
    with pytest.raises(DataError, match="sheet 'a', cell A3, holds a formula that has never"):
        read(None, workbook(a=[["x", "y"], [1, "a"], ["=A2+1", "b"]]))


@pytest.mark.parametrize("stored", [(0, 5), (0, 0)])
def test_formulas_give_their_values_unless_all_are_a_writers_zeros(read, stored):
    with xlsxwriter.Workbook("data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "x"])
        for row, value in enumerate(stored, 1):
            sheet.write(row, 0, "a")
            sheet.write_formula(row, 1, "=RAND()", None, value)
    if any(stored):
        assert read(None, "data.xlsx")["x"] == [0, 5]
    else:
        with pytest.raises(DataError, match="cell B2"):
            read(None, "data.xlsx")


@pytest.mark.parametrize("stray", ["XFD1048576", "BZ1000000"])
def test_a_stray_cell_far_away_is_refused_only_in_the_sheet_that_is_read(read, stray):
    book = openpyxl.load_workbook(workbook(a=[["x", "z"], [1, "u"]], b=[["x", "y"], [2, "u"]]))
    book["a"][stray] = " "
    book.save("data.xlsx")
    assert read(None, "data.xlsx")["x"] == [2]
    with pytest.raises(DataError, match=r"sheet 'a', reaches to row 1,0.*limit"):
        read(None, "data.xlsx", target="z")


def test_a_sheet_that_understates_its_extent_is_refused(read):
    book = openpyxl.load_workbook(workbook(a=[["x", "y"], [1, "u"]]))
    book["a"]["Z1000000"] = " "
    book.save("far.xlsx")
    with zipfile.ZipFile("far.xlsx") as far, zipfile.ZipFile("data.xlsx", "w") as copy:
        for name in far.namelist():
            copy.writestr(name, far.read(name).replace(b"A1:Z1000000", b"A1:B2"))
    with pytest.raises(DataError, match="reaches to row 1,000,000"):
        read(None, "data.xlsx")


def open_document(*rows):
    """Each row is its cells' XML."""
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return "data.ods"


def cell(text, more=""):
    return f'<table:table-cell office:value-type="string" office:string-value="{text}" {more}/>'


def test_merged_and_stray_cells_in_open_document(read):
    margin = '<table:table-cell table:number-columns-repeated="16000"/>'
    rows = [
        cell("x") + cell("y") + margin,
        cell("north", 'table:number-rows-spanned="2"') + cell("a"),
        "<table:covered-table-cell/>" + cell("b"),
    ]
    assert read(None, open_document(*rows)) == {"x": ["north", "north"], "y": ["a", "b"]}
    with pytest.raises(DataError, match="row 204 and column 16,001"):
        read(None, open_document(*rows, *[margin] * 200, margin + cell("z")))
