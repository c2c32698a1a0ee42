import json

import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

from designloop.registry import TUNABLE_MODEL_NAMES, load_surrogate
from designloop.surrogates.regressors.svr import RBF_SVR
from designloop.surrogates.regressors.tuning import tune_settings
from tests.surrogates.support import create_data, create_inputs, fit_surrogate

TEST_FEATURES = np.random.default_rng(1).random((200, 2))
FEATURES = np.random.default_rng(0).random((60, 2))


def compute_targets(features):
    return 1.4 * np.sin(9 * features[:, :1])


DATA = create_data(FEATURES, compute_targets(FEATURES))


def predict_targets(name, settings):
    return fit_surrogate(name, DATA, settings={name: settings}).posterior.predict_mean(
        create_inputs(TEST_FEATURES)
    )


@pytest.mark.parametrize("method", ["grid", "optuna"])
def test_tuning_improves_defaults_that_are_too_smooth(method):
    settings = tune_settings(RBF_SVR, DATA, method, {"scaling": "standard"})
    assert (
        settings
        == json.loads(json.dumps(settings))
        == tune_settings(RBF_SVR, DATA, method, {"scaling": "standard"})
    )
    tuned, default = (
        np.abs(predict_targets("svr", each) - compute_targets(TEST_FEATURES)).mean()
        for each in (settings, {})
    )
    assert tuned < default / 2


def test_given_settings_stay_fixed_and_the_rest_are_searched():
    settings = tune_settings(RBF_SVR, DATA, "grid", {"C": 7, "members": 1})
    assert settings["C"] == 7
    assert set(settings) == {"C", "epsilon", "gamma"}


@pytest.mark.parametrize("name", TUNABLE_MODEL_NAMES)
def test_a_regressor_has_its_registered_name_and_searches_only_declared_settings(name):
    regressor = load_surrogate(name)
    assert regressor.name == name
    assert set(regressor.grid).union(regressor.ranges, *regressor.ensemble_settings) <= set(
        regressor.defaults
    )


@pytest.mark.parametrize(("scaling", "scaler_type"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
@pytest.mark.parametrize(("name", "kernel"), [("svr", "rbf"), ("svr_sigmoid", "sigmoid")])
def test_one_member_equals_the_library_model(scaling, scaler_type, name, kernel):
    settings, scaler = {"C": 1, "gamma": 0.1, "epsilon": 0.1}, scaler_type().fit(FEATURES)
    expected = SVR(kernel=kernel, **settings).fit(scaler.transform(FEATURES), DATA.targets[:, 0])
    actual = predict_targets(name, settings | {"members": 1, "scaling": scaling})
    np.testing.assert_allclose(actual[:, 0], expected.predict(scaler.transform(TEST_FEATURES)), atol=0.02)
