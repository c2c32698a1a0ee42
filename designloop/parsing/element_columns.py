"""Resolution of element columns: symbol, nominal or analysed, scale and basis."""

import re
from collections.abc import Sequence
from dataclasses import replace

from designloop.chemistry.elements import Basis
from designloop.chemistry.formula import parse_stated_basis
from designloop.errors import DataError
from designloop.parsing.captions import (
    find_amount_scales,
    find_basis,
    is_partial_section,
    list_statement_captions,
)
from designloop.parsing.glossary import translate_terms
from designloop.parsing.headers import ANALYSIS_WORDS, ElementHeader, parse_amount_scale, parse_element_header
from designloop.parsing.schema import HEADER, UNITS_ROW, ColumnSchema, Stated, build_conflict_error
from designloop.parsing.table import CaptionKind, Column, Table
from designloop.parsing.unit_resolution import UNIT_WORD, check_units_row, list_labels
from designloop.spec import Spec

TRACE_SCALES = ("ppm", "ppb")
NONMETALS = frozenset({"H", "B", "C", "N", "O", "P", "S"})
_MASS_HEADING = re.compile(r"(?:^|[(\[]|, |in )(?:[mk]?g|grams?)(?:[)\]]|$)")
_ANALYSIS_TITLE = re.compile(
    r"\b(?:ed[sx]|wds|epma|icp|oes|xrf|(?:measured|analy[sz]ed|actual) composition|chemical analys[ie]s)",
    re.IGNORECASE,
)


def resolve_element_columns(
    spec: Spec, table: Table, named: Sequence[ColumnSchema], unmatched: Sequence[Column], *, has_samples: bool
) -> list[ColumnSchema]:
    """Return the element columns: those `named` by the user, and those recognised among `unmatched`."""
    headers: list[tuple[Column, ElementHeader]] = []
    for schema in named:
        text = schema.column.names[0] if schema.column.names else ""
        basis, scale = parse_stated_basis(text), parse_amount_scale(text)
        headers.append(
            (schema.column, ElementHeader(schema.symbol, schema.symbol, basis, scale, schema.is_measured))
        )
    named_keys = {(header.symbol, header.is_measured) for _, header in headers}
    for column in unmatched:
        header = _parse_column_header(column)
        if header and ((header.symbol, header.is_measured) not in named_keys or header.basis):
            headers.append((column, header))
    # Beside `N`, a column `n` is a count.
    exact_keys = {(h.symbol, h.is_measured) for _, h in headers if h.spelling == h.symbol}
    headers = [
        (c, h) for c, h in headers if h.spelling == h.symbol or (h.symbol, h.is_measured) not in exact_keys
    ]
    titles = " ".join(
        c.text for c in table.captions if c.kind not in (CaptionKind.SECTION, CaptionKind.FOOTNOTE)
    )
    is_analysis = has_samples and bool(_ANALYSIS_TITLE.search(titles)) and "nominal" not in titles.lower()
    is_analysis &= not any(header.is_measured for _, header in headers)
    schemas = [_build_schema(column, header, is_analysis) for column, header in headers]
    for heading in dict.fromkeys(text for schema in schemas for text in reversed(schema.column.headings)):
        schemas = _apply_heading(schemas, heading)
    for caption in list_statement_captions(table):
        schemas = _apply_caption_scales(spec, schemas, caption.text, caption.location)
    schemas = _attach_unit_columns(table, schemas, unmatched)
    alloying_metals = set(spec.elements) - NONMETALS
    check_units_row(table, [s for s in schemas if s.unit or s.symbol not in alloying_metals], lambda _: "%")
    named_columns = {schema.column for schema in named}
    return [replace(s, is_confirmed=s.column in named_columns or _is_confirmed(spec, s)) for s in schemas]


def _attach_unit_columns(
    table: Table, schemas: list[ColumnSchema], unmatched: Sequence[Column]
) -> list[ColumnSchema]:
    """Attach a column such as `O unit`, which holds ppm or % for each row."""
    has_unscaled = any(schema.unit is None for schema in schemas)
    for column in unmatched if has_unscaled else ():
        name, is_unit_header = UNIT_WORD.subn("", column.header)
        labels = list_labels(column) if is_unit_header else set()
        owner, index = parse_element_header(name), table.columns.index(column)
        is_after_element = any(schema.column is table.columns[index - 1] for schema in schemas)
        if owner and labels:
            field = owner.symbol + "_measured" * owner.is_measured
            schemas = [replace(s, unit_column=column) if s.field == field else s for s in schemas]
        elif not name.strip() and "ppm" in labels and is_after_element:
            raise DataError(f'Column "{column.header}" names no element. Head it like "O unit".')
    return schemas


def _is_confirmed(spec: Spec, schema: ColumnSchema) -> bool:
    # A heading without merged cells also extends over the unrelated columns to its right.
    has_stated_basis = schema.basis is not None and schema.basis.origin in (HEADER, UNITS_ROW)
    has_stated_scale = schema.unit is not None and schema.unit.origin in (HEADER, UNITS_ROW)
    return (
        schema.symbol in spec.elements
        or schema.unit_column is not None
        or has_stated_basis
        or (has_stated_scale and schema.unit_text in TRACE_SCALES)
    )


def _parse_column_header(column: Column) -> ElementHeader | None:
    headers = (parse_element_header(name) for name in column.names)
    if (header := next(filter(None, headers), None)) is None:
        return None
    if column.unit_label and not (
        parse_amount_scale(column.unit_label) or parse_stated_basis(column.unit_label)
    ):
        return None
    for heading in column.headings:
        if not header.scale and _MASS_HEADING.search(heading):
            return None
        words = set(re.findall(r"[a-z]+", translate_terms(heading).lower()))
        if words & ANALYSIS_WORDS and words.isdisjoint(("nominal", "properties", "temperatures")):
            header = header._replace(is_measured=True)
    return header


def _build_schema(column: Column, header: ElementHeader, is_analysis: bool) -> ColumnSchema:
    scale = Stated(header.scale, HEADER) if header.scale else None
    basis = Stated(header.basis, HEADER) if header.basis else None
    if label := parse_element_header(f"{header.symbol} ({column.unit_label})") if column.unit_label else None:
        scale = _merge_statements(column, scale, label.scale or None)
        basis = _merge_statements(column, basis, label.basis)
    elif re.search(r"\d", column.unit_label):
        raise DataError(f'Column "{column.header}" has the unit {column.unit_label}; expected % or ppm.')
    return ColumnSchema(
        column, header.symbol + "_measured" * (header.is_measured or is_analysis), scale, basis
    )


def _merge_statements[Value](
    column: Column, stated: Stated[Value] | None, label: Value | None
) -> Stated[Value] | None:
    if stated and label and stated.value != label:
        raise build_conflict_error(f'Column "{column.header}"', stated, Stated(label, UNITS_ROW))
    return stated or (Stated(label, UNITS_ROW) if label else None)


def _apply_heading(schemas: list[ColumnSchema], heading: str) -> list[ColumnSchema]:
    """Give a heading's scale and basis to the columns below it that state none."""
    origin = f'heading "{heading}"'
    statements = list(find_amount_scales(heading))
    covered = [schema for schema in schemas if heading in schema.column.headings]
    if basis := find_basis(heading):
        _check_basis_applies(covered, Stated(basis, origin))
    result = []
    for schema in schemas:
        named = [statement for statement in statements if schema.symbol in statement.symbols]
        statement = next(iter(named or [s for s in statements if not s.symbols]), None)
        if schema in covered:
            stated_basis = (statement and statement.basis) or basis
            schema = _fill_statements(schema, statement.scale if statement else "", stated_basis, origin)
        result.append(schema)
    return result


def _apply_caption_scales(
    spec: Spec, schemas: list[ColumnSchema], text: str, origin: str
) -> list[ColumnSchema]:
    """Apply `O and N in ppm`, or `Amounts as mass fractions`, to the columns that state no scale."""
    statements = [statement for statement in find_amount_scales(text) if statement.is_about_amounts]
    for statement in sorted(statements, key=lambda statement: not statement.symbols):
        targets = [
            s for s in schemas if not s.unit and (not statement.symbols or s.symbol in statement.symbols)
        ]
        metals = [schema.symbol for schema in targets if schema.symbol in set(spec.elements) - NONMETALS]
        is_mixed = len(statements) > 1 or any(schema.symbol not in metals for schema in targets)
        if statement.scale in TRACE_SCALES and not statement.symbols and metals and is_mixed:
            raise DataError(
                f"The {origin} mentions {statement.scale}, but not for which elements. "
                f"State the unit in each "
                f'header, as in "{metals[0]} ({spec.basis})" and "O ({statement.scale})".'
            )
        if statement.scale == "%" and any(
            other.scale in TRACE_SCALES and not other.symbols for other in statements
        ):
            continue
        basis = statement.basis if statement.scale in TRACE_SCALES else None
        schemas = [
            _fill_statements(s, statement.scale, basis, origin) if s in targets else s for s in schemas
        ]
    return schemas


def _fill_statements(schema: ColumnSchema, scale: str, basis: Basis | None, origin: str) -> ColumnSchema:
    return replace(
        schema,
        unit=schema.unit or (Stated(scale, origin) if scale else None),
        basis=schema.basis or (Stated(basis, origin) if basis else None),
    )


def resolve_table_basis(table: Table, compositions: Sequence[ColumnSchema]) -> Stated[Basis] | None:
    """Return the basis that the captions state for `compositions`, the element and formula columns."""
    basis = None
    for caption in list_statement_captions(table) if compositions else ():
        if value := find_basis(caption.text):
            stated = Stated(value, caption.location)
            if is_partial_section(caption, table) and (basis is None or basis.value != value):
                raise DataError(f"The {caption.location} changes the basis. Repeat the header below it.")
            if basis and basis.value != value and caption.kind != CaptionKind.SUBTITLE:
                raise build_conflict_error("The basis", basis, stated)
            basis = stated
    if basis:
        _check_basis_applies(compositions, basis)
    return basis


def _check_basis_applies(schemas: Sequence[ColumnSchema], basis: Stated[Basis]) -> None:
    """A column may override a general statement, but a statement that fits no column is a contradiction."""
    stated_bases = [schema.basis for schema in schemas if schema.basis and schema.basis.value != basis.value]
    if (
        schemas
        and len(stated_bases) == len(schemas)
        and not all(s.unit_text in TRACE_SCALES for s in schemas)
    ):
        raise build_conflict_error(
            f'The basis of column "{schemas[0].column.header}"', stated_bases[0], basis
        )
