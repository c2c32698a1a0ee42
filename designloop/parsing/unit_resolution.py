"""Resolution of each numeric column's unit: from its header, a units row, a unit column, or free text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from designloop.chemistry.formula import parse_stated_basis
from designloop.errors import DataError
from designloop.parsing.captions import UnitStatement, find_units, is_partial_section, list_statement_captions
from designloop.parsing.column_matching import match_text
from designloop.parsing.fields import Field
from designloop.parsing.headers import UNIT_WORDS, normalize_header, parse_element_header, strip_brackets
from designloop.parsing.schema import HEADER, UNITS_ROW, ColumnSchema, Stated, build_conflict_error
from designloop.parsing.table import Column, Table
from designloop.readers.cells import MISSING_TEXT
from designloop.spec import Spec
from designloop.units import is_convertible, is_same_unit, parse_unit

MAX_DISTINCT_LABELS = 50
BOUND_SIGNS = {"<": -1, "<=": -1, "≤": -1, ">": 1, ">=": 1, "≥": 1, "=": 0, "~": 0}
UNIT_WORD = re.compile(rf"(?<![^\W_])(?:{'|'.join(UNIT_WORDS)})(?![^\W_])(?: of| for)?", re.IGNORECASE)
_GENERAL_SUBJECT = re.compile(r"(?i)(?:all )?(?:units?|temperatures?|times?|values|data|)|all .*")
_PROPERTY_SUBJECT = re.compile(
    r"(?i)stress|strength|yield|tensile|compress|mechanic|propert|result|data|value|unit|table|temp|time"
    r"|duration|r[eé]sist|conduct|coeffic|dimension|size|transf|festigk|spannung|contrainte|强度|应力|性能"
)
_OTHER_SUBJECTS = {
    r"(?i)modul|young|模量": r"(?i)modul|young|^[EG]$",
    r"(?i)pressure|vacuum": r"(?i)press|vac|^p$",
}
"""Subjects with the dimension of a strength, and the field names that they apply to."""
_HARDNESS = re.compile(r"(?i)hardness|härte|dureté|硬度|\b(?:HV|VHN|Vickers)")
_HARDNESS_SCALE = re.compile(r"HR[A-Z]|HB[SW]?|HK")


def list_labels(column: Column) -> set[str]:
    """Return the distinct texts of a column of a few words, without missing-value markers; else nothing."""
    if not column.has_words or len(set(column.cells[:500].tolist())) > MAX_DISTINCT_LABELS:
        return set()
    return {text for text in set(column.texts) if text.casefold() not in MISSING_TEXT}


def find_basis_column(columns: Sequence[Column]) -> Column | None:
    """Return the column whose header or cells give each row's basis."""
    for column in columns:
        labels = list_labels(column)
        is_named = normalize_header(column.header) in ("basis", "compositionbasis")
        is_basis = [len(text) < 20 and parse_basis_label(text) is not None for text in labels]
        name = UNIT_WORD.sub("", column.header)
        is_element_unit = name != column.header and parse_element_header(name)
        if not is_element_unit and (any(is_basis) if is_named else labels and all(is_basis)):
            return column
    return None


def parse_basis_label(text: str) -> str | None:
    """Parse a whole cell such as `wt%`, `at` or `atomic`."""
    is_label = re.fullmatch(r"(?i)(?:by )?[a-z]+[\W_]*(?:pct|percent)?|% ?[a-z]+\.?|[aw]/[ow]", text)
    return (parse_stated_basis(text) or parse_stated_basis(f"{text}%")) if is_label else None


def attach_auxiliary_columns(
    table: Table, schemas: list[ColumnSchema], fields: Mapping[str, Field], unmatched: Sequence[Column]
) -> list[ColumnSchema]:
    """Attach the unit columns (`YS unit`) and the columns of `<` and `>` to the numeric `schemas`."""
    for column in unmatched:
        labels = list_labels(column)
        index = table.columns.index(column)
        if labels and labels <= BOUND_SIGNS.keys() and labels - {"=", "~"}:
            neighbors = [*table.columns[index + 1 : index + 2], *table.columns[:index][-1:]]
            owner = _find_named_owner(re.sub(r"(?i)qualifier|operator|bound|sign", "", column.header), fields)
            targets = [s for s in schemas if s.field == owner] or [
                s for c in neighbors for s in schemas if s.column is c
            ][:1]
            columns = {target.column for target in targets}
            schemas = [replace(s, bound_column=column) if s.column in columns else s for s in schemas]
        elif labels and (targets := _find_unit_targets(table, column, labels, schemas, fields)):
            schemas = [replace(s, unit_column=column) if s in targets else s for s in schemas]
    return schemas


def _find_named_owner(text: str, fields: Mapping[str, Field]) -> str | None:
    match = match_text(fields.values(), text.strip(" _,:()[]"))
    return match[0] if match else None


def _find_unit_targets(
    table: Table, column: Column, labels: set[str], schemas: list[ColumnSchema], fields: Mapping[str, Field]
) -> list[ColumnSchema]:
    name = column.names[0] if column.names else ""
    remainder, is_unit_header = UNIT_WORD.subn("", name)
    owner = _find_named_owner(remainder, fields) if is_unit_header else None
    candidates = [s for s in schemas if not s.field.endswith("_sd") and s.rows is None and s.field != "value"]
    if targets := [schema for schema in candidates if schema.field == owner]:
        return targets
    units = {strip_brackets(label) for label in labels}
    if not any(map(parse_unit, units)) or not (
        is_unit_header or all(len(u) > 1 and parse_unit(u) for u in units)
    ):
        return []
    # Without a name, it belongs to the nearest field on its left; an SD column may stand between.
    sd_columns = {schema.column for schema in schemas if schema.field.endswith("_sd")}
    left = [c for c in table.columns[: table.columns.index(column)] if c not in sd_columns][-1:]
    fitting = [s for s in candidates if any(is_convertible(u, fields[s.field].unit or u) for u in units)]
    adjacent = [schema for schema in fitting if schema.column in left]
    if adjacent:
        # After `YS, UTS`, it serves both.
        owners, unit = {adjacent[0].field}, fields[adjacent[0].field].unit
        siblings = {
            s.column: s.field for s in fitting if not s.unit and unit and fields[s.field].unit == unit
        }
        preceding = [
            c for c in reversed(table.columns[: table.columns.index(left[0])]) if c not in sd_columns
        ]
        owners.update(siblings[c] for c in takewhile(siblings.__contains__, preceding))
        return [s for s in fitting if s.field in owners and not s.unit_column]
    is_bare_header = is_unit_header and not remainder.strip(" _,:()[]")
    fitting = [schema for schema in fitting if fields[schema.field].unit and not schema.unit]
    if is_bare_header and len({schema.field for schema in fitting}) > 1:
        raise DataError(
            f'Column "{column.header}" fits several columns. Name one, as in "{fitting[0].field} unit".'
        )
    return fitting if is_bare_header else []


def resolve_units(
    spec: Spec, table: Table, schemas: list[ColumnSchema], fields: Mapping[str, Field]
) -> list[ColumnSchema]:
    """Apply the units row, then the headings, then the captions, to the numeric `schemas`."""
    schemas = [_apply_unit_label(schema, fields[schema.field].unit or "") for schema in schemas]
    for heading in dict.fromkeys(text for schema in schemas for text in reversed(schema.column.headings)):
        for statement in find_units(heading):
            scope = [s for s in _select_fitting(statement, schemas, fields) if heading in s.column.headings]
            schemas = _apply_statement(schemas, scope, Stated(statement.unit, f'heading "{heading}"'))
    for caption in reversed(list_statement_captions(table)):
        for statement in find_units(caption.text):
            scope = _select_fitting(statement, schemas, fields)
            changed = [
                s
                for s in scope
                if not is_same_unit(statement.unit, s.unit_text or fields[s.field].unit or "")
            ]
            if changed and not _is_knstated_subject(statement.subject, scope):
                if converted := [schema for schema in changed if not schema.unit]:
                    raise _build_scope_error(caption.location, statement.unit, converted[0])
                continue
            if changed and is_partial_section(caption, table):
                raise DataError(f"The {caption.location} changes a unit. Repeat the header below it.")
            _check_unambiguous(spec, statement, scope, fields, caption.location)
            schemas = _apply_statement(schemas, scope, Stated(statement.unit, caption.location))
    check_units_row(
        table, [s for s in schemas if s.field in spec.properties], lambda s: fields[s.field].unit or ""
    )
    return schemas


def check_units_row(
    table: Table, schemas: list[ColumnSchema], get_default_unit: Callable[[ColumnSchema], str]
) -> None:
    """Reject a blank in the units row that may be the rest of a merged cell with another unit."""
    by_column = {schema.column: schema for schema in schemas}
    for left, right in pairwise(map(by_column.get, table.columns)):
        if not (left and right and left.column.unit_label) or right.unit or right.unit_column:
            continue
        unit = get_default_unit(right)
        is_sibling = unit and unit == get_default_unit(left) and not right.field.endswith("_sd")
        if (
            is_sibling
            and left.unit
            and right.column.is_filled.any()
            and not is_same_unit(left.unit_text, unit)
        ):
            raise _build_scope_error("units row", left.unit_text, right)


def _apply_unit_label(schema: ColumnSchema, campaign_unit: str) -> ColumnSchema:
    label = schema.column.unit_label
    if not label or label == "SI" or (not campaign_unit and not parse_unit(label)):
        return schema
    is_same_basis = parse_stated_basis(label) and parse_stated_basis(label) == parse_stated_basis(
        campaign_unit
    )
    stated = Stated(campaign_unit if is_same_basis else label, UNITS_ROW)
    if schema.unit and not is_same_unit(schema.unit.value, stated.value):
        raise build_conflict_error(f'The unit of column "{schema.column.header}"', schema.unit, stated)
    return replace(schema, unit=schema.unit or stated)


def _select_fitting(
    statement: UnitStatement, schemas: list[ColumnSchema], fields: Mapping[str, Field]
) -> list[ColumnSchema]:
    """Return the columns that a statement may be about: those that it names, or all of its dimension."""
    fitting = []
    for schema in schemas:
        unit = fields[schema.field].unit or ""
        is_hardness_field = bool(_HARDNESS.search(f"{schema.field} {unit}"))
        # Another hardness scale fits too, so that its values are rejected and not read as the campaign's.
        is_other_scale = is_hardness_field and not schema.unit and _HARDNESS_SCALE.fullmatch(statement.unit)
        is_compatible = unit and (is_other_scale or is_convertible(statement.unit, unit))
        if schema.unit_column or not schema.column.names or not is_compatible:
            continue
        if schema.field == _find_named_owner(statement.subject, fields):
            return [s for s in schemas if s.field == schema.field and not s.unit_column]
        if any(
            re.search(subject, statement.subject) and not re.search(names, schema.field)
            for subject, names in _OTHER_SUBJECTS.items()
        ) and not re.search("(?i)stress|strength", statement.subject):
            continue
        # HV converts to MPa, and ppm to %, but a line about one is not about the other.
        is_hardness = bool(is_other_scale or _HARDNESS.search(f"{statement.subject} {statement.unit}"))
        is_same_kind = is_same_unit(statement.unit, unit) or not is_convertible(unit, "%")
        if is_hardness == is_hardness_field and is_same_kind and not schema.field.endswith("_sd"):
            fitting.append(schema)
    return fitting


def _check_unambiguous(
    spec: Spec,
    statement: UnitStatement,
    scope: list[ColumnSchema],
    fields: Mapping[str, Field],
    location: str,
) -> None:
    """A title that would convert unlike fields, such as a strength and a modulus, may mean only some."""
    unitless = [schema for schema in scope if not schema.unit]
    is_general = bool(_GENERAL_SUBJECT.fullmatch(statement.subject))
    kinds = {(fields[s.field].unit, is_general or s.field in spec.properties) for s in unitless}
    converted = [s for s in unitless if not is_same_unit(statement.unit, fields[s.field].unit or "")]
    if len(kinds) > 1 and converted:
        raise _build_scope_error(location, statement.unit, converted[0])


def _is_knstated_subject(subject: str, scope: list[ColumnSchema]) -> bool:
    """Return whether `subject` is general, a kind of property, or names a column in `scope`."""
    names = {word for s in scope for word in re.findall(r"[^\W_]+", f"{s.field} {s.column.header}".lower())}
    patterns = (_PROPERTY_SUBJECT.pattern, _HARDNESS.pattern, *_OTHER_SUBJECTS)
    return (
        bool(_GENERAL_SUBJECT.fullmatch(subject))
        or any(re.search(pattern, subject) for pattern in patterns)
        or any({word, word.removesuffix("s")} & names for word in re.findall(r"[^\W_]+", subject.lower()))
    )


def _build_scope_error(location: str, unit: str, schema: ColumnSchema) -> DataError:
    return DataError(
        f"The {location} gives the unit {unit}, but not for which columns. "
        f'State the units in the headers, as in "{schema.column.header} ({unit})".'
    )


def check_comment_units(
    spec: Spec, comments: Sequence[Column], schemas: Sequence[ColumnSchema], fields: Mapping[str, Field]
) -> None:
    """Reject a row's comment such as `values in ksi` or `in at%` that contradicts how its row is read."""
    for column in comments:
        for text in sorted(list_labels(column)):
            if not re.fullmatch(r"(?:\w+ ){0,2}in \S+", text):
                continue
            unit = text.split()[-1]
            if basis := parse_stated_basis(unit):
                targets = [
                    s for s in schemas if s.field in spec.elements and not s.basis and basis != spec.basis
                ]
            else:
                unitless = [s for s in schemas if s.field in spec.properties and not s.unit]
                fitting = [
                    s
                    for stated_unit in find_units(text)
                    for s in _select_fitting(stated_unit, unitless, fields)
                ]
                targets = [s for s in fitting if not is_same_unit(unit, fields[s.field].unit or "")]
            if targets:
                raise _build_scope_error(f'comment "{text}"', unit, targets[0])


def _apply_statement(
    schemas: list[ColumnSchema], scope: list[ColumnSchema], unit: Stated[str]
) -> list[ColumnSchema]:
    """A column may override a general statement, but a statement that fits no column is a contradiction."""
    stated_units = [s.unit for s in scope if s.unit and s.unit.origin in (HEADER, UNITS_ROW)]
    if (
        scope
        and len(stated_units) == len(scope)
        and not any(is_same_unit(u.value, unit.value) for u in stated_units)
    ):
        raise build_conflict_error(f'The unit of column "{scope[0].column.header}"', stated_units[0], unit)
    return [
        replace(schema, unit=unit) if schema in scope and not schema.unit else schema for schema in schemas
    ]
