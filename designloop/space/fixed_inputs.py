"""Fix inputs of a campaign for one batch, as `propose --set NAME=VALUE` does."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from designloop.errors import SpaceError, UnitError, suggest_name
from designloop.spec import Element, Parameter, Spec
from designloop.units import convert_units

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.,].*)?")


def fix_inputs(spec: Spec, fixed: Mapping[str, object] | None) -> Spec:
    """Return `spec` with each named element, process parameter or test condition set to one value.

    A value is a number in the input's unit, text such as "450" or "723 K", or a choice. It must lie in the
    declared range, but need not be a multiple of the step. `Spec.text` is unchanged.
    """
    for name, value in (fixed or {}).items():
        try:
            spec = _fix_input(spec, name, value)
        except (ValueError, UnitError) as error:
            raise SpaceError(f"Cannot set {name}={value}: {error}") from None
    return spec


def _fix_input(spec: Spec, name: str, value: object) -> Spec:
    if parameter := spec.process.get(name):
        # A conditional parameter has the value only in recipes that satisfy its `when`.
        constraints = (*spec.constraints, parameter.when) if parameter.when else spec.constraints
        process = spec.process | {name: _fix_parameter(parameter, value)}
        return replace(spec, process=process, constraints=constraints)
    if condition := spec.conditions.get(name):
        choices = condition.choices
        design_at = _parse_choice(value, choices) if choices else _parse_number(value, condition.unit)
        return replace(spec, conditions=spec.conditions | {name: replace(condition, design_at=design_at)})
    if spec.composition and (element := spec.composition.elements.get(name)):
        text = re.sub(rf"\s*({spec.basis[:2]}\.?\s*)?%$", "", str(value).strip())
        amount = _parse_number(text, "", expected=f"a number in {spec.basis}")
        _check_range(element, amount)
        fixed_element = replace(element, low=amount, high=amount, optional=False)
        elements = spec.composition.elements | {name: fixed_element}
        return replace(spec, composition=replace(spec.composition, elements=elements))
    suggestion = suggest_name(name, [*spec.elements, *spec.process, *spec.conditions])
    raise ValueError(f'"{name}" is not an element, process parameter or test condition. {suggestion}')


def _fix_parameter(parameter: Parameter, value: object) -> Parameter:
    if parameter.choices:
        return replace(parameter, choices=(_parse_choice(value, parameter.choices),))
    number = _parse_number(value, parameter.unit)
    levels = (0.0, *parameter.levels) if parameter.optional else parameter.levels
    if parameter.levels and number not in levels:
        raise ValueError(f"expected one of {', '.join(f'{level:g}' for level in levels)}.")
    _check_range(parameter, number)
    return replace(parameter, low=number, high=number, step=None, levels=(), log=False, optional=False)


def _parse_choice(value: object, choices: tuple[str, ...]) -> str:
    text = str(value).strip()
    for choice in choices:
        if choice.casefold() == text.casefold():
            return choice
    raise ValueError(f'"{text}" is not a declared choice. {suggest_name(text, choices)}')


def _parse_number(value: object, unit: str, expected: str = "a number with a decimal point") -> float:
    match = _QUANTITY.fullmatch(str(value).strip().replace("−", "-"))
    if not match or not math.isfinite(number := float(match[1])) or (match[2] and not unit):
        raise ValueError(f"expected {expected}{f', in {unit}' if unit else ''}.")
    return float(f"{float(convert_units(number, match[2], unit)):.12g}") if match[2] else number


def _check_range(variable: Element | Parameter, value: float) -> None:
    if not (variable.low <= value <= variable.high or (variable.optional and value == 0)):
        raise ValueError(
            f"{value:g} is outside the range {variable.low:g} to {variable.high:g}. "
            "Choose a value in the range, or widen it in the campaign file."
        )
