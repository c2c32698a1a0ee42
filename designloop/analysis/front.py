"""The measured Pareto front as a table, with each recipe's membership probability and the recommendation."""

from typing import TYPE_CHECKING

import moocore
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.recipe_results import RecipeResults, pool_results
from designloop.outcomes.front import compute_front_mask
from designloop.outcomes.objectives import compute_objectives, is_within_limits
from designloop.records import Array, Snapshot
from designloop.space.rules import is_within_space

if TYPE_CHECKING:
    from designloop.engine.model import CampaignModel

MIN_DRAW_COUNT, MAX_DRAW_COUNT = 25, 400
MAX_COMPARISON_COUNT = 4e8
"""Each draw compares every pair of recipes, so a large front gets fewer draws."""
MIN_COMPETITOR_COUNT = 300
MAX_YIELD_CANDIDATES = 50


def build_front_table(
    snapshot: Snapshot, everything: bool = False, model: CampaignModel | None = None
) -> pd.DataFrame:
    """Pool the results of `snapshot` by recipe, and return `tabulate_front` of them."""
    return tabulate_front(pool_results(snapshot), everything, model)


def tabulate_front(results: RecipeResults, everything: bool, model: CampaignModel | None) -> pd.DataFrame:
    """Build a row per recipe on the front, best first on the first goal.

    The columns are those of `RecipeResults.build_table`, `chance_on_front` and `best_compromise`.
    `attrs["noise"]` names the source of each property's standard errors. With `everything`, recipes outside
    the ranges and limits compete too.

    With `[tolerances]` and a `model`, the recommendation maximises `predicted_yield` times the utility of
    its lower confidence bounds. It may be behind the front, and then gets a row marked `is_dominated`.
    """
    snapshot, values, spec = results.snapshot, results.values, results.snapshot.spec
    on_front = compute_front_mask(snapshot, everything=everything)
    objectives, members = results.objectives, np.flatnonzero(on_front)
    is_comparable = results.is_representative & np.isfinite(objectives).all(axis=1)
    if not everything:
        # Noise can bring a recipe within the limits, but cannot make it eligible otherwise.
        misses_limits = ~is_within_limits(spec, values, results.bounds)
        is_comparable &= results.is_eligible | (misses_limits & is_within_space(spec, snapshot.recipes))
    rated_objectives = _compute_lower_bounds(results) if spec.tolerances else objectives
    scores = utilities = _compute_utilities(rated_objectives, on_front, is_comparable, results.is_eligible)
    yields = None
    if model and len(members) and spec.tolerances and any(p.has_limits for p in spec.properties.values()):
        yields = _predict_yields(results, model, utilities, on_front)
        if np.nansum(yields) > 0:
            scores = utilities * np.nan_to_num(yields)
            if scores.max() > scores[members].max():
                members = np.append(members, scores.argmax())
    if spec.goals:
        members = members[np.argsort(-objectives[members, 0], kind="stable")]
    # Without goals, the limits are the only criterion, even for `everything`.
    ignores_limits = everything and bool(spec.goals)
    names = [p.name for p in (spec.goals if ignores_limits else spec.scored_properties)]
    competitors = _select_competitors(results, members, is_comparable)
    probabilities = _estimate_front_probabilities(results, members, competitors, names, ignores_limits)
    table = results.build_table(members).assign(chance_on_front=probabilities)
    ranking = np.lexsort((-np.nan_to_num(probabilities), -scores[members].round(9)))
    table["best_compromise"] = np.isin(np.arange(len(members)), ranking[:1])
    if yields is not None:
        table = table.assign(predicted_yield=yields[members], is_dominated=~on_front[members])
    table.attrs["noise"] = {name: results.noise[name].source for name in names if len(members)}
    return table


def _compute_lower_bounds(results: RecipeResults) -> Array:
    """Return the objectives at the adverse end of their 90% intervals, shape (samples, goals).

    A confirmed recipe then keeps its rank against a single sample whose lead is within the noise.
    """
    bounds = results.objectives.copy()
    for index, goal in enumerate(results.snapshot.spec.goals):
        bounds[:, index] -= np.nan_to_num(results.noise[goal.name].half_widths)
    return bounds


def _compute_utilities(
    objectives: Array,
    on_front: NDArray[np.bool_],
    is_comparable: NDArray[np.bool_],
    is_eligible: NDArray[np.bool_],
) -> Array:
    """Return each row's closeness to the ideal point: 1 at that point, and 0.1 for the farthest row.

    Each goal is scaled by its range on the front or, where that is 0, over the comparable rows.
    """
    if not on_front.any():
        return np.zeros(len(objectives))
    front_ranges = np.ptp(objectives[on_front], axis=0)
    scales = np.where(front_ranges > 0, front_ranges, np.ptp(objectives[is_comparable], axis=0))
    ideal_point = objectives[on_front | (is_comparable & is_eligible)].max(axis=0)
    shortfalls = (ideal_point - objectives) / np.where(scales > 0, scales, 1.0)
    distances = np.linalg.norm(shortfalls, axis=1)
    scores = 1 - 0.9 * distances / (distances[is_comparable].max() or 1.0)
    return np.asarray(np.where(is_comparable, scores, 0.0))


def _predict_yields(
    results: RecipeResults, model: CampaignModel, utilities: Array, on_front: NDArray[np.bool_]
) -> Array:
    """Predict the yields of the front and of the eligible recipes that could outscore it; NaN for others."""
    indices = np.flatnonzero(on_front | (results.is_eligible & results.is_representative & (utilities > 0)))
    yields, best_score = np.full(len(utilities), np.nan), 0.0
    for index in indices[np.argsort(-utilities[indices], kind="stable")[:MAX_YIELD_CANDIDATES]]:
        # A yield is at most 1, so the utility bounds the score.
        if on_front[index] or utilities[index] > best_score:
            yields[index] = model.predict_yield(results.snapshot.recipes.take([index]))[0]
            best_score = max(best_score, utilities[index] * yields[index])
    return yields


def _select_competitors(
    results: RecipeResults, members: NDArray[np.intp], is_comparable: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Return the other recipes nearest to `members` in property space, within the limits or not."""
    spec = results.snapshot.spec
    if not spec.goals or not len(members):
        return np.empty(0, dtype=np.intp)
    competitors = np.setdiff1d(np.flatnonzero(is_comparable), members)
    max_count = max(MIN_COMPETITOR_COUNT, 2 * len(members))
    if len(competitors) <= max_count:
        return competitors
    values = results.values[[p.name for p in spec.scored_properties]]
    scaled = (values / values.std()).fillna(0).to_numpy()
    norms = np.square(scaled).sum(axis=1)
    distances = (norms[members] - 2 * scaled[competitors] @ scaled[members].T).min(axis=1) + norms[
        competitors
    ]
    nearest = np.argsort(distances)[:max_count]
    return np.asarray(competitors[nearest])


def _estimate_front_probabilities(
    results: RecipeResults,
    members: NDArray[np.intp],
    competitors: NDArray[np.intp],
    names: list[str],
    ignores_limits: bool,
) -> Array:
    """Estimate by Monte Carlo how often each member is on the front when `names` vary within their errors.

    The result is NaN for a member with an uncensored value whose error is unknown.
    """
    if not len(members):
        return np.empty(0)
    spec, rng = results.snapshot.spec, np.random.default_rng(0)
    rows = np.concatenate([members, competitors])
    draw_count = int(np.clip(MAX_COMPARISON_COUNT / len(rows) ** 2, MIN_DRAW_COUNT, MAX_DRAW_COUNT))
    shape = (draw_count, len(rows))
    draws = {name: np.broadcast_to(column.to_numpy()[rows], shape) for name, column in results.values.items()}
    bounds = {name: column.to_numpy()[rows] for name, column in results.bounds.items()}
    for name in names:
        errors = np.nan_to_num(results.noise[name].errors[rows])
        draws[name] = draws[name] + errors * rng.standard_normal(shape)
    on_front = np.ones(shape, dtype=bool) if ignores_limits else is_within_limits(spec, draws, bounds)
    if spec.goals:
        for mask, points in zip(on_front, compute_objectives(spec, draws), strict=True):
            mask[mask.copy()] = moocore.is_nondominated(points[mask], maximise=True, keep_weakly=True)
    probabilities = on_front[:, : len(members)].mean(axis=0)
    for name in names:
        is_uncensored = bounds[name][: len(members)] == 0
        probabilities[is_uncensored & np.isnan(results.noise[name].errors[members])] = np.nan
    return np.asarray(probabilities)
