"""Constraints as margins: signed distances that are non-negative where a constraint is satisfied."""

import numpy as np

from designloop.records import Array, Scope
from designloop.space.feedstock import build_stock, requires_stock_check
from designloop.space.grid import EPSILON, Grid, Mask
from designloop.space.inequalities import compile_constraints

FINITE_DIFFERENCE_STEP = 0.1
AMOUNT_ROUNDING_ERROR = 1e-11


class Margins:
    """The margins of a grid, in order: nonlinear constraints, linear ones, feedstock, the total's limits.

    `constraint_columns` selects all but the total's limits.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._functions, linear_forms = compile_constraints(grid.spec)
        self._coefficients, self._offsets = _build_linear_margins(grid, linear_forms)
        stock_rows = slice(len(linear_forms), -2)
        self.stock_inequalities = self._coefficients[stock_rows], self._offsets[stock_rows]
        self.constraint_count = len(self._functions) + len(self._offsets) - 2
        self.constraint_columns = slice(0, self.constraint_count)

    def compute_values(self, positions: Array) -> Array:
        """Return the margins, shape (rows, margins)."""
        linear: Array = positions @ self._coefficients.T + self._offsets
        return np.hstack([self._evaluate_expressions(positions), linear]) if self._functions else linear

    def is_feasible(self, positions: Array) -> Mask:
        """Return whether each row satisfies every margin and the limits on the element count."""
        grid = self.grid
        feasible: Mask = np.asarray((self.compute_values(positions) >= 0).all(axis=1))
        if grid.has_element_count_limit:
            counts = np.count_nonzero(positions[:, grid.element_axes], axis=1)
            lacks_balance = bool(grid.balance) & (grid.compute_totals(positions) > 100 - EPSILON)
            feasible &= counts <= grid.max_present
            if grid.spec.composition and grid.spec.composition.min_elements:
                feasible &= counts - lacks_balance >= grid.min_present
        return feasible

    def linearize_at(self, positions: Array) -> tuple[Array, Array, Array]:
        """Return scaled margins (rows, margins), their Jacobian (rows, margins, axes) and the scales.

        Each margin is divided by its largest partial derivative, so that it is measured in grid steps.
        """
        grid, expression_count = self.grid, len(self._functions)
        row_count, axis_count = positions.shape
        is_continuous = grid.variable & ~grid.categorical
        values = np.empty((row_count, self.constraint_count + 2))
        jacobian = np.zeros((*values.shape, axis_count))
        values[:, expression_count:] = positions @ self._coefficients.T + self._offsets
        jacobian[:, expression_count:] = self._coefficients * is_continuous
        if expression_count:
            axes = np.flatnonzero(is_continuous)
            at_upper_bound = positions[:, axes] + FINITE_DIFFERENCE_STEP > grid.last[axes]
            deltas = np.where(at_upper_bound, -FINITE_DIFFERENCE_STEP, FINITE_DIFFERENCE_STEP)
            probes = np.repeat(positions[:, None], len(axes) + 1, axis=1)
            probes[:, np.arange(len(axes)) + 1, axes] += deltas
            probed = self._evaluate_expressions(probes.reshape(-1, axis_count))
            probed = probed.reshape(row_count, len(axes) + 1, expression_count)
            derivatives: Array = (probed[:, 1:] - probed[:, :1]) / deltas[:, :, None]
            values[:, :expression_count] = probed[:, 0]
            jacobian[:, :expression_count, axes] = derivatives.transpose(0, 2, 1)
        scales: Array = abs(jacobian).max(axis=2)
        scales[scales == 0] = 1
        return (values / scales).clip(-1e12, 1e12), jacobian / scales[:, :, None], scales

    def _evaluate_expressions(self, positions: Array) -> Array:
        scope = Scope(self.grid.spec, self.grid.build_recipes(positions))
        values = np.empty((len(positions), len(self._functions)))
        with np.errstate(all="ignore"):
            for index, function in enumerate(self._functions):
                values[:, index] = function(scope)
        return values


def _build_linear_margins(grid: Grid, linear_forms: list[Array]) -> tuple[Array, Array]:
    """Return the coefficients (margins, axes) and offsets of `linear_forms`, the feedstock and the total."""
    if not grid.spec.composition:
        return np.zeros((2, grid.axis_count)), np.zeros(2)
    total = [0.0] * bool(grid.balance) + [1.0] * grid.element_count
    limits = np.array([[*total, -grid.min_total], [*np.negative(total), grid.max_total]])
    if requires_stock_check(grid.spec):
        limits = np.vstack([build_stock(grid.spec).derive_inequalities(prefer_exact=True), limits])
    limits[:, -1] += AMOUNT_ROUNDING_ERROR
    forms = np.vstack([*linear_forms, limits])
    slopes: Array = forms[:, :-1]
    offsets: Array = forms[:, -1]
    if grid.balance:
        # Substitute balance = 100 - sum(other amounts).
        balance_slopes: Array = slopes[:, 0]
        offsets += 100 * balance_slopes
        slopes = slopes[:, 1:] - balance_slopes[:, None]
    coefficients = np.zeros((len(forms), grid.axis_count))
    coefficients[:, grid.element_axes] = slopes * grid.steps
    return coefficients, offsets
