"""Blocks of a self-contained HTML page. The template escapes all text."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from designloop.display.columns import format_cells, is_numeric
from designloop.display.figures.canvas import render_figure
from designloop.display.terminal import escape_control_characters, split_formula

PIXELS_PER_INCH = 100
MAX_UNBROKEN_FORMULA_LENGTH = 48


@dataclass(frozen=True)
class ImageBlock:
    data_uri: str
    width: int
    caption: str


@dataclass(frozen=True)
class TableBlock:
    """`headers` holds (name, unit, is_numeric). With a `summary`, the table is collapsed under that title."""

    headers: list[tuple[str, str, bool]]
    rows: list[tuple[str, ...]]
    summary: str = ""

    def split_cell(self, column_index: int, cell: str) -> list[str]:
        """Split `cell` where the browser may break the line: between the terms of a long formula."""
        is_long = self.headers[column_index][0] == "formula" and len(cell) > MAX_UNBROKEN_FORMULA_LENGTH
        return split_formula(cell) if is_long else [cell]


@dataclass(frozen=True)
class CodeBlock:
    text: str
    summary: str


type Block = str | ImageBlock | TableBlock | CodeBlock


def create_image_block(figure: Figure, caption: str) -> ImageBlock:
    buffer = io.BytesIO()
    # Text stays text, so that the browser supplies the glyphs that matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        render_figure(figure, buffer, format="svg", dpi=150, metadata={"Date": None})
    # A control character in user text would make the SVG invalid XML.
    svg = escape_control_characters(buffer.getvalue().decode()).encode()
    data_uri = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return ImageBlock(data_uri, round(figure.get_figwidth() * PIXELS_PER_INCH), caption)


def create_table_block(
    frame: pd.DataFrame, units: Mapping[str, str] | None = None, summary: str = ""
) -> TableBlock:
    headers = [(name, (units or {}).get(name, ""), is_numeric(column)) for name, column in frame.items()]
    rows = zip(*(format_cells(column) for _, column in frame.items()), strict=True)
    return TableBlock(headers, list(rows), summary)


def render_template(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("designloop.display"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name).render(values)
