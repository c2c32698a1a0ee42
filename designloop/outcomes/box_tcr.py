"""The box TCR as a formula of α and β, for prediction.

It has a sharp minimum where α changes sign, which a smooth surrogate misses; α and β themselves are smooth.
"""

from dataclasses import replace

from designloop.spec import Property, Spec
from designloop.spec.conversions import get_curve_unit
from designloop.spec.expression import CurveFit, Expression, parse_expression
from designloop.units import convert_units


def expand_box_tcr(spec: Spec) -> Spec:
    """Return `spec` with each `tcr_box` computed from the `tcr_alpha` and `tcr_beta` of the same range.

    A property is unchanged if either coefficient is not modelled, or if it states its own model or priors.
    """
    properties = dict(spec.properties)
    for name, box in spec.properties.items():
        if not (box.curve and box.curve.function == "tcr_box") or _has_model_settings(box):
            continue
        alpha = _find_coefficient(spec, replace(box.curve, function="tcr_alpha"))
        beta = _find_coefficient(spec, replace(box.curve, function="tcr_beta"))
        if alpha and beta:
            properties[name] = replace(box, formula=_build_formula(spec, box, alpha, beta), kind="none")
    return spec if properties == spec.properties else replace(spec, properties=properties)


def _has_model_settings(box: Property) -> bool:
    return box.model != "auto" or bool(box.prior_mean or box.increases_with or box.decreases_with)


def _find_coefficient(spec: Spec, fit: CurveFit) -> Property | None:
    return next((p for p in spec.properties.values() if p.curve == fit and p.model != "none"), None)


def _get_unit_scale(spec: Spec, fitted: Property) -> float:
    """Return the factor from a fitted property's unit to that of its curve function."""
    assert fitted.curve is not None
    return float(convert_units(1.0, fitted.unit, get_curve_unit(spec, fitted.curve))) if fitted.unit else 1.0


def _build_formula(spec: Spec, box: Property, alpha: Property, beta: Property) -> Expression:
    """Return the range of α x + β x², whose extremes are at the ends or the vertex, over the width."""
    assert box.curve is not None
    low, high = box.curve.low - box.curve.reference, box.curve.high - box.curve.reference
    scale = _get_unit_scale(spec, box) * (high - low)
    linear, quadratic = (f"({_get_unit_scale(spec, p) / scale!r} * `{p.name}`)" for p in (alpha, beta))
    # The small term keeps the vertex defined where β is exactly 0.
    vertex = f"min(max(-{linear} * {quadratic} / (2 * {quadratic}^2 + 1e-300), {low!r}), {high!r})"
    values = ", ".join(f"{linear} * ({x}) + {quadratic} * ({x})^2" for x in (repr(low), repr(high), vertex))
    return parse_expression(f"max({values}) - min({values})")
