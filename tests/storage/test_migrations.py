"""Stores in every earlier format open with their data intact."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from designloop import DesignLoopError
from designloop.storage import store
from tests.storage.formats.write_format_1 import HEADER as ALLOY_HEADER
from tests.storage.formats.write_format_1 import INVALID_ROW, ROWS
from tests.storage.lab import HEADER, Lab
from tests.support import open_campaign

FIXTURE_DIRECTORY = Path(__file__).parent / "formats"
EXPECTED = json.loads(gzip.decompress((FIXTURE_DIRECTORY / "1-complete.json.gz").read_bytes()))


def unpack_fixture(campaign, name):
    path = campaign.workspace.store.path
    path.parent.mkdir()
    path.write_bytes(gzip.decompress((FIXTURE_DIRECTORY / f"{name}.duckdb.gz").read_bytes()))
    return path


@pytest.fixture
def campaign(tmp_path):
    """The campaign that `write_format_1.py` stored."""
    campaign = open_campaign(tmp_path, EXPECTED["campaign"], "alloy")
    unpack_fixture(campaign, "1-complete")
    return campaign


def ingest_lines(campaign, name, *lines, **options):
    path = campaign.workspace.directory / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return campaign.ingest(path, **options)


def read_view(campaign, name):
    return json.loads(campaign.sql(f"FROM {name}").to_json(orient="records", date_format="iso"))


def get_strengths(campaign):
    return (
        campaign.sql("SELECT sample, strength FROM alloy").set_index("sample")["strength"].dropna().to_dict()
    )


def get_expected_rows(name):
    """Format 1 showed an ingested row without results as pending."""
    return [
        row | {"state": "unmeasured"} if (row.get("state"), row.get("round")) == ("pending", 0) else row
        for row in EXPECTED["views"][name]
    ]


@pytest.mark.parametrize("version", range(1, len(store.load_migrations()) + 1))
def test_every_format_opens(tmp_path, version):
    lab = Lab(tmp_path)
    unpack_fixture(lab.campaign, version)
    assert lab.get_states() == {
        "A": "measured",
        "B": "measured",
        "DL-0001": "cancelled",
        "DL-0002": "pending",
    }
    assert lab.query_rows("SELECT Ms, hysteresis FROM trial WHERE state = 'measured'") == [(10, 40), (22, 48)]
    assert lab.ingest(HEADER, "A,2,1,700,10,50", "DL-0002,,,,30,").readings == 1


def test_format_1_views_and_tuning_are_unchanged(campaign):
    for name in EXPECTED["views"]:
        assert read_view(campaign, name) == get_expected_rows(name), name
    snapshot = campaign.snapshot()
    assert snapshot.tuned == EXPECTED["tuned"] != {}
    assert [proposal.number for proposal in snapshot.rounds] == [1]


def test_format_1_undo_recomputes_the_same_values(campaign):
    assert "last.csv" in campaign.undo()
    assert read_view(campaign, "alloy") == [
        row for row in get_expected_rows("alloy") if row["sample"] != "L1"
    ]
    assert "excluded modulus of S3" in campaign.undo()


def test_format_1_replace_withdraws_despite_a_skipped_row(campaign):
    expected = get_strengths(campaign) | {"S1": 1713}
    del expected["S0"]
    rows = (ROWS[1].replace("713", "1713"), *ROWS[2:], INVALID_ROW)
    header = ALLOY_HEADER.replace("anneal", "anneal (°C)")
    ingest_lines(campaign, "results.csv", header, *rows, replace=True, skip_invalid=True)
    assert get_strengths(campaign) == expected
    assert campaign.sql("SELECT modulus FROM alloy WHERE sample = 'S3'")["modulus"].isna().all()


def test_format_1_file_from_before_the_unit_edit_adds_nothing(campaign):
    report = ingest_lines(campaign, "results.csv", ALLOY_HEADER, *ROWS, INVALID_ROW, skip_invalid=True)
    assert (report.files[0].changed, report.known) == (False, 24)


def test_format_1_replace_keeps_a_file_from_another_directory(campaign):
    expected = get_strengths(campaign) | {"F1": 775}
    ingest_lines(campaign, "feb/monthly.csv", "sample,strength", "F1,775", replace=True)
    assert get_strengths(campaign) == expected


def test_migration_is_atomic_and_backs_up_first(tmp_path, monkeypatch):
    lab, scripts = Lab(tmp_path), store.load_migrations()
    path = unpack_fixture(lab.campaign, len(scripts))
    script = "ALTER TABLE history.samples ADD COLUMN location VARCHAR;"
    monkeypatch.setattr(store, "load_migrations", lambda: (*scripts, script + "SELECT error('midway')"))
    with pytest.raises(DesignLoopError, match="midway"):
        lab.get_values()
    monkeypatch.setattr(store, "load_migrations", lambda: (*scripts, script))
    assert lab.query_rows("SELECT DISTINCT location FROM history.samples") == [(None,)]
    monkeypatch.undo()
    shutil.copy(path.with_name(f"designloop.format-{len(scripts)}.duckdb"), path)
    assert lab.get_values() == [10, 22]
