"""The Pareto front of the measured recipes."""

import moocore
import numpy as np
import pandas as pd

from designloop.outcomes.groups import Mask, count_occurrences
from designloop.outcomes.objectives import compute_objectives, is_within_limits
from designloop.outcomes.values import compute_recipe_ids, pool_recipe_values
from designloop.records import Snapshot
from designloop.space.rules import is_within_space


def compute_eligible_mask(snapshot: Snapshot) -> Mask:
    """Mark the measured samples whose recipe is in the design space and, pooled, meets every limit.

    A recipe with more failed than measured samples is not eligible.
    """
    return _compute_eligible_mask(snapshot, *pool_recipe_values(snapshot))


def compute_front_mask(snapshot: Snapshot, *, everything: bool = False) -> Mask:
    """Mark the first measured sample of each eligible recipe that no other dominates.

    With `everything`, every measured recipe competes, eligible or not.
    """
    values, bounds = pool_recipe_values(snapshot)
    objectives = compute_objectives(snapshot.spec, values, bounds)
    mask = snapshot.has_state("measured") if everything else _compute_eligible_mask(snapshot, values, bounds)
    indices = np.flatnonzero(mask & np.isfinite(objectives).all(axis=1))
    indices = indices[count_occurrences(compute_recipe_ids(snapshot)[indices]) == 0]
    objectives = objectives[indices]
    if objectives.shape[1] == 1 and len(indices):
        indices = indices[objectives[:, 0] == objectives.max()]
    elif objectives.size:
        indices = indices[moocore.is_nondominated(objectives, maximise=True, keep_weakly=True)]
    return np.isin(np.arange(len(mask)), indices)


def _compute_eligible_mask(snapshot: Snapshot, values: pd.DataFrame, bounds: pd.DataFrame) -> Mask:
    spec, recipe_ids = snapshot.spec, compute_recipe_ids(snapshot)
    is_measured = snapshot.has_state("measured")
    net_successes = np.bincount(recipe_ids, is_measured.astype(float) - snapshot.has_state("failed"))
    is_feasible = is_within_space(spec, snapshot.recipes) & (net_successes[recipe_ids] >= 0)
    return np.asarray(is_measured & is_feasible & is_within_limits(spec, values, bounds))
