import numpy as np
import pytest

from designloop.errors import SpaceError
from designloop.space.fixed_inputs import fix_inputs
from designloop.space.space import Space
from designloop.spec import parse_spec

SPEC = parse_spec(
    """
[composition]
basis = "wt%"
balance = "Ti"
step = 0.1
elements = { Al = [0, 6], V = { range = [2, 6], optional = true } }
[process]
hours = { unit = "h", range = [1, 9], log = true, optional = true }
ageing = { unit = "°C", range = [400, 600], step = 10, when = "hours > 0" }
quench = { choices = ["Water", "air"] }
passes = { choices = [1, 2, 4] }
[conditions.temperature]
unit = "°C"
design_at = 25
[properties.strength]
goal = "max"
""",
    "trial",
)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("Al", "2.35", 2.35),
        ("Al", "3 wt%", 3),
        ("Al", np.float64(1.5), 1.5),
        ("V", 0, 0),
        ("Ti", 92, 92),
        ("hours", "0", 0),
        ("hours", "90 min", 1.5),
        ("ageing", "723.15 K", 450),
        ("quench", " water", "Water"),
        ("passes", "4", 4),
    ],
)
def test_fixed_input_has_its_value_in_every_recipe(name, value, expected):
    space = Space(fix_inputs(SPEC, {name: value}))
    recipes, feasible = space.decode_points(np.random.default_rng(0).random((40, space.dimension_count)))
    assert feasible.all()
    assert set(recipes.to_frame()[name]) == {expected}
    assert len(set(recipes.compute_keys())) > 20


def test_fixed_condition_sets_design_at():
    assert fix_inputs(SPEC, {"temperature": "300"}).conditions["temperature"].design_at == 300
    assert SPEC.conditions["temperature"].design_at == 25


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("al", 2, 'Did you mean "Al"'),
        ("strength", 900, "not an element, process parameter or test condition"),
        ("Al", 7, "outside the range 0 to 6"),
        ("V", 1, "outside the range 2 to 6"),
        ("Al", "2 at%", "a number in wt%"),
        ("hours", "2,5", "decimal point"),
        ("temperature", float("nan"), "expected a number"),
        ("ageing", "450 MPa", "MPa"),
        ("quench", "oil", "not a declared choice"),
        ("passes", 3, "one of 1, 2, 4"),
    ],
)
def test_invalid_value_error_names_the_input_and_cause(name, value, message):
    with pytest.raises(SpaceError, match=f"Cannot set {name}=.*{message}"):
        fix_inputs(SPEC, {name: value})
