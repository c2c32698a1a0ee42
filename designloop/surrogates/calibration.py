"""Grouped cross-validation, and the calibration of intervals on its errors."""

import numpy as np

from designloop.surrogates.base import Array, Indices, Mask

FOLD_COUNT = 5
Z90 = 1.6448536269514722
"""The half-width of a central 90% interval, in standard deviations."""
SCALE_PRIOR_GROUPS = 15
"""The prior interval scale counts as much as so many held-out compositions."""


def create_group_folds(group_ids: Indices, fold_count: int, rng: np.random.Generator) -> list[Mask]:
    """Return a mask (rows,) for each fold, with whole groups in each; fewer folds if groups are few."""
    unique_ids, group_indices = np.unique(group_ids, return_inverse=True)
    fold_ids = (rng.permutation(len(unique_ids)) % fold_count)[group_indices]
    return [fold_ids == fold_id for fold_id in np.unique(fold_ids)]


def create_shared_folds(group_ids: Indices) -> list[Mask]:
    """Return the folds on which every member of an ensemble is scored."""
    return create_group_folds(group_ids, FOLD_COUNT, np.random.default_rng(0))


def fit_interval_scales(errors: Array, group_ids: Indices, prior_scale: float = 1.0) -> Array:
    """Return the factor (targets,) on each predictive sd that gives 90% coverage, shrunk to `prior_scale`.

    The quantile has the finite-sample correction of split conformal prediction (Lei et al., JASA 113 (2018)
    1094). Each group has equal weight, so that one much-tested alloy does not speak for new ones.

    Args:
        errors: Shape (rows, targets): held-out errors in predictive sds, NaN where unknown.
        group_ids: Shape (rows,).
    """
    scales = np.full(errors.shape[1], prior_scale)
    for index, column in enumerate(errors.T):
        is_known = np.isfinite(column)
        _, inverse, sizes = np.unique(group_ids[is_known], return_inverse=True, return_counts=True)
        if group_count := len(sizes):
            level = min(0.9 * (group_count + 1) / group_count, 1.0)
            quantile = np.quantile(
                np.abs(column[is_known]), level, weights=1 / sizes[inverse], method="inverted_cdf"
            )
            data_weight = group_count / (group_count + SCALE_PRIOR_GROUPS)
            scales[index] = max(float(quantile) / Z90, 0.1) ** data_weight * prior_scale ** (1 - data_weight)
    return scales


def fit_correlation_factor(errors: Array) -> Array:
    """Return the matrix (targets, targets) that correlates independent normals like standardised `errors`."""
    complete = np.clip(errors[np.isfinite(errors).all(axis=1)], -3, 3)
    covariance = complete.T @ complete + 2 * np.eye(errors.shape[1])
    sds = np.sqrt(covariance.diagonal())
    return np.asarray(np.linalg.cholesky(covariance / np.outer(sds, sds)).T)
