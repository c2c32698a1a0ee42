import numpy as np
import pandas as pd
import pytest

from designloop.errors import DataError
from tests.analysis.synthetic import CAMPAIGN, create_campaign, generate_results

ELEMENTS = ["Ti", "Al", "Zr", "Mo", "Si"]
AGED = """
[composition]
basis = "at%"
[composition.elements]
Co = [0, 60]
Fe = [0, 60]
Ni = [0, 60]
B = 1
[process.hours]
range = [0.1, 100]
log = true
optional = true
[process.heat]
range = [300, 600]
when = "hours > 0"
[conditions.load]
design_at = 10
[properties.hardness]
goal = "max"
model = "linear"
"""


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return create_campaign(
        tmp_path_factory.mktemp("sweep"), generate_results(), CAMPAIGN.replace("ridge", "gp")
    )


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(99 * rng.dirichlet([8, 8, 8], 30), columns=["Co", "Fe", "Ni"]).assign(B=1)
    table = table.assign(
        hours=10 ** rng.uniform(-1, 2, 30), heat=rng.uniform(300, 600, 30), load=rng.uniform(5, 25, 30)
    )
    table.loc[0, ["hours", "heat"]] = 0, np.nan
    table = table.assign(sample=[f"S{n}" for n in range(30)], hardness=300 + table["Co"] - 2 * table["load"])
    return create_campaign(tmp_path_factory.mktemp("aged"), table, AGED)


def test_other_inputs_stay_at_means_and_balance_absorbs_change(campaign):
    table = campaign.sweep("al")
    np.testing.assert_allclose(table["Al"], np.linspace(0, 6, 51))
    np.testing.assert_allclose(table["Zr"], generate_results()["Zr"].mean())
    np.testing.assert_allclose(table[ELEMENTS].sum(axis=1), 100)
    assert np.polyfit(table["Al"], table["strength_pred"], 1)[0] == pytest.approx(50, rel=0.1)
    bands = ["strength_lo", "strength_pred", "strength_hi"]
    np.testing.assert_allclose(
        table[bands], campaign.predict(table[[*ELEMENTS, "cooling"]])[bands], rtol=1e-5
    )


def test_linear_conflicting_goals_cross_at_midpoint(campaign):
    (crossing,) = campaign.vary("Al").crossings.itertuples(index=False)
    assert crossing[:2] == ("strength", "cost")
    assert crossing[2:] == pytest.approx((3, 2.7, 3.3), abs=0.2)


def test_correlated_goals_have_no_crossing(tmp_path):
    table = generate_results()
    assert create_campaign(tmp_path, table.assign(cost=60 - table["Al"])).vary("Al").crossings.empty


def test_effect_below_noise_has_no_crossing(campaign):
    assert campaign.vary("Mo").crossings.empty
    assert campaign.vary("Zr").crossings.empty


def test_map_marks_constraint_violations(campaign):
    table = campaign.sweep("Al", "Zr", points=5)
    assert len(table.drop_duplicates(["Al", "Zr"])) == 25
    assert list(table["allowed"]) == list(table["Al"] + table["Zr"] <= 9)


def test_categorical_input_is_swept_at_sample(campaign):
    sample = campaign.snapshot().samples["sample"][3]
    table = campaign.sweep("cooling", at=sample).set_index("cooling")
    assert set(table["Al"]) == {generate_results()["Al"][3]}
    assert table.loc["water", "strength_pred"] - table.loc["air", "strength_pred"] == pytest.approx(40, abs=8)


def test_unrecorded_parameter_stays_missing(tmp_path):
    table = create_campaign(tmp_path, generate_results().drop(columns="cooling")).sweep("Al", points=3)
    assert table["cooling"].isna().all()


def test_free_elements_keep_ratio_without_balance(aged):
    table = aged.sweep("Co", ends=(0, 120), points=7)
    assert list(table["Co"]) == [0, 20, 40, 60, 80]
    np.testing.assert_allclose(table[["Co", "Fe", "Ni"]].sum(axis=1), 99)
    assert np.ptp(table["Fe"] / table["Ni"]) < 1e-9


def test_log_scales_conditions_and_inactive_parameters(aged):
    assert list(aged.sweep("hours", points=4)["hours"]) == [0.1, 1, 10, 100]
    loads = aged.sweep("load")
    assert np.polyfit(loads["load"], loads["hardness_pred"], 1)[0] == pytest.approx(-2, rel=0.1)
    with pytest.raises(DataError, match="exists only when hours > 0"):
        aged.sweep("heat", at="S0")


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (["coolng"], {}, 'Did you mean "cooling"'),
        (["Si"], {}, "never been varied"),
        (["Al", "al"], {}, "named twice"),
        (["Al"], {"at": "nothing"}, "no sample"),
        (["Al"], {"ends": (3, 1)}, "lower number to a higher"),
        (["Al"], {"ends": (150, 200)}, "exceeds 100%"),
        (["Al"], {"points": 10**9}, "201 points"),
    ],
)
def test_invalid_arguments_are_rejected(campaign, inputs, options, message):
    with pytest.raises(DataError, match=message):
        campaign.sweep(*inputs, **options)
