"""Text descriptions of goals, recipes and settings."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from designloop.display.columns import get_column_units
from designloop.display.numbers import format_number, format_quantity
from designloop.spec import Property, Spec


def describe_goals(spec: Spec) -> str:
    """Describe the goals and limits: "highest Ms (from 200 to 400 °C); cost at most 5"."""
    return "; ".join(map(_describe_goal, spec.scored_properties))


def _describe_goal(property_spec: Property) -> str:
    name, unit, low, high = property_spec.name, property_spec.unit, property_spec.min, property_spec.max
    if isinstance(property_spec.goal, float):
        goal = f"{name} near {format_quantity(property_spec.goal, unit)}"
    else:
        goal = {"max": f"highest {name}", "min": f"lowest {name}", None: name}[property_spec.goal]
    if low is not None and high is not None:
        limits = f"from {format_number(low)} to {format_quantity(high, unit)}"
    elif low is not None:
        limits = f"at least {format_quantity(low, unit)}"
    elif high is not None:
        limits = f"at most {format_quantity(high, unit)}"
    else:
        return goal
    return f"{goal} {limits}" if property_spec.goal is None else f"{goal} ({limits})"


def find_varied_parameters(spec: Spec, table: pd.DataFrame) -> list[str]:
    """Return the process parameters that are free, or that differ from their fixed value in `table`."""
    return [
        name
        for name, parameter in spec.process.items()
        if not parameter.fixed or table[name].dropna().ne((*parameter.choices, parameter.low)[0]).any()
    ]


def describe_setting(name: str, value: Any, unit: str) -> str:
    if pd.isna(value):
        return ""
    return f"{name} {value if isinstance(value, str) else format_quantity(value, unit)}"


def describe_settings(spec: Spec, table: pd.DataFrame, names: Sequence[str]) -> str:
    """Describe the first row's parameters or conditions `names`: "anneal 800 °C, cooling water"."""
    units = get_column_units(spec)
    return ", ".join(
        filter(None, (describe_setting(name, table[name].iloc[0], units[name]) for name in names))
    )


def describe_fixed_settings(spec: Spec, table: pd.DataFrame) -> str:
    varied = find_varied_parameters(spec, table)
    return describe_settings(spec, table, [name for name in spec.process if name not in varied])


def describe_design_conditions(spec: Spec) -> str:
    settings = (describe_setting(c.name, c.design_at, c.unit) for c in spec.conditions.values())
    return ", ".join(filter(None, settings))


def describe_recipe(spec: Spec, table: pd.DataFrame) -> str:
    """Describe the first row's formula and varied process parameters."""
    formula = table["formula"].iloc[0] if spec.composition else None
    process = describe_settings(spec, table, find_varied_parameters(spec, table.head(1)))
    return ", ".join(text for text in (formula, process) if isinstance(text, str) and text)
