"""The predicted yield of a confirmed recipe beside its simulated yield, on the simulated resistor lab."""

import argparse
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from designloop import Campaign
from designloop.labs.resistor import measure, true_properties
from designloop.outcomes.objectives import is_within_limits
from tests.benchmarks.replay import run_seeds

BATCH_SIZES = (12, 8, 8, 8, 8)
HEAT_COUNT = 20_000


def compare_yields(seed):
    """Run the example campaign, confirm its recommendation, and return the predicted and simulated yields."""
    with TemporaryDirectory() as workspace:
        campaign = Campaign.new("wire", workspace, example="precision_resistor")
        for index, count in enumerate(BATCH_SIZES):
            campaign.ingest(measure(campaign.propose(count, seed=100 * seed + index), seed))
        front = campaign.front()
        if front.empty:
            return np.nan, np.nan
        recipe = front[front["best_compromise"]].iloc[0]
        campaign.ingest(measure(campaign.propose(3, confirm=recipe["sample"]), seed))
        spec, rng = campaign.spec, np.random.default_rng(seed)
        heats = {
            name: rng.normal(recipe[name], sd, HEAT_COUNT) * (recipe[name] > 0)
            for name, sd in spec.tolerances.items()
        }
        values = true_properties(pd.DataFrame(heats).assign(age_time=recipe["age_time"]))
        simulated = is_within_limits(spec, values.reindex(columns=list(spec.properties))).mean()
        return campaign.tolerance(recipe["sample"]).attrs["yield"], simulated


def main(seed_count):
    for seed, (predicted, simulated) in enumerate(run_seeds(compare_yields, seed_count)):
        print(f"seed {seed}: predicted yield {predicted:.1%}, simulated {simulated:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", dest="seed_count", type=int, default=6)
    main(**vars(parser.parse_args()))
