"""CatBoost, with one multi-output model for all targets."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from designloop.surrogates.base import Array, Settings
from designloop.surrogates.regressors.base import Regressor, TargetSupport

MULTITHREADING_MIN_SIZE = 30_000


@dataclass(frozen=True)
class CatBoostPredictor:
    serialized_model: bytes

    @cached_property
    def model(self) -> Any:
        from catboost import CatBoostRegressor

        return CatBoostRegressor().load_model(blob=self.serialized_model)

    def predict_targets(self, features: Array) -> Array:
        predictions = self.model.predict(features.astype(np.float32), thread_count=1)
        return np.asarray(predictions, dtype=float).reshape(len(features), -1)


def _fit_catboost(features: Array, targets: Array, settings: Settings, seed: int) -> CatBoostPredictor:
    from catboost import CatBoostRegressor

    model = CatBoostRegressor(
        loss_function="MultiRMSEWithMissingValues" if np.isnan(targets).any() else "MultiRMSE",
        bootstrap_type="Bayesian",
        random_seed=seed,
        thread_count=1 if features.size < MULTITHREADING_MIN_SIZE else -1,
        allow_writing_files=False,
        logging_level="Silent",
        **{**settings, "depth": settings["depth"] or (4 if len(features) < 200 else 6)},
    ).fit(features, targets)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.cbm")
        model.save_model(str(path))
        return CatBoostPredictor(path.read_bytes())


CATBOOST = Regressor(
    "catboost",
    _fit_catboost,
    TargetSupport.WITH_MISSING,
    defaults={
        "iterations": 200,
        "depth": None,
        "learning_rate": 0.15,
        "l2_leaf_reg": 1.0,
        "bagging_temperature": 1.0,
        "border_count": 64,
        "rsm": 1.0,
    },
    grid={"depth": (3, 6), "learning_rate": (0.05, 0.2), "l2_leaf_reg": (0.1, 3)},
    ranges={
        "depth": (2, 7),
        "learning_rate": (0.02, 0.4),
        "l2_leaf_reg": (0.01, 30.0),
        "bagging_temperature": (0.05, 2.0),
    },
    ensemble_settings=tuple(
        {"iterations": 30, "learning_rate": 0.2, "border_count": 16, "depth": depth} for depth in (3, 2)
    ),
)
