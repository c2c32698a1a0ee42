"""Projection of a polyhedron by Fourier-Motzkin elimination."""

import numpy as np

from designloop.records import Array

ZERO_TOLERANCE = 1e-12
MAX_UNPRUNED_ROWS = 24


def eliminate_variables(equalities: Array, inequalities: Array, count: int) -> Array:
    """Eliminate the first `count` variables of the system `equalities @ v == 0`, `inequalities @ v >= 0`.

    The last entry of v is the constant 1, and all others are non-negative. Returns the rows of the system
    `rows @ v[count:] >= 0`, which holds exactly where the eliminated variables have a solution.
    """
    rows = np.vstack([inequalities, np.eye(count, inequalities.shape[1])])
    for column in range(count):
        pivot_sizes = abs(equalities[:, column])
        if pivot_sizes.max(initial=0) > ZERO_TOLERANCE:
            pivot = equalities[pivot_sizes.argmax()] / equalities[pivot_sizes.argmax(), column]
            equalities = _subtract_pivot(equalities, pivot, column)
            rows = _subtract_pivot(rows, pivot, column)
    rows = _simplify_rows(np.vstack([rows, equalities, -equalities]), count)
    for column in range(count):
        lower, upper = rows[rows[:, column] > 0], rows[rows[:, column] < 0]
        sums: Array = lower[:, None] * -upper[:, column, None] + upper * lower[:, None, column, None]
        rows = np.vstack([rows[rows[:, column] == 0], sums.reshape(-1, rows.shape[1])])
        rows = _simplify_rows(rows, count)
    return rows[:, count:]


def _subtract_pivot(rows: Array, pivot: Array, column: int) -> Array:
    multiples: Array = np.outer(rows[:, column], pivot)
    return rows - multiples


def _simplify_rows(rows: Array, count: int) -> Array:
    """Normalise the rows, and drop those that follow from the others and from `v[count:] >= 0`."""
    rows = np.where(abs(rows) > ZERO_TOLERANCE, rows, 0)
    rows = rows[rows[:, :count].any(axis=1) | (rows < 0).any(axis=1)]
    rows /= abs(rows).max(axis=1, keepdims=True)
    if len(rows) <= MAX_UNPRUNED_ROWS:
        return rows
    from scipy.optimize import nnls

    # Farkas' lemma: a row is redundant if it is a non-negative combination of the others.
    sign_rows = np.eye(rows.shape[1])[count:]
    retained = np.ones(len(rows), dtype=bool)
    for index, row in enumerate(rows):
        retained[index] = False
        retained[index] = nnls(np.vstack([rows[retained], sign_rows]).T, row)[1] > ZERO_TOLERANCE
    return rows[retained]
