"""The charge of each new heat on a run sheet: percentages allowing for recovery, and grams to weigh."""

import math

import numpy as np
import pandas as pd

from designloop.analysis.sample_tables import get_table_elements
from designloop.chemistry.elements import convert_basis
from designloop.errors import DesignLoopError
from designloop.space.feedstock import build_stock
from designloop.spec import Spec

GRAM_DECIMALS = 4
CHARGE_DECIMALS = 6


def check_mass(spec: Spec, mass: float | None) -> None:
    if mass is not None and not 0 < mass < math.inf:
        raise DesignLoopError(f"mass is {mass:g}; expected a finite number of grams above 0.")
    if mass is not None and not spec.composition:
        raise DesignLoopError(
            f"{spec.name} has no [composition], so there is nothing to weigh. Omit the mass."
        )


def add_charge_columns(spec: Spec, sheet: pd.DataFrame, mass: float | None) -> pd.DataFrame:
    """Insert `EL_charge` for each stated recovery, and `NAME_grams` for each source, after the elements.

    `mass` is the grams of alloy per melt; without it there are no gram columns. With `[costs]`, the values
    are on the first row of each heat that is not in `sheet.attrs["existing_heats"]`.
    """
    if not spec.composition:
        return sheet
    melts = _select_melt_rows(spec, sheet)
    columns = {
        f"{symbol}_charge": (melts[symbol] / element.recovery).round(CHARGE_DECIMALS)
        for symbol, element in spec.composition.elements.items()
        if element.recovery
    }
    if mass is not None:
        columns |= {f"{name}_grams": grams for name, grams in _compute_grams(spec, melts, mass).items()}
    first_index = sheet.columns.get_loc(get_table_elements(spec, sheet)[-1]) + 1
    sheet = sheet.drop(columns=list(columns), errors="ignore")
    for index, (name, values) in enumerate(columns.items(), start=first_index):
        sheet.insert(index, name, values.reindex(range(len(sheet))).to_numpy())
    return sheet


def get_gram_columns(spec: Spec, sheet: pd.DataFrame) -> dict[str, str]:
    """Map each `NAME_grams` column of the sheet to its pure element or feedstock."""
    names = [*get_table_elements(spec, sheet), *spec.feedstock]
    return {f"{name}_grams": name for name in names if f"{name}_grams" in sheet}


def get_charge_columns(spec: Spec, sheet: pd.DataFrame) -> list[str]:
    return [f"{symbol}_charge" for symbol in spec.elements if f"{symbol}_charge" in sheet]


def build_weighing_table(spec: Spec, sheet: pd.DataFrame, mass: float | None) -> pd.DataFrame:
    """Return one row per melt and element: `sample`, any `heat`, `element`, `wt%`, `at%` and `grams`.

    The percentages are nominal, and `grams` needs a mass. With feedstock and a mass there is one row per
    melt and `source` instead, and `wt%` is the source's percentage of the charge.
    """
    melts = _select_melt_rows(spec, sheet)
    if spec.feedstock and mass is not None:
        grams = _compute_grams(spec, melts, mass)
        label, names = "source", list(grams)
        values = {"wt%": 100 * grams.div(grams.sum(axis=1), axis=0).to_numpy(), "grams": grams.to_numpy()}
    else:
        label, names = "element", get_table_elements(spec, melts)
        amounts = melts[names].to_numpy(float)
        values = {
            "wt%": convert_basis(amounts, names, spec.basis, "wt%"),
            "at%": convert_basis(amounts, names, spec.basis, "at%"),
        }
        if mass is not None:
            values["grams"] = _compute_grams(spec, melts, mass).reindex(columns=names).to_numpy()
    rows, columns = np.nonzero(values["wt%"])
    identifiers = melts.filter(["sample", "heat"] if spec.costs else ["sample"]).iloc[rows]
    table = {label: np.array(names)[columns]} | {name: array[rows, columns] for name, array in values.items()}
    return identifiers.reset_index(drop=True).assign(**table)


def _select_melt_rows(spec: Spec, sheet: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that need a charge, indexed by row number."""
    rows = sheet.reset_index(drop=True)
    if not spec.costs or "heat" not in rows:
        return rows
    heats = rows["heat"]
    return rows[heats.isna() | ~(heats.duplicated() | heats.isin(sheet.attrs.get("existing_heats", ())))]


def _compute_grams(spec: Spec, melts: pd.DataFrame, mass: float) -> pd.DataFrame:
    """Return the grams of each source that yield `mass` grams of each alloy."""
    symbols = get_table_elements(spec, melts)
    stock = build_stock(spec, symbols)
    grams = mass * stock.compute_charges(melts[symbols].to_numpy(float))
    decimals = GRAM_DECIMALS + max(0, -math.floor(math.log10(mass)))
    return pd.DataFrame(grams.round(decimals), index=melts.index, columns=list(stock.names))
