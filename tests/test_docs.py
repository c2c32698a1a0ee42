"""The manual's examples run and print what it says, and its references are complete."""

import inspect
import re
import shlex
from functools import cache

import pandas as pd
import pytest
import typer

from designloop import Campaign
from designloop.cli import app
from designloop.labs import resistor, titanium
from tests.display.test_report import ParsedReport
from tests.manual import CODE_BLOCK, ROOT, execute_page, parse_commands, read_page
from tests.support import invoke_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
INTERVAL = r"[\d.]+ \([\d.]+ to [\d.]+\)"


def list_plots(directory):
    return {path.stem for path in directory.glob("*.png") if path.read_bytes().startswith(b"\x89PNG")}


def test_readme_produces_a_first_batch(tmp_path):
    outputs = execute_page("README.md", tmp_path)
    samples = Campaign.open("wire", tmp_path).pending()["sample"].tolist()
    assert len(samples) == 6
    assert all(sample in outputs["propose"] and sample in outputs["status"] for sample in samples)


def test_tutorial_produces_a_second_round_and_its_corrections_work(tmp_path):
    outputs = execute_page("docs/tutorial.md", tmp_path)
    campaign = Campaign.open("bronze", tmp_path)
    expected_counts = {"measured": 13, "failed": 1, "pending": 4, "rounds": 2}
    assert expected_counts.items() <= campaign.status().counts.items()
    # A1 is the most conductive sample, but is below the hardness limit.
    assert "A4" in outputs["front"] and "A1" not in outputs["front"]
    assert re.search(rf"Hardness\s+{INTERVAL}", outputs["predict"])
    assert re.search(r"A4\s+Cu-4Ni-1Si\s+262", outputs["sql"])
    assert "Cu-Ni-Si connector strip" in (tmp_path / "bronze-report.html").read_text(encoding="utf-8")

    section = read_page("docs/tutorial.md").partition("## Corrections")[2]
    commands = {text.split()[0]: shlex.split(text) for text in re.findall(r"`designloop (.*?)`", section)}
    expected_outputs = {
        "ingest": "Nothing new in round-1.csv",
        "exclude": "Excluded 1 reading of DL-0002",
        "cancel": "Cancelled DL-0005",
        "undo": "cancelled DL-0005",
        "log": "[undone] cancelled DL-0005",
    }
    assert commands.keys() == expected_outputs.keys()
    for name, expected in expected_outputs.items():
        assert expected in invoke_command(tmp_path, *commands[name], env={"COLUMNS": "200"}).output


def test_resistor_tutorial_confirms_an_alloy_within_the_specification(tmp_path):
    @cache
    def get_recommended_sample():
        return Campaign.open("wire", tmp_path).front().query("best_compromise")["sample"].item()

    namespace = {}
    outputs = execute_page(
        "docs/resistor-tutorial.md",
        tmp_path,
        namespace=namespace,
        variables={"$BEST": get_recommended_sample},
    )
    campaign, sample = namespace["wire"], get_recommended_sample()
    repeats = campaign.sql("select * from wire where round = 5 or sample = $sample", {"sample": sample})
    assert repeats["heat"].nunique() == 4 and repeats["formula"].nunique() == 1
    for properties in (repeats, resistor.true_properties(repeats)):
        assert properties["tcr_box"].mean() < 10 and properties["resistivity"].mean() > 125
    window = campaign.tolerance(sample)
    assert window["nominal"].between(window["low"], window["high"]).all() and window.attrs["yield"] > 0.8
    assert "12 pending samples answered" in outputs["ingest"]
    assert "Expected improvement from 12 more samples: resistivity" in outputs["status"]
    assert list_plots(tmp_path) == {"window"}
    report = ParsedReport(tmp_path / "wire-report.html")
    assert f"Sample {namespace['best']} is the best" in report.text and "Production windows" in report.images
    assert "change in R from 25 °C (ppm)" in report.images["Curves"][0]
    assert "temperature" not in report.images["What drives each property"][0]


def test_python_reference_runs_and_names_every_method(tmp_path):
    output = execute_page("docs/python.md", tmp_path)["python"]
    campaign = Campaign.open("wire", tmp_path)
    assert campaign.status().counts["measured"] == 12
    assert all(formula in output for formula in campaign.front()["formula"])
    assert "203" in output.rpartition("Rejected:")[2]
    assert (
        pd.read_excel(tmp_path / "batch.xlsx", engine="openpyxl")["sample"].tolist()
        == campaign.pending()["sample"].tolist()
    )
    public_names = [name for name, _ in inspect.getmembers(Campaign) if not name.startswith("_")]
    assert [
        name for name in public_names if not re.search(rf"[`.]{name}\b", read_page("docs/python.md"))
    ] == []


@pytest.mark.parametrize(
    ("page", "expected_patterns"),
    [
        ("sql", {"sql": r"Ti-\d"}),
        ("store", {"ingest": "Nothing new in results"}),
        ("unattended", {"run": r"The lab \(simulated\) answered for 8 samples in 2 rounds"}),
    ],
)
def test_reference_page_examples_run(tmp_path, page, expected_patterns):
    heater = Campaign.new("ti_heater", tmp_path, example="ti_heater")
    results = titanium.measure_fitted(heater.propose(8).head(6))
    for file_name in ("results.xlsx", "results_v2.xlsx"):
        results.to_excel(tmp_path / file_name, index=False)
    heater.ingest(tmp_path / "results.xlsx")
    outputs = execute_page(f"docs/{page}.md", tmp_path)
    for name, pattern in expected_patterns.items():
        assert re.search(pattern, outputs[name]), outputs[name]


def test_campaign_file_example_is_valid(tmp_path):
    execute_page("docs/campaign-file.md", tmp_path)
    assert len(Campaign.open("trial", tmp_path).pending()) == 2


def test_simulated_lab_examples_return_the_documented_tables(tmp_path):
    namespace = {}
    execute_page("docs/simulated-lab.md", tmp_path, namespace=namespace)
    assert len(namespace["recipes"]) == len(namespace["truth"]) == 729
    assert {"resistivity", "alpha", "beta", "tcr_box"} <= set(namespace["noiseless"])


def test_accuracy_page_runs_on_part_of_the_copper_file(tmp_path, data_directory):
    rows = (data_directory / "copper" / "Cu_alloys_database.csv").read_bytes().splitlines(keepends=True)
    (tmp_path / "part.csv").write_bytes(b"".join(rows[::100]))
    Campaign.new("copper", tmp_path, example="copper").ingest(tmp_path / "part.csv", skip_invalid=True)
    heater = Campaign.new("ti_heater", tmp_path, example="ti_heater")
    heater.ingest(titanium.measure_fitted(heater.propose(6)))
    outputs = execute_page("docs/accuracy.md", tmp_path, {"evaluate": ["--folds", 2]})
    assert "(the mean)" in outputs["evaluate"]
    assert re.search(INTERVAL, outputs["predict"])
    assert list_plots(tmp_path) == {"parity", "contributions"}


def test_titanium_study_runs_on_part_of_its_factorial(tmp_path, monkeypatch):
    recipes = titanium.factorial().sample(16, random_state=0)
    monkeypatch.setattr(titanium, "factorial", lambda: recipes)
    options = ["--folds", 2, "--properties", "tcr", "--setting", "members=1"]
    outputs = execute_page("docs/titanium-study.md", tmp_path, {"evaluate": options})
    assert re.search(r"tcr \(ppm/K\)\s+16\b", outputs["summary"])
    assert re.search(r"Al\s.*raises", outputs["explain"])
    assert "cross at Al" in outputs["sweep"]
    assert list_plots(tmp_path) == {"histograms", "parity", "drivers", "al", "map"}


def test_shape_memory_study_runs_on_part_of_its_file(tmp_path, data_directory):
    table = pd.read_csv(data_directory / "niti" / "raw_data.csv", dtype=str, keep_default_na=False)
    table.iloc[::40].to_csv(tmp_path / "raw_data.csv", index=False)
    # The study's 1,000 boosting iterations would take minutes.
    options = ["--models", "catboost", "--setting", "iterations=5"]
    outputs = execute_page("docs/shape-memory-study.md", tmp_path, {"evaluate": options})
    assert "Stored from raw_data.csv" in outputs["ingest"]
    assert re.search(r"catboost\s+[\d.]+", outputs["evaluate"])
    assert list_plots(tmp_path) == {"parity", "shap"}


@pytest.mark.parametrize("name", COMMANDS)
def test_command_reference_lists_every_option(name):
    page = read_page("docs/commands.md")
    section = re.search(rf"^### {name}\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL)[1]
    options = {option for parameter in COMMANDS[name].params for option in parameter.opts if option[0] == "-"}
    documented_options = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", section))
    assert options - {"--format", "--overwrite"} <= documented_options


def test_every_command_in_the_manual_and_help_parses():
    blocks = [text for page in PAGES for _, _, text in CODE_BLOCK.findall(read_page(page))]
    examples = [
        " ".join(command.help.partition("Example: ")[2].split("\n\n")[0].split())
        for command in COMMANDS.values()
    ]
    assert all(examples)
    for arguments in (arguments for text in [*blocks, *examples] for arguments in parse_commands(text)):
        name, *options = arguments[2:] if arguments[0] == "--workspace" else arguments
        if not name.startswith("-"):
            COMMANDS[name].make_context(name, options)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_readme_lists_the_page(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", CODE_BLOCK.sub("", read_page(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(docs/{page.name})" in read_page("README.md")
