"""Wall times, as ratios within one run: against the peers, as the data grows, and for every command."""

import shutil
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from designloop.space.space import Space
from tests.benchmarks import peers
from tests.benchmarks.common import get_data_directory, run_timed
from tests.benchmarks.problems import LABS
from tests.benchmarks.public import open_public_campaign
from tests.support import build_command, open_campaign

LAB, CONSTRAINT = LABS["titanium"], ({"Al": 1, "Sn": 1 / 3, "Zr": 1 / 6}, 6)
CAMPAIGN_TEXT = 'constraints = ["Al + Sn/3 + Zr/6 <= 6"]' + LAB.campaign_text
COSTS = "[costs]\nheat = 10\nsample = 1\n"
ALLOY, QUERY = "Ti-2Al-3Zr-1.4Mn-0.08Si", "select * from trial limit 20"
COMMANDS = {
    ("status", "trial"): lambda campaign: campaign.status(),
    ("front", "trial"): lambda campaign: campaign.front(),
    ("sql", QUERY): lambda campaign: campaign.sql(QUERY),
    ("propose", "trial", "--dry-run"): lambda campaign: campaign.propose(4, dry_run=True),
    ("predict", "trial", ALLOY): lambda campaign: campaign.predict(ALLOY),
    ("tolerance", "trial", "S1"): lambda campaign: campaign.tolerance("S1"),
    ("sweep", "trial", "Al"): lambda campaign: campaign.sweep("Al"),
    ("explain", "trial"): lambda campaign: campaign.explain(),
    ("report", "trial", "--overwrite"): None,
}


def create_campaign(directory, count, seed=0, sections=""):
    """Return a campaign with `count` simulated results, and their table."""
    campaign, rng = open_campaign(directory, CAMPAIGN_TEXT + sections), np.random.default_rng(seed)
    space = Space(campaign.spec)
    table = space.decode_points(space.sample_points(count, rng))[0].to_frame()
    table = table.join(LAB.simulate(table) * rng.normal(1, LAB.noise, (count, 2)))
    campaign.ingest(table.assign(sample=[f"S{index}" for index in range(count)]))
    return campaign, table


def time_call(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def time_command(arguments, directory=None, repeat_count=3):
    return float(np.median([run_timed(arguments, directory)[0] for _ in range(repeat_count)]))


def time_uncached_proposal(campaign, repeat_count=3):
    """Return the median wall seconds and peak MB of `propose`, the model's fit included."""
    runs = []
    for _ in range(repeat_count):
        shutil.rmtree(campaign.workspace.cache_directory, ignore_errors=True)
        runs.append(run_timed(build_command("propose", campaign.name), campaign.workspace.directory))
        campaign.undo()
    return np.median(runs, axis=0)


def compare_with_peers(directory):
    cases = [create_campaign(directory / f"case{seed}", 40, seed) for seed in range(4)]
    command_seconds = time_uncached_proposal(cases[0][0], 5)[0]
    call_seconds = np.median([time_call(partial(campaign.propose, 4)) for campaign, _ in cases][1:])
    print(
        f"4 proposals from 40 samples: {call_seconds:.2f} s in process, {command_seconds:.2f} s as a command"
    )
    spec, request_path = cases[0][0].spec, directory / "request.json"
    for peer in ("ax", "baybe", "optuna_gp") if peers.PEER_PYTHON else ():
        request_path.write_text(peers.encode_request(peer, spec, cases[0][1], 4, 0, CONSTRAINT))
        seconds = time_command([peers.PEER_PYTHON, peers.WORKER_PATH, request_path])
        print(
            f"  {peer} as a script: {seconds:.1f} s, {seconds / command_seconds:.1f} times ours", flush=True
        )


def measure_scaling(directory):
    cases = {
        f"{count} samples{label}": create_campaign(
            directory / f"{count}{len(label)}", count, sections=sections
        )[0]
        for count, label, sections in (
            (40, "", ""),
            (40, " with costs", COSTS),
            (400, "", ""),
            (400, " with costs", COSTS),
            (4000, "", ""),
        )
    }
    if get_data_directory().is_dir():
        cases["the niti file"] = open_public_campaign(directory / "niti", "niti")
    for label, campaign in cases.items():
        seconds, megabytes = time_uncached_proposal(campaign)
        print(f"propose from {label}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)


def measure_commands(directory):
    import_seconds = time_command([sys.executable, "-c", "import duckdb, pandas"], repeat_count=5)
    help_seconds = time_command(build_command("--help"))
    print(f"import duckdb, pandas: {import_seconds:.2f} s; --help: {help_seconds:.2f} s")
    campaigns = {count: create_campaign(directory / f"all{count}", count)[0] for count in (40, 400)}
    for arguments, call in COMMANDS.items():
        cells = []
        for count, campaign in campaigns.items():
            seconds = time_command(build_command(*arguments), campaign.workspace.directory)
            cells.append(f"{count} samples {seconds:.2f} s")
            if call:
                cells[-1] += f", Python {min(time_call(partial(call, campaign)) for _ in range(2)):.2f} s"
        print(f"{arguments[0]}, with a cached model: {'; '.join(cells)}", flush=True)


def main():
    with TemporaryDirectory() as directory:
        for benchmark in (compare_with_peers, measure_scaling, measure_commands):
            benchmark(Path(directory))


if __name__ == "__main__":
    main()
