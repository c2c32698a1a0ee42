"""The `sql` command."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from designloop.cli.context import open_workspace
from designloop.cli.options import Format, FormatOption, parse_assignments
from designloop.cli.output import print_message, print_next_step, print_warning
from designloop.errors import DesignLoopError

if TYPE_CHECKING:
    import pandas as pd

    from designloop.campaign.workspace import Workspace

NUMBER_PATTERN = re.compile(r"-?(?:(?:0|[1-9]\d{0,17})(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?")
TEXT_PARAMETERS = ("sample", "campaign", "source")
PROMPT_HELP = "End a statement with a semicolon. .list shows the views and saved queries; .quit exits."


def run_sql(
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY", help="SQL, a saved query's name, a .sql file, or - for stdin. Default: a prompt."
        ),
    ] = None,
    file: Annotated[Path | None, typer.Option(metavar="FILE", help="Read the SQL from a file.")] = None,
    param: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A value for $NAME.")] = None,
    list_schema: Annotated[
        bool, typer.Option("--list", help="List the views and saved queries, or one view's columns.")
    ] = False,
    format: FormatOption = Format.table,
) -> None:
    """Query the store with read-only SQL.

    Example: designloop sql "select formula, tcr from ti_heater where on_front"
    """
    if query is not None and file is not None:
        raise typer.BadParameter("QUERY and --file are mutually exclusive.")
    assignments = parse_assignments(param, "--param")
    parameters = {name: _parse_parameter(name, text) for name, text in assignments.items()}
    workspace = open_workspace()
    if list_schema:
        _print_schema(workspace, query, format)
        print_next_step("run a query", "sql", "SELECT * FROM samples", format=format)
    elif query is None and file is None and sys.stdin.isatty():
        _run_prompt(workspace, format)
    else:
        _print_result(workspace.sql(_read_query(query, file), parameters), format)
        print_next_step("see the views and saved queries", "sql", "--list", format=format)


def _print_result(table: pd.DataFrame, format: Format) -> None:
    from designloop.display.terminal.tables import show_table

    show_table(table, format)
    for remark in table.attrs["remarks"]:
        print_warning(remark)


def _parse_parameter(name: str, text: str) -> object:
    """Parse 1.50 as a number; keep 007, a sample named 101 and single-quoted values as text."""
    if name in TEXT_PARAMETERS or not NUMBER_PATTERN.fullmatch(text):
        return re.sub(r"^'(.*)'$", r"\1", text)
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _read_query(query: str | None, file: Path | None) -> str:
    from designloop.campaign.workspace import read_text

    if query is None or query == "-":
        return read_text(file)
    is_path = query.lower().endswith(".sql") and (" " not in query or Path(query).is_file())
    return read_text(Path(query)) if is_path else query


def _print_schema(workspace: Workspace, view: str | None, format: Format) -> None:
    import pandas as pd

    from designloop.display.terminal.tables import show_table

    if view:
        show_table(workspace.list_columns(view), format, f"Columns of {view}")
        return
    views = workspace.list_views()
    rows = [
        (name, text.partition("\n")[0].lstrip("- ")) for name, text in workspace.load_saved_queries().items()
    ]
    queries = pd.DataFrame(rows, columns=["name", "holds"])
    if format == Format.table:
        show_table(views, format, "Views")
        show_table(queries, format, "Saved queries")
    else:
        show_table(pd.concat([views.assign(kind="view"), queries.assign(kind="saved query")]), format)


def _run_prompt(workspace: Workspace, format: Format) -> None:
    """Open the store once per statement, so that other commands can write in between."""
    with suppress(ImportError):
        import readline  # noqa: F401  (the import gives input() line editing and history)
    print_message(PROMPT_HELP, format)
    statement = ""
    while True:
        try:
            statement = f"{statement}\n{input(' ...> ' if statement else 'sql> ')}".strip()
            if statement.rstrip(";") in (".quit", ".exit", "quit", "exit"):
                return
            if statement.startswith(".list"):
                _print_schema(workspace, statement.removeprefix(".list").strip(" ;"), format)
            elif statement.startswith("."):
                print_message(PROMPT_HELP, format)
            elif statement.endswith(";") or statement in workspace.load_saved_queries():
                _print_result(workspace.sql(statement), format)
            else:
                continue
        except DesignLoopError as error:
            print_warning(str(error))
        except KeyboardInterrupt:
            print_message("", format)
        except EOFError:
            return
        statement = ""
