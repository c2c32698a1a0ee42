"""Terminal output of `tolerance`."""

import pandas as pd

from designloop.display.layouts import layout_tolerance
from designloop.display.messages import describe_tolerance
from designloop.display.numbers import format_probability
from designloop.display.terminal import print_text
from designloop.display.terminal.tables import show_table
from designloop.spec import Spec


def show_tolerance(spec: Spec, table: pd.DataFrame) -> None:
    """Print the table of `compute_tolerance`, and the predicted yield."""
    show_table(layout_tolerance(spec, table), title=f"Production windows of {table.attrs['sample']}")
    print_text(describe_tolerance(spec, table), "yellow" if table.attrs["violated"] else "dim")
    if (predicted_yield := table.attrs["yield"]) is None:
        print_text("Add [tolerances] to the campaign file to predict the yield.")
    else:
        print_text(f"Predicted yield under [tolerances]: {format_probability(predicted_yield)}.", "bold")
