"""The interface of an acquisition function, and the candidates that it scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from designloop.records import Array, Recipes


@dataclass(frozen=True)
class AcquisitionConfig:
    """Hyperparameters of the acquisition.

    Attributes:
        failure_penalty_exponent: The power of the success probability in a candidate's value. It exceeds 1
            because a failed sample costs its experiment and teaches little.
        duplicate_distance: Recipes closer than this fraction of every input's range are one experiment.
        diversity_distance: Without goals, picks are kept about this far apart.
        max_planned_coupons: A new heat is valued by at most so many coupons.
        completion_fraction: The expected fraction of screened samples that get their deferred measurement.
        min_deferral_ratio: A measurement is deferred if it costs so many times the rest of a coupon.
        min_results_to_defer: A measurement is deferred only once so many samples have it.
    """

    failure_penalty_exponent: float = 4.0
    duplicate_distance: float = 0.005
    diversity_distance: float = 0.5
    max_planned_coupons: int = 5
    completion_fraction: float = 0.3
    min_deferral_ratio: float = 1.5
    min_results_to_defer: int = 4


@dataclass(frozen=True)
class Candidates:
    """Recipes with the model's view of them.

    Attributes:
        objectives: Shape (paths, rows, goals): each normalised objective's distance beyond the reference
            point; negative in a path in which the recipe breaks a limit.
        success_probabilities: Shape (rows,); 0 for a recipe that must not be picked.
        penalties: Shape (rows,), subtracted from the log value.
        features: Shape (rows, features): the amounts and settings, scaled by their ranges.
        keys: Equal for equal recipes.
        origins: Where each came from: a point of the unit cube (rows, dimensions), or a list's row (rows,).
    """

    recipes: Recipes
    objectives: Array
    success_probabilities: Array
    penalties: Array
    features: Array
    keys: list[Any]
    origins: NDArray[Any]

    def __len__(self) -> int:
        return len(self.recipes)

    def take(self, rows: Any) -> Self:
        """Select rows by their indices."""
        return type(self)(
            self.recipes.take(rows),
            self.objectives[:, rows],
            self.success_probabilities[rows],
            self.penalties[rows],
            self.features[rows],
            [self.keys[row] for row in rows],
            self.origins[rows],
        )

    def exclude_rows(self, mask: NDArray[np.bool_]) -> Self:
        return replace(self, success_probabilities=np.where(mask, 0.0, self.success_probabilities))

    @classmethod
    def concatenate(cls, parts: Sequence[Candidates]) -> Self:
        return cls(
            Recipes.concatenate([part.recipes for part in parts]),
            np.concatenate([part.objectives for part in parts], axis=1),
            np.concatenate([part.success_probabilities for part in parts]),
            np.concatenate([part.penalties for part in parts]),
            np.concatenate([part.features for part in parts]),
            [key for part in parts for key in part.keys],
            np.concatenate([part.origins for part in parts]),
        )


class Acquisition(Protocol):
    """An immutable acquisition function. A candidate's value must not rise as others become pending."""

    @property
    def total_gain(self) -> float:
        """The expected gain from all the candidates that were added."""

    def compute_log_value(self, candidates: Candidates) -> Array:
        """Return shape (rows,); -inf for a candidate that must not be picked."""

    def add_pending_candidates(self, candidates: Candidates) -> Self:
        """Return the acquisition function once `candidates` are being made."""
