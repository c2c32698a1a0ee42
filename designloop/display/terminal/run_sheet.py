"""Terminal output of a run sheet."""

import pandas as pd

from designloop.analysis.sample_tables import get_table_elements
from designloop.campaign.sheets import ADVICE_COLUMNS
from designloop.campaign.weighing import get_charge_columns, get_gram_columns
from designloop.display.layouts import layout_advice, layout_forecasts
from designloop.display.numbers import format_rounded
from designloop.display.recipe_text import describe_fixed_settings, describe_settings, find_varied_parameters
from designloop.display.run_sheet import get_action_columns, get_expected_columns, get_sheet_units
from designloop.display.terminal import print_text
from designloop.display.terminal.tables import show_table
from designloop.spec import Spec


def show_run_sheet(spec: Spec, sheet: pd.DataFrame, title: str) -> None:
    """Print the recipes, the work and its cost, the charges, the predictions and the reasons."""
    names = [
        name if isinstance(name, str) else f"({row})" for row, name in enumerate(sheet["sample"], start=1)
    ]
    sheet = sheet.assign(sample=names)
    units, action_columns = get_sheet_units(spec, sheet), get_action_columns(spec, sheet)
    elements = [symbol for symbol in get_table_elements(spec, sheet) if sheet[symbol].any()]
    varied_conditions = [name for name in spec.conditions if sheet[name].nunique(dropna=False) > 1]
    known_columns = {
        *units,
        *ADVICE_COLUMNS,
        *action_columns,
        *get_gram_columns(spec, sheet),
        "sample",
        "formula",
    }
    user_columns = [name for name in sheet if name not in known_columns]
    columns = ["sample", *elements, *find_varied_parameters(spec, sheet), *varied_conditions, *user_columns]
    show_table(sheet[columns], title=title, units=units)
    notes = {
        "For every sample": describe_fixed_settings(spec, sheet),
        "Test at": describe_settings(spec, sheet, [c for c in spec.conditions if c not in varied_conditions]),
    }
    if lines := [f"{label}: {text}." for label, text in notes.items() if text]:
        print_text("\n".join(lines) + "\n")
    if action_columns:
        _show_actions(sheet)
    _show_charges(spec, sheet, units)
    if not (forecasts := layout_forecasts(spec, sheet)).empty:
        show_table(sheet[["sample"]].join(forecasts), title="Predicted, with 90% intervals", units=units)
    if (advice := layout_advice(spec, sheet))["why"].any():
        show_table(advice)


def _show_actions(sheet: pd.DataFrame) -> None:
    is_melted = sheet["heat"].duplicated() | sheet["heat"].isin(sheet.attrs.get("existing_heats", ()))
    work = is_melted.map({False: "melt, then cut", True: "cut a coupon"})
    work = work.mask(sheet["sample"].isin(sheet.attrs.get("existing_samples", ())), "measure only")
    table = sheet[["sample", "heat"]].assign(work=work).join(sheet[["measure", "cost"]])
    show_table(table, title=f"Work, at a total cost of {format_rounded(sheet['cost'].sum(), 9)}")


def _show_charges(spec: Spec, sheet: pd.DataFrame, units: dict[str, str]) -> None:
    """Print the grams to weigh, then the charged percentages and the expected analysis."""
    labels = sheet[["heat" if "heat" in get_action_columns(spec, sheet) else "sample"]]
    sources = {column: name for column, name in get_gram_columns(spec, sheet).items() if sheet[column].any()}
    if sources:
        grams = sheet[list(sources)].dropna(how="all").rename(columns=sources)
        table = pd.concat([labels.loc[grams.index], grams], axis=1)
        show_table(table, title="To weigh", units=dict.fromkeys(sources.values(), "g"))
    amounts = sheet[[*get_charge_columns(spec, sheet), *get_expected_columns(spec, sheet)]]
    if not (amounts := amounts[~labels.duplicated()].dropna(how="all")).empty:
        table = labels.loc[amounts.index].join(amounts.map(lambda value: float(f"{value:.4g}")))
        show_table(table, title="Charge and expected analysis, allowing for recovery", units=units)
