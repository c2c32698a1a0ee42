"""Descriptive statistics of the measured samples."""

import pandas as pd

from designloop.analysis.property_selection import is_standalone_property
from designloop.errors import DataError
from designloop.outcomes.values import compute_sample_values
from designloop.records import Snapshot


def build_measured_table(snapshot: Snapshot) -> pd.DataFrame:
    """Build a row per measured sample: its properties at `design_at`, then its recipe; no empty columns."""
    spec, measured = snapshot.spec, snapshot.has_state("measured")
    if not measured.any():
        raise DataError(f"{spec.name} has no measured sample. Ingest some first.")
    recipes = snapshot.recipes.take(measured)
    # Without a design value, the mean of a curve's points depends on where the curve was sampled.
    design_conditions = [name for name, c in spec.conditions.items() if c.design_at is not None]
    names = [name for name in spec.properties if is_standalone_property(spec, name, design_conditions)]
    values = compute_sample_values(snapshot).loc[measured, names].reset_index(drop=True)
    inputs = recipes.to_frame().drop(columns=list({*recipes.elements} - {*recipes.present_elements}))
    return pd.concat([values, inputs], axis=1).dropna(axis=1, how="all")


def summarize_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row of statistics per numeric column, and a count per category of the other columns."""
    rows = []
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            # Rounding error would give a constant column a non-zero sd.
            is_constant = column.nunique() == 1 and column.count() > 1
            mean, sd = (column.min(), 0.0) if is_constant else (column.mean(), column.std())
            rows.append([name, column.count(), mean, sd, column.min(), column.median(), column.max()])
        else:
            counts = column.value_counts()
            rows += [[f"{name} = {choice}", count, *[float("nan")] * 5] for choice, count in counts.items()]
    return pd.DataFrame(rows, columns=["name", "count", "mean", "sd", "min", "median", "max"])
