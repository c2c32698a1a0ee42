"""Excel 97-2003 workbooks, through xlrd, which exposes number formats and keeps rows sparse."""

import datetime
import io
from typing import Any

import xlrd

from designloop.readers.cells import convert_to_cell
from designloop.readers.grid import Cell, Grid, ReadRequest, SheetLayout, build_sparse_grid
from designloop.readers.workbook import NumberFormat, parse_number_format, read_sheets, report_damage


def read_xls(request: ReadRequest) -> list[Grid]:
    # xlrd has no common base class for the errors of a damaged file.
    with report_damage(Exception):
        book = xlrd.open_workbook(
            file_contents=request.content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    codes = {key: number_format.format_str or "" for key, number_format in book.format_map.items()}
    formats = {
        index: parse_number_format(codes.get(style.format_key, ""))
        for index, style in enumerate(book.xf_list)
    }

    def read_sheet(name: str) -> Grid:
        sheet = book.sheet_by_name(name)
        values = {
            (row_index, column_index): _convert_cell(cell, formats.get(cell.xf_index), book.datemode)
            for row_index, row in enumerate(sheet.get_rows())
            for column_index, cell in enumerate(row)
            if cell.value != ""
        }
        layout = SheetLayout(
            [(top, left, bottom - 1, right - 1) for top, bottom, left, right in sheet.merged_cells],
            [index for index, row in sheet.rowinfo_map.items() if row.hidden],
            has_hidden_columns=any(column.hidden for column in sheet.colinfo_map.values()),
        )
        return build_sparse_grid(name, values, layout)

    with report_damage(OverflowError):
        return read_sheets({s.name: s.visibility == 0 for s in book.sheets()}, request.sheet, read_sheet)


def _convert_cell(cell: Any, number_format: NumberFormat | None, date_mode: int) -> Cell:
    match cell.ctype:
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        case xlrd.XL_CELL_BOOLEAN:
            return convert_to_cell(bool(cell.value))
        case xlrd.XL_CELL_DATE if cell.value < 366:
            return convert_to_cell(datetime.timedelta(days=cell.value))
        case xlrd.XL_CELL_DATE:
            return convert_to_cell(xlrd.xldate_as_datetime(cell.value, date_mode))
        case xlrd.XL_CELL_NUMBER if number_format:
            return number_format.render_value(cell.value)
    return convert_to_cell(cell.value)
