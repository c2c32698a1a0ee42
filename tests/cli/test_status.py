"""The `status` and `front` commands."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.cli.campaigns import ONE_INPUT_CAMPAIGN
from tests.support import (
    collapse_whitespace,
    invoke_command,
    open_campaign,
    write_campaign,
)


def test_status_counts_unproposed_rows_without_results_separately(tmp_path, measured_campaign):
    measured_campaign.ingest(pd.DataFrame({"Al": [2.22, 3.33], "anneal": 500}))
    measured_campaign.propose(1)
    expected = "Samples after 2 rounds: 12 measured, 1 pending, 2 ingested without results."
    assert expected in invoke_command(tmp_path, "status", "trial").stdout


def test_best_sample_is_within_the_limits(tmp_path):
    campaign = open_campaign(tmp_path, ONE_INPUT_CAMPAIGN + "max = 90\n")
    campaign.ingest(
        pd.DataFrame(
            {"sample": ["brittle", "[b]good", "fair"], "anneal": [1, 2, 3], "hardness": [99, 80, 60]}
        )
    )
    for command_name in ("front", "status"):
        output = invoke_command(tmp_path, command_name, "trial").stdout
        assert "[b]good" in output and "brittle" not in output
    plot = invoke_command(tmp_path, "front", "trial").stdout.partition("└")[0]
    assert (plot.count("★"), plot.count("·")) == (1, 1)
    assert "brittle" in invoke_command(tmp_path, "front", "trial", "--all").stdout


@pytest.mark.parametrize(
    ("hardness", "expected_message"), [(np.nan, "no sample has been made"), (10, "ranges and limits")]
)
def test_empty_front_reports_the_cause(tmp_path, hardness, expected_message):
    campaign = open_campaign(tmp_path, ONE_INPUT_CAMPAIGN)
    campaign.ingest(campaign.propose(1).assign(hardness=hardness))
    assert expected_message in invoke_command(tmp_path, "front", "trial").stdout
    assert json.loads(invoke_command(tmp_path, "front", "trial", "--format", "json").stdout) == []
    assert "Best so far" not in invoke_command(tmp_path, "status", "trial").stdout


def test_status_lists_valid_campaigns_and_reports_an_invalid_one(tmp_path):
    assert "designloop new" in invoke_command(tmp_path, "status").stdout
    open_campaign(tmp_path, ONE_INPUT_CAMPAIGN, "first").propose(3)
    write_campaign(tmp_path, ONE_INPUT_CAMPAIGN, "second")
    write_campaign(tmp_path, "colour = 1", "broken")
    result = invoke_command(tmp_path, "status", "--format", "json")
    assert {row["campaign"]: row["pending"] for row in json.loads(result.stdout)} == {"first": 3, "second": 0}
    assert "broken.toml" in result.stderr


def test_empty_front_reports_missing_design_conditions(tmp_path):
    text = '[process.time]\nrange = [1, 9]\n[conditions.T]\nunit = "°C"\ndesign_at = 25\n'
    text += '[properties.YS]\ngoal = "max"'
    open_campaign(tmp_path, text).ingest(pd.DataFrame({"time": [1, 2], "T": 300, "YS": [5, 6]}))
    for command_name in ("front", "status"):
        assert "for every goal at T 25 °C" in " ".join(
            invoke_command(tmp_path, command_name, "trial").output.split()
        )


def test_only_the_exact_note_marks_results_as_simulated(tmp_path):
    text = 'description = "Simulated body fluid"\n[process.time]\nrange = [1, 9]\n[properties.loss]\nmax = 9'
    campaign = open_campaign(tmp_path, text)
    results = pd.DataFrame({"time": [1], "loss": 5, "notes": "in simulated body fluid"})
    campaign.ingest(results, source="simulated body fluid.csv")
    assert not campaign.simulated
    campaign.ingest(pd.DataFrame({"time": [2], "loss": 6, "origin": "simulated"}))
    for command_name in ("status", "front"):
        assert "holds simulated results" in invoke_command(tmp_path, command_name, "trial").output


def test_status_and_front_suggest_the_same_command(tmp_path, measured_campaign):
    def get_suggestions():
        return {
            invoke_command(tmp_path, name, "trial").stdout.splitlines()[-1] for name in ("status", "front")
        }

    [before_proposal] = get_suggestions()
    measured_campaign.propose(1)
    [after_proposal] = get_suggestions()
    assert "propose trial" in before_proposal and "ingest trial" in after_proposal


def test_samples_option_reports_improvement_in_the_goal_unit(tmp_path):
    campaign = open_campaign(tmp_path, ONE_INPUT_CAMPAIGN + 'unit = "HV"\n')
    anneal = pd.Series(range(0, 81, 10))
    campaign.ingest(pd.DataFrame({"anneal": anneal, "hardness": 100 + 2 * anneal}))
    # The best reachable value is 300, and the best measured one 260.
    assert 15 < campaign.status(samples=4).expected_improvement["hardness"] < 60
    output = collapse_whitespace(invoke_command(tmp_path, "status", "trial", "--samples", 4).stdout)
    assert "4 more samples" in output
    invoke_command(tmp_path, "status", "trial", "--samples", 0, status=2)
