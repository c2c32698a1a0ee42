"""Alloy formulas: additions to a base (`Ti-6Al-4V`), and atomic ratios (`Ni50Ti30Hf20`)."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from math import isclose
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from designloop.chemistry.elements import ATOMIC_MASSES, ATOMIC_NUMBERS, Basis
from designloop.errors import DataError

MAX_LENGTH = 1000
MAX_DEPTH = 10
MAX_DENOMINATOR = 12
SUM_TOLERANCE = 0.5

_BY_WEIGHT = r"(?:wt|weight|mass(?:en?|iques?)?|gew(?:ichts)?|ma|poids|质量|重量)"
_BY_ATOMS = r"(?:at|atom(?:ic|iques?)?|mol(?:e|ar|aire)?|stoffmengen|原子数?|摩尔)"
_PERCENT = r"[\s._,-]*(?:%|pct|per ?cent|prozent|ppm|frac(?:tion)?|anteile?|分数|百分[比数]?)"
_PERCENT_BY = r"(?:%|\b(?:percent|pourcentage|fraction)s?)\s*(?:by |[ei]n )?"
BASIS_PATTERN = re.compile(
    rf"(?<![a-z])(?:(?P<weight>{_BY_WEIGHT}{_PERCENT}|{_PERCENT_BY}{_BY_WEIGHT}\b|w/o|w/w|wppm|ppmw|w ?%)"
    rf"|{_BY_ATOMS}{_PERCENT}|{_PERCENT_BY}{_BY_ATOMS}\b(?! [-\d]| room| RT)|a/o|appm|ppma)",
    re.IGNORECASE,
)
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_ADDITION = re.compile(rf"({_NUMBER})\s*%?\s*([A-Za-z]{{1,2}})")
_TOKEN = re.compile(rf"[\s,;-]*(?:([A-Z][a-z]?|[)\]}}])\s*({_NUMBER}|[Bb]al\.?)?|[(\[{{])")
# Read as atomic ratios, these would be entirely different alloys.
_TRADE_NAME = re.compile(
    r".*-\s*\d.*"  # Inconel-718
    r"|[A-Z][a-z]? ?(?!100$)[\d.]+"  # Al 6061
    r"|[A-Z]{2,} ?\d{2,}[A-Z]?"  # SS304
    r"|(?:Al|Co|Cu|Fe|Mg|Ni|Ti|Zn) ?[A-Z][a-z]?(?:[6-9]|[1-9]\d)(?: ?[A-Z][a-z]?|[\d.])*"  # AlSi10Mg
    r"|[A-Z][a-z]?(?: ?- ?[A-Z][a-z]?[\d.]+)+(?:-?[A-Z][a-z]?)?"  # Ti-Al6-V4
)
# Ti6Al4V and Ti15Mo, but not Ti2AlNb or Ni3Al.
_ADDITIONS_WITHOUT_DASHES = re.compile(
    r"[A-Z][a-z]?(?:(?:[3-9]|[1-9]\d)(?:\.\d+)?(?:[A-Z][a-z]?[\d.]+)+|(?:[4-9]|[1-9]\d)(?:\.\d+)?)[A-Z][a-z]?"
)
_CAPITAL_PAIR = re.compile(r"(?=([A-Z]{2})(?![a-z]))")
_LAST_NATURAL_ELEMENT = ATOMIC_NUMBERS["Bi"]

type Amounts = dict[str, float]


class Formula(NamedTuple):
    """A parsed formula.

    Attributes:
        amounts: The percent of each element present; sums to 100.
        basis: The stated basis or else the notation's customary one: wt% for additions, at% for ratios.
        is_percent: The numbers are percentages or fractions of the whole, and so valid on either basis.
    """

    amounts: Amounts
    basis: Basis
    is_basis_stated: bool
    is_percent: bool


def parse_stated_basis(text: str) -> Basis | None:
    """Return the basis that a text names, as in `(wt.%)` or `Atomic %`; None if it names neither or both."""
    bases: set[Basis] = {"wt%" if match["weight"] else "at%" for match in BASIS_PATTERN.finditer(text)}
    return bases.pop() if len(bases) == 1 else None


def parse_formula(text: str) -> Formula:
    """Parse an alloy formula. Raises `DataError` for one that is invalid or has two readings."""
    if len(text) > MAX_LENGTH:
        raise DataError(f"The formula has {len(text):,} characters; at most {MAX_LENGTH} are allowed.")
    normalized = re.sub(r"[‐-―−]", "-", unicodedata.normalize("NFKC", text))
    stated_basis = parse_stated_basis(normalized)
    try:
        if BASIS_PATTERN.search(normalized) and (not stated_basis or "ppm" in normalized):
            raise ValueError("every amount must be in percent, on one basis")
        normalized = _insert_dashes(_simplify_notation(normalized), stated_basis)
        additions = _parse_additions(normalized)
        amounts = _parse_ratios(normalized) if additions is None else additions
        total = sum(amounts.values())
        if not 0 < total < np.inf:
            raise ValueError("it has no amounts")
    except ValueError as reason:
        raise DataError(
            f'"{text[:60]}" is not a valid formula: {reason}. Write it like Ti-6Al-4V or Ni50Ti30Hf20.'
        ) from None
    scale = 1.0 if isclose(total, 100, abs_tol=1e-9) else 100 / total
    percentages = {symbol: amount * scale for symbol, amount in amounts.items() if amount}
    basis = stated_basis or ("at%" if additions is None else "wt%")
    return Formula(
        percentages, basis, stated_basis is not None, len(percentages) > 1 and _sums_to_one_or_100(total)
    )


def _sums_to_one_or_100(total: float) -> bool:
    return any(isclose(total, expected, rel_tol=SUM_TOLERANCE / 100) for expected in (1, 100))


def _simplify_notation(text: str) -> str:
    """Remove the basis and LaTeX markup, and write `0,5`, `5e-05` and `1/3` as plain decimals."""
    text = re.sub(r"[(\[]\s*(?:in\s*)?[)\]]|\$|_\{([^{}]+)\}|_", r"\1", BASIS_PATTERN.sub("", text))
    text = re.sub(r"(?<=\d),(?=\d)", ".", text).strip(" ,")
    text = re.sub(r"(?i)^(?:pure |cp[ -](?=Ti$))", "", text)
    text = re.sub(
        r"(?<![\d.])\d+(?:\.\d*)?[eE][-+]?\d\d?(?!\d)", lambda m: _format_decimal(float(m[0])), text
    )
    return re.sub(r"\((\d\d?)[/⁄](\d\d?)\)|(?<![\d.])(\d\d?)[/⁄](\d\d?)(?![\d.])", _format_fraction, text)


def _format_fraction(match: re.Match[str]) -> str:
    numerator, denominator = map(int, filter(None, match.groups()))
    # NiCr80/20 is a trade name.
    return (
        _format_decimal(numerator / denominator) if numerator < denominator <= MAX_DENOMINATOR else match[0]
    )


def _format_decimal(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _insert_dashes(text: str, stated_basis: Basis | None) -> str:
    """`Ti6Al4V` is Ti-6Al-4V. That holds only for titanium: Al7Cu2Fe is a compound."""
    total = sum(map(float, re.findall(_NUMBER, text)))
    # In Ni50Ti49Fe, the last element has the remaining 1%.
    if not _ADDITIONS_WITHOUT_DASHES.fullmatch(text) or abs(total - 99) <= SUM_TOLERANCE:
        return text
    dashed = re.sub(r"(?<=[A-Za-z])(?=\d)", "-", text)
    is_titanium_alloy = text.startswith("Ti") and total < 50 and not text.endswith(("B", "C", "N", "O"))
    if is_titanium_alloy or stated_basis == "wt%":
        return dashed
    raise ValueError(f"it may be {dashed} by weight, or {text}1 by atoms")


def _parse_additions(text: str) -> Amounts | None:
    """Parse `Ti-6Al-4V`, or `55Ni-45Ti` without a base; None for any other notation."""
    base, *terms = re.split(r"\s*[-+]\s*", text)
    if not terms and re.fullmatch(rf"(?:[A-Za-z]{{1,2}} +)?{_NUMBER}[A-Z].*[A-Za-z]", text):
        base, *terms = re.findall(rf"(?:{_NUMBER})?[A-Za-z]+|\S", text)
    if terms and all(term.isalpha() for term in (base, *terms)):
        raise ValueError("it names a system and has no amounts")
    if not base.isalpha():
        base, terms = "", [base, *terms]
    additions = [match for term in terms if (match := _ADDITION.fullmatch(term))]
    if not additions or len(additions) < len(terms):
        return None
    amounts = {_check_symbol(match[2].title()): float(match[1]) for match in additions}
    if len(amounts) < len(additions) or base.title() in amounts:
        raise ValueError("an element occurs twice")
    remainder = round(100 - sum(amounts.values()), 10)
    if remainder < 0 if base else abs(remainder) > SUM_TOLERANCE:
        raise ValueError(f"its amounts sum to {100 - remainder:g}%")
    return {_check_symbol(base.title()): remainder} | amounts if base else amounts


def _parse_ratios(text: str) -> Amounts:
    if _TRADE_NAME.fullmatch(text):
        raise ValueError("it looks like a trade name, whose numbers are not atomic ratios")
    # One list of terms per open bracket; a term is its inner amounts and the number after it.
    stack: list[list[tuple[Amounts, str]]] = [[]]
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise ValueError(f'"{text[position : position + 12].strip()}" is not an element with its amount')
        position = token.end()
        if token[1] is None:
            stack.append([])
        elif token[1].isalpha():
            stack[-1].append(({_check_symbol(token[1]): 1.0}, token[2] or ""))
        elif len(stack) > 1:
            inner = _combine_terms(stack.pop())
            stack[-1].append((inner, token[2] or ""))
        else:
            raise ValueError("a bracket is closed but never opened")
        if len(stack) > MAX_DEPTH + 1:
            raise ValueError(f"its brackets are nested over {MAX_DEPTH} deep")
    if len(stack) > 1:
        raise ValueError("a bracket is not closed")
    _check_letter_case(text)
    return _combine_terms(stack[0])


def _check_letter_case(text: str) -> None:
    """Reject `NI` or `CO`, which spell two elements but usually mean one."""
    for pair in _CAPITAL_PAIR.findall(text):
        if ATOMIC_NUMBERS.get(pair.title(), np.inf) <= _LAST_NATURAL_ELEMENT:
            raise ValueError(f'"{pair}" may be {pair.title()}, or two elements ({pair[0]}1{pair[1]})')


def _combine_terms(terms: list[tuple[Amounts, str]]) -> Amounts:
    """A bracket's number is its share if the numbers sum to a whole; otherwise it multiplies the contents.

    So (TiZr)50Ni50 has 50% Ni, while Al10(CoFeNi)30 has 30% each of Co, Fe and Ni.
    """
    numbers = [np.nan if text[:1].isalpha() else float(text or 1) for _, text in terms]
    if np.isnan(numbers).any():
        remainder = 100 - float(np.nansum(numbers))
        if np.isnan(numbers).sum() > 1 or remainder < 0:
            raise ValueError("its balance is undetermined")
        numbers = [remainder if np.isnan(number) else number for number in numbers]
    inner_totals = [sum(inner.values()) for inner, _ in terms]
    if not all(inner_totals):
        raise ValueError("a bracket is empty")
    are_shares = _sums_to_one_or_100(sum(numbers)) and all(text for _, text in terms)
    amounts: Amounts = defaultdict(float)
    for (inner, _), number, inner_total in zip(terms, numbers, inner_totals, strict=True):
        for symbol, amount in inner.items():
            amounts[symbol] += amount * number / (inner_total if are_shares else 1)
    return amounts


def _check_symbol(text: str) -> str:
    if text not in ATOMIC_MASSES:
        raise ValueError(f'"{text}" is not an element')
    return text


def format_formulas(elements: Sequence[str], amounts: NDArray[np.float64], basis: Basis) -> list[str]:
    """Return a formula, to six decimals, per row of `amounts` (rows, elements); "" for zeros."""
    amounts = np.round(amounts, 6)
    is_present = amounts != 0
    is_alloy, base_indices = is_present.sum(axis=1) > 1, amounts.argmax(axis=1) if elements else 0
    has_base = is_present.any(axis=1) & (~is_alloy | (basis == "wt%"))
    terms = [np.where(has_base, np.array([*elements, ""], dtype=object)[base_indices], "").tolist()]
    for index, symbol in enumerate(elements):
        # Each distinct amount is formatted once.
        distinct, codes = np.unique(
            np.where(has_base & (base_indices == index), 0, amounts[:, index]), return_inverse=True
        )
        numbers = [f"{amount:.6f}".rstrip("0").rstrip(".") if amount else "" for amount in distinct.tolist()]
        texts = [text and (symbol + text if basis == "at%" else f"-{text}{symbol}") for text in numbers]
        terms.append(np.array(texts, dtype=object)[codes].tolist())
    return list(map("".join, zip(*terms, strict=True)))
