import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from designloop.display.numbers import (
    format_censored,
    format_error,
    format_estimate,
    format_interval,
    format_numbers,
    format_percent,
)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([88.37, 5.1, 0], ["88.37", "5.10", "0.00"]),
        ([99.995, 0.005], ["99.995", "0.005"]),
        ([99.999999], ["99.999999"]),
        ([1.7000000000000002], ["1.7"]),
        ([600.0, 92020.0], ["600", "92020"]),
        ([1234.5678912, 0.012345678912], ["1235", "0.012"]),
        ([2.5e-9, math.nan, -0.0], ["2.5e-09", "", "0"]),
    ],
)
def test_entered_values_keep_all_digits_and_computed_values_are_rounded(column, expected):
    assert format_numbers(column) == expected


@given(st.lists(st.floats(-1e20, 1e20, allow_subnormal=False), min_size=1, max_size=6))
def test_rounding_error_is_bounded(column):
    assert [float(text) for text in format_numbers(column)] == pytest.approx(column, rel=0.051, abs=0)


def test_interval_precision_follows_its_width():
    assert format_interval(812.345, 701.2, 930.9) == "812 (701 to 931)"
    assert format_interval(1.23456, 1.2212, 1.2481) == "1.235 (1.221 to 1.248)"
    assert format_interval(12.5, 12.5, 12.5) == "12.5"
    assert format_interval(math.nan, math.nan, math.nan) == ""


def test_percent_near_zero_or_one_is_a_bound():
    assert [format_percent(share) for share in (0, 0.002, 0.5, 0.998, 1)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]


def test_small_magnitudes_use_scientific_notation():
    assert format_interval(7.053e-9, 5.814e-9, 8.557e-9) == "7.1e-09 (5.8e-09 to 8.6e-09)"
    assert format_interval(7.053e-9, 7.041e-9, 7.066e-9) == "7.053e-09 (7.041e-09 to 7.066e-09)"
    assert format_interval(3.2, 1e-9, 9.5) == "3.2 (0.0 to 9.5)"
    assert list(map(format_error, (8.66e-9, 0.3194, 102.4, 0))) == ["8.7e-09", "0.32", "102", "0"]


def test_censored_values_are_formatted_as_bounds():
    assert format_censored([300, 12, 5, math.nan], [1, 0, -1, 0]) == [">300", "12", "<5", ""]
    assert format_estimate(300, 300, math.inf) == ">300"
    assert format_estimate(0.1, -math.inf, 0.1) == "<0.1"
    assert format_estimate(5.193, 0, 10.42) == "5.2 (0.0 to 10.4)"
    assert format_estimate(12.34, math.nan, math.nan) == "12.34"
