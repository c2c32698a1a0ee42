"""Heats: the melts from which samples are cut as coupons."""

from dataclasses import replace

import numpy as np

from designloop.outcomes.groups import Indices, compute_group_ids, compute_group_means
from designloop.records import Recipes, Snapshot

AMOUNT_DECIMALS = 4
# Not 0.5, so that no typed decimal lies on a rounding boundary, where floating-point error would split it.
ROUNDING_OFFSET = 0.4871


def compute_composition_ids(recipes: Recipes) -> Indices:
    """Return a group id per row, shared by compositions that are equal to `AMOUNT_DECIMALS` decimals."""
    rounded_amounts = np.floor(recipes.amounts.T * 10**AMOUNT_DECIMALS + ROUNDING_OFFSET)
    return compute_group_ids(np.zeros(len(recipes)), rounded_amounts)


def compute_heat_ids(snapshot: Snapshot) -> Indices:
    """Return a heat id per sample, from 0 in order of appearance.

    A snapshot without a `heat` column has one heat per nominal composition.
    """
    if "heat" in snapshot.samples:
        return compute_group_ids(snapshot.samples["heat"].to_numpy(object))
    return compute_composition_ids(snapshot.recipes)


def compute_mean_analyses(analyses: Recipes, group_ids: Indices, group_count: int) -> Recipes:
    """Return each group's mean composition, ignoring all-zero rows; all 0 for a group without others."""
    is_analysed = analyses.amounts.any(axis=1)
    means = np.zeros((group_count, len(analyses.elements)))
    for index, column in enumerate(analyses.amounts[is_analysed].T):
        means[:, index] = compute_group_means(group_ids[is_analysed], column, group_count)
    return replace(analyses, amounts=np.nan_to_num(means), process={})
