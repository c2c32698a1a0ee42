"""Ingesting 100,000 rows, beside a plain script that reads them with pandas and inserts them into DuckDB."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.common import run_timed
from tests.support import build_command, write_campaign

ROW_COUNT = 100_000
ELEMENTS = {"Al": 5, "Zr": 6, "Mo": 2, "V": 3, "Sn": 2, "Nb": 13}
RANGES = ", ".join(f"{element} = [0, {high}]" for element, high in ELEMENTS.items())
CAMPAIGN = f"""
composition = {{ basis = "wt%", balance = "Ti", elements = {{ {RANGES} }} }}
process.anneal = {{ unit = "°C", range = [600, 950] }}
process.cooling.choices = ["water", "air"]
properties.resistivity = {{ unit = "µΩ·m", goal = "max" }}
properties.tcr = {{ unit = "ppm/K", goal = "max" }}
"""
PLAIN_SCRIPT = """
import duckdb, pandas
cells = pandas.read_csv("results.csv")
duckdb.connect("plain.duckdb").execute("CREATE TABLE results AS FROM cells").close()
"""


def simulate_results(row_count, is_named):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {element: rng.uniform(0, high, row_count).round(2) for element, high in ELEMENTS.items()}
    )
    table = table.assign(
        anneal=rng.integers(600, 950, row_count),
        cooling=rng.choice(["water", "air"], row_count),
        resistivity=rng.uniform(0.8, 1.6, row_count).round(4),
        tcr=rng.uniform(300, 1500, row_count).round(1),
        operator=rng.choice(["day shift", "night shift"], row_count),
    )
    return table.assign(sample=[f"T{row}" for row in range(row_count)]) if is_named else table


def time_ingests(row_count, is_named):
    """Return the seconds and MB of the plain script, a first ingest, and a sorted and renamed copy."""
    with tempfile.TemporaryDirectory() as directory:
        write_campaign(directory, CAMPAIGN)
        table = simulate_results(row_count, is_named)
        table.to_csv(Path(directory, "results.csv"), index=False)
        table.sort_values("tcr").to_csv(Path(directory, "sorted.csv"), index=False)
        plain = run_timed([sys.executable, "-c", PLAIN_SCRIPT], directory)
        return plain, *(
            run_timed(build_command("ingest", "trial", f), directory) for f in ("results.csv", "sorted.csv")
        )


def main() -> None:
    for is_named in (True, False):
        plain, first, again = time_ingests(ROW_COUNT, is_named)
        tenth = time_ingests(ROW_COUNT // 10, is_named)[1]
        print(f"{ROW_COUNT:,} {'named' if is_named else 'unnamed'} rows; plain script {plain[0]:.2f} s")
        for label, (seconds, memory) in (("ingest", first), ("again, sorted and renamed", again)):
            print(f"  {label}: {seconds:.2f} s, {seconds / plain[0]:.1f} times, {memory:.0f} MB")
        print(f"  ten times the rows: {first[0] / tenth[0]:.1f} times the time")


if __name__ == "__main__":
    main()
