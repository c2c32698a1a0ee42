"""Which properties a measurement yields, and which to request so that no other priced one is incurred."""

from collections.abc import Collection

from designloop.spec import Spec
from designloop.spec.expression import CurveFit


def find_yielded_properties(spec: Spec, measured: Collection[str]) -> set[str]:
    """Return the properties that have a value, and so are charged, once `measured` have one.

    A curve yields all of its fits. A fit yields its curve, and the fits over any part of its range.
    """
    curves = [curve for name in measured if (curve := spec.properties[name].curve)]
    yielded = {*measured, *(curve.property for curve in curves)}
    for name, candidate in spec.properties.items():
        if (fit := candidate.curve) and (
            fit.property in measured or any(_covers_range(c, fit) for c in curves)
        ):
            yielded.add(name)
    return yielded | {p.name for p in spec.computed if yielded.issuperset(spec.get_operands(p.name))}


def select_measurements(spec: Spec, deferred: Collection[str] = ()) -> tuple[str, ...]:
    """Return the properties to request of a new sample; their costs sum to what it will be charged.

    These are the operands of each goal and limit that does not incur a `deferred` cost, every free
    measurement that incurs no further cost, and the priced properties that all of these yield.
    """
    priced = {name for name, candidate in spec.properties.items() if candidate.cost}
    selected: set[str] = set()
    for name in [scored.name for scored in spec.scored_properties] or spec.properties:
        if find_yielded_properties(spec, spec.get_operands(name)).isdisjoint(deferred):
            selected.update(spec.get_operands(name))
    charged = find_yielded_properties(spec, selected) & priced
    for name, candidate in spec.properties.items():
        if not candidate.computed and find_yielded_properties(spec, {*selected, name}) & priced == charged:
            selected.add(name)
    return tuple(name for name in spec.properties if name in selected or name in charged)


def find_scored_dependents(spec: Spec, name: str) -> list[str]:
    """Return the goals and limits that the property `name` yields, or that are derived from it."""
    yielded, dependents = find_yielded_properties(spec, [name]), []
    for scored in spec.scored_properties:
        operands = spec.get_operands(scored.name)
        curves = [curve.property for operand in operands if (curve := spec.properties[operand].curve)]
        if scored.name in yielded or name in (*operands, *curves):
            dependents.append(scored.name)
    return dependents


def _covers_range(measured: CurveFit, fit: CurveFit) -> bool:
    return measured.property == fit.property and measured.low <= fit.low and fit.high <= measured.high
