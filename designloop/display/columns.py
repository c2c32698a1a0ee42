"""Units, cell text and alignment of table columns, for the terminal and the report."""

import math
import re
from typing import Any

import pandas as pd

from designloop.display.numbers import format_number, format_numbers
from designloop.spec import Spec

FORMATTED_NUMBER = re.compile(r"[<>]?-?[\d.]*(?:e[-+]\d+|%)?")


def get_column_units(spec: Spec) -> dict[str, str]:
    """Return the unit of every column that a table of this campaign may have."""
    units: dict[str, str] = dict.fromkeys(spec.elements, spec.basis)
    for name, property_spec in spec.properties.items():
        headers = (f"{name}_pred", f"{name}_lo", f"{name}_hi", f"best_{name}", f"best {name}")
        units |= dict.fromkeys(headers, property_spec.unit)
    for fields in (spec.process, spec.conditions, spec.properties):
        units |= {name: field.unit for name, field in fields.items()}
    return units


def format_cells(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        return format_numbers(column.astype(float))
    return [_format_cell(to_json_value(value)) for value in column]


def is_numeric(column: pd.Series) -> bool:
    """Return whether `column` is right-aligned: it holds numbers, or formatted bounds or percentages."""
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column)
    return all(isinstance(cell, str) and FORMATTED_NUMBER.fullmatch(cell) for cell in column)


def to_json_value(value: Any) -> Any:
    """Convert a cell to built-in types, with None for a missing or non-finite value."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return None if value is pd.NA or value is pd.NaT else value


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else str(value)
