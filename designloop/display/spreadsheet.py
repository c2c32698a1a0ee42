"""CSV and XLSX output in which text is never evaluated as a spreadsheet formula."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from designloop.errors import DataError
from designloop.files import write_atomically

type CellFormat = dict[str, Any]

SEPARATORS = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (*SEPARATORS, ".xlsx")
# Excludes signed numbers. Matches escaped text again, so that unescaping is unambiguous.
FORMULA_PREFIX = re.compile(r"(?![+-][\d.]*$)'*[=+\-@\t\r]")
MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 9, 60
TWO_LINE_ROW_HEIGHT = 31
HEADER_FORMAT = {"bold": True, "bottom": 1, "bg_color": "#E8ECF1", "text_wrap": True, "valign": "top"}


def format_csv(frame: pd.DataFrame, separator: str = ",") -> str:
    """Return CSV with an apostrophe before text that starts like a formula; ingest removes it."""
    escaped = frame.rename(columns=_escape_formula)
    for index, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_string_dtype(dtype):
            escaped.isetitem(index, frame.iloc[:, index].map(_escape_formula))
    return str(escaped.to_csv(index=False, sep=separator, lineterminator="\n"))


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically, in the format of the suffix of `path`."""
    suffix = path.suffix.lower()
    if suffix in SEPARATORS:
        text = format_csv(frame, SEPARATORS[suffix])
        with write_atomically(path) as temporary_path:
            # Excel detects UTF-8 only by its byte order mark.
            temporary_path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    elif suffix == ".xlsx":
        with create_workbook(path) as workbook:
            add_worksheet(workbook, "data", frame)
    else:
        raise DataError(
            f'{path.name} has the suffix "{suffix}"; expected one of {", ".join(TABLE_SUFFIXES)}.'
        )


@contextmanager
def create_workbook(path: Path) -> Iterator[Any]:
    """Yield an in-memory XlsxWriter workbook, and write it atomically on exit."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        yield workbook
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())


def add_worksheet(
    workbook: Any, name: str, frame: pd.DataFrame, formats: Mapping[str, CellFormat] | None = None
) -> Any:
    """Add a worksheet with a frozen header row. `formats` maps a header to the format of its cells."""
    worksheet = workbook.add_worksheet(name)
    if len(frame) >= worksheet.xls_rowmax or frame.shape[1] > worksheet.xls_colmax:
        raise DataError(
            f"The table has {len(frame):,} rows and {frame.shape[1]:,} columns; a worksheet holds at most "
            f"{worksheet.xls_rowmax - 1:,} and {worksheet.xls_colmax:,}. Write it as .csv."
        )
    for index, (header, column) in enumerate(frame.items()):
        is_numeric = pd.api.types.is_numeric_dtype(column)
        alignment: CellFormat = {"align": "right"} if is_numeric else {"align": "left", "indent": 1}
        cell_format = workbook.add_format(alignment | (formats or {}).get(header, {}))
        worksheet.write_string(0, index, str(header), workbook.add_format(alignment | HEADER_FORMAT))
        for row, (value, is_missing) in enumerate(zip(column.tolist(), column.isna(), strict=True), start=1):
            if is_missing or value == "":
                worksheet.write_blank(row, index, None, cell_format)
            elif isinstance(value, int | float):
                worksheet.write(row, index, value, cell_format)
            else:
                worksheet.write_string(row, index, str(value), cell_format)
        worksheet.set_column(index, index, compute_column_width(column))
    if any(" (" in str(header) for header in frame):
        worksheet.set_row(0, TWO_LINE_ROW_HEIGHT)
    worksheet.freeze_panes(1, 1)
    worksheet.repeat_rows(0)
    worksheet.set_header("&L&F: &A&R&P/&N")
    return worksheet


def compute_column_width(column: pd.Series) -> int:
    """Return the width in characters. The header's unit may wrap to a second line."""
    texts = [*str(column.name).split(" ("), *(value for value in column.head(100) if isinstance(value, str))]
    return min(max([MIN_COLUMN_WIDTH, *(len(text) + 4 for text in texts)]), MAX_COLUMN_WIDTH)


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA_PREFIX.match(value) else value
