"""Least squares and ridge regression."""

import numpy as np

from designloop.surrogates.base import Array, Settings
from designloop.surrogates.regressors.base import Regressor, TargetSupport
from designloop.surrogates.regressors.bpnn import DenseNetwork


def _fit_linear(features: Array, targets: Array, settings: Settings, seed: int) -> DenseNetwork:
    from sklearn.linear_model import LinearRegression, Ridge

    model = (Ridge(settings["alpha"]) if settings.get("alpha") else LinearRegression()).fit(features, targets)
    return DenseNetwork((np.atleast_2d(model.coef_).T,), (np.atleast_1d(model.intercept_),))


RIDGE = Regressor(
    "ridge",
    _fit_linear,
    TargetSupport.SAME_ROWS,
    defaults={"alpha": 1.0},
    grid={"alpha": (0.001, 0.01, 0.1, 1, 10, 100)},
    ranges={"alpha": (0.001, 1000.0)},
    fold_repeats=2,
)
LEAST_SQUARES = Regressor("linear", _fit_linear, TargetSupport.SAME_ROWS, defaults={}, fold_repeats=2)
