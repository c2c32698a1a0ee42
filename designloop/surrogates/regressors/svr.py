"""Support vector regression."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from designloop.surrogates.base import Array, Settings
from designloop.surrogates.random_features import compute_distances
from designloop.surrogates.regressors.base import Regressor, TargetSupport

MAX_ITERATIONS_PER_ROW = 100
# The grid of the titanium study.
GRID = {"C": (0.01, 0.1, 1, 10, 50, 100, 150), "epsilon": (0.01, 0.1, 1, 10), "gamma": (0.01, 0.1, 1, 10)}
RANGES = {"C": (0.1, 300.0), "epsilon": (0.003, 0.5), "gamma": (0.0001, 3.0)}


@dataclass(frozen=True)
class SupportVectorMachine:
    """`support_vectors` is (vectors, features) and `coefficients` is (vectors, 1)."""

    kernel: str
    gamma: float
    support_vectors: Array
    coefficients: Array
    intercept: float

    def predict_targets(self, features: Array) -> Array:
        if self.kernel == "rbf":
            gram = np.exp(-self.gamma * compute_distances(features, self.support_vectors) ** 2)
        else:
            gram = np.tanh(self.gamma * features @ self.support_vectors.T)
        return np.asarray(gram @ self.coefficients + self.intercept)


def _fit_svr(
    kernel: str, features: Array, targets: Array, settings: Settings, seed: int
) -> SupportVectorMachine:
    from sklearn.svm import SVR

    gamma = settings["gamma"] or (0.25 if kernel == "rbf" else 0.05) / features.shape[1]
    max_iter = MAX_ITERATIONS_PER_ROW * len(features)
    model = SVR(kernel=kernel, tol=0.005, max_iter=max_iter, **{**settings, "gamma": gamma})
    model.fit(features, targets[:, 0])
    coefficients = np.array(model.dual_coef_.T)
    return SupportVectorMachine(
        kernel, gamma, model.support_vectors_, coefficients, float(model.intercept_[0])
    )


RBF_SVR = Regressor(
    "svr",
    partial(_fit_svr, "rbf"),
    TargetSupport.SINGLE,
    defaults={"C": 10.0, "epsilon": 0.03, "gamma": None},
    grid=GRID,
    ranges=RANGES,
    ensemble_settings=({"C": 1.0, "epsilon": 0.1}, {"C": 10.0}),
    fold_repeats=2,
)
SIGMOID_SVR = Regressor(
    "svr_sigmoid",
    partial(_fit_svr, "sigmoid"),
    TargetSupport.SINGLE,
    defaults={"C": 3.0, "epsilon": 0.1, "gamma": None},
    grid=GRID,
    ranges=RANGES,
    fold_repeats=2,
)
