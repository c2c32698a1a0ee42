"""A back-propagation neural network (multilayer perceptron)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from designloop.surrogates.base import Array, Settings
from designloop.surrogates.regressors.base import Regressor, TargetSupport, squeeze_targets

ACTIVATIONS: dict[str, Any] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "logistic": lambda values: (1 + np.tanh(values / 2)) / 2,
    "identity": lambda values: values,
}


@dataclass(frozen=True)
class DenseNetwork:
    """Dense layers, of which the last is linear."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    activation: str = "identity"

    def predict_targets(self, features: Array) -> Array:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = ACTIVATIONS[self.activation](features @ weights + biases)
        return np.asarray(features @ self.weights[-1] + self.biases[-1])


def _fit_network(features: Array, targets: Array, settings: Settings, seed: int) -> DenseNetwork:
    from sklearn.neural_network import MLPRegressor

    options = {key: settings[key] for key in ("activation", "solver", "alpha", "max_iter")}
    model = MLPRegressor(
        hidden_layer_sizes=(settings["width"],) * settings["layers"], random_state=seed, **options
    )
    model.fit(features, squeeze_targets(targets))
    return DenseNetwork(tuple(model.coefs_), tuple(model.intercepts_), settings["activation"])


BPNN = Regressor(
    "bpnn",
    _fit_network,
    TargetSupport.SAME_ROWS,
    defaults={
        "layers": 2,
        "width": 36,
        "activation": "tanh",
        "solver": "lbfgs",
        "alpha": 0.1,
        "max_iter": 150,
    },
    # The grid of the titanium study, with the second hidden layer of its best network.
    grid={
        "layers": (1, 2),
        "width": (36, 50, 100),
        "activation": ("relu", "tanh"),
        "solver": ("adam", "lbfgs"),
    },
    ranges={"layers": (1, 2), "width": (8, 100), "activation": ("relu", "tanh"), "alpha": (0.0001, 10.0)},
    ensemble_settings=tuple(
        {"layers": 1, "width": 16, "max_iter": 40, "alpha": alpha} for alpha in (2.0, 0.3)
    ),
)
