"""The `explain` command."""

from typing import Annotated, Literal

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    CleanOption,
    FeaturesOption,
    Format,
    FormatOption,
    NameArgument,
    OverwriteOption,
    PlotOption,
    PropertiesOption,
    split_names,
)
from designloop.cli.output import check_plot_path, print_next_step, print_warning, show_progress, write_plot


def explain_properties(
    name: NameArgument,
    properties: PropertiesOption = None,
    model: Annotated[
        Literal["xgboost", "forest", "catboost"],
        typer.Option(
            "--model", metavar="MODEL", help="The model for SHAP values: xgboost, forest or catboost."
        ),
    ] = "xgboost",
    features: FeaturesOption = "plain",
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The number of top inputs to compare.")] = 3,
    clean: CleanOption = False,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Rank the inputs by their effect on each property.

    A random forest and XGBoost each rank the inputs, and SHAP values give the size and sign of each effect.
    The balance and the fixed elements are omitted.

    Example: designloop explain ti_heater --plot drivers.png
    """
    from designloop.display.messages import describe_poor_fits
    from designloop.display.terminal.studies import show_drivers
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    campaign, requested_names = open_campaign(name), split_names(properties)
    with show_progress("Explaining") as progress:
        drivers = campaign.drivers(
            requested_names, model=model, features=features, top=top, clean=clean, progress=progress
        )
    spec, ranking = campaign.spec, drivers.ranking
    if format == Format.table:
        show_drivers(spec, drivers)
    else:
        show_table(ranking, format)
    for property_name in sorted(set(requested_names) - set(drivers)):
        print_warning(f"{property_name} has too few distinct results to explain.")
    for warning in describe_poor_fits(drivers):
        print_warning(warning)
    if plot:
        from designloop.display.figures.importance import plot_drivers

        write_plot(campaign, plot_drivers(spec, drivers), plot, format)
    inputs = ranking["input"][ranking["input"].isin([*spec.elements, *spec.process, *spec.conditions])]
    if len(inputs):
        print_next_step("see one effect as a curve", "sweep", name, inputs.iloc[0], format=format)
    else:
        print_next_step("get a batch", "propose", name, format=format)
