"""Terminal output of `summary`, `evaluate`, `explain` and `sweep`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.display.columns import format_cells, get_column_units
from designloop.display.layouts import order_properties
from designloop.display.messages import describe_split
from designloop.display.numbers import (
    format_count,
    format_interval,
    format_label,
    format_percent,
    format_rounded,
)
from designloop.display.recipe_text import describe_design_conditions, describe_setting
from designloop.display.terminal import print_text
from designloop.display.terminal.tables import show_table
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.analysis.importance import Drivers
    from designloop.analysis.local_explanation import Explanation
    from designloop.analysis.sweep import Sweep

MAX_INPUT_COUNT = 10
MAX_CONTRIBUTION_COUNT = 6
SWEEP_ROW_COUNT = 11
MAP_COLUMN_COUNT = 6


def show_summary(spec: Spec, summary: pd.DataFrame) -> None:
    # Cells are rounded individually, because the rows have different units.
    statistics = summary.drop(columns=["name", "count"]).map(format_rounded)
    units = dict.fromkeys(ATOMIC_MASSES, spec.basis) | get_column_units(spec)
    labels = [format_label(name, units.get(name)) for name in summary["name"]]
    conditions = describe_design_conditions(spec)
    title = "The measured samples" + (f", with their results at {conditions}" if conditions else "")
    show_table(summary[["name", "count"]].assign(name=labels).join(statistics), title=title)


def show_scores(spec: Spec, scores: pd.DataFrame) -> None:
    for (label, name), group in scores.groupby(["held_out", "property"], sort=False):
        table = pd.DataFrame(
            {
                "model": group["model"].replace("mean", "(the mean)"),
                "MAE": group["mae"],
                "MAPE": group["mape"].round(2),
                "RMSE": group["rmse"],
                "R²": group["r2"].round(3),
                "in 90% band": group["coverage"].map(format_percent),
                "band width": group["width"],
            }
        )
        units = dict.fromkeys(("MAE", "RMSE", "band width"), spec.properties[name].unit) | {"MAPE": "%"}
        test_count = format_count(group["tests"].iloc[0], "test")
        title = f"{name}: {test_count}, held out as {describe_split(spec, label)}"
        show_table(table.dropna(axis=1, how="all"), title=title, units=units)
    if scores["in_order"].notna().any():
        fractions = scores.groupby("model", sort=False)[["in_order", "in_order_unaided"]].mean().dropna()
        table = fractions.map(format_percent).set_axis(["as given", "by the bare model"], axis=1)
        show_table(table.reset_index(), title="Predictions in the order that the campaign's checks state")


def show_drivers(spec: Spec, drivers: Mapping[str, Drivers]) -> None:
    headers = {"xgboost": "XGBoost", "shared": "top in both", "shap": "mean |SHAP|", "effect": "more of it"}
    for name, importances in drivers.items():
        ranking = importances.ranking
        table = ranking[(ranking.index < MAX_INPUT_COUNT) | ranking["shared"]]
        table = table.assign(
            **table[["forest", "xgboost"]].map(format_percent),
            shared=table["shared"].map({True: "yes", False: ""}),
        )
        subset = f": {len(table)} of {len(ranking):,} inputs" if len(table) < len(ranking) else ""
        units = {headers["shap"]: spec.properties[name].unit}
        show_table(table.rename(columns=headers), title=f"What drives {name}{subset}", units=units)
        if len(terms := importances.physical_terms.head(MAX_INPUT_COUNT)):
            table = terms.assign(share=terms["share"].map(format_percent))
            table = table.rename(columns={"deviation": "mean |deviation|"})
            units = {"mean |deviation|": spec.properties[name].unit}
            show_table(table, title=f"Terms of the physical prior for {name}", units=units)


def show_explanation(spec: Spec, explanation: Explanation) -> None:
    for name in order_properties(spec):
        pushes = explanation.pushes[explanation.pushes["property"] == name]
        if pushes.empty:
            continue
        values = [text or "blank" for text in format_cells(pushes["value"])]
        rows = list(zip(pushes["input"], values, pushes["push"], strict=True))
        if len(rows) > MAX_CONTRIBUTION_COUNT + 1:
            rows[MAX_CONTRIBUTION_COUNT:] = [
                ("the others", "", pushes["push"].iloc[MAX_CONTRIBUTION_COUNT:].sum())
            ]
        typical, predicted = map(format_rounded, (explanation.typical[name], explanation.predicted[name]))
        label = format_label(name, spec.properties[name].unit)
        title = f"{label}: from {typical} for a typical sample to {predicted}"
        show_table(pd.DataFrame(rows, columns=["input", "here", "push"]), title=title)
        if len(terms := explanation.physical_terms[explanation.physical_terms["property"] == name]):
            table = terms[["term"]].assign(
                here=terms["value"].map(format_rounded), typical=terms["typical"].map(format_rounded)
            )
            show_table(table, title=f"Terms of the physical prior for {label}")
    nearest = explanation.nearest
    first_columns = ["sample", "dissimilarity", *(name for name in nearest if name in spec.properties)]
    nearest = nearest[list(dict.fromkeys([*first_columns, *nearest]))]
    show_table(nearest, title="The nearest measured samples", units=get_column_units(spec))


def show_sweep(sweep: Sweep) -> None:
    spec, table, units = sweep.spec, sweep.table, get_column_units(sweep.spec)
    if len(sweep.inputs) == 2:
        for name in sweep.properties:
            _show_map(sweep, name)
    else:
        _show_curves(sweep)
    other_inputs = table[[c for c in table if c not in sweep.inputs and c in (*spec.elements, *spec.process)]]
    constants = other_inputs.loc[:, other_inputs.nunique() == 1].iloc[0].dropna()
    settings = ", ".join(describe_setting(name, value, units[name]) for name, value in constants.items())
    absorbing = ", ".join(name for name in other_inputs if name in spec.elements and name not in constants)
    print_text(
        f"Held constant: {settings or 'nothing'}." + (absorbing and f" Absorbing the change: {absorbing}.")
    )


def _show_curves(sweep: Sweep) -> None:
    table, (input_name,) = sweep.table, sweep.inputs
    if table[input_name].dtype.kind == "f":
        table = table.iloc[_select_even_indices(len(table), SWEEP_ROW_COUNT)]
    columns = {
        name: [
            format_interval(*row) for row in table[[f"{name}_pred", f"{name}_lo", f"{name}_hi"]].to_numpy()
        ]
        for name in sweep.properties
    }
    notes = table["flag"].where(
        table["flag"] != "", table["allowed"].map({True: "", False: "outside the rules"})
    )
    layout = table[[input_name]].assign(**columns, **({"note": notes} if notes.any() else {}))
    show_table(
        layout, title=f"Predictions along {input_name}, with 90% bands", units=get_column_units(sweep.spec)
    )


def _show_map(sweep: Sweep, name: str) -> None:
    (row_input, column_input), units = sweep.inputs, get_column_units(sweep.spec)
    grid = sweep.table.pivot(index=row_input, columns=column_input, values=f"{name}_pred")
    grid = grid.iloc[
        _select_even_indices(len(grid), SWEEP_ROW_COUNT),
        _select_even_indices(grid.shape[1], MAP_COLUMN_COUNT),
    ]
    column_label = format_label(column_input, units.get(column_input))
    title = f"Predicted {format_label(name, units[name])}; across: {column_label}"
    show_table(
        grid.set_axis(format_cells(grid.columns.to_series()), axis=1).reset_index(), title=title, units=units
    )


def _select_even_indices(length: int, max_count: int) -> list[int]:
    return sorted({round(index * (length - 1) / (max_count - 1)) for index in range(max_count)})
