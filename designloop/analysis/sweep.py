"""Predictions on a grid over one or two inputs, with the other inputs held constant."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.property_selection import is_standalone_property
from designloop.analysis.recipe_variation import vary_recipe
from designloop.engine.model import CampaignModel
from designloop.errors import DataError, suggest_name
from designloop.outcomes.objectives import compute_objective
from designloop.records import Array, Columns, Recipes, Scope, Snapshot, take_rows
from designloop.space.rules import is_within_space
from designloop.spec import Parameter, Spec

MAX_POINT_COUNT = 201
MIN_EFFECT_RATIO = 0.5
"""A curve is flat if its interdecile range is below this fraction of its mean interval width."""
CROSSING_TOLERANCE = 0.1
"""The largest difference between two normalised curves within a crossing's range."""


@dataclass(frozen=True)
class Sweep:
    """A grid of predictions.

    `table` has the varied `inputs`, the rest of each recipe, `P_pred`, `P_lo` and `P_hi` for each of
    `properties`, `allowed` (by the campaign's ranges and constraints) and `flag` (the extrapolation warning).
    """

    spec: Spec
    inputs: tuple[str, ...]
    properties: tuple[str, ...]
    table: pd.DataFrame

    @property
    def normalised(self) -> dict[str, Array]:
        """The non-flat curves from 0 (worst) to 1 (best): of the goals or, with under two, of all."""
        goals = [goal.name for goal in self.spec.goals if goal.name in self.properties]
        curves = {}
        for name in goals if len(goals) > 1 else self.properties:
            property_spec, values = self.spec.properties[name], self.table[f"{name}_pred"].to_numpy()
            objectives = values if property_spec.goal is None else compute_objective(property_spec, values)
            interval_width = (self.table[f"{name}_hi"] - self.table[f"{name}_lo"]).mean()
            low, high = np.quantile(objectives, [0.1, 0.9])
            if high - low > MIN_EFFECT_RATIO * interval_width + 1e-9 * np.abs(values).max():
                curves[name] = (objectives - objectives.min()) / np.ptp(objectives)
        return curves

    @property
    def crossings(self) -> pd.DataFrame:
        """A row per pair of anticorrelated curves: `first`, `second`, `at`, and its range `low` to `high`."""
        rows = []
        if len(self.inputs) == 1 and pd.api.types.is_numeric_dtype(axis := self.table[self.inputs[0]]):
            for (first, first_curve), (second, second_curve) in combinations(self.normalised.items(), 2):
                if np.cov(first_curve, second_curve)[0, 1] < 0:
                    rows.append((first, second, *_find_crossing(axis.to_numpy(), first_curve, second_curve)))
        return pd.DataFrame(rows, columns=["first", "second", "at", "low", "high"])


def compute_sweep(
    snapshot: Snapshot,
    model: CampaignModel,
    inputs: Sequence[str],
    base: Recipes,
    points: int,
    ends: tuple[float, float] | None = None,
) -> Sweep:
    """Vary `inputs` of the single recipe `base` in `points` steps. `ends` overrides the first one's range."""
    spec = snapshot.spec
    inputs = [_resolve_input(snapshot, name) for name in inputs]
    if len(set(inputs)) < len(inputs):
        raise DataError(f"{inputs[0]} is named twice; a map needs two different inputs.")
    if not 2 <= points <= MAX_POINT_COUNT:
        raise DataError(f"points is {points}; expected 2 to {MAX_POINT_COUNT} points per input.")
    axes = [_build_axis(snapshot, name, points, None if index else ends) for index, name in enumerate(inputs)]
    grid = dict(zip(inputs, map(np.ravel, np.meshgrid(*axes, indexing="ij")), strict=True))
    recipes, grid = _build_grid_recipes(spec, base, grid)
    forecast = model.predict(recipes, {name: grid[name] for name in inputs if name in spec.conditions})
    predicted = [name for name in spec.properties if forecast[f"{name}_pred"].notna().all()]
    forecast = forecast[[f"{name}_{suffix}" for name in predicted for suffix in ("pred", "lo", "hi")]]
    other_inputs = recipes.to_frame().drop(columns=inputs, errors="ignore")
    table = pd.concat([pd.DataFrame(grid), other_inputs, forecast], axis=1)
    table = table.assign(allowed=is_within_space(spec, recipes), flag=model.compute_flags(recipes))
    properties = tuple(name for name in predicted if is_standalone_property(spec, name, inputs))
    return Sweep(spec, tuple(inputs), properties, table)


def compute_mean_recipe(snapshot: Snapshot) -> Recipes:
    """Average the tested recipes, preferring those with declared elements only. Fixed inputs stay fixed."""
    spec, tested = snapshot.spec, snapshot.recipes.take(snapshot.has_state("measured", "failed"))
    alloys = tested.take(tested.amounts.any(axis=1))
    is_declared = np.isclose(alloys.get_amounts(spec.elements).sum(axis=1), 100)
    amounts = alloys.amounts[is_declared] if is_declared.any() else alloys.amounts
    mean = amounts.sum(axis=0, keepdims=True) / max(len(amounts), 1)
    for element in spec.composition.elements.values() if spec.composition else ():
        if element.fixed:
            mean[0, tested.elements.index(element.symbol)] = element.low
    process = {name: _average_parameter(p, tested.process[name]) for name, p in spec.process.items()}
    return Recipes(tested.elements, mean, process)


def _average_parameter(parameter: Parameter, values: NDArray[Any]) -> NDArray[Any]:
    """Return the fixed value, the mode of a choice, or the mean (geometric on a log scale); shape (1,)."""
    recorded = pd.Series(values).dropna()
    if recorded.empty:
        return values[:1]
    if parameter.choices:
        return np.array([parameter.choices[0] if parameter.fixed else recorded.mode()[0]], dtype=object)
    is_geometric = parameter.log and recorded.max() > 0
    mean = np.exp(np.log(recorded[recorded > 0]).mean()) if is_geometric else recorded.mean()
    return np.array([parameter.low if parameter.fixed else mean], dtype=float)


def _resolve_input(snapshot: Snapshot, name: str) -> str:
    spec = snapshot.spec
    names = list(dict.fromkeys([*spec.elements, *snapshot.recipes.elements, *spec.process, *spec.conditions]))
    matches = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    if len(matches) != 1:
        raise DataError(
            f'"{name}" is not an element, parameter or test condition of {spec.name}. '
            + suggest_name(name, names)
        )
    return matches[0]


def _build_axis(snapshot: Snapshot, name: str, points: int, ends: tuple[float, float] | None) -> NDArray[Any]:
    """Return the grid values of one input, over its declared range or else over the data's."""
    spec = snapshot.spec
    parameter, condition = spec.process.get(name), spec.conditions.get(name)
    column = snapshot.tests.conditions[name] if condition else Scope(spec, snapshot.recipes)(name)
    observed = pd.Series(column).dropna()
    if (setting := parameter or condition) and setting.choices:
        if ends:
            raise DataError(f"{name} is categorical, so it has no range. Omit the range.")
        return np.array(list(dict.fromkeys([*setting.choices, *observed])), dtype=object)
    if parameter and len(parameter.levels) > 1 and not ends:
        return np.array(sorted(parameter.levels), dtype=float)
    element = spec.composition.elements.get(name) if spec.composition else None
    declared = parameter or element
    if declared and not declared.fixed and not (element and (element.low, element.high) == (0, 100)):
        low, high = ends or (0.0 if element and element.optional else declared.low, declared.high)
    else:
        low, high = ends or (observed.min(), observed.max())
    if not -np.inf < low < high < np.inf:
        raise DataError(
            f"The range of {name} is {low:g} to {high:g}; it must run from a lower number to a higher one."
            if ends
            else f"{name} has never been varied, so it has no range to sweep. Give a range."
        )
    is_log = parameter and parameter.log and low > 0
    grid = np.geomspace(low, high, points) if is_log else np.linspace(low, high, points)
    rounded = [float(f"{value:.12g}") for value in grid]
    return np.array(rounded)


def _build_grid_recipes(spec: Spec, base: Recipes, grid: Columns) -> tuple[Recipes, Columns]:
    """Return the recipes and the `grid` rows at which a composition of 100% exists."""
    recipes = vary_recipe(spec, base, grid)
    for name in set(grid) & set(spec.process):
        if pd.isna(recipes.process[name]).all():
            raise DataError(
                f"{name} exists only when {spec.process[name].when}. Sweep it at a sample where that holds."
            )
    sums_to_100 = np.isclose(recipes.amounts.sum(axis=1), 100) | (not recipes.elements)
    valid = (recipes.amounts >= 0).all(axis=1) & sums_to_100
    if valid.sum() < 2:
        raise DataError(f"The composition exceeds 100% in that range of {' and '.join(grid)}. Narrow it.")
    return recipes.take(valid), take_rows(grid, valid)


def _find_crossing(axis: Array, first: Array, second: Array) -> tuple[float, float, float]:
    """Return the highest crossing, and the range around it in which the curves agree within tolerance."""
    indices = np.linspace(0, len(axis) - 1, 4001)
    fine_axis = np.interp(indices, np.arange(len(axis)), axis)
    difference, total = np.interp(fine_axis, axis, first - second), np.interp(fine_axis, axis, first + second)
    sign_changes = np.flatnonzero(difference[:-1] * difference[1:] <= 0)
    crossing = sign_changes[np.argmax(total[sign_changes])]
    outside = np.flatnonzero(np.abs(difference) > CROSSING_TOLERANCE)
    low = outside[outside < crossing].max(initial=0)
    high = outside[outside > crossing].min(initial=len(fine_axis) - 1)
    return float(fine_axis[crossing]), float(fine_axis[low]), float(fine_axis[high])
