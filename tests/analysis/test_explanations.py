import numpy as np
import pandas as pd
import pytest

from designloop import Campaign
from designloop.errors import DataError, ModelError
from designloop.labs.titanium import measure
from tests.analysis.synthetic import CAMPAIGN, create_campaign, generate_results
from tests.support import invoke_command, open_campaign


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return create_campaign(tmp_path_factory.mktemp("explain"), generate_results(60))


@pytest.mark.parametrize("model", ["xgboost", "forest", "catboost"])
def test_importances_recover_true_effect_sizes_and_directions(campaign, model):
    table = campaign.explain(["strength", "cost"], model=model, top=2)
    strength = table.query("property == 'strength'").set_index("input")
    assert list(strength.index[strength["shared"]]) == ["Al", "Zr"]
    assert list(strength.loc[["Al", "Zr"], "effect"]) == ["raises", "lowers"]
    assert not {"Ti", "Si"} & set(table["input"])
    al = generate_results(60)["Al"]
    assert strength.loc["Al", "shap"] == pytest.approx(50 * (al - al.mean()).abs().mean(), rel=0.2)
    assert strength.loc["Mo", "forest"] < 0.03
    assert table.query("property == 'cost'").iloc[0]["input"] == "Al"


def test_ranking_of_noise_is_unreliable(tmp_path):
    campaign = create_campaign(
        tmp_path, generate_results().assign(cost=np.random.default_rng(1).normal(50, 5, 40))
    )
    drivers = campaign.drivers(["strength", "cost"])
    assert (drivers["strength"].is_reliable, drivers["cost"].is_reliable) == (True, False)


def test_insufficient_results_are_rejected(tmp_path):
    with pytest.raises(ModelError, match="at least 5 results"):
        create_campaign(tmp_path, generate_results(3)).explain()


def test_shapley_values_match_true_effects_and_sum_to_prediction(campaign):
    recipe, table = generate_results(60).iloc[[7]].assign(Al=5.9), generate_results(60)
    explanation = campaign.explain_prediction(recipe)
    pushes = explanation.pushes.query("property == 'strength'").set_index("input")["push"]
    predicted = campaign.predict(recipe)["strength_pred"].item()
    assert explanation.typical["strength"] + pushes.sum() == pytest.approx(predicted)
    assert explanation.typical["strength"] == pytest.approx(table["strength"].mean(), abs=5)
    assert pushes["Al"] == pytest.approx(50 * (5.9 - table["Al"].mean()), rel=0.15)
    assert abs(pushes["Mo"]) < 5


def test_nearest_sample_of_measured_recipe_is_itself(campaign):
    recipe = generate_results(60).iloc[[7]]
    nearest = campaign.explain_prediction(recipe).nearest
    assert nearest["dissimilarity"][0] == 0 < nearest["dissimilarity"][1] <= nearest["dissimilarity"][2]
    assert nearest["strength"][0] == pytest.approx(recipe["strength"].item())
    with pytest.raises(DataError, match="2 recipes"):
        campaign.explain_prediction(generate_results(2))


def test_summary_matches_ingested_table(campaign):
    summary, table = campaign.summary().set_index("name"), generate_results(60)
    for name in ("strength", "Al"):
        expected = table[name].agg(["count", "mean", "std", "min", "median", "max"])
        np.testing.assert_allclose(summary.loc[name].astype(float), expected)
    assert summary.loc["Si", "sd"] == 0
    assert summary.loc["cooling = air", "count"] == (table["cooling"] == "air").sum()


def test_effects_of_step_peak_and_binary_choice_are_classified(tmp_path):
    table = generate_results(60)
    table["cost"] = (
        40 + 20 * (table["Al"] > 5.7) - 3 * (table["Zr"] - 2) ** 2 + 5 * (table["cooling"] == "air")
    )
    effects = create_campaign(tmp_path, table).explain(["cost"]).set_index("input")["effect"]
    assert effects.drop("Mo").to_dict() == {"Al": "raises", "Zr": "mixed", "cooling = water": "lowers"}


def test_shapley_value_goes_to_causal_element_without_balance(tmp_path):
    elements = ["Co", "Cr", "Fe", "Ni"]
    text = '[composition]\nbasis = "at%"\n[properties.modulus]\n[composition.elements]\n'
    table = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([3] * 4, 30), columns=elements)
    ranges = "".join(f"{symbol} = [0, 100]\n" for symbol in elements)
    campaign = create_campaign(tmp_path, table.assign(modulus=200 + table["Cr"]), text + ranges)
    pushes = campaign.explain_prediction("Co27Cr19Fe27Ni27").pushes.set_index("input")["push"]
    assert pushes["Cr"] / pushes.sum() > 0.68


def test_campaign_without_results_uses_its_source_as_background(tmp_path):
    create_campaign(tmp_path, generate_results())
    target = open_campaign(tmp_path, 'learn_from = "trial"\n' + CAMPAIGN, "target")
    assert target.explain_prediction("Ti-6Al-2Zr-1Mo-0.1Si").pushes["input"][0] == "Al"
    assert target.sweep("Al")["Zr"][0] == pytest.approx(generate_results()["Zr"].mean())
    with pytest.raises(DataError, match="no sample"):
        target.sweep("Al", at="A1")


def test_single_property_name_is_accepted_as_string(campaign):
    assert set(campaign.evaluate("ridge", properties="cost", folds=2)["property"]) == {"cost"}


def test_omitted_fixed_parameter_is_explained_as_predicted(tmp_path):
    table = generate_results().assign(hold=[1, 2, 3, 9] * 10)
    table["cost"] += table["hold"]
    campaign = create_campaign(tmp_path, table, CAMPAIGN + "[process.hold]\nvalue = 9")
    predicted = campaign.predict("Ti-3Al-2Zr-0.1Si")["cost_pred"].item()
    assert campaign.explain_prediction("Ti-3Al-2Zr-0.1Si").predicted["cost"] == pytest.approx(predicted)


def test_same_composition_is_a_neighbor_despite_different_process(tmp_path):
    text = '[composition]\nbasis = "wt%"\nbalance = "Cu"\n[composition.elements]\nNi = [0, 50]\n'
    text += '[process.solution]\nvalue = 900\n[properties.hard]\ngoal = "max"\n'
    campaign = open_campaign(tmp_path, text)
    campaign.ingest(
        pd.DataFrame({"Ni": [1, 2, 3, 4, 10], "solution": [900] * 4 + [20], "hard": [1, 2, 3, 4, 9]})
    )
    nearest = campaign.explain_prediction("Cu-10Ni").nearest
    assert list(nearest["formula"]) == ["Cu-4Ni", "Cu-3Ni", "Cu-2Ni", "Cu-10Ni"]
    assert list(nearest["solution"]) == [900, 900, 900, 20]
    assert "fixed settings: solution 900." in invoke_command(tmp_path, "predict", "trial", "Cu-10Ni").stdout


def test_neighbors_have_values_at_design_conditions(tmp_path):
    text = "[process.ageing]\nrange = [0, 10]\n[conditions.load]\ndesign_at = 1\n[properties.hard]\n"
    campaign = open_campaign(tmp_path, text)
    campaign.ingest(
        pd.DataFrame({"ageing": [1, 2, 3, 4, 5], "load": [1, 1, 1, 1, 9], "hard": [1, 2, 3, 4, 5]})
    )
    assert list(campaign.explain_prediction(pd.DataFrame({"ageing": [5]})).nearest["hard"]) == [4, 3, 2]


def test_summary_excludes_curve_points(tmp_path):
    wire = Campaign.new("wire", tmp_path, example="ti_heater")
    wire.ingest(measure(wire.propose(3)))
    assert list(wire.summary()["name"][:3]) == ["resistivity", "tcr", "Ti"]
