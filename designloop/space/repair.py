"""Constraint repair: Newton projection on fractional positions, then local search on integer positions."""

import numpy as np
from numpy.typing import NDArray

from designloop.records import Array
from designloop.space.grid import Mask
from designloop.space.margins import Margins
from designloop.space.mixture import Bounds

MAX_NEWTON_ITERATIONS = 16
MAX_ACTIVE_SET_UPDATES = 4
MAX_RELAXATION_ITERATIONS = 100
MAX_INTEGER_MOVES = 6
MAX_SEARCH_AXES = 10
# Both tolerances are in grid steps.
PROJECTION_TOLERANCE = 0.2
STEP_TOLERANCE = 1e-6


def project_positions(margins: Margins, positions: Array, bounds: Bounds) -> Array:
    """Move each row, within its bounds, to a nearby position that satisfies the margins approximately."""
    positions = _project_onto_stock(margins, positions, bounds)
    rows = np.arange(len(positions))
    active: Mask = np.zeros((1, 1), dtype=bool)
    for _ in range(MAX_NEWTON_ITERATIONS):
        previous = positions[rows]
        values, jacobian, scales = margins.linearize_at(previous)
        # A repaired margin stays active while it is small; otherwise two margins alternate.
        active = (values < 0) | (active & (values < 1))
        positions[rows] = updated = _take_newton_step(
            previous, bounds.take_rows(rows), values, jacobian, active
        )
        unconverged = abs(updated - previous).max(axis=1) > STEP_TOLERANCE
        unconverged &= values.min(axis=1) < -PROJECTION_TOLERANCE
        unconverged &= (margins.compute_values(updated) < -STEP_TOLERANCE * scales).any(axis=1)
        rows, active = rows[unconverged], active[unconverged]
        if not len(rows):
            break
    return positions


def _project_onto_stock(margins: Margins, positions: Array, bounds: Bounds) -> Array:
    """Approach the feedstock cone by projecting onto its most violated facet (Agmon's relaxation method).

    A Newton step zeroes all violated facets at once, and their intersection is often the cone's apex.
    """
    positions = positions.copy()
    coefficients, offsets = margins.stock_inequalities
    if not len(offsets):
        return positions
    weights: Array = (bounds.high - bounds.low) ** 2
    norms: Array = np.sqrt(weights @ (coefficients**2).T).clip(min=STEP_TOLERANCE)
    tolerances: Array = PROJECTION_TOLERANCE * abs(coefficients).max(axis=1)
    rows = np.arange(len(positions))
    for _ in range(MAX_RELAXATION_ITERATIONS):
        values: Array = positions @ coefficients.T + offsets
        values[values > -tolerances] = 0
        if not values.any():
            break
        worst = (values / norms).argmin(axis=1)
        slopes: Array = coefficients[worst]
        is_blocked = np.where(slopes > 0, positions >= bounds.high, positions <= bounds.low)
        directions: Array = slopes * weights * ~is_blocked
        lengths: Array = -values[rows, worst] / np.vecdot(directions, slopes).clip(min=1e-30)
        positions = bounds.clip_positions(positions + lengths[:, None] * directions)
    return positions


def _take_newton_step(
    positions: Array, bounds: Bounds, values: Array, jacobian: Array, active: Mask
) -> Array:
    """Take the minimum-norm step, in fractions of each range, that zeroes the active linearised margins."""
    weights: Array = (bounds.high - bounds.low) ** 2
    start = positions
    for _ in range(MAX_ACTIVE_SET_UPDATES):
        active_jacobian: Array = jacobian * active[:, :, None]
        directions: Array = active_jacobian * weights[:, None]
        gram_matrix: Array = directions @ active_jacobian.transpose(0, 2, 1)
        diagonal = np.einsum("rkk->rk", gram_matrix)
        diagonal += 1e-9 * diagonal + 1e-9
        residuals: Array = (values + np.matvec(jacobian, start - positions)) * active
        multipliers = np.linalg.solve(gram_matrix, -residuals[:, :, None])
        target: Array = start + np.vecmat(multipliers[:, :, 0], directions)
        clipped = bounds.clip_positions(target)
        violated: Mask = values + np.matvec(jacobian, clipped - positions) < -PROJECTION_TOLERANCE
        if not violated.any():
            break
        at_bound: Mask = violated.any(axis=1, keepdims=True) & (clipped != target)
        start = np.where(at_bound, clipped, start)
        weights, active = np.where(at_bound, 0, weights), active | violated
    return clipped


def repair_integer_positions(margins: Margins, positions: Array, bounds: Bounds) -> tuple[Array, Mask]:
    """Remove the violations that rounding left, by integer moves; also return which rows are feasible."""
    positions = positions.copy()
    feasible = margins.is_feasible(positions)
    rows = np.flatnonzero(~feasible)
    for iteration in range(MAX_INTEGER_MOVES):
        if not len(rows):
            break
        offsets = (0, 1, -1, 2, -2) if iteration else (0,)
        moves = _find_best_moves(margins, positions[rows], bounds.take_rows(rows), offsets)
        positions[rows] += moves
        feasible[rows] = margins.is_feasible(positions[rows])
        rows = rows[~feasible[rows] & (moves.any(axis=1) | (iteration == 0))]
    return positions, feasible


def _find_best_moves(margins: Margins, positions: Array, bounds: Bounds, offsets: tuple[int, ...]) -> Array:
    """Try each offset on one axis, followed by the move on a second axis that repairs the worst margin."""
    values, jacobian, _ = margins.linearize_at(positions)
    rows = np.arange(len(positions))
    row_column = rows[:, None]
    axes = _select_search_axes(jacobian[rows, values.argmin(axis=1)], bounds)
    min_moves: Array = (bounds.low - positions)[row_column, axes]
    max_moves: Array = (bounds.high - positions)[row_column, axes]
    slopes: Array = jacobian.transpose(0, 2, 1)[row_column, axes]  # (rows, search axes, margins)

    columns = np.arange(axes.shape[1])
    trials = [(column, offset) for offset in offsets for column in (columns if offset else [0])]
    first_columns, first_offsets = np.array(trials).T
    first_moves: Array = first_offsets.clip(min_moves[:, first_columns], max_moves[:, first_columns])
    trial_values: Array = values[:, None] + first_moves[:, :, None] * slopes[:, first_columns]
    # The second moves have shape (rows, trials, search axes).
    worst_slopes: Array = slopes.transpose(0, 2, 1)[row_column, trial_values.argmin(axis=2)]
    violations: Array = (-trial_values.min(axis=2, keepdims=True)).clip(min=0)
    step_counts: Array = np.ceil(violations / abs(worst_slopes).clip(min=STEP_TOLERANCE) - STEP_TOLERANCE)
    step_counts = np.maximum(step_counts, violations > 0) * (abs(worst_slopes) > STEP_TOLERANCE)
    second_moves: Array = np.sign(worst_slopes) * step_counts
    second_moves = second_moves.clip(min_moves[:, None], max_moves[:, None])
    second_moves *= (first_columns[:, None] != columns) | (first_moves[:, :, None] == 0)

    costs: Array = STEP_TOLERANCE**2 * (abs(first_moves)[:, :, None] + abs(second_moves))
    for margin in range(values.shape[1]):
        final_values: Array = trial_values[:, :, None, margin] + second_moves * slopes[:, None, :, margin]
        costs += (-final_values - STEP_TOLERANCE).clip(min=0)
    # Penalise the null move, which would otherwise win where a violation is below the tolerance.
    costs += STEP_TOLERANCE * ((first_moves[:, :, None] == 0) & (second_moves == 0))
    best_trials, best_columns = np.divmod(costs.reshape(len(rows), -1).argmin(axis=1), len(columns))
    moves = np.zeros_like(positions)
    moves[rows, axes[rows, first_columns[best_trials]]] += first_moves[rows, best_trials]
    moves[rows, axes[rows, best_columns]] += second_moves[rows, best_trials, best_columns]
    current_costs: Array = (-values).clip(min=0).sum(axis=1)
    moves[costs[rows, best_trials, best_columns] > current_costs + STEP_TOLERANCE / 2] = 0
    return moves


def _select_search_axes(gradients: Array, bounds: Bounds) -> NDArray[np.intp]:
    """Return distinct movable axes (rows, search axes), evenly spaced in order of gradient."""
    movable = bounds.high > bounds.low
    order = np.where(movable, gradients, np.inf).argsort(axis=1, kind="stable")
    movable_counts = movable.sum(axis=1, keepdims=True)
    count = min(max(int(movable_counts.max()), 1), MAX_SEARCH_AXES)
    ranks: Array = np.linspace(0, 1, count) * (movable_counts.clip(min=count) - 1)
    return np.take_along_axis(order, ranks.round().astype(int), axis=1)
