"""Whether the mark in `1,234` or `1.234` is a decimal or a thousands separator."""

import re
from enum import Enum, auto

import numpy as np

MAX_DECADES = 1.2
"""How far a reading may lie from the column's median, in powers of ten, and still be plausible."""

_DECIMAL_USE = {
    mark: re.compile(rf"\{mark}(?:(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)(?![\d.,])|(?<=0.)(?<!\d0.)\d)")
    for mark in ".,"
}


class MarkRole(Enum):
    DECIMAL = auto()
    THOUSANDS = auto()
    AMBIGUOUS = auto()


def find_decimal_marks(text: str) -> set[str]:
    """Return the marks that a text uses as only a decimal mark can be: in 1,5 or 0.125, but not in 1,234."""
    return {mark for mark, pattern in _DECIMAL_USE.items() if pattern.search(text)}


def classify_mark(
    mark: str, ambiguous_values: list[float], other_values: list[float], table_marks: set[str], delimiter: str
) -> MarkRole:
    """Classify a mark that its own column does not use as a decimal mark.

    Args:
        ambiguous_values: The magnitudes of the cells with the mark, read as decimals.
        other_values: The column's other non-zero magnitudes.
        table_marks: The decimal marks of the table's numeric columns.
    """
    decades = np.log10(np.median(other_values) / np.median(ambiguous_values)) if other_values else np.nan
    fits_decimal, fits_thousands = abs(decades) < MAX_DECADES, abs(decades - 3) < MAX_DECADES
    if table_marks == {mark} or (mark == "." and delimiter == "," and not table_marks):
        # The file's convention is clear, unless the column fits the other reading closely.
        return MarkRole.AMBIGUOUS if abs(decades - 3) < 0.5 else MarkRole.DECIMAL
    if fits_thousands or (mark == "," and table_marks == {"."} and not fits_decimal):
        return MarkRole.THOUSANDS
    is_customary = not table_marks and (mark == "." or delimiter == ";")
    return MarkRole.DECIMAL if fits_decimal or is_customary or mark in table_marks else MarkRole.AMBIGUOUS
