"""Extreme results: what is discounted, what counts, and what is flagged."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.support import (
    MAX_STRENGTH,
    compute_strength,
    create_campaign,
    get_details,
    predict_row,
    sample_alloys,
)


@pytest.mark.parametrize("aim", ['goal = "max"', 'goal = "min"', "min = 300"])
def test_an_unconfirmed_extreme_widens_its_interval_and_is_flagged(tmp_path, aim):
    results = sample_alloys(16).assign(
        onset=np.random.default_rng(1).normal(-40, 6, 16), sample=list("ABCDEFGHIJKLMNOP")
    )
    results.loc[15, ["Al", "V", "onset"]] = 3, 3, 350
    campaign = create_campaign(tmp_path, f"[properties.onset]\n{aim}", results)
    at_extreme, elsewhere = predict_row(campaign, Al=3, V=3), predict_row(campaign, Al=7, V=5)
    assert at_extreme.onset_lo < 0 < 350 <= at_extreme.onset_hi
    assert "P is unconfirmed" in at_extreme.flag
    assert -80 < elsewhere.onset_lo < elsewhere.onset_hi < 0
    assert any("P has onset = 350" in remark for remark in campaign.propose(1).attrs["remarks"])


@pytest.mark.parametrize("count", [2, 4])
def test_neighbours_that_confirm_each_other_count(tmp_path, count):
    results = sample_alloys(50).assign(ductility=np.random.default_rng(0).normal(25, 1, 50))
    brittle = pd.DataFrame(
        {"Al": [8, 7.9, 8, 7.8], "V": [0, 0.1, 0.2, 0], "ductility": [2.1, 1.8, 2.0, 2.3]}
    )[:count]
    campaign = create_campaign(
        tmp_path, '[properties.ductility]\nunit = "%"\nmin = 10', pd.concat([results, brittle])
    )
    assert campaign.predict(brittle[["Al", "V"]])["ductility_pred"].max() < 5
    assert get_details(campaign)["outliers"] == []


def test_the_only_tests_at_the_design_condition_count(tmp_path):
    sections = '[conditions.temperature]\nunit = "°C"\ndesign_at = 700\n' + MAX_STRENGTH
    cold = sample_alloys(40).assign(temperature=25, strength=lambda t: 900 + 5 * t["Al"])
    hot = pd.DataFrame({"Al": [2], "V": 3, "temperature": 700, "strength": 210})
    campaign = create_campaign(tmp_path, sections, pd.concat([cold, hot]))
    assert predict_row(campaign, Al=2, V=3).strength_pred == pytest.approx(210, abs=25)


def test_an_extreme_that_its_recipe_explains_is_no_outlier(tmp_path):
    results = sample_alloys(9).assign(
        Al=[5, 5.2, 5.5, 5.8, 6, 6.3, 6.6, 7, 0.2], strength=lambda t: 500 + 60 * t["Al"]
    )
    assert predict_row(
        create_campaign(tmp_path, MAX_STRENGTH, results), Al=0.3, V=3
    ).strength_pred == pytest.approx(518, abs=40)


@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize(("count", "rows"), [(12, [3]), (25, [3]), (25, [3, 17])])
def test_a_slipped_decimal_point_barely_moves_other_predictions(tmp_path, factor, count, rows):
    results, test_alloys = sample_alloys(count).assign(strength=compute_strength), sample_alloys(30, seed=1)
    results.loc[rows, "strength"] *= factor
    predictions = create_campaign(tmp_path, MAX_STRENGTH, results).predict(test_alloys)
    assert (predictions["strength_pred"] - compute_strength(test_alloys)).abs().median() < (
        12 if count > 20 else 20
    )
