"""Sources: what `--replace` corrects and withdraws."""

import pandas as pd
import pytest

from designloop import DesignLoopError
from tests.ingest.rows import A, B, C
from tests.storage.lab import HEADER


@pytest.mark.parametrize("table", [{"Al": [2]}, [], [None]])
def test_non_table_argument_is_rejected(lab, table):
    with pytest.raises(DesignLoopError, match="DataFrame"):
        lab.campaign.ingest(table)


def test_renamed_file_is_a_correctable_source(lab):
    lab.ingest(HEADER, A, B)
    lab.ingest(HEADER, A, B, name="renamed.csv")
    with pytest.raises(DesignLoopError, match="--replace"):
        lab.ingest(HEADER, "A,2,1,700,11,50", name="renamed.csv")
    report = lab.ingest(HEADER, "A,2,1,700,11,50", name="renamed.csv", replace=True)
    assert lab.get_values() == [11, 20]
    assert "another source" in report.files[0].remarks[-2]
    assert report.files[0].remarks[-1] == "Superseded: Ms 10 of A."
    lab.ingest(HEADER, "A,2,1,700,11,50", replace=True)
    assert lab.get_values() == [11]


def test_one_file_name_can_be_reused_every_round(lab, build_lines):
    for row in (A, B, C):
        lab.ingest(*build_lines(row))
    assert lab.get_values() == [10, 20, 30]


@pytest.mark.parametrize("is_one_command", [False, True])
def test_replace_does_not_withdraw_a_file_in_another_directory(lab, is_one_command):
    paths = [
        lab.write_file(HEADER, A, name="jan/results.csv"),
        lab.write_file(HEADER, B, C, name="feb/results.csv"),
    ]
    for tables in [paths] if is_one_command else paths:
        lab.campaign.ingest(tables)
    lab.ingest(HEADER, "B,3,1,800,22,70", name="feb/results.csv", replace=True)
    assert lab.get_values() == [10, 22]
    with pytest.raises(DesignLoopError, match=r"(?s)shares samples with jan/results.csv.*--source"):
        lab.ingest(HEADER, "A,2,1,700,11,51", name="mar/results.csv", replace=True)
    lab.ingest(HEADER, "A,2,1,700,11,51", name="mar/results.csv", replace=True, source="jan/results.csv")
    assert lab.get_values() == [11, 22]


def test_replace_withdraws_despite_a_row_that_was_already_skipped(lab):
    invalid_row = "X,2,1,700,broken,50"
    lab.ingest(HEADER, A, B, C, invalid_row, skip_invalid=True)
    lab.ingest(HEADER, A, C, invalid_row, skip_invalid=True, replace=True)
    assert lab.get_values() == [10, 30]
    lab.ingest(HEADER, A, "C,4,2,900,3o,95", skip_invalid=True, replace=True)
    assert lab.get_values() == [10, 30]


def test_replace_keeps_the_readings_of_a_newly_skipped_row(lab):
    lab.ingest(HEADER, A, B)
    lab.ingest(HEADER, "A,2,1,700,11,50", "B,300,1,800,20,70", replace=True, skip_invalid=True)
    assert lab.get_values() == [11, 20]


def test_each_dataframe_is_a_separate_source(lab):
    table = pd.DataFrame({"sample": ["A"], "Al": [2], "anneal": [700], "Ms": [10.0]})
    for value in (10, 10, 12):
        lab.campaign.ingest(table.assign(Ms=value))
    assert lab.get_values() == [10, 12]
    lab.campaign.ingest(table.assign(Ms=14), source="rig")
    with pytest.raises(DesignLoopError, match="rig differs"):
        lab.campaign.ingest(table.assign(Ms=15), source="rig")


def test_several_files_are_one_transaction(lab):
    first, second = (
        lab.write_file(HEADER, A, name="a.csv"),
        lab.write_file("sample,Ms", "A,12", "Z,1", name="b.csv"),
    )
    with pytest.raises(DesignLoopError, match=r"b\.csv"):
        lab.campaign.ingest([first, second])
    assert lab.campaign.ingest([first, second], skip_invalid=True, dry_run=True).readings == 3
    assert lab.get_values() == []
    lab.campaign.ingest([first, second], skip_invalid=True)
    traces = lab.query_rows("SELECT source_file, source_row FROM measurements WHERE property = 'Ms'")
    assert traces == [("a.csv", 2), ("b.csv", 2)]
    lab.campaign.undo()
    assert lab.get_states() == {}


def test_replace_with_a_selected_sheet_affects_only_that_sheet(lab):
    def ingest_workbook(second, **options):
        with pd.ExcelWriter(lab.directory / "book.xlsx") as book:
            pd.DataFrame({"sample": ["A", "B"], "Al": 2, "Ms": [10, None]}).to_excel(
                book, sheet_name="May", index=False
            )
            pd.DataFrame({"sample": ["A"], "Ms": [second]}).to_excel(book, sheet_name="June", index=False)
        lab.campaign.ingest(lab.directory / "book.xlsx", **options)

    ingest_workbook(12, sheet="May")
    ingest_workbook(12, sheet="June")
    ingest_workbook(13, sheet="June", replace=True)
    assert (lab.get_values(), lab.get_states()) == ([10, 13], {"A": "measured", "B": "unmeasured"})
