"""The command line: one module per command, calling `Campaign` and `display`.

Importing it loads no numerical library: each command imports what it uses when it runs.
"""

import atexit
import gc
import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from designloop.cli.context import workspace_option
from designloop.display.terminal import print_text
from designloop.errors import DesignLoopError

# Each command is the named function of the module designloop.cli.COMMAND.
COMMAND_SECTIONS = {
    "The loop": {
        "demo": "run_demo",
        "new": "create_campaign",
        "ingest": "ingest_files",
        "propose": "propose_batch",
        "status": "print_status",
        "front": "print_front",
    },
    "Analysis": {
        "predict": "predict_properties",
        "report": "create_report",
        "summary": "print_summary",
        "cleaning": "print_cleaning_counts",
        "evaluate": "evaluate_models",
        "explain": "explain_properties",
        "sweep": "sweep_inputs",
        "tolerance": "print_tolerance",
        "sql": "run_sql",
    },
    "Unattended": {"run": "run_campaign", "backtest": "run_backtest"},
    "History and backup": {
        "log": "print_log",
        "undo": "undo_change",
        "cancel": "cancel_samples",
        "exclude": "exclude_readings",
        "export": "export_data",
        "backup": "create_backup",
    },
}
FUNCTION_NAMES = {
    name: function for section in COMMAND_SECTIONS.values() for name, function in section.items()
}


def _load_function(name: str) -> Any:
    return getattr(import_module(f"designloop.cli.{name}"), FUNCTION_NAMES[name])


class LazyCommands(Mapping[str, Any]):
    """The commands by name. Building only the one that is looked up shortens the start-up."""

    def __getitem__(self, name: str) -> Any:
        if name not in FUNCTION_NAMES:
            raise KeyError(name)
        command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
        command_app.command(name)(_load_function(name))
        return typer.main.get_command(command_app)

    def __iter__(self) -> Iterator[str]:
        return iter(FUNCTION_NAMES)

    def __len__(self) -> int:
        return len(FUNCTION_NAMES)


class CommandGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        options["commands"] = LazyCommands()
        super().__init__(**options)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMAND_SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{n:9}", _load_function(n).__doc__.partition("\n")[0]) for n in names])

    def invoke(self, ctx: Any) -> Any:
        """Report an expected error as a message and exit status 1."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader closed the pipe, as `head` does; Typer exits silently.
        except DesignLoopError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        print_text(message, "red", stderr=True)
        raise typer.Exit(1)


app = typer.Typer(
    cls=CommandGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"designloop {version('designloop')}")
        raise typer.Exit


@app.callback()
def apply_global_options(
    workspace: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The workspace. Default: $DESIGNLOOP_WORKSPACE, or the working directory.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Active learning for alloy design: lab results in, the next alloys to make out.

    Start with `designloop demo`, or with `designloop new NAME --from your.xlsx`.
    """
    workspace_option.set(workspace)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The default code page of a Windows pipe cannot encode Ω.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A short command would spend a fifth of its time garbage-collecting long-lived library objects.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app(prog_name="designloop")
