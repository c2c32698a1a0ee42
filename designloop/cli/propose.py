"""The `propose` command."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    Basis,
    BasisOption,
    CountOption,
    Format,
    FormatOption,
    NameArgument,
    OverwriteOption,
    call_with_basis,
    format_options,
    parse_assignments,
)
from designloop.cli.output import (
    check_output_path,
    format_command,
    print_message,
    print_next_step,
    show_progress,
    suggest_sheet_name,
)
from designloop.display.numbers import format_count
from designloop.errors import StoreError
from designloop.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from designloop.campaign import Campaign

type Deliver = Callable[[pd.DataFrame], None]


def propose_batch(
    name: NameArgument,
    count: CountOption = 4,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="The random seed. Default: the round number.")
    ] = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write the run sheet: .xlsx, .csv or .tsv.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Fix an input or test condition in this batch. Repeatable."
        ),
    ] = None,
    confirm: Annotated[
        str | None, typer.Option(metavar="SAMPLE", help="Repeat this sample's recipe, from new heats.")
    ] = None,
    candidates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Select from the recipes in this file.")
    ] = None,
    basis: BasisOption = None,
    mass: Annotated[
        float | None, typer.Option(metavar="G", help="Add the grams to weigh for a charge of this mass.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show a batch, and record nothing.")] = False,
    pending: Annotated[
        bool, typer.Option("--pending", help="Propose nothing: print the pending samples again.")
    ] = False,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Select the next batch, and record it as pending.

    The lab fills in the run sheet's empty columns, and the same file goes back through `ingest`.

    Example: designloop propose wire -n 6 --mass 20 --out batch.xlsx
    """
    selection: dict[str, object] = {
        "--seed": seed,
        "--set": fixed,
        "--confirm": confirm,
        "--candidates": candidates,
    }
    if pending and (dry_run or format_options(selection)):
        raise typer.BadParameter(f"--pending cannot be combined with {', '.join(selection)} or --dry-run.")
    if confirm is not None and (fixed or candidates):
        raise typer.BadParameter("--confirm cannot be combined with --set or --candidates.")
    fixed_values = parse_assignments(fixed, "--set")
    from designloop.display.spreadsheet import TABLE_SUFFIXES
    from designloop.display.terminal.run_sheet import show_run_sheet
    from designloop.display.terminal.tables import show_table

    check_output_path(output_path, overwrite, TABLE_SUFFIXES)
    campaign = open_campaign(name)

    def create_sheet(basis: Basis | None, deliver: Deliver) -> pd.DataFrame:
        if pending:
            deliver(pending_sheet := campaign.pending(mass=mass))
            return pending_sheet
        with show_progress("Fitting the model") as progress:
            return campaign.propose(
                count,
                seed,
                candidates,
                fixed=fixed_values,
                confirm=confirm,
                basis=basis,
                mass=mass,
                dry_run=dry_run,
                deliver=deliver,
                progress=progress,
            )

    sheet, basis = call_with_basis(
        lambda basis: _publish_after_commit(campaign, partial(create_sheet, basis), output_path, mass), basis
    )
    if format != Format.table:
        show_table(sheet, format)
    elif len(sheet):
        label = "pending" if pending else "dry run" if dry_run else f"round {sheet.attrs['round']}"
        show_run_sheet(campaign.spec, sheet, f"{name}, {label}: {format_count(len(sheet), 'sample')}")
    for remark in sheet.attrs.get("remarks", () if len(sheet) else ["No proposed sample awaits results."]):
        print_message(remark, format, "yellow")
    arguments: list[object]
    if not len(sheet):
        purpose, arguments = "see the campaign's status", ["status", name]
    elif output_path:
        print_message(f"Wrote {output_path}" + (", and recorded nothing." if dry_run else ""), format)
        purpose, arguments = (
            "make the samples, fill in that file, and ingest it",
            ["ingest", name, output_path],
        )
    elif dry_run:
        options = format_options({"-n": count, **selection, "--basis": basis, "--mass": mass})
        purpose, arguments = "to record this batch", ["propose", name, *options]
    else:
        options = format_options(
            {"--out": suggest_sheet_name(name, sheet.attrs.get("round")), "--mass": mass}
        )
        purpose, arguments = (
            "get a run sheet for the lab to fill in",
            ["propose", name, "--pending", *options],
        )
    print_next_step(purpose, *arguments, format=format)


def _publish_after_commit(
    campaign: Campaign, create_sheet: Callable[[Deliver], pd.DataFrame], path: Path | None, mass: float | None
) -> pd.DataFrame:
    """Write the sheet to a temporary file inside the round's transaction, and rename it after the commit.

    A failed write then records no round, and a killed process publishes no unrecorded sample ids.
    """
    from designloop.display.run_sheet import write_run_sheet

    round_number = None
    try:
        with ExitStack() as stack:

            def write_temporary_sheet(sheet: pd.DataFrame) -> None:
                if path and len(sheet):
                    write_run_sheet(campaign.spec, sheet, stack.enter_context(write_atomically(path)), mass)

            sheet = create_sheet(write_temporary_sheet)
            round_number = sheet.attrs.get("round")
    except StoreError as error:
        if round_number is None:
            raise
        options = format_options({"--out": suggest_sheet_name(campaign.name, round_number), "--mass": mass})
        raise StoreError(
            f"Round {round_number} is recorded, but {path} cannot be replaced ({error.__cause__}).\n"
            f"Write its run sheet with: {format_command('propose', campaign.name, '--pending', *options)}"
        ) from error
    return sheet
