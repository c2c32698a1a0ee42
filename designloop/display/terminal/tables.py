"""Tables on stdout: fitted to the terminal width, or as bare CSV or JSON."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from designloop.display.columns import format_cells, is_numeric, to_json_value
from designloop.display.spreadsheet import format_csv
from designloop.display.terminal import escape_control_characters, get_console, print_text, wrap_formulas

MAX_DISPLAY_ROWS = 200
COLUMN_GAP = 2
MIN_TEXT_WIDTH = 24
MAX_WORD_WIDTH = 66


@dataclass(frozen=True)
class Column:
    header: str
    cells: list[str]
    is_numeric: bool

    @property
    def min_width(self) -> int:
        """The width at which text wraps but no number or formula is broken."""
        texts = (self.header, *self.cells)
        line_width = max(cell_len(line) for text in texts for line in text.split("\n"))
        word_width = max((cell_len(word) for text in texts for word in text.split()), default=0)
        return max(min(line_width, MIN_TEXT_WIDTH), min(word_width, MAX_WORD_WIDTH))


def show_table(
    frame: pd.DataFrame, format: str = "table", title: str = "", units: Mapping[str, str] | None = None
) -> None:
    """Print `frame`. A table wider than the terminal is split into blocks that repeat its first column."""
    if format == "csv":
        # Bytes give UTF-8 and LF line endings regardless of the platform's defaults.
        sys.stdout.flush()
        text = format_csv(frame)
        sys.stdout.buffer.write((escape_control_characters(text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()
    elif format == "json":
        rows = frame.astype(object).to_numpy().tolist()
        records = [dict(zip(map(str, frame), map(to_json_value, row), strict=True)) for row in rows]
        print(json.dumps(records, default=str))
    else:
        _print_table(frame, title, units or {})


def _print_table(frame: pd.DataFrame, title: str, units: Mapping[str, str]) -> None:
    console = get_console()
    if title:
        print_text(title, "bold")
    columns = [
        Column(
            escape_control_characters(f"{name}\n{units[name]}" if units.get(name) else str(name)),
            [escape_control_characters(text) for text in format_cells(values)],
            is_numeric(values),
        )
        for name, values in frame.head(MAX_DISPLAY_ROWS).items()
    ]
    for block in _split_columns(columns, console.width):
        console.print(_build_table(block, console.width))
        console.print()
    if len(frame) > MAX_DISPLAY_ROWS:
        print_text(f"The first {MAX_DISPLAY_ROWS} of {len(frame):,} rows; --format csv prints all.", "dim")


def _split_columns(columns: Sequence[Column], width: int) -> list[list[Column]]:
    """Split into the fewest blocks that fit, of even widths.

    Two blocks split at `formula` if possible, which keeps the results together.
    """
    widths, headers = [column.min_width for column in columns], [column.header for column in columns]
    break_count = len(_find_breaks(widths, width))
    candidates = (_find_breaks(widths, block_width) for block_width in range(width + 1))
    breaks = next(candidate for candidate in candidates if len(candidate) <= break_count)
    if break_count == 1 and "formula" in headers[2:]:
        index = headers.index("formula")
        if not _find_breaks(widths[:index], width) and not _find_breaks([widths[0], *widths[index:]], width):
            breaks = [index]
    spans = pairwise([1, *breaks, len(columns)]) if columns else ()
    return [[columns[0], *columns[start:stop]] for start, stop in spans]


def _find_breaks(widths: Sequence[int], block_width: int) -> list[int]:
    """Return the column indices that start a new block, given that each block repeats column 0."""
    breaks, used_width = [], 0
    for index, width in enumerate(widths[1:], start=1):
        if used_width and widths[0] + used_width + COLUMN_GAP + width > block_width:
            breaks.append(index)
            used_width = 0
        used_width += COLUMN_GAP + width
    return breaks


def _build_table(columns: Sequence[Column], width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    free_width = width + COLUMN_GAP - sum(column.min_width + COLUMN_GAP for column in columns)
    has_units = any("\n" in column.header for column in columns)
    texts = []
    for column in columns:
        full_width = max(map(cell_len, (*column.header.split("\n"), *column.cells)))
        extra_width = max(0, min(free_width, full_width - column.min_width))
        free_width -= extra_width
        name, _, unit = column.header.partition("\n")
        table.add_column(
            Text.assemble(name, ("\n" + unit if has_units else "", "not bold dim")),
            justify="right" if column.is_numeric else "left",
            max_width=column.min_width + extra_width,
            overflow="fold",
        )
        texts.append([Text(wrap_formulas(cell, column.min_width + extra_width)) for cell in column.cells])
    for row in zip(*texts, strict=True):
        table.add_row(*row)
    return table
