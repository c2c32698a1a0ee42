"""A simulated lab for Ni-Cr-Al-Cu-Mn precision resistor wire. Its values are model output, not measurements.

Solute scattering (Nordheim's rule) saturates, and ageing adds short-range order (the K-state). The TCR falls
as resistivity rises (Mooij's correlation). The constants are plausible choices, fitted to no data.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import convert_basis
from designloop.errors import LabError
from designloop.labs.simulation import (
    SIMULATED_LABEL,
    ZERO_CELSIUS,
    compute_logistic,
    draw_keyed_noise,
    measure_with_units,
    supports_inputs,
)
from designloop.records import Array
from designloop.spec import Spec

SOLUTES = ("Cr", "Al", "Cu", "Mn")
PARAMETER_UNITS = {"age_temp": "°C", "age_time": "h"}
DEFAULT_AGEING = {"age_temp": 480.0, "age_time": 2.0}
UNITS = {"temperature": "°C", "R": "Ω", "diameter": "mm", "length": "mm"}
TEMPERATURES = np.array([-55.0, -25.0, 0.0, 25.0, 55.0, 85.0, 125.0])
REFERENCE_TEMPERATURE = 25.0
NOMINAL_DIAMETER, NOMINAL_LENGTH = 0.2, 500.0  # mm

HOST_RESISTIVITY, SATURATION_RESISTIVITY = 7.0, 170.0  # µΩ·cm
# Per at% of each of SOLUTES.
SCATTERING = np.array([7.0, 4.6, 1.2, 2.6])  # µΩ·cm
ORDERING = np.array([0.0012, 0.008, 0.002, 0.0])  # relative increase in resistivity at full order
ALPHA_SHIFT = np.array([0.0, 0.0, 3.0, -2.5])  # ppm/K
BETA_SHIFT = np.array([0.0, -0.004, 0.018, -0.035])  # ppm/K²
ZERO_ALPHA_RESISTIVITY, MOOIJ_SLOPE = 141.0, 3.0  # µΩ·cm; ppm/K per µΩ·cm
ORDER_ALPHA, PRECIPITATE_ALPHA = -28.0, 70.0  # ppm/K
BASE_BETA, ORDER_BETA = -0.09, -0.05  # ppm/K²
ACTIVATION_TEMPERATURE = 24_000.0  # K; an activation energy of 200 kJ/mol

# Standard deviations.
HEAT_COMPOSITION_SD = np.array([0.15, 0.05, 0.04, 0.05])  # wt%
HEAT_ALPHA_SD = 0.8  # ppm/K, from impurities
FURNACE_SD = 2.0  # K
GEOMETRY_SD = 0.02  # relative, between coupons
DIAMETER_READING_SD, LENGTH_READING_SD, RESISTANCE_READING_SD = 0.002, 0.001, 2e-5  # relative


def true_properties(recipes: pd.DataFrame) -> pd.DataFrame:
    """Return the noiseless `resistivity` (µΩ·cm), `alpha` (ppm/K), `beta` (ppm/K²) and `tcr_box` (ppm/K).

    `recipes` has `SOLUTES` in wt%, `age_temp` in °C and `age_time` in h. The reference temperature is 25 °C.
    """
    resistivity, alpha, beta = _compute_coefficients(*_extract_inputs(recipes))
    tcr_box = 1e6 * np.ptp(_compute_relative_resistance(alpha, beta), axis=1) / np.ptp(TEMPERATURES)
    properties = {"resistivity": resistivity, "alpha": alpha, "beta": beta, "tcr_box": tcr_box}
    return pd.DataFrame(properties, index=recipes.index)


def measure(sheet: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Return noisy readings in long format: `R` (Ω) at each `temperature` (°C), `diameter` and `length` (mm).

    Rows with one `heat` share its scatter; a row without one is a heat of its own. A `measure` column limits
    the readings: `R25` is R at 25 °C, `resistivity` adds the geometry, and other names mean the whole curve.
    """
    sheet = sheet.reset_index(drop=True)
    recipes = sheet.filter(["sample", "heat", "Ni", *SOLUTES, *PARAMETER_UNITS]).assign(notes=SIMULATED_LABEL)
    names = sheet.reindex(columns=["sample", "heat", "measure"]).astype(object)
    solutes, age_temp, age_time = _extract_inputs(sheet)
    heat_keys = pd.DataFrame(solutes).assign(heat=names["heat"].where(names["heat"].notna(), names["sample"]))
    heat_noise = draw_keyed_noise(heat_keys, seed, len(SOLUTES) + 1)
    coupon_keys = heat_keys.assign(sample=names["sample"], age_temp=age_temp, age_time=age_time)
    noise = draw_keyed_noise(coupon_keys, seed, 5 + len(TEMPERATURES))

    actual_solutes: Array = (solutes + HEAT_COMPOSITION_SD * heat_noise[:, 1:]).clip(min=0) * (solutes > 0)
    actual_age_temp: Array = age_temp + FURNACE_SD * noise[:, 0]
    resistivity, alpha, beta = _compute_coefficients(actual_solutes, actual_age_temp, age_time)
    diameter: Array = NOMINAL_DIAMETER * (1 + GEOMETRY_SD * noise[:, 1])
    length: Array = NOMINAL_LENGTH * (1 + GEOMETRY_SD * noise[:, 2])
    # 1 µΩ·cm is 1e-5 Ω·mm.
    reference_resistance: Array = 1e-5 * resistivity * length / (np.pi * diameter**2 / 4)
    resistance = _compute_relative_resistance(alpha + HEAT_ALPHA_SD * heat_noise[:, 0], beta)
    resistance *= reference_resistance[:, None] * (1 + RESISTANCE_READING_SD * noise[:, 5:])

    point_count = len(TEMPERATURES)
    readings = pd.DataFrame(
        {
            "R": resistance.round(6).ravel(),
            "diameter": (diameter * (1 + DIAMETER_READING_SD * noise[:, 3])).round(4).repeat(point_count),
            "length": (length * (1 + LENGTH_READING_SD * noise[:, 4])).round(1).repeat(point_count),
        }
    )
    requested = np.array([_select_readings(request) for request in names["measure"]], dtype=bool)
    readings = readings.where(requested.reshape(readings.shape))
    table = recipes.loc[recipes.index.repeat(point_count)].reset_index(drop=True)
    table = table.assign(temperature=np.tile(TEMPERATURES, len(sheet))).join(readings)
    return table.dropna(subset=list(readings), how="all").reset_index(drop=True)


def create_lab_function(spec: Spec, seed: int) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Return the lab for `spec`, with units in its headers; raise `LabError` if it cannot simulate `spec`."""
    has_outputs = "R" in spec.properties and "temperature" in spec.conditions
    if not (has_outputs and supports_inputs(spec, "Ni", SOLUTES, PARAMETER_UNITS)):
        raise LabError(
            f"sim:precision_resistor simulates Ni with {', '.join(SOLUTES)} in wt%, age_temp in °C and "
            "age_time in h, and reports R against temperature. Start from the example precision_resistor."
        )
    return partial(measure_with_units, measure, UNITS, seed)


def _select_readings(request: object) -> NDArray[np.bool_]:
    """Return a mask (temperatures, 3) of the R, diameter and length readings that a `measure` cell needs."""
    names = set(re.findall(r"\w+", request) if isinstance(request, str) else ()) or {"R", "resistivity"}
    at_reference = TEMPERATURES == REFERENCE_TEMPERATURE
    mask = np.outer(
        at_reference, [bool(names & {name, "resistivity"}) for name in ("R25", "diameter", "length")]
    )
    mask[:, 0] |= bool(names - {"R25", "diameter", "length", "resistivity"})
    return mask


def _extract_inputs(recipes: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Return the solutes (rows, 4) in wt%, the ageing temperature in °C and the ageing time in h."""
    ageing = recipes.reindex(columns=list(DEFAULT_AGEING)).fillna(DEFAULT_AGEING).to_numpy(float)
    return recipes.reindex(columns=SOLUTES).fillna(0).to_numpy(float), ageing[:, 0], ageing[:, 1]


def _compute_coefficients(solutes: Array, age_temp: Array, age_time: Array) -> tuple[Array, Array, Array]:
    """Return the resistivity at 25 °C in µΩ·cm, alpha in ppm/K and beta in ppm/K²."""
    alloy = np.column_stack([solutes, 100 - solutes.sum(axis=1)])
    atomic_percent = convert_basis(alloy, (*SOLUTES, "Ni"), "wt%", "at%")[:, :-1]
    scattering: Array = HOST_RESISTIVITY + (atomic_percent * (1 - atomic_percent / 100)) @ SCATTERING
    disordered: Array = SATURATION_RESISTIVITY * np.tanh(scattering / SATURATION_RESISTIVITY)

    # Avrami kinetics in the equivalent time at 480 °C. The equilibrium order vanishes around 580 °C.
    inverse_temperature_change: Array = 1 / (480 + ZERO_CELSIUS) - 1 / (age_temp + ZERO_CELSIUS)
    equivalent_time: Array = age_time * np.exp(ACTIVATION_TEMPERATURE * inverse_temperature_change)
    order: Array = -np.expm1(-((equivalent_time / 2) ** 0.6)) * compute_logistic((580 - age_temp) / 25)
    # Above about 6.5 at% Al, overageing precipitates Ni3Al, which removes solute from the matrix.
    supersaturation = compute_logistic((atomic_percent[:, 1] - 6.5) / 0.7)
    precipitates: Array = supersaturation * -np.expm1(-equivalent_time / 40)

    resistivity: Array = disordered * (1 + order * (atomic_percent @ ORDERING) - 0.06 * precipitates)
    alpha: Array = MOOIJ_SLOPE * (ZERO_ALPHA_RESISTIVITY - resistivity) + atomic_percent @ ALPHA_SHIFT
    alpha += ORDER_ALPHA * order + PRECIPITATE_ALPHA * precipitates
    return resistivity, alpha, BASE_BETA + ORDER_BETA * order + atomic_percent @ BETA_SHIFT


def _compute_relative_resistance(alpha: Array, beta: Array) -> Array:
    """Return R / R(25 °C), shape (rows, temperatures)."""
    offsets = TEMPERATURES - REFERENCE_TEMPERATURE
    return np.asarray(1 + 1e-6 * (alpha[:, None] * offsets + beta[:, None] * offsets**2))
