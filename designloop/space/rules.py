"""Test arbitrary recipes against a campaign's ranges and constraints."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from designloop.records import Recipes, Scope
from designloop.space.grid import Mask
from designloop.spec import Composition, Element, Parameter, Spec

# Covers the rounding error of basis and unit conversions: absolute for amounts, relative for parameters.
CONVERSION_TOLERANCE = 1e-6


def is_within_space(spec: Spec, recipes: Recipes) -> Mask:
    """Return whether each recipe satisfies the ranges, choices, element counts and constraints.

    Steps and feedstock are not checked, and a missing value violates nothing.
    """
    valid, scope = np.ones(len(recipes), dtype=bool), Scope(spec, recipes)
    if spec.composition:
        valid &= _is_valid_composition(spec.composition, recipes)
    for parameter in spec.process.values():
        valid &= _is_valid_parameter(parameter, scope)
    for constraint in spec.constraints:
        valid &= scope.evaluate(constraint) != 0
    return valid


def _is_valid_composition(composition: Composition, recipes: Recipes) -> Any:
    present = recipes.amounts > CONVERSION_TOLERANCE
    undeclared = [symbol not in composition.elements for symbol in recipes.elements]
    counts = present.sum(axis=1)
    valid = ~present[:, undeclared].any(axis=1)
    valid &= (counts >= (composition.min_elements or 0)) & (counts <= (composition.max_elements or np.inf))
    declared_amounts = recipes.get_amounts(tuple(composition.elements))
    for element, amounts in zip(composition.elements.values(), declared_amounts.T, strict=True):
        valid &= _is_in_range(element, amounts, CONVERSION_TOLERANCE)
    return valid


def _is_valid_parameter(parameter: Parameter, scope: Scope) -> Any:
    values = scope(parameter.name)
    if parameter.choices:
        choices = {choice.casefold() for choice in parameter.choices}
        valid = np.array([not isinstance(v, str) or v.casefold() in choices for v in values], dtype=bool)
    elif parameter.levels:
        is_level = np.isclose(values[:, None], parameter.levels, rtol=CONVERSION_TOLERANCE, atol=0)
        valid = is_level.any(axis=1) | np.isnan(values) | (parameter.optional & (values == 0))
    else:
        valid = _is_in_range(parameter, values, CONVERSION_TOLERANCE * abs(values)) | np.isnan(values)
    if parameter.when:
        # Labs record arbitrary values for an inactive parameter, such as 20 °C for 0 h.
        return valid | (scope.evaluate(parameter.when) == 0)
    return valid


def _is_in_range(variable: Element | Parameter, values: NDArray[Any], tolerance: Any) -> Any:
    in_range = (values >= variable.low - tolerance) & (values <= variable.high + tolerance)
    return in_range | (variable.optional & (abs(values) <= tolerance))
