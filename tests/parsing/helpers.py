"""A small campaign, and functions that read tables for it and summarise the entries."""

import tempfile
from pathlib import Path

import openpyxl
import pandas as pd

from designloop.parsing.entries import ReadOptions, read_entries
from designloop.spec import parse_spec

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Ti"
elements = { Al = [0, 8], V = [0, 5] }

[process]
anneal = { unit = "°C", range = [600, 1200] }
cooling = { choices = ["water", "air", "none"] }

[conditions.temperature]
unit = "°C"

[properties]
strength = { unit = "MPa", goal = "max", conditions = [] }
elongation = { unit = "%", conditions = [] }
Ms = { unit = "°C", conditions = [] }
Af = { unit = "°C", conditions = [] }
hysteresis = { unit = "°C", formula = "Af - Ms", conditions = [] }
rho = { unit = "µΩ·m" }
resistivity = { unit = "µΩ·m", formula = "intercept(rho, temperature, 25, 300)" }
"""
TENSILE_CAMPAIGN = """
composition = { basis = "wt%", balance = "Ti", elements = { Al = [0, 8], V = [0, 5] } }
process.anneal = { unit = "°C", range = [600, 1200] }
conditions.temperature = { unit = "°C", design_at = 25 }
conditions.direction = { choices = ["longitudinal", "transverse"] }
properties.YS = { unit = "MPa", goal = "max" }
properties.elongation = { unit = "%" }
properties.hardness = { unit = "HV", conditions = [] }
properties.modulus = { unit = "GPa", conditions = [] }
"""
NITI_CAMPAIGN = """
composition = { basis = "at%", elements = { Ni = [40, 60], Ti = [20, 60] } }
properties.As = { unit = "°C" }
"""
TI64 = {"Ti": 90, "Al": 6, "V": 4}


def read_source(source, campaign=CAMPAIGN, **options):
    return read_entries(parse_spec(campaign, "trial"), source, ReadOptions(**options))


def read_content(content, campaign=CAMPAIGN, **options):
    """Read text or bytes as the file results.csv."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "results.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_source(path, campaign, **options)


def write_xlsx(path, sheets, edit_workbook=None):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit_workbook:
        edit_workbook(workbook)
    workbook.save(path)
    return path


def summarize_entries(entries):
    """Return a dictionary per entry of its values other than blanks and zeros."""
    table = entries.rows[["sample", "state"]].join(
        [entries.recipes.to_frame(), pd.DataFrame(entries.conditions)]
    )
    records = [{k: v for k, v in row.items() if pd.notna(v) and v != 0} for row in table.to_dict("records")]
    for entry, name, value, sd, qualifier in entries.readings.itertuples(index=False):
        records[entry][name] = f"{qualifier}{value:g}" if qualifier else value
        if pd.notna(sd):
            records[entry][f"{name}_sd"] = sd
    return records


def list_issues(entries):
    return [str(issue) for issue in entries.problems]


def read_records(content, campaign=CAMPAIGN, **options):
    """Return the summary of a text that must have no invalid row."""
    entries = read_content(content, campaign, **options)
    assert list_issues(entries) == []
    return summarize_entries(entries)
