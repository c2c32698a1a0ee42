"""The implicit `resistance` property, in Ω as a PPMS exports it.

Specimen geometry cancels in a TCR, so a campaign that fits a TCR to a resistivity also accepts resistance
curves without declaring them. Parsing and storage see the added property; snapshots do not.
"""

from dataclasses import replace

from designloop.spec import Property, Spec
from designloop.units import is_convertible

RESISTANCE = "resistance"


class UndeclaredProperty(Property):
    """A property that is not in the campaign file."""


def find_tcr_properties(spec: Spec) -> list[Property]:
    """Return the properties that are a temperature coefficient of a resistivity."""
    return [
        property_spec
        for property_spec in spec.properties.values()
        if (fit := property_spec.curve)
        and fit.function.startswith("tcr")
        and is_convertible(spec.properties[fit.property].unit, "Ω·m")
    ]


def add_resistance_property(spec: Spec) -> Spec:
    fits = [property_spec.curve for property_spec in find_tcr_properties(spec) if property_spec.curve]
    if not fits or RESISTANCE in map(str.casefold, (*spec.properties, *spec.process, *spec.conditions)):
        return spec
    resistance = UndeclaredProperty(RESISTANCE, "Ω", conditions=spec.properties[fits[0].property].conditions)
    return replace(spec, properties=spec.properties | {RESISTANCE: resistance})


def drop_undeclared_properties(spec: Spec) -> Spec:
    declared = {name: p for name, p in spec.properties.items() if not isinstance(p, UndeclaredProperty)}
    return replace(spec, properties=declared)
