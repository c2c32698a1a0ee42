"""Units, conditions and settings stated outside the header, and rows that are not readings."""

import pytest

from designloop.errors import BasisRequiredError, DataError, UnitError
from designloop.parsing.ledger import CellLedger
from tests.parsing.helpers import (
    TENSILE_CAMPAIGN,
    read_content,
    read_records,
    read_source,
    summarize_entries,
    write_xlsx,
)

BENCH_CAMPAIGN = """
composition = { basis = "wt%", balance = "Ni", elements = { Cr = [15, 24] } }
conditions.temperature = { unit = "°C" }
properties.R = { unit = "Ω" }
properties.R25 = { unit = "Ω", formula = "value_at(R, temperature, 25)" }
properties.diameter = { unit = "mm", model = "none", conditions = [] }
properties.tcr = { unit = "ppm/K", formula = "tcr(R, temperature, -55, 125)", goal = "min" }
"""
ATOMIC_CAMPAIGN = """
composition = { basis = "at%", balance = "Ti", elements = { Al = [43, 49], Nb = [0, 8] } }
properties.YS = {}
"""


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Stresses in GPa\nsample,YS,hardness\nA,0.9,330", {"YS": 900, "hardness": 330}),
        ("YS in GPa\nsample,YS,modulus\nA,0.9,110", {"YS": 900, "modulus": 110}),
        ("sample,YS\nA,0.9\n\nAll stresses in GPa.", {"YS": 900}),
        (',"Strength, GPa"\nsample,YS\nA,0.9', {"YS": 900}),
        (",GPa,K\nsample,YS,anneal\nA,0.9,1073.15", {"YS": 900, "anneal": 800}),
        (",Strength/GPa\nsample,YS\nA,0.9", {"YS": 900}),
        ("sample,YS\nA,0.9\nUnits,GPa", {"YS": 900}),
        ("sample,YS\nA,900\n\n[1] Lee, K., Creep at 600 °C, 12, 2011", {"YS": 900}),
        (",A\nanneal,800\nYS (GPa),0.9", {"YS": 900, "anneal": 800}),
        ("Series (C)\nsample,anneal,YS\nA,800,900", {"YS": 900, "anneal": 800}),
        (",Tensile at 600 °C\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        (",Tensile at 873.15 K\n,(GPa)\nsample,YS\nA,0.4", {"YS": 400, "temperature": 600}),
        ("Tensile tests at -40 °C\nsample,YS\nA,400", {"YS": 400, "temperature": -40}),
        ("Test temperature (K):,873.15\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        ("sample,YS\nA,400\nAll tests at 600 °C", {"YS": 400, "temperature": 600}),
        ("Annealed at 800 °C, tested at RT\nsample,YS\nA,900", {"YS": 900, "anneal": 800, "temperature": 25}),
        ("Ti-6Al-4V, hot rolled at 950 °C\nsample,YS\nA,900", {"YS": 900}),
        ("Tests from 25 to 600 °C\nsample,T,YS\nA,300,700", {"YS": 700, "temperature": 300}),
        ("sample,YS (transverse)\nA,900", {"YS": 900, "direction": "transverse"}),
        (",Transverse\nsample,YS\nA,900", {"YS": 900, "direction": "transverse"}),
        ("Sample: A\nT,YS\n25,900", {"YS": 900, "temperature": 25}),
        ("# stress unit = GPa\nsample,YS\nA,0.9", {"YS": 900}),
        ("单位：GPa\nsample,YS\nA,0.9", {"YS": 900}),
        ("Härte in GPa\nsample,YS,hardness\nA,900,0.980665", {"YS": 900, "hardness": 100}),
        ("sample,YS,modulus*\nA,900,110000\n* in MPa", {"YS": 900, "modulus": 110}),
        ("Warmzugversuch bei 600 °C\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        ("Essais de traction à 600 °C\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        ("600℃高温拉伸\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        ("800℃退火后的室温拉伸\nsample,YS\nA,900", {"YS": 900, "anneal": 800, "temperature": 25}),
        ("sample,YS bei 600°C [GPa]\nA,0.4", {"YS": 400, "temperature": 600}),
        ("sample,Prüftemperatur [°C],YS\nA,600,400", {"YS": 400, "temperature": 600}),
        ("sample,试验温度/K,YS\nA,873.15,400", {"YS": 400, "temperature": 600}),
        ("sample,Tensile temperature,YS\nA,600,400", {"YS": 400, "temperature": 600}),
        ("sample,YS,comment\nA,400,tested at 600 °C", {"YS": 400, "temperature": 600}),
        ("sample,YS,comment\nA,900,to be tested at 600 °C next", {"YS": 900}),
        ("sample,YS\n------,---\nA,900", {"YS": 900}),
        ("sample,YS\nA,900\n\nOperator:,J. Smith\nDate:,2024-03-01\nApproved by,K. Lee", {"YS": 900}),
        ("sample,YS,anneal\nA,900,\n\nLiteratur\n1,Smith et al.,2001", {"YS": 900}),
        *(
            (f"{title}\nsample,YS\nA,0.9", {"YS": 900})
            for title in ("Mechanical properties - GPa", "Festigkeit in GPa angegeben", "强度单位为GPa")
        ),
        ("sample,YS,,Stresses in GPa\nA,0.9", {"YS": 900}),
        (
            "sample,YS\nA,0.4\n\nNotes:\n1. Strengths in GPa\n2. Tested at 600",
            {"YS": 400, "temperature": 600},
        ),
        ("Tested at 1 050 °C\nsample,YS\nA,90", {"YS": 90, "temperature": 1050}),
        ("Zugversuche (T = 600 °C)\nsample,YS\nA,400", {"YS": 400, "temperature": 600}),
        ("sample,YS,Test condition\nA,400,600C air", {"YS": 400, "temperature": 600}),
        *(
            (f"{title}\nsample,anneal,YS\nA,800,900", {"YS": 900, "anneal": 800})
            for title in (
                "Modulus in GPa",
                "Chamber pressure in Pa",
                "Beta transus 995 °C",
                "Oxidised at 700 °C",
            )
        ),
        ("sample,YS,Tested at (°C)\nA,400,600", {"YS": 400, "temperature": 600}),
        ("Property,Unit,A\nYS,GPa,0.9\nhardness,HV,330", {"YS": 900, "hardness": 330}),
    ],
)
def test_statement_outside_header_applies(text, expected):
    assert read_records(text, TENSILE_CAMPAIGN) == [{"sample": "A", **expected}]


@pytest.mark.parametrize(
    "text",
    [
        ",Room temperature,Tensile at 600 °C\nsample,YS,YS\nA,900,400",
        "sample,YS,\n,RT,600 °C\nA,900,400",
        "sample,YS\nTested at 25 °C\nA,900\nTested at 600 °C\nA,400",
        "Tested at 25 °C\nsample,YS\nA,900\n\nTensile series at 600 °C\nsample,YS\nA,400",
        ",At 25 °C\nsample,YS\nA,900\n\n,At 600 °C\nsample,YS (GPa)\nA,0.4",
    ],
)
def test_each_block_has_separate_conditions(text):
    assert read_records(text, TENSILE_CAMPAIGN) == [
        {"sample": "A", "temperature": 25, "YS": 900},
        {"sample": "A", "temperature": 600, "YS": 400},
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("sample,YS (MPa)\n,ksi\nA,130", "MPa according to the header, but ksi according to the units row"),
        (",Strength (ksi)\nsample,YS (MPa)\nA,130", "ksi according to the heading"),
        ("Stresses in ksi\nsample,YS,modulus\nA,130,110", "not for which columns"),
        ("sample,YS\nA,900\nStresses in ksi\nB,130", "changes a unit"),
        (",Tensile at 600 °C\nsample,YS @ 25 °C\nA,900", "25.0 according to the header"),
        ("Tested at 600 °C\nsample,T,YS\nA,25,900", "600.0 according to the title"),
        ("600 °C\nsample,YS\nA,400", "--set temperature"),
        ("sample,YS\nA,900\nB,400\n* B was tested at 600 °C", "--set temperature"),
        (",As cast,Annealed\nsample,YS,YS\nA,900,800", "they differ"),
        ("sample,YS\nA,900\nA,920\n\nsample,YS mean,YS SD\nA,910,14", "rows 2 and 6 give the same"),
        ("Hardness in HRC\nsample,hardness\nA,36", "HRC cannot be converted"),
        ("Back-fill in bar\nsample,YS\nA,900", "not for which columns"),
        ("sample,YS,remark\nA,900,\nB,130,values in ksi", 'comment "values in ksi"'),
        ("sample,Al,YS,remark\nA,6,900,\nB,10,900,in at%", 'comment "in at%"'),
        ("Pulled at 700 °C\nsample,anneal,YS\nA,800,900", "--set temperature"),
        ("sample,Al,O,N,YS\n,wt%,ppm,,MPa\nA,6,900,1,900", r'"N \(ppm\)"'),
        ("sample,YS-40C\nA,900", "minus sign"),
    ],
)
def test_conflicting_or_ambiguous_statement_is_rejected(text, message):
    with pytest.raises((DataError, UnitError), match=message):
        read_content(text, TENSILE_CAMPAIGN)


@pytest.mark.parametrize(
    "text, values",
    [
        ("sample,specimen,YS\nA,1,900\nA,2,920\nA,mean,910\nA,SD,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\nA mean,910\nA (SD),14", [900, 920]),
        ("sample,YS\nA,900\nB,920\nMean (n=2),910\nStd. dev.,14", [900, 920]),
        ("sample,statistic,YS\nA,mean,910\nA,SD,14\nB,mean,800", [910, 800]),
        ("sample,YS,remark\nA,900,necked\nA,920,\nA,910,average", [900, 920]),
        ("sample,surface,YS\nA,good,900\nA,poor,920\nA,average,950", [900, 920, 950]),
        ("sample,YS\nA1,900\nA2,920\nA_avg,910\nOverall mean,910\nMin,900", [900, 920]),
        ("sample,YS\nA_avg,900\nB_avg,920", [900, 920]),
        ("sample,specimen,YS\nA,1,900\nA,2,920\nA,SD,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\nMittelwert,910\nStandardabweichung,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\nMoyenne,910\nÉcart-type,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\n平均值,910\n标准差,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\nMW,910\nSTDEV.S,14", [900, 920]),
        ("sample,Al,YS\nA,6,900\nB,5,920\n,5.5,910\n,0.71,14.1", [900, 920]),
        ("sample,Al,YS\nA,6,900\nB,5,920\n,5.5,911", [900, 920, 911]),
        ("sample,Test no,YS\nA,1,900\nA,2,920\nA,Ø,910\nA,s,14", [900, 920]),
        ("sample,YS\nA,900\nA,920\nVariation coefficient,1.5\n95% CI,127\nCount,2", [900, 920]),
        ("sample,by,YS\nA,SD,900\nA,Max,920", [900, 920]),
    ],
)
def test_summary_rows_are_not_readings(text, values):
    entries = read_content(text, TENSILE_CAMPAIGN)
    assert list(entries.readings.value) == values
    assert bool(entries.ignored) == (len(values) < text.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "sample,diameter (µm),T (°C),R (mΩ)\nA,500,-55,1010\nA,,25,1020\nA,,125,1030",
        "sample,diameter,R @ -55 °C,R @ 25 °C,R @ 125 °C\nA,0.5,1.01,1.02,1.03",
        "sample,diameter,R_-55C (Ω),R_25C (Ω),R_125C (Ω)\nA,0.5,1.01,1.02,1.03",
        "sample,diameter,R-55,R25,R125\nA,0.5,1.01,1.02,1.03",
        "sample,diameter,R(-55),R(25),R(125)\nA,0.5,1.01,1.02,1.03",
        "sample,diameter,-55,25,125\nA,0.5,1.01,1.02,1.03",
        "sample,diameter,Resistance (mΩ),,\n,,-55,25,125\nA,0.5,1010,1020,1030",
        "# Sample: A\n# diameter = 500 µm\nT (K)\tResistance (Ohm)\n218.15\t1.01\n298.15\t1.02\n398.15\t1.03",
    ],
)
def test_four_probe_layouts(text):
    records = read_records(text, BENCH_CAMPAIGN)
    assert {record["sample"] for record in records} == {"A"}
    assert {record["diameter"] for record in records if "diameter" in record} == {0.5}
    curve = [(record["temperature"], record["R"]) for record in records if "R" in record]
    assert curve == [(-55, 1.01), (25, 1.02), (125, 1.03)]


@pytest.mark.parametrize(
    "title, basis",
    [
        *(
            (title, "at%")
            for title in ("Angaben in Atomprozent", "Composition en % atomique", "成分（原子分数/%）")
        ),
        *(
            (title, "wt%")
            for title in ("Massenanteile in %", "Teneurs (% en poids)", "化学成分（质量分数，%）")
        ),
        ("Chemical composition (mass fraction, %)", "wt%"),
    ],
)
def test_title_gives_basis_in_other_languages(title, basis):
    records = read_records(f"{title}\nAl;Nb\n45;0,5", ATOMIC_CAMPAIGN)
    assert records == read_records(f"Al ({basis}),Nb ({basis})\n45,0.5", ATOMIC_CAMPAIGN)


@pytest.mark.parametrize("header", ["w(Al)/%", "Al (mass fraction %)"])
def test_fraction_in_percent_is_not_scaled(header):
    assert read_records(f"{header}\n0.5", TENSILE_CAMPAIGN) == [{"Ti": 99.5, "Al": 0.5}]


@pytest.mark.parametrize(
    "text",
    [
        "Al,V,O\n%,%,10-4 %\n6,4,30",
        "Al,V,O/10^-6\n6,4,30",
        "Al,V,Sauerstoff (g/t)\n6,4,30",
        "铝,钒,O含量(ppm)\n6,4,30",
        "Al,V,O*\n6,4,30\n* ppm",
    ],
)
def test_trace_amount_notations(text):
    assert read_records(text, TENSILE_CAMPAIGN) == [{"Ti": 89.997, "Al": 6, "V": 4, "O": 0.003}]


def test_output_sheets_of_a_run_sheet_are_reported_as_such(tmp_path):
    sheets = {"run": [["sample", "YS"], ["A", 9]], "weighing": [["sample", "Al"], ["A", 1]]}
    path = write_xlsx(tmp_path / "a.xlsx", sheets | {"read me": [["Run sheet for trial"]]})
    entries = read_source(path, TENSILE_CAMPAIGN)
    assert summarize_entries(entries) == [{"sample": "A", "YS": 9}]
    assert entries.ignored == tuple(f'sheet "{n}": written by designloop' for n in ("weighing", "read me"))


def test_unit_of_adjacent_columns():
    campaign = TENSILE_CAMPAIGN + 'properties.UTS = { unit = "MPa" }'
    assert read_records("sample,YS,UTS,Units\nA,0.9,1,GPa", campaign) == [
        {"sample": "A", "YS": 900, "UTS": 1000}
    ]
    with pytest.raises(DataError, match=r'units row gives the unit GPa.*"UTS \(GPa\)"'):
        read_content("sample,YS,UTS\n,GPa,\nA,0.9,1", campaign)


def test_sample_column_is_recognised_by_the_names_on_another_sheet(tmp_path):
    sheets = {"tensile": [["sample", "YS"], ["A1", 900]], "other": [["ID", "hardness"], ["A1", 330]]}
    entries = read_source(write_xlsx(tmp_path / "a.xlsx", sheets), TENSILE_CAMPAIGN)
    assert summarize_entries(entries) == [{"sample": "A1", "YS": 900}, {"sample": "A1", "hardness": 330}]


def test_notes_sheet_applies_to_the_other_sheets(tmp_path):
    notes = [["Ti project"], ["Stresses in GPa"], ["The furnace log of March is in K"]]
    path = write_xlsx(
        tmp_path / "a.xlsx", {"Info": notes, "Data": [["sample", "anneal", "YS"], ["A", 800, 0.9]]}
    )
    assert summarize_entries(read_source(path, TENSILE_CAMPAIGN)) == [
        {"sample": "A", "anneal": 800, "YS": 900}
    ]


def test_test_temperature_in_file_name_alone_is_rejected(tmp_path):
    (path := tmp_path / "tensile_600C.csv").write_text("sample,YS\nA,400")
    with pytest.raises(DataError, match=r"file name suggests temperature = 600 C.*--set"):
        read_source(path, TENSILE_CAMPAIGN)
    assert read_source(path, TENSILE_CAMPAIGN, fixed={"temperature": 600}).conditions["temperature"] == [600]
    assert len(read_source(path.rename(tmp_path / "annealed_600C.csv"), TENSILE_CAMPAIGN).readings) == 1


def test_ranges_decide_basis_of_dashed_formula():
    assert read_records("Alloy\nTi-48Al-2Nb", ATOMIC_CAMPAIGN) == [{"Ti": 50, "Al": 48, "Nb": 2}]
    assert read_records("Alloy\nTi-33Al-5Nb", ATOMIC_CAMPAIGN)[0]["Al"] == pytest.approx(47.5, abs=0.1)


@pytest.mark.parametrize("text", ["Alloy\nTi-6Al-4Nb", "Al,Nb\n33,5\n32,4"])
def test_undecidable_basis_requires_option(text):
    with pytest.raises(BasisRequiredError, match="--basis"):
        read_content(text, ATOMIC_CAMPAIGN)
    as_weight, as_atoms = (read_records(text, ATOMIC_CAMPAIGN, basis=basis)[0] for basis in ("wt%", "at%"))
    assert as_atoms["Al"] in (6, 33) and as_weight["Al"] > 1.4 * as_atoms["Al"]


def test_interpretation_names_units_conversions_and_origins():
    text = "Alloys in at%\n,,,Tensile at 600 °C,\nsample,Al,O (ppm),YS,YS_pred\n,,,ksi,\n"
    text += "A,10,900,60,1\nTotal,,,60,"
    entries = read_content(text, TENSILE_CAMPAIGN)
    assert entries.used_columns == {
        "sample": "sample",
        "Al": "Al, at% → wt% (title in row 1)",
        "O (ppm)": "O, ppm of at% → wt% (title in row 1)",
        "YS (ksi)": "YS, ksi → MPa (units row), temperature = 600 °C",
    }
    assert [text.split(":")[0] for text in entries.ignored] == ["row 6", "row 1", "columns YS_pred"]
    assert read_content("sample,Al,YS,hardness (HV)\nA,6,1,2", TENSILE_CAMPAIGN).unitless_columns == (
        "Al",
        "YS",
    )


def test_heat_and_run_sheet_outputs():
    text = "heat,measure,cost,Al_expected (wt%),Al_charge,Al_grams,YS\nH1,YS,3,5.8,6.2,1.2,900"
    entries = read_content(text, TENSILE_CAMPAIGN + "costs = { heat = 10, sample = 1 }")
    assert (summarize_entries(entries), list(entries.rows.heat), entries.noted_columns) == (
        [{"YS": 900}],
        ["H1"],
        (),
    )
    entries = read_content("sample,heat,cost,YS\nA,H1,3,900", TENSILE_CAMPAIGN)
    assert (list(entries.rows.heat), entries.noted_columns) == ([None], ("heat", "cost"))


def test_unreported_cell_fails_the_accounting(monkeypatch):
    monkeypatch.setattr(CellLedger, "ignore_remaining", lambda *arguments: None)
    with pytest.raises(AssertionError, match="neither consumed nor reported"):
        read_content("sample,YS (MPa),YS (GPa)\nA,900,0.9", TENSILE_CAMPAIGN)


def test_mean_in_long_table_counts_only_without_readings():
    text = "sample,property,value\nA,YS,900\nA,YS,920\nA,YS mean,910\nB,YS mean,800"
    entries = read_content(text, TENSILE_CAMPAIGN)
    assert (list(entries.readings.value), entries.rows.notes[2]) == ([900, 920, 800], '{"YS mean": "910"}')
