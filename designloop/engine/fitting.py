"""The fitting of a `CampaignModel`: which properties get a surrogate, and which share one."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.engine.config import EngineConfig
from designloop.engine.constraints import fit_output_constraints
from designloop.engine.feasibility import fit_feasibility_model
from designloop.engine.group_fitting import GroupFit, fit_output_group
from designloop.engine.model import CampaignModel
from designloop.engine.novelty import fit_novelty_model
from designloop.engine.observations import Observations
from designloop.engine.recovery import fit_recovery
from designloop.engine.statements import find_overruled_statements
from designloop.engine.threads import limit_blas_threads
from designloop.engine.training_data import MIN_RECIPE_COUNT
from designloop.errors import InsufficientDataError
from designloop.outcomes.box_tcr import expand_box_tcr
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Columns, Recipes, concatenate_rows
from designloop.records.scope import Scope
from designloop.spec import Property, Spec

POINTS_PER_CURVE = 3
NEGLIGIBLE_ERROR_RATIO = 0.05
"""A composed formula whose held-out error is below this fraction of its sd needs no model of its own."""


def fit_model(spec: Spec, observations: Observations, config: EngineConfig | None = None) -> CampaignModel:
    """Fit every property with results for at least MIN_RECIPE_COUNT recipes here or in a related campaign.

    Raises:
        InsufficientDataError: If there is no such property.
    """
    spec, config = expand_box_tcr(spec), config or EngineConfig()
    recovery, analyses = fit_recovery(spec, observations)
    related = tuple(
        replace(task, actual_recipes=fit_recovery(spec, task)[1]) for task in observations.related
    )
    observations = replace(observations, actual_recipes=analyses, related=related)
    tasks = [observations, *related]
    default_conditions = _find_default_conditions(
        spec, concatenate_rows([task.tests.conditions for task in tasks])
    )
    with limit_blas_threads():
        fits = _GroupFitter(spec, observations, default_conditions, config).fit_groups()
        feasibility = fit_feasibility_model(spec, observations, config.surrogates)
    diagnostics: dict[str, Any] = defaultdict(dict)
    for fit in fits:
        for key, by_property in fit.diagnostics.items():
            diagnostics[key] |= by_property
    diagnostics["recovery"] = recovery.recoveries
    diagnostics["outliers"] = [
        {key: getattr(outlier, key) for key in ("sample", "property", "value", "expected")}
        for fit in fits
        for outlier in fit.group.outliers
    ]
    model = CampaignModel(
        spec,
        config,
        tuple(fit.group for fit in fits),
        fit_output_constraints(spec, concatenate_rows([task.tests.values for task in tasks])),
        fit_novelty_model(spec, Recipes.concatenate([task.recipes for task in tasks])),
        feasibility,
        recovery,
        default_conditions,
        {name: dict(fit.tuned_settings) for fit in fits for name in fit.group.names if fit.tuned_settings},
        dict(diagnostics),
    )
    model.diagnostics["overruled"] = find_overruled_statements(model, observations)
    return model


class _GroupFitter:
    def __init__(
        self, spec: Spec, observations: Observations, default_conditions: dict[str, Any], config: EngineConfig
    ) -> None:
        self.spec, self.observations, self.config = spec, observations, config
        self.default_conditions = default_conditions
        self.tasks = [observations, *observations.related]
        self.recipe_ids = [task.recipes.compute_ids() for task in self.tasks]

    def fit_groups(self) -> list[GroupFit]:
        spec, config = self.spec, self.config
        counts = {
            name: self._count_recipes(name) for name, each in spec.properties.items() if each.model != "none"
        }
        eligible = [spec.properties[name] for name, count in counts.items() if count >= MIN_RECIPE_COUNT]
        groups: dict[tuple[Any, ...], list[str]] = defaultdict(list)
        for each in eligible:
            if not each.computed or self._needs_direct_model(each, eligible):
                conditions = each.conditions if config.conditions else ()
                key = (
                    config.model or each.model,
                    conditions,
                    each.name in spec.curves,
                    repr(config.tuned.get(each.name)),
                )
                groups[key].append(each.name)
        if not groups:
            measured_counts = [count for name, count in counts.items() if spec.get_operands(name)]
            raise InsufficientDataError(
                f"{spec.name} has results for {max(measured_counts, default=0)} different recipes; "
                "a model needs "
                f"at least {MIN_RECIPE_COUNT}. Ingest more results first."
            )
        fits = [self._fit_group(tuple(names)) for names in groups.values()]
        for each in spec.computed:
            is_modelled = any(each.name in fit.held_out for fit in fits)
            if each in eligible and not is_modelled and not _is_function_of_one_property(spec, each):
                fits += self._fit_formula_if_better(each, fits)
        return fits

    def _count_recipes(self, name: str) -> int:
        pairs = zip(self.recipe_ids, self.tasks, strict=True)
        return max(len(np.unique(ids[np.isfinite(task.tests.values[name])])) for ids, task in pairs)

    def _needs_direct_model(self, formula: Property, eligible: list[Property]) -> bool:
        """Return whether an operand has no model, or the data gives the formula without its operands."""
        operands = self.spec.get_operands(formula.name)
        if any(self.spec.properties[name] not in eligible for name in operands):
            return True
        all_values = [task.tests.values for task in self.tasks]
        return any(
            np.isnan(values[name][np.isfinite(values[formula.name])]).any()
            for values in all_values
            for name in operands
        )

    def _fit_formula_if_better(self, formula: Property, fits: list[GroupFit]) -> list[GroupFit]:
        """Return a direct model of a formula if its held-out error is below that of its composition."""
        tests = self.observations.tests
        measured = get_uncensored_values(tests, formula.name)
        held_out = {name: column for fit in fits for name, column in fit.held_out.items()}
        scope = Scope(self.spec, self.observations.recipes, tests.conditions | held_out)
        composed_errors = np.abs(scope(formula.name) - measured)
        rows = np.isfinite(composed_errors)
        is_comparable = rows.any() and 2 * rows.sum() >= np.isfinite(measured).sum()
        if is_comparable and composed_errors[rows].mean() <= NEGLIGIBLE_ERROR_RATIO * measured[rows].std():
            return []
        fit = self._fit_group((formula.name,))
        direct_errors = np.abs(fit.held_out[formula.name] - measured)
        rows &= np.isfinite(direct_errors)
        if is_comparable and (not rows.any() or composed_errors[rows].sum() <= direct_errors[rows].sum()):
            return []
        return [fit]

    def _fit_group(self, names: tuple[str, ...]) -> GroupFit:
        """Fit a group; its held-out predictions are aligned with all of the campaign's tests."""
        spec, config, is_curve = self.spec, self.config, names[0] in self.spec.curves
        all_rows = [_select_rows(task, names, is_curve) for task in self.tasks]
        selected, *related = map(self._take_rows, self.tasks, all_rows, strict=True)
        model_name = config.model or spec.properties[names[0]].model
        if (
            is_curve
            and model_name == "auto"
            and not any(each.name in names for each in spec.scored_properties)
        ):
            # The search never reads a curve's points, so they are not worth an ensemble's time.
            model_name = "gp"
        fit = fit_output_group(spec, replace(selected, related=tuple(related)), names, model_name, config)
        held_out = {name: np.full(len(self.observations), np.nan) for name in names}
        for name, column in held_out.items():
            column[all_rows[0]] = fit.held_out[name]
        return replace(fit, held_out=held_out)

    def _take_rows(self, task: Observations, rows: NDArray[np.intp]) -> Observations:
        task = task.take(rows)
        conditions = {
            name: np.where(pd.isna(column), self.default_conditions[name], column)
            for name, column in task.tests.conditions.items()
        }
        has_few_compositions = len(np.unique(task.groups)) < MIN_RECIPE_COUNT
        groups = task.recipes.compute_ids() if has_few_compositions else task.groups
        return replace(task, tests=replace(task.tests, conditions=conditions), groups=groups)


def _is_function_of_one_property(spec: Spec, formula: Property) -> bool:
    """Return whether no errors of two measurements can add up or cancel in a formula."""
    return len(spec.get_operands(formula.name)) <= 1


def _select_rows(task: Observations, names: tuple[str, ...], is_curve: bool) -> NDArray[np.intp]:
    """Return the tests that have a result for `names`; of a curve, only a few evenly spaced points."""
    has_result = np.logical_or.reduce([np.isfinite(task.tests.values[name]) for name in names])
    rows = np.flatnonzero(has_result)
    if not is_curve:
        return rows
    curves = pd.Series(rows).groupby(task.tests.sample[rows])
    indices, last_indices = curves.cumcount().to_numpy(), curves.transform("size").to_numpy() - 1
    selected_indices = np.round(np.linspace(0, 1, POINTS_PER_CURVE) * last_indices[:, None])
    return np.asarray(rows[(selected_indices == indices[:, None]).any(axis=1)])


def _find_default_conditions(spec: Spec, conditions: Columns) -> dict[str, Any]:
    """Return the value that replaces each blank test condition: `design_at`, or else the mode or median."""
    defaults: dict[str, Any] = {}
    for name, condition in spec.conditions.items():
        known = pd.Series(conditions[name]).dropna()
        if condition.design_at is not None:
            defaults[name] = condition.design_at
        elif condition.choices:
            defaults[name] = known.mode()[0] if len(known) else condition.choices[0]
        else:
            defaults[name] = float(known.median()) if len(known) else 0.0
    return defaults
