import re
import zipfile
from datetime import time, timedelta

import pandas as pd
import pytest
import xlsxwriter
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from designloop.errors import DataError
from designloop.readers.registry import read_file
from tests.parsing.helpers import (
    TENSILE_CAMPAIGN,
    TI64,
    list_issues,
    read_source,
    summarize_entries,
    write_xlsx,
)

ROWS = [["sample", "Al", "elongation (%)"], [7, 6, 12.5], ["B", 1.234, 0.5]]
EXPECTED = [
    {"sample": "7", "Ti": 94, "Al": 6, "elongation": 12.5},
    {"sample": "B", "Ti": 98.766, "Al": 1.234, "elongation": 0.5},
]


def write_percent_xlsx(path):
    def edit_workbook(book):
        book.active["C2"], book.active["C2"].number_format = 0.125, "0.0%"
        book.active["B3"], book.active["B3"].number_format = 0.01234, "0.00%"
        book.active["C3"].number_format = '0.0"%"'

    write_xlsx(path, {"data": ROWS}, edit_workbook)


def write_percent_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for top, row in enumerate(ROWS):
        for left, cell in enumerate(row):
            sheet.write(top, left, cell)
    sheet.write(1, 2, 0.125, xlwt.easyxf(num_format_str="0.0%"))
    book.save(path)


def write_percent_ods(path):
    book, table = OpenDocumentSpreadsheet(), Table(name="data")
    for cells in ROWS:
        table.addElement(row := TableRow())
        for value in cells:
            if isinstance(value, str):
                (cell := TableCell(valuetype="string")).addElement(P(text=value))
            else:
                percent = value == 12.5
                cell = TableCell(
                    valuetype="percentage" if percent else "float", value=0.125 if percent else value
                )
            row.addElement(cell)
    book.spreadsheet.addElement(table)
    book.save(str(path))


@pytest.mark.parametrize("write_workbook", [write_percent_xlsx, write_percent_xls, write_percent_ods])
def test_percent_format_is_read_as_displayed(tmp_path, write_workbook):
    write_workbook(tmp_path / "results.csv")
    assert summarize_entries(read_source(tmp_path / "results.csv")) == EXPECTED


@pytest.mark.parametrize(
    "cell, message",
    [("=2*3", "never calculated"), ("#REF!", "#REF!"), (pd.Timestamp("2024-05-02"), "2024-05-02")],
)
def test_formula_error_or_date_is_not_zero(tmp_path, cell, message):
    entries = read_source(write_xlsx(tmp_path / "a.xlsx", {"data": [*ROWS, ["C", cell, 3]]}))
    assert summarize_entries(entries) == EXPECTED
    assert list_issues(entries)[0].startswith('row 4, column "Al"') and message in list_issues(entries)[0]


def test_merged_headers_and_cells(tmp_path):
    rows = [
        [],
        [None, "Sample", "Composition (at%)", None, "Temperatures (K)", None, "strength (MPa)", None],
        [None, None, "Ti", "Al", "Ms", "Af", "mean", "SD"],
        [None, "A", 100, 0, 373.15, 393.15, 900, 12],
        [None, None, None, None, 374.15],
    ]

    def merge_cells(book):
        for cells in ("B2:B3", "C2:D2", "E2:F2", "G2:H2", "B4:B5", "C4:C5", "G4:G5"):
            book.active.merge_cells(cells)

    entries = read_source(write_xlsx(tmp_path / "a.xlsx", {"data": rows}, merge_cells))
    assert summarize_entries(entries) == [
        {"sample": "A", "Ti": 100, "Ms": 100, "Af": 120, "strength": 900, "strength_sd": 12},
        {"sample": "A", "Ti": 100, "Ms": 101},
    ]
    assert entries.rows[["row", "basis"]].to_numpy().tolist() == [[4, "at%"], [5, "at%"]]


def test_sheet_with_results_is_selected_and_others_are_listed(tmp_path):
    def hide_sheet(book):
        book["old"].sheet_state = "hidden"

    sheets = {
        "about": [["Our trials"]],
        "weighing": [row[:2] for row in ROWS],
        "old": ROWS,
        "data": ROWS,
        "empty": [],
    }
    entries = read_source(write_xlsx(tmp_path / "a.xlsx", sheets, hide_sheet))
    assert (summarize_entries(entries), set(entries.rows.sheet), entries.remarks) == (EXPECTED, {"data"}, ())
    assert {text.split(":")[0] for text in entries.ignored} == {
        'sheet "about"',
        'sheet "weighing"',
        'sheet "old"',
    }


def test_continuing_sheets_are_concatenated(tmp_path):
    sheets = {"round 1": ROWS[:2], "round 2": [ROWS[0], ROWS[2], ["C", 2, "x"]]}
    entries = read_source(write_xlsx(tmp_path / "a.xlsx", sheets))
    assert (summarize_entries(entries), list(entries.rows.sheet)) == (EXPECTED, list(sheets))
    assert 'on sheet "round 2"' in list_issues(entries)[0]


def test_copied_sheet_is_rejected(tmp_path):
    path = write_xlsx(tmp_path / "a.xlsx", {"raw": [ROWS[0], ["B", 1, 1]], "Final": ROWS})
    with pytest.raises(DataError, match=r'"raw", "Final"\. Choose one with --sheet'):
        read_source(path)
    assert (
        summarize_entries(read_source(path, sheet="final"))
        == summarize_entries(read_source(path, sheet="2"))
        == EXPECTED
    )
    with pytest.raises(DataError, match='Did you mean "Final"'):
        read_source(path, sheet="finl")


def test_distant_cell_is_listed_and_not_allocated(tmp_path):
    path = write_xlsx(
        tmp_path / "a.xlsx", {"data": ROWS}, lambda book: book.active.cell(1_000_000, 1500, "x")
    )
    (grid,) = read_file(path)[1]
    entries = read_source(path)
    assert grid.cells.shape == (5, 5)
    assert (summarize_entries(entries), entries.ignored) == (
        EXPECTED,
        ("row 1000000: no sample, recipe or result",),
    )


def test_cells_without_references_keep_their_formats(tmp_path):
    write_percent_xlsx(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb' r="[A-Z]*\d+"', b"", source.read(name)))
    assert summarize_entries(read_source(tmp_path / "b.xlsx")) == EXPECTED


@pytest.mark.parametrize(
    "value, number_format, expected",
    [
        (0.9, '0.0" GPa"', 900),
        (1.125, r"0.000\ \G\P\a", 1125),
        (9e8, '0,," MPa"', 900),
        (300, '">"0', ">300"),
        (900, "#,##0.00_);[Red](#,##0.00)", 900),
        (900, "0.00E+00", 900),
    ],
)
def test_number_format_states_unit_and_bound(tmp_path, value, number_format, expected):
    def set_format(book):
        book.active["B2"].number_format = number_format

    path = write_xlsx(tmp_path / "a.xlsx", {"data": [["sample", "strength"], ["A", value]]}, set_format)
    assert summarize_entries(read_source(path)) == [{"sample": "A", "strength": expected}]


def test_placeholder_of_uncalculated_formula_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["sample", "A", "B", "C"])
        sheet.write_column(0, 1, ["Ms", "=2*3", 0])
        sheet.write_formula(3, 1, "=2*4", value=8)
    entries = read_source(tmp_path / "a.xlsx")
    assert summarize_entries(entries) == [{"sample": "B", "Ms": 0}, {"sample": "C", "Ms": 8}]
    assert "never calculated" in list_issues(entries)[0]


@pytest.mark.parametrize("is_filtered, names", [(False, ["B"]), (True, ["7", "B"])])
def test_hidden_row_is_ignored_unless_filtered(tmp_path, is_filtered, names):
    def hide_row(book):
        book.active.row_dimensions[2].hidden = True
        if is_filtered:
            book.active.auto_filter.ref = "A1:C3"
            book.active.auto_filter.add_filter_column(0, ["B"])

    entries = read_source(write_xlsx(tmp_path / "a.xlsx", {"data": ROWS}, hide_row))
    assert list(entries.rows["sample"]) == names
    assert "hidden" in (entries.remarks if is_filtered else entries.ignored)[0]


def test_durations_and_booleans(tmp_path):
    campaign = """
        process.hold = { unit = "min", range = [1, 5000] }
        process.aged.choices = [true, false]
        process.rolled.choices = [0, 1]
        properties.HV = {}
    """
    rows = [
        ["hold", "aged", "rolled", "HV"],
        [timedelta(hours=36), True, True, 1],
        [time(1, 30), "no", "no", 2],
    ]
    process = read_source(write_xlsx(tmp_path / "a.xlsx", {"data": rows}), campaign).recipes.process
    assert [list(column) for column in process.values()] == [[2160, 90], ["true", "false"], [1, 0]]


def test_sheets_with_different_headers_are_all_read(tmp_path):
    sheets = {
        "melts": [["sample", "Al", "V"], ["A", 6, 4]],
        "Tensile RT": [["sample", "YS (GPa)"], ["A", 0.9]],
        "Tensile 600 °C": [["YS", "sample"], [400, "A"]],
        "hardness": [["sample", "hardness"], ["A", 330]],
    }
    assert summarize_entries(read_source(write_xlsx(tmp_path / "a.xlsx", sheets), TENSILE_CAMPAIGN)) == [
        {"sample": "A", **TI64},
        {"sample": "A", "temperature": 25, "YS": 900},
        {"sample": "A", "temperature": 600, "YS": 400},
        {"sample": "A", "hardness": 330},
    ]
