"""After `ingest` of each public file, the store holds the cells that an independent reader extracts."""

import csv
import re

import numpy as np
import openpyxl
import periodictable
import pytest

from designloop import Campaign, DesignLoopError
from tests.support import open_campaign


def read_csv_rows(path, encoding="utf-8", delimiter=","):
    with path.open(encoding=encoding, newline="") as file:
        return dict(enumerate(csv.DictReader(file, delimiter=delimiter), 2))


def read_sheet_rows(path, header_row):
    rows = list(openpyxl.load_workbook(path, data_only=True, read_only=True).worksheets[0].values)
    headers = [str(cell).strip() for cell in rows[header_row - 1]]
    return {n: dict(zip(headers, row, strict=False)) for n, row in enumerate(rows, 1) if n > header_row}


def extract_numbers(rows, headers):
    """Return the non-blank cells by row and name."""
    cells = {(n, name): row[header] for n, row in rows.items() for name, header in headers.items()}
    return {key: float(cell) for key, cell in cells.items() if cell not in (None, "", "N/A")}


def compute_percentages(rows, headers):
    amounts = extract_numbers(rows, headers)
    totals = {n: sum(amounts.get((n, symbol), 0) for symbol in headers) for n in rows}
    return {(n, symbol): 100 * amount / totals[n] for (n, symbol), amount in amounts.items() if amount}


def query_cells(campaign, name, value, view=None):
    """Return the stored values of the rows that gave readings, by row and name."""
    joined = f"join {view} v using (campaign, sample)" if view else ""
    frame = campaign.sql(f"select distinct source_row, {name}, {value} from measurements m {joined}").dropna()
    return {
        (row, key): cell for row, key, cell in frame.itertuples(index=False) if cell or view != "compositions"
    }


def filter_rows_with_results(rows, headers):
    return {n: rows[n] for n, _ in extract_numbers(rows, headers)}


def assert_cells_equal(actual, expected):
    assert len(expected) > 5
    assert actual == pytest.approx(expected, rel=1e-6)


def test_niti_file_is_stored_exactly(data_directory, tmp_path):
    path, results = (
        data_directory / "niti/raw_data.csv",
        {name: f"SME_{name}" for name in ("Ms", "Mf", "As", "Af")},
    )
    campaign = Campaign.new("niti", tmp_path, example="niti")
    campaign.ingest(path, skip_invalid=True)
    rows = filter_rows_with_results(read_csv_rows(path), results)
    assert len(rows) == 3001
    values = extract_numbers(rows, results)
    for n in list(rows):
        pairs = [
            (values.get((n, low)), values.get((n, high)))
            for low, high in map(str.split, ("Mf Ms", "Ms Af", "Mf As", "As Af"))
        ]
        if any(None not in pair and pair[0] >= pair[1] for pair in pairs):
            del rows[n]
    assert_cells_equal(query_cells(campaign, "property", "value"), extract_numbers(rows, results))
    elements = {header[:-5]: header for header in next(iter(rows.values())) if header.endswith("(at%)")}
    assert_cells_equal(
        query_cells(campaign, "element", "at_pct", "compositions"), compute_percentages(rows, elements)
    )
    process = {
        name: campaign.spec.columns[name][0] for name in ("final_temp", "final_time", "extrusion_temp")
    }
    actual = query_cells(campaign, "parameter", "v.value", "processing")
    assert_cells_equal(
        {key: value for key, value in actual.items() if key[1] in process}, extract_numbers(rows, process)
    )


def test_copper_file_is_stored_exactly(data_directory, tmp_path):
    path = data_directory / "copper/Cu_alloys_database.csv"
    campaign = Campaign.new("copper", tmp_path, example="copper")
    with pytest.raises(DesignLoopError, match="other 1,819 rows"):
        campaign.ingest(path)
    campaign.ingest(path, skip_invalid=True)
    rows = read_csv_rows(path, "cp1252", ";")
    elements = {header: header for header in list(rows[2])[2:29]}
    results = {"hardness": "Hardness (HV)", "conductivity": "Electrical conductivity (%IACS)"}
    rows = {
        n: row
        for n, row in filter_rows_with_results(rows, results).items()
        if sum(float(row[e]) for e in elements) > 99
    }
    assert_cells_equal(query_cells(campaign, "property", "value"), extract_numbers(rows, results))
    assert_cells_equal(
        query_cells(campaign, "element", "wt_pct", "compositions"), compute_percentages(rows, elements)
    )
    process = {"solution_time": "tss (h)", "age_time": "tag (h)"}
    actual = query_cells(campaign, "parameter", "v.value", "processing")
    assert_cells_equal(
        {key: value for key, value in actual.items() if key[1] in process}, extract_numbers(rows, process)
    )


def test_birdshot_file_is_stored_exactly(data_directory, tmp_path):
    (path,) = data_directory.glob("birdshot/*.xlsx")
    campaign = open_campaign(
        tmp_path,
        """
        failed_when = "Cracked == 1"
        composition = { basis = "at%", elements = { Co = [0, 75], Ni = [0, 75] } }
        properties = { YS = { unit = "MPa" }, UTS = { unit = "MPa" }, hardness = { unit = "HV" } }
        [columns]
        sample = "Alloy Name"
        YS = "Yield Strength"
        YS_sd = "SD, YS"
        UTS = "UTS_True"
        hardness_sd = "SD, HV"
        """,
    )
    campaign.ingest(path)
    all_rows = read_sheet_rows(path, 1)
    results = {"YS": "Yield Strength (MPa)", "UTS": "UTS_True (Mpa)", "hardness": "Hardness, HV"}
    rows, symbols = (
        filter_rows_with_results(all_rows, results),
        ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V"],
    )
    assert_cells_equal(query_cells(campaign, "property", "value"), extract_numbers(rows, results))
    sds = extract_numbers(rows, {"YS": "SD, YS", "UTS": "SD, UTS", "hardness": "SD, HV"})
    assert_cells_equal(
        query_cells(campaign, "property", "sd"),
        {p: sds[p] for p in extract_numbers(rows, results) if p in sds},
    )
    assert_cells_equal(
        query_cells(campaign, "element", "at_pct", "compositions"),
        compute_percentages(rows, {s: s for s in symbols}),
    )
    analysed = compute_percentages(rows, {symbol: f"EDS Measured Atomic % {symbol}" for symbol in symbols})
    assert_cells_equal(query_cells(campaign, "element", "measured_at_pct", "compositions"), analysed)
    failed = campaign.sql("select sample from samples where state = 'failed'")["sample"]
    assert set(failed) == {row["Alloy Name"] for row in all_rows.values() if row["Cracked"] == 1} != set()


def test_mpea_file_is_stored_exactly(data_directory, tmp_path):
    path = data_directory / "mpea/MPEA_dataset.csv"
    campaign = open_campaign(
        tmp_path,
        r"""
        composition = { basis = "at%", elements = { Co = [0, 75], Ni = [0, 75] } }
        conditions.temperature = { unit = "K" }
        properties = { YS = { unit = "GPa", goal = "max" }, grain = { unit = "nm" } }
        [columns]
        YS = "PROPERTY: YS"
        grain = 'PROPERTY: grain size ($\mu$m)'
        temperature = "PROPERTY: Test temperature"
        """,
    )
    campaign.ingest(path)
    results = {"YS": "PROPERTY: YS (MPa)", "grain": r"PROPERTY: grain size ($\mu$m)"}
    rows, factors = filter_rows_with_results(read_csv_rows(path), results), {"YS": 1e-3, "grain": 1e3}
    expected = {
        (n, name): value * factors[name] for (n, name), value in extract_numbers(rows, results).items()
    }
    assert_cells_equal(query_cells(campaign, "property", "value"), expected)
    ratios = {n: dict(re.findall(r"([A-Za-z]+)([\d.]+)", row["FORMULA"])) for n, row in rows.items()}
    alloys = {
        p: a
        for n, row in ratios.items()
        for p, a in compute_percentages({n: row}, {s: s for s in row}).items()
    }
    assert_cells_equal(query_cells(campaign, "element", "at_pct", "compositions"), alloys)
    celsius = extract_numbers(rows, {"T": r"PROPERTY: Test temperature ($^\circ$C)"})
    kelvin = query_cells(campaign, "'T'", "(conditions->>'temperature')::double")
    assert_cells_equal(kelvin, {key: value + 273.15 for key, value in celsius.items()})


def test_finemet_file_is_stored_exactly(data_directory, tmp_path):
    path = data_directory / "finemet/database_curated.csv"
    campaign = open_campaign(
        tmp_path,
        """
        composition = { basis = "at%", balance = "Fe", elements = { Si = [0, 20], B = [0, 25] } }
        process.annealing_time = { unit = "h", range = [0.1, 5] }
        properties.coercivity = { unit = "A/m", goal = "min" }
        properties.electrical_resistivity = { unit = "µΩ·cm" }
        """,
    )
    campaign.ingest(path, skip_invalid=True)
    results = {
        "coercivity": "Coercivity (A/m)",
        "electrical_resistivity": "Electrical Resistivity (10^-6*ohm*m)",
    }
    rows = filter_rows_with_results(read_csv_rows(path), results)
    elements = {header: header for header in list(rows[2])[:25]}
    rows = {n: row for n, row in rows.items() if abs(sum(float(row[e]) for e in elements) - 100) <= 0.5}
    expected = {
        (n, p): v * (1 if p == "coercivity" else 100) for (n, p), v in extract_numbers(rows, results).items()
    }
    assert_cells_equal(query_cells(campaign, "property", "value"), expected)
    assert_cells_equal(
        query_cells(campaign, "element", "at_pct", "compositions"), compute_percentages(rows, elements)
    )
    hours = {
        key: value / 3600
        for key, value in extract_numbers(rows, {"annealing_time": "Annealing Time (s)"}).items()
    }
    assert_cells_equal(query_cells(campaign, "parameter", "v.value", "processing"), hours)


def test_subsized_tensile_file_is_stored_exactly(data_directory, tmp_path):
    (path,) = data_directory.glob("subsized-tensile/*.xlsx")
    campaign = open_campaign(
        tmp_path,
        """
        composition = { basis = "wt%", balance = "Fe", elements = { Cr = [0, 20] } }
        properties = { yield_strength = { unit = "MPa", goal = "max" }, total_elongation = { unit = "%" } }
        """,
    )
    campaign.ingest(path, skip_invalid=True)
    results = {"yield_strength": "Yield Strength (MPa)", "total_elongation": "Total Elongation (%)"}
    rows = filter_rows_with_results(read_sheet_rows(path, 2), results)
    elements = {header.split()[0]: header for header in rows[3] if "(wt." in header}
    typed_amounts = {
        "150-400ppm": 0.0275,
        "900-1200ppm": 0.105,
        "900-1400ppm": 0.115,
        "<40 ppm": 0,
        "<0.6": 0,
    }
    for n, row in list(rows.items()):
        row |= {header: typed_amounts.get(row[header], row[header]) for header in elements.values()}
        total = sum(row[header] for header in elements.values() if row[header] not in (None, "bal"))
        if row["Zr (wt.%)"] == "bal":
            row["Zr (wt.%)"] = 100 - total
        elif row["Fe (wt.%)"] is None and total < 100:
            row["Fe (wt.%)"] = 100 - total
        elif abs(total - 100) > 0.5:
            del rows[n]
    assert_cells_equal(query_cells(campaign, "property", "value"), extract_numbers(rows, results))
    assert_cells_equal(
        query_cells(campaign, "element", "wt_pct", "compositions"), compute_percentages(rows, elements)
    )


def test_ultera_file_is_stored_exactly(data_directory, tmp_path):
    (path,) = data_directory.glob("ultera/*.xlsx")
    campaign = open_campaign(
        tmp_path,
        """
        composition = { basis = "at%", elements = { Co = [0, 75], Ni = [0, 75] } }
        conditions.temperature = { unit = "K" }
        properties = { rho = { unit = "µΩ·cm", goal = "max" }, UTS = { unit = "MPa" } }
        columns = { rho = "electrical resistivity" }
        """,
    )
    with pytest.raises(DesignLoopError, match=r"row 295.*W/\(m K\) cannot be converted"):
        campaign.ingest(path)
    campaign.ingest(path, skip_invalid=True)
    conversions = {"electrical resistivity": ("rho", 1e8), "UTS": ("UTS", 1e-6)}
    rows = {
        n: (row, *conversions[row["Name"]])
        for n, row in read_sheet_rows(path, 9).items()
        if row.get("Name") in conversions
    }
    rows = {n: actual for n, actual in rows.items() if actual[0]["Unit [SI]"] != "W/(m K)"}
    for column, header in (("value", "Value [SI]"), ("sd", "Uncertainty [SI]")):
        expected = {(n, name): row[header] * factor for n, (row, name, factor) in rows.items() if row[header]}
        assert_cells_equal(query_cells(campaign, "property", column), expected)
    atoms, weights = (
        query_cells(campaign, "element", column, "compositions") for column in ("at_pct", "wt_pct")
    )
    n = next(n for n, (row, *_) in rows.items() if row["Composition"] == "AlCoFeNiCu2.0")
    mass = sum(periodictable.elements.symbol(symbol).mass for symbol in ("Al", "Co", "Fe", "Ni", "Cu", "Cu"))
    assert (atoms[n, "Cu"], weights[n, "Cu"]) == pytest.approx((100 / 3, 200 * periodictable.Cu.mass / mass))


def test_ppms_file_is_stored_exactly(data_directory, tmp_path):
    (path,) = data_directory.glob("ppms/*.dat")
    options = {"columns": {"rho": "Bridge 2 Resistivity"}, "fixed": {"sample": "Nb150", "formula": "Nb"}}
    text = """
        composition = { basis = "at%", balance = "Nb" }
        conditions.temperature = { unit = "°C" }
        properties.rho = { unit = "Ω" }
    """
    with pytest.raises(DesignLoopError, match="cannot be converted"):
        open_campaign(tmp_path, text.replace("Ω", "µΩ·m"), "wire").ingest(path, **options)
    campaign = open_campaign(tmp_path, text)
    campaign.ingest(path, **options)
    lines = path.read_text().splitlines()
    rows = {n: line.split(",") for n, line in enumerate(lines, 1) if n > lines.index("[Data]") + 2}
    rows = filter_rows_with_results(rows, {"rho": 8})
    assert_cells_equal(query_cells(campaign, "property", "value"), extract_numbers(rows, {"rho": 8}))
    celsius = {key: value - 273.15 for key, value in extract_numbers(rows, {"T": 3}).items()}
    assert_cells_equal(query_cells(campaign, "'T'", "(conditions->>'temperature')::double"), celsius)


def test_ppms_in_ohms_gives_a_tcr_but_no_resistivity(data_directory, tmp_path):
    (path,) = data_directory.glob("ppms/*.dat")
    options = {"columns": {"rho": "Bridge 1 Resistivity"}, "fixed": {"sample": "Nb100", "formula": "Nb"}}
    heater = Campaign.new("heater", tmp_path, example="ti_heater")
    assert "does not span 25 to 300" in heater.ingest(path, **options).files[0].remarks[-1]
    cold, copy = (open_campaign(tmp_path, heater.spec.text.replace("25, 300", "-170, 30"), n) for n in "ab")
    cold.ingest(path, **options)
    assert cold.ingest(path, **options).readings == 0
    copy.ingest(cold.export())
    kelvin, ohms = np.genfromtxt(path, delimiter=",", skip_header=32, usecols=(3, 6)).T
    slope, intercept = np.polyfit(kelvin[kelvin > 103] - 103.15, ohms[kelvin > 103], 1)
    actual = cold.sql("select tcr, resistivity, rho from (from a union all from b)")
    assert list(actual.tcr) == pytest.approx([1e6 * slope / intercept] * 2)
    assert actual[["resistivity", "rho"]].isna().all(axis=None)
