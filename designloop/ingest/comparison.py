"""Comparison and merging of recipes and conditions. A blank is unknown, so it contradicts nothing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.outcomes.groups import Indices, Mask
from designloop.outcomes.heats import AMOUNT_DECIMALS, ROUNDING_OFFSET
from designloop.outcomes.tests import create_blank_column
from designloop.records import Array, Recipes

# Spreadsheets save about ten significant digits.
SIGNIFICANT_DIGITS = 9
AMOUNT_TOLERANCE = 10.0**-AMOUNT_DECIMALS


def encode_column(*parts: NDArray[Any]) -> Indices:
    """Concatenate `parts` and return a code per cell: -1 for a blank, and equal for equal values.

    Text is compared without letter case, and numbers to `SIGNIFICANT_DIGITS`.
    """
    column = np.concatenate(parts)
    if column.dtype == object:
        codes, texts = pd.factorize(column)
        folded_codes = pd.factorize(np.array([text.casefold() for text in texts], dtype=object))[0]
        return np.asarray(np.concatenate([folded_codes, [-1]])[codes])
    with np.errstate(all="ignore"):
        log_sizes = np.log10(np.abs(column))
        exponents = np.floor(log_sizes + 1e-9)
        scales = 10.0 ** (SIGNIFICANT_DIGITS - 1 - exponents)
        rounded = np.floor(column * scales + ROUNDING_OFFSET) / scales
    return np.asarray(pd.factorize(np.where(np.isfinite(rounded), rounded, column))[0])


def is_rounded(coarse: Array, precise: Array) -> Mask:
    """Return where `coarse` is a different number: `precise` rounded to 2 to 8 significant digits."""
    sizes = np.abs(precise).clip(1e-100)
    log_sizes = np.log10(sizes)
    magnitudes = 10.0 ** np.floor(log_sizes)
    # The zeros of an integer such as 900 are taken as significant.
    steps = np.minimum(magnitudes * 10.0 ** -np.arange(1, 8)[:, None], 1)
    is_equal = np.isclose(np.round(precise / steps) * steps, coarse, rtol=1e-12, atol=0)
    return np.asarray(is_equal.any(axis=0) & ~np.isclose(coarse, precise, rtol=1e-9, atol=0))


def stack_codes(columns: Iterable[Indices], row_count: int) -> Indices:
    """Return the columns as a matrix (row_count, column_count), which may have no columns."""
    return np.column_stack([np.empty((row_count, 0), dtype=np.intp), *columns])


def compute_differences(first: Recipes, second: Recipes) -> dict[str, Mask]:
    """Return, per element and parameter, the rows in which both recipes state it and disagree."""
    elements, first_amounts, second_amounts = _align_amounts(first, second)
    has_both = first_amounts.any(axis=1) & second_amounts.any(axis=1)
    is_different = (np.abs(first_amounts - second_amounts) > AMOUNT_TOLERANCE) & has_both[:, None]
    differences = dict(zip(elements, is_different.T, strict=True))
    for name, column in first.process.items():
        codes = encode_column(column, second.process[name]).reshape(2, len(column))
        differences[name] = (codes[0] != codes[1]) & (codes >= 0).all(axis=0)
    return differences


def compute_difference_mask(first: Recipes, second: Recipes) -> Mask:
    masks = [np.zeros(len(first), dtype=bool), *compute_differences(first, second).values()]
    return np.asarray(np.any(masks, axis=0))


def describe_difference(first: Recipes, second: Recipes) -> tuple[str, str]:
    """Return the values in which two single recipes differ, each like `Al 2.03, anneal 900`."""
    names = [name for name, mask in compute_differences(first, second).items() if mask[0]]

    def format_value(recipe: Recipes, name: str) -> str:
        value = recipe.process[name][0] if name in recipe.process else recipe.get_amounts([name])[0, 0]
        return f"{name} {value if isinstance(value, str) else f'{value:.7g}'}"

    first_text, second_text = (
        ", ".join(format_value(recipe, name) for name in names) for recipe in (first, second)
    )
    return first_text, second_text


def compute_blank_mask(recipes: Recipes) -> Mask:
    """Return what each row leaves unknown, shape (row_count, 1 + parameter_count); the composition first."""
    return np.column_stack([~recipes.amounts.any(axis=1), *map(pd.isna, recipes.process.values())])


def fill_blanks(recipes: Recipes, fallback: Recipes) -> Recipes:
    """Return `recipes` with blank compositions and settings taken from `fallback`, where it has them."""
    elements, fallback_amounts, amounts = _align_amounts(fallback, recipes)
    process = {
        name: np.where(pd.isna(column), fallback.process.get(name, column), column)
        for name, column in recipes.process.items()
    }
    is_filled = ~amounts.any(axis=1) & fallback_amounts.any(axis=1)
    if is_filled.any():
        amounts = np.where(is_filled[:, None], fallback_amounts, amounts)
    return Recipes(elements, amounts, process)


def take_or_blank(recipes: Recipes, rows: Indices) -> Recipes:
    """Return the recipes at `rows`, and a blank recipe where the index is -1."""
    process = {
        name: np.concatenate([column, create_blank_column(1, column.dtype == object)])[rows]
        for name, column in recipes.process.items()
    }
    # Pages of zeros that are never written take no memory.
    amounts, is_given = np.zeros((len(rows), len(recipes.elements))), rows >= 0
    amounts[is_given] = recipes.amounts[rows[is_given]]
    return Recipes(recipes.elements, amounts, process)


def merge_recipes(recipes: Recipes, group_ids: Indices, group_count: int) -> Recipes:
    """Return one recipe per group: its first stated composition and settings. Group -1 is ignored."""

    def take_first(values: NDArray[Any], is_stated: Mask, result: NDArray[Any]) -> NDArray[Any]:
        rows = np.flatnonzero(is_stated & (group_ids >= 0))[::-1]
        result[group_ids[rows]] = values[rows]
        return result

    blank_amounts = np.zeros((group_count, len(recipes.elements)))
    process = {
        name: take_first(column, pd.notna(column), create_blank_column(group_count, column.dtype == object))
        for name, column in recipes.process.items()
    }
    amounts = take_first(recipes.amounts, recipes.amounts.any(axis=1), blank_amounts)
    return Recipes(recipes.elements, amounts, process)


def _align_amounts(first: Recipes, second: Recipes) -> tuple[tuple[str, ...], Array, Array]:
    elements = tuple(dict.fromkeys((*first.elements, *second.elements)))
    return elements, first.get_amounts(elements), second.get_amounts(elements)
