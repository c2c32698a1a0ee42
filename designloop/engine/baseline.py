"""What a batch has to improve on: the best measured samples, and the pending ones."""

from dataclasses import dataclass, replace

import moocore
import numpy as np
from numpy.typing import NDArray

from designloop.acquisition.hypervolume import HypervolumeImprovement
from designloop.acquisition.improvement import ExpectedImprovement
from designloop.engine.model import CampaignModel
from designloop.engine.objectives import ObjectiveSampler
from designloop.outcomes.objectives import compute_limit_margin, compute_objective
from designloop.outcomes.values import pool_recipe_values
from designloop.records import Recipes, Snapshot
from designloop.space.rules import is_within_space
from designloop.surrogates.base import PATH_COUNT

MAX_MEASURED_COUNT = 200
SUFFICIENT_MARGIN = 0.05
"""Without goals, a margin to the limits beyond this fraction of a property's range adds nothing."""


@dataclass(frozen=True)
class Baseline:
    """`measured_rows` and `pending_rows` index the snapshot's samples."""

    snapshot: Snapshot
    measured_rows: NDArray[np.intp]
    pending_rows: NDArray[np.intp]
    has_feasible_sample: bool

    @property
    def measured(self) -> Recipes:
        return self.snapshot.recipes.take(self.measured_rows)

    def create_acquisition(self, sampler: ObjectiveSampler) -> ExpectedImprovement:
        """Return the acquisition function of an empty batch."""
        rng, goal_count = np.random.default_rng(0), len(sampler.goals)
        measured = sampler.evaluate_candidates(self.measured)
        if goal_count:
            hypervolume = HypervolumeImprovement.create_empty(PATH_COUNT, goal_count, rng).add_samples(
                measured.objectives
            )
        else:
            hypervolume = HypervolumeImprovement.create_empty(PATH_COUNT, 1, rng, SUFFICIENT_MARGIN)
        keys = frozenset(get_taken_recipes(self.snapshot).compute_keys())
        config = sampler.model.config.acquisition
        acquisition = ExpectedImprovement(
            hypervolume, goal_count > 0, keys, measured.features, measured.features[:0], config
        )
        if len(self.pending_rows):
            pending = sampler.evaluate_candidates(self.snapshot.recipes.take(self.pending_rows))
            acquisition = acquisition.add_pending_candidates(pending)
        return replace(acquisition, total_gain=0.0)


def get_taken_recipes(snapshot: Snapshot) -> Recipes:
    """Return the recipes that must not be proposed again."""
    return snapshot.recipes.take(snapshot.has_state("pending", "measured", "failed"))


def build_baseline(snapshot: Snapshot, model: CampaignModel) -> Baseline:
    spec = snapshot.spec
    rows = np.flatnonzero(snapshot.has_state("measured") & is_within_space(spec, snapshot.recipes))
    scored = [each for each in spec.scored_properties if model.has_property(each.name)]
    pooled = pool_recipe_values(snapshot)[0]
    values = {each.name: pooled[each.name].to_numpy(float, copy=True)[rows] for each in scored}
    if (is_incomplete := np.isnan(np.column_stack(list(values.values()))).any(axis=1)).any():
        means = model.predict_mean(snapshot.recipes.take(rows[is_incomplete]), names=values)
        for name, column in values.items():
            column[is_incomplete] = np.where(
                np.isnan(column[is_incomplete]), means[name], column[is_incomplete]
            )
    is_feasible = np.logical_and.reduce(
        [compute_limit_margin(each, values[each.name]) >= 0 for each in scored]
    )
    if len(rows) > MAX_MEASURED_COUNT:
        objectives = [compute_objective(each, values[each.name]) for each in scored if each.goal is not None]
        ranks = np.zeros(len(rows))
        if objectives:
            ranks = moocore.pareto_rank(np.nan_to_num(np.column_stack(objectives), nan=-1e300), maximise=True)
        rows = rows[np.lexsort((ranks, ~is_feasible))[:MAX_MEASURED_COUNT]]
    return Baseline(snapshot, rows, np.flatnonzero(snapshot.has_state("pending")), bool(is_feasible.any()))
