import pandas as pd
import pytest

from designloop.errors import DataError
from designloop.parsing.entries import ReadOptions, read_recipes
from designloop.spec import parse_spec
from tests.parsing.helpers import (
    CAMPAIGN,
    NITI_CAMPAIGN,
    TI64,
    list_issues,
    read_content,
    summarize_entries,
)

SPEC = parse_spec(CAMPAIGN, "trial")


@pytest.mark.parametrize(
    "text",
    [
        "Al,V\n6,4",
        "Ti,Al,V\n,6,4",
        "Ti,Al,V\nBal.,6,4",
        "Ti,Al,V\n>89,6,4",
        "Ti,Al,V\n0.9,0.06,0.04",
        "Ti,Al,V\n90.36,6.024,4.016",
        "Al (mass fraction),V (mass fraction)\n0.06,0.04",
        "Al,V (ppm)\n6,40000",
        "Al,V,Fe\n5.5-6.5,40000 ppm,<0.01",
        "formula\nTi-6Al-4V",
        "formula,Al\nTi-6Al-4V,6",
        "Al,V,V unit\n6,40000,ppm",
        ',"Composition, wt%",\nlot,Al,V\nx,6,4',
        "formula,Al,V\nTi-6Al-4V,6,?",
        "Al,V,basis\n10.1954,3.6,at%",
        "Al,V,in\n10.1954,3.6,at.%",
        "Al,V\n10.1954 at%,3.6 at%",
        "Al,V\n10.1954,3.6\nAll compositions in at%",
        "formula,basis\nTi-10.1954Al-3.6V,at%",
        "Composition in wt%; V in ppm\nAl,V\n6,40000",
        "Compositions as mass fractions\nAl,V\n0.06,0.04",
        ',Alloying,"Traces, ppm"\nlot,Al,V\nx,6,40000',
        "Al,V\nwt%,ppm\n6,40000",
        ",wt%,ppm\nlot,Al,V\nx,6,40000",
        ",Nominal,,Charge (g),\nlot,Al,V,Al,V\nx,6,4,1.2,0.8",
        "Alloy,Al,V\nTi-1Al,6,4",
        "Al (wt%),V (wt%),Al (at%),V (at%),Al (g)\n6,4,1,1,1.2",
        "Al,V,Al (at%),V (at%)\n6,4,1,1",
        "No,Al,V,Tc,n,Ra\n1,6,4,9.2,3,0.8",
        "Al,V,As\n6,4,20",
        "N,Al,V,H\n3,6,4,3.5",
        "Ti,Al,V,Y,Fe\n90,6,4,850,12",
        "Ti (at%),Al (at%),V (at%)\n86.2046,10.1954,3.6",
        "Alloys in at%\nAl,V\n10.1954,3.6",
        "The 5 at% series\nAl,V\n6,4",
        "formula\nTi86.2046Al10.1954V3.6",
        "Composition (at%)\nTi-10.1954Al-3.6V",
    ],
)
def test_equivalent_composition_notations(text):
    entries = read_content(text)
    assert (summarize_entries(entries), list_issues(entries)) == ([pytest.approx(TI64, abs=1e-3)], [])


@pytest.mark.parametrize(
    "text, alloy",
    [
        ("Ni,Pt,Ti\n30,20,50", {"Ni": 30, "Ti": 50, "Pt": 20}),
        ("formula\nNi30Pt20Ti50", {"Ni": 30, "Ti": 50, "Pt": 20}),
        ("Ni,Ti,Tc\n50,48,2", {"Ni": 50, "Ti": 48, "Tc": 2}),
        ("Ni,Ti,Tc\n50,50,0.3", {"Ni": 50, "Ti": 50}),
        ("Ni,Ti,Zr\n1,1,bal", {"Ni": 1, "Ti": 1, "Zr": 98}),
        ("Ni,Ti,As\n50,50,0.2", {"Ni": 50, "Ti": 50, "As": 0.2}),
    ],
)
def test_undeclared_symbol_is_element_if_rows_sum_to_100(text, alloy):
    entries = read_content(text, NITI_CAMPAIGN)
    assert summarize_entries(entries) == [pytest.approx(alloy)]
    assert "As" not in entries.recipes.elements


def test_undeclared_element_reduces_balance():
    entries = read_content("Al,strength,Fe\n6,900,0.2\n3,800,1\n3,800,150")
    assert [row["Ti"] for row in summarize_entries(entries)] == [93.8, 96]
    assert [problem.row for problem in entries.problems] == [4]


def test_unconfirmed_element_is_reported():
    entries = read_content("Al,Ta,N,strength\n6,5,0.02,900")
    assert summarize_entries(entries) == [{"Ti": 88.98, "Al": 6, "Ta": 5, "N": 0.02, "strength": 900}]
    assert entries.remarks[0].startswith('"Ta" is read as an element')


def test_impurity_column_extends_formula():
    assert summarize_entries(read_content("formula,O (ppm)\nTi-6Al-4V,1500")) == [
        TI64 | {"Ti": 89.85, "O": 0.15}
    ]
    (alloy,) = summarize_entries(read_content("formula,O (wppm)\nNiTi,300", NITI_CAMPAIGN))
    assert alloy == pytest.approx({"Ni": 49.95, "Ti": 49.95, "O": 0.1}, abs=0.001)


def test_trace_is_zero():
    assert summarize_entries(read_content("Al,V,Fe\n6,trace,0.2\n6,4,tr.")) == [
        {"Ti": 93.8, "Al": 6, "Fe": 0.2},
        TI64,
    ]


@pytest.mark.parametrize("header", ["w_V", "wtV", "c(V)"])
def test_unrecognised_element_header_is_rejected(header):
    with pytest.raises(DataError, match="the amount of V"):
        read_content(f"Al,{header}\n6,4")


def test_standard_designation_is_not_read_as_atomic_ratio():
    aluminium = '[composition]\nbasis = "wt%"\nbalance = "Al"\nelements.Mg = [0, 5]\n[properties.YS]'
    entries = read_content("formula\nAlMg3\nAlCu4Mg1\nAl-3Mg", aluminium)
    assert summarize_entries(entries) == [{"Al": 97, "Mg": 3}]
    assert ["trade name" in message for message in list_issues(entries)] == [True, True]


def test_fractions_apply_to_rows_with_blank_balance():
    assert summarize_entries(read_content("Ti,Al,V\n0.95,0.05,\n,0.06,0.04"))[1] == TI64


def test_small_percentages_stay_percent():
    assert summarize_entries(read_content("Al,V\n0.6,0.4")) == [{"Ti": 99, "Al": 0.6, "V": 0.4}]


@pytest.mark.parametrize(
    "text, message",
    [
        ("Ti,Al,V\n89,6,4", "sum to 99%"),
        (
            "Ti,Al,V\n93.97,203,4",
            'column "Al": 203 makes the composition sum 300.97%; expected 100%. Was it 2.03?',
        ),
        ("Al,V\n-1,4", "negative"),
        ("Al,V\n>1,4", "lower bound"),
        ("Al,V\n#REF!,4", "not a number"),
        ("Al,V\n6 at%,4", "not an amount in wt%"),
        ("Ti,Al\nbal,bal", "more than one"),
        ("Al,V\n?,4", 'column "Al": "?" leaves the amount unknown'),
        ("Al,V\n#N/A,4", "unknown"),
        ("Al,V\nNaN,4", "unknown"),
        ("O (ppm),strength\n1200,900", "gives only O"),
        ("formula,Al\nTi-6Al-4V,0.5", "has 6 Al, but its column has 0.5"),
        ("formula,Al,V,O\nTi-0.3Al-0.2Mo,0.4,,0.1", "has 0.3 Al"),
        ("Al (wt%),V (wt%),basis\n6,4,at%", "contradicts"),
        ("formula\nTi64", "trade name"),
        ("Al,strength\n,900", "no sample and gives no recipe"),
    ],
)
def test_invalid_composition_rejects_row(text, message):
    entries = read_content(text)
    assert len(entries.rows) == 0
    assert message in list_issues(entries)[0]


@pytest.mark.parametrize(
    "text, message",
    [
        ("Al,V\n0.06,0.04", "fractions or percent"),
        ("Al (wt%),V (at%)\n6,4", "one basis"),
        ("Al as charged (%),V\n6,4", "the amount of Al"),
        ("Al min,Al max,V\n5,7,4", "the amount of Al"),
        (
            "Alloys in at%\nAl (wt%),V (wt%)\n6,4",
            "wt% according to the header, but at% according to the title",
        ),
        ("Al (wt%),V\nat%,at%\n6,4", "units row"),
        ("Impurities in ppm\nAl,V,Fe\n6,4,30", "not for which elements"),
        ("Al,Al,V\n6,5,4", "they differ"),
    ],
)
def test_ambiguous_element_columns_reject_table(text, message):
    with pytest.raises(DataError, match=message):
        read_content(text)


def test_blanks_give_no_recipe_and_zeros_give_pure_metal():
    entries = read_content("sample,Al,V,strength\nA,,,900\nB,0,0,400")
    assert list(entries.rows.has_recipe) == [False, True]
    assert summarize_entries(entries)[1]["Ti"] == 100


@pytest.mark.parametrize(
    "text",
    ["Al,V,Al_measured\n6,4,5.8", "Nominal,,EDS\nAl,V,Al\n6,4,5.8", "Al,V,Al (measured wt%)\n6,4,5.8"],
)
def test_analysis_is_separate_from_nominal(text):
    entries = read_content(text)
    assert summarize_entries(entries) == [TI64]
    assert entries.measured.amounts.tolist() == [[90.2, 5.8, 4]]


def test_partial_analysis_without_balance_rescales_other_elements():
    entries = read_content("Ni,Ti,Hf,Hf_measured,Ni_measured\n50,30,20,22,\n50,30,20,,5.1", NITI_CAMPAIGN)
    assert entries.measured.amounts.tolist() == [pytest.approx([48.75, 29.25, 22])]
    assert [problem.row for problem in entries.problems] == [3]


def test_recipes_stay_aligned_with_input_rows():
    frame = pd.DataFrame(
        {"lot": ["b", "a"], "Ti": [90.00001, 95], "Al": [6, 5], "V": [4, None]}, index=[7, 3]
    )
    recipe_table = read_recipes(SPEC, frame.assign(strength="soon", temperature=300))
    assert recipe_table.recipes.amounts.tolist() == [[90.00001, 6, 4], [95, 5, 0]]
    assert (recipe_table.extra_columns, list(recipe_table.table.lot)) == (("lot",), ["b", "a"])
    assert recipe_table.conditions["temperature"].tolist() == [300, 300]


def test_single_formula_is_one_recipe():
    recipe_table = read_recipes(SPEC, "Ti-6Al-4V", ReadOptions(fixed={"anneal": "1223.15 K"}))
    assert (recipe_table.recipes.amounts.tolist(), recipe_table.recipes.process["anneal"][0]) == (
        [[90, 6, 4]],
        950,
    )


@pytest.mark.parametrize(
    "source, message",
    [
        ("missing.csv", "cannot be opened"),
        ("Ti-6Qq", "not an element"),
        (pd.DataFrame({"Al": [6, None]}), "row 2"),
    ],
)
def test_invalid_candidate_rejects_all(source, message):
    with pytest.raises(DataError, match=message):
        read_recipes(SPEC, source)
