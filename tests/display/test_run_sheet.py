import openpyxl
import pandas as pd
import pytest

from designloop.display.run_sheet import write_run_sheet
from designloop.display.terminal.run_sheet import show_run_sheet
from tests.support import collapse_whitespace, open_campaign

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Cu"
[composition.elements]
Mn = { range = [4, 12], recovery = 0.8 }
[feedstock.CuMn]
composition = { Cu = 70, Mn = 30 }
[process.ageing]
range = [300, 500]
[properties.hard]
goal = "max"
[properties.before]
[properties.after]
[properties.drift]
formula = "after - before"
[costs]
heat = 10
sample = 1
samples_per_heat = 2
"""


@pytest.fixture
def campaign(tmp_path):
    return open_campaign(tmp_path, CAMPAIGN)


def propose_sheet(campaign):
    sheet = campaign.propose(2, mass=100)
    assert sheet["heat"].nunique() == 1
    sheet.insert(sheet.columns.get_loc("ageing"), "Mn_expected", 7.654321)
    sheet["measure"] = ["hard", "hard, drift"]
    return sheet


def test_workbook_marks_only_requested_results_and_can_be_ingested(campaign, tmp_path):
    sheet, path = propose_sheet(campaign), tmp_path / "sheet.xlsx"
    write_run_sheet(campaign.spec, sheet, path, 100)
    workbook = openpyxl.load_workbook(path)
    columns = {column[0].value: column[1:] for column in workbook["run sheet"].columns}
    marked = {
        name: [c.fill.fgColor.rgb == "FFFFF6C8" for c in columns[name]]
        for name in ("hard", "before", "after")
    }
    assert marked == {"hard": [True, True], "before": [False, True], "after": [False, True]}
    assert [cell.value for cell in columns["cost"]] == [11, 1]
    assert {"heat", "measure", "Mn_charge (wt%)", "Mn_expected (wt%)", "CuMn (g)"} <= set(columns)
    columns["hard"][0].value, columns["hard"][1].value = 120, 130
    workbook.save(path)
    campaign.ingest(path)
    stored = campaign.sql("select sample, Mn, hard from trial order by sample")
    pd.testing.assert_frame_equal(
        stored, sheet[["sample", "Mn"]].assign(hard=[120.0, 130.0]), check_dtype=False
    )


def test_terminal_shows_work_charge_and_expected_analysis(campaign, capsys):
    sheet = propose_sheet(campaign)
    show_run_sheet(campaign.spec, sheet, "Round 1")
    output, heat = collapse_whitespace(capsys.readouterr().out), sheet["heat"][0]
    assert "total cost of 12" in output
    assert f"{heat} melt, then cut hard 11" in output and f"{heat} cut a coupon hard, drift 1" in output
    assert output.partition("To weigh")[2].partition("Charge and")[0].count(heat) == 1
    assert f"{heat} {sheet['Mn'][0] / 0.8:.4g} 7.654" in output
