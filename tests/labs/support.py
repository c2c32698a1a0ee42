"""Helpers for tests that run `mock_lab.py`."""

import shlex
import sys
import time
from pathlib import Path

import pytest

MOCK_LAB_COMMAND = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("mock_lab.py"))])


def read_log(directory, log_name):
    path = Path(directory, log_name)
    return path.read_text(encoding="utf-8").split() if path.exists() else []


def wait_until(predicate):
    deadline = time.monotonic() + 120
    while not predicate():
        assert time.monotonic() < deadline, "timed out after 120 s"
        time.sleep(0.02)


def assert_each_measured_once(campaign, count):
    samples = campaign.sql("select state, Al, strength from trial")
    assert samples["state"].tolist() == ["measured"] * count
    assert samples["strength"].tolist() == pytest.approx((500 + 60 * samples["Al"]).tolist())
    assert len(campaign.sql("from measurements where property = 'strength'")) == count
