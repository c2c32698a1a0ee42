"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import NameArgument, OverwriteOption
from designloop.cli.output import check_output_path, print_message, shorten_path, show_progress


def create_report(
    name: NameArgument,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Default: NAME-report.html in the workspace.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a self-contained HTML report.

    Example: designloop report wire --out wire.html
    """
    campaign = open_campaign(name)
    # Matplotlib reads MPLCONFIGDIR, which open_campaign sets, on import.
    from designloop.display.report import is_report, write_report

    path = output_path or campaign.workspace.directory / f"{name}-report.html"
    # Only a generated report at the default path is replaced without --overwrite.
    check_output_path(path, overwrite or (output_path is None and is_report(path)), (".html", ".htm"))
    with show_progress("Fitting the model") as progress:
        write_report(campaign, path, progress)
    print_message(f"Wrote {shorten_path(path)}")
    print_message("Next, open it in a browser. It needs no other file.")
