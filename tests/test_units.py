import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from designloop.errors import UnitError
from designloop.units import convert_readings, convert_units, is_nonnegative_unit, parse_unit

EQUAL_QUANTITIES = [
    {
        1.5: ["µΩ·m", "μΩm", "uOhm m", "micro-ohm m", "10^-6*ohm*m", "Ω mm²/m", "UOHM.M", "µ?·m", "µO·m"],
        150: ["µΩ·cm", "µΩcm", "uohm-cm", "uOhm_cm", "×10⁻⁸ Ω m", r"$\mu\Omega$ cm"],
        1500: ["nΩm", "nOhm*m"],
        1.5e-6: ["Ohm m", "Ohm*m"],
        0.15: ["mΩ cm"],
        172.41 / 150: ["%IACS", "% IACS", "IACS %"],
        1 / 1.5: ["MS/m", "(µΩ·m)^-1"],
    },
    {
        700: ["ppm/K", "ppm/°C", "1e-6/°C", "10⁻⁶ K⁻¹", "10-6/K", "ppm per K"],
        7e-4: ["1/K", "K-1", "/℃"],
        0.07: ["%/K"],
    },
    {
        100: ["°C", "℃", "C", "degC", "deg. C", "ºC", r"$^\circ$C", "Â°C"],
        373.15: ["K", "°K"],
        212: ["°F", "degF"],
    },
    {2: ["h", "hrs", "Hours"], 120: ["min"], 7200: ["s", "sec"]},
    {
        689.4757293168: ["MPa", "Mpa", "N/mm²", "N/mm2", "MN/m2", "mpa"],
        100: ["ksi"],
        0.6894757293168: ["GPa"],
    },
    {300: ["HV", "HV0.5", "HV 10", "VHN", "kg/mm²"], 2.941995: ["GPa"]},
    {20: ["W/mK", "W/m·K", "W/(m K)", "W m-1 K-1", "W/m/K"], 0.2: ["W/cmK"]},
    {4.5: ["g/cm³", "g/cc", "g/cm$^3$", "Mg/m3"], 4500: ["kg/m3", "mg/cm3"]},
    {11: ["Ω/sq", "Ω/□", "ohms per square", "Ω·sq⁻¹"], 11000: ["mΩ/sq"]},
    {50: ["MPa√m", "MPa·m^0.5", "MPa m^(1/2)"], 0.05: ["GPa·m½"]},
    {200: ["MPa/(g/cm3)", "kNm/kg"], 2e5: ["J/kg"]},
]


@pytest.mark.parametrize("quantity", EQUAL_QUANTITIES)
def test_every_spelling_converts_to_every_other(quantity):
    measurements = [(value, unit) for value, units in quantity.items() for unit in units]
    for value, source in measurements:
        for expected, target in measurements:
            assert convert_units(value, source, target) == pytest.approx(expected, rel=1e-9), (source, target)


def test_conversion_removes_floating_point_noise():
    assert convert_units([1173.15, 298.15, 273.15], "K", "°C").tolist() == [900, 25, 0]
    assert convert_units(152.3, "µΩ·cm", "µΩ·m") == 1.523


def test_difference_converts_without_offset():
    assert convert_units(30, "K", "°C", difference=True) == 30
    assert convert_units(18, "°F", "K", difference=True) == 10


def test_resistivity_to_conductivity_scales_the_sd_and_negates_the_bound():
    values, sds, signs = convert_readings([3.4482], [0.034482], np.array([-1]), "µΩ·cm", "%IACS")
    assert (values[0], sds[0], signs[0]) == pytest.approx((50, 0.5, 1))


@pytest.mark.parametrize(
    "source, target",
    [("MPa", "µΩ·m"), ("Ω", "µΩ·m"), ("HRC", "HV"), ("at%", "wt%"), ("furlong", "m"), ("K", "1/K")],
)
def test_other_dimensions_and_unknown_units_are_rejected(source, target):
    with pytest.raises(UnitError, match=source):
        convert_units(1, source, target)


def test_milli_and_mega_prefixes_are_case_sensitive():
    assert convert_units(1, "MN", "mN") == convert_units(1, "MPa", "mPa") == 1e9
    assert parse_unit("mn/m2") is parse_unit("Ms") is None
    assert convert_units(1, "MΩ", "mΩ") == 1e9
    assert parse_unit("MOHM") == parse_unit("MΩ")


def test_blank_and_equal_unknown_units_pass_through():
    assert convert_units(3, "", "MPa") == convert_units(3, "MPa√m", "MPa √m") == 3


def test_nonnegative_units_are_recognized():
    assert all(map(is_nonnegative_unit, ["HV", "µΩ·m", "%IACS", "h", "g/cm³"]))
    assert not any(map(is_nonnegative_unit, ["°C", "K", "ppm/K", "MPa", "%", ""]))


@given(st.sampled_from(EQUAL_QUANTITIES), st.data(), st.floats(1e-3, 1e5))
def test_round_trip_preserves_the_value(quantity, data, value):
    units = st.sampled_from([unit for spellings in quantity.values() for unit in spellings])
    source, target = data.draw(units), data.draw(units)
    assert convert_units(convert_units(value, source, target), target, source) == pytest.approx(
        value, rel=1e-6
    )


@given(st.text("µΩmckK°C/·^-0123456789e() %GPa", max_size=80) | st.text())
def test_any_text_converts_or_is_rejected(text):
    try:
        assert np.isfinite(convert_units(1.0, text, "µΩ·m"))
    except UnitError as error:
        assert "µΩ·m" in str(error)
