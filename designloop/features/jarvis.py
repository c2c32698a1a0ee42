"""The composition features of Hossein Zadeh et al., Comput. Mater. Sci. 226 (2023) 112225."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from designloop.chemistry.jarvis import load_element_properties
from designloop.records import Array, Recipes
from designloop.spec import Spec

STATISTICS = ("mean", "sum of", "deviation of", "range of", "max", "min", "majority element's")
_OPERATIONS = {"add": "+", "subs": "−", "mult": "×", "divi": "/"}
_LABELS = {
    "GV": "shear modulus",
    "KV": "bulk modulus",
    "X": "electronegativity",
    "Z": "atomic number",
    "atom_mass": "atomic mass",
    "atom_rad": "atomic radius",
    "avg_ion_rad": "ionic radius",
    "bp": "boiling point",
    "coulmn": "group",
    "elec_aff": "electron affinity",
    "first_ion_en": "ionisation energy",
    "hfus": "heat of fusion",
    "jv_enp": "energy per atom (JARVIS)",
    "max_oxid_s": "highest oxidation state",
    "min_oxid_s": "lowest oxidation state",
    "mol_vol": "molar volume",
    "mop_eg": "band gap (mBJ)",
    "mp": "melting point",
    "op_eg": "band gap (OptB88vdW)",
    "oq_bg": "band gap (OQMD)",
    "oq_enp": "energy per atom (OQMD)",
    "polzbl": "polarisability",
    "row": "period",
    "therm_cond": "thermal conductivity",
    "voro_coord": "Voronoi coordination",
}
_PATTERNS = {
    r"n([spdf])valence": r"\1 electrons",
    r"n([spdf])unfill": r"unfilled \1 states",
    r"C-(\d+)": r"elastic constant \1",
    r"e(\d)": r"dielectric constant \1 (OptB88vdW)",
    r"me(\d)": r"dielectric constant \1 (mBJ)",
}


@dataclass(frozen=True)
class JarvisFeatures:
    """Seven statistics of each of the 438 JARVIS element properties, then indicator features.

    Attributes:
        systems: Element sets; the indicator is 1 for an alloy with exactly these elements.
        families: Element sets; the indicator is 1 for an alloy that contains them.
    """

    systems: tuple[tuple[str, ...], ...]
    families: tuple[tuple[str, ...], ...]

    @property
    def names(self) -> tuple[str, ...]:
        labels = [_format_label(key) for key in _load_property_keys()]
        return (
            *(f"{statistic} {label}" for statistic in STATISTICS for label in labels),
            *(f"system {'-'.join(system)}" for system in self.systems),
            *(f"{'-'.join(family)} family" for family in self.families),
        )

    def compute_features(self, spec: Spec, recipes: Recipes) -> Array:
        """Return shape (rows, features), in the order of `names`."""
        _, first_rows, inverse = np.unique(recipes.amounts, axis=0, return_index=True, return_inverse=True)
        distinct = recipes.take(first_rows)
        systems, families = [set(each) for each in self.systems], [set(each) for each in self.families]
        statistic_count = len(STATISTICS) * len(_load_property_keys())
        features = np.empty((len(distinct), statistic_count + len(systems) + len(families)))
        all_fractions, element_sets = distinct.compute_fractions(spec.basis), _get_element_sets(distinct)
        for row, fractions, elements in zip(features, all_fractions, element_sets, strict=True):
            row[:statistic_count] = _compute_statistics(fractions, recipes.elements)
            row[statistic_count:] = [elements == each for each in systems] + [
                elements >= each for each in families
            ]
        return features[inverse.ravel()]


def fit_jarvis_features(recipes: Recipes) -> JarvisFeatures:
    """A family is the elements that most compositions share, alone or with one addition."""
    alloys = _get_element_sets(recipes.take(np.unique(recipes.amounts, axis=0, return_index=True)[1]))
    counts = Counter(symbol for alloy in alloys for symbol in alloy)
    order = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))
    base = tuple(symbol for symbol in order if counts[symbol] > 0.75 * len(alloys))
    additions = Counter(symbol for alloy in alloys if alloy >= set(base) for symbol in alloy - set(base))
    families = [base, *((*base, symbol) for symbol in order if additions[symbol] > 1)]
    systems = sorted({tuple(symbol for symbol in order if symbol in alloy) for alloy in alloys})
    return JarvisFeatures(tuple(filter(None, systems)), tuple(filter(None, families)))


@cache
def _load_property_keys() -> tuple[str, ...]:
    return tuple(sorted(load_element_properties("Fe")))


@cache
def _load_property_vector(symbol: str) -> Array:
    properties = load_element_properties(symbol)
    return np.array([properties.get(key, np.nan) for key in _load_property_keys()])


def _format_label(key: str) -> str:
    if match := re.fullmatch(rf"(.+)_({'|'.join(_OPERATIONS)})_(.+)", key):
        return f"({_format_label(match[1])} {_OPERATIONS[match[2]]} {_format_label(match[3])})"
    for pattern, template in _PATTERNS.items():
        if match := re.fullmatch(pattern, key):
            return match.expand(template)
    return _LABELS.get(key, key.replace("_", " "))


def _compute_statistics(fractions: Array, elements: tuple[str, ...]) -> Array:
    """Return shape (statistics × properties,) for one composition; missing element values are skipped."""
    present = sorted(np.flatnonzero(fractions), key=lambda index: (-fractions[index], elements[index]))
    if not present:
        return np.zeros(len(STATISTICS) * len(_load_property_keys()))
    values = np.array([_load_property_vector(elements[index]) for index in present])
    is_known = np.isfinite(values)
    weights = fractions[present, None] * is_known
    weights /= np.maximum(weights.sum(axis=0), 1e-300)
    mean = (weights * np.nan_to_num(values)).sum(axis=0)
    values = np.where(is_known, values, mean)
    deviation = (weights * np.abs(values - mean)).sum(axis=0)
    high, low = values.max(axis=0), values.min(axis=0)
    # The study sums over atomic percent, so its sum is 100 times its mean.
    return np.concatenate([mean, 100 * mean, deviation, high - low, high, low, values[0]])


def _get_element_sets(recipes: Recipes) -> list[frozenset[str]]:
    return [frozenset(np.compress(row, recipes.elements).tolist()) for row in recipes.amounts > 0]
