"""`resolve_schema`: from a table's headers and captions to its `TableSchema`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.chemistry.formula import parse_stated_basis
from designloop.errors import DataError
from designloop.outcomes.resistance import RESISTANCE, UndeclaredProperty
from designloop.parsing.captions import find_basis, find_settings
from designloop.parsing.column_matching import Tier, match_fields
from designloop.parsing.element_columns import resolve_element_columns, resolve_table_basis
from designloop.parsing.fields import ReadOptions, Vocabulary, is_element_field
from designloop.parsing.headers import SD_WORDS, normalize_header, parse_element_header, split_header
from designloop.parsing.long_tables import match_long_labels
from designloop.parsing.schema import HEADER, ColumnSchema, Stated, TableSchema
from designloop.parsing.series import match_series
from designloop.parsing.setting_resolution import (
    apply_heading_conditions,
    resolve_caption_values,
    resolve_comment_conditions,
)
from designloop.parsing.summary_rows import drop_summary_rows
from designloop.parsing.table import CaptionKind, Column, Mask, Table
from designloop.parsing.unit_resolution import (
    attach_auxiliary_columns,
    check_comment_units,
    find_basis_column,
    resolve_units,
)
from designloop.readers.cells import convert_to_cell
from designloop.readers.grid import format_row_ranges
from designloop.spec import Spec
from designloop.units import is_convertible, is_same_unit

_LONG_FIELDS = ("property", "value", "unit", "sd")
_BARE_SD_HEADERS = {normalize_header(word) for word in SD_WORDS}
_TEST_TEMPERATURE = re.compile(r"(?i)(?:test|tensile|measur|compress)\D*(?:at|@) ?-?\d+ ?(?:°|K\b|℃)")


def resolve_schema(spec: Spec, table: Table, vocabulary: Vocabulary, options: ReadOptions) -> TableSchema:
    """Collect every statement about every column. Raises `DataError` where two statements disagree."""
    table = drop_summaries(table, vocabulary)
    schemas = _match_columns(spec, table, vocabulary, options)
    named_elements = [schema for schema in schemas if is_element_field(spec, schema.field)]
    schemas = [s for s in schemas if s not in named_elements and (spec.composition or s.field != "formula")]
    elements, basis_column = [], None
    if spec.composition:
        unmatched = _list_unmatched(table, [*schemas, *named_elements])
        basis_column = find_basis_column(unmatched)
        unmatched = [column for column in unmatched if column is not basis_column]
        has_samples = any(schema.field == "sample" for schema in schemas)
        elements = resolve_element_columns(spec, table, named_elements, unmatched, has_samples=has_samples)

    schemas = [_resolve_formula_basis(schema) if schema.field == "formula" else schema for schema in schemas]
    unmatched = [
        column for column in _list_unmatched(table, [*schemas, *elements]) if column is not basis_column
    ]
    schemas, unmapped_rows = _resolve_numeric_columns(spec, table, vocabulary, schemas, unmatched)
    fields = _group_by_field(spec, vocabulary, schemas)
    _check_duplicate_columns([*schemas, *elements])

    has_identity = bool(elements or fields.keys() & {"sample", "formula"})
    excluded = {*options.fixed, *(("sample", "formula") if has_identity else ())}
    excluded |= set() if spec.composition else {"formula"}
    constants = resolve_caption_values(spec, table, vocabulary, fields, excluded)
    comments = _list_unmatched(table, [s for s in (*schemas, *elements) if s.field != "notes"])
    for schema in (*resolve_comment_conditions(spec, fields, comments), *constants):
        fields.setdefault(schema.field, []).append(schema)
    for columns in fields.values():
        columns.sort(key=lambda schema: schema.column.header.startswith("--set"))
    compositions = [*elements, *fields.get("formula", ())]
    basis = resolve_table_basis(
        table, [s for s in compositions if s.column.names and not s.is_measured] or compositions
    )
    if basis is None and (option := options.parse_basis()):
        basis = Stated(option, "--basis")
    resolved = [*elements, *(schema for columns in fields.values() for schema in columns)]
    check_comment_units(spec, comments, schemas if basis or basis_column else resolved, vocabulary.fields)
    return TableSchema(
        table,
        fields,
        tuple(elements),
        basis,
        basis_column if compositions else None,
        _find_output_columns(spec, fields.keys(), _list_unmatched(table, resolved)),
        unmapped_rows,
        remarks=_warn_of_undeclared_temperature(spec, table),
        ignored=(*table.ignored, *_describe_captions(table)),
    )


def drop_summaries(table: Table, vocabulary: Vocabulary) -> Table:
    sample_field = replace(vocabulary.fields["sample"], is_required=False)
    keys = [match.column for match in match_fields([sample_field], table.columns).get("sample", ())]
    elements = [column for column in table.columns if column.names and parse_element_header(column.names[0])]
    formulas = match_fields([replace(vocabulary.fields["formula"], is_required=False)], table.columns)
    if keys:
        return drop_summary_rows(table, keys, are_names=True)
    return drop_summary_rows(table, elements or [match.column for match in formulas.get("formula", ())])


def _list_unmatched(table: Table, schemas: Iterable[ColumnSchema]) -> list[Column]:
    matched = {column for s in schemas for column in (s.column, s.unit_column, s.bound_column)}
    return [column for column in table.columns if column not in matched]


def _match_columns(
    spec: Spec, table: Table, vocabulary: Vocabulary, options: ReadOptions
) -> list[ColumnSchema]:
    matches = match_fields(vocabulary.fields.values(), table.columns)
    if not {"property", "value"} <= matches.keys() | options.fixed.keys():
        declared = spec.properties.keys() | spec.process.keys() | spec.conditions.keys()
        matches = {
            name: columns for name, columns in matches.items() if name not in _LONG_FIELDS or name in declared
        }
    valid = {
        m.column: name for name, columns in matches.items() for m in columns if m.tier != Tier.INVALID_UNIT
    }
    # Between `R_-55` and `R_125`, `R_25` is a point of the curve, even if a fitted property is named R25.
    fitted = {name for name, property_spec in spec.properties.items() if property_spec.curve}
    candidates = [column for column in table.columns if column not in valid or valid[column] in fitted]
    series = match_series(spec, vocabulary, candidates, list(valid.values()))
    series_fields = {schema.field for schema in series if schema.column not in valid}
    series = [schema for schema in series if schema.field in series_fields]
    series_columns = {schema.column for schema in series}
    schemas = [
        ColumnSchema(match.column, name, Stated(match.unit, HEADER) if match.unit else None)
        for name, columns in matches.items()
        for match in columns
        if match.column not in series_columns
    ]
    for name, value in options.fixed.items():
        cells = np.full(len(table), convert_to_cell(value), dtype=object)
        series.append(ColumnSchema(Column(f"--set {name}", (), cells), name))
    return schemas + series


def _resolve_formula_basis(schema: ColumnSchema) -> ColumnSchema:
    column = schema.column
    bases = [(parse_stated_basis(column.header), HEADER)]
    bases += [(find_basis(heading), f'heading "{heading}"') for heading in reversed(column.headings)]
    return replace(schema, basis=next((Stated(basis, origin) for basis, origin in bases if basis), None))


def _resolve_numeric_columns(
    spec: Spec, table: Table, vocabulary: Vocabulary, schemas: list[ColumnSchema], unmatched: list[Column]
) -> tuple[list[ColumnSchema], Mask]:
    """Add SD columns and the labels of a long table; then resolve units and fixed conditions."""
    texts = [schema for schema in schemas if vocabulary.fields[schema.field].unit is None]
    numeric = [schema for schema in schemas if schema not in texts]
    numeric = [
        apply_heading_conditions(spec, s) if s.field.removesuffix("_sd") in spec.properties else s
        for s in numeric
    ]
    sds = _match_bare_sds(spec, table, numeric, unmatched)
    unmatched = [column for column in unmatched if all(column is not sd.column for sd in sds)]
    numeric = attach_auxiliary_columns(table, numeric + sds, vocabulary.fields, unmatched)
    labelled, unmapped_rows = match_long_labels(spec, table, vocabulary, texts + numeric)
    return texts + resolve_units(spec, table, numeric + labelled, vocabulary.fields), unmapped_rows


def _match_bare_sds(
    spec: Spec, table: Table, schemas: list[ColumnSchema], unmatched: list[Column]
) -> list[ColumnSchema]:
    """A column headed only `SD` or `±` belongs to the property on its left."""
    properties = {schema.column: schema for schema in schemas if schema.field in spec.properties}
    sds = []
    for left, column in zip(table.columns, table.columns[1:], strict=False):
        if left in properties and column in unmatched and column.names:
            splits = [
                split for split in split_header(column.names[0]) if split.is_bracketed or not split.unit
            ]
            if split := next((s for s in splits if normalize_header(s.name) in _BARE_SD_HEADERS), None):
                owner, unit = properties[left], Stated(split.unit, HEADER) if split.unit else None
                sds.append(replace(owner, column=column, field=f"{owner.field}_sd", unit=unit))
    return sds


def _group_by_field(
    spec: Spec, vocabulary: Vocabulary, schemas: list[ColumnSchema]
) -> dict[str, list[ColumnSchema]]:
    """Order each field's columns, the campaign's unit first. Those in an unrelated unit become notes."""
    fields: dict[str, list[ColumnSchema]] = defaultdict(list)
    for schema in schemas:
        fields[schema.field].append(schema)
    for name, columns in fields.items():
        unit = vocabulary.fields[name].unit
        if unit is not None and len(columns) > 1 and all(s.rows is None for s in columns):
            reference = unit or columns[0].unit_text
            usable = [
                s
                for s in columns
                if not s.unit or is_convertible(s.unit_text, reference) or name.endswith("_sd")
            ]
            usable = (
                usable if unit else [s for s in usable if not s.unit or is_same_unit(s.unit_text, reference)]
            )
            fields[name] = sorted(
                usable or columns, key=lambda s: not is_same_unit(s.unit_text or reference, reference)
            )
    resistance = spec.properties.get(RESISTANCE)
    if isinstance(resistance, UndeclaredProperty):
        # Undeclared, a resistance is read only as a curve: in ohms, and with its temperatures.
        has_condition_column = not fields.keys().isdisjoint(resistance.conditions)
        fields[RESISTANCE] = [
            schema
            for schema in fields[RESISTANCE]
            if (schema.unit_column or is_convertible(schema.unit_text, resistance.unit))
            and (has_condition_column or schema.conditions)
        ]
    has_values = {name for name, columns in fields.items() if columns}
    # An SD without its property's column is a note.
    orphans = {f"{name}_sd" for name in spec.properties if name not in has_values} - spec.properties.keys()
    return {name: columns for name, columns in fields.items() if name in has_values - orphans}


def _check_duplicate_columns(schemas: list[ColumnSchema]) -> None:
    """Columns with one meaning and one header may fill each other's blanks, but must not disagree."""
    groups = defaultdict(list)
    for schema in schemas:
        if schema.column.names and schema.rows is None:
            is_series = schema.conditions or schema.replicate
            name = "" if is_series else normalize_header(schema.column.names[0])
            basis = schema.basis and schema.basis.value
            groups[schema.field, schema.conditions, schema.replicate, name, schema.unit_text, basis].append(
                schema.column
            )
    for (name, *_), columns in groups.items():
        for first, second in combinations(columns, 2):
            if np.any((first.texts != second.texts) & (first.texts != "") & (second.texts != "")):
                raise DataError(
                    f'Columns "{first.header}" and "{second.header}" both give {name}, and they differ. '
                    f'Rename one, choose one with --column "{name}={second.header}", '
                    f'or head replicates "{name} 1" and "{name} 2".'
                )


def _find_output_columns(
    spec: Spec, matched_fields: Iterable[str], columns: list[Column]
) -> tuple[Column, ...]:
    """A user's own `flag`, `round` or `Al (g)` is a note, so those count only beside our other headers."""
    names = {column: re.sub(r" \([^()]*\)$", "", column.header) for column in columns}
    materials = (*ATOMIC_MASSES, *spec.feedstock)
    outputs = {"on_front", *(name + suffix for name in spec.properties for suffix in ("_pred", "_lo", "_hi"))}
    advice = {"chance", "why", "flag"}
    if not outputs.isdisjoint(names.values()) or advice <= set(names.values()):
        outputs |= {*advice, "round", *(f"{material} (g)" for material in materials)}
    if {"sample", "state", "notes"} <= set(matched_fields):
        outputs.add("round")
    outputs |= {"measure", "cost"} if spec.costs else set()
    return tuple(
        column
        for column, name in names.items()
        if name in outputs
        or column.header in outputs
        or (
            name.rpartition("_")[2] in ("grams", "expected", "charge")
            and name.rpartition("_")[0] in materials
        )
    )


def _warn_of_undeclared_temperature(spec: Spec, table: Table) -> tuple[str, ...]:
    texts = [caption.text for caption in table.captions] + [h for c in table.columns for h in c.headings]
    return tuple(
        f'"{text[:60]}" states a test temperature, but the campaign declares no such condition.'
        for text in dict.fromkeys(texts)
        if _TEST_TEMPERATURE.search(text[:400]) and not find_settings(spec, text)
    )


def _describe_captions(table: Table) -> list[str]:
    captions = [
        caption
        for caption in table.captions
        if caption.kind not in (CaptionKind.SHEET_NAME, CaptionKind.NOTES_SHEET)
    ]
    rows = sorted({caption.row_number for caption in captions} - {0})
    location = format_row_ranges(rows) if rows else "text"
    return [f'{location}: titles or comments, not data ("{captions[0].text[:40]}")'] if captions else []
