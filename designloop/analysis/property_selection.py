"""Selection of the properties, and of their tests, that a study analyses."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from designloop.engine.observations import Observations
from designloop.errors import ModelError, check_choice
from designloop.outcomes.values import get_uncensored_values
from designloop.spec import Spec
from designloop.spec.load import to_name_tuple


def select_properties(spec: Spec, observations: Observations, names: Sequence[str] | None) -> list[str]:
    """Validate `names`; without any, return the properties that have results, excluding curve points."""
    measured = [n for n in spec.properties if np.isfinite(get_uncensored_values(observations.tests, n)).any()]
    if names := to_name_tuple(names or ()):
        for name in names:
            check_choice(name, spec.properties, f"a property of {spec.name}")
            if name not in measured:
                raise ModelError(f"{name} has no measured values yet. Ingest some first.")
        return list(dict.fromkeys(names))
    tested = [name for name in measured if spec.get_operands(name)]
    if not tested:
        raise ModelError(f"{spec.name} has no measured values yet. Ingest some first.")
    return [name for name in tested if is_standalone_property(spec, name)] or tested


def is_standalone_property(spec: Spec, name: str, conditions: Collection[str] = ()) -> bool:
    """Return False for a curve's ordinate, unless it is scored or its abscissa is among `conditions`."""
    is_scored = spec.properties[name] in spec.scored_properties
    return name not in spec.curves or spec.curves[name] in conditions or is_scored


def restrict_observations(spec: Spec, observations: Observations, names: Sequence[str]) -> Observations:
    """Keep the tests of `names` and their operands, and set every other property to NaN."""
    required, tests = set(names).union(*map(spec.get_operands, names)), observations.tests
    missing = np.full(len(observations), np.nan)
    values = {name: column if name in required else missing for name, column in tests.values.items()}
    has_value = np.isfinite(np.stack([*values.values()])).any(axis=0)
    return replace(observations, tests=replace(tests, values=values)).take(has_value)
