"""The cell grid that every reader produces, and its size limits."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from designloop.errors import DataError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 40_000_000
MAX_SPARSE_CELLS = 5_000_000
MIN_DENSITY = 0.02

type Cell = float | str
type Indices = NDArray[np.intp]
type MergedRange = tuple[int, int, int, int]
"""The top, left, bottom and right indices of merged cells, inclusive."""


@dataclass(frozen=True)
class ReadRequest:
    """A file's content, with the user's `--sheet` and `--encoding`."""

    path: Path
    content: bytes
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Grid:
    """One sheet or text file, before any interpretation.

    Attributes:
        name: The sheet's name; None for a text file.
        cells: (rows, columns) of floats and strings, with "" for a blank.
        row_numbers, column_numbers: 1-based positions in the file; runs of blanks may be left out.
        hidden_rows: Indices of the rows that the user has hidden.
        field_counts: For a text file, the number of fields in each row.
        channels: For an instrument export, the header of each measurement channel by channel name.
        remarks, ignored: Messages for `Entries.remarks` and `Entries.ignored`.
    """

    name: str | None
    cells: NDArray[Any]
    row_numbers: Indices
    column_numbers: Indices
    merged_ranges: tuple[MergedRange, ...] = ()
    hidden_rows: tuple[int, ...] = ()
    is_hidden: bool = False
    delimiter: str = ""
    field_counts: Indices | None = None
    channels: Mapping[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


@dataclass
class SheetLayout:
    """What a worksheet has besides cell values, in the file's 0-based coordinates."""

    merged_ranges: list[MergedRange] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    has_hidden_columns: bool = False
    has_filter: bool = False


def check_size(row_count: int, column_count: int, filled_count: int | None = None) -> None:
    """Raise `DataError` for a grid beyond the limits, or too sparse for memory to follow its content."""
    cell_count = row_count * column_count
    is_sparse = filled_count is not None and filled_count < MIN_DENSITY * cell_count
    for count, limit, noun in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (cell_count, MAX_SPARSE_CELLS if is_sparse else MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise DataError(
                f"The table spans {count:,} {noun}; the limit is {limit:,}. Split it, or clear stray cells."
            )


def compact_indices(filled_indices: Iterable[int]) -> Indices:
    """Return the sorted row or column indices to keep: the filled ones, and one blank before each run."""
    filled = np.fromiter(set(filled_indices), dtype=np.intp)
    return np.union1d(filled, filled[filled > 0] - 1)


def build_sheet_grid(
    name: str, cells: NDArray[Any], rows: Indices, columns: Indices, layout: SheetLayout
) -> Grid:
    """Combine a sheet's values with its layout; `rows` and `columns` are the file indices of `cells`."""
    merged_ranges = [
        (
            int(rows.searchsorted(top)),
            int(columns.searchsorted(left)),
            int(rows.searchsorted(bottom, "right")) - 1,
            int(columns.searchsorted(right, "right")) - 1,
        )
        for top, left, bottom, right in layout.merged_ranges
    ]
    hidden_rows = np.flatnonzero(np.isin(rows, layout.hidden_rows)).tolist()
    remarks = []
    if layout.has_filter and hidden_rows:
        # A filter changes the view; it does not withdraw results.
        remarks.append(f'Sheet "{name}": the {len(hidden_rows)} rows hidden by a filter were read too.')
        hidden_rows = []
    if layout.has_hidden_columns:
        remarks.append(f'Sheet "{name}": hidden columns were read like visible ones.')
    return Grid(
        name, cells, rows + 1, columns + 1, tuple(merged_ranges), tuple(hidden_rows), remarks=tuple(remarks)
    )


def build_sparse_grid(name: str, values: Mapping[tuple[int, int], Cell], layout: SheetLayout) -> Grid:
    """Build a grid from the non-blank values by (row, column)."""
    row_indices, column_indices = [row for row, _ in values], [column for _, column in values]
    rows, columns = compact_indices(row_indices), compact_indices(column_indices)
    check_size(len(rows), len(columns), len(values))
    cells = np.full((len(rows), len(columns)), "", dtype=object)
    positions = rows.searchsorted(row_indices), columns.searchsorted(column_indices)
    cells[positions] = np.array(list(values.values()), dtype=object)
    return build_sheet_grid(name, cells, rows, columns, layout)


def build_hidden_grid(name: str) -> Grid:
    """Return the placeholder of a hidden sheet, whose cells are not loaded."""
    return Grid(name, np.empty((0, 0), dtype=object), np.arange(0), np.arange(0), is_hidden=True)


def format_row_ranges(row_numbers: Collection[int]) -> str:
    """Format sorted row numbers as `row 3` or `rows 3-7, 12`."""
    numbers = np.asarray(row_numbers)
    run_starts = np.flatnonzero(np.diff(numbers) > 1) + 1
    runs = np.split(numbers, run_starts)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:10]]
    suffix = f", ... ({len(numbers):,} in all)" if len(runs) > 10 else ""
    return f"{'row' if len(numbers) == 1 else 'rows'} {', '.join(texts)}{suffix}"
