import numpy as np
import pandas as pd

from designloop.records import Recipes, Scope
from designloop.spec import parse_spec


def test_recipe_equality_is_relative_to_magnitude():
    pressures = np.array([1e-16, 2e-16, 1e-10, 1e-7, 700, 700 + 1e-10, 0.0, -0.0, np.nan, np.nan, 1e-16])
    amounts = np.tile([98.0, 2.0], (len(pressures), 1))
    amounts[5] += 1e-10
    amounts[10] = [97.99, 2.01]
    recipes = Recipes(("Ti", "Al"), amounts, {"pressure": pressures})
    expected = [0, 1, 2, 3, 4, 4, 5, 5, 6, 6, 7]
    assert recipes.compute_ids().tolist() == expected
    assert pd.factorize(pd.Series(recipes.compute_keys()))[0].tolist() == expected
    assert recipes.compute_ids(composition_only=True).tolist() == [0] * 10 + [1]


def test_keys_ignore_column_order_and_absent_elements():
    first = Recipes(("Ti", "Al"), np.array([[98.0, 2.0]]), {})
    second = Recipes(("Al", "V", "Ti"), np.array([[2.0, 0.0, 98.0]]), {})
    assert first.compute_keys() == second.compute_keys()


def test_scope_resolves_columns_formulas_conditions_and_elements():
    spec = parse_spec(
        """
        composition = { basis = "at%", balance = "Ti", elements = { Al = [0, 6] } }
        conditions.load.design_at = 5
        properties = { Ms = {}, Af = {}, score = { formula = "Ms + Al * load" } }
        """,
        "trial",
    )
    recipes = Recipes(("Ti", "Al"), np.array([[98.0, 2.0], [98.0, 2.0], [0.0, 0.0]]), {})
    scope = Scope(spec, recipes, {"Ms": np.ones(3), "score": np.array([np.nan, 7.0, np.nan])})
    np.testing.assert_equal(scope("score"), [11, 7, np.nan])
    np.testing.assert_equal(scope("Af"), [np.nan] * 3)
    np.testing.assert_allclose(scope("VEC"), [3.98, 3.98, np.nan])
