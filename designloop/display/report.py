"""The campaign report: one self-contained HTML file, with the recommendation first."""

import shlex
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from designloop.campaign import Campaign, Progress
from designloop.display import messages
from designloop.display.html_page import Block, create_table_block, render_template
from designloop.display.layouts import format_scored_estimates, layout_tolerance
from designloop.display.recipe_text import describe_goals, describe_recipe
from designloop.display.report_sections import ReportSections
from designloop.display.terminal import wrap_formulas
from designloop.errors import ModelError
from designloop.files import write_atomically

MARK = '<meta name="generator" content="designloop">'
HEADLINE_WIDTH = 64
SECTION_BUILDERS = {
    "The front": ReportSections.build_front,
    "Production windows": ReportSections.build_tolerance,
    "Pending samples": ReportSections.build_pending,
    "Progress by round": ReportSections.build_progress,
    "The model": ReportSections.build_diagnostics,
    "Predicted against measured": ReportSections.build_accuracy,
    "What drives each property": ReportSections.build_importances,
    "Sweeps": ReportSections.build_sweeps,
    "Curves": ReportSections.build_curves,
    "The data": ReportSections.build_data,
    "Provenance": ReportSections.build_provenance,
}


def write_report(campaign: Campaign, path: Path | str, progress: Progress | None = None) -> None:
    """Write the report atomically, replacing any file at `path`."""
    report = ReportSections(campaign)
    spec, status = report.spec, report.status
    sections: dict[str, list[Block]] = {title: [] for title in SECTION_BUILDERS}
    for index, (title, build_section) in enumerate(SECTION_BUILDERS.items()):
        if progress:
            progress(f"Report: {title.lower()}", index / len(SECTION_BUILDERS))
        try:
            sections[title].extend(build_section(report))
        except ModelError as error:
            # Too little data for this section: its message replaces it, once per report.
            if [str(error)] not in sections.values():
                sections[title].append(str(error))
    step = status.next_step
    html = render_template(
        "report.html",
        spec=spec,
        byline=f"{date.today():%d %B %Y} · designloop {version('designloop')}".lstrip("0"),
        simulated=status.simulated,
        goals=describe_goals(spec),
        counts=messages.describe_counts(status),
        outlook=messages.describe_outlook(status) if spec.scored_properties and len(report.front) else "",
        next_step=None if step.arguments[0] == "report" else step.purpose,
        next_command=shlex.join(["designloop", *step.arguments]),
        sections={title: blocks for title, blocks in sections.items() if blocks},
        **_build_headline(report),
    )
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


def is_report(path: Path) -> bool:
    return path.is_file() and MARK.encode() in path.read_bytes()


def _build_headline(report: ReportSections) -> dict[str, Any]:
    """Return the template variables of the recommendation."""
    spec, counts, front = report.spec, report.status.counts, report.front
    if not spec.scored_properties:
        return {"recipe": None, "reason": messages.NO_GOAL_MESSAGE}
    if front.empty:
        return {
            "recipe": None,
            "reason": messages.describe_empty_front(spec, counts["measured"], counts["usable"]),
        }
    recommended, values = front[front["best_compromise"]], []
    for name, estimate in format_scored_estimates(spec, recommended).items():
        value, _, interval = estimate.partition(" ")
        values.append((name, value, spec.properties[name].unit, interval.strip("()")))
    tolerance = report.tolerance
    has_window = tolerance is not None and not tolerance.attrs["violated"]
    return {
        "recipe": wrap_formulas(describe_recipe(spec, recommended), HEADLINE_WIDTH)
        or report.recommended_sample,
        "values": values,
        "reason": messages.describe_recommendation(spec, front),
        "window_note": "" if tolerance is None else messages.describe_tolerance(spec, tolerance),
        "window": create_table_block(layout_tolerance(spec, tolerance)) if has_window else None,
    }
