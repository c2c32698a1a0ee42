"""Expected hypervolume improvement by random scalarisation (Golovin and Zhang, ICML 2020).

A front's hypervolume is the mean, over directions from the reference point, of its radius along each to the
power of the number of goals. Each sample path has a few directions of its own, so the cost is linear in the
number of goals. With one goal this is expected improvement.
"""

from dataclasses import dataclass, replace
from math import gamma, pi
from typing import Self

import numpy as np
from numpy.typing import NDArray

from designloop.records import Array

type Radii = NDArray[np.float32]

DIRECTION_COUNT = 16
CHUNK_SIZE = 64
MIN_IMPROVEMENT = 1e-9


@dataclass(frozen=True)
class HypervolumeImprovement:
    """Objectives have shape (paths, rows, goals), and are measured from the reference point.

    Attributes:
        inverse_directions: Shape (goals, paths, directions).
        front_radii: Shape (paths, directions): the radius of each path's own front.
        max_radius: A radius beyond this adds nothing.
    """

    inverse_directions: Radii
    front_radii: Radii
    max_radius: float = np.inf

    @classmethod
    def create_empty(
        cls, path_count: int, goal_count: int, rng: np.random.Generator, max_radius: float = np.inf
    ) -> Self:
        count = DIRECTION_COUNT if goal_count > 1 else 1
        if goal_count == 2:
            angles = (np.arange(count) + rng.random((path_count, 1))) / count * pi / 2
            directions = np.stack([np.cos(angles), np.sin(angles)])
        else:
            directions = np.abs(rng.standard_normal((goal_count, path_count, count)))
            directions /= np.linalg.norm(directions, axis=0)
        inverse_directions = (1 / directions.clip(1e-6)).astype(np.float32)
        return cls(inverse_directions, np.zeros((path_count, count), dtype=np.float32), max_radius)

    @property
    def volume(self) -> float:
        """The expected hypervolume of the samples so far."""
        return self._orthant_volume * float(self._compute_power(self.front_radii).mean())

    def add_samples(self, objectives: Array) -> Self:
        radii = self.front_radii
        for chunk in _split_rows(objectives):
            radii = np.maximum(radii, self._compute_radii(chunk).max(axis=0))
        return replace(self, front_radii=radii)

    def compute_log_improvement(self, objectives: Array) -> Array:
        """Return shape (rows,). Rows that improve in no path are ranked by how near they come."""
        return np.concatenate([np.empty(0), *map(self._score_chunk, _split_rows(objectives))])

    def _score_chunk(self, objectives: Array) -> Array:
        radii, front = (
            self._compute_radii(objectives).reshape(objectives.shape[1], -1),
            self.front_radii.ravel(),
        )
        shortfalls = (radii - front).max(axis=1).astype(float).clip(max=0)
        np.maximum(radii, front, out=radii)
        improvements = (self._compute_power(radii) - self._compute_power(front)).mean(axis=1)
        return np.asarray(
            np.log(self._orthant_volume * improvements + MIN_IMPROVEMENT / (1 - 10 * shortfalls))
        )

    def _compute_radii(self, objectives: Array) -> Radii:
        """Return shape (rows, paths, directions)."""
        by_goal = np.ascontiguousarray(objectives.T, dtype=np.float32)[..., None]
        radii = by_goal[0] * self.inverse_directions[0]
        for values, inverse in zip(by_goal[1:], self.inverse_directions[1:], strict=True):
            np.minimum(radii, values * inverse, out=radii)
        return np.asarray(radii if self.max_radius == np.inf else radii.clip(max=self.max_radius))

    def _compute_power(self, radii: Radii) -> Radii:
        return np.asarray(radii ** len(self.inverse_directions))

    @property
    def _orthant_volume(self) -> float:
        """The volume of the positive orthant of the unit ball."""
        goal_count = len(self.inverse_directions)
        return float(pi ** (goal_count / 2) / gamma(goal_count / 2 + 1) / 2**goal_count)


def _split_rows(objectives: Array) -> list[Array]:
    return [objectives[:, start : start + CHUNK_SIZE] for start in range(0, objectives.shape[1], CHUNK_SIZE)]
