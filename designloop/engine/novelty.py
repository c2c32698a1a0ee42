"""How far a recipe lies from the measured ones."""

from dataclasses import dataclass

import numpy as np

from designloop.features.encoder import Encoder, fit_encoder
from designloop.records import Array, Recipes
from designloop.spec import Spec
from designloop.surrogates.random_features import compute_distances

MAX_PROBE_COUNT = 500
FAR_SPACING_RATIO = 1.5


@dataclass(frozen=True)
class NoveltyModel:
    """`spacing` is the distance within which 95% of the measured recipes have a neighbour."""

    encoder: Encoder
    measured_features: Array
    spacing: float
    measured_elements: tuple[str, ...]

    def encode_recipes(self, spec: Spec, recipes: Recipes) -> Array:
        """Return the amounts and settings, each scaled by its range, shape (rows, features)."""
        return self.encoder.encode_rows(spec, recipes, {})

    def compute_relative_distances(self, features: Array) -> Array:
        """Return each row's distance to the nearest measured recipe, in units of `spacing`."""
        # A blank choice is encoded as a blend of all choices, and is no distance from any.
        is_choice = np.array([" = " in name for name in self.encoder.names])
        weights = ~(is_choice & (features > 0) & (features < 1))
        measured = self.measured_features.T
        squares = (weights @ measured**2 - 2 * (weights * features) @ measured).min(axis=1)
        squares += (weights * features**2).sum(axis=1)
        return np.asarray(np.sqrt(squares.clip(0)) / self.spacing)

    def compute_flags(self, spec: Spec, recipes: Recipes) -> list[str]:
        """Return why each recipe is an extrapolation; "" if it is not."""
        features, names = self.encode_recipes(spec, recipes), np.array(self.encoder.names)
        low, high = self.measured_features.min(axis=0), self.measured_features.max(axis=0)
        is_outside = np.maximum(low - features, features - high) > 0.25 * (high - low) + 0.02
        is_far = self.compute_relative_distances(features) > FAR_SPACING_RATIO
        unmeasured = [
            (index, each) for index, each in enumerate(recipes.elements) if each not in self.measured_elements
        ]
        flags = []
        for row in range(len(recipes)):
            if new_elements := [symbol for index, symbol in unmeasured if recipes.amounts[row, index] > 0]:
                flags.append(f"no data has {', '.join(new_elements)}")
            elif is_outside[row].any():
                flags.append(f"outside the data in {', '.join(names[is_outside[row]][:3])}")
            else:
                flags.append("far from the data" if is_far[row] else "")
        return flags


def fit_novelty_model(spec: Spec, recipes: Recipes) -> NoveltyModel:
    encoder = fit_encoder(spec, recipes, {}, "plain")
    features, spacing = np.unique(encoder.encode_rows(spec, recipes, {}), axis=0), 0.0
    if len(features) > 1:
        distances = compute_distances(features[:: 1 + len(features) // MAX_PROBE_COUNT], features)
        spacing = float(np.quantile(np.partition(distances, 1, axis=1)[:, 1], 0.95))
    return NoveltyModel(encoder, features, max(spacing, 0.1), recipes.present_elements)
