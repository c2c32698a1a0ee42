"""A simulated lab for titanium heater wire. Its values are model output, not measurements.

Phonon, solute and dislocation scattering add (Matthiessen's rule), and the sum saturates.
`tests/benchmarks/calibrate_lab.py` fits `ScatteringParameters` to the titanium study.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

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

UNITS = {"temperature": "°C", "rho": "µΩ·m", "resistivity": "µΩ·m", "tcr": "ppm/K"}
TEMPERATURES = np.linspace(25, 300, 29).round(1)
FACTORIAL_MAXIMA = {"Al": 5.13, "Zr": 6.63, "Mo": 1.75, "V": 3.0, "Sn": 2.5, "Nb": 13.25}
FACTORIAL_FIXED = {"Si": 0.08, "Mn": 1.4}
FACTORIAL_ANNEAL = 750.0
SOLUTES = (*FACTORIAL_MAXIMA, *FACTORIAL_FIXED)

DEBYE_TEMPERATURE = 420.0
SATURATION_RESISTIVITY = 3.2  # µΩ·m
PURE_TRANSUS = 882.0
TRANSUS_SHIFT = np.array([20.0, -2.0, -9.5, -12.0, -1.0, -6.0, 0.0, -16.0])  # K per wt%
RECRYSTALLISATION_TEMPERATURE = 650.0
COLD_WORK_RESISTIVITY = 0.02  # µΩ·m, as drawn
COLD_WORK_SLOPE_REDUCTION = 0.12
BETA_SLOPE_REDUCTION = 0.25

SECTION_NOISE = 0.01
PHONON_NOISE = 0.01
READING_NOISE = 0.002


@dataclass(frozen=True)
class ScatteringParameters:
    """The host's phonon resistivity at 25 °C in µΩ·m, and coefficients per at% of each of `SOLUTES`."""

    phonon: float = 0.619
    scattering: tuple[float, ...] = (0.086, 0.0813, 0.0285, 0.0151, 0.0489, 0.0075, 0.0981, 0.0286)
    slope_reduction: tuple[float, ...] = (0.0593, 0.0144, 0.009, 0.0475, 0.0097, 0.0013, 0.0, 0.0)
    ordering: tuple[float, ...] = (0.0161, 0.0593, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


CALIBRATED = ScatteringParameters()


def factorial() -> pd.DataFrame:
    """Return the study's 729 recipes in wt%: six elements at three levels each, with one anneal."""
    levels = itertools.product(*([0.0, high / 2, high] for high in FACTORIAL_MAXIMA.values()))
    solutes = pd.DataFrame(levels, columns=list(FACTORIAL_MAXIMA)).assign(**FACTORIAL_FIXED)
    return solutes.assign(Ti=(100 - solutes.sum(axis=1)).round(3), anneal=FACTORIAL_ANNEAL)


def true_properties(recipes: pd.DataFrame, parameters: ScatteringParameters = CALIBRATED) -> pd.DataFrame:
    """Return the noiseless `resistivity` (µΩ·m) and `tcr` (ppm/K) for recipes in wt%."""
    return _fit_lines(_compute_curves(recipes, parameters, np.ones(len(recipes))), recipes.index)


def measure(sheet: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Return noisy curves in long format: 29 rows per sample, with `temperature` (°C) and `rho` (µΩ·m)."""
    table = (
        _label_recipes(sheet).iloc[np.repeat(np.arange(len(sheet)), len(TEMPERATURES))].reset_index(drop=True)
    )
    return table.assign(
        temperature=np.tile(TEMPERATURES, len(sheet)), rho=_simulate_curves(sheet, seed).ravel()
    )


def measure_fitted(sheet: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Return the `resistivity` and `tcr` of a linear fit to each curve of `measure`."""
    return _label_recipes(sheet).join(_fit_lines(_simulate_curves(sheet, seed), sheet.index))


def _label_recipes(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.filter(["sample", "Ti", *SOLUTES, "anneal"]).assign(notes=SIMULATED_LABEL)


def _simulate_curves(sheet: pd.DataFrame, seed: int) -> Array:
    noise = draw_keyed_noise(_label_recipes(sheet), seed, len(TEMPERATURES) + 2)
    curves = _compute_curves(sheet, CALIBRATED, 1 + PHONON_NOISE * noise[:, 0])
    curves *= 1 + SECTION_NOISE * noise[:, 1:2] + READING_NOISE * noise[:, 2:]
    return curves.round(5)


def _compute_curves(recipes: pd.DataFrame, parameters: ScatteringParameters, phonon_scale: Array) -> Array:
    """Return the resistivity in µΩ·m, shape (rows, temperatures)."""
    weight_percent = recipes.reindex(columns=SOLUTES).fillna(0).to_numpy(float)
    alloy = np.column_stack([weight_percent, 100 - weight_percent.sum(axis=1)])
    atomic_percent = convert_basis(alloy, (*SOLUTES, "Ti"), "wt%", "at%")[:, :-1]
    anneal = recipes.reindex(columns=["anneal"]).fillna(FACTORIAL_ANNEAL).to_numpy(float)[:, 0]
    cold_work = compute_logistic((RECRYSTALLISATION_TEMPERATURE - anneal) / 30)
    beta = compute_logistic((anneal - PURE_TRANSUS - weight_percent @ TRANSUS_SHIFT) / 35)

    # Nordheim's rule, reduced by short-range order at high solute concentrations.
    disorder = atomic_percent * (1 - atomic_percent / 100) / (1 + atomic_percent * parameters.ordering)
    residual = disorder @ parameters.scattering + COLD_WORK_RESISTIVITY * cold_work
    # Solutes, dislocations and retained beta reduce the temperature slope.
    slope_factor = phonon_scale * np.maximum(1 - disorder @ parameters.slope_reduction, 0)
    slope_factor *= (1 - COLD_WORK_SLOPE_REDUCTION * cold_work) * (1 - BETA_SLOPE_REDUCTION * beta)
    phonon_increase = _compute_bloch_gruneisen(TEMPERATURES) / _compute_bloch_gruneisen(TEMPERATURES[:1]) - 1
    unsaturated = residual[:, None] + parameters.phonon * (1 + slope_factor[:, None] * phonon_increase)
    return np.asarray(SATURATION_RESISTIVITY * np.tanh(unsaturated / SATURATION_RESISTIVITY))


def _compute_bloch_gruneisen(celsius: Array) -> Array:
    reduced = (celsius + ZERO_CELSIUS) / DEBYE_TEMPERATURE
    x = np.linspace(1e-3, 1 / reduced, 64)
    integrand = x**5 / (np.expm1(x) * -np.expm1(-x))
    return np.asarray(reduced**5 * np.trapezoid(integrand, x, axis=0))


def _fit_lines(curves: Array, index: pd.Index) -> pd.DataFrame:
    slope, intercept = np.polyfit(TEMPERATURES - 25, curves.T, 1)
    return pd.DataFrame({"resistivity": intercept, "tcr": 1e6 * slope / intercept}, index=index)


def create_lab_function(spec: Spec, seed: int) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Return the lab for `spec`, with units in its headers; raise `LabError` if it cannot simulate `spec`."""
    has_curves = "rho" in spec.properties and "temperature" in spec.conditions
    has_outputs = has_curves or {"resistivity", "tcr"} <= spec.properties.keys()
    if not (has_outputs and supports_inputs(spec, "Ti", SOLUTES, {"anneal": "°C"})):
        raise LabError(
            f"sim:ti_heater simulates Ti with {', '.join(SOLUTES)} in wt% and an anneal in °C, and reports "
            "rho against temperature, or resistivity and tcr. Start from the example ti_heater."
        )
    return partial(measure_with_units, measure if has_curves else measure_fitted, UNITS, seed)
