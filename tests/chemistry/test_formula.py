import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.chemistry.formula import format_formulas, parse_formula
from designloop.errors import DataError

TI64 = {"Ti": 90, "Al": 6, "V": 4}


@pytest.mark.parametrize(
    "text, ratios, basis",
    [
        ("Ti-6Al-4V", TI64, "wt%"),
        (" Ti – 6 Al – 4 V ", TI64, "wt%"),
        ("TI-6AL-4V", TI64, "wt%"),
        ("Ti 6Al 4V", TI64, "wt%"),
        ("Ti6Al4V", TI64, "wt%"),
        ("Ti15Mo", {"Ti": 85, "Mo": 15}, "wt%"),
        ("Fe18Cr8Ni (wt%)", {"Fe": 74, "Cr": 18, "Ni": 8}, "wt%"),
        ("Ti3Al", {"Ti": 3, "Al": 1}, "at%"),
        ("Fe73.5Si13.5B9Nb3Cu", {"Fe": 73.5, "Si": 13.5, "B": 9, "Nb": 3, "Cu": 1}, "at%"),
        ("CP-Ti", {"Ti": 1}, "at%"),
        ("Ni50-Ti50", {"Ni": 1, "Ti": 1}, "at%"),
        ("pure Ti", {"Ti": 1}, "at%"),
        ("90Ti-6Al-4V", TI64, "wt%"),
        ("Ti-6wt%Al-4wt%V", TI64, "wt%"),
        ("Ti-6Al-4V (at.%)", TI64, "at%"),
        ("Ni-50.8 at% Ti", {"Ni": 49.2, "Ti": 50.8}, "at%"),
        ("Cu–0,1Ag", {"Cu": 99.9, "Ag": 0.1}, "wt%"),
        ("Ni50.3Ti29.7Hf20", {"Ni": 50.3, "Ti": 29.7, "Hf": 20}, "at%"),
        ("Ni₅₀Ti₅₀", {"Ni": 1, "Ti": 1}, "at%"),
        ("Ni$_{50}$Ti$_{50}$", {"Ni": 1, "Ti": 1}, "at%"),
        ("Ni55Ti45 wt%", {"Ni": 55, "Ti": 45}, "wt%"),
        ("Al0.25CoFeNi", {"Al": 1, "Co": 4, "Fe": 4, "Ni": 4}, "at%"),
        ("Al0.25 Co1 Fe1 Ni1", {"Al": 1, "Co": 4, "Fe": 4, "Ni": 4}, "at%"),
        ("Nd2Fe14B", {"Nd": 2, "Fe": 14, "B": 1}, "at%"),
        ("FebalCr12", {"Fe": 88, "Cr": 12}, "at%"),
        ("Ni0.75Al0.24995B5e-05", {"Ni": 75, "Al": 24.995, "B": 0.005}, "at%"),
        ("Ti-6Al-5e-03B", {"Ti": 93.995, "Al": 6, "B": 0.005}, "wt%"),
        ("Co1/3Cr1/3Ni1/3", {"Co": 1, "Cr": 1, "Ni": 1}, "at%"),
        ("Al½CoNi", {"Al": 1, "Co": 2, "Ni": 2}, "at%"),
        ("TiCN", {"Ti": 1, "C": 1, "N": 1}, "at%"),
        ("Cu", {"Cu": 1}, "at%"),
        ("(TiZr)50Ni50", {"Ti": 25, "Zr": 25, "Ni": 50}, "at%"),
        ("[(Fe0.5Co0.5)0.75B0.25]96Nb4", {"Fe": 36, "Co": 36, "B": 24, "Nb": 4}, "at%"),
        ("Al10(CoFeNi)30", {"Al": 10, "Co": 30, "Fe": 30, "Ni": 30}, "at%"),
        ("CoCr(GaNi)0.4", {"Co": 1, "Cr": 1, "Ga": 0.4, "Ni": 0.4}, "at%"),
        ("(Fe60Mn40)0.999Ce0.1", {"Fe": 59.94, "Mn": 39.96, "Ce": 0.1}, "at%"),
        ("(Fe60Mn40)99C1", {"Fe": 59.4, "Mn": 39.6, "C": 1}, "at%"),
    ],
)
def test_parses_formula_notations(text, ratios, basis):
    total = sum(ratios.values())
    assert parse_formula(text)[:2] == (pytest.approx({s: 100 * r / total for s, r in ratios.items()}), basis)


@pytest.mark.parametrize(
    "text, reason",
    [
        ("Al7Cu2Fe", "Al-7Cu-2Fe by weight, or Al7Cu2Fe1 by atoms"),
        ("Cu30Zn", "Cu-30Zn by weight"),
        ("AlSi10Mg", "trade name"),
        ("Ti-Al6-V4", "trade name"),
        ("Cu-Ag0.1", "trade name"),
        ("Fe Cr18 Ni8", "trade name"),
        ("CuZn37", "trade name"),
        ("Al 6061", "trade name"),
        ("CoCrFeNI", '"NI" may be Ni'),
        ("COCrNi", '"CO" may be Co'),
        ("Ni80/20", "not an element"),
        ("Steel", "not an element"),
        ("SS304", "trade name"),
        ("Cu-Ni-Si", "no amounts"),
        ("Ti-60Al-50V", "110%"),
        ("Ti-6Al-4Al", "twice"),
        ("Ti-6Xx", "not an element"),
        ("Ti-6wt%Al-4at%V", "one basis"),
        ("(TiZr50Ni50", "not closed"),
        ("(" * 50 + "Ti" + ")" * 50, "deep"),
        ("Ti" * 1000, "at most"),
        ("", "no amounts"),
    ],
)
def test_rejects_invalid_or_ambiguous_formula(text, reason):
    with pytest.raises(DataError, match=reason):
        parse_formula(text)


def test_formats_formula_in_customary_notation():
    rows = np.array([[6, 90, 4, 0], [0, 100, 0, 0], [0, 0, 0, 0]], dtype=float)
    assert format_formulas(["Al", "Ti", "V", "Sn"], rows, "wt%") == ["Ti-6Al-4V", "Ti", ""]
    assert format_formulas(["Ni", "Ti", "Hf"], np.array([[50.3, 29.7, 20]]), "at%") == ["Ni50.3Ti29.7Hf20"]


@given(
    st.dictionaries(st.sampled_from(sorted(ATOMIC_MASSES)), st.integers(1, 10**5), min_size=2, max_size=12),
    st.sampled_from(["wt%", "at%"]),
)
def test_formatted_formula_round_trips(parts, basis):
    amounts = np.array([list(parts.values())]) * 100 / sum(parts.values())
    (text,) = format_formulas(list(parts), amounts, basis)
    assert parse_formula(text)[:2] == (
        pytest.approx(dict(zip(parts, amounts[0], strict=True)), abs=1e-5),
        basis,
    )


@given(st.lists(st.sampled_from([*"()[]-. 0159%", "Ti", "Al", "N", "bal", "at%"])).map("".join) | st.text())
def test_arbitrary_text_sums_to_100_or_is_rejected(text):
    try:
        amounts = parse_formula(text).amounts
    except DataError:
        return
    assert sum(amounts.values()) == pytest.approx(100)
    assert min(amounts.values()) > 0
