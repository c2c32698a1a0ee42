from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from designloop.analysis.outlook import Outlook
from designloop.analysis.status import compute_status
from tests.support import collapse_whitespace, invoke_command, open_campaign, write_campaign

SPACE = """
[composition]
basis = "wt%"
balance = "Cu"
[composition.elements]
Ni = [0, 10]
Sn = [0, 5]
"""
TWO_GOALS = SPACE + '[properties.a]\ngoal = "max"\nmin = 0\n[properties.b]\ngoal = "max"\nmin = 0\n'
ONE_GOAL = SPACE + '[properties.hard]\ngoal = "max"\n'


def compute_hardness(recipes):
    return 200 - (recipes["Ni"] - 6) ** 2 - 3 * (recipes["Sn"] - 2) ** 2


def test_progress_is_cumulative_hypervolume(tmp_path):
    campaign = open_campaign(tmp_path, TWO_GOALS)
    campaign.ingest(pd.DataFrame({"Ni": [1], "a": [2], "b": [2]}))
    campaign.ingest(campaign.propose(2).assign(a=[4, 9], b=[1, -1]))
    campaign.ingest(campaign.propose(1).assign(a=2, b=3))
    campaign.propose(3)
    status = campaign.status()
    assert status.progress.to_dict("list") == {
        "round": [0, 1, 2],
        "measured": [1, 2, 1],
        "usable": [1, 1, 1],
        "front_size": pytest.approx([4 / 8, 6 / 8, 1]),
        "best_a": [2, 4, 4],
        "best_b": [2, 2, 3],
    }
    expected = {"measured": 4, "pending": 3, "rounds": 3, "on_front": 2, "best_a": 4, "best_b": 3}
    assert expected.items() <= status.summary().items()


def test_forecasts_are_scored_against_results(tmp_path):
    campaign = open_campaign(tmp_path, ONE_GOAL)
    first = campaign.propose(8)
    campaign.ingest(first.assign(hard=compute_hardness(first)))
    second = campaign.propose(2)
    results = np.array([second["hard_pred"][0], second["hard_hi"][1] + 1])
    campaign.ingest(second.assign(hard=results))
    scores = campaign.status().predictions.iloc[0]
    assert (scores["results"], scores["in_interval"]) == (2, 0.5)
    assert scores["mean_error"] == pytest.approx((results[1] - second["hard_pred"][1]) / 2)


def test_campaign_converges_at_optimum_and_not_before(tmp_path):
    campaign, converged = open_campaign(tmp_path, ONE_GOAL), []
    for _ in range(6):
        batch = campaign.propose(5)
        campaign.ingest(batch.assign(hard=compute_hardness(batch)))
        converged.append(campaign.status().converged)
    assert not converged[0] and converged[-1]
    assert campaign.front()["hard"].max() > 199.5

    winner = campaign.front()["sample"].item()
    assert campaign.status().next_step.arguments == ("propose", "trial", "--confirm", winner, "-n", "3")
    for command in ("status", "front"):
        assert invoke_command(tmp_path, command, "trial").stdout.endswith(
            f"propose trial --confirm {winner} -n 3\n"
        )
    repeats = campaign.propose(3, confirm=winner)
    assert campaign.status().next_step.arguments[0] == "ingest"
    campaign.ingest(repeats.assign(hard=compute_hardness(repeats)))
    assert campaign.status().next_step.arguments == ("report", "trial")

    # Repeats that contradict the winner invalidate the claim of convergence.
    campaign.ingest(campaign.propose(3, confirm=winner).assign(hard=150))
    assert campaign.status().next_step.arguments == ("propose", "trial")


def test_stored_gain_expires_only_when_parsed_campaign_changes(tmp_path):
    narrow = ONE_GOAL.replace("[0, 10]", "[0, 3]")
    campaign = open_campaign(tmp_path, narrow)
    grid = pd.DataFrame([(nickel, tin) for nickel in range(4) for tin in (0, 2, 4)], columns=["Ni", "Sn"])
    campaign.ingest(grid.assign(hard=100 + 10 * grid["Ni"] - (grid["Sn"] - 2) ** 2))
    campaign.propose(1)
    outlook = campaign.status().outlook
    assert outlook.as_of == 1 and outlook.gain < 0.02

    write_campaign(
        tmp_path, '# A comment.\ndescription = "Bronze"\n' + narrow.replace("[0, 3]", "[0.0, 3.0]")
    )
    assert campaign.status().outlook == outlook

    # Version 0.1.0 also stored a checksum of repr(spec), which no current spec matches.
    snapshot = campaign.snapshot()
    old_round = replace(snapshot.rounds[0], details={**snapshot.rounds[0].details, "campaign_file": 12345})
    assert compute_status(replace(snapshot, rounds=(old_round,))).outlook == outlook

    # Hardness rises by 10 per percent of Ni, so the wider range holds a gain far above the data's spread.
    write_campaign(tmp_path, ONE_GOAL)
    assert campaign.status().outlook == Outlook(None, None, False)
    refreshed = campaign.status(refresh=True)
    assert refreshed.outlook.gain > 0.5 and not refreshed.converged
    assert refreshed.counts["rounds"] == 1


def test_rows_without_results_are_counted_but_not_pending(tmp_path):
    campaign = open_campaign(tmp_path, ONE_GOAL)
    campaign.ingest(pd.DataFrame({"Ni": [1, 2], "hard": [np.nan, 100]}))
    proposed = list(campaign.propose(2)["sample"])
    status = campaign.status()
    assert (status.counts["pending"], status.counts["unmeasured"]) == (2, 1)
    assert list(status.pending["sample"]) == list(campaign.pending()["sample"]) == proposed


def test_progress_is_approximated_for_many_goals(tmp_path):
    goals = [f"g{i}" for i in range(8)]
    campaign = open_campaign(
        tmp_path, SPACE + "".join(f'[properties.{g}]\ngoal = "max"\nmin = 0\n' for g in goals)
    )
    campaign.ingest(pd.DataFrame({"Ni": [1], **dict.fromkeys(goals, 1.0)}))
    campaign.ingest(campaign.propose(1).assign(**dict.fromkeys(goals, 1.0) | {"g0": 2.0}))
    assert list(campaign.status().progress["front_size"]) == pytest.approx([0.5, 1], abs=0.05)


COSTED = ONE_GOAL + "cost = 2\n[process.ageing]\nrange = [1, 9]\n[costs]\nheat = 10\nsample = 1\n"
THREE_COUPONS = pd.DataFrame(
    {"sample": [*"abc"], "Ni": [1, 1, 2], "ageing": [1, 2, 1], "hard": [100, 110, 120]}
)


def test_status_reports_spent_and_pending_cost(tmp_path):
    campaign = open_campaign(tmp_path, COSTED + "budget = 200\n")
    campaign.ingest(THREE_COUPONS)
    first = campaign.propose(2)
    campaign.ingest(first.assign(hard=[130, 90]))
    spent, pending = 29 + first["cost"].sum(), campaign.propose(2)["cost"].sum()
    status = campaign.status()
    assert list(status.progress["cost_spent"]) == [29, spent]
    assert {"cost_spent": spent, "cost_pending": pending, "budget": 200}.items() <= status.summary().items()
    output = collapse_whitespace(invoke_command(tmp_path, "status", "trial").stdout)
    assert f"Budget left: {200 - spent - pending:g} of 200." in output
    assert "Progress by cost spent" in output


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ("budget = 200", "propose trial"),
        ("budget = 68", "propose trial --confirm c -n 3"),
        ("budget = 45", "propose trial --confirm c -n 1"),
        ("budget = 35", "propose trial"),
        ("budget = 35\nsamples_per_heat = 1", "report trial"),
        ("budget = 30", "report trial"),
    ],
)
def test_next_step_fits_remaining_budget(tmp_path, limits, expected):
    open_campaign(tmp_path, COSTED + limits).ingest(THREE_COUPONS)
    for command in ("status", "front"):
        output = invoke_command(tmp_path, command, "trial").stdout
        assert output.endswith(f"designloop {expected}\n")
        assert ("budget is exhausted" in output) == expected.startswith("report")
