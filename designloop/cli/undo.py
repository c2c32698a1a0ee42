"""The `undo` command."""

from designloop.cli.context import open_campaign
from designloop.cli.options import NameArgument, ReasonOption
from designloop.cli.output import print_message, print_next_step


def undo_change(name: NameArgument, reason: ReasonOption = None) -> None:
    """Revert the last change; the history keeps it.

    An ingest, a round, a tuning, a cancel or an exclude can be undone. Repeat it to revert earlier changes.

    Example: designloop undo ti_heater
    """
    print_message(f"Undid {open_campaign(name).undo(reason)}.")
    print_next_step("see the history", "log", name)
