import numpy as np
import pytest

from designloop.chemistry.jarvis import get_element_property
from designloop.features.jarvis import fit_jarvis_features
from designloop.records import Recipes
from designloop.spec.load import parse_spec

SPEC = parse_spec(
    '[composition]\nbasis = "at%"\nbalance = "Cu"\n[composition.elements]\nAl = [0, 40]\n'
    '[properties.y]\ngoal = "max"',
    "bronze",
)
ELEMENTS = ("Cu", "Al", "Ni", "Mn", "Og")


def create_recipes(*rows):
    return Recipes(ELEMENTS, np.array(rows, dtype=float), {})


FEATURES = fit_jarvis_features(
    create_recipes([75, 25, 0, 0, 0], [70, 26, 4, 0, 0], [69, 26, 5, 0, 0], [70, 20, 0, 10, 0])
)


def compute_named_features(*row):
    return dict(
        zip(
            FEATURES.names,
            FEATURES.compute_features(SPEC, create_recipes([50, 50, 0, 0, 0], row))[1],
            strict=True,
        )
    )


def test_seven_statistics_of_each_property():
    row, (copper, aluminium) = (
        compute_named_features(75, 25, 0, 0, 0),
        get_element_property(["Cu", "Al"], "mp"),
    )
    mean, gap = 0.75 * copper + 0.25 * aluminium, copper - aluminium
    expected = {"mean": mean, "sum of": 100 * mean, "deviation of": 0.375 * gap, "range of": gap}
    expected |= {"max": copper, "min": aluminium, "majority element's": copper}
    assert {key: row[f"{key} melting point"] for key in expected} == pytest.approx(expected)
    assert "mean (atomic mass − electronegativity)" in row
    assert len([name for name in row if "system" not in name and "family" not in name]) == 3066


def test_systems_and_families_come_from_the_data():
    def flags(*row):
        return {name for name, value in list(compute_named_features(*row).items())[3066:] if value}

    assert flags(70, 27, 3, 0, 0) == {"system Al-Cu-Ni", "Al-Cu family", "Al-Cu-Ni family"}
    assert flags(70, 20, 5, 5, 0) == {"Al-Cu family", "Al-Cu-Ni family"}
    assert flags(0, 50, 50, 0, 0) == set()


def test_an_element_that_the_table_lacks_is_passed_over():
    row = compute_named_features(60, 20, 0, 0, 20)
    assert np.isfinite(list(row.values())).all()
    assert row["mean melting point"] == pytest.approx(
        compute_named_features(75, 25, 0, 0, 0)["mean melting point"]
    )
