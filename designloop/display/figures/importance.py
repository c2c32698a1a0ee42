"""Figures of feature importances, and of the contributions to one prediction."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from designloop.analysis.importance import Drivers
from designloop.analysis.local_explanation import Explanation
from designloop.display.figures.canvas import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    create_panels,
    escape_mathtext,
    format_axis_label,
)
from designloop.display.numbers import format_rounded
from designloop.records import Array
from designloop.spec import Spec

MAX_INPUT_COUNT = 10
VALUE_COLORMAP = LinearSegmentedColormap.from_list("low to high", ["#008bfb", "#8a4fbf", "#ff0051"])
EFFECT_COLORS = {"raises": ORANGE, "lowers": BLUE, "mixed": GRAY, "none": GRAY}


def plot_drivers(spec: Spec, drivers: Mapping[str, Drivers]) -> Figure:
    """Plot a row per property: both rankings, mean |SHAP|, the SHAP beeswarm and any physical terms."""
    rankings = {name: importances.ranking.head(MAX_INPUT_COUNT) for name, importances in drivers.items()}
    label_length = max(ranking["input"].str.len().max() for ranking in rankings.values())
    size = (3.9 if label_length < 20 else 4.6, 1.3 + 0.34 * max(map(len, rankings.values())))
    column_count = 4 if any(len(importances.physical_terms) for importances in drivers.values()) else 3
    figure, panels = create_panels(column_count * len(drivers), column_count, size)
    for row, (name, ranking) in enumerate(rankings.items()):
        ranks, magnitudes, beeswarm, *term_panels = panels[column_count * row : column_count * (row + 1)]
        positions = np.arange(len(ranking))
        ranks.barh(positions - 0.2, ranking["forest"], 0.4, color=GREEN, label="forest")
        ranks.barh(positions + 0.2, ranking["xgboost"], 0.4, color="#e69f00", label="XGBoost")
        ranks.legend(fontsize=8, frameon=False, loc="lower right")
        ranks.set_xlabel("share of importance")
        ranks.set_title(escape_mathtext(name), loc="left", fontweight="bold")
        bars = magnitudes.barh(
            positions, ranking["shap"], 0.7, color=list(ranking["effect"].map(EFFECT_COLORS))
        )
        magnitudes.bar_label(bars, list(ranking["effect"]), fontsize=8, padding=3)
        magnitudes.margins(x=0.2)
        magnitudes.set_xlabel(f"mean |SHAP| on {format_axis_label(spec, name)}")
        _draw_beeswarm(figure, beeswarm, drivers[name], list(ranking["input"]))
        beeswarm.set_xlabel(f"SHAP on {format_axis_label(spec, name)}")
        for panel in (ranks, magnitudes, beeswarm):
            labels = [escape_mathtext(fill(text, 34)) if panel is ranks else "" for text in ranking["input"]]
            panel.set_yticks(positions, labels)
            panel.set_ylim(len(ranking) - 0.4, -0.6)
        for panel in term_panels:
            _draw_physical_terms(panel, drivers[name].physical_terms.head(MAX_INPUT_COUNT), len(ranking))
    return figure


def _draw_physical_terms(panel: Axes, terms: pd.DataFrame, min_row_count: int) -> None:
    if terms.empty:
        panel.set_axis_off()
        return
    panel.barh(range(len(terms)), terms["deviation"], 0.7, color=GRAY)
    panel.set_yticks(range(len(terms)), [escape_mathtext(fill(term, 20)) for term in terms["term"]])
    panel.set(
        xlabel="mean |deviation| of the physical term", ylim=(max(len(terms), min_row_count) - 0.4, -0.6)
    )


def _draw_beeswarm(figure: Figure, panel: Axes, drivers: Drivers, inputs: list[str]) -> None:
    shap, ranks = drivers.shap[inputs], drivers.inputs[inputs].rank(method="dense") - 1
    bins = np.round(shap / (np.ptp(shap.to_numpy()) or 1) * 80)
    heights = np.column_stack(
        [index + _compute_swarm_offsets(bins[name]) for index, name in enumerate(inputs)]
    )
    points = panel.scatter(
        shap,
        heights,
        c=(ranks / ranks.max().clip(lower=1)).to_numpy().ravel(),
        cmap=VALUE_COLORMAP,
        s=np.clip(1500 / len(shap), 5, 20),
        linewidths=0,
        rasterized=True,
    )
    panel.axvline(0, color=GRAY, linewidth=0.8, zorder=0)
    figure.colorbar(points, ax=panel, aspect=30, label="input value").set_ticks(
        [0, 1], labels=["low", "high"]
    )


def _compute_swarm_offsets(bins: pd.Series) -> Array:
    """Return vertical offsets that stack the points of each bin alternately above and below their row."""
    index_in_bin = bins.groupby(bins).cumcount().to_numpy()
    offsets = np.ceil(index_in_bin / 2) * np.where(index_in_bin % 2, 1, -1)
    return np.asarray(0.38 * offsets / max(np.abs(offsets).max(), 3))


def plot_contributions(spec: Spec, explanation: Explanation) -> Figure:
    """Plot each property's Shapley values, which lead from the mean prediction to the recipe's."""
    figure, panels = create_panels(len(explanation.predicted), 3, (4.2, 3.2))
    for panel, (name, predicted) in zip(panels, explanation.predicted.items(), strict=True):
        rows = explanation.pushes[explanation.pushes["property"] == name].head(MAX_INPUT_COUNT)
        panel.barh(range(len(rows)), rows["push"], color=np.where(rows["push"] > 0, ORANGE, BLUE).tolist())
        panel.set_yticks(range(len(rows)), [escape_mathtext(text) for text in rows["input"]])
        panel.invert_yaxis()
        panel.axvline(0, color=GRAY, linewidth=0.8)
        panel.set_xlabel(f"contribution to {format_axis_label(spec, name)}")
        title = f"from {format_rounded(explanation.typical[name])} to {format_rounded(predicted)}"
        panel.set_title(title, fontsize=10, loc="left")
    return figure
