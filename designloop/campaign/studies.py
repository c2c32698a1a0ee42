"""Studies of a campaign's data: cleaning rules, model comparison and feature importance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from designloop.analysis.cleaning import clean_observations
from designloop.analysis.property_selection import restrict_observations, select_properties
from designloop.campaign.modeling import load_model
from designloop.campaign.snapshots import load_related_snapshots
from designloop.campaign.types import Progress, Table
from designloop.campaign.workspace import Workspace
from designloop.chemistry.elements import Basis
from designloop.engine.config import EngineConfig
from designloop.engine.fitting import fit_model
from designloop.engine.observations import Observations, build_observations
from designloop.errors import ModelError, check_choice
from designloop.records import Snapshot
from designloop.registry import MODEL_NAMES, TUNABLE_MODEL_NAMES
from designloop.spec import Spec
from designloop.spec.load import to_name_tuple

if TYPE_CHECKING:
    from designloop.analysis.evaluation import Evaluation
    from designloop.analysis.importance import Drivers
    from designloop.features.encoder import FeatureSet

DEFAULT_MODEL_NAMES = ("auto", "gp", "svr", "bpnn", "catboost")


class DriversByProperty(dict[str, "Drivers"]):
    """Each property's feature importance, by property name."""

    @property
    def ranking(self) -> pd.DataFrame:
        """All rankings in one table, with a row per property and input."""
        from designloop.analysis.importance import build_ranking_table

        return build_ranking_table(self)


@dataclass(frozen=True)
class Holdout:
    """How test data is chosen: the `test_table` if there is one, and otherwise a `split` of the data."""

    split: str
    fold_count: int
    seed: int | None
    test_table: Table | None
    basis: Basis | None


def count_cleaning_exclusions(
    snapshot: Snapshot, table: Table | None, properties: Sequence[str] | None, basis: Basis | None
) -> pd.DataFrame:
    from designloop.analysis.file_observations import read_observations

    spec = snapshot.spec
    if table is None:
        observations, skipped_rows = build_observations(snapshot), None
    else:
        unchecked_spec = replace(spec, checks=())
        observations, skipped_rows = read_observations(unchecked_spec, table, skip_invalid=True, basis=basis)
    property_names = select_properties(spec, observations, properties)
    return clean_observations(spec, observations, property_names, skipped_rows)[1]


def compare_models(
    workspace: Workspace,
    snapshot: Snapshot,
    models: Sequence[str] | None,
    properties: Sequence[str] | None,
    clean: bool,
    holdout: Holdout,
    config: EngineConfig,
    progress: Progress,
) -> Evaluation:
    from designloop.analysis.evaluation import evaluate_models
    from designloop.analysis.file_observations import read_observations
    from designloop.analysis.splits import Fold, split_observations
    from designloop.surrogates.regressors.base import check_settings

    spec, model_names = snapshot.spec, _resolve_model_names(snapshot.spec, models)
    check_settings(model_names, config.settings)
    check_choice(config.tune or "grid", ("grid", "optuna"), "a tuning method")
    observations, property_names = _select_data(workspace, snapshot, properties, clean, config.features)
    if not any(map(spec.get_operands, property_names)):
        raise ModelError(
            f"The recipe alone gives {', '.join(property_names)}, so there is no model to evaluate."
        )
    if holdout.test_table is None:
        folds = split_observations(observations, holdout.split, holdout.fold_count, holdout.seed)
    else:
        test_observations, _ = read_observations(spec, holdout.test_table, basis=holdout.basis)
        folds = [Fold(observations, {"test file": test_observations})]
    evaluation = evaluate_models(spec, folds, property_names, model_names, config, progress)
    if not config.tune:
        return evaluation
    tuned = _tune_models(spec, observations, model_names, config, progress)
    if tuned:
        _record_tuning(workspace, snapshot, tuned)
    return replace(evaluation, tuned=tuned)


def rank_inputs(
    workspace: Workspace,
    snapshot: Snapshot,
    properties: Sequence[str] | None,
    clean: bool,
    features: FeatureSet,
    model_name: str,
    top_count: int,
    progress: Progress | None,
) -> DriversByProperty:
    from designloop.analysis.importance import find_drivers

    observations, property_names = _select_data(workspace, snapshot, properties, clean, features)
    model = load_model(workspace, snapshot)
    return DriversByProperty(
        find_drivers(
            snapshot.spec,
            observations,
            property_names,
            features,
            model_name,
            top_count,
            progress,
            campaign_model=model,
        )
    )


def _resolve_model_names(spec: Spec, models: Sequence[str] | None) -> list[str]:
    if not models:
        declared_names = [p.model for p in spec.properties.values() if p.model in MODEL_NAMES]
        return list(dict.fromkeys([*declared_names, *DEFAULT_MODEL_NAMES]))
    requested_names = [name.lower() for name in to_name_tuple(models)]
    for name in requested_names:
        check_choice(name, (*MODEL_NAMES, "all"), "a model")
    return list(MODEL_NAMES if "all" in requested_names else dict.fromkeys(requested_names))


def _select_data(
    workspace: Workspace, snapshot: Snapshot, properties: Sequence[str] | None, clean: bool, features: str
) -> tuple[Observations, list[str]]:
    """Return the observations of the selected properties, and the names of those properties."""
    spec = snapshot.spec
    check_choice(features, ("engine", "plain", "jarvis"), "a feature set")
    observations = build_observations(snapshot, load_related_snapshots(workspace, spec))
    property_names = select_properties(spec, observations, properties)
    if clean:
        observations = clean_observations(spec, observations, property_names)[0]
        if not len(observations):
            raise ModelError(
                f"No test passes the cleaning rules for {', '.join(property_names)}. "
                "Select properties that are measured together, with --properties."
            )
    return restrict_observations(spec, observations, property_names), property_names


def _tune_models(
    spec: Spec, observations: Observations, model_names: list[str], config: EngineConfig, progress: Progress
) -> dict[str, dict[str, Any]]:
    """Tune on all observations, and return the hyperparameters by property and model."""
    tuned: dict[str, dict[str, Any]] = {}
    for index, model_name in enumerate(model_names):
        if model_name in TUNABLE_MODEL_NAMES:
            progress(f"Tuning {model_name} on all the data", index / len(model_names))
            model = fit_model(spec, observations, replace(config, model=model_name))
            for property_name, settings in model.tuned_settings.items():
                tuned.setdefault(property_name, {}).update(settings)
    return tuned


def _record_tuning(workspace: Workspace, snapshot: Snapshot, tuned: dict[str, dict[str, Any]]) -> None:
    """Store `tuned`, merged over the hyperparameters of earlier tunings."""
    merged = {
        name: {**snapshot.tuned.get(name, {}), **tuned.get(name, {})} for name in {**snapshot.tuned, **tuned}
    }
    with workspace.open_transaction(workspace.read_spec(snapshot.spec.name)) as writer:
        writer.write_tuning(merged)
