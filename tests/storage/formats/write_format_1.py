"""Write `1-complete.duckdb.gz` and the views expected of it. Run with release 0.1, which writes format 1.

The data is made up. Usage: python write_format_1.py OUTPUT_DIRECTORY
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from designloop import Campaign

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Ti"
elements = { Al = [0, 6], V = [0, 5] }
[process.anneal]
unit = "°C"
range = [600, 950]
step = 10
[properties.strength]
unit = "MPa"
goal = "max"
[properties.modulus]
unit = "GPa"
[properties.strain]
unit = "%"
formula = "strength / (modulus * 1000) * 100"
"""
HEADER = "sample,Al,V,anneal,strength (MPa),modulus,operator"
ROWS = [f"S{i},{i % 6},{i % 4},{600 + 20 * i},{700 + 13 * i},{100 + i},Ana" for i in range(12)]
INVALID_ROW = "X,2,1,700,broken,100,Ana"
VIEWS = (
    "alloy",
    "samples",
    "compositions",
    "processing",
    "measurements",
    "predictions",
    "retired_measurements",
    "events",
)


def write_fixture(workspace, output_directory):
    def ingest_lines(name, *lines, **options):
        path = workspace / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        campaign.ingest(path, **options)

    campaign_path = workspace / "campaigns" / "alloy.toml"
    campaign_path.parent.mkdir()
    campaign_path.write_text(CAMPAIGN, encoding="utf-8")
    campaign = Campaign.open("alloy", workspace)
    ingest_lines("results.csv", HEADER, *ROWS, INVALID_ROW, skip_invalid=True)
    ingest_lines("jan/monthly.csv", HEADER, "J1,1.5,1,700,750,104,Ben")
    ingest_lines("feb/monthly.csv", HEADER, "F1,2.5,1,700,770,106,Ben")
    ingest_lines(
        "literature.csv",
        "Al,V,anneal,strength,Al_measured,V_measured",
        "6,4,800,900±10,6.1,3.9",
        "5,5,800,,,",
    )
    campaign.compare(["svr"], folds=2, tune="grid")
    first, second, _ = campaign.propose(3, seed=0)["sample"]
    ingest_lines("round1.csv", "sample,strength,modulus", f"{first},>950,111")
    ingest_lines("round1.csv", "sample,strength,modulus", f"{first},955,111", replace=True)
    campaign.cancel(second, reason="lost")
    campaign.exclude("S3", "modulus", reason="slipped")
    campaign_path.write_text(
        CAMPAIGN.replace('"°C"', '"K"').replace("600, 950", "870, 1230"), encoding="utf-8"
    )
    ingest_lines("undone.csv", "sample,strength", "S1,1")
    campaign.undo()
    ingest_lines("last.csv", "sample,Al,anneal,strength", "L1,3,1073.15,820")

    views = {
        name: json.loads(campaign.sql(f"FROM {name}").to_json(orient="records", date_format="iso"))
        for name in VIEWS
    }
    expected = {
        "campaign": campaign_path.read_text(encoding="utf-8"),
        "tuned": campaign.snapshot().tuned,
        "views": views,
    }
    campaign.workspace.backup(workspace / "backup.duckdb")
    (output_directory / "1-complete.duckdb.gz").write_bytes(
        gzip.compress((workspace / "backup.duckdb").read_bytes())
    )
    (output_directory / "1-complete.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_fixture(Path(directory), Path(sys.argv[1]))
