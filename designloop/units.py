"""Parsing and conversion of units as laboratories spell them.

General unit libraries read `W/mK` as watt per millikelvin and `C` as coulomb. In this table a spelling has
its metallurgical meaning, or none.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from designloop.errors import UnitError

type Array = NDArray[np.float64]
MAX_LENGTH = 60

_PRESSURE = "kg m-1 s-2"
_ENERGY = "kg m2 s-2"
_OHM = "kg m2 s-3 A-2"
_SIEMENS = "kg-1 m-2 s3 A2"
_PREFIXES = {"p": -12, "n": -9, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "h": 2, "k": 3, "M": 6, "G": 9}
# Spellings, size in SI units, dimensions, allowed prefixes.
_TABLE: tuple[tuple[str, float, str, str], ...] = (
    ("m", 1, "m", "pnμumcdk"),
    ("micron microns", 1e-6, "m", ""),
    ("Å", 1e-10, "m", ""),
    ("inch inches", 0.0254, "m", ""),
    ("mil", 2.54e-5, "m", ""),
    ("ft", 0.3048, "m", ""),
    ("cc mL", 1e-6, "m3", ""),
    ("g", 1e-3, "kg", "nμumkM"),
    ("lb", 0.45359237, "kg", ""),
    ("s", 1, "s", "pnμum"),
    ("sec secs second seconds", 1, "s", ""),
    ("min mins minute minutes", 60, "s", ""),
    ("h hr hrs hour hours", 3600, "s", ""),
    ("d day days", 86400, "s", ""),
    ("yr year years", 31557600, "s", ""),
    ("Hz", 1, "s-1", "kMG"),
    ("rpm", 1 / 60, "s-1", ""),
    ("K kelvin °C C", 1, "K", ""),
    ("°F F", 5 / 9, "K", ""),
    ("Pa", 1, _PRESSURE, "μumhkMG"),
    ("bar", 1e5, _PRESSURE, "mk"),
    ("Torr", 101325 / 760, _PRESSURE, "m"),
    ("psi", 6894.757293168, _PRESSURE, ""),
    ("ksi kpsi", 6894757.293168, _PRESSURE, ""),
    ("HV VHN Vickers", 9.80665e6, _PRESSURE, ""),
    ("N", 1, "kg m s-2", "μumkMG"),
    ("kgf", 9.80665, "kg m s-2", ""),
    ("J", 1, _ENERGY, "μumkMG"),
    ("eV", 1.602176634e-19, _ENERGY, "mk"),
    ("W", 1, "kg m2 s-3", "μumkM"),
    ("A", 1, "A", "nμumkM"),
    ("V", 1, "kg m2 s-3 A-1", "nμumkM"),
    ("Ω", 1, _OHM, "nμumkMG"),
    ("S", 1, _SIEMENS, "μumkM"),
    ("IACS", 1e8 / 172.41, "kg-1 m-3 s3 A2", ""),
    ("T", 1, "kg s-2 A-1", "μum"),
    ("Oe", 250 / np.pi, "A m-1", "mk"),
    ("emu", 1e-3, "A m2", ""),
    ("mol", 1, "mol", ""),
    ("% percent pct", 1e-2, "", ""),
    ("ppm", 1e-6, "", ""),
    ("ppb", 1e-9, "", ""),
    ("fraction frac", 1, "", ""),
    ("HRC", 1, "HRC", ""),
    ("HRB", 1, "HRB", ""),
    ("HB HBW", 1, "HB", ""),
)
_ZEROS = {"°C": 273.15, "C": 273.15, "°F": 459.67 * 5 / 9, "F": 459.67 * 5 / 9}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_RESPELLINGS = tuple(
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"[−–]", "-"),
        (r"\^?\{?\\circ\}?|˚| ̊", "°"),
        (r"\\mu ?|(?i:micro)[- ]?(?!n)", "μ"),
        (r"(?i:milli)[- ]?", "m"),
        (r"(?i:nano)[- ]?", "n"),
        (r"\\Omega|(?i:ohms?)|ω", "Ω"),
        # A square is dimensionless, so a sheet resistance is in ohms.
        (r"(?i)(?<=Ω)(?: ?/ ?|[ _]per[ _])(?:sq(?:uare|r)?\.?|[□◻☐▢⬜])$|(?<=Ω)[ ·⋅.]?sq\^?-1$", ""),
        # Western code pages save Ω as ? or O.
        (r"(?<![^μunm])[?O](?=[ ·⋅*.]?[cm]?m\b)", "Ω"),
        (r"[${}]|\\(?=%)", ""),
        (r"(?:°|\bo|(?i:deg(?:rees?)?)\.?)[ _]*(?i:c(?:elsius)?)\b|(?i:celsius)", "°C"),
        (r"(?:°|(?i:deg(?:rees?)?)\.?)[ _]*(?i:f(?:ahrenheit)?)\b|(?i:fahrenheit)", "°F"),
        (r"° ?K", "K"),
        (r"(?i)(?:%|pct|percent)?[ _]*IACS(?: ?%)?", "IACS"),
        (r"(?i)^HV ?\d[\d.,]*$", "HV"),
        (r"[ _]per[ _]", "/"),
        (r"\*\*", "^"),
        (r"√ ?in\b", "√inch"),
        (r"√ ?([^\W\d_]+)", r" \1^0.5"),
        (r"(?<=m)\^?(?:1[/⁄]2|\(1/2\))", "^0.5"),
        (r"kg(?=/mm\^?2$)", "kgf"),
        (r"([μunm]) (?=Ω)(?<!\S\S )", r"\1"),
    )
)
_FACTOR = re.compile(r"[x×*]? ?(?:10\^\(?([-+]?\d\d?)\)?|10(-\d\d?)|1?[eE]([-+]?\d\d?)|1(?= ?/|$)|(?=/))")
_TOKEN = re.compile(
    r"[\s·⋅∙•*×._-]*(?:(?P<operator>[/(])|(?P<word>(?:[^\W\d_]|[°%])+|\))"
    r"(?:\^?(?P<exponent>[-+]?\d(?:\.5)?|\([-+]?\d(?:\.5)?\))(?!\d))?\.?)\s*"
)
_CONCATENATED = re.compile(r"(?i:(.?Ω)(.?m)|(c?m|k?g|mol)(K|°C)|(A)(m))|([kM]?N)(m)")


@dataclass(frozen=True)
class Unit:
    """A unit whose value in SI is `size * value + zero`.

    `ratio_power` is the net exponent of %, ppm and ppb, which distinguishes % from MPa/GPa.
    """

    size: float = 1.0
    dimensions: frozenset[tuple[str, float]] = frozenset()
    zero: float = 0.0
    ratio_power: float = field(default=0, compare=False)

    def multiply(self, other: Unit, exponent: float = 1) -> Unit:
        """Return `self * other ** exponent`, without a zero offset. May raise `OverflowError`."""
        powers = defaultdict(float, self.dimensions)
        for base, power in other.dimensions:
            powers[base] = round(powers[base] + power * exponent, 9)
        dimensions = frozenset(item for item in powers.items() if item[1])
        ratio_power = self.ratio_power + other.ratio_power * exponent
        return Unit(self.size * other.size**exponent, dimensions, 0.0, ratio_power)


def _parse_dimensions(text: str) -> frozenset[tuple[str, float]]:
    return frozenset((base, float(power or 1)) for base, power in re.findall(r"([A-Za-z]+)(-?\d)?", text))


_SYMBOLS = {
    prefix + spelling: Unit(
        size * 10.0 ** _PREFIXES.get(prefix, 0),
        _parse_dimensions(dimensions),
        _ZEROS.get(spelling, 0.0),
        ratio_power=not dimensions and size != 1,
    )
    for spellings, size, dimensions, prefixes in _TABLE
    for spelling in spellings.split()
    for prefix in ("", *prefixes)
}
_FOLD_COUNTS = Counter(map(str.casefold, _SYMBOLS))
_FOLDED_SYMBOLS = {symbol.casefold(): symbol for symbol in _SYMBOLS if _FOLD_COUNTS[symbol.casefold()] == 1}
_MISCASED_SYMBOLS = dict.fromkeys(("mpa", "Mpa", "MPA"), "MPa") | {"MM": "mm", "mhz": "MHz", "MBAR": "mbar"}
_RESISTIVITY, _CONDUCTIVITY = _parse_dimensions("kg m3 s-3 A-2"), _parse_dimensions("kg-1 m-3 s3 A2")


def _normalize_spelling(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+", lambda power: "^" + power[0].translate(_SUPERSCRIPTS), text)
    text = unicodedata.normalize("NFKC", text.replace("º", "°").replace("Â", "")).strip()
    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    return text


def _find_symbol(word: str) -> Unit | None:
    """Look up a symbol, ignoring case unless that is ambiguous or would exchange milli and mega."""
    if unit := _SYMBOLS.get(_MISCASED_SYMBOLS.get(word, word)):
        return unit
    symbol = _FOLDED_SYMBOLS.get(word.casefold())
    if (
        symbol is None
        or word == "Nm"
        or (symbol[0] in "mM" and symbol[1:] in _SYMBOLS and symbol[0] != word[0])
    ):
        return None
    return _SYMBOLS[symbol]


def _split_word(word: str) -> list[Unit]:
    """Return the one or two symbols in a word such as `µΩcm`; none if it is unknown."""
    if unit := _find_symbol(word):
        return [unit]
    match = _CONCATENATED.fullmatch(word)
    units = [_find_symbol(part) for part in match.groups() if part] if match else []
    return list(filter(None, units)) if all(units) else []


def _parse_powers(text: str) -> list[tuple[Unit, float]] | None:
    """Return each symbol with its exponent. A slash divides by the rest of its parenthesized group."""
    groups: list[list[tuple[Unit, float]]] = [[]]
    signs, position = [1], 0
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            return None
        position, exponent = token.end(), float((token["exponent"] or "1").strip("()"))
        if token["operator"] == "/":
            signs[-1] = -1
            if text[position : position + 1] in ("", "/", ")"):
                return None
        elif token["operator"] == "(":
            groups.append([])
            signs.append(1)
        elif token["word"] == ")" and len(groups) > 1:
            signs.pop()
            inner_powers = groups.pop()
            groups[-1] += [(unit, power * exponent * signs[-1]) for unit, power in inner_powers]
        elif units := _split_word(token["word"]):
            groups[-1] += [*((unit, signs[-1]) for unit in units[:-1]), (units[-1], exponent * signs[-1])]
        else:
            return None
    return groups[0] if len(groups) == 1 else None


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit | None:
    """Parse a unit, or return None if it is blank or unknown. `W/m·K` is `W/(m·K)`."""
    if not text.strip() or len(text) > MAX_LENGTH:
        return None
    text, unit = _normalize_spelling(text), Unit()
    if factor := _FACTOR.match(text):
        exponent = int(next(filter(None, factor.groups()), 0))
        text, unit = text[factor.end() :], Unit(10.0**exponent, ratio_power=exponent != 0)
    powers = _parse_powers(text.strip(" *·"))
    if powers is None or not (powers or factor):
        return None
    try:
        for symbol, power in powers:
            unit = unit.multiply(symbol, power)
    except OverflowError:
        return None
    zero = powers[0][0].zero if len(powers) == 1 and powers[0][1] == 1 else 0.0
    return Unit(unit.size, unit.dimensions, zero, unit.ratio_power) if 1e-100 < unit.size < 1e100 else None


def is_same_unit(first: str, second: str) -> bool:
    """Return whether two spellings denote one unit, known or not."""
    first_unit, second_unit = parse_unit(first), parse_unit(second)
    if first_unit and second_unit:
        is_same_size = math.isclose(first_unit.size, second_unit.size, rel_tol=1e-12)
        return is_same_size and (first_unit.dimensions, first_unit.zero) == (
            second_unit.dimensions,
            second_unit.zero,
        )
    first, second = ("".join(_normalize_spelling(text).split()) for text in (first, second))
    # Case is ignored except in a leading m or M, which may be a prefix.
    return first.casefold() == second.casefold() and {first[:1], second[:1]} != {"m", "M"}


def is_convertible(source: str, target: str) -> bool:
    """Return whether the units have equal dimensions, or are a resistivity and a conductivity."""
    source_unit, target_unit = parse_unit(source), parse_unit(target)
    if source_unit and target_unit:
        dimensions = {source_unit.dimensions, target_unit.dimensions}
        return len(dimensions) == 1 or dimensions == {_RESISTIVITY, _CONDUCTIVITY}
    return is_same_unit(source, target)


def convert_units(values: ArrayLike, source: str, target: str, *, difference: bool = False) -> Array:
    """Convert values as `convert_readings` does."""
    return convert_readings(values, np.nan, 0, source, target, difference=difference)[0]


def convert_readings(
    values: ArrayLike, sds: ArrayLike, signs: Any, source: str, target: str, *, difference: bool = False
) -> tuple[Array, Array, Any]:
    """Convert readings from `source` to `target`. If either is blank, they are returned unchanged.

    Args:
        values: The readings.
        sds: Their standard deviations.
        signs: 1 for `>value`, -1 for `<value`, else 0; negated between resistivity and conductivity.
        source: The unit of `values`.
        target: The unit of the result.
        difference: Whether they are temperature differences, which convert without the zero offset.

    Raises:
        UnitError: If a unit is unknown or the dimensions differ.
    """
    values, sds = np.asarray(values, dtype=float), np.asarray(sds, dtype=float)
    if not source.strip() or not target.strip() or source == target or is_same_unit(source, target):
        return values, sds, signs
    source_unit, target_unit = parse_unit(source), parse_unit(target)
    if source_unit is None or target_unit is None:
        unknown = target if source_unit else source
        raise UnitError(f'"{unknown}" is not a known unit, so {source} cannot be converted to {target}.')
    if not is_convertible(source, target):
        raise UnitError(f"{source} cannot be converted to {target}: their dimensions differ.")
    with np.errstate(all="ignore"):
        if source_unit.dimensions != target_unit.dimensions:
            inverse = 1 / (values * source_unit.size * target_unit.size)
            return round_significant(inverse), round_significant(np.abs(inverse * sds / values)), -signs
        scale = source_unit.size / target_unit.size
        shift = 0.0 if difference else (source_unit.zero - target_unit.zero) / target_unit.size
        converted = np.round(values * scale + shift, 10) if shift else values * scale
        return round_significant(converted), round_significant(sds * scale), signs


def round_significant(values: ArrayLike, digits: int = 13) -> Array:
    """Round to significant digits, so that 1173.15 K is 900 °C and not 900.0000000000001."""
    values = np.asarray(values, dtype=float)
    with np.errstate(all="ignore"):
        log_sizes = np.log10(np.abs(values))
        decimals = digits - 1 - np.floor(log_sizes)
        scale = 10.0 ** np.abs(decimals)
        rounded = np.where(decimals >= 0, np.rint(values * scale) / scale, np.rint(values / scale) * scale)
    return np.asarray(np.where(np.isfinite(rounded), rounded, values), dtype=float)


def is_nonnegative_unit(unit: str) -> bool:
    """Return whether the unit alone excludes negative values. MPa does not: a residual stress is signed."""
    nonnegative_units = ("Ω·m", "Ω", "g/cm3", "h", "W/(m K)", "HB", "HRB", "HRC")
    return is_same_unit(unit, "HV") or any(is_convertible(unit, other) for other in nonnegative_units)
