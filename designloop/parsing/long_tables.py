"""Long tables, with one reading per row: each property gets a view of the value and SD columns."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from designloop.parsing.column_matching import Tier, match_text
from designloop.parsing.fields import Vocabulary
from designloop.parsing.headers import MEAN_WORDS
from designloop.parsing.schema import HEADER, ColumnSchema, Stated
from designloop.parsing.series import match_series
from designloop.parsing.table import Column, Mask, Table
from designloop.readers.cells import MISSING_TEXT
from designloop.spec import Spec

_MEAN_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(MEAN_WORDS)})(?![a-z])", re.IGNORECASE)


def match_long_labels(
    spec: Spec, table: Table, vocabulary: Vocabulary, schemas: list[ColumnSchema]
) -> tuple[list[ColumnSchema], Mask]:
    """Return the views, each restricted to its property's rows, and the labelled rows that are in none."""
    columns = {schema.field: schema.column for schema in reversed(schemas)}
    if not {"property", "value"} <= columns.keys():
        return [], np.zeros(len(table), dtype=bool)
    codes, labels = pd.factorize(columns["property"].texts)
    is_unmapped = np.array([label.casefold() not in MISSING_TEXT for label in labels], dtype=bool)[codes]
    matches = [
        replace(match, rows=codes == code) for code, match in _match_labels(spec, vocabulary, list(labels))
    ]
    views = []
    for match in matches:
        rows = np.asarray(match.rows) & ~_find_redundant_means(match, matches, columns.get("sample"))
        is_unmapped &= ~rows
        for schema in schemas:
            view = replace(schema, rows=rows, conditions=match.conditions)
            if schema.field == "value":
                unit = match.unit or schema.unit
                views.append(replace(view, field=match.field, unit=unit, unit_column=columns.get("unit")))
            elif schema.field == "sd":
                views.append(replace(view, field=f"{match.field}_sd"))
    return views, is_unmapped


def _match_labels(
    spec: Spec, vocabulary: Vocabulary, labels: list[str]
) -> Iterator[tuple[int, ColumnSchema]]:
    """Match each label as if it were a header; yield its index and its schema."""
    fields = [vocabulary.fields[name] for name in spec.properties]
    columns = [Column(label, (label,), np.empty(0)) for label in labels]
    series = {schema.column: schema for schema in match_series(spec, vocabulary, columns, list(spec.curves))}
    for index, column in enumerate(columns):
        match, point = match_text(fields, column.header), series.get(column)
        if point and point.field in spec.properties and (match is None or match[1].tier == Tier.INVALID_UNIT):
            yield index, point
        elif match:
            yield (
                index,
                ColumnSchema(column, match[0], Stated(match[1].unit, HEADER) if match[1].unit else None),
            )


def _find_redundant_means(match: ColumnSchema, matches: list[ColumnSchema], samples: Column | None) -> Mask:
    """`YS mean` is a reading only for a sample without other readings of YS."""
    others = [m.rows for m in matches if m.field == match.field and not _MEAN_WORD.search(m.column.header)]
    if not others or not _MEAN_WORD.search(match.column.header):
        return np.array(False)
    if samples is None:
        return np.array(True)
    names = pd.Series(samples.texts)
    return np.asarray(names.isin(names[np.asarray(others).any(axis=0)]))
