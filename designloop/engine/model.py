"""A campaign's fitted model: predictions and sample paths of every property, in the campaign's units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from designloop.engine.config import EngineConfig
from designloop.engine.constraints import OutputConstraints
from designloop.engine.feasibility import FeasibilityModel
from designloop.engine.novelty import NoveltyModel
from designloop.engine.output_group import OutputGroup
from designloop.engine.perturbation import propagate_scatter, shift_inputs
from designloop.engine.recovery import RecoveryModel
from designloop.outcomes.objectives import compute_limit_margin
from designloop.records import Array, Columns, Recipes, concatenate_rows, take_rows
from designloop.records.scope import Scope
from designloop.spec import Spec
from designloop.surrogates.base import PATH_COUNT
from designloop.surrogates.calibration import Z90
from designloop.surrogates.random_features import sample_antithetic_normals

CHUNK_SIZE = 1000
OUTLIER_PROBABILITY = 0.5
"""The probability that an unconfirmed extreme is real."""
YIELD_SAMPLE_COUNT = 256


@dataclass(frozen=True)
class CampaignModel:
    """Every method takes nominal recipes, and applies the learned recovery itself.

    Attributes:
        default_conditions: The value that replaces each blank test condition.
        tuned_settings: What `EngineConfig.tune` selected, by property and regressor.
        diagnostics: JSON values: `weights`, `noise`, `priors`, `prior_means` and `sources` by property;
            `recovery` by element; and the lists `outliers` and `overruled`.
    """

    spec: Spec
    config: EngineConfig
    groups: tuple[OutputGroup, ...]
    constraints: OutputConstraints
    novelty: NoveltyModel
    feasibility: FeasibilityModel | None
    recovery: RecoveryModel
    default_conditions: dict[str, Any]
    tuned_settings: dict[str, dict[str, Any]]
    diagnostics: dict[str, Any]

    @property
    def weights(self) -> dict[str, dict[str, float]]:
        """For each property, the weight of each surrogate in its predictions."""
        return dict(self.diagnostics["weights"])

    @cached_property
    def modelled_names(self) -> tuple[str, ...]:
        """The properties that have a surrogate; formulas that have none are composed from these."""
        return tuple(name for group in self.groups for name in group.names)

    @property
    def is_informative(self) -> bool:
        """Whether it can rank recipes by a goal or a limit. Results that are all equal cannot."""
        constants = {
            name
            for group in self.groups
            for name, flag in zip(group.names, group.is_constant, strict=True)
            if flag
        }
        inputs = [
            self.find_dependencies(each.name)
            for each in self.spec.scored_properties
            if self.has_property(each.name)
        ]
        return any(not names or names - constants for names in inputs)

    def find_dependencies(self, name: str) -> set[str]:
        """Return the properties, modelled or unmodelled, from which a property's prediction is composed."""
        property_spec = self.spec.properties[name]
        if name in self.modelled_names or not (property_spec.formula and property_spec.computed):
            return {name}
        operands = [each for each in property_spec.formula.names if each in self.spec.properties]
        return {dependency for each in operands for dependency in self.find_dependencies(each)}

    def has_property(self, name: str) -> bool:
        return self.find_dependencies(name).issubset(self.modelled_names)

    def predict_mean(
        self, recipes: Recipes, conditions: Columns | None = None, names: Iterable[str] | None = None
    ) -> Columns:
        """Return the central prediction (rows,) of every property; only `names` need be computed."""

        def predict_chunk(chunk: Recipes, chunk_conditions: Columns) -> Columns:
            analyses = self.recovery.predict_analyses(self.spec, chunk)
            values: Columns = {}
            for group in self._select_groups(names):
                inputs = group.build_inputs(self.spec, analyses, chunk_conditions)
                values |= group.untransform_targets(group.posterior.predict_mean(inputs))
            return self._complete_values(values, chunk, chunk_conditions, (len(chunk),))

        return self._map_chunks(predict_chunk, recipes, conditions)

    def sample_paths(
        self,
        recipes: Recipes,
        names: Iterable[str],
        scale: float | None = None,
        conditions: Columns | None = None,
    ) -> Columns:
        """Return noise-free values (PATH_COUNT, rows) of every property; only `names` need be computed.

        `scale` multiplies the deviations from the mean; None applies the calibrated scales.
        """
        conditions = self.fill_conditions(conditions, len(recipes))
        analyses = self.recovery.predict_analyses(self.spec, recipes)
        values: Columns = {}
        for group in self._select_groups(names):
            paths = group.posterior.sample_paths(group.build_inputs(self.spec, analyses, conditions))
            means = paths.mean(axis=0)
            deviations = paths - means
            deviations *= scale or group.interval_scales
            values |= group.untransform_targets(means + deviations)
        return self._complete_values(values, recipes, conditions, (PATH_COUNT, len(recipes)))

    def sample_measurements(self, recipes: Recipes, conditions: Columns | None = None) -> Columns:
        """Return calibrated results (PATH_COUNT, rows) of a new test, noise included."""
        return self._predict_distribution(recipes, self.fill_conditions(conditions, len(recipes)))[1]

    def predict(self, recipes: Recipes, conditions: Columns | None = None) -> pd.DataFrame:
        """Return `P_pred`, `P_lo` and `P_hi` for each property P: a 90% interval for a new measurement."""
        return pd.DataFrame(self._map_chunks(self._predict_intervals, recipes, conditions))

    def predict_success_probability(self, recipes: Recipes) -> Array:
        return (
            self.feasibility.predict_probability(self.spec, recipes)
            if self.feasibility
            else np.ones(len(recipes))
        )

    def predict_yield(self, recipes: Recipes) -> Array:
        """Return the expected fraction (rows,) of production within the limits, under `[tolerances]`."""
        from scipy.special import ndtri

        limited = [
            each for each in self.spec.scored_properties if each.has_limits and self.has_property(each.name)
        ]
        rng = np.random.default_rng(0)
        # A Latin hypercube sample of the deviations.
        quantiles = ndtri((np.arange(YIELD_SAMPLE_COUNT) + 0.5) / YIELD_SAMPLE_COUNT)
        shifts = {name: sd * rng.permutation(quantiles) for name, sd in self.spec.tolerances.items()}
        yields = np.ones(len(recipes))
        for row in range(len(recipes) if limited else 0):
            produced = shift_inputs(self.spec, recipes.take(np.full(YIELD_SAMPLE_COUNT, row)), shifts)
            paths = self.sample_paths(produced, [each.name for each in limited], scale=1.0)
            margins = np.array([compute_limit_margin(each, paths[each.name]) for each in limited])
            yields[row] = (margins >= 0).all(axis=0).mean()
        return yields

    def compute_prior_terms(
        self, recipes: Recipes, conditions: Columns | None = None
    ) -> dict[str, dict[str, Array]]:
        """Return the additive terms (rows,) of each property's physical estimate."""
        conditions = self.fill_conditions(conditions, len(recipes))
        analyses = self.recovery.predict_analyses(self.spec, recipes)
        return {
            each.name: dict(each.physics.compute_basis(self.spec, analyses, conditions).terms)
            for group in self.groups
            for each in group.pipeline.knowledge
            if each.physics
        }

    def compute_flags(self, recipes: Recipes) -> list[str]:
        """Return why each recipe's prediction deserves caution; "" if it does not."""
        flags, conditions = (
            self.novelty.compute_flags(self.spec, recipes),
            self.fill_conditions(None, len(recipes)),
        )
        for group in (group for group in self.groups if group.outliers):
            inputs = group.build_inputs(
                self.spec, self.recovery.predict_analyses(self.spec, recipes), conditions
            )
            for outlier in group.outliers:
                for row in np.flatnonzero(outlier.compute_influence(inputs) > 0.1):
                    flags[row] = f"the {outlier.property} of {outlier.sample} is unconfirmed: repeat it"
        return flags

    def fill_conditions(self, conditions: Columns | None, row_count: int) -> Columns:
        """Return every test condition, with the default wherever `conditions` is absent or blank."""
        filled = {}
        for name, default in self.default_conditions.items():
            defaults = np.full(
                row_count, default, dtype=object if self.spec.conditions[name].choices else float
            )
            given = (conditions or {}).get(name)
            filled[name] = defaults if given is None else np.where(pd.isna(given), defaults, given)
        return filled

    def _select_groups(self, names: Iterable[str] | None) -> Iterable[OutputGroup]:
        if names is None:
            return self.groups
        required = {dependency for name in names for dependency in self.find_dependencies(name)}
        return [group for group in self.groups if required.intersection(group.names)]

    def _map_chunks(
        self, function: Callable[[Recipes, Columns], Columns], recipes: Recipes, conditions: Columns | None
    ) -> Columns:
        """Apply `function` to consecutive chunks of rows, which bounds the memory."""
        filled = self.fill_conditions(conditions, len(recipes))
        chunks = (slice(start, start + CHUNK_SIZE) for start in range(0, max(len(recipes), 1), CHUNK_SIZE))
        return concatenate_rows([function(recipes.take(chunk), take_rows(filled, chunk)) for chunk in chunks])

    def _predict_distribution(self, recipes: Recipes, conditions: Columns) -> tuple[Columns, Columns]:
        """Return the modelled properties' (low, central, high), shape (3, rows), and sampled measurements."""
        spec, analyses = self.spec, self.recovery.predict_analyses(self.spec, recipes)
        quantiles: Columns = {}
        samples: Columns = {}
        for seed, group in enumerate(self.groups):
            inputs = group.build_inputs(spec, analyses, conditions)
            paths, noise_sds = (
                group.posterior.sample_paths(inputs),
                group.compute_noise_sds(spec, analyses, conditions),
            )
            means = paths.mean(axis=0)
            deviations = group.interval_scales * (paths - means)
            half_widths = Z90 * np.hypot(deviations.std(axis=0), noise_sds)
            quantiles |= group.untransform_targets(
                np.stack([means - half_widths, means, means + half_widths])
            )
            errors = (
                sample_antithetic_normals(np.random.default_rng(seed), len(group.names))
                @ group.correlation_factor
            )
            samples |= group.untransform_targets(means + deviations + errors[:, None] * noise_sds)
            for outlier in group.outliers:
                shifts = outlier.compute_influence(inputs) * (outlier.value - quantiles[outlier.property][1])
                quantiles[outlier.property] += np.stack(
                    [shifts.clip(max=0), OUTLIER_PROBABILITY * shifts, shifts.clip(0)]
                )
                samples[outlier.property][: int(OUTLIER_PROBABILITY * PATH_COUNT)] += shifts
        return quantiles, self._complete_values(samples, recipes, conditions, (PATH_COUNT, len(recipes)))

    def _predict_intervals(self, recipes: Recipes, conditions: Columns) -> Columns:
        quantiles, samples = self._predict_distribution(recipes, conditions)
        centers = {name: values[1] for name, values in quantiles.items()}
        centers = self._complete_values(centers, recipes, conditions, (len(recipes),))
        analysis_sds: Columns = {}
        if input_sds := self.recovery.scatter_sds:
            # A new melt's analysis scatters about the expected one.
            repeated = take_rows(conditions, np.tile(np.arange(len(recipes)), len(input_sds) + 1))
            analysis_sds = propagate_scatter(
                self.spec, recipes, input_sds, lambda rows: self.predict_mean(rows, repeated)
            )
        table: Columns = {}
        for name, center in centers.items():
            bounds = (
                quantiles[name][::2]
                if name in quantiles
                else np.quantile(samples[name], [0.05, 0.95], axis=0)
            )
            extra_width = Z90 * analysis_sds.get(name, 0) if self.spec.get_operands(name) else 0
            low = center - np.hypot((center - bounds[0]).clip(0), extra_width)
            high = center + np.hypot((bounds[1] - center).clip(0), extra_width)
            low, high = self.constraints.clip_values({name: np.stack([low, high])})[name]
            table |= {f"{name}_pred": center, f"{name}_lo": low, f"{name}_hi": high}
        return table

    def _complete_values(
        self, values: Columns, recipes: Recipes, conditions: Columns, shape: tuple[int, ...]
    ) -> Columns:
        """Return every property in campaign order, constrained, with formulas computed; NaN if unknown."""
        values = self.constraints.project_values(values)
        for each in self.spec.computed:
            if each.name not in values:
                value = Scope(self.spec, recipes, conditions | values)(each.name)
                values |= self.constraints.clip_values({each.name: value})
        return {name: np.broadcast_to(values.get(name, np.nan), shape) for name in self.spec.properties}
