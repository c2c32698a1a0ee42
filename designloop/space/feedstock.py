"""Which compositions the available pure elements and master alloys can make, and the cheapest charge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.errors import SpaceError
from designloop.records import Array, Recipes
from designloop.space.grid import Mask
from designloop.space.polyhedron import eliminate_variables
from designloop.spec import Element, Feedstock, Spec

AMOUNT_TOLERANCE = 1e-7
STOCK_REMEDY = "Add an element to pure_elements, add a [feedstock.NAME] table, or change the ranges."


@dataclass(frozen=True)
class Stock:
    """The sources of a charge: pure elements, then feedstocks. Their compositions generate a convex cone.

    Attributes:
        names: the name of each source.
        yields: grams of each element in the alloy per gram charged, after recovery; (sources, elements).
        prices: the relative price of each source per unit mass.
    """

    spec: Spec
    elements: tuple[Element, ...]
    names: tuple[str, ...]
    yields: Array
    prices: Array

    def derive_inequalities(self, *, prefer_exact: bool = False) -> Array:
        """Return rows (inequalities, elements + 1) with `rows @ [*amounts, 1] >= 0` for makeable amounts.

        Amounts are percent in the campaign's basis. A minor element may differ from the charge by half its
        step. So may a carried element that is also stocked pure, unless `prefer_exact`.
        """
        is_pure, is_minor = self._classify_elements()
        generators = self._compute_generators()[np.count_nonzero(self.yields, axis=1) > 1]
        is_tolerant = is_minor if prefer_exact else is_minor | (is_pure & generators.any(axis=0))
        tolerances = np.array([element.step / 2 for element in self.elements]) * is_tolerant
        # The variables are the master alloys' quantities, the amounts and 1. Pure stock covers a shortfall.
        element_count = len(self.elements)
        shortfall = np.column_stack([-generators.T, np.eye(element_count), np.zeros(element_count)])
        inequalities = np.vstack([shortfall[is_pure | is_minor], -shortfall[is_minor]])
        inequalities[:, -1] = [*tolerances[is_pure | is_minor], *tolerances[is_minor]]
        return eliminate_variables(shortfall[~(is_pure | is_minor)], inequalities, len(generators))

    def is_makeable(self, amounts: Array) -> Mask:
        """Return whether each row of `amounts` (rows, elements) can be made."""
        rows = self.derive_inequalities()
        return np.asarray((amounts @ rows[:, :-1].T + rows[:, -1] >= -AMOUNT_TOLERANCE).all(axis=1))

    def compute_charges(self, amounts: Array) -> Array:
        """Return the cheapest charges (rows, sources), in grams per gram of alloy.

        Raises:
            SpaceError: if a row of `amounts` (rows, elements) cannot be made.
        """
        for row in amounts[~self.is_makeable(amounts)][:1]:
            recipe = ", ".join(f"{e.symbol} {a:g}" for e, a in zip(self.elements, row, strict=True) if a)
            raise SpaceError(
                f"campaigns/{self.spec.name}.toml, feedstock: no charge gives {recipe} {self.spec.basis}. "
                f"{self._describe_violation(row, row)}\n{STOCK_REMEDY}"
            )
        generators = self._compute_generators()
        alloy_masses: Array = generators @ self._get_unit_masses()
        charged_masses: Array = alloy_masses / self.yields.sum(axis=1)
        if self.spec.feedstock:
            targets = [self._find_nearest_composition(row, row) for row in amounts]
            solutions = [
                _solve_linear_program(self.prices * charged_masses, generators.T, t) for t in targets
            ]
            quantities = np.array(solutions).reshape(len(amounts), len(self.names))
        else:
            quantities = amounts @ generators.T
        return np.asarray(quantities * charged_masses / (quantities @ alloy_masses)[:, None])

    def describe_range_violation(self) -> str:
        """Describe the charge nearest to the elements' ranges; empty if one lies within them."""
        low = np.array([0.0 if element.optional else element.low for element in self.elements])
        return self._describe_violation(low, np.array([element.high for element in self.elements]))

    def _get_unit_masses(self) -> Array:
        """Return the mass of one unit of each element in the campaign's basis."""
        return np.array([ATOMIC_MASSES[e.symbol] if self.spec.basis == "at%" else 1.0 for e in self.elements])

    def _compute_generators(self) -> Array:
        """Return each source's composition after recovery, as fractions in the campaign's basis."""
        amounts: Array = self.yields / self._get_unit_masses()
        return np.asarray(amounts / amounts.sum(axis=1, keepdims=True))

    def _classify_elements(self) -> tuple[Mask, Mask]:
        """Return masks of the elements that are stocked pure, and of the minor elements.

        A master alloy is dosed for its largest component without pure stock. An element that has no pure
        stock and for which no master alloy is dosed is minor: its amount follows from the others.
        """
        is_master_alloy = np.count_nonzero(self.yields, axis=1) > 1
        is_pure: Mask = np.asarray(self.yields[~is_master_alloy].any(axis=0))
        carried: Array = self.yields[is_master_alloy] * ~is_pure
        is_minor: Mask = np.asarray(carried.any(axis=0))
        is_minor[carried[carried.any(axis=1)].argmax(axis=1)] = False
        return is_pure, is_minor

    def _find_nearest_composition(self, low: Array, high: Array) -> Array:
        """Return the makeable composition with the smallest weighted L1 distance from `low`..`high`."""
        generators = self._compute_generators()
        source_count, element_count = generators.shape
        steps = np.array([element.step for element in self.elements])
        # Deviations go to the balance, then to minor elements (half a step), and last to absent elements.
        minor_weights: Array = steps.max() / steps
        weights: Array = minor_weights * np.where(high > 0, 1e3, 1e4)
        if self.spec.composition and self.spec.composition.balance and high[0] > 0:
            weights[0] = 0.1
        tolerances: Array = steps / 2 * self._classify_elements()[1]
        unlimited = np.full(element_count, np.inf)
        # Each block has one variable per element: (sign of its contribution, cost, upper bound).
        blocks = [(-1, 0 * steps, high - low)]
        blocks += [(sign, minor_weights, tolerances) for sign in (-1, 1)]
        blocks += [(sign, weights, unlimited) for sign in (-1, 1)]
        signs, costs, upper_bounds = zip(*blocks, strict=True)
        slack_columns = np.kron(signs, np.eye(element_count))
        matrix = np.hstack([generators.T, slack_columns])
        total_row = np.arange(matrix.shape[1]) < source_count
        solution = _solve_linear_program(
            np.concatenate([np.zeros(source_count), *costs]),
            np.vstack([matrix, total_row]),
            np.append(low, 100),
            np.concatenate([np.full(source_count, np.inf), *upper_bounds]),
        )
        amounts: Array = solution[:source_count] @ generators
        return amounts

    def _describe_violation(self, low: Array, high: Array) -> str:
        violations = []
        for index, amount in enumerate(self._find_nearest_composition(low, high)):
            limit = min(max(amount, low[index]), high[index])
            if abs(amount - limit) > AMOUNT_TOLERANCE:
                sources = [name for name, y in zip(self.names, self.yields[:, index], strict=True) if y]
                origin = f"from {', '.join(sources)}" if sources else "no source"
                violations.append(
                    f"{self.elements[index].symbol} {amount:.4g} instead of {limit:g} ({origin})"
                )
        return f"The nearest charge gives {'; '.join(violations)}." if violations else ""


def build_stock(spec: Spec, symbols: Sequence[str] | None = None) -> Stock:
    """Return the stock for recipes of `symbols`, which must include the campaign's elements (the default).

    A source without a price, as every pure element is, costs the highest stated price. At equal cost a
    feedstock is preferred to pure elements.
    """
    composition = spec.composition
    assert composition is not None
    elements = tuple(
        composition.elements.get(symbol) or Element(symbol, 0, 100, composition.step)
        for symbol in symbols or spec.elements
    )
    default_price = max((feedstock.price or 0 for feedstock in spec.feedstock.values()), default=0) or 1.0
    sources = {
        element.symbol: Feedstock(element.symbol, {element.symbol: 100.0}, 1.001 * default_price)
        for element in elements
        if composition.pure_elements is None or element.symbol in composition.pure_elements
    } | spec.feedstock
    yields = [
        [source.composition.get(element.symbol, 0) / 100 * (element.recovery or 1) for element in elements]
        for source in sources.values()
    ]
    prices = [1.0 if source.price is None else source.price / default_price for source in sources.values()]
    return Stock(spec, elements, tuple(sources), np.array(yields), np.array(prices))


def requires_stock_check(spec: Spec) -> bool:
    """Return whether the stock can exclude a recipe, because some element is not available pure."""
    is_restricted = spec.composition is not None and spec.composition.pure_elements is not None
    return is_restricted or spec.pure_elements != spec.elements


def is_makeable(spec: Spec, recipes: Recipes) -> Mask:
    """Return whether the stock can make each recipe. Recipes may contain undeclared elements."""
    if not requires_stock_check(spec):
        return np.ones(len(recipes), dtype=bool)
    symbols = tuple(dict.fromkeys([*spec.elements, *recipes.present_elements]))
    return build_stock(spec, symbols).is_makeable(recipes.get_amounts(symbols))


def _solve_linear_program(costs: Array, matrix: Array, targets: Array, upper: Array | None = None) -> Array:
    """Minimise `costs @ x` subject to `matrix @ x == targets` and `0 <= x <= upper`."""
    from scipy.optimize import linprog

    bounds = (0, None) if upper is None else [(0, limit) for limit in upper]
    result = linprog(costs, A_eq=matrix, b_eq=targets, bounds=bounds)
    if not result.success:
        raise SpaceError(f"The charge calculation failed: {result.message} Check the feedstock compositions.")
    return np.asarray(result.x.clip(min=0))
