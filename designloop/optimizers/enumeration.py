"""Exhaustive scoring of a list of recipes: the user's candidates, or the rest of a small space."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.acquisition.base import Acquisition, Candidates
from designloop.acquisition.greedy import Selection, select_greedily
from designloop.optimizers.base import CandidateEvaluator
from designloop.records import Recipes
from designloop.spec import Spec

CHUNK_SIZE = 2000
SHORTLIST_SIZE = 1500
PROBE_COUNT = 1024
MAX_RUN_COUNT = 30


@dataclass(frozen=True)
class ListOptimizer:
    """A candidate's origin is its row in `recipes`."""

    spec: Spec
    recipes: Recipes
    rng: np.random.Generator

    def sample_probes(self, measured: Recipes) -> Recipes:
        return Recipes.concatenate(
            [self.recipes.take(self.rng.permutation(len(self.recipes))[:PROBE_COUNT]), measured]
        )

    def select_batch(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, count: int
    ) -> tuple[Selection, Candidates]:
        shortlist = self._build_shortlist(acquisition, evaluate, max(SHORTLIST_SIZE, 2 * count))
        runs = group_furnace_runs(self.spec, shortlist.recipes)
        if len(runs) > MAX_RUN_COUNT:
            values = acquisition.compute_log_value(shortlist)
            runs = sorted(runs, key=lambda rows: (-min(len(rows), count), -values[rows].max()))[
                :MAX_RUN_COUNT
            ]
        pools = (shortlist.take(rows) for rows in runs) if len(runs) > 1 else [shortlist]
        return max(
            ((select_greedily(acquisition, pool, count), pool) for pool in pools),
            key=lambda pair: pair[0].rank,
        )

    def generate_coupons(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, heats: Recipes, pool: Candidates
    ) -> Candidates:
        """The list already holds every treatment that may be picked."""
        return pool

    def _build_shortlist(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, size: int
    ) -> Candidates:
        rows = np.arange(len(self.recipes))
        shortlist = evaluate(self.recipes.take(rows[:size]), rows[:size])
        values = acquisition.compute_log_value(shortlist) if len(rows) > size else np.empty(0)
        for start in range(size, len(rows), CHUNK_SIZE):
            chunk = rows[start : start + CHUNK_SIZE]
            candidates = evaluate(self.recipes.take(chunk), chunk)
            values = np.append(values, acquisition.compute_log_value(candidates))
            best = np.argsort(-values, kind="stable")[:size]
            shortlist, values = Candidates.concatenate([shortlist, candidates]).take(best), values[best]
        return shortlist


def group_furnace_runs(spec: Spec, recipes: Recipes) -> list[NDArray[np.intp]]:
    """Return the sets of rows that may share a batch: those with equal `per_batch` values."""
    shared = pd.DataFrame(
        {name: recipes.process[name] for name, each in spec.process.items() if each.per_batch}
    )
    if shared.empty:
        return [np.arange(len(recipes))]
    # A row that omits a step fits a batch with any value for it.
    matches = ((shared == settings) | shared.isna() for _, settings in shared.drop_duplicates().iterrows())
    return [np.flatnonzero(match.all(axis=1)) for match in matches]
