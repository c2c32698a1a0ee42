"""`auto` beside the single models on held-out compositions, and the coverage of its 90% intervals.

For a part of it: python -m tests.benchmarks.accuracy --files copper mpea --models auto gp --sizes 20
"""

import argparse
from tempfile import TemporaryDirectory

import numpy as np

from designloop.analysis.evaluation import evaluate_models
from designloop.analysis.property_selection import select_properties
from designloop.analysis.splits import Fold
from designloop.engine.config import EngineConfig
from designloop.engine.observations import build_observations
from designloop.outcomes.values import get_uncensored_values
from tests.benchmarks.public import FILES, open_public_campaign

MODELS = ("auto", "gp", "trees", "svr", "bpnn", "catboost", "xgboost", "forest", "ridge")
SIZES = (10, 20, 40)
SEED_COUNT = 12


def compare_models(campaign, models):
    """A file's error is the mean, over its properties, of the MAE relative to that of guessing the mean."""
    evaluation = campaign.compare(models)
    scores = evaluation.scores
    errors = scores.pivot(index="model", columns="property", values="mae")
    relative_errors = (errors / errors.loc["mean"]).mean(axis=1).drop("mean")
    table = errors.assign(relative_error=relative_errors, fit_s=evaluation.seconds).sort_values(
        "relative_error"
    )
    print(f"\n{campaign.name}: MAE on held-out compositions\n{table.to_string(float_format='{:.4g}'.format)}")
    if "auto" in models:
        if len(singles := relative_errors.drop("auto")):
            ratio = relative_errors["auto"] / singles.min()
            print(f"  auto / best single ({singles.idxmin()}): {ratio:.3f}")
        print(f"  all the data: {format_coverage(scores)}", flush=True)


def format_coverage(scores):
    auto_scores = scores[scores["model"] == "auto"]
    each = ", ".join(
        f"{row.property} {row.coverage:.0%} of width {row.width:.3g}" for row in auto_scores.itertuples()
    )
    return f"90% intervals cover {auto_scores['coverage'].mean():.1%}: {each}"


def measure_small_campaigns(campaign, size):
    """Fit to a few random samples that have every goal, and predict other compositions; many times over."""
    spec, observations, folds = campaign.spec, build_observations(campaign.snapshot()), []
    goals = select_properties(spec, observations, [goal.name for goal in spec.goals])
    sample = observations.tests.sample
    samples_by_goal = [
        set(sample[np.isfinite(get_uncensored_values(observations.tests, name))]) for name in goals
    ]
    for seed in range(SEED_COUNT):
        rng = np.random.default_rng(seed)
        training = observations.take(
            np.isin(sample, rng.permutation(sorted(set.intersection(*samples_by_goal)))[:size])
        )
        test_rows = rng.permutation(np.flatnonzero(~np.isin(observations.groups, training.groups)))[:300]
        folds.append(Fold(training, {"compositions": observations.take(test_rows)}))
    scores = evaluate_models(spec, folds, goals, ["auto"], EngineConfig()).scores
    print(f"  {campaign.name}, {size} samples: {format_coverage(scores)}", flush=True)


def main(files=tuple(FILES), models=MODELS, sizes=SIZES):
    for name in files:
        with TemporaryDirectory() as workspace:
            campaign = open_public_campaign(workspace, name)
            if models:
                compare_models(campaign, list(models))
            for size in sizes:
                measure_small_campaigns(campaign, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="*", default=tuple(FILES), choices=tuple(FILES))
    parser.add_argument("--models", nargs="*", default=MODELS)
    parser.add_argument("--sizes", nargs="*", default=SIZES, type=int)
    main(**vars(parser.parse_args()))
