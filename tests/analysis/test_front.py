from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from designloop.analysis.noise import Noise
from designloop.analysis.recipe_results import pool_results
from designloop.outcomes.tests import build_snapshot
from designloop.records import Recipes
from designloop.spec import parse_spec
from tests.support import collapse_whitespace, invoke_command, open_campaign

SPACE = """
[composition]
basis = "wt%"
balance = "Cu"
[composition.elements]
Ni = [0, 10]
"""
TWO_GOALS = SPACE + '[properties.hard]\ngoal = "max"\nmin = 100\n[properties.cost]\ngoal = "min"\n'
ONE_GOAL = SPACE + '[properties.hard]\ngoal = "max"\n'


def ingest_columns(workspace, text, **columns):
    campaign = open_campaign(workspace, text)
    campaign.ingest(pd.DataFrame(columns))
    return campaign


def test_front_excludes_dominated_out_of_range_and_out_of_limit_samples(tmp_path):
    campaign = ingest_columns(
        tmp_path,
        TWO_GOALS,
        sample=["cheap", "knee", "hard", "dominated", "too rich", "too soft"],
        Ni=[1, 2, 3, 4, 20, 5],
        hard=[110, 190, 200, 150, 300, 90],
        cost=[1, 2, 9, 5, 10, 0.5],
    )
    front = campaign.front()
    assert list(front["sample"]) == ["hard", "knee", "cheap"]
    assert list(front["sample"][front["best_compromise"]]) == ["knee"]
    assert list(campaign.front(everything=True)["sample"]) == [
        "too rich",
        "hard",
        "knee",
        "cheap",
        "too soft",
    ]


def test_probability_of_best_follows_stated_sds(tmp_path):
    front = ingest_columns(tmp_path, ONE_GOAL, Ni=[1, 2], hard=[205, 200], hard_sd=[3, 4]).front()
    assert front["chance_on_front"].item() == pytest.approx(NormalDist().cdf(5 / 5), abs=0.05)


def test_sample_on_limit_has_probability_one_half(tmp_path):
    front = ingest_columns(
        tmp_path, TWO_GOALS, Ni=[1, 2], hard=[100, 200], hard_sd=[2, 2], cost=[1, 9], cost_sd=[0.1, 0.1]
    ).front()
    assert list(front["chance_on_front"]) == pytest.approx([1, 0.5], abs=0.07)


def test_replicates_determine_standard_error_of_mean(tmp_path):
    # The pooled sd is sqrt(4/3 * 4), so the two means of four differ by one standard error of 1.63.
    readings = np.array([-2, -2, 2, 2])
    front = ingest_columns(
        tmp_path,
        ONE_GOAL,
        sample=[*"aaaabbbb"],
        Ni=[1] * 4 + [2] * 4,
        hard=[*(200 + readings), *(201.63 + readings)],
    ).front()
    assert front.attrs["noise"] == {"hard": "replicates"}
    assert front["chance_on_front"].item() == pytest.approx(NormalDist().cdf(1), abs=0.05)


def test_formula_propagates_stated_sds_of_operands(tmp_path):
    text = SPACE + '[properties.Af]\n[properties.Ms]\n[properties.gap]\nformula = "Af - Ms"\ngoal = "min"\n'
    front = ingest_columns(
        tmp_path, text, Ni=[1, 2], Af=[120, 127.07], Af_sd=[3, 3], Ms=[100, 100], Ms_sd=[4, 4]
    ).front()
    assert front["chance_on_front"].item() == pytest.approx(NormalDist().cdf(1), abs=0.05)


def test_probability_falls_with_residual_scatter(tmp_path):
    nickel, scatter = np.linspace(0, 10, 41), np.random.default_rng(1).normal(size=41)
    probabilities = [
        ingest_columns(tmp_path / str(sd), ONE_GOAL, Ni=nickel, hard=100 + 10 * nickel + sd * scatter)
        .front()["chance_on_front"]
        .item()
        for sd in (0.1, 15)
    ]
    assert probabilities[0] > 0.95
    assert probabilities[1] < 0.75


def test_sample_outside_limits_has_probability_zero_without_goals(tmp_path):
    campaign = open_campaign(tmp_path, "[process.time]\nrange = [1, 9]\n[properties.depth]\nmin = 10")
    campaign.ingest(pd.DataFrame({"time": [1, 2], "depth": ["5±0.1", "12±0.1"]}))
    front = campaign.front(everything=True)
    assert front[["chance_on_front", "best_compromise"]].to_numpy().tolist() == [[0, False], [1, True]]


def test_no_recommendation_without_goals_or_limits(tmp_path):
    campaign = open_campaign(tmp_path, "[process.time]\nrange = [1, 9]\n[properties.depth]")
    campaign.ingest(pd.DataFrame({"time": [1, 2], "depth": [5, 12]}))
    for command in ("front", "status"):
        output = invoke_command(tmp_path, command, "trial").output
        assert "No property has a goal" in output
        assert "★" not in output


def test_recipe_is_judged_by_all_its_samples(tmp_path):
    text = ONE_GOAL + "[properties.drift]\nmax = 10\n"
    campaign = ingest_columns(
        tmp_path,
        text,
        sample=[*"abcde"],
        Ni=[2, 2, 3, 3, 3],
        hard=[148, 152, 200, 201, 199],
        drift=[5, 6, 9.5, 13, 12],
    )
    for table in (campaign.front(), campaign.status().best):
        assert table[["sample", "hard", "sample_count"]].to_numpy().tolist() == [["a", 150, 2]]
    # The pooled variance of `hard` is (8 + 2) / 3, with 3 degrees of freedom.
    expected = stats.t.interval(0.9, 3, 150, np.sqrt(10 / 3 / 2))
    assert tuple(campaign.front().loc[0, ["hard_lo", "hard_hi"]]) == pytest.approx(expected, abs=0.01)
    output = collapse_whitespace(invoke_command(tmp_path, "status", "trial").stdout)
    assert "150.0 (147.0 to 153.0)" in output and "has 1 repeat." in output


def test_scatter_between_repeats_overrides_small_stated_sds(tmp_path):
    front = ingest_columns(
        tmp_path, ONE_GOAL, sample=[*"abcd"], Ni=1, hard=[90, 110, 95, 105], hard_sd=0.1
    ).front()
    expected = stats.t.interval(0.9, 3, 100, stats.sem([90, 110, 95, 105]))
    assert tuple(front.loc[0, ["hard_lo", "hard_hi"]]) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("dof", [2, 5, 30, np.inf])
def test_interval_uses_student_t_quantile(dof):
    assert Noise(np.ones(1), "", dof).half_widths[0] == pytest.approx(stats.t.ppf(0.95, dof), rel=0.005)


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_intervals_cover_true_values(repeat_count):
    spec, rng, covered = parse_spec(ONE_GOAL, "trial"), np.random.default_rng(0), []
    for _ in range(40):
        nickel = rng.uniform(0, 10, 15).repeat(repeat_count)
        truth = 100 + 10 * nickel
        recipes = Recipes(("Cu", "Ni"), np.column_stack([100 - nickel, nickel]), {})
        snapshot = build_snapshot(spec, recipes, {"hard": truth + rng.normal(0, 4, len(truth))})
        table = pool_results(snapshot).build_table(np.arange(len(truth)))
        covered += list((table["hard_lo"] < truth) & (truth < table["hard_hi"]))
    assert 0.85 < np.mean(covered) < 0.95


def test_single_sample_has_no_interval_or_probability(tmp_path):
    assert (
        ingest_columns(tmp_path, ONE_GOAL, Ni=[1], hard=[100])
        .front()[["hard_lo", "hard_hi", "chance_on_front"]]
        .isna()
        .all(axis=None)
    )


def test_censored_values_are_displayed_as_bounds(tmp_path):
    campaign = ingest_columns(tmp_path, ONE_GOAL, Ni=[1, 2], hard=["250", ">300"])
    assert campaign.front()[["hard", "hard_lo", "hard_hi"]].to_numpy().tolist() == [[300, 300, np.inf]]
    for command in ("front", "status"):
        assert ">300" in invoke_command(tmp_path, command, "trial").stdout
