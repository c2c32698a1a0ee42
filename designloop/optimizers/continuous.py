"""Search of a space too large to enumerate: a multi-objective Optuna study, refined for each pick."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from designloop.acquisition.base import Acquisition, Candidates
from designloop.acquisition.greedy import Selection, find_best_candidate, select_greedily
from designloop.optimizers.base import CandidateEvaluator, OptimizerConfig
from designloop.optimizers.local_search import sample_neighbours, search_locally
from designloop.records import Array, Recipes
from designloop.records.scope import Scope
from designloop.space.rules import is_within_space
from designloop.space.space import Space
from designloop.spec import Spec

MAX_POOL_SIZE = 1024
SHARED_SETTING_COUNT, SHARED_POOL_SIZE = 12, 96
"""So many values of the `per_batch` parameters are tried, each on so many recipes."""
COUPON_BUDGET = 640
MIN_TREATMENT_COUNT, MAX_TREATMENT_COUNT = 4, 32
REFINED_COUPON_COUNT = 48


@dataclass
class SpaceOptimizer:
    """`report_progress` gets the fraction of the batch that has been picked."""

    spec: Spec
    space: Space
    config: OptimizerConfig
    rng: np.random.Generator
    report_progress: Callable[[float], None]
    start_points: Array = field(init=False)

    def sample_probes(self, measured: Recipes) -> Recipes:
        self.start_points = np.vstack(
            [self.space.sample_points(self.config.probe_count, self.rng), self.space.encode_recipes(measured)]
        )
        return self.space.decode_points(self.start_points)[0]

    def select_batch(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, count: int
    ) -> tuple[Selection, Candidates]:
        pool = self._run_study(acquisition, evaluate)
        if len(self.space.per_batch_dimensions):
            pool = self._fix_shared_settings(acquisition, evaluate, pool, count)
        selection, bounds = Selection(acquisition), acquisition.compute_log_value(pool)
        while len(selection.picks) < count:
            find_best_candidate(selection.acquisition, pool, bounds)
            pool, bounds = self._refine_pool(selection.acquisition, evaluate, pool, bounds)
            if bounds[0] == -np.inf:
                break
            selection = selection.add_pick(pool.take([0]))
            self.report_progress(len(selection.picks) / count)
        return selection, pool

    def generate_coupons(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, heats: Recipes, pool: Candidates
    ) -> Candidates:
        is_treatment = self._get_free_mask(self.space.composition_dimensions)
        if not is_treatment.any() or not len(heats):
            return pool
        count = min(max(COUPON_BUDGET // len(heats), MIN_TREATMENT_COUNT), MAX_TREATMENT_COUNT)
        heat_rows = np.repeat(np.arange(len(heats)), count)
        # Half of the treatments come from the best candidates, and half from anywhere.
        treatments = pool.origins[self.rng.integers(min(len(pool), 8 * count), size=len(heat_rows))]
        is_random = is_treatment & (np.arange(len(heat_rows)) % 2 == 1)[:, None]
        points = np.where(is_random, self.rng.random(treatments.shape), treatments)
        dimensions = self.space.composition_dimensions
        points[:, dimensions] = self.space.encode_recipes(heats)[heat_rows][:, dimensions]
        coupons = self._evaluate_coupons(evaluate, points, heats.take(heat_rows))
        best = np.argsort(-acquisition.compute_log_value(coupons), kind="stable")[
            :REFINED_COUPON_COUNT
        ].repeat(4)
        points = sample_neighbours(coupons.origins[best], is_treatment, 0.12, self.rng)
        return Candidates.concatenate(
            [pool, coupons, self._evaluate_coupons(evaluate, points, coupons.recipes.take(best))]
        )

    def _evaluate_points(self, evaluate: CandidateEvaluator, points: Array) -> Candidates:
        recipes, is_feasible = self.space.decode_points(points)
        return evaluate(recipes, points).exclude_rows(~is_feasible)

    def _evaluate_coupons(self, evaluate: CandidateEvaluator, points: Array, heats: Recipes) -> Candidates:
        recipes, is_feasible = decode_coupons(self.spec, self.space, points, heats)
        return evaluate(recipes, points).exclude_rows(~is_feasible)

    def _get_free_mask(self, fixed_dimensions: NDArray[np.intp] | tuple[()] = ()) -> NDArray[np.bool_]:
        return ~np.isin(
            np.arange(self.space.dimension_count), [*self.space.per_batch_dimensions, *fixed_dimensions]
        )

    def _run_study(self, acquisition: Acquisition, evaluate: CandidateEvaluator) -> Candidates:
        """Return the start points, and every trial of the study along the optimistic front."""
        from designloop.optimizers.study import run_study

        config, evaluated = self.config, [self._evaluate_points(evaluate, self.start_points)]

        def compute_optimistic_objectives(points: Array) -> Array:
            evaluated.append(candidates := self._evaluate_points(evaluate, points))
            optimistic = candidates.objectives.mean(axis=0) + config.optimism * candidates.objectives.std(
                axis=0
            )
            # A shortfall on one goal counts against all, which keeps the study within the limits.
            shortfalls = optimistic.min(axis=1).clip(max=0) + np.log(
                candidates.success_probabilities.clip(1e-300)
            )
            return np.asarray(optimistic + (3 * shortfalls - candidates.penalties / 10)[:, None])

        order = np.argsort(-acquisition.compute_log_value(evaluated[0]), kind="stable")
        population, goal_count = (
            self.start_points[order[: config.population_size]],
            evaluated[0].objectives.shape[2],
        )
        seed = int(self.rng.integers(2**31))
        run_study(compute_optimistic_objectives, population, goal_count, config.generation_count, seed)
        return Candidates.concatenate(evaluated)

    def _refine_pool(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, pool: Candidates, bounds: Array
    ) -> tuple[Candidates, Array]:
        """Return the best of the pool and of the neighbours of its best, in order, with their log values."""
        evaluated, all_values = [pool], [bounds]

        def compute_values(points: Array) -> Array:
            evaluated.append(self._evaluate_points(evaluate, points))
            all_values.append(acquisition.compute_log_value(evaluated[-1]))
            return all_values[-1]

        search_locally(compute_values, pool.origins, bounds, self._get_free_mask(), self.config, self.rng)
        values = np.concatenate(all_values)
        kept = np.argsort(-values, kind="stable")[:MAX_POOL_SIZE]
        return Candidates.concatenate(evaluated).take(kept), values[kept]

    def _fix_shared_settings(
        self, acquisition: Acquisition, evaluate: CandidateEvaluator, pool: Candidates, count: int
    ) -> Candidates:
        """Return the pool, moved to the `per_batch` values at which a whole batch gains most."""
        shared, order = (
            self.space.per_batch_dimensions,
            np.argsort(-acquisition.compute_log_value(pool), kind="stable"),
        )
        picks = select_greedily(acquisition, pool, count).picks
        leaders = np.vstack([pick.origins for pick in picks] or [pool.origins[:1]])
        half = SHARED_SETTING_COUNT // 2
        settings = np.vstack(
            [leaders[:half], leaders.mean(axis=0), self.space.sample_points(half, self.rng)]
        )[:, shared]
        subset = np.vstack([leaders, pool.origins[order[: 4 * SHARED_POOL_SIZE : 4]]])

        def evaluate_at(points: Array, values: Array) -> Candidates:
            points = points.copy()
            points[:, shared] = values
            return self._evaluate_points(evaluate, points)

        best = max(
            settings, key=lambda values: select_greedily(acquisition, evaluate_at(subset, values), count).rank
        )
        return evaluate_at(np.vstack([leaders, pool.origins]), best)


def decode_coupons(
    spec: Spec, space: Space, points: Array, heats: Recipes
) -> tuple[Recipes, NDArray[np.bool_]]:
    """Return the treatments at `points` with the exact compositions of `heats`, and which are feasible."""
    decoded, is_feasible = space.decode_points(points)
    recipes = replace(heats, process=decoded.process)
    is_feasible = is_feasible & is_within_space(spec, recipes)
    scope, decoded_scope = Scope(spec, recipes), Scope(spec, decoded)
    for limit in spec.recipe_limits:
        is_feasible &= scope.evaluate(limit) != 0
    for parameter in spec.process.values():
        if parameter.when:
            is_feasible &= scope.evaluate(parameter.when) == decoded_scope.evaluate(parameter.when)
    return recipes, is_feasible
