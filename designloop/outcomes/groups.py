"""Group-by operations on plain arrays."""

import numpy as np
from numpy.typing import NDArray

from designloop.records.columns import Array, compute_group_ids

__all__ = ["Indices", "Mask", "compute_group_ids", "compute_group_means", "count_occurrences", "split_groups"]

type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]


def compute_group_means(group_ids: Indices, values: Array, group_count: int) -> Array:
    """Return each group's mean ignoring NaN, shape (group_count,); NaN for a group without values."""
    is_present = ~np.isnan(values)
    totals = np.bincount(group_ids[is_present], values[is_present], minlength=group_count)
    counts = np.bincount(group_ids[is_present], minlength=group_count)
    return np.asarray(totals / np.where(counts, counts, np.nan))


def count_occurrences(group_ids: Indices) -> Indices:
    """Return, for each row, the number of earlier rows in its group."""
    order = np.argsort(group_ids, kind="stable")
    counts = np.empty(len(group_ids), dtype=np.intp)
    counts[order] = np.arange(len(group_ids)) - np.searchsorted(group_ids[order], group_ids[order])
    return counts


def split_groups(group_ids: Indices) -> list[Indices]:
    """Return the ascending row indices of each group."""
    order = np.argsort(group_ids, kind="stable")
    boundaries = np.flatnonzero(np.diff(group_ids[order])) + 1
    return np.split(order, boundaries) if len(group_ids) else []
