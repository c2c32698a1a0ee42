"""Text files: encodings, delimiters, number formats and header layouts."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from designloop.errors import DataError, DesignLoopError
from designloop.parsing.messages import build_issue_error
from designloop.readers import registry
from designloop.readers.decoding import decode_text
from tests.parsing.helpers import (
    CAMPAIGN,
    list_issues,
    read_content,
    read_records,
    read_source,
    summarize_entries,
)

HEADER = "sample,Al,V,anneal (°C),cooling,strength (MPa)"
ROWS = "A1,6,4,950,water,1050.5\nA2,3,2.5,1050,air,880"
CLEAN = f"{HEADER}\n{ROWS}\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = [
    {"sample": "A1", "Ti": 90, "Al": 6, "V": 4, "anneal": 950, "cooling": "water", "strength": 1050.5},
    {"sample": "A2", "Ti": 94.5, "Al": 3, "V": 2.5, "anneal": 1050, "cooling": "air", "strength": 880},
]
VARIANTS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1050", "1.050"),
    "thousands commas": CLEAN.replace("1050.5", '"1,050.5"').replace(",1050,", ',"1,050",'),
    "thousands spaces": GERMAN.replace("1050", "1\u202f050"),
    "commas in the headers of a semicolon file": GERMAN.replace(" (°C)", ", °C").replace(" (MPa)", ", MPa"),
    "sep line": "sep=;\n" + GERMAN,
    "title rows": "Titanium trials, spring\nOperator:,Max\n\n" + CLEAN,
    "title right above": "Titanium trials\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n , ,\n"),
    "stray spaces": CLEAN.replace(",", "\u00a0 , "),
    "letter case": CLEAN.upper().replace("MPA", "mpa"),
    "lower case": HEADER.lower() + "\n" + ROWS,
    "units row": f"sample,Al,V,anneal,cooling,strength\n,wt%,wt%,C,-,MPa\n{ROWS}",
    "units twice": f"{HEADER}\n,%,%,°C,,MPa\n{ROWS}",
    "group row": f",Composition (wt%),,Process,,Result\n{CLEAN}",
    "names on both rows": f"Sample,Composition,,anneal,cooling,strength\n,Al,V,[°C],,[MPa]\n{ROWS}",
    "header again": CLEAN.replace("A2", f"{HEADER}\nA2"),
    "footers": CLEAN + "Mean,4.5,3.25,1000,,965\nMax,6,4,1050,,1050.5\n\nAll tests in air\n```\n",
    "trailing commas": HEADER + "\n" + ROWS.replace("\n", ",\n") + ",\n",
    "index column": "," + HEADER + "\n0," + ROWS.replace("\n", "\n1,"),
    "a column twice": HEADER + ",strength (MPa)\nA1,6,4,950,water,1050.5,1050.5\nA2,3,2.5,1050,air,,880",
    "other spellings": "Sample ID,Aluminium wt.%,%V,Annealing temp/°C,Cooling,strength_MPa\n" + ROWS,
    "units row with a label": f"sample,Al,V,anneal,cooling,strength\nUnits,wt%,wt%,°C,,MPa\n{ROWS}",
    "units row above": f",wt%,wt%,°C,,MPa\nsample,Al,V,anneal,cooling,strength\n{ROWS}",
    "single spaces": CLEAN.replace(",", " "),
    "aligned with spaces": "Spring melts\n" + CLEAN.replace(",", "   ").replace(".", ","),
    "transposed": "\n".join(
        map(",".join, zip(*(line.split(",") for line in CLEAN.split("\n")[:3]), strict=True))
    ),
    "reference list": CLEAN
    + '\nReferences\n1,"Lee et al. (2010). Creep tests at 600 °C of at% alloys.",,,,\n',
    "units in cells": CLEAN.replace("950", "1223.15 K").replace("880", "0.88 GPa").replace(",6,", ",6%,"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_equals_clean_file(name):
    entries = read_content(VARIANTS[name])
    assert (summarize_entries(entries), list_issues(entries)) == (EXPECTED, [])


def test_standard_input_and_dataframes_equal_clean_file(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    frame = pd.read_csv(io.StringIO(CLEAN))
    for source in ("-", frame, frame.set_index("sample"), frame.astype(str), frame.convert_dtypes()):
        assert summarize_entries(read_source(source)) == EXPECTED


def test_non_latin_headers_with_named_encoding():
    campaign = CAMPAIGN + '[columns]\nsample = "試料"\nstrength = "強度"'
    text = "試料,Al,強度（GPa）,備考\n一号,6,1.1,良好"
    entries = read_content(text.encode("shift_jis"), campaign, encoding="shift_jis")
    assert summarize_entries(entries) == [{"sample": "一号", "Ti": 94, "Al": 6, "strength": 1100}]
    assert json.loads(entries.rows.notes[0]) == {"備考": "良好"}


@pytest.mark.parametrize("row", ["A1,12±3", "S-1,<5", "T2,n/a", "A,300 MPa"])
def test_first_row_without_plain_numbers_is_data(row):
    assert list(read_content(f"sample,strength\n{row}\nB7,1").rows["sample"]) == [row.split(",")[0], "B7"]


def test_operator_named_max_is_not_a_summary():
    assert len(read_content("operator,Al,strength\nMax,6,900\nMin,3,800").rows) == 2


def test_row_numbers_match_editor_and_unmapped_cells_are_notes():
    entries = read_content('Trials\n\nsample,Al,strength,who\n\n007,6,900,"Li, Na"\n\'=x,3,800,\n')
    assert entries.rows[["row", "sample"]].to_numpy().tolist() == [[5, "007"], [6, "=x"]]
    assert list(entries.rows.notes) == ['{"who": "Li, Na"}', None]
    assert (entries.noted_columns, entries.column_fields["strength"]) == (("who",), "strength")


@pytest.mark.parametrize(
    "text, value",
    [
        ("sample;rho\nA;1,523", 1.523),
        ("sample;rho\nA;1.523", 1.523),
        ("sample\trho\tAl\nA\t1,523\t2,5", 1.523),
        ('sample,rho,Al\nA,"1,523",2.5\nB,1.4,2.5', 1.523),
        ('sample,rho,Al\nA,"1,523",2.5', 1523),
        ("sample;rho;Al\nA;1.523;2,5\nB;2;3", 1.523),
        ("sample;rho\nA;1.523\nB;950", 1523),
        ("sample\trho\nA\t1.523\nB\t950", 1523),
    ],
)
def test_context_resolves_ambiguous_mark(text, value):
    assert summarize_entries(read_content(text))[0]["rho"] == value


@pytest.mark.parametrize(
    "text", ["sample\trho\nA\t1,523", "sample;rho;Al\nA;1.523;2,5", "sample,rho\nA,1.523\nB,950"]
)
def test_unresolved_mark_is_rejected(text):
    assert "Write 1.5230 or 1523" in list_issues(read_content(text))[0]


def test_extra_comma_rejects_row():
    entries = read_content("sample,Al,strength,comment\nA,2,03,900,\nB,3,800,\nC,4,700,")
    assert list(entries.rows["sample"]) == ["B", "C"]
    assert list_issues(entries)[0].startswith("row 2: the row has more cells")


def test_error_lists_every_invalid_cell():
    message = str(
        build_issue_error(read_content("sample,Al,strength\nA,203,900\nB,2,9OO\nC,x,inf\nD,2,800\nE,3,800"))
    )
    assert message.splitlines() == [
        'results.csv, row 2, column "Al": 203 makes the composition sum 203%; expected 100%. Was it 2.03?',
        'results.csv, row 3, column "strength": "9OO" is not a number in MPa.',
        'results.csv, row 4, column "Al": "x" is not a number.',
        'results.csv, row 4, column "strength": "inf" is not a number.',
        "Nothing was stored. Correct the cells, or pass --skip-invalid to ingest the other 2 rows.",
    ]


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "empty"),
        ("1,2\n3,4", "No row has headers"),
        ('sample,strength\nA,"900\nB,800', "Row 2 opens a quote"),
        ("sample,strength,strength\nA,900,800", "they differ"),
        ("sample,hardness\nA,300", "No column gives any of strength"),
        ("sample,Ms,Af\nA,5,6\n\nlot,Mf,As\nB,8,7", "Row 4 has headers or units of a second table"),
        ('sample,Ms,notes\nA,5,"thin\nB,6,2"\nC,7,', "Row 2 opens a quote"),
        ("strength\n900", "No column names a sample"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        (b"PK\x03\x04broken", "damaged"),
        ("sample" + ",x" * 3000, "columns; the limit"),
        ("sample" + "\n" * 2_000_001, "rows; the limit"),
    ],
    ids=lambda part: part[:30] if isinstance(part, str) else "bytes",
)
def test_unreadable_file_is_rejected_with_cause(content, message):
    with pytest.raises(DataError, match=f"results.csv: .*{message}"):
        read_content(content)


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(registry.MAX_BYTES + 1)
    with pytest.raises(DataError, match="limit of 250 MB"):
        read_source(tmp_path / "huge.csv")


HEADERS = [
    *("sample", "Ti", "Al", "Al (at%)", "V", "Fe", "Tc", "O (ppm)", "Al_measured", "formula", "anneal (K)"),
    *("cooling", "temperature", "strength", "SD", "rho (%IACS)", "rho @ 25 °C", "rho @ 100", "resistivity"),
    *("Ms 1", "Ms 2", "Af", "property", "value", "unit", "state", "notes", "Cracked", "", "試料"),
]
CELLS = [
    *(
        "",
        "",
        "0",
        "1",
        "6",
        "94",
        "0.5",
        "1,234",
        "2,5",
        "-3",
        "1e400",
        "12±3",
        "<1",
        ">99",
        "bal",
        "1-2",
        "5%",
    ),
    *("40 ppm", "3 K", "K", "A1", "air", "failed", "Ms", "Ti-6Al-4V", "NiTi", "#REF!", "mean", "{", '"'),
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(HEADERS), min_size=1, max_size=6),
    st.lists(st.lists(st.sampled_from(CELLS), max_size=6), max_size=4),
)
def test_arbitrary_table_is_valid_or_rejected(headers, rows):
    text = "\n".join(";".join(row[: len(headers)]) for row in (headers, *rows))
    try:
        entries = read_content(text, 'checks = ["Ms < Af"]\nfailed_when = "Cracked == 1"' + CAMPAIGN)
    except DesignLoopError:
        return
    assert entries.recipes.amounts.sum(axis=1) == pytest.approx(100 * entries.rows.has_recipe.to_numpy())
    assert (entries.recipes.amounts >= 0).all() and np.isfinite(entries.readings.value).all()
    assert not {problem.row for problem in entries.problems} & set(entries.rows.row)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_file_of_symbols_is_decoded(encoding):
    text = "Al,V,T (°C),rho (mΩ·cm)\n2,≤0.1,25,0.15\n"
    assert summarize_entries(read_content(text.encode(encoding))) == [
        {"Ti": 98, "Al": 2, "temperature": 25, "rho": 1.5}
    ]


@given(st.text(st.sampled_from("Al,1\n°µΩ±≤–℃é硬度"), min_size=1))
def test_utf_8_is_always_detected(text):
    assert decode_text(text.encode()) == text


def test_sample_named_like_unit_is_data():
    assert summarize_entries(read_content("sample,Ms\nC,\nD,5")) == [
        {"sample": "C"},
        {"sample": "D", "Ms": 5},
    ]


def test_ditto_marks_repeat_the_cell_above():
    entries = read_content('sample,Al,Ms,notes\nA,6,1,thin\n",",2,"\nC,5,3,"\nD,4,4,"a,\nb"')
    rows = [(row["sample"], row["Al"], row["Ms"]) for row in summarize_entries(entries)]
    assert rows == [("A", 6, 1), ("A", 6, 2), ("C", 5, 3), ("D", 4, 4)]
    assert [json.loads(notes)["notes"] for notes in entries.rows.notes] == ["thin", "thin", "thin", "a, b"]


def test_blank_in_aligned_table_stays_in_its_column():
    text = "sample   Ms    Af\nA        10    20\nB              25"
    assert read_records(text)[1] == {"sample": "B", "Af": 25}


def test_short_row_in_unaligned_table_is_rejected():
    assert "number of fields" in list_issues(read_content("sample Ms Af\nA 10 20\nB 25\nC 1 2"))[0]


def test_regional_encoding_is_detected():
    assert read_records("sample,Ms,备注\n试样1,5,良好\n".encode("gbk")) == [{"sample": "试样1", "Ms": 5}]
