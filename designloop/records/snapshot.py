"""A campaign's state, and a proposed batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.records.columns import Columns, take_rows
from designloop.records.recipes import Recipes
from designloop.spec import Spec


@dataclass(frozen=True)
class Tests:
    """Results in the campaign's units, with a row per test of one sample under one set of conditions.

    Attributes:
        sample: Indices into the snapshot's samples, shape (test_count,).
        conditions: A column per condition.
        values: A column per property, including the derived ones; NaN where it was not measured.
        sds: The stated or fitted standard deviations of `values`; NaN where unknown.
        bounds: -1 for `<value`, 1 for `>value` and 0 for an uncensored value.
    """

    sample: NDArray[np.intp]
    conditions: Columns
    values: Columns
    sds: Columns
    bounds: Columns

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Any) -> Self:
        parts = (self.conditions, self.values, self.sds, self.bounds)
        return type(self)(self.sample[rows], *(take_rows(part, rows) for part in parts))


@dataclass(frozen=True)
class Round:
    """One proposed batch. `details` is JSON: model weights, reference point, noise, gains and versions."""

    number: int
    seed: int
    details: Mapping[str, Any]
    revision_text: str = ""
    """The text of the campaign file when the round was proposed."""


@dataclass(frozen=True)
class Snapshot:
    """A campaign's state, in the basis and units of its current file.

    Attributes:
        spec: The current revision.
        samples: A row per sample, indexed from 0 in insertion order, with `sample`, `round` (0 if it was not
            proposed), `state`, `formula` and, with `[costs]`, `heat`.
        recipes: The nominal recipe of each sample.
        actual_recipes: The same, with the analysed composition where there is one.
        tests: The readings that have not been withdrawn.
        forecasts: The predictions at proposal: `sample`, `round`, `property`, `pred`, `lo` and `hi`.
        rounds: The proposed batches.
        tuned: Stored hyperparameters, by property and model name.
        simulated: Whether any result came from a simulated lab.
        requests: The (sample index, property) pairs that a round requested and that have no reading.
    """

    spec: Spec
    samples: pd.DataFrame
    recipes: Recipes
    actual_recipes: Recipes
    tests: Tests
    forecasts: pd.DataFrame
    rounds: tuple[Round, ...] = ()
    tuned: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)
    simulated: bool = False
    requests: tuple[tuple[int, str], ...] = ()

    def has_state(self, *states: str) -> NDArray[np.bool_]:
        return np.asarray(self.samples["state"].isin(states), dtype=bool)


@dataclass(frozen=True)
class Action:
    """What one row of a cost-aware batch asks the lab to do.

    `heat` is the name of an existing heat, or the number (from 0) of a heat that this batch melts.
    `sample` names an existing sample to measure again, and is None for a new coupon. `measure` lists the
    properties to measure. `cost` includes the melt in the first row of a new heat.
    """

    heat: str | int
    sample: str | None
    measure: tuple[str, ...]
    cost: float


@dataclass(frozen=True)
class Batch:
    """A proposed batch, before it is recorded.

    Attributes:
        recipes: The proposed recipes.
        advice: A row per recipe, with `chance` (of meeting the limits), `why` and `flag`.
        forecasts: A row per recipe, with `P_pred`, `P_lo` and `P_hi` for each property P.
        seed: The random seed.
        details: JSON that is stored as `Round.details`.
        candidate_indices: Each recipe's index in the user's candidate list, if there was one.
        remarks: Messages for the user.
        actions: One per recipe in a campaign with `[costs]`; otherwise empty.
    """

    recipes: Recipes
    advice: pd.DataFrame
    forecasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    seed: int = 0
    details: Mapping[str, Any] = field(default_factory=dict)
    candidate_indices: NDArray[np.intp] | None = None
    remarks: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ()
