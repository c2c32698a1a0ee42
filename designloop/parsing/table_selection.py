"""From a file or a DataFrame to the schemas of the tables to read. Every other sheet is listed as ignored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from designloop.errors import DataError, UnitError
from designloop.outcomes.resistance import drop_undeclared_properties
from designloop.parsing.captions import is_general_statement
from designloop.parsing.column_matching import MissingColumnError
from designloop.parsing.fields import ReadOptions, Vocabulary, build_vocabulary, list_flag_names
from designloop.parsing.header_rows import build_frame_table, get_row_texts
from designloop.parsing.instruments import map_instrument_grid
from designloop.parsing.resolver import resolve_schema
from designloop.parsing.schema import TableSchema
from designloop.parsing.segmentation import split_tables
from designloop.parsing.table import Caption, CaptionKind, Table
from designloop.readers.grid import Grid
from designloop.readers.registry import read_file
from designloop.spec import Spec

MAX_VALUE_LENGTH = 30
MAX_NOTES_ROWS = 100
_RUN_SHEET_OUTPUTS = ("weighing", "read me")
_SHEET_REMEDY = " To read one sheet only, pass --sheet."

type Source = Path | str | pd.DataFrame


@dataclass(frozen=True)
class Selection:
    """The tables to read from one source, and the messages about its other parts."""

    content: bytes | None
    schemas: list[TableSchema]
    remarks: list[str]
    ignored: list[str]


def get_source_name(source: Source) -> str | None:
    """Return the file's name; None for a DataFrame and for standard input."""
    return None if isinstance(source, pd.DataFrame) or str(source) == "-" else Path(source).name


@contextmanager
def prefix_errors(location: str | None, remedy: str = "") -> Iterator[None]:
    """Put `location`, a file or a sheet, before the message of each error."""
    try:
        yield
    except (DataError, UnitError) as error:
        raise type(error)(f"{location}: {error}{remedy}" if location else str(error)) from None


def load_cells(source: Source, options: ReadOptions) -> tuple[bytes | None, list[Grid] | pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        return None, source
    return read_file(Path(source), options.sheet, options.encoding)


def find_tables(cells: list[Grid] | pd.DataFrame, vocabulary: Vocabulary) -> tuple[list[Table], list[str]]:
    """Return all tables, and the sheets that have none, each with the reason."""
    if isinstance(cells, pd.DataFrame):
        return [build_frame_table(cells)], []
    tables, ignored = [], []
    notes: list[Caption] = []
    if any(
        str(cell).startswith("Run sheet for ") for g in cells if g.name == "read me" for cell in g.cells.flat
    ):
        ignored = [f'sheet "{g.name}": written by designloop' for g in cells if g.name in _RUN_SHEET_OUTPUTS]
        cells = [grid for grid in cells if grid.name not in _RUN_SHEET_OUTPUTS]
    for grid in cells:
        with prefix_errors(f'sheet "{grid.name}"' if len(cells) > 1 else None, _SHEET_REMEDY):
            sheet_tables = split_tables(grid, vocabulary)
        tables += sheet_tables
        if grid.is_hidden or (not sheet_tables and (grid.cells != "").any()):
            ignored.append(f'sheet "{grid.name}": {"hidden" if grid.is_hidden else "no known header"}')
        if not sheet_tables and len(grid.cells) <= MAX_NOTES_ROWS:
            notes += _find_general_statements(grid)
    return [replace(table, captions=(*notes, *table.captions)) for table in tables], ignored


def _find_general_statements(grid: Grid) -> Iterator[Caption]:
    """Yield the lines of a sheet without a table that describe the workbook: `All compositions in at%`."""
    for index, row_number in enumerate(grid.row_numbers.tolist()):
        texts = tuple(filter(None, get_row_texts(grid, index)))
        if is_general_statement(" ".join(texts)):
            yield Caption(CaptionKind.NOTES_SHEET, texts, row_number)


def select_tables(spec: Spec, source: Source, options: ReadOptions) -> Selection:
    content, cells = load_cells(source, options)
    grids = cells if isinstance(cells, list) else []
    if grids and grids[0].channels:
        grids[0], options = map_instrument_grid(spec, grids[0], options)
    vocabulary = build_vocabulary(spec, options)
    tables, ignored = find_tables(cells, vocabulary)
    remarks = [remark for grid in grids for remark in grid.remarks]
    if not tables:
        raise DataError(
            f"No row has headers such as {format_example_headers(spec)}. Use such headers, "
            f"or map the table's "
            "own under [columns] in the campaign file."
        )
    if len(tables) == 1:
        return Selection(content, [resolve_schema(spec, tables[0], vocabulary, options)], remarks, ignored)
    schemas, skipped = _resolve_tables(spec, tables, vocabulary, options)
    return Selection(content, schemas, remarks, ignored + skipped)


def _resolve_tables(
    spec: Spec, tables: list[Table], vocabulary: Vocabulary, options: ReadOptions
) -> tuple[list[TableSchema], list[str]]:
    """Read the tables with results and, where those name samples without recipes, the tables of recipes."""
    schemas, reasons, missing_columns = [], {}, []
    for index, table in enumerate(tables):
        try:
            with prefix_errors(describe_table(table), _SHEET_REMEDY if table.sheet else ""):
                schemas.append((index, resolve_schema(spec, table, vocabulary, options)))
        except MissingColumnError as error:
            missing_columns.append(error)
            reasons[index] = "no column that --column names"
    if not schemas:
        raise missing_columns[0]
    schemas = [
        (i, _identify_samples(spec, s, tables[i], [s for _, s in schemas], options)) for i, s in schemas
    ]
    identified = [(i, s) for i, s in schemas if len(s.table) and (has_samples(s) or has_recipes(spec, s))]
    selected = [(i, s) for i, s in identified if has_results(spec, s) and _has_content(spec, s)]
    if not selected or not all(_has_complete_recipes(spec, schema) for _, schema in selected):
        needs_names = bool(selected)
        selected += [
            (i, s)
            for i, s in identified
            if i not in dict(selected) and has_recipes(spec, s) and (has_samples(s) or not needs_names)
        ]
    selected = sorted(selected or identified[:1] or schemas[:1], key=lambda pair: pair[0])
    for index, schema in schemas:
        if index not in dict(selected):
            headers = ", ".join(column.header for column in schema.table.columns[:12])
            subject = "results under a known header" if index in dict(identified) else "samples or recipes"
            reasons[index] = f"no {subject} (headers: {headers}); see --column and --sheet"
    used_sheets = {schema.table.sheet for _, schema in selected}
    skipped: dict[str, str] = {}
    for index, reason in sorted(reasons.items()):
        table = tables[index]
        skipped.setdefault(describe_table(table, with_row=table.sheet in used_sheets), reason)
    return [schema for _, schema in selected], [
        f"{location}: {reason}" for location, reason in skipped.items()
    ]


def _identify_samples(
    spec: Spec, schema: TableSchema, table: Table, schemas: list[TableSchema], options: ReadOptions
) -> TableSchema:
    """Find a missing sample column by its cells, which are names that other tables' samples have."""
    if has_samples(schema) or not has_results(spec, schema):
        return schema
    names = {text for other in schemas for s in other.get_columns("sample") for text in s.column.texts}
    for column in schema.table.columns:
        texts = set(column.texts) - {""}
        if column.has_words and 2 * len(texts & names) > len(texts):
            options = replace(options, columns={**options.columns, "sample": column.header})
            return resolve_schema(spec, table, build_vocabulary(spec, options), options)
    return schema


def _has_content(spec: Spec, schema: TableSchema) -> bool:
    """Exclude a template without results, and a glossary whose text stands under the results' names."""
    names = (*spec.properties, *list_flag_names(spec), "state")
    columns = [
        *(c for name in names for c in schema.get_columns(name)),
        *(e for e in schema.elements if e.is_measured),
    ]
    return any(0 < len(text) < MAX_VALUE_LENGTH for c in columns for text in c.column.texts)


def describe_table(table: Table, *, with_row: bool = False) -> str:
    parts = [f'sheet "{table.sheet}"'] if table.sheet else []
    if with_row or not parts:
        parts.append(f"table from row {table.row_numbers[0]}" if len(table) else "empty table")
    return ", ".join(parts)


def has_samples(schema: TableSchema) -> bool:
    return "sample" in schema.fields or "heat" in schema.fields


def has_recipes(spec: Spec, schema: TableSchema) -> bool:
    return bool(schema.elements) or not schema.fields.keys().isdisjoint(("formula", *spec.process))


def _has_complete_recipes(spec: Spec, schema: TableSchema) -> bool:
    has_composition = "formula" in schema.fields or any(not column.is_measured for column in schema.elements)
    return has_composition if spec.composition else has_recipes(spec, schema)


def has_results(spec: Spec, schema: TableSchema) -> bool:
    """Return whether a table reports on its samples: readings, an analysis or a state."""
    names = (*spec.properties, *list_flag_names(spec), "state")
    has_analysis = any(column.is_measured for column in schema.elements)
    return schema.is_long or has_analysis or not schema.fields.keys().isdisjoint(names)


def format_example_headers(spec: Spec) -> str:
    properties = list(drop_undeclared_properties(spec).properties)
    return ", ".join(["sample", *spec.elements[:3], *list(spec.process)[:2], *properties[:4]])
