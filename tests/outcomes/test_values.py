"""Sample values, formulas and the front, as the campaign's SQL view reports them."""

import pytest

from tests.storage.lab import CAMPAIGN, HEADER, Lab


def test_sample_value_is_the_uncensored_mean_at_design_at(tmp_path):
    lab = Lab(tmp_path)
    rows = ("A,2,1,700,10,,0", "A,,,,20,,5", "A,,,,30,,", "A,,,,90,,6", "A,,,,>300,,0", "B,3,1,700,<5,50,0")
    lab.ingest(HEADER + ",stress", *rows)
    assert lab.query_rows("SELECT state, Ms, hysteresis FROM trial") == [
        ("measured", 20, None),
        ("measured", None, None),
    ]


def test_formulas_are_computed_within_a_test_unless_a_value_is_given(tmp_path):
    lab = Lab(
        tmp_path, CAMPAIGN.replace("Af - Ms", "Af / Ms") + '[properties.price]\nformula = "10 * V + Al"'
    )
    rows = ("A,2,1,700,10,50,,", "A,,,,20,60,,", "A,,,,40,,,", "B,3,1,700,10,50,7,99", "C,4,2,700,,,,")
    lab.ingest(HEADER + ",hysteresis,price", *rows)
    assert lab.query_rows("SELECT hysteresis, price FROM trial") == [(4, 12), (7, 99), (None, 24)]


def test_operands_from_two_files_are_joined_only_under_equal_conditions(tmp_path):
    lab = Lab(tmp_path, CAMPAIGN.replace("design_at = 0", ""))
    lab.ingest("sample,Al,stress,Ms", "A,2,0,10", "B,3,0,10")
    lab.ingest("sample,stress,Af", "A,0,50", "B,100,50", name="other.csv")
    assert lab.query_rows("SELECT hysteresis FROM trial") == [(40,), (None,)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", ["high", "narrow", "tied"]),
        ('goal = "max"', 'goal = "max"\nmin = 15', ["high"]),
        ('goal = "max"', "", ["narrow", "tied"]),
        ('goal = "max"', "goal = 9", ["dominated", "narrow", "tied"]),
        ("[composition]", 'constraints = ["Al + V <= 4"]\n[composition]', ["narrow", "tied"]),
    ],
)
def test_front_contains_only_eligible_samples(tmp_path, old, new, expected):
    lab = Lab(tmp_path, CAMPAIGN.replace(old, new) if old else CAMPAIGN)
    lab.ingest(
        HEADER + ",state,Fe",
        *(
            "narrow,2.0123,1,705,10,20,,",
            "tied,2,1,700,10,20,,",
            "high,4,1,700,50,90,,",
            "dominated,3,1,700,9,60,,",
        ),
        *(
            "out of range,8,1,700,99,100,,",
            "cracked,2,2,700,99,100,failed,",
            "iron,2,1,700,99,100,,1",
            "incomplete,1,1,700,99,,,",
        ),
    )
    actual = lab.query_rows("SELECT sample FROM trial WHERE on_front ORDER BY 1")
    assert [name for (name,) in actual] == expected


LIMITED_CAMPAIGN = """
[process.anneal]
range = [1, 9]
[properties]
strength = { goal = "max" }
life = { LIMIT }
"""


@pytest.mark.parametrize(
    ("limit", "rows", "expected"),
    [
        ("min = 10", ["B,2,900,11,", "C,2,900,8,"], "A"),
        ("min = 10", ["B,2,900,9,", "C,2,900,13,"], "B"),
        ("min = 10", ["B,2,900,11,", "C,2,600,11,"], "A"),
        ("min = 10", ["B,2,900,,", "C,2,,11,"], "B"),
        ("min = 10", ["B,2,900,11,", "C,2,,,failed"], "B"),
        ("min = 10", ["B,2,900,11,", "C,2,,,failed", "D,2,,,failed"], "A"),
        ("min = 10", ["B,2,900,>100,"], "B"),
        ("min = 10", ["B,2,900,>5,"], "A"),
        ("min = 10", ["B,2,900,<100,"], "A"),
        ("min = 10", ["B,2,900,11,", "C,2,900,>2,"], "B"),
        ("max = 50", ["B,2,900,>20,"], "A"),
        ("max = 50", ["B,2,900,<40,"], "B"),
        ("max = 50", ["B,2,900,11,", "C,2,900,>100,"], "A"),
        ("min = 10", ["B,2,>900,11,"], "B"),
        ("min = 10", ["B,2,>700,11,"], "A"),
        ("min = 10", ["B,2,<900,11,"], "A"),
    ],
)
def test_front_pools_repeats_and_counts_censored_readings_conservatively(tmp_path, limit, rows, expected):
    lab = Lab(tmp_path, LIMITED_CAMPAIGN.replace("LIMIT", limit))
    lab.ingest("sample,anneal,strength,life,state", "A,1,800,20,", *rows)
    assert lab.query_rows("SELECT sample FROM trial WHERE on_front") == [(expected,)]
