"""Terminal output. User text is printed literally: no markup, emoji codes or escape sequences."""

import os
import re
from collections.abc import Sequence
from textwrap import fill

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
ALLOY_FORMULA = re.compile(r"(?<!\S)(?:[A-Z][a-z]?[\d.-]*+){2,}+,?(?!\S)")


def get_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def escape_control_characters(text: str) -> str:
    """Replace control and bidirectional-override characters with backslash escapes."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def split_formula(formula: str) -> list[str]:
    """Split an alloy formula into terms of one element and its amount."""
    return re.split("(?<=-)" if "-" in formula else "(?<=.)(?=[A-Z])", formula)


def wrap_formulas(text: str, width: int) -> str:
    """Break the alloy formulas in `text` that exceed `width`, between their terms."""

    def wrap_formula(match: re.Match[str]) -> str:
        lines = [""]
        for term in split_formula(match[0]):
            if lines[-1] and len(lines[-1] + term) > width:
                lines.append("")
            lines[-1] += term
        return "\n".join(lines)

    return ALLOY_FORMULA.sub(wrap_formula, text) if len(text) > width else text


def print_text(text: str, style: str = "", *, stderr: bool = False, wrap: bool = True) -> None:
    """Print `text`, wrapped at spaces if the console width is known; a pipe or log gets whole lines."""
    console = get_console(stderr=stderr)
    text = escape_control_characters(text)
    if wrap and _has_width(console):
        # Paths and options stay unbroken so that they can be copied.
        lines = wrap_formulas(text, console.width).split("\n")
        text = "\n".join(
            fill(line, console.width, break_long_words=False, break_on_hyphens=False) for line in lines
        )
    console.print(Text(text, style), soft_wrap=True)


def print_list(label: str, items: Sequence[str], style: str = "") -> None:
    """Print `items`, wrapped between items, and separated by semicolons if any contains a comma."""
    console, separator = get_console(), ";" if any("," in item for item in items) else ","
    lines = [f"{label}:"]
    for item in [*(item + separator for item in items[:-1]), *(items[-1:] or ["none"])]:
        if _has_width(console) and cell_len(f"{lines[-1]} {item}") > console.width:
            lines.append(" ")
        lines[-1] += f" {item}"
    print_text("\n".join(lines), style)


def _has_width(console: Console) -> bool:
    return console.is_terminal or "COLUMNS" in os.environ
