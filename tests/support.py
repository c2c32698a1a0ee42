"""Helpers that drive the product through its public interfaces."""

import io
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd


def write_campaign(workspace, text, name="trial"):
    directory = Path(workspace, "campaigns")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{name}.toml").write_text(text, encoding="utf-8")


def open_campaign(workspace, text, name="trial"):
    from designloop import Campaign

    write_campaign(workspace, text, name)
    return Campaign.open(name, workspace=workspace)


def build_command(*arguments):
    return [sys.executable, "-m", "designloop", *map(str, arguments)]


def run_command(workspace, *arguments, status=0, stdin=None, **options):
    """Run the command in a subprocess, and assert its exit status. `options` go to `subprocess.run`."""
    result = subprocess.run(
        build_command(*arguments),
        cwd=workspace,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def invoke_command(workspace, *arguments, status=0, stdin=None, env=None):
    """Run the command in this process, which saves the start-up time, and assert its exit status."""
    from typer.testing import CliRunner

    from designloop.cli import app

    with chdir(workspace):
        result = CliRunner().invoke(
            app,
            list(map(str, arguments)),
            input=stdin,
            env=env,
            catch_exceptions=False,
            prog_name="designloop",
        )
    assert result.exit_code == status, result.output
    return result


def read_csv_output(workspace, *arguments):
    """Return the table that the command prints with `--format csv`."""
    return pd.read_csv(io.StringIO(invoke_command(workspace, *arguments, "--format", "csv").stdout))


def collapse_whitespace(text):
    return " ".join(text.split())
