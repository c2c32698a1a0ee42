"""Predictions and their intervals, through the public API."""

import numpy as np
import pandas as pd
import pytest

from designloop.errors import ModelError
from tests.engine.support import (
    MAX_STRENGTH,
    compute_strength,
    create_campaign,
    get_details,
    predict_row,
    sample_alloys,
)


def test_the_cached_model_is_reused_until_the_data_changes(tmp_path, monkeypatch):
    campaign = create_campaign(tmp_path, MAX_STRENGTH, sample_alloys(22).assign(strength=compute_strength))
    expected = campaign.propose(3, seed=4, dry_run=True)
    with monkeypatch.context() as patch:
        patch.setattr("designloop.engine.cache.fit_model", lambda *_: pytest.fail("fitted again"))
        pd.testing.assert_frame_equal(expected, campaign.propose(3, seed=4, dry_run=True))
    before = predict_row(campaign, Al=0, V=6).strength_pred
    campaign.ingest(pd.DataFrame({"Al": [0], "V": [6], "strength": [600]}))
    assert predict_row(campaign, Al=0, V=6).strength_pred > before + 15


def test_a_damaged_cache_file_only_costs_a_fit(tmp_path):
    campaign = create_campaign(tmp_path, MAX_STRENGTH, sample_alloys(12).assign(strength=compute_strength))
    expected = predict_row(campaign, Al=3, V=3).strength_pred
    [path] = tmp_path.rglob("*.model")
    path.write_bytes(path.read_bytes()[:2000])
    assert predict_row(campaign, Al=3, V=3).strength_pred == expected


def test_the_cache_does_not_hide_a_failed_fit(tmp_path, monkeypatch):
    def raise_error(*_):
        raise ModelError("invalid setting")

    campaign = create_campaign(tmp_path, MAX_STRENGTH, sample_alloys(12).assign(strength=compute_strength))
    monkeypatch.setattr("designloop.engine.cache.fit_model", raise_error)
    with pytest.raises(ModelError, match="invalid setting"):
        campaign.propose(2)


def test_the_named_regressors_compete_by_their_held_out_errors(tmp_path):
    def compute_steps(table):
        return 600 + 200 * (table["Al"] > 4) + 100 * (table["V"] > 3)

    def get_weights(count, function):
        results = sample_alloys(count).assign(strength=function)
        campaign = create_campaign(tmp_path / f"{count}{function.__name__}", MAX_STRENGTH, results)
        return get_details(campaign)["weights"]["strength"]

    smooth, stepped = get_weights(60, compute_strength), get_weights(60, compute_steps)
    assert set(get_weights(10, compute_steps)) <= {"smooth gp", "rough gp"}
    assert {"svr", "bpnn", "catboost"} <= set(smooth)
    assert smooth["catboost"] == 0 < stepped["catboost"]
    assert sum(stepped.values()) == pytest.approx(1, abs=0.01)


def test_a_bound_is_not_taken_for_a_value(tmp_path):
    results = sample_alloys(24).assign(life=lambda t: 100 + 50 * t["Al"])
    results["life"] = [">300" if life > 300 else str(life) for life in results["life"]]
    assert (
        predict_row(
            create_campaign(tmp_path, '[properties.life]\ngoal = "max"', results), Al=7, V=3
        ).life_pred
        > 340
    )


def test_a_large_stated_sd_downweights_a_reading(tmp_path):
    def measure_shift(sd):
        results = sample_alloys(20).assign(strength=compute_strength, strength_sd=2.0)
        results.loc[20] = {"Al": 4, "V": 3, "strength": 800, "strength_sd": sd}
        return (
            882
            - predict_row(create_campaign(tmp_path / str(sd), MAX_STRENGTH, results), Al=4, V=3).strength_pred
        )

    assert measure_shift(100) < 10 < 30 < measure_shift(1)


@pytest.mark.parametrize("model", ["auto", "svr"])
def test_intervals_cover_90_percent_when_the_true_sd_is_stated(tmp_path, model):
    rng, test_alloys, coverages = np.random.default_rng(0), sample_alloys(600, seed=9), []

    def measure_strength(table):
        return pd.Series(rng.normal(700 + 25 * table["Al"], 40))

    for seed in range(3):
        results = sample_alloys(50, seed).assign(strength=measure_strength, strength_sd=40)
        campaign = create_campaign(tmp_path / str(seed), f'{MAX_STRENGTH}model = "{model}"', results)
        predictions = campaign.predict(test_alloys)
        coverages.append(
            measure_strength(test_alloys).between(predictions["strength_lo"], predictions["strength_hi"])
        )
    assert 0.86 < np.mean(coverages) < 0.97


def test_replicates_set_the_interval_width(tmp_path):
    def measure_width(noise_sd):
        results = pd.concat([sample_alloys(10)] * 3).assign(strength=compute_strength)
        results["strength"] += noise_sd * np.random.default_rng(0).standard_normal(30)
        predictions = create_campaign(tmp_path / str(noise_sd), MAX_STRENGTH, results).predict(
            sample_alloys(10)
        )
        return (predictions["strength_hi"] - predictions["strength_lo"]).median()

    assert measure_width(1) < 20
    assert 70 < measure_width(30) < 170


def test_interleaved_replicates_count_as_distinct_recipes(tmp_path):
    results = pd.concat([sample_alloys(3).assign(sample=list("ABC"))] * 350)
    results["strength"] = np.random.default_rng(0).normal(compute_strength(results), 2)
    predictions = create_campaign(tmp_path, MAX_STRENGTH, results).predict(sample_alloys(3))
    assert predictions["strength_pred"].tolist() == pytest.approx(
        compute_strength(sample_alloys(3)).tolist(), abs=1
    )


def test_a_formula_of_near_equal_readings_is_modelled_directly(tmp_path):
    properties = (
        "[properties]\nbefore = {}\nafter = {}\n"
        'drift = { formula = "(after - before) / before * 1e6", goal = "min" }'
    )
    results = sample_alloys(16).assign(before=np.random.default_rng(0).normal(20, 1, 16))
    campaign = create_campaign(
        tmp_path, properties, results.assign(after=lambda t: t["before"] * (1 + 1e-6 * (20 + 30 * t["Al"])))
    )
    test_alloys = sample_alloys(30, seed=1)
    assert (campaign.predict(test_alloys)["drift_pred"] - 20 - 30 * test_alloys["Al"]).abs().mean() < 3


def test_a_formula_that_is_rougher_than_its_operands_is_composed(tmp_path):
    properties = '[properties]\nphase = {}\nsignal = { formula = "abs(abs(phase - 20) - 8)", goal = "min" }'
    campaign = create_campaign(
        tmp_path, properties, sample_alloys(14).assign(phase=lambda t: 4 * t["Al"] + t["V"] - 1)
    )
    predictions = campaign.predict(sample_alloys(30, seed=1))
    assert predictions["signal_pred"].tolist() == pytest.approx(
        abs(abs(predictions["phase_pred"] - 20) - 8).tolist()
    )


def test_a_formula_of_unmodelled_geometry_is_predicted(tmp_path):
    properties = (
        '[properties]\nload = {}\narea = { model = "none" }\n'
        'stress = { formula = "load / area", goal = "max" }'
    )
    results = sample_alloys(12).assign(area=np.random.default_rng(0).uniform(5, 20, 12))
    campaign = create_campaign(
        tmp_path, properties, results.assign(load=lambda t: t["area"] * (500 + 40 * t["Al"]))
    )
    prediction = predict_row(campaign, Al=4, V=3)
    assert prediction.stress_pred == pytest.approx(660, abs=10)
    assert np.isnan(prediction.get("area_pred", np.nan))


@pytest.mark.parametrize(("unit", "offset"), [("°C", 0), ("K", 273.15)])
def test_predictions_keep_their_order_and_their_sign(tmp_path, unit, offset):
    results = sample_alloys(15).assign(Ms=lambda t: 30 * t["Al"] + np.random.default_rng(0).normal(0, 10, 15))
    results = results.assign(
        Mf=lambda t: offset + t["Ms"] - 1 - 4 * (6 - t["V"]), strain=lambda t: (4 - t["Al"]).clip(0)
    )
    properties = (
        f'[properties]\nMs = {{ unit = "°C" }}\nMf = {{ unit = "{unit}" }}\nstrain = {{ unit = "HV" }}'
    )
    predictions = create_campaign(tmp_path, properties, results, 'checks = ["Mf < Ms"]').predict(
        2 * sample_alloys(200, seed=1)
    )
    assert (predictions["Mf_pred"] - offset < predictions["Ms_pred"]).all()
    assert predictions["strain_lo"].min() == 0


def test_the_interval_is_wide_at_an_untested_condition(tmp_path):
    results = sample_alloys(20).assign(strength=compute_strength, heat=300)
    campaign = create_campaign(tmp_path, '[conditions.heat]\nunit = "°C"\n' + MAX_STRENGTH, results)
    predictions = campaign.predict(pd.DataFrame({"Al": 4, "V": 2, "heat": [300, 900]}))
    tested, untested = predictions["strength_hi"] - predictions["strength_lo"]
    assert tested < 40 < 120 < untested


def test_a_blank_choice_is_predicted_between_the_known_ones(tmp_path):
    results = sample_alloys(20).assign(cooling=["air", "water"] * 10, strength=[600, 800] * 10)
    campaign = create_campaign(
        tmp_path, '[process.cooling]\nchoices = ["air", "water"]\n' + MAX_STRENGTH, results
    )
    prediction = predict_row(campaign, Al=4, V=3, cooling=None)
    assert 600 <= prediction.strength_pred <= 800
    assert prediction.flag == ""


def test_a_prediction_is_negative_only_where_the_campaign_allows_it(tmp_path):
    results = sample_alloys(15).assign(
        ductility=lambda t: (6 - t["Al"]).clip(0), tcr=lambda t: 85 - 10 * t["Al"]
    )
    assert (
        predict_row(
            create_campaign(tmp_path / "a", '[properties.ductility]\nunit = "%"', results), Al=10, V=3
        ).ductility_lo
        == 0
    )
    assert (
        predict_row(
            create_campaign(tmp_path / "b", "[properties.tcr]\ngoal = 0", results), Al=10, V=3
        ).tcr_pred
        < 0
    )


def test_results_near_zero_do_not_degrade_other_predictions(tmp_path):
    def compute_loss(table):
        return np.maximum(10 * (table["Al"] - 1.5), 1e-4 * (1 + table["V"]))

    campaign = create_campaign(
        tmp_path, '[properties.loss]\ngoal = "min"', sample_alloys(24).assign(loss=compute_loss)
    )
    test_alloys = sample_alloys(40, seed=1)
    assert (campaign.predict(test_alloys)["loss_pred"] - compute_loss(test_alloys)).abs().mean() < 1


def test_equal_results_still_give_an_interval(tmp_path):
    campaign = create_campaign(tmp_path, MAX_STRENGTH, sample_alloys(4).assign(strength=500))
    assert predict_row(campaign, Al=1, V=1).strength_hi > 525


def test_a_parameter_of_tiny_magnitude_is_learned(tmp_path):
    pressures = np.linspace(1, 9, 10) * 1e-12
    results = sample_alloys(10).assign(pressure=pressures, strength=500 + 4e13 * pressures)
    campaign = create_campaign(
        tmp_path, "[process.pressure]\nrange = [1e-12, 1e-11]\n" + MAX_STRENGTH, results
    )
    assert predict_row(campaign, Al=4, V=3, pressure=8e-12).strength_pred == pytest.approx(820, abs=15)
