"""Heats, measurement requests and costs in the store."""

import numpy as np
import pandas as pd
import pytest

from designloop import DesignLoopError
from designloop.outcomes import costs
from designloop.records import Action, Batch, Recipes
from designloop.storage.transaction import open_event_writer
from tests.storage.lab import CAMPAIGN, HEADER, Lab

COSTS = "[costs]\nheat = 10\nsample = 1\nbudget = 100\n"
COST_CAMPAIGN = CAMPAIGN.replace("[properties.Af]\n", "[properties.Af]\ncost = 3\n") + COSTS


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, COST_CAMPAIGN)


def write_round(lab, *rows):
    """Record rows of (heat, existing sample, Al, anneal, properties); return sample and heat names."""
    heats, samples, aluminium, anneal, properties = zip(*rows, strict=True)
    amounts = np.array([[99 - amount, amount, 1] for amount in aluminium], dtype=float)
    batch = Batch(
        Recipes(("Ti", "Al", "V"), amounts, {"anneal": np.array(anneal, dtype=float)}),
        pd.DataFrame({"why": ["test"] * len(rows)}),
        pd.DataFrame(index=range(len(rows))),
        actions=tuple(map(Action, heats, samples, properties, [0.0] * len(rows), strict=True)),
    )
    with open_event_writer(lab.campaign.workspace.store, lab.campaign.spec) as writer:
        names = writer.write_round(batch)[1]
        return names, writer.get_heat_names(names)


def get_heats(lab):
    return dict(lab.query_rows("SELECT sample, heat FROM trial"))


def get_totals(lab):
    snapshot = lab.campaign.snapshot()
    functions = (costs.compute_spent_cost, costs.compute_committed_cost, costs.compute_remaining_budget)
    return tuple(function(snapshot) for function in functions)


def test_equal_compositions_share_a_heat_and_its_analysis(lab):
    lab.ingest(HEADER + ",Al_measured,V_measured", "A,2,1,700,10,50,2.2,1", "B,3,1,700,20,,,")
    lab.ingest(HEADER, "C,2,1,800,12,", name="more.csv")
    assert get_heats(lab) == {"A": "H-0001", "B": "H-0002", "C": "H-0001"}
    assert lab.campaign.snapshot().actual_recipes.get_amounts(["Al"])[:, 0].tolist() == [2.2, 3, 2.2]
    assert lab.query_rows("SELECT cost FROM trial") == [(14,), (11,), (1,)]


def test_inferred_heats_follow_corrections_and_undo(lab):
    lab.ingest(HEADER, "A,2,1,700,10,50", "B,2,1,800,20,60")
    lab.ingest(HEADER, "A,2,1,700,10,50", "B,3,1,800,20,60", replace=True)
    assert get_heats(lab) == {"A": "H-0001", "B": "H-0002"}
    lab.campaign.undo()
    assert get_heats(lab) == {"A": "H-0001", "B": "H-0001"}


def test_adding_costs_names_the_heats_of_stored_samples(tmp_path):
    lab = Lab(tmp_path)
    lab.ingest(HEADER, "A,2,1,700,10,50", "B,2,1,800,20,60")
    assert not {"heat", "cost"} & set(lab.campaign.sql("FROM trial"))
    lab.edit_campaign("[conditions.stress]", COSTS + "[conditions.stress]")
    assert lab.query_rows("SELECT heat, cost FROM trial") == [("H-0001", 11), ("H-0001", 1)]


def test_round_with_every_kind_of_action(lab):
    lab.ingest(HEADER, "A,2,1,700,10,")
    names, heats = write_round(
        lab,
        (0, None, 4, 700, ("Ms", "Af")),
        ("H-0001", "A", 2, 700, ("Af",)),
        (0, None, 4, 800, ("Ms",)),
        ("H-0001", None, 2, 900, ("Ms",)),
    )
    assert names == ["DL-0001", "A", "DL-0002", "DL-0003"]
    assert heats == ["H-0002", "H-0001", "H-0002", "H-0001"]
    assert set(lab.campaign.snapshot().requests) == {(0, "Af"), (1, "Ms"), (1, "Af"), (2, "Ms"), (3, "Ms")}
    assert get_totals(lab) == (11, 19, 70)
    lab.ingest("sample,Ms,Af,state", "A,,50,", "DL-0001,30,,", "DL-0002,,,failed", name="round.csv")
    lab.campaign.cancel("DL-0003")
    assert lab.query_rows("requests") == [("trial", 1, "DL-0001", "H-0002", "Af", 3)]
    assert lab.query_rows("costs") == [("trial", 0, 1, 11, 0, 11), ("trial", 1, 1, 15, 3, 26)]
    assert [row[1:] for row in lab.query_rows("progress")] == [
        (0, 11, "Ms", 10),
        (1, 26, "Ms", 30),
        (0, 11, "hysteresis", None),
        (1, 26, "hysteresis", 40),
    ]
    assert lab.campaign.export()["measure"].dropna().tolist() == ["Af"]
    for _ in range(3):
        lab.campaign.undo()
    assert (get_totals(lab), lab.campaign.snapshot().requests) == ((11, 0, 89), ())
    assert write_round(lab, (0, None, 4, 700, ("Ms",))) == (["DL-0004"], ["H-0003"])


def test_cancel_and_exclude_close_requests_but_keep_the_sample(lab):
    lab.ingest(HEADER, "A,2,1,700,10,", "B,2,1,800,20,")
    write_round(lab, ("H-0001", "A", 2, 700, ("Af",)), ("H-0001", "B", 2, 800, ("Af",)))
    lab.ingest("sample,Af", "B,60", name="round.csv")
    assert lab.campaign.cancel("A") == ["A"]
    lab.campaign.exclude("B", "Af")
    assert (lab.get_states(), get_totals(lab)) == ({"A": "measured", "B": "measured"}, (12, 0, 88))


def test_heat_column_names_heats_and_supplies_compositions(lab):
    lab.ingest("sample,heat,Al,V,anneal,Ms", "A,K1,2,1,700,10", "B,K1,,,800,20", "C,K2,2,1,700,10")
    for _ in range(2):
        lab.ingest("heat,anneal,Ms", "k2,900,30", name="coupon.csv")
    expected = [("A", "K1", 2), ("B", "K1", 2), ("C", "K2", 2), ("DL-0001", "K2", 2)]
    assert lab.query_rows("SELECT sample, heat, Al FROM trial") == expected
    assert get_totals(lab)[0] == 24


@pytest.mark.parametrize(
    ("row", "cause"), [("B,K1,3,1,800,20", "Heat K1 has .*Al 3"), ("B,K9,,,800,20", 'no heat "K9"')]
)
def test_contradictory_or_unknown_heat_is_an_invalid_row(lab, row, cause):
    lab.ingest("sample,heat,Al,V,anneal,Ms", "A,K1,2,1,700,10")
    with pytest.raises(DesignLoopError, match=f"row 2.*{cause}"):
        lab.ingest("sample,heat,Al,V,anneal,Ms", row, name="more.csv")


def test_run_sheet_and_export_round_trip(lab, tmp_path):
    lab.ingest(HEADER, "A,2,1,700,10,")
    write_round(lab, (0, None, 4, 700, ("Ms",)), (0, None, 4, 800, ("Ms",)), ("H-0001", "A", 2, 700, ("Af",)))
    lab.ingest(
        "sample,heat,Al,V,anneal,measure,cost,Ms,state",
        "DL-0001,H-0002,4,1,700,Ms,11,30,",
        "DL-0002,H-0002,4,1,800,Ms,1,,",
        "A,H-0001,2,1,700,Af,3,,cancelled",
        name="sheet.csv",
    )
    assert lab.get_states() == {"A": "measured", "DL-0001": "measured", "DL-0002": "pending"}
    copy = Lab(tmp_path / "copy", COST_CAMPAIGN)
    copy.campaign.ingest(lab.campaign.export())
    assert (get_heats(copy), copy.get_states()) == (get_heats(lab), lab.get_states())
    assert get_totals(copy) == get_totals(lab) == (22, 1, 77)
