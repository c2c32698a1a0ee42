"""Evaluation of a physical model at its nominal constants and at every perturbation, in one pass.

Models are written for arrays that broadcast to (case_count, row_count). Case 0 is nominal, and case
`i + 1` moves constant `i` by one standard deviation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from designloop.records import Array


@dataclass(frozen=True)
class Response:
    """A model's output: the property is `transform(sum(terms))`, or the sum itself without a transform."""

    terms: dict[str, Array]
    transform: Callable[[Array], Array] | None = None


class Perturbations:
    """The uncertain constants of one model: named mechanisms, then one potency per solute."""

    def __init__(self, mechanisms: Sequence[str], solutes: Sequence[str], elements: Sequence[str]) -> None:
        names = [*mechanisms, *solutes]
        self.case_count = len(names) + 1
        indicators = np.eye(self.case_count)
        self._indicators = {name: indicators[index + 1, :, None] for index, name in enumerate(names)}
        self._solute_indicators = indicators[:, [names.index(e) + 1 if e in solutes else 0 for e in elements]]
        self._solute_indicators[0] = 0
        self._factors: dict[tuple[str, float], Array] = {}

    def get_offset(self, mechanism: str, sd: float) -> Array:
        """Return `sd` in the mechanism's case and 0 elsewhere, shape (case_count, 1)."""
        return sd * self._indicators[mechanism]

    def get_factor(self, mechanism: str, relative_sd: float) -> Array:
        """Return `1 + relative_sd` in the mechanism's case and 1 elsewhere, shape (case_count, 1)."""
        key = (mechanism, relative_sd)
        if key not in self._factors:
            self._factors[key] = 1 + self.get_offset(mechanism, relative_sd)
        return self._factors[key]

    def get_solute_offsets(self, sds: Array) -> Array:
        """Map each element's sd, shape (row_count, element_count), to its case: (case_count, row_count)."""
        return np.asarray(self._solute_indicators @ sds.T)


@lru_cache(maxsize=64)
def load_perturbations(
    mechanisms: tuple[str, ...], solutes: tuple[str, ...], elements: tuple[str, ...]
) -> Perturbations:
    """Return a shared instance; callers must not modify the arrays that it returns."""
    return Perturbations(mechanisms, solutes, elements)
