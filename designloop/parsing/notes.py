"""The cells that no field uses, stored with their row as a JSON object."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.parsing.schema import TableSchema
from designloop.parsing.table import Column
from designloop.readers.cells import MISSING_TEXT
from designloop.records.columns import compute_group_ids
from designloop.spec import Spec


def encode_notes(columns: Sequence[Column], row_count: int) -> NDArray[Any]:
    """Return a JSON object of headers and texts per row; None for a row without any."""
    # Each distinct combination of texts is encoded, and held in memory, once.
    members, note_ids = [], compute_group_ids(np.zeros(row_count), (column.texts for column in columns))
    first_rows = np.unique(note_ids, return_index=True)[1]
    for column in columns:
        codes, texts = pd.factorize(column.texts[first_rows])
        key = column.header.removeprefix("--set ")
        members.append(np.array([_encode_member(key, text) for text in texts], dtype=object)[codes].tolist())
    bodies = [", ".join(filter(None, row)) for row in zip(*members, strict=True)] or [""]
    notes = np.array([f"{{{body}}}" if body else None for body in bodies], dtype=object)
    return np.asarray(notes[note_ids])


def append_unmapped_readings(spec: Spec, schema: TableSchema, notes: NDArray[Any]) -> None:
    """Add a long table's rows about other properties to `notes`, as `"density": "4.4 g/cm³"`."""
    prefixes = {"value": "", "sd": " ± ", "unit": " "}
    prefixes |= {
        name: f", {columns[0].column.header} "
        for name in spec.conditions
        if (columns := schema.get_columns(name))
    }
    parts = [
        (prefix, schema.fields[name][0].column.texts)
        for name, prefix in prefixes.items()
        if name in schema.fields
    ]
    labels = schema.fields["property"][0].column.texts
    for row in np.flatnonzero(schema.unmapped_rows).tolist():
        if parts[0][1][row].casefold() not in MISSING_TEXT:
            text = "".join(
                prefix + texts[row] for prefix, texts in parts if texts[row].casefold() not in MISSING_TEXT
            )
            member = _encode_member(labels[row], text)
            notes[row] = f"{notes[row][:-1]}, {member}}}" if notes[row] else f"{{{member}}}"


def _encode_member(key: str, text: str) -> str:
    if key == "notes" and text.startswith("{"):
        # An export holds the notes of all columns in one JSON object.
        try:
            return json.dumps(json.loads(text), ensure_ascii=False)[1:-1]
        except ValueError, RecursionError:
            pass
    return f"{json.encoder.encode_basestring(key)}: {json.encoder.encode_basestring(text)}" if text else ""
