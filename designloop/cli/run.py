"""The `run` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    CountOption,
    Format,
    FormatOption,
    JobsOption,
    NameArgument,
    RoundsOption,
    SchedulerOption,
    SeedOption,
)
from designloop.cli.output import print_message, print_next_step, print_warning, show_progress
from designloop.display.numbers import format_count
from designloop.errors import LabError

STOP_MESSAGES = {
    "rounds": "",
    "budget": " The budget is spent.",
    "converged": " It stopped early, as the campaign has converged; --keep-going continues.",
    "exhausted": " No new recipe is left.",
}


def run_campaign(
    name: NameArgument,
    lab: Annotated[
        str,
        typer.Option(
            metavar="CMD",
            help="A program that reads recipes as CSV on stdin and prints results as CSV; or sim:EXAMPLE.",
        ),
    ],
    rounds: RoundsOption = 5,
    count: CountOption = 4,
    budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The maximum number of samples.")
    ] = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Continue after convergence.")] = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The timeout of one call of the program.")
    ] = None,
    retries: Annotated[int, typer.Option(min=0, metavar="N", help="Retries after a crash or timeout.")] = 2,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Run the loop unattended, with a program as the lab.

    After an error or an interruption, completed work stays stored, and the same command resumes the run.

    Example: designloop run wire --lab "python calphad.py" --rounds 10
    """
    from designloop.display.columns import get_column_units
    from designloop.display.layouts import layout_progress
    from designloop.display.terminal.tables import show_table

    campaign = open_campaign(name)
    try:
        with show_progress("Starting") as progress:
            result = campaign.run(
                lab,
                rounds,
                count,
                budget=budget,
                seed=seed,
                keep_going=keep_going,
                timeout=timeout,
                retries=retries,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
            )
    except KeyboardInterrupt:
        print_warning("Interrupted. Every result so far is kept, and the same command resumes the run.")
        raise
    status = campaign.status()
    label = " (simulated)" if status.simulated else ""
    table = layout_progress(status) if format == Format.table else status.progress
    show_table(table, format, f"Progress by round{label}", get_column_units(status.spec))
    answered_count = result.samples - len(result.unanswered)
    totals = f"{format_count(answered_count, 'sample')} in {format_count(result.rounds, 'round')}"
    print_message(f"The lab{label} answered for {totals}.{STOP_MESSAGES[result.stopped_by]}", format)
    for error in dict.fromkeys(result.unanswered.values()):
        samples = [sample for sample, message in result.unanswered.items() if message == error]
        print_warning(f"{', '.join(samples)} {'is' if len(samples) == 1 else 'are'} still pending. {error}")
    if result.unanswered and not answered_count and result.stopped_by != "budget":
        raise LabError("The lab gave no result. Fix it and run again, or cancel those samples.")
    print_next_step("see the best samples", "front", name, format=format)
