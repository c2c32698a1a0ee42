"""A campaign's data as one table, which ingests into an empty workspace as the same data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from designloop.outcomes.resistance import drop_undeclared_properties
from designloop.outcomes.tests import create_blank_column
from designloop.records import Array, Recipes
from designloop.spec import Property
from designloop.storage.database import Connection
from designloop.storage.event_writer import read_current_units
from designloop.storage.history import History
from designloop.storage.snapshot import build_tests, find_open_requests


def build_export_table(db: Connection, history: History) -> pd.DataFrame:
    """Return the entered (not derived) data: one row per test, and one per sample without tests."""
    spec, units = drop_undeclared_properties(history.spec), read_current_units(db, history.spec.name)
    # Properties that the campaign file no longer declares are exported too.
    properties = spec.properties | {
        name: Property(name) for name in pd.unique(history.readings["name"]) if name not in spec.properties
    }
    tests = build_tests(replace(history, spec=replace(spec, properties=properties)), history.is_active)[0]
    untested = np.setdiff1d(np.arange(len(history)), tests.sample)
    samples = np.concatenate([tests.sample, untested])

    def format_header(name: str, suffix: str = "") -> str:
        return f"{name}{suffix} ({units[name]})" if name in units else name + suffix

    def pad_column(column: Any) -> Any:
        return np.concatenate(
            [column, create_blank_column(len(samples) - len(tests), column.dtype == object)]
        )

    recipes = history.recipes.take(samples)
    columns = {"sample": history.samples["name"][samples], "state": history.sample_states[samples]}
    if spec.costs:
        columns |= {"heat": history.sample_heats[samples], "measure": _format_requests(history)[samples]}
    columns |= _build_amount_columns(recipes, f" ({spec.basis})")
    if history.analyses.amounts.any():
        columns |= _build_amount_columns(history.analyses.take(samples), f"_measured ({spec.basis})")
    columns |= {format_header(name): column for name, column in recipes.process.items()}
    columns |= {format_header(name): pad_column(column) for name, column in tests.conditions.items()}
    for name, values in tests.values.items():
        if np.isfinite(values).any() or not properties[name].formula:
            columns[format_header(name)] = pad_column(_format_bounds(values, tests.bounds[name]))
        if np.isfinite(tests.sds[name]).any():
            columns[format_header(name, "_sd")] = pad_column(tests.sds[name])
    columns["notes"] = history.sample_notes[samples]
    return pd.DataFrame(columns).iloc[np.argsort(samples, kind="stable")].reset_index(drop=True)


def _format_requests(history: History) -> Any:
    texts = create_blank_column(len(history), True)
    for sample, name in find_open_requests(history):
        texts[sample] = f"{texts[sample]}, {name}" if texts[sample] else name
    return texts


def _build_amount_columns(recipes: Recipes, suffix: str) -> dict[str, Array]:
    amounts = np.where(recipes.amounts.any(axis=1, keepdims=True), recipes.amounts, np.nan)
    return {symbol + suffix: column for symbol, column in zip(recipes.elements, amounts.T, strict=True)}


def _format_bounds(values: Array, bounds: Any) -> Any:
    if not bounds.any():
        return values
    cells = [
        None if np.isnan(value) else f"{('', '>', '<')[bound]}{value!r}"
        for value, bound in zip(values.tolist(), bounds.tolist(), strict=True)
    ]
    return np.array(cells, dtype=object)
