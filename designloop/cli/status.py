"""The `status` command."""

from contextlib import nullcontext
from typing import Annotated

import typer

from designloop.cli.context import complete_campaign_name, open_campaign, open_workspace
from designloop.cli.options import Format, FormatOption
from designloop.cli.output import print_message, print_next_step, print_warning, show_progress
from designloop.errors import CampaignFileError

OVERVIEW_COLUMNS = ["campaign", "measured", "pending", "failed", "rounds", "on_front", "converged"]


def print_status(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="The campaign. Default: all.", autocompletion=complete_campaign_name
        ),
    ] = None,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Fit a model, to recompute the expected gain on current data.")
    ] = False,
    samples: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Estimate each goal's improvement from N more samples."),
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Show the counts, the best samples, and whether to continue.

    Example: designloop status wire
    """
    import pandas as pd

    from designloop.display.terminal.status import show_status
    from designloop.display.terminal.tables import show_table

    names = [name] if name else open_workspace().list_campaigns()
    statuses = []
    for campaign_name in names:
        try:
            with show_progress("Fitting the model") if refresh or samples else nullcontext() as progress:
                statuses.append(
                    open_campaign(campaign_name).status(refresh=refresh, samples=samples, progress=progress)
                )
        except CampaignFileError as error:
            if len(names) == 1:
                raise
            print_warning(str(error))
    overview = pd.DataFrame([status.summary() for status in statuses] or {"campaign": []})
    if format != Format.table:
        show_table(overview, format)
    elif len(names) == 1:
        show_status(statuses[0])
    elif statuses:
        show_table(overview[OVERVIEW_COLUMNS])
    if not names:
        print_message(f"There is no campaign in {open_workspace().directory}.", format)
        print_next_step("create one", "new", "wire", "--example", "ti_heater", format=format)
    elif len(names) > 1:
        print_next_step("see one campaign in detail", "status", names[0], format=format)
    else:
        step = statuses[0].next_step
        print_next_step(step.purpose, *step.arguments, format=format)
