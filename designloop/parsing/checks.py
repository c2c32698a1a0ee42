"""The `state` column, and the campaign's `checks` and `failed_when`, applied to incoming rows."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.parsing.column_parser import ColumnParser, parse_boolean
from designloop.parsing.fields import list_flag_names
from designloop.parsing.headers import normalize_header
from designloop.parsing.readings import Tests
from designloop.parsing.schema import ColumnSchema, TableSchema
from designloop.parsing.table import Mask
from designloop.records import Columns, Recipes, Scope, take_rows
from designloop.spec import Expression, Spec

_STATES: dict[str, str | None] = {
    **dict.fromkeys(("failed", "fail", "failure"), "failed"),
    **dict.fromkeys(("cancelled", "canceled", "lost"), "cancelled"),
    "pending": "pending",
    **dict.fromkeys(("measured", "unmeasured", "ok", "done", "made")),
}


def read_states(spec: Spec, schema: TableSchema, parser: ColumnParser) -> NDArray[Any] | None:
    """Return each row's state or None; None as a whole if a `State` column means something else."""
    columns = schema.get_columns("state")
    if not columns:
        return None
    texts = parser.read_texts(columns, list(_STATES))
    is_known = np.array([text in _STATES for text in texts], dtype=bool)
    is_unknown = pd.notna(texts) & ~is_known
    # To a metallurgist, "State" may as well be as-cast or annealed.
    is_explicit = "state" in spec.columns or columns[0].column.header in ("state", "--set state")
    if is_unknown.any() and not is_known.any() and not is_explicit:
        return None
    parser.reject_cells(
        is_unknown, columns[0].column, "is not a state; expected failed, cancelled, pending or a blank."
    )
    return np.array([_STATES.get(text) for text in texts], dtype=object)


def read_flags(spec: Spec, schema: TableSchema, parser: ColumnParser) -> Columns:
    """Return the columns that only `failed_when` names, such as `Cracked`. Yes is 1 and no is 0."""
    flags: Columns = {}
    for name in list_flag_names(spec):
        columns = schema.get_columns(name) or _select_long_rows(schema, name)
        if spec.failed_when and _is_compared_with_text(spec.failed_when, name):
            flags[name] = parser.read_texts(columns, _list_text_constants(spec.failed_when))
            continue
        values = flags[name] = np.full(len(schema.table), np.nan)
        for column in columns:
            rows = np.isnan(values)
            values[rows] = parser.read_numbers(column, "", rows, parse_word=parse_boolean).values[rows]
    return flags


def _select_long_rows(schema: TableSchema, name: str) -> list[ColumnSchema]:
    """In a long table, return the value column restricted to the rows whose property is `name`."""
    if not schema.is_long:
        return []
    labels, values = schema.get_columns("property")[0].column, schema.get_columns("value")[0].column
    is_flag = [normalize_header(label) == normalize_header(name) for label in labels.texts]
    return [ColumnSchema(replace(values, cells=np.where(is_flag, values.texts, "")), name)]


def _list_text_constants(expression: Expression) -> list[str]:
    constants = (node.value for node in ast.walk(expression.tree) if isinstance(node, ast.Constant))
    return list(dict.fromkeys(value for value in constants if isinstance(value, str)))


def _is_compared_with_text(expression: Expression, name: str) -> bool:
    for node in ast.walk(expression.tree):
        operands = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        has_name = any(isinstance(operand, ast.Name) and operand.id == name for operand in operands)
        if has_name and any(isinstance(o, ast.Constant) and isinstance(o.value, str) for o in operands):
            return True
    return False


def apply_checks(
    spec: Spec,
    parser: ColumnParser,
    tests: Tests,
    recipes: Recipes,
    flags: Columns,
    names: NDArray[Any] | None,
) -> Mask:
    """Reject the rows that fail a check, and return those for which `failed_when` holds.

    `names` holds the sample names of a long table, where the readings of one test span several rows.
    """
    is_failed = np.zeros(len(parser.table), dtype=bool)
    if not spec.checks and not spec.failed_when:
        return is_failed
    recipes, values = recipes.take(tests.rows), tests.pivot_values()
    if names is not None and values:
        samples = [name or key for name, key in zip(names[tests.rows], recipes.compute_keys(), strict=True)]
        keys = [pd.factorize(pd.Series(samples))[0], *tests.conditions.values()]
        means = pd.DataFrame(values).groupby(keys, dropna=False).transform("mean")
        values = {name: means[name].to_numpy() for name in values}
    scope = Scope(spec, recipes, take_rows(flags, tests.rows) | tests.conditions | values)
    for check in spec.checks:
        for test in np.flatnonzero(scope.evaluate(check) == 0).tolist():
            operands = ", ".join(f"{name} = {_format_value(scope(name)[test])}" for name in check.names)
            parser.reject_row(int(tests.rows[test]), None, f'it fails the check "{check}" ({operands}).')
    if spec.failed_when:
        is_failed[tests.rows[scope.evaluate(spec.failed_when) == 1]] = True
    return is_failed


def _format_value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
