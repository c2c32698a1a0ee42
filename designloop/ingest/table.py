"""A parsed table as arrays, and the errors that its rows can raise."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from designloop.outcomes.curves import group_curve_fits
from designloop.outcomes.groups import Indices, Mask, compute_group_ids
from designloop.records import CellIssue, Columns, Entries, take_rows
from designloop.spec import Spec
from designloop.storage.history import Texts


class IngestMode(StrEnum):
    """How a conflict with stored data is resolved. The values are stored with each ingest."""

    REJECT = "careful"
    REPLACE = "replace"
    APPEND = "append"


class InvalidEntriesError(Exception):
    """Some entries cannot be stored in any mode. `issues` maps each entry index to its cause."""

    def __init__(self, issues: dict[int, CellIssue]) -> None:
        super().__init__(issues)
        self.issues = issues


@dataclass(frozen=True)
class Table:
    """A read-only view of `entries`."""

    spec: Spec
    entries: Entries

    def __len__(self) -> int:
        return len(self.entries.rows)

    @cached_property
    def rows(self) -> Columns:
        frame = self.entries.rows
        text_keys = ("sheet", "sample", "heat", "state", "basis", "notes")
        return {key: _convert_texts(frame[key]) for key in text_keys} | {
            "row": frame["row"].to_numpy(int),
            "has_recipe": frame["has_recipe"].to_numpy(bool),
        }

    @cached_property
    def readings(self) -> Columns:
        """Columns `entry`, `name`, `value`, `sd` and `bound`, sorted by entry."""
        frame = self.entries.readings
        qualifiers = _convert_texts(frame["qualifier"])
        columns = {
            "entry": frame["entry"].to_numpy(np.intp),
            "name": _convert_texts(frame["property"]),
            "value": frame["value"].to_numpy(float),
            "sd": frame["sd"].to_numpy(float),
            "bound": (qualifiers == ">").astype(int) - (qualifiers == "<"),
        }
        return take_rows(columns, np.argsort(columns["entry"], kind="stable"))

    @cached_property
    def has_readings(self) -> Mask:
        return np.bincount(self.readings["entry"], minlength=len(self)) > 0

    @cached_property
    def row_ids(self) -> Indices:
        """A group id per entry, shared by the entries of one row of the file."""
        return compute_group_ids(self.rows["row"], [self.rows["sheet"]])

    @cached_property
    def sheets(self) -> list[str]:
        return [sheet for sheet in dict.fromkeys(self.rows["sheet"]) if sheet]

    @cached_property
    def is_curve_point(self) -> Mask:
        mask = np.zeros(len(self), dtype=bool)
        for fit in group_curve_fits(self.spec):
            entries = self.readings["entry"][self.readings["name"] == fit.property]
            mask[entries] |= np.isfinite(self.entries.conditions[fit.condition][entries])
        return mask

    def create_issue(self, entry: int, message: str, field: str | None = None) -> CellIssue:
        """Return an issue located at the row of `entry` and the column of `field`."""
        headers = (header for header, name in self.entries.column_fields.items() if name == field)
        sheet, row = self.rows["sheet"][entry], int(self.rows["row"][entry])
        prefix = f'sheet "{sheet}": ' if sheet and len(self.sheets) > 1 else ""
        return CellIssue(row, next(headers, None), prefix + message, self.rows["sample"][entry])

    def reject_rows(self, issues: dict[int, CellIssue]) -> Entries:
        """Return the entries without the rows of `issues`, which are added to the problems."""
        entries = self.entries.select_entries(~np.isin(self.row_ids, self.row_ids[list(issues)]))
        problems = dict.fromkeys((*entries.problems, *issues.values()))
        return replace(entries, problems=tuple(sorted(problems, key=lambda problem: problem.row)))


def _convert_texts(column: pd.Series) -> Texts:
    return np.where(column.isna(), np.array(None), column.to_numpy(object))
