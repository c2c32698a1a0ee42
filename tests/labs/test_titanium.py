import numpy as np
import pandas as pd
import pytest

from designloop.labs.titanium import factorial, measure, measure_fitted, true_properties
from tests.benchmarks.calibrate_lab import TABLE_1, compute_effects, find_crossing


@pytest.mark.parametrize("lab", [true_properties, measure_fitted])
def test_the_factorial_matches_the_summary_of_the_study(lab):
    values = lab(factorial())[["resistivity", "tcr"]]
    assert len(values) == 729
    assert np.abs(values.agg(list(TABLE_1.index)) / TABLE_1 - 1).max(axis=None) < 0.05


def test_the_elements_rank_as_in_the_study():
    element_effects = compute_effects()
    assert list(element_effects.loc["resistivity"].nlargest(4).index) == ["Al", "Zr", "Nb", "Sn"]
    assert list(element_effects.loc["tcr"].nsmallest(3).index) == ["Al", "Zr", "V"]


def test_the_sweeps_cross_where_those_of_the_study_do():
    assert 1.5 < find_crossing("Al") < 2
    assert 2.5 < find_crossing("Zr") < 3


def test_curves_are_labelled_noisy_and_independent_of_the_batch():
    recipes = factorial().iloc[[5, 400]]
    curves = measure(recipes)
    assert curves["temperature"].agg(["nunique", "min", "max"]).tolist() == [29, 25, 300]
    assert set(curves["notes"]) == {"simulated"}
    assert measure(recipes[1:])["rho"].tolist() == curves["rho"][29:].tolist()
    assert 0 < np.abs(measure(recipes, seed=1)["rho"] / curves["rho"] - 1).max() < 0.06


def test_the_best_anneal_lies_between_cold_work_and_retained_beta():
    anneals = pd.DataFrame({"Al": 2.0, "Nb": 3.0, "anneal": range(600, 951, 10)})
    assert 680 < anneals["anneal"][true_properties(anneals)["tcr"].idxmax()] < 820
