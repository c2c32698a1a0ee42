"""XLSX workbooks. calamine reads the values; formats, formulas and hidden rows come from the sheet's XML."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from designloop.readers.cells import UNCALCULATED, convert_to_cell
from designloop.readers.grid import (
    Grid,
    Indices,
    ReadRequest,
    SheetLayout,
    build_sheet_grid,
    check_size,
    compact_indices,
)
from designloop.readers.workbook import NumberFormat, parse_number_format, read_sheets, report_damage

MAX_UNCOMPACTED_CELLS = 1_000_000
_TAG = rb"<(?:\w+:)?"
_TRUE = rb'="(?:1|true)"'
_CELL = re.compile(_TAG + rb'c ([^>]*?\br="([A-Z]+\d+)"[^>]*)(?<!/)>(.*?)</(?:\w+:)?c>', re.DOTALL)
_FORMULA = re.compile(_TAG + rb"f[ >/]")
_WITHOUT_REFERENCE = re.compile(_TAG + rb'(?:c|row)(?=[ >/])(?![^>]* r=")')


def read_xlsx(archive: zipfile.ZipFile, request: ReadRequest) -> list[Grid]:
    with report_damage(CalamineError):
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(request.content))
        is_visible = {
            sheet.name: sheet.visible == SheetVisibleEnum.Visible
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }
        return read_sheets(is_visible, request.sheet, lambda name: _read_sheet(archive, workbook, name))


def _read_sheet(archive: zipfile.ZipFile, workbook: CalamineWorkbook, name: str) -> Grid:
    path = _find_sheet_path(archive, name)
    xml = archive.read(path)
    indices = None
    # calamine allocates the whole rectangle up to the farthest cell.
    if _WITHOUT_REFERENCE.search(xml) or _measure_area(xml) > max(MAX_UNCOMPACTED_CELLS, len(xml)):
        xml, *indices = _compact_sheet(xml)
        workbook = CalamineWorkbook.from_filelike(_replace_member(archive, path, xml))
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    check_size(sheet.total_height, sheet.total_width)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    cells = _build_cells(values, dict(_find_overrides(archive, xml)))
    rows, columns = indices or map(np.arange, cells.shape)
    return build_sheet_grid(name, cells, rows[: len(cells)], columns[: cells.shape[1]], _parse_layout(xml))


def _build_cells(
    values: list[list[Any]], overrides: dict[tuple[int, int], NumberFormat | None]
) -> NDArray[Any]:
    height = max([len(values), *(row + 1 for row, _ in overrides)])
    width = max([len(values[0]) if values else 0, *(column + 1 for _, column in overrides)])
    cells = np.full((height, width), "", dtype=object)
    for index, row in enumerate(values):
        cells[index, : len(row)] = [
            value if type(value) in (float, str) else convert_to_cell(getattr(value, "value", value))
            for value in row
        ]
    for position, number_format in overrides.items():
        if number_format is None:
            cells[position] = UNCALCULATED
        elif isinstance(cells[position], float):
            cells[position] = number_format.render_value(cells[position])
    return cells


def _find_overrides(
    archive: zipfile.ZipFile, xml: bytes
) -> Iterator[tuple[tuple[int, int], NumberFormat | None]]:
    """Yield the cells whose number format carries meaning and, with None, the uncalculated formulas."""
    number_formats = _read_number_formats(archive)
    if not number_formats and not _FORMULA.search(xml):
        return
    # XlsxWriter caches 0 for every formula and asks for a recalculation on load.
    needs_calculation = re.search(rb"fullCalcOnLoad" + _TRUE, archive.read("xl/workbook.xml"))
    for attributes, reference, content in (cell.groups() for cell in _CELL.finditer(xml)):
        if _FORMULA.search(content):
            value = re.search(rb"v>([^<]+)<", content)
            if (needs_calculation and value[1] == b"0") if value else b't="str"' not in attributes:
                yield _parse_reference(reference.decode()), None
                continue
        if (style := re.search(rb'\bs="(\d+)"', attributes)) and int(style[1]) in number_formats:
            yield _parse_reference(reference.decode()), number_formats[int(style[1])]


def _read_number_formats(archive: zipfile.ZipFile) -> dict[int, NumberFormat]:
    """Return the meaningful number formats by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {"9": "0%", "10": "0.00%"}
    codes |= {f.attrib["numFmtId"]: f.attrib["formatCode"] for f in styles.iterfind("{*}numFmts/{*}numFmt")}
    style_codes = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {index: parsed for index, code in enumerate(style_codes) if (parsed := parse_number_format(code))}


def _parse_layout(xml: bytes) -> SheetLayout:
    ranges = re.findall(rb'mergeCell ref="([A-Z]+\d+):([A-Z]+\d+)"', xml)
    hidden_rows = re.findall(_TAG + rb"row (?=[^>]*\bhidden" + _TRUE + rb')[^>]*?\br="(\d+)"', xml)
    return SheetLayout(
        [(*_parse_reference(first.decode()), *_parse_reference(last.decode())) for first, last in ranges],
        [int(number) - 1 for number in hidden_rows],
        has_hidden_columns=bool(re.search(_TAG + rb"col [^>]*\bhidden" + _TRUE, xml)),
        has_filter=b"filterColumn" in xml or b'filterMode="1"' in xml,
    )


def _find_sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[name]
    identifiers = [value for key, value in attributes.items() if key.endswith("}id")]
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in relationships}[identifiers[0]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _measure_area(xml: bytes) -> int:
    letters = set(re.findall(rb' r="([A-Z]+)\d', xml))
    width = max((_parse_reference(f"{column.decode()}1")[1] + 1 for column in letters), default=0)
    return width * max(map(int, set(re.findall(rb' r="[A-Z]+(\d+)"', xml))), default=0)


def _compact_sheet(xml: bytes) -> tuple[bytes, Indices, Indices]:
    """Renumber the cells without the runs of blank rows and columns; also return the indices kept."""
    root = ElementTree.fromstring(xml)
    positions: dict[ElementTree.Element, tuple[int, int]] = {}
    row_index = -1
    for row in root.iterfind("{*}sheetData/{*}row"):
        row_index, column_index = int(row.get("r", row_index + 2)) - 1, -1
        row.set("r", str(row_index + 1))
        for cell in row:
            column_index = _parse_reference(cell.attrib["r"])[1] if "r" in cell.attrib else column_index + 1
            if len(cell):
                positions[cell] = row_index, column_index
        row[:] = [cell for cell in row if len(cell)]
    rows = compact_indices(row for row, _ in positions.values())
    columns = compact_indices(column for _, column in positions.values())
    check_size(len(rows), len(columns), len(positions))
    for cell, (row_index, column_index) in positions.items():
        letters = _format_column_letters(int(columns.searchsorted(column_index)))
        cell.set("r", f"{letters}{rows.searchsorted(row_index) + 1}")
    for dimension in root.findall("{*}dimension"):
        root.remove(dimension)
    return ElementTree.tostring(root), rows, columns


def _replace_member(archive: zipfile.ZipFile, path: str, content: bytes) -> io.BytesIO:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, content if name == path else archive.read(name))
    buffer.seek(0)
    return buffer


def _parse_reference(reference: str) -> tuple[int, int]:
    """Convert `B3` to (2, 1)."""
    letters = reference.rstrip("0123456789")
    column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(reference[len(letters) :]) - 1, column - 1


def _format_column_letters(index: int) -> str:
    quotient, remainder = divmod(index, 26)
    return (_format_column_letters(quotient - 1) if quotient else "") + chr(65 + remainder)
