"""Held-out evaluation of surrogate models against a baseline that predicts the training mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from designloop.analysis.splits import Fold
from designloop.engine.config import EngineConfig
from designloop.engine.constraints import OutputConstraints, compute_order_gap
from designloop.engine.fitting import fit_model
from designloop.engine.model import CampaignModel
from designloop.engine.observations import Observations, compute_composition_ids
from designloop.engine.training_data import MIN_RECIPE_COUNT
from designloop.errors import ModelError
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Array, Columns, Recipes
from designloop.spec import Spec
from designloop.spec.ordering import OrderConstraint

BASELINE_MODEL = "mean"
NO_SKILL_NOTE = "no better than the mean"
MIN_RELATIVE_GAIN = 0.02


@dataclass(frozen=True)
class Evaluation:
    """Held-out predictions, each model's CPU `seconds` of fitting, and the `tuned` settings that were stored.

    `predictions` has a row per held-out value and model: `held_out` (the test set's label), `property`,
    `model`, `measured`, `pred`, `lo`, `hi`, `baseline` (the training mean), `composition` (an id) and `seen`
    (whether that composition is in the training set). `ordered` and `ordered_unaided` are 1 where the test's
    predictions satisfy the campaign's order constraints, after and before projection onto them.
    """

    predictions: pd.DataFrame
    seconds: dict[str, float]
    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def repeated(self) -> float:
        """The fraction of held-out values whose composition is also in the training set."""
        return float(self.predictions["seen"].mean())

    @property
    def scores(self) -> pd.DataFrame:
        """A row per test set, property and model, by ascending MAE, with the baseline last in each group."""
        rows = []
        for (label, name), group in self.predictions.groupby(["held_out", "property"], sort=False):
            by_model = dict(iter(group.groupby("model", sort=False)))
            scores = [{"model": model} | _score_predictions(table) for model, table in by_model.items()]
            scores.sort(key=lambda score: score["mae"])
            first = next(iter(by_model.values()))
            baseline_errors = _compute_errors(first["measured"], first["baseline"])
            scores.append({"model": BASELINE_MODEL, "note": ""} | baseline_errors)
            rows += [{"held_out": label, "property": name} | score for score in scores]
        return pd.DataFrame(rows)


def evaluate_models(
    spec: Spec,
    folds: Sequence[Fold],
    names: Sequence[str],
    models: Sequence[str],
    config: EngineConfig,
    progress: Callable[[str, float], None] | None = None,
) -> Evaluation:
    """Score `models` on the properties `names`. Scaling and tuning use each fold's training set only."""
    tables, seconds = [], dict.fromkeys(models, 0.0)
    valid_folds = [fold for fold in folds if len(np.unique(fold.training.groups)) >= MIN_RECIPE_COUNT]
    for index, (model_name, fold) in enumerate(product(models, valid_folds)):
        if progress:
            progress(f"Fitting {model_name}", index / (len(models) * len(valid_folds)))
        start_time = process_time()
        model = fit_model(spec, fold.training, replace(config, model=model_name))
        seconds[model_name] += process_time() - start_time
        for label, held_out in fold.held_out.items():
            table = _predict_held_out(model, fold.training, held_out, names)
            tables.append(table.assign(held_out=label, model=model_name))
    if not any(len(table) for table in tables):
        raise ModelError(
            f"Too little data to evaluate {spec.name}: a held-out set needs results for at least "
            f"{MIN_RECIPE_COUNT + 1} distinct {'compositions' if spec.composition else 'recipes'}. "
            "Ingest more results."
        )
    predictions = pd.concat(tables, ignore_index=True)
    order = np.argsort(predictions["property"].map(list(names).index), kind="stable")
    return Evaluation(predictions.iloc[order].reset_index(drop=True), seconds)


def _predict_held_out(
    model: CampaignModel, training: Observations, held_out: Observations, names: Sequence[str]
) -> pd.DataFrame:
    recipes, conditions = held_out.recipes, held_out.tests.conditions
    forecast = model.predict(recipes, conditions)
    composition_ids = compute_composition_ids(Recipes.concatenate([recipes, training.recipes]))
    seen = np.isin(composition_ids[: len(recipes)], composition_ids[len(recipes) :])
    common = {"composition": held_out.groups, "seen": seen, "ordered": np.nan, "ordered_unaided": np.nan}
    orders = [
        o for o in model.constraints.orders if model.has_property(o.lower) and model.has_property(o.upper)
    ]
    if orders:
        projected = {name: forecast[f"{name}_pred"].to_numpy() for name in model.spec.properties}
        unprojected = replace(model, constraints=OutputConstraints()).predict_mean(recipes, conditions)
        common["ordered"] = _is_ordered(orders, projected)
        common["ordered_unaided"] = _is_ordered(orders, unprojected)
    tables = [
        pd.DataFrame(
            {"property": name, "measured": get_uncensored_values(held_out.tests, name)}
            | {suffix: forecast[f"{name}_{suffix}"] for suffix in ("pred", "lo", "hi")}
            | {"baseline": pd.Series(get_uncensored_values(training.tests, name)).mean(), **common}
        )
        for name in names
    ]
    return pd.concat(tables).dropna(subset=["measured", "pred", "baseline"])


def _is_ordered(orders: Sequence[OrderConstraint], values: Columns) -> Array:
    violations = [compute_order_gap(order, values) < 0 for order in orders]
    return np.asarray(~np.any(violations, axis=0), dtype=float)


def _compute_errors(measured: pd.Series, predicted: pd.Series) -> dict[str, Any]:
    """Compute the regression metrics. MAPE, in percent, skips zeros and is NaN for values of both signs."""
    errors = (predicted - measured).abs()
    has_one_sign = measured.min() * measured.max() >= 0
    return {
        "tests": len(errors),
        "mae": errors.mean(),
        "mape": 100 * (errors / measured.abs())[measured != 0].mean() if has_one_sign else np.nan,
        "rmse": np.sqrt((errors**2).mean()),
        "r2": 1 - (errors**2).mean() / measured.var(ddof=0) if measured.nunique() > 1 else np.nan,
    }


def _score_predictions(table: pd.DataFrame) -> dict[str, Any]:
    return _compute_errors(table["measured"], table["pred"]) | {
        "coverage": table["measured"].between(table["lo"], table["hi"]).mean(),
        "width": (table["hi"] - table["lo"]).mean(),
        "in_order": table["ordered"].mean(),
        "in_order_unaided": table["ordered_unaided"].mean(),
        "note": "" if _outperforms_baseline(table) else NO_SKILL_NOTE,
    }


def _outperforms_baseline(table: pd.DataFrame) -> bool:
    """Return whether the reduction in absolute error exceeds its standard error, clustered by composition."""
    baseline_errors = (table["baseline"] - table["measured"]).abs()
    gains = baseline_errors - (table["pred"] - table["measured"]).abs()
    cluster_sums = (gains - gains.mean()).groupby(table["composition"]).sum()
    standard_error = np.sqrt((cluster_sums**2).sum())
    return bool(gains.sum() > max(standard_error, MIN_RELATIVE_GAIN * baseline_errors.sum()))
