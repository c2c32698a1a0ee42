"""The demo campaign, and its comparison with random search on the simulated lab."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from designloop.analysis.scoring import build_experiment_counts, count_random_experiments, create_front_scorer
from designloop.campaign.api import Campaign
from designloop.campaign.templates import read_example_text
from designloop.campaign.workspace import Workspace
from designloop.errors import DesignLoopError
from designloop.labs.titanium import true_properties
from designloop.records import Recipes
from designloop.space.space import Space

DEMO_EXAMPLE = "ti_heater"
DEMO_LAB = f"sim:{DEMO_EXAMPLE}"
POOL_SIZE = 20_000
RANDOM_SEARCH_COUNT = 40
MAX_RANDOM_SAMPLES = 2000


def find_unused_directory(parent: Path) -> Path:
    """Return the first of `designloop-demo`, `designloop-demo-2`, ... that does not exist in `parent`."""
    names = (f"designloop-demo{'' if number == 1 else f'-{number}'}" for number in count(1))
    return next(parent / name for name in names if not (parent / name).exists())


def create_demo_campaign(directory: Path) -> Campaign:
    """Create a workspace with the titanium example, described as simulated."""
    if (directory / "campaigns").exists() or (directory / "store").exists():
        raise DesignLoopError(
            f"{directory} is a workspace already. Name a new directory: the demo's results are simulated."
        )
    text = read_example_text(DEMO_EXAMPLE)
    text = text.replace('description = "Titanium', 'description = "Simulated titanium')
    Workspace(directory).create_campaign(DEMO_EXAMPLE, text)
    return Campaign.open(DEMO_EXAMPLE, workspace=directory)


def compare_with_random_search(campaign: Campaign, seed: int) -> tuple[pd.DataFrame, float]:
    """Score the campaign and random search by relative hypervolume, on the lab's noiseless values.

    Returns:
        A table of the `engine` and mean `random` scores by number of `samples`; and the number of samples
        that random search needs to reach the engine's final score, NaN above `MAX_RANDOM_SAMPLES`.
    """
    snapshot, rng = campaign.snapshot(), np.random.default_rng(seed)
    space, sample_count = Space(snapshot.spec), len(snapshot.recipes)
    # The optima lie on the boundary. Without boundary points, the engine's samples would define the optimum.
    boundary_points = rng.uniform(-1, 2, (POOL_SIZE, space.dimension_count)).clip(0, 1)
    boundary_recipes, is_feasible = space.decode_points(boundary_points)
    uniform_recipes = space.decode_points(space.sample_points(POOL_SIZE, rng))[0]
    pool = Recipes.concatenate([snapshot.recipes, uniform_recipes, boundary_recipes.take(is_feasible)])
    true_values = true_properties(pool.to_frame()).reindex(columns=list(snapshot.spec.properties))
    scorer = create_front_scorer(snapshot.spec, true_values)
    round_counts = snapshot.samples.groupby("round").size().cumsum().to_numpy()
    random_counts = build_experiment_counts(MAX_RANDOM_SAMPLES, round_counts)
    random_orders = [
        sample_count + rng.choice(POOL_SIZE, MAX_RANDOM_SAMPLES, replace=False)
        for _ in range(RANDOM_SEARCH_COUNT)
    ]
    engine_scores = scorer.compute_curves([np.arange(sample_count)], round_counts)[0]
    random_scores = scorer.compute_curves(random_orders, random_counts)
    mean_random_scores = random_scores.mean(axis=0)[: len(round_counts)]
    scores = pd.DataFrame({"samples": round_counts, "engine": engine_scores, "random": mean_random_scores})
    return scores, count_random_experiments(engine_scores[-1], random_counts, random_scores)
