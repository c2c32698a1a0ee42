"""The sum constraint of a composition: element selection, normalisation, rounding and uniform sampling."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from designloop.records import Array
from designloop.space.grid import EPSILON, Grid, Mask


@dataclass(frozen=True)
class Bounds:
    """Position bounds of shape (rows, axes). Both are 0 on an axis that is absent from a row."""

    low: Array
    high: Array

    def take_rows(self, rows: Any) -> Self:
        return type(self)(self.low[rows], self.high[rows])

    def clip_positions(self, positions: Array) -> Array:
        raised: Array = np.maximum(positions, self.low)
        return np.minimum(raised, self.high, out=raised)

    def freeze_axes(self, positions: Array, frozen: Mask) -> Self:
        return type(self)(np.where(frozen, positions, self.low), np.where(frozen, positions, self.high))


def select_bounds(grid: Grid, requested: Mask, priority: Array) -> Bounds:
    """Choose the axes present in each row, and return their bounds.

    Optional axes are present where `requested`. Elements are then added or removed, in order of
    `priority`, to satisfy the total and the limits on the element count. Both have shape (rows, axes).
    """
    present, axes = requested | ~grid.optional, grid.element_axes
    if not (grid.optional[axes].any() or grid.has_element_count_limit):
        return Bounds(present * grid.first, present * grid.last)
    required, available = grid.minimum[axes] > 0, grid.last[axes] > 0
    preferred = present[:, axes] & available
    order = np.lexsort((-priority[:, axes], -(preferred.astype(int) + required + available)), axis=1)
    min_amounts: Array = (grid.first[axes] * grid.steps)[order]
    max_amounts: Array = (grid.last[axes] * grid.steps)[order]
    selected: Mask = np.take_along_axis(preferred, order, axis=1)
    selected |= max_amounts.cumsum(axis=1) - max_amounts < grid.min_total - EPSILON
    selected[:, : grid.min_present] = True
    selected &= (min_amounts * selected).cumsum(axis=1) <= grid.max_total + EPSILON
    selected &= selected.cumsum(axis=1) <= grid.max_present
    np.put_along_axis(present[:, axes], order, selected, axis=1)
    present[:, axes] |= required
    bounds = Bounds(present * grid.first, present * grid.last)
    # An element whose range starts at 0 counts towards min_elements only from one step.
    counted = np.arange(len(order))[:, None], order[:, : grid.min_present]
    bounds.low[counted] = bounds.low[counted].clip(1, bounds.high[counted])
    return bounds


def normalize_total(grid: Grid, positions: Array, bounds: Bounds) -> Array:
    """Scale each amount's excess over its lower bound until the total is in range; zeros stay if possible."""
    positions = bounds.clip_positions(positions)
    low, high = bounds.low[:, grid.element_axes], bounds.high[:, grid.element_axes]
    amounts = positions[:, grid.element_axes]
    for is_final_pass in (False, False, True):
        deficit = _compute_deficit(grid, positions)
        if not (abs(deficit) > EPSILON).any():
            break
        increase: Array = high - amounts if is_final_pass else (amounts - low) * (amounts < high)
        direction: Array = np.where(deficit[:, None] > 0, increase, amounts - low)
        direction_total: Array = direction @ grid.steps
        amounts += direction * (deficit / direction_total.clip(min=EPSILON))[:, None]
        amounts.clip(low, high, out=amounts)
    return positions


def round_positions(grid: Grid, positions: Array, bounds: Bounds) -> Array:
    """Round to integers. If that breaks the total, diffuse the error from coarse to fine elements."""
    rounded: Array = np.rint(positions)
    needs_diffusion = abs(_compute_deficit(grid, rounded)) > EPSILON
    if not needs_diffusion.any():
        return rounded
    adjustable: Mask = needs_diffusion[:, None] & (positions > bounds.low) & (positions < bounds.high)
    error: Array = np.zeros(len(positions))
    steps: list[float] = grid.steps.tolist()
    for axis in sorted(range(len(steps)), key=lambda index: -steps[index]):
        target: Array = positions[:, axis] + adjustable[:, axis] * error / steps[axis]
        rounded[:, axis] = target.round().clip(bounds.low[:, axis], bounds.high[:, axis])
        error += (positions[:, axis] - rounded[:, axis]) * steps[axis]
    return rounded


def sample_amounts(grid: Grid, positions: Array, bounds: Bounds, rng: np.random.Generator) -> Array:
    """Resample the amounts of rows whose total can leave its range, uniformly over valid totals.

    Independent truncated exponentials with a common rate are uniform given their sum (exponential tilting).
    The rate is chosen so that the expected sum is the target, which keeps the final rescaling small.
    """
    low: Array = bounds.low[:, grid.element_axes] * grid.steps
    high: Array = bounds.high[:, grid.element_axes] * grid.steps
    low_total: Array = low.sum(axis=1)
    high_total: Array = high.sum(axis=1)
    is_binding = (low_total < grid.min_total) | (high_total > grid.max_total)
    if not grid.element_count or not is_binding.any():
        return bounds.clip_positions(positions)
    max_total: Array = high_total.clip(max=grid.max_total)
    slack: Array = max_total - low_total.clip(min=grid.min_total)
    widths: Array = np.column_stack([high - low, slack]).clip(min=EPSILON)
    width_total: Array = widths.sum(axis=1, keepdims=True)
    target: Array = (max_total - low_total).clip(min=EPSILON)[:, None]
    # Above half of the total width, sample the distances from the upper bounds, so the rate is positive.
    is_reflected = target > width_total / 2
    target = np.where(is_reflected, width_total - target, target).clip(min=EPSILON)
    rate = _solve_tilt_rate(widths, target)
    truncation: Array = np.expm1(-rate * widths)
    draws: Array = -np.log1p(rng.random(widths.shape) * truncation) / rate
    draws = (draws * target / draws.sum(axis=1, keepdims=True)).clip(max=widths)
    draws = np.where(is_reflected, widths - draws, draws)
    positions = positions.copy()
    positions[is_binding, grid.element_axes] = ((low + draws[:, :-1]) / grid.steps)[is_binding]
    return normalize_total(grid, positions, bounds)


def _compute_deficit(grid: Grid, positions: Array) -> Array:
    """Return the signed amount, in percent, that would bring each row's total into range."""
    totals = grid.compute_totals(positions)
    return totals.clip(grid.min_total, grid.max_total) - totals


def _solve_tilt_rate(widths: Array, target: Array) -> Array:
    """Bisect for the rate (rows, 1) at which exponentials truncated at `widths` have mean sum `target`."""
    low: Array = np.zeros_like(target)
    high: Array = widths.shape[1] / target
    for _ in range(10):
        rate: Array = (low + high) / 2
        exponent: Array = (rate * widths).clip(1e-4, 500)
        means: Array = widths * (1 / exponent - 1 / np.expm1(exponent))
        exceeds_target = means.sum(axis=1, keepdims=True) > target
        low, high = np.where(exceeds_target, rate, low), np.where(exceeds_target, high, rate)
    return (low + high) / 2
