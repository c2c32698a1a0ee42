"""Valid recipes that differ from a base recipe in chosen inputs."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from designloop.records import Columns, Recipes, Scope
from designloop.spec import Spec


def vary_recipe(spec: Spec, base: Recipes, values: Columns) -> Recipes:
    """Return the single recipe `base` once per row of `values`, with those inputs set, and rebalanced.

    Test conditions in `values` are ignored.
    """
    rows = np.zeros(len(next(iter(values.values()))), dtype=int)
    varied_elements = [name for name in values if name not in spec.process and name not in spec.conditions]
    elements = tuple(dict.fromkeys([*spec.elements, *base.present_elements, *varied_elements]))
    amounts = base.get_amounts(elements)[rows]
    for symbol in varied_elements:
        amounts[:, elements.index(symbol)] = values[symbol]
    process = {name: values.get(name, column[rows]) for name, column in base.process.items()}
    return rebalance_recipes(spec, Recipes(elements, amounts, process), varied_elements)


def rebalance_recipes(spec: Spec, recipes: Recipes, held_elements: Collection[str] = ()) -> Recipes:
    """Restore compositions to 100%, and clear the process parameters whose `when` condition is false.

    The balance absorbs the difference. Without a balance, or if it is in `held_elements`, the other free
    elements absorb it in proportion. An infeasible row gets a negative amount.
    """
    amounts = recipes.amounts.copy()
    if (composition := spec.composition) and recipes.elements:
        if composition.balance and composition.balance not in held_elements:
            weights = np.ones_like(amounts) * (np.array(recipes.elements) == composition.balance)
        else:
            fixed = {element.symbol for element in composition.elements.values() if element.fixed}
            is_free = np.array([symbol not in {*held_elements, *fixed} for symbol in recipes.elements])
            weights = amounts * is_free
            weights[~weights.any(axis=1)] = is_free
        fractions = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        amounts = (amounts + fractions * (100 - amounts.sum(axis=1, keepdims=True))).round(10) + 0.0
    rebalanced = replace(recipes, amounts=amounts, process=dict(recipes.process))
    for name, parameter in spec.process.items():
        if parameter.when:
            inactive = Scope(spec, rebalanced).evaluate(parameter.when) == 0
            missing = np.array(None if parameter.choices else np.nan)
            rebalanced.process[name] = np.where(inactive, missing, rebalanced.process[name])
    return rebalanced
