"""The `exclude` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import NameArgument, ReasonOption
from designloop.cli.output import print_message, print_next_step
from designloop.display.numbers import format_count


def exclude_readings(
    name: NameArgument,
    sample: Annotated[str, typer.Argument(metavar="SAMPLE", help="The sample.")],
    property_name: Annotated[
        str | None, typer.Argument(metavar="PROPERTY", help="Default: all its readings.")
    ] = None,
    value: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Only the readings of this value.")
    ] = None,
    reason: ReasonOption = None,
) -> None:
    """Exclude a sample's readings; the history keeps them.

    Example: designloop exclude ti_heater DL-0003 tcr --reason "loose contact"
    """
    reading_count = open_campaign(name).exclude(sample, property_name, value=value, reason=reason)
    print_message(f"Excluded {format_count(reading_count, 'reading')} of {sample}.")
    print_next_step("see the front without them", "front", name)
