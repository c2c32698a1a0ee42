"""The `front` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import Format, FormatOption, NameArgument
from designloop.cli.output import print_next_step


def print_front(
    name: NameArgument,
    include_all: Annotated[
        bool, typer.Option("--all", help="Include the samples outside the ranges, constraints and limits.")
    ] = False,
    format: FormatOption = Format.table,
) -> None:
    """Show the Pareto front of the measured samples.

    Example: designloop front wire
    """
    from designloop.display.terminal.status import show_front
    from designloop.display.terminal.tables import show_table

    campaign = open_campaign(name)
    status = campaign.status()
    front = campaign.front(everything=True) if include_all else status.front
    if format == Format.table:
        show_front(campaign.snapshot(), front, include_all)
    else:
        show_table(front, format)
    print_next_step(status.next_step.purpose, *status.next_step.arguments, format=format)
