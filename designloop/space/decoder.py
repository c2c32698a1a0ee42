"""Decode unit-cube points to nearby feasible integer positions."""

import numpy as np

from designloop.records import Array
from designloop.space.grid import ABSENT_FRACTION, Grid, Mask
from designloop.space.margins import Margins
from designloop.space.mixture import Bounds, normalize_total, round_positions, sample_amounts, select_bounds
from designloop.space.repair import project_positions, repair_integer_positions

REPAIR_CHUNK_SIZE = 512


class Decoder:
    """Points and positions have shape (rows, axes), with a column for fixed axes too."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.margins = Margins(grid)
        self._selects_axes = bool(grid.optional.any()) or grid.has_element_count_limit

    def sample_positions(self, count: int, rng: np.random.Generator) -> Array:
        """Return uniform fractional positions that satisfy the total, but maybe not the constraints."""
        grid = self.grid
        points = rng.random((count, grid.axis_count))
        bounds = select_bounds(grid, points >= ABSENT_FRACTION, rng.random(points.shape))
        present_points = ABSENT_FRACTION + (1 - ABSENT_FRACTION) * rng.random(points.shape)
        positions = grid.convert_to_positions(np.where(grid.optional, present_points, points))
        positions = sample_amounts(grid, positions, bounds, rng)
        return np.where(grid.categorical, positions.round(), positions)

    def decode_points(self, points: Array, frozen: Mask) -> tuple[Array, Mask]:
        """Return integer positions and whether each is feasible. Repair does not move the `frozen` axes."""
        grid = self.grid
        bounds = select_bounds(grid, points >= ABSENT_FRACTION, points)
        positions = normalize_total(grid, grid.convert_to_positions(points), bounds)
        positions = round_positions(grid, positions, bounds)
        feasible = self.margins.is_feasible(positions)
        frozen = frozen | grid.categorical
        infeasible_rows = np.flatnonzero(~feasible & grid.variable.any())
        for start in range(0, len(infeasible_rows), REPAIR_CHUNK_SIZE):
            rows = infeasible_rows[start : start + REPAIR_CHUNK_SIZE]
            positions[rows], feasible[rows] = self._repair_rows(
                positions[rows], bounds.take_rows(rows), frozen
            )
            if self._selects_axes and len(rows := rows[~feasible[rows]]):
                relaxed, new_bounds = self._reselect_axes(positions[rows], points[rows], frozen)
                positions[rows], feasible[rows] = self._repair_rows(relaxed, new_bounds, frozen)
        return positions, feasible

    def _repair_rows(self, positions: Array, bounds: Bounds, frozen: Mask) -> tuple[Array, Mask]:
        bounds = bounds.freeze_axes(positions, frozen)
        projected = project_positions(self.margins, bounds.clip_positions(positions), bounds)
        return repair_integer_positions(self.margins, round_positions(self.grid, projected, bounds), bounds)

    def _reselect_axes(self, positions: Array, points: Array, frozen: Mask) -> tuple[Array, Bounds]:
        """Project with every axis allowed, then select the axes on which the constraints depend."""
        grid, columns = self.grid, self.margins.constraint_columns
        relaxed_bounds = Bounds(grid.minimum, grid.last).freeze_axes(positions, frozen)
        relaxed = project_positions(self.margins, positions, relaxed_bounds)
        values, jacobian, _ = self.margins.linearize_at(relaxed)
        contributions: Array = jacobian[:, columns] * relaxed[:, None]
        slack: Array = values[:, columns, None].clip(min=0) + 0.01
        required: Mask = (contributions > slack).any(axis=1) & (relaxed > 0)
        increase: Array = (relaxed - positions).clip(min=0) / grid.last.clip(min=1)
        retained: Mask = np.where(relaxed < positions, relaxed >= grid.first - 0.5, relaxed >= grid.first / 2)
        tie_breaker: Array = np.where(increase > 0, increase, points) * (relaxed > 0)
        priority: Array = 4 * required + 2 * (increase > 0) + tie_breaker
        return relaxed, select_bounds(grid, required | retained, priority)
