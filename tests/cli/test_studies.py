"""The `summary`, `cleaning`, `evaluate`, `explain` and `sweep` commands."""

import json
from xml.etree import ElementTree

import pytest

from designloop.labs import titanium
from tests.analysis.synthetic import CAMPAIGN, create_campaign, generate_results
from tests.benchmarks.public import EXAMPLE_DIRECTORY, open_public_campaign
from tests.support import collapse_whitespace, invoke_command, open_campaign, read_csv_output


@pytest.fixture(scope="module")
def factorial_campaign(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("factorial")
    campaign = open_campaign(
        workspace, (EXAMPLE_DIRECTORY / "ti_heater.toml").read_text(encoding="utf-8"), "ti"
    )
    campaign.ingest(titanium.measure_fitted(titanium.factorial()), source="simulated factorial")
    return campaign


@pytest.fixture(scope="module")
def niti_campaign(data_directory, tmp_path_factory):
    return open_public_campaign(tmp_path_factory.mktemp("niti"), "niti")


@pytest.fixture(scope="module")
def small_campaign(tmp_path_factory):
    text = CAMPAIGN.replace('"air"', '"$\\\\bad$ [red]"').replace("$/kg", "$/kg per $")
    table = generate_results(20).replace("air", "$\\bad$ [red]")
    return create_campaign(tmp_path_factory.mktemp("small"), table, text)


def invoke_on_campaign(campaign, command_name, *arguments, status=0):
    return invoke_command(
        campaign.workspace.directory, command_name, campaign.name, *arguments, status=status
    )


def read_output_table(campaign, command_name, *arguments):
    return read_csv_output(campaign.workspace.directory, command_name, campaign.name, *arguments)


def read_svg(path):
    """Return the source of a well-formed SVG file. Matplotlib writes each label in a comment."""
    ElementTree.parse(path)
    return path.read_text(encoding="utf-8")


def test_explain_reproduces_the_titanium_study_ranking(factorial_campaign):
    ranking = read_output_table(factorial_campaign, "explain")
    assert set(ranking["input"]) == {"Al", "Zr", "Mo", "V", "Sn", "Nb"}
    shared = ranking[ranking["shared"]].groupby(["property", "effect"])["input"].agg(list)
    assert shared["resistivity", "raises"][:2] == ["Al", "Zr"]
    assert shared["tcr", "lowers"] == ["Al", "Zr", "V"]


@pytest.mark.parametrize(("element", "low", "high"), [("Al", 1.5, 2), ("Zr", 2.5, 3)])
def test_sweep_reproduces_the_titanium_study_crossings(factorial_campaign, element, low, high):
    crossing = factorial_campaign.vary(element).crossings.iloc[0]
    assert low < crossing["at"] < high
    assert f"cross at {element} {crossing['at']:.3g} wt%" in collapse_whitespace(
        invoke_on_campaign(factorial_campaign, "sweep", element).output
    )


def test_plot_of_simulated_data_is_labelled(factorial_campaign, small_campaign, tmp_path):
    for campaign in (factorial_campaign, small_campaign):
        invoke_on_campaign(campaign, "summary", "--plot", tmp_path / f"{campaign.name}.svg")
        assert ("Simulated" in read_svg(tmp_path / f"{campaign.name}.svg")) == (
            campaign is factorial_campaign
        )


def test_cleaning_and_split_reproduce_the_shape_memory_counts(niti_campaign, data_directory):
    counts = read_output_table(niti_campaign, "cleaning", data_directory / "niti" / "raw_data.csv")
    assert list(counts["left"][:2]) == [4900, 2180]
    assert list(counts.iloc[-1][["left", "compositions"]]) == [1811, 209]
    scores = read_output_table(niti_campaign, "evaluate", "--clean", "--split", "study", "--models", "ridge")
    assert dict(scores.groupby("held_out")["tests"].max()) == {"test rows": 338, "unseen compositions": 122}
    assert (scores["in_order"].dropna() == 1).all()


def test_jarvis_features_have_readable_names(small_campaign):
    names = set(
        read_output_table(small_campaign, "explain", "--features", "jarvis", "--properties", "cost")["input"]
    )
    assert len([name for name in names if "electronegativity" in name]) > 5
    scores = read_output_table(
        small_campaign, "evaluate", "--features", "jarvis", "--models", "ridge", "--folds", 2
    )
    assert scores.query("property == 'cost'")["r2"].max() > 0.9


@pytest.mark.parametrize(
    ("arguments", "expected_output", "expected_label"),
    [
        (["evaluate", "--models", "ridge,linear"], "(the mean)", "cost: linear"),
        (["explain", "--properties", "strength"], "cooling = water", "share of importance"),
        (["sweep", "Al"], "Absorbing the change: Ti", "crossing at"),
        (["sweep", "cooling"], "$\\bad$ [red]", "[red]"),
        (["sweep", "Al", "Zr", "--points", 5], "across: Zr", "not allowed"),
        (["sweep", "cooling", "Al", "--points", 5], "$\\bad$ [red]", "[red]"),
        (["predict", "Ti-3Al-2Zr-0.1Si"], "nearest measured", "contribution to"),
    ],
)
def test_output_and_plot_keep_user_text_literal(
    small_campaign, tmp_path, arguments, expected_output, expected_label
):
    output = invoke_on_campaign(small_campaign, *arguments, "--plot", tmp_path / "plot.svg").output
    assert expected_output in collapse_whitespace(output)
    assert expected_label in read_svg(tmp_path / "plot.svg")
    assert "Next, " in output


def test_json_goes_to_stdout_and_warnings_to_stderr(tmp_path):
    campaign = create_campaign(
        tmp_path, generate_results(20).assign(cost=generate_results(20, seed=3)["cost"])
    )
    result = invoke_on_campaign(
        campaign, "evaluate", "--models", "ridge", "--tune", "grid", "--scaling", "minmax", "--format", "json"
    )
    assert {row["model"] for row in json.loads(result.stdout)} == {"ridge", "mean"}
    assert "ridge is no better than the mean" in collapse_whitespace(result.stderr)
    assert "scaling=minmax" in result.stderr


def test_plot_requires_overwrite_to_replace_a_file(small_campaign, tmp_path):
    (path := tmp_path / "existing.png").write_bytes(b"existing file")
    invoke_on_campaign(small_campaign, "summary", "--plot", path, status=1)
    assert path.read_bytes() == b"existing file"


@pytest.mark.parametrize("arguments", [["summary"], ["cleaning"], ["evaluate"], ["explain"], ["sweep", "Al"]])
def test_commands_require_results(tmp_path, arguments):
    assert "Ingest some" in collapse_whitespace(
        invoke_on_campaign(open_campaign(tmp_path, CAMPAIGN), *arguments, status=1).output
    )
