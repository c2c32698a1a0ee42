import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from designloop.campaign.templates import read_example_text
from designloop.errors import LabError
from designloop.labs.titanium import true_properties
from tests.labs.support import MOCK_LAB_COMMAND, assert_each_measured_once, read_log, wait_until
from tests.support import build_command, invoke_command, open_campaign
from tests.user_cases import ANNEAL, GOALS, build_alloy_toml

RUN_ARGUMENTS = ("run", "trial", "--lab", MOCK_LAB_COMMAND, "-n", "2")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")


@pytest.fixture
def campaign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return open_campaign(tmp_path, build_alloy_toml())


def measure_strength(recipes):
    return recipes.assign(strength=500 + 60 * recipes["Al"])


def query_states(campaign):
    return campaign.sql("select state from samples order by sample")["state"].tolist()


def test_program_runs_with_two_jobs(campaign, tmp_path):
    result = invoke_command(tmp_path, *RUN_ARGUMENTS, "--rounds", 3, "--jobs", 2, "--format", "csv")
    assert_each_measured_once(campaign, 6)
    assert result.stdout.startswith("round,measured")
    assert len(read_log(tmp_path, "started")) == 6


def test_function_may_omit_sample_ids_and_budget_stops_the_run(campaign):
    result = campaign.run(
        lambda recipes: measure_strength(recipes)[["strength"]], rounds=9, count=2, budget=3
    )
    assert (result.rounds, result.samples, result.stopped_by) == (2, 3, "budget")
    assert_each_measured_once(campaign, 3)


def test_pending_samples_count_as_the_first_round(campaign):
    campaign.propose(1)
    assert campaign.run(measure_strength, rounds=1, count=2).samples == 1
    assert campaign.run(measure_strength, rounds=1, count=2).samples == 2
    assert_each_measured_once(campaign, 3)


def test_a_row_that_was_ingested_without_results_is_not_sent_to_the_lab(campaign):
    campaign.ingest(pd.DataFrame({"Al": [1, 2], "strength": [560, None]}))
    campaign.run(measure_strength, rounds=1, count=1)
    assert query_states(campaign) == ["measured", "unmeasured", "measured"]


def test_run_stops_on_convergence(tmp_path):
    campaign = open_campaign(tmp_path, build_alloy_toml("Al = [0, 6]", '[properties.strength]\ngoal = "max"'))
    result = campaign.run(measure_strength, rounds=20, count=3)
    assert result.stopped_by == "converged"
    assert campaign.front()["Al"].tolist() == [6]


def test_run_stops_when_the_space_is_exhausted(tmp_path):
    campaign = open_campaign(tmp_path, build_alloy_toml("Al = [0, 2]", keys="step = 1"))
    assert campaign.run(measure_strength, rounds=5).stopped_by == "exhausted"
    assert_each_measured_once(campaign, 3)


def test_per_batch_parameter_sends_the_batch_in_one_request(tmp_path):
    campaign, sizes = (
        open_campaign(tmp_path, build_alloy_toml(rest=ANNEAL + "per_batch = true\n" + GOALS)),
        [],
    )
    campaign.run(lambda recipes: sizes.append(len(recipes)) or measure_strength(recipes), rounds=1)
    assert sizes == [4]


def test_lab_can_report_failed_samples(campaign):
    campaign.run(lambda recipes: recipes.assign(state="failed"), rounds=1, count=2)
    assert query_states(campaign) == ["failed", "failed"]


def test_crashed_program_is_retried(campaign, tmp_path):
    (tmp_path / "flaky").touch()
    invoke_command(tmp_path, *RUN_ARGUMENTS, "--rounds", 1)
    assert_each_measured_once(campaign, 2)
    assert len(read_log(tmp_path, "started")) == 4


def test_failing_program_leaves_samples_pending_and_the_run_resumes(campaign, tmp_path):
    (tmp_path / "broken").touch()
    result = invoke_command(tmp_path, *RUN_ARGUMENTS, "--rounds", 2, "--retries", 0, status=1)
    assert "The licence server is down." in result.stderr
    assert query_states(campaign) == ["pending", "pending"]
    (tmp_path / "broken").unlink()
    invoke_command(tmp_path, *RUN_ARGUMENTS, "--rounds", 2)
    assert_each_measured_once(campaign, 4)


@pytest.mark.parametrize(
    ("fault", "message"), [("crash", "status 1"), ("block", "timed out"), ("invalid", "lots")]
)
def test_fault_in_one_sample_does_not_affect_others(campaign, tmp_path, fault, message):
    (tmp_path / f"{fault}-1").touch()
    result = campaign.run(
        MOCK_LAB_COMMAND, rounds=1, count=2, retries=0, timeout=3 if fault == "block" else None
    )
    assert query_states(campaign) == ["pending", "measured"]
    assert [message in reason for reason in result.unanswered.values()] == [True]
    assert len(list(tmp_path.glob("store/lab/trial/refused-*.csv"))) == (fault == "invalid")


def test_a_sample_that_always_crashes_the_lab_does_not_block_later_runs(campaign):
    crashing_sample = campaign.propose(2)["sample"][0]

    def measure_or_crash(recipes):
        assert recipes["sample"][0] != crashing_sample
        return measure_strength(recipes)

    for _ in range(2):
        assert list(campaign.run(measure_or_crash, rounds=2, count=1, retries=0).unanswered) == [
            crashing_sample
        ]
    assert query_states(campaign) == ["pending"] + ["measured"] * 3


def test_no_text_of_a_recipe_reaches_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell_text = '$(touch made); `touch made`, "°" | touch made'
    campaign = open_campaign(
        tmp_path, build_alloy_toml(rest=f"[process.quench]\nvalue = '{shell_text}'\n{GOALS}")
    )
    campaign.run(MOCK_LAB_COMMAND, rounds=1, count=1)
    assert campaign.sql("select state, quench from trial").to_numpy().tolist() == [["measured", shell_text]]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("lab", "message"),
    [
        ("no-such-program", "no program"),
        (f"{MOCK_LAB_COMMAND} | sort", "without a shell"),
        ("sim:ti_heater", "example ti_heater"),
    ],
)
def test_invalid_lab_is_rejected_before_proposing(campaign, lab, message):
    with pytest.raises(LabError, match=message):
        campaign.run(lab, rounds=1)
    assert query_states(campaign) == []


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_interrupted_run_resumes_without_lost_or_duplicate_results(campaign, tmp_path, signal_name):
    (tmp_path / "block-4").touch()
    arguments = (*RUN_ARGUMENTS, "--rounds", 3)
    with subprocess.Popen(
        build_command(*arguments),
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A background job inherits SIG_IGN for SIGINT, and Python then installs no handler.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: len(read_log(tmp_path, "started")) == 4)
        assert "under way" in invoke_command(tmp_path, *arguments, status=1).stderr
        os.killpg(run.pid, getattr(signal, signal_name))
        assert b"Traceback" not in run.communicate()[1]
    assert query_states(campaign) == ["measured"] * 3 + ["pending"]
    (tmp_path / "block-4").unlink()
    invoke_command(tmp_path, *arguments)
    assert_each_measured_once(campaign, 6)
    assert len(read_log(tmp_path, "finished")) == 6
    # SIGINT stops the running measurement; after SIGKILL it completes and its response is reused.
    assert len(read_log(tmp_path, "started")) == {"SIGKILL": 6, "SIGINT": 7}[signal_name]


def test_simulated_readings_are_labelled(tmp_path):
    campaign = open_campaign(tmp_path, read_example_text("ti_heater"))
    assert (
        "simulated"
        in invoke_command(tmp_path, "run", "trial", "--lab", "sim:ti_heater", "--rounds", 1).stdout
    )
    samples = campaign.sql("from trial")
    pd.testing.assert_frame_equal(samples[["resistivity", "tcr"]], true_properties(samples), rtol=0.05)
    readings = campaign.sql("select source_file from measurements where property = 'rho'")["source_file"]
    assert readings.str.contains("simulated").tolist() == [True] * 4 * 29


def test_the_demo_beats_random_search_and_ends_with_a_report(tmp_path):
    output = " ".join(invoke_command(tmp_path, "demo", "--rounds", 5).stdout.split())
    engine_score, random_score = (
        int(output.split(message)[1].split("%")[0])
        for message in ("designloop reached ", "% and random search ")
    )
    assert engine_score > random_score
    assert "simulated" in output
    assert (
        "simulated"
        in (tmp_path / "designloop-demo" / "ti_heater-report.html").read_text(encoding="utf-8").lower()
    )
    assert "workspace already" in invoke_command(tmp_path, "demo", "designloop-demo", status=1).stderr


def test_run_without_any_result_exits_with_status_1(campaign, tmp_path):
    batch = campaign.propose(3)
    campaign.ingest(measure_strength(batch.head(1)))
    (tmp_path / "broken").touch()
    stderr = invoke_command(tmp_path, *RUN_ARGUMENTS, "--rounds", 1, "--retries", 0, status=1).stderr
    assert "DL-0002, DL-0003 are still pending" in stderr and stderr.count("licence") == 1
