"""The result of an ingest, in the terminal."""

from designloop.display.terminal import print_list, print_text
from designloop.ingest.report import FileReport, format_counts
from designloop.parsing.messages import format_issues

MAX_LISTED_FLAGS = 20


def show_file_report(report: FileReport, dry_run: bool) -> None:
    """Print how each column was interpreted, any warnings, and what was stored."""
    interpretations = [
        text if text.partition(",")[0] == header else f"{header} → {text}"
        for header, text in report.used_columns.items()
    ]
    print_list("Columns used", interpretations, "dim")
    for label, items in (("Kept as notes only", report.noted_columns), ("Ignored", report.ignored)):
        if items:
            print_list(label, items, "dim")
    skipped_rows = format_issues(f"Skipped {report.source}", report.problems)
    flagged_cells = format_issues(f"Check {report.source}", report.flags, MAX_LISTED_FLAGS)
    for warning in filter(None, (skipped_rows, flagged_cells, *report.remarks)):
        print_text(warning, "yellow", stderr=True)
    outcome = ("Would store from" if dry_run else "Stored from") if report.changed else "Nothing new in"
    print_text(f"{outcome} {report.source}: {format_counts(report.counts)}.", "bold")
