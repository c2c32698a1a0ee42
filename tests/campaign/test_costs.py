"""Run sheets and unattended runs of a campaign with `[costs]`."""

import numpy as np
import pandas as pd
import pytest

from designloop import Campaign
from designloop.engine import recommender
from designloop.errors import SpaceError
from designloop.records import Action, Batch, Recipes
from tests.support import invoke_command, open_campaign, write_campaign

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Ti"
step = 0.1
[composition.elements]
Al = [0, 6]
[process.anneal]
range = [600, 950]
step = 10
[properties.strength]
goal = "max"
[properties.tcr]
goal = "max"
cost = 3
[costs]
heat = 10
sample = 1
samples_per_heat = 3
"""
BOTH = ("strength", "tcr")


def measure_requested(rows):
    """Return only the properties in each row's `measure` column."""
    values = {"strength": 500 + 60 * rows["Al"] - rows["anneal"] / 20, "tcr": 900 - 50 * rows["Al"]}
    results = {name: column.where(rows["measure"].str.contains(name)) for name, column in values.items()}
    return rows.assign(**results)


def stub_recommender(monkeypatch, *rows):
    """Make the engine return rows of (Al, anneal, action) once, and empty batches afterwards."""
    remaining_rows = list(rows)

    def recommend_batch(*arguments, **options):
        batch_rows, remaining_rows[:] = remaining_rows[:], []
        aluminium, anneal = (np.array([row[index] for row in batch_rows], dtype=float) for index in (0, 1))
        recipes = Recipes(("Ti", "Al"), np.column_stack([100 - aluminium, aluminium]), {"anneal": anneal})
        advice = pd.DataFrame({"chance": 1.0, "why": "stub", "flag": "", "Al_expected": 0.9 * aluminium})
        actions = tuple(row[2] for row in batch_rows)
        return Batch(recipes, advice, pd.DataFrame(index=advice.index), actions=actions)

    monkeypatch.setattr(recommender, "recommend_batch", recommend_batch)


@pytest.fixture
def campaign(tmp_path):
    campaign = open_campaign(tmp_path, CAMPAIGN)
    campaign.ingest(pd.DataFrame({"sample": ["A/1"], "heat": "M7", "Al": 2, "anneal": 700, "strength": 585}))
    return campaign


@pytest.fixture
def mixed_batch(monkeypatch):
    stub_recommender(
        monkeypatch,
        (2, 700, Action("M7", "A/1", ("tcr",), 3)),
        (4, 700, Action(0, None, BOTH, 14)),
        (4, 800, Action(0, None, ("strength",), 1)),
        (2, 900, Action("M7", None, BOTH, 4)),
    )


def test_sheet_lists_heat_cost_and_measure_with_one_charge_per_new_heat(campaign, mixed_batch):
    proposed = campaign.propose(mass=50)
    assert " ".join(proposed.columns[:13]) == (
        "sample formula Ti Al Ti_grams Al_grams Al_expected anneal heat cost measure strength tcr"
    )
    for sheet in (proposed, campaign.pending(mass=50)):
        assert sheet["sample"].tolist() == ["A/1", "DL-0001", "DL-0002", "DL-0003"]
        assert sheet["heat"].tolist() == ["M7", "H-0001", "H-0001", "M7"]
        assert sheet["cost"].tolist() == [3, 14, 1, 4]
        assert sheet["measure"].tolist() == ["tcr", "strength, tcr", "strength", "strength, tcr"]
        assert sheet["Al_grams"].fillna(0).tolist() == [0, 2, 0, 0]
        assert sheet["Al_expected"][1:].tolist() == pytest.approx([3.6, 3.6, 1.8])


def test_dry_run_labels_new_heats_without_recording_them(campaign, mixed_batch):
    sheet = campaign.propose(dry_run=True)
    assert sheet["heat"].tolist() == ["M7", "new-2", "new-2", "M7"]
    assert sheet["sample"].dropna().tolist() == ["A/1"]
    assert campaign.pending().empty


def test_pending_sheet_lists_only_what_remains(campaign, mixed_batch):
    campaign.propose()
    campaign.ingest(pd.DataFrame({"sample": ["DL-0001", "A/1"], "strength": [705, None], "tcr": [None, 800]}))
    sheet = campaign.pending(mass=50).set_index("sample")
    assert sheet["measure"].to_dict() == {"DL-0001": "tcr", "DL-0002": "strength", "DL-0003": "strength, tcr"}
    assert sheet["cost"].tolist() == [3, 1, 4]
    assert sheet["Al_grams"].isna().all()


def test_filled_sheet_resolves_every_kind_of_row(campaign, mixed_batch, tmp_path):
    invoke_command(tmp_path, "propose", "trial", "--mass", 50, "--out", "batch.csv")
    measure_requested(pd.read_csv(tmp_path / "batch.csv")).to_csv(tmp_path / "batch.csv", index=False)
    invoke_command(tmp_path, "ingest", "trial", "batch.csv")
    assert campaign.pending().empty
    assert campaign.sql("select sum(cost) as total from trial")["total"].item() == 11 + 3 + 14 + 1 + 4


def test_run_sends_heat_and_measure_to_the_lab(campaign, mixed_batch):
    requests = []
    report = campaign.run(lambda rows: requests.append(rows) or measure_requested(rows), rounds=1)
    assert (report.rounds, report.samples, report.unanswered) == (1, 4, {})
    assert pd.concat(requests)["heat"].tolist() == ["M7", "H-0001", "H-0001", "M7"]
    assert campaign.sql("select tcr from trial order by sample")["tcr"].fillna(0).tolist() == [
        800,
        700,
        0,
        800,
    ]


def test_run_counts_a_round_of_measurements_only(campaign, monkeypatch):
    stub_recommender(monkeypatch, (2, 700, Action("M7", "A/1", ("tcr",), 3)))
    report = campaign.run(measure_requested, rounds=1)
    assert (report.rounds, report.samples, report.stopped_by) == (1, 1, "rounds")


def test_run_leaves_pending_rows_that_exceed_a_lowered_budget(campaign, mixed_batch, tmp_path):
    campaign.propose()
    write_campaign(tmp_path, CAMPAIGN + "budget = 29\n")
    report = campaign.run(measure_requested, rounds=3)
    assert (report.stopped_by, list(report.unanswered)) == ("budget", ["DL-0003"])
    assert campaign.pending()["sample"].tolist() == ["DL-0003"]


def test_run_respects_budget_and_samples_per_heat(tmp_path):
    campaign = open_campaign(tmp_path, CAMPAIGN + "budget = 70\n")
    report = campaign.run(measure_requested, rounds=20, count=5, keep_going=True)
    samples = campaign.sql("select heat, cost from trial")
    assert report.stopped_by == "budget"
    assert 70 - 14 < samples["cost"].sum() <= 70
    assert samples["heat"].value_counts().max() <= 3


def test_confirm_repeats_the_recipe_from_new_heats(campaign):
    sheet = campaign.propose(3, confirm="A/1")
    assert sheet[["Al", "anneal"]].to_numpy().tolist() == [[2, 700]] * 3
    assert len({"M7", *sheet["heat"]}) == 4


def test_reported_goals_close_the_requests_for_their_free_operands(tmp_path):
    campaign = Campaign.new("wire", tmp_path, example="precision_resistor")
    samples = campaign.propose(3)["sample"]
    campaign.ingest(
        pd.DataFrame({"sample": samples, "resistivity": [130, None, 130], "tcr_box": [12, 14, None]})
    )
    assert campaign.pending()[["sample", "measure"]].to_numpy().tolist() == [
        [samples[1], "R, diameter, length, R25"],
        [samples[2], "R, alpha, beta, tcr_box"],
    ]


def test_samples_proposed_before_costs_commit_their_measurements(tmp_path):
    campaign = open_campaign(tmp_path, CAMPAIGN.partition("[costs]")[0])
    campaign.propose(2)
    write_campaign(tmp_path, CAMPAIGN + "budget = 30\n")
    assert campaign.pending()[["measure", "cost"]].to_numpy().tolist() == [["strength, tcr", 14]] * 2
    assert campaign.propose(2).empty


def test_infeasible_fixed_inputs_are_named(tmp_path):
    campaign = open_campaign(tmp_path, 'constraints = ["Al <= 5"]\n' + CAMPAIGN)
    with pytest.raises(SpaceError, match=r"With Al=6 fixed .* satisfies .Al <= 5."):
        campaign.propose(fixed={"Al": 6})
    assert campaign.pending().empty


def test_cancel_and_undo_of_a_requested_measurement(campaign, mixed_batch, tmp_path):
    campaign.propose()
    assert (
        "Cancelled the requested measurements of A/1."
        in invoke_command(tmp_path, "cancel", "trial", "A/1").stdout
    )
    assert campaign.status().costs.pending == 14 + 1 + 4
    campaign.undo()
    assert campaign.status().costs.pending == 3 + 14 + 1 + 4
