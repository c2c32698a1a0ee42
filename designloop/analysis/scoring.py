"""Hypervolume learning curves of experiment orders, for comparison with random search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import moocore
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.progress import compute_hypervolume
from designloop.outcomes.objectives import compute_objectives, compute_reference_point, is_within_limits
from designloop.records import Array
from designloop.spec import Spec


@dataclass(frozen=True)
class FrontScorer:
    """Scores a subset of a pool by its hypervolume, as a fraction of the whole pool's.

    `objectives` has shape (rows, goals). Without goals, the score is the fraction of feasible rows found.
    """

    objectives: Array
    feasible: NDArray[np.bool_]
    reference: Array

    def compute_size(self, rows: Any) -> float:
        feasible = self.feasible[rows]
        if not len(self.reference):
            return float(feasible.sum())
        return compute_hypervolume(self.objectives[rows][feasible], self.reference)

    def compute_curves(self, orders: Sequence[Any], counts: Any) -> Array:
        """Return the score, shape (orders, counts), of the first `counts` rows of each order."""
        sizes = np.array([[self.compute_size(order[:count]) for count in counts] for order in orders])
        return np.asarray(np.maximum.accumulate(sizes, axis=1) / (self.compute_size(slice(None)) or 1))


def create_front_scorer(spec: Spec, values: pd.DataFrame, bounds: pd.DataFrame | None = None) -> FrontScorer:
    """Create the scorer of a pool; `values` and the censoring `bounds` are (recipes, properties)."""
    objectives = compute_objectives(spec, values, bounds)
    feasible = is_within_limits(spec, values, bounds) & np.isfinite(objectives).all(axis=1)
    if not spec.goals or not feasible.any():
        return FrontScorer(objectives, feasible, np.empty(0))
    front = objectives[feasible]
    spread = np.ptp(front, axis=0)
    if len(spec.goals) > 1:
        front = front[moocore.is_nondominated(front, maximise=True)]
    reference = compute_reference_point(spec, front, np.where(spread > 0, spread, 1.0))
    return FrontScorer(objectives, feasible, reference)


def build_experiment_counts(total: int, initial_counts: Any) -> Any:
    """Extend `initial_counts` to `total` in geometric steps."""
    later_counts = np.geomspace(initial_counts[-1], total, 25).round().astype(int)
    return np.unique([*initial_counts, *later_counts])


def count_experiments_to_reach(score: float, counts: Any, curve: Array) -> float:
    """Interpolate the count at which the non-decreasing `curve` reaches `score`; NaN if it never does."""
    reached = np.flatnonzero(curve >= score - 1e-12)
    if not len(reached):
        return np.nan
    bracket = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(score, curve[bracket], counts[bracket]))


def count_random_experiments(score: float, counts: Any, curves: Array) -> float:
    """Return the smaller of the mean curve's hitting time for `score` and the mean hitting time.

    The mean curve reaches 1 only when its slowest order does, which alone would overstate the speed-up.
    """
    mean_hitting_time = np.mean([count_experiments_to_reach(score, counts, curve) for curve in curves])
    return float(np.fmin(count_experiments_to_reach(score, counts, curves.mean(axis=0)), mean_hitting_time))
