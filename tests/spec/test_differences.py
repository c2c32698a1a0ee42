import pytest

from designloop.spec import parse_spec
from designloop.spec.differences import is_difference

SPEC = parse_spec(
    """
    [process]
    carburise_temp = { range = [800, 950] }
    diffusion_temp = { range = [800, 950] }
    superheat = { range = [50, 200] }
    [properties]
    Ms = {}
    Af = {}
    delta_solvus = {}
    dTx = {}
    freezing_range = {}
    H = {}
    DTA_onset = {}
    dtg_peak = {}
    melting_range_start = {}
    MeltingRange = {}
    peak_width = {}
    overheating = { difference = true }
    gap_temp = { difference = false }
    undercooling = { formula = "1450 - Ms" }
    lag = { formula = "abs(Af - Ms)" }
    half_lag = { formula = "lag / 2" }
    window_centre = { formula = "(Af + Ms) / 2" }
    margin = { formula = "Ms - 20" }
    [columns]
    H = "Thermal hysteresis"
    """,
    "trial",
)


@pytest.mark.parametrize(
    "name",
    [
        *("superheat", "dTx", "freezing_range", "MeltingRange", "peak_width", "H"),
        *("lag", "half_lag", "overheating", "undercooling"),
    ],
)
def test_field_is_a_temperature_difference(name):
    assert is_difference(SPEC, name)


@pytest.mark.parametrize(
    "name",
    [
        *("carburise_temp", "diffusion_temp", "Ms", "delta_solvus", "window_centre", "margin"),
        *("DTA_onset", "dtg_peak", "melting_range_start", "gap_temp"),
    ],
)
def test_field_is_an_absolute_temperature(name):
    assert not is_difference(SPEC, name)
