"""The wheel contains every required file, and works outside the checkout."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from designloop.campaign.templates import EXAMPLES
from tests.support import build_command

ROOT = Path(__file__).parents[1]
PACKAGED_FILES = {
    "designloop": ("designloop", ["**/*.py", "**/*.html", "py.typed"]),
    "campaigns": ("designloop/examples", [f"{name}.toml" for name in EXAMPLES]),
    "store": ("designloop/sqlfiles", ["*/*.sql"]),
}


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A directory with the unpacked wheel, built from a copy so that the checkout stays clean."""
    if not shutil.which("uv"):
        pytest.skip("uv builds the wheel, and it is not installed")
    directory = tmp_path_factory.mktemp("install")
    for name in PACKAGED_FILES:
        shutil.copytree(
            ROOT / name, directory / "source" / name, ignore=shutil.ignore_patterns("__pycache__", "*.duckdb")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, directory / "source")
    subprocess.run(
        ["uv", "build", "--quiet", "--wheel", "--out-dir", directory], cwd=directory / "source", check=True
    )
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


def test_wheel_contains_every_module_template_example_and_query(site_directory):
    expected_paths = [
        site_directory / target / path.relative_to(ROOT / source)
        for source, (target, patterns) in PACKAGED_FILES.items()
        for pattern in patterns
        for path in (ROOT / source).glob(pattern)
    ]
    assert len(expected_paths) > 50
    assert [path for path in expected_paths if not path.is_file()] == []


def test_installed_wheel_writes_only_in_the_workspace(site_directory, tmp_path):
    home, workspace = tmp_path / "home", tmp_path / "Müller's läb"
    home.mkdir()
    workspace.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    # cp1252 is the default encoding of a Windows pipe, and cannot encode Ω.
    environment |= {
        "PYTHONPATH": str(site_directory),
        "HOME": str(home),
        "TMPDIR": str(home),
        "PYTHONIOENCODING": "cp1252",
    }

    def run_installed_command(*arguments):
        result = subprocess.run(
            build_command(*arguments), cwd=workspace, env=environment, capture_output=True, encoding="utf-8"
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "µΩ·m" in run_installed_command("new", "wire", "--example", "ti_heater")
    run_installed_command("propose", "wire", "--out", "batch.xlsx")
    run_installed_command("report", "wire")
    assert "DL-0004" in (workspace / "wire-report.html").read_text(encoding="utf-8")
    assert list(home.iterdir()) == []
