"""Features of process parameters and test conditions."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop import units
from designloop.priors.process import get_temperature_unit, pair_temperatures_and_times
from designloop.records import Array, Columns, Recipes
from designloop.records.scope import Scope
from designloop.spec import Parameter, Spec

# Q/RT is about 30 for ageing, tempering and recrystallisation alike, because a lab chooses the temperature
# at which the change takes hours.
REDUCED_ACTIVATION_ENERGY = 30.0
LOG_DOSE_SCALE = 8.0
MIN_TREATMENT_KELVIN = 330.0
OMITTED = -1e30
"""The value of a numeric parameter whose `when` is false."""


@dataclass(frozen=True)
class SettingEncoder:
    """Encodes a parameter or a test condition: one feature for a number, or one for each choice.

    A blank number is imputed as `default`, and a blank choice as the `frequencies` of all choices. A second
    feature, the `indicator`, marks the rows in which a number is left out or blank.
    """

    name: str
    choices: tuple[str, ...] = ()
    frequencies: tuple[float, ...] = ()
    log_shift: float | None = None
    default: float = 0.0
    indicator: Literal["left out", "blank"] | None = None

    @property
    def feature_names(self) -> list[str]:
        if self.choices:
            return [f"{self.name} = {choice}" for choice in self.choices]
        return [self.name, *([f"{self.name} is {self.indicator}"] if self.indicator else [])]

    def encode_values(self, values: NDArray[Any]) -> list[Array]:
        if self.choices:
            is_blank, pairs = pd.isna(values), zip(self.choices, self.frequencies, strict=True)
            return [np.where(is_blank, frequency, values == choice) for choice, frequency in pairs]
        is_marked = values == OMITTED if self.indicator == "left out" else np.isnan(values)
        numbers = np.where(values > OMITTED, values, self.default)
        if self.log_shift is not None:
            numbers = np.log(np.maximum(numbers, 0) + self.log_shift)
        return [numbers, *([is_marked.astype(float)] if self.indicator else [])]


def fit_setting_encoder(parameter: Parameter, values: NDArray[Any]) -> SettingEncoder:
    if parameter.choices:
        counts = Counter(value for value in values if value)
        choices = tuple(dict.fromkeys([*parameter.choices, *sorted(counts)]))
        counts = counts or Counter(choices)
        return SettingEncoder(
            parameter.name, choices, tuple(counts[each] / counts.total() for each in choices)
        )
    known = values[values > OMITTED]
    midpoint = (
        (parameter.low * parameter.high) ** 0.5 if parameter.log else (parameter.low + parameter.high) / 2
    )
    return SettingEncoder(
        parameter.name,
        log_shift=parameter.low / 2 if parameter.log else None,
        default=float(np.median(known)) if len(known) else midpoint,
        indicator="left out" if parameter.when else "blank" if 0 < len(known) < len(values) else None,
    )


@dataclass(frozen=True)
class ArrheniusDose:
    """The log of time × exp(-Q/RT) relative to the median treatment, compressed to -1..1.

    Hotter and shorter equals cooler and longer, so properties peak on a ridge across the two parameters.
    """

    temperature: str
    time: str
    median_kelvin: float
    median_time: float

    @property
    def name(self) -> str:
        return f"{self.time} at {self.temperature}"

    def compute_dose(self, spec: Spec, process: Columns) -> Array:
        kelvin = _convert_to_kelvin(spec.process[self.temperature], process)
        kelvin = np.nan_to_num(kelvin, nan=self.median_kelvin).clip(1)
        relative_time = np.nan_to_num(process[self.time] / self.median_time, nan=1).clip(1e-30)
        log_dose = REDUCED_ACTIVATION_ENERGY * (1 - self.median_kelvin / kelvin) + np.log(relative_time)
        return np.asarray(np.tanh(log_dose / LOG_DOSE_SCALE))


def find_doses(spec: Spec, process: Columns) -> tuple[ArrheniusDose, ...]:
    """Return a dose for each heat treatment that has a temperature and a time, not both fixed."""
    doses = []
    for temperature, time in pair_temperatures_and_times(spec):
        if temperature and time and not (temperature.fixed and time.fixed):
            kelvin, durations = _convert_to_kelvin(temperature, process), process[time.name]
            if (is_treated := (kelvin > MIN_TREATMENT_KELVIN) & (durations > 0)).any():
                medians = (float(np.median(column[is_treated])) for column in (kelvin, durations))
                doses.append(ArrheniusDose(temperature.name, time.name, *medians))
    return tuple(doses)


def mark_omitted_steps(spec: Spec, recipes: Recipes) -> Columns:
    """Return the process columns, with OMITTED (or None for a choice) wherever a `when` is false."""
    process, scope = dict(recipes.process), Scope(spec, recipes)
    for name, parameter in spec.process.items():
        if parameter.when:
            omitted_value = np.array(None if parameter.choices else OMITTED)
            process[name] = np.where(scope.evaluate(parameter.when) == 0, omitted_value, process[name])
    return process


def _convert_to_kelvin(parameter: Parameter, process: Columns) -> Array:
    unit = get_temperature_unit(parameter.name, parameter.unit)
    return units.convert_units(process[parameter.name], unit, "K")
