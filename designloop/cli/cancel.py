"""The `cancel` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import NameArgument, ReasonOption
from designloop.cli.output import print_message, print_next_step


def cancel_samples(
    name: NameArgument,
    samples: Annotated[list[str], typer.Argument(metavar="SAMPLE", help="The samples' names.")],
    reason: ReasonOption = None,
) -> None:
    """Mark samples as lost or never made.

    They are not training data. For an alloy that could not be made, ingest it with the state "failed".
    For a measured sample, this cancels its requested measurements.

    Example: designloop cancel ti_heater DL-0007 --reason "crucible broke"
    """
    campaign = open_campaign(name)
    cancelled = campaign.cancel(*samples, reason=reason)
    snapshot = campaign.snapshot()
    measured = set(snapshot.samples["sample"][snapshot.has_state("measured")])
    subjects = [f"the requested measurements of {each}" if each in measured else each for each in cancelled]
    print_message(f"Cancelled {', '.join(subjects)}." if subjects else "Already cancelled; nothing changed.")
    print_next_step("get a batch", "propose", name)
