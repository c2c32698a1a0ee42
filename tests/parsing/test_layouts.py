"""One known data set, rendered in seeded random layouts, is read exactly or rejected with its cause."""

import csv
import io
import random
from dataclasses import dataclass

import pytest

from designloop.errors import DataError
from tests.parsing.helpers import TENSILE_CAMPAIGN, list_issues, read_source, summarize_entries, write_xlsx
from tests.support import open_campaign

TEST_TEMPERATURE = 600
SAMPLES = [
    {"sample": "A1", "Al": 6, "V": 4, "O": 0.12, "anneal": 800, "YS": 412.5, "elongation": 21},
    {"sample": "A2", "Al": 5.5, "V": 3, "O": 0.09, "anneal": 750, "YS": 388, "elongation": 24.5},
    {"sample": "A3", "Al": 3, "V": 2.5, "O": 0.15, "anneal": 900, "YS": 295, "elongation": 30},
]
UNITS = {
    "O": {"wt%": lambda value: value, "ppm": lambda value: value * 1e4},
    "anneal": {"°C": lambda value: value, "K": lambda value: value + 273.15},
    "YS": {"MPa": lambda value: value, "ksi": lambda value: value / 6.894757293168},
}
UNIT_LOCATIONS = ("header", "row below", "row above", "heading", "title", "column", "cell", "number format")


@dataclass
class Layout:
    titles: list[str]
    rows: list[list]
    number_formats: dict[int, str]
    is_contradictory: bool


def build_layout(rng, is_workbook):
    """Put each unit and the test temperature in a random location; sometimes contradict the YS unit."""
    row_location = rng.choice(["row below", "row above"])
    locations = [name for name in UNIT_LOCATIONS if not name.startswith("row") or name == row_location]
    temperature_location = rng.choice(["title", "heading", "column"])
    is_contradictory = rng.random() < 0.15
    titles, columns, number_formats = ["Spring campaign"] * rng.randrange(2), [], {}
    names = ["Al", "V", "O", "anneal", "YS", "elongation"]
    rng.shuffle(names)
    for name in ["sample", *names]:
        column = {"heading": "", "unit": "", "header": name, "cells": [sample[name] for sample in SAMPLES]}
        columns.append(column)
        if name in ("YS", "elongation") and temperature_location == "heading":
            column["heading"] = f"Tensile at {TEST_TEMPERATURE} °C"
        elif name != "sample":
            column["heading"] = f"Group {len(columns)}x"
        if name not in UNITS:
            continue
        unit, convert_value = rng.choice(list(UNITS[name].items()))
        column["cells"] = [round(convert_value(value), 9) for value in column["cells"]]
        location = rng.choice(
            [x for x in locations if (x != "number format" or is_workbook) and (x, name) != ("column", "O")]
        )
        if name == "YS" and is_contradictory:
            column["header"], location = "YS (GPa)", rng.choice([row_location, "heading", "title"])
        if location == "header":
            column["header"] = rng.choice(["{} ({})", "{} [{}]", "{}, {}"]).format(name, unit)
        elif location == row_location:
            column["unit"] = unit
        elif location == "heading":
            column["heading"] += f" ({unit})"
        elif location == "title":
            titles.append(f"{name} in {unit}")
        elif location == "column":
            columns.append(
                {"heading": "", "unit": "", "header": f"{name} unit", "cells": [unit] * len(SAMPLES)}
            )
        elif location == "cell":
            column["cells"] = [f"{value} {unit}" for value in column["cells"]]
        else:
            number_formats[len(columns) - 1] = f'0.0" {unit}"'
    if temperature_location == "title":
        titles.append(f"Tensile tests at {TEST_TEMPERATURE + 273.15} K")
    elif temperature_location == "column":
        columns.append(
            {"heading": "Test", "unit": "", "header": "T", "cells": [TEST_TEMPERATURE] * len(SAMPLES)}
        )
    levels = ["heading", "header", "unit"] if row_location == "row below" else ["heading", "unit", "header"]
    header_rows = [row for level in levels if any(row := [column[level] for column in columns])]
    data_rows = [list(row) for row in zip(*(column["cells"] for column in columns), strict=True)]
    return Layout(titles, header_rows + data_rows, number_formats, is_contradictory)


def write_layout(rng, directory):
    """Return the file, its layout, and the row numbers that must be listed as ignored."""
    is_workbook = rng.random() < 0.3
    layout = build_layout(rng, is_workbook)
    rows = [[title] for title in layout.titles] + [[]] * rng.randrange(2) + layout.rows
    ignored_rows = []
    for footer in rng.sample(
        [["Mean", *layout.rows[-1][1:]], ["1", "Lee and Kim, Hot tensile tests (2010)"]], rng.randrange(3)
    ):
        rows += [[], footer]
        ignored_rows.append(len(rows))
    if is_workbook:

        def set_formats(book):
            for index, number_format in layout.number_formats.items():
                for (cell,) in book.active.iter_rows(min_col=index + 1, max_col=index + 1):
                    cell.number_format = number_format

        return write_xlsx(directory / "a.xlsx", {"Sheet1": rows}, set_formats), layout, ignored_rows
    delimiter, buffer = rng.choice(",;\t"), io.StringIO()
    if delimiter == ";":
        rows = [[str(cell).replace(".", ",") for cell in row] for row in rows]
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    (path := directory / "a.csv").write_text(
        buffer.getvalue(), rng.choice(["utf-8", "utf-16", "cp1252"]), newline=""
    )
    return path, layout, ignored_rows


@pytest.mark.parametrize("seed", range(150))
def test_layout_is_read_exactly_or_rejected(tmp_path, seed):
    path, layout, ignored_rows = write_layout(random.Random(seed), tmp_path)
    if layout.is_contradictory:
        with pytest.raises(DataError, match=r"GPa according to the header, but (MPa|ksi)"):
            read_source(path, TENSILE_CAMPAIGN)
        return
    entries = read_source(path, TENSILE_CAMPAIGN)
    balances = [100 - sample["Al"] - sample["V"] - sample["O"] for sample in SAMPLES]
    expected = [
        s | {"Ti": ti, "temperature": TEST_TEMPERATURE} for s, ti in zip(SAMPLES, balances, strict=True)
    ]
    assert summarize_entries(entries) == [pytest.approx(record) for record in expected], list_issues(entries)
    assert entries.noted_columns == ()
    assert all(any(text.startswith(f"row {row}:") for text in entries.ignored) for row in ignored_rows)


def test_layouts_of_one_data_set_are_stored_once(tmp_path):
    campaign = open_campaign(tmp_path, TENSILE_CAMPAIGN)
    for seed in range(6):
        path, layout, _ = write_layout(random.Random(seed), tmp_path)
        if not layout.is_contradictory:
            campaign.ingest(path, source=f"layout {seed}")
    stored = campaign.sql("select value from measurements where property = 'YS' order by sample")
    assert list(stored["value"]) == pytest.approx([sample["YS"] for sample in SAMPLES])
