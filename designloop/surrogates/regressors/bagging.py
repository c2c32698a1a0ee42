"""A regressor as a surrogate: members that each leave out some compositions, plus a random residual.

Members agree far from the data, where they know least. So most of the variance comes from a random function
that is 0 at the data, and as large as the held-out errors at the held-out distance.
"""

from dataclasses import dataclass

import numpy as np

from designloop.errors import ModelError
from designloop.surrogates.base import PATH_COUNT, Array, FitResult, Inputs, Mask, Settings, TrainingData
from designloop.surrogates.calibration import FOLD_COUNT, create_group_folds, fit_correlation_factor
from designloop.surrogates.random_features import FourierPaths, compute_distances
from designloop.surrogates.regressors.base import Predictor, Regressor
from designloop.surrogates.regressors.preprocessing import (
    FeatureScaler,
    fit_feature_scaler,
    fit_mean_coefficients,
)

SMALL_DATA_ROWS = 300
MIN_NOISE_SD = 0.005


@dataclass(frozen=True)
class ResidualProcess:
    """The error that all members share: its sd is `sds` (targets,) at `typical_distance` from the data."""

    training_points: Array
    relevance: Array
    typical_distance: float
    sds: Array
    prior_paths: tuple[FourierPaths, ...]
    correlation_factor: Array

    def compute_sds(self, distances: Array) -> Array:
        """Return shape (rows, targets). It saturates at the greater of the targets' sd and 2 * `sds`."""
        variances = (distances[:, None] / self.typical_distance * self.sds) ** 2
        limits = np.maximum(1, 2 * self.sds) ** 2
        return np.asarray(np.sqrt(variances / (1 + variances / limits)))

    def sample_paths(self, features: Array) -> Array:
        independent = np.stack([paths.evaluate_paths(features) for paths in self.prior_paths], axis=-1)
        distances = compute_distances(features * self.relevance, self.training_points).min(axis=1)
        return np.asarray(independent @ self.correlation_factor * self.compute_sds(distances))


@dataclass(frozen=True)
class BaggedPosterior:
    scaler: FeatureScaler
    coefficients: Array
    members: tuple[Predictor, ...]
    residual: ResidualProcess

    def sample_paths(self, inputs: Inputs) -> Array:
        predictions = self._predict_members(inputs)
        mean = predictions.mean(axis=0)
        # Antithetic pairs keep the mean of the paths exact for any number of members.
        deviations = np.stack([predictions - mean, mean - predictions], axis=1)
        deviations = deviations.reshape(2 * len(predictions), *mean.shape)
        repeated = deviations[np.arange(PATH_COUNT) % len(deviations)]
        return np.asarray(mean + repeated + self.residual.sample_paths(inputs.features))

    def predict_mean(self, inputs: Inputs) -> Array:
        return np.asarray(self._predict_members(inputs).mean(axis=0))

    def _predict_members(self, inputs: Inputs) -> Array:
        features = self.scaler.scale_features(inputs.features)
        predictions = np.stack([member.predict_targets(features) for member in self.members])
        return np.asarray(predictions + inputs.basis @ self.coefficients)


def fit_bagged(regressor: Regressor, data: TrainingData, settings: Settings) -> FitResult:
    """With the setting `members=1` this is one plain model of all rows, and no row is held out."""
    rng = np.random.default_rng(0)
    scaler, coefficients = fit_feature_scaler(data, settings), fit_mean_coefficients(data)
    features, points = scaler.scale_features(data.inputs.features), data.inputs.features * data.relevance
    prior_means = data.inputs.basis @ coefficients
    residuals = data.targets - prior_means
    folds = _create_member_folds(regressor, data, settings, rng)
    members = [
        regressor.fit_predictor(features[~fold], residuals[~fold], settings, seed)
        for seed, fold in enumerate(folds)
    ]
    predictions = np.stack([member.predict_targets(features) for member in members])
    distances = np.zeros(folds.shape)
    for row, fold in zip(distances, folds, strict=True):
        row[fold] = compute_distances(points[fold], points[~fold]).min(axis=1)

    held_out, held_out_distances = (
        _average_where(predictions, folds[..., None]),
        _average_where(distances, folds),
    )
    training_rmse = _compute_rms(_average_where(predictions, ~folds[..., None]) - residuals, 0.0)
    held_out_rmse = _compute_rms(held_out - residuals, np.maximum(2 * training_rmse, 0.3))
    noise_sds = _estimate_noise(data, np.clip(training_rmse, 0.25 * held_out_rmse, 0.8 * held_out_rmse))
    sds = np.sqrt(np.maximum(held_out_rmse**2 - noise_sds**2, noise_sds**2 / 4))

    points = np.unique(points, axis=0)
    width = max(float(2 * points.var(axis=0).sum()) ** 0.5, 0.1)
    typical_distance = max(float(_compute_rms(held_out_distances, width / 2)), width / 100)
    length_scales = max(width, typical_distance) / data.relevance
    prior_paths = tuple(FourierPaths.sample_prior(length_scales, rng) for _ in sds)
    correlation_factor = fit_correlation_factor((held_out - residuals) / sds)
    process = ResidualProcess(points, data.relevance, typical_distance, sds, prior_paths, correlation_factor)
    variances = (
        process.compute_sds(held_out_distances) ** 2 + predictions.var(axis=0).mean(axis=0) + noise_sds**2
    )
    posterior = BaggedPosterior(scaler, coefficients, tuple(members), process)
    return FitResult(posterior, noise_sds, held_out + prior_means, np.sqrt(variances), coefficients)


def _create_member_folds(
    regressor: Regressor, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> Mask:
    """Return the rows that each member leaves out, shape (members, rows)."""
    count = settings.get(
        "members", FOLD_COUNT * (regressor.fold_repeats if len(data) < SMALL_DATA_ROWS else 1)
    )
    if not isinstance(count, int) or not 1 <= count <= PATH_COUNT // 2:
        raise ModelError(f"The setting members is {count}; expected an integer from 1 to {PATH_COUNT // 2}.")
    if count == 1 or data.group_count == 1:
        return np.zeros((1, len(data)), dtype=bool)
    folds: list[Mask] = []
    while len(folds) < count:
        folds += create_group_folds(data.group_ids, min(FOLD_COUNT, count), rng)
    return np.array(folds[:count])


def _average_where(values: Array, mask: Mask) -> Array:
    """Return the mean along the first axis of the masked values; NaN where there are none."""
    counts, totals = mask.sum(axis=0), np.where(mask, values, 0).sum(axis=0)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _compute_rms(errors: Array, default: Array | float) -> Array:
    mean_squares = _average_where(errors**2, np.isfinite(errors))
    return np.where(np.isnan(mean_squares), default, np.sqrt(mean_squares))


def _estimate_noise(data: TrainingData, prior_sds: Array) -> Array:
    """Pool the scatter of replicates, the stated variances, and `prior_sds` with two degrees of freedom."""
    replicate_ids = np.unique(data.inputs.features, axis=0, return_inverse=True)[1].ravel()
    variances = []
    for values, stated, prior_sd in zip(data.targets.T, data.noise_variances.T, prior_sds, strict=True):
        is_known = np.isfinite(values)
        ids, values, stated = replicate_ids[is_known], values[is_known], stated[is_known]
        counts = np.bincount(ids)
        means = np.bincount(ids, values) / np.maximum(counts, 1)
        sum_of_squares = ((values - means[ids]) ** 2).sum() + stated.sum()
        degrees_of_freedom = len(values) - np.count_nonzero(counts) + np.count_nonzero(stated)
        variances.append((sum_of_squares + 2 * prior_sd**2) / (degrees_of_freedom + 2))
    return np.asarray(np.maximum(np.sqrt(variances), MIN_NOISE_SD))
