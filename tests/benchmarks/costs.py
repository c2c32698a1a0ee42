"""The cost at which a cost-aware campaign reaches the score that a cost-blind one has at 40 samples.

Each chooses its own first batch of 8 and pays for it. Samples of equal composition share a heat,
in the cost-blind campaign too.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from designloop.engine.recommender import recommend_batch
from designloop.outcomes.costs import compute_spent_cost
from designloop.outcomes.tests import build_snapshot
from designloop.records import Recipes
from designloop.spec import Costs
from tests.benchmarks.common import get_data_directory
from tests.benchmarks.replay import BATCH_SIZE, ROUND_COUNT, START_COUNT, load_problem, run_seeds

MAX_ROUND_COUNT = 30
COST_FRACTIONS = np.linspace(0, 0.7, 71)
MELT_COSTS = Costs(heat=10, sample=1)
SCENARIOS = {
    "age_hardening": ("age_hardening", MELT_COSTS, {}),
    "resistor": ("resistor", MELT_COSTS, {}),
    "titanium": ("titanium", MELT_COSTS, {}),
    "copper": ("copper", MELT_COSTS, {}),
    "dear_tcr": ("titanium", Costs(), {"resistivity": 1, "tcr": 10}),
}


def build_priced_snapshot(spec, recipes, values):
    snapshot = build_snapshot(spec, recipes, dict(values))
    heats = recipes.compute_ids(composition_only=True).astype(str)
    return replace(snapshot, samples=snapshot.samples.assign(heat=heats))


def replay_with_costs(scenario, is_cost_aware, seed, max_cost=np.inf, config=None):
    """Return a row per round: the cumulative cost, and the scores of all samples and of complete ones."""
    name, costs, property_costs = SCENARIOS[scenario]
    problem, rng = load_problem(name), np.random.default_rng(seed)
    properties = {
        key: replace(each, cost=property_costs.get(key, 0)) for key, each in problem.spec.properties.items()
    }
    spec, candidates = (
        replace(problem.spec, costs=costs, properties=properties),
        None if problem.lab else problem.pool,
    )
    noise_factors = problem.sample_noise_factors(START_COUNT + BATCH_SIZE * MAX_ROUND_COUNT, rng)
    recipes, is_measured, history = problem.pool.take([]), [], [(0, 0, 0)]
    snapshot = build_priced_snapshot(spec, recipes, {})
    for round_index in range(1 + (MAX_ROUND_COUNT if is_cost_aware else ROUND_COUNT)):
        snapshot = snapshot if is_cost_aware else replace(snapshot, spec=problem.spec)
        if round_index:
            batch = problem.recommend_batch(snapshot, 100 * seed + round_index, config=config)
        else:
            batch = recommend_batch(snapshot, None, START_COUNT, seed, candidates)
        for row in range(len(batch.recipes)):
            action = batch.actions[row] if is_cost_aware else None
            mask = np.isin(list(properties), action.measure if action else list(properties))
            if action and action.sample:
                is_measured[int(action.sample) - 1] |= mask
            else:
                recipes = Recipes.concatenate([recipes, batch.recipes.take([row])])
                is_measured.append(mask)
        true_values = problem.get_true_values(recipes)
        known_values = true_values.where(np.array(is_measured))
        snapshot = build_priced_snapshot(spec, recipes, known_values * noise_factors[: len(recipes)])
        volumes = map(problem.compute_volume, (true_values, known_values.dropna()))
        history.append((compute_spent_cost(snapshot), *(volume / problem.best_volume for volume in volumes)))
        if history[-1][0] >= max_cost:
            break
    return np.array(history)


def compute_mean_scores(histories, costs, column=1):
    """Return the mean over the seeds of the score that each has reached at each of `costs`."""
    return np.mean([np.interp(costs, history[:, 0], history[:, column]) for history in histories], axis=0)


def main(scenarios, seed_count):
    for scenario in scenarios or [
        name for name in SCENARIOS if name != "copper" or get_data_directory().is_dir()
    ]:
        blind = run_seeds(partial(replay_with_costs, scenario, False), seed_count)
        blind_cost, blind_score, _ = np.mean([history[-1] for history in blind], axis=0)
        max_cost = COST_FRACTIONS[-1] * blind_cost
        aware = run_seeds(partial(replay_with_costs, scenario, True, max_cost=max_cost), seed_count)
        print(f"{scenario}: the cost-blind score is {blind_score:.3f}, at a cost of {blind_cost:.0f}")
        for column, label in ((1, "all samples"), (2, "fully measured samples")):
            scores = compute_mean_scores(aware, COST_FRACTIONS * blind_cost, column)
            reached = [f"{fraction:.2f}" for fraction in COST_FRACTIONS[scores >= blind_score]] or [
                "over 0.70"
            ]
            print(f"  {label} reach it at {reached[0]} of that cost; {scores[50]:.3f} at half", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=tuple(SCENARIOS))
    parser.add_argument("--seeds", dest="seed_count", type=int, default=6)
    main(**vars(parser.parse_args()))
