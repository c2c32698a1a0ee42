"""The `propose` command and its run sheet."""

import errno
import json
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from designloop import Campaign
from designloop.errors import DataError
from tests.cli.campaigns import BRONZE
from tests.support import (
    invoke_command,
    read_csv_output,
    write_campaign,
)


def test_json_output_has_the_documented_columns(tmp_path, empty_campaign):
    result = invoke_command(tmp_path, "propose", "trial", "-n", 3, "--format", "json")
    rows = json.loads(result.stdout)
    assert " ".join(rows[0]) == (
        "sample formula Cu Al Sn anneal hold load hardness"
        " hardness_pred hardness_lo hardness_hi twice_pred twice_lo twice_hi chance why flag"
    )
    assert [(row["hardness"], row["hardness_pred"], row["load"]) for row in rows] == [(None, None, 10)] * 3
    assert "Next" in result.stderr


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_filled_run_sheet_resolves_its_pending_samples(tmp_path, measured_campaign, suffix):
    path = tmp_path / f"batch{suffix}"
    invoke_command(tmp_path, "propose", "trial", "-n", 2, "--mass", 20, "--out", path)
    pending_sheet = measured_campaign.pending()
    if suffix == ".xlsx":
        workbook = openpyxl.load_workbook(path)
        header, *cells = next(
            column for column in workbook.active.columns if column[0].value == "hardness (HV)"
        )
        assert {cell.fill.fgColor.rgb for cell in cells} == {"FFFFF6C8"} != {header.fill.fgColor.rgb}
        cells[0].value, cells[1].value = 150, 160
        workbook.save(path)
    else:
        separator = "," if suffix == ".csv" else "\t"
        pd.read_csv(path, sep=separator).assign(hardness=[150, 160]).to_csv(path, sep=separator, index=False)
    invoke_command(tmp_path, "ingest", "trial", path)
    stored = measured_campaign.sql("select sample, Al, hardness from trial where round = 2 order by sample")
    assert stored.to_dict("list") == pending_sheet[["sample", "Al"]].assign(hardness=[150, 160]).to_dict(
        "list"
    )
    assert len(measured_campaign.pending()) == 0


def test_grams_use_weight_fractions_in_an_atomic_campaign(tmp_path, empty_campaign):
    (tmp_path / "one.csv").write_text("Cu,Al,Sn,anneal,hold\n90,10,0,500,2\n")
    arguments = ["--candidates", "one.csv", "-n", 1, "--mass", 20, "--out", "b.xlsx"]
    sheet = read_csv_output(tmp_path, "propose", "trial", *arguments)
    aluminium_fraction = 10 * 26.9815 / (10 * 26.9815 + 90 * 63.546)
    assert list(sheet.loc[0, ["Cu_grams", "Al_grams"]]) == pytest.approx(
        [20 - 20 * aluminium_fraction, 20 * aluminium_fraction], abs=1e-4
    )
    weighing = pd.read_excel(tmp_path / "b.xlsx", sheet_name="weighing", engine="openpyxl").set_index(
        "element"
    )
    assert list(weighing.loc["Al", ["wt%", "at%", "grams"]]) == pytest.approx(
        [100 * aluminium_fraction, 10, 20 * aluminium_fraction], abs=1e-3
    )


def test_pending_sheet_equals_the_proposed_sheet(tmp_path, measured_campaign):
    candidates = pd.DataFrame(
        {"Al": [3, 9, 9.5], "Sn": 1, "anneal": 500, "hold": 2, "shelf": ["=a", "b", "c"]}
    )
    proposed = measured_campaign.propose(3, candidates=candidates, mass=5)
    pd.testing.assert_frame_equal(measured_campaign.pending(mass=5), proposed, check_dtype=False)
    assert dict(zip(proposed["shelf"], proposed["Al"], strict=True)) == {"=a": 3, "b": 9, "c": 9.5}
    output = invoke_command(tmp_path, "propose", "trial", "--pending").stdout
    assert all(sample in output for sample in proposed["sample"])
    assert measured_campaign.status().counts["pending"] == 3


def test_dry_run_records_nothing_and_matches_the_next_batch(measured_campaign):
    dry_run_sheet = measured_campaign.propose(2, dry_run=True)
    assert measured_campaign.status().counts["pending"] == 0
    pd.testing.assert_frame_equal(
        measured_campaign.propose(2).drop(columns="sample"), dry_run_sheet.drop(columns="sample")
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--out", "filled.csv"], "--overwrite"),
        (["--out", "batch.docx"], ".xlsx"),
        (["--out", "nowhere/batch.csv"], "no directory"),
        (["--mass", "0"], "above 0"),
        (["--seed", "-1"], "seed"),
        (["--set", "Al=50"], "Al=50"),
        (["--confirm", "absent"], 'no sample "absent"'),
        (["-n", "100000"], "1,000"),
        (["--candidates", "absent.csv"], "absent.csv"),
    ],
)
def test_rejected_proposal_changes_nothing(tmp_path, empty_campaign, arguments, expected_message):
    (tmp_path / "filled.csv").write_text("existing results")
    assert expected_message in invoke_command(tmp_path, "propose", "trial", *arguments, status=1).stderr
    assert (tmp_path / "filled.csv").read_text() == "existing results"
    assert empty_campaign.pending().empty


def test_exhausted_space_records_no_round(tmp_path):
    write_campaign(
        tmp_path, '[process.bath]\nchoices = ["oil", "water"]\n[properties.hardness]\ngoal = "max"\n'
    )
    assert "Only 2" in invoke_command(tmp_path, "propose", "trial").stdout
    assert "No new recipe" in invoke_command(tmp_path, "propose", "trial").stdout
    assert Campaign.open("trial", tmp_path).status().counts["rounds"] == 1


@pytest.mark.parametrize(("header", "output_header"), [("Sample", "candidate"), ("Sample ID", "Sample ID")])
def test_candidate_names_and_notes_are_copied_to_the_sheet(measured_campaign, header, output_header):
    candidates = pd.DataFrame({header: ["bar 7"], "Al": 9, "anneal": 500, "hold": 2, "notes": "in stock"})
    batch = measured_campaign.propose(1, candidates=candidates)
    assert list(batch.loc[0, ["sample", output_header, "notes"]]) == ["DL-0013", "bar 7", "in stock"]
    measured_campaign.ingest(batch.assign(hardness=180))
    assert (
        measured_campaign.sql("select hardness from trial where sample = 'DL-0013'")["hardness"].item() == 180
    )
    assert "bar 7" in measured_campaign.predict(candidates).iloc[0].tolist()


@pytest.mark.parametrize(
    "failing_function", ["display.run_sheet.write_table", "storage.transaction.rebuild_overview"]
)
def test_write_failure_leaves_neither_round_nor_sheet(
    empty_campaign, tmp_path, monkeypatch, failing_function
):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    empty_campaign.status()
    with monkeypatch.context() as patch:
        patch.setattr(f"designloop.{failing_function}", raise_disk_full)
        invoke_command(tmp_path, "propose", "trial", "--out", "batch.csv", status=1)
    assert empty_campaign.pending().empty
    assert {path.name for path in tmp_path.iterdir()} == {"campaigns", "store"}


def test_workbook_print_area_fits_one_page(tmp_path, measured_campaign):
    invoke_command(tmp_path, "propose", "trial", "-n", 2, "--mass", 20, "--out", "b.xlsx")
    worksheet = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    columns = {column[0].value: column for column in worksheet.columns}
    assert worksheet.print_area.endswith(f"${columns['notes'][0].column_letter}$3")
    assert worksheet.sheet_properties.pageSetUpPr.fitToPage and worksheet.page_setup.fitToWidth in (None, 1)
    assert {cell.alignment.horizontal for cell in columns["Al (at%)"]} == {"right"}
    assert columns["Al (g)"][1].number_format == columns["Cu (g)"][1].number_format == "0.0000###"


def test_sheet_is_published_only_after_the_commit(tmp_path, empty_campaign, monkeypatch):
    replace_path, pending_counts = Path.replace, []

    def record_pending_count(source, target):
        if Path(target).absolute() == tmp_path / "batch.xlsx":
            pending_counts.append(len(empty_campaign.pending()))
        return replace_path(source, target)

    monkeypatch.setattr(Path, "replace", record_pending_count)
    invoke_command(tmp_path, "propose", "trial", "--out", "batch.xlsx")
    assert pending_counts == [4]


def test_failed_commit_keeps_the_overwritten_sheet(tmp_path, empty_campaign, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    empty_campaign.status()
    (tmp_path / "batch.csv").write_text("previous sheet")
    monkeypatch.setattr("designloop.storage.transaction.rebuild_overview", raise_disk_full)
    invoke_command(tmp_path, "propose", "trial", "--out", "batch.csv", "--overwrite", status=1)
    assert (tmp_path / "batch.csv").read_text() == "previous sheet"


def test_failed_rename_reports_the_recorded_round(tmp_path, empty_campaign, monkeypatch):
    replace_path = Path.replace

    def reject_target(source, target):
        if Path(target).absolute() == tmp_path / "batch.csv":
            raise PermissionError(errno.EACCES, "The file is open in another program")
        return replace_path(source, target)

    monkeypatch.setattr(Path, "replace", reject_target)
    message = invoke_command(tmp_path, "propose", "trial", "--out", "batch.csv", status=1).stderr
    assert "Round 1 is recorded" in message
    invoke_command(tmp_path, *shlex.split(message.rpartition("designloop ")[2]))
    assert len(pd.read_excel(tmp_path / "trial-round-1.xlsx", engine="openpyxl")) == 4


def test_set_option_applies_to_one_batch(tmp_path, measured_campaign):
    options = ["--set", "Sn=1.5", "--set", "anneal=773.15 K", "--set", "load=50"]
    sheet = read_csv_output(tmp_path, "propose", "trial", "-n", 2, *options)
    assert sheet[["Sn", "anneal", "load"]].to_numpy().tolist() == [[1.5, 500, 50]] * 2
    assert all("at this load" in flag for flag in sheet["flag"])
    measured_campaign.propose(1)
    assert measured_campaign.pending()["load"].tolist() == [50, 50, 10]
    write_campaign(tmp_path, BRONZE.replace('"N"\ndesign_at = 10', '"kN"\ndesign_at = 0.01'))
    assert measured_campaign.pending()["load"].tolist() == [0.05, 0.05, 0.01]


def test_results_must_state_a_fixed_condition(empty_campaign):
    results = empty_campaign.propose(2, fixed={"load": 50})[["sample"]].assign(hardness=150)
    with pytest.raises(DataError, match="--set load=50"):
        empty_campaign.ingest(results)
    assert len(empty_campaign.pending()) == 2
    report = empty_campaign.run(lambda rows: pd.DataFrame({"hardness": [150]}), rounds=1)
    assert report.unanswered == {}
    assert empty_campaign.snapshot().tests.conditions["load"].tolist() == [50, 50]


def test_confirm_option_repeats_a_recipe(tmp_path, measured_campaign):
    sheet = read_csv_output(tmp_path, "propose", "trial", "--confirm", "DL-0003", "-n", 3)
    recipe = measured_campaign.sql("select Al, Sn, anneal from trial where sample = 'DL-0003'")
    assert sheet[["Al", "Sn", "anneal"]].to_numpy().tolist() == recipe.to_numpy().tolist() * 3
    assert sheet["sample"].tolist() == ["DL-0013", "DL-0014", "DL-0015"]
    invoke_command(tmp_path, "propose", "trial", "--confirm", "DL-0003", "--set", "Al=2", status=2)
