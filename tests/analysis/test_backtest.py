import numpy as np
import pandas as pd
import pytest

from designloop.analysis.backtest import create_replay
from designloop.analysis.scoring import count_experiments_to_reach, create_front_scorer
from designloop.errors import ModelError
from designloop.spec import parse_spec
from tests.analysis.synthetic import create_campaign
from tests.support import collapse_whitespace, invoke_command, read_csv_output

SPACE = '[composition]\nbasis = "wt%"\nbalance = "Ti"\n[composition.elements]\nAl = [0, 6]\nV = [0, 6]\n'
CAMPAIGN = SPACE + '[properties.strength]\ngoal = "max"\n'


def generate_pool(count):
    pool = pd.DataFrame(np.random.default_rng(1).uniform(0, 6, (count, 2)).round(2), columns=["Al", "V"])
    return pool.assign(strength=500 + 60 * pool["Al"] + 25 * pool["V"])


def test_engine_saves_experiments_on_learnable_pool(tmp_path):
    campaign = create_campaign(tmp_path, generate_pool(150), CAMPAIGN)
    log = campaign.log()
    options = ("--models", "gp,ridge", "--seeds", 3, "--rounds", 2, "--plot", tmp_path / "saved.png")
    summary = read_csv_output(tmp_path, "backtest", "trial", *options).set_index("model")
    assert list(summary.index) == ["gp", "ridge", "random"]
    assert summary.loc["gp", "score"] == 1 > summary.loc["random", "score"]
    # Random search finds the best of 150 after 75 draws on average.
    assert summary.loc["gp", "random_needs"] == pytest.approx(75, abs=15)
    assert summary.loc["gp", "saved"] > 45
    assert (tmp_path / "saved.png").read_bytes().startswith(b"\x89PNG")
    assert campaign.log().equals(log)


def test_unrequested_results_do_not_affect_selection(tmp_path):
    def replay_pool(name, pool):
        snapshot = create_campaign(tmp_path / name, pool, CAMPAIGN).snapshot()
        return create_replay(snapshot, start=8, count=4, rounds=1).run_engine("gp", seed=0).tolist()

    pool = generate_pool(40)
    order = replay_pool("original", pool)
    inverted = pool["strength"].where(pool.index.isin(order[:8]), 5000 - pool["strength"])
    assert replay_pool("inverted", pool.assign(strength=inverted)) == order


def test_backtest_charges_each_heat_once_and_ignores_budget(tmp_path):
    pool = generate_pool(8).merge(pd.DataFrame({"ageing": [400, 450, 500, 550]}), how="cross")
    pool["strength"] -= (pool["ageing"] - 480) ** 2 / 50
    text = (
        CAMPAIGN
        + "cost = 2\n[process.ageing]\nrange = [400, 550]\n[costs]\nheat = 10\nsample = 1\nbudget = 5\n"
    )
    campaign = create_campaign(tmp_path, pool, text)
    replay = create_replay(campaign.snapshot(), start=4, count=4, rounds=2)
    assert list(replay.compute_mean_costs([np.arange(32)], [1, 4, 5, 32])) == [13, 22, 35, 176]
    order = replay.run_engine("gp", seed=0)
    assert len(set(order)) == len(order) == 12
    curves = campaign.backtest(["gp"], seeds=1, start=4, rounds=2).curves.set_index(["model", "experiments"])
    assert curves.loc[("gp", 12), "cost"] == 10 * len(set(order // 4)) + 3 * 12
    options = ("--models", "gp", "--seeds", 1, "--start", 4, "--rounds", 1, "--plot", tmp_path / "cost.svg")
    assert "random_cost" in collapse_whitespace(
        invoke_command(tmp_path, "backtest", "trial", *options).stdout
    )


def test_score_is_hypervolume_fraction_within_limits():
    goals = '[properties.a]\ngoal = "max"\nmin = 0\n[properties.b]\ngoal = "min"\nmax = 10'
    scorer = create_front_scorer(
        parse_spec(SPACE + goals, "trial"), pd.DataFrame({"a": [9, 1, 3], "b": [11, 6, 8]})
    )
    assert scorer.compute_curves([np.arange(3)], [1, 2, 3])[0] == pytest.approx([0, 4 / 8, 1])


def test_experiment_count_is_interpolated_at_first_crossing():
    counts, curve = np.array([8, 12, 16, 20]), np.array([0.2, 0.6, 0.6, 0.8])
    actual = [count_experiments_to_reach(score, counts, curve) for score in (0.1, 0.4, 0.6)]
    assert actual == pytest.approx([8, 10, 12])
    assert np.isnan(count_experiments_to_reach(0.9, counts, curve))


def test_small_pool_is_rejected(tmp_path):
    with pytest.raises(ModelError, match=r"needs 16 different recipes.* has 10"):
        create_campaign(tmp_path, generate_pool(10), CAMPAIGN).backtest()
