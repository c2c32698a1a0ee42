"""The summary of an ingest."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from designloop.ingest.changeset import Changeset
from designloop.records import CellIssue
from designloop.storage.history import History


class ChangeKind(StrEnum):
    """What a report counts. The first word that ends in "s" is the plural noun."""

    NEW_READINGS = "new readings"
    NEW_SAMPLES = "new samples"
    ANSWERED_SAMPLES = "pending samples answered"
    KNOWN_READINGS = "readings already known"
    SUPERSEDED_READINGS = "readings superseded"
    WITHDRAWN_READINGS = "readings withdrawn"
    CHANGED_RECIPES = "recipes changed"
    COMPLETED_TESTS = "tests with conditions filled in"
    ANALYSES = "measured compositions"
    NAMED_SAMPLES = "samples named"
    CHANGED_HEATS = "samples assigned to a heat"
    MOVED_TESTS = "tests moved to another sample"
    PLANNED_SAMPLES = "samples marked pending"
    FAILED_SAMPLES = "samples failed"
    CANCELLED_SAMPLES = "samples cancelled"
    CANCELLED_REQUESTS = "requests cancelled"
    RESTORED_SAMPLES = "samples restored"
    WITHDRAWN_SAMPLES = "samples withdrawn"
    ANNOTATED_SAMPLES = "samples with notes added"
    SKIPPED_ROWS = "rows skipped"


@dataclass(frozen=True)
class FileReport:
    """The result of one table. `problems` are its skipped rows; `flags` are stored but suspect values."""

    source: str
    changed: bool
    counts: Mapping[ChangeKind, int]
    used_columns: Mapping[str, str]
    noted_columns: tuple[str, ...]
    problems: tuple[CellIssue, ...]
    flags: tuple[CellIssue, ...]
    remarks: tuple[str, ...]
    ignored: tuple[str, ...]


@dataclass(frozen=True)
class IngestReport:
    files: tuple[FileReport, ...]

    @property
    def readings(self) -> int:
        """The number of readings added."""
        return self._sum_counts(ChangeKind.NEW_READINGS)

    @property
    def samples(self) -> int:
        """The number of samples added."""
        return self._sum_counts(ChangeKind.NEW_SAMPLES)

    @property
    def known(self) -> int:
        """The number of readings that the store already had."""
        return self._sum_counts(ChangeKind.KNOWN_READINGS)

    def __str__(self) -> str:
        return "\n".join(f"{file.source}: {format_counts(file.counts)}." for file in self.files)

    def _sum_counts(self, kind: ChangeKind) -> int:
        return sum(file.counts.get(kind, 0) for file in self.files)


def count_changes(changeset: Changeset, history: History) -> dict[ChangeKind, int]:
    """Return the non-zero counts."""
    table, changes, sample_count = changeset.table, changeset.changes, len(history)
    gaining_samples = np.unique(changeset.samples[table.readings["entry"][changeset.is_new]])
    gaining_states = history.sample_states[gaining_samples[gaining_samples < sample_count]]
    fates, states = Counter(changes.retirements.values()), Counter(changes.states.values())
    test_count = len(history.tests["id"])
    counts: dict[ChangeKind, Any] = {
        ChangeKind.NEW_READINGS: changeset.is_new.sum(),
        ChangeKind.NEW_SAMPLES: len(changes.names),
        ChangeKind.ANSWERED_SAMPLES: np.sum(gaining_states == "pending"),
        ChangeKind.KNOWN_READINGS: np.sum(~changeset.is_new),
        ChangeKind.SUPERSEDED_READINGS: fates["superseded"],
        ChangeKind.WITHDRAWN_READINGS: fates["withdrawn"],
        ChangeKind.CHANGED_RECIPES: np.sum(changes.recipes[0] < sample_count) if changes.recipes else 0,
        ChangeKind.COMPLETED_TESTS: np.sum(changes.conditions[0] < test_count) if changes.conditions else 0,
        ChangeKind.ANALYSES: len(changes.analyses[0]) if changes.analyses else 0,
        ChangeKind.NAMED_SAMPLES: len(changes.renames) + len(changes.aliases),
        ChangeKind.CHANGED_HEATS: sum(sample < sample_count for sample in changes.heats),
        ChangeKind.MOVED_TESTS: len(changes.reassignments),
        ChangeKind.PLANNED_SAMPLES: states["pending"],
        ChangeKind.FAILED_SAMPLES: states["failed"],
        ChangeKind.CANCELLED_SAMPLES: states["cancelled"],
        ChangeKind.CANCELLED_REQUESTS: len(changes.cancelled_requests),
        ChangeKind.RESTORED_SAMPLES: states[None],
        ChangeKind.WITHDRAWN_SAMPLES: states["withdrawn"],
        ChangeKind.ANNOTATED_SAMPLES: sum(sample < sample_count for sample in changes.notes),
        ChangeKind.SKIPPED_ROWS: len({problem.row for problem in table.entries.problems}),
    }
    return {kind: int(count) for kind, count in counts.items() if count}


def format_counts(counts: Mapping[ChangeKind, int]) -> str:
    """Return text such as `8 new readings, 1 pending sample answered`."""
    phrases = (
        f"{count:,} {f'{kind} '.replace('s ', ' ', 1).strip() if count == 1 else kind}"
        for kind, count in counts.items()
    )
    return ", ".join(phrases) or "no readings"
