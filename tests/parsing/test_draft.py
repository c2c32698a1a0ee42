import pandas as pd
import pytest

from designloop.errors import BasisRequiredError, DataError
from designloop.parsing.draft import draft_campaign
from designloop.parsing.entries import read_entries
from designloop.spec import parse_spec
from tests.support import run_command

SHEET = """Spring melts
Heat ID;Ti;Al (wt%);V (wt%);Si (wt%);Anneal (°C);Cooling;Test temp (°C);Yield (MPa);SD;Density (g/cm³);Who
H1;bal;6;4;0,1;950;water;20;1050;12;4,43;Li
H2;bal;3;2,5;0,1;800;air;20;720;9;4,48;Li
H3;bal;5,25;0;0,1;700;Air;400;510;15;4,41;Max
"""


def draft_and_read(source, maximize, minimize=(), **options):
    spec = parse_spec(draft_campaign(source, maximize, minimize, **options), "trial")
    return spec, read_entries(spec, source)


def test_draft_describes_table(tmp_path):
    (path := tmp_path / "melts.csv").write_text(SHEET, encoding="cp1252")
    spec, entries = draft_and_read(path, ["yield"], ["Density"])
    ranges = {symbol: (element.low, element.high) for symbol, element in spec.composition.elements.items()}
    assert ranges == {"Ti": (0, 100), "Al": (3, 6), "V": (0, 4), "Si": (0.1, 0.1)}
    assert (spec.basis, spec.composition.balance) == ("wt%", "Ti")
    anneal, cooling = spec.process.values()
    assert (anneal.unit, anneal.low, anneal.high, cooling.choices) == ("°C", 700, 950, ("air", "water"))
    assert spec.conditions["test_temp"].design_at == 20
    assert [(p.name, p.unit, p.goal) for p in spec.goals] == [
        ("Yield", "MPa", "max"),
        ("Density", "g/cm³", "min"),
    ]
    assert (list(entries.rows["sample"]), entries.noted_columns) == (["H1", "H2", "H3"], ("Who",))
    assert list(entries.readings.sd.dropna()) == [12, 9, 15]


def test_missing_goal_lists_numeric_columns(tmp_path):
    (path := tmp_path / "melts.csv").write_text(SHEET, encoding="utf-8")
    with pytest.raises(DataError, match=r'--maximize.*under: "Anneal \(°C\)", .*"Yield \(MPa\)"'):
        draft_campaign(path, [], [])


def test_draft_yields_a_first_batch(tmp_path):
    (tmp_path / "melts.csv").write_text(SHEET, encoding="utf-8")
    run_command(tmp_path, "new", "melts", "--from", "melts.csv", "--maximize", "Yield")
    run_command(tmp_path, "ingest", "melts", "melts.csv")
    header, *batch = run_command(tmp_path, "propose", "melts", "--format", "csv").stdout.splitlines()
    assert len(batch) == 4 and {"Ti", "Al", "Anneal", "Yield"} <= set(header.split(","))


def test_balance_gets_lower_limit_where_elements_substitute():
    sheet = pd.DataFrame(
        {"Ni": [50, 50.3, 50], "Ti": [30, 29.7, 50], "Hf": [20, 20, 0], "Ms": [250, 150, 60]}
    )
    composition = draft_and_read(sheet, ["Ms"], basis="at%")[0].composition
    assert (composition.balance, composition.elements["Ni"].low) == ("Ni", 50)


def test_subscript_formulas_give_elements_and_basis():
    spec, entries = draft_and_read(
        pd.DataFrame({"Material": ["CoCrNi", "AlCoCrNi"], "HV": [200, 500]}), ["HV"]
    )
    assert (spec.basis, set(spec.elements), spec.composition.balance) == (
        "at%",
        {"Al", "Co", "Cr", "Ni"},
        None,
    )
    assert entries.rows.has_recipe.all()


@pytest.mark.parametrize("base", [[None, None, None], [94, 97, None]])
def test_blank_base_metal_is_balance(base):
    spec, entries = draft_and_read(
        pd.DataFrame({"Ti": base, "Al": [6, 3, 8], "HV": [1, 2, 3]}), ["HV"], basis="wt%"
    )
    assert (spec.composition.balance, spec.composition.elements["Al"].high) == ("Ti", 8)
    assert list(entries.recipes.to_frame().Ti) == [94, 97, 92]


def test_alloys_of_other_base_metal_set_no_range():
    frame = pd.DataFrame({"Fe": ["bal", "bal", 0.2], "Cr": [9, 12, 0], "Ti": [0, 0.5, 99.8], "HV": [1, 2, 3]})
    spec, entries = draft_and_read(frame, ["HV"], basis="wt%")
    assert (spec.composition.elements["Ti"].high, len(entries.rows)) == (0.5, 3)


def test_without_composition_leading_columns_are_inputs():
    frame = pd.DataFrame(
        {"Run": [1, 2], "Al": [1, 2], 'Gap "x" (mm)': [0.1, 0.3], "état [%]": [3, 4], "z": [1, 2]}
    )
    spec, entries = draft_and_read(frame, [], ["état"])
    assert (spec.composition, list(spec.process), list(spec.properties)) == (None, ["Al", "gap_x"], ["état"])
    assert list(entries.readings.value) == [3, 4]


@pytest.mark.parametrize(
    "goals, message",
    [([], "--maximize"), (["hardnes"], 'Did you mean "hardness"'), (["who"], "does not hold numbers")],
)
def test_goal_must_be_numeric(goals, message):
    with pytest.raises(DataError, match=message):
        draft_campaign(pd.DataFrame({"anneal": [1, 2], "hardness": [3, 4], "who": ["a", "b"]}), goals, [])


@pytest.mark.parametrize(
    "files, goal, count, basis",
    [
        ("birdshot/*.xlsx", "Yield Strength", 147, "at%"),
        ("copper/*.csv", "hardness", 1819, "wt%"),
        ("finemet/*.csv", "Coercivity", 1293, "at%"),
        ("mpea/*.csv", "PROPERTY: YS", 1545, "at%"),
        ("niti/*.csv", "SME_Ms", 4900, "at%"),
        ("subsized-tensile/*.xlsx", "Yield Strength", 1046, "wt%"),
        ("ultera/*.xlsx", "UTS", 791, "at%"),
    ],
)
def test_public_file_loads_into_its_draft(data_directory, files, goal, count, basis):
    spec, entries = draft_and_read(next(data_directory.glob(files)), [goal], basis=basis)
    assert (len(entries.rows), spec.basis) == (count, basis) and len(spec.elements) >= 8


@pytest.mark.parametrize(
    "alloys", [{"Ti": [74, 70], "Nb": [26, 30]}, {"Alloy": ["Ti-48Al-2Cr", "Ti-45Al-8Nb"]}]
)
def test_unstated_basis_requires_option(alloys):
    frame = pd.DataFrame(alloys | {"HV": [1, 2]})
    with pytest.raises(BasisRequiredError, match="--basis"):
        draft_campaign(frame, ["HV"], [])
    spec, entries = draft_and_read(frame, ["HV"], basis="at%")
    assert (spec.basis, entries.recipes.to_frame().Ti[0]) == ("at%", 74 if "Ti" in alloys else 50)


def test_omitted_base_metal_is_iron_for_steels_and_otherwise_required():
    steel = pd.DataFrame({"C (wt%)": [0.2, 0.4], "Mn (wt%)": [1, 1.2], "HV": [1, 2]})
    assert draft_and_read(steel, ["HV"])[0].composition.balance == "Fe"
    bronze = pd.DataFrame({"Sn (wt%)": [4, 8], "Zn (wt%)": [1, 2], "HV": [1, 2]})
    with pytest.raises(DataError, match="--balance"):
        draft_campaign(bronze, ["HV"], [])
    assert list(draft_and_read(bronze, ["HV"], balance="Cu")[1].recipes.to_frame().Cu) == [95, 90]


def test_step_follows_element_scale():
    frame = pd.DataFrame({"Fe": "bal", "Mn (wt%)": [1, 1.4], "B (ppm)": [6, 40], "HV": [1, 2]})
    elements = draft_and_read(frame, ["HV"])[0].composition.elements
    assert (elements["B"].low, elements["B"].high, elements["B"].step, elements["Mn"].step) == (
        6e-4,
        4e-3,
        1e-4,
        0.01,
    )


def test_only_columns_with_evidence_become_inputs():
    results = [
        "Mf (°C)",
        "Austenite finish temperature (°C)",
        "Reduction of area (%)",
        "Aged hardness",
        "Tx (K)",
    ]
    settings = ["Tempering temperature", "Cold reduction (%)", "Charpy temp (°C)"]
    frame = pd.DataFrame({"Fe": "bal", "Cr (wt%)": [1, 2] * 4, "Cracked": ["yes", "no"] * 4, "J": range(8)})
    frame = frame.assign(**{header: [20, 40] * 4 for header in results + settings})
    text = draft_campaign(frame, ["J"], [])
    spec = parse_spec(text, "trial")
    assert (list(spec.process), list(spec.conditions)) == (
        ["tempering_temperature", "cold_reduction"],
        ["charpy_temp"],
    )
    assert all(f'#   "{header}"' in text for header in results)
    entries = read_entries(parse_spec(text.replace("# failed_when", "failed_when"), "trial"), frame)
    assert list(entries.rows.state[:2]) == ["failed", None]
