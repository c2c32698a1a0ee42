"""Cancel, exclude and undo. Each appends an event and deletes nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from designloop.errors import DataError, suggest_name
from designloop.storage.changes import Changes
from designloop.storage.event_writer import EventWriter
from designloop.storage.history import History
from designloop.storage.snapshot import find_open_requests

MAX_SUGGESTION_CANDIDATES = 2000
_LAST_COMMAND_QUERY = """
SELECT event, kind, source, summary FROM live.events
WHERE campaign = $campaign AND kind NOT IN ('revision', 'undo') AND command >= (
    SELECT max(command) FROM live.events
    WHERE campaign = $campaign AND kind NOT IN ('revision', 'undo', 'repeat')
)
ORDER BY event
"""


def undo_last_command(writer: EventWriter, reason: str | None) -> str:
    """Undo the last command that changed the campaign's data, and return its description."""
    events = writer.db.execute(_LAST_COMMAND_QUERY, {"campaign": writer.spec.name}).fetchall()
    if not events:
        raise DataError(
            f"{writer.spec.name} has nothing to undo. To revert its campaign file, edit the file."
        )
    description = "; ".join(
        f"{kind} {event} ({f'{source}: ' if source else ''}{summary})"
        for event, kind, source, summary in events
        if kind != "repeat"
    )
    writer.begin_event("undo", f"undid {description}", reason=reason)
    writer.append_rows("undone", target=[event for event, *_ in events])
    writer.write_inferred_heats()
    return description


def cancel_samples(writer: EventWriter, names: Sequence[str], reason: str | None) -> list[str]:
    """Cancel samples without readings, or the open measurement requests of samples with readings.

    Returns:
        The names of the samples that changed.
    """
    history, changes = writer.get_history(), Changes()
    open_requests = find_open_requests(history)
    cancelled_names, descriptions = [], []
    for sample in dict.fromkeys(find_sample(history, name) for name in names):
        name = history.samples["name"][sample]
        if history.sample_states[sample] == "cancelled":
            continue
        if not history.has_readings[sample]:
            changes.states[sample] = "cancelled"
            descriptions.append(name)
        elif requests := [request for request in open_requests if request[0] == sample]:
            changes.cancelled_requests += requests
            descriptions += [f"the request for {requested} of {name}" for _, requested in requests]
        else:
            raise DataError(
                f"{name} has readings, so it cannot be cancelled. Nothing was changed.\n"
                "To discard its readings, use exclude."
            )
        cancelled_names.append(name)
    if cancelled_names:
        writer.begin_event("cancel", f"cancelled {', '.join(descriptions)}", reason=reason)
        writer.write_changes(history, changes)
    return cancelled_names


def exclude_readings(
    writer: EventWriter, name: str, property_name: str | None, value: float | None, reason: str | None
) -> int:
    """Exclude a sample's readings and return their count. A sample left with none is cancelled."""
    history = writer.get_history()
    readings, sample = history.readings, find_sample(history, name)
    name = history.samples["name"][sample]
    is_candidate = (history.reading_samples == sample) & pd.isna(readings["fate"])
    if not is_candidate.any():
        raise DataError(f"{name} has no readings to exclude. If it was lost or never made, use cancel.")
    is_selected = is_candidate.copy()
    if property_name is not None:
        property_name = _find_property(
            history, name, property_name, sorted(set(readings["name"][is_candidate]))
        )
        is_selected &= readings["name"] == property_name
    if value is not None:
        stored_values = ", ".join(f"{stored:.9g}" for stored in readings["value"][is_selected][:30])
        is_selected &= np.isclose(readings["value"], value, rtol=1e-8, atol=0)
        if not is_selected.any():
            raise DataError(f"{name} has no reading of {value:.9g}. It has: {stored_values}.")
    changes = Changes(retirements=dict.fromkeys(np.flatnonzero(is_selected).tolist(), "excluded"))
    keeps_failure = property_name is not None and history.sample_states[sample] == "failed"
    if not (is_candidate & ~is_selected).any() and not keeps_failure:
        changes.states[sample] = "cancelled"
    subject = (property_name or "the readings") + ("" if value is None else f" = {value:.9g}")
    writer.begin_event("exclude", f"excluded {subject} of {name}", reason=reason)
    writer.write_changes(history, changes)
    if writer.spec.costs:
        # A request that the excluded reading fulfilled must not reopen.
        reopened = set(find_open_requests(writer.get_history())) - set(find_open_requests(history))
        writer.write_changes(history, Changes(cancelled_requests=sorted(reopened)))
    return int(np.sum(is_selected & history.is_active))


def find_sample(history: History, name: str) -> int:
    """Return the index of the sample `name`, ignoring letter case if that is unambiguous."""
    names: list[str] = history.samples["name"].tolist()
    if name in names:
        return names.index(name)
    for sample in history.aliases["sample"][history.aliases["name"] == name]:
        return int(sample)
    matches = [index for index, stored in enumerate(names) if stored.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        hint = suggest_name(name, names[-MAX_SUGGESTION_CANDIDATES:])
        raise DataError(
            f'{history.spec.name} has no sample "{name}". {hint if len(hint) < 200 else ""}'.strip()
        )
    return matches[0]


def _find_property(history: History, sample_name: str, requested_name: str, stored_names: list[str]) -> str:
    if requested_name in stored_names:
        return requested_name
    for name in stored_names:
        if name.casefold() == requested_name.casefold():
            return name
    property_spec = history.spec.properties.get(requested_name)
    if property_spec and property_spec.formula:
        raise DataError(
            f"{requested_name} of {sample_name} is computed from {property_spec.formula}. "
            f"Exclude one of its readings: {', '.join(stored_names)}."
        )
    hint = suggest_name(requested_name, stored_names)
    raise DataError(f'{sample_name} has no reading of "{requested_name}". {hint}')
