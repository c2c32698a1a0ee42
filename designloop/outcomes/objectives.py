"""Goals as objectives to maximize, and limits as margins.

`values` maps each property to an array, all of one shape. `bounds`, where given, marks censored values:
1 for `>value`, -1 for `<value`, otherwise 0. A censored value counts as the worst value that it allows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from designloop.outcomes.groups import Mask
from designloop.records import Array
from designloop.spec import Property, Spec
from designloop.spec.expression import TOLERANCE

REFERENCE_MARGIN = 0.1


def compute_objective(goal: Property, values: Any) -> Array:
    values = np.asarray(values, dtype=float)
    if isinstance(goal.goal, float):
        return np.asarray(-np.abs(values - goal.goal))
    return np.asarray(values if goal.goal == "max" else -values)


def compute_objectives(
    spec: Spec, values: Mapping[str, Any], bounds: Mapping[str, Any] | None = None
) -> Array:
    """Return objectives, shape (..., goal_count); NaN for a missing value, -inf for an unbounded one."""
    objectives = np.empty((*_get_shape(spec, values), len(spec.goals)))
    for index, goal in enumerate(spec.goals):
        objectives[..., index] = compute_objective(goal, _stack_endpoints(goal, values, bounds)).min(axis=0)
    return objectives


def compute_limit_margin(property_spec: Property, values: Any) -> Array:
    """Return each value's distance to the nearer limit; negative outside the limits."""
    values = np.asarray(values, dtype=float)
    margins = np.where(np.isnan(values), np.nan, np.inf)
    if property_spec.min is not None:
        margins = np.minimum(margins, values - property_spec.min + TOLERANCE * abs(property_spec.min))
    if property_spec.max is not None:
        margins = np.minimum(margins, property_spec.max - values + TOLERANCE * abs(property_spec.max))
    return np.asarray(margins)


def is_within_limits(spec: Spec, values: Mapping[str, Any], bounds: Mapping[str, Any] | None = None) -> Mask:
    """Mark where every limit is met. A missing value meets no limit."""
    mask = np.ones(_get_shape(spec, values), dtype=bool)
    for property_spec in spec.properties.values():
        if property_spec.has_limits:
            endpoints = _stack_endpoints(property_spec, values, bounds)
            mask &= compute_limit_margin(property_spec, endpoints).min(axis=0) >= 0
    return mask


def compute_limit_objective(goal: Property) -> float | None:
    """Return the lowest objective that the goal's limits allow, or None if it is unbounded."""
    limits = [-np.inf if goal.min is None else goal.min, np.inf if goal.max is None else goal.max]
    lowest = float(compute_objective(goal, limits).min())
    return lowest if np.isfinite(lowest) else None


def compute_reference_point(spec: Spec, front: Array, spread: Array) -> Array:
    """Return the hypervolume reference point, shape (goal_count,): the limits, or just below the nadir.

    Args:
        spec: The campaign.
        front: Objectives of the front, shape (point_count, goal_count).
        spread: The typical range of each objective, used where the front is narrower, shape (goal_count,).
    """
    nadir = front.min(axis=0)
    reference = np.asarray(nadir - REFERENCE_MARGIN * np.maximum(front.max(axis=0) - nadir, spread))
    for index, goal in enumerate(spec.goals):
        if (limit := compute_limit_objective(goal)) is not None:
            reference[index] = limit
    return reference


def _get_shape(spec: Spec, values: Mapping[str, Any]) -> tuple[int, ...]:
    return tuple(np.shape(values[next(iter(spec.properties))]))


def _stack_endpoints(
    property_spec: Property, values: Mapping[str, Any], bounds: Mapping[str, Any] | None
) -> Array:
    """Return the ends of the interval that each value allows, stacked along a new first axis."""
    column = np.asarray(values[property_spec.name], dtype=float)
    if bounds is None:
        return column[None]
    signs = np.asarray(bounds[property_spec.name])
    low, high = property_spec.physical_range or (-np.inf, np.inf)
    return np.stack([column, np.select([signs < 0, signs > 0], [low, high], column)])
