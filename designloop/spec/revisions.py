"""Validation of a campaign file against its previous revision."""

from designloop.errors import CampaignFileError
from designloop.spec.model import Spec
from designloop.units import is_convertible, is_same_unit


def check_revision(previous: Spec, revised: Spec) -> None:
    """Raise `CampaignFileError` if an edit of a condition's unit would move a curve's fit range."""
    for name, property_spec in revised.properties.items():
        fit = property_spec.curve
        previous_fit = previous.properties[name].curve if name in previous.properties else None
        if fit is None or previous_fit is None or fit.condition != previous_fit.condition:
            continue
        previous_unit, unit = (spec.conditions[fit.condition].unit for spec in (previous, revised))
        if is_same_unit(previous_unit, unit) or not is_convertible(previous_unit, unit):
            continue
        has_explicit_units = "[" in str(property_spec.formula)
        if (fit.low, fit.high) == (previous_fit.low, previous_fit.high) and not has_explicit_units:
            raise CampaignFileError(
                f"campaigns/{revised.name}.toml, properties.{name}.formula: the unit of {fit.condition} "
                f'changed from {previous_unit} to {unit}, which would move "{property_spec.formula}". '
                f"Convert its numbers, or give each its unit, as in {fit.low:g} [{previous_unit}]."
            )
