"""Name resolution for expressions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from designloop.chemistry.descriptors import DESCRIPTORS
from designloop.records.columns import Array
from designloop.records.recipes import Recipes
from designloop.spec import Expression, Spec


class Scope:
    """Resolves each name in an expression to a column, and caches it.

    A name is looked up in `columns`, then among the process parameters, properties, conditions, descriptors
    and elements. A computed property is evaluated wherever `columns` has no value for it. A measured
    property that `columns` lacks is NaN, and such a condition is its `design_at`. Elements and descriptors
    are NaN in a row without a composition.

    Args:
        spec: The campaign.
        recipes: One recipe per row.
        columns: Values of properties, conditions or other names, each of shape (..., row_count).
    """

    def __init__(self, spec: Spec, recipes: Recipes, columns: Mapping[str, Any] | None = None) -> None:
        self._spec, self._recipes = spec, recipes
        self._columns = {} if columns is None else columns
        self._cache: dict[str, Any] = {}

    def __call__(self, name: str) -> Any:
        """Return the values of `name`, shape (..., row_count)."""
        if name not in self._cache:
            self._cache[name] = self._resolve_name(name)
        return self._cache[name]

    def evaluate(self, expression: Expression) -> Array:
        """Return the expression's values, shape (..., row_count); a predicate gives 1, 0 or NaN."""
        return np.asarray(expression.evaluate(self) + np.zeros(len(self._recipes)))

    def _resolve_name(self, name: str) -> Any:
        spec, recipes = self._spec, self._recipes
        property_spec = spec.properties.get(name)
        if property_spec and property_spec.formula and property_spec.computed:
            given_values = self._columns.get(name, np.nan)
            is_missing = np.isnan(given_values)
            if not is_missing.any():
                return given_values
            return np.where(is_missing, self.evaluate(property_spec.formula), given_values)
        if name in self._columns:
            return self._columns[name]
        if name in recipes.process:
            return recipes.process[name]
        if property_spec:
            return np.full(len(recipes), np.nan)
        if condition := spec.conditions.get(name):
            value = np.nan if condition.design_at is None else condition.design_at
            return np.full(len(recipes), value, dtype=object if condition.choices else float)
        if name.lower() in DESCRIPTORS:
            values = DESCRIPTORS[name.lower()](recipes.compute_fractions(spec.basis), recipes.elements)
        else:
            values = recipes.get_amounts([name])[:, 0]
        # Only a zero can come from a missing composition, which saves the row scan in most calls.
        return values if values.all() else np.where(recipes.amounts.any(axis=1), values, np.nan)
