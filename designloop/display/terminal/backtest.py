"""Terminal output of `backtest`."""

from designloop.analysis.backtest import RANDOM_MODEL, Backtest
from designloop.display.numbers import format_count, format_percent, format_rounded
from designloop.display.terminal.plots import plot_lines
from designloop.display.terminal.tables import show_table


def show_backtest(backtest: Backtest, title: str) -> None:
    """Plot the learning curves, against cost if the campaign has `[costs]`, and print the summary."""
    x_name = "cost" if backtest.has_costs else "experiments"
    curves = backtest.truncate_curves().groupby("model", sort=False)
    lines = {model: (curve[x_name], curve["score"]) for model, curve in curves}
    plot_lines(lines, x_name, "share of the best front", title)
    summary = backtest.summary.round({"score": 3, "sd": 3})
    show_table(summary.assign(**summary.filter(["cost", "random_cost"]).map(format_rounded)))


def describe_backtest(backtest: Backtest) -> str:
    scores = backtest.summary.set_index("model")
    model = scores["score"].drop(RANDOM_MODEL).idxmax()
    best, baseline = scores.loc[model], scores.loc[RANDOM_MODEL]
    is_cheaper = best["cost"] < best["random_cost"] if backtest.has_costs else best["saved"] > 0
    if not is_cheaper or best["score"] - baseline["score"] < baseline["sd"] / backtest.seeds**0.5:
        return "On this data, no model did clearly better than picking at random."
    cost, random_cost = (
        f" at a cost of {format_rounded(best[name])}" if backtest.has_costs else ""
        for name in ("cost", "random_cost")
    )
    return (
        f"{model} reached {format_percent(best['score'])} of the best front in "
        f"{format_count(int(best['experiments']), 'experiment')}{cost}; "
        f"random picking needs {int(best['random_needs']):,}{random_cost}."
    )
