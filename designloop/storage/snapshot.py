"""Conversion of a campaign's history to the snapshot that the engine and the analyses use."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from designloop.outcomes.costs import compute_measured_mask
from designloop.outcomes.groups import Indices, Mask, compute_group_ids, count_occurrences
from designloop.outcomes.heats import compute_mean_analyses
from designloop.outcomes.measurements import find_scored_dependents
from designloop.outcomes.resistance import drop_undeclared_properties
from designloop.outcomes.tests import FORECAST_COLUMNS, add_curve_fits, create_blank_tests, fill_formulas
from designloop.records import Columns, Recipes, Round, Snapshot, Tests, take_rows
from designloop.storage.database import Connection
from designloop.storage.history import History, read_event_rows, resolve_ids

# Matches a whole cell only: "in simulated body fluid" describes a real measurement.
_SIMULATED_QUERY = """
SELECT 1 FROM history.notes JOIN live.events USING (event)
WHERE campaign = ? AND contains(notes, ': "simulated"') LIMIT 1
"""
_ROUNDS_QUERY = """
WITH revisions AS (
    SELECT event, text FROM history.revisions JOIN history.events USING (event) WHERE campaign = $campaign
), requests AS (
    SELECT r.event, list([s.sample, r.name] ORDER BY s.sample_id, r.name) AS pairs
    FROM history.requests r JOIN live.names s USING (sample_id) WHERE s.event < r.event GROUP BY r.event
)
SELECT round, seed, details, pairs, (SELECT arg_max(text, v.event) FROM revisions v WHERE v.event < e.event)
FROM history.rounds JOIN live.events e USING (event) LEFT JOIN requests USING (event)
WHERE campaign = $campaign ORDER BY e.event
"""


def read_snapshot(db: Connection, history: History) -> Snapshot:
    events = history.events
    tuned_parameters: dict[str, dict[str, Any]] = {}
    for details in events["details"][events["kind"] == "tuning"]:
        for name, by_model in json.loads(details).items():
            tuned_parameters.setdefault(name, {}).update(by_model)
    return replace(
        build_result_snapshot(history),
        forecasts=read_forecasts(db, history),
        rounds=read_rounds(db, history.spec.name),
        tuned=tuned_parameters,
        simulated=bool(db.execute(_SIMULATED_QUERY, [history.spec.name]).fetchall()),
    )


def read_rounds(db: Connection, campaign: str) -> tuple[Round, ...]:
    """Return the rounds. `details["requests"]` lists the [sample, property] pairs asked of older samples."""
    rows = db.execute(_ROUNDS_QUERY, {"campaign": campaign}).fetchall()
    return tuple(
        Round(number, int(seed), json.loads(details) | ({"requests": requests} if requests else {}), text)
        for number, seed, details, requests, text in rows
    )


def read_forecasts(db: Connection, history: History) -> pd.DataFrame:
    columns = "sample_id AS sample, name AS property, pred, lo, hi"
    rows = read_event_rows(db, history.events, "live.forecasts", columns)
    rows = resolve_ids(rows, "sample", history.samples["id"])
    rows = take_rows(rows, np.isin(rows["property"], list(history.spec.properties)))
    rows = take_rows(rows, np.lexsort((rows["property"], rows["sample"])))
    samples = take_rows(history.samples, rows["sample"])
    rows |= {"sample": samples["name"], "round": samples["round"]}
    return pd.DataFrame({name: rows[name] for name in FORECAST_COLUMNS})


def read_advice(db: Connection, history: History) -> pd.DataFrame:
    """Return the advice columns of each proposed sample's run-sheet row, and `sample`."""
    rows = read_event_rows(db, history.events, "history.advice", "sample_id AS sample, advice")
    rows = resolve_ids(rows, "sample", history.samples["id"])
    advice = pd.DataFrame([json.loads(text) for text in rows["advice"]]).drop(
        columns="sample", errors="ignore"
    )
    return advice.assign(sample=history.samples["name"][rows["sample"]])


def build_result_snapshot(history: History) -> Snapshot:
    """Build a snapshot without rounds, forecasts and tuning."""
    spec, readings = history.spec, history.readings
    is_included = pd.isna(readings["fate"]) & (history.sample_states != "cancelled")[history.reading_samples]
    tests, run_ids, test_indices = build_tests(history, is_included)
    tests = add_curve_fits(spec, tests, run_ids)
    fill_formulas(spec, tests, history.recipes)
    # A copied reading is an operand of its test's formulas, but counts only in the original test.
    for reading in np.flatnonzero((test_indices >= 0) & ~history.is_active):
        tests.values[readings["name"][reading]][test_indices[reading]] = np.nan
    samples = pd.DataFrame(
        {
            "sample": history.samples["name"],
            "round": history.samples["round"].astype(int),
            "state": history.sample_states,
            "formula": history.get_latest(history.recipe_versions, history.recipe_versions["formula"]),
        }
        | ({"heat": history.sample_heats} if spec.costs else {})
    ).fillna({"formula": ""})
    spec = drop_undeclared_properties(spec)
    declared_columns = (
        {name: part[name] for name in spec.properties} for part in (tests.values, tests.sds, tests.bounds)
    )
    tests = Tests(tests.sample, tests.conditions, *declared_columns)
    actual_recipes, requests = _build_actual_recipes(history), _list_open_requests(history, tests)
    return Snapshot(spec, samples, history.recipes, actual_recipes, tests, pd.DataFrame(), requests=requests)


def find_open_requests(history: History) -> tuple[tuple[int, str], ...]:
    """Return `Snapshot.requests`, without evaluating curves and formulas if nothing was ever requested."""
    return build_result_snapshot(history).requests if len(history.requests["name"]) else ()


def build_tests(history: History, is_included: Mask) -> tuple[Tests, Indices, Indices]:
    """Group the included readings into tests.

    Returns:
        The tests, a run id (source and sheet) per test, and each reading's test index (-1 if left out).
    """
    spec, stored = history.spec, history.readings
    rows = np.flatnonzero(is_included & np.isin(stored["name"], list(spec.properties)))
    # Tests are ordered by their first reading, so that a correction does not reorder a curve's points.
    first_reading_by_test = np.zeros(len(history.tests["id"]), dtype=np.intp)
    first_reading_by_test[stored["test"][::-1]] = np.arange(len(is_included))[::-1]
    first_readings = first_reading_by_test[stored["test"][rows]]
    sort_keys = (stored["test"][rows], stored["source_row"][first_readings], stored["event"][first_readings])
    order = np.lexsort(sort_keys)
    readings, first_readings = take_rows(stored, rows[order]), first_readings[order]
    run_ids = compute_group_ids(
        history.get_sources(stored)[first_readings], [stored["sheet"][first_readings]]
    )
    group_ids = _join_long_table_rows(history, readings, run_ids)
    group_starts = np.unique(group_ids, return_index=True)[1]
    stored_tests = readings["test"][group_starts]
    conditions = take_rows(history.conditions, stored_tests)
    tests = create_blank_tests(spec, history.tests["sample"][stored_tests], conditions)
    for name in spec.properties:
        is_property = readings["name"] == name
        for target, key in ((tests.values, "value"), (tests.sds, "sd"), (tests.bounds, "bound")):
            target[name][group_ids[is_property]] = readings[key][is_property]
    test_indices = np.full(len(is_included), -1, dtype=np.intp)
    test_indices[rows[order]] = group_ids
    return tests, run_ids[group_starts], test_indices


def _join_long_table_rows(history: History, readings: Columns, run_ids: Indices) -> Indices:
    """Return a test id per reading. In a long table, the n-th readings of all properties form one test."""
    tests = readings["test"]
    is_long_row = history.tests["piece"][tests]
    if not is_long_row.any():
        return compute_group_ids(tests)
    conditions = take_rows(history.conditions, tests).values()
    group_ids = compute_group_ids(history.tests["sample"][tests], [run_ids, is_long_row, *conditions])
    occurrences = count_occurrences(compute_group_ids(group_ids, [readings["name"]]))
    joined_ids = compute_group_ids(group_ids, [occurrences])
    return compute_group_ids(np.where(is_long_row, -1 - joined_ids, tests))


def _build_actual_recipes(history: History) -> Recipes:
    """Return each sample's own analysis, else the mean analysis of its heat, else its nominal recipe."""
    recipes = history.recipes
    if not history.analyses.amounts.any():
        return recipes
    layers = [history.analyses]
    if history.spec.costs:
        heat_ids = compute_group_ids(history.sample_heats)
        layers.insert(0, compute_mean_analyses(history.analyses, heat_ids, len(history)).take(heat_ids))
    elements = tuple(dict.fromkeys((*recipes.elements, *history.analyses.elements)))
    amounts = recipes.get_amounts(elements)
    for analyses in layers:
        amounts = np.where(
            analyses.amounts.any(axis=1, keepdims=True), analyses.get_amounts(elements), amounts
        )
    return Recipes(elements, amounts, recipes.process)


def _list_open_requests(history: History, tests: Tests) -> tuple[tuple[int, str], ...]:
    table = history.requests
    pairs = zip(table["sample"].tolist(), table["name"], strict=True)
    is_requested = dict(zip(pairs, table["requested"], strict=True))
    is_measurable = np.isin(history.sample_states, ("pending", "measured")) if is_requested else False
    is_missing = {
        name: is_measurable & _compute_awaited_mask(history, tests, name)
        for name in tests.values.keys() & set(table["name"])
    }
    return tuple(
        (sample, name)
        for (sample, name), requested in is_requested.items()
        if requested and name in is_missing and is_missing[name][sample]
    )


def _compute_awaited_mask(history: History, tests: Tests, name: str) -> Mask:
    """Return which samples still await property `name`, if it was requested of them.

    A sample with results awaits a free measurement only for a goal or limit that has no value: a lab that
    reports a TCR owes no curve.
    """
    spec, sample_count = history.spec, len(history)
    is_missing = ~compute_measured_mask(tests, name, sample_count)
    if spec.properties[name].cost or not spec.scored_properties:
        return is_missing
    is_required = history.sample_states == "pending"
    for dependent in find_scored_dependents(spec, name):
        is_required |= ~compute_measured_mask(tests, dependent, sample_count)
    return np.asarray(is_missing & is_required)
