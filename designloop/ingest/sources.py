"""The source of a table: the name under which its readings are recorded, corrected and withdrawn."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from designloop.ingest.table import Table
from designloop.outcomes.groups import Mask
from designloop.records import Columns, Entries
from designloop.storage.event_writer import compute_digest
from designloop.storage.history import History


@dataclass(frozen=True)
class Source:
    """`name` is None for an unnamed table, which is a source of its own.

    Attributes:
        is_explicit: The user chose `name`; otherwise it is derived from the file's path.
        is_single_sheet: One sheet was selected, so the table stands for that part of the source only.
    """

    name: str | None
    is_explicit: bool = False
    is_single_sheet: bool = False

    def select_rows(self, history: History, table: Columns) -> Mask:
        """Return which rows of a history table this source wrote."""
        return np.asarray((history.events["origin"] == self.name)[table["event"]], dtype=bool)

    def select_last_written(self, history: History, table: Columns) -> Mask:
        """Return the samples whose latest row in a history table was written by this source."""
        return history.get_latest(table, self.select_rows(history, table)).astype(bool)

    def select_readings(self, history: History, table: Table) -> Mask:
        """Return the stored readings that this source contained when it was last ingested."""
        mask = history.compute_source_mask(self.name)
        if self.is_single_sheet:
            mask &= pd.Series(history.readings["sheet"], dtype=object).isin([*table.sheets, None]).to_numpy()
        return mask

    def select_samples(self, history: History, table: Table) -> Mask:
        """Return the samples that this source created."""
        events = [
            event
            for event, details in read_ingest_details(history, self.name).items()
            if not self.is_single_sheet or set(details["sheets"]) <= set(table.sheets)
        ]
        return np.isin(history.samples["event"], events)


def read_ingest_details(history: History, source_name: str | None) -> dict[int, dict[str, Any]]:
    """Return the stored details of a source's ingests, by event index."""
    events = np.flatnonzero(history.events["origin"] == source_name).tolist()
    return {event: json.loads(history.events["details"][event]) for event in events}


def list_directories(history: History, source_name: str | None) -> list[str]:
    """Return the directories that a source was read from. Format 1 did not record them."""
    details = read_ingest_details(history, source_name).values()
    return list(dict.fromkeys(item["directory"] for item in details if item.get("directory")))


def resolve_source_name(history: History, file_name: str | None, directory: str | None) -> str | None:
    """Return the file's name, or its path if that name belongs to a file in another directory."""
    directories = list_directories(history, file_name)
    is_taken = directory and directories and directory not in directories
    return f"{directory}/{file_name}" if is_taken else file_name


def resolve_explicit_name(history: History, name: str) -> str:
    """Return the source that `--source name` means: a path also names the source that was read from it."""
    directory, _, file_name = name.rpartition("/")
    is_path = name not in history.events["origin"].tolist() and directory in list_directories(
        history, file_name
    )
    return file_name if is_path else name


def select_identical_ingests(history: History, entries: Entries) -> Mask:
    """Return the events that ingested a file with the same bytes."""
    if entries.content is None:
        return np.zeros(len(history.events["id"]), dtype=bool)
    return np.asarray(history.events["digest"] == compute_digest(entries.content))


def encode_skipped_cells(entries: Entries) -> list[list[str | None]]:
    """Return [column, cell text] per invalid cell: a code that depends on neither row order nor wording."""
    return [list(code) for code in dict.fromkeys((issue.column, issue.cell) for issue in entries.problems)]


def has_new_invalid_rows(history: History, source: Source, entries: Entries) -> bool:
    """Return whether the table skips a row that the source's last ingest did not skip."""
    ingests = read_ingest_details(history, source.name)
    previous_codes = ingests[max(ingests)]["skipped"] if ingests else []
    codes = encode_skipped_cells(entries)
    if previous_codes and isinstance(previous_codes[0], str):
        # Format 1 stored "column: message". Messages have changed, so only the counts can be compared.
        counts = Counter(f"{column}: " for column, _ in codes)
        return any(
            count > sum(text.startswith(prefix) for text in previous_codes)
            for prefix, count in counts.items()
        )
    return not set(map(tuple, codes)) <= set(map(tuple, previous_codes))
