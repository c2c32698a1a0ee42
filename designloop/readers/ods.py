"""OpenDocument spreadsheets, read from their XML: calamine drops their formats and merged cells."""

import re
import zipfile
from itertools import product
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pandas as pd

from designloop.readers.cells import UNCALCULATED, convert_to_cell
from designloop.readers.grid import (
    MAX_ROWS,
    Cell,
    Grid,
    ReadRequest,
    SheetLayout,
    build_sparse_grid,
    check_size,
)
from designloop.readers.workbook import NumberFormat, build_number_format, read_sheets

_DISPLAYED_NUMBER = re.compile(r"(\D*?)[-−]?\d(?:[\d.,'\s]*\d)?(?:[Ee][-+]?\d+)?(?:\s*/\s*\d+)?(.*)")


def read_ods(archive: zipfile.ZipFile, request: ReadRequest) -> list[Grid]:
    root = ElementTree.fromstring(archive.read("content.xml"))
    hidden_styles = {
        _get_attributes(style).get("name")
        for style in root.iterfind(".//{*}style")
        if any(_get_attributes(part).get("display") == "false" for part in style)
    }
    tables = {_get_attributes(table)["name"]: table for table in root.iterfind(".//{*}spreadsheet/{*}table")}
    is_visible = {
        name: _get_attributes(table).get("style-name", "") not in hidden_styles
        for name, table in tables.items()
    }
    return read_sheets(is_visible, request.sheet, lambda name: _read_sheet(name, tables[name]))


def _read_sheet(name: str, table: Element) -> Grid:
    values: dict[tuple[int, int], Cell] = {}
    columns = map(_get_attributes, table.iterfind(".//{*}table-column"))
    layout = SheetLayout(has_hidden_columns=any(c.get("visibility") == "collapse" for c in columns))
    top = 0
    for row in table.iterfind(".//{*}table-row"):
        row_attributes = _get_attributes(row)
        height, left = int(row_attributes.get("number-rows-repeated", 1)), 0
        if row_attributes.get("visibility") in ("collapse", "filter"):
            layout.hidden_rows += range(top, min(top + height, MAX_ROWS))
            layout.has_filter |= row_attributes["visibility"] == "filter"
        for cell in row:
            attributes = _get_attributes(cell)
            width = int(attributes.get("number-columns-repeated", 1))
            if (value := _convert_cell(cell, attributes)) != "":
                check_size(height, width, filled_count=1)  # a repeated value is one cell of content
                values |= dict.fromkeys(product(range(top, top + height), range(left, left + width)), value)
            down, across = (
                int(attributes.get(f"number-{axis}-spanned", 1)) - 1 for axis in ("rows", "columns")
            )
            if down or across:
                layout.merged_ranges.append((top, left, top + down, left + across))
            left += width
        top += height
    return build_sparse_grid(name, values, layout)


def _convert_cell(cell: Element, attributes: dict[str, str]) -> Cell:
    for space in cell.iterfind(".//{*}s"):
        space.text = " "
    text = "\n".join("".join(paragraph.itertext()) for paragraph in cell.iterfind("{*}p"))
    match attributes.get("value-type"):
        case "percentage":
            return NumberFormat(scale=100, suffix="%").render_value(float(attributes["value"]))
        case "float" | "currency" if "value" in attributes:
            value, displayed = float(attributes["value"]), _DISPLAYED_NUMBER.fullmatch(text)
            number_format = build_number_format(displayed[1], 1, displayed[2]) if displayed else None
            return number_format.render_value(value) if number_format else value
        case "boolean":
            return attributes["boolean-value"].upper()
        case "date":
            return attributes["date-value"].removesuffix("T00:00:00")
        case "time":
            return convert_to_cell(pd.Timedelta(attributes["time-value"]))
        case "error":
            return text if text.startswith("#") else "#VALUE!"
        case None | "float" if "formula" in attributes and not len(cell):
            return UNCALCULATED
    return text or attributes.get("string-value", "")


def _get_attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
