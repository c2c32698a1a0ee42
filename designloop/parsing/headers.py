"""The syntax of a header: a name with a unit, an element, or a name with a number."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import periodictable

from designloop.chemistry.elements import Basis
from designloop.chemistry.formula import BASIS_PATTERN, parse_stated_basis
from designloop.readers.cells import ROOM_TEMPERATURE, ROOM_TEMPERATURE_PATTERN
from designloop.units import parse_unit

MAX_HEADER_LENGTH = 200
SD_WORDS = (
    *("sd", "std", "stdev", "stddev", "standard deviation", "sigma", "σ"),
    *("±", "+/-", "err", "error", "uncertainty"),
)
MEAN_WORDS = ("mean", "average", "avg")
UNIT_WORDS = ("unit", "units", "uom", "einheit", "unité", "单位", "単位")
ANALYSIS_WORDS = {
    *("measured", "meas", "actual", "analysed", "analyzed", "analysis"),
    *("eds", "edx", "wds", "epma", "icp", "oes", "xrf"),
}
_FILLER_WORDS = {"nominal", "nom", "target", "content", "conc", "composition", "chemical", "bal", "balance"}
_FILLER_WORDS |= {"gehalt", "teneur", "含量"}
_BASIS_WORDS: dict[str, Basis] = {"wt": "wt%", "weight": "wt%", "mass": "wt%", "at": "at%", "x": "at%"}
_SCALE_WORDS = {"%", "pct", "percent", "ppm", "ppb", "frac", "fraction"}
_SYMBOLS = {
    word.casefold(): element.symbol
    for element in periodictable.elements
    for word in (element.symbol, element.name)
} | {"aluminium": "Al", "sulphur": "S"}
_FOREIGN_NAMES = {
    "Al": "铝", "B": "bor bore 硼", "C": "kohlenstoff carbone 碳", "Co": "kobalt 钴", "Cr": "chrom chrome 铬",
    "Cu": "kupfer cuivre 铜", "Fe": "eisen fer 铁", "H": "wasserstoff hydrogène 氢", "Mg": "magnésium 镁",
    "Mn": "mangan manganèse 锰", "Mo": "molybdän molybdène 钼", "N": "stickstoff azote 氮", "Nb": "niob 铌",
    "Ni": "镍", "O": "sauerstoff oxygène 氧", "P": "phosphor phosphore 磷", "S": "schwefel soufre 硫",
    "Si": "silizium silicium 硅", "Sn": "zinn étain 锡", "Ti": "titan titane 钛", "V": "钒",
    "W": "wolfram tungstène 钨", "Zn": "zink 锌", "Zr": "zirkonium zirkon 锆",
}  # fmt: skip
_SYMBOLS |= {name: symbol for symbol, names in _FOREIGN_NAMES.items() for name in names.split()}
WEIGHT_PPM_PATTERN = (
    r"[µμu]g/g|mg/kg|\bg/t\b|[x×]? ?10(?:(?:\^?[-−]4|⁻⁴) ?%|(?:\^?[-−]6|⁻⁶)(?= ?(?:[)\]]|$)))"
)
_SCALE_PATTERNS = {
    "ppm": re.compile(rf"(?i:ppm)|{WEIGHT_PPM_PATTERN}"),
    "ppb": re.compile(r"(?i:ppb)"),
    "%": re.compile(r"(?i:%|pct|percent|[aw]/o)"),
    "fraction": re.compile(r"(?i:frac)"),
}
_BRACKETS = re.compile(r"[(\[{（]((?:[^()\[\]{}（）]|\([^()]*\)|\{[^{}]*\})*)[)\]}）]")
_UNIT_SEPARATOR = re.compile(r",? in |\s*[,/_]\s*|\s+|(?=[%°℃])")
# In `rho ×10^8 (Ω m)` the factor may scale either the unit or the quantity.
_NOT_A_UNIT = re.compile(r"\(|[x×*]? ?10(?:\^\+?\d|[¹²³⁴-⁹])")
_HEADER_NUMBER = re.compile(
    r"(?P<separator>\s*@\s*|[ _]at[ _]?|[ _,#]*)"
    r"(?:\b\w+ ?= ?|(?i:(?<![a-z])(?:rep|replicate|run|trial|test|specimen|no)[. _#]*))?"
    r"(?:(?<![\d.^])(?P<value>[-−+]?\d+(?:[.,]\d+)?)[ _]?(?P<unit>[^\s\d()\[\],;_]*(?: [CF]\b)?)"
    rf"|(?<![A-Za-z])(?P<room>{ROOM_TEMPERATURE_PATTERN})(?![A-Za-z]))"
)


class HeaderSplit(NamedTuple):
    """One division of a header into name and unit. Only a bracketed suffix is certainly meant as a unit."""

    name: str
    unit: str = ""
    is_bracketed: bool = False


class ElementHeader(NamedTuple):
    """`scale` is "%", "ppm", "ppb", "fraction" or ""; `spelling` is the symbol as written."""

    symbol: str
    spelling: str
    basis: Basis | None
    scale: str
    is_measured: bool


class HeaderNumber(NamedTuple):
    """A number in a header, as in `rho @ 100 °C` or `HV 2`; `remainder` is the header without it."""

    remainder: str
    value: float
    unit: str
    separator: str


@lru_cache(maxsize=8192)
def normalize_header(text: str) -> str:
    """Remove letter case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"""[\s_\-–.:,;()\[\]/#*†‡'"]""", "", folded) or folded


@lru_cache(maxsize=8192)
def split_header(header: str) -> tuple[HeaderSplit, ...]:
    """Return every division into name and unit, starting with the whole header as the name."""
    splits = [HeaderSplit(header)]
    if len(header) <= MAX_HEADER_LENGTH:
        for bracket in _BRACKETS.finditer(header):
            name = f"{header[: bracket.start()].rstrip(' _,/')} {header[bracket.end() :].strip()}".strip()
            splits.append(HeaderSplit(name, bracket[1].strip().removeprefix("in "), is_bracketed=True))
        for separator in _UNIT_SEPARATOR.finditer(header):
            if not _NOT_A_UNIT.match(header, separator.end()):
                splits.append(HeaderSplit(header[: separator.start()], header[separator.end() :]))
    return tuple(split for split in splits if split.name)


def is_unit_text(text: str) -> bool:
    """Return whether a whole cell is a unit, a basis, or the dash that stands for no unit."""
    bare = strip_brackets(text)
    is_amount_unit = BASIS_PATTERN.fullmatch(bare) or re.fullmatch(WEIGHT_PPM_PATTERN, bare)
    return not bare.isdigit() and bool(parse_unit(bare) or is_amount_unit or bare == "-")


def strip_brackets(text: str) -> str:
    return text[1:-1].strip() if text[:1] + text[-1:] in ("()", "[]") else text


def parse_amount_scale(text: str) -> str:
    """Return the scale that a text states for element amounts: "%", "ppm", "ppb", "fraction" or ""."""
    return next((scale for scale, pattern in _SCALE_PATTERNS.items() if pattern.search(text)), "")


@lru_cache(maxsize=8192)
def parse_element_header(header: str) -> ElementHeader | None:
    """Parse `Al`, `al`, `Ni(at%)`, `wt% Cu`, `O (ppm)`, `Nickel` or `Al_measured`."""
    header = re.sub(WEIGHT_PPM_PATTERN, " wppm", header[:MAX_HEADER_LENGTH])
    header = re.sub(r"^[wω] ?(?=\([A-Z][a-z]?\))", "wt ", header)  # The ISO symbol of a mass fraction.
    words = re.findall(r"[^\W_]+|[%/]", BASIS_PATTERN.sub(" ", unicodedata.normalize("NFKC", header)))
    folded_words = {word.casefold() for word in words}
    qualifiers = ANALYSIS_WORDS | _FILLER_WORDS | _SCALE_WORDS | _BASIS_WORDS.keys()
    names = [word for word in words if word.casefold() not in qualifiers]
    names = [word for word in names if word not in ("in", "/", "by")] if len(names) > 1 else names
    if len(names) != 1 or (symbol := _SYMBOLS.get(names[0].casefold())) is None:
        return None
    word_bases = (basis for word, basis in _BASIS_WORDS.items() if word in folded_words)
    return ElementHeader(
        symbol,
        names[0] if len(names[0]) < 3 and names[0].isascii() else symbol,
        parse_stated_basis(header) or next(word_bases, None),
        parse_amount_scale(header) or ("fraction" if "x" in folded_words else ""),
        bool(folded_words & ANALYSIS_WORDS),
    )


@lru_cache(maxsize=8192)
def find_header_numbers(header: str) -> tuple[HeaderNumber, ...]:
    """Return each number, with its unit, that may be a condition value or a replicate index."""
    numbers = []
    for match in _HEADER_NUMBER.finditer(header[:MAX_HEADER_LENGTH]):
        unit, end = match["unit"] or "", match.end()
        if unit and not parse_unit(unit):
            unit, end = "", match.end("value")
        remainder = f"{header[: match.start()]} {header[end:].lstrip('_')}"
        remainder = re.sub(r"[(\[]\s*[)\]]|(?<=[(\[])[ ,;]+| +(?=[)\]])", "", remainder)
        remainder = " ".join(remainder.split()).strip(" _,")
        if match["room"]:
            numbers.append(HeaderNumber(remainder, ROOM_TEMPERATURE.value, ROOM_TEMPERATURE.unit, "@"))
        else:
            value = float(match["value"].replace(",", ".").replace("−", "-"))
            is_glued = not match["separator"] and header[: match.start()][-1:].isalnum()
            separator = "-" if is_glued and value < 0 else match["separator"].strip(" _,#").replace("at", "@")
            numbers.append(HeaderNumber(remainder, value, unit, separator))
    return tuple(numbers)
