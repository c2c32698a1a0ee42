"""A stochastic local search in the unit cube."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from designloop.optimizers.base import OptimizerConfig
from designloop.records import Array

PARENT_COUNT = 4


def search_locally(
    compute_values: Callable[[Array], Array],
    points: Array,
    values: Array,
    is_free: NDArray[np.bool_],
    config: OptimizerConfig,
    rng: np.random.Generator,
) -> None:
    """Pass neighbours of the best points so far to `compute_values`, at shrinking step sizes."""
    for step_size in config.step_sizes:
        best = np.argsort(-values, kind="stable")[:PARENT_COUNT]
        points, values = points[best], values[best]
        parents = points[rng.geometric(0.45, config.neighbour_count).clip(max=len(points)) - 1]
        neighbours = sample_neighbours(parents, is_free, step_size, rng)
        points, values = np.vstack([points, neighbours]), np.append(values, compute_values(neighbours))


def sample_neighbours(
    points: Array, is_free: NDArray[np.bool_], step_size: float, rng: np.random.Generator
) -> Array:
    """Move each point in a few free dimensions. Clipping often puts an element at its limit, or at 0."""
    move_probabilities = rng.choice([1, 2, 4], (len(points), 1)) / max(int(is_free.sum()), 1)
    priorities = np.where(is_free, rng.random(points.shape), np.inf)
    is_first = priorities == priorities.min(axis=1, keepdims=True)
    moves = is_free & (is_first | (priorities < move_probabilities))
    return np.asarray((points + moves * step_size * rng.standard_normal(points.shape)).clip(0, 1))
