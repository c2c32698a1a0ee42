import numpy as np
import pytest
from scipy.optimize import linprog

from designloop.chemistry.elements import convert_basis
from designloop.errors import SpaceError
from designloop.records import Recipes
from designloop.space.feedstock import build_stock, is_makeable
from designloop.space.polyhedron import eliminate_variables
from designloop.space.space import Space
from designloop.spec import parse_spec
from tests.space.exact_checker import check_recipes


def format_campaign(elements, feedstock, pure=None, keys='balance = "Ni"', basis="wt%"):
    pure_line = "" if pure is None else f"pure_elements = {pure}"
    tables = "\n".join(f"{name} = {{ {table} }}" for name, table in feedstock.items())
    return (
        f'[composition]\nbasis = "{basis}"\nstep = 0.1\n{keys}\n{pure_line}\nelements = {{ {elements} }}\n'
        f'[feedstock]\n{tables}\n[properties.strength]\ngoal = "max"'
    )


FERROCHROME = {"FeCr": "composition = { Cr = 70, Fe = 30 }"}
FERROALLOYS = {
    "FeCrHC": "composition = { Cr = 62, Fe = 29.5, C = 7, Si = 1.5 }, price = 2",
    "FeCrLC": "composition = { Cr = 70, Fe = 29.15, C = 0.05, Si = 0.8 }, price = 4",
    "FeMn": "composition = { Mn = 78, Fe = 19.7, C = 1.3, Si = 0.8, P = 0.2 }",
    "FeMo": "composition = { Mo = 65, Fe = 33.95, Si = 1, P = 0.05 }",
    "FeV": "composition = { V = 48, Fe = 50, Al = 2 }",
}
STEEL = "Cr = [8, 20], Mn = [0, 2], Mo = [0, 3], V = [0, 1], C = { range = [0, 0.5], step = 0.01 }, "
STEEL += "Si = { range = [0, 1], step = 0.01 }, P = { range = [0, 0.04], step = 0.001 }, "
STEEL += "Al = { range = [0, 0.1], step = 0.001 }"
NICKEL = "Cr = [10, 25], Fe = [0, 12], Al = [0, 4]"
CAMPAIGNS = {
    "full-dimensional": format_campaign(NICKEL, FERROCHROME, ["Ni", "Fe", "Al"]),
    "lower-dimensional": format_campaign(NICKEL, FERROCHROME, ["Ni", "Al"]),
    "at%": format_campaign(NICKEL, FERROCHROME, ["Ni", "Al"], basis="at%"),
    "recovery": format_campaign(
        NICKEL.replace("[10, 25]", "{ range = [10, 25], recovery = 0.9 }"), FERROCHROME, ["Ni", "Al"]
    ),
    "no balance": format_campaign(f"Ni = [50, 90], {NICKEL}", FERROCHROME, ["Ni", "Al"], keys=""),
    "balance only in master alloys": format_campaign(
        NICKEL, FERROCHROME | {"NiAl": "composition = { Ni = 95.5, Al = 4.5 }"}, ["Al", "Fe"]
    ),
    "impure balance": format_campaign(NICKEL, {"Ni": "composition = { Ni = 99, Fe = 1 }"}),
    "four minor elements": format_campaign(STEEL, FERROALLOYS, ["Fe"], keys='balance = "Fe"'),
}


def compute_melt_composition(spec, names, charges):
    """Return the composition in the campaign's basis, and the alloy's mass, by a direct mass balance."""
    sources = [spec.feedstock[name].composition if name in spec.feedstock else {name: 100} for name in names]
    elements = spec.composition.elements.values()
    masses = charges @ [[s.get(e.symbol, 0) / 100 * (e.recovery or 1) for e in elements] for s in sources]
    totals = masses.sum(axis=1)
    return convert_basis(100 * masses / totals[:, None], spec.elements, "wt%", spec.basis), totals


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_every_decoded_recipe_has_a_charge_within_half_a_step(name):
    spec, rng = parse_spec(CAMPAIGNS[name], "trial"), np.random.default_rng(0)
    space, stock = Space(spec), build_stock(spec)
    recipes, feasible = space.decode_points(
        np.vstack([space.sample_points(20, rng), rng.random((20, space.dimension_count))])
    )
    assert feasible.all()
    assert len(check_recipes(CAMPAIGNS[name], recipes.to_frame().drop_duplicates())) > 30
    assert np.ptp(recipes.get_amounts(["Cr"])) > 8
    charges = stock.compute_charges(recipes.amounts)
    amounts, totals = compute_melt_composition(spec, stock.names, charges)
    assert charges.min() >= 0
    assert totals == pytest.approx(1)
    steps = np.array([element.step for element in spec.composition.elements.values()])
    tolerances = 1e-6 + steps / 2 * (name not in ("full-dimensional", "impure balance"))
    assert (abs(amounts - recipes.amounts) <= tolerances).all()


def test_repair_does_not_collapse_points_onto_the_apex_of_the_cone():
    feedstock = {
        "A": "composition = { Co = 86, Cu = 13, Si = 1 }",
        "B": "composition = { Co = 86, Fe = 14 }",
        "C": "composition = { Co = 97, Fe = 0.8, Ni = 1.2, Si = 1 }",
        "D": "composition = { Cu = 48, Co = 9, Fe = 22, Si = 21 }",
    }
    elements = "Co = [0, 20], Cu = [0, 10], Fe = [0, 20], Si = [0, 20]"
    space = Space(parse_spec(format_campaign(elements, feedstock, ["Ni", "Co", "Cu"]), "trial"))
    recipes, feasible = space.decode_points(np.random.default_rng(0).random((64, space.dimension_count)))
    assert feasible.all()
    assert len(set(recipes.compute_keys())) > 50


def test_lower_dimensional_space_has_one_iron_amount_per_chromium_amount():
    space = Space(parse_spec(format_campaign("Cr = [10, 25], Fe = [0, 12]", FERROCHROME, ["Ni"]), "trial"))
    recipes = (
        space.list_remaining_recipes(space.decode_points(np.empty((0, 2)))[0], 1000)
        .to_frame()
        .sort_values("Cr")
    )
    assert recipes["Cr"].tolist() == [tenths / 10 for tenths in range(100, 251)]
    assert recipes["Fe"].tolist() == (recipes["Cr"] * 3 / 7).round(1).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_eliminated_system_agrees_with_linear_programming(seed):
    rng = np.random.default_rng(seed)
    count, equality_count = rng.integers(1, 6), rng.integers(0, 2)
    rows = rng.normal(size=(9, count + 4)) * (rng.random((9, count + 4)) < 0.7)
    rows[:, -1] = abs(rows[:, -1]) + 0.5
    equalities, inequalities = rows[:equality_count], rows[equality_count:]
    projected = eliminate_variables(equalities, inequalities, count)
    for point in np.column_stack([rng.random((15, 3)) ** 3 * 3, np.ones(15)]):
        upper = {"A_ub": -inequalities[:, :count], "b_ub": inequalities[:, count:] @ point}
        equal = {"A_eq": -equalities[:, :count], "b_eq": equalities[:, count:] @ point}
        assert (projected @ point >= -1e-9).all() == linprog(np.zeros(count), **upper, **equal).success


def test_is_makeable_accepts_rounded_amounts_and_rejects_unstocked_elements():
    spec = parse_spec(CAMPAIGNS["full-dimensional"], "trial")
    amounts = [[70, 21, 9, 0], [71.47, 20, 8.53, 0], [71.5, 20, 8.5, 0], [69, 21, 9, 1], [100, 0, 0, 0]]
    recipes = Recipes(("Ni", "Cr", "Fe", "Co"), np.array(amounts, dtype=float), {})
    assert is_makeable(spec, recipes).tolist() == [True, True, False, False, True]


@pytest.mark.parametrize(
    ("prices", "expected"),
    [
        ((", price = 4", ", price = 10"), {"Ni": 0.66, "Fe": 0.14, "A": 0.2}),
        ((", price = 10", ", price = 4"), {"Ni": 0.66, "Fe": 0.06, "B": 0.28}),
        (("", ""), {"Ni": 0.66, "Fe": 0.06, "B": 0.28}),
    ],
)
def test_charge_is_the_cheapest_and_prefers_feedstock_to_pure_elements(prices, expected):
    feedstock = {
        "A": "composition = { Cr = 70, Fe = 30 }" + prices[0],
        "B": "composition = { Cr = 50, Fe = 50 }" + prices[1],
    }
    stock = build_stock(parse_spec(format_campaign("Cr = [10, 25], Fe = [0, 30]", feedstock), "trial"))
    charge = dict(zip(stock.names, stock.compute_charges(np.array([[66.0, 14, 20]]))[0], strict=True))
    assert charge == pytest.approx(dict.fromkeys(stock.names, 0) | expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            format_campaign("Cr = [14, 25], Fe = [0, 2]", FERROCHROME, ["Ni", "Fe"]),
            r"Fe 6 instead of 2 \(from Fe, FeCr\).\nAdd an element to pure_elements",
        ),
        (
            'constraints = ["Fe < 3", "Al < 3"]\n' + CAMPAIGNS["lower-dimensional"],
            'satisfies "Fe < 3" and the available feedstock together',
        ),
    ],
)
def test_infeasible_stock_error_names_the_cause(text, message):
    with pytest.raises(SpaceError, match=message):
        Space(parse_spec(text, "trial"))
