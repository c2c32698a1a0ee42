"""Reader-facing layouts of the API's tables, shared by the terminal and the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from designloop.analysis.status import Status
from designloop.display.columns import format_cells, get_column_units
from designloop.display.numbers import (
    count_decimals,
    format_censored,
    format_error,
    format_estimate,
    format_interval,
    format_label,
    format_number,
    format_percent,
    format_probability,
    format_rounded,
)
from designloop.display.recipe_text import find_varied_parameters
from designloop.spec import Spec


def layout_recipes(spec: Spec, table: pd.DataFrame) -> pd.DataFrame:
    """Select each sample's name, formula and varied parameters."""
    return table[["sample", *(["formula"] if spec.composition else []), *find_varied_parameters(spec, table)]]


def layout_results(spec: Spec, table: pd.DataFrame, with_intervals: bool = False) -> pd.DataFrame:
    """Lay out a table of `RecipeResults.build_table`: repeat counts, scored values, then the recipe."""
    layout = table[["sample", "round"]].assign(samples=table["sample_count"])
    if table["failed_count"].any():
        layout["failed"] = table["failed_count"]
    for name in [p.name for p in spec.scored_properties] or spec.properties:
        ends = table.reindex(columns=[name, f"{name}_lo", f"{name}_hi"]).to_numpy(float)
        if with_intervals:
            layout[name] = [format_estimate(*row) for row in ends]
        else:
            bounds = np.isinf(ends[:, 2]).astype(int) - np.isinf(ends[:, 1])
            layout[name] = format_censored(table[name], bounds)
    recipes = layout_recipes(spec, table).drop(columns="sample")
    return pd.concat([layout, recipes], axis=1)


def format_scored_estimates(spec: Spec, table: pd.DataFrame) -> dict[str, str]:
    """Format each scored property of the first row of `RecipeResults.build_table`, with its interval."""
    names = [p.name for p in spec.scored_properties]
    return {name: format_estimate(*table[[name, f"{name}_lo", f"{name}_hi"]].iloc[0]) for name in names}


def layout_front(spec: Spec, table: pd.DataFrame) -> pd.DataFrame:
    layout = layout_results(spec, table)
    layout["sample"] += table["best_compromise"].map({True: " ★", False: ""})
    index = layout.shape[1] - layout_recipes(spec, table).shape[1] + 1
    if "predicted_yield" in table:
        yields = table["predicted_yield"].map(format_probability)
        layout.insert(index, "predicted yield", yields, allow_duplicates=True)
    layout.insert(index, "chance", table["chance_on_front"].map(format_probability), allow_duplicates=True)
    return layout


def order_properties(spec: Spec) -> list[str]:
    """Return the property names, with the goals and limits first."""
    return list(dict.fromkeys([*(p.name for p in spec.scored_properties), *spec.properties]))


def layout_forecasts(spec: Spec, table: pd.DataFrame) -> pd.DataFrame:
    """Lay out a column per predicted property, with cells such as "1.52 (1.47 to 1.58)"."""
    columns = {}
    for name in order_properties(spec):
        forecasts = table.reindex(columns=[f"{name}_pred", f"{name}_lo", f"{name}_hi"])
        # A point on a curve is meaningless without its abscissa.
        abscissa = [spec.curves[name]] if name in spec.curves else []
        if forecasts.notna().any(axis=None) and table[abscissa].notna().all(axis=None):
            columns[name] = [format_interval(*row) for row in forecasts.to_numpy(float)]
    return pd.DataFrame(columns, index=table.index)


def layout_advice(spec: Spec, sheet: pd.DataFrame) -> pd.DataFrame:
    """Lay out each proposal's reason, its probability of meeting the limits and any flag."""
    layout, probabilities = sheet[["sample"]], sheet["chance"].astype(float)
    if any(p.has_limits for p in spec.properties.values()) and probabilities.notna().any():
        layout = layout.assign(**{"in limits": probabilities.map(format_probability)})
    elif (probabilities < 1).any():
        layout = layout.assign(**{"can be made": probabilities.map(format_probability)})
    texts = zip(format_cells(sheet["why"]), format_cells(sheet["flag"]), strict=True)
    return layout.assign(why=[f"{reason}; caution: {flag}" if flag else reason for reason, flag in texts])


def layout_progress(status: Status) -> pd.DataFrame:
    """Lay out each round's sample counts, and the cumulative cost, hypervolume and best values."""
    table = status.progress
    layout = table[["round", "measured", "usable"]]
    if status.costs:
        layout["cost spent"] = table["cost_spent"]
    if len(status.spec.goals) > 1:
        layout["front size"] = table["front_size"].map(format_percent)
    for goal in status.spec.goals:
        bounds = table.get(f"best_{goal.name}_bound", [0] * len(table))
        layout[f"best {goal.name}"] = format_censored(table[f"best_{goal.name}"], bounds)
    return layout


def get_progress_curve(status: Status) -> tuple[str, pd.Series]:
    """Return the label of the campaign's progress metric, and its value after each round."""
    goals, table = status.spec.goals, status.progress
    if len(goals) > 1:
        return "front size (% of the current one)", 100 * table["front_size"]
    if goals:
        return format_label(f"best {goals[0].name}", goals[0].unit), table[f"best_{goals[0].name}"]
    return "samples within the limits", table["usable"].cumsum()


def layout_forecast_scores(status: Status) -> pd.DataFrame:
    scores = status.predictions
    layout = _layout_errors(status.spec, scores["property"], scores["mean_error"])
    coverage = scores["in_interval"].map(format_percent)
    return layout.assign(results=scores["results"], **{"inside the 90% interval": coverage})


def layout_model_scores(spec: Spec, scores: pd.DataFrame) -> pd.DataFrame:
    """Lay out the held-out errors of each model and of the baseline."""
    scores = scores.reindex(columns=["property", "model", "mae", "r2", "note"])
    layout = _layout_errors(spec, scores["property"], scores["mae"])
    layout.insert(1, "model", scores["model"].replace("mean", "the training mean"))
    return layout.assign(**{"R²": scores["r2"].round(2), "": scores["note"]})


def _layout_errors(spec: Spec, names: pd.Series, errors: pd.Series) -> pd.DataFrame:
    labels = [format_label(name, spec.properties[name].unit) for name in names]
    return pd.DataFrame(
        {"property": labels, "mean error": list(map(format_error, errors))}, index=names.index
    )


def layout_diagnostics(spec: Spec, diagnostics: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Lay out `CampaignModel.diagnostics` as non-empty tables, by title. Any key may be absent."""
    labels = {name: format_label(name, spec.properties[name].unit) for name in order_properties(spec)}
    weights, priors = diagnostics.get("weights", {}), diagnostics.get("priors", {})
    models = []
    for name in (name for name in labels if name in weights):
        row = {"property": name, "ensemble weights": _format_weights(weights[name])}
        if name in priors:
            row |= {"physical prior": priors[name]["kind"], "prior weight": f"{priors[name]['weight']:z.2f}"}
        if (weight := diagnostics.get("prior_means", {}).get(name)) is not None:
            row["prior_mean weight"] = f"{weight:z.2f}"
        models.append(row)
    sources = [
        {"property": labels[name], "source": source}
        | {"offset": format_rounded(fit["offset"], 3), "weight": f"{fit['weight']:z.2f}"}
        for name in labels
        for source, fit in diagnostics.get("sources", {}).get(name, {}).items()
    ]
    recoveries = [
        {"element": symbol, "analysed / charged": f"{ratio:.3f}"}
        for symbol, ratio in diagnostics.get("recovery", {}).items()
    ]
    outliers = [
        {"sample": outlier["sample"], "property": labels[outlier["property"]]}
        | {
            "measured": format_rounded(outlier["value"], 6),
            "expected": format_rounded(outlier["expected"], 3),
        }
        for outlier in diagnostics.get("outliers", ())
        if outlier["property"] in labels
    ]
    tables = {
        "Models": models,
        "Related campaigns": sources,
        "Learned recoveries": recoveries,
        "Statements that the data overruled": [
            {"statement": text} for text in diagnostics.get("overruled", ())
        ],
        "Results flagged for a repeat": outliers,
    }
    return {title: pd.DataFrame(rows).fillna("") for title, rows in tables.items() if rows}


def _format_weights(weights: Mapping[str, float]) -> str:
    ranked = sorted(weights.items(), key=lambda item: -item[1])
    return ", ".join(f"{model} {format_percent(weight)}" for model, weight in ranked)


def layout_tolerance(spec: Spec, table: pd.DataFrame) -> pd.DataFrame:
    """Lay out the table of `compute_tolerance`, with each window rounded inward."""
    units, rows = get_column_units(spec), []
    for row in table.itertuples():
        low, high = row.low, row.high
        if high > low:
            scale = 10.0 ** count_decimals(high - low, 3)
            if row.low_limit:
                low = min(row.nominal, np.ceil(low * scale - 1e-6) / scale)
            if row.high_limit:
                high = max(row.nominal, np.floor(high * scale + 1e-6) / scale)
        causes = (f"{row.low_limit or 'range'} / {row.high_limit or 'range'}") if pd.notna(low) else ""
        label = format_label(row.input, units.get(row.input))
        rows.append([label, *map(format_number, (row.nominal, low, high, row.sd)), causes])
    layout = pd.DataFrame(rows, columns=["input", "nominal", "low", "high", "sd", "limited by (low / high)"])
    return layout.loc[:, layout.ne("").any()]
