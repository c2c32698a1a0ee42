"""Which sample a row belongs to: names, pending recipes, states and notes."""

import json

import pytest

from designloop import DesignLoopError
from tests.ingest.rows import A, B, C, drop_names
from tests.storage.lab import HEADER


@pytest.mark.parametrize("name", ["results.csv", "v2.csv"])
def test_names_added_later_rename_unnamed_samples(lab, name):
    rows = (A + ",,Ana", "A,2,1,700,12,50,,", "B,3,1,800,20,,failed,", "C,4,2,900,,,,", "D,5,2,900,,,,")
    unnamed = drop_names(HEADER + ",state,operator", *rows)
    lab.ingest(*unnamed)
    named = (HEADER, "D,5,2,900,,", C, B, "A,2,1,700,12,50", A)
    assert "DL-0001 is now A" in lab.ingest(*named, name=name).files[0].remarks[0]
    assert lab.get_readings() == [("A", 10), ("A", 12), ("B", 20), ("C", 30)]
    assert lab.get_states() == {"A": "measured", "B": "failed", "C": "measured", "D": "unmeasured"}
    assert lab.query_rows("SELECT notes->>'operator' FROM samples WHERE sample = 'A'") == [("Ana",)]
    assert not lab.ingest(*named, name=name).files[0].changed
    lab.campaign.undo()
    assert lab.get_readings() == [("DL-0001", 10), ("DL-0002", 12), ("DL-0003", 20)]


def test_one_of_two_equal_rows_can_be_named(lab):
    lab.ingest(*drop_names(HEADER, A, A))
    lab.ingest(HEADER, A, A.removeprefix("A"))
    assert lab.get_readings() == [("A", 10), ("DL-0001", 10)]


def test_naming_a_sample_does_not_correct_it_implicitly(lab):
    lab.ingest(*drop_names(HEADER, A, B))
    corrected = (HEADER, "B,3,1,800,22,70", A)
    with pytest.raises(DesignLoopError, match=r"row 2, .*Ms of DL-0002 is 22[^\n]*\nNothing"):
        lab.ingest(*corrected)
    lab.ingest(*corrected, replace=True)
    assert (lab.get_readings(), list(lab.get_states())) == ([("A", 10), ("B", 22)], ["A", "B"])


def test_named_repeat_of_an_unnamed_recipe_is_a_new_sample(lab):
    lab.ingest(*drop_names(HEADER, A))
    lab.ingest(HEADER, "A,2,1,700,11,52", name="remelt.csv")
    assert lab.get_readings() == [("A", 11), ("DL-0001", 10)]


def test_named_replicates_merge_unnamed_samples(lab):
    lab.ingest("Al,anneal,Ms", "2,700,10", "2,700,12")
    for _ in range(2):
        lab.ingest("sample,Al,anneal,Ms", "A,2,700,10", "A,,,12")
        assert (lab.get_readings(), lab.get_states()) == ([("A", 10), ("A", 12)], {"A": "measured"})


@pytest.mark.parametrize(("replace", "expected_names"), [(False, ["A", "B"]), (True, ["X", "Y"])])
def test_copy_under_other_names_is_counted_once(lab, replace, expected_names):
    lab.ingest(HEADER, A, B)
    assert lab.ingest(HEADER, "X" + A[1:], "Y" + B[1:], name="v2.csv", replace=replace).readings == 0
    lab.ingest("sample,Ms", "X,12", name="more.csv")
    first, second = expected_names
    assert lab.get_readings() == [(first, 10), (first, 12), (second, 20)]


def test_one_equal_reading_under_a_new_name_is_ambiguous(lab):
    lab.ingest("sample,Al,Ms", "A,2,10", "B,3,20")
    with pytest.raises(DesignLoopError, match=r"(?s)R has the recipe and the reading of A.*--append"):
        lab.ingest("sample,Al,Ms", "R,2,10", name="repeat.csv")
    lab.ingest("sample,Al,Ms", "R,2,10", name="repeat.csv", append=True)
    batch = ("sample,Al,Ms", "S,3,20", "T,4,30", "U,5,40")
    with pytest.raises(DesignLoopError, match="S has the recipe and the reading of B"):
        lab.ingest(*batch, name="batch.csv")
    lab.ingest(*batch, name="batch.csv", append=True)
    assert lab.get_values() == [10, 10, 20, 20, 30, 40]


@pytest.fixture
def repeats(lab):
    """The names of three pending repeats of the measured sample A."""
    lab.ingest(HEADER, A, B, C, name="first.csv")
    return lab.campaign.propose(3, confirm="A")["sample"].tolist()


def test_pending_repeats_keep_equal_readings(lab, repeats, build_lines):
    lines = build_lines(*(name + A[1:] for name in repeats))
    for name in ("results.csv", "results.csv", "copy.csv"):
        lab.ingest(*lines, name=name)
        assert [name for name, value in lab.get_readings() if value == 10] == ["A", *repeats]


def test_old_table_does_not_answer_pending_repeats(lab, repeats):
    assert lab.ingest(*drop_names(HEADER, C, B, A)).readings == 0
    assert [lab.get_states()[name] for name in repeats] == ["pending"] * 3


@pytest.mark.parametrize(
    ("values", "cause"), [([10], "is also pending"), ([11, 12, 13, 14], "several pending samples")]
)
def test_unnamed_rows_for_pending_repeats_can_be_ambiguous(lab, repeats, values, cause):
    with pytest.raises(DesignLoopError, match=f"{cause}.*sample column"):
        lab.ingest("Al,V,anneal,Ms", *(f"2,1,700,{value}" for value in values))


def test_rows_without_results_are_pending_only_if_stated(lab):
    lab.ingest("sample,Al,Ms,state", "cited,2,,", "planned,3,,pending")
    assert lab.get_states() == {"cited": "unmeasured", "planned": "pending"}
    assert [row[1] for row in lab.query_rows("pending")] == ["planned"]
    lab.ingest("Al,Ms", "2,10", "3,20", name="measured.csv")
    assert lab.get_readings() == [("cited", 10), ("planned", 20)]


def test_impurity_column_refines_a_measured_recipe(lab):
    lab.ingest(HEADER, A)
    lab.ingest("sample,O (ppm)", "A,1200", name="oxygen.csv")
    lab.ingest(HEADER, A)
    assert lab.query_rows("SELECT Ti, Al, V, O FROM trial") == [pytest.approx((96.88, 2, 1, 0.12))]


def test_reused_name_with_append_is_a_new_sample(lab):
    lab.ingest(HEADER, A)
    with pytest.raises(DesignLoopError, match=r"Al 5.* here, but was stored with .*Al 2"):
        lab.ingest(HEADER, "A,5,1,700,15,55", name="other.csv")
    for append in (True, False):
        lab.ingest(HEADER, "A,5,1,700,15,55", name="other.csv", append=append)
        assert lab.query_rows("SELECT sample, Al, Ms FROM trial") == [("A", 2, 10), ("A (2)", 5, 15)]


def test_pending_sample_takes_the_recipe_as_made(lab):
    [(name, _, v, anneal), other] = planned = lab.propose_recipes()
    lab.ingest(HEADER, f"{name.lower()},0.03,{v},,10,")
    assert lab.query_rows(f"SELECT Al, anneal, round FROM trial WHERE sample = '{name}'") == [
        (0.03, float(anneal), 1)
    ]
    # A second lab fills in its own copy of the run sheet, which still shows the plan.
    lab.ingest(HEADER, *(",".join(row) + ",,50" for row in planned), name="dsc.csv")
    assert lab.query_rows("SELECT sample, Al, hysteresis FROM trial") == [
        (name, 0.03, 40),
        (other[0], float(other[1]), None),
    ]


def test_unnamed_rows_match_pending_recipes(lab):
    first, second = lab.propose_recipes()
    rows = [",".join(first[1:]) + ",10,50", ",".join(first[1:]) + ",12,50", ",".join(second[1:3]) + ",,20,70"]
    for _ in range(2):
        lab.ingest("Al,V,anneal,Ms,Af", *rows, "1.234,1,700,30,90")
        assert lab.get_readings() == [(first[0], 10), (first[0], 12), (second[0], 20), ("DL-0003", 30)]


def test_unknown_and_contradictory_names_are_invalid_rows(lab):
    lab.ingest(HEADER, "alloy-17,2,1,700,,")
    lines = (HEADER, "aloy-17,,,,10,50", B, "B,5,1,800,21,71")
    with pytest.raises(
        DesignLoopError, match=r'(?s)row 2.*Did you mean "alloy-17".*row 4.*Al 5.*--skip-invalid'
    ):
        lab.ingest(*lines, name="bad.csv")
    assert lab.get_values() == []
    report = lab.ingest(*lines, name="bad.csv", skip_invalid=True)
    assert [problem.row for problem in report.files[0].problems] == [2, 4]
    assert lab.get_readings() == [("B", 20)]


def test_states_from_a_file(lab, build_lines):
    header, *rows = build_lines(A, "B,3,1,800,,", "C,4,2,900,,")
    lines = [header + ",state", *map(",".join, zip(rows, ("failed", "failed", "cancelled"), strict=True))]
    lab.ingest(*lines)
    assert not lab.ingest(*lines).files[0].changed
    assert list(lab.get_states().values()) == ["failed", "failed", "cancelled"]
    assert lab.query_rows("SELECT Ms, on_front FROM trial")[0] == (10, False)
    lab.ingest(header, *rows, replace=True)
    assert list(lab.get_states().values()) == ["measured", "unmeasured", "unmeasured"]


def test_analysis_and_unmapped_cells_are_stored(lab):
    header = HEADER + ",Al_measured,V_measured,operator"
    lab.ingest(header, A + ",2.1,0.9,Ana")
    lab.ingest("sample,Ms,operator", "A,12,Ben", name="more.csv")
    assert lab.query_rows("SELECT wt_pct, measured_wt_pct FROM compositions WHERE element = 'Al'") == [
        (2, 2.1)
    ]
    assert json.loads(lab.query_rows("SELECT notes FROM samples")[0][0]) == {"operator": "Ana | Ben"}
    assert lab.campaign.snapshot().actual_recipes.get_amounts(["Al"])[0, 0] == 2.1
    assert not lab.ingest(header, A + ",2.1,0.9,Ana").files[0].changed
    with pytest.raises(DesignLoopError, match="analysed"):
        lab.ingest(header, A + ",2.2,0.9,Ana")


def test_old_table_does_not_cancel_a_sample_measured_since(lab):
    for _ in range(2):
        lab.ingest("sample,Al,Ms,state", "A,2,,cancelled", name="lost.csv")
        lab.ingest("sample,Ms", "A,10")
        assert lab.get_states() == {"A": "measured"}


def test_edit_of_the_balance_alone_is_rejected_but_a_stale_balance_is_not(lab):
    lab.ingest("sample,Ti,Al,V,state", "A,97,2,1,pending")
    with pytest.raises(DesignLoopError, match="only the balance differs"):
        lab.ingest("sample,Ti,Al,V,Ms", "A,95,2,1,10", name="sheet.csv")
    for _ in range(2):
        lab.ingest("sample,Ti,Al,V,Ms", "A,97,3,1,10", name="sheet.csv")
    assert lab.query_rows("SELECT Ti, Al, Ms FROM trial") == [(96, 3, 10)]
