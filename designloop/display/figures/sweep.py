"""Figures of predictions over one or two inputs."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from designloop.analysis.sweep import Sweep
from designloop.display.figures.canvas import COLORS, GRAY, create_panels, escape_mathtext, format_axis_label

INFEASIBLE_LABEL = "not allowed"


def plot_sweep(sweep: Sweep) -> Figure:
    return _plot_curves(sweep) if len(sweep.inputs) == 1 else _plot_maps(sweep)


def _plot_curves(sweep: Sweep) -> Figure:
    """Plot each property with its 90% band, and the normalised curves if any cross."""
    table, has_crossings, (input_name,) = sweep.table, len(sweep.crossings) > 0, sweep.inputs
    figure, panels = create_panels(len(sweep.properties) + has_crossings, 3)
    colors = dict(zip(sweep.properties, cycle(COLORS)))
    x = table[input_name]
    for panel, (name, color) in zip(panels, colors.items(), strict=False):
        center, low, high = (table[f"{name}_{suffix}"] for suffix in ("pred", "lo", "hi"))
        if is_numeric_dtype(x):
            panel.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0, label="90% band")
            panel.plot(x, center, color=color)
            if table["allowed"].nunique() > 1:
                infeasible = (~table["allowed"]).rolling(3, min_periods=1, center=True).max() > 0
                transform = panel.get_xaxis_transform()
                panel.fill_between(
                    x,
                    0,
                    1,
                    infeasible,
                    transform=transform,
                    color="#eeeeee",
                    zorder=0,
                    label=INFEASIBLE_LABEL,
                )
            panels[0].legend(fontsize=8, edgecolor="none")
        else:
            errors = [center - low, high - center]
            panel.errorbar(x.map(escape_mathtext), center, errors, fmt="o", color=color, capsize=4)
            panel.margins(x=0.2)
        panel.set_ylabel(format_axis_label(sweep.spec, name))
    if has_crossings:
        _draw_crossings(panels[-1], sweep, colors)
    for panel in panels:
        panel.set(**_get_axis_options("x", sweep, input_name))
    return figure


def _draw_crossings(panel: Axes, sweep: Sweep, colors: dict[str, str]) -> None:
    crossings = sweep.crossings
    for name, curve in sweep.normalised.items():
        panel.plot(sweep.table[sweep.inputs[0]], curve, color=colors[name], label=escape_mathtext(name))
    for crossing in crossings.itertuples():
        panel.axvspan(crossing.low, crossing.high, color=GRAY, alpha=0.2, linewidth=0)
        panel.axvline(crossing.at, color=GRAY, linestyle="--", linewidth=1)
    panel.set_title("crossing at " + ", ".join(f"{value:.3g}" for value in crossings["at"][:4]), fontsize=10)
    panel.set_ylabel("from worst (0) to best (1)")
    panel.legend(fontsize=8, edgecolor="none")


def _plot_maps(sweep: Sweep) -> Figure:
    """Plot a map of each property, faded outside the campaign's ranges and constraints."""
    x_name, y_name = sweep.inputs
    figure, panels = create_panels(len(sweep.properties), 3, (4.6, 3.6))
    grids: pd.DataFrame = sweep.table.pivot(index=y_name, columns=x_name)
    for panel, name in zip(panels, sweep.properties, strict=True):
        values, allowed = grids[f"{name}_pred"].astype(float), grids["allowed"].astype(float)
        y, x = (axis if is_numeric_dtype(axis) else axis.map(escape_mathtext) for axis in values.axes)
        if all(is_numeric_dtype(axis) and len(axis) > 1 for axis in (x, y)):
            figure.colorbar(panel.contourf(x, y, values, levels=14), ax=panel)
            if allowed.min(axis=None) < allowed.max(axis=None):
                panel.contourf(x, y, allowed, [-1, 0.5], colors=[(1, 1, 1, 0.65)])
                panel.set_title(f"faded: {INFEASIBLE_LABEL}", fontsize=8, loc="right", color=GRAY)
        else:
            figure.colorbar(panel.pcolormesh(list(x), list(y), values), ax=panel)
        panel.set_title(format_axis_label(sweep.spec, name), fontsize=10, loc="left")
        panel.set(**_get_axis_options("x", sweep, x_name), **_get_axis_options("y", sweep, y_name))
    return figure


def _get_axis_options(axis: str, sweep: Sweep, name: str) -> dict[str, str]:
    options = {f"{axis}label": format_axis_label(sweep.spec, name)}
    is_log = name in sweep.spec.process and sweep.spec.process[name].log and sweep.table[name].min() > 0
    return options | {f"{axis}scale": "log"} if is_log else options
