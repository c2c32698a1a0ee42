"""The default acquisition: noisy expected hypervolume improvement (Daulton et al., NeurIPS 2021)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from designloop.acquisition.base import AcquisitionConfig, Candidates
from designloop.acquisition.hypervolume import HypervolumeImprovement
from designloop.records import Array

DUPLICATE_PENALTY = 30.0
"""Ranks a near-duplicate below every other candidate, but leaves it available if there is no other."""
DIVERSITY_VALUE = 1e-3


@dataclass(frozen=True)
class ExpectedImprovement:
    """The improvement of each sample path's own front, weighted by the probability of success.

    Attributes:
        has_goals: False if the one objective is the margin to the limits.
        taken_keys: The recipes that must not be proposed again.
        measured_features, pending_features: Shape (rows, features), as in `Candidates`.
    """

    hypervolume: HypervolumeImprovement
    has_goals: bool
    taken_keys: frozenset[Any]
    measured_features: Array
    pending_features: Array
    config: AcquisitionConfig
    total_gain: float = 0.0

    def compute_log_value(self, candidates: Candidates) -> Array:
        values = self.hypervolume.compute_log_improvement(candidates.objectives)
        if not self.has_goals:
            values = np.logaddexp(values, self._compute_log_diversity(candidates))
        is_excluded = np.array([key in self.taken_keys for key in candidates.keys], dtype=bool)
        is_excluded |= candidates.success_probabilities == 0
        values += self.config.failure_penalty_exponent * np.log(candidates.success_probabilities.clip(1e-12))
        known_features = np.vstack([self.measured_features, self.pending_features])
        distances = cdist(candidates.features, known_features, "chebyshev").min(axis=1, initial=np.inf)
        values -= candidates.penalties + DUPLICATE_PENALTY * (distances < self.config.duplicate_distance)
        return np.where(is_excluded, -np.inf, values)

    def add_pending_candidates(self, candidates: Candidates) -> Self:
        hypervolume = self.hypervolume.add_samples(candidates.objectives)
        success_probability = float(candidates.success_probabilities.mean()) if len(candidates) else 0.0
        return replace(
            self,
            hypervolume=hypervolume,
            taken_keys=self.taken_keys.union(candidates.keys),
            pending_features=np.vstack([self.pending_features, candidates.features]),
            total_gain=self.total_gain + (hypervolume.volume - self.hypervolume.volume) * success_probability,
        )

    def _compute_log_diversity(self, candidates: Candidates) -> Array:
        """Once one pick is sure to meet the limits, others add nothing: prefer likely and different ones."""
        distances = cdist(candidates.features, self.pending_features).min(axis=1, initial=np.inf)
        separations = (distances / self.config.diversity_distance).clip(max=1)
        probabilities = (candidates.objectives[..., 0] >= 0).mean(axis=0)
        return np.asarray(np.log(DIVERSITY_VALUE * probabilities**2 * separations + 1e-300))
