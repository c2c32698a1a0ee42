"""The `derived` tables: what SQL alone cannot compute (curve fits, formulas, the front and costs)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from designloop.outcomes.costs import compute_measurement_rounds, compute_round_costs, compute_sample_costs
from designloop.outcomes.front import compute_eligible_mask, compute_front_mask
from designloop.outcomes.objectives import compute_objective
from designloop.outcomes.values import compute_recipe_values, compute_sample_values, compute_standard_errors
from designloop.records import Snapshot
from designloop.spec import Spec
from designloop.storage.database import Connection, quote_identifier, quote_literal
from designloop.storage.snapshot import read_rounds

# No campaign may have the name of one of these views.
SHARED_VIEWS = (
    "samples",
    "compositions",
    "processing",
    "measurements",
    "predictions",
    "retired_measurements",
    "events",
)


def rebuild_overview(db: Connection, snapshot: Snapshot, is_revised: bool) -> None:
    """Rebuild a campaign's derived tables. `is_revised` says whether its campaign file has changed."""
    _rebuild_sample_table(db, snapshot, is_revised)
    if is_revised or snapshot.spec.costs:
        for table in ("costs", "progress", "requests"):
            db.execute(f"DELETE FROM derived.{table} WHERE campaign = ?", [snapshot.spec.name])
    if snapshot.spec.costs:
        _write_cost_tables(db, replace(snapshot, rounds=read_rounds(db, snapshot.spec.name)))


def _rebuild_sample_table(db: Connection, snapshot: Snapshot, is_revised: bool) -> None:
    spec, recipes = snapshot.spec, snapshot.recipes
    # SQL ignores letter case, so an undeclared element Tc would collide with a property TC.
    field_names = {name.casefold() for name in (*spec.process, *spec.properties)}
    element_columns = [
        f"{symbol} ({spec.basis})" if symbol.casefold() in field_names else symbol
        for symbol in recipes.elements
    ]
    fitted_names = [name for name, property_spec in spec.properties.items() if property_spec.curve]
    table = pd.DataFrame(
        dict(snapshot.samples.items())
        | dict(zip(element_columns, recipes.amounts.T, strict=True))
        | recipes.process
        | dict(compute_sample_values(snapshot).items())
        | {f"{name}_sd": compute_standard_errors(snapshot, name) for name in fitted_names}
        | {"on_front": compute_front_mask(snapshot)}
        | ({"cost": compute_sample_costs(snapshot)} if spec.costs else {})
    )
    text_columns = {*snapshot.samples, *(name for name, field in spec.process.items() if field.choices)} - {
        "round"
    }
    # An empty or all-NULL column has no inferable type, hence the cast.
    expressions = ", ".join(
        f"nullif({quoted}::VARCHAR, '') AS {quoted}" if name in text_columns else quoted
        for name, quoted in zip(table, map(quote_identifier, table), strict=True)
    )
    table_name = f"derived.{quote_identifier(f'samples of {spec.name}')}"
    old_columns = (
        [] if is_revised else [name for name, *_ in db.execute(f"FROM {table_name} LIMIT 0").description]
    )
    db.register("overview", table)
    db.execute(f"CREATE OR REPLACE TABLE {table_name} AS SELECT {expressions} FROM overview")
    if old_columns != list(table):
        view = f"main.{quote_identifier(spec.name)}"
        statements = [
            f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {table_name}",
            f"COMMENT ON VIEW {view} IS {quote_literal(f'One row a sample. {spec.description}'.strip())}",
            *(
                f"COMMENT ON COLUMN {view}.{quote_identifier(name)} IS {quote_literal(text)}"
                for name, text in _build_column_comments(spec, element_columns).items()
            ),
        ]
        db.execute("; ".join(statements))


def _write_cost_tables(db: Connection, snapshot: Snapshot) -> None:
    spec, samples, round_costs = snapshot.spec, snapshot.samples, compute_round_costs(snapshot)
    rounds_by_property = {name: compute_measurement_rounds(snapshot, name) for name in spec.properties}
    requests = [
        (rounds_by_property[name][sample], samples["sample"][sample], samples["heat"][sample], name)
        for sample, name in snapshot.requests
    ]
    request_table = pd.DataFrame(requests, columns=["round", "sample", "heat", "property"])
    request_table["cost"] = [spec.properties[name].cost for _, name in snapshot.requests]
    tables = [("costs", round_costs), ("requests", request_table)]
    values = compute_recipe_values(snapshot)
    is_eligible = compute_eligible_mask(snapshot)
    limited_names = [name for name, property_spec in spec.properties.items() if property_spec.has_limits]
    for goal in spec.goals:
        # A sample qualifies once the goal and every limited property have been measured.
        names = [
            name for scored in (goal.name, *limited_names) for name in (scored, *spec.get_operands(scored))
        ]
        result_rounds = np.max([rounds_by_property[name] for name in names], axis=0)
        results = pd.DataFrame({"round": result_rounds, "value": values[goal.name]})[is_eligible].dropna()
        results = results.iloc[np.argsort(-compute_objective(goal, results["value"]))]
        best_values = [
            next(iter(results["value"][results["round"] <= number]), np.nan)
            for number in round_costs["round"]
        ]
        tables.append(
            ("progress", round_costs[["round", "total_spent"]].assign(property=goal.name, best=best_values))
        )
    for name, table in tables:
        if len(table):
            db.register("new_rows", table)
            db.execute(
                f"INSERT INTO derived.{name} BY NAME SELECT ? AS campaign, * FROM new_rows", [spec.name]
            )


def _build_column_comments(spec: Spec, element_columns: list[str]) -> dict[str, str]:
    comments = {
        "sample": "The sample's id or name",
        "round": "The round that proposed it; 0 if none did",
        "state": "pending, measured, failed, cancelled or unmeasured",
        "formula": "The nominal composition, as a formula",
        "on_front": "Whether it is on the measured Pareto front",
    }
    if spec.costs:
        comments["heat"] = "The heat that it was cut from"
        comments["cost"] = "The cost spent on it; a heat's first sample includes the melt"
    comments |= dict.fromkeys(element_columns, f"Nominal amount, {spec.basis}")
    for name, parameter in spec.process.items():
        comments[name] = ", ".join(filter(None, ("Process parameter", parameter.unit)))
    for name, property_spec in spec.properties.items():
        description = f"Mean of {property_spec.formula or 'its readings'}"
        comments[name] = ", ".join(filter(None, (description, property_spec.unit)))
        if property_spec.curve:
            comments[f"{name}_sd"] = f"Standard error of {name}, from the fit"
    return comments
