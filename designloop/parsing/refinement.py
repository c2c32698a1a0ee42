"""Completion of partial compositions from a base composition: a formula, a nominal or a stored recipe."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import Basis, convert_basis
from designloop.chemistry.formula import SUM_TOLERANCE
from designloop.parsing.table import Mask
from designloop.records import Array, CellIssue, Entries, Recipes
from designloop.records.entries import StatedAmounts
from designloop.spec import Spec

BASES: tuple[Basis, ...] = ("wt%", "at%")
EQUALITY_TOLERANCE = 1e-4
MAX_IMPURITY_PERCENT = 1.0
MAX_RELATIVE_RESCALING = 0.2


class RefinedCompositions(NamedTuple):
    """Complete compositions per entry, all 0 where the entry states no amount or has a conflict."""

    nominal: Recipes
    measured: Recipes
    conflicts: dict[int, CellIssue]


def refine_compositions(
    spec: Spec,
    entries: Entries,
    stored: Recipes,
    stored_measured: Recipes | None = None,
    is_revised: Mask | bool = False,
) -> RefinedCompositions:
    """Combine the amounts that each entry states with its sample's stored composition.

    Unknown amounts keep their stored values and the balance absorbs the difference.

    Args:
        stored: The nominal composition of each entry's sample, row-aligned with `entries.rows`, in the
            campaign's basis; all 0 for a new sample.
        stored_measured: Likewise, the analyses that a partial analysis extends. Without one, it refines
            the nominal composition.
        is_revised: Per entry, whether its stored recipe has been edited, so that its balance may be stale.
    """
    rows = entries.rows["row"].to_numpy()
    nominal, conflicts = _refine_entries(
        spec, entries.stated, entries.recipes, stored, rows, is_revised=is_revised
    )
    base = _coalesce_compositions(nominal, stored)
    if entries.stated_measured is not None and pd.notna(entries.stated_measured.bases).any():
        base = _share_within_samples(base, entries.rows["sample"])
    if stored_measured is not None:
        base = _coalesce_compositions(stored_measured, base)
    measured, analysis_conflicts = _refine_entries(
        spec, entries.stated_measured, entries.measured, base, rows, is_analysis=True
    )
    return RefinedCompositions(nominal, measured, analysis_conflicts | conflicts)


def _refine_entries(
    spec: Spec,
    stated: StatedAmounts | None,
    standalone: Recipes,
    base: Recipes,
    row_numbers: NDArray[Any],
    *,
    is_analysis: bool = False,
    is_revised: Mask | bool = False,
) -> tuple[Recipes, dict[int, CellIssue]]:
    if stated is None:
        return standalone, {}
    has_base = base.amounts.any(axis=1)
    unresolved = np.flatnonzero(pd.notna(stated.issues) & ~has_base)
    conflicts = {entry: stated.issues[entry] for entry in unresolved.tolist()}
    if not (pd.notna(stated.bases) & has_base).any():
        return standalone, conflicts
    elements = tuple(dict.fromkeys((*standalone.elements, *stated.elements, *base.present_elements)))
    stated, base_amounts = extend_elements(stated, elements), base.get_amounts(elements)
    refined = standalone.get_amounts(elements).copy()
    for basis in BASES:
        rows = np.flatnonzero((stated.bases == basis) & has_base)
        converted_base = convert_basis(base_amounts[rows], elements, spec.basis, basis)
        selected = stated.take(rows)
        is_unchanged = np.zeros(len(rows), dtype=bool)
        if not is_analysis:
            is_edited = _select_edited_balances(spec, selected, converted_base)
            for entry in rows[is_edited & ~np.broadcast_to(is_revised, len(has_base))[rows]].tolist():
                message = (
                    "only the balance differs from the stored recipe. Correct it, or edit the other amounts."
                )
                conflicts[entry] = CellIssue(int(row_numbers[entry]), None, message)
            selected, is_unchanged = _release_stale_balance(spec, selected, converted_base)
        merged = overlay_amounts(selected.amounts, selected.is_balance, converted_base)
        totals = merged.sum(axis=1)
        refined[rows] = convert_basis(normalize_amounts(merged), elements, basis, spec.basis)
        refined[rows[is_unchanged]] = base_amounts[rows[is_unchanged]]
        for index in np.flatnonzero(~is_complete_total(totals) & ~is_unchanged).tolist():
            entry = int(rows[index])
            refined[entry] = 0
            message = (
                f"with the sample's other amounts, the composition sums to {totals[index]:.6g}%; "
                "expected 100%. Correct the amounts, or state every element."
            )
            conflicts[entry] = stated.issues[entry] or CellIssue(int(row_numbers[entry]), None, message)
    return replace(standalone, elements=elements, amounts=refined), conflicts


def _select_edited_balances(spec: Spec, stated: StatedAmounts, base: Array) -> Mask:
    """Return the rows that do not sum to 100 and differ from `base` in the balance element alone."""
    is_balance = np.array(stated.elements) == (spec.composition.balance if spec.composition else None)
    differences = np.abs(stated.amounts - base)
    is_edited = (differences[:, is_balance] > SUM_TOLERANCE).any(axis=1)
    is_edited &= ~(differences[:, ~is_balance] > EQUALITY_TOLERANCE).any(axis=1)
    return np.asarray(is_edited & ~is_complete_total(np.nansum(stated.amounts, axis=1)))


def _release_stale_balance(spec: Spec, stated: StatedAmounts, base: Array) -> tuple[StatedAmounts, Mask]:
    """Turn a stated balance that predates an edit of the other amounts back into the remainder.

    Also returns the rows that repeat `base`, apart from normalisation and undeclared impurities.
    """
    is_known = ~np.isnan(stated.amounts)
    amounts = np.nan_to_num(stated.amounts)
    balance_column = np.array(stated.elements) == (spec.composition.balance if spec.composition else None)
    is_equal = ~is_known | (np.abs(amounts - base) <= EQUALITY_TOLERANCE)
    others_equal = is_equal[:, ~balance_column].all(axis=1)
    is_open = stated.is_balance.any(axis=1)
    deviation = np.abs(amounts.sum(axis=1) - 100)

    omitted = np.where(is_known, 0, base)
    is_declared = np.isin(stated.elements, spec.elements)
    omits_only_impurities = ~omitted[:, is_declared].any(axis=1)
    omits_only_impurities &= omitted.sum(axis=1) <= MAX_IMPURITY_PERCENT
    difference = normalize_amounts(amounts) - normalize_amounts(base - omitted)
    is_proportional = (np.abs(difference) <= EQUALITY_TOLERANCE).all(axis=1) & (deviation <= SUM_TOLERANCE)
    is_unchanged = omits_only_impurities & (is_proportional | others_equal)
    is_unchanged |= is_equal.all(axis=1) & (deviation > SUM_TOLERANCE) & ~is_open

    is_stale = is_equal[:, balance_column].all(axis=1) | others_equal | (deviation <= SUM_TOLERANCE)
    is_stale &= ~is_open & (deviation > EQUALITY_TOLERANCE)
    released = is_stale[:, None] & balance_column
    stated = replace(
        stated, amounts=np.where(released, np.nan, stated.amounts), is_balance=stated.is_balance | released
    )
    return stated, is_unchanged


def overlay_amounts(amounts: Array, is_balance: Mask, base: Array) -> Array:
    """Fill the unknown (NaN) amounts from `base`; all arrays are (rows, elements) on one basis.

    The balance takes the remainder. Without one, the filled amounts are rescaled by at most
    `MAX_RELATIVE_RESCALING`. Rows that already sum to 100 take nothing. The caller checks the totals.
    """
    is_open = is_balance.any(axis=1)
    is_incomplete = is_open | (np.nansum(amounts, axis=1) < 100 - SUM_TOLERANCE)
    is_filled = np.isnan(amounts) & ~is_balance & is_incomplete[:, None]
    filled = np.where(is_filled, base, 0)
    known = np.nan_to_num(amounts)
    filled_totals = filled.sum(axis=1)
    excess = known.sum(axis=1) + filled_totals - 100
    is_rescaled = ~is_open & (np.abs(excess) < MAX_RELATIVE_RESCALING * filled_totals)
    filled[is_rescaled] *= (1 - excess[is_rescaled] / filled_totals[is_rescaled])[:, None]
    remainder = np.maximum(-excess, 0).round(10)
    return np.where(is_balance, remainder[:, None], known + filled)


def is_complete_total(totals: Array) -> Mask:
    """Return whether each total, in percent, is within `SUM_TOLERANCE` of 100."""
    return np.abs(totals - 100) <= SUM_TOLERANCE + 1e-9


def normalize_amounts(amounts: Array) -> Array:
    """Scale each row to 100, except rows of zeros and rows already within `EQUALITY_TOLERANCE` of it."""
    totals = amounts.sum(axis=1, keepdims=True)
    is_exact = (np.abs(totals - 100) <= EQUALITY_TOLERANCE) | (totals < 1e-100)
    return amounts * (100 / np.where(is_exact, 100, totals))


def extend_elements(stated: StatedAmounts, elements: tuple[str, ...]) -> StatedAmounts:
    """Reindex to `elements`, a superset of `stated.elements`; the added amounts are unknown."""
    if elements == stated.elements:
        return stated
    indices = [elements.index(symbol) for symbol in stated.elements]
    amounts = np.full((len(stated.bases), len(elements)), np.nan)
    is_balance = np.zeros(amounts.shape, dtype=bool)
    amounts[:, indices], is_balance[:, indices] = stated.amounts, stated.is_balance
    return replace(stated, elements=elements, amounts=amounts, is_balance=is_balance)


def _share_within_samples(recipes: Recipes, names: pd.Series) -> Recipes:
    """Give a row without a composition that of another row, or sheet, about the same sample."""
    codes, distinct_names = pd.factorize(names)
    has_composition = recipes.amounts.any(axis=1)
    is_source = has_composition & (codes >= 0)
    # The extra row of zeros serves the unnamed rows, whose code is -1.
    by_sample = np.zeros((len(distinct_names) + 1, len(recipes.elements)))
    by_sample[codes[is_source]] = recipes.amounts[is_source]
    return replace(recipes, amounts=np.where(has_composition[:, None], recipes.amounts, by_sample[codes]))


def _coalesce_compositions(preferred: Recipes, fallback: Recipes) -> Recipes:
    elements = tuple(dict.fromkeys((*preferred.elements, *fallback.elements)))
    is_present = preferred.amounts.any(axis=1, keepdims=True)
    amounts = np.where(is_present, preferred.get_amounts(elements), fallback.get_amounts(elements))
    return Recipes(elements, amounts, {})
