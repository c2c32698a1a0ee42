"""Combination of the entries of several tables of one file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from designloop.errors import DataError
from designloop.parsing.refinement import extend_elements
from designloop.records import CellIssue, Entries, Recipes, concatenate_rows
from designloop.records.entries import StatedAmounts


def concatenate_entries(parts: Sequence[Entries], sheets: Sequence[str | None]) -> Entries:
    """Join the tables in order. Raises `DataError` if two of them report the same tests."""
    if len(parts) == 1:
        return parts[0]
    _check_disjoint(parts, sheets)
    has_several_sheets = len(set(sheets)) > 1
    if has_several_sheets:
        parts = [
            _prefix_messages(part, f'sheet "{sheet}"') for part, sheet in zip(parts, sheets, strict=True)
        ]
    offsets = np.cumsum([0, *(len(part.rows) for part in parts)])
    readings = [
        part.readings.assign(entry=part.readings["entry"] + offset)
        for part, offset in zip(parts, offsets, strict=False)
    ]

    def chain_tuples(attribute: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for part in parts for item in getattr(part, attribute)))

    descriptions: dict[str, dict[str, None]] = {}
    for part in parts:
        for header, description in part.used_columns.items():
            descriptions.setdefault(header, {})[description] = None
    sheet_names = ", ".join(f'"{sheet}"' for sheet in dict.fromkeys(sheets))
    return Entries(
        source=None,
        content=None,
        rows=pd.concat([part.rows for part in parts], ignore_index=True),
        recipes=Recipes.concatenate([part.recipes for part in parts]),
        measured=Recipes.concatenate([part.measured for part in parts]),
        conditions=concatenate_rows([part.conditions for part in parts]),
        readings=pd.concat(readings, ignore_index=True),
        used_columns={header: "; ".join(texts) for header, texts in descriptions.items()},
        noted_columns=chain_tuples("noted_columns"),
        problems=chain_tuples("problems"),
        remarks=(
            *([f"Read the sheets {sheet_names}."] if has_several_sheets else ()),
            *chain_tuples("remarks"),
        ),
        ignored=chain_tuples("ignored"),
        column_fields={header: name for part in parts for header, name in part.column_fields.items()},
        unitless_columns=chain_tuples("unitless_columns"),
        stated=_concatenate_stated([part.stated for part in parts if part.stated]),
        stated_measured=_concatenate_stated([part.stated_measured for part in parts if part.stated_measured]),
    )


def _check_disjoint(parts: Sequence[Entries], sheets: Sequence[str | None]) -> None:
    """A "final" sheet or a summary table repeats other tests; reading both would count them twice."""
    keys = [_list_test_keys(part) for part in parts]
    for first, second in combinations(range(len(parts)), 2):
        if keys[first].isdisjoint(keys[second]):
            continue
        if sheets[first] != sheets[second]:
            raise DataError(
                f'The same samples and properties are on two sheets: "{sheets[first]}", "{sheets[second]}". '
                "Choose one with --sheet."
            )
        first_rows = [parts[index].rows["row"].iloc[0] for index in (first, second)]
        raise DataError(
            f"The tables from rows {first_rows[0]} and {first_rows[1]} give the same samples and properties. "
            "Remove the one that is a copy or a summary, or put replicates under one header."
        )


def _list_test_keys(entries: Entries) -> set[tuple[Any, ...]]:
    """Identify a named reading by its sample and conditions, and an unnamed one by its recipe and value."""
    names, recipe_keys = entries.rows["sample"].tolist(), entries.recipes.compute_keys()
    conditions = [column.astype(str).tolist() for column in entries.conditions.values()]
    return {
        (names[entry] or (recipe_keys[entry], value), name, *(column[entry] for column in conditions))
        for entry, name, value in entries.readings[["entry", "property", "value"]].itertuples(index=False)
    }


def _prefix_messages(entries: Entries, location: str) -> Entries:
    def prefix_issue(issue: CellIssue) -> CellIssue:
        return replace(issue, message=f"on {location}, {issue.message}")

    for stated in filter(None, (entries.stated, entries.stated_measured)):
        stated.issues[:] = [issue and prefix_issue(issue) for issue in stated.issues]
    ignored = tuple(f"{location}, {text}" for text in entries.ignored)
    return replace(entries, problems=tuple(map(prefix_issue, entries.problems)), ignored=ignored)


def _concatenate_stated(parts: Sequence[StatedAmounts]) -> StatedAmounts:
    elements = tuple(dict.fromkeys(symbol for part in parts for symbol in part.elements))
    extended = [extend_elements(part, elements) for part in parts]
    arrays = ((part.amounts, part.is_balance, part.bases, part.issues) for part in extended)
    return StatedAmounts(elements, *map(np.concatenate, zip(*arrays, strict=True)))
