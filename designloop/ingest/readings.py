"""The changes that a table makes to the readings: additions, corrections and withdrawals."""

import numpy as np
import pandas as pd

from designloop.ingest.duplicates import ReadingMatches
from designloop.ingest.multiset import BLANK
from designloop.ingest.sources import Source, has_new_invalid_rows, read_ingest_details
from designloop.ingest.table import IngestMode, Table
from designloop.outcomes.groups import Indices, Mask, compute_group_ids, count_occurrences
from designloop.records import take_rows
from designloop.storage.changes import Changes
from designloop.storage.history import History


def add_readings(
    changes: Changes,
    table: Table,
    history: History,
    matches: ReadingMatches,
    samples: Indices,
    mode: IngestMode,
) -> Mask:
    """Add the new readings to stored or new tests, and return which incoming readings are new.

    A row joins the test that it repeats unless that test keeps another value of one of its properties.
    Otherwise it becomes a new test, in which its repeated readings are copies that count once.
    """
    incoming, stored, partners = table.readings, history.readings, matches.partners
    entries, is_new = incoming["entry"], (partners == BLANK) | matches.is_conflict
    corrected = partners[matches.is_conflict & (mode == IngestMode.REPLACE)]
    is_kept = pd.isna(stored["fate"]) | (stored["fate"] == "excluded")
    is_kept[corrected] = False
    joining = np.flatnonzero(is_new & (matches.tests[entries] != BLANK))
    is_separate = table.has_readings & (matches.tests == BLANK)
    if len(joining):
        slot_ids = compute_group_ids(
            np.concatenate([stored["test"][is_kept], matches.tests[entries[joining]]]),
            [np.concatenate([stored["name"][is_kept], incoming["name"][joining]])],
        )
        is_separate[entries[joining[count_occurrences(slot_ids)[-len(joining) :] > 0]]] = True
    tests = np.where(is_separate, len(history.tests["id"]) + np.cumsum(is_separate) - 1, matches.tests)

    repeated = np.flatnonzero(~is_new & ~matches.is_outdated)
    repeated = repeated[pd.isna(stored["fate"][partners[repeated]])]
    copies = repeated[is_separate[entries[repeated]]]
    gains_sd = np.isnan(stored["sd"][partners[repeated]]) & np.isfinite(incoming["sd"][repeated])
    completed = repeated[gains_sd & ~is_separate[entries[repeated]]]
    copy_of, reading_tests = np.full(len(partners), BLANK), tests[entries]
    copy_of[copies], reading_tests[completed] = partners[copies], stored["test"][partners[completed]]
    written = np.union1d(np.flatnonzero(is_new), np.concatenate([copies, completed]))
    if len(written):
        changes.readings = take_rows(incoming, written) | {
            "test": reading_tests[written],
            "sheet": table.rows["sheet"][entries[written]],
            "source_row": table.rows["row"][entries[written]],
            "copy_of": copy_of[written],
        }
    if is_separate.any():
        changes.tests = {
            "sample": samples[is_separate],
            "piece": np.full(is_separate.sum(), table.entries.is_long),
        }
    _add_conditions(changes, table, history, tests)
    changes.retirements = dict.fromkeys([*corrected.tolist(), *partners[completed].tolist()], "superseded")
    return np.asarray(is_new)


def _add_conditions(changes: Changes, table: Table, history: History, entry_tests: Indices) -> None:
    """Add the conditions of new tests, and those that stored tests lack."""
    entries = np.flatnonzero(entry_tests != BLANK)
    tests, first_indices = np.unique(entry_tests[entries], return_index=True)
    conditions = take_rows(table.entries.conditions, entries[first_indices])
    stored_rows = np.flatnonzero(tests < len(history.tests["id"]))
    is_changed = np.zeros(len(tests), dtype=bool)
    for name, column in conditions.items():
        column[stored_rows[pd.notna(history.conditions[name][tests[stored_rows]])]] = None
        is_changed |= pd.notna(column)
    if is_changed.any():
        changes.conditions = (tests[is_changed], take_rows(conditions, is_changed))


def update_source_readings(
    changes: Changes,
    table: Table,
    history: History,
    matches: ReadingMatches,
    samples: Indices,
    source: Source,
    mode: IngestMode,
) -> list[str]:
    """Cite the repeated readings; with `--replace`, withdraw those that the source lacks. Returns remarks."""
    stored, is_same_source = history.readings, source.select_readings(history, table)
    is_live, is_paired = pd.isna(stored["fate"]), matches.partners != BLANK
    if source.name is not None:
        repeated = matches.partners[is_paired & ~matches.is_conflict & ~matches.is_outdated]
        changes.citations = dict.fromkeys(
            repeated[is_live[repeated] & ~is_same_source[repeated]].tolist(), True
        )
    is_missing = is_same_source & is_live & np.isin(stored["name"], list(history.spec.properties))
    is_missing[matches.partners[is_paired]] = False
    if mode == IngestMode.REJECT and is_missing.any() and is_paired.any():
        return [
            f"{source.name} now lacks {is_missing.sum():,} of its readings. They are kept; "
            "--replace withdraws them."
        ]
    if mode != IngestMode.REPLACE:
        return []

    remarks = []
    is_redescribed = is_live & np.isin(stored["test"], matches.redescribed[1])
    changes.retirements |= dict.fromkeys(np.flatnonzero(is_redescribed).tolist(), "superseded")
    is_missing &= ~is_redescribed
    is_withdrawable = source.select_samples(history, table)
    if has_new_invalid_rows(history, source, table.entries):
        remarks.append("Rows were skipped, so nothing that the file lacks was withdrawn.")
        is_missing[:] = is_withdrawable[:] = False
    if other_events := _find_unrelated_ingests(
        history, source, np.union1d(samples, history.reading_samples[is_redescribed])
    ):
        remarks.append(
            f"An earlier {source.name} shares no sample with this file and may be from another directory, so "
            f'it is kept. To replace it too, pass --source "{source.name}".'
        )
        is_missing &= ~np.isin(stored["event"], other_events)
        is_withdrawable &= ~np.isin(history.samples["event"], other_events)
    is_shared = is_missing & _select_shared_readings(history, source)
    changes.retirements |= dict.fromkeys(np.flatnonzero(is_missing & ~is_shared).tolist(), "withdrawn")
    changes.citations |= dict.fromkeys(np.flatnonzero(is_shared).tolist(), False)
    if is_shared.any():
        remarks.append(
            f"Readings that the file lacks but another source has: {is_shared.sum():,}. They are kept; "
            "exclude removes them."
        )

    is_withdrawable[history.reading_samples[is_redescribed]] = True
    is_withdrawable &= ~history.is_proposed & ~np.isin(np.arange(len(history)), samples)
    is_live[list(changes.retirements)] = False
    is_withdrawable[history.reading_samples[is_live]] = False
    changes.states |= dict.fromkeys(np.flatnonzero(is_withdrawable).tolist(), "withdrawn")
    return remarks


def _select_shared_readings(history: History, source: Source) -> Mask:
    """Return the readings that some other source contains."""
    citing_sources = set(history.get_sources(history.citations)) - {source.name}
    is_shared = (
        ~pd.Series(history.get_sources(history.readings)).isin([source.name, *citing_sources]).to_numpy()
    )
    for name in citing_sources:
        is_shared |= history.compute_source_mask(name)
    return np.asarray(is_shared)


def _find_unrelated_ingests(history: History, source: Source, samples: Indices) -> list[int]:
    """Return the source's format-1 ingests, which recorded no directory, that touch none of `samples`."""
    if source.is_explicit:
        return []
    is_mentioned = np.isin(np.arange(len(history)), samples)
    related = {
        *history.samples["event"][is_mentioned],
        *history.readings["event"][is_mentioned[history.reading_samples]],
    }
    unrelated = {*history.samples["event"], *history.readings["event"][history.is_active]} - related
    ingests = read_ingest_details(history, source.name)
    return [event for event, details in ingests.items() if "directory" not in details and event in unrelated]
