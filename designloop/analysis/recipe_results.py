"""Measured results pooled by recipe, with repeat counts and confidence intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.noise import Noise, estimate_recipe_noise
from designloop.analysis.sample_tables import build_sample_table
from designloop.outcomes.front import compute_eligible_mask
from designloop.outcomes.objectives import compute_objectives
from designloop.outcomes.values import compute_recipe_ids, compute_sample_values, pool_recipe_values
from designloop.records import Array, Snapshot


@dataclass(frozen=True)
class RecipeResults:
    """Arrays and tables with a row per sample, each holding the results of that sample's recipe.

    `values` and `bounds` come from `pool_recipe_values`, and `noise` covers the scored properties.
    `is_representative` marks the first measured sample of each recipe, which names it in tables, and
    `is_eligible` comes from `compute_eligible_mask`.
    """

    snapshot: Snapshot
    recipe_ids: NDArray[np.intp]
    is_representative: NDArray[np.bool_]
    is_eligible: NDArray[np.bool_]
    values: pd.DataFrame
    bounds: pd.DataFrame
    noise: dict[str, Noise]

    @cached_property
    def objectives(self) -> Array:
        """Shape (samples, goals); NaN or -inf where a value is missing or censored on its adverse side."""
        return compute_objectives(self.snapshot.spec, self.values, self.bounds)

    def find_best_sample(self, goal_index: int, mask: NDArray[np.bool_]) -> int:
        """Return the index of the eligible sample in `mask` that is best for one goal, or -1."""
        objective = self.objectives[:, goal_index]
        indices = np.flatnonzero(mask & self.is_eligible & np.isfinite(objective))
        # The other goals break ties, as between equal bounds, so that the sample is not dominated.
        ranking = np.lexsort((*-self.objectives[indices].T, -objective[indices]))
        return int(indices[ranking[0]]) if len(indices) else -1

    def build_table(self, indices: NDArray[np.intp]) -> pd.DataFrame:
        """Build the recipe and pooled values of the samples `indices`.

        `sample_count` and `failed_count` count the recipe's measured and failed samples. `P_lo` and `P_hi`
        give a 90% confidence interval for the mean of each scored property; if a value of any property is
        censored, they hold its threshold and an infinity.
        """
        columns = {}
        for header, state in (("sample_count", "measured"), ("failed_count", "failed")):
            counts = np.bincount(self.recipe_ids[self.snapshot.has_state(state)], minlength=len(self.values))
            columns[header] = counts[self.recipe_ids[indices]]
        for name in self.snapshot.spec.properties:
            values, bounds = self.values[name].to_numpy()[indices], self.bounds[name].to_numpy()[indices]
            if name in self.noise or bounds.any():
                half_widths = self.noise[name].half_widths[indices] if name in self.noise else np.nan
                half_widths = np.where(bounds == 0, half_widths, 0.0)
                low, high = self.snapshot.spec.property_bounds[name]
                lows = np.maximum(values - half_widths, np.minimum(low, values))
                highs = np.minimum(values + half_widths, np.maximum(high, values))
                columns[f"{name}_lo"] = np.where(bounds < 0, -np.inf, lows)
                columns[f"{name}_hi"] = np.where(bounds > 0, np.inf, highs)
        table = build_sample_table(self.snapshot, self.values, indices)
        return table.assign(**{header: column for header, column in columns.items() if header not in table})


def pool_results(snapshot: Snapshot) -> RecipeResults:
    recipe_ids, sample_values = compute_recipe_ids(snapshot), compute_sample_values(snapshot)
    measured = np.flatnonzero(snapshot.has_state("measured"))
    is_representative = np.zeros(len(recipe_ids), dtype=bool)
    is_representative[measured[np.unique(recipe_ids[measured], return_index=True)[1]]] = True
    names = [p.name for p in snapshot.spec.scored_properties]
    noise = {name: estimate_recipe_noise(snapshot, sample_values, name) for name in names}
    return RecipeResults(
        snapshot,
        recipe_ids,
        is_representative,
        compute_eligible_mask(snapshot),
        *pool_recipe_values(snapshot),
        noise,
    )
