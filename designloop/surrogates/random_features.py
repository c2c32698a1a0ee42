"""Prior sample paths as random Fourier features (Rahimi and Recht, NeurIPS 2007)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from designloop.surrogates.base import PATH_COUNT, Array

FREQUENCY_COUNT = 384


def compute_distances(left: Array, right: Array) -> Array:
    """Return the Euclidean distances, shape (left rows, right rows)."""
    squared = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    np.maximum(squared, 0, out=squared)
    return np.asarray(np.sqrt(squared, out=squared))


def sample_antithetic_normals(rng: np.random.Generator, size: int) -> Array:
    """Return standard normals (PATH_COUNT, size) in pairs of opposite sign, so that their mean is 0."""
    half = rng.standard_normal((PATH_COUNT // 2, size))
    return np.stack([half, -half], axis=1).reshape(PATH_COUNT, size)


@dataclass(frozen=True)
class FourierPaths:
    """PATH_COUNT functions of mean 0 and variance 1. Single precision makes the cosines ten times cheaper."""

    frequencies: NDArray[np.float32]
    phases: NDArray[np.float32]
    weights: NDArray[np.float32]

    @classmethod
    def sample_prior(cls, length_scales: Array, rng: np.random.Generator, is_rough: bool = False) -> Self:
        # The spectral density is Cauchy for the Laplace kernel, and Student's t(5) for Matérn 5/2.
        shape = (len(length_scales), FREQUENCY_COUNT)
        if is_rough:
            frequencies = rng.standard_cauchy(shape)
        else:
            frequencies = rng.standard_normal(shape) / np.sqrt(rng.chisquare(5, FREQUENCY_COUNT) / 5)
        phases = rng.uniform(0, 2 * np.pi, FREQUENCY_COUNT)
        weights = sample_antithetic_normals(rng, FREQUENCY_COUNT) * (2 / FREQUENCY_COUNT) ** 0.5
        scaled = frequencies / length_scales[:, None]
        return cls(scaled.astype(np.float32), phases.astype(np.float32), weights.astype(np.float32))

    def evaluate_paths(self, features: Array) -> Array:
        """Return shape (PATH_COUNT, rows)."""
        cosines = np.cos(features.astype(np.float32) @ self.frequencies + self.phases)
        return np.asarray(self.weights @ cosines.T, dtype=float)
