"""The measurements to request, and the costs that they incur."""

import pytest

from designloop.campaign.templates import read_example_text
from designloop.outcomes.measurements import find_yielded_properties, select_measurements
from designloop.spec import parse_spec

RESISTOR = read_example_text("precision_resistor")
SPOT_READINGS = ("diameter", "length", "R25")
TWO_TESTS = """
[process.anneal]
range = [600, 950]
[properties.strength]
goal = "max"
[properties.grain_size]
[properties.fatigue_life]
cost = 50
"""


def test_complete_sample_has_every_reading():
    names = select_measurements(parse_spec(RESISTOR, "wire"))
    assert names == ("R", *SPOT_READINGS, "alpha", "beta", "tcr_box")


def test_deferring_a_fit_defers_its_curve_and_the_other_fits_of_its_range():
    assert select_measurements(parse_spec(RESISTOR, "wire"), deferred=["tcr_box"]) == SPOT_READINGS


def test_deferring_a_formula_omits_an_operand():
    spec = parse_spec(RESISTOR.replace("min = 125", "min = 125\ncost = 30"), "wire")
    yielded = find_yielded_properties(spec, select_measurements(spec, deferred=["resistivity"]))
    assert "tcr_box" in yielded and "resistivity" not in yielded


@pytest.mark.parametrize("name", ["R", "diameter", "alpha"])
def test_priced_property_that_a_goal_yields_is_requested(name):
    spec = parse_spec(RESISTOR.replace(f"[properties.{name}]", f"[properties.{name}]\ncost = 3"), "wire")
    assert sum(spec.properties[each].cost for each in select_measurements(spec)) == 3 + 2


def test_priced_property_that_no_goal_needs_is_omitted():
    assert select_measurements(parse_spec(TWO_TESTS, "trial")) == ("strength", "grain_size")
