"""The `tolerance` command."""

import pandas as pd
import pytest

from tests.support import invoke_command, open_campaign, read_csv_output

CAMPAIGN = """
[process.anneal]
range = [400, 600]
[properties.hardness]
min = 240
max = 260
[tolerances]
anneal = 20
"""


def test_window_and_yield_of_a_linear_response(tmp_path):
    anneal = pd.Series(range(400, 601, 10))
    results = pd.DataFrame({"sample": "S" + anneal.astype(str), "anneal": anneal, "hardness": anneal / 2})
    open_campaign(tmp_path, CAMPAIGN).ingest(results)
    [row] = read_csv_output(tmp_path, "tolerance", "trial", "S500").to_dict("records")
    assert (row["input"], row["nominal"]) == ("anneal", 500)
    assert (row["low"], row["high"]) == pytest.approx((480, 520), abs=4)
    # The window is one standard deviation on each side.
    assert row["yield"] == pytest.approx(0.683, abs=0.05)
    assert "anneal" in invoke_command(tmp_path, "tolerance", "trial", "S500", "--plot", "window.png").stdout
    assert (tmp_path / "window.png").read_bytes().startswith(b"\x89PNG")
    assert 'Did you mean "S500"' in invoke_command(tmp_path, "tolerance", "trial", "S500x", status=1).stderr
