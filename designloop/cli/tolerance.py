"""The `tolerance` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import Format, FormatOption, NameArgument, OverwriteOption, PlotOption
from designloop.cli.output import check_plot_path, print_next_step, show_progress, write_plot


def print_tolerance(
    name: NameArgument,
    sample: Annotated[str, typer.Argument(metavar="SAMPLE", help="The sample with the nominal recipe.")],
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Show each input's production window, and the predicted yield.

    The window is the range of one input in which the limits hold. The yield needs [tolerances] in the
    campaign file.

    Example: designloop tolerance resistor DL-0012 --plot window.png
    """
    from designloop.display.terminal.tables import show_table
    from designloop.display.terminal.tolerance import show_tolerance

    check_plot_path(plot, overwrite)
    campaign = open_campaign(name)
    with show_progress("Predicting"):
        table = campaign.tolerance(sample)
    if format == Format.table:
        show_tolerance(campaign.spec, table)
    else:
        # CSV and JSON output omits attrs.
        show_table(table.assign(**{"yield": table.attrs["yield"]}), format)
    if plot:
        from designloop.display.figures.tolerance import plot_tolerance

        write_plot(campaign, plot_tolerance(campaign.spec, table), plot, format)
    print_next_step("write the report", "report", name, format=format)
