"""Command output: messages, the suggested next command, progress bars and output files."""

import os
import shlex
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from designloop.cli.context import workspace_option
from designloop.cli.options import Format
from designloop.display.terminal import escape_control_characters, get_console, print_text
from designloop.errors import DesignLoopError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from designloop.campaign import Campaign, Progress


def print_message(text: str, format: Format = Format.table, style: str = "") -> None:
    """Print to stdout, or to stderr if `format` reserves stdout for data."""
    print_text(text, style, stderr=format != Format.table)


def print_warning(text: str) -> None:
    print_text(text, "yellow", stderr=True)


def shorten_path(path: Path) -> Path:
    """Return `path` relative to the working directory, if it is inside it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def format_command(*arguments: object) -> str:
    """Return a designloop command for the current workspace, quoted for the user's shell."""
    directory = workspace_option.get()
    workspace_arguments = ["--workspace", str(shorten_path(directory))] if directory else []
    words = ["designloop", *workspace_arguments, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def print_next_step(purpose: str, *arguments: object, format: Format = Format.table) -> None:
    """Suggest the next command, as in `print_next_step("get a batch", "propose", name)`."""
    print_message(f"Next, {purpose}:", format)
    print_text(f"  {format_command(*arguments)}", "bold cyan", stderr=format != Format.table, wrap=False)


def check_output_path(path: Path | None, overwrite: bool, suffixes: Collection[str] = ()) -> None:
    """Reject an unwritable or protected output path before any work is done."""
    if path is None:
        return
    if path.is_dir():
        raise DesignLoopError(f"{path} is a directory. Name a file to write.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise DesignLoopError(f"{path}: the file name must end in one of {', '.join(suffixes)}.")
    if path.exists() and not overwrite:
        raise DesignLoopError(f"{path} exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise DesignLoopError(f"{path}: there is no directory {path.parent}.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise DesignLoopError(f"{path} cannot be written: permission is denied.")


def check_plot_path(path: Path | None, overwrite: bool) -> None:
    check_output_path(path, overwrite, (".png", ".svg", ".pdf"))


def write_plot(campaign: Campaign, figure: Figure, path: Path, format: Format) -> None:
    from designloop.display.figures.canvas import save_figure

    save_figure(figure, path, "Simulated data." if campaign.simulated else "")
    print_message(f"Wrote {path}.", format)


def suggest_sheet_name(campaign_name: str, round_number: int | None) -> str:
    """Return an unused file name for a run sheet."""
    stem = f"{campaign_name}-round-{round_number}" if round_number else f"{campaign_name}-pending"
    file_name, copy_number = f"{stem}.xlsx", 1
    while Path(file_name).exists():
        copy_number += 1
        file_name = f"{stem}-{copy_number}.xlsx"
    return file_name


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """Yield a progress callback, which draws a transient bar if stderr is a terminal."""
    console = get_console(stderr=True)
    if not console.is_terminal:
        yield lambda label, fraction: None
        return
    from rich import progress

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=get_console().is_terminal,
    ) as bar:
        task = bar.add_task(escape_control_characters(label), total=None)
        # A total above 1 keeps the spinner running between stages.
        yield lambda label, fraction: bar.update(
            task, description=escape_control_characters(label), completed=fraction, total=1.001
        )
