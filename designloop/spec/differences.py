"""Whether a field in °C or K is a temperature or a temperature difference, which converts without offset."""

import re

from designloop.spec.model import Spec

_WORD_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_DIFFERENCE_NAME = re.compile(
    r"""
    hyster | (?:delta|Δ|∆) (?!.*(?:solvus|transus|phase|ferrite))
    # dT and dTx, but not the techniques DTA and DTG.
    | (?<![a-z]) (?:diff|difference|minus|shift|width|change|increase|decrease|spread|amplitude|depression
                    |d_?t(?![ag])[a-z]?|(?-i:dT[ag])) (?![a-z])
    # melting_range is a difference, but melting_range_start is a temperature.
    | (?:supercool|undercool|superheat|(?<![a-z])(?:range|span|interval|window|gap|rise|drop)(?![a-z]))
      (?!.*(?<![a-z])(?:onset|start|end|finish|peak|centre|center|mid|midpoint|upper|lower|top|bottom)(?![a-z]))
      (?!(?<=drop).temp)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_difference(spec: Spec, name: str) -> bool:
    """Decide by the field's `difference` key, else its formula (`Af - Ms`), else its name and headers."""
    field = spec.get_field(name)
    if field and field.difference is not None:
        return field.difference
    formula = spec.properties[name].formula if name in spec.properties else None
    if formula and formula.is_difference is not None:
        return formula.is_difference
    names = (_WORD_BOUNDARY.sub(" ", text) for text in (name, *spec.columns.get(name, ())))
    return any(map(_DIFFERENCE_NAME.search, names))
