"""The basis of compositions that state none, checked against the campaign's element ranges."""

from collections.abc import Sequence

import numpy as np

from designloop.chemistry.elements import Basis, convert_basis
from designloop.errors import BasisRequiredError
from designloop.records import Array
from designloop.spec import Spec

RANGE_SLACK = 0.5
"""Percentage points by which an amount may leave its range and still fit."""


def get_other_basis(basis: Basis) -> Basis:
    return "at%" if basis == "wt%" else "wt%"


def choose_formula_basis(
    spec: Spec, elements: Sequence[str], amounts: Array, customary: Basis, example: str
) -> Basis:
    """Choose the basis of formulas in one notation; `amounts` is (formulas, elements) as written.

    Where the notation's `customary` basis is not the campaign's, the ranges must decide.
    """
    if customary == spec.basis:
        check_campaign_basis(spec, elements, amounts)
        return customary
    customary_fits, campaign_fits = (
        np.mean(_measure_violations(spec, elements, amounts, basis).max(axis=1) <= RANGE_SLACK) > 0.5
        for basis in (customary, spec.basis)
    )
    # Subscripts denote atoms by definition; dashes denote weight only by custom.
    if (customary_fits and not campaign_fits) or (
        customary == "at%" and (customary_fits or not campaign_fits)
    ):
        return customary
    if customary == "wt%" and campaign_fits and not customary_fits:
        return spec.basis
    raise BasisRequiredError(
        f'Formulas such as "{example}" are customarily in {customary}, '
        f"but the campaign is in {spec.basis} and "
        f"its ranges do not confirm that. Pass --basis wt% or --basis at%, "
        f'or write "{example} ({customary})".'
    )


def check_campaign_basis(spec: Spec, elements: Sequence[str], amounts: Array) -> None:
    """Reject whole compositions that all miss a range on the campaign's basis, and all fit on the other."""
    declared = spec.composition.elements if spec.composition else {}
    # A range that starts at 0 is too wide to tell the bases apart.
    narrow = [
        index for index, symbol in enumerate(elements) if symbol in declared and declared[symbol].low > 0
    ]
    if not narrow or not len(amounts):
        return
    violations = _measure_violations(spec, elements, amounts, spec.basis)[:, narrow]
    if violations.max(axis=1).min() <= 2 * RANGE_SLACK:
        return
    other_basis = get_other_basis(spec.basis)
    index = narrow[int(violations[0].argmax())]
    element = declared[elements[index]]
    is_systematic = (amounts != amounts[0]).any() or violations[0].max() > element.high - element.low
    if is_systematic and _measure_violations(spec, elements, amounts, other_basis).max() <= RANGE_SLACK:
        raise BasisRequiredError(
            f"No header states the basis. As {spec.basis}, "
            f"{element.symbol} = {amounts[0, index]:g} is outside "
            f"[{element.low:g}, {element.high:g}], while as {other_basis} every row is within the ranges. "
            "Pass --basis wt% or --basis at%."
        )


def _measure_violations(spec: Spec, elements: Sequence[str], amounts: Array, basis: Basis) -> Array:
    """Return how far each amount, read on `basis`, lies outside its range; shape (rows, elements)."""
    converted = convert_basis(amounts, elements, basis, spec.basis)
    violations = np.zeros(converted.shape)
    for index, symbol in enumerate(elements):
        if spec.composition and (element := spec.composition.elements.get(symbol)):
            column = converted[:, index]
            distance = np.maximum(element.low - column, column - element.high).clip(min=0)
            violations[:, index] = np.where(element.optional & (column == 0), 0, distance)
    return violations
