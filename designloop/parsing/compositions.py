"""The nominal and analysed compositions of a table's rows, as stated and as completed."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import Basis, convert_basis
from designloop.chemistry.formula import SUM_TOLERANCE, parse_stated_basis
from designloop.errors import DataError
from designloop.parsing.amounts import AmountMatrix, check_open_amounts, read_amount_matrix
from designloop.parsing.basis import check_campaign_basis, get_other_basis
from designloop.parsing.column_parser import ColumnParser
from designloop.parsing.element_columns import NONMETALS, TRACE_SCALES
from designloop.parsing.formulas import merge_formulas
from designloop.parsing.refinement import (
    BASES,
    extend_elements,
    is_complete_total,
    normalize_amounts,
    overlay_amounts,
)
from designloop.parsing.schema import ColumnSchema, Stated, TableSchema
from designloop.parsing.table import Column, Mask
from designloop.parsing.undeclared_elements import select_element_columns
from designloop.parsing.unit_resolution import parse_basis_label
from designloop.readers.cells import MISSING_TEXT
from designloop.records import Array, Recipes
from designloop.records.entries import StatedAmounts
from designloop.spec import Spec

CAMPAIGN = "campaign"
"""The origin of a basis that the file does not state."""


@dataclass(frozen=True)
class Compositions:
    """One kind of composition, nominal or analysed, for every row.

    Attributes:
        recipes: What each row defines by itself, on the campaign's basis; all 0 if that is nothing.
        columns: The columns that were read, each with its basis.
    """

    stated: StatedAmounts
    recipes: Recipes
    columns: tuple[ColumnSchema, ...]

    @property
    def is_complete(self) -> Mask:
        return np.asarray(self.recipes.amounts.any(axis=1))


def read_compositions(
    spec: Spec, schema: TableSchema, parser: ColumnParser, may_be_stored: Mask
) -> tuple[Compositions, Compositions]:
    """Return the nominal and the analysed compositions.

    A partial row is rejected unless `may_be_stored`, in which case a stored recipe may complete it.
    """
    row_bases = _read_row_bases(schema, parser)
    stated, columns = _read_element_columns(spec, schema, parser, row_bases, is_measured=False)
    if "formula" in schema.fields and (merged := merge_formulas(spec, schema, parser, stated, row_bases)):
        stated, columns = merged, [*columns, *schema.get_columns("formula")]
    nominal = _complete_rows(spec, parser, stated, columns, None, may_be_stored)
    is_unstated = all(column.basis and column.basis.origin == CAMPAIGN for column in columns)
    if columns and is_unstated and schema.basis_column is None:
        check_campaign_basis(spec, nominal.recipes.elements, nominal.recipes.amounts[nominal.is_complete])
    stated, columns = _read_element_columns(spec, schema, parser, row_bases, is_measured=True)
    return nominal, _complete_rows(spec, parser, stated, columns, nominal.recipes, may_be_stored)


def _read_row_bases(schema: TableSchema, parser: ColumnParser) -> NDArray[Any]:
    column = schema.basis_column
    if column is None:
        return np.full(len(schema.table), None)
    parser.mark_consumed(column)
    codes, labels = pd.factorize(column.texts)
    bases = np.array([parse_basis_label(label) for label in labels], dtype=object)[codes]
    is_blank = np.array([label.casefold() in MISSING_TEXT for label in labels], dtype=bool)[codes]
    parser.reject_cells(pd.isna(bases) & ~is_blank, column, "is not a basis; expected wt% or at%.")
    return np.asarray(bases)


def _read_element_columns(
    spec: Spec, schema: TableSchema, parser: ColumnParser, row_bases: NDArray[Any], *, is_measured: bool
) -> tuple[StatedAmounts, list[ColumnSchema]]:
    row_count = len(schema.table)
    shape = (row_count, len(spec.elements))
    stated = StatedAmounts(
        spec.elements,
        np.full(shape, np.nan),
        np.zeros(shape, dtype=bool),
        np.full(row_count, None),
        np.full(row_count, None),
    )
    candidates = [column for column in schema.elements if column.is_measured == is_measured]
    groups = _group_by_basis(spec, schema, candidates)
    used_columns: list[ColumnSchema] = []
    for basis, group in groups.items():
        columns = select_element_columns(spec, parser, group)
        if not columns:
            continue
        unread = pd.isna(stated.bases)
        matrix = read_amount_matrix(spec, parser, columns, unread, basis)
        if not is_measured:
            check_open_amounts(spec, schema.table, columns, matrix)
        used_columns += columns
        rows = matrix.is_balance.any(axis=1) | (matrix.percent > 0).any(axis=1)
        stated = extend_elements(stated, tuple(dict.fromkeys((*stated.elements, *matrix.symbols))))
        cells = np.ix_(rows, [stated.elements.index(symbol) for symbol in matrix.symbols])
        stated.amounts[cells], stated.is_balance[cells] = matrix.percent[rows], matrix.is_balance[rows]
        stated.bases[rows] = basis
        _record_partial_rows(spec, parser, matrix, rows, stated.issues, is_measured)
        if schema.basis_column and len(groups) == 1:
            is_overridable = not any(column.basis for column in candidates)
            _apply_row_bases(
                parser, schema.basis_column, stated.bases, row_bases, is_overridable, is_measured
            )
    return stated, used_columns


def _apply_row_bases(
    parser: ColumnParser,
    column: Column,
    bases: NDArray[Any],
    row_bases: NDArray[Any],
    is_overridable: bool,
    is_measured: bool,
) -> None:
    has_amounts, has_label = pd.notna(bases), pd.notna(row_bases)
    differs = has_amounts & has_label & (bases != row_bases)
    if is_overridable and differs.any():
        parser.reject_rows(has_amounts & ~has_label, column, "the basis is blank; expected wt% or at%.")
        bases[differs] = row_bases[differs]
    elif not is_measured:
        parser.reject_cells(differs, column, "contradicts the basis in the element headers.")


def _group_by_basis(
    spec: Spec, schema: TableSchema, columns: list[ColumnSchema]
) -> dict[Basis, list[ColumnSchema]]:
    """Give every column a basis, and group them, the campaign's first: a sheet may list both."""
    marked = [(c.symbol, c.basis) for c in columns if c.basis and c.unit_text not in TRACE_SCALES]
    bare = [column for column in columns if not column.basis]
    cell_bases = {parse_stated_basis(c.column.joined_text) for c in bare if c.column.has_words} - {None}
    default = schema.basis or Stated[Basis](spec.basis, CAMPAIGN)
    if len({basis.value for _, basis in marked}) == 1:
        marked_basis = marked[0][1]
        is_listed_twice = not {column.symbol for column in bare}.isdisjoint(symbol for symbol, _ in marked)
        if is_listed_twice and marked_basis.value != spec.basis:
            default = Stated(get_other_basis(marked_basis.value), default.origin)
        elif schema.basis is None or schema.basis.origin == "--basis":
            default = Stated(marked_basis.value, "other headers")
    elif len(cell_bases) == 1 and default.origin == CAMPAIGN and (cell_basis := cell_bases.pop()):
        is_plain = (
            re.fullmatch(r"[\d.,]+", text) and text != "0" for c in bare for text in set(c.column.texts)
        )
        default = default if any(is_plain) else Stated(cell_basis, "cells")
    groups: dict[Basis, list[ColumnSchema]] = defaultdict(list)
    for column in columns:
        basis = column.basis or default
        groups[basis.value].append(replace(column, basis=basis))
    if len(groups) < 2:
        return groups
    balance = spec.composition.balance if spec.composition else None
    symbols = {b: {c.symbol for c in group if c.is_confirmed} - {balance} for b, group in groups.items()}
    major, minor = sorted(groups, key=lambda basis: (-len(symbols[basis]), basis != spec.basis))
    if symbols[minor] == symbols[major]:
        return {basis: groups[basis] for basis in (spec.basis, get_other_basis(spec.basis))}
    for column in groups[minor]:
        is_needed = column.unit_text not in TRACE_SCALES or column.symbol in spec.elements
        if is_needed and column.symbol in symbols[minor] - symbols[major]:
            raise DataError(
                f'Column "{column.column.header}" is in {minor}, '
                f'but "{groups[major][0].column.header}" is in '
                f"{major}. Give all elements on one basis."
            )
    return {major: groups[major]}


def _record_partial_rows(
    spec: Spec,
    parser: ColumnParser,
    matrix: AmountMatrix,
    rows: Mask,
    issues: NDArray[Any],
    is_measured: bool,
) -> None:
    """Record why a row with an open balance cannot define a composition by itself."""
    rows = rows & ~is_complete_total(np.nansum(matrix.percent, axis=1))
    balance = spec.composition.balance if spec.composition else None
    additions = set(spec.elements) - {balance}
    main_additions = additions - NONMETALS or additions
    given_count = len(main_additions & matrix.columns.keys())
    # Impurities, or the analysis of a few elements, say nothing about the other alloying additions.
    min_count = max(2, len(main_additions) / 2) if is_measured else 1
    if given_count < min(min_count, len(main_additions)) and balance not in matrix.columns:
        missing = ", ".join(
            symbol for symbol in spec.elements if symbol in main_additions - matrix.columns.keys()
        )
        message = (
            f"the row gives only {', '.join(reversed(matrix.columns))}, "
            f"and no recipe is known for its sample. "
            f"Add columns for {missing}, or a formula, or name a stored sample."
        )
        for row in np.flatnonzero(rows).tolist():
            issues[row] = parser.build_issue(row, next(iter(matrix.columns.values())), message)
    is_unknown = matrix.is_unknown & np.isin(matrix.symbols, spec.elements) & rows[:, None]
    for row, index in zip(*np.nonzero(is_unknown), strict=True):
        column = matrix.columns[matrix.symbols[index]]
        message = f'"{column.texts[row]}" leaves the amount unknown. Give the amount, or 0 if there is none.'
        issues[row] = parser.build_issue(int(row), column, message)


def _complete_rows(
    spec: Spec,
    parser: ColumnParser,
    stated: StatedAmounts,
    columns: list[ColumnSchema],
    nominal: Recipes | None,
    may_be_stored: Mask,
) -> Compositions:
    """Complete each row from the same row's `nominal` composition or, without one, with zeros."""
    if not columns:
        return Compositions(stated, Recipes(stated.elements, np.zeros(stated.amounts.shape), {}), ())
    present = np.array(stated.elements, dtype=object)[((stated.amounts > 0) | stated.is_balance).any(axis=0)]
    undeclared = sorted({*present, *(nominal.present_elements if nominal else ())} - set(spec.elements))
    all_elements = tuple(dict.fromkeys((*spec.elements, *undeclared, *stated.elements)))
    stated = extend_elements(stated, all_elements)
    amounts = np.zeros(stated.amounts.shape)
    element_columns = {schema.symbol: schema.column for schema in reversed(columns)}
    for basis in BASES:
        rows = np.flatnonzero(stated.bases == basis)
        if not len(rows):
            continue
        base = nominal.get_amounts(all_elements)[rows] if nominal else amounts[rows]
        base = convert_basis(base, all_elements, spec.basis, basis)
        stated.issues[rows[base.any(axis=1)]] = None
        merged = overlay_amounts(stated.amounts[rows], stated.is_balance[rows], base)
        for index in np.flatnonzero(
            ~is_complete_total(merged.sum(axis=1)) & ~parser.is_invalid[rows]
        ).tolist():
            row, is_open = int(rows[index]), bool(stated.is_balance[rows[index]].any())
            symbol, message = _describe_sum_error(spec, all_elements, merged[index], is_open)
            # A stored recipe can supply missing elements or replace a stale balance; it cannot lower a sum.
            is_balance_column = np.array(all_elements) == (spec.composition and spec.composition.balance)
            if merged[index, ~is_balance_column].sum() > 100 + SUM_TOLERANCE or base[index].any():
                parser.reject_row(row, element_columns.get(symbol), message)
            elif stated.issues[row] is None:
                stated.issues[row] = parser.build_issue(row, element_columns.get(symbol), message)
        amounts[rows] = convert_basis(normalize_amounts(merged), all_elements, basis, spec.basis)
    is_partial = pd.notna(stated.issues)
    for row in np.flatnonzero(is_partial & ~may_be_stored & ~parser.is_invalid).tolist():
        parser.add_issue(row, stated.issues[row])
    amounts[is_partial | parser.is_invalid] = 0
    element_count = len(spec.elements) + len(undeclared)
    recipes = Recipes(all_elements[:element_count], amounts[:, :element_count], {})
    return Compositions(stated, recipes, tuple(columns))


def _describe_sum_error(
    spec: Spec, elements: tuple[str, ...], amounts: Array, is_open: bool
) -> tuple[str, str]:
    """Blame the amount farthest above its range, if it explains the excess; return its symbol or ""."""
    declared = spec.composition.elements if spec.composition else {}
    excesses = amounts - [declared[symbol].high if symbol in declared else 100 for symbol in elements]
    index, total = int(excesses.argmax()), amounts.sum()
    value = amounts[index]
    if excesses[index] <= 0 or not 100 < total <= 100 + SUM_TOLERANCE + value:
        return (
            "",
            f"the elements sum to {total:.6g}%; expected 100%. Correct an amount, or add the missing one.",
        )
    message = f"{value:g} makes the composition sum {total:.6g}%; expected 100%."
    for shifted in (value / 10, value / 100, value / 1000):
        excess = total - value + shifted - 100
        if shifted <= value - excesses[index] and (excess if is_open else abs(excess)) <= SUM_TOLERANCE:
            return elements[index], f"{message} Was it {shifted:g}?"
    return elements[index], message
