from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from designloop.errors import LabError
from designloop.labs.lab import open_lab
from designloop.labs.resistor import measure, true_properties
from designloop.space.space import Space
from designloop.spec import parse_spec
from tests.support import open_campaign

EXAMPLES = files("designloop.examples")
CAMPAIGN_TEXT = (EXAMPLES / "precision_resistor.toml").read_text(encoding="utf-8")
RECIPE = {"Cr": 22.0, "Al": 3.5, "Cu": 3.0, "Mn": 0.5, "age_temp": 490.0, "age_time": 6.0}


def build_sheet(row_count, **columns):
    return pd.DataFrame({"sample": [f"S{row:03}" for row in range(row_count)]} | RECIPE | columns)


def fit_alphas(readings):
    curves = readings.pivot(index="temperature", columns="sample", values="R")
    _, slopes, intercepts = np.polyfit(curves.index - 25, curves, 2)
    return 1e6 * slopes / intercepts


def test_limits_are_met_in_a_small_fraction_of_the_space():
    space = Space(parse_spec(CAMPAIGN_TEXT, "trial"))
    values = true_properties(
        space.decode_points(space.sample_points(4000, np.random.default_rng(0)))[0].to_frame()
    )
    assert 0.005 < values.eval("tcr_box <= 10 and resistivity >= 125").mean() < 0.03


def test_ageing_raises_resistivity_and_lowers_alpha_until_order_dissolves():
    underaged, aged, disordered = true_properties(build_sheet(3, age_temp=[380, 500, 600])).itertuples()
    assert aged.resistivity > max(underaged.resistivity, disordered.resistivity) + 3
    assert aged.alpha < min(underaged.alpha, disordered.alpha) - 20


def test_coupons_share_the_scatter_of_their_heat():
    one_heat, many_heats = (fit_alphas(measure(build_sheet(60, heat=heat))) for heat in ("H1", range(60)))
    assert 0 < one_heat.std() < many_heats.std() / 2
    assert many_heats.mean() == pytest.approx(true_properties(build_sheet(1))["alpha"][0], abs=0.6)


def test_readings_are_labelled_and_independent_of_the_batch():
    sheet = build_sheet(3, heat=["H1", "H1", None])
    readings = measure(sheet)
    assert set(readings["notes"]) == {"simulated"}
    assert measure(sheet[2:])["R"].tolist() == readings["R"][14:].tolist()
    assert (measure(sheet, seed=1)["R"] != readings["R"]).all()


@pytest.mark.parametrize(
    ("names", "expected"),
    [(None, [7, 1, 1]), ("resistivity", [1, 1, 1]), ("tcr_box", [7, 0, 0]), ("R25, length", [1, 0, 1])],
)
def test_measure_column_limits_the_readings(names, expected):
    assert measure(build_sheet(1, measure=names))[["R", "diameter", "length"]].count().tolist() == expected


def test_example_derives_the_true_properties_from_the_readings(tmp_path):
    campaign, sheet = open_campaign(tmp_path, CAMPAIGN_TEXT), build_sheet(2, Al=[1.0, 3.5], heat=["A", "B"])
    campaign.ingest(measure(sheet))
    values, expected = campaign.sql("from trial order by Al"), true_properties(sheet)
    for name, tolerance in {"resistivity": 2, "alpha": 4, "beta": 0.015, "tcr_box": 4}.items():
        np.testing.assert_allclose(values[name], expected[name], atol=tolerance, rtol=0)
    assert campaign.snapshot().simulated


def test_run_measures_a_round_with_the_simulated_lab(tmp_path):
    campaign = open_campaign(tmp_path, CAMPAIGN_TEXT)
    assert campaign.run("sim:precision_resistor", rounds=1).unanswered == {}
    values = campaign.sql("from trial")
    assert len(values) == 4
    np.testing.assert_allclose(values["resistivity"], true_properties(values)["resistivity"], rtol=0.03)


def test_lab_rejects_a_campaign_that_it_cannot_simulate():
    spec = parse_spec((EXAMPLES / "ti_heater.toml").read_text(encoding="utf-8"), "trial")
    with pytest.raises(LabError, match="example precision_resistor"):
        open_lab(spec, "sim:precision_resistor", 0, None, remote=False)
