import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from designloop.errors import DataError, ModelError
from tests.analysis.synthetic import CAMPAIGN, create_campaign, generate_results
from tests.support import invoke_command


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return create_campaign(tmp_path_factory.mktemp("evaluate"), generate_results())


def get_score(scores, name, model):
    return scores.set_index(["property", "model"]).loc[name, model]


def test_scores_match_sklearn_metrics_of_held_out_predictions(campaign):
    evaluation = campaign.compare(["ridge", "forest"])
    predictions = evaluation.predictions.query("property == 'strength' and model == 'forest'")
    np.testing.assert_allclose(np.sort(predictions["measured"]), np.sort(generate_results()["strength"]))
    score, pair = (
        get_score(evaluation.scores, "strength", "forest"),
        (predictions["measured"], predictions["pred"]),
    )
    assert score["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert score["mape"] == pytest.approx(100 * metrics.mean_absolute_percentage_error(*pair))
    assert score["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert score["r2"] == pytest.approx(metrics.r2_score(*pair))
    assert list(evaluation.scores.query("property == 'strength'")["model"]) == ["ridge", "forest", "mean"]
    assert (evaluation.scores["note"] == "").all()


def test_replicates_leak_into_random_split_but_not_default_split(tmp_path):
    unlearnable = generate_results(24).assign(cost=np.random.default_rng(5).normal(50, 5, 24))
    table = pd.concat([unlearnable.assign(cost=unlearnable["cost"] + step) for step in (0, 0.01, 0.02, 0.03)])
    campaign = create_campaign(tmp_path, table)
    grouped, leaky = (campaign.compare(["forest"], **options) for options in ({}, {"split": "random"}))
    assert get_score(grouped.scores, "cost", "forest")["note"] == "no better than the mean"
    assert get_score(leaky.scores, "cost", "forest")["r2"] > 0.4
    assert (grouped.repeated, round(leaky.repeated, 1)) == (0, 1)


def test_holdout_file_is_scored_and_not_stored(campaign):
    holdout = generate_results(10, seed=1).astype({"strength": object})
    holdout.loc[0, "strength"] = ">2000"
    scores = campaign.evaluate(["linear"], test=holdout)
    measured = holdout["strength"][1:].astype(float)
    assert get_score(scores, "strength", "linear")["tests"] == 9
    assert get_score(scores, "strength", "linear")["mae"] < 8
    assert get_score(scores, "strength", "mean")["mae"] == pytest.approx(
        (measured - generate_results()["strength"].mean()).abs().mean()
    )
    assert len(campaign.snapshot().samples) == 40
    with pytest.raises(DataError, match="Al"):
        campaign.evaluate(["linear"], test=holdout.assign(Al=203))


def test_order_is_scored_with_and_without_projection(tmp_path):
    table = generate_results()
    table["proof"] = table["strength"] - np.random.default_rng(0).uniform(0.1, 1, len(table))
    score = get_score(
        create_campaign(tmp_path, table).evaluate(["svr_sigmoid", "xgboost"]), "proof", "xgboost"
    )
    assert score["in_order"] == 1
    assert 0.1 < score["in_order_unaided"] < 0.95


def test_tuned_settings_are_stored_and_used_in_later_predictions(tmp_path):
    campaign, holdout = create_campaign(tmp_path, generate_results(20)), generate_results(20, seed=1)

    def compute_error():
        return (campaign.predict(holdout)["cost_pred"] - holdout["cost"]).abs().mean()

    before, untuned = compute_error(), campaign.evaluate(["ridge"])
    tuned = campaign.evaluate(["ridge"], tune="grid")
    assert campaign.snapshot().tuned["cost"]["ridge"]["alpha"] < 1
    assert get_score(tuned, "cost", "ridge")["mae"] < get_score(untuned, "cost", "ridge")["mae"]
    assert compute_error() < 0.8 * before
    # The stored settings have seen every fold, so a later evaluation must not use them.
    pd.testing.assert_frame_equal(campaign.evaluate(["ridge"]), untuned)
    campaign.evaluate(["svr"], tune="optuna", folds=2)
    assert set(campaign.snapshot().tuned["cost"]) == {"ridge", "svr"}


def test_tuned_model_joins_default_ensemble_until_undone(tmp_path):
    campaign = create_campaign(tmp_path, generate_results(20), CAMPAIGN.replace('model = "ridge"', ""))

    def get_weights():
        return campaign.propose(1, dry_run=True).attrs["details"]["weights"]["cost"]

    result = invoke_command(
        tmp_path, "evaluate", "trial", "--models", "ridge", "--tune", "grid", "--folds", 2
    )
    assert "proposals now use these" in " ".join(result.output.split())
    assert get_weights()["ridge"] > 0.1
    campaign.undo()
    assert "ridge" not in get_weights()


def test_campaign_without_composition_holds_out_recipes(tmp_path):
    text = '[process.hours]\nrange = [0, 9]\n[properties.depth]\ngoal = "max"'
    hours = np.repeat(np.arange(10.0), 2)
    campaign = create_campaign(
        tmp_path, pd.DataFrame({"hours": hours, "depth": 5 + hours + np.tile([0, 0.1], 10)}), text
    )
    evaluation = campaign.compare(["linear"], features="jarvis")
    assert get_score(evaluation.scores, "depth", "linear")["r2"] > 0.95
    assert evaluation.repeated == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["catbost"]}, 'Did you mean "catboost"'),
        ({"properties": ["strenght"]}, 'Did you mean "strength"'),
        ({"models": ["svr"], "settings": {"epsilom": 1}}, 'Did you mean "epsilon"'),
        ({"models": ["svr"], "settings": {"C": -1}}, "svr cannot be fitted with the settings.*'C': -1"),
        ({"models": ["svr"], "settings": {"members": 0}}, "members is 0"),
        ({"folds": 1}, "2 folds or more"),
        ({"split": "study"}, "tested more than once"),
        ({"features": "jarvs"}, 'Did you mean "jarvis"'),
        ({"tune": "gird"}, 'Did you mean "grid"'),
    ],
)
def test_invalid_options_are_rejected(campaign, options, message):
    with pytest.raises(ModelError, match=message):
        campaign.evaluate(**options)


def test_insufficient_data_is_rejected(tmp_path):
    with pytest.raises(ModelError, match="Too little data"):
        create_campaign(tmp_path, generate_results(3)).evaluate()


def test_cleaning_applies_rules_in_order(tmp_path):
    valid = generate_results(8)
    invalid = [
        valid[:3],
        generate_results(2, 1).assign(cost=np.nan),
        generate_results(4, 2).assign(proof=2000),
        generate_results(1, 3).assign(Ti=50),
    ]
    campaign = create_campaign(tmp_path, pd.concat([valid, *invalid[:2]]), CAMPAIGN)
    counts = campaign.cleaning(pd.concat([valid, *invalid]))
    assert list(counts["removed"]) == [0, 1, 2, 3, 4]
    assert list(counts["left"]) == [18, 17, 15, 12, 8]
    assert counts["rule"].iloc[-1] == "breaks proof < strength"
    assert list(campaign.cleaning()["left"]) == [13, 11, 8, 8]
    assert set(campaign.evaluate(["linear"], clean=True)["tests"]) == {8}
