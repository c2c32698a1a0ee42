"""Repeated readings count once; changed readings are conflicts."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from designloop import DesignLoopError
from tests.ingest.rows import A, B, C
from tests.storage.lab import CAMPAIGN, HEADER, Lab


def test_extended_sorted_renamed_copy_adds_only_new_readings(lab, build_lines):
    lab.ingest(*build_lines(A, "B,3,1,800,20,", "C,4,2,900,,"))
    assert sorted(lab.get_states().values()) == ["measured", "measured", "unmeasured"]
    report = lab.ingest(*build_lines("D,5,2,900,40,99", C, B, A), name="final (2).csv")
    assert (report.readings, report.known, report.samples) == (5, 3, 1)
    assert lab.query_rows("SELECT Ms, hysteresis FROM trial ORDER BY 1") == [
        (10, 40),
        (20, 50),
        (30, 65),
        (40, 59),
    ]
    for older in (build_lines(A, "B,3,1,800,20,", "C,4,2,900,,"), build_lines(C, B)):
        assert not lab.ingest(*older).files[0].changed
    assert lab.get_values() == [10, 20, 30, 40]


def test_equal_replicates_are_a_multiset(lab, build_lines):
    lab.ingest(*build_lines(A, A))
    lab.ingest(*build_lines(A, A, A))
    lab.ingest(*build_lines(A, A, A), name="copy.csv")
    assert lab.get_values() == [10, 10, 10]


def test_different_values_from_another_source_are_a_replicate(lab):
    lab.ingest(HEADER, A)
    lab.ingest("sample,Ms,Af", "A,10,60", name="second.csv")
    assert (lab.get_values(), lab.get_values("Af")) == ([10, 10], [50, 60])
    assert lab.query_rows("SELECT hysteresis FROM trial") == [(45,)]


@pytest.mark.parametrize(("option", "expected"), [("replace", [50, 74]), ("append", [50, 70, 74])])
def test_renamed_copy_with_a_changed_cell_is_rejected(lab, build_lines, option, expected):
    lab.ingest(*build_lines(A, B))
    edited = build_lines(A, "B,3,1,800,20,74")
    with pytest.raises(DesignLoopError, match=r"(?s)74 here, but was 70.*copy of results.csv.*--replace"):
        lab.ingest(*edited, name="v2.csv")
    lab.ingest(*edited, name="v2.csv", **{option: True})
    assert not lab.ingest(*edited, name="v2.csv").files[0].changed
    assert (lab.get_values(), lab.get_values("Af")) == ([10, 20], expected)


def test_renamed_copy_with_a_changed_recipe_is_rejected(lab):
    lab.ingest(HEADER, A, B, C)
    edited = (HEADER, A, "B2,3.3,1,800,20,70", C)
    with pytest.raises(DesignLoopError, match="row 3: This seems to be B"):
        lab.ingest(*edited, name="v2.csv")
    lab.ingest(*edited, name="v2.csv", replace=True)
    assert lab.query_rows("SELECT sample, Al FROM trial") == [("A", 2), ("C", 4), ("B2", 3.3)]
    assert lab.ingest(HEADER, "E,1,1,600,10,50", name="coincidence.csv").readings == 2


def test_merged_table_adds_no_reading_and_joins_the_samples(lab):
    lab.ingest("Al,anneal,Ms", "2,700,10", "3,800,20", name="ms.csv")
    lab.ingest("Al,anneal,Af", "2,700,50", "3,800,70", name="af.csv")
    for _ in range(2):
        assert lab.ingest("Al,anneal,Ms,Af", "3,800,20,70", "2,700,10,50", name="merged.csv").readings == 0
        assert lab.query_rows("SELECT Al, hysteresis FROM trial") == [(2, 40), (3, 50)]
    lab.campaign.undo()
    assert len(lab.get_states()) == 4


@pytest.mark.parametrize("column", ["sample", "anneal", "Ms"])
def test_copy_with_a_blanked_column_adds_nothing(lab, build_lines, column):
    lab.ingest(*build_lines(A, B, C, "D,5,2,900,,"))
    copy = pd.read_csv(lab.directory / "results.csv").drop(columns=column, errors="ignore")
    assert not lab.campaign.ingest(copy).files[0].changed


def test_partial_renamed_copy_with_one_reading_per_row_counts_once(lab):
    lab.ingest("sample,Al,Ms", *(f"A{al},{al},{10 * al}" for al in range(1, 7)))
    lab.ingest("sample,Al,Ms", "Z1,1,10", "Z2,2,20", "Z7,7,70", "Z8,8,80", "Z9,9,90", name="other.csv")
    assert lab.get_values() == list(range(10, 100, 10))
    repeats = ("sample,Al,Ms", "R3,3,30", "R4,4,41", "R5,5,52")
    with pytest.raises(DesignLoopError, match=r"(?s)R3 has the recipe and the reading of A3.*--append"):
        lab.ingest(*repeats, name="repeats.csv")
    assert lab.ingest(*repeats, name="repeats.csv", append=True).readings == 3


def test_rounded_copy_is_rejected(lab, build_lines):
    lab.ingest(*build_lines("A,2,1,700,10.26,50.4", "B,3,1,800,19.71,70.2"))
    with pytest.raises(DesignLoopError, match=r"(?s)10.3 here, but was 10.26.*copy of results.csv"):
        lab.ingest(*build_lines("A,2,1,700,10.3,50", "B,3,1,800,19.7,70"), name="saved.csv")
    assert lab.ingest(*build_lines("A,2,1,700,11,50", "B,3,1,800,19,71"), name="retest.csv").readings == 4


def test_equal_specimen_geometry_is_no_evidence_of_a_copy(tmp_path):
    geometry = '[properties.width]\nmodel = "none"\n[properties.length]\nmodel = "none"\n'
    lab = Lab(tmp_path, CAMPAIGN + geometry)
    lab.ingest("sample,Al,Ms,width,length", "A,2,10,1,50")
    lab.ingest("sample,Al,Ms,width,length", "A,2,12,1,50", name="second.csv")
    assert lab.get_values() == [10, 12]


def test_changed_value_is_rejected_until_replaced(lab, build_lines):
    lab.ingest(*build_lines(A, B, C))
    corrected = build_lines("B,3,1,800,22,70", A)
    with pytest.raises(
        DesignLoopError, match=r'(?s)row 2, column "Ms".* 22 here, but was 20.*--replace.*--append'
    ):
        lab.ingest(*corrected)
    assert lab.get_values() == [10, 20, 30]
    lab.ingest(*corrected, replace=True)
    assert lab.query_rows("SELECT Ms, hysteresis FROM trial ORDER BY 1") == [(10, 40), (22, 48)]
    history = lab.query_rows("SELECT value, fate FROM retired_measurements ORDER BY 1")
    assert history == [(20, "superseded"), (30, "withdrawn"), (95, "withdrawn")]
    assert not lab.ingest(*corrected).files[0].changed
    lab.campaign.undo()
    assert lab.get_values() == [10, 20, 30]


def test_old_copy_does_not_restore_a_corrected_value(lab, build_lines):
    lab.ingest(*build_lines(A, B))
    lab.ingest(*build_lines(A, "B,3,1,800,22,70"), replace=True)
    lab.ingest(*build_lines(A, B), name="old.csv")
    assert lab.get_values() == [10, 22]
    with pytest.raises(DesignLoopError, match="20 here, but was 22"):
        lab.ingest(*build_lines(A, B))


def test_append_adds_new_readings_once(lab, build_lines):
    lab.ingest(*build_lines(A, B))
    again = build_lines(A, "B,3,1,800,24,70")
    lab.ingest(*again, append=True)
    lab.ingest(*again)
    assert (lab.get_values(), lab.get_values("Af")) == ([10, 20, 24], [50, 70])
    assert lab.query_rows("SELECT Ms, hysteresis FROM trial ORDER BY 1") == [(10, 40), (22, 48)]
    lab.ingest(*again, replace=True)
    assert (lab.get_values(), lab.get_values("Af")) == ([10, 24], [50, 70])


def test_changed_recipe_is_rejected_until_replaced(lab, build_lines):
    lab.ingest(*build_lines(A, B))
    corrected = build_lines(A, "B,3.3,1,800,20,70")
    with pytest.raises(DesignLoopError, match=r"(?s)row 3.*--replace.*--append"):
        lab.ingest(*corrected)
    lab.ingest(*corrected, replace=True)
    assert lab.query_rows("SELECT Al, Ms FROM trial ORDER BY 1") == [(2, 10), (3.3, 20)]
    assert lab.query_rows("SELECT wt_pct FROM compositions WHERE element = 'Al' ORDER BY 1") == [(2,), (3.3,)]


@pytest.mark.parametrize("option, values", [("replace", [10, 25, 30]), ("append", [10, 20, 25, 30])])
def test_row_with_changed_recipe_and_values_is_rejected(lab, build_lines, option, values):
    lab.ingest(*build_lines(A, B, C))
    rewritten = build_lines(A, "B,3.3,1,800,25,77", C)
    with pytest.raises(DesignLoopError, match=r"(?s)row 3.*--replace.*--append"):
        lab.ingest(*rewritten)
    lab.ingest(*rewritten, **{option: True})
    assert not lab.ingest(*rewritten).files[0].changed
    assert lab.get_values() == values


@pytest.mark.parametrize("before", [B, "B,3,1,800,,70"])
def test_edited_and_sorted_row_is_matched_by_an_unchanged_reading(lab, build_lines, before):
    lab.ingest(*build_lines(A, before, C))
    corrected = build_lines("B,3.3,1,800,25,70", C, A)
    with pytest.raises(DesignLoopError, match=r"(?s)row 2.*--replace.*--append"):
        lab.ingest(*corrected)
    lab.ingest(*corrected, replace=True)
    assert lab.query_rows("SELECT Al, Ms, Af FROM trial ORDER BY 1") == [
        (2, 10, 50),
        (3.3, 25, 70),
        (4, 30, 95),
    ]


def test_rolling_table_is_not_a_correction(lab, build_lines):
    lab.ingest(*build_lines(A, B, C))
    lab.ingest(*build_lines(C, "D,5,2,900,40,99"))
    assert lab.get_values() == [10, 20, 30, 40]


def test_filled_settings_conditions_and_sds_complete_stored_tests(lab, build_lines):
    header, row = build_lines("A,2,1,,10,50")
    lab.ingest(header, row, build_lines("B,3,1,,,")[1])
    lab.ingest(header + ",stress,Ms_sd", build_lines(A)[1] + ",2,0.5", build_lines("B,3,1,800,,")[1] + ",,")
    assert lab.query_rows("SELECT anneal, Ms FROM trial") == [(700, 10), (800, None)]
    [(sd, conditions)] = lab.query_rows("SELECT sd, conditions FROM measurements WHERE property = 'Ms'")
    assert (sd, json.loads(conditions)) == (0.5, {"stress": 2})


def test_partial_replicates_match_distinct_tests(lab, build_lines):
    lab.ingest(*build_lines("A,2,1,700,10,", "A,2,1,700,,50"))
    lab.ingest(*build_lines("A,2,1,700,10,50", "A,2,1,700,10,60"))
    tests = "SELECT max(value) - min(value) FROM measurements GROUP BY test ORDER BY 1"
    assert lab.query_rows(tests) == [(40,), (50,)]


def test_two_rows_may_each_repeat_part_of_one_test(lab):
    lab.ingest("sample,Al,Ms,Af,hysteresis", "A,2,10,50,41")
    for _ in range(2):
        lab.ingest("sample,Al,Ms,Af,hysteresis", "A,2,10,50,", "A,2,10,,41", replace=True)
        assert (lab.get_values(), lab.get_values("Af"), lab.get_values("hysteresis")) == (
            [10, 10],
            [50],
            [41],
        )


def test_long_and_wide_tables_deduplicate_each_other(lab):
    long = ("Al,V,anneal,property,value", "2,1,700,Ms,10", "2,1,700,Af,50")
    lab.ingest(*long)
    assert lab.query_rows("SELECT hysteresis FROM trial") == [(40,)]
    assert lab.ingest("Al,V,anneal,Ms,Af", "2,1,700,10,50", name="wide.csv").readings == 0
    lab.ingest("Al,V,anneal,Ms,Af", "3,1,700,20,70", name="wide2.csv")
    assert lab.ingest(long[0], "3,1,700,Af,70", "3,1,700,Ms,20", name="long2.csv").readings == 0


def test_campaign_without_composition(tmp_path):
    lab = Lab(tmp_path, CAMPAIGN[CAMPAIGN.index("[process.anneal]") :])
    for name in ("a.csv", "b.csv"):
        lab.ingest("anneal,Ms,Af", "700,10,50", "800,10,50", "900,,", name=name)
    assert lab.query_rows("SELECT formula, anneal, Ms FROM trial") == [
        (None, 700, 10),
        (None, 800, 10),
        (None, 900, None),
    ]


cells = st.sampled_from(["", "1", "2", "3"])
tables = st.lists(st.tuples(st.sampled_from("12"), cells, cells), min_size=1, max_size=6)


@settings(max_examples=12)
@given(st.booleans(), tables, tables, st.randoms(use_true_random=False))
def test_stored_readings_equal_those_of_the_table(tmp_path_factory, is_named, before, after, random):
    """Few distinct numbers, so that rows coincide in every way."""
    lab = Lab(tmp_path_factory.mktemp("lab"))

    def ingest_shuffled(table, **options):
        rows = [f"{'S' + al if is_named else ''},{al},1,700,{ms},{af}" for al, ms, af in table]
        return lab.ingest(HEADER, *random.sample(rows, len(rows)), **options)

    def assert_stored(table):
        stored = lab.query_rows(
            "SELECT Al, property, value FROM measurements JOIN trial USING (sample) ORDER BY ALL"
        )
        expected = [
            (al, name, cell) for al, *pair in table for name, cell in zip(("Ms", "Af"), pair, strict=True)
        ]
        assert stored == sorted((float(al), name, float(cell)) for al, name, cell in expected if cell)

    ingest_shuffled(before)
    ingest_shuffled(before + after, name="grown.csv")
    assert_stored(before + after)
    lab.campaign.undo()
    ingest_shuffled(after, replace=True)
    assert_stored(after)
    assert ingest_shuffled(after).readings == ingest_shuffled(after, name="copy.csv").readings == 0
