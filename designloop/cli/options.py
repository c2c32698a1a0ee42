"""Arguments and options that several commands share, and their parsing."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from designloop.cli.context import complete_campaign_name
from designloop.display.terminal import print_text
from designloop.errors import BasisRequiredError

Basis = Literal["wt%", "at%"]
BASIS_ANSWERS: dict[str, Basis] = {"wt%": "wt%", "wt": "wt%", "at%": "at%", "at": "at%"}


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="The campaign.", autocompletion=complete_campaign_name)
]
FormatOption = Annotated[
    Format,
    typer.Option(
        "--format", metavar="FORMAT", help="table, csv or json. With csv or json, stdout has only data."
    ),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also plot it, as PNG, SVG or PDF.")]
BasisOption = Annotated[
    Basis | None,
    typer.Option("--basis", metavar="wt%|at%", help="The composition basis, if the table does not state it."),
]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook sheet to read.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The text encoding. Default: detected.")
]
ReasonOption = Annotated[str | None, typer.Option(metavar="TEXT", help="The reason, for the log.")]
PropertiesOption = Annotated[
    list[str] | None, typer.Option("--properties", metavar="A,B", help="Only these properties.")
]
CleanOption = Annotated[
    bool, typer.Option("--clean", help="Use only the tests that pass the cleaning rules.")
]
FeaturesOption = Annotated[
    Literal["engine", "plain", "jarvis"],
    typer.Option(
        metavar="SET", help="The feature set: plain (amounts), engine (with descriptors) or jarvis."
    ),
]
CountOption = Annotated[int, typer.Option("-n", "--count", min=1, metavar="N", help="The batch size.")]
RoundsOption = Annotated[int, typer.Option(min=1, metavar="N", help="The maximum number of rounds.")]
SeedOption = Annotated[int, typer.Option(min=0, metavar="S", help="The random seed.")]
JobsOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Parallel tasks. Default: 1, or a cluster's capacity.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Distribute the tasks over this running Dask cluster.")
]


def split_names(values: list[str] | None) -> list[str]:
    """Return the names given to a repeatable, comma-separated option."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def parse_assignments(pairs: list[str] | None, option: str) -> dict[str, str]:
    """Parse the NAME=VALUE pairs of a repeatable option."""
    assignments = {}
    for pair in pairs or ():
        name, separator, value = pair.partition("=")
        if not separator:
            raise typer.BadParameter(f'expected NAME=VALUE, got "{pair}".', param_hint=option)
        assignments[name.strip()] = value.strip()
    return assignments


def format_options(options: dict[str, object]) -> list[object]:
    """Return the command-line arguments for the options that have a value; a list repeats its option."""
    arguments: list[object] = []
    for option, value in options.items():
        for item in value if isinstance(value, list) else [] if value is None else [value]:
            arguments += [option, f"{item:.15g}" if isinstance(item, float) else item]
    return arguments


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def call_with_basis[T](read: Callable[[Basis | None], T], basis: Basis | None) -> tuple[T, Basis | None]:
    """Return `read(basis)` and the basis used. On a terminal, prompt for one that is required, and retry."""
    try:
        return read(basis), basis
    except BasisRequiredError as error:
        if basis or not is_interactive():
            raise
        print_text(str(error), "yellow", stderr=True)
    while basis is None:
        answer = typer.prompt("Are the compositions in wt% or at%?", prompt_suffix=" ", err=True)
        basis = BASIS_ANSWERS.get(answer.strip().lower())
    return read(basis), basis
