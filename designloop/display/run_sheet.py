"""The run sheet as a file: a workbook for the technician to fill in, or a plain table."""

from math import ceil
from pathlib import Path
from typing import Any

import pandas as pd

from designloop.analysis.sample_tables import get_table_elements
from designloop.campaign.sheets import get_forecast_columns, get_result_columns
from designloop.campaign.weighing import build_weighing_table, get_charge_columns, get_gram_columns
from designloop.display.columns import get_column_units
from designloop.display.numbers import count_decimals, format_label, format_numbers
from designloop.display.spreadsheet import (
    CellFormat,
    add_worksheet,
    compute_column_width,
    create_workbook,
    write_table,
)
from designloop.spec import Spec

PAGE_WIDTH = 180
"""The characters across a landscape page at about 75% scale, which is still legible."""
MAX_DECIMALS = 6
SCIENTIFIC_FORMAT: CellFormat = {"num_format": "0.00E+00"}
OUTPUT_FORMAT: CellFormat = {"font_color": "#6B7280"}
INPUT_FORMAT: CellFormat = {"bg_color": "#FFF6C8", "border": 1, "border_color": "#C9B458"}
INSTRUCTIONS = (
    "Fill in the yellow cells, in the units of their headers. Leave blank what was not measured.",
    "A result may be a number, a bound (>300 or <0.1), or a value with its sd (12±3).",
    "For a repeat test, or a test under other conditions, copy the sample's row.",
    "If a sample was not made as planned, overwrite its elements or parameters with the actual values.",
    "Under state, enter failed if a sample could not be made, or cancelled if it was lost or not tried.",
    "Gray text is not ingested: the formula, the charge, and the predictions with their 90% intervals.",
)
COST_INSTRUCTION = (
    "Rows with the same heat are cut from one melt. The weighing sheet lists the new heats only."
)


def write_run_sheet(spec: Spec, sheet: pd.DataFrame, path: Path | str, mass: float | None = None) -> None:
    """Write `sheet` atomically. A workbook also gets a weighing sheet, for `mass` grams per melt."""
    path = Path(path)
    if path.suffix.lower() != ".xlsx":
        write_table(sheet, path)
        return
    with create_workbook(path) as workbook:
        _add_run_sheet(workbook, spec, sheet)
        if spec.composition:
            _add_weighing_sheet(workbook, build_weighing_table(spec, sheet, mass))
        lines = [*INSTRUCTIONS, *([COST_INSTRUCTION] if spec.costs else [])]
        lines.append(f"Then: designloop ingest {spec.name} {path.name}")
        worksheet = add_worksheet(workbook, "read me", pd.DataFrame({f"Run sheet for {spec.name}": lines}))
        worksheet.set_column(0, 0, max(map(len, INSTRUCTIONS)))
        worksheet.fit_to_pages(1, 0)


def get_action_columns(spec: Spec, sheet: pd.DataFrame) -> list[str]:
    """Return the columns that `[costs]` adds. Without it, these names belong to the user."""
    return [name for name in ("heat", "cost", "measure") if spec.costs and name in sheet]


def get_expected_columns(spec: Spec, sheet: pd.DataFrame) -> list[str]:
    return [
        f"{symbol}_expected" for symbol in get_table_elements(spec, sheet) if f"{symbol}_expected" in sheet
    ]


def get_sheet_units(spec: Spec, sheet: pd.DataFrame) -> dict[str, str]:
    """Extend `get_column_units` to the charge, the expected analysis and candidates' undeclared elements."""
    amounts = [
        *get_table_elements(spec, sheet),
        *get_charge_columns(spec, sheet),
        *get_expected_columns(spec, sheet),
    ]
    return get_column_units(spec) | dict.fromkeys(amounts, spec.basis)


def _add_run_sheet(workbook: Any, spec: Spec, sheet: pd.DataFrame) -> None:
    table = sheet.drop(columns=[name for name in get_forecast_columns(spec) if sheet[name].isna().all()])
    state_index = sheet.columns.get_loc(get_forecast_columns(spec)[0])
    notes_index = state_index + 1
    for name in ("notes", "state"):
        table.insert(state_index, name, table.pop(name) if name in table else None)
    units = get_sheet_units(spec, sheet)
    headers = {name: format_label(name, units.get(name)) for name in table}
    headers |= {column: f"{source} (g)" for column, source in get_gram_columns(spec, sheet).items()}
    formats = {headers[name]: value for name, value in _build_formats(spec, table).items() if name in table}
    worksheet = add_worksheet(workbook, "run sheet", table.rename(columns=headers), formats)
    if "measure" in get_action_columns(spec, sheet):
        unmarked = workbook.add_format({"align": "right"})
        for row, (_, values) in enumerate(table.iterrows(), start=1):
            for name in _find_unrequested_results(spec, values["measure"]):
                if pd.isna(values[name]):
                    worksheet.write_blank(row, table.columns.get_loc(name), None, unmarked)
    validation = {"validate": "list", "source": ["failed", "cancelled"]}
    worksheet.data_validation(1, state_index, len(table), state_index, validation)
    worksheet.set_column(state_index, notes_index, 12)
    # The printout omits the predictions, which would add pages.
    printed = table.rename(columns=headers).iloc[:, : notes_index + 1]
    worksheet.print_area(0, 0, len(table), notes_index)
    worksheet.fit_to_pages(ceil(sum(compute_column_width(c) for _, c in printed.items()) / PAGE_WIDTH), 0)
    worksheet.set_landscape()
    worksheet.set_margins(left=0.4, right=0.4)
    worksheet.hide_gridlines(0)
    worksheet.repeat_columns(0)


def _find_unrequested_results(spec: Spec, measure: object) -> list[str]:
    """Return the result columns that neither a property in `measure` nor its formula needs."""
    if not isinstance(measure, str) or not measure:
        return []
    queue, required = [name for name in spec.properties if f", {name}, " in f", {measure}, "], set()
    while queue:
        required.add(name := queue.pop())
        if formula := spec.properties[name].formula:
            queue += [operand for operand in formula.names if operand in spec.properties.keys() - required]
    return [name for name in get_result_columns(spec) if name not in required]


def _add_weighing_sheet(workbook: Any, table: pd.DataFrame) -> None:
    formats = {
        name: _create_decimal_format(max(3, count_decimals(column.min(), 2)))
        for name, column in table.filter(["wt%", "at%"]).items()
    }
    if "grams" in table:
        formats["grams"] = _create_amount_format(table["grams"])
    worksheet = add_worksheet(workbook, "weighing", table, formats)
    separator = {"type": "formula", "criteria": "=$A2<>$A1", "format": workbook.add_format({"top": 1})}
    worksheet.conditional_format(1, 0, len(table), table.shape[1] - 1, separator)


def _build_formats(spec: Spec, table: pd.DataFrame) -> dict[str, CellFormat]:
    """Align the decimals of amounts, highlight the cells to fill in, and gray out what is not ingested."""
    formats: dict[str, CellFormat] = {}
    for names in (get_table_elements(spec, table), list(get_gram_columns(spec, table))):
        formats |= dict.fromkeys(names, _create_amount_format(table[names]))
    open_conditions = [name for name in spec.conditions if table[name].isna().any()]
    formats |= dict.fromkeys([*open_conditions, *get_result_columns(spec), "state", "notes"], INPUT_FORMAT)
    formats |= {
        "formula": OUTPUT_FORMAT,
        "why": OUTPUT_FORMAT,
        "chance": OUTPUT_FORMAT | {"num_format": "0%"},
    }
    computed = [
        *get_forecast_columns(spec),
        *get_charge_columns(spec, table),
        *get_expected_columns(spec, table),
    ]
    for name in table.columns.intersection(computed):
        decimals = count_decimals(table[name].abs().max())
        number_format = _create_decimal_format(decimals) if decimals <= MAX_DECIMALS else SCIENTIFIC_FORMAT
        formats[name] = OUTPUT_FORMAT | number_format
    return formats


def _create_amount_format(amounts: pd.DataFrame | pd.Series) -> CellFormat:
    """Show the decimals that `amounts` need, plus optional digits for values typed over them."""
    texts = format_numbers(amounts.to_numpy(float).ravel())
    decimals = max((len(text.partition(".")[2]) for text in texts), default=0)
    return {"num_format": f"{0:.{decimals}f}###"} if 0 < decimals <= MAX_DECIMALS else {}


def _create_decimal_format(decimals: int) -> CellFormat:
    return {"num_format": f"{0:.{decimals}f}"}
