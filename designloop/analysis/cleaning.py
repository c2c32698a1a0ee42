"""The data-cleaning rules of Hossein Zadeh et al., Comput. Mater. Sci. 226 (2023) 112225."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.engine.observations import Observations
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Scope
from designloop.spec import Spec


class SkippedRows(NamedTuple):
    """Counts of a file's rows that give no test."""

    invalid: int = 0
    without_results: int = 0


def clean_observations(
    spec: Spec, observations: Observations, names: Sequence[str], skipped: SkippedRows | None = None
) -> tuple[Observations, pd.DataFrame]:
    """Apply the rules in order, without changing the store.

    Returns the remaining observations, and a row per `rule` with the tests `removed` and `left` and the
    `compositions` with results left. Rows `skipped` for having no result count toward the first rule.
    """
    retained = np.ones(len(observations), dtype=bool)
    composition_count = len(np.unique(observations.groups))
    invalid_count, empty_count = skipped or (0, 0)
    left_count = len(retained) + empty_count
    rows = [("all tests", 0, left_count + invalid_count, composition_count)]
    if invalid_count:
        rows.append(
            ("an invalid cell, or a sum that is not 100", invalid_count, left_count, composition_count)
        )
    for rule, violated in _evaluate_rules(spec, observations, names):
        retained &= ~violated
        previous_count, left_count = left_count, int(retained.sum())
        rows.append(
            (rule, previous_count - left_count, left_count, len(np.unique(observations.groups[retained])))
        )
    return observations.take(retained), pd.DataFrame(
        rows, columns=["rule", "removed", "left", "compositions"]
    )


def _evaluate_rules(
    spec: Spec, observations: Observations, names: Sequence[str]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yield each rule's description and the mask of the tests that violate it."""
    tests, recipes = observations.tests, observations.recipes
    required = [name for name in names if not spec.properties[name].computed] or list(names)
    values = np.column_stack([get_uncensored_values(tests, name) for name in required])
    yield f"lacks {' or '.join(required)}", np.asarray(np.isnan(values).any(axis=1))
    keys = zip(recipes.compute_keys(), map(bytes, values.round(9) + 0.0), strict=True)
    yield "repeats a recipe and its results", pd.Series(list(keys)).duplicated().to_numpy(dtype=bool)

    uncensored = {name: get_uncensored_values(tests, name) for name in spec.properties}
    scope = Scope(spec, recipes, tests.conditions | uncensored)
    declared = {*spec.properties, *spec.conditions, *spec.process, *spec.elements}
    for check in spec.checks:
        if set(check.names) <= declared:
            yield f"breaks {check}", scope.evaluate(check) == 0
