"""A campaign for each public data file, with the file ingested."""

from pathlib import Path

from tests.benchmarks.common import get_data_directory
from tests.support import open_campaign

EXAMPLE_DIRECTORY, BENCHMARK_DIRECTORY = (
    Path(__file__).parents[2] / "campaigns",
    Path(__file__).parent / "campaigns",
)
FILES = {
    "niti": (EXAMPLE_DIRECTORY, "niti/raw_data.csv"),
    "copper": (EXAMPLE_DIRECTORY, "copper/Cu_alloys_database.csv"),
    "birdshot": (BENCHMARK_DIRECTORY, "birdshot/HTMDEC_MasterTable_Iterations_v4.xlsx"),
    "mpea": (BENCHMARK_DIRECTORY, "mpea/MPEA_dataset.csv"),
    "finemet": (BENCHMARK_DIRECTORY, "finemet/database_curated.csv"),
}


def open_public_campaign(workspace, name):
    directory, file = FILES[name]
    campaign = open_campaign(workspace, (directory / f"{name}.toml").read_text(encoding="utf-8"), name)
    campaign.ingest(get_data_directory() / file, skip_invalid=True)
    return campaign
