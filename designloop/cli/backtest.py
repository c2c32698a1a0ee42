"""The `backtest` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    CountOption,
    Format,
    FormatOption,
    JobsOption,
    NameArgument,
    OverwriteOption,
    PlotOption,
    RoundsOption,
    SchedulerOption,
    SeedOption,
    split_names,
)
from designloop.cli.output import check_plot_path, print_message, print_next_step, show_progress, write_plot
from designloop.display.numbers import format_count


def run_backtest(
    name: NameArgument,
    models: Annotated[
        list[str] | None, typer.Option("--models", metavar="A,B", help="Default: the declared models.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="The number of replays.")] = 5,
    start: Annotated[int, typer.Option(min=1, metavar="N", help="The number of initial random samples.")] = 8,
    rounds: RoundsOption = 10,
    count: CountOption = 4,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Replay the loop on known results, against random selection.

    Example: designloop backtest copper --models auto,svr --plot saved.png
    """
    from designloop.display.terminal.backtest import describe_backtest, show_backtest
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    campaign = open_campaign(name)
    with show_progress("Replaying") as progress:
        backtest = campaign.backtest(
            split_names(models),
            seeds=seeds,
            start=start,
            count=count,
            rounds=rounds,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    if format == Format.table:
        label = " simulated" if campaign.simulated else ""
        title = f"Replayed on {backtest.recipes:,}{label} recipes, from {format_count(seeds, 'start')}"
        show_backtest(backtest, title)
    else:
        show_table(backtest.summary, format)
    print_message(describe_backtest(backtest), format)
    if plot:
        from designloop.display.figures.backtest import plot_backtest

        write_plot(campaign, plot_backtest(backtest), plot, format)
    print_next_step("get a batch", "propose", name, format=format)
