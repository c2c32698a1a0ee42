"""Cost-aware batches: heats, coupons, deferred measurements and the hard limits."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.support import MAX_STRENGTH, compute_strength, create_campaign, sample_alloys

AGEING = '[process.age_temp]\nunit = "°C"\nrange = [400, 700]\nstep = 5\n'


def measure_strength(table):
    return compute_strength(table) - ((table["age_temp"] - 560) / 8) ** 2


def create_costed_campaign(directory, costs, count=8):
    results = sample_alloys(count).assign(
        age_temp=np.linspace(400, 700, count).round(-1), strength=measure_strength
    )
    return create_campaign(directory, f"{AGEING}{MAX_STRENGTH}[costs]\n{costs}", results if count else None)


def ingest_results(campaign, sheet):
    campaign.ingest(sheet.assign(strength=measure_strength))


def test_the_first_batch_cuts_each_heat_into_coupons(tmp_path):
    sheet = create_costed_campaign(tmp_path, "heat = 10\nsample = 1", count=0).propose(12)
    heats = sheet.groupby("heat")
    assert heats["age_temp"].nunique().tolist() == [3] * 4
    assert heats["formula"].nunique().tolist() == [1] * 4
    assert sheet["cost"].tolist() == [11, 1, 1] * 4


def test_a_dearer_melt_gives_fewer_new_heats(tmp_path):
    def count_melts(heat_cost):
        sheet = create_costed_campaign(tmp_path / str(heat_cost), f"heat = {heat_cost}\nsample = 1").propose(
            6, seed=0
        )
        return (sheet["cost"] > 1).sum()

    assert count_melts(1000) <= 1 < 4 <= count_melts(0.1)


@pytest.mark.parametrize("initial_count", [0, 8])
def test_budget_and_samples_per_heat_are_hard_limits(tmp_path, initial_count):
    budget = 11 * initial_count + 47
    campaign = create_costed_campaign(
        tmp_path, f"heat = 10\nsample = 1\nsamples_per_heat = 2\nbudget = {budget}", initial_count
    )
    total_cost = 0
    while len(sheet := campaign.propose(5)):
        total_cost += sheet["cost"].sum()
        ingest_results(campaign, sheet)
    samples = campaign.sql("select heat, cost from trial")
    assert "budget" in sheet.attrs["remarks"][0]
    assert 47 - 11 < total_cost <= 47
    assert samples["cost"].sum() == 11 * initial_count + total_cost
    assert samples["heat"].value_counts().max() == 2


def test_a_listed_candidate_of_an_existing_composition_is_a_coupon(tmp_path):
    candidates = pd.concat([sample_alloys(8), sample_alloys(1, seed=1)]).assign(age_temp=555)
    sheet = create_costed_campaign(tmp_path, "heat = 10\nsample = 1").propose(9, candidates=candidates)
    is_new = sheet["Al"] == candidates["Al"].iloc[-1]
    assert sheet["cost"].tolist() == np.where(is_new, 11, 1).tolist()


def test_a_dear_measurement_is_requested_only_for_the_promising_sample(tmp_path):
    sections = MAX_STRENGTH + "cost = 1\n[properties.life]\nmin = 50\ncost = 20\n[costs]\nsample = 1"
    results = (
        sample_alloys(10)
        .assign(strength=compute_strength, life=lambda t: 100 + t["V"])
        .query("strength < 870")
    )
    screened = pd.DataFrame({"sample": ["best", "worst"], "Al": [5, 0], "V": [2, 6]}).assign(
        strength=compute_strength
    )
    campaign = create_campaign(tmp_path, sections, results)
    campaign.ingest(screened)
    sheet = campaign.propose(4, seed=0).set_index("sample")
    assert sheet.loc["best", ["measure", "cost"]].tolist() == ["life", 20]
    assert "worst" not in sheet.index
    assert sheet.drop("best")[["measure", "cost"]].drop_duplicates().to_numpy().tolist() == [["strength", 2]]
    assert "best" not in campaign.propose(4, dry_run=True)["sample"].tolist()
