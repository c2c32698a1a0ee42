"""Resolution of the settings that headings and captions fix for a column or for a block of rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from designloop.errors import DataError
from designloop.parsing.captions import (
    PROCESS_WORDS,
    TEST_WORDS,
    find_key_values,
    find_settings,
    list_statement_captions,
    states_only_settings,
)
from designloop.parsing.column_matching import Tier, match_text
from designloop.parsing.column_parser import ColumnParser
from designloop.parsing.fields import Vocabulary, get_settings
from designloop.parsing.glossary import translate_terms
from designloop.parsing.schema import HEADER, ColumnSchema, Stated, build_conflict_error
from designloop.parsing.table import Caption, CaptionKind, Column, Table
from designloop.readers.cells import parse_quantity
from designloop.spec import Spec
from designloop.units import is_convertible

MAX_DISTINCT_COMMENTS = 1000

type Fields = Mapping[str, list[ColumnSchema]]


def apply_heading_conditions(spec: Spec, schema: ColumnSchema) -> ColumnSchema:
    """Fix the test conditions that a property column's headings state, as in `Tensile at 600 °C`."""
    texts = list(schema.column.headings)
    if not schema.conditions and schema.rows is None:
        # A header named under [columns] is not parsed as a series, but may state a condition too.
        texts += [name for name in schema.column.names[:1] if re.search(r"@| at |\d ?[°℃]", name)]
    conditions = {name: Stated(value, HEADER) for name, value in schema.conditions}
    for text in texts:
        for statement in find_settings(spec, text):
            if statement.name in spec.conditions:
                stated = Stated(parse_setting(spec, statement.name, statement.text), f'heading "{text}"')
                if conditions.setdefault(statement.name, stated).value != stated.value:
                    subject = f'The {statement.name} of column "{schema.column.header}"'
                    raise build_conflict_error(subject, conditions[statement.name], stated)
    return replace(schema, conditions=tuple(sorted((name, s.value) for name, s in conditions.items())))


def parse_setting(spec: Spec, name: str, text: str) -> float | str:
    """Convert one cell text to the setting's unit."""
    setting = get_settings(spec)[name]
    column = Column(name, (), np.array([text], dtype=object))
    parser = ColumnParser(Table((column,), np.arange(1), np.zeros(1, dtype=bool)), [])
    value = parser.read_setting(spec, setting, [ColumnSchema(column, name)]).tolist()[0]
    return text if value is None or value != value else value


def resolve_caption_values(
    spec: Spec, table: Table, vocabulary: Vocabulary, fields: Fields, excluded: Collection[str]
) -> list[ColumnSchema]:
    """Return a constant column for each field that the captions, and no `--set`, give a value.

    `excluded` names the fields that captions must not supply.
    """
    statements: dict[str, list[tuple[Caption, str]]] = defaultdict(list)
    for caption in list_statement_captions(table):
        values = _find_key_value_fields(spec, vocabulary, caption) or _find_prose_settings(
            spec, caption, fields, excluded
        )
        for name, text in values:
            statements[name].append((caption, text))
    for heading in dict.fromkeys(text for column in table.columns for text in column.headings):
        for name, text, _ in find_settings(spec, heading):
            if name in spec.process:
                statements[name].append((Caption(CaptionKind.HEADING, (heading,)), text))
    return [
        schema
        for name, captions in statements.items()
        if name not in excluded and (schema := _build_constant_column(spec, table, name, captions, fields))
    ]


def resolve_comment_conditions(spec: Spec, fields: Fields, comments: list[Column]) -> list[ColumnSchema]:
    """Return a column for each missing test condition that a row's comment gives: `tested at 600 °C`."""
    schemas = []
    for name in spec.conditions:
        for column in comments if _needs_condition(spec, name, fields) else ():
            if not column.has_words or len(texts := set(column.texts)) > MAX_DISTINCT_COMMENTS:
                continue
            values = {
                text: statement.text
                for text in texts
                if re.search(TEST_WORDS, translate_terms(f"{column.header} {text}").lower())
                and states_only_settings(text)
                and not re.search(PROCESS_WORDS, column.header.lower())
                for statement in find_settings(spec, text)
                if statement.name == name
            }
            if values:
                cells = np.array([values.get(text, "") for text in column.texts], dtype=object)
                schemas.append(ColumnSchema(Column(f"{name} (in {column.header})", (), cells), name))
    return schemas


def check_file_name(spec: Spec, fields: Fields, stem: str) -> None:
    """Reject `tensile_600C` without that condition: a file name is too weak a statement to apply."""
    text = stem.replace("_", " ")
    for name, value, is_explicit in find_settings(spec, text) if re.search(TEST_WORDS, text.lower()) else ():
        if is_explicit and value != "RT" and name in spec.conditions and _needs_condition(spec, name, fields):
            condition, number = spec.conditions[name], parse_setting(spec, name, value)
            if condition.choices or condition.design_at is None or isinstance(number, str):
                continue
            if abs(number - float(condition.design_at)) > condition.tolerance:
                raise DataError(
                    f"The file name suggests {name} = {value}, but the table gives no {name}. "
                    f"Add a column {name}, or pass --set {name}=VALUE."
                )


def _find_key_value_fields(spec: Spec, vocabulary: Vocabulary, caption: Caption) -> list[tuple[str, str]]:
    """Read a preamble line such as `Sample: A1` or `Diameter (mm), 0.5`."""
    geometry = [
        n for n, p in spec.properties.items() if p.model == "none" and not p.formula and n not in spec.curves
    ]
    names = ("sample", "heat", "formula", *get_settings(spec), *geometry)
    fields = [vocabulary.fields[name] for name in names if name in vocabulary.fields]
    values = []
    for key, text in find_key_values(caption) if caption.kind != CaptionKind.SHEET_NAME else ():
        if (match := match_text(fields, key)) is None or match[1].tier == Tier.INVALID_UNIT:
            continue
        if vocabulary.fields[match[0]].unit is not None:
            try:
                text = text if parse_quantity(text).unit else f"{text} {match[1].unit}".strip()
            except DataError:
                continue
        values.append((match[0], text))
    return values


def _find_prose_settings(
    spec: Spec, caption: Caption, fields: Fields, excluded: Collection[str]
) -> list[tuple[str, str]]:
    values = []
    is_note = caption.kind in (CaptionKind.SECTION, CaptionKind.FOOTNOTE, CaptionKind.NOTES_SHEET)
    for name, text, is_explicit in find_settings(spec, caption.text):
        unit = get_settings(spec)[name].unit
        if name in excluded or (name in fields and not is_explicit):
            continue
        is_restricted = is_note and unit and not states_only_settings(caption.text)
        rivals = [
            n for n, p in spec.process.items() if n not in fields and unit and is_convertible(p.unit, unit)
        ]
        other_words = " ".join(word for word in caption.text.split() if word not in spec.properties)
        has_other_subject = rivals or not states_only_settings(other_words)
        is_ambiguous = is_restricted or (not is_explicit and has_other_subject and text != "RT")
        if not is_ambiguous:
            values.append((name, text))
        elif _needs_condition(spec, name, fields):
            raise DataError(
                f'The {caption.location} ("{caption.text[:60]}") may give {name} = {text}, '
                f"but it is unclear for "
                f"what. Add a column {name}, or pass --set {name}=VALUE."
            )
    return values


def _needs_condition(spec: Spec, name: str, fields: Fields) -> bool:
    """Return whether some property column depends on a condition that no column gives it."""
    return name not in fields and any(
        name in property_spec.conditions and name not in dict(schema.conditions)
        for property_name, property_spec in spec.properties.items()
        for schema in fields.get(property_name, ())
    )


def _build_constant_column(
    spec: Spec, table: Table, name: str, statements: list[tuple[Caption, str]], fields: Fields
) -> ColumnSchema | None:
    is_setting = name in get_settings(spec)
    if name in fields and not is_setting:
        return None
    overriding_kinds = (CaptionKind.SUBTITLE, CaptionKind.SECTION)
    stated_by_scope: dict[int, Stated[object]] = {}
    cells = np.full(len(table), "", dtype=object)
    for caption, text in sorted(statements, key=lambda pair: pair[0].kind in overriding_kinds):
        stated = Stated[object](parse_setting(spec, name, text) if is_setting else text, caption.location)
        first = stated_by_scope.setdefault(
            caption.row_number if caption.kind in overriding_kinds else 0, stated
        )
        if first.value != stated.value:
            # Several values describe a sweep, if a column or the headers say which applies where.
            if name in fields or (name in spec.conditions and not _needs_condition(spec, name, fields)):
                return None
            raise build_conflict_error(name, first, stated)
        start_row = caption.row_number if caption.kind == CaptionKind.SECTION else 0
        cells[table.row_numbers > start_row] = text
    schema = ColumnSchema(Column(f"{name} ({statements[0][0].location})", (), cells), name)
    if name in fields:
        return schema if _agrees_with_columns(spec, table, schema, fields[name], stated) else None
    return schema


def _agrees_with_columns(
    spec: Spec, table: Table, constant: ColumnSchema, columns: list[ColumnSchema], stated: Stated[object]
) -> bool:
    """Return whether a caption's value may fill the blanks of a column; raise if no row has that value."""
    parser = ColumnParser(table, [schema.column for schema in columns])
    setting = get_settings(spec)[constant.field]
    values, expected = (parser.read_setting(spec, setting, schemas) for schemas in (columns, [constant]))
    is_compared = np.any([schema.column.is_filled for schema in columns], axis=0) & constant.column.is_filled
    is_equal = (values == expected)[is_compared]
    is_sweep = len(set(values[is_compared].tolist())) > 1
    if len(is_equal) and not is_equal.any() and not is_sweep and not parser.is_invalid.any():
        column_value = Stated(values[is_compared][0], f'column "{columns[0].column.header}"')
        raise build_conflict_error(constant.field, column_value, stated)
    return bool(is_equal.all())
