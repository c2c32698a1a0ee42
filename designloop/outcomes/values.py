"""Property values at the design conditions, pooled per sample and per recipe."""

from typing import Any

import numpy as np
import pandas as pd

from designloop.outcomes.groups import Indices, compute_group_ids, compute_group_means
from designloop.records import Array, Columns, Scope, Snapshot, Tests
from designloop.spec import Spec
from designloop.spec.expression import TOLERANCE


def compute_design_mask(spec: Spec, conditions: Columns, name: str | None = None) -> Any:
    """Return a mask of the tests at `design_at`, or a scalar True if no condition has one.

    A missing condition value counts as `design_at`. With a property `name`, only its conditions apply.
    """
    mask: Any = np.True_
    for condition_name in spec.conditions if name is None else spec.properties[name].conditions:
        condition, column = spec.conditions[condition_name], conditions[condition_name]
        if isinstance(condition.design_at, str):
            mask = mask & (pd.isna(column) | (column == condition.design_at))
        elif condition.design_at is not None:
            max_distance = condition.tolerance + TOLERANCE * (abs(condition.design_at) + condition.tolerance)
            mask = mask & ~(np.abs(column - condition.design_at) > max_distance)
    return mask


def get_uncensored_values(tests: Tests, name: str) -> Array:
    """Return a property's value in each test; NaN where it is missing or censored."""
    return np.where(tests.bounds[name] == 0, tests.values[name], np.nan)


def compute_standard_errors(snapshot: Snapshot, name: str) -> Array:
    """Return the standard error of each sample's mean from its tests' sds; NaN where no test has one."""
    tests, sample_count = snapshot.tests, len(snapshot.samples)
    mask = np.isfinite(get_uncensored_values(tests, name))
    mask &= compute_design_mask(snapshot.spec, tests.conditions, name)
    variances = compute_group_means(tests.sample[mask], tests.sds[name][mask] ** 2, sample_count)
    test_counts = np.bincount(tests.sample[mask], minlength=sample_count)
    return np.asarray(np.sqrt(variances / test_counts.clip(min=1)))


def compute_sample_values(snapshot: Snapshot) -> pd.DataFrame:
    """Return each sample's mean uncensored reading at `design_at`, with a column per property."""
    spec, tests = snapshot.spec, snapshot.tests
    means = {}
    for name in spec.properties:
        at_design = compute_design_mask(spec, tests.conditions, name)
        readings = np.where(at_design, get_uncensored_values(tests, name), np.nan)
        means[name] = compute_group_means(tests.sample, readings, len(snapshot.samples))
    return pd.DataFrame(_fill_recipe_properties(snapshot, means))


def compute_recipe_ids(snapshot: Snapshot) -> Indices:
    """Return an id per sample, shared by equal recipes. A sample with an unknown recipe has its own."""
    recipes = snapshot.recipes
    if snapshot.spec.composition:
        has_recipe = recipes.amounts.any(axis=1)
    else:
        has_recipe = np.any([pd.notna(column) for column in recipes.process.values()], axis=0)
    return compute_group_ids(np.where(has_recipe, recipes.compute_ids(), -1 - np.arange(len(recipes))))


def pool_recipe_values(snapshot: Snapshot) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pool the measured samples of each recipe, with equal weight per sample.

    Returns:
        Values and bounds, each with a row per sample and a column per property. A bound is 1 where the
        value is a lower bound (`>1e7`), -1 where it is an upper bound, and otherwise 0. A sample that is
        not in the state "measured" keeps its own values.
    """
    spec, tests, sample_count = snapshot.spec, snapshot.tests, len(snapshot.samples)
    unique_ids = -1 - np.arange(sample_count)
    pool_ids = compute_group_ids(
        np.where(snapshot.has_state("measured"), compute_recipe_ids(snapshot), unique_ids)
    )
    values, bounds = {}, {}
    for name in spec.properties:
        readings = np.where(compute_design_mask(spec, tests.conditions, name), tests.values[name], np.nan)
        per_sample = _pool_censored_values(tests.sample, readings, tests.bounds[name], sample_count)
        means, signs = _pool_censored_values(pool_ids, *per_sample, sample_count)
        values[name], bounds[name] = means[pool_ids], signs[pool_ids]
    return pd.DataFrame(_fill_recipe_properties(snapshot, values)), pd.DataFrame(bounds)


def compute_recipe_values(snapshot: Snapshot) -> pd.DataFrame:
    """Return the values of `pool_recipe_values`."""
    return pool_recipe_values(snapshot)[0]


def _pool_censored_values(
    group_ids: Indices, values: Array, bounds: Any, group_count: int
) -> tuple[Array, Indices]:
    """Return each group's mean and its bound, each of shape (group_count,).

    A censored value that the mean of the uncensored ones already satisfies is dropped. The others enter at
    their threshold and make the mean a bound, unless they point in both directions.
    """
    means = compute_group_means(group_ids, np.where(bounds == 0, values, np.nan), group_count)
    if not bounds.any():
        return means, np.zeros(group_count, dtype=np.intp)
    is_included = ~np.isnan(values) & ~(bounds * (means[group_ids] - values) > 0)
    has_lower_bound = np.bincount(group_ids[is_included & (bounds > 0)], minlength=group_count) > 0
    has_upper_bound = np.bincount(group_ids[is_included & (bounds < 0)], minlength=group_count) > 0
    signs = has_lower_bound.astype(np.intp) - has_upper_bound
    bounded_means = compute_group_means(group_ids[is_included], values[is_included], group_count)
    return np.where(signs == 0, means, bounded_means), signs


def _fill_recipe_properties(snapshot: Snapshot, values: Columns) -> Columns:
    """Evaluate the properties that need no measurement, such as a price, where no value was given."""
    spec = snapshot.spec
    scope = Scope(spec, snapshot.recipes, values)
    return values | {p.name: scope(p.name) for p in spec.computed if not spec.get_operands(p.name)}
