"""Whether a column such as `Fe`, `Tc` or `No`, which the campaign does not declare, is an element."""

import numpy as np

from designloop.chemistry.elements import ATOMIC_NUMBERS
from designloop.chemistry.formula import SUM_TOLERANCE
from designloop.parsing.amounts import read_amount_column
from designloop.parsing.column_parser import ColumnParser
from designloop.parsing.headers import parse_amount_scale, parse_element_header
from designloop.parsing.schema import ColumnSchema
from designloop.parsing.table import Mask, Table
from designloop.records import Array
from designloop.spec import Spec

# More often a temperature, a roughness or a row number than a constituent.
_IMPROBABLE = {*"Tc Tm Pm Po Rn Fr Ra Ac Pa Ar He Ne Kr Xe F I K".split()}  # noqa: SIM905
_IMPROBABLE |= {symbol for symbol, number in ATOMIC_NUMBERS.items() if number > ATOMIC_NUMBERS["Pu"]}
# Elements only when adjacent to other element columns.
_AMBIGUOUS = {"As", "Re", "Ta", "Tb", "Br", "Cs", "Pr", "Ce", "Er"}
# Above `MAX_TRACE_PERCENT`, these are a hardness, a count and the austenite start temperature.
_TRACE_ONLY = {"H", "N", "As"}
MAX_TRACE_PERCENT = 2.0


def select_element_columns(
    spec: Spec, parser: ColumnParser, schemas: list[ColumnSchema]
) -> list[ColumnSchema]:
    """Return the confirmed columns, and those others that bring the rows closer to a sum of 100."""
    if all(schema.is_confirmed for schema in schemas):
        return schemas
    table = parser.table
    trial_parser = ColumnParser(table, [schema.column for schema in schemas])
    all_rows = np.ones(len(table), dtype=bool)
    columns = [read_amount_column(trial_parser, schema, all_rows, None) for schema in schemas]
    percent = np.nan_to_num(np.column_stack([column.percent for column in columns]))
    is_open = np.any([column.is_balance for column in columns], axis=0)
    if balance := spec.composition.balance if spec.composition else None:
        stated = [c.percent for c, schema in zip(columns, schemas, strict=True) if schema.symbol == balance]
        is_open |= np.isnan(stated[0]) if stated else True
    is_probable = [
        schema.is_confirmed or column.is_balance.any() or _is_probable(table, schema, schemas, column.percent)
        for schema, column in zip(schemas, columns, strict=True)
    ]
    is_selected = np.array(is_probable)
    unconfirmed = [index for index, schema in enumerate(schemas) if not schema.is_confirmed]
    # Coordinate descent on the rows' distance from a whole; two passes, largest column first.
    for index in sorted(unconfirmed, key=lambda index: -percent[:, index].sum()) * 2:
        is_selected[index] = False
        totals = percent @ is_selected
        change = _measure_sum_error(totals + percent[:, index], is_open) - _measure_sum_error(totals, is_open)
        majority = np.count_nonzero(percent[:, index]) / 2
        is_selected[index] = (
            (change > 0).sum() <= majority if is_probable[index] else (change < 0).sum() > majority
        )
    # With an open balance the rows sum to 100 either way, so the decision is reported.
    for index in unconfirmed if is_open.any() else ():
        header, symbol = schemas[index].column.header, schemas[index].symbol
        if not percent[:, index].any():
            continue
        if is_selected[index] and not _is_distinctive(symbol):
            parser.remarks.append(f'"{header}" is read as an element. If it is not one, rename the column.')
        elif not is_selected[index] and symbol not in _IMPROBABLE:
            parser.remarks.append(
                f'"{header}" is not read as an element. If it is one, write "{symbol} ({spec.basis})".'
            )
    return [schema for schema, selected in zip(schemas, is_selected, strict=True) if selected]


def _measure_sum_error(totals: Array, is_open: Mask) -> Array:
    """Return each row's distance from a sum of 100 (or of 1), beyond the tolerance."""
    closed_error = np.minimum(np.abs(totals - 100), 100 * np.abs(totals - 1))
    error = np.where(is_open, totals - 100, closed_error)
    return np.maximum(error - SUM_TOLERANCE, 0).round(9)


def _is_probable(table: Table, schema: ColumnSchema, schemas: list[ColumnSchema], percent: Array) -> bool:
    """Judge a column by its content, its symbol, its letter case and its neighbours."""
    symbol, others = schema.symbol, [other for other in schemas if other is not schema]
    if np.isnan(percent).all():
        if schema.column.joined_text.strip():
            return False
    elif symbol in _TRACE_ONLY and np.nanmedian(np.abs(percent)) >= MAX_TRACE_PERCENT:
        return False
    spelling = _get_spelling(schema)
    has_consistent_case = spelling == symbol or any(
        _get_spelling(other) != other.symbol and _get_spelling(other).islower() == spelling.islower()
        for other in [other for other in others if other.is_confirmed] or others
    )
    indices = {column: index for index, column in enumerate(table.columns)}
    offsets = {indices[other.column] - indices[schema.column] for other in others if other.column in indices}
    if not has_consistent_case or symbol in _IMPROBABLE:
        return has_consistent_case and symbol == "Tm" and {-1, 1} <= offsets
    has_scale = schema.unit is not None and schema.unit_text != "%"
    has_scale |= bool(parse_amount_scale(schema.column.joined_text))
    return bool(offsets & {-1, 1}) or has_scale or _is_distinctive(symbol)


def _is_distinctive(symbol: str) -> bool:
    """Most single letters also denote a physical quantity."""
    return (len(symbol) > 1 or symbol == "O") and symbol not in _AMBIGUOUS


def _get_spelling(schema: ColumnSchema) -> str:
    header = parse_element_header(schema.column.names[0]) if schema.column.names else None
    return header.spelling if header else schema.symbol
