"""Commands load only the libraries that they use."""

import subprocess
import sys

import pytest

from designloop import Campaign

MODELLING_PACKAGES = {
    "scipy",
    "sklearn",
    "optuna",
    "matplotlib",
    "catboost",
    "xgboost",
    "shap",
    "jarvis",
    "torch",
}


def list_imported_packages(workspace, *arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "designloop", *arguments],
        cwd=workspace,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    lines = (line for line in result.stderr.splitlines() if line.startswith("import time:"))
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "typer" in packages
    return packages


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("workspace")
    campaign = Campaign.new("wire", directory, example="ti_heater")
    batch = campaign.propose(6)
    campaign.ingest(batch.assign(resistivity=1 + batch["Al"] / 10, tcr=1500 - 100 * batch["Al"]))
    return directory


def test_help_imports_no_numerical_library(tmp_path):
    assert not list_imported_packages(tmp_path, "--help") & {*MODELLING_PACKAGES, "numpy", "pandas", "duckdb"}


@pytest.mark.parametrize("arguments", [["status"], ["front", "wire"], ["sql", "select * from wire"]])
def test_read_only_commands_import_no_modelling_library(workspace, arguments):
    assert not list_imported_packages(workspace, *arguments) & MODELLING_PACKAGES


def test_propose_imports_no_analysis_library(workspace):
    assert not list_imported_packages(workspace, "propose", "wire", "--dry-run") & {
        "matplotlib",
        "shap",
        "jarvis",
        "torch",
    }
