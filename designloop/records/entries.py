"""The parsed content of one table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.records.columns import Array, Columns, take_rows
from designloop.records.recipes import Recipes


@dataclass(frozen=True)
class CellIssue:
    """An error or warning about a cell or, with `column` None, about a row.

    `cell` is the cell's text, or the row's cells joined; it identifies the issue whatever the message.
    """

    row: int
    column: str | None
    message: str
    cell: str | None = None

    def __str__(self) -> str:
        return f"row {self.row}" + (f', column "{self.column}"' if self.column else "") + f": {self.message}"


@dataclass(frozen=True)
class StatedAmounts:
    """The element amounts that each row states, before completion and normalisation.

    Attributes:
        amounts: (rows, elements), in percent on the row's basis; NaN where the amount is unknown.
        is_balance: (rows, elements); marks the element, at most one per row, that takes the remainder.
        bases: (rows,) of "wt%", "at%", or None for a row that states no amount.
        issues: (rows,) of the `CellIssue` that applies unless a stored recipe completes the row, or None.
    """

    elements: tuple[str, ...]
    amounts: Array
    is_balance: NDArray[np.bool_]
    bases: NDArray[Any]
    issues: NDArray[Any]

    def take(self, rows: Any) -> Self:
        """Return the rows selected by a mask or by indices."""
        arrays = (self.amounts, self.is_balance, self.bases, self.issues)
        return type(self)(self.elements, *(array[rows] for array in arrays))


@dataclass(frozen=True)
class Entries:
    """One table in the campaign's units and basis, before it is matched against the store.

    An entry is one test. A wide curve row (`rho @ 100 °C`) gives one entry per condition value.

    Attributes:
        rows: One row per valid entry: `sheet`, `row` (1-based, as in the editor), `sample`, `heat`, `state`
            ("failed", "cancelled" or "pending"), `basis` (of the stated amounts), `has_recipe` (the row
            defines a recipe by itself) and `notes` (the unmapped cells, as JSON). Missing text is None.
        recipes, measured: The nominal and analysed compositions that each row defines by itself; all 0 for
            a row without one, or with a partial one.
        stated, stated_measured: The amounts as stated, for `parsing.refinement.refine_compositions`.
        readings: `entry` (an index into `rows`), `property`, `value`, `sd`, `qualifier` ("<", ">" or None).
        used_columns: Header -> its interpretation, for display: field, unit, basis, conditions, conversion.
        column_fields: Header -> field name. Stored with each ingest, so the values must stay stable.
        unitless_columns: The numeric headers read in the campaign's unit or basis, as the file states none.
        noted_columns: The headers stored only as notes.
        ignored: The sheets, rows and columns that were not read, each with the reason.
    """

    source: str | None
    content: bytes | None
    rows: pd.DataFrame
    recipes: Recipes
    measured: Recipes
    conditions: Columns
    readings: pd.DataFrame
    used_columns: Mapping[str, str] = field(default_factory=dict)
    noted_columns: tuple[str, ...] = ()
    problems: tuple[CellIssue, ...] = ()
    remarks: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    column_fields: Mapping[str, str] = field(default_factory=dict)
    unitless_columns: tuple[str, ...] = ()
    stated: StatedAmounts | None = None
    stated_measured: StatedAmounts | None = None
    path: Path | None = None

    @property
    def is_long(self) -> bool:
        """Whether the table has one reading per row, in `property` and `value` columns."""
        return "property" in self.column_fields.values()

    def select_entries(self, mask: NDArray[np.bool_]) -> Self:
        """Return the entries where `mask` is true, renumbered from 0."""
        readings = self.readings[mask[self.readings["entry"]]]
        new_indices = np.cumsum(mask) - 1
        return replace(
            self,
            rows=self.rows[mask].reset_index(drop=True),
            recipes=self.recipes.take(mask),
            measured=self.measured.take(mask),
            conditions=take_rows(self.conditions, mask),
            readings=readings.assign(entry=new_indices[readings["entry"]]).reset_index(drop=True),
            stated=self.stated and self.stated.take(mask),
            stated_measured=self.stated_measured and self.stated_measured.take(mask),
        )
