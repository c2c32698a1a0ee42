"""The contract that every registered surrogate must meet."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from designloop.registry import MODEL_NAMES
from designloop.surrogates.archive import load_archive, save_archive
from designloop.surrogates.base import PATH_COUNT, Inputs, MeanPrior
from designloop.surrogates.calibration import Z90, fit_interval_scales
from tests.surrogates.support import create_data, create_inputs, fit_surrogate

pytestmark = [
    pytest.mark.parametrize("name", MODEL_NAMES),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

NOISE_SD = 0.05
TEST_FEATURES = np.random.default_rng(1).random((300, 3))
TEST_INPUTS = create_inputs(TEST_FEATURES)


def compute_targets(features):
    trend = 3.2 * (features[:, 0] - 0.5) + 0.8 * features[:, 1] * features[:, 2] - 0.2
    return np.column_stack([trend, -0.8 * trend + 1.5 * (features[:, 1] - 0.5)])


def create_default_data():
    rng = np.random.default_rng(0)
    features = rng.random((40, 3))
    targets = compute_targets(features) + NOISE_SD * rng.standard_normal((40, 2))
    targets[:5, 0] = targets[5:9, 1] = np.nan
    return create_data(features, targets)


@cache
def fit_default_data(name):
    return fit_surrogate(name, create_default_data())


def test_learns_from_rows_with_missing_targets(name):
    means, expected = (
        fit_default_data(name).posterior.predict_mean(TEST_INPUTS),
        compute_targets(TEST_FEATURES),
    )
    assert np.abs(means - expected).mean() < 0.4 * np.abs(expected).mean()


def test_calibrated_intervals_cover_new_measurements(name):
    fit, data = fit_default_data(name), create_default_data()
    scales = fit_interval_scales((data.targets - fit.held_out_means) / fit.held_out_sds, data.group_ids)
    paths = fit.posterior.sample_paths(TEST_INPUTS)
    measurements = np.random.default_rng(2).normal(compute_targets(TEST_FEATURES), NOISE_SD)
    z_scores = (measurements - paths.mean(axis=0)) / (scales * np.hypot(paths.std(axis=0), fit.noise_sds))
    assert (np.abs(z_scores) < Z90).mean() > 0.8
    assert np.sqrt(np.mean(z_scores**2)) > 0.45


def test_paths_are_fixed_functions_around_the_mean(name):
    posterior = fit_default_data(name).posterior
    paths = posterior.sample_paths(TEST_INPUTS)
    assert paths.shape == (PATH_COUNT, len(TEST_INPUTS), 2)
    np.testing.assert_allclose(
        posterior.sample_paths(TEST_INPUTS.take(slice(7, 3, -1))), paths[:, 7:3:-1], atol=1e-3
    )
    np.testing.assert_allclose(paths.mean(axis=0), posterior.predict_mean(TEST_INPUTS), atol=1e-3)


def test_variance_grows_away_from_the_data(name):
    posterior, features = fit_default_data(name).posterior, create_default_data().inputs.features[9:]
    near, far = (
        posterior.sample_paths(create_inputs(features + shift)).std(axis=0).mean() for shift in (0, 2)
    )
    assert far > 1.5 * near


def test_is_reproducible_and_survives_serialisation(name):
    file = io.BytesIO()
    save_archive(fit_surrogate(name, create_default_data()).posterior, file)
    file.seek(0)
    expected = fit_default_data(name).posterior.sample_paths(TEST_INPUTS)
    np.testing.assert_allclose(load_archive(file).sample_paths(TEST_INPUTS), expected, atol=1e-12)


def test_held_out_predictions_exclude_their_composition(name):
    rng = np.random.default_rng(2)
    group_ids = np.repeat(np.arange(30), 2)
    noise = rng.standard_normal((30, 1))[group_ids]
    fit = fit_surrogate(name, create_data(rng.random((30, 3))[group_ids], noise, group_ids))
    assert np.mean((fit.held_out_means - noise) ** 2) > 0.9 * noise.var()


def test_fits_the_residual_of_the_prior_mean(name):
    def create_prior_inputs(features):
        return Inputs(features, 1.4 * np.sin(25 * features[:, :1] * features[:, 1:2]))

    inputs, test_inputs = (
        create_prior_inputs(np.random.default_rng(3).random((16, 3))),
        create_prior_inputs(TEST_FEATURES),
    )
    prior = MeanPrior(np.array([0.7]), np.array([0.35]), np.zeros(1, dtype=int), residual_variance=0.4)
    data = replace(create_data(inputs.features, inputs.basis), inputs=inputs, mean_priors=((prior,),))
    errors = fit_surrogate(name, data).posterior.predict_mean(test_inputs) - test_inputs.basis
    assert np.abs(errors).mean() < 0.15


@pytest.mark.parametrize(
    ("features", "targets"),
    [
        ([[0.0], [1.0]], [[-1.0], [1.0]]),
        ([[0.0], [0.5], [1.0]], [[0.0, -1.2], [0.0, 0.0], [0.0, 1.2]]),
        ([[0.5], [0.5], [0.5]], [[-1.2], [0.0], [1.2]]),
        ([[0.0], [0.3], [0.6], [1.0]], [[-1, np.nan], [1, np.nan], [np.nan, -1], [np.nan, 1]]),
    ],
    ids=["two rows", "a constant target", "one recipe", "no row with both targets"],
)
def test_degenerate_data_gives_a_finite_posterior(name, features, targets):
    fit = fit_surrogate(name, create_data(np.array(features), np.array(targets, dtype=float)))
    assert np.isfinite(fit.posterior.sample_paths(create_inputs(TEST_FEATURES[:, :1]))).all()
    assert (fit.noise_sds > 0).all()
