"""Ingesting parsed tables within a command's transaction."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from designloop.errors import DataError
from designloop.ingest import sources
from designloop.ingest.changeset import Changeset, compute_changeset
from designloop.ingest.flags import check_curves, flag_values
from designloop.ingest.report import FileReport, IngestReport, count_changes, format_counts
from designloop.ingest.sources import Source
from designloop.ingest.table import IngestMode
from designloop.ingest.unit_edits import check_former_units, check_run_sheet
from designloop.records import Entries
from designloop.storage.event_writer import EventWriter, encode_json
from designloop.storage.history import History
from designloop.storage.snapshot import read_forecasts


def ingest_entries(
    writer: EventWriter,
    tables: Sequence[Entries],
    mode: IngestMode,
    workspace_directory: Path,
    *,
    source_name: str | None = None,
    skip_invalid: bool = False,
    is_single_sheet: bool = False,
) -> IngestReport:
    """Write each table's changeset as one event.

    Args:
        workspace_directory: File paths are recorded relative to it, so that the workspace can move.
        source_name: The source of every table; by default, each table's file name.
        is_single_sheet: Whether one sheet was selected, and so stands for only part of its source.
    """
    reports, ingested_names = [], set()
    for entries in tables:
        history, directory = writer.get_history(), None
        if source_name:
            name: str | None = sources.resolve_explicit_name(history, source_name)
        else:
            directory = _format_directory(entries.path, workspace_directory) if entries.path else None
            name = sources.resolve_source_name(history, entries.source, directory)
        if name is None and mode == IngestMode.REPLACE:
            raise DataError("--replace needs a source, and the table has no file name. Pass --source NAME.")
        # Tables with one source are parts of it, so each later table appends to the first.
        table_mode = IngestMode.APPEND if name is not None and name in ingested_names else mode
        ingested_names.add(name)
        source = Source(name, bool(source_name), is_single_sheet)
        changeset = check_former_units(writer.db, entries, history, source, table_mode)
        changeset = changeset or compute_changeset(
            entries, history, table_mode, source, skip_invalid=skip_invalid
        )
        if table_mode == IngestMode.REPLACE and not source_name and name != entries.source:
            _check_replaced_source(history, changeset, source)
        check_run_sheet(writer.db, history, changeset)
        reports.append(_write_changeset(writer, changeset, source, table_mode, directory))
    return IngestReport(tuple(reports))


def _format_directory(path: Path, workspace_directory: Path) -> str:
    directory, root = path.parent.resolve(), workspace_directory.resolve()
    return (directory.relative_to(root) if directory.is_relative_to(root) else directory).as_posix()


def _check_replaced_source(history: History, changeset: Changeset, source: Source) -> None:
    """Reject `--replace` with a new file that shares its name and samples with one in another directory."""
    file_name = changeset.table.entries.source
    other_samples = history.reading_samples[history.compute_source_mask(file_name)]
    if (
        not sources.read_ingest_details(history, source.name)
        and np.isin(changeset.samples, other_samples).any()
    ):
        other_path = f"{sources.list_directories(history, file_name)[0]}/{file_name}"
        raise DataError(
            f"{source.name} has not been ingested, but shares samples with {other_path}.\n"
            f'Nothing was stored. To replace that file, add --source "{file_name}"; otherwise omit --replace.'
        )


def _write_changeset(
    writer: EventWriter, changeset: Changeset, source: Source, mode: IngestMode, directory: str | None
) -> FileReport:
    history, table, changes = writer.get_history(), changeset.table, changeset.changes
    entries, counts = table.entries, count_changes(changeset, history)
    remarks = [*entries.remarks, *changeset.remarks]
    forecasts = read_forecasts(writer.db, history) if history.is_proposed.any() else None
    flags = list(flag_values(changeset, history, forecasts))
    if changes.alters_data or changes.citations:
        # These keys, and the values of `mode` and `columns`, are part of the store's format.
        details = {
            "mode": mode,
            "sheets": table.sheets,
            "columns": dict(entries.column_fields),
            "skipped": sources.encode_skipped_cells(entries),
            "directory": directory,
        }
        writer.begin_event(
            "ingest" if changes.alters_data or mode == IngestMode.REPLACE else "repeat",
            format_counts(counts),
            source=source.name,
            file=entries.source,
            digest=None if entries.content is None else writer.write_file(entries.content),
            details=encode_json(details),
        )
        writer.write_changes(history, changes)
    if table.is_curve_point[table.readings["entry"][changeset.is_new]].any():
        curve_flags, curve_remarks = check_curves(writer.get_history(), len(history.readings["id"]))
        flags = sorted([*curve_flags, *flags], key=lambda flag: flag.row)
        remarks += curve_remarks
    return FileReport(
        source=source.name or "the table",
        changed=changes.alters_data,
        counts=counts,
        used_columns=entries.used_columns,
        noted_columns=entries.noted_columns,
        problems=entries.problems,
        flags=tuple(flags),
        remarks=tuple(remarks),
        ignored=entries.ignored,
    )
