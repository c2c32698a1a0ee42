"""Every change is atomic under crashes, full disks and concurrent access."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from designloop import DesignLoopError
from designloop.storage import database
from tests.storage.lab import CAMPAIGN, HEADER, Lab
from tests.support import build_command

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")

# Each child ingests batch after batch of 50 rows, and prints a batch's number once it is stored.
INGEST_LOOP_SCRIPT = """
import itertools, os, sys
import pandas as pd
from designloop import Campaign
import designloop.ingest.pipeline
for line in sys.stdin:
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        for batch in itertools.count(int(line)):
            names = [f"{batch}/{i}" for i in range(50)]
            rows = pd.DataFrame({"sample": names, "Al": 2, "Ms": batch, "Af": 1e4})
            Campaign.open("trial").ingest(rows)
            print(batch, flush=True)
    os.wait()
    print("dead", flush=True)
"""


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def start_python(directory, script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", script], cwd=directory, text=True, bufsize=1, **pipes)


@posix_only
def test_ingest_is_atomic_under_sigkill(lab):
    rng, committed_batches = random.Random(0), set()
    with start_python(lab.directory, INGEST_LOOP_SCRIPT) as parent:
        for attempt in range(10):
            print(100 * attempt, file=parent.stdin)
            child = int(parent.stdout.readline())
            # The first signals arrive during store creation; the others after a commit.
            if attempt > 2:
                committed_batches.add(int(parent.stdout.readline()))
            time.sleep(rng.uniform(0, 0.2))
            os.kill(child, 9)
            committed_batches |= set(map(int, iter(parent.stdout.readline, "dead\n")))
            batches = dict(
                lab.query_rows("SELECT value, count(*) FROM measurements WHERE property = 'Ms' GROUP BY 1")
            )
            assert set(batches.values()) <= {50}
            assert committed_batches <= set(batches)
            assert list(lab.get_states().values()) == ["measured"] * 50 * len(batches)


@posix_only
def test_full_disk_changes_nothing(lab):
    import resource

    lab.ingest(HEADER, "A,2,1,700,10,50")
    rng = random.Random(0)
    file = lab.write_file(
        HEADER, *(f"S{i},{rng.random()},1,700,{rng.random()},50" for i in range(8000)), name="big.csv"
    )
    size_limit = lab.campaign.workspace.store.path.stat().st_size
    result = subprocess.run(
        build_command("ingest", "trial", file),
        cwd=lab.directory,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )
    assert result.returncode == 1
    assert "The disk is full" in result.stderr
    assert lab.get_values() == [10]
    assert lab.campaign.ingest(file).readings == 16000


@posix_only
def test_full_disk_leaves_no_partial_campaign_file(tmp_path):
    import resource

    result = subprocess.run(
        build_command("new", "trial", "--example", "copper"),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (result.returncode, "The disk is full" in result.stderr) == (1, True)
    assert not list((tmp_path / "campaigns").iterdir())


def test_concurrent_commands_duplicate_no_reading_or_recipe(tmp_path):
    lab = Lab(tmp_path, CAMPAIGN.replace("Al = [0, 6]\nV = [0, 5]", "Al = 6"))
    lab.write_file("Al,anneal,Ms", "6,700,10")
    commands = [("propose", "trial", "--seed", 1), ("ingest", "trial", "results.csv")] * 2
    processes = [
        subprocess.Popen(build_command(*arguments), cwd=tmp_path, stdout=subprocess.DEVNULL)
        for arguments in commands
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert lab.get_values() == [10]
    assert lab.query_rows(
        "SELECT count(DISTINCT anneal), count(DISTINCT round) FROM trial WHERE round > 0"
    ) == [(8, 2)]


def test_concurrent_threads_are_serialized(lab):
    def ingest_sample(number):
        lab.ingest(HEADER, f"S{number},2,1,700,{number},50", name=f"{number}.csv")
        return number in lab.get_values()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(ingest_sample, range(4)))
    assert lab.get_values() == [0, 1, 2, 3]


def test_lock_holder_is_named_and_nothing_changes(lab, monkeypatch):
    lab.ingest(HEADER, "A,2,1,700,10,50")
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.2)
    script = "import duckdb; db = duckdb.connect('store/designloop.duckdb', read_only=True)"
    with start_python(lab.directory, f"{script}; print(flush=True); input()") as shell:
        shell.stdout.readline()
        with pytest.raises(DesignLoopError, match=rf"(?s)is locked.*{shell.pid}.*Close that DuckDB shell"):
            lab.ingest(HEADER, "B,3,1,700,20,50")
        assert lab.get_values() == [10]
        print(file=shell.stdin)
    with (
        duckdb.connect(lab.campaign.workspace.store.path),
        pytest.raises(DesignLoopError, match="this Python"),
    ):
        lab.campaign.snapshot()
    assert lab.ingest(HEADER, "B,3,1,700,20,50").readings == 2


def test_newer_store_is_rejected_unchanged(lab):
    lab.ingest(HEADER, "A,2,1,700,10,50")
    path = lab.campaign.workspace.store.path
    with duckdb.connect(path) as db:
        db.execute("INSERT INTO history.migrations VALUES (999, now())")
    before = path.read_bytes()
    for attempt in (lab.get_values, lab.campaign.undo):
        with pytest.raises(DesignLoopError, match="newer release"):
            attempt()
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not a database" * 999])
def test_corrupt_store_is_rejected_unchanged(lab, content):
    path = lab.campaign.workspace.store.path
    path.parent.mkdir()
    path.write_bytes(content)
    with pytest.raises(DesignLoopError, match="restore a backup"):
        lab.ingest(HEADER, "A,2,1,700,10,50")
    assert path.read_bytes() == content
