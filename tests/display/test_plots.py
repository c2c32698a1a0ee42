import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from designloop.display.terminal.plots import PlotSeries, plot_series


@pytest.fixture(autouse=True)
def set_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_point_is_drawn_at_its_ticks(capsys):
    plot_series(
        [PlotSeries("all", [0, 100], [1, 5], "·", "red"), PlotSeries("one", [60], [4], "★", "red")], "x", "y"
    )
    lines = capsys.readouterr().out.splitlines()
    marker_line = next(line for line in lines if "★" in line)
    assert marker_line.startswith("4 ┤")
    assert next(line for line in lines if " 60 " in line).index(" 60 ") + 2 == marker_line.index("★")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.floats(-1e18, 1e18).map(lambda x: round(x, 15))] * 2), min_size=1, max_size=5))
def test_plot_fits_terminal_for_any_values(capsys, points):
    plot_series([PlotSeries("samples", *zip(*points, strict=True), "●", "red")], "x", "y")
    output = capsys.readouterr().out
    assert "●" in output
    assert max(map(len, output.splitlines())) <= 80


def test_constant_series_has_single_tick(capsys):
    plot_series([PlotSeries("size", [1, 2], [100, 100], "●", "red")], "round", "size")
    assert [line[:5] for line in capsys.readouterr().out.splitlines() if "┤" in line or "│" in line] == [
        "100 ┤"
    ]
