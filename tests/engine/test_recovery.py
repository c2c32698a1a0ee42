"""Learning the analysed composition of a charge."""

import numpy as np
import pytest

from tests.engine.support import (
    COMPOSITION,
    MAX_STRENGTH,
    create_campaign,
    get_details,
    predict_row,
    sample_alloys,
)
from tests.support import open_campaign


def measure_with_loss(table, recovery=0.8):
    return table.assign(
        Al_measured=(recovery * table["Al"]).round(3), strength=500 + 100 * recovery * table["Al"]
    )


@pytest.mark.parametrize("analysed_count", [3, 16])
def test_the_learned_recovery_applies_to_unanalysed_samples_and_predictions(tmp_path, analysed_count):
    results = measure_with_loss(sample_alloys(16))
    results.loc[analysed_count:, "Al_measured"] = np.nan
    campaign = create_campaign(tmp_path, MAX_STRENGTH, results)
    assert predict_row(campaign, Al=5, V=3).strength_pred == pytest.approx(900, abs=10)
    assert get_details(campaign)["recovery"]["Al"] == pytest.approx(0.8, abs=0.01)


def test_a_proposal_hits_its_target_and_shows_the_expected_analysis(tmp_path):
    sheet = create_campaign(
        tmp_path, "[properties.strength]\ngoal = 900", measure_with_loss(sample_alloys(14))
    ).propose(1)
    assert sheet["Al"][0] == pytest.approx(5, abs=0.15)
    assert sheet["Al_expected"][0] == pytest.approx(0.8 * sheet["Al"][0], rel=0.01)
    assert "V_expected" not in sheet


def test_a_stated_recovery_is_not_applied_twice(tmp_path):
    text = COMPOSITION.replace("Al = [0, 8]", "Al = { range = [1, 8], recovery = 0.8 }") + MAX_STRENGTH
    campaign = open_campaign(tmp_path, text)
    sheet = campaign.propose(8, mass=100)
    analyses = (0.76 * sheet["Al_grams"]).round(3)
    campaign.ingest(sheet[["sample"]].assign(Al_measured=analyses, strength=500 + 100 * analyses))
    sheet = campaign.propose(1, mass=100)
    assert sheet.attrs["details"]["recovery"]["Al"] == pytest.approx(0.76, abs=0.015)
    assert sheet["Al_expected"][0] == pytest.approx(0.76 * sheet["Al_grams"][0], rel=0.01)


def test_an_impurity_that_every_analysis_reports_is_expected_in_new_melts(tmp_path):
    oxygen = np.random.default_rng(0).uniform(0.1, 0.2, 16).round(3)
    results = sample_alloys(16).assign(
        O_measured=oxygen, strength=lambda t: 400 + 30 * t["Al"] + 1000 * oxygen
    )
    assert predict_row(
        create_campaign(tmp_path, MAX_STRENGTH, results), Al=4, V=3
    ).strength_pred == pytest.approx(670, abs=25)
