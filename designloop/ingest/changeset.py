"""What a table changes in a campaign: match names, then readings, then pending recipes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from designloop.errors import DataError
from designloop.ingest import amendments
from designloop.ingest.duplicates import ReadingMatches, match_readings
from designloop.ingest.names import match_names
from designloop.ingest.readings import add_readings, update_source_readings
from designloop.ingest.samples import match_samples
from designloop.ingest.sources import Source
from designloop.ingest.table import IngestMode, InvalidEntriesError, Table
from designloop.outcomes.groups import Indices, Mask
from designloop.parsing.messages import build_issue_error, format_issues, format_names
from designloop.records import CellIssue, Columns, Entries
from designloop.storage.changes import Changes
from designloop.storage.history import History

MAX_LISTED_CONFLICTS = 20


@dataclass(frozen=True)
class Changeset:
    """The effect of one table.

    Attributes:
        table: The table without its invalid rows, which are in `table.entries.problems`.
        samples: Per entry, an index into the history's samples, followed by the new ones.
        is_new: Per reading of `table`, whether the store lacks it.
    """

    table: Table
    samples: Indices
    is_new: Mask
    changes: Changes
    remarks: tuple[str, ...]


def compute_changeset(
    entries: Entries,
    history: History,
    mode: IngestMode,
    source: Source | None = None,
    *,
    skip_invalid: bool = False,
) -> Changeset:
    """Compute what `entries` add to, correct in and withdraw from `history`. Nothing is written.

    Args:
        source: Defaults to the table's file name.
        skip_invalid: Drop the invalid rows instead of raising.

    Raises:
        DataError: For invalid rows or, in mode `REJECT`, for rows that conflict with stored data.
    """
    source = source or Source(entries.source)
    while True:
        table = Table(history.spec, entries)
        try:
            changeset, conflicts, copied_sources = _match_table(table, history, source, mode)
            break
        except InvalidEntriesError as error:
            entries = table.reject_rows(error.issues)
    if entries.problems and not skip_invalid:
        raise build_issue_error(entries)
    if conflicts and mode == IngestMode.REJECT:
        conflicts.sort(key=lambda conflict: conflict.row)
        other_sources = [name for name in copied_sources if name != source.name]
        cause = (
            f"is a changed copy of {format_names(other_sources)}"
            if other_sources
            else "differs from the stored data"
        )
        raise DataError(
            f"{format_issues(entries.source or source.name, conflicts, MAX_LISTED_CONFLICTS)}\n"
            f"Nothing was stored: {source.name or 'the table'} {cause}. Pass --replace if it is a correction "
            "(it then replaces everything from its source), or --append if these are new readings."
        )
    return changeset


def _match_table(
    table: Table, history: History, source: Source, mode: IngestMode
) -> tuple[Changeset, list[CellIssue], list[str]]:
    """Return the changeset, its conflicts, and the sources that the table is a copy of."""
    names = match_names(table, history, source, mode)
    readings = match_readings(table, history, names, source, mode)
    matches = match_samples(table, history, names, readings, source, mode)
    samples, changes = matches.samples, Changes(matches.new_names)
    conflicts = [*names.conflicts, *readings.conflicts, *matches.conflicts]
    if mode == IngestMode.REJECT:
        conflicts += _list_reading_conflicts(table, history, readings)

    is_new = add_readings(changes, table, history, readings, samples, mode)
    is_replaced = source.select_last_written(history, history.recipe_versions) & ~history.is_proposed
    amendments.amend_recipes(
        changes, table, history, names, samples, is_replaced & (mode == IngestMode.REPLACE)
    )
    conflicts += amendments.amend_analyses(changes, table, history, names.analyses, samples, source, mode)
    amendments.amend_notes(changes, table, history, names, samples, mode)
    gaining_samples = samples[table.readings["entry"][is_new]]
    remarks = (
        *names.remarks,
        *amendments.amend_identities(changes, history, matches, mode),
        *amendments.amend_states(changes, table, history, samples, gaining_samples, source, mode),
        *update_source_readings(changes, table, history, readings, samples, source, mode),
        *_describe_corrections(history, changes),
    )
    if history.spec.costs:
        conflicts += amendments.amend_heats(changes, table, history, samples)
    return Changeset(table, samples, is_new, changes, remarks), conflicts, readings.copied_sources


def _list_reading_conflicts(table: Table, history: History, matches: ReadingMatches) -> Iterator[CellIssue]:
    sample_names = history.samples["name"]
    for index in np.flatnonzero(matches.is_conflict).tolist():
        name, partner = table.readings["name"][index], matches.partners[index]
        message = (
            f"{name} of {sample_names[history.reading_samples[partner]]} is "
            f"{_format_reading(table.readings, index)} here, "
            f"but was {_format_reading(history.readings, partner)}."
        )
        yield table.create_issue(table.readings["entry"][index], message, name)
    for entry, test in zip(*matches.redescribed, strict=True):
        name = sample_names[history.tests["sample"][test]]
        yield table.create_issue(
            entry, f"This seems to be {name} with another recipe, name or test condition."
        )


def _describe_corrections(history: History, changes: Changes) -> Iterator[str]:
    stored, sample_names = history.readings, history.samples["name"]
    for fate in ("superseded", "withdrawn"):
        if descriptions := [
            f"{stored['name'][index]} {_format_reading(stored, index)} "
            f"of {sample_names[history.reading_samples[index]]}"
            for index, reading_fate in changes.retirements.items()
            if reading_fate == fate
        ]:
            yield f"{fate.capitalize()}: {format_names(descriptions)}."
    if changes.recipes and len(samples := changes.recipes[0][changes.recipes[0] < len(history)]):
        yield f"Recipe changed: {format_names(sample_names[samples].tolist())}."


def _format_reading(readings: Columns, index: int) -> str:
    text = f"{('', '>', '<')[readings['bound'][index]]}{readings['value'][index]:.9g}"
    return text if np.isnan(readings["sd"][index]) else f"{text}±{readings['sd'][index]:.9g}"
