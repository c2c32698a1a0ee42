"""The campaign's fitted model, and the queries that it answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from designloop.analysis.condition_flags import add_condition_flags
from designloop.analysis.sample_tables import build_recipe_columns
from designloop.campaign.sheets import select_passthrough_columns
from designloop.campaign.snapshots import load_related_snapshots
from designloop.campaign.types import Table
from designloop.campaign.validation import find_sample_index
from designloop.campaign.workspace import Workspace
from designloop.errors import DataError, InsufficientDataError
from designloop.records import Columns, Recipes, Snapshot
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.analysis.local_explanation import Explanation
    from designloop.analysis.sweep import Sweep
    from designloop.engine.model import CampaignModel
    from designloop.parsing.entries import ReadOptions


def load_model(workspace: Workspace, snapshot: Snapshot) -> CampaignModel | None:
    """Return the cached or newly fitted model, or None if there are too few results."""
    from designloop.engine.cache import load_or_fit_model

    related_snapshots = load_related_snapshots(workspace, snapshot.spec)
    return load_or_fit_model(snapshot, related_snapshots, workspace.cache_directory)


def require_model(workspace: Workspace, snapshot: Snapshot) -> CampaignModel:
    from designloop.engine.training_data import MIN_RECIPE_COUNT

    model = load_model(workspace, snapshot)
    if model is None:
        raise InsufficientDataError(
            f"{snapshot.spec.name} has too few results for a model: a property needs results for "
            f"{MIN_RECIPE_COUNT} distinct recipes, and the measured sample count is "
            f"{snapshot.has_state('measured').sum()}. Ingest some more results first."
        )
    return model


def flag_untested_conditions(
    workspace: Workspace, snapshot: Snapshot, flags: pd.Series, conditions: Columns
) -> list[str]:
    """Extend `flags` where a row's test conditions are far from those of every result."""
    related_snapshots = load_related_snapshots(workspace, snapshot.spec) if snapshot.spec.conditions else ()
    return add_condition_flags(list(flags), [snapshot, *related_snapshots], conditions)


def predict_recipes(
    workspace: Workspace, snapshot: Snapshot, source: Table, options: ReadOptions
) -> pd.DataFrame:
    """Return the parsed recipes, their predictions and the user's other columns, row for row."""
    from designloop.parsing.entries import read_recipes

    spec = snapshot.spec
    parsed = read_recipes(spec, source, options)
    model, recipes = require_model(workspace, snapshot), _fill_fixed_parameters(spec, parsed.recipes)
    conditions = {
        name: pd.Series(parsed.conditions[name]).fillna(np.nan if default is None else default)
        for name, default in model.default_conditions.items()
    }
    table = pd.DataFrame(build_recipe_columns(spec, recipes) | conditions)
    table = table.join(model.predict(recipes, parsed.conditions)).assign(flag=model.compute_flags(recipes))
    table["flag"] = flag_untested_conditions(workspace, snapshot, table["flag"], parsed.conditions)
    passthrough = select_passthrough_columns(spec, parsed)
    trailing_columns = passthrough.drop(columns=["sample", *table], errors="ignore")
    table = passthrough.filter(["sample"]).join(table).join(trailing_columns)
    if isinstance(source, pd.DataFrame) and len(source) == len(table):
        table.index = source.index
    missing_names = [
        name
        for name, parameter in spec.process.items()
        if not parameter.when and pd.isna(recipes.process[name]).any()
    ]
    remark = (
        f"Missing, and treated as unknown: {', '.join(missing_names)}. Add a column, or --set NAME=VALUE."
    )
    table.attrs["remarks"] = (remark,) if missing_names else ()
    return table


def explain_recipe(
    workspace: Workspace, snapshot: Snapshot, source: Table, options: ReadOptions
) -> Explanation:
    from designloop.analysis.local_explanation import explain_prediction
    from designloop.parsing.entries import read_recipes

    parsed = read_recipes(snapshot.spec, source, options)
    if len(parsed.recipes) != 1:
        raise DataError(
            f"One prediction is explained at a time, and {len(parsed.recipes)} recipes were given."
        )
    model, recipe = require_model(workspace, snapshot), _fill_fixed_parameters(snapshot.spec, parsed.recipes)
    return explain_prediction(_select_reference_data(workspace, snapshot), model, recipe, parsed.conditions)


def sweep_inputs(
    workspace: Workspace,
    snapshot: Snapshot,
    input_names: Sequence[str],
    base_sample: str | None,
    point_count: int,
    bounds: tuple[float, float] | None,
) -> Sweep:
    from designloop.analysis.sweep import compute_mean_recipe, compute_sweep

    model = require_model(workspace, snapshot)
    if base_sample is None:
        base_recipe = compute_mean_recipe(_select_reference_data(workspace, snapshot))
    else:
        base_recipe = snapshot.recipes.take([find_sample_index(snapshot, base_sample)])
    sweep = compute_sweep(snapshot, model, input_names, base_recipe, point_count, bounds)
    swept_values = {name: sweep.table[name].to_numpy() for name in sweep.inputs}
    sweep.table["flag"] = flag_untested_conditions(workspace, snapshot, sweep.table["flag"], swept_values)
    return sweep


def compute_tolerance_table(workspace: Workspace, snapshot: Snapshot, sample: str) -> pd.DataFrame:
    from designloop.analysis.tolerance import compute_tolerance

    sample_index = find_sample_index(snapshot, sample)
    return compute_tolerance(snapshot, require_model(workspace, snapshot), sample_index)


def _select_reference_data(workspace: Workspace, snapshot: Snapshot) -> Snapshot:
    """Return `snapshot` or, while it has no results, the largest `learn_from` campaign."""
    if len(snapshot.tests):
        return snapshot
    return max(load_related_snapshots(workspace, snapshot.spec), key=lambda related: len(related.tests))


def _fill_fixed_parameters(spec: Spec, recipes: Recipes) -> Recipes:
    """Give each fixed process parameter that `recipes` omits its declared value."""
    process = dict(recipes.process)
    for name, parameter in spec.process.items():
        if parameter.fixed and not parameter.when and pd.isna(process[name]).all():
            process[name] = np.full_like(process[name], (*parameter.choices, parameter.low)[0])
    return replace(recipes, process=process)
