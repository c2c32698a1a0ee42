"""The `new` command."""

import shlex

import pandas as pd
import pytest

from designloop import Campaign
from designloop.campaign.templates import EXAMPLES
from tests.cli.campaigns import BRONZE
from tests.support import (
    invoke_command,
)


@pytest.mark.parametrize("options", [[], *(["--example", name] for name in EXAMPLES)])
def test_suggested_command_writes_the_first_run_sheet(tmp_path, options):
    suggested_command = invoke_command(tmp_path, "new", "mine", *options).stdout.splitlines()[-1]
    invoke_command(tmp_path, *shlex.split(suggested_command)[1:])
    assert len(pd.read_excel(tmp_path / "mine-round-1.xlsx", engine="openpyxl")) == 4


def test_new_rejects_an_existing_name_and_an_unknown_example(tmp_path, empty_campaign):
    assert "exists" in invoke_command(tmp_path, "new", "trial", "--example", "niti", status=1).stderr
    assert empty_campaign.spec.text == BRONZE
    assert '"copper"' in invoke_command(tmp_path, "new", "other", "--example", "coper", status=1).stderr
    invoke_command(tmp_path, "new", "other", "--maximize", "hardness", status=2)


@pytest.fixture
def unlabelled_table(tmp_path):
    (tmp_path / "results.csv").write_text("Ni,Si,hardness\n1,0.2,150\n2,0.5,190\n3,0.7,230\n")


DRAFT_ARGUMENTS = ["new", "mine", "--from", "results.csv", "--maximize", "hardness", "--balance", "Cu"]


def test_draft_requires_a_basis_without_a_terminal(tmp_path, unlabelled_table):
    assert "--basis" in invoke_command(tmp_path, *DRAFT_ARGUMENTS, status=1).stderr
    suggested_command = invoke_command(tmp_path, *DRAFT_ARGUMENTS, "--basis", "at%").stdout.splitlines()[-1]
    invoke_command(tmp_path, *shlex.split(suggested_command)[1:])
    campaign = Campaign.open("mine", tmp_path)
    assert (campaign.spec.basis, campaign.spec.composition.balance) == ("at%", "Cu")
    assert campaign.sql("select Cu from mine order by Ni")["Cu"].tolist() == pytest.approx([98.8, 97.5, 96.3])


def test_draft_prompts_for_the_basis_on_a_terminal(tmp_path, unlabelled_table, monkeypatch):
    monkeypatch.setattr("designloop.cli.options.is_interactive", lambda: True)
    result = invoke_command(tmp_path, *DRAFT_ARGUMENTS, stdin="percent\nAT\n")
    assert result.output.count("wt% or at%?") == 2
    assert result.stdout.endswith("--basis at%\n")
    assert Campaign.open("mine", tmp_path).spec.basis == "at%"


def test_draft_prints_the_unassigned_columns(tmp_path):
    (tmp_path / "results.csv").write_text("Ni,hardness,YS (ksi)\n1,150,60\n2,190,70\n3,230,85\n")
    assert (
        "YS" in invoke_command(tmp_path, *DRAFT_ARGUMENTS, "--basis", "wt%").stderr.partition("CHECK THIS")[2]
    )
