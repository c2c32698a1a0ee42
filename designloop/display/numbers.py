"""Number formatting: entered values keep every digit, and computed values get four significant digits."""

import math
from collections.abc import Iterable

SIGNIFICANT_DIGITS = 4
MAX_ENTERED_DIGITS = 9
FIXED_POINT_RANGE = (1e-5, 1e15)


def count_decimals(magnitude: float, digits: int = SIGNIFICANT_DIGITS) -> int:
    """Return the number of decimals that shows `magnitude` to `digits` significant digits."""
    if not magnitude or not math.isfinite(magnitude):
        return 0
    return max(0, digits - 1 - math.floor(math.log10(abs(magnitude))))


def format_number(value: float) -> str:
    return format_numbers([value])[0]


def format_rounded(value: float, digits: int = SIGNIFICANT_DIGITS) -> str:
    """Format a computed value to `digits` significant digits, even if it is exact to more."""
    return format_number(float(f"{value:.{digits}g}"))


def format_numbers(column: Iterable[float]) -> list[str]:
    """Format a column with common decimals where the magnitudes allow; NaN becomes ""."""
    values = [float(value) for value in column]
    fixed_point = [value for value in values if _is_fixed_point(value)]
    if all(math.isclose(v, float(f"{v:.{MAX_ENTERED_DIGITS}g}"), rel_tol=1e-12) for v in fixed_point):
        texts = (f"{value:.{count_decimals(value, MAX_ENTERED_DIGITS)}f}" for value in fixed_point)
        decimals = max((len(text.rstrip("0").partition(".")[2]) for text in texts), default=0)
        return [_format_decimals(value, decimals) for value in values]
    decimals = count_decimals(max(map(abs, fixed_point)))
    return [_format_decimals(value, max(decimals, count_decimals(value, 2))) for value in values]


def format_censored(values: Iterable[float], bounds: Iterable[int]) -> list[str]:
    """Format a column, with the prefix "<" where `bounds` is -1 and ">" where it is 1."""
    prefixes = {-1: "<", 0: "", 1: ">"}
    return [
        text and prefixes[bound] + text for text, bound in zip(format_numbers(values), bounds, strict=True)
    ]


def format_interval(center: float, low: float, high: float, digits: int = 2) -> str:
    """Format "center (low to high)", with `digits` significant digits of the interval's width."""
    if math.isnan(center):
        return ""
    if not 0 < high - low < math.inf:
        return format_rounded(center)
    values = (center, low, high)
    if _is_fixed_point(magnitude := max(map(abs, values))):
        texts = [f"{value:z.{count_decimals(high - low, digits)}f}" for value in values]
    else:
        decimals = min(max(1, math.floor(math.log10(magnitude / (high - low))) + 1), MAX_ENTERED_DIGITS)
        texts = [f"{value:z.{decimals}e}" for value in values]
    return "{} ({} to {})".format(*texts)


def format_estimate(value: float, low: float, high: float) -> str:
    """Format a measured mean with its interval, or as a bound if the interval is one-sided."""
    if bound := int(high == math.inf) - int(low == -math.inf):
        return format_censored([value], [bound])[0]
    # An interval at the level of rounding error would print some 15 digits.
    if not high - low > 1e-9 * abs(value):
        return format_number(value)
    return format_interval(value, low, high, digits=3 if abs(value) < high - low else 2)


def format_error(value: float) -> str:
    """Format an error or an sd to two significant digits, or to the nearest integer if that is finer."""
    return f"{value:.{count_decimals(value, 2)}f}" if _is_fixed_point(value) else f"{value:.2g}"


def format_percent(fraction: float) -> str:
    """Format a fraction; only exactly 0 and 1 become "0%" and "100%"."""
    if math.isnan(fraction):
        return ""
    if 0 < fraction < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def format_probability(probability: float) -> str:
    """Format an estimated probability, never as "0%" or "100%"."""
    return "" if math.isnan(probability) else format_percent(min(max(probability, 0.001), 0.999))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_quantity(value: float, unit: str) -> str:
    return f"{format_number(value)} {unit}".rstrip()


def format_label(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def _is_fixed_point(value: float) -> bool:
    return value == 0 or FIXED_POINT_RANGE[0] <= abs(value) < FIXED_POINT_RANGE[1]


def _format_decimals(value: float, decimals: int) -> str:
    if math.isnan(value):
        return ""
    return f"{value:z.{decimals}f}" if _is_fixed_point(value) else f"{value:.{SIGNIFICANT_DIGITS}g}"
