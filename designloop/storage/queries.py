"""Read-only SQL: user statements and saved queries."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import duckdb
import pandas as pd

from designloop.errors import StoreError, suggest_name
from designloop.storage.database import Connection

type Parameters = Mapping[str, Any] | Sequence[Any] | None
# Checked only for a clear message; the connection enforces read-only access. A PIVOT is a MULTI statement.
_READ_STATEMENTS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN, duckdb.StatementType.MULTI)
VIEWS_QUERY = """
SELECT v.view_name AS name, v.comment AS holds,
    string_agg(c.column_name, ', ' ORDER BY c.column_index) AS columns
FROM duckdb_views() v JOIN duckdb_columns() c ON c.table_oid = v.view_oid
WHERE v.schema_name = 'main' AND NOT v.internal
GROUP BY v.view_name, v.comment ORDER BY v.view_name
"""
COLUMNS_QUERY = """
SELECT column_name AS column, data_type AS type, comment AS holds FROM duckdb_columns()
WHERE schema_name = 'main' AND NOT internal AND lower(table_name) = lower($view) ORDER BY column_index
"""


def load_builtin_queries() -> dict[str, str]:
    return {
        script.name.removesuffix(".sql"): script.read_text(encoding="utf-8")
        for script in (files("designloop.sqlfiles") / "queries").iterdir()
        if script.name.endswith(".sql")
    }


def run_query(db: Connection, text: str, parameters: Parameters, defaults: Mapping[str, Any]) -> pd.DataFrame:
    """Return the result of the last statement. `defaults` supply the named parameters that are missing."""
    try:
        statements = db.extract_statements(text)
        if not statements:
            raise StoreError("The query contains no statement.")
        if any(statement.type not in _READ_STATEMENTS for statement in statements):
            raise StoreError("SQL is read-only. To change data, use ingest, cancel, exclude or undo.")
        return db.execute(text, _bind_parameters(statements[-1].named_parameters, parameters, defaults)).df()
    except duckdb.PermissionException:
        raise StoreError(
            "SQL can access the store and no other file. Use ingest, export or --format csv."
        ) from None
    except duckdb.ParserException as error:
        raise StoreError(
            f'The query failed. {error}\nPut As, In, At and names with spaces in double quotes: "As".'
        ) from None
    except duckdb.Error as error:
        raise StoreError(f"The query failed. {error}") from None


def _bind_parameters(expected_names: set[str], parameters: Parameters, defaults: Mapping[str, Any]) -> Any:
    if parameters is not None and not isinstance(parameters, Mapping):
        return [_convert_to_builtin(value) for value in parameters]
    values = dict(parameters or {})
    for name in values.keys() - expected_names:
        raise StoreError(f"The query has no parameter ${name}. {suggest_name(name, expected_names)}")
    values = {**defaults, **values}
    for name in expected_names - values.keys():
        raise StoreError(f"The query needs a value for ${name}. Give it with --param {name}=VALUE.")
    return {name: _convert_to_builtin(values[name]) for name in expected_names}


def _convert_to_builtin(value: Any) -> Any:
    """DuckDB rejects numpy scalars as parameters."""
    return value.tolist() if hasattr(value, "tolist") else value
