"""Extrapolation flags for predictions at test conditions outside the tested range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from designloop.records import Columns, Snapshot, concatenate_rows
from designloop.spec import Condition

EXTRAPOLATION_MARGIN = 0.25
"""The unflagged distance beyond the tested range, as a fraction of that range."""


def add_condition_flags(flags: Sequence[str], sources: Sequence[Snapshot], conditions: Columns) -> list[str]:
    """Append a warning to the flag of each row whose `conditions` no test in `sources` covers.

    A condition that is missing from `conditions` is at `design_at`.
    """
    spec, warnings = sources[0].spec, [[flag] if flag else [] for flag in flags]
    tested = concatenate_rows([source.tests.conditions for source in sources])
    values = concatenate_rows([source.tests.values for source in sources])
    for name, condition in spec.conditions.items():
        requested = _fill_design_value(condition, conditions.get(name, [None] * len(flags)))
        extrapolated = {
            p.name: _is_extrapolated(condition, requested, tested[name][np.isfinite(values[p.name])])
            for p in spec.properties.values()
            if name in p.conditions and not p.computed
        }
        for row in np.flatnonzero(np.any(list(extrapolated.values()), axis=0)):
            property_names = ", ".join(key for key, mask in extrapolated.items() if mask[row])
            warnings[row].append(f"no data has {property_names} at this {name}")
    return ["; ".join(row_warnings) for row_warnings in warnings]


def _fill_design_value(condition: Condition, values: Any) -> pd.Series:
    column = pd.Series(values, dtype=object if condition.choices else float)
    return column if condition.design_at is None else column.fillna(condition.design_at)


def _is_extrapolated(condition: Condition, requested: pd.Series, tested_values: Any) -> pd.Series:
    tested = _fill_design_value(condition, tested_values)
    if condition.choices:
        return requested.notna() & ~requested.isin(tested) & tested.notna().any()
    low, high = tested.min(), tested.max()
    margin = EXTRAPOLATION_MARGIN * (high - low) + condition.tolerance + 1e-6 * abs(high)
    return (requested < low - margin) | (requested > high + margin)
