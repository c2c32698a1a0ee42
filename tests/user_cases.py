"""Inputs on which similar tools fail, shared by the tests and the benchmark.

Each case prepares the campaign `trial` in a directory, and returns the arguments of the command to run.
"""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from designloop.display.run_sheet import write_run_sheet
from designloop.space.space import Space
from tests.support import open_campaign, write_campaign

CASES = {}
METALS = ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Mo", "Nb", "Ni", "Ti", "V", "Zr"]
GOALS = '[properties.strength]\ngoal = "max"\n[properties.ductility]\ngoal = "max"\n'
ANNEAL = '[process.anneal]\nunit = "°C"\nrange = [600, 950]\nstep = 10\n'
PROPOSE = ["propose", "trial", "--format", "csv"]


def register_case(function):
    CASES[function.__name__.removeprefix("prepare_")] = function
    return function


def build_alloy_toml(elements="Al = [0, 6]\nV = [0, 6]", rest=GOALS, top="", keys=""):
    composition = f'[composition]\nbasis = "wt%"\nbalance = "Ti"\n{keys}'
    return f"{top}\n{composition}\n[composition.elements]\n{elements}\n{rest}"


def build_mixture_toml(symbols, rest=GOALS, keys=""):
    elements = "\n".join(f"{symbol} = [0, 100]" for symbol in symbols)
    return f'[composition]\nbasis = "at%"\n{keys}\n[composition.elements]\n{elements}\n{rest}'


def sample_recipes(campaign, count, seed=0):
    space = Space(campaign.spec)
    return (
        space.decode_points(space.sample_points(count, np.random.default_rng(seed)))[0]
        .to_frame()
        .drop_duplicates()
    )


def measure_recipes(recipes):
    """Al raises strength and lowers ductility; the benefit of V to both peaks at 4%."""
    aluminium, vanadium = recipes["Al"], recipes.get("V", 0)
    vanadium_effect = vanadium * np.exp(-vanadium / 4)
    return recipes.assign(
        strength=500 + 60 * aluminium + 40 * vanadium_effect,
        ductility=30 / (1 + aluminium / 5) + vanadium_effect,
    )


def create_measured_campaign(directory, text, count=12, measure=measure_recipes):
    campaign = open_campaign(directory, text)
    campaign.ingest(measure(sample_recipes(campaign, count)))
    return campaign


def prepare_baseline_case(directory):
    create_measured_campaign(
        directory,
        build_alloy_toml(
            "Al = [0, 6]\nV = [0, 6]\nZr = [0, 6]\nMo = [0, 2]\nSn = [0, 3]\nNb = [0, 13]", ANNEAL + GOALS
        ),
        40,
    )
    return PROPOSE


@register_case
def prepare_twelve_elements(directory):
    create_measured_campaign(directory, build_mixture_toml(METALS))
    return [*PROPOSE, "-n", "8"]


@register_case
def prepare_max_elements(directory):
    create_measured_campaign(directory, build_mixture_toml(METALS[:10], keys="max_elements = 3"))
    return [*PROPOSE, "-n", "8"]


@register_case
def prepare_bounded_balance(directory):
    create_measured_campaign(
        directory, build_alloy_toml("Ti = [90, 94]\nAl = [0, 8]\nV = [0, 8]\nMo = [0, 8]")
    )
    return [*PROPOSE, "-n", "8"]


@register_case
def prepare_mixed_steps_with_constraint(directory):
    elements = "Al = { range = [0, 6], step = 0.1 }\nV = { range = [0, 6], step = 0.25 }"
    create_measured_campaign(directory, build_alloy_toml(elements, top='constraints = ["Al + 0.7*V <= 5.3"]'))
    return [*PROPOSE, "-n", "8"]


@register_case
def prepare_six_point_grid(directory):
    open_campaign(directory, build_alloy_toml("Al = [1.5, 2.0]", keys="step = 0.1"))
    return [*PROPOSE, "-n", "10"]


@register_case
def prepare_resaved_workbook(directory):
    campaign = open_campaign(directory, build_alloy_toml(rest=ANNEAL + GOALS))
    write_run_sheet(campaign.spec, campaign.propose(6), Path(directory, "batch.xlsx"), None)
    workbook = openpyxl.load_workbook(Path(directory, "batch.xlsx"))
    for header, *cells in workbook.worksheets[0].columns:
        for number, cell in enumerate(cells, start=1):
            if header.value in ("strength", "ductility"):
                cell.value = 10 * number
    workbook.save(Path(directory, "batch.xlsx"))
    return ["ingest", "trial", str(Path(directory, "batch.xlsx"))]


@register_case
def prepare_many_pending_rounds(directory):
    campaign = open_campaign(directory, build_alloy_toml("Al = [0, 6]\nV = [0, 6]", keys="step = 1"))
    campaign.ingest(measure_recipes(pd.DataFrame({"Al": [2.0000000001, 0, 5, 6], "V": [2, 3, 1.0, 6]})))
    for _ in range(19):
        campaign.propose(2)
    return [*PROPOSE, "-n", "10"]


@register_case
def prepare_infeasible_constraints(directory):
    write_campaign(directory, build_alloy_toml(top='constraints = ["Al + V >= 9", "V > 1", "2*Al <= 5"]'))
    return PROPOSE


@register_case
def prepare_best_sample_outside_limits(directory):
    campaign = open_campaign(
        directory,
        build_alloy_toml(rest='[properties.strength]\ngoal = "max"\n[properties.ductility]\nmin = 5'),
    )
    rows = {
        "sample": ["brittle", "ductile", "weak"],
        "Al": [6, 4, 1],
        "strength": [999, 800, 500],
        "ductility": [1, 6, 20],
    }
    campaign.ingest(pd.DataFrame(rows))
    return ["front", "trial", "--format", "csv"]


@register_case
def prepare_replicates(directory, scatter=40):
    replicate_rows = measure_recipes(pd.DataFrame({"sample": "replicated", "Al": [3] * 3, "V": 3}))
    create_measured_campaign(directory, build_alloy_toml()).ingest(
        replicate_rows.assign(strength=replicate_rows["strength"] + np.array([-1, 0, 1]) * scatter)
    )
    return PROPOSE


@register_case
def prepare_added_inputs(directory):
    create_measured_campaign(directory, build_alloy_toml())
    quench = '[process.quench]\nchoices = ["water", "oil"]\n'
    write_campaign(directory, build_alloy_toml("Al = [0, 6]\nV = [0, 6]\nMo = [0, 3]", quench + GOALS))
    return PROPOSE


@register_case
def prepare_rows_outside_ranges(directory):
    campaign = create_measured_campaign(directory, build_alloy_toml("Al = [0, 5]\nV = [0, 6]"), count=6)
    campaign.ingest(pd.DataFrame({"Al": 8, "V": [1, 3, 5], "strength": [300, 305, 310], "ductility": 3}))
    return PROPOSE


@register_case
def prepare_decimal_point_error(directory):
    campaign = open_campaign(directory, build_alloy_toml("Al = 2.0\nV = [0, 6]"))
    sheet = measure_recipes(campaign.propose(2)[["sample", "Al", "V"]])
    sheet.assign(Al=[2.03, 203]).to_csv(Path(directory, "results.csv"), index=False)
    return ["ingest", "trial", str(Path(directory, "results.csv"))]


@register_case
def prepare_disjoint_properties(directory):
    def measure_alternating_properties(recipes):
        table, is_even_row = measure_recipes(recipes), np.arange(len(recipes)) % 2 == 0
        return table.assign(
            strength=table["strength"].where(is_even_row), ductility=table["ductility"].mask(is_even_row)
        )

    create_measured_campaign(directory, build_alloy_toml(), 16, measure_alternating_properties)
    return PROPOSE


@register_case
def prepare_failure_region(directory):
    def measure_with_failures(recipes):
        table, is_cracked = measure_recipes(recipes).drop(columns="ductility"), recipes["Al"] > 4
        return table.assign(
            strength=table["strength"].mask(is_cracked), state=np.where(is_cracked, "failed", "")
        )

    create_measured_campaign(
        directory,
        build_alloy_toml("Al = [0, 8]\nV = [0, 6]", '[properties.strength]\ngoal = "max"'),
        30,
        measure_with_failures,
    )
    return PROPOSE


@register_case
def prepare_per_batch_parameter(directory):
    def measure_with_peak_at_820(recipes):
        table, retained_fraction = measure_recipes(recipes), 1 - ((recipes["anneal"] - 820) / 300) ** 2
        return table.assign(
            strength=table["strength"] * retained_fraction, ductility=table["ductility"] * retained_fraction
        )

    create_measured_campaign(
        directory, build_alloy_toml(rest=ANNEAL + "per_batch = true\n" + GOALS), 30, measure_with_peak_at_820
    )
    return [*PROPOSE, "-n", "6"]


@register_case
def prepare_many_choices(directory):
    choices = "".join(f"[process.{name}]\nchoices = {[f'{name}{i}' for i in range(14)]}\n" for name in "wxyz")
    create_measured_campaign(directory, build_mixture_toml(METALS[:5], choices + GOALS), 30)
    return PROPOSE


@register_case
def prepare_large_candidate_file(directory):
    campaign = create_measured_campaign(
        directory, build_alloy_toml("Al = [0, 6]\nV = [0, 6]\nMo = [0, 3]", ANNEAL + GOALS), count=5
    )
    sample_recipes(campaign, 50_000, seed=1).to_csv(Path(directory, "candidates.csv"), index=False)
    return [*PROPOSE, "--candidates", str(Path(directory, "candidates.csv"))]


@register_case
def prepare_nine_goals(directory):
    def measure_nine_goals(recipes):
        weights = np.random.default_rng(0).normal(size=(6, 9))
        return recipes.join(
            pd.DataFrame(np.sin(recipes.to_numpy() / 50 @ weights), recipes.index).add_prefix("goal")
        )

    create_measured_campaign(
        directory,
        build_mixture_toml(METALS[:6], "".join(f'[properties.goal{i}]\ngoal = "max"\n' for i in range(9))),
        200,
        measure_nine_goals,
    )
    return PROPOSE


@register_case
def prepare_converged_campaign(directory):
    def measure_with_peak_at_3(recipes):
        return recipes.assign(strength=900 - 10 * (recipes["Al"] - 3) ** 2)

    campaign = open_campaign(
        directory, build_alloy_toml("Al = [0, 6]", '[properties.strength]\ngoal = "max"')
    )
    campaign.ingest(measure_with_peak_at_3(pd.DataFrame({"Al": np.linspace(0, 6, 25)})))
    pd.DataFrame({"Al": [0.1, 5.9, 3.05, 1.1, 2.9]}).to_csv(Path(directory, "candidates.csv"), index=False)
    return [*PROPOSE, "-n", "2", "--candidates", str(Path(directory, "candidates.csv"))]


@register_case
def prepare_constant_results(directory):
    create_measured_campaign(
        directory, build_alloy_toml(), measure=lambda recipes: recipes.assign(strength=700, ductility=10)
    )
    return PROPOSE


@register_case
def prepare_single_result(directory):
    create_measured_campaign(directory, build_alloy_toml(), count=1)
    return PROPOSE


@register_case
def prepare_extreme_outlier(directory):
    campaign = create_measured_campaign(
        directory, build_alloy_toml(rest='[properties.strength]\ngoal = "max"'), count=20
    )
    campaign.ingest(pd.DataFrame({"Al": [5.5], "V": [4.0], "strength": [8.9]}))
    return PROPOSE
