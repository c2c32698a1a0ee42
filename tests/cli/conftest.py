import pytest

from tests.cli.campaigns import BRONZE, ROWS, compute_hardness
from tests.storage.lab import HEADER, Lab
from tests.support import open_campaign


@pytest.fixture
def empty_campaign(tmp_path):
    return open_campaign(tmp_path, BRONZE)


@pytest.fixture
def measured_campaign(empty_campaign):
    batch = empty_campaign.propose(12)
    empty_campaign.ingest(batch.assign(hardness=compute_hardness(batch)))
    return empty_campaign


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.ingest(HEADER, *ROWS)
    return lab
