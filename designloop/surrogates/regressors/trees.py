"""Random forests and extremely randomised trees."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from designloop.surrogates.base import Array, Indices, Settings
from designloop.surrogates.regressors.base import Regressor, TargetSupport, squeeze_targets

GRID = {"max_features": (0.3, 0.6, 1.0), "min_samples_leaf": (1, 3)}
RANGES = {"max_features": (0.1, 1.0), "min_samples_leaf": (1, 8)}


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, concatenated. `children` is (nodes, 2), and a leaf is its own child."""

    roots: Indices
    split_features: Indices
    thresholds: Array
    children: Indices
    values: Array

    def predict_targets(self, features: Array) -> Array:
        # The trees were grown on single-precision features.
        flat_features = features.astype(np.float32).ravel()
        leaves = np.repeat(self.roots, len(features))
        active, nodes = np.arange(len(leaves)), leaves.copy()
        offsets = np.tile(np.arange(len(features)) * features.shape[1], len(self.roots))
        while len(active):
            goes_right = flat_features[offsets + self.split_features[nodes]] > self.thresholds[nodes]
            children = self.children.ravel()[2 * nodes + goes_right]
            leaves[active] = children
            has_moved = children != nodes
            active, nodes, offsets = active[has_moved], children[has_moved], offsets[has_moved]
        return np.asarray(self.values[leaves].reshape(len(self.roots), len(features), -1).mean(axis=0))


def _fit_forest(class_name: str, features: Array, targets: Array, settings: Settings, seed: int) -> Forest:
    from sklearn import ensemble

    options = dict(settings)
    if isinstance(fraction := options["max_features"], float) and 0 < fraction <= 1:
        # With one feature to choose from, a split would ignore the targets.
        options["max_features"] = max(int(fraction * features.shape[1]), min(2, features.shape[1]))
    # One thread: scikit-learn's threads race on the warning filters, and then print spurious warnings.
    model = getattr(ensemble, class_name)(random_state=seed, n_jobs=1, **options)
    trees = [estimator.tree_ for estimator in model.fit(features, squeeze_targets(targets))]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.hstack([(tree.children_left, tree.children_right) for tree in trees]).T
    absolute_children = children + np.repeat(roots, sizes)[:, None]
    children = np.where(children < 0, np.arange(len(children))[:, None], absolute_children)
    split_features = np.concatenate([tree.feature for tree in trees]).clip(0)
    thresholds = np.concatenate([tree.threshold for tree in trees])
    values = np.concatenate([tree.value[:, :, 0] for tree in trees])
    return Forest(roots, split_features, thresholds, np.ascontiguousarray(children), values)


RANDOM_FOREST = Regressor(
    "forest",
    partial(_fit_forest, "RandomForestRegressor"),
    TargetSupport.SAME_ROWS,
    defaults={"n_estimators": 40, "max_features": 0.7, "min_samples_leaf": 1},
    grid=GRID,
    ranges=RANGES,
)
EXTRA_TREES = Regressor(
    "trees",
    partial(_fit_forest, "ExtraTreesRegressor"),
    TargetSupport.SAME_ROWS,
    defaults={"n_estimators": 30, "max_features": 0.3, "min_samples_leaf": 1},
    grid=GRID,
    ranges=RANGES,
)
