"""Colors, panel grids, text escaping and saving, shared by all figures."""

import warnings
from math import ceil
from pathlib import Path
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from designloop.display.columns import get_column_units
from designloop.display.numbers import format_label
from designloop.files import write_atomically
from designloop.spec import Spec

BLUE, ORANGE, GREEN, GRAY = "#0072b2", "#d55e00", "#009e73", "#777777"
COLORS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAX_VECTOR_POINTS = 500


def create_panels(
    count: int, max_columns: int, size: tuple[float, float] = (3.8, 3.0)
) -> tuple[Figure, list[Axes]]:
    """Create a figure with `count` panels, each of `size` inches."""
    row_count = ceil(count / max_columns)
    column_count = ceil(count / row_count)
    figure = Figure(figsize=(size[0] * column_count, size[1] * row_count), layout="constrained")
    panels = [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, panels


def add_shared_legend(figure: Figure, **options: Any) -> None:
    """Add one legend above the panels, with each distinct label once."""
    handles = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside upper center", frameon=False, **options)


def escape_mathtext(text: object) -> str:
    return str(text).replace("$", r"\$")


def format_axis_label(spec: Spec, name: str) -> str:
    return escape_mathtext(format_label(name, get_column_units(spec).get(name)))


def render_figure(figure: Figure, target: Path | IO[bytes], **options: Any) -> None:
    with warnings.catch_warnings():
        # The default font lacks some scripts; the figure is still usable.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(target, **options)


def save_figure(figure: Figure, path: Path, note: str = "") -> None:
    """Write `figure` atomically in the format of the suffix of `path`, with `note` as a footer."""
    if note:
        figure.supxlabel(escape_mathtext(note), fontsize=8, color=GRAY)
    with write_atomically(path) as temporary_path:
        render_figure(figure, temporary_path, format=path.suffix[1:].lower(), dpi=130)
