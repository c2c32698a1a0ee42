"""The `export` and `backup` commands."""

import shutil

import pandas as pd
import pytest

from tests.cli.campaigns import ROWS
from tests.outcomes import test_curves
from tests.storage.lab import HEADER, Lab
from tests.support import (
    invoke_command,
    open_campaign,
)


def read_views(campaign):
    views = {
        "samples": "sample, state, formula, notes",
        "compositions": "sample, element, round(wt_pct, 9), round(measured_wt_pct, 9)",
        "processing": "sample, parameter, value, choice",
        "measurements": "sample, property, value, sd, qualifier, conditions",
        campaign.name: "* EXCLUDE (round)",
    }
    return [campaign.sql(f"SELECT {columns} FROM {view} ORDER BY ALL") for view, columns in views.items()]


def assert_round_trip(campaign, suffix):
    directory = campaign.workspace.directory
    invoke_command(directory, "export", campaign.name, "--out", f"all.{suffix}")
    target_campaign = open_campaign(directory / "other", campaign.spec.text, campaign.name)
    target_campaign.ingest(directory / f"all.{suffix}")
    for original, reimported in zip(read_views(campaign), read_views(target_campaign), strict=True):
        pd.testing.assert_frame_equal(original, reimported, rtol=1e-12, atol=1e-9)
    assert not campaign.ingest(directory / f"all.{suffix}").files[0].changed


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_export_round_trip(lab, suffix):
    lab.ingest(
        HEADER + ",Fe,stress,hysteresis,state,Al_measured,remark",
        "=1+1,1,,,<-5,12.5±0.25,0.5,100,,,1.1,=cmd()",
        "007,2,2,650,,,,,33,failed,,größer",
        ",5,1,950,,,,,,cancelled,,",
        name="edge_cases.csv",
    )
    lab.propose_recipes(1)
    assert_round_trip(lab.campaign, suffix)
    assert (
        "--overwrite"
        in invoke_command(lab.directory, "export", "trial", "--out", f"all.{suffix}", status=1).output
    )


def test_copper_database_round_trip(tmp_path, data_directory):
    invoke_command(tmp_path, "new", "copper", "--example", "copper")
    campaign = open_campaign(tmp_path, (tmp_path / "campaigns" / "copper.toml").read_text("utf-8"), "copper")
    path = data_directory / "copper" / "Cu_alloys_database.csv"
    campaign.ingest(path, skip_invalid=True)
    header, *rows = path.read_bytes().splitlines()
    (tmp_path / "sorted.csv").write_bytes(b"\n".join([header, *sorted(rows)]))
    assert not campaign.ingest(tmp_path / "sorted.csv", skip_invalid=True).files[0].changed
    assert_round_trip(campaign, "csv")


def test_backup_restores_the_store(lab, tmp_path):
    invoke_command(lab.directory, "backup", "backup.duckdb")
    invoke_command(lab.directory, "backup", "backup.duckdb", status=1)
    invoke_command(lab.directory, "backup", "store/designloop.duckdb", "--overwrite", status=1)
    restored = Lab(tmp_path / "restored")
    (restored.directory / "store").mkdir()
    shutil.copy(lab.directory / "backup.duckdb", restored.campaign.workspace.store.path)
    assert restored.ingest(HEADER, *ROWS, "C,4,1,900,30,90").readings == 2
    assert restored.query_rows("SELECT Ms FROM trial") == [(12,), (20,), (30,)]
    assert restored.campaign.workspace.list_columns("samples")["holds"].notna().all()


def test_curve_round_trip(tmp_path):
    lab = Lab(tmp_path, test_curves.CAMPAIGN)
    lab.campaign.ingest([test_curves.curve(100, 900), test_curves.curve(120, 700, test_curves.GRID + 0.3)])
    assert_round_trip(lab.campaign, "csv")
