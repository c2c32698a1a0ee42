"""Whole-alloy descriptors, computed from atomic fractions of shape (row_count, element_count)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from designloop.chemistry.elements import ATOMIC_MASSES, ATOMIC_NUMBERS
from designloop.chemistry.jarvis import get_element_property

type Array = NDArray[np.float64]
GAS_CONSTANT = 8.314462618
_NOBLE_GAS_NUMBERS = (0, 2, 10, 18, 36, 54, 86)


def count_valence_electrons(symbol: str) -> int:
    """Return the VEC contribution: the group number to 12, s and p electrons after it, 3 for rare earths."""
    core_count = max(count for count in _NOBLE_GAS_NUMBERS if count < ATOMIC_NUMBERS[symbol])
    outer_count = ATOMIC_NUMBERS[symbol] - core_count
    if core_count >= 54 and outer_count > 3:
        outer_count = max(3, outer_count - 14)
    return outer_count - 10 if outer_count > 12 else outer_count


def get_valences(elements: Sequence[str]) -> Array:
    """Return valence electron counts, shape (element_count,)."""
    return np.array([count_valence_electrons(symbol) for symbol in elements], dtype=float)


def get_radii(elements: Sequence[str]) -> Array:
    """Return the radii in Å of close-packed spheres with each element's molar volume."""
    return np.asarray((get_element_property(elements, "mol_vol") / 0.602214076 / (4 * np.sqrt(2))) ** (1 / 3))


def compute_weighted_mean(fractions: Array, values: Array) -> Array:
    """Return each row's mean of `values`, weighted over the elements whose value is not NaN."""
    known = np.isfinite(values)
    weight = fractions[:, known].sum(axis=1)
    return np.asarray(fractions[:, known] @ values[known] / np.where(weight > 0, weight, np.nan))


def compute_weighted_sd(fractions: Array, values: Array) -> Array:
    """Return each row's standard deviation of `values`, weighted like `compute_weighted_mean`."""
    variance = compute_weighted_mean(fractions, values**2) - compute_weighted_mean(fractions, values) ** 2
    return np.sqrt(np.maximum(variance, 0))


def _compute_density(fractions: Array, elements: Sequence[str]) -> Array:
    volumes = get_element_property(elements, "mol_vol")
    # An element of unknown volume must not add mass either.
    masses = np.where(np.isfinite(volumes), [ATOMIC_MASSES[symbol] for symbol in elements], np.nan)
    return compute_weighted_mean(fractions, masses) / compute_weighted_mean(fractions, volumes)


def _compute_mixing_entropy(fractions: Array, elements: Sequence[str]) -> Array:
    logs = np.log(np.where(fractions > 0, fractions, 1))
    return np.asarray(-GAS_CONSTANT * (fractions * logs).sum(axis=1))


DESCRIPTORS: dict[str, Callable[[Array, Sequence[str]], Array]] = {
    "vec": lambda x, elements: compute_weighted_mean(x, get_valences(elements)),
    "density": _compute_density,
    "melting_point": lambda x, elements: compute_weighted_mean(x, get_element_property(elements, "mp")),
    "electronegativity": lambda x, elements: compute_weighted_mean(x, get_element_property(elements, "X")),
    "size_mismatch": lambda x, elements: (
        100 * compute_weighted_sd(x, get_radii(elements)) / compute_weighted_mean(x, get_radii(elements))
    ),
    "mixing_entropy": _compute_mixing_entropy,
}
"""Names available in expressions, case-insensitive. Units: g/cm³, K, % and J/(mol·K)."""
