"""Suspect values are flagged, and still stored."""

import pytest

from tests.storage.lab import HEADER, Lab
from tests.support import invoke_command


@pytest.mark.parametrize(
    ("column", "expected_rows"),
    [
        ([1.41, 1.6, 15.2, 1.48, 1.55], [4]),
        ([1.41, 1.6, 0.152, 1.48, 1.55], [4]),
        ([210, 250, -2300, 198, 240, 260, 2450, 231], [4, 8]),
        ([0.3, 2, 11, 40, 150, 700, 2000], []),
        ([-40, -5, 0, 20, 65, 130], []),
        ([1, 50], []),
    ],
)
def test_column_outlier_is_flagged(tmp_path, column, expected_rows):
    lab = Lab(tmp_path)
    report = lab.ingest("Al,Ms", *(f"2,{value}" for value in column))
    assert [flag.row for flag in report.files[0].flags] == expected_rows
    assert lab.get_values() == sorted(column)


def test_value_far_from_its_prediction_is_flagged(tmp_path):
    lab = Lab(tmp_path)
    lab.edit_campaign('goal = "max"', 'goal = "max"\nmodel = "gp"')
    lab.ingest(HEADER, *(f",{al},{v},700,{50 * al},{50 * al + 30 + v}" for al in range(6) for v in (0, 2, 4)))
    sheet = lab.campaign.propose(2, seed=0)
    assert lab.query_rows("SELECT pred FROM predictions WHERE property = 'Ms'") == [
        (value,) for value in sheet["Ms_pred"]
    ]
    [flag] = lab.campaign.ingest(sheet.assign(Ms=sheet["Ms_pred"] - [0, 400])).files[0].flags
    assert flag.column == "Ms"
    assert "far from the predicted Ms" in flag.message


def test_typo_in_the_niti_database_is_flagged(tmp_path, data_directory):
    invoke_command(tmp_path, "new", "niti", "--example", "niti")
    output = invoke_command(
        tmp_path, "ingest", "niti", data_directory / "niti" / "raw_data.csv", "--skip-invalid"
    ).output
    assert "92020 is far from the other values of extrusion_temp" in output
    assert output.count("Check raw_data.csv") < 5


def test_curve_dropout_is_flagged_with_its_row(tmp_path):
    lab = Lab(
        tmp_path,
        '[process.anneal]\nrange = [600, 900]\n[conditions.temperature]\nunit = "°C"\n'
        '[properties.rho]\nunit = "µΩ·cm"\n'
        '[properties.tcr]\nunit = "ppm/K"\nformula = "tcr(rho, temperature, 0, 190)"\n',
    )
    rows = (f"A,700,{x},{60 if x == 150 else 100 + x / 10}" for x in range(0, 200, 10))
    [flag] = lab.ingest("sample,anneal,temperature,rho", *rows).files[0].flags
    assert (flag.row, "outlier" in flag.message) == (17, True)
    assert lab.query_rows("SELECT tcr FROM trial") == [(pytest.approx(1000),)]


def test_single_point_for_value_at_is_not_reported_as_a_short_curve(tmp_path):
    lab = Lab(
        tmp_path,
        'process.anneal.range = [600, 900]\nconditions.temperature.unit = "°C"\nproperties.R.unit = "Ω"\n'
        'properties.R25.formula = "value_at(R, temperature, 25)"\n'
        'properties.tcr = { unit = "ppm/K", formula = "tcr(R, temperature, 0, 190)" }\n',
    )
    report = lab.ingest("sample,anneal,temperature,R", "A,700,25,1.5", "B,800,25,1.6", "B,800,50,1.7")
    assert report.files[0].remarks == ("No tcr from a curve that does not span 0 to 190 °C: B (25 to 50).",)
