"""Global feature importance: permutation importance, XGBoost gain, SHAP values and physical prior terms.

Permutation importance follows Breiman, Machine Learning 45 (2001) 5; TreeSHAP follows Lundberg et al.,
Nature Machine Intelligence 2 (2020) 56.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from designloop.engine.model import CampaignModel
from designloop.engine.observations import Observations
from designloop.errors import ModelError, check_choice
from designloop.features.encoder import FeatureSet, fit_encoder
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Array
from designloop.spec import Spec
from designloop.surrogates.regressors.catboost import CATBOOST
from designloop.surrogates.regressors.xgboost import XGBOOST

SHAP_MODELS = ("xgboost", "forest", "catboost")
MIN_TEST_COUNT = 5
MAX_SHAP_ROWS = 600
MAX_TRAINING_ROWS = 2000
FOREST_TREE_COUNT = 100
MAX_SPLIT_FEATURES = 100
TREND_BIN_COUNT = 5
MIN_MONOTONICITY = 0.7
MIN_RELIABLE_R2 = 0.1


@dataclass(frozen=True)
class Drivers:
    """The feature importances of one property.

    `ranking` has a row per input, by descending mean |SHAP|. `inputs` and `shap` (in the property's unit)
    have shape (tests, inputs). `r2` is the forest's out-of-bag R². `physical_terms` has a row per `term` of
    the property's physical prior, with its mean absolute `deviation` over the tests, in the property's
    unit, and its `share` of all the deviations.
    """

    ranking: pd.DataFrame
    inputs: pd.DataFrame
    shap: pd.DataFrame
    r2: float
    physical_terms: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def is_reliable(self) -> bool:
        return self.r2 > MIN_RELIABLE_R2


def find_drivers(
    spec: Spec,
    observations: Observations,
    names: Sequence[str],
    features: FeatureSet,
    model: str,
    top: int,
    progress: Callable[[str, float], None] | None = None,
    campaign_model: CampaignModel | None = None,
) -> dict[str, Drivers]:
    """Rank the inputs of the properties `names`.

    `model` names the source of the SHAP values, and `campaign_model` supplies the physical terms. An input
    is `shared` if it is among the first `top` of both rankings.
    """
    check_choice(model, SHAP_MODELS, "a model with SHAP values")
    values = pd.DataFrame({name: get_uncensored_values(observations.tests, name) for name in names})
    values = values.loc[:, (values.count() >= MIN_TEST_COUNT) & (values.nunique() > 1)].dropna(how="all")
    values = values.iloc[_subsample_rows(len(values), MAX_TRAINING_ROWS)]
    observations, values = observations.take(values.index), values.reset_index(drop=True)
    inputs = _build_inputs(spec, observations, features, values) if len(values) else pd.DataFrame()
    if inputs.empty:
        raise ModelError(
            f"Ranking the inputs of {', '.join(names)} needs at least {MIN_TEST_COUNT} results that vary, "
            "from recipes that vary. Ingest more results."
        )
    joint_shap = _compute_catboost_shap(inputs, values) if model == "catboost" else None
    prior_terms = (
        campaign_model.compute_prior_terms(observations.recipes, observations.tests.conditions)
        if campaign_model
        else {}
    )
    drivers = {}
    for index, name in enumerate(values):
        if progress:
            progress(f"Explaining {name}", index / values.shape[1])
        target = values[name].dropna()
        ranked = _rank_inputs(
            inputs.loc[target.index], target, joint_shap[name] if joint_shap else model, top
        )
        drivers[name] = replace(ranked, physical_terms=_rank_terms(prior_terms.get(name, {}), target.index))
    return drivers


def build_ranking_table(drivers: Mapping[str, Drivers]) -> pd.DataFrame:
    rankings = {name: importances.ranking for name, importances in drivers.items()}
    return pd.concat(rankings, names=["property"]).reset_index(level=0).reset_index(drop=True)


def _subsample_rows(row_count: int, max_count: int) -> Any:
    return np.sort(np.random.default_rng(0).permutation(row_count)[:max_count])


def _build_inputs(
    spec: Spec, observations: Observations, features: FeatureSet, values: pd.DataFrame
) -> pd.DataFrame:
    """Build the features that vary within a column of `values`, except fixed and balance elements."""
    recipes, conditions = observations.actual_recipes, observations.tests.conditions
    encoder = fit_encoder(spec, recipes, conditions, features)
    table = pd.DataFrame(encoder.compute_raw_features(spec, recipes, conditions), columns=encoder.names)
    if composition := spec.composition:
        fixed = [element.symbol for element in composition.elements.values() if element.fixed]
        table = table.drop(columns=[composition.balance, *fixed], errors="ignore")
    matrix = table.to_numpy(np.float32)
    ranges = np.array([np.ptp(matrix[column.notna()], axis=0) for _, column in values.items()])
    table = table.loc[:, (ranges > 0).any(axis=0)]
    for name in (*spec.process, *spec.conditions):
        # The second indicator of a binary choice is redundant, and would be ranked as having no effect.
        indicators = [column for column in table if column.startswith(f"{name} = ")]
        if len(indicators) == 2 and table[indicators].sum(axis=1).eq(1).all():
            table = table.drop(columns=indicators[1])
    if features == "jarvis":
        # Features with identical ranks would divide one importance between them.
        scaled = (table - table.min()) / (table.max() - table.min())
        table = table.loc[:, ~scaled.round(7).rank().T.duplicated()]
    return table


def _rank_terms(terms: Mapping[str, Array], rows: pd.Index) -> pd.DataFrame:
    """Rank prior terms by mean absolute deviation, which is the mean |SHAP| of an additive model."""
    if not terms:
        return pd.DataFrame()
    contributions = pd.DataFrame(terms).loc[rows]
    contributions = contributions.loc[:, contributions.nunique() > 1]
    deviations = (contributions - contributions.mean()).abs().mean().sort_values(ascending=False)
    shares = _normalize_importances(deviations.to_numpy())
    return pd.DataFrame({"term": deviations.index, "deviation": deviations.to_numpy(), "share": shares})


def _rank_inputs(inputs: pd.DataFrame, target: pd.Series, shap: str | pd.DataFrame, top: int) -> Drivers:
    """`shap` is a table of precomputed SHAP values, or the name of the model to compute them from."""
    from sklearn.ensemble import RandomForestRegressor
    from xgboost import XGBRegressor

    features, targets = inputs.to_numpy(np.float32), ((target - target.mean()) / target.std()).to_numpy()
    feature_fraction = min(1.0, MAX_SPLIT_FEATURES / features.shape[1])
    forest = RandomForestRegressor(
        FOREST_TREE_COUNT, max_features=feature_fraction, max_leaf_nodes=256, random_state=0
    ).fit(features, targets)
    booster = XGBRegressor(
        **XGBOOST.defaults,
        colsample_bytree=feature_fraction,
        importance_type="total_gain",
        n_jobs=1,
    ).fit(features, targets)
    if isinstance(shap, str):
        subset = inputs.iloc[_subsample_rows(len(inputs), MAX_SHAP_ROWS)]
        shap_values = _compute_shap(forest if shap == "forest" else booster, subset) * target.std()
        shap = pd.DataFrame(shap_values, index=subset.index, columns=inputs.columns)
    explained = inputs.loc[shap.index]
    error_increases, r2 = _compute_permutation_importance(forest, features, targets)
    importances = {"forest": error_increases, "xgboost": booster.feature_importances_}
    ranking = pd.DataFrame(importances, index=inputs.columns).apply(_normalize_importances)
    is_top = (ranking.rank(ascending=False, method="first") <= top) & (ranking > 0)
    ranking = ranking.assign(
        shared=is_top.all(axis=1),
        shap=shap.abs().mean(),
        effect=[_classify_effect(explained[name], shap[name]) for name in explained],
    )
    ranking = ranking.sort_values("shap", ascending=False, kind="stable").rename_axis("input").reset_index()
    return Drivers(ranking, explained, shap, r2)


def _compute_shap(model: Any, inputs: pd.DataFrame) -> Array:
    from shap import TreeExplainer

    return np.asarray(TreeExplainer(model).shap_values(inputs.to_numpy(np.float32)), dtype=float)


def _compute_catboost_shap(inputs: pd.DataFrame, values: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Compute each property's SHAP values from one multi-target model."""
    targets = ((values - values.mean()) / values.std()).to_numpy()
    settings = {"rsm": min(1.0, MAX_SPLIT_FEATURES / inputs.shape[1])}
    fitted: Any = CATBOOST.fit_predictor(inputs.to_numpy(), targets, settings, 0)
    rows = {
        name: column.dropna().index[_subsample_rows(column.count(), MAX_SHAP_ROWS)]
        for name, column in values.items()
    }
    explained = inputs.loc[sorted(set().union(*rows.values()))]
    shap = _compute_shap(fitted.predictors[0].model, explained).reshape(*explained.shape, -1)
    shap *= values.std().to_numpy()
    return {
        name: pd.DataFrame(shap[..., index], index=explained.index, columns=inputs.columns).loc[rows[name]]
        for index, name in enumerate(values)
    }


def _compute_permutation_importance(forest: Any, features: Any, targets: Array) -> tuple[Array, float]:
    """Return the increase in out-of-bag squared error from permuting each feature, and the out-of-bag R²."""
    rng, error_increases = np.random.default_rng(0), np.zeros(features.shape[1])
    prediction_sums, prediction_counts = np.zeros((2, len(targets)))
    for tree, in_bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        out_of_bag = np.setdiff1d(np.arange(len(targets)), in_bag)
        if not len(out_of_bag):
            continue
        rows, expected = np.ascontiguousarray(features[out_of_bag]), targets[out_of_bag]
        predicted = tree.predict(rows, check_input=False)
        prediction_sums[out_of_bag] += predicted
        prediction_counts[out_of_bag] += 1
        error = np.mean((predicted - expected) ** 2)
        for column in np.unique(tree.tree_.feature[tree.tree_.feature >= 0]):
            rows[:, column] = rng.permutation(rows[:, column])
            error_increases[column] += np.mean((tree.tree_.predict(rows).ravel() - expected) ** 2) - error
            rows[:, column] = features[out_of_bag, column]
    residuals = prediction_sums / np.maximum(prediction_counts, 1) - targets
    return error_increases, float(1 - np.mean(residuals**2) / targets.var())


def _normalize_importances(importances: Array) -> Array:
    positive = np.maximum(importances, 0).astype(float)
    return np.asarray(positive / (positive.sum() or 1))


def _classify_effect(values: pd.Series, shap: pd.Series) -> str:
    """Return "raises" or "lowers" if the binned SHAP values are nearly monotonic in `values`."""
    if shap.nunique() < 2:
        return "none"
    steps = shap.groupby(np.ceil(TREND_BIN_COUNT * values.rank(pct=True))).mean().diff()
    net_change, threshold = steps.sum(), MIN_MONOTONICITY * steps.abs().sum()
    return "raises" if net_change > threshold else "lowers" if net_change < -threshold else "mixed"
