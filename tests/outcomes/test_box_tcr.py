import numpy as np
import pytest

from designloop.campaign.templates import read_example_text
from designloop.outcomes.box_tcr import expand_box_tcr
from designloop.spec import parse_spec

RESISTOR = read_example_text("precision_resistor")


@pytest.mark.parametrize(("alpha_unit", "alpha_scale"), [("ppm/K", 1), ("1/K", 1e-6), ("%/°C", 1e-4)])
def test_formula_matches_the_range_of_the_parabola(alpha_unit, alpha_scale):
    text = RESISTOR.replace(
        '[properties.alpha]\nunit = "ppm/K"', f'[properties.alpha]\nunit = "{alpha_unit}"'
    )
    formula = expand_box_tcr(parse_spec(text, "wire")).properties["tcr_box"].formula
    alpha, beta = (grid.ravel() for grid in np.meshgrid([-60, -4, 0, 9.8, 60], [-0.49, 0, 0.1]))
    offsets = np.linspace(-80, 100, 1801)[:, None]
    expected = np.ptp(alpha * offsets + beta * offsets**2, axis=0) / 180
    assert formula.evaluate({"alpha": alpha * alpha_scale, "beta": beta}) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("tcr_beta(R, temperature, -55,", "tcr_beta(R, temperature, 0,"),
        ("[properties.alpha]", '[properties.alpha]\nmodel = "none"'),
        ("[properties.tcr_box]", '[properties.tcr_box]\nmodel = "svr"'),
    ],
)
def test_box_without_matching_coefficients_or_with_a_declared_model_is_unchanged(original, replacement):
    spec = parse_spec(RESISTOR.replace(original, replacement), "wire")
    assert expand_box_tcr(spec) is spec
