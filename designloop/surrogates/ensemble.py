"""The default surrogate: the multi-task GP, with its mean stacked with the regressors' on shared folds.

Stacking follows Breiman, Machine Learning 24 (1996) 49. The sample paths keep the GP's covariance.
"""

from dataclasses import dataclass, replace

import numpy as np

from designloop.registry import load_surrogate
from designloop.surrogates.base import Array, FitResult, Inputs, Posterior, Settings, TrainingData
from designloop.surrogates.calibration import create_shared_folds
from designloop.surrogates.config import SurrogateConfig
from designloop.surrogates.gp.multitask import GAUSSIAN_PROCESS
from designloop.surrogates.random_features import compute_distances
from designloop.surrogates.regressors.base import Predictor, Regressor
from designloop.surrogates.regressors.preprocessing import (
    FeatureScaler,
    fit_feature_scaler,
    fit_mean_coefficients,
)
from designloop.surrogates.regressors.tuning import create_tuning_loss

# The prior weight of a regressor, relative to the GP's.
SMALL_DATA_WEIGHT = 0.1
LARGE_DATA_WEIGHTS = {"trees": 1.1, "catboost": 0.9}
TUNED_WEIGHT = 0.4
MIN_UNEXPLAINED_VARIANCE = 0.05
"""Full-size tree models are worth their time only if the GP leaves more than this of a target's variance."""
MAX_SUBSAMPLE_ROWS = 800
"""Where the GP leaves less, the regressors train on a random subsample: an SVR's cost is quadratic."""
MAX_PROBE_COUNT = 300


@dataclass(frozen=True)
class EnsembleMember:
    """A regressor of the prior mean's residual, with its weight (targets,)."""

    scaler: FeatureScaler
    predictor: Predictor
    weights: Array


@dataclass(frozen=True)
class EnsemblePosterior:
    """The GP is best at another test of a known alloy, so the regressors fade within `radius` of the data."""

    gp: Posterior
    coefficients: Array
    members: tuple[EnsembleMember, ...]
    training_features: Array
    radius: float
    near_share: float

    def sample_paths(self, inputs: Inputs) -> Array:
        paths = self.gp.sample_paths(inputs)
        return paths + self._compute_correction(inputs, paths.mean(axis=0))

    def predict_mean(self, inputs: Inputs) -> Array:
        means = self.gp.predict_mean(inputs)
        return means + self._compute_correction(inputs, means)

    def _compute_correction(self, inputs: Inputs, gp_means: Array) -> Array:
        gp_residuals, correction = gp_means - inputs.basis @ self.coefficients, np.zeros_like(gp_means)
        for member in self.members:
            residuals = member.predictor.predict_targets(member.scaler.scale_features(inputs.features))
            correction += member.weights * (residuals - gp_residuals)
        distances = compute_distances(inputs.features, self.training_features).min(axis=1)
        nearness = np.exp(-((distances / self.radius) ** 2))
        return np.asarray(correction * (1 - (1 - self.near_share) * nearness)[:, None])


class Ensemble:
    def fit_posterior(self, data: TrainingData, config: SurrogateConfig) -> FitResult:
        gp_fit = GAUSSIAN_PROCESS.fit_posterior(data, config)
        unexplained = np.ma.masked_invalid((gp_fit.held_out_means - data.targets) ** 2).mean(axis=0).max()
        is_large = len(data) > config.large_data_rows and bool(unexplained > MIN_UNEXPLAINED_VARIANCE)
        prior_weights = _select_regressors(data, config, is_large)
        if not prior_weights:
            return gp_fit
        coefficients = fit_mean_coefficients(data)
        prior_means = data.inputs.basis @ coefficients
        residuals, folds = data.targets - prior_means, create_shared_folds(data.group_ids)
        regressors = [load_surrogate(name) for name in prior_weights]
        is_used = is_large | (np.random.default_rng(0).permutation(len(data)) < MAX_SUBSAMPLE_ROWS)
        subsample = data.take(is_used)
        all_settings = [_select_settings(regressor, subsample, config, is_large) for regressor in regressors]
        scalers = [fit_feature_scaler(data, settings) for settings in all_settings]
        held_out = np.empty((len(regressors), *residuals.shape))
        for means, regressor, settings, scaler in zip(
            held_out, regressors, all_settings, scalers, strict=True
        ):
            features = scaler.scale_features(data.inputs.features)
            for fold in folds:
                rows = is_used & ~fold
                predictor = regressor.fit_predictor(features[rows], residuals[rows], settings, 0)
                means[fold] = predictor.predict_targets(features[fold]) + prior_means[fold]
        held_out = np.concatenate([gp_fit.held_out_means[None], held_out])
        default_weights = np.array([1, *prior_weights.values()])
        weights = np.column_stack(
            [_fit_weights(errors.T, default_weights, data, config) for errors in (held_out - data.targets).T]
        )

        members = []
        for row, regressor, settings, scaler in zip(
            weights[1:], regressors, all_settings, scalers, strict=True
        ):
            if row.any():
                features = scaler.scale_features(data.inputs.features)
                predictor = regressor.fit_predictor(features[is_used], residuals[is_used], settings, 0)
                members.append(EnsembleMember(scaler, predictor, row))
        training_features = np.unique(data.inputs.features, axis=0)
        posterior = EnsemblePosterior(
            gp_fit.posterior,
            coefficients,
            tuple(members),
            training_features,
            _compute_radius(data),
            config.near_regressor_share,
        )
        member_weights = {name: share * weights[0] for name, share in gp_fit.member_weights.items()}
        return replace(
            gp_fit,
            posterior=posterior,
            held_out_means=(weights[:, None] * held_out).sum(axis=0),
            member_weights=member_weights | dict(zip(prior_weights, weights[1:], strict=True)),
        )


def _select_regressors(data: TrainingData, config: SurrogateConfig, is_large: bool) -> dict[str, float]:
    """Return the prior weight of each regressor that competes."""
    weights = {}
    if data.group_count >= config.min_ensemble_groups and config.regressor_names:
        weights = dict.fromkeys(config.regressor_names, SMALL_DATA_WEIGHT)
        if is_large:
            weights |= LARGE_DATA_WEIGHTS
    for name in config.settings if data.group_count > 2 else ():
        weights[name] = max(weights.get(name, 0), TUNED_WEIGHT)
    return weights


def _select_settings(
    regressor: Regressor, data: TrainingData, config: SurrogateConfig, is_large: bool
) -> Settings:
    """Return the stored settings, or else the best of the regressor's cheap candidates on one fold."""
    if regressor.name in config.settings:
        return config.settings[regressor.name]
    if is_large:
        return {} if regressor.name in LARGE_DATA_WEIGHTS else regressor.ensemble_settings[0]
    return min(regressor.ensemble_settings, key=create_tuning_loss(regressor, data, {}, fold_count=1))


def _fit_weights(errors: Array, default_weights: Array, data: TrainingData, config: SurrogateConfig) -> Array:
    """Minimise the absolute held-out `errors` (members, rows) plus a KL penalty, by mirror descent."""
    rows = np.isfinite(errors).all(axis=0)
    group_count = len(np.unique(data.group_ids[rows]))
    if group_count < min(config.min_ensemble_groups, data.group_count) / 2:
        return np.eye(len(errors))[0]
    errors = errors[:, rows]
    errors = errors / (np.abs(errors).mean(axis=1).min() + 1e-12)
    weights, penalty = default_weights / default_weights.sum(), config.weight_prior_groups / group_count
    for _ in range(60):
        error_gradient = errors @ np.sign(weights @ errors) / errors.shape[1]
        gradient = (error_gradient + penalty * np.log(weights / default_weights)) / max(2 * penalty, 1)
        step = np.clip(gradient - gradient @ weights, -0.5, 0.5)
        weights = np.maximum(weights * np.exp(-step), 1e-9)
        weights /= weights.sum()
    weights[weights < config.min_member_weight] = 0
    return np.asarray(weights / weights.sum())


def _compute_radius(data: TrainingData) -> float:
    """Return half the median distance from a row to the nearest row of another composition."""
    probes = data.take(slice(None, None, 1 + len(data) // MAX_PROBE_COUNT))
    distances = compute_distances(probes.inputs.features, data.inputs.features)
    distances[probes.group_ids[:, None] == data.group_ids] = np.inf
    return max(float(np.median(distances.min(axis=1))) / 2, 1e-6)


ENSEMBLE = Ensemble()
