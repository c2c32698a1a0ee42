"""The discrete values of one element or process parameter, indexed by integer positions."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from designloop.errors import SpaceError
from designloop.records import Array
from designloop.spec import Element, Parameter

MAX_VALUE_COUNT = 5000
MIN_DEFAULT_VALUE_COUNT = 200


@dataclass(frozen=True)
class ElementAxis:
    """Position k is the amount k * `step`, for k from `first` to `last`, and for k = 0 if `optional`."""

    step: float
    first: int
    last: int
    optional: bool


@dataclass(frozen=True)
class ParameterAxis:
    """Position k is `values[k]`. If `optional`, position 0 is the value 0 and the range starts at 1."""

    parameter: Parameter
    values: NDArray[Any]
    optional: bool = False

    @property
    def first(self) -> int:
        return int(self.optional)

    @property
    def last(self) -> int:
        return len(self.values) - 1

    def get_values(self, positions: Array) -> NDArray[Any]:
        """Return the values at `positions`; numbers are interpolated between integer positions."""
        if self.parameter.choices:
            return np.asarray(self.values[np.rint(positions).astype(int)])
        return np.asarray(np.interp(positions, self._positions, self.values))

    def locate_values(self, values: NDArray[Any]) -> Array:
        """Return the positions nearest to `values`; a missing or unknown value maps to the midpoint."""
        midpoint = (self.first + self.last) // 2
        if self.parameter.choices:
            indices = {choice.casefold(): index for index, choice in enumerate(self.values)}
            return np.array([indices.get(str(value).casefold(), midpoint) for value in values], dtype=float)
        positions = np.interp(values, self.values[self.first :], self._positions[self.first :])
        positions[self.optional & (values == 0)] = 0
        positions[np.isnan(values)] = midpoint
        return np.asarray(positions)

    def convert_to_positions(self, fractions: Array) -> Array:
        """Map fractions (0 to 1) of the parameter's linear or logarithmic scale to positions."""
        return np.asarray(np.interp(fractions, self._fractions, self._positions[self.first :]))

    def convert_to_fractions(self, positions: Array) -> Array:
        return np.asarray(np.interp(positions, self._positions[self.first :], self._fractions))

    @cached_property
    def _positions(self) -> Array:
        return np.arange(len(self.values), dtype=float)

    @cached_property
    def _fractions(self) -> Array:
        is_enumerated = self.parameter.choices or self.parameter.levels
        scale = (self._positions if is_enumerated else self.values)[self.first :]
        scale = np.log(scale) if self.parameter.log and not is_enumerated else scale
        normalized = (scale - scale[0]) / ((scale[-1] - scale[0]) or 1)
        # Half a cell of padding gives the endpoints the same probability as interior values.
        return np.asarray((normalized * (len(scale) - 1) + 0.5) / len(scale))


def build_element_axis(element: Element) -> ElementAxis:
    if element.low == element.high > 0:
        return ElementAxis(element.low, 1, 1, element.optional)
    first, last = _find_multiples(element.low, element.high, element.step)
    if first > last:
        raise SpaceError(
            f"No multiple of the weighing step ({element.step:g}) lies in the range of {element.symbol} "
            f"({element.low:g} to {element.high:g}). Set a smaller step for {element.symbol}."
        )
    return ElementAxis(element.step, first, last, element.optional)


def build_parameter_axis(parameter: Parameter) -> ParameterAxis:
    if parameter.choices:
        return ParameterAxis(parameter, np.array(parameter.choices, dtype=object))
    if parameter.levels or parameter.low == parameter.high:
        values = np.array(parameter.levels or [parameter.low], dtype=float)
    elif parameter.step:
        values = _list_stepped_values(parameter, parameter.step)
    else:
        values = _list_default_values(parameter)
    if parameter.optional and values[0] == 0 and len(values) > 1:
        values = values[1:]
    if parameter.optional and 0 not in values:
        return ParameterAxis(parameter, np.append(0.0, values), optional=True)
    return ParameterAxis(parameter, values)


def _list_stepped_values(parameter: Parameter, step: float) -> Array:
    """Return multiples of `step`, or low + k * step if that sequence ends on high (1, 3, ..., 9)."""
    low, high = parameter.low, parameter.high
    first, last = _find_multiples(low, high, step)
    step_count = (_to_decimal(high) - _to_decimal(low)) / _to_decimal(step)
    origin = 0.0
    if first > last or step_count == int(step_count):
        origin, first, last = low, 0, int(step_count)
    if last - first < MAX_VALUE_COUNT:
        return _compute_decimal_sequence(origin, step, range(first, last + 1))
    targets = (
        np.geomspace(low, high, MAX_VALUE_COUNT) if parameter.log else np.linspace(low, high, MAX_VALUE_COUNT)
    )
    multiples = {min(max(round((target - origin) / step), first), last) for target in targets.tolist()}
    return _compute_decimal_sequence(origin, step, sorted(multiples))


def _list_default_values(parameter: Parameter) -> Array:
    """Return both endpoints and the values between them that have few significant digits."""
    low, high = parameter.low, parameter.high
    if parameter.log and high > 10 * low:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        values = np.array(
            [float(f"{digits}e{decade - 1}") for decade in decades for digits in range(10, 100)]
        )
    else:
        step = float(f"1e{math.floor(math.log10((high - low) / MIN_DEFAULT_VALUE_COUNT))}")
        first, last = _find_multiples(low, high, step)
        values = _compute_decimal_sequence(0.0, step, range(first, last + 1))
    interior = values[(values > low) & (values < high)]
    return np.array([low, *interior.tolist(), high]) + 0.0


def _compute_decimal_sequence(origin: float, step: float, multiples: range | list[int]) -> Array:
    """Return origin + k * step in decimal arithmetic, so that values print exactly at any magnitude."""
    decimal_origin, decimal_step = _to_decimal(origin), _to_decimal(step)
    return np.array([float(decimal_origin + multiple * decimal_step) for multiple in multiples])


def _find_multiples(low: float, high: float, step: float) -> tuple[int, int]:
    """Return the smallest and largest integer k with low <= k * step <= high."""
    decimal_step = _to_decimal(step)
    return math.ceil(_to_decimal(low) / decimal_step), math.floor(_to_decimal(high) / decimal_step)


def _to_decimal(number: float) -> Decimal:
    return Decimal(str(number))
