import json

import pytest

from designloop.errors import DataError, UnitError
from tests.parsing.helpers import (
    CAMPAIGN,
    list_issues,
    read_content,
    summarize_entries,
)

CURVE = [{"sample": "A", "temperature": 25, "rho": 1.5}, {"sample": "A", "temperature": 100, "rho": 1.6}]


@pytest.mark.parametrize(
    "header, cells, expected",
    [
        ("strength [ksi]", "100", {"strength": 689.4757293168}),
        ("Ms (K),hysteresis (K)", "373.15,30", {"Ms": 100, "hysteresis": 30}),
        ("Ms (°F)", "212±9", {"Ms": 100, "Ms_sd": 5}),
        ("Ms (K),Ms_sd", "373.15,2", {"Ms": 100, "Ms_sd": 2}),
        ("rho (µΩ·cm),rho SD", "150,2", {"rho": 1.5, "rho_sd": 0.02}),
        (
            "strength,±,elongation,±",
            "900,12,15,1",
            {"strength": 900, "strength_sd": 12, "elongation": 15, "elongation_sd": 1},
        ),
        ("strength,strength_sd (%)", "900,2", {"strength": 900, "strength_sd": 18}),
        ("strength", "900 ± 2%", {"strength": 900, "strength_sd": 18}),
        ("strength,elongation", ">300,<0.1%", {"strength": ">300", "elongation": "<0.1"}),
        ("rho (%IACS)", "<1", {"rho": ">1.7241"}),
        ("elongation (-)", "0.12", {"elongation": 12}),
        ("strength,elongation,Ms", "n/a,#DIV/0!,-5", {"Ms": -5}),
        ("strength (MPa),strength (ksi)", "689,100", {"strength": 689}),
        ("strength,strength (predicted),strength_pred,why", "900,1,2,new", {"strength": 900}),
        ("cooling,anneal,Ms", "None,,5", {"cooling": "none", "Ms": 5}),
        ("cooling,Ms", "oil,5", {"cooling": "oil", "Ms": 5}),
        ("rho,t", "1.4,60", {"rho": 1.4}),
        ("rho,rho 2", "1.4,1.5", {"rho": 1.4}),
        ("Ms,rho ×10^8 (Ω m)", "5,150", {"Ms": 5}),
        (
            "strength,strength unit,strength SD",
            "100,ksi,1",
            {"strength": 689.4757293168, "strength_sd": 6.894757293168},
        ),
        ("Ms,SD,Unit,Af", "373.15,2,K,5", {"Ms": 100, "Ms_sd": 2, "Af": 5}),
        ("anneal,Einheit,Ms", "1073.15,K,5", {"anneal": 800, "Ms": 5}),
        ("qualifier,strength", ">,300", {"strength": ">300"}),
        ("strength 1,strength 2,strength", ",,850", {"strength": 850}),
        ("strength rep1,strength rep2", "900,", {"strength": 900}),
        ("strength_1_GPa,strength_2_GPa", "0.9,", {"strength": 900}),
        ("state", "pending", {"state": "pending"}),
        ("state", "Failed", {"state": "failed"}),
        ("State,Ms", "as-cast,5", {"Ms": 5}),
    ],
)
def test_readings_convert_to_campaign_units(header, cells, expected):
    entries = read_content(f"sample,{header}\nA,{cells}")
    assert (summarize_entries(entries), list_issues(entries)) == ([{"sample": "A", **expected}], [])


@pytest.mark.parametrize("header", ["rho (MPa)", "rho (Ω)", "rho (furlongs)"])
def test_incompatible_unit_rejects_table(header):
    with pytest.raises(UnitError, match=r'results.csv: column "rho \('):
        read_content(f"sample,{header}\nA,1.5")


@pytest.mark.parametrize("header", ["R (µΩ·rod)", "R ×10^8 (Ω m)"])
def test_aliased_column_with_unknown_unit_is_rejected(header):
    with pytest.raises(UnitError, match="not a known unit"):
        read_content(f"sample,{header}\nA,1.5", columns={"rho": header})


@pytest.mark.parametrize(
    "header, cell, message",
    [
        ("strength", "800-900", "is a range"),
        ("strength", "900 K", "not a number in MPa"),
        ("strength (MPa),strength unit", "130,ksi", "contradicts MPa in the header"),
        ("state", "broken", "not a state"),
        ("Ms,anneal", "5,>900", "a bound"),
        ("Ms,Ms_sd", "5,-1", "negative"),
    ],
)
def test_invalid_cell_rejects_row(header, cell, message):
    assert message in list_issues(read_content(f"sample,{header}\nA,{cell}"))[0]


@pytest.mark.parametrize(
    "text",
    [
        "sample,temperature,rho\nA,25,1.5\nA,100,1.6",
        "sample,T (K),resistivity (µΩ·cm)\nA,298.15,150\nA,373.15,160",
        "sample,rho @ 25 °C,rho @ 100 °C\nA,1.5,1.6",
        "sample,rho (µΩ·cm) at 298.15 K,rho@373.15K (nΩm)\nA,150,1600",
        "sample,25 °C,100 °C\nA,1.5,1.6",
        "sample,rho_25,rho_100\nA,1.5,1.6",
        "sample,property,value\nA,rho @ 25 °C,1.5\nA,rho @ 100 °C,1.6",
        "sample,rho_25C,rho_100C\nA,1.5,1.6",
        "sample,rho (25 °C),rho (100 °C)\nA,1.5,1.6",
        "sample,resistivity @ 25 °C,resistivity @ 100 °C\nA,1.5,1.6",
        "sample,rho (µΩ·cm),\n,25 °C,100 °C\nA,150,160",
        "sample,property,temperature,value,unit\nA,rho,25,150,uOhm cm\nA,RHO,100,1.6e-6,Ohm*m",
    ],
)
def test_equivalent_curve_layouts(text):
    entries = read_content(text)
    assert (summarize_entries(entries), list_issues(entries)) == (CURVE, [])


def test_intercept_at_low_end_stays_intercept():
    assert (
        summarize_entries(read_content("sample,temperature,resistivity\nA,23,1.5"))[0]["resistivity"] == 1.5
    )


def test_mean_beside_replicates_is_not_a_reading():
    entries = read_content("sample,strength 1,strength 2,strength 3,strength mean\nA,900,910,,905")
    assert [row["strength"] for row in summarize_entries(entries)] == [900, 910]
    assert list(entries.rows.row) == [2, 2]


def test_blank_unit_among_other_units_is_rejected():
    assert (
        "other rows have K"
        in list_issues(read_content("sample,property,value,unit\nA,Ms,373,K\nB,Ms,380,"))[0]
    )


def test_run_sheet_outputs_are_not_notes():
    assert read_content("sample,Ms,Al (g),Mn (g),chance,why,flag\nA,5,1.2,0.1,0.5,new,").noted_columns == ()
    assert read_content("sample,Ms,flag,round\nA,5,x,2").noted_columns == ("flag", "round")


def test_long_table_flags_failures_and_notes_other_properties():
    text = "sample,T (K),property,value,unit\nA,,Ms,5,\nA,,cracked,yes,\nB,300,density,4.4,g/cc"
    entries = read_content(text, 'failed_when = "Cracked == 1"\n' + CAMPAIGN)
    assert list(entries.rows.state) == [None, "failed", None]
    assert entries.rows.notes[2] == '{"density": "4.4 g/cc, T (K) 300"}'


@pytest.mark.parametrize("design_at, room", [("", 25), ("design_at = 20", 20), ("design_at = 400", 25)])
@pytest.mark.parametrize(
    "text",
    [
        "sample,T (K),rho\nA,RT,1.5\nA,373.15,1.6",
        "sample,Test temp,rho\nA,room temperature,1.5\nA,100,1.6",
        "sample,rho (RT),rho (100 °C)\nA,1.5,1.6",
        "sample,rho_RT,rho100C\nA,1.5,1.6",
    ],
)
def test_room_temperature_follows_design_value(text, design_at, room):
    campaign = CAMPAIGN.replace("[properties]", f"{design_at}\n[properties]")
    assert summarize_entries(read_content(text, campaign)) == [CURVE[0] | {"temperature": room}, CURVE[1]]


def test_greek_letter_matches_its_name():
    assert summarize_entries(read_content("sample,T (°C),ρ (µΩ·cm)\nA,25,150\nA,100,160")) == CURVE


def test_room_temperature_is_only_a_temperature():
    assert "not a number in MPa" in list_issues(read_content("sample,strength\nA,RT"))[0]
    assert summarize_entries(read_content("sample,strength (RT)\nA,900")) == [
        {"sample": "A", "strength": 900}
    ]


def test_column_in_other_unit_fills_blanks():
    rows = summarize_entries(read_content("sample,strength (GPa),strength (MPa)\nA,0.9,\nB,1.0,1010 (±5)"))
    assert rows == [{"sample": "A", "strength": 900}, {"sample": "B", "strength": 1010, "strength_sd": 5}]


def test_bare_numbers_are_replicates_or_notes():
    assert summarize_entries(read_content("sample,rho1,rho2\nA,1.5,1.6")) == [
        {"sample": "A", "rho": rho} for rho in (1.5, 1.6)
    ]
    assert read_content("sample,Ms,rho 1,rho 5,rho 10\nA,1,2,3,4").noted_columns == (
        "rho 1",
        "rho 5",
        "rho 10",
    )


def test_gerund_header_matches_process_parameter():
    campaign = CAMPAIGN.replace("anneal =", 'age_time = { unit = "h", range = [1, 9] }\nage_temp =')
    (row,) = summarize_entries(
        read_content("sample,Ageing temperature (°C),Aging time (min),Ms\nA,500,90,1", campaign)
    )
    assert (row["age_temp"], row["age_time"]) == (500, 1.5)


def test_long_table_converts_each_row():
    entries = read_content(
        "sample,property,value,sd,unit\nA,Ms,373.15,2,K\nA,strength,1,,h\nA,colour,grey,,\nA,elongation,12,,"
    )
    assert summarize_entries(entries) == [
        {"sample": "A", "Ms": 100, "Ms_sd": 2},
        {"sample": "A"},
        {"sample": "A", "elongation": 12},
    ]
    assert list(entries.rows.notes) == [None, '{"colour": "grey"}', None]
    assert list_issues(entries) == [
        'row 3, column "value": h cannot be converted to MPa: their dimensions differ.'
    ]
    assert "colour" in entries.remarks[0]


@pytest.mark.parametrize(
    "text",
    [
        "sample,Ms,Af\nA,50,40\nB,50,\nC,50,<45",
        "sample,property,value\nA,Ms,50\nB,Ms,50\nA,Af,40\nC,Af,45",
    ],
)
def test_failed_check_rejects_rows_with_its_operands(text):
    entries = read_content(text, 'checks = ["hysteresis > 0"]' + CAMPAIGN)
    assert list(entries.rows["sample"]) == ["B", "C"]
    assert list_issues(entries)[0] == 'row 2: it fails the check "hysteresis > 0" (hysteresis = -10).'


@pytest.mark.parametrize(
    "rule, cells",
    [("Cracked == 1", ("1", "0")), ("Cracked == 1", ("Yes", "no")), ("Cracked == 'badly'", ("Badly", "no"))],
)
def test_failed_when_marks_sample_and_keeps_readings(rule, cells):
    entries = read_content(
        "sample,Ms,cracked\nA,5,{}\nB,6,{}\nC,7,".format(*cells), f'failed_when = "{rule}"' + CAMPAIGN
    )
    assert [(row.get("state"), row["Ms"]) for row in summarize_entries(entries)] == [
        ("failed", 5),
        (None, 6),
        (None, 7),
    ]


def test_exact_case_matches_first():
    campaign = CAMPAIGN + '[columns]\nMs = "tag"\nAf = "Tag"'
    assert summarize_entries(read_content("sample,Tag (K),tag (°C)\nA,373.15,5", campaign)) == [
        {"sample": "A", "Ms": 5, "Af": 100}
    ]


def test_first_nonblank_alias_wins():
    entries = read_content(
        "ID,Alloy Name,Ms\n1,x,5\n2,,6", CAMPAIGN + '[columns]\nsample = ["Alloy Name", "ID"]'
    )
    assert list(entries.rows["sample"]) == ["x", "2"]


def test_column_and_set_options():
    text = "sample,strength,strength,anneal\nA,1,900,\nB,2,800,700"
    entries = read_content(text, columns={"strength": "strength #2"}, fixed={"anneal": 950, "Al": "6"})
    assert [(row["strength"], row["anneal"], row["Ti"]) for row in summarize_entries(entries)] == [
        (900, 950, 94),
        (800, 700, 94),
    ]
    with pytest.raises(DataError, match='Did you mean "strength"'):
        read_content(text, columns={"strenght": "x"})
    with pytest.raises(DataError, match='no column "UTS"'):
        read_content(text, columns={"strength": "UTS"})


def test_misspelled_header_is_reported():
    assert '--column "elongation=Elongaton (%)"' in read_content("sample,Ms,Elongaton (%)\nA,5,12").remarks[0]


def test_exported_notes_round_trip():
    entries = read_content('sample,Ms,notes,lot\nA,5,"{""who"": ""Li""}",7\nB,6,{odd,')
    assert list(map(json.loads, entries.rows.notes)) == [{"who": "Li", "lot": "7"}, {"notes": "{odd"}]


def test_curve_point_without_condition_is_reported():
    assert (
        read_content("sample,rho\nA,1.1")
        .remarks[0]
        .startswith("rho without temperature gives no resistivity")
    )
    assert not read_content("sample,temperature,rho\nA,25,1.1\nB,,").remarks
