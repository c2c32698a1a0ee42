"""The `log`, `undo`, `cancel` and `exclude` commands."""

import json

from tests.cli.campaigns import ROWS
from tests.storage.lab import HEADER
from tests.support import (
    invoke_command,
)


def test_undo_reverts_in_order_and_never_reuses_ids(lab):
    first_batch = lab.propose_recipes()
    invoke_command(lab.directory, "cancel", "trial", first_batch[0][0], "--reason", "crucible broke")
    lab.ingest(HEADER, *ROWS, name="copy.csv")
    assert "cancelled DL-0001" in invoke_command(lab.directory, "undo", "trial").output
    assert lab.get_states()["DL-0001"] == "pending"
    invoke_command(lab.directory, "undo", "trial")
    assert list(lab.get_states()) == ["A", "B"]
    assert [row[0] for row in lab.propose_recipes()] == ["DL-0003", "DL-0004"]
    for _ in range(2):
        invoke_command(lab.directory, "undo", "trial")
    assert "nothing to undo" in invoke_command(lab.directory, "undo", "trial", status=1).output
    log = json.loads(invoke_command(lab.directory, "log", "trial", "--format", "json").stdout)
    assert [(event["reason"], event["undone_by"]) for event in log if event["kind"] == "cancel"] == [
        ("crucible broke", 6)
    ]
    assert "[undone] cancelled DL-0001" in invoke_command(lab.directory, "log", "trial").output
    assert lab.ingest(HEADER, *ROWS).readings == 6


def test_cancel_is_atomic_and_accepts_a_late_result(lab):
    [(name, *_)] = lab.propose_recipes(1)
    assert "use exclude" in invoke_command(lab.directory, "cancel", "trial", name, "A", status=1).output
    assert (
        f'Did you mean "{name}"'
        in invoke_command(lab.directory, "cancel", "trial", "DL-001", status=1).output
    )
    assert lab.get_states()[name] == "pending"
    lab.campaign.cancel(name)
    assert lab.get_states()[name] == "cancelled"
    lab.ingest("sample,Ms", f"{name},30", name="late.csv")
    assert lab.get_states()[name] == "measured"


def test_excluded_readings_stay_excluded_after_reingest(lab):
    invoke_command(lab.directory, "exclude", "trial", "A", "ms", "--value", "14", "--reason", "loose contact")
    invoke_command(lab.directory, "exclude", "trial", "B")
    assert (
        "computed from Af - Ms"
        in invoke_command(lab.directory, "exclude", "trial", "A", "hysteresis", status=1).output
    )
    for options in ({}, {"name": "copy.csv"}, {"replace": True}):
        lab.ingest(HEADER, *ROWS, **options)
    assert lab.query_rows("SELECT state, Ms, Af, hysteresis FROM trial") == [
        ("measured", 10, 54, 40),
        ("cancelled", None, None, None),
    ]
    assert lab.query_rows("SELECT value, reason FROM retired_measurements WHERE sample = 'A'") == [
        (14, "loose contact")
    ]
    lab.campaign.undo()
    assert lab.get_values() == [10, 20]
