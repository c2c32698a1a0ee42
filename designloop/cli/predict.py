"""The `predict` command."""

from typing import Annotated

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    Basis,
    BasisOption,
    Format,
    FormatOption,
    NameArgument,
    OverwriteOption,
    PlotOption,
    SheetOption,
    call_with_basis,
    parse_assignments,
)
from designloop.cli.output import check_plot_path, print_message, print_next_step, show_progress, write_plot
from designloop.errors import check_choice


def predict_properties(
    name: NameArgument,
    recipes: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE_OR_FORMULA",
            help="A table of recipes (- for stdin), or one alloy. Without it, --set gives the whole recipe.",
        ),
    ] = None,
    fixed: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="FIELD=VALUE", help="A parameter or test condition for every row. Repeatable."
        ),
    ] = None,
    sheet: SheetOption = None,
    basis: BasisOption = None,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Predict the properties of recipes, with 90% intervals.

    For a single recipe it also shows each input's contribution (which --plot draws), and the nearest
    measured samples.

    Example: designloop predict wire Ti-3Al-2.5V --set anneal=800
    """
    if recipes is None and not fixed:
        raise typer.BadParameter("Give a file or a formula, or the whole recipe with --set FIELD=VALUE.")
    import pandas as pd

    from designloop.display.terminal.predictions import show_predictions
    from designloop.display.terminal.studies import show_explanation
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    campaign, fixed_values = open_campaign(name), parse_assignments(fixed, "--set")
    spec = campaign.spec

    def predict_table(basis: Basis | None) -> pd.DataFrame:
        with show_progress("Fitting the model"):
            if recipes is not None:
                return campaign.predict(recipes, fixed=fixed_values, sheet=sheet, basis=basis)
            for field in fixed_values:
                check_choice(field, [*spec.elements, *spec.process, *spec.conditions], f"an input of {name}")
            return campaign.predict(pd.DataFrame([fixed_values]), basis=basis)

    table, _ = call_with_basis(predict_table, basis)
    # Explain before printing: --plot with several recipes is an error.
    needs_explanation = plot or (format == Format.table and len(table) == 1)
    explanation = campaign.explain_prediction(table, basis=spec.basis) if needs_explanation else None
    if format != Format.table:
        show_table(table, format)
    else:
        show_predictions(spec, table)
        if explanation:
            show_explanation(spec, explanation)
    for remark in table.attrs["remarks"]:
        print_message(remark, format, "yellow")
    if plot and explanation:
        from designloop.display.figures.importance import plot_contributions

        write_plot(campaign, plot_contributions(spec, explanation), plot, format)
    print_next_step("get a batch", "propose", name, format=format)
