import pytest
from hypothesis import settings

from tests.benchmarks.common import get_data_directory

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unset_terminal_width(monkeypatch):
    """Pytest's workers inherit COLUMNS, at which messages would be wrapped."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture(scope="session")
def data_directory():
    """The directory of the public data files."""
    directory = get_data_directory()
    if not directory.is_dir():
        pytest.skip("the public data files are absent: set DESIGNLOOP_TEST_DATA to their directory")
    return directory
