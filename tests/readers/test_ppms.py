import pytest

from designloop.errors import DataError
from tests.parsing.helpers import CAMPAIGN, read_content, read_records, summarize_entries

EXPORT = """[Header]
TITLE, 2" wire
INFO, 0.2, Sample1 Cross Section
INFO, 1, Sample1 Length
[Data]
Comment,Temperature (K),Magnetic Field (Oe),Bridge 1 Resistivity (Ohm-cm),Bridge 2 Resistivity (Ohm-cm),\
Bridge 1 Resistance (Ohms)
,298.15,0.1,1.5e-4,,3
,373.15,0.1,1.6e-4,,4
"""
IN_FIELD = ",298.15,90000,1.7e-4,,5\n"
CURVE = [{"sample": "A", "temperature": 25, "rho": 1.5}, {"sample": "A", "temperature": 100, "rho": 1.6}]
TCR_CAMPAIGN = CAMPAIGN + 'tcr = { unit = "ppm/K", formula = "tcr(rho, temperature, 25, 300)" }'
SAMPLE = {"sample": "A"}


def test_single_bridge_needs_only_sample_name():
    entries = read_content(EXPORT, fixed=SAMPLE)
    assert (summarize_entries(entries), list(entries.rows.row)) == (CURVE, [7, 8])


def test_several_bridges_need_column_option():
    export = EXPORT.replace("e-4,", "e-4,1")
    with pytest.raises(DataError, match="2 bridges"):
        read_content(export, fixed=SAMPLE)
    assert read_records(export, fixed=SAMPLE, columns={"rho": "Bridge 1 Resistivity"}) == CURVE


def test_sweep_in_field_is_ignored_and_listed():
    entries = read_content(EXPORT + IN_FIELD, fixed=SAMPLE)
    assert summarize_entries(entries) == CURVE
    assert entries.ignored[1].startswith("row 9: measured in a magnetic field")


def test_export_without_zero_field_sweep_is_rejected():
    with pytest.raises(DataError, match="magnetic field"):
        read_content(EXPORT.replace(",0.1,", ",90000,"), fixed=SAMPLE)


def test_declared_field_is_a_test_condition():
    entries = read_content(EXPORT + IN_FIELD, CAMPAIGN + '[conditions.field]\nunit = "T"', fixed=SAMPLE)
    assert entries.conditions["field"].tolist() == pytest.approx([1e-5, 1e-5, 9])


@pytest.mark.parametrize(
    "export", [EXPORT.replace("INFO, 0.2", "INFO, 1"), EXPORT.replace("1.5e-4", "").replace("1.6e-4", "")]
)
def test_channel_without_geometry_is_a_resistance(export):
    readings = read_content(export, TCR_CAMPAIGN, fixed=SAMPLE).readings
    assert readings[["property", "value"]].to_numpy().tolist() == [["resistance", 3], ["resistance", 4]]
