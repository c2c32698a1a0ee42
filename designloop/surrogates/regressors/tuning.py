"""Selection of a regressor's settings on held-out compositions, by a grid or an Optuna study."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, Literal

import numpy as np

from designloop.surrogates.base import Settings, TrainingData
from designloop.surrogates.calibration import create_group_folds
from designloop.surrogates.regressors.base import Regressor
from designloop.surrogates.regressors.preprocessing import fit_feature_scaler, fit_mean_coefficients

type TuningMethod = Literal["grid", "optuna"]

TRIAL_COUNT = 25
TUNING_FOLD_COUNT = 3
SINGLE_FOLD_GROUP_COUNT = 150
"""From so many compositions, one fold is enough to score on."""


def create_tuning_loss(
    regressor: Regressor, data: TrainingData, fixed_settings: Settings, fold_count: int
) -> Callable[[Settings], float]:
    """Return the squared error of any settings on the first `fold_count` of three grouped folds."""
    features = fit_feature_scaler(data, fixed_settings).scale_features(data.inputs.features)
    residuals = data.targets - data.inputs.basis @ fit_mean_coefficients(data)
    folds = create_group_folds(data.group_ids, TUNING_FOLD_COUNT, np.random.default_rng(0))[:fold_count]

    def compute_loss(settings: Settings) -> float:
        loss = 0.0
        for fold in folds:
            predictor = regressor.fit_predictor(
                features[~fold], residuals[~fold], {**settings, **fixed_settings}, 0
            )
            loss += float(np.nansum((predictor.predict_targets(features[fold]) - residuals[fold]) ** 2))
        return loss

    return compute_loss


def tune_settings(
    regressor: Regressor, data: TrainingData, method: TuningMethod, settings: Settings
) -> Settings:
    """Return the settings with the least held-out squared error. Those in `settings` stay fixed."""
    fixed = {key: value for key, value in settings.items() if key in (*regressor.defaults, "scaling")}
    full_space = regressor.grid if method == "grid" else regressor.ranges
    space = {key: values for key, values in full_space.items() if key not in fixed}
    if data.group_count < 2 or not space:
        return fixed
    fold_count = 1 if data.group_count >= SINGLE_FOLD_GROUP_COUNT else TUNING_FOLD_COUNT
    compute_loss = create_tuning_loss(regressor, data, fixed, fold_count)
    if method == "grid":
        candidates = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    else:
        candidates = [_run_study(space, compute_loss)]
    # The defaults compete too, so that tuning never makes the loss worse.
    return {**min([*candidates, {}], key=compute_loss), **fixed}


def _run_study(
    space: Mapping[str, tuple[Any, ...]], compute_loss: Callable[[Settings], float]
) -> dict[str, Any]:
    import optuna

    def suggest_value(trial: optuna.Trial, key: str) -> Any:
        if isinstance(space[key][0], str):
            return trial.suggest_categorical(key, space[key])
        suggest: Any = trial.suggest_int if isinstance(space[key][0], int) else trial.suggest_float
        return suggest(key, *space[key], log=True)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=8))
    study.optimize(lambda trial: compute_loss({key: suggest_value(trial, key) for key in space}), TRIAL_COUNT)
    return study.best_params
