"""Evaluation of a prior for one alloy, through a parsed campaign file."""

import numpy as np

from designloop.priors import create_prior
from designloop.records import Recipes
from designloop.spec.load import parse_spec


def parse_alloy(alloy):
    """Parse "Cu Ni=45 Mn=1" into percentages; the first symbol is the balance."""
    balance, *additions = alloy.split()
    amounts = {symbol: float(amount) for symbol, amount in (entry.split("=") for entry in additions)}
    return {balance: 100 - sum(amounts.values())} | amounts


def declare_parameter(name, value):
    if isinstance(value, str):
        return f'{name} = {{ value = "{value}" }}'
    unit = "°C" if name.endswith("temp") else "h" if name.endswith("time") else "%"
    return f'{name} = {{ value = {value}, unit = "{unit}" }}'


def compute_estimate(alloy, name, unit, basis="wt%", temperature=20.0, **process):
    """Return the estimate of property `name`; temperatures are in °C, times in h and other numbers in %."""
    amounts = parse_alloy(alloy)
    lines = [
        f'[composition]\nbasis = "{basis}"\n[composition.elements]',
        *(f"{symbol} = [0, 100]" for symbol in amounts),
        "[process]",
        *(declare_parameter(*item) for item in process.items()),
        f'[conditions.temperature]\nunit = "°C"\n[properties.{name}]\nunit = "{unit}"\ngoal = "max"',
    ]
    spec = parse_spec("\n".join(lines), "alloy")
    columns = {k: np.array([v], dtype=object if isinstance(v, str) else float) for k, v in process.items()}
    recipes = Recipes(tuple(amounts), np.array([list(amounts.values())], dtype=float), columns)
    basis = create_prior(spec, name, recipes).compute_basis(
        spec, recipes, {"temperature": np.array([temperature])}
    )
    return basis.estimate[0]
