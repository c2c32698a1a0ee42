"""The run sheet as a DataFrame."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designloop.analysis.sample_tables import build_recipe_columns, compute_pending_mask
from designloop.campaign.rounds import get_fixed_conditions, map_samples_to_rounds
from designloop.campaign.weighing import add_charge_columns
from designloop.outcomes.costs import compute_sample_costs, list_committed_measurements
from designloop.records import Action, Batch, Snapshot
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.parsing.entries import RecipeTable

FORECAST_SUFFIXES = ("pred", "lo", "hi")
ADVICE_COLUMNS = ("chance", "why", "flag")


def get_forecast_columns(spec: Spec) -> list[str]:
    return [f"{name}_{suffix}" for name in spec.properties for suffix in FORECAST_SUFFIXES]


def get_result_columns(spec: Spec) -> list[str]:
    """Return the properties that the lab reports: all but those computed from other columns."""
    return [name for name, property_spec in spec.properties.items() if not property_spec.computed]


def build_run_sheet(
    spec: Spec,
    batch: Batch,
    samples: Sequence[str | None],
    heats: Sequence[str],
    fixed_conditions: Sequence[Mapping[str, Any]],
    mass: float | None,
) -> pd.DataFrame:
    """Return a row per sample: its recipe, charge, test conditions, blank results, forecasts and advice.

    `samples`, `heats` and `fixed_conditions` (overrides of `design_at`) are aligned with the batch. With
    `[costs]`, `attrs` lists the `existing_heats`, which need no melt, and the `existing_samples`.
    """
    advice = batch.advice
    recipe_columns = build_recipe_columns(spec, batch.recipes)
    columns: dict[str, Any] = {"sample": list(samples)}
    columns |= {name: values for name, values in recipe_columns.items() if name not in spec.process}
    expected_analysis = advice.filter([f"{symbol}_expected" for symbol in columns])
    columns |= {name: column.to_numpy(float) for name, column in expected_analysis.items()}
    columns |= recipe_columns
    for name, condition in spec.conditions.items():
        default = np.nan if condition.design_at is None else condition.design_at
        columns[name] = [overrides.get(name, default) for overrides in fixed_conditions]
    if spec.costs:
        columns["heat"] = list(heats) or None
        columns["cost"] = [action.cost for action in batch.actions] or np.nan
        columns["measure"] = [", ".join(action.measure) for action in batch.actions] or None
    columns |= dict.fromkeys(get_result_columns(spec), np.nan)
    forecasts = batch.forecasts.reindex(columns=get_forecast_columns(spec)).astype(float)
    columns |= {name: column.to_numpy() for name, column in forecasts.items()}
    columns |= {name: column.to_numpy() for name, column in advice.items() if name not in columns}
    sheet = pd.DataFrame(columns, index=range(len(batch.recipes)))
    if spec.costs:
        sheet.attrs["existing_heats"] = sorted({a.heat for a in batch.actions if isinstance(a.heat, str)})
        sheet.attrs["existing_samples"] = [action.sample for action in batch.actions if action.sample]
    return add_charge_columns(spec, sheet, mass)


def build_pending_sheet(snapshot: Snapshot, stored_advice: pd.DataFrame, mass: float | None) -> pd.DataFrame:
    """Return the run sheet of the pending samples and of those that await a requested measurement."""
    is_pending = compute_pending_mask(snapshot)
    requested_indices = np.array([index for index, _ in snapshot.requests], dtype=np.intp)
    indices = np.union1d(np.flatnonzero(is_pending), requested_indices)
    samples = snapshot.samples["sample"].iloc[indices].tolist()
    stored_forecasts = snapshot.forecasts[snapshot.forecasts["sample"].isin(samples)]
    forecasts = pd.DataFrame(
        {
            f"{name}_{suffix}": rows.set_index("sample")[suffix]
            for name, rows in stored_forecasts.groupby("property")
            for suffix in FORECAST_SUFFIXES
        }
    )
    # The advice on a sample that exists already is about making it, not about the requested measurement.
    advice = stored_advice[stored_advice["sample"].isin(snapshot.samples["sample"][is_pending])]
    advice = advice.set_index("sample").reindex(samples).dropna(axis=1, how="all")
    advice = advice.reindex(columns=list(dict.fromkeys([*ADVICE_COLUMNS, *advice])))
    advice[["why", "flag"]] = advice[["why", "flag"]].astype(object).fillna("")
    heats = snapshot.samples["heat"].iloc[indices].tolist() if snapshot.spec.costs else []
    actions = _list_open_actions(snapshot, indices.tolist()) if snapshot.spec.costs else ()
    batch = Batch(snapshot.recipes.take(indices), advice, forecasts.reindex(samples), actions=actions)
    rounds = map_samples_to_rounds(snapshot)
    fixed_conditions = [get_fixed_conditions(snapshot.spec, rounds[sample].details) for sample in samples]
    return build_run_sheet(snapshot.spec, batch, samples, heats, fixed_conditions, mass)


def _list_open_actions(snapshot: Snapshot, indices: list[int]) -> tuple[Action, ...]:
    """Return what remains to be done for each sample, at the campaign's current costs."""
    spec, requests = snapshot.spec, set(list_committed_measurements(snapshot))
    names, heats = snapshot.samples["sample"].tolist(), snapshot.samples["heat"].tolist()
    is_made = snapshot.has_state("measured", "failed")
    melted_heats = set(snapshot.samples["heat"][is_made])
    unmelted_heats = list(
        dict.fromkeys(heats[index] for index in indices if heats[index] not in melted_heats)
    )
    committed_costs = compute_sample_costs(snapshot, is_spent=False)
    return tuple(
        Action(
            heat=heats[index] if heats[index] in melted_heats else unmelted_heats.index(heats[index]),
            sample=names[index] if is_made[index] else None,
            measure=tuple(name for name in spec.properties if (index, name) in requests),
            cost=float(committed_costs[index]),
        )
        for index in indices
    )


def select_passthrough_columns(spec: Spec, parsed: RecipeTable) -> pd.DataFrame:
    """Return the columns of a user's table that are copied to the output: names, notes and unused ones."""
    from designloop.parsing.fields import DEFAULT_HEADERS
    from designloop.parsing.headers import normalize_header

    label_headers = ["notes", "sample", *DEFAULT_HEADERS["sample"], *spec.columns.get("sample", ())]
    labels = set(map(normalize_header, label_headers))
    table = parsed.table.loc[:, ~parsed.table.columns.duplicated()]
    headers = [h for h in table if h in parsed.extra_columns or normalize_header(h) in labels]
    return table[headers].rename(columns=lambda h: "sample" if normalize_header(h) == "sample" else h)
