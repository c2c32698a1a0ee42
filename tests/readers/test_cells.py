import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from designloop.errors import DataError
from designloop.readers.cells import parse_quantity

NAN = math.nan


@pytest.mark.parametrize(
    "text, value, sd, sign, unit",
    [
        ("−12,5", -12.5, NAN, 0, ""),
        ("1.234.567,5", 1234567.5, NAN, 0, ""),
        ("1'234.5", 1234.5, NAN, 0, ""),
        ("1,2E-03", 0.0012, NAN, 0, ""),
        ("1.2×10⁻³", 0.0012, NAN, 0, ""),
        ("1.2 x 10^3 MPa", 1200, NAN, 0, "MPa"),
        ("１２", 12, NAN, 0, ""),
        ("~300", 300, NAN, 0, ""),
        ("12±3", 12, 3, 0, ""),
        ("12 +/- 0,5 HV", 12, 0.5, 0, "HV"),
        ("12% ± 1%", 12, 1, 0, "%"),
        ("<40 ppm", 40, NAN, -1, "ppm"),
        ("≥ 300", 300, NAN, 1, ""),
        ("150-400ppm", 275, NAN, 0, "ppm"),
        ("1:30:00", 1.5, NAN, 0, "h"),
        ("36:00:00", 36, NAN, 0, "h"),
        ("2 h 15 min", 2.25, NAN, 0, "h"),
        ("n/a", NAN, NAN, 0, ""),
        ("N.D.", NAN, NAN, 0, ""),
    ],
)
def test_parses_number_notations(text, value, sd, sign, unit):
    quantity = parse_quantity(text)
    assert quantity[:3] == pytest.approx((value, sd, sign), nan_ok=True)
    assert quantity.unit == unit


@pytest.mark.parametrize(
    "text",
    ["1.2.3", "1,23.4", "12 34", "1_000", "12*", "12²", "12(3)", "12±-3", "2024-03-01", "1e999", "9" * 200],
)
def test_rejects_text_that_is_not_one_number(text):
    with pytest.raises(DataError, match="not a number"):
        parse_quantity(text)


@given(st.floats(-1e12, 1e12), st.floats(0, 1e3), st.sampled_from(".,"), st.sampled_from(["±", " +/- "]))
def test_value_and_sd_round_trip(value, sd, mark, separator):
    assert parse_quantity(f"{value}{separator}{sd}".replace(".", mark))[:2] == (value, sd)


@given(st.integers(0, 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_round_trip(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_quantity(text).value == cents / 100


@given(st.text("0123456789.,-+eE±<> %x×^'") | st.text())
def test_arbitrary_text_is_finite_blank_or_rejected(text):
    try:
        quantity = parse_quantity(text)
    except DataError:
        return
    assert math.isfinite(quantity.value) == any(character.isnumeric() for character in text)
