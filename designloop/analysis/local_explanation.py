"""Explanation of one prediction of the campaign's model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.property_selection import is_standalone_property
from designloop.analysis.recipe_variation import rebalance_recipes
from designloop.engine.model import CampaignModel
from designloop.outcomes.values import compute_sample_values
from designloop.records import IDENTITY_DECIMALS, Columns, Recipes, Scope, Snapshot, take_rows
from designloop.spec import Spec
from designloop.surrogates.random_features import compute_distances

PATH_COUNT = 256
NEIGHBOR_COUNT = 3
ELEMENT_STEP_COUNT = 40


@dataclass(frozen=True)
class Explanation:
    """Shapley values of one prediction, its physical terms and its nearest neighbors.

    Attributes:
        typical, predicted: Per property, the mean prediction over the measured samples, and the recipe's.
        pushes: `property`, `input`, `value` (the recipe's) and `push` (the Shapley value, in the property's
            unit), by descending magnitude. A property's pushes sum to `predicted - typical`.
        nearest: The most similar measured samples, and the nearest in composition if it is not among them:
            `sample`, `formula`, `dissimilarity` (1 is the range of one input), the process and the results.
        physical_terms: `property`, `term`, and its contribution to the physical prior for the recipe
            (`value`) and on average over the measured samples (`typical`), in the property's unit.
    """

    typical: dict[str, float]
    predicted: dict[str, float]
    pushes: pd.DataFrame
    nearest: pd.DataFrame
    physical_terms: pd.DataFrame


def explain_prediction(
    snapshot: Snapshot, model: CampaignModel, recipe: Recipes, conditions: Columns | None = None
) -> Explanation:
    """Estimate Shapley values by permutation sampling, with the measured samples as the background.

    See Štrumbelj and Kononenko, Knowledge and Information Systems 41 (2014) 647.
    """
    spec, rng, conditions = snapshot.spec, np.random.default_rng(0), conditions or {}
    measured = np.unique(snapshot.tests.sample)
    endpoints = Recipes.concatenate([recipe, _select_background(model, snapshot.recipes.take(measured))])
    steps = _list_steps(spec, endpoints)
    permutations = rng.permuted(np.tile(np.arange(len(steps)), (PATH_COUNT // 2, 1)), axis=1)
    # Antithetic sampling: each permutation is also applied in reverse.
    positions = np.stack([permutations, len(steps) - 1 - permutations], axis=1).reshape(
        PATH_COUNT, len(steps)
    )
    paths = _build_paths(spec, endpoints, steps, positions)
    predictions = model.predict_mean(paths, take_rows(conditions, np.zeros(len(paths), dtype=int)))
    given_conditions = [name for name, column in conditions.items() if pd.notna(column[0])]
    typical, predicted, rows, scope = {}, {}, [], Scope(spec, recipe)
    for name, values in predictions.items():
        path_values = values.reshape(PATH_COUNT, len(steps) + 1)
        is_finite = np.isfinite(path_values).all(axis=1)
        if is_finite.any() and is_standalone_property(spec, name, given_conditions):
            typical[name], predicted[name] = path_values[is_finite][:, [0, -1]].mean(axis=0).tolist()
            increments = np.take_along_axis(np.diff(path_values), positions, axis=1)[is_finite].mean(axis=0)
            shapley = (
                pd.Series(increments, steps).groupby(level=0).sum().sort_values(key=abs, ascending=False)
            )
            rows += [(name, key, scope(key)[0], v) for key, v in shapley.items() if v]
    endpoint_conditions = take_rows(conditions, np.zeros(len(endpoints), dtype=int))
    prior_terms = model.compute_prior_terms(endpoints, endpoint_conditions)
    term_rows = [
        (name, term, values[0], values[1:].mean())
        for name in predicted
        for term, values in prior_terms.get(name, {}).items()
        if values.any()
    ]
    return Explanation(
        typical,
        predicted,
        pd.DataFrame(rows, columns=["property", "input", "value", "push"]),
        _find_nearest_samples(snapshot, model, recipe, measured),
        pd.DataFrame(term_rows, columns=["property", "term", "value", "typical"]),
    )


def _select_background(model: CampaignModel, measured: Recipes) -> Recipes:
    """Return a start for each pair of paths, stratified by the prediction of one property."""
    name = model.modelled_names[-1]
    predictions = model.predict_mean(measured, names=[name])
    quantiles = (np.arange(PATH_COUNT) // 2 + 0.5) / (PATH_COUNT // 2)
    order = np.argsort(predictions[name], kind="stable")
    return measured.take(order[(quantiles * len(order)).astype(int)])


def _list_steps(spec: Spec, recipes: Recipes) -> list[str]:
    """List the inputs that differ between `recipes`, once for each step that they take along a path.

    Without a balance, a step dilutes every other element, so large steps would misattribute its effect.
    """
    balance = spec.composition.balance if spec.composition else None
    value_counts = recipes.to_frame().nunique(dropna=False)
    names = [name for name, count in value_counts.items() if count > 1 and name != balance]
    elements = [name for name in names if name not in spec.process]
    return names if balance or not elements else names + elements * (ELEMENT_STEP_COUNT // len(elements))


def _build_paths(spec: Spec, endpoints: Recipes, steps: list[str], positions: NDArray[np.intp]) -> Recipes:
    """Build every point of every path; path n runs from row n + 1 of `endpoints` to row 0.

    `positions`, shape (paths, steps), gives the position of each step within its path.
    """
    point_count = len(steps) + 1
    points = endpoints.take(np.arange(1, PATH_COUNT + 1).repeat(point_count))
    differences = endpoints.amounts[0] - points.amounts
    for name, position in zip(steps, positions.T, strict=True):
        is_applied = (position[:, None] < np.arange(point_count)).ravel()
        if name in points.process:
            points.process[name][is_applied] = endpoints.process[name][0]
        else:
            column = endpoints.elements.index(name)
            points.amounts[is_applied, column] += differences[is_applied, column] / steps.count(name)
    points = rebalance_recipes(spec, points)
    amounts = np.maximum(points.amounts, 0)
    points.amounts[:] = 100 * amounts / np.maximum(amounts.sum(axis=1, keepdims=True), 1e-9)
    # Each path ends at the exact recipe, without rebalancing.
    indices = np.arange(len(points))
    indices = np.where(indices % point_count == len(steps), 0, indices + 1)
    return Recipes.concatenate([endpoints.take([0]), points]).take(indices)


def _find_nearest_samples(
    snapshot: Snapshot, model: CampaignModel, recipe: Recipes, candidates: NDArray[np.intp]
) -> pd.DataFrame:
    spec, values = snapshot.spec, compute_sample_values(snapshot)
    # A sample that was tested only at other conditions has no value to show.
    has_value = (
        values[[name for name in values if spec.get_operands(name)]].iloc[candidates].notna().any(axis=1)
    )
    candidates = candidates[has_value.to_numpy()] if has_value.any() else candidates
    recipes = snapshot.recipes.take(candidates)
    distances = compute_distances(*(model.novelty.encode_recipes(spec, rows) for rows in (recipe, recipes)))[
        0
    ]
    nearest = np.argsort(distances, kind="stable")[:NEIGHBOR_COUNT]
    if spec.composition:
        # With many process parameters, a sample of the same alloy may not be among the nearest.
        amounts = Recipes.concatenate([recipe, recipes]).amounts
        composition_distances = np.abs(amounts[1:] - amounts[0]).sum(axis=1).round(IDENTITY_DECIMALS)
        if composition_distances.min() < composition_distances[nearest].min():
            nearest = np.append(nearest, np.lexsort((distances, composition_distances))[0])
    indices = candidates[nearest]
    labels = snapshot.samples.iloc[indices][["sample", "formula"] if spec.composition else ["sample"]]
    process = {
        name: column
        for name, column in recipes.take(nearest).process.items()
        if not spec.process[name].fixed or (column != recipe.process[name][0]).any()
    }
    results = {
        name: values[name].to_numpy()[indices] for name in values if is_standalone_property(spec, name)
    }
    table = labels.assign(dissimilarity=distances[nearest].round(3), **process, **results)
    return table.reset_index(drop=True).dropna(axis=1, how="all")
