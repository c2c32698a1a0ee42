"""The formula column: the composition of rows without amounts, and the base of rows with only some."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import ATOMIC_MASSES, Basis, convert_basis
from designloop.chemistry.formula import Formula, parse_formula
from designloop.errors import DataError
from designloop.parsing.basis import choose_formula_basis
from designloop.parsing.column_parser import ColumnParser
from designloop.parsing.refinement import BASES, extend_elements, is_complete_total, overlay_amounts
from designloop.parsing.schema import ColumnSchema, TableSchema
from designloop.parsing.table import Column, Mask
from designloop.records import Array
from designloop.records.entries import StatedAmounts
from designloop.spec import Spec

# A formula is a rounded designation: Al = 6.2 agrees with Ti-6Al-4V.
ABSOLUTE_AGREEMENT = 0.5
RELATIVE_AGREEMENT = 0.2


def merge_formulas(
    spec: Spec, schema: TableSchema, parser: ColumnParser, stated: StatedAmounts, row_bases: NDArray[Any]
) -> StatedAmounts | None:
    """Complete `stated` from the formula column; None if that column holds names and not formulas.

    Element columns take precedence where they give every element of the formula.
    """
    columns = schema.get_columns("formula")
    column, has_amounts = columns[0].column, pd.notna(stated.bases)
    texts = parser.read_texts(columns)
    texts[has_amounts & ~_find_incomplete_rows(stated, "\n".join(c.column.joined_text for c in columns))] = (
        None
    )
    codes, distinct = pd.factorize(texts)
    results = [_parse_text(spec, text, columns[0]) for text in distinct]
    formulas = {code: result for code, result in enumerate(results) if isinstance(result, Formula)}
    is_parsed = np.isin(codes, list(formulas))
    is_explicit = column.header in ("formula", "--set formula") or "formula" in spec.columns
    if not (is_explicit or is_parsed.any()):
        return None
    for row in np.flatnonzero((codes >= 0) & ~is_parsed & ~has_amounts).tolist():
        if is_explicit or (is_parsed & ~has_amounts).any():
            parser.reject_row(row, column, str(results[codes[row]]))
    if not formulas:
        return stated

    elements = tuple(dict.fromkeys((*stated.elements, *(s for f in formulas.values() for s in f.amounts))))
    stated = extend_elements(stated, elements)
    by_code = np.zeros((len(distinct) + 1, len(elements)))
    for code, formula in formulas.items():
        by_code[code, list(map(elements.index, formula.amounts))] = list(formula.amounts.values())
    written = by_code[codes]
    has_gaps = ((written > 0) & np.isnan(stated.amounts) & ~stated.is_balance).any(axis=1)
    is_used = is_parsed & (has_gaps | ~has_amounts | pd.notna(stated.issues))
    bases = _resolve_bases(
        spec, schema, parser, formulas, np.where(is_used, codes, -1), elements, written, row_bases
    )

    alone = is_used & ~has_amounts
    is_defined = (written > 0) | np.isin(elements, spec.elements)
    stated.amounts[alone] = np.where(is_defined, written, np.nan)[alone]
    stated.bases[alone], stated.issues[alone] = bases[alone], None
    for source in BASES:
        for target in BASES:
            rows = np.flatnonzero(is_used & has_amounts & (bases == source) & (stated.bases == target))
            _overlay_rows(
                parser, column, stated, rows, convert_basis(written[rows], elements, source, target)
            )
    return replace(stated, elements=elements)


def _find_incomplete_rows(stated: StatedAmounts, formula_text: str) -> Mask:
    """Return the rows that lack an element of some formula; this spares parsing the others."""
    symbols = {symbol.title() for symbol in re.findall(r"[A-Z][a-z]?|(?<=\d)[A-Za-z]{2}", formula_text)}
    symbols &= ATOMIC_MASSES.keys()
    is_missing = np.isnan(stated.amounts) & ~stated.is_balance & np.isin(stated.elements, list(symbols))
    is_closed = is_complete_total(np.nansum(stated.amounts, axis=1))
    lacks_column = not symbols.issubset(stated.elements)
    return np.asarray(~is_closed & (is_missing.any(axis=1) | lacks_column | pd.notna(stated.issues)))


def _parse_text(spec: Spec, text: str, schema: ColumnSchema) -> Formula | DataError:
    try:
        formula = parse_formula(text)
    except DataError as error:
        return error
    # Among aluminium alloys by weight, AlMg3 is the EN designation of Al-3Mg, and not 75 at% magnesium.
    base = spec.composition.balance if spec.composition and spec.basis == "wt%" and not schema.basis else None
    if base in ("Al", "Cu", "Mg", "Zn") and re.fullmatch(rf"{base} ?[A-Z][a-z]?\d[A-Za-z\d.,]*", text):
        return DataError(f'"{text}" looks like a trade name. Write it like Ti-6Al-4V, or add "at%" to it.')
    return formula


def _resolve_bases(
    spec: Spec,
    schema: TableSchema,
    parser: ColumnParser,
    formulas: dict[int, Formula],
    codes: NDArray[np.intp],
    elements: tuple[str, ...],
    written: Array,
    row_bases: NDArray[Any],
) -> NDArray[Any]:
    """Return each row's basis: from its cell, a basis column, the header, a caption, or the notation."""
    column_schema = schema.get_columns("formula")[0]
    column, header_basis = column_schema.column, column_schema.basis

    def select_rows(attribute: str) -> Mask:
        return np.isin(codes, [code for code, formula in formulas.items() if getattr(formula, attribute)])

    customary = np.array(
        [formulas[code].basis if code >= 0 else None for code in codes.tolist()], dtype=object
    )
    is_stated, is_percent = select_rows("is_basis_stated"), select_rows("is_percent")
    default: Basis | None = (
        header_basis.value if header_basis else schema.basis.value if schema.basis else None
    )
    declared = np.where(pd.notna(row_bases), row_bases, np.array(default, dtype=object))
    is_direct = pd.notna(row_bases) | (header_basis is not None and header_basis.origin == "header")
    parser.reject_cells(
        is_stated & is_direct & (customary != declared), column, "contradicts its column's basis."
    )
    # Ratios such as CoCrNi are atomic, whatever a title says about percentages.
    bases = np.where(is_stated | ~(is_percent | is_direct), customary, declared)
    for basis in BASES:
        rows = np.flatnonzero(pd.isna(bases) & (customary == basis))
        if len(rows):
            bases[rows] = choose_formula_basis(spec, elements, written[rows], basis, column.texts[rows[0]])
    return bases


def _overlay_rows(
    parser: ColumnParser, column: Column, stated: StatedAmounts, rows: NDArray[np.intp], base: Array
) -> None:
    amounts = stated.amounts[rows]
    tolerance = np.minimum(ABSOLUTE_AGREEMENT, RELATIVE_AGREEMENT * base)
    disagrees = (base > 0) & (np.abs(amounts - base) > tolerance)
    for index in np.flatnonzero(disagrees.any(axis=1)).tolist():
        element = int(disagrees[index].argmax())
        symbol, row = stated.elements[element], int(rows[index])
        parser.reject_row(
            row,
            column,
            f'the formula "{column.texts[row][:40]}" has {base[index, element]:.4g} {symbol}, '
            f"but its column has "
            f"{amounts[index, element]:.4g}. Correct one of them, or give every element a column.",
        )
    merged = overlay_amounts(amounts, stated.is_balance[rows] & (base > 0), base)
    stated.amounts[rows] = np.where(merged > 0, merged, amounts)
    stated.is_balance[rows], stated.issues[rows] = False, None
