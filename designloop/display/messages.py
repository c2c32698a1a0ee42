"""Sentences about a campaign's results, shared by the terminal and the report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from designloop.analysis.status import STATES, CostSummary, Status
from designloop.display.numbers import format_count, format_percent, format_probability, format_rounded
from designloop.display.recipe_text import describe_design_conditions
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.analysis.importance import Drivers

NO_GOAL_MESSAGE = 'No property has a goal or a limit. Add one to the campaign file, such as goal = "max".'


def describe_counts(status: Status) -> str:
    counts = status.counts
    states = {state: f"{counts[state]:,} {state}" for state in STATES if counts[state]}
    if not states:
        return "No samples yet."
    if counts["unmeasured"]:
        states["unmeasured"] = f"{counts['unmeasured']:,} ingested without results"
    rounds = f" after {format_count(counts['rounds'], 'round')}" if counts["rounds"] else ""
    lines = [f"Samples{rounds}: {', '.join(states.values())}."]
    if counts["measured"]:
        front_size = format_count(counts["on_front"], "recipe")
        lines.append(f"Within the ranges and limits: {counts['usable']:,}. On the front: {front_size}.")
    if status.costs:
        lines.append(_describe_costs(status.costs))
    return "\n".join(lines)


def _describe_costs(costs: CostSummary) -> str:
    parts = [f"Cost spent: {format_rounded(costs.spent, 9)}, on {format_count(costs.heat_count, 'heat')}."]
    if costs.pending:
        parts.append(f"Pending: {format_rounded(costs.pending, 9)}.")
    if costs.budget is not None:
        remaining = format_rounded(round(costs.remaining, 9), 9)
        parts.append(f"Budget left: {remaining} of {format_rounded(costs.budget, 9)}.")
    return " ".join(parts)


def describe_outlook(status: Status) -> str:
    """Say whether another round is worthwhile."""
    spec, outlook, counts = status.spec, status.outlook, status.counts
    if not counts["measured"]:
        return ""
    if not spec.scored_properties:
        return NO_GOAL_MESSAGE
    if not counts["usable"]:
        return "No sample is within the ranges and limits yet: the next batches maximise the chance of one."
    if not spec.goals:
        return f"The limits are met by {format_count(counts['usable'], 'sample')}, and there is no goal."
    if not counts["on_front"]:
        return describe_empty_front(spec, counts["measured"], counts["usable"])
    if outlook.gain is None:
        return "The expected gain of another batch is not known for this data."
    beyond = " beyond the pending samples" if len(status.pending) else ""
    as_of = "" if outlook.as_of is None else f" (estimated when round {outlook.as_of} was proposed)"
    metric = "the front's size" if len(spec.goals) > 1 else "the progress so far"
    prefix = "More rounds are unlikely to pay: another" if outlook.converged else "Another"
    return f"{prefix} batch{beyond} is expected to add {_format_gain(outlook.gain)} to {metric}{as_of}."


def _format_gain(gain: float) -> str:
    if gain > 1:
        return "more than 100%"
    return format_percent(gain) if gain >= 0.1 else f"{gain:.1%}" if gain >= 0.001 else "less than 0.1%"


def describe_expected_improvement(status: Status) -> str:
    """Describe `status.expected_improvement`; "" if it was not requested."""
    if status.planned_samples is None:
        return ""
    prefix = f"Expected improvement from {format_count(status.planned_samples, 'more sample')}"
    improvements = [
        f"{goal.name} {format_rounded(status.expected_improvement[goal.name], 2)} {goal.unit}".rstrip()
        + {"max": " higher", "min": " lower"}.get(str(goal.goal), " nearer its target")
        for goal in status.spec.goals
        if pd.notna(status.expected_improvement.get(goal.name))
    ]
    return f"{prefix}: {'; '.join(improvements) or 'unknown without a model and a sample within the limits'}."


def describe_empty_front(spec: Spec, measured_count: int, eligible_count: int) -> str:
    if not measured_count:
        return "There is no front yet: no sample has been made and measured."
    if not eligible_count:
        return "There is no front yet: no measured recipe is within the campaign's ranges and limits."
    suffix = f" at {conditions}" if (conditions := describe_design_conditions(spec)) else ""
    return (
        f"There is no front yet: no sample within the ranges and limits has a value for every goal{suffix}."
    )


def get_recommendation_label(spec: Spec, front: pd.DataFrame) -> str:
    if "predicted_yield" in front:
        return "best under production scatter"
    return "best compromise" if len(spec.goals) > 1 else "best" if spec.goals else "most certain"


def describe_membership(spec: Spec) -> str:
    """Name the event whose probability is `chance_on_front`."""
    return "on the front" if len(spec.goals) > 1 else "the best" if spec.goals else "within the limits"


def describe_recommendation(spec: Spec, front: pd.DataFrame) -> str:
    """Name the recommended sample, with its repeats, its front probability and any predicted yield."""
    best = front[front["best_compromise"]].iloc[0]
    repeat_count = best["sample_count"] - 1
    repeats = f"has {format_count(repeat_count, 'repeat')}" if repeat_count else "has not been repeated"
    if best["failed_count"]:
        repeats += f", and {format_count(best['failed_count'], 'sample')} of it failed"
    sentences = [
        f"Sample {best['sample']} is the {get_recommendation_label(spec, front)}.",
        f"Its recipe {repeats}.",
    ]
    if probability := format_probability(best["chance_on_front"]):
        sentences.append(
            f"Given the noise, its chance of truly being {describe_membership(spec)} is {probability}."
        )
    if "predicted_yield" in front:
        sentences.append(
            f"Its predicted yield under [tolerances] is {format_probability(best['predicted_yield'])}."
        )
    return " ".join(sentences)


def describe_front_columns(spec: Spec, front: pd.DataFrame) -> str:
    names_by_source: dict[str, list[str]] = {}
    for name, source in front.attrs["noise"].items():
        if spec.get_operands(name):
            names_by_source.setdefault(source, []).append(name)
    sources = " and ".join(
        f"{source} ({', '.join(names)})" if len(names_by_source) > 1 else source
        for source, names in names_by_source.items()
    )
    noise = f", given the noise estimated from {sources}" if sources else ""
    return (
        "★ marks the recommendation. A row is the mean of a recipe's samples, named after the first. "
        f"The chance is that of truly being {describe_membership(spec)}{noise}."
    )


def describe_tolerance(spec: Spec, table: pd.DataFrame) -> str:
    """Explain the table of `compute_tolerance`."""
    if violated := table.attrs["violated"]:
        return (
            f"There is no window: the nominal recipe is predicted to miss the limit on {', '.join(violated)}."
        )
    if not any(p.has_limits for p in spec.properties.values()):
        return "No property has a min or a max, so each window is the input's whole range."
    return (
        "The limits are predicted to hold from low to high, with the other inputs at nominal and allowing "
        "for the model's uncertainty. "
        'An edge limited by "range" is the end of the searched range.'
    )


def describe_split(spec: Spec, label: str = "compositions") -> str:
    """Adapt a test set's `label` to a campaign without a composition."""
    return label if spec.composition else label.replace("compositions", "recipes")


def describe_poor_fits(drivers: Mapping[str, Drivers]) -> list[str]:
    """Return a warning for each ranking whose forest has a low out-of-bag R²."""
    return [
        f"The forest predicts {name} poorly (out-of-bag R² {importances.r2:.2f}): its ranking is unreliable."
        for name, importances in drivers.items()
        if not importances.is_reliable
    ]
