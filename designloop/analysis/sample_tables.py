"""Conversion of recipes and samples to table columns."""

from itertools import takewhile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.chemistry.formula import format_formulas
from designloop.records import Columns, Recipes, Snapshot
from designloop.spec import Spec


def build_recipe_columns(spec: Spec, recipes: Recipes) -> Columns:
    """Build `formula`, a column per declared or present element, and a column per process parameter."""
    if not spec.composition:
        return dict(recipes.process)
    elements = tuple(dict.fromkeys([*spec.elements, *recipes.present_elements]))
    amounts = recipes.get_amounts(elements)
    formulas = np.array(format_formulas(elements, amounts, spec.basis), dtype=object)
    return {"formula": formulas} | dict(zip(elements, amounts.T, strict=True)) | recipes.process


def build_sample_table(snapshot: Snapshot, values: pd.DataFrame, indices: NDArray[np.intp]) -> pd.DataFrame:
    """Build a row with the name, round, recipe and `values` of each sample in `indices`."""
    columns = {name: snapshot.samples[name].to_numpy()[indices] for name in ("sample", "round")}
    columns |= build_recipe_columns(snapshot.spec, snapshot.recipes.take(indices))
    columns |= {name: values[name].to_numpy()[indices] for name in snapshot.spec.properties}
    return pd.DataFrame(columns)


def get_table_elements(spec: Spec, table: pd.DataFrame) -> list[str]:
    """Return the element columns of a table built on `build_recipe_columns`, undeclared ones included."""
    if not spec.composition:
        return []
    fields = {*spec.process, *spec.conditions, *spec.properties}
    after_formula = table.columns[table.columns.get_loc("formula") + 1 :]
    return list(takewhile(lambda name: name in ATOMIC_MASSES and name not in fields, after_formula))


def compute_pending_mask(snapshot: Snapshot) -> NDArray[np.bool_]:
    """Return the mask of proposed samples that are pending; rows ingested without results are excluded."""
    return np.asarray(snapshot.has_state("pending") & (snapshot.samples["round"] > 0))
