"""The `evaluate` command."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from designloop.cli.context import open_campaign
from designloop.cli.options import (
    Basis,
    BasisOption,
    CleanOption,
    FeaturesOption,
    Format,
    FormatOption,
    NameArgument,
    OverwriteOption,
    PlotOption,
    PropertiesOption,
    call_with_basis,
    parse_assignments,
    split_names,
)
from designloop.cli.output import (
    check_plot_path,
    print_message,
    print_next_step,
    print_warning,
    show_progress,
    write_plot,
)
from designloop.registry import MODEL_NAMES

if TYPE_CHECKING:
    from designloop.campaign.types import Evaluation
    from designloop.spec import Spec


def evaluate_models(
    name: NameArgument,
    models: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help=f"all, or some of: {', '.join(MODEL_NAMES)}. Default: auto, gp, svr, bpnn and catboost.",
        ),
    ] = None,
    split: Annotated[
        Literal["composition", "random", "study"],
        typer.Option(
            metavar="METHOD",
            help="composition, random, or study: hold out the compositions that occur once, and a fifth of"
            " the other tests.",
        ),
    ] = "composition",
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fit all the data, and score on this file.")
    ] = None,
    basis: BasisOption = None,
    folds: Annotated[int, typer.Option(metavar="N", help="The number of folds.")] = 5,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, metavar="S", help="The random seed of the split.")
    ] = None,
    properties: PropertiesOption = None,
    clean: CleanOption = False,
    features: FeaturesOption = "engine",
    conditions: Annotated[bool, typer.Option(help="Use the test conditions as features.")] = True,
    warp: Annotated[bool, typer.Option(help="Allow a transform of skewed properties.")] = True,
    scaling: Annotated[
        Literal["standard", "minmax"] | None,
        typer.Option(metavar="METHOD", help="Scale each feature separately: standard or minmax."),
    ] = None,
    tune: Annotated[
        Literal["grid", "optuna"] | None,
        typer.Option(
            metavar="METHOD", help="Tune within each fold, by grid or optuna, and store the result."
        ),
    ] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A hyperparameter, such as C=150 or layers=2. Repeatable."),
    ] = None,
    plot: PlotOption = None,
    overwrite: OverwriteOption = False,
    format: FormatOption = Format.table,
) -> None:
    """Compare models on held-out results.

    By default whole compositions are held out, so the errors are those to expect for a new alloy. The
    baseline predicts the training mean.

    Example: designloop evaluate ti_heater --models svr,bpnn --plot parity.png
    """
    from designloop.display.terminal.studies import show_scores
    from designloop.display.terminal.tables import show_table

    check_plot_path(plot, overwrite)
    settings = {key: _parse_setting(text) for key, text in parse_assignments(setting, "--setting").items()}
    settings |= {"scaling": scaling} if scaling else {}
    campaign = open_campaign(name)

    def compare_models(basis: Basis | None) -> Evaluation:
        with show_progress("Comparing") as progress:
            return campaign.compare(
                split_names(models),
                split=split,
                test=test,
                basis=basis,
                folds=folds,
                seed=seed,
                properties=split_names(properties),
                clean=clean,
                features=features,
                conditions=conditions,
                warp=warp,
                settings=settings,
                tune=tune,
                progress=progress,
            )

    evaluation, _ = call_with_basis(compare_models, basis)
    spec = campaign.spec
    if format == Format.table:
        show_scores(spec, evaluation.scores)
    else:
        show_table(evaluation.scores, format)
    _print_score_warnings(spec, evaluation)
    if tune:
        _print_tuned_settings(spec, evaluation, format)
    if plot:
        from designloop.display.figures.data import plot_parity

        write_plot(campaign, plot_parity(spec, evaluation), plot, format)
    print_next_step("rank the inputs", "explain", name, format=format)


def _parse_setting(text: str) -> Any:
    """Return the JSON value of `text`, or `text` itself if it is not valid JSON."""
    with suppress(ValueError):
        return json.loads(text)
    return text


def _print_score_warnings(spec: Spec, evaluation: Evaluation) -> None:
    from designloop.display.messages import describe_split

    scores = evaluation.scores
    has_several_test_sets = scores["held_out"].nunique() > 1
    for (test_set, name, note), rows in scores[scores["note"] != ""].groupby(
        ["held_out", "property", "note"]
    ):
        label = f"{name} ({test_set})" if has_several_test_sets else name
        print_warning(f"For {label}, {', '.join(rows['model'])} {'is' if len(rows) == 1 else 'are'} {note}.")
    if evaluation.repeated:
        print_warning(
            f"{evaluation.repeated:.0%} of the held-out results are of {describe_split(spec)} in the training"
            " data. Expect larger errors for a new alloy."
        )


def _print_tuned_settings(spec: Spec, evaluation: Evaluation, format: Format) -> None:
    if not evaluation.tuned:
        print_message("Nothing was tuned: the selected models have no hyperparameter search.", format)
        return
    print_message("Tuned on all the data, and stored:", format)
    for name, settings_by_model in evaluation.tuned.items():
        declared_model = spec.properties[name].model
        for model, settings in settings_by_model.items():
            assignments = ", ".join(
                f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in settings.items()
            )
            is_used = declared_model in ("auto", model)
            usage = "proposals now use these" if is_used else f'unused while model = "{declared_model}"'
            print_message(f"  {name}, {model}: {assignments or 'the defaults'}; {usage}.", format)
