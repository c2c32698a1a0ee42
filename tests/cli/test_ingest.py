"""The `ingest` command."""

import pandas as pd
import pytest

from tests.support import (
    invoke_command,
    open_campaign,
)


def test_dry_run_prints_the_interpretation_and_stores_nothing(lab):
    lab.write_file("sample,Al (wt%),Ms,[red]who", "C,4,30,me", name="new.csv")
    store_bytes = lab.campaign.workspace.store.path.read_bytes()
    output = invoke_command(
        lab.directory, "ingest", "trial", "new.csv", "--dry-run", "--set", "anneal=900"
    ).output
    assert "Al (wt%) → Al" in output
    assert "Kept as notes only: [red]who" in output
    assert "Would store from new.csv: 1 new reading, 1 new sample." in output
    assert lab.campaign.workspace.store.path.read_bytes() == store_bytes
    invoke_command(
        lab.directory, "ingest", "trial", "-", "--column", "Ms=start", stdin="sample,start\nB,22\n"
    )
    assert lab.get_values() == [10, 14, 20, 22]
    invoke_command(lab.directory, "ingest", "trial", "new.csv", "--replace", "--append", status=2)


def test_set_option_stores_a_note_for_every_row(tmp_path):
    campaign = open_campaign(tmp_path, "[process.heat]\nrange = [1, 9]\n[properties.HV]")
    (tmp_path / "lab.csv").write_text("heat,HV\n2,300\n")
    invoke_command(tmp_path, "ingest", "trial", "lab.csv", "--set", "notes=old furnace")
    assert "old furnace" in campaign.sql("select notes from samples")["notes"].iloc[0]


def test_interpretation_lists_conversions_and_ignored_sheets(lab, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        pd.DataFrame({"sample": ["B"], "Ms (K)": [303.15]}).to_excel(workbook, index=False)
        pd.DataFrame({"budget": ["furnace"]}).to_excel(workbook, sheet_name="Purchases", index=False)
    for options in (["--dry-run"], []):
        output = invoke_command(tmp_path, "ingest", "trial", "book.xlsx", *options).stdout
        assert "K → °C" in output
        assert "Purchases" in output.partition("Ignored")[2]


def test_basis_option_converts_an_unlabelled_formula(lab, tmp_path):
    (tmp_path / "atomic.csv").write_text("sample,formula,anneal,Ms\nC,Ti-10Al,700,30\n")
    invoke_command(tmp_path, "ingest", "trial", "atomic.csv", "--basis", "at%")
    expected = 100 * 10 * 26.9815 / (10 * 26.9815 + 90 * 47.867)
    assert lab.campaign.sql("select Al from trial where sample = 'C'")["Al"].item() == pytest.approx(
        expected, abs=0.01
    )
