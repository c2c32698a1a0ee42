"""The `log` command."""

from designloop.cli.context import open_campaign
from designloop.cli.options import Format, FormatOption, NameArgument
from designloop.cli.output import print_next_step


def print_log(name: NameArgument, format: FormatOption = Format.table) -> None:
    """List every change to a campaign.

    Example: designloop log ti_heater
    """
    from designloop.display.terminal.tables import MAX_DISPLAY_ROWS, show_table

    events = open_campaign(name).log()
    if format != Format.table:
        show_table(events, format)
    else:
        changes = events["source"].fillna("").map(lambda source: source and f"{source}: ") + events["summary"]
        changes += events["reason"].fillna("").map(lambda reason: reason and f" ({reason})")
        changes = changes.where(events["undone_by"].isna(), "[undone] " + changes)
        table = events[["event", "kind"]].assign(
            time=events["time"].dt.strftime("%Y-%m-%d %H:%M"), change=changes
        )
        truncation = f", the last {MAX_DISPLAY_ROWS} changes" if len(table) > MAX_DISPLAY_ROWS else ""
        show_table(table.tail(MAX_DISPLAY_ROWS), format, f"History of {name}{truncation}", {"time": "UTC"})
    print_next_step("see the campaign's status", "status", name, format=format)
