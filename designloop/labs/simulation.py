"""Functions common to the simulated labs."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from designloop.records import Array
from designloop.spec import Spec
from designloop.units import is_same_unit

SIMULATED_LABEL = "simulated"
ZERO_CELSIUS = 273.15


def draw_keyed_noise(keys: pd.DataFrame, seed: int, count: int) -> Array:
    """Return standard normal draws (rows, count) that depend only on `seed` and on each row of `keys`.

    A sample therefore gets the same readings alone or in a batch, and after a restart.
    """
    lines = keys.to_csv(index=False, header=False, float_format="%.6g").splitlines()
    generators = (np.random.default_rng([seed, zlib.crc32(line.encode())]) for line in lines)
    return np.array([generator.standard_normal(count) for generator in generators]).reshape(-1, count)


def compute_logistic(values: Array) -> Array:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def supports_inputs(
    spec: Spec, host: str, solutes: Sequence[str], parameter_units: Mapping[str, str]
) -> bool:
    """Return whether `spec` has only these elements, in wt%, and these numeric parameters."""
    has_elements = spec.basis == "wt%" and host in spec.elements and set(spec.elements) <= {host, *solutes}
    return has_elements and all(
        name in parameter_units
        and not parameter.choices
        and (not parameter.unit or is_same_unit(parameter.unit, parameter_units[name]))
        for name, parameter in spec.process.items()
    )


def measure_with_units(
    measure: Callable[[pd.DataFrame, int], pd.DataFrame],
    units: Mapping[str, str],
    seed: int,
    sheet: pd.DataFrame,
) -> pd.DataFrame:
    """Return `measure(sheet, seed)` with units in its headers, so that ingest converts the readings."""
    return measure(sheet, seed).rename(columns={name: f"{name} ({unit})" for name, unit in units.items()})
