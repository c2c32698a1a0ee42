import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from designloop.display.spreadsheet import format_csv, write_table
from designloop.display.terminal import print_list
from designloop.display.terminal.tables import show_table

SPECIAL_TEXTS = ["=cmd|' /C calc'!A0", "[red]hot[/red] :fire:", "@SUM(A1)", "http://example.org", "007"]


@pytest.fixture(autouse=True)
def set_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_wide_table_fits_terminal_without_losing_digits(capsys):
    amounts = {f"element{i}": [10.01 + i, 50.505 + i] for i in range(30)}
    show_table(pd.DataFrame({"sample": ["first", "second"], **amounts, "why": ["a long reason " * 12, ""]}))
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    assert all(f"{value:.3f}" in output for column in amounts.values() for value in column)
    assert output.count("first") == output.count("sample") > 1
    assert output.count("reason") == 12


def test_terminal_prints_user_text_literally(capsys):
    show_table(pd.DataFrame({"[bold]": [*SPECIAL_TEXTS, "\x1b[2Jwiped"]}), title="[/]")
    output = capsys.readouterr().out
    assert all(text in output for text in [*SPECIAL_TEXTS, "[bold]", "[/]", "\\x1b[2Jwiped"])
    assert "\x1b" not in output


def test_long_table_reports_truncation(capsys):
    show_table(pd.DataFrame({"n": range(5000)}))
    assert "The first 200 of 5,000 rows" in capsys.readouterr().out


def test_json_has_null_for_missing_values_and_full_precision(capsys):
    show_table(pd.DataFrame({"x": [np.pi, np.nan], "n": pd.array([1, None]), "name": ["µ", None]}), "json")
    rows = json.loads(capsys.readouterr().out)
    assert rows == [{"x": np.pi, "n": 1, "name": "µ"}, {"x": None, "n": None, "name": None}]


def test_csv_escapes_formulas_but_not_numbers():
    table = pd.DataFrame({"=name": ["=1+1", "-5", "plain"], "value": [-1.5, 2, np.nan]})
    assert format_csv(table) == "'=name,value\n'=1+1,-1.5\n-5,2.0\nplain,\n"


def test_workbook_stores_user_text_as_strings(tmp_path):
    write_table(pd.DataFrame({"name": SPECIAL_TEXTS, "value": 1.5}), tmp_path / "table.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "table.xlsx").active.iter_rows(min_row=2))
    assert [(name.value, name.data_type, value.value) for name, value in rows] == [
        (t, "s", 1.5) for t in SPECIAL_TEXTS
    ]


def test_csv_has_byte_order_mark_only_if_not_ascii(tmp_path):
    for name, prefix in (("µΩ", b"\xef\xbb\xbf"), ("plain", b"plain")):
        write_table(pd.DataFrame({name: [1]}), tmp_path / "table.csv")
        assert (tmp_path / "table.csv").read_bytes().startswith(prefix)


def test_long_formula_wraps_between_elements(capsys):
    terms = [
        f"{symbol}{6 + index / 100:.2f}" for index, symbol in enumerate(["Al", "Co", "Cr", "V", "W"] * 4)
    ]
    show_table(pd.DataFrame({"sample": ["DL-0001"], "formula": ["".join(terms)]}))
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    assert all(term in output for term in terms)


def test_wide_table_is_split_evenly(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show_table(pd.DataFrame({f"column_{letter}": [1] for letter in "abcdefghi"}))
    headers = [line.split() for line in capsys.readouterr().out.splitlines() if "column_a" in line]
    assert list(map(len, headers)) == [5, 5]


def test_two_block_table_keeps_results_together(capsys):
    results = {name: [1.5] for name in ("yield_strength", "ratio_of_strengths", "elongation")}
    show_table(
        pd.DataFrame({"sample": ["A"], **results, "formula": ["Al4Co20Cr4Cu4Fe16Ni52"], "processing": ["x"]})
    )
    headers = [line.split() for line in capsys.readouterr().out.splitlines() if "sample" in line]
    assert headers == [["sample", *results], ["sample", "formula", "processing"]]


def test_list_wraps_between_items_and_uses_semicolons(capsys):
    items = [f"SD, Hardness {number} → sd" for number in range(9)]
    print_list("Columns", items)
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    assert [item.strip() for item in output.removeprefix("Columns:").split(";")] == items
