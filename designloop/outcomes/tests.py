"""Construction of `Tests`, and their derived values: curve fits and formulas."""

from typing import Any

import numpy as np
import pandas as pd

from designloop.chemistry.formula import format_formulas
from designloop.outcomes.curves import compute_curve_values, group_curve_fits, iterate_curves
from designloop.outcomes.groups import Indices, compute_group_ids, compute_group_means
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Array, Columns, Recipes, Scope, Snapshot, Tests, concatenate_rows
from designloop.spec import Property, Spec

FORECAST_COLUMNS = ("sample", "round", "property", "pred", "lo", "hi")


def create_blank_column(count: int, text: bool) -> Any:
    return np.full(count, None, dtype=object) if text else np.full(count, np.nan)


def normalize_choices(choices: tuple[str, ...], texts: Any) -> Any:
    """Give each string that matches a choice, ignoring case, that choice's spelling."""
    spellings = {choice.casefold(): choice for choice in choices}
    return np.array([text and spellings.get(text.casefold(), text) for text in texts], dtype=object)


def create_blank_tests(spec: Spec, sample: Indices, conditions: Columns) -> Tests:
    """Return tests without readings, for the given sample indices."""
    values, sds, bounds = (
        {name: np.full(len(sample), fill) for name in spec.properties} for fill in (np.nan, np.nan, 0)
    )
    return Tests(sample, conditions, values, sds, bounds)


def add_curve_fits(spec: Spec, tests: Tests, run_ids: Indices) -> Tests:
    """Append a test for each curve, holding its fitted values.

    A value given for a sample takes precedence over a fit, and a fit to resistivity over one to resistance.
    """
    parts = [tests]
    for fit, names in group_curve_fits(spec).items():
        curves = [curve for curve in iterate_curves(spec, tests, run_ids, fit) if curve.covers_range(fit)]
        first_points = tests.take(np.array([curve.points[0] for curve in curves], dtype=np.intp))
        conditions = first_points.conditions | {fit.condition: np.full(len(curves), np.nan)}
        fits = create_blank_tests(spec, first_points.sample, conditions)
        for name in names:
            samples_with_value = [
                part.sample[np.isfinite(get_uncensored_values(part, name))] for part in parts
            ]
            rows = np.flatnonzero(~np.isin(fits.sample, np.concatenate(samples_with_value)))
            results = compute_curve_values(spec, spec.properties[name], [curves[row] for row in rows])
            fits.values[name][rows], fits.sds[name][rows] = results
        parts.append(fits.take(np.any([np.isfinite(fits.values[name]) for name in names], axis=0)))
    columns = (
        concatenate_rows([getattr(part, attribute) for part in parts])
        for attribute in ("conditions", "values", "sds", "bounds")
    )
    return Tests(np.concatenate([part.sample for part in parts]), *columns)


def fill_formulas(spec: Spec, tests: Tests, recipes: Recipes) -> None:
    """Evaluate each formula, in place, in the tests that have no value for it."""
    sample_scope = Scope(spec, recipes)
    for property_spec in spec.computed:
        formula, values = property_spec.formula, tests.values[property_spec.name]
        assert formula is not None
        operands = [spec.properties[name] for name in formula.names if name in spec.properties]
        inputs = {
            name: tests.conditions[name] if name in spec.conditions else sample_scope(name)[tests.sample]
            for name in formula.names
            if name not in spec.properties
        }
        results = formula.evaluate(inputs | {p.name: get_uncensored_values(tests, p.name) for p in operands})
        if not spec.get_operands(property_spec.name):
            np.copyto(values, results, where=~np.isin(tests.sample, tests.sample[np.isfinite(values)]))
            continue
        np.copyto(values, results, where=np.isnan(values))
        # Operands that never share a test, as from two instruments, are averaged first.
        is_missing = np.isnan(_compute_replicate_means(tests, property_spec)) & np.isnan(values)
        if is_missing.any():
            results = formula.evaluate(
                inputs | {p.name: _compute_replicate_means(tests, p) for p in operands}
            )
            rows = np.flatnonzero(is_missing & np.isfinite(results))
            rows = rows[np.unique(_group_replicates(tests, property_spec)[rows], return_index=True)[1]]
            values[rows] = results[rows]


def _group_replicates(tests: Tests, property_spec: Property) -> Indices:
    return compute_group_ids(tests.sample, (tests.conditions[name] for name in property_spec.conditions))


def _compute_replicate_means(tests: Tests, property_spec: Property) -> Array:
    """Return, for each test, the property's mean over the sample's tests under the same conditions."""
    group_ids = _group_replicates(tests, property_spec)
    values = get_uncensored_values(tests, property_spec.name)
    return compute_group_means(group_ids, values, len(tests))[group_ids]


def build_snapshot(spec: Spec, recipes: Recipes, values: Columns) -> Snapshot:
    """Build an in-memory campaign with one test per recipe. A sample without any value is pending."""
    count = len(recipes)
    conditions = {name: create_blank_column(count, bool(c.choices)) for name, c in spec.conditions.items()}
    tests = create_blank_tests(spec, np.arange(count), conditions)
    is_measured = np.zeros(count, dtype=bool)
    for name, column in values.items():
        tests.values[name][:] = column
        is_measured |= np.isfinite(tests.values[name])
    fill_formulas(spec, tests, recipes)
    samples = pd.DataFrame(
        {
            "sample": np.arange(1, count + 1).astype(str),
            "round": 0,
            "state": np.where(is_measured, "measured", "pending"),
            "formula": format_formulas(recipes.elements, recipes.amounts, spec.basis),
        }
    )
    if spec.costs:
        samples["heat"] = (recipes.compute_ids(composition_only=True) + 1).astype(str)
    forecasts = pd.DataFrame(columns=FORECAST_COLUMNS)
    return Snapshot(spec, samples, recipes, recipes, tests.take(is_measured), forecasts)
