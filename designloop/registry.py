"""The surrogate models by name. Importing this module loads no numerical library."""

from pkgutil import resolve_name
from typing import Any

_REGRESSORS = "designloop.surrogates.regressors"

SURROGATE_PATHS = {
    "auto": "designloop.surrogates.ensemble:ENSEMBLE",
    "gp": "designloop.surrogates.gp.multitask:GAUSSIAN_PROCESS",
    "trees": f"{_REGRESSORS}.trees:EXTRA_TREES",
    "svr": f"{_REGRESSORS}.svr:RBF_SVR",
    "svr_sigmoid": f"{_REGRESSORS}.svr:SIGMOID_SVR",
    "bpnn": f"{_REGRESSORS}.bpnn:BPNN",
    "catboost": f"{_REGRESSORS}.catboost:CATBOOST",
    "xgboost": f"{_REGRESSORS}.xgboost:XGBOOST",
    "forest": f"{_REGRESSORS}.trees:RANDOM_FOREST",
    "ridge": f"{_REGRESSORS}.linear:RIDGE",
    "linear": f"{_REGRESSORS}.linear:LEAST_SQUARES",
}
MODEL_NAMES = tuple(SURROGATE_PATHS)
TUNABLE_MODEL_NAMES = tuple(name for name, path in SURROGATE_PATHS.items() if path.startswith(_REGRESSORS))


def load_surrogate(name: str) -> Any:
    """Import and return the `surrogates.base.Surrogate` that `name` stands for."""
    return resolve_name(SURROGATE_PATHS[name])
