"""The content of one cell: text, or a number with its standard deviation, bound and unit."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from designloop.errors import DataError
from designloop.readers.grid import Cell

MAX_NUMBER_LENGTH = 100
MAX_MAGNITUDE = 1e100
UNCALCULATED = "=(not calculated)"
MISSING_TEXT = frozenset(
    ("", "--", "---", *"-–—−?./", "n/a", "n.a.", "n.a", "na", "#n/a", "<na>", "nan", "null")
)
MISSING_NUMBER = MISSING_TEXT | {
    *("none", "nd", "n.d.", "n.d", "n/d", "nm", "n.m.", "n/m", "k.a.", "tbd", "pending", "missing", "??"),
    *("n.b.", "n. b.", "nicht gemessen", "non mesuré", "未测", "未测试"),
    *("unknown", "not measured", "not tested", "not determined", "not available", "not detected"),
}
BOOLEANS = dict.fromkeys(("yes", "y", "true", "x", "✓", "wahr", "vrai"), 1.0)
BOOLEANS |= dict.fromkeys(("no", "n", "false", "falsch", "faux"), 0.0)
SPREADSHEET_ERROR = re.compile(r"#[A-ZÜ¡¿/0]+[!?]")
AMBIGUOUS_NUMBER = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,eE])")
"""1,234 or 1.234: the mark is a decimal or a thousands separator."""
ROOM_TEMPERATURE_PATTERN = r"(?i:r\.?t\.?|(?:room|ambient)(?:[ -]temp(?:erature|\.)?)?|室温)"

_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))
_FORMULA_ESCAPE = re.compile(r"^'(?='*[=+\-@\t\r])")
_DIGITS = r"(?:\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)"
_NUMBER = rf"[-+]? ?{_DIGITS}(?:[eE][-+]?\d+| ?[x×*·] ?10(?:\^[-+]?|[-+])\d+)?"
_BOUNDED_NUMBER = re.compile(rf"[<>]?{_NUMBER}")
_QUANTITY = re.compile(
    rf"(?:(?P<bound>[<>]=?|[≤≥⩽⩾])|~|≈|ca\.?|approx\.?)? ?(?P<value>{_NUMBER})"
    rf"(?: ?(?P<value_unit>[^\d\s±+-][^±+]*?)?? ?(?:±|\+/?-) ?(?P<sd>{_NUMBER})"
    rf"|(?: ?- ?| to )(?P<high>{_NUMBER}))?"
    r" ?(?P<unit>(?:[^\W\d_]|[%°/]|(?<= )1/).*)?"
)
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(?:[.,][0-9]{1,20})?")
_GROUPED_DIGITS = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_DURATIONS = (
    re.compile(r"(?P<h>\d{1,6}):(?P<min>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)"),
    re.compile(r"(?P<h>\d{1,6}) ?h ?(?P<min>[0-5]\d)"),
    re.compile(
        r"(?=.*[a-z] ?\d)(?:(?P<d>\d{1,4}) ?d(?:ays?)? ?)?(?:(?P<h>\d{1,6}) ?h(?:rs?|ours?)? ?)?"
        r"(?:(?P<min>\d{1,4}) ?m(?:ins?)? ?)?(?:(?P<s>\d{1,4}) ?s(?:ec)?)?"
    ),
)
_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1}


class Quantity(NamedTuple):
    """`sign` is -1 for `<value` and 1 for `>value`. For a range, `value` is the midpoint."""

    value: float = math.nan
    sd: float = math.nan
    sign: int = 0
    unit: str = ""
    is_range: bool = False


ROOM_TEMPERATURE = Quantity(25, unit="RT")
"""The value is in °C; the pseudo-unit lets a test condition substitute its own room temperature."""


def convert_to_cell(value: Any) -> Cell:
    """Convert a workbook or DataFrame value to a float or a string, with "" for a blank."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    is_inexact_integer = isinstance(value, int | np.integer) and abs(int(value)) > 2**53
    if isinstance(value, Real | Decimal) and not is_inexact_integer:
        return float(value)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.date) else str(value)


def format_cell(cell: Cell) -> str:
    """Return a cell as text: 12 for 12.0, whitespace collapsed, and no apostrophe escaping a formula."""
    if isinstance(cell, str):
        text = cell if cell.isascii() else unicodedata.normalize("NFC", cell.translate(_INVISIBLE_CHARACTERS))
        return " ".join((_FORMULA_ESCAPE.sub("", text) if text.startswith("'") else text).split())
    return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")


def is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(_BOUNDED_NUMBER.fullmatch(cell.strip()[:MAX_NUMBER_LENGTH]))


def parse_quantity(text: str, *, thousands: bool = False) -> Quantity:
    """Parse `12`, `1,5`, `12 ± 3`, `<40 ppm`, `150-400` or `1:30:00`; a missing-value marker gives NaN.

    With `thousands`, 1,234 and 1.234 are 1234. Raises `DataError` for any other text.
    """
    if not thousands and _PLAIN_NUMBER.fullmatch(text):
        return Quantity(float(text.replace(",", ".")))
    text = format_cell(text)
    if text.casefold() in MISSING_NUMBER:
        return Quantity()
    if re.fullmatch(ROOM_TEMPERATURE_PATTERN, text):
        return ROOM_TEMPERATURE
    if text == UNCALCULATED:
        raise DataError(
            "the formula was never calculated. Recalculate the workbook in a spreadsheet and save it."
        )
    if duration := next(filter(None, (pattern.fullmatch(text) for pattern in _DURATIONS)), None):
        seconds = sum(float(count) * _SECONDS[unit] for unit, count in duration.groupdict().items() if count)
        return Quantity(seconds / 3600, unit="h")
    if re.fullmatch(r"\d+:\d\d", text):
        raise DataError(f'"{text}" may be h:mm or m:ss. Write it as h:mm:ss, or as a number with its unit.')
    return _parse_expression(_normalize_symbols(text), thousands)


def _normalize_symbols(text: str) -> str:
    if not text.isascii():
        text = re.sub("(?<=10)(?=[⁰¹²³⁴-⁹⁻])", "^", text.replace("º", "°"))
        # A superscript after a digit is a footnote mark, which NFKC would turn into another digit.
        text = re.sub("(?<=\\d)[⁰¹²³⁴-⁹]", "?", text)
        text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text))
    return re.sub(r"\((±[^()]*)\)", r"\1", text).removeprefix("'").replace("Â", "")


def _parse_expression(text: str, thousands: bool) -> Quantity:
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_NUMBER_LENGTH else None
    try:
        if match is None:
            raise ValueError
        value, sd, high = (_parse_number(match[group], thousands) for group in ("value", "sd", "high"))
        if sd < 0 or high < value:
            raise ValueError
    except ValueError:
        raise DataError(f'"{text[:40]}" is not a number.') from None
    unit = match["value_unit"] or match["unit"] or ""
    if match["sd"] and match["unit"] == "%" and not match["value_unit"]:
        unit = "±%"
    elif match["unit"] not in (None, unit):
        raise DataError(f'"{text}" has two units.')
    sign = 0 if not match["bound"] else -1 if match["bound"][0] in "<≤⩽" else 1
    return Quantity((value + high) / 2 if match["high"] else value, sd, sign, unit, bool(match["high"]))


def _parse_number(text: str | None, thousands: bool) -> float:
    if text is None:
        return math.nan
    mantissa, _, exponent = re.sub(r"[x×*·]10\^?|E", "e", re.sub("[ '’]", "", text)).partition("e")
    sign, digits = mantissa[0] if mantissa[0] in "+-" else "", mantissa.lstrip("+-")
    marks = [character for character in digits if character in ".,"]
    integer_part, fraction = digits, ""
    is_grouped = len(marks) > 1 or (thousands and AMBIGUOUS_NUMBER.fullmatch(text.lstrip("+- ")))
    if marks and (len(set(marks)) > 1 or not is_grouped):
        integer_part, _, fraction = digits.rpartition(marks[-1])
    if is_grouped:
        if not _GROUPED_DIGITS[marks[0]].fullmatch(integer_part):
            raise ValueError
        integer_part = integer_part.replace(marks[0], "")
    number = float(f"{sign}{integer_part or 0}.{fraction or 0}e{exponent or 0}")
    if abs(number) > MAX_MAGNITUDE:
        raise ValueError
    return number
