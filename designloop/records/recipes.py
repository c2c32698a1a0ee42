"""Recipes, and the rule that decides whether two are equal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import Basis, convert_basis
from designloop.records.columns import Array, Columns, compute_group_ids, concatenate_rows, take_rows
from designloop.units import round_significant

# Amounts share one scale, percent, and this resolves the finest weighing step. Process values have any scale.
IDENTITY_DECIMALS = 6
IDENTITY_SIGNIFICANT_DIGITS = 9


@dataclass(frozen=True)
class Recipes:
    """Compositions and process settings, in the campaign's basis and units.

    Attributes:
        elements: Element symbols, which may include some that the campaign does not declare.
        amounts: Percent, shape (row_count, element_count); all 0 in a row without a composition.
        process: A column for each of the campaign's process parameters.
    """

    elements: tuple[str, ...]
    amounts: Array
    process: Columns

    def __len__(self) -> int:
        return len(self.amounts)

    def take(self, rows: Any) -> Self:
        """Select rows by mask, slice or indices."""
        return replace(self, amounts=self.amounts[rows], process=take_rows(self.process, rows))

    @property
    def present_elements(self) -> tuple[str, ...]:
        """The elements that are nonzero in any row."""
        return tuple(self.elements[column] for column in np.flatnonzero(self.amounts.any(axis=0)))

    def get_amounts(self, elements: Sequence[str]) -> Array:
        """Return amounts, shape (row_count, len(elements)); 0 for an element without a column."""
        if tuple(elements) == self.elements:
            return self.amounts
        amounts = np.zeros((len(self), len(elements)))
        for index, symbol in enumerate(elements):
            if symbol in self.elements:
                amounts[:, index] = self.amounts[:, self.elements.index(symbol)]
        return amounts

    @classmethod
    def concatenate(cls, parts: Sequence[Recipes]) -> Self:
        elements = tuple(dict.fromkeys(symbol for part in parts for symbol in part.elements))
        amounts = np.concatenate([part.get_amounts(elements) for part in parts])
        return cls(elements, amounts, concatenate_rows([part.process for part in parts]))

    def compute_fractions(self, basis: Basis) -> Array:
        """Return atomic fractions, shape (row_count, element_count), of amounts that are in `basis`."""
        return convert_basis(self.amounts, self.elements, basis, "at%") / 100

    def round_values(self) -> Self:
        """Round to the resolution of recipe equality: recipes are equal if their rounded values are."""
        process = {
            name: column if column.dtype == object else round_significant(column, IDENTITY_SIGNIFICANT_DIGITS)
            for name, column in self.process.items()
        }
        return replace(self, amounts=self.amounts.round(IDENTITY_DECIMALS), process=process)

    def compute_keys(self) -> list[tuple[Any, ...]]:
        """Return a hashable key per row, comparable across `Recipes` with different element columns."""
        rounded, symbols = self.round_values(), sorted(self.elements)
        compositions = (
            tuple((symbol, amount) for symbol, amount in zip(symbols, row, strict=True) if amount)
            for row in rounded.get_amounts(symbols).tolist()
        )
        settings = (
            column if column.dtype == object else np.nan_to_num(column, nan=np.inf)
            for _, column in sorted(rounded.process.items())
        )
        return list(zip(compositions, *(column.tolist() for column in settings), strict=True))

    def compute_ids(self, *, composition_only: bool = False) -> NDArray[np.intp]:
        """Number the distinct recipes, or compositions, from 0 in order of appearance, shape (row_count,)."""
        rounded = self.round_values()
        keys = [*rounded.amounts.T, *(() if composition_only else rounded.process.values())]
        return compute_group_ids(np.zeros(len(self), dtype=np.intp), keys)

    def to_frame(self) -> pd.DataFrame:
        """Return a column per element, then a column per process parameter."""
        return pd.DataFrame(dict(zip(self.elements, self.amounts.T, strict=True)) | self.process)
