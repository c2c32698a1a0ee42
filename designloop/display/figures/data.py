"""Histograms of the data, and parity plots of held-out predictions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from designloop.analysis.evaluation import Evaluation
from designloop.display.figures.canvas import (
    BLUE,
    COLORS,
    GRAY,
    MAX_VECTOR_POINTS,
    ORANGE,
    create_panels,
    escape_mathtext,
    format_axis_label,
)
from designloop.spec import Spec

MAX_HISTOGRAM_COUNT = 24


def plot_histograms(spec: Spec, table: pd.DataFrame) -> Figure:
    """Plot a histogram of each free input, and of each property with its kernel density estimate."""
    numeric = table.select_dtypes("number")
    inputs = (spec.composition.elements if spec.composition else {}) | spec.process
    free_inputs = [name for name in numeric if name in inputs and not inputs[name].fixed]
    names = [name for name in numeric if name in spec.properties] + free_inputs
    names = names[:MAX_HISTOGRAM_COUNT] or list(numeric)
    figure, panels = create_panels(len(names), 4, (3.2, 2.5))
    for panel, name in zip(panels, names, strict=True):
        values, is_property = numeric[name].dropna().to_numpy(), name in spec.properties
        bin_count = int(np.clip(np.sqrt(len(values)), 5, 30))
        color = BLUE if is_property else GRAY
        _, edges, _ = panel.hist(values, bin_count, color=color, alpha=0.6, edgecolor="white")
        if is_property and np.ptp(values) > 1e-9 * np.abs(values).max():
            grid = np.linspace(edges[0], edges[-1], 200)
            panel.plot(grid, gaussian_kde(values)(grid) * len(values) * (edges[1] - edges[0]), color=ORANGE)
        panel.set(xlabel=format_axis_label(spec, name), ylabel="samples")
    return figure


def plot_parity(spec: Spec, evaluation: Evaluation) -> Figure:
    """Plot predicted against measured values, with a row per property and a column per model."""
    table, scores = evaluation.predictions, evaluation.scores.set_index(["held_out", "property", "model"])
    names, models, labels = (list(table[column].unique()) for column in ("property", "model", "held_out"))
    column_count = len(models) if 1 < len(models) <= 6 else 4
    figure, panels = create_panels(len(names) * len(models), column_count, (3.1, 3.2))
    for index, panel in enumerate(panels):
        name, model = names[index // len(models)], models[index % len(models)]
        property_rows = table[table["property"] == name]
        for color, label in zip(COLORS, labels, strict=False):
            rows = property_rows[(property_rows["model"] == model) & (property_rows["held_out"] == label)]
            if len(rows):
                score = scores.loc[label, name, model]
                metrics = f"MAE {score['mae']:.3g}" + (
                    f", R² {score['r2']:.3f}" if pd.notna(score["r2"]) else ""
                )
                panel.scatter(
                    rows["measured"],
                    rows["pred"],
                    s=np.clip(2000 / len(rows), 5, 24),
                    color=color,
                    alpha=0.6,
                    linewidths=0,
                    rasterized=len(rows) > MAX_VECTOR_POINTS,
                    label=f"{label}\n{metrics}" if len(labels) > 1 else metrics,
                )
        diagonal = [property_rows["measured"].min(), property_rows["measured"].max()]
        panel.plot(diagonal, diagonal, color=GRAY, linewidth=1, zorder=0)
        panel.set(xlabel=f"measured {format_axis_label(spec, name)}", ylabel="predicted")
        panel.set_title(f"{escape_mathtext(name)}: {model}", fontsize=10, loc="left")
        # With one test set, the legend's marker would be mistaken for a data point.
        style = {"markerscale": len(labels) > 1, "handletextpad": 0, "borderpad": 0}
        panel.legend(fontsize=8, frameon=False, loc="upper left", **style)
    return figure
