"""The disposition of every data cell of a table: consumed, ignored with a reason, or rejected."""

import numpy as np

from designloop.parsing.table import Column, Mask, Table
from designloop.readers.grid import format_row_ranges
from designloop.records import CellIssue


class CellLedger:
    """Rows are indices into the table. `is_invalid` marks those with an issue."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.is_invalid: Mask = np.zeros(len(table), dtype=bool)
        self.remarks: list[str] = []
        self.ignored: list[str] = []
        self._is_accounted = {column: np.zeros(len(table), dtype=bool) for column in table.columns}
        self._issues: dict[tuple[int, str | None], CellIssue] = {}
        ragged_message = (
            "the row has another number of fields than the header. Write - for each blank."
            if table.delimiter == " "
            else f'the row has more cells than the header. Remove the stray "{table.delimiter}".'
        )
        self.reject_rows(table.is_ragged, None, ragged_message)

    def mark_consumed(self, column: Column, rows: Mask | bool = True) -> None:
        if column in self._is_accounted:
            self._is_accounted[column] |= rows

    def ignore_remaining(self, column: Column, reason: str) -> None:
        """List the column's cells that have not been consumed as ignored."""
        if column in self._is_accounted:
            rows = column.is_filled & ~self._is_accounted[column] & ~self.is_invalid
            if rows.any():
                location = format_row_ranges(self.table.row_numbers[rows])
                self.ignored.append(f'column "{column.header}", {location}: {reason}')
            self.mark_consumed(column)

    def assert_complete(self) -> None:
        """Assert that every non-empty cell of a valid row was consumed or listed as ignored."""
        for column, is_accounted in self._is_accounted.items():
            is_lost = column.is_filled & ~is_accounted & ~self.is_invalid
            assert not is_lost.any(), f'cells of column "{column.header}" were neither consumed nor reported'

    def reject_row(self, row: int, column: Column | None, message: str) -> None:
        self.add_issue(row, self.build_issue(row, column, message))

    def add_issue(self, row: int, issue: CellIssue) -> None:
        # The cells of a ragged row are shifted, so their own errors would mislead.
        if issue.column is None or not self.table.is_ragged[row]:
            self._issues.setdefault((row, issue.column), issue)
        self.is_invalid[row] = True

    def reject_rows(self, rows: Mask, column: Column | None, message: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.reject_row(row, column, message)

    def reject_cells(self, rows: Mask, column: Column, predicate: str) -> None:
        """Reject with a message that quotes the cell and continues with `predicate`."""
        for row in rows.nonzero()[0].tolist():
            self.reject_row(row, column, f'"{column.texts[row][:40]}" {predicate}')

    def ignore_invalid_rows(self, rows: Mask, reason: str) -> None:
        """List the invalid ones among `rows` as ignored, in place of their issues."""
        if (rows := rows & self.is_invalid).any():
            self.ignored.append(f"{format_row_ranges(self.table.row_numbers[rows])}: {reason}")
            self._issues = {key: issue for key, issue in self._issues.items() if not rows[key[0]]}

    def build_issue(self, row: int, column: Column | None, message: str) -> CellIssue:
        number = int(self.table.row_numbers[row])
        if self.table.is_transposed:
            message += f" (The table is transposed: this is the file's column {number}.)"
        cell = column.texts[row] if column else "\t".join(c.texts[row] for c in self.table.columns)
        return CellIssue(number, column.header if column else None, message, cell)

    def list_issues(self) -> tuple[CellIssue, ...]:
        return tuple(sorted(self._issues.values(), key=lambda issue: issue.row))
