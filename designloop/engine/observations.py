"""The rows that a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.records import Recipes, Snapshot, Tests


@dataclass(frozen=True)
class Observations:
    """One row per test.

    Attributes:
        recipes: The nominal recipes.
        actual_recipes: The same, with the analysed composition where there is one.
        groups: Shape (rows,): the id of the nominal composition.
        heat_ids: Shape (rows,); None in a campaign without `[costs]`.
        sample_names: Indexed by `tests.sample`.
        compensations: For each element with a stated `recovery`, the recovery that each sample's charge was
            compensated for, indexed by `tests.sample`; NaN for a sample that was not proposed.
        attempted: Every recipe that was made or failed, and `failed` marks the latter.
        related: The observations of the `learn_from` campaigns, in this one's units.
    """

    recipes: Recipes
    actual_recipes: Recipes
    tests: Tests
    groups: NDArray[np.intp]
    heat_ids: NDArray[np.intp] | None
    sample_names: NDArray[Any]
    compensations: dict[str, NDArray[np.float64]]
    attempted: Recipes
    failed: NDArray[np.bool_]
    related: tuple[Observations, ...] = ()

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: Any) -> Self:
        return replace(
            self,
            recipes=self.recipes.take(rows),
            actual_recipes=self.actual_recipes.take(rows),
            tests=self.tests.take(rows),
            groups=self.groups[rows],
            heat_ids=None if self.heat_ids is None else self.heat_ids[rows],
        )


def build_observations(snapshot: Snapshot, related: Sequence[Snapshot] = ()) -> Observations:
    """`related` holds the `learn_from` campaigns, in the order of the campaign file."""
    spec, samples, rows = snapshot.spec, snapshot.samples, snapshot.tests.sample
    is_attempted = snapshot.has_state("measured", "failed")
    compensations = {}
    for symbol in get_stated_recoveries(snapshot):
        by_round = {
            each.number: each.details.get("compensation", {}).get(symbol, 1.0) for each in snapshot.rounds
        }
        compensations[symbol] = samples["round"].map(by_round).to_numpy(float)
    return Observations(
        snapshot.recipes.take(rows),
        snapshot.actual_recipes.take(rows),
        snapshot.tests,
        compute_composition_ids(snapshot.recipes)[rows],
        pd.factorize(samples["heat"], use_na_sentinel=False)[0][rows]
        if spec.costs and "heat" in samples
        else None,
        samples["sample"].to_numpy(object),
        compensations,
        snapshot.recipes.take(is_attempted),
        snapshot.has_state("failed")[is_attempted],
        tuple(build_observations(other) for other in related),
    )


def get_stated_recoveries(snapshot: Snapshot) -> dict[str, float]:
    elements = snapshot.spec.composition.elements.values() if snapshot.spec.composition else ()
    return {element.symbol: element.recovery for element in elements if element.recovery is not None}


def compute_composition_ids(recipes: Recipes) -> NDArray[np.intp]:
    """Return an id per row, equal for equal compositions; with only one composition, for equal recipes."""
    ids = recipes.compute_ids(composition_only=True)
    return ids if ids.any() else recipes.compute_ids()
