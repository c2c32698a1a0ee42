from dataclasses import replace

import pandas as pd
import pytest

from designloop.display.terminal.status import show_status
from tests.analysis.synthetic import create_campaign
from tests.support import collapse_whitespace, invoke_command

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Cu"
[composition.elements]
Ni = [0, 10]
Mn = [0, 10]
[properties.resistivity]
unit = "µΩ·cm"
goal = "max"
"""


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    table = pd.DataFrame(
        [(nickel, manganese) for nickel in (1, 4, 7) for manganese in (1, 3, 6)], columns=["Ni", "Mn"]
    )
    table["resistivity"] = 1.7 + 1.2 * table["Ni"] + 3.2 * table["Mn"]
    return create_campaign(tmp_path_factory.mktemp("status"), table, CAMPAIGN)


def test_status_shows_every_diagnostic(campaign, capsys):
    diagnostics = {
        "weights": {"resistivity": {"svr": 0.25, "gp": 0.75}, "removed": {"gp": 1.0}},
        "priors": {"resistivity": {"kind": "resistivity", "weight": 0.914}},
        "sources": {"resistivity": {"calphad": {"offset": -3.2109, "weight": 0.6}}},
        "recovery": {"Mn": 0.8812},
        "overruled": ["resistivity does not decrease with Ni"],
        "outliers": [{"sample": "A7", "property": "resistivity", "value": 210.5, "expected": 21.04}],
    }
    show_status(replace(campaign.status(), diagnostics=diagnostics))
    output = collapse_whitespace(capsys.readouterr().out)
    assert "gp 75%, svr 25% resistivity 0.91" in output and "removed" not in output
    for text in (
        "calphad -3.21 0.60",
        "Mn 0.881",
        "does not decrease with Ni",
        "A7 resistivity (µΩ·cm) 210.5 21",
    ):
        assert text in output


def test_status_shows_diagnostics_stored_with_round(campaign):
    assert "ensemble weights" not in invoke_command(campaign.workspace.directory, "status", "trial").stdout
    weight = campaign.propose(1).attrs["details"]["priors"]["resistivity"]["weight"]
    output = collapse_whitespace(invoke_command(campaign.workspace.directory, "status", "trial").stdout)
    assert "Models, when round 1 was proposed" in output and f"resistivity {weight:.2f}" in output


def test_expected_improvement_is_shown_in_goal_unit(campaign, capsys):
    status = replace(campaign.status(), planned_samples=8, expected_improvement={"resistivity": 3.456})
    show_status(status)
    assert "from 8 more samples: resistivity 3.5 µΩ·cm higher." in capsys.readouterr().out
    assert status.summary()["expected_improvement_resistivity"] == 3.456


def test_explain_shows_physical_terms(campaign):
    terms = campaign.drivers()["resistivity"].physical_terms
    assert terms["share"].sum() == pytest.approx(1) and terms["share"][0] > 0.5
    for arguments in (("explain", "trial"), ("predict", "trial", "Cu-5Ni-5Mn")):
        output = collapse_whitespace(invoke_command(campaign.workspace.directory, *arguments).stdout)
        assert terms["term"][0] in output.partition("Terms of the physical prior for resistivity")[2]
