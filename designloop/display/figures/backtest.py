"""The figure of a backtest."""

from itertools import cycle

from matplotlib.figure import Figure

from designloop.analysis.backtest import RANDOM_MODEL, Backtest
from designloop.display.figures.canvas import COLORS, GRAY, create_panels


def plot_backtest(backtest: Backtest) -> Figure:
    """Plot the learning curves by experiments and, with `[costs]`, by cost; then the experiments saved."""
    x_names = ["experiments", "cost"] if backtest.has_costs else ["experiments"]
    figure, (*curve_panels, savings) = create_panels(len(x_names) + 1, 3, (5.0, 3.6))
    models = backtest.summary[backtest.summary["model"] != RANDOM_MODEL]
    colors = dict(zip(models["model"], cycle(COLORS))) | {RANDOM_MODEL: GRAY}
    for panel, x_name in zip(curve_panels, x_names, strict=True):
        for model, curve in backtest.truncate_curves().groupby("model", sort=False):
            x, score, sd = curve[x_name], curve["score"], curve["sd"]
            panel.plot(x, score, color=colors[model], label=model)
            panel.fill_between(x, score - sd, score + sd, color=colors[model], alpha=0.12, linewidth=0)
        panel.set(xlabel=x_name, ylabel="share of the best front (mean ± sd)", ylim=(0, 1.02))
        panel.legend(frameon=False, loc="lower right")
    bars = savings.barh(models["model"], models["saved"], 0.5, color=list(models["model"].map(colors)))
    savings.bar_label(bars, padding=3)
    savings.set(xlabel="experiments saved against random search", ylim=(max(len(models), 3) - 0.5, -0.5))
    savings.margins(x=0.12)
    return figure
