"""A real Dask scheduler and two workers, all on loopback."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.labs.support import MOCK_LAB_COMMAND, assert_each_measured_once, read_log, wait_until
from tests.support import open_campaign
from tests.user_cases import build_alloy_toml, create_measured_campaign

distributed = pytest.importorskip("distributed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    scheduler_file, processes = tmp_path / "scheduler.json", []

    def start_dask(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start_dask("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        for _ in range(2):
            start_dask("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_run_survives_a_killed_worker_and_backtest_matches_local_result(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)
    campaign = open_campaign(tmp_path, build_alloy_toml())
    block_markers = [tmp_path / f"block-{number}" for number in (1, 2)]
    for marker in block_markers:
        marker.touch()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(campaign.run, MOCK_LAB_COMMAND, rounds=2, scheduler=address)
        wait_until(lambda: len(read_log(tmp_path, "started")) == 2 or future.done())
        workers[0].kill()
        workers[0].wait()
        for marker in block_markers:
            marker.unlink()
        assert future.result().unanswered == {}
    assert_each_measured_once(campaign, 8)
    assert len(read_log(tmp_path, "started")) == 8

    measured_campaign = create_measured_campaign(tmp_path / "backtest", build_alloy_toml(), 30)
    remote, local = (
        measured_campaign.backtest(["gp"], seeds=2, rounds=2, scheduler=scheduler)
        for scheduler in (address, None)
    )
    pd.testing.assert_frame_equal(remote.curves, local.curves)
