import numpy as np
import pytest

from designloop.chemistry.descriptors import DESCRIPTORS
from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.chemistry.jarvis import get_element_property, load_element_properties
from designloop.chemistry.metals import compute_mixing_enthalpies


@pytest.mark.parametrize("name", ["X", "GV", "KV", "mol_vol", "mp", "avg_ion_rad", "e1", "C-0"])
def test_no_element_has_a_zero_sentinel(name):
    values = get_element_property(list(ATOMIC_MASSES), name)
    assert np.isfinite(values).sum() > 60
    assert not (values == 0).any()


def test_physical_zeros_are_kept():
    assert load_element_properties("Be")["ndvalence"] == 0
    assert load_element_properties("Fe")["C-3"] == 0


def test_unknown_electronegativity_does_not_lower_the_mean():
    assert DESCRIPTORS["electronegativity"](np.array([[0.9, 0.1]]), ["Mg", "Yb"]) == pytest.approx([1.31])


@pytest.mark.parametrize(("symbol", "expected"), [("Eu", 5.24), ("Pd", 12.02), ("Tm", 9.32), ("Fe", 7.87)])
def test_density_of_an_element_matches_the_handbook(symbol, expected):
    assert DESCRIPTORS["density"](np.array([[1.0]]), [symbol]) == pytest.approx([expected], rel=0.01)


@pytest.mark.parametrize(
    ("pair", "expected"), [("Ni Al", -22), ("Ni Ti", -35), ("Cu Fe", 13), ("Ni Si", -23), ("Ti Zr", 0)]
)
def test_mixing_enthalpy_matches_published_miedema_values(pair, expected):
    assert compute_mixing_enthalpies(pair.split())[0, 1] == pytest.approx(expected, abs=3)


def test_combinations_of_an_unknown_property_are_omitted():
    iron, ytterbium = ([name for name in load_element_properties(s) if "X" in name] for s in ("Fe", "Yb"))
    assert len(iron) > 1 and not ytterbium
