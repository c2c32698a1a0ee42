import pytest

from tests.ingest.rows import drop_names
from tests.storage.lab import HEADER, Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(params=["named", "unnamed"])
def build_lines(request):
    """A function from rows to the lines of a table, with or without its sample column."""
    return lambda *rows: drop_names(HEADER, *rows) if request.param == "unnamed" else [HEADER, *rows]
