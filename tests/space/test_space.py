import itertools

import numpy as np
import pandas as pd
import pytest

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.errors import SpaceError
from designloop.records import Recipes
from designloop.space.rules import is_within_space
from designloop.space.space import Space
from designloop.spec import parse_spec
from tests.space.exact_checker import check_batch, check_recipes
from tests.user_cases import ANNEAL, GOALS, METALS, build_alloy_toml, build_mixture_toml

MANY_ELEMENTS = [
    symbol for symbol in list(ATOMIC_MASSES)[20:80] if symbol not in ("Br", "Kr", "Xe", "I", "Tc", "Pm")
][:44]
CONSTRAINED_CAMPAIGNS = {
    "thin region": 'constraints = ["Al + Co >= 99.5", "0.99 <= Al/Co <= 1.01", "Cr*Cu >= 0.01"]\n'
    + build_mixture_toml(METALS),
    "equalities": 'constraints = ["Al + Co == 50", "Cr == 2*Cu"]\n'
    + build_mixture_toml(METALS[:5], keys="step = 0.1"),
    "narrow VEC range": 'constraints = ["8 <= VEC <= 8.01"]\n'
    + build_mixture_toml(METALS, keys="max_elements = 5"),
    "44 elements": build_mixture_toml(MANY_ELEMENTS).replace(
        "[0, 100]", "{ range = [5, 35], optional = true, step = 0.5 }"
    ),
    "4 specific elements of 44": 'constraints = ["Cr >= 10", "Mo >= 5", "Ni + Co >= 30"]\n'
    + build_mixture_toml(MANY_ELEMENTS, keys="max_elements = 4"),
    "incommensurate steps": build_mixture_toml(
        [],
        "Al = { range = [0, 60], step = 0.7 }\nV = { range = [0, 60], step = 0.25 }\n"
        "Sn = { range = [0, 80], step = 0.3 }\n" + GOALS,
    ),
    "balance with its own step": build_alloy_toml(
        "Ti = { range = [80, 100], step = 1 }\nAl = [0, 9]\nV = [0, 9]"
    ),
}


def build_space(text):
    return Space(parse_spec(text, "trial"))


def build_empty_recipes(space):
    return space.decode_points(np.empty((0, space.dimension_count)))[0]


def sample_recipes(space, count):
    recipes, feasible = space.decode_points(space.sample_points(count, np.random.default_rng(0)))
    assert feasible.all()
    return recipes


@pytest.mark.parametrize("name", CONSTRAINED_CAMPAIGNS)
def test_tightly_constrained_spaces_give_distinct_valid_samples(name):
    distinct = sample_recipes(build_space(CONSTRAINED_CAMPAIGNS[name]), 100).to_frame().drop_duplicates()
    assert len(check_recipes(CONSTRAINED_CAMPAIGNS[name], distinct)) > 80


@pytest.mark.parametrize("name", CONSTRAINED_CAMPAIGNS)
def test_decode_inverts_encode(name):
    space = build_space(CONSTRAINED_CAMPAIGNS[name])
    recipes = sample_recipes(space, 30)
    assert space.decode_points(space.encode_recipes(recipes))[0].compute_keys() == recipes.compute_keys()


def test_a_simplex_is_sampled_uniformly():
    amounts = sample_recipes(build_space(build_mixture_toml(METALS[:4])), 4000).amounts
    # Each fraction of a uniform mixture of four exceeds x with probability (1 - x)³.
    assert (amounts > 50).mean(axis=0) == pytest.approx([0.125] * 4, abs=0.02)


def test_a_thin_corner_is_sampled_uniformly():
    recipes = sample_recipes(
        build_space(build_alloy_toml(top='constraints = ["Al + V <= 1.2"]')), 2000
    ).to_frame()
    assert recipes.eval("Al + V < 0.6").mean() == pytest.approx(0.25, abs=0.06)


def test_fill_has_larger_min_distance_than_random_samples():
    space, rng = build_space(build_alloy_toml(rest=ANNEAL + GOALS)), np.random.default_rng(0)

    def compute_min_distance(points):
        return min(np.linalg.norm(a - b) for a, b in itertools.combinations(points, 2))

    random_distances = [compute_min_distance(space.sample_points(12, rng)) for _ in range(50)]
    assert compute_min_distance(
        space.encode_recipes(space.select_space_filling_batch(12, rng, build_empty_recipes(space)))
    ) > max(random_distances)


def test_cube_corners_decode_to_range_endpoints():
    hours = "[process.hours]\nrange = [0.125, 33.3]\nlog = true\n"
    space = build_space(
        build_alloy_toml("Al = [1.5, 5.13]\nSn = { range = [0.5, 2], optional = true }", hours + GOALS)
    )
    corners = space.decode_points(np.array([[0.0] * 3, [1.0] * 3]))[0].to_frame()
    assert corners[["Al", "Sn", "hours"]].to_numpy().tolist() == [[1.5, 0, 0.125], [5.13, 2, 33.3]]


def test_log_scale_samples_decades_equally():
    hours = sample_recipes(
        build_space("[process.hours]\nrange = [0.1, 100]\nlog = true\n" + GOALS), 3000
    ).process["hours"]
    assert np.histogram(hours, [0.1, 1, 10, 100])[0] / 3000 == pytest.approx([1 / 3] * 3, abs=0.04)


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ("range = [1, 9]\nstep = 2", [1, 3, 5, 7, 9]),
        ("range = [25, 62]\nstep = 10", [30, 40, 50, 60]),
        ("range = [0.1, 0.4]\nstep = 0.1\noptional = true", [0, 0.1, 0.2, 0.3, 0.4]),
        ("range = [-80, -60]\nstep = 20\noptional = true", [-80, -60, 0]),
        ("choices = [8, 1, 2]", [1, 2, 8]),
        ("range = [1e-10, 3e-10]\nstep = 1e-10", [1e-10, 2e-10, 3e-10]),
        ("range = [1e-25, 7e-25]\nstep = 3e-25", [1e-25, 4e-25, 7e-25]),
    ],
)
def test_parameter_grid_values(keys, values):
    space = build_space(f"[process.setting]\n{keys}\n{GOALS}")
    assert sorted(space.list_remaining_recipes(build_empty_recipes(space), 100).process["setting"]) == values


def test_small_space_is_enumerated_completely():
    text = 'constraints = ["Al != Cr"]\n' + build_mixture_toml(METALS[:4], keys="step = 10\nmax_elements = 3")
    space = build_space(text)
    compositions = (row for row in itertools.product(range(0, 101, 10), repeat=4) if sum(row) == 100)
    expected = {row for row in compositions if 0 in row and row[0] != row[2]}
    all_recipes = space.list_remaining_recipes(build_empty_recipes(space), 1000)
    assert set(map(tuple, all_recipes.amounts)) == expected
    assert (
        space.list_remaining_recipes(all_recipes.take(slice(3, None)), 10).compute_keys()
        == all_recipes.compute_keys()[:3]
    )
    assert space.list_remaining_recipes(build_empty_recipes(space), 10) is None


def test_fill_finds_every_recipe_of_a_small_region_in_a_fine_grid():
    space = build_space(
        build_alloy_toml("Al = [0, 6]\nV = [0, 6]\nMo = [0, 6]", top='constraints = ["Al + V + Mo >= 17.98"]')
    )
    assert (
        len(space.select_space_filling_batch(20, np.random.default_rng(0), build_empty_recipes(space))) == 10
    )


def test_per_batch_parameters_satisfy_their_constraint():
    parameters = "".join(
        f"[process.{name}]\nrange = [400, 900]\nper_batch = true\n" for name in ("first", "second")
    )
    text = build_alloy_toml(
        rest=parameters + GOALS, top='constraints = ["first - second == 123", "Al * first <= 2000"]'
    )
    space = build_space(text)
    assert (
        len(
            check_batch(
                text,
                space.select_space_filling_batch(
                    6, np.random.default_rng(0), build_empty_recipes(space)
                ).to_frame(),
            )
        )
        == 6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_mixture_toml(METALS[:3]).replace("[0, 100]", "[0, 30]"), "only 90%"),
        (build_mixture_toml(METALS[:3]).replace("[0, 100]", "[40, 60]"), "sum to 120%"),
        (build_mixture_toml(METALS[:3], keys="step = 3"), "on these steps"),
        (build_alloy_toml("", top='constraints = ["Ti < 99"]'), 'satisfies "Ti < 99"'),
        (
            build_alloy_toml(top='constraints = ["Al * V == 0", "Al < 5"]', keys="min_elements = 3"),
            '"Al . V == 0" and min_elements = 3 together',
        ),
        (build_alloy_toml("B = [0.001, 0.005]"), "range of B"),
        (
            build_alloy_toml(top='constraints = ["Al > 1", "V > 1", "Al < 5"]', keys="max_elements = 2"),
            '"Al > 1", "V > 1" and max_el',
        ),
        (build_alloy_toml(top='constraints = ["V < 5", "Al * V > 36"]'), 'satisfies "Al . V > 36".\n'),
    ],
)
def test_infeasible_space_error_names_the_cause(text, message):
    with pytest.raises(SpaceError, match=message):
        build_space(text)


def test_is_within_space_classifies_measured_recipes():
    process = "[process.hours]\nrange = [1, 9]\noptional = true\n"
    process += '[process.heat]\nrange = [400, 600]\nwhen = "hours > 0"\n'
    elements = "Al = [0, 6]\nV = { range = [2, 6], optional = true }"
    spec = parse_spec(build_alloy_toml(elements, process + GOALS, 'constraints = ["Al + V <= 8"]'), "trial")
    rows = pd.DataFrame(
        [
            ("off the grid", 2.0345, 0, 0, 2, 500, True),
            ("missing parameter", 2, 0, 0, np.nan, np.nan, True),
            ("inactive parameter recorded as 20 °C", 2, 0, 0, 0, 20, True),
            ("on the constraint", 4.1, 3.9, 0, 2, 500, True),
            ("violates the constraint", 4.2, 3.9, 0, 2, 500, False),
            ("parameter below its range", 2, 0, 0, 2, 20, False),
            ("element below its range", 2, 1, 0, 2, 500, False),
            ("an undeclared element", 2, 0, 0.1, 2, 500, False),
        ],
        columns=["case", "Al", "V", "Fe", "hours", "heat", "inside"],
    ).eval("Ti = 100 - Al - V - Fe")
    symbols = ("Ti", "Al", "V", "Fe")
    recipes = Recipes(
        symbols, rows[list(symbols)].to_numpy(), {n: rows[n].to_numpy(float) for n in spec.process}
    )
    assert rows["case"][is_within_space(spec, recipes) != rows["inside"]].tolist() == []


@pytest.mark.parametrize("exponent", [-30, -16, -9, 0, 12])
@pytest.mark.parametrize("operator", ["<=", "<"])
def test_ranges_and_constraints_hold_at_any_magnitude(exponent, operator):
    text = f'constraints = ["flux + leak {operator} 2e{exponent} * hours"]\n[process.hours]\nrange = [1, 9]\n'
    text += f"[process.flux]\nrange = [1e{exponent}, 1e{exponent + 3}]\nlog = true\n"
    text += f"[process.leak]\nrange = [0, 5e{exponent}]\n{GOALS}"
    space, rng = build_space(text), np.random.default_rng(0)
    recipes, feasible = space.decode_points(rng.random((100, space.dimension_count)))
    assert feasible.all()
    check_recipes(text, recipes.to_frame().drop_duplicates())
    batch = check_batch(text, space.select_space_filling_batch(8, rng, build_empty_recipes(space)).to_frame())
    assert len(batch) == 8
    assert len({recipe["flux"] for recipe in batch}) > 3


@pytest.mark.parametrize(
    "text",
    [
        build_mixture_toml(METALS[:5], keys="step = 10\nmin_elements = 3\nmax_elements = 4"),
        build_alloy_toml("Al = [0, 100]\nV = [0, 100]\nSn = [0, 50]", keys="step = 25\nmin_elements = 3"),
        build_alloy_toml(
            "Al = [0, 2]\nV = { range = [1, 2], optional = true }", keys="step = 1\nmin_elements = 2"
        ),
    ],
)
def test_min_elements_excludes_exactly_the_recipes_with_too_few_elements(text):
    spec, space = parse_spec(text, "trial"), build_space(text)
    unrestricted = build_space(text.replace("min_elements", "# min_elements"))
    candidates = unrestricted.list_remaining_recipes(build_empty_recipes(space), 2000)
    expected = np.count_nonzero(candidates.amounts, axis=1) >= spec.composition.min_elements
    assert 0 < expected.sum() < len(candidates)
    assert is_within_space(spec, candidates).tolist() == expected.tolist()
    expected_keys = set(candidates.take(expected).compute_keys())
    assert set(space.list_remaining_recipes(build_empty_recipes(space), 2000).compute_keys()) == expected_keys
    decoded, feasible = space.decode_points(space.encode_recipes(candidates))
    assert feasible.all()
    assert set(decoded.compute_keys()) == expected_keys


def test_composition_dimensions_exclude_fixed_elements_and_parameters():
    space = build_space(build_alloy_toml("Si = 0.1\nAl = [0, 6]\nV = [0, 6]", ANNEAL + GOALS))
    assert (space.dimension_count, space.composition_dimensions.tolist()) == (3, [0, 1])


def test_fill_spans_the_extra_coordinates():
    space = build_space(build_mixture_toml(METALS[:6]))

    def compute_peak(recipes):
        """A coordinate that is near 1 only in a small interior region."""
        return np.exp(-(((recipes.amounts[:, :2] - 20) / 8) ** 2).sum(axis=1, keepdims=True))

    def compute_max_peak(seed, function):
        return compute_peak(
            space.select_space_filling_batch(
                4, np.random.default_rng(seed), build_empty_recipes(space), function
            )
        ).max()

    assert min(compute_max_peak(seed, compute_peak) for seed in range(5)) > 0.5
    assert np.median([compute_max_peak(seed, None) for seed in range(5)]) < 0.1
