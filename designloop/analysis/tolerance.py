"""Production windows: how far each input of a recipe may deviate before a limit is predicted to fail."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.analysis.recipe_variation import vary_recipe
from designloop.engine.model import CampaignModel
from designloop.errors import DataError, ModelError
from designloop.outcomes.objectives import compute_limit_margin
from designloop.records import Array, Recipes, Scope, Snapshot
from designloop.spec import Element, Parameter, Spec

GRID_INTERVAL_COUNT = 24
REFINEMENT_COUNT = 3
"""Each edge is located to `GRID_INTERVAL_COUNT ** -REFINEMENT_COUNT` of its distance to the range's end."""
SCATTER_SD_COUNT = 3
WINDOW_CONFIDENCE = 0.9
"""The least probability that a limit holds in a window, relative to that at the nominal recipe."""


@dataclass
class EdgeSearch:
    """A bracket on a window's edge: the limits hold at `inner`, and `violation` fails at `outer`."""

    name: str
    is_log: bool
    inner: float
    outer: float
    violation: str = ""

    def build_grid(self) -> Array:
        arguments = self.inner, self.outer, GRID_INTERVAL_COUNT + 1
        return np.asarray(np.geomspace(*arguments) if self.is_log else np.linspace(*arguments))


def compute_tolerance(snapshot: Snapshot, model: CampaignModel, sample_index: int) -> pd.DataFrame:
    """Compute the window of each numeric input around one sample's recipe.

    One input varies at a time, and the balance absorbs a change in an element. A window is the interval
    around the nominal value in which every limit holds, both for the mean prediction and with
    `WINDOW_CONFIDENCE`. The mean alone would extend a window over untested recipes.

    Returns:
        A row per `input`, in its unit: `nominal`, `low`, `high`, `sd` (from `[tolerances]`), the searched
        `range_low` and `range_high`, and in `low_limit` and `high_limit` the property that fails beyond each
        edge ("" at the end of the range). `attrs` holds the `sample`, the predicted `yield` (None without
        `[tolerances]`), and the properties `violated` at the nominal recipe; with any, the edges are NaN.
    """
    spec, base = snapshot.spec, snapshot.recipes.take([sample_index])
    sample = snapshot.samples["sample"].iloc[sample_index]
    for limited in spec.properties.values():
        if limited.has_limits and not model.has_property(limited.name):
            raise ModelError(
                f"{limited.name} has a limit but too few results for a model. Ingest more results."
            )
    table = _build_search_ranges(spec, base)
    if table.empty or (spec.composition and not base.amounts.any()):
        raise DataError(
            f"Sample {sample} has no recipe with a numeric input that can vary, so it has no window."
        )
    violated = [name for name, mask in _find_violations(model, base).items() if mask[0]]
    searches = [
        EdgeSearch(row.input, _is_log_scaled(spec, row.input, row.range_low), row.nominal, end)
        for row in table.itertuples()
        for end in (row.range_low, row.range_high)
    ]
    active = [] if violated else searches
    for _ in range(REFINEMENT_COUNT):
        active = active and _refine_edges(model, base, active)
    edges = np.array([np.nan if violated else search.inner for search in searches])
    table.insert(2, "low", edges[::2])
    table.insert(3, "high", edges[1::2])
    table["low_limit"] = [search.violation for search in searches[::2]]
    table["high_limit"] = [search.violation for search in searches[1::2]]
    predicted_yield = float(model.predict_yield(base)[0]) if spec.tolerances else None
    table.attrs = {"sample": sample, "yield": predicted_yield, "violated": violated}
    return table


def _build_search_ranges(spec: Spec, base: Recipes) -> pd.DataFrame:
    """List the numeric inputs that are free or have a tolerance, with ranges that cover nominal ± 3 sd."""
    inputs: dict[str, Element | Parameter] = {}
    if composition := spec.composition:
        inputs |= {name: e for name, e in composition.elements.items() if name != composition.balance}
    inputs |= {name: parameter for name, parameter in spec.process.items() if not parameter.choices}
    rows = []
    for name, declared in inputs.items():
        nominal, sd = float(Scope(spec, base)(name)[0]), spec.tolerances.get(name, np.nan)
        is_omitted_step = isinstance(declared, Parameter) and declared.optional and nominal == 0
        if np.isnan(nominal) or is_omitted_step or (declared.fixed and np.isnan(sd)):
            continue
        low, high = min(declared.low, nominal), max(declared.high, nominal)
        if sd > 0:
            # Production scatter does not stop at the end of the design range.
            floor = 0.0 if low >= 0 else -np.inf
            low = min(low, max(nominal - SCATTER_SD_COUNT * sd, floor))
            high = max(high, nominal + SCATTER_SD_COUNT * sd)
        rows.append((name, nominal, sd, low, high))
    return pd.DataFrame(rows, columns=["input", "nominal", "sd", "range_low", "range_high"])


def _is_log_scaled(spec: Spec, name: str, low: float) -> bool:
    return name in spec.process and spec.process[name].log and low > 0


def _refine_edges(model: CampaignModel, base: Recipes, searches: list[EdgeSearch]) -> list[EdgeSearch]:
    """Narrow each bracket to its first violating grid interval, and return the searches that have one."""
    grids = [search.build_grid() for search in searches]
    variants = [
        vary_recipe(model.spec, base, {s.name: grid}) for s, grid in zip(searches, grids, strict=True)
    ]
    violations = _find_violations(model, Recipes.concatenate([base, *variants]))
    masks = np.stack(list(violations.values()), axis=-1)[1:].reshape(
        len(searches), GRID_INTERVAL_COUNT + 1, -1
    )
    bracketed = []
    for search, grid, mask in zip(searches, grids, masks, strict=True):
        # Index 0 is known to satisfy the limits.
        failures = np.flatnonzero(mask[1:].any(axis=1)) + 1
        if len(failures):
            search.inner, search.outer = grid[failures[0] - 1], grid[failures[0]]
            search.violation = list(violations)[mask[failures[0]].argmax()]
            bracketed.append(search)
        else:
            search.inner = search.outer
    return bracketed


def _find_violations(model: CampaignModel, recipes: Recipes) -> dict[str, NDArray[np.bool_]]:
    """Return a mask of the `recipes` that fail each limit, and of those whose amounts exceed 100%.

    Row 0 must be the nominal recipe.
    """
    clipped = Recipes(recipes.elements, np.maximum(recipes.amounts, 0), recipes.process)
    limited = [p for p in model.spec.properties.values() if p.has_limits]
    names = [p.name for p in limited]
    means, paths = model.predict_mean(clipped, names=names), model.sample_paths(clipped, names)
    violations = {"the sum of 100%": np.asarray((recipes.amounts < 0).any(axis=1))}
    for p in limited:
        probabilities = (compute_limit_margin(p, paths[p.name]) >= 0).mean(axis=0)
        is_confident = probabilities >= WINDOW_CONFIDENCE * probabilities[0]
        violations[p.name] = ~(is_confident & (compute_limit_margin(p, means[p.name]) >= 0))
    return violations
