"""The figure of a recipe's production windows."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from designloop.display.figures.canvas import (
    BLUE,
    ORANGE,
    add_shared_legend,
    create_panels,
    escape_mathtext,
    format_axis_label,
)
from designloop.display.numbers import format_probability
from designloop.spec import Spec


def plot_tolerance(spec: Spec, table: pd.DataFrame) -> Figure:
    """Plot each input's searched range, window, nominal value and ±3 sd of production scatter."""
    figure, panels = create_panels(len(table), 1, (8.0, 0.6 + 0.9 / len(table)))
    for panel, row in zip(panels, table.itertuples(), strict=True):
        panel.hlines(0, row.range_low, row.range_high, "#dddddd", linewidth=14, label="searched range")
        panel.hlines(0, row.low, row.high, BLUE, linewidth=14, alpha=0.5, label="limits predicted to hold")
        if pd.notna(row.sd):
            errors = [[min(3 * row.sd, row.nominal - row.range_low)], [3 * row.sd]]
            panel.errorbar(row.nominal, 0, xerr=errors, color=ORANGE, capsize=4, label="±3 sd")
        panel.plot(row.nominal, 0, "o", color="black", markersize=5, label="nominal")
        if row.input in spec.process and spec.process[row.input].log and row.range_low > 0:
            panel.set_xscale("log")
            panel.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            panel.xaxis.set_minor_formatter(NullFormatter())
        panel.set_yticks([0], [format_axis_label(spec, row.input)])
        panel.tick_params(left=False)
        panel.spines["left"].set_visible(False)
    title = f"Production windows of {escape_mathtext(table.attrs['sample'])}"
    if table.attrs["yield"] is not None:
        title += f": predicted yield {format_probability(table.attrs['yield'])}"
    add_shared_legend(figure, title=title, ncols=4)
    return figure
