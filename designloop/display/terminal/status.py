"""Terminal output of a campaign's spec, front and status."""

import pandas as pd

from designloop.analysis.status import Status
from designloop.display import layouts, messages
from designloop.display.columns import get_column_units
from designloop.display.numbers import format_count, format_label, format_number, format_quantity
from designloop.display.recipe_text import describe_goals, describe_recipe
from designloop.display.terminal import print_text
from designloop.display.terminal.plots import PlotSeries, plot_lines, plot_series
from designloop.display.terminal.tables import show_table
from designloop.outcomes.front import compute_eligible_mask
from designloop.outcomes.values import pool_recipe_values
from designloop.records import Snapshot
from designloop.spec import Element, Parameter, Spec

MAX_LISTED_ROWS = 12
SIMULATED_WARNING = "This campaign holds simulated results, which are not measurements."


def show_spec(spec: Spec) -> None:
    """Print the inputs, constraints and goals of a campaign file."""
    rows = []
    if composition := spec.composition:
        for symbol, element in composition.elements.items():
            rows.append(
                (symbol, "balance" if symbol == composition.balance else _format_range(element, spec.basis))
            )
    for name, p in spec.process.items():
        options = ", ".join(p.choices) or f"{', '.join(map(format_number, p.levels))} {p.unit}".strip()
        rows.append((name, options if p.choices or p.levels else _format_range(p, p.unit)))
    show_table(pd.DataFrame(rows, columns=["input", "what the lab can make"]))
    if spec.constraints:
        print_text(f"Constraints: {'; '.join(map(str, spec.constraints))}.")
    print_text(f"Aims: {describe_goals(spec) or 'none yet'}.\n")


def _format_range(declared: Element | Parameter, unit: str) -> str:
    high = format_quantity(declared.high, unit)
    text = high if declared.low == declared.high else f"{format_number(declared.low)} to {high}"
    return f"none, or {text}" if declared.optional else text


def show_front(snapshot: Snapshot, front: pd.DataFrame, everything: bool) -> None:
    """Plot the first two scored properties, then print the front's table and the recommendation."""
    spec, measured = snapshot.spec, snapshot.has_state("measured")
    values, bounds = pool_recipe_values(snapshot)
    competing = measured if everything else compute_eligible_mask(snapshot)
    if snapshot.simulated:
        print_text(SIMULATED_WARNING, "yellow")
    if not spec.scored_properties:
        print_text(f"There is no front. {messages.NO_GOAL_MESSAGE}")
        return
    if front.empty:
        print_text(messages.describe_empty_front(spec, int(measured.sum()), int(competing.sum())))
        if measured.sum() > competing.sum():
            print_text("--all includes the samples outside them.")
        return
    samples, units = values.assign(round=snapshot.samples["round"])[competing], get_column_units(spec)
    x, y = ["round", *(p.name for p in spec.scored_properties[:2])][-2:]
    recommended, others = front[front["best_compromise"]], front[~front["best_compromise"]]
    series = [
        PlotSeries("other samples", samples[x], samples[y], "·", "default"),
        PlotSeries("front", others[x], others[y], "●", "cyan"),
        *_list_bound_series(samples, bounds[competing], x, y),
        PlotSeries(
            messages.get_recommendation_label(spec, front), recommended[x], recommended[y], "★", "magenta"
        ),
    ]
    plot_series(series, format_label(x, units.get(x)), format_label(y, units.get(y)))
    title = f"The front of {spec.name}: {format_count(len(front), 'recipe')}"
    show_table(layouts.layout_front(spec, front), title=title, units=units)
    print_text(messages.describe_front_columns(spec, front) + "\n", "dim")
    _show_recommendation(spec, front)


def _list_bound_series(samples: pd.DataFrame, bounds: pd.DataFrame, x: str, y: str) -> list[PlotSeries]:
    """Mark each censored value with an arrow towards the values that it allows."""
    signs, series = bounds.reindex(columns=[x, y], fill_value=0), []
    for name, sign, arrow in ((x, 1, "→"), (x, -1, "←"), (y, 1, "↑"), (y, -1, "↓")):
        censored = samples[signs[name] == sign]
        label = f"{'lower' if sign > 0 else 'upper'} bound"
        series.append(PlotSeries(label, censored[x], censored[y], arrow, "yellow"))
    return series


def show_status(status: Status) -> None:
    spec, units = status.spec, get_column_units(status.spec)
    print_text(f"{spec.name}: {spec.description}" if spec.description else spec.name, "bold")
    if status.simulated:
        print_text(SIMULATED_WARNING, "yellow")
    if goals := describe_goals(spec):
        print_text(f"Aims: {goals}.")
    print_text(messages.describe_counts(status) + "\n")
    recommended_samples = status.front["sample"][status.front["best_compromise"]]
    if spec.scored_properties and len(status.front):
        _show_recommendation(spec, status.front)
    if not status.best["sample"].isin(recommended_samples).all():
        best = layouts.layout_results(spec, status.best, with_intervals=True)
        best.insert(0, "best for", status.best["goal"])
        show_table(best, title="Best so far", units=units)
    if len(status.progress) > 1:
        _show_progress(status)
    if len(status.predictions):
        show_table(layouts.layout_forecast_scores(status), title="Earlier predictions against their results")
    as_of = (
        "" if status.diagnostics_round is None else f", when round {status.diagnostics_round} was proposed"
    )
    for title, table in layouts.layout_diagnostics(spec, status.diagnostics).items():
        show_table(table, title=title + as_of)
    if count := len(status.pending):
        title = "Pending" if count <= MAX_LISTED_ROWS else f"Pending: the last {MAX_LISTED_ROWS} of {count:,}"
        show_table(
            layouts.layout_recipes(spec, status.pending.tail(MAX_LISTED_ROWS)), title=title, units=units
        )
    if len(status.requests):
        requests = status.requests.groupby("sample", sort=False)["property"].agg(", ".join)
        show_table(requests.rename("measure").reset_index(), title="Pending measurements of earlier samples")
    if outlook := messages.describe_outlook(status):
        print_text(outlook, "bold" if status.converged else "")
    if improvement := messages.describe_expected_improvement(status):
        print_text(improvement)
    if spec.goals and len(status.front) and status.outlook.gain is None and not status.is_refreshed:
        print_text("Add --refresh to compute it.")


def _show_recommendation(spec: Spec, front: pd.DataFrame) -> None:
    recommended = front[front["best_compromise"]]
    estimates = layouts.format_scored_estimates(spec, recommended)
    labels = [format_label(name, spec.properties[name].unit) for name in estimates]
    table = pd.DataFrame({"property": labels, "mean (90% interval)": list(estimates.values())})
    show_table(
        table, title=f"Recommended: {describe_recipe(spec, recommended) or recommended['sample'].item()}"
    )
    print_text(messages.describe_recommendation(spec, front) + "\n")


def _show_progress(status: Status) -> None:
    label, values = layouts.get_progress_curve(status)
    column, x_label = ("cost_spent", "cost spent") if status.costs else ("round", "round")
    print_text(f"Progress by {x_label}", "bold")
    plot_lines({label: (status.progress[column], values)}, x_label, label)
    show_table(layouts.layout_progress(status).tail(MAX_LISTED_ROWS), units=get_column_units(status.spec))
