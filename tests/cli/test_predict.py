"""The `predict` command."""

import pandas as pd
import pytest

from tests.cli.campaigns import compute_hardness
from tests.support import (
    invoke_command,
    open_campaign,
    read_csv_output,
)


def test_predictions_keep_the_index_and_extra_columns(measured_campaign):
    recipes = pd.DataFrame(
        {"label": ["b", "a", "b"], "Al": [8, 3, 8], "Sn": 2, "anneal": 600}, index=[7, 5, 9]
    )
    predicted = measured_campaign.predict(recipes)
    assert predicted["label"].equals(recipes["label"])
    assert list(predicted["hardness_pred"]) == pytest.approx(list(compute_hardness(recipes)), abs=5)
    assert list(predicted["twice_pred"]) == pytest.approx(list(2 * predicted["hardness_pred"]))
    assert predicted[["hold", "load"]].drop_duplicates().to_numpy().tolist() == [[2, 10]]


def test_single_formula_is_explained_and_flagged(tmp_path, measured_campaign):
    output = invoke_command(
        tmp_path, "predict", "trial", "Cu88Al8Pt4", "--set", "anneal=600", "--plot", "why.png"
    ).stdout
    assert "anneal 600 °C" in output and "nearest measured samples" in output
    assert "Pt" in output.partition("Caution:")[2].splitlines()[0]
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "unknown: anneal" in invoke_command(tmp_path, "predict", "trial", "Cu92Al8", "--format", "csv").stderr
    )


def test_predict_requires_results(tmp_path, empty_campaign):
    assert "too few results" in invoke_command(tmp_path, "predict", "trial", "Cu92Al8", status=1).stderr


def test_untested_condition_is_flagged(empty_campaign):
    batch = empty_campaign.propose(8)
    empty_campaign.ingest(batch.assign(hardness=compute_hardness(batch), load=[50, 100] * 4))
    expected_flag = "no data has hardness at this load"
    recipes = batch.iloc[[0] * 4].assign(load=[None, 75, 105, 500])
    assert [expected_flag in flag for flag in empty_campaign.predict(recipes)["flag"]] == [
        True,
        False,
        False,
        True,
    ]
    assert all(expected_flag in flag for flag in empty_campaign.propose(2)["flag"])
    sweep = empty_campaign.sweep("load", ends=(0, 100), points=3)
    assert [expected_flag in flag for flag in sweep["flag"]] == [True, False, False]


def test_process_only_recipe_is_predicted_from_set_options(tmp_path):
    text = '[process.ageing]\nrange = [400, 600]\n[properties.hardness]\ngoal = "max"\n'
    ageing = pd.Series(range(400, 601, 25))
    open_campaign(tmp_path, text).ingest(pd.DataFrame({"ageing": ageing, "hardness": ageing / 2}))
    table = read_csv_output(tmp_path, "predict", "trial", "--set", "ageing=510")
    assert table["hardness_pred"].item() == pytest.approx(255, abs=3)
    assert "formula" not in invoke_command(tmp_path, "predict", "trial", "--set", "ageing=510").stdout
    assert '"ageing"' in invoke_command(tmp_path, "predict", "trial", "--set", "aging=510", status=1).stderr
    invoke_command(tmp_path, "predict", "trial", status=2)
    assert "held out as recipes" in invoke_command(tmp_path, "evaluate", "trial", "--models", "ridge").stdout
