"""The JARVIS table of element properties (Choudhary et al., NIST), read without importing its package."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
import periodictable
from numpy.typing import NDArray

from designloop.chemistry.metals import get_metal_property

_MISSING_VALUES = ("na", None, -9999)
# The table also writes 0 for an unknown value. Each key cannot be 0 physically; where it is, every property
# that matches its pattern came from the same absent measurement or calculation.
_ZERO_SENTINELS = {
    "X": r"X",
    "avg_ion_rad": r"avg_ion_rad",
    "mol_vol": r"mol_vol",
    "KV": r"[GK]V|C-\d+",
    "e1": r"m?e\d|m?op_eg",
}
_OPERATOR_PATTERN = r"_(?:add|subs|mult|divi)_"
# JARVIS is 3% low for Pd and 5% high for Tm.
_INACCURATE_VOLUMES = ("Pd", "Tm")


@cache
def _load_table() -> dict[str, msgspec.Raw]:
    package = find_spec("jarvis")
    assert package is not None and package.origin is not None
    text = (Path(package.origin).parent / "core" / "Elements.json").read_bytes()
    return msgspec.json.decode(text, type=dict[str, msgspec.Raw])


@cache
def load_element_properties(symbol: str) -> dict[str, float]:
    """Return an element's known properties. A sum, product or ratio of an unknown property is omitted too.

    A missing molar volume comes from the element's density, and a missing melting point from `metals`.
    """
    row = msgspec.json.decode(_load_table().get(symbol, b"{}"))
    properties = {name: float(value) for name, value in row.items() if value not in _MISSING_VALUES}
    if patterns := [pattern for name, pattern in _ZERO_SENTINELS.items() if properties.get(name) == 0]:
        unknown = re.compile("|".join(patterns))
        properties = {
            name: value
            for name, value in properties.items()
            if not any(map(unknown.fullmatch, re.split(_OPERATOR_PATTERN, name)))
        }
    if "mol_vol" not in properties or symbol in _INACCURATE_VOLUMES:
        element = periodictable.elements.symbol(symbol)
        if element.density:
            properties["mol_vol"] = element.mass / element.density
    if np.isfinite(melting_point := get_metal_property([symbol], "melting_point")[0]):
        properties.setdefault("mp", float(melting_point))
    return properties


def get_element_property(elements: Sequence[str], name: str) -> NDArray[np.float64]:
    """Return one property of each element, shape (element_count,); NaN where it is unknown."""
    return np.array([load_element_properties(symbol).get(name, np.nan) for symbol in elements])
