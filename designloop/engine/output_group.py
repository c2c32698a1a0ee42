"""One fitted surrogate, for the properties that share a model and test conditions."""

from dataclasses import dataclass

import numpy as np

from designloop.engine.inputs import InputPipeline, center_basis
from designloop.records import Array, Columns, Recipes
from designloop.spec import Spec
from designloop.surrogates.base import Inputs, Posterior
from designloop.surrogates.random_features import compute_distances
from designloop.surrogates.transforms import OutcomeTransform

# Held-out errors describe new alloys more than repeated tests, so they scale the noise only so far.
MIN_NOISE_SCALE, MAX_NOISE_SCALE = 0.9, 1.4


@dataclass(frozen=True)
class Outlier:
    """An unconfirmed extreme, in its property's unit. It widens intervals within `radius` of `features`."""

    sample: str
    property: str
    value: float
    expected: float
    features: Array
    radius: float

    def compute_influence(self, inputs: Inputs) -> Array:
        """Return shape (rows,): 1 at the outlier's recipe, and 0 away from it or if repeats contradict it."""
        distances = compute_distances(inputs.features, self.features[None])[:, 0]
        return np.exp(-((distances / self.radius) ** 2)) if self.radius else np.zeros(len(inputs))


@dataclass(frozen=True)
class OutputGroup:
    """Arrays have shape (targets,) and are on the transformed scale.

    Attributes:
        interval_scales: The calibration factors on the posterior sds.
        correlation_factor: Shape (targets, targets): correlates measurement errors as the held-out ones are.
        is_constant: Whether all results of a target are equal.
        held_out_r2: The fraction of each target's variance that held-out predictions explain.
    """

    names: tuple[str, ...]
    pipeline: InputPipeline
    basis_center: Array
    transforms: tuple[OutcomeTransform, ...]
    posterior: Posterior
    noise_sds: Array
    interval_scales: Array
    correlation_factor: Array
    is_constant: tuple[bool, ...]
    held_out_r2: Array
    outliers: tuple[Outlier, ...]

    def build_inputs(self, spec: Spec, recipes: Recipes, conditions: Columns) -> Inputs:
        return center_basis(self.pipeline.build_inputs(spec, recipes, conditions), self.basis_center)

    def untransform_targets(self, values: Array) -> Columns:
        """Return a column per property, in its own unit, from shape (..., targets)."""
        pairs = enumerate(zip(self.names, self.transforms, strict=True))
        return {name: transform.untransform_samples(values[..., index]) for index, (name, transform) in pairs}

    def compute_noise_sds(self, spec: Spec, recipes: Recipes, conditions: Columns) -> Array:
        """Return the sd (rows, targets) of a measurement about a sample path.

        A change in a feature that never varied in the data adds up to the targets' whole sd.
        """
        unseen_change = self.pipeline.encoder.compute_unseen_change(spec, recipes, conditions)
        noise_sds = self.noise_sds * self.interval_scales.clip(MIN_NOISE_SCALE, MAX_NOISE_SCALE)
        return np.asarray(np.hypot(noise_sds, unseen_change[:, None]))
