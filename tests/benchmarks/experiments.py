"""The experiments that designloop needs, beside random picking and, on the simulated labs, live peers.

For a part: python -m tests.benchmarks.experiments titanium --peers baybe
"""

import argparse
from functools import partial

import numpy as np

from designloop.engine.config import EngineConfig, PriorConfig
from tests.benchmarks import peers
from tests.benchmarks.common import get_data_directory
from tests.benchmarks.problems import LABS
from tests.benchmarks.replay import POOL_NAMES, compute_speedup, format_mean, replay_campaign, run_seeds

NO_PHYSICS = EngineConfig(priors=PriorConfig(use_physics=False))


def main(names, peer_names, seed_count):
    for name in names or [*LABS, *(POOL_NAMES if get_data_directory().is_dir() else ())]:
        print(f"\n{name} ({'simulated' if name in LABS else 'real alloys'}), {seed_count} seeds")
        variants = {"designloop": {}, "random": {"picker": "random"}}
        if name not in LABS:
            variants["no physics"] = {"config": NO_PHYSICS}
        elif peers.PEER_PYTHON:
            variants |= {peer: {"picker": peer} for peer in peer_names}
        results = {}
        for label, options in variants.items():
            results[label] = curves = np.array(
                run_seeds(partial(replay_campaign, name, **options), seed_count)
            )
            speedup = compute_speedup(results["designloop"], curves)
            print(
                f"  {label:11} final score {format_mean(curves[:, -1])}, our speed-up {speedup:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument(
        "--peers", dest="peer_names", nargs="*", default=peers.PEER_NAMES, choices=peers.PEER_NAMES
    )
    parser.add_argument("--seeds", dest="seed_count", type=int, default=8)
    main(**vars(parser.parse_args()))
