"""The `sweep` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import Format, FormatOption, NameArgument, OverwriteOption, PlotOption
from designloop.cli.output import (
    check_plot_path,
    print_message,
    print_next_step,
    print_warning,
    show_progress,
    write_plot,
)
from designloop.display.numbers import format_rounded


def sweep_inputs(
    name: NameArgument,
    first: Annotated[str, typer.Argument(metavar="INPUT", help="An element, parameter or test condition.")],
    second: Annotated[
        str | None, typer.Argument(metavar="[SECOND]", help="A second input, for a map.")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="SAMPLE", help="Hold the other inputs as in this sample. Default: means."),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="The range of INPUT. Default: the campaign's."),
    ] = None,
    points: Annotated[int, typer.Option(metavar="N", help="The number of points along each input.")] = 51,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Predict every property along one input, or over two.

    The balance absorbs the change. Where two goals trade off, it reports where their curves cross, each
    scaled from its worst value to its best.

    Example: designloop sweep ti_heater Al --plot al.png
    """
    from designloop.display.columns import get_column_units
    from designloop.display.terminal.studies import show_sweep
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    campaign = open_campaign(name)
    with show_progress("Predicting"):
        sweep = campaign.vary(first, second, at=at, points=points, ends=bounds)
    if format == Format.table:
        show_sweep(sweep)
    else:
        show_table(sweep.table, format)
    if second and (is_flagged := sweep.table["flag"] != "").any():
        print_warning(f"{is_flagged.mean():.0%} of the map is extrapolated beyond the data.")
    input_name = sweep.inputs[0]
    for first_goal, second_goal, *values in sweep.crossings.itertuples(index=False):
        crossing, low, high = (format_rounded(value, 3) for value in values)
        location = f"{input_name} {crossing} {get_column_units(sweep.spec).get(input_name, '')}".rstrip()
        goals = f"{first_goal} and {second_goal}, each scaled to its range,"
        print_message(f"{goals} cross at {location} ({low} to {high}).", format, "bold")
    if plot:
        from designloop.display.figures.sweep import plot_sweep

        write_plot(campaign, plot_sweep(sweep), plot, format)
    print_next_step("get a batch", "propose", name, format=format)
