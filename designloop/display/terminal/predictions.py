"""Terminal output of `predict`."""

import pandas as pd

from designloop.display.columns import get_column_units
from designloop.display.layouts import layout_forecasts, layout_recipes
from designloop.display.recipe_text import describe_fixed_settings, describe_recipe, describe_settings
from designloop.display.terminal import print_text
from designloop.display.terminal.tables import show_table
from designloop.spec import Spec


def show_predictions(spec: Spec, table: pd.DataFrame) -> None:
    units, forecasts, flags = get_column_units(spec), layout_forecasts(spec, table), table["flag"]
    if len(table) == 1:
        print_text(describe_recipe(spec, table), "bold")
        if fixed_settings := describe_fixed_settings(spec, table):
            print_text(f"With the campaign's fixed settings: {fixed_settings}.")
        if conditions := describe_settings(spec, table, list(spec.conditions)):
            print_text(f"Tested at {conditions}.")
        columns = {"property": list(forecasts), "prediction (90% interval)": forecasts.iloc[0].tolist()}
        show_table(pd.DataFrame(columns | {"unit": [units[name] for name in forecasts]}))
        if flags.iloc[0]:
            print_text(f"Caution: {flags.iloc[0]}.\n", "yellow")
        return
    if "sample" in table:
        layout = layout_recipes(spec, table)
    else:
        numbered = table.assign(sample=range(1, len(table) + 1))
        layout = layout_recipes(spec, numbered).rename(columns={"sample": "#"})
    layout = layout.join(table[list(spec.conditions)]).dropna(axis=1, how="all").join(forecasts)
    if flags.any():
        layout = layout.assign(caution=flags)
    show_table(layout, title="Predicted, with 90% intervals", units=units)
