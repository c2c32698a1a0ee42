"""The `demo` command."""

import math
from pathlib import Path
from typing import Annotated

import typer

from designloop.cli.context import open_campaign, open_workspace, workspace_option
from designloop.cli.options import RoundsOption, SeedOption
from designloop.cli.output import print_message, print_next_step, shorten_path, show_progress
from designloop.display.numbers import format_count, format_percent


def run_demo(
    directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="A new workspace. Default: designloop-demo.")
    ] = None,
    rounds: RoundsOption = 8,
    seed: SeedOption = 0,
) -> None:
    """Run a whole campaign against a simulated lab.

    Example: designloop demo
    """
    from designloop.campaign import demo
    from designloop.display.terminal.plots import plot_lines
    from designloop.display.terminal.status import show_front

    directory = directory or demo.find_unused_directory(workspace_option.get() or open_workspace().directory)
    name = demo.create_demo_campaign(directory).name
    workspace_option.set(shorten_path(directory))
    campaign = open_campaign(name)
    print_message("Seeking a titanium heater wire with both high resistivity and high TCR.", style="bold")
    print_message("The lab is simulated: no number here is a measurement.\n")
    with show_progress("Starting") as progress:
        result = campaign.run(demo.DEMO_LAB, rounds, seed=seed, keep_going=True, progress=progress)
    totals = f"{result.samples} samples in {format_count(result.rounds, 'round')}"
    print_message(f"Proposed, measured and ingested {totals}.\n")
    show_front(campaign.snapshot(), campaign.front(), False)

    scores, random_count = demo.compare_with_random_search(campaign, seed)
    lines = {
        "designloop": (scores["samples"], scores["engine"]),
        "random search": (scores["samples"], scores["random"]),
    }
    plot_lines(lines, "samples", "share of the best front known (simulated, without noise)", "Progress")
    engine_score, random_score = map(format_percent, scores[["engine", "random"]].iloc[-1])
    required = (
        f"over {demo.MAX_RANDOM_SAMPLES:,}" if math.isnan(random_count) else f"about {random_count:,.0f}"
    )
    print_message(
        f"With {result.samples} samples, designloop reached {engine_score} and random search {random_score}. "
        f"Random search needs {required} for the same score.\n"
    )
    # Matplotlib reads MPLCONFIGDIR, which open_campaign sets, on import.
    from designloop.display.report import write_report

    report_path = directory / f"{name}-report.html"
    with show_progress("Writing the report") as progress:
        write_report(campaign, report_path, progress)
    print_message(f"Wrote {shorten_path(report_path)}")
    print_next_step("open the report in a browser, or get another batch", "propose", name)
