"""Element symbols and masses, and conversion between wt% and at%."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import periodictable
from numpy.typing import NDArray

Basis = Literal["wt%", "at%"]

ATOMIC_MASSES: dict[str, float] = {element.symbol: element.mass for element in periodictable.elements}
ATOMIC_NUMBERS: dict[str, int] = {element.symbol: element.number for element in periodictable.elements}


def convert_basis(
    amounts: NDArray[np.float64], elements: Sequence[str], source: Basis, target: Basis
) -> NDArray[np.float64]:
    """Convert percentages, shape (..., element_count) to basis `target`; an all-zero row stays 0."""
    if source == target:
        return amounts
    masses = np.array([ATOMIC_MASSES[symbol] for symbol in elements])
    shares = amounts * masses if target == "wt%" else amounts / masses
    totals = shares.sum(axis=-1, keepdims=True)
    return np.asarray(100 * shares / np.where(totals == 0, 1, totals))
