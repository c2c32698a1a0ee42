"""Character plots. Series have distinct symbols, so they are readable without color.

No plotting library is used, because importing one would take longer than the rest of `status`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

from designloop.display.numbers import format_numbers
from designloop.display.terminal import escape_control_characters, get_console, print_text
from designloop.records import Array

type Cell = str | tuple[str, str]

MIN_WIDTH, MAX_WIDTH = 20, 100
COLUMNS_PER_TICK = 8
LINE_STYLES = (("●", "cyan"), ("○", "magenta"), ("+", "green"), ("x", "yellow"), ("*", "blue"), ("#", "red"))


@dataclass(frozen=True)
class PlotSeries:
    label: str
    x: Any
    y: Any
    symbol: str
    color: str
    connected: bool = False

    @property
    def points(self) -> Array:
        """The finite points, shape (rows, 2)."""
        points = np.column_stack([self.x, self.y]).astype(float)
        return np.asarray(points[np.isfinite(points).all(axis=1)])


@dataclass(frozen=True)
class Axis:
    """Evenly spaced `ticks`, `spacing` character cells apart."""

    ticks: Array
    spacing: int

    @property
    def cell_count(self) -> int:
        return self.spacing * (len(self.ticks) - 1) + 1

    @property
    def labels(self) -> dict[int, str]:
        return {index * self.spacing: label for index, label in enumerate(format_numbers(self.ticks))}

    def locate_cells(self, values: Array) -> NDArray[np.intp]:
        return np.rint(np.interp(values, self.ticks[[0, -1]], [0, self.cell_count - 1])).astype(np.intp)


def plot_lines(lines: Mapping[str, tuple[Any, Any]], xlabel: str, ylabel: str, title: str = "") -> None:
    """Plot `lines`, which maps a label to its (x, y) values."""
    styled = zip(lines.items(), cycle(LINE_STYLES))
    series = [PlotSeries(label, x, y, *style, connected=True) for (label, (x, y)), style in styled]
    plot_series(series[::-1], xlabel, ylabel, title, height=13)


def plot_series(
    series: Sequence[PlotSeries], xlabel: str, ylabel: str, title: str = "", height: int = 19
) -> None:
    """Plot later series over earlier ones, skipping non-finite points."""
    series = [item for item in series if len(item.points)]
    if not series:
        return
    console, (x, y) = get_console(), np.concatenate([item.points for item in series]).T
    y_axis = _create_axis(y, height, height // 3) if np.ptp(y) else Axis(y[:1], 1)
    y_labels = y_axis.labels
    margin = max(map(len, y_labels.values()))
    width = max(min(console.width, MAX_WIDTH) - margin - 2, MIN_WIDTH)
    x_axis = _create_axis(x, width, width // COLUMNS_PER_TICK)
    rows = [
        Text.assemble((f"{y_labels.get(row, ''):>{margin}} {'┤' if row in y_labels else '│'}", "dim"), *cells)
        for row, cells in enumerate(_rasterize_series(series, x_axis, y_axis))
    ]
    if title:
        print_text(title, "bold")
    print_text(ylabel, "dim")
    footer = _format_x_axis(x_axis, margin + 2, escape_control_characters(xlabel))
    for line in [*reversed(rows), *(Text(text, "dim") for text in footer)]:
        line.rstrip()
        console.print(line, soft_wrap=True)
    if len(series) > 1:
        legend = (
            Text.assemble((item.symbol, item.color), " ", escape_control_characters(item.label))
            for item in reversed(series)
        )
        console.print(Text("   ").join(legend))
    console.print()


def _create_axis(values: Array, max_cells: int, max_intervals: int) -> Axis:
    """Cover `values` with ticks at multiples of 1, 2 or 5 times a power of ten."""
    low, high = float(values.min()), float(values.max())
    span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    power = 10.0 ** np.floor(np.log10(span / max_intervals))
    step = next(
        float(power * factor) for factor in (1, 2, 5, 10, 20) if power * factor * max_intervals >= span
    )
    step = max(step, 1.0) if (values == values.round()).all() else step
    first = np.floor(low / step + 1e-9)
    last = max(np.ceil(high / step - 1e-9), first + 1)
    ticks = np.arange(first, last + 1) * step
    return Axis(ticks, (max_cells - 1) // (len(ticks) - 1))


def _rasterize_series(series: Sequence[PlotSeries], x_axis: Axis, y_axis: Axis) -> list[list[Cell]]:
    """Return the rows of cells from the bottom up; a cell is a space or a (symbol, color) pair."""
    canvas: list[list[Cell]] = [[" "] * x_axis.cell_count for _ in range(y_axis.cell_count)]
    layers = [(item.points, item.symbol, item.color) for item in series]
    for item in series:
        if item.connected:
            x, y = item.points.T
            dense_x = np.linspace(x[0], x[-1], x_axis.cell_count)
            layers.insert(0, (np.column_stack([dense_x, np.interp(dense_x, x, y)]), "·", item.color))
    for points, symbol, color in layers:
        for column, row in zip(
            x_axis.locate_cells(points[:, 0]), y_axis.locate_cells(points[:, 1]), strict=True
        ):
            canvas[row][column] = symbol, color
    return canvas


def _format_x_axis(axis: Axis, indent: int, name: str) -> list[str]:
    """Return three lines: the axis, its tick labels and its name."""
    labels, label_line = axis.labels, ""
    for column, label in labels.items():
        start = min(indent + column - len(label) // 2, indent + axis.cell_count - len(label))
        if start > len(label_line):
            label_line = label_line.ljust(start) + label
    axis_line = "".join("┬" if column in labels else "─" for column in range(axis.cell_count))
    return [f"{'└':>{indent}}{axis_line}", label_line, " " * indent + name.center(axis.cell_count)]
