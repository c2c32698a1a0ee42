"""The `cleaning` command."""

from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    BasisOption,
    Format,
    FormatOption,
    NameArgument,
    PropertiesOption,
    call_with_basis,
    split_names,
)
from designloop.cli.output import print_next_step


def print_cleaning_counts(
    name: NameArgument,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Count in this file instead of the store.")
    ] = None,
    properties: PropertiesOption = None,
    basis: BasisOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Count the tests that each cleaning rule excludes.

    The rules are those of --clean: a test has every property, is not a duplicate, and passes the campaign's
    checks. Nothing is stored or removed.

    Example: designloop cleaning niti raw_data.csv
    """
    from designloop.display.terminal.tables import show_table

    campaign = open_campaign(name)
    counts, _ = call_with_basis(
        lambda basis: campaign.cleaning(file, split_names(properties), basis=basis), basis
    )
    show_table(counts, format, "The cleaning rules, in order")
    print_next_step("compare the models on the clean tests", "evaluate", name, "--clean", format=format)
