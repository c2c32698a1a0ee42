"""Conversions between recipes, grid positions and points of the unit cube."""

from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from designloop.records import Array, Recipes, Scope
from designloop.space.axes import ElementAxis, ParameterAxis, build_element_axis, build_parameter_axis
from designloop.spec import Element, Spec

type Mask = NDArray[np.bool_]

AMOUNT_DECIMALS = 10
EPSILON = 1e-9
ABSENT_FRACTION = 0.25
"""On an optional axis, unit-cube coordinates below this value mean that the input is absent."""


class Grid:
    """One axis per element, then one per process parameter.

    Positions and points have shape (rows, axes). Integer positions are recipes on the grid. The `balance`
    has no axis; the other elements must sum to between `min_total` and `max_total` percent.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.balance = balance = _get_free_balance(spec)
        self.symbols = spec.elements[1:] if balance else spec.elements
        composition, parameters = spec.composition, list(spec.process.values())
        elements = [build_element_axis(composition.elements[s]) for s in self.symbols] if composition else []
        self.element_count = len(elements)
        self.element_axes = slice(0, len(elements))
        self.parameter_axes = dict(enumerate(map(build_parameter_axis, parameters), start=len(elements)))
        axes: list[ElementAxis | ParameterAxis] = [*elements, *self.parameter_axes.values()]
        self.axis_count = len(axes)

        self.steps: Array = np.array([axis.step for axis in elements], dtype=float)
        self.min_total = 100 - balance.high if balance else 100.0
        self.max_total = 100 - balance.low if balance else 100.0
        # These two limits count element axes, so they exclude the balance.
        max_elements = composition.max_elements if composition else None
        min_elements = composition.min_elements if composition else None
        self.max_present = len(elements) if max_elements is None else max_elements - bool(balance)
        self.min_present = 0 if min_elements is None else min_elements - bool(balance)

        self.first: Array = np.array([axis.first for axis in axes], dtype=float)
        self.last: Array = np.array([axis.last for axis in axes], dtype=float)
        self.optional: Mask = np.array([axis.optional for axis in axes], dtype=bool)
        self.minimum: Array = np.where(self.optional, 0, self.first)
        self.variable: Mask = self.last > self.minimum
        padding = [False] * len(elements)
        self.per_batch: Mask = np.array(padding + [p.per_batch for p in parameters], dtype=bool)
        self.categorical: Mask = np.array(padding + [bool(p.choices) for p in parameters], dtype=bool)
        self.has_element_count_limit = self.max_present < len(elements) or self.min_present > 0

        conditions = {p.name: p.when for p in parameters if p.when}
        order = TopologicalSorter({name: when.names for name, when in conditions.items()}).static_order()
        self._conditions = {name: conditions[name] for name in order if name in conditions}

    def compute_totals(self, positions: Array) -> Array:
        """Return the sum of the element axes in percent, shape (rows,)."""
        totals: Array = positions[:, self.element_axes] @ self.steps
        return totals

    def build_recipes(self, positions: Array) -> Recipes:
        amounts = np.empty((len(positions), len(self.spec.elements)))
        offset = int(bool(self.balance))
        amounts[:, offset:] = positions[:, self.element_axes] * self.steps
        if self.balance:
            amounts[:, 0] = 100 - self.compute_totals(positions)
        process = {a.parameter.name: a.get_values(positions[:, i]) for i, a in self.parameter_axes.items()}
        # Adding 0.0 turns -0.0 into 0.0.
        recipes = Recipes(self.spec.elements, amounts.round(AMOUNT_DECIMALS) + 0.0, process)
        for name, condition in self._conditions.items():
            is_active = condition.evaluate(Scope(self.spec, recipes)) == 1
            process[name][~is_active] = None if process[name].dtype == object else np.nan
        return recipes

    def locate_recipes(self, recipes: Recipes) -> Array:
        """Return the positions of any recipes, clipped to the ranges."""
        columns = [a.locate_values(recipes.process[a.parameter.name]) for a in self.parameter_axes.values()]
        positions = np.column_stack([recipes.get_amounts(self.symbols) / self.steps, *columns])
        is_absent = self.optional & (positions < self.first / 2)
        return np.where(is_absent, 0, positions.clip(self.first, self.last))

    def convert_to_positions(self, points: Array) -> Array:
        """Map unit-cube points to fractional positions, treating every optional axis as present."""
        fractions = np.where(self.optional, (points - ABSENT_FRACTION) / (1 - ABSENT_FRACTION), points)
        positions: Array = self.first - 0.5 + fractions * (self.last - self.first + 1)
        for index, axis in self.parameter_axes.items():
            positions[:, index] = axis.convert_to_positions(fractions[:, index])
        return positions.clip(self.first, self.last)

    def convert_to_points(self, positions: Array) -> Array:
        """Map positions to unit-cube points."""
        fractions: Array = (positions - self.first + 0.5) / (self.last - self.first + 1)
        fractions[positions == 0] = 0
        for index, axis in self.parameter_axes.items():
            fractions[:, index] = axis.convert_to_fractions(positions[:, index])
        optional_points: Array = (positions > 0) * (ABSENT_FRACTION + (1 - ABSENT_FRACTION) * fractions)
        points: Array = np.where(self.optional, optional_points, fractions)
        return points.clip(0, 1)


def _get_free_balance(spec: Spec) -> Element | None:
    """Return the balance, unless it needs an axis because it is fixed, optional or has its own step."""
    if spec.composition is None or spec.composition.balance is None:
        return None
    balance = spec.composition.elements[spec.composition.balance]
    has_declared_step = balance.step != spec.composition.step
    return None if balance.low == balance.high or balance.optional or has_declared_step else balance
