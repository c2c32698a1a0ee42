"""The `backup` command."""

from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import open_workspace
from designloop.cli.options import OverwriteOption
from designloop.cli.output import check_output_path, print_message, print_next_step


def create_backup(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to write.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Write a consistent copy of the whole store.

    Example: designloop backup lab-backup.duckdb
    """
    check_output_path(path, overwrite)
    open_workspace().backup(path, overwrite=overwrite)
    print_message(
        f"Wrote {path}. To restore it, copy it to store/designloop.duckdb in a workspace without a store."
    )
    print_next_step("see the status of the campaigns", "status")
