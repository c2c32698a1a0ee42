"""A table: named columns of data cells, and the free text around them."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.readers.cells import format_cell
from designloop.readers.grid import Indices

type Mask = NDArray[np.bool_]

_NON_NUMERIC_CHARACTER = re.compile(r"[^\d\s.,eE+-]")


@dataclass(frozen=True, eq=False)
class Column:
    """One column, hashed by identity.

    Attributes:
        header: Unique within the table; the name that messages and `--column` use.
        names: The header cell alone, then prefixed with each heading above it, then their translations.
            Empty without a header.
        cells: Floats with NaN for a blank, or objects (floats and strings) with "" for a blank.
        headings: The group headings above the header, outermost first.
        unit_label: The column's cell in a units row.
        is_copy: Marks the cells that only repeat a merged cell above them.
    """

    header: str
    names: tuple[str, ...]
    cells: NDArray[Any]
    headings: tuple[str, ...] = ()
    unit_label: str = ""
    is_copy: Mask | None = None

    @cached_property
    def texts(self) -> NDArray[Any]:
        codes, distinct = pd.factorize(self.cells)
        return np.asarray(np.array([*map(format_cell, distinct.tolist()), ""], dtype=object)[codes])

    @cached_property
    def joined_text(self) -> str:
        """The string cells, one per line, so that a pattern is searched once per column."""
        if self.cells.dtype != object:
            return ""
        if pd.api.types.infer_dtype(self.cells, skipna=False) == "string":
            return "\n".join(self.cells.tolist())
        return "\n".join([cell for cell in self.cells.tolist() if isinstance(cell, str)])

    @cached_property
    def has_words(self) -> bool:
        return bool(_NON_NUMERIC_CHARACTER.search(self.joined_text))

    @cached_property
    def is_filled(self) -> Mask:
        return np.asarray(self.cells != "" if self.cells.dtype == object else ~np.isnan(self.cells))

    def take(self, rows: Mask) -> Self:
        return replace(
            self, cells=self.cells[rows], is_copy=None if self.is_copy is None else self.is_copy[rows]
        )


class CaptionKind(StrEnum):
    SHEET_NAME = "sheet name"
    HEADING = "group heading"
    TITLE = "title"
    SUBTITLE = "subtitle"
    """The title of a later table on the sheet; it overrides the titles that the table inherits."""
    SECTION = "section heading"
    """A line between data rows; it applies to the rows below it."""
    FOOTNOTE = "footnote"
    NOTES_SHEET = "notes sheet"


@dataclass(frozen=True)
class Caption:
    """A line of free text, which may state a unit, a basis or a setting."""

    kind: CaptionKind
    cells: tuple[str, ...]
    row_number: int = 0

    @property
    def text(self) -> str:
        return " ".join(self.cells)

    @property
    def location(self) -> str:
        return f"{self.kind} in row {self.row_number}" if self.row_number else str(self.kind)


@dataclass(frozen=True)
class Table:
    """The data rows under one header.

    Attributes:
        row_numbers: The 1-based row in the file (the column, if `is_transposed`) of each data row.
        is_ragged: Marks the rows whose field count differs from the header's, so that cells may be shifted.
        ignored: The rows left out, each with the reason.
    """

    columns: tuple[Column, ...]
    row_numbers: Indices
    is_ragged: Mask
    sheet: str | None = None
    captions: tuple[Caption, ...] = ()
    delimiter: str = ""
    is_transposed: bool = False
    ignored: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    def drop_rows(self, rows: Mask, description: str) -> Self:
        """Return the table without `rows`, and with `description` added to `ignored`."""
        return replace(
            self,
            columns=tuple(column.take(~rows) for column in self.columns),
            row_numbers=self.row_numbers[~rows],
            is_ragged=self.is_ragged[~rows],
            ignored=(*self.ignored, description),
        )
