"""The `new` command."""

import re
from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import workspace_option
from designloop.cli.options import BasisOption, EncodingOption, SheetOption, call_with_basis, format_options
from designloop.cli.output import (
    format_command,
    print_message,
    print_next_step,
    print_warning,
    shorten_path,
    suggest_sheet_name,
)

# A draft's marked comment: a block of comment lines, or one line with a trailing comment.
REVIEW_COMMENT_PATTERN = re.compile(r"^# CHECK THIS.*(?:\n#.*)*|^.+# CHECK THIS.*", re.MULTILINE)


def create_campaign(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The campaign name: letters, digits, _ and -.")],
    example: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Copy an example: ti_heater, precision_resistor, niti or copper."),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Draft the campaign from this table.")
    ] = None,
    maximize: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="With --from: a column to maximize. Repeatable."),
    ] = None,
    minimize: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="With --from: a column to minimize. Repeatable."),
    ] = None,
    basis: BasisOption = None,
    balance: Annotated[
        str | None, typer.Option(metavar="ELEMENT", help="With --from: the balance element.")
    ] = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Write a campaign file: the search space and the goals.

    Without --example or --from, it is a commented template to edit.

    Example: designloop new wire --from results.xlsx --maximize hardness
    """
    if source and example:
        raise typer.BadParameter("--example and --from are mutually exclusive.")
    if not source and (maximize or minimize or basis or balance or sheet or encoding):
        raise typer.BadParameter(
            "--maximize, --minimize, --basis, --balance, --sheet and --encoding require --from FILE."
        )
    from designloop.campaign import Campaign
    from designloop.display.terminal.status import show_spec

    campaign, basis = call_with_basis(
        lambda basis: Campaign.new(
            name,
            workspace_option.get(),
            example=example,
            source=source,
            maximize=maximize or (),
            minimize=minimize or (),
            sheet=sheet,
            encoding=encoding,
            basis=basis,
            balance=balance,
        ),
        basis,
    )
    spec = campaign.spec
    print_message(f"Wrote {shorten_path(campaign.workspace.get_campaign_path(name))}\n", style="bold")
    show_spec(spec)
    for comment in REVIEW_COMMENT_PATTERN.findall(spec.text):
        print_warning(re.sub(" +", " ", comment))
    if source:
        options = format_options({"--sheet": sheet, "--encoding": encoding, "--basis": basis})
        print_next_step(
            "check the ranges in that file, and ingest the data", "ingest", name, source, *options
        )
    else:
        print_message(f"To add existing results: {format_command('ingest', name, 'FILE')}")
        purpose = "get a first batch" if example else "edit that file for your alloys, and get a first batch"
        print_next_step(purpose, "propose", name, "--out", suggest_sheet_name(name, 1))
