"""The `ingest` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    Basis,
    BasisOption,
    EncodingOption,
    NameArgument,
    SheetOption,
    call_with_basis,
    parse_assignments,
)
from designloop.cli.output import print_message, print_next_step, show_progress

if TYPE_CHECKING:
    from designloop.campaign.types import IngestReport


def ingest_files(
    name: NameArgument,
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Tables of results; - reads stdin.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change; store nothing.")
    ] = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Store the valid rows; report the others.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="A correction: the file supersedes its source's stored data.")
    ] = False,
    append: Annotated[bool, typer.Option("--append", help="Changed values are new readings.")] = False,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The source name. Default: the file name.")
    ] = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    basis: BasisOption = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=HEADER", help="The column of a field. Repeatable.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="One value for every row. Repeatable."),
    ] = None,
) -> None:
    """Store results, in one transaction.

    It prints how each column was interpreted. Ingesting a file again adds no duplicate readings.

    Example: designloop ingest ti_heater results.xlsx
    """
    if replace and append:
        raise typer.BadParameter(
            "--replace (a correction) and --append (new readings) are mutually exclusive."
        )
    columns, fixed_values = parse_assignments(column, "--column"), parse_assignments(fixed, "--set")
    from designloop.display.terminal.ingest import show_file_report

    campaign = open_campaign(name)

    def ingest_tables(basis: Basis | None) -> IngestReport:
        with show_progress("Reading"):
            return campaign.ingest(
                files,
                dry_run=dry_run,
                skip_invalid=skip_invalid,
                replace=replace,
                append=append,
                source=source,
                sheet=sheet,
                encoding=encoding,
                basis=basis,
                columns=columns,
                fixed=fixed_values,
            )

    report, _ = call_with_basis(ingest_tables, basis)
    for file_report in report.files:
        show_file_report(file_report, dry_run)
    if dry_run:
        print_message("This was a dry run: nothing was stored. Next, run it again without --dry-run.")
    else:
        print_next_step("get a batch", "propose", name)
