"""The description of a library regressor, and the fitting of one to any set of targets."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol

import numpy as np

from designloop.errors import ModelError, check_choice
from designloop.registry import TUNABLE_MODEL_NAMES, load_surrogate
from designloop.surrogates.base import Array, FitResult, Indices, Settings, TrainingData
from designloop.surrogates.config import SurrogateConfig

COMMON_SETTINGS = ("members", "scaling")


class Predictor(Protocol):
    """A fitted regressor, as a frozen dataclass of arrays or bytes."""

    def predict_targets(self, features: Array) -> Array:
        """Return shape (rows, targets) for `features` (rows, features)."""


class TargetSupport(Enum):
    """Which targets one fit of a library's model can take."""

    SINGLE = auto()
    SAME_ROWS = auto()
    WITH_MISSING = auto()


@dataclass(frozen=True)
class CombinedPredictor:
    """`predictors[k]` predicts the targets `target_indices[k]`; any other target is its entry in `means`."""

    means: Array
    predictors: tuple[Predictor, ...]
    target_indices: tuple[Indices, ...]

    def predict_targets(self, features: Array) -> Array:
        predictions = np.tile(self.means, (len(features), 1))
        if len(features):
            for predictor, indices in zip(self.predictors, self.target_indices, strict=True):
                predictions[:, indices] = predictor.predict_targets(features)
        return predictions


@dataclass(frozen=True)
class Regressor:
    """A library's model. Bagging gives it sample paths and held-out errors.

    Attributes:
        name: Its name in the registry.
        fit_function: Takes features (rows, features), targets (rows, targets), settings and a seed.
        defaults: Every setting that it takes. A default of None depends on the data.
        grid: The values that grid tuning tries.
        ranges: What an Optuna study searches: choices as text, or the ends of a log-scaled range.
        ensemble_settings: The cheap candidates among which `auto` chooses on small data.
        fold_repeats: How often bagging goes through its folds on small data.
    """

    name: str
    fit_function: Callable[[Array, Array, Settings, int], Predictor]
    target_support: TargetSupport
    defaults: Settings
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    ensemble_settings: tuple[Settings, ...] = ({},)
    fold_repeats: int = 1

    def fit_posterior(self, data: TrainingData, config: SurrogateConfig) -> FitResult:
        from designloop.surrogates.regressors.bagging import fit_bagged

        return fit_bagged(self, data, config.settings.get(self.name, {}))

    def fit_predictor(
        self, features: Array, targets: Array, settings: Settings, seed: int
    ) -> CombinedPredictor:
        """Fit `targets` (rows, targets), NaN where missing. A target that cannot be learned is its mean."""
        settings = {key: settings.get(key, default) for key, default in self.defaults.items()}
        predictors, target_indices = [], []
        for indices in self._group_targets(targets):
            rows = np.isfinite(targets[:, indices]).any(axis=1)
            if np.ptp(features[rows].astype(np.float32), axis=0).any():
                predictors.append(
                    self._call_library(features[rows], targets[rows][:, indices], settings, seed)
                )
                target_indices.append(np.array(indices))
        counts = np.isfinite(targets).sum(axis=0)
        means = np.nansum(targets, axis=0) / np.maximum(counts, 1)
        return CombinedPredictor(means, tuple(predictors), tuple(target_indices))

    def _group_targets(self, targets: Array) -> list[list[int]]:
        """Return the indices of the non-constant targets, in the sets that are fitted together."""
        groups: dict[object, list[int]] = {}
        for index, column in enumerate(targets.T):
            is_known = np.isfinite(column)
            if len(np.unique(column[is_known].astype(np.float32))) > 1:
                keys = {TargetSupport.SINGLE: index, TargetSupport.SAME_ROWS: is_known.tobytes()}
                groups.setdefault(keys.get(self.target_support), []).append(index)
        return list(groups.values())

    def _call_library(self, features: Array, targets: Array, settings: Settings, seed: int) -> Predictor:
        # Iterations are capped on purpose, and the libraries warn when they reach the cap.
        with warnings.catch_warnings(action="ignore"):
            try:
                return self.fit_function(features, targets, settings, seed)
            except Exception as error:
                if settings == self.defaults:
                    raise
                raise ModelError(
                    f"{self.name} cannot be fitted with the settings {settings}: {error}"
                ) from error


def check_settings(model_names: Sequence[str], settings: Settings) -> None:
    """Raise `ModelError` for a setting that none of the named models takes."""
    regressors = [load_surrogate(name) for name in model_names if name in TUNABLE_MODEL_NAMES]
    known = [key for regressor in regressors for key in (*regressor.defaults, *COMMON_SETTINGS)]
    for key in settings:
        check_choice(key, known, f"a setting of {', '.join(model_names)}")


def squeeze_targets(targets: Array) -> Array:
    """Return `targets` as scikit-learn takes them: one-dimensional if there is only one."""
    return targets if targets.shape[1] > 1 else targets[:, 0]
