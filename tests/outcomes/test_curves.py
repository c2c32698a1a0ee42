"""Linear fits of resistivity against temperature, checked against scipy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress

from designloop import Campaign
from tests.storage.lab import Lab

CAMPAIGN = """
[process.anneal]
range = [600, 950]
[conditions.temperature]
unit = "°C"
[properties.rho]
unit = "µΩ·cm"
[properties.resistivity]
unit = "µΩ·m"
formula = "intercept(rho, temperature, 25, 300)"
[properties.tcr]
unit = "ppm/K"
formula = "tcr(rho, temperature, 25, 300)"
"""
GRID = np.linspace(25, 300, 12)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, CAMPAIGN)


def curve(rho, tcr, grid=GRID, noise=0.0):
    scatter = noise * np.random.default_rng(0).normal(size=len(grid))
    values = rho * (1 + tcr * 1e-6 * (grid - 25)) + scatter
    return pd.DataFrame({"sample": "A", "anneal": 700, "temperature": grid, "rho": values})


def read_fits(lab):
    return lab.query_rows("SELECT resistivity, tcr FROM trial")


def test_fit_and_standard_errors_use_only_the_stated_range(lab):
    points = curve(120, 800, np.append(GRID, 500), noise=0.5)
    points.loc[12, "rho"] = 999
    assert lab.campaign.ingest(points).files[0].remarks == ()
    line = linregress(GRID - 25, points["rho"][:12])
    assert read_fits(lab) == [pytest.approx((line.intercept / 100, 1e6 * line.slope / line.intercept))]
    [(resistivity_sd, tcr_sd)] = lab.query_rows("SELECT resistivity_sd, tcr_sd FROM trial")
    assert resistivity_sd == pytest.approx(line.intercept_stderr / 100)
    assert tcr_sd == pytest.approx(1e6 * line.stderr / line.intercept, rel=0.15)
    assert len(lab.get_values("rho")) == 13


@pytest.mark.parametrize("layout", ["two files", "consecutive", "interleaved", "other grids", "wide"])
def test_two_curves_are_fitted_separately_and_averaged(lab, layout):
    # Both are 125 at one temperature: a shared point must not be taken for a repeat.
    first, second = curve(100, 1000), curve(120, 1e6 / 6000, GRID + 0.2 * (layout == "other grids"))
    both = pd.concat([first, second])
    wide = pd.DataFrame(
        [part["rho"].tolist() for part in (first, second)], columns=[f"rho @ {t:g} °C" for t in GRID]
    )
    tables = {
        "two files": [first, second],
        "interleaved": both.sort_values("temperature", kind="stable"),
        "wide": wide.assign(sample="A", anneal=700),
    }
    lab.campaign.ingest(tables.get(layout, both))
    assert read_fits(lab) == [pytest.approx((1.1, (1000 + 1e6 / 6000) / 2))]
    assert len(lab.get_values("rho")) == 24


def test_partial_curve_gives_no_tcr_until_it_is_completed(lab):
    points = curve(120, 800).drop(columns="sample")
    report = lab.campaign.ingest(points[:6])
    assert "does not span 25 to 300 °C: DL-0001 (25 to 150)" in report.files[0].remarks[-1]
    assert read_fits(lab) == [(None, None)]
    lab.campaign.ingest(points.sample(frac=1, random_state=0))
    assert read_fits(lab) == [pytest.approx((1.2, 800))]


def test_nonlinear_curve_is_reported(lab):
    points = curve(120, 800, noise=0.1)
    points["rho"] -= 2e-4 * (GRID - 25) ** 2
    assert "not straight" in lab.campaign.ingest(points).files[0].remarks[-1]


def test_given_value_overrides_the_fit(lab):
    lab.campaign.ingest(curve(120, 800))
    lab.ingest("sample,tcr", "A,850")
    assert read_fits(lab) == [pytest.approx((1.2, 850))]


def test_a_resistance_in_kelvin_gives_a_tcr_but_no_resistivity(tmp_path):
    lab = Lab(tmp_path, CAMPAIGN.replace("µΩ·cm", "Ω").replace("°C", "K").replace("ppm/K", "%/K"))
    lab.campaign.ingest(curve(3, 800))
    assert read_fits(lab) == [(None, pytest.approx(0.08))]


def test_heating_and_cooling_share_their_turning_point(tmp_path):
    campaign = Campaign.new("heater", tmp_path, example="ti_heater")
    up, down = np.arange(25, 301, 25), np.arange(275, 24, -25)
    rho = np.concatenate([1.5 - 0.001 * (300 - up), 1.5 - 0.0012 * (300 - down)])
    composition = {"Al": 2, "Si": 0.08, "Mn": 1.4}
    report = campaign.ingest(pd.DataFrame(composition | {"temperature": [*up, *down], "rho": rho}))
    assert report.files[0].remarks == ()
    assert campaign.sql("select tcr from heater").tcr[0] == pytest.approx((1000 / 1.225 + 1200 / 1.17) / 2)


def test_a_resistance_gives_a_tcr_where_no_resistivity_does(tmp_path):
    campaign = Campaign.new("heater", tmp_path, example="ti_heater")
    points = {"sample": list("AABB"), "Al": 2, "T": [25, 300] * 2}
    campaign.ingest(pd.DataFrame(points | {"Resistance (mΩ)": [10, 12.75] * 2, "rho": [None, None, 1, 1.22]}))
    actual = campaign.sql("select tcr, coalesce(resistivity, -1) from heater order by sample")
    assert actual.to_numpy().ravel().tolist() == pytest.approx([1000, -1, 800, 1])
    report = campaign.ingest(pd.DataFrame({"Al": [3], "tcr": [700], "Resistance": ["high"]}))
    assert report.files[0].noted_columns == ("Resistance",)
