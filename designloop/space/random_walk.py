"""A random walk in the feasible region, which moves repaired positions off the constraint boundaries."""

import numpy as np

from designloop.records import Array
from designloop.space.grid import ABSENT_FRACTION, Grid
from designloop.space.margins import Margins

SWEEP_COUNT = 20


def sample_random_walk(margins: Margins, positions: Array, rng: np.random.Generator) -> Array:
    """Run one chain per row, in place, rejecting infeasible moves. Return the final fractional positions."""
    grid = margins.grid
    proposals = [_propose_differential_move, _propose_element_transfer, _propose_axis_resampling]
    if not grid.element_count:
        proposals.remove(_propose_element_transfer)
    for propose_move in proposals * SWEEP_COUNT:
        proposed = propose_move(grid, positions, rng)
        in_range = ((proposed >= grid.first) & (proposed <= grid.last)) | (grid.optional & (proposed == 0))
        rows = np.flatnonzero(in_range.all(axis=1))
        rows = rows[margins.is_feasible(proposed[rows])]
        positions[rows] = proposed[rows]
    return positions


def _propose_differential_move(grid: Grid, positions: Array, rng: np.random.Generator) -> Array:
    """Move along the difference of two other rows, which preserves every linear equality."""
    directions: Array = (rng.permutation(positions) - rng.permutation(positions)) * ~grid.categorical
    return positions + directions * rng.random((len(positions), 1)) ** 2


def _propose_element_transfer(grid: Grid, positions: Array, rng: np.random.Generator) -> Array:
    """Transfer some or all of one element's amount to another element."""
    rows, variable = np.arange(len(positions)), grid.variable[grid.element_axes]
    amounts: Array = positions[:, grid.element_axes] * grid.steps
    sources = (rng.random(amounts.shape) + (amounts > 0) * variable).argmax(axis=1)
    prefers_present = (amounts > 0) * (rng.random((len(rows), 1)) < 0.5)
    targets = (rng.random(amounts.shape) + prefers_present + 2 * variable).argmax(axis=1)
    fractions: Array = (1.2 * rng.random(len(rows))).clip(max=1) ** 3
    proposed = positions.copy()
    proposed[rows, sources] *= 1 - fractions
    transferred: Array = fractions * amounts[rows, sources]
    target_steps: Array = grid.steps[targets]
    proposed[rows, targets] += transferred / target_steps
    return proposed


def _propose_axis_resampling(grid: Grid, positions: Array, rng: np.random.Generator) -> Array:
    """Resample one variable axis over its whole range."""
    points = rng.random(positions.shape)
    resampled: Array = grid.convert_to_positions(points) * ~(grid.optional & (points < ABSENT_FRACTION))
    axes = (rng.random(positions.shape) + grid.variable).argmax(axis=1, keepdims=True)
    proposed: Array = np.where(np.arange(grid.axis_count) == axes, resampled, positions)
    return np.where(grid.categorical, proposed.round(), proposed)
