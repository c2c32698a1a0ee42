"""The conversion of a model's sample paths to normalised objectives."""

from dataclasses import dataclass, replace
from typing import Any

import moocore
import numpy as np
from numpy.typing import NDArray

from designloop.acquisition.base import Candidates
from designloop.engine.model import CampaignModel
from designloop.engine.perturbation import propagate_scatter
from designloop.outcomes.objectives import compute_limit_margin, compute_objective, compute_reference_point
from designloop.records import Array, Columns, Recipes
from designloop.spec import Property

UNKNOWN_OBJECTIVE = -1e3
CERTAIN_PROBABILITY = 0.95


@dataclass(frozen=True)
class ObjectiveSampler:
    """Samples each goal's distance beyond `reference`, in units of `scales`; both have shape (goals,).

    Without `goals`, as when no recipe is known to meet the limits, the one objective is the least margin
    to a limit.

    Attributes:
        limit_scales: The typical range of each property that has limits.
        posterior_scale: See `CampaignModel.sample_paths`.
        max_step: The distance from the data, in units of its spacing, that is free of penalty.
    """

    model: CampaignModel
    goals: tuple[Property, ...]
    limit_scales: dict[str, float]
    reference: Array
    scales: Array
    posterior_scale: float | None
    max_step: float = np.inf

    @property
    def reference_values(self) -> dict[str, float]:
        """The reference point in the goals' units; for a target value, the distance from it."""
        pairs = zip(self.goals, self.reference.tolist(), strict=True)
        return {goal.name: value if goal.goal == "max" else -value for goal, value in pairs}

    def sample_objectives(self, recipes: Recipes) -> Array:
        """Return shape (paths, rows, goals)."""
        names = {*self.limit_scales, *(goal.name for goal in self.goals)}
        paths = self.model.sample_paths(recipes, names, self.posterior_scale)
        objectives = margins = self.compute_margins(recipes, paths)[..., None]
        if self.goals:
            objectives = np.stack([compute_objective(goal, paths[goal.name]) for goal in self.goals], axis=-1)
            objectives = (objectives - self.reference) / self.scales
            objectives = np.where(margins >= 0, objectives, np.minimum(objectives, margins))
        return np.where(np.isfinite(objectives), objectives, UNKNOWN_OBJECTIVE)

    def evaluate_candidates(self, recipes: Recipes, origins: NDArray[Any] | None = None) -> Candidates:
        model = self.model
        features, penalties = model.novelty.encode_recipes(model.spec, recipes), np.zeros(len(recipes))
        if self.max_step < np.inf:
            excess = (model.novelty.compute_relative_distances(features) / self.max_step - 1).clip(0)
            penalties = model.config.extrapolation_penalty * excess
        return Candidates(
            recipes,
            self.sample_objectives(recipes),
            model.predict_success_probability(recipes).clip(1e-12),
            penalties,
            features,
            recipes.compute_keys(),
            np.arange(len(recipes)) if origins is None else origins,
        )

    def compute_margins(self, recipes: Recipes, values: Columns) -> Array:
        """Return the least normalised margin to a limit, less the allowance for production scatter."""
        model, spec = self.model, self.model.spec
        scatter_sds: Columns = {}
        if spec.tolerances and self.limit_scales:
            scatter_sds = propagate_scatter(
                spec, recipes, spec.tolerances, lambda rows: model.predict_mean(rows, names=self.limit_scales)
            )
        margins = np.full(next(iter(values.values())).shape, np.inf)
        for name, scale in self.limit_scales.items():
            allowance = model.config.production_z_score * scatter_sds.get(name, 0)
            margins = np.minimum(
                margins, (compute_limit_margin(spec.properties[name], values[name]) - allowance) / scale
            )
        return margins


def create_objective_sampler(
    model: CampaignModel, probes: Recipes, has_feasible_sample: bool, limit_step: bool
) -> ObjectiveSampler:
    """Scale the objectives by the predictions for `probes`, which show the range of the search space.

    With `limit_step`, proposals stay near the data: the better the held-out fit, the farther they may go.
    """
    spec = model.spec
    means = model.predict_mean(probes, names=[each.name for each in spec.scored_properties])
    known = [each for each in spec.scored_properties if np.isfinite(means[each.name]).any()]
    limit_scales = {each.name: _compute_spread(means[each.name]) for each in known if each.has_limits}
    held_out_r2 = float(np.concatenate([group.held_out_r2 for group in model.groups]).mean())
    max_step = 1 + held_out_r2 if limit_step else np.inf
    sampler = ObjectiveSampler(model, (), limit_scales, np.empty(0), np.empty(0), None, max_step)
    goals = tuple(each for each in known if each.goal is not None)
    if not goals:
        return sampler
    if limit_scales and not has_feasible_sample:
        probabilities = (sampler.sample_objectives(probes) >= 0).mean(axis=0)
        if np.quantile(probabilities, 0.8) < CERTAIN_PROBABILITY:
            return sampler
    points = np.column_stack([compute_objective(goal, means[goal.name]) for goal in goals])
    is_complete = np.isfinite(points).all(axis=1)
    is_feasible = is_complete & (sampler.compute_margins(probes, means) >= 0)
    usable = np.nan_to_num(points[is_feasible if is_feasible.any() else is_complete | ~is_complete.any()])
    front = usable[moocore.is_nondominated(usable, maximise=True)] if len(goals) > 1 else usable
    spreads = np.array([_compute_spread(column) for column in points.T])
    reference = compute_reference_point(
        replace(spec, properties={goal.name: goal for goal in goals}), front, spreads
    )
    scales = np.maximum(front.max(axis=0) - reference, spreads / 4)
    return replace(
        sampler, goals=goals, reference=reference, scales=scales, posterior_scale=model.config.posterior_scale
    )


def _compute_spread(values: Array) -> float:
    low, high = np.nanquantile(values, [0.05, 0.95])
    return float(max(high - low, 0.02 * abs(high))) or 1.0
