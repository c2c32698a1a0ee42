"""Whole campaigns in memory: 8 random samples, then batches of 4, scored on the true properties."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from designloop.analysis.progress import compute_hypervolume
from designloop.engine.fitting import fit_model
from designloop.engine.observations import build_observations
from designloop.engine.recommender import recommend_batch
from designloop.outcomes.objectives import compute_limit_objective, compute_objectives
from designloop.outcomes.tests import build_snapshot
from designloop.outcomes.values import compute_sample_values
from designloop.records import Recipes
from designloop.space.space import Space
from designloop.spec import Spec, parse_spec
from tests.benchmarks import peers
from tests.benchmarks.problems import LABS, SimulatedLab
from tests.benchmarks.public import open_public_campaign

START_COUNT, BATCH_SIZE, ROUND_COUNT = 8, 4, 8
POOL_NAMES = ("birdshot", "mpea", "finemet")


@dataclass(frozen=True)
class Problem:
    """`pool` and its `values` are the real alloys to choose from, or a dense sample of a lab's space."""

    spec: Spec
    pool: Recipes
    values: pd.DataFrame
    lab: SimulatedLab | None = None

    @cached_property
    def best_volume(self):
        return self.compute_volume(self.values)

    def compute_volume(self, values):
        reference = np.array([compute_limit_objective(goal) for goal in self.spec.goals])
        return compute_hypervolume(compute_objectives(self.spec, values), reference)

    def sample_recipes(self, count, rng):
        if self.lab is None:
            return self.pool.take(rng.permutation(len(self.pool))[:count])
        space = Space(self.spec)
        return space.decode_points(space.sample_points(count, rng))[0]

    def get_true_values(self, recipes):
        if self.lab:
            return self.lab.simulate(recipes.to_frame())[list(self.spec.properties)].reset_index(drop=True)
        ids = Recipes.concatenate([self.pool, recipes]).compute_ids()
        return self.values.iloc[ids[len(self.pool) :]].reset_index(drop=True)

    def sample_noise_factors(self, count, rng):
        return 1 + rng.standard_normal((count, len(self.spec.properties))) * (
            self.lab.noise if self.lab else 0
        )

    def recommend_batch(self, snapshot, seed, related=(), config=None):
        model = fit_model(snapshot.spec, build_observations(snapshot, related), config)
        return recommend_batch(snapshot, model, BATCH_SIZE, seed, None if self.lab else self.pool)


@cache
def load_problem(name):
    if name in LABS:
        spec = parse_spec(LABS[name].campaign_text, name)
        space = Space(spec)
        # Optima often lie on the faces of the space, so the sample does too.
        pool = space.decode_points(
            np.random.default_rng(0).uniform(-0.3, 1.3, (20_000, space.dimension_count))
        )[0]
        return Problem(spec, pool, LABS[name].simulate(pool.to_frame()), LABS[name])
    with TemporaryDirectory() as workspace:
        return build_pool_problem(open_public_campaign(workspace, name).snapshot())


def build_pool_problem(snapshot):
    """One row per recipe that has every goal, all within the space; limits at each goal's worst quartile."""
    spec, ids = snapshot.spec, snapshot.recipes.compute_ids()
    values = compute_sample_values(snapshot)[[goal.name for goal in spec.goals]].groupby(ids).mean().dropna()
    pool = snapshot.recipes.take(np.unique(ids, return_index=True)[1][values.index])
    goals = {
        goal.name: replace(goal, min=values[goal.name].quantile(0.25), max=None)
        if goal.goal == "max"
        else replace(goal, max=values[goal.name].quantile(0.75), min=None)
        for goal in spec.goals
    }
    template = next(iter(spec.composition.elements.values()))
    elements = {
        symbol: replace(template, symbol=symbol, low=0, high=np.ceil(high))
        for symbol, high in zip(pool.elements, pool.amounts.max(axis=0), strict=True)
    }
    process = {}
    for name, parameter in spec.process.items():
        known = pd.Series(pool.process[name]).dropna()
        if parameter.choices:
            process[name] = replace(parameter, choices=tuple(known.unique()))
        else:
            process[name] = replace(
                parameter,
                low=parameter.low if parameter.log else min(parameter.low, known.min()),
                optional=parameter.log,
                high=known.max(),
                levels=(),
            )
    composition = replace(spec.composition, elements=elements, balance=None, max_elements=None)
    spec = replace(
        spec, properties=goals, composition=composition, process=process, constraints=(), checks=()
    )
    return Problem(spec, pool, values.reset_index(drop=True))


def replay_campaign(
    name, seed, picker="designloop", *, related=(), config=None, edit_spec=None, round_count=ROUND_COUNT
):
    """Return the score after each round. `picker` is "designloop", "random" or a peer's name."""
    problem, rng = load_problem(name), np.random.default_rng(seed)
    spec, total = (
        edit_spec(problem.spec) if edit_spec else problem.spec,
        START_COUNT + BATCH_SIZE * round_count,
    )
    random_recipes, noise_factors = (
        problem.sample_recipes(total, rng),
        problem.sample_noise_factors(total, rng),
    )
    recipes, volumes = random_recipes.take(slice(START_COUNT)), []
    for round_index in range(round_count + 1):
        true_values = problem.get_true_values(recipes)
        volumes.append(problem.compute_volume(true_values))
        if round_index == round_count:
            break
        measured, batch_seed = true_values * noise_factors[: len(recipes)], 100 * seed + round_index
        if picker == "random":
            batch = random_recipes.take(slice(len(recipes), len(recipes) + BATCH_SIZE))
        elif picker in peers.PEER_NAMES:
            table, _ = peers.request_batch(
                picker, spec, recipes.to_frame().join(measured), BATCH_SIZE, batch_seed
            )
            batch = _complete_recipes(spec, table)
        else:
            snapshot = build_snapshot(spec, recipes, dict(measured))
            batch = problem.recommend_batch(snapshot, batch_seed, related, config).recipes
        recipes = Recipes.concatenate([recipes, batch])
    return np.array(volumes) / problem.best_volume


def _complete_recipes(spec, table):
    """Add the fixed elements and the balance to a peer's free inputs."""
    amounts = table.reindex(columns=list(spec.elements))
    if spec.composition:
        amounts = amounts.fillna(
            {symbol: element.low for symbol, element in spec.composition.elements.items()}
        )
        amounts[spec.composition.balance] += 100 - amounts.sum(axis=1)
    return Recipes(
        spec.elements, amounts.to_numpy(float), {name: table[name].to_numpy() for name in spec.process}
    )


def run_seeds(function, seed_count):
    """Return `function(seed)` for each seed, computed in parallel."""
    return Parallel(-1)(delayed(function)(seed) for seed in range(seed_count))


def compute_speedup(curves, reference_curves):
    """Return the reference's rounds over ours, averaged over the scores that both mean curves reach."""
    ours, reference = np.mean(curves, axis=0), np.mean(reference_curves, axis=0)
    levels = np.linspace(ours[0], min(ours[-1], reference[-1]), 51)[1:]
    rounds = np.arange(len(ours))
    our_rounds, reference_rounds = (
        max(np.interp(levels, curve + 1e-9 * rounds, rounds).mean(), 0.5) for curve in (ours, reference)
    )
    return reference_rounds / our_rounds


def format_mean(values):
    """Format the mean with its standard error."""
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"
