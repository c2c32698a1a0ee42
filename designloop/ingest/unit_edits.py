"""Detection of files that predate an edit of the campaign's units, and whose headers state no unit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from designloop.chemistry.elements import Basis, convert_basis
from designloop.errors import DataError
from designloop.ingest.changeset import Changeset, compute_changeset
from designloop.ingest.sources import Source, select_identical_ingests
from designloop.ingest.table import IngestMode, Table
from designloop.parsing.messages import format_names
from designloop.records import Entries
from designloop.spec import Spec
from designloop.spec.differences import is_difference
from designloop.storage.changes import Changes
from designloop.storage.database import Connection
from designloop.storage.history import History
from designloop.storage.revisions import BASIS_KEY, read_former_units
from designloop.units import convert_readings


def check_former_units(
    db: Connection, entries: Entries, history: History, source: Source, mode: IngestMode
) -> Changeset | None:
    """Reject a table that repeats stored readings when it is read in the units of an earlier revision.

    Returns:
        An empty changeset if the identical file was ingested before the edit; otherwise None.

    Raises:
        DataError: If the table is, or may be, in the former units.
    """
    events = history.events
    revision_ids = np.cumsum(events["kind"] == "revision")
    is_ingest = np.isin(events["kind"], ("ingest", "repeat"))
    earlier_revisions = np.unique(revision_ids[is_ingest & (revision_ids < revision_ids[-1])])
    if not entries.unitless_columns or not len(earlier_revisions):
        return None
    is_identical = select_identical_ingests(history, entries)
    if mode == IngestMode.REPLACE and is_identical.any():
        return None
    last_source_revision = revision_ids[events["origin"] == source.name][-1:]
    for revision in earlier_revisions[::-1]:
        event_id = int(events["id"][revision_ids == revision][0])
        if not (former_units := _select_former_units(db, entries, history.spec, event_id)):
            continue
        current_count = np.sum(~_match_leniently(entries, history).is_new)
        former = _match_leniently(_convert_entries(entries, history.spec, former_units), history)
        former_count = np.sum(~former.is_new)
        identical_sources = events["origin"][is_identical & (revision_ids == revision)]
        if len(identical_sources) and former_count >= current_count and not former.is_new.any():
            description = _describe_units(entries, history.spec, former_units)
            remark = (
                f"This file was stored when the campaign had {description}, and its values have been "
                f'converted. If that unit was a mistake, pass --source "{identical_sources[-1]}" --replace.'
            )
            table = Table(history.spec, replace(former.table.entries, problems=()))
            return replace(former, table=table, changes=Changes(), remarks=(remark,))
        is_undecided = former_count == current_count and revision in last_source_revision
        if former_count > current_count or (is_undecided and mode == IngestMode.REJECT):
            raise _build_unit_error(entries, history.spec, former_units, "An earlier version was stored")
    return None


def check_run_sheet(db: Connection, history: History, changeset: Changeset) -> None:
    """Reject new data without units for a sample that was proposed before those units were edited."""
    entries, spec = changeset.table.entries, history.spec
    if not entries.unitless_columns or not changeset.changes.alters_data:
        return
    is_waiting = history.is_proposed & (history.sample_states == "pending")
    samples = np.intersect1d(np.flatnonzero(is_waiting), changeset.samples)
    for sample in samples[np.unique(history.samples["event"][samples], return_index=True)[1]]:
        event_id = int(history.events["id"][history.samples["event"][sample]])
        if former_units := _select_former_units(db, entries, spec, event_id):
            cause = f"{history.samples['name'][sample]} was proposed"
            raise _build_unit_error(entries, spec, former_units, cause)


def _match_leniently(entries: Entries, history: History) -> Changeset:
    """Match as an unnamed source and without conflicts, in order to count the repeated readings."""
    return compute_changeset(entries, history, IngestMode.APPEND, Source(None), skip_invalid=True)


def _map_unitless_headers(entries: Entries, spec: Spec) -> dict[str, str]:
    """Return the field of each header that states no unit; `BASIS_KEY` for a composition."""
    fields = {*spec.process, *spec.conditions, *spec.properties, "value", "sd"}
    names = {header: entries.column_fields.get(header, header) for header in entries.unitless_columns}
    return {
        header: name if name.removesuffix("_sd") in fields or name in fields else BASIS_KEY
        for header, name in names.items()
    }


def _select_former_units(db: Connection, entries: Entries, spec: Spec, event_id: int) -> dict[str, str]:
    """Return the former unit of each field that the table has values for, but states no unit of."""
    fields = set(_map_unitless_headers(entries, spec).values())
    measured_fields = set(entries.readings["property"].unique())
    columns = entries.recipes.process | entries.conditions
    filled_fields = {
        BASIS_KEY,
        *measured_fields,
        *(name for name in columns if pd.notna(columns[name]).any()),
    }
    fields = (fields | measured_fields if "value" in fields else fields) & filled_fields
    return {name: unit for name, unit in read_former_units(db, spec, event_id).items() if name in fields}


def _convert_entries(entries: Entries, spec: Spec, former_units: Mapping[str, str]) -> Entries:
    """Return the entries as they would have been read before the edit, in the current units."""
    process, conditions, readings = (
        dict(entries.recipes.process),
        dict(entries.conditions),
        entries.readings.copy(),
    )
    for name in former_units.keys() - {BASIS_KEY}:
        field = spec.process.get(name) or spec.conditions.get(name) or spec.properties[name]
        arguments, difference = (0, former_units[name], field.unit), is_difference(spec, name)
        if name in spec.properties:
            rows = readings["property"] == name
            values, sds, _ = convert_readings(
                readings["value"][rows], readings["sd"][rows], *arguments, difference=difference
            )
            readings.loc[rows, "value"], readings.loc[rows, "sd"] = values, sds
        else:
            columns = process if name in process else conditions
            columns[name] = convert_readings(columns[name], np.nan, *arguments, difference=difference)[0]
    recipes, stated = replace(entries.recipes, process=process), entries.stated
    if BASIS_KEY in former_units:
        basis: Basis = "wt%" if spec.basis == "at%" else "at%"
        recipes = replace(
            recipes, amounts=convert_basis(recipes.amounts, recipes.elements, basis, spec.basis)
        )
        stated = stated and replace(stated, bases=np.where(pd.notna(stated.bases), basis, stated.bases))
    return replace(entries, recipes=recipes, conditions=conditions, readings=readings, stated=stated)


def _list_header_units(entries: Entries, spec: Spec, former_units: Mapping[str, str]) -> dict[str, str]:
    headers = _map_unitless_headers(entries, spec).items()
    return {header: former_units[name] for header, name in headers if name in former_units} or dict(
        former_units
    )


def _describe_units(entries: Entries, spec: Spec, former_units: Mapping[str, str]) -> str:
    header_units = _list_header_units(entries, spec, former_units)
    return format_names([f"{header} in {unit}" for header, unit in header_units.items()])


def _build_unit_error(entries: Entries, spec: Spec, former_units: Mapping[str, str], cause: str) -> DataError:
    header_units = _list_header_units(entries, spec, former_units)
    headers = format_names([f'"{header} ({unit})"' for header, unit in header_units.items()])
    return DataError(
        f"{entries.source or 'The table'}: {cause} when the campaign had "
        f"{_describe_units(entries, spec, former_units)}, and the table states no unit.\n"
        f"Nothing was stored. State the units in its headers, such as {headers}."
    )
