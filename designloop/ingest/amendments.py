"""The changes that a table makes to its samples: recipes, analyses, heats, states, names and notes.

Each function takes `samples`, the sample index of every entry, and adds to `changes`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from designloop.ingest.comparison import (
    compute_blank_mask,
    compute_difference_mask,
    describe_difference,
    encode_column,
    fill_blanks,
    merge_recipes,
    take_or_blank,
)
from designloop.ingest.multiset import BLANK
from designloop.ingest.names import NameMatches
from designloop.ingest.samples import SampleMatches
from designloop.ingest.sources import Source
from designloop.ingest.table import IngestMode, InvalidEntriesError, Table
from designloop.outcomes.groups import Indices, Mask
from designloop.outcomes.heats import compute_mean_analyses
from designloop.parsing.messages import format_names
from designloop.records import CellIssue, Recipes, Scope, take_rows
from designloop.records.columns import compute_group_ids
from designloop.storage.changes import Changes
from designloop.storage.event_writer import encode_json
from designloop.storage.history import History
from designloop.storage.snapshot import find_open_requests

NOTE_SEPARATOR = " | "


def amend_recipes(
    changes: Changes, table: Table, history: History, names: NameMatches, samples: Indices, is_replaced: Mask
) -> None:
    """`is_replaced` marks the stored samples in which a blank setting clears the stored one."""
    entries = np.flatnonzero(~names.shows_plan)
    samples, group_ids = np.unique(samples[entries], return_inverse=True)
    stated = merge_recipes(names.recipes.take(entries), group_ids, len(samples))
    stored_samples = np.where(samples < len(history), samples, BLANK)
    stored = take_or_blank(history.recipes, stored_samples)
    is_cleared = np.isin(samples, np.flatnonzero(is_replaced)) & stated.amounts.any(axis=1)
    recipes = fill_blanks(stated, take_or_blank(history.recipes, np.where(is_cleared, BLANK, stored_samples)))
    # A planned ageing temperature is cleared when the row says that the sample was not aged.
    is_revised = (stored_samples != BLANK) & ~compute_blank_mask(stated).all(axis=1)
    for name, parameter in history.spec.process.items():
        if parameter.when:
            is_inactive = Scope(history.spec, recipes).evaluate(parameter.when) == 0
            recipes.process[name][is_inactive & is_revised & pd.isna(stated.process[name])] = None
    is_changed = (stored_samples == BLANK) | compute_difference_mask(recipes, stored)
    is_changed |= (compute_blank_mask(recipes) != compute_blank_mask(stored)).any(axis=1)
    if is_changed.any():
        bases, has_basis = np.full(len(samples), None, dtype=object), pd.notna(table.rows["basis"][entries])
        bases[group_ids[has_basis]] = table.rows["basis"][entries[has_basis]]
        changes.recipes, changes.bases = (
            (samples[is_changed], recipes.take(is_changed)),
            bases[is_changed].tolist(),
        )


def amend_analyses(
    changes: Changes,
    table: Table,
    history: History,
    analyses: Recipes,
    samples: Indices,
    source: Source,
    mode: IngestMode,
) -> list[CellIssue]:
    """A sample's analysis is the mean of those in the last table that changed it. Returns the conflicts."""
    samples, first_entries, group_ids = np.unique(samples, return_index=True, return_inverse=True)
    stated = compute_mean_analyses(analyses, group_ids, len(samples))
    stored = take_or_blank(history.analyses, np.where(samples < len(history), samples, BLANK))
    rows = take_rows(history.amounts, history.amounts["analysed"])
    is_same_source = np.isin(samples, np.flatnonzero(source.select_last_written(history, rows)))
    is_stated, is_stored = stated.amounts.any(axis=1), stored.amounts.any(axis=1)
    is_different, conflicts = compute_difference_mask(stated, stored), []
    if mode == IngestMode.REJECT:
        for index in np.flatnonzero(is_different & is_same_source):
            new_text, old_text = describe_difference(stated.take([index]), stored.take([index]))
            name = history.samples["name"][samples[index]]
            message = f"{name} is analysed as {new_text} here, but was stored as {old_text}."
            conflicts.append(table.create_issue(int(first_entries[index]), message))
        # Ingesting an older analysis again does not revert a newer one.
        is_different &= ~np.isin(samples, rows["sample"][source.select_rows(history, rows)])
    is_changed = is_different | is_stated & ~is_stored
    if mode == IngestMode.REPLACE:
        is_changed |= is_same_source & is_stored & ~is_stated
    if is_changed.any():
        changes.analyses = (samples[is_changed], stated.take(is_changed))
    return conflicts


def amend_heats(changes: Changes, table: Table, history: History, samples: Indices) -> list[CellIssue]:
    """Return the conflicts. Raises `InvalidEntriesError` if a heat would have two compositions."""
    sample_count = len(history) + len(changes.names)
    heats = np.concatenate([history.sample_heats, np.full(len(changes.names), None)])
    spellings = {heat.casefold(): heat for heat in history.sample_heats}
    stated_heats, conflicts, issues = dict[int, str](), [], {}
    for entry in np.flatnonzero(pd.notna(table.rows["heat"])).tolist():
        sample, text = int(samples[entry]), table.rows["heat"][entry]
        heat = spellings.setdefault(text.casefold(), text)
        if stated_heats.setdefault(sample, heat) != heat:
            message = f"The sample is in heat {heat} here, but {stated_heats[sample]} above. Correct one."
            issues[entry] = table.create_issue(entry, message, "heat")
        elif heat != heats[sample]:
            if sample < len(history) and history.has_stated_heat[sample] and history.has_readings[sample]:
                message = (
                    f"{history.samples['name'][sample]} is in heat {heat} here, but was in {heats[sample]}."
                )
                conflicts.append(table.create_issue(entry, message, "heat"))
            changes.heats[sample] = heats[sample] = heat

    recipe_rows = np.where(np.arange(sample_count) < len(history), np.arange(sample_count), BLANK)
    recipes, is_changed = history.recipes, np.isin(np.arange(sample_count), list(changes.heats))
    if changes.recipes:
        recipe_rows[changes.recipes[0]] = len(history) + np.arange(len(changes.recipes[0]))
        recipes, is_changed[changes.recipes[0]] = Recipes.concatenate([recipes, changes.recipes[1]]), True
    compositions = replace(recipes.take(recipe_rows), process={})
    # An inferred heat is reassigned after a correction, so only stated heats are checked.
    heat_ids = encode_column(heats)
    checked_ids = heat_ids[[*stated_heats, *np.flatnonzero(history.has_stated_heat)]]
    heat_ids[~np.isin(heat_ids, checked_ids)] = BLANK
    heat_ids[np.flatnonzero(history.sample_states == "cancelled")] = BLANK
    heat_ids[[sample for sample, state in changes.states.items() if state in ("cancelled", "withdrawn")]] = (
        BLANK
    )
    order = np.argsort(is_changed, kind="stable")
    expected = take_or_blank(merge_recipes(compositions.take(order), heat_ids[order], sample_count), heat_ids)
    is_different = compute_difference_mask(compositions, expected) & is_changed
    for entry in np.flatnonzero(is_different[samples]).tolist():
        sample = samples[entry]
        new_text, old_text = describe_difference(compositions.take([sample]), expected.take([sample]))
        message = (
            f"Heat {heats[sample]} has {new_text} here, but {old_text} in its other samples. "
            "Give all of its rows one composition, or name another heat."
        )
        issues[entry] = table.create_issue(entry, message, "heat")
    if issues:
        raise InvalidEntriesError(issues)
    return conflicts


def amend_states(
    changes: Changes,
    table: Table,
    history: History,
    samples: Indices,
    gaining_samples: Indices,
    source: Source,
    mode: IngestMode,
) -> list[str]:
    """`gaining_samples` are those that receive new readings. Returns the remarks."""
    is_replacing, states = mode == IngestMode.REPLACE, history.sample_states
    stated: dict[int, str] = {}
    for state in ("cancelled", "failed"):
        stated |= dict.fromkeys(samples[table.rows["state"] == state].tolist(), state)
    # On the row of a measurement request, "cancelled" cancels the request, not the measured sample.
    requested = set(history.requests["sample"].tolist()) - set(samples[table.has_readings].tolist())
    if declined := {
        sample for sample in requested if stated.get(sample) == "cancelled" and history.has_readings[sample]
    }:
        changes.cancelled_requests = [
            request for request in find_open_requests(history) if request[0] in declined
        ]
        stated = {sample: state for sample, state in stated.items() if sample not in declined}
    is_same_source = source.select_last_written(history, history.states)
    rows = take_rows(history.states, history.events["kind"][history.states["event"]] == "ingest")
    ingested_states = set(zip(rows["sample"].tolist(), rows["state"], strict=True))
    for sample in np.setdiff1d(samples[table.rows["state"] == "pending"], gaining_samples).tolist():
        if sample >= len(history) or states[sample] == "unmeasured":
            changes.states[sample] = "pending"
    for sample, state in stated.items():
        # Ingesting an old table again does not revert what has happened to its sample since.
        is_outdated = (sample, state) in ingested_states and not (is_replacing or is_same_source[sample])
        if sample >= len(history) or not (is_outdated or states[sample] == state):
            changes.states[sample] = state

    indices = np.arange(len(history))
    is_unstated = np.isin(indices, samples) & ~np.isin(indices, list(stated))
    is_restored = (
        is_unstated & (states == "cancelled") & ~history.has_readings & np.isin(indices, gaining_samples)
    )
    is_removed = is_unstated & is_same_source & np.isin(states, ("failed", "cancelled")) & ~is_restored
    changes.states |= dict.fromkeys(np.flatnonzero(is_restored | is_removed & is_replacing).tolist())
    remarks = (
        (is_restored, "Cancelled samples that have results and count again: {}."),
        (
            is_removed & (not is_replacing),
            "Still failed or cancelled, as this source stated: {}. --replace clears that.",
        ),
    )
    return [
        text.format(format_names(history.samples["name"][mask].tolist()))
        for mask, text in remarks
        if mask.any()
    ]


def amend_notes(
    changes: Changes, table: Table, history: History, names: NameMatches, samples: Indices, mode: IngestMode
) -> None:
    notes, stored_notes = table.rows["notes"], history.sample_notes
    # Sorting a file may permute its equal unnamed rows, whose notes are then already stored.
    note_ids = compute_group_ids(names.composition_ids, [np.concatenate([notes, stored_notes])])
    is_known = np.isin(note_ids[: len(table)], note_ids[len(table) :]) & names.is_unnamed
    entries = np.flatnonzero(pd.notna(notes) & ~(is_known & (samples < len(history))))
    entries = entries[np.argsort(samples[entries], kind="stable")]
    for sample, group in groupby(zip(samples[entries].tolist(), notes[entries], strict=True), itemgetter(0)):
        texts = dict.fromkeys(text for _, text in group)
        old_text = stored_notes[sample] if sample < len(history) else None
        if (new_text := _merge_notes(old_text, list(texts), mode == IngestMode.REPLACE)) != old_text:
            changes.notes[sample] = new_text


def amend_identities(
    changes: Changes, history: History, matches: SampleMatches, mode: IngestMode
) -> list[str]:
    """Record the new names of stored samples, and merge samples. Returns the remarks."""
    stored_names, descriptions = history.samples["name"], []
    for name, sample in matches.additional_names.items():
        can_rename = history.is_anonymous[sample] or (
            mode == IngestMode.REPLACE and not history.is_proposed[sample]
        )
        if can_rename and sample not in changes.renames:
            changes.renames[sample] = name
            descriptions.append(f"{stored_names[sample]} is now {name}")
        else:
            changes.aliases[name] = sample
            descriptions.append(f"{name} is {stored_names[sample]}")
    changes.reassignments = matches.reassignments
    descriptions += _merge_samples(changes, history, matches)
    if not descriptions:
        return []
    return [f"Already stored under other names, and counted once: {format_names(descriptions)}."]


def _merge_samples(changes: Changes, history: History, matches: SampleMatches) -> Iterator[str]:
    """Withdraw each sample whose tests all moved; its notes and failure pass to the sample that has them."""
    if not matches.reassignments:
        return
    names = dict(enumerate([*history.samples["name"], *changes.names])) | changes.renames
    notes = dict(enumerate(history.sample_notes))
    moved_tests, test_samples = list(matches.reassignments), history.tests["sample"].copy()
    targets = dict(zip(test_samples[moved_tests].tolist(), matches.reassignments.values(), strict=True))
    test_samples[moved_tests] = list(matches.reassignments.values())
    kept_samples = np.concatenate([test_samples, matches.samples, np.flatnonzero(history.is_proposed)])
    for sample in np.setdiff1d(list(targets), kept_samples).tolist():
        target, changes.states[sample] = targets[sample], "withdrawn"
        if history.sample_states[sample] == "failed":
            changes.states.setdefault(target, "failed")
        if notes[sample]:
            target_notes = changes.notes.get(target, notes.get(target))
            changes.notes[target] = _merge_notes(target_notes, [notes[sample]], is_replacing=False)
        yield f"{names[sample]} is merged into {names[target]}"


def _merge_notes(old_text: str | None, new_texts: list[str], is_replacing: bool) -> str:
    """Return one JSON object, in which a column's distinct cells are joined by `NOTE_SEPARATOR`."""
    if len(new_texts) == 1 and old_text in (None, new_texts[0]):
        return new_texts[0]
    old_notes, new_notes = json.loads(old_text or "{}"), [json.loads(text) for text in new_texts]
    replaced_keys = {key for notes in new_notes for key in notes} if is_replacing else set()
    cells: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for notes in ({key: cell for key, cell in old_notes.items() if key not in replaced_keys}, *new_notes):
        for key, cell in notes.items():
            cells[key] |= dict.fromkeys(str(cell).split(NOTE_SEPARATOR))
    merged = {key: NOTE_SEPARATOR.join(parts) for key, parts in cells.items()}
    is_unchanged = merged == {key: str(cell) for key, cell in old_notes.items()}
    return old_text if old_text and is_unchanged else encode_json(merged)
