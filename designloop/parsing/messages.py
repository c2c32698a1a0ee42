"""Truncated lists of names and of cell issues, for error messages."""

from collections.abc import Sequence

from designloop.errors import DataError
from designloop.records import CellIssue, Entries

MAX_LISTED_NAMES = 8
MAX_LISTED_ISSUES = 1000


def format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_issues(source: str | None, issues: Sequence[CellIssue], limit: int = MAX_LISTED_ISSUES) -> str:
    lines = [f"{source}, {issue}" if source else str(issue) for issue in issues[:limit]]
    omitted_count = len(issues) - limit
    return "\n".join([*lines, f"... and {omitted_count:,} more."] if omitted_count > 0 else lines)


def build_issue_error(entries: Entries) -> DataError:
    """Return the error that rejects a table with invalid rows."""
    valid_count = len(entries.rows.drop_duplicates(["sheet", "row"]))
    cells = "the cell" if len(entries.problems) == 1 else "the cells"
    rows = "row" if valid_count == 1 else f"{valid_count:,} rows"
    alternative = f", or pass --skip-invalid to ingest the other {rows}" if valid_count else ""
    issues = format_issues(entries.source, entries.problems)
    return DataError(f"{issues}\nNothing was stored. Correct {cells}{alternative}.")
