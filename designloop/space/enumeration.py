"""Exhaustive enumeration of small spaces, and deduplication of recipe lists."""

import numpy as np
from numpy.typing import NDArray

from designloop.records import Array, Recipes
from designloop.space.grid import EPSILON, Grid
from designloop.space.margins import Margins

MAX_ARRAY_SIZE = 2_000_000


def find_new_rows(candidates: Recipes, excluded: Recipes) -> NDArray[np.intp]:
    """Return the index of the first occurrence of each candidate that is not in `excluded`."""
    seen_keys, rows = set(excluded.compute_keys()), []
    for row, key in enumerate(candidates.compute_keys()):
        if key not in seen_keys:
            seen_keys.add(key)
            rows.append(row)
    return np.array(rows, dtype=np.intp)


def enumerate_positions(margins: Margins) -> Array | None:
    """Return every feasible integer position, or None if the grid is too large to enumerate."""
    grid = margins.grid
    max_row_count = MAX_ARRAY_SIZE // max(grid.axis_count, 10)
    positions = grid.minimum[None]
    for axis in np.flatnonzero(grid.variable).tolist():
        low, high = _compute_axis_range(grid, positions, axis)
        counts: Array = (high - low.clip(min=grid.first[axis]) + 1).clip(min=0)
        if counts.sum() + len(positions) > max_row_count:
            return None
        repeats = counts.astype(int)
        expanded = np.repeat(positions, repeats, axis=0)
        expanded[:, axis] = np.repeat(high + counts.cumsum() - counts, repeats) - np.arange(len(expanded))
        positions = np.concatenate([positions[grid.optional[axis] & (low <= 0)], expanded])
    return positions[margins.is_feasible(positions)]


def _compute_axis_range(grid: Grid, positions: Array, axis: int) -> tuple[Array, Array]:
    """Return the range on `axis` in which each row can reach the total; later axes are at their minimum."""
    high: Array = np.full(len(positions), grid.last[axis])
    if axis >= grid.element_count:
        return np.zeros(len(positions)), high
    step = grid.steps[axis]
    other_total = grid.compute_totals(positions) - positions[:, axis] * step
    later_capacity = ((grid.last - grid.minimum)[grid.element_axes] * grid.steps)[axis + 1 :].sum()
    element_counts = np.count_nonzero(positions[:, grid.element_axes], axis=1)
    high[(positions[:, axis] == 0) & (element_counts >= grid.max_present)] = 0
    max_position: Array = np.floor((grid.max_total - other_total) / step + EPSILON)
    min_position: Array = np.ceil((grid.min_total - other_total - later_capacity) / step - EPSILON)
    return min_position, np.minimum(high, max_position)
