"""Figures of a campaign's front, progress, earlier predictions and measured curves."""

from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from designloop.analysis.status import Status
from designloop.display.figures.canvas import (
    BLUE,
    GRAY,
    MAX_VECTOR_POINTS,
    ORANGE,
    add_shared_legend,
    create_panels,
    escape_mathtext,
    format_axis_label,
)
from designloop.display.layouts import get_progress_curve
from designloop.display.numbers import format_quantity
from designloop.outcomes.front import compute_eligible_mask
from designloop.outcomes.values import pool_recipe_values
from designloop.records import Snapshot
from designloop.spec import Property, Spec

MAX_PAIRED_PROPERTIES = 4
MAX_CURVE_COUNT = 80
MAX_LABELED_CURVES = 7
BOUND_ARROW = Path([(0, 0), (1, 0), (0.7, 0.2), (1, 0), (0.7, -0.2), (1, 0)])
BOUND_ARROW_ANGLES = {(0, 1): 0, (1, 1): 90, (0, -1): 180, (1, -1): 270}
"""Degrees, by axis index and the sign of the bound."""


def plot_front(snapshot: Snapshot, front: pd.DataFrame, pending: pd.DataFrame) -> Figure:
    """Plot the scored properties in pairs: of many, the first against the rest; of one, by round."""
    spec, (values, bounds) = snapshot.spec, pool_recipe_values(snapshot)
    is_measured = snapshot.has_state("measured")
    names = [p.name for p in spec.scored_properties]
    pairs = [
        pair for pair in combinations(names, 2) if len(names) <= MAX_PAIRED_PROPERTIES or names[0] in pair
    ]
    pairs = pairs or [("round", names[0])]
    size = (9.6, 4.8) if len(pairs) == 1 else (4.8 if len(pairs) in (2, 4) else 3.6, 3.4)
    figure, panels = create_panels(len(pairs), 3, size)
    rounds = snapshot.samples.set_index("sample")["round"]
    samples, eligible = values.assign(round=rounds.to_numpy()), compute_eligible_mask(snapshot)
    pending = pending.assign(round=pending["sample"].map(rounds))
    for panel, (x, y) in zip(panels, pairs, strict=True):
        _draw_samples(panel, samples[eligible], x, y, "measured", color=GRAY, alpha=0.55, linewidths=0)
        _draw_pending(panel, pending, x, y)
        if len(front):
            _draw_front(panel, front, x, y, connected=len(spec.goals) == 2 and (x, y) == pairs[0])
        _draw_limits(panel, spec.properties.get(x), spec.properties[y])
        _draw_ineligible(panel, samples[is_measured & ~eligible], x, y, len(front) > 1)
        _draw_bounds(panel, samples[is_measured], bounds[is_measured], x, y)
        panel.set(xlabel=format_axis_label(spec, x), ylabel=format_axis_label(spec, y))
        if x == "round":
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_shared_legend(figure, ncols=7, fontsize=9, columnspacing=1.2, handletextpad=0.3)
    return figure


def _draw_samples(panel: Axes, samples: pd.DataFrame, x: str, y: str, label: str, **style: Any) -> None:
    if len(samples):
        is_dense = len(samples) > MAX_VECTOR_POINTS
        panel.scatter(
            samples[x], samples[y], s=10 if is_dense else 26, rasterized=is_dense, label=label, **style
        )


def _draw_bounds(panel: Axes, samples: pd.DataFrame, bounds: pd.DataFrame, x: str, y: str) -> None:
    """Draw an arrow from each censored value towards the values that it allows."""
    signs = bounds.reindex(columns=[x, y], fill_value=0).to_numpy()
    for (axis, sign), angle in BOUND_ARROW_ANGLES.items():
        if len(censored := samples[signs[:, axis] == sign]):
            marker = MarkerStyle(BOUND_ARROW).rotated(deg=angle)
            style: dict[str, Any] = {"color": "#222", "mfc": "none", "ms": 21, "ls": ""}
            panel.plot(
                censored[x], censored[y], marker=marker, label="bound", scalex=False, scaley=False, **style
            )


def _draw_ineligible(panel: Axes, samples: pd.DataFrame, x: str, y: str, keep_zoom: bool) -> None:
    """Draw `samples` in the background. With `keep_zoom`, they at most double each axis range."""
    xlim, ylim = panel.get_xlim(), panel.get_ylim()
    _draw_samples(panel, samples, x, y, "outside the ranges or limits", fc="none", ec="#c4c4c4", zorder=0.5)
    panel.autoscale()
    if keep_zoom:
        panel.set(xlim=_expand_range(xlim, panel.get_xlim()), ylim=_expand_range(ylim, panel.get_ylim()))


def _expand_range(inner: tuple[float, float], outer: tuple[float, float]) -> tuple[float, float]:
    margin = (inner[1] - inner[0]) / 2
    return max(outer[0], inner[0] - margin), min(outer[1], inner[1] + margin)


def _draw_front(panel: Axes, front: pd.DataFrame, x: str, y: str, connected: bool) -> None:
    members = front[~front["is_dominated"]] if "is_dominated" in front else front
    line, recommended = members.sort_values(x), front[front["best_compromise"]]
    size = 6 if len(front) < MAX_VECTOR_POINTS / 10 else 3
    if len(front) > 1:
        panel.plot(line[x], line[y], "o-" if connected else "o", color=BLUE, ms=size, lw=1, label="front")
    panel.plot(recommended[x], recommended[y], "*", color="#f0b400", mec="#222", ms=17, label="recommended")


def _draw_pending(panel: Axes, pending: pd.DataFrame, x: str, y: str) -> None:
    def get_error_bars(name: str) -> tuple[pd.Series, list[pd.Series] | None]:
        if name == "round":
            return pending[name] + np.linspace(-0.15, 0.15, len(pending)), None
        center = pending[f"{name}_pred"]
        return center, [center - pending[f"{name}_lo"], pending[f"{name}_hi"] - center]

    (x_values, x_errors), (y_values, y_errors) = get_error_bars(x), get_error_bars(y)
    if (x_values.notna() & y_values.notna()).any():
        style: dict[str, Any] = {"color": ORANGE, "ecolor": f"{ORANGE}77", "markersize": 5, "elinewidth": 1}
        panel.errorbar(x_values, y_values, y_errors, x_errors, "D", label="pending, 90% interval", **style)


def _draw_limits(panel: Axes, x_property: Property | None, y_property: Property) -> None:
    for property_spec, draw_line in ((x_property, panel.axvline), (y_property, panel.axhline)):
        for limit in (property_spec.min, property_spec.max) if property_spec else ():
            if limit is not None:
                draw_line(limit, color=GRAY, linestyle="--", linewidth=0.8, zorder=0, label="limit")
        if property_spec and isinstance(property_spec.goal, float):
            draw_line(property_spec.goal, color=BLUE, linestyle=":", linewidth=1, label="target")


def plot_progress(status: Status) -> Figure:
    """Plot the progress metric by round and, with `[costs]`, by the cost spent."""
    panel_count = 2 if status.costs else 1
    figure, panels = create_panels(panel_count, 2, (9.6 / panel_count, 2.9))
    label, values = get_progress_curve(status)
    panels[0].plot(status.progress["round"], values, "o-", color=BLUE)
    panels[0].set(xlabel="round", ylabel=escape_mathtext(label))
    panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    if status.costs:
        panels[1].plot(status.progress["cost_spent"], values, "o-", color=BLUE)
        panels[1].set_xlabel("cost spent")
        if status.costs.budget is not None:
            panels[1].axvline(status.costs.budget, color=GRAY, linestyle="--", linewidth=0.8, label="budget")
            panels[1].legend(frameon=False, fontsize=9, loc="lower center")
    if len(status.spec.goals) == 1 and f"{values.name}_bound" in status.progress:
        bounds = status.progress[f"{values.name}_bound"].to_frame(values.name)
        for panel, x in zip(panels, ("round", "cost_spent"), strict=False):
            _draw_bounds(panel, status.progress, bounds, x, str(values.name))
    return figure


def plot_forecasts(spec: Spec, results: pd.DataFrame) -> Figure:
    """Plot each proposal's prediction and interval against the value measured afterwards."""
    names = [name for name in spec.properties if results["property"].eq(name).any()]
    figure, panels = create_panels(len(names), 3, (3.8, 3.2))
    for panel, name in zip(panels, names, strict=True):
        rows = results[results["property"] == name]
        errors = [rows["pred"] - rows["lo"], rows["hi"] - rows["pred"]]
        panel.errorbar(rows["measured"], rows["pred"], errors, fmt="o", color=BLUE, ecolor=f"{BLUE}55", ms=4)
        diagonal = np.nanquantile(rows[["measured", "lo", "hi"]].to_numpy(float), [0, 1])
        panel.plot(diagonal, diagonal, color=GRAY, linewidth=1, zorder=0)
        panel.set(xlabel=f"measured {format_axis_label(spec, name)}", ylabel="predicted at proposal")
    return figure


def plot_curves(spec: Spec, points: pd.DataFrame, front_samples: list[str]) -> Figure:
    """Plot the columns (sample, x, y): a subset of `front_samples` in color, the latest samples in gray.

    The curves of a precision resistor vary by parts per million, so they are shown relative to the reference.
    """
    _, x, y = points.columns
    curves = {name: curve.sort_values(x) for name, curve in points.groupby("sample", sort=False)}
    fits = [p.curve for p in spec.properties.values() if p.curve and p.curve.property == y]
    reference = next((fit.reference for fit in fits if fit.function.startswith("tcr_")), None)
    if reference is not None:
        for curve in curves.values():
            curve[y] = 1e6 * (curve[y] / np.interp(reference, curve[x], curve[y], np.nan, np.nan) - 1)
    labeled = [name for name in front_samples if name in curves]
    labeled = labeled[:: ceil(len(labeled) / MAX_LABELED_CURVES) or 1]
    figure, (panel,) = create_panels(1, 1, (9.6, 4.2))
    for curve in list(curves.values())[-MAX_CURVE_COUNT:]:
        panel.plot(curve[x], curve[y], color=GRAY, alpha=0.25, linewidth=0.8)
    lines = [panel.plot(curves[name][x], curves[name][y], ".-", lw=1, markersize=4)[0] for name in labeled]
    if lines:
        labels = map(escape_mathtext, labeled)
        figure.legend(lines, labels, title="on the front", frameon=False, loc="outside right upper")
    panel.set(xlabel=format_axis_label(spec, x), ylabel=format_axis_label(spec, y))
    if reference is not None:
        origin = format_quantity(reference, spec.conditions[x].unit)
        panel.set_ylabel(escape_mathtext(f"change in {y} from {origin} (ppm)"))
        if (max_change := pd.Series([curves[name][y].abs().max() for name in labeled]).max()) > 0:
            panel.set_ylim(-2 * max_change, 2 * max_change)
    return figure
