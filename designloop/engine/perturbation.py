"""Recipes that deviate from given ones, as they do in production."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from designloop.engine.recovery import normalize_composition
from designloop.records import Array, Columns, Recipes
from designloop.spec import Spec


def shift_inputs(spec: Spec, recipes: Recipes, shifts: Mapping[str, Array | float]) -> Recipes:
    """Add a scalar or a column (rows,) to each named element or numeric parameter. A 0 stays absent."""
    amounts, process = recipes.amounts.copy(), dict(recipes.process)
    for name, shift in shifts.items():
        if name in process:
            parameter, shifted = spec.process[name], process[name] + shift
            shifted = shifted.clip(0) if parameter.low >= 0 else shifted
            process[name] = np.where(parameter.optional & (process[name] == 0), 0.0, shifted)
        elif name in recipes.elements:
            column = amounts[:, recipes.elements.index(name)]
            column += (column > 0) * shift
    return normalize_composition(spec, replace(recipes, amounts=amounts, process=process))


def propagate_scatter(
    spec: Spec, recipes: Recipes, sds: Mapping[str, float], predict: Callable[[Recipes], Columns]
) -> Columns:
    """Return each property's sd (rows,) under independent input `sds`, by finite differences.

    `predict` is called once, on len(sds) + 1 consecutive copies of the rows.
    """
    copy_indices = np.repeat(np.arange(len(sds) + 1), len(recipes))
    copies = recipes.take(np.tile(np.arange(len(recipes)), len(sds) + 1))
    shifts = {name: sd * (copy_indices == index) for index, (name, sd) in enumerate(sds.items(), start=1)}
    result = {}
    for name, column in predict(shift_inputs(spec, copies, shifts)).items():
        values = column.reshape(len(sds) + 1, len(recipes))
        result[name] = np.nan_to_num(np.linalg.norm(values[1:] - values[0], axis=0))
    return result
