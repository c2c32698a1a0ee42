"""The `summary` command."""

from designloop.cli.context import open_campaign
from designloop.cli.options import Format, FormatOption, NameArgument, OverwriteOption, PlotOption
from designloop.cli.output import check_plot_path, print_next_step, write_plot


def print_summary(
    name: NameArgument,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Show statistics and histograms of the measured samples.

    Example: designloop summary ti_heater --plot histograms.png
    """
    from designloop.display.terminal.studies import show_summary
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    campaign = open_campaign(name)
    if format == Format.table:
        show_summary(campaign.spec, campaign.summary())
    else:
        show_table(campaign.summary(), format)
    if plot:
        from designloop.display.figures.data import plot_histograms

        write_plot(campaign, plot_histograms(campaign.spec, campaign.get_measured_samples()), plot, format)
    print_next_step("compare the models", "evaluate", name, format=format)
