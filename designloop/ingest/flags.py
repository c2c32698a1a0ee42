"""Warnings about suspect values, such as 15.2 for 1.52 or 92020 °C. The values are still stored."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from designloop.ingest.changeset import Changeset
from designloop.outcomes.curves import group_curve_fits, iterate_curves
from designloop.outcomes.groups import Indices, compute_group_ids, split_groups
from designloop.outcomes.values import compute_design_mask
from designloop.parsing.messages import format_names
from designloop.records import Array, CellIssue, take_rows
from designloop.storage.history import History
from designloop.storage.snapshot import build_tests

MIN_VALUE_COUNT = 4
# An outlier lies GAP_RATIO times the inliers' range beyond them, and differs from them by a magnitude
# ratio. Settings get the larger ratio, because times and cycle counts are varied in large steps.
GAP_RATIO = 2.0
READING_MAGNITUDE_RATIO = 3.0
SETTING_MAGNITUDE_RATIO = 6.0
# In widths of the 90% prediction interval: about five standard deviations.
MAX_PREDICTION_ERROR = 1.5

type Flag = tuple[int, str, str]
"""Entry index, field name and message."""


def flag_values(
    changeset: Changeset, history: History, forecasts: pd.DataFrame | None
) -> tuple[CellIssue, ...]:
    """Flag each new value that is far from the rest of its column or from its prediction."""
    flags = {}
    for entry, name, message in (
        *(() if forecasts is None else _flag_prediction_errors(changeset, history, forecasts)),
        *_flag_readings(changeset, history),
        *_flag_settings(changeset, history),
    ):
        issue = changeset.table.create_issue(entry, message, name)
        flags[issue.row, name] = issue
    return tuple(issue for _, issue in sorted(flags.items()))


def check_curves(history: History, first_new_reading: int) -> tuple[list[CellIssue], list[str]]:
    """Return flags for new points that a fit rejects, and remarks on new curves that are short or bent."""
    spec, readings = history.spec, history.readings
    tests, run_ids, test_indices = build_tests(history, history.is_active)
    new_readings = first_new_reading + np.flatnonzero(test_indices[first_new_reading:] >= 0)
    row_numbers = np.full(len(tests), -1)
    row_numbers[test_indices[new_readings]] = readings["source_row"][new_readings]
    flags, remarks = {}, []
    fits = group_curve_fits(spec)
    for fit, names in fits.items():
        point_fits = [
            other for other in fits if other.function == "value_at" and other.property == fit.property
        ]
        short_curves, bent_curves = [], []
        for curve in iterate_curves(spec, tests, run_ids, fit):
            for test in curve.rejected[row_numbers[curve.rejected] >= 0].tolist():
                message = (
                    f"{fit.property} = {tests.values[fit.property][test]:g} at {fit.condition} "
                    f"{tests.conditions[fit.condition][test]:g} is an outlier, which the curve fit excludes."
                )
                flags[test, fit.property] = CellIssue(int(row_numbers[test]), None, message)
            # Readings at the one abscissa that a `value_at` needs were not meant as a curve.
            is_single_point = any(np.isclose(curve.x, other.reference).all() for other in point_fits)
            if (row_numbers[curve.points] < 0).all() or is_single_point:
                continue
            sample_index = int(tests.sample[int(curve.points[0])])
            sample_name = history.samples["name"][sample_index]
            if not curve.covers_range(fit):
                short_curves.append(f"{sample_name} ({curve.x.min():g} to {curve.x.max():g})")
            elif curve.is_nonlinear(fit):
                bent_curves.append(sample_name)
        limits = f"{fit.low:g}" if fit.low == fit.high else f"{fit.low:g} to {fit.high:g}"
        limits = f"{limits} {spec.conditions[fit.condition].unit}".strip()
        if short_curves:
            verb = "reach" if fit.low == fit.high else "span"
            remarks.append(
                f"No {' or '.join(names)} from a curve that does not {verb} {limits}: "
                f"{format_names(short_curves)}."
            )
        if bent_curves:
            remarks.append(
                f"{fit.property} is not straight from {limits}, so the fit is approximate: "
                f"{format_names(bent_curves)}."
            )
    return list(flags.values()), remarks


def _flag_readings(changeset: Changeset, history: History) -> Iterator[Flag]:
    incoming, stored = changeset.table.readings, history.readings
    is_checked = changeset.is_new & (incoming["bound"] == 0)
    for name in history.spec.properties:
        rows = is_checked & (incoming["name"] == name)
        stored_values = stored["value"][history.is_active & (stored["name"] == name)]
        yield from _flag_outliers(
            name, incoming["entry"][rows], incoming["value"][rows], stored_values, READING_MAGNITUDE_RATIO
        )


def _flag_settings(changeset: Changeset, history: History) -> Iterator[Flag]:
    table, recipes = changeset.table, changeset.changes.recipes
    entries = np.flatnonzero(np.isin(changeset.samples, recipes[0] if recipes else ()))
    for name, parameter in history.spec.process.items():
        if not parameter.choices:
            values = table.entries.recipes.process[name][entries]
            is_outside = (values < parameter.low) | (values > parameter.high)
            others = np.concatenate(
                [history.recipes.process[name], [parameter.low, parameter.high], values[~is_outside]]
            )
            yield from _flag_outliers(
                name, entries[is_outside], values[is_outside], others, SETTING_MAGNITUDE_RATIO
            )
    entries = np.unique(table.readings["entry"][changeset.is_new])
    for name, condition in history.spec.conditions.items():
        if not condition.choices:
            values = table.entries.conditions[name][entries]
            yield from _flag_outliers(
                name, entries, values, history.conditions[name], SETTING_MAGNITUDE_RATIO
            )


def _flag_outliers(
    name: str, entries: Indices, values: Array, other_values: Array, ratio: float
) -> Iterator[Flag]:
    """Yield one flag per distinct outlier among `values`, at the first entry that has it."""
    if not len(values):
        return
    all_values = np.concatenate([values, other_values])
    low, high = _compute_inlier_range(all_values[np.isfinite(all_values)], ratio)
    outliers = np.flatnonzero((values < low) & (values != 0) | (values > high))
    for group in split_groups(compute_group_ids(values[outliers])):
        index = outliers[group[0]]
        message = f"{values[index]:g} is far from the other values of {name} ({low:g} to {high:g})."
        yield (
            entries[index],
            name,
            message + (f" It occurs in {len(group):,} rows." if len(group) > 1 else ""),
        )


def _compute_inlier_range(values: Array, ratio: float) -> tuple[float, float]:
    """Return the range of the values, without those that a wide gap separates at either end."""
    if len(values) < MIN_VALUE_COUNT:
        return -np.inf, np.inf
    low, high = _expand_range(
        values, lambda low, high: max(GAP_RATIO * (high - low), (ratio - 1) * max(-low, high))
    )
    positive_values = values[values > 0]
    if values.min() < 0 or len(positive_values) < MIN_VALUE_COUNT:
        return low, high
    # Only a log scale reveals a decimal point shifted to the left, or suits values that span decades.
    log_ratio = float(np.log(ratio))
    log_low, log_high = _expand_range(np.log(positive_values), lambda low, high: max(high - low, log_ratio))
    lower_quartile, upper_quartile = np.percentile(positive_values, [25, 75])
    low, upper_limit = float(np.exp(log_low)), float(np.exp(log_high))
    high = upper_limit if upper_quartile > ratio * lower_quartile else min(high, upper_limit)
    inliers = positive_values[(positive_values >= low * (1 - 1e-9)) & (positive_values <= high * (1 + 1e-9))]
    return (float(inliers.min()), float(inliers.max())) if len(inliers) else (-np.inf, np.inf)


def _expand_range(values: Array, compute_max_gap: Callable[[float, float], float]) -> tuple[float, float]:
    """Start from the interquartile range, and include the values within the maximum gap until none is."""
    low, high = map(float, np.percentile(values, [25, 75], method="nearest"))
    while True:
        distances: Array = np.maximum(low - values, values - high)
        # A range of one value has no scale, so it includes the nearest other value.
        max_gap = compute_max_gap(low, high) if high > low else distances[distances > 0].min(initial=np.inf)
        inliers = values[distances <= max_gap]
        if (inliers.min(), inliers.max()) == (low, high):
            return low, high
        low, high = float(inliers.min()), float(inliers.max())


def _flag_prediction_errors(
    changeset: Changeset, history: History, forecasts: pd.DataFrame
) -> Iterator[Flag]:
    table = changeset.table
    is_predicted = np.isin(changeset.samples, np.flatnonzero(history.is_proposed)) & ~table.is_curve_point
    is_checked = changeset.is_new & (table.readings["bound"] == 0) & is_predicted[table.readings["entry"]]
    readings = take_rows(table.readings, is_checked)
    columns = (forecasts[key].tolist() for key in ("sample", "property", "pred", "lo", "hi"))
    predictions = {(sample, name): interval for sample, name, *interval in zip(*columns, strict=True)}
    for entry, name, value in zip(readings["entry"], readings["name"], readings["value"], strict=True):
        sample_name = history.samples["name"][changeset.samples[entry]]
        predicted, low, high = predictions.get((sample_name, name), (np.nan,) * 3)
        is_far = abs(value - predicted) > MAX_PREDICTION_ERROR * (high - low) > 0
        if is_far and compute_design_mask(history.spec, take_rows(table.entries.conditions, [entry]), name):
            yield (
                entry,
                name,
                f"{value:g} is far from the predicted {name}, {predicted:.4g} ({low:.4g} to {high:.4g}).",
            )
