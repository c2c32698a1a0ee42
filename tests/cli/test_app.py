"""Behaviour that all commands share."""

import os
import re
import sys
from importlib.metadata import version

import pandas as pd
import pytest

from tests.cli.campaigns import ONE_INPUT_CAMPAIGN
from tests.support import (
    invoke_command,
    open_campaign,
    run_command,
    write_campaign,
)

ELEMENTS = ["Al", "Co", "Cr", "Cu", "Fe", "Hf", "Mn", "Mo", "Nb", "Ni", "Ta", "Ti", "V", "W", "Zr"]
MANY_ELEMENT_CAMPAIGN = (
    'description = "[red]Refractory[/red] alloys, with a description so long that it needs a second line"\n'
    '[composition]\nbasis = "at%"\n[composition.elements]\n'
    + "".join(f"{symbol} = [1, 30]\n" for symbol in ELEMENTS)
    + '[properties.strength]\nunit = "MPa"\ngoal = "max"\nmin = 100\n[properties.density]\ngoal = "min"\n'
)


def test_output_fits_80_columns_and_ends_with_the_next_command(tmp_path):
    campaign = open_campaign(tmp_path, MANY_ELEMENT_CAMPAIGN)
    for count in (10, 3):
        batch = campaign.propose(count)
        campaign.ingest(
            batch.assign(strength=500 + 20 * batch["W"], density=5 + batch["W"] / 9 + batch["Ta"] / 20)
        )
    commands = [
        ["propose", "trial", "--mass", 10],
        ["status"],
        ["front", "trial"],
        ["predict", "trial", "".join(ELEMENTS)],
    ]
    for arguments in commands:
        output = invoke_command(tmp_path, *arguments, env={"COLUMNS": "80"}).stdout
        *lines, suggested_command = output.splitlines()
        assert max(map(len, lines)) <= 80, output
        assert "…" not in output
        assert suggested_command.startswith("  designloop ")


def test_workspace_option_and_environment_variable(tmp_path):
    write_campaign(tmp_path / "my lab", ONE_INPUT_CAMPAIGN)
    assert (
        "--workspace 'my lab' propose trial"
        in invoke_command(tmp_path, "--workspace", "my lab", "status").stdout
    )
    assert (
        "No samples yet"
        in invoke_command(tmp_path, "status", "trial", env={"DESIGNLOOP_WORKSPACE": "my lab"}).stdout
    )
    assert "trial.toml" in invoke_command(tmp_path, "status", "trial", status=1).stderr


def test_no_color_disables_terminal_colours(tmp_path):
    open_campaign(tmp_path, ONE_INPUT_CAMPAIGN).ingest(pd.DataFrame({"anneal": [1, 2], "hardness": [60, 70]}))
    terminal_environment = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "NO_COLOR": None}
    assert "36m" in invoke_command(tmp_path, "front", "trial", env=terminal_environment).stdout
    plain_output = invoke_command(
        tmp_path, "front", "trial", env=terminal_environment | {"NO_COLOR": "1"}
    ).stdout
    assert not re.search(r"\x1b\[[\d;]*3\d[\d;]*m", plain_output)


def test_shell_completion_lists_campaign_names(tmp_path):
    write_campaign(tmp_path, ONE_INPUT_CAMPAIGN)
    completion_environment = {
        "_DESIGNLOOP_COMPLETE": "complete_bash",
        "COMP_WORDS": "designloop front tr",
        "COMP_CWORD": "2",
    }
    assert invoke_command(tmp_path, env=completion_environment).stdout.split() == ["trial"]


def test_version_option_prints_the_package_version(tmp_path):
    assert run_command(tmp_path, "--version").stdout == f"designloop {version('designloop')}\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file size limit")
@pytest.mark.parametrize(
    "arguments",
    [
        ["report", "trial", "--out", "previous.html"],
        ["summary", "trial", "--plot", "previous.png"],
        ["export", "trial", "--out", "previous.xlsx"],
        ["export", "trial", "--out", "previous.parquet"],
        ["propose", "trial", "--pending", "--out", "previous.csv"],
        ["backup", "previous.duckdb"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_full_disk_keeps_the_previous_output(tmp_path, empty_campaign, arguments):
    import resource

    empty_campaign.ingest(empty_campaign.propose(3).head(1).assign(hardness=150))
    path = tmp_path / arguments[-1]
    path.write_text("previous output")
    result = run_command(
        tmp_path,
        *arguments,
        "--overwrite",
        status=1,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
    )
    assert "disk is full" in result.stderr
    assert path.read_text() == "previous output"
    assert {entry.name for entry in tmp_path.iterdir()} == {"campaigns", "store", path.name}
