"""Unit conversion in expressions. Expected values are computed by hand from FIELDS."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from designloop.errors import CampaignFileError
from designloop.spec import OrderConstraint, parse_spec
from designloop.spec.expression import parse_expression
from designloop.spec.revisions import check_revision

FIELDS = {
    "YS": (900.0, "MPa"),
    "UTS": (1.0, "GPa"),
    "hardness": (300.0, "HV"),
    "elongation": (20.0, "%"),
    "Ms": (50.0, "°C"),
    "Af": (363.15, "K"),
    "Tm": (1000.0, "°C"),
    "Tf": (212.0, "°F"),
    "hysteresis": (18.0, "°F"),
    "Rs": (11.0, "Ω/□"),
    "thickness": (100.0, "nm"),
    "R": (2.0, "Ω"),
    "R_aged": (2002.0, "mΩ"),
    "diameter": (0.2, "mm"),
    "length": (10.0, "cm"),
    "rho": (2.0, "µΩ·cm"),
    "kappa": (400.0, "W/mK"),
    "alpha": (100.0, "ppm/K"),
    "hold": (30.0, "min"),
    "soak": (2.0, "h"),
    "count": (3.0, ""),
}
VALUES = {name: value for name, (value, _) in FIELDS.items()}
CAMPAIGN = "[process.anneal]\nrange = [600, 950]\n[conditions.T]\nunit = '°C'\n[properties]\n" + "".join(
    f"{name} = {{ unit = '{unit}' }}\n" for name, (_, unit) in FIELDS.items()
)


def declare_formula(formula, unit="", name="result"):
    return f"{name} = {{ formula = {json.dumps(formula, ensure_ascii=False)}, unit = '{unit}' }}\n"


def evaluate_formulas(declarations, *, stored=False):
    values = dict(VALUES)
    for property_spec in parse_spec(CAMPAIGN + declarations, "trial", stored=stored).computed:
        values[property_spec.name] = float(property_spec.formula.evaluate(values))
    return values["result"]


@pytest.mark.parametrize(
    ("formula", "unit", "expected"),
    [
        ("YS / UTS", "", 0.9),
        ("YS / UTS", "-", 0.9),
        ("YS / UTS", "%", 90),
        ("count * YS / UTS", "", 2.7),
        ("elongation * YS / UTS", "", 18),
        ("YS * hold / soak", "", 225),
        ("1 - YS / UTS", "", 0.1),
        ("log10(UTS / YS)", "", -math.log10(0.9)),
        ("(YS + UTS) / 2", "GPa", 0.95),
        ("UTS - YS - YS", "MPa", -800),
        ("max(YS, UTS)", "ksi", 145.0377),
        ("YS * elongation", "GPa·%", 18),
        ("YS^2 / (2 * UTS)", "MJ/m3", 405),
        ("YS * sqrt(pi * diameter)", "MPa√m", 900 * math.sqrt(math.pi * 2e-4)),
        ("Rs * thickness", "µΩ·cm", 110),
        ("4.532 [1] * R * thickness", "µΩ·cm", 90.64),
        ("R * pi * diameter^2 / 4 / length", "µΩ·cm", 20 * math.pi),
        ("R * 3.1416 * (diameter / 2)² / length", "µΩ·cm", 62.832),
        ("R * pi * (0.2 [mm])^2 / 4 / length", "µΩ·cm", 20 * math.pi),
        ("1 / rho", "MS/m", 50),
        ("(R_aged - R) / R", "ppm", 1000),
        ("R_aged / R - 1", "%", 0.1),
        ("R * (1 + alpha * (Ms - 25))", "Ω", 2.005),
        ("(R_aged - R) / R / (Ms - 25)", "ppm/K", 40),
        ("Af - Ms", "°F", 72),
        ("abs(Ms - Af)", "°C", 40),
        ("(Ms + Af) / 2", "K", 343.15),
        ("0.5 * Ms + 0.5 * Af", "°C", 70),
        ("hysteresis + Ms", "°C", 60),
        ("20 [K] + Ms", "K", 343.15),
        ("Af - 25 [°C]", "°C", 65),
        ("Tf", "°C", 100),
        ("Ms / Tm", "", 323.15 / 1273.15),
        ("kappa * rho / Ms", "W·Ω/K²", 8e-6 / 323.15),
        ("hold + soak", "h", 2.5),
    ],
)
def test_result_is_converted_to_the_property_unit(formula, unit, expected):
    assert evaluate_formulas(declare_formula(formula, unit)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "unit"),
    [
        ("YS / UTS / 1000", ""),
        ("YS / (1000 * UTS) * 100", "%"),
        ("YS + 1000 * UTS", "MPa"),
        ("YS / 1000 + UTS", "GPa"),
        ("9.81 * hardness", "MPa"),
        ("Rs * thickness / 10", "µΩ·cm"),
        ("4.532 * R * thickness * 1e-7 * 10^6", "µΩ·cm"),
        ("R * 3.14159 * (diameter / 1000)^2 / 4 / (length / 100) * 1e8", "µΩ·cm"),
        ("(R_aged / 1000 - R) / R * 1e6", "ppm"),
        ("YS * (1 + elongation / 100)", "MPa"),
        ("100 - elongation", "%"),
        ("elongation - 1", ""),
        ("172.41 / rho", "%IACS"),
        ("YS + 10 * elongation", ""),
        ("YS * elongation", ""),
        ("count * YS / UTS / 1000", ""),
        ("YS * UTS", ""),
        ("YS * count", "GPa"),
        ("Ms + 273.15", "K"),
        ("Af - 273", "°C"),
        ("Ms * 1.8 + 32", "°F"),
        ("(Tf - 32) * 5 / 9", "°C"),
        ("(Ms + 273.15) / Af", ""),
        ("(Tm + 273) * (20 + log10(soak))", ""),
        ("Tm * soak", "°C·h"),
        ("exp(-5000 / Tm)", ""),
        ("hold / 60 + soak", "h"),
    ],
)
def test_formula_with_manual_conversion_or_empirical_factors_keeps_its_value(formula, unit):
    expected = float(parse_expression(formula).evaluate(VALUES))
    assert evaluate_formulas(declare_formula(formula, unit)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "unit", "cause"),
    [
        ("3 * hardness", "MPa", "factor of 9.80665"),
        ("0.4532 * R * thickness", "µΩ·cm", "factor of 0.1"),
        ("100 * YS / UTS", "", "factor of 0.001"),
        ("0.7 * YS + 0.3 * UTS", "MPa", "factor of 1000"),
        ("2 * Af - Ms - 273.15", "K", "273.15"),
        ("0.6 * Af", "°C", "multiple of a temperature"),
        ("1000 / Tm", "1/K", "kelvin"),
        ("YS * (1 + elongation)", "MPa", "percentage"),
        ("YS / UTS < 900", "", "limit 900"),
        ("YS + elongation", "", "different dimensions"),
        ("R * diameter / length / length", "µΩ·cm", "dimensions of µΩ·cm"),
        ("max(R) - min(R)", "Ω", "two or more"),
    ],
)
def test_ambiguous_formula_is_rejected_but_raw_and_stored_revisions_keep_its_value(formula, unit, cause):
    with pytest.raises(CampaignFileError, match=r"properties\.result\.formula") as error:
        evaluate_formulas(declare_formula(formula, unit))
    assert cause in str(error.value)
    assert f'"raw({formula})"' in str(error.value)
    expected = float(parse_expression(formula).evaluate(VALUES))
    assert evaluate_formulas(declare_formula(f"raw({formula})", unit)) == expected
    assert evaluate_formulas(declare_formula(formula, unit), stored=True) == expected


def test_unit_of_a_formula_without_one_is_inferred():
    area = declare_formula("pi * diameter^2 / 4", name="area")
    actual = evaluate_formulas(area + declare_formula("R * area / length", "µΩ·cm"))
    assert actual == pytest.approx(20 * math.pi)


def test_manual_conversion_in_a_second_formula_is_rejected():
    with pytest.raises(CampaignFileError, match="repeats the unit conversion of ratio"):
        evaluate_formulas(declare_formula("YS / UTS", name="ratio") + declare_formula("ratio / 1000"))


def test_field_named_pi_shadows_the_constant():
    spec = parse_spec(CAMPAIGN + "pi = {}\n" + declare_formula("2 * pi"), "trial")
    assert spec.properties["result"].formula.evaluate({"pi": 5.0}) == 10


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("Ms < Af < Tf", 1),
        ("Af < Ms + 41", 1),
        ("Af < Ms + 39", 0),
        ("Ms > 0.13 * Af", 1),
        ("Ms > 330 [K]", 0),
        ("Af - Ms > hysteresis", 1),
        ("YS / UTS <= 1", 1),
        ("hold <= soak / 2", 1),
        ("hold / 60 > soak", 0),
    ],
)
def test_comparison_converts_its_operands(check, expected):
    assert parse_spec(f"checks = '{check}'\n{CAMPAIGN}", "trial").checks[0].evaluate(VALUES) == expected


def test_constraints_convert_units():
    process = "[process]\nhold = { unit = 'min', range = [1, 600] }\nsoak = { unit = 'h', range = [1, 9] }\n"
    spec = parse_spec(f"constraints = 'hold <= soak'\n{process}[properties.YS]", "trial")
    assert spec.constraints[0].evaluate({"hold": [120, 121], "soak": 2}).tolist() == [1, 0]


def test_checks_give_order_constraints_and_bounds():
    checks = ["Ms < Af", "not UTS < YS + 10", "0 < elongation <= 60 and 2 * count > 1", "R < 1 or R > 2"]
    spec = parse_spec(f"checks = {checks}\n{CAMPAIGN}gap = {{ physical_range = [0, inf] }}", "trial")
    temperature_order, strength_order = spec.order_constraints
    assert temperature_order == OrderConstraint("Ms", "Af", 1, 273.15)
    assert strength_order == OrderConstraint("YS", "UTS", pytest.approx(1e-3), pytest.approx(0.01))
    bounds = {name: interval for name, interval in spec.property_bounds.items() if interval[0] > -math.inf}
    assert bounds == {"elongation": (0, 60), "count": (0.5, math.inf), "gap": (0, math.inf)}


def test_unit_edit_cannot_move_a_fit_range():
    def parse_revision(arguments, unit):
        text = CAMPAIGN.replace("unit = '°C'\n[", f"unit = '{unit}'\n[")
        return parse_spec(text + declare_formula(f"tcr(rho, T, {arguments})"), "trial")

    previous = parse_revision("25, 300", "°C")
    with pytest.raises(CampaignFileError, match=r"from °C to K.*25 \[°C\]"):
        check_revision(previous, parse_revision("25, 300", "K"))
    for arguments, low in (
        ("25 [°C], 300 [°C]", 298.15),
        ("298.15, 573.15", 298.15),
        ("25 [K], 300 [K]", 25),
    ):
        revised = parse_revision(arguments, "K")
        check_revision(previous, revised)
        assert revised.properties["result"].curve.low == low


LEAVES = [*FIELDS, "0", "1", "2", "-1", "0.5", "1000", "273.15", "1e308", "pi", "5 [K]", "-5 [°C]", "1 [1]"]
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda operands: st.one_of(
        st.builds("({} {} {})".format, operands, st.sampled_from([*"+-*/^<=", "and"]), operands),
        st.builds(
            "{}({})".format, st.sampled_from(["abs", "sqrt", "exp", "log", "raw", "-", "max"]), operands
        ),
        st.builds("min({}, {})".format, operands, operands),
    ),
    max_leaves=8,
)


@settings(derandomize=True)
@given(FORMULAS, st.sampled_from(["", "MPa", "°C", "K", "%", "µΩ·cm", "furlong"]))
def test_any_formula_opens_as_a_stored_revision_with_the_same_value(formula, unit):
    stored_value = evaluate_formulas(declare_formula(formula, unit), stored=True)
    try:
        assert evaluate_formulas(declare_formula(formula, unit)) == pytest.approx(stored_value, nan_ok=True)
    except CampaignFileError as error:
        assert "raw(" in str(error)
