"""XGBoost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from designloop.surrogates.base import Array, Settings
from designloop.surrogates.regressors.base import Regressor, TargetSupport


@dataclass(frozen=True)
class XGBoostPredictor:
    serialized_model: bytes

    @cached_property
    def model(self) -> Any:
        from xgboost import Booster

        return Booster({"nthread": 1}, model_file=bytearray(self.serialized_model))

    def predict_targets(self, features: Array) -> Array:
        return np.asarray(self.model.inplace_predict(features), dtype=float).reshape(len(features), -1)


def _fit_xgboost(features: Array, targets: Array, settings: Settings, seed: int) -> XGBoostPredictor:
    from xgboost import XGBRegressor

    model = XGBRegressor(random_state=seed, n_jobs=1, **settings).fit(features, targets)
    return XGBoostPredictor(bytes(model.get_booster().save_raw()))


XGBOOST = Regressor(
    "xgboost",
    _fit_xgboost,
    TargetSupport.SINGLE,
    defaults={
        "n_estimators": 120,
        "max_depth": 5,
        "learning_rate": 0.12,
        "subsample": 0.8,
        "reg_lambda": 1.0,
    },
    grid={"max_depth": (3, 5, 7), "learning_rate": (0.05, 0.2), "reg_lambda": (0.1, 3)},
    ranges={"max_depth": (2, 8), "learning_rate": (0.02, 0.4), "reg_lambda": (0.01, 30.0)},
)
