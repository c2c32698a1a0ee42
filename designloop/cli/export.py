"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import NameArgument, OverwriteOption
from designloop.cli.output import check_output_path, print_message, print_next_step
from designloop.display.numbers import format_count


def export_data(
    name: NameArgument,
    output_path: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file.")
    ],
    overwrite: OverwriteOption = False,
) -> None:
    """Write a campaign's data as one table.

    Ingesting the file into an empty workspace reproduces the data.

    Example: designloop export ti_heater --out heater.xlsx
    """
    from designloop.display.spreadsheet import TABLE_SUFFIXES, write_table

    check_output_path(output_path, overwrite, (*TABLE_SUFFIXES, ".parquet"))
    campaign = open_campaign(name)
    if output_path.suffix.lower() == ".parquet":
        table = campaign.export(parquet=output_path)
    else:
        write_table(table := campaign.export(), output_path)
    rows, samples = format_count(len(table), "row"), format_count(table["sample"].nunique(), "sample")
    print_message(f"Wrote {rows} on {samples} to {output_path}.")
    print_next_step("to load it into another workspace", "ingest", name, output_path)
