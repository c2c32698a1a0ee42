from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from tests.analysis.synthetic import create_campaign
from tests.support import collapse_whitespace, invoke_command, write_campaign

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Cu"
[composition.elements]
Ni = [0, 10]
Si = 0.5
[process.ageing]
unit = "°C"
range = [400, 500]
[process.quench]
choices = ["water"]
[properties.output]
goal = "max"
[properties.drift]
min = 4
max = 12
"""
TOLERANCES = "[tolerances]\nNi = 0.1\nageing = 2\n"


def generate_grid():
    """`drift` is 2 Ni + (ageing - 450) / 20, and `output` rises with Ni."""
    points = [(nickel, ageing) for nickel in (0, 2.5, 4, 5.5, 7, 10) for ageing in (400, 450, 500)]
    points = [point for point in points if point not in ((5.5, 400), (7, 400))] + [(5.95, 450)]
    table = pd.DataFrame(points, columns=["Ni", "ageing"]).assign(Si=0.5, quench="water")
    return table.assign(
        sample=[f"Ni{nickel:g}-{ageing}" for nickel, ageing in points],
        output=100 + 10 * table["Ni"],
        drift=2 * table["Ni"] + (table["ageing"] - 450) / 20,
    )


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return create_campaign(tmp_path_factory.mktemp("tolerance"), generate_grid(), CAMPAIGN + TOLERANCES)


def test_windows_end_where_true_limits_are_reached(campaign):
    table = campaign.tolerance("Ni5.5-450")
    assert list(table.columns[:4]) == ["input", "nominal", "low", "high"]
    assert list(table["input"]) == ["Ni", "ageing"]
    np.testing.assert_allclose(table[["nominal", "low", "high"]], [[5.5, 2, 6], [450, 400, 470]], rtol=0.02)
    assert table[["low_limit", "high_limit"]].to_numpy().tolist() == [["drift", "drift"], ["", "drift"]]


def test_yield_matches_normal_probability(campaign):
    expected = NormalDist(11.9, np.hypot(2 * 0.1, 2 / 20)).cdf(12)
    assert campaign.tolerance("Ni5.95-450").attrs["yield"] == pytest.approx(expected, abs=0.05)


def test_recipe_outside_limits_has_no_window(campaign):
    table = campaign.tolerance("Ni10-450")
    assert table[["low", "high"]].isna().all(axis=None)
    assert (table.attrs["violated"], table.attrs["yield"]) == (["drift"], 0)
    output = invoke_command(campaign.workspace.directory, "tolerance", "trial", "Ni10-450").stdout
    assert "predicted to miss the limit on drift" in collapse_whitespace(output)


def test_tolerances_move_recommendation_away_from_limit(tmp_path):
    campaign = create_campaign(tmp_path, generate_grid(), CAMPAIGN)
    assert list(campaign.front().query("best_compromise")["sample"]) == ["Ni5.95-450"]
    assert campaign.tolerance("Ni5.95-450").attrs["yield"] is None
    write_campaign(tmp_path, CAMPAIGN + TOLERANCES)
    for front in (campaign.front(), campaign.status().front):
        rows = front[["sample", "best_compromise", "is_dominated"]].to_numpy().tolist()
        assert rows == [["Ni5.95-450", False, False], ["Ni5.5-450", True, True]]
        assert front["predicted_yield"][0] < 0.8 < 0.99 < front["predicted_yield"][1]


def test_command_prints_table_and_plots_windows(campaign, tmp_path):
    arguments = ("tolerance", "trial", "Ni5.5-450", "--plot", tmp_path / "window.svg")
    output = collapse_whitespace(invoke_command(campaign.workspace.directory, *arguments).stdout)
    assert "ageing (°C) 450 400" in output and "Predicted yield under [tolerances]: >99%" in output
    assert "ageing (°C)" in (tmp_path / "window.svg").read_text(encoding="utf-8")


def test_window_stops_short_of_untested_recipes(tmp_path):
    nickel = np.linspace(4, 6, 9)
    table = pd.DataFrame({"sample": nickel.astype(str), "Ni": nickel, "Si": 0.5, "ageing": 450, "output": 1})
    campaign = create_campaign(tmp_path, table.assign(drift=11 + 0.8 * np.sin(3 * nickel)), CAMPAIGN)
    window = campaign.tolerance("5.0").set_index("input").loc["Ni"]
    assert campaign.predict("Cu-10Ni-0.5Si", fixed={"ageing": 450})["drift_pred"].item() < 12
    assert 6 <= window["high"] < 10


def test_confirmed_recipe_outranks_a_single_sample_whose_lead_is_noise(tmp_path):
    grid = generate_grid().query("Ni != 5.95")
    repeats = pd.concat([grid.query("sample == 'Ni5.5-450'")] * 3)
    repeats = repeats.assign(sample=["r1", "r2", "r3"], output=[152, 155, 158])
    rival = {"sample": "rival", "Ni": 5.4, "Si": 0.5, "ageing": 450, "output": 156, "drift": 10.8}
    table = pd.concat([grid, repeats, pd.DataFrame([rival | {"quench": "water"}])])
    front = create_campaign(tmp_path, table, CAMPAIGN + TOLERANCES).front()
    assert front[["sample", "best_compromise"]].to_numpy().tolist() == [["rival", False], ["Ni5.5-450", True]]
