import numpy as np
import pandas as pd
import pytest

from designloop.campaign.weighing import add_charge_columns, build_weighing_table, get_gram_columns
from designloop.errors import SpaceError
from designloop.spec import parse_spec
from tests.support import open_campaign

CAMPAIGN = """
[properties.strength]
goal = "max"
[composition]
basis = "wt%"
balance = "Ni"
step = 0.1
elements = { Cr = [7, 21], Fe = [0, 12], Mn = { range = [0, 4], recovery = 0.8 } }
"""
FEEDSTOCK = 'pure_elements = ["Ni", "Fe", "Mn"]\n[feedstock.FeCr]\ncomposition = { Cr = 70, Fe = 30 }\n'


def build_sheet(row_count=1, **columns):
    recipe = {"formula": "", "Ni": 74.0, "Cr": 14.0, "Fe": 10.0, "Mn": 2.0, "strength": np.nan}
    return pd.DataFrame({"sample": [f"S{row}" for row in range(row_count)]} | recipe | columns)


def test_recovery_raises_the_charge_with_and_without_a_mass():
    spec = parse_spec(CAMPAIGN, "trial")
    assert add_charge_columns(spec, build_sheet(), None).iloc[0, 6:-1].to_dict() == {"Mn_charge": 2.5}
    grams = add_charge_columns(spec, build_sheet(), 200).filter(like="_grams").iloc[0].to_dict()
    assert grams == {"Ni_grams": 148, "Cr_grams": 28, "Fe_grams": 20, "Mn_grams": 5}


def test_feedstock_replaces_the_elements_that_it_carries():
    spec = parse_spec(CAMPAIGN + FEEDSTOCK, "trial")
    sheet = add_charge_columns(spec, build_sheet(), 200)
    expected = {"Ni": 148, "Fe": 8, "Mn": 5, "FeCr": 40}
    assert {name: sheet[column][0] for column, name in get_gram_columns(spec, sheet).items()} == expected
    assert build_weighing_table(spec, sheet, 200).set_index("source")["grams"].to_dict() == expected


def test_only_the_first_row_of_each_new_heat_has_a_charge():
    spec = parse_spec(CAMPAIGN + "[costs]\nheat = 10\nsample = 1", "trial")
    sheet = build_sheet(5, heat=["H1", "H2", "H2", "H3", "H2"]).set_axis(range(5, 10))
    sheet.attrs["existing_heats"] = ("H1",)
    sheet = add_charge_columns(spec, sheet, 100)
    assert sheet["Cr_grams"].fillna(0).tolist() == [0, 14, 0, 14, 0]
    assert build_weighing_table(spec, sheet, 100).groupby("heat")["grams"].sum().to_dict() == {
        "H2": 100.5,
        "H3": 100.5,
    }


def test_sheet_of_existing_heats_has_no_charge():
    spec = parse_spec(CAMPAIGN + FEEDSTOCK + "[costs]\nheat = 10\nsample = 1", "trial")
    sheet = build_sheet(2, heat="H1")
    sheet.attrs["existing_heats"] = ("H1",)
    assert add_charge_columns(spec, sheet, 100)["FeCr_grams"].isna().all()
    assert build_weighing_table(spec, sheet, 100).empty


def test_unmakeable_recipe_error_names_the_carried_element():
    with pytest.raises(SpaceError, match=r"Fe 6 instead of 1 \(from Fe, FeCr\)"):
        add_charge_columns(parse_spec(CAMPAIGN + FEEDSTOCK, "trial"), build_sheet(Ni=83.0, Fe=1.0), 100)


def test_proposed_charges_reproduce_the_recipes(tmp_path):
    sheet = open_campaign(tmp_path, CAMPAIGN + FEEDSTOCK).propose(4, mass=100)
    assert len(sheet) == 4
    np.testing.assert_allclose(0.7 * sheet["FeCr_grams"], sheet["Cr"], atol=1e-3)
    np.testing.assert_allclose(0.3 * sheet["FeCr_grams"] + sheet["Fe_grams"], sheet["Fe"], atol=1e-3)
    np.testing.assert_allclose(0.8 * sheet["Mn_grams"], sheet["Mn"], atol=1e-3)
