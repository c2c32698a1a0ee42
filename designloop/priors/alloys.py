"""Compositions as the physical models read them, with cached tables of element data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from designloop.chemistry.descriptors import get_valences
from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.chemistry.metals import compute_mixing_enthalpies, get_metal_property, is_transition_metal
from designloop.records import Array

ROOM_TEMPERATURE = 293.15
NONMETALS = ("H", "B", "C", "N", "O", "P", "S")
EPSILON = 1e-12
# Ti, Zr, Hf and Fe age, recrystallise and transform as if they melted at 0.8 of their melting point.
_ALLOTROPIC_FACTORS = {"Ti": 0.8, "Zr": 0.8, "Hf": 0.8, "Fe": 0.8}


def compute_ramp(values: Array, start: float, end: float) -> Array:
    """Return a smooth step from 0 at `start` to 1 at `end`."""
    position = np.minimum(np.maximum((values - start) / (end - start), 0), 1)
    return np.asarray(position * position * (3 - 2 * position))


def compute_sigmoid(values: Array) -> Array:
    """Return the logistic function, without overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


@lru_cache(maxsize=1024)
def parse_coefficients(text: str) -> Mapping[str, float]:
    """Parse "Ni 1.2, Si 3.9" into a coefficient per element; a symbol without a number has 1."""
    entries = (entry.split() for entry in text.split(","))
    return {symbol: float(number[0]) if number else 1.0 for symbol, *number in entries}


@lru_cache(maxsize=4096)
def get_coefficients(elements: tuple[str, ...], text: str, default: float = 0.0) -> Array:
    """Return the coefficients in `text` in the order of `elements`, shape (element_count,)."""
    coefficients = parse_coefficients(text)
    return np.array([coefficients.get(symbol, default) for symbol in elements])


def apply_host_tables(matrix: Array, elements: tuple[str, ...], tables: Mapping[str, str]) -> Array:
    """Return `matrix[host, solute]` with the entries that `tables[host]` lists replaced."""
    tabulated = np.array([get_coefficients(elements, tables.get(e, "none"), np.nan) for e in elements])
    return np.where(np.isnan(tabulated), matrix, tabulated)


@dataclass(frozen=True)
class ElementData:
    """Arrays of shape (element_count,), in the units of `chemistry.metals`; `enthalpies` is pairwise."""

    masses: Array
    radii: Array
    volumes: Array
    valences: Array
    melting_points: Array
    kinetic_temperatures: Array
    shear_moduli: Array
    is_transition: Array
    enthalpies: Array


@lru_cache(maxsize=64)
def load_element_data(elements: tuple[str, ...]) -> ElementData:
    """Return finite data for any elements; an untabulated value is that of an average metal."""
    melting_points = get_metal_property(elements, "melting_point", 1500)
    melting_points[np.isin(elements, NONMETALS)] = 1500
    return ElementData(
        masses=np.array([ATOMIC_MASSES[symbol] for symbol in elements]),
        radii=get_metal_property(elements, "radius", 1.6),
        volumes=get_metal_property(elements, "volume", 10),
        valences=get_valences(elements),
        melting_points=melting_points,
        kinetic_temperatures=melting_points * [_ALLOTROPIC_FACTORS.get(symbol, 1) for symbol in elements],
        shear_moduli=1000 * get_metal_property(elements, "shear_modulus", 60),
        is_transition=np.array([is_transition_metal(symbol) for symbol in elements], dtype=float),
        enthalpies=compute_mixing_enthalpies(elements),
    )


@dataclass(frozen=True)
class Alloys:
    """Atomic `fractions`, shape (row_count, element_count). Every row sums to 1."""

    elements: tuple[str, ...]
    fractions: Array

    @cached_property
    def data(self) -> ElementData:
        return load_element_data(self.elements)

    @cached_property
    def weight_percents(self) -> Array:
        masses = self.fractions * self.data.masses
        return np.asarray(100 * masses / masses.sum(axis=1, keepdims=True))

    @cached_property
    def host_indices(self) -> np.ndarray:
        """The index of each row's most abundant element."""
        return np.asarray(self.fractions.argmax(axis=1))

    @cached_property
    def hosts(self) -> frozenset[str]:
        """The elements that are the host of any row with a positive `host_weights`."""
        indices = set(self.host_indices[self.host_weights > 0].tolist())
        return frozenset(self.elements[index] for index in indices)

    @cached_property
    def is_solute(self) -> np.ndarray:
        return np.asarray(np.arange(len(self.elements)) != self.host_indices[:, None])

    @cached_property
    def host_weights(self) -> Array:
        """1 for an alloy with one clear host and 0 for a multi-principal alloy, continuous in between."""
        largest = self.fractions.max(axis=1)
        second_largest = (self.fractions * self.is_solute).max(axis=1)
        return compute_ramp(largest - second_largest, 0.1, 0.35) * compute_ramp(largest, 0.38, 0.52)

    @cached_property
    def kinetic_temperatures(self) -> Array:
        """The temperature in K that scales diffusion: the melting point, reduced for allotropic hosts."""
        return self.blend_host_values(self.data.kinetic_temperatures)

    @cached_property
    def metal_lattice(self) -> Alloys:
        """The same alloys without their interstitial elements."""
        is_metal = 1 - get_coefficients(self.elements, "H, B, C, N, O")
        if is_metal.all():
            return self
        fractions = self.fractions * is_metal + EPSILON
        return Alloys(self.elements, fractions / fractions.sum(axis=1, keepdims=True))

    @cached_property
    def size_misfits(self) -> Array:
        """The standard deviation of the atomic radius over its mean."""
        radii = self.data.radii
        relative_variance = self.fractions @ radii**2 / (self.fractions @ radii) ** 2 - 1
        return np.asarray(np.sqrt(np.maximum(relative_variance, 0)))

    @cached_property
    def mixing_enthalpies(self) -> tuple[Array, Array]:
        """The magnitudes in kJ/mol of the ordering (negative) and demixing (positive) pair enthalpies."""
        ordering, demixing = (
            2 * (self.fractions @ np.maximum(sign * self.data.enthalpies, 0) * self.fractions).sum(axis=1)
            for sign in (-1, 1)
        )
        return ordering, demixing

    def blend_host_values(self, values: Array) -> Array:
        """Return the host's value, or the rule of mixtures for a multi-principal alloy."""
        mixture = self.fractions @ values
        return np.asarray(mixture + self.host_weights * (values[self.host_indices] - mixture))

    def get_host_weights(self, hosts: str) -> Array:
        """Return `host_weights` times the coefficient of each row's host in `hosts`."""
        if self.hosts.isdisjoint(parse_coefficients(hosts)):
            return np.zeros(len(self.fractions))
        return np.asarray(self.host_weights * get_coefficients(self.elements, hosts)[self.host_indices])

    def sum_fractions(self, coefficients: str) -> Array:
        """Return a linear combination of atomic fractions, such as "Ni, Pd 0.5"."""
        return np.asarray(self.fractions @ get_coefficients(self.elements, coefficients))

    def sum_weight_percents(self, coefficients: str) -> Array:
        """Return a linear combination of wt%."""
        return np.asarray(self.weight_percents @ get_coefficients(self.elements, coefficients))
