"""The choice of a batch."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from tests.engine.support import (
    MAX_STRENGTH,
    compute_strength,
    create_campaign,
    predict_row,
    sample_alloys,
)
from tests.support import open_campaign


@pytest.mark.parametrize("model", ["auto", "gp", "svr", "bpnn", "catboost"])
def test_each_model_proposes_near_the_optimum(tmp_path, model):
    campaign = create_campaign(
        tmp_path, f'{MAX_STRENGTH}model = "{model}"', sample_alloys(30).assign(strength=compute_strength)
    )
    # Random recipes have a median of 830, and 13% of them exceed 885.
    strengths = compute_strength(campaign.propose(3, seed=0))
    assert strengths.max() > 890
    assert strengths.median() > 880


def test_a_converged_batch_holds_no_near_duplicates(tmp_path):
    campaign = create_campaign(
        tmp_path, MAX_STRENGTH, sample_alloys(18).assign(strength=lambda t: 500 + 50 * t["Al"] + 20 * t["V"])
    )
    sheet = campaign.propose(6, seed=0)
    assert pdist(sheet[["Al", "V"]] / [8, 6], "chebyshev").min() >= 0.004


def test_pending_samples_move_the_next_batch_elsewhere(tmp_path):
    results = sample_alloys(14).assign(strength=compute_strength, lightness=lambda t: 10 + t["Al"] + t["V"])
    campaign = create_campaign(tmp_path, MAX_STRENGTH + '[properties.lightness]\ngoal = "max"', results)
    first, second = (campaign.propose(1, seed=0)[["Al", "V"]].to_numpy() for _ in range(2))
    assert np.abs(first - second).max() > 0.4


def test_a_target_value_is_hit(tmp_path):
    results = sample_alloys(15).assign(Ms=lambda t: 40 * t["Al"] - 10 * t["V"])
    sheet = create_campaign(tmp_path, '[properties.Ms]\nunit = "°C"\ngoal = 120', results).propose(2, seed=0)
    assert (40 * sheet["Al"] - 10 * sheet["V"]).tolist() == pytest.approx([120, 120], abs=6)


def test_without_a_feasible_sample_the_batch_aims_at_the_limits(tmp_path):
    properties = '[properties.strength]\nmin = 880\n[properties.price]\nformula = "Al + V"\ngoal = "min"'
    results = sample_alloys(40).assign(strength=compute_strength).query("strength < 860")
    sheet = create_campaign(tmp_path, properties, results).propose(3, seed=0)
    assert (compute_strength(sheet) >= 880).all()
    assert (sheet["chance"] > 0.5).all()


def test_limits_alone_give_diverse_feasible_recipes(tmp_path):
    results = sample_alloys(30).assign(strength=compute_strength)
    sheet = create_campaign(tmp_path, "[properties.strength]\nmin = 780\nmax = 850", results).propose(
        4, seed=0
    )
    assert compute_strength(sheet).between(780, 850).all()
    assert np.ptp(sheet["Al"]) > 1


def test_a_process_alone_is_optimised_on_one_alloy(tmp_path):
    composition = '[composition]\nbasis = "wt%"\nbalance = "Ti"\nelements = { Al = 6 }\n'
    campaign = open_campaign(tmp_path, composition + "[process.anneal]\nrange = [600, 950]\n" + MAX_STRENGTH)
    anneal = np.linspace(600, 950, 8)
    campaign.ingest(pd.DataFrame({"Al": 6, "anneal": anneal, "strength": 900 - ((anneal - 820) / 20) ** 2}))
    assert campaign.propose(1, seed=0)["anneal"].iloc[0] == pytest.approx(820, abs=20)


def test_the_first_candidates_keep_to_a_price_limit(tmp_path):
    campaign = create_campaign(
        tmp_path, MAX_STRENGTH + '[properties.price]\nformula = "10 * V"\nmax = 20', None
    )
    assert campaign.propose(4, candidates=sample_alloys(40))["V"].max() <= 2


def test_extrapolation_goes_in_steps(tmp_path):
    results = (sample_alloys(14) / 4).round(2).assign(strength=lambda t: 500 + 50 * t["Al"])
    aluminium = create_campaign(tmp_path, MAX_STRENGTH, results).propose(1, seed=0)["Al"][0]
    assert results["Al"].max() + 0.5 < aluminium < 6


def test_the_reason_names_the_nearest_sample_the_change_and_its_effect(tmp_path):
    results = pd.DataFrame({"sample": list("ABCDE"), "Al": [1, 2, 4, 6, 7], "V": 3})
    campaign = create_campaign(tmp_path, MAX_STRENGTH, results.assign(strength=500 + 50 * results["Al"]))
    reason = campaign.propose(1, candidates=pd.DataFrame({"Al": [7.5], "V": 3}))["why"][0]
    purpose, effect = reason.split(": E with Al +0.5 should give strength ")
    assert purpose == "should raise strength"
    before, after = (predict_row(campaign, Al=amount, V=3).strength_pred for amount in (7, 7.5))
    assert float(effect.removesuffix(" MPa")) == pytest.approx(after - before, abs=0.5)


def test_production_scatter_keeps_proposals_away_from_a_limit(tmp_path):
    sections = '[properties.signal]\ngoal = "max"\n[properties.drift]\nmax = 50\n'
    results = sample_alloys(16).assign(signal=lambda t: 10 + t["Al"], drift=lambda t: 10 * t["Al"] - 10)
    nominal, robust = (
        create_campaign(tmp_path / str(index), sections + extra, results.query("not 4.5 < Al < 6.5")).propose(
            1, seed=0
        )["Al"][0]
        for index, extra in enumerate(["", "[tolerances]\nAl = 0.3"])
    )
    assert nominal == pytest.approx(6, abs=0.15)
    assert robust == pytest.approx(6 - 2.5 * 0.3, abs=0.2)
