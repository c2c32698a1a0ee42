"""Partial compositions, combined with the stored recipe of their sample."""

import numpy as np
import pytest

from designloop.parsing.refinement import refine_compositions
from designloop.records import Recipes
from designloop.spec import parse_spec
from tests.parsing.helpers import CAMPAIGN, NITI_CAMPAIGN, TI64, list_issues, read_content

WITH_OXYGEN = TI64 | {"Ti": 89.88, "O": 0.12}


def refine_row(header, cells, stored, campaign=CAMPAIGN):
    """Return the nominal composition, the analysis and the conflicts of one row about sample A."""
    entries = read_content(f"sample,{header}\nA,{cells}", campaign)
    assert list_issues(entries) == []
    recipes = Recipes(tuple(stored), np.array([list(stored.values())], dtype=float), {})
    *compositions, conflicts = refine_compositions(
        parse_spec(campaign, "trial"), entries, recipes, is_revised=True
    )
    amounts = [{s: a for s, a in zip(c.elements, c.amounts[0], strict=True) if a} for c in compositions]
    return *amounts, [str(issue) for issue in conflicts.values()]


@pytest.mark.parametrize(
    "header, cells, stored, expected",
    [
        ("O (ppm)", "1200", TI64, WITH_OXYGEN),
        ("Al,V,O (ppm)", ",,1200", TI64, WITH_OXYGEN),
        ("Al", "5.5", TI64, {"Ti": 90.5, "Al": 5.5, "V": 4}),
        ("Al,V", "?,4", TI64, TI64),
        ("Al,V", "6,0", TI64, {"Ti": 94, "Al": 6}),
        ("Ti,Al,V", "90,6.4,4", TI64, {"Ti": 89.6, "Al": 6.4, "V": 4}),
        ("Ti,Al,V", "90,8,4", TI64, {"Ti": 88, "Al": 8, "V": 4}),
        ("Ti,Al,V", "90,8,4", {"Ti": 88, "Al": 8, "V": 4}, {"Ti": 88, "Al": 8, "V": 4}),
        ("Ti,Al,V", "90,6,4", WITH_OXYGEN, WITH_OXYGEN),
        ("Ti,Al,V", "90.36,6.024,4.016", TI64, TI64),
        ("formula", "Ti-6Al-4V", WITH_OXYGEN, WITH_OXYGEN),
        ("formula", "Ti-5Al", TI64, {"Ti": 95, "Al": 5}),
        ("formula", "Ti-6Al-4V", TI64 | {"Ti": 88, "Mo": 2}, TI64),
    ],
)
def test_stated_amounts_refine_stored_recipe(header, cells, stored, expected):
    assert refine_row(header, cells, stored) == (pytest.approx(expected), {}, [])


def test_impurity_by_weight_refines_atomic_recipe_without_balance():
    nominal, _, conflicts = refine_row("O (wppm)", "300", {"Ni": 50, "Ti": 50}, NITI_CAMPAIGN)
    assert (nominal, conflicts) == (pytest.approx({"Ni": 49.95, "Ti": 49.95, "O": 0.1}, abs=0.001), [])


def test_single_element_analysis_refines_nominal_composition():
    assert refine_row("Al_measured", "5.8", TI64) == ({}, pytest.approx({"Ti": 90.2, "Al": 5.8, "V": 4}), [])


@pytest.mark.parametrize(
    "header, cells, stored, message",
    [
        ("O (ppm)", "1200", {"Ti": 0}, "gives only O"),
        ("Al_measured", "5.8", {"Ti": 0}, "gives only Al"),
        ("Al,V", "?,4", {"Ti": 0}, 'column "Al"'),
        ("Ti,Al,V", "90,8,4", {"Ti": 0}, "sum to 102%"),
        ("Ti,Al,V", "85,5,4", TI64, "sum to 94%"),
        ("Al", "99", TI64, "sums to 103%"),
    ],
)
def test_unresolvable_row_is_a_conflict(header, cells, stored, message):
    nominal, measured, (conflict,) = refine_row(header, cells, stored)
    assert (nominal, measured) == ({}, {}) and message in conflict
