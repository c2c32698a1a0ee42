"""The next batch of a campaign."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.acquisition.base import Candidates
from designloop.acquisition.cost import compute_composition_keys
from designloop.acquisition.greedy import select_greedily
from designloop.engine.advice import build_advice, describe_picks
from designloop.engine.baseline import Baseline, build_baseline, get_taken_recipes
from designloop.engine.cache import read_library_versions
from designloop.engine.config import EngineConfig
from designloop.engine.initial_design import plan_initial_batch, select_initial_recipes
from designloop.engine.model import CampaignModel
from designloop.engine.objectives import ObjectiveSampler, create_objective_sampler
from designloop.engine.observations import get_stated_recoveries
from designloop.engine.planning import create_cost_model, plan_batch
from designloop.engine.threads import limit_blas_threads
from designloop.errors import SpaceError
from designloop.optimizers.base import Optimizer
from designloop.optimizers.continuous import SpaceOptimizer
from designloop.optimizers.enumeration import ListOptimizer
from designloop.outcomes.costs import compute_remaining_budget
from designloop.outcomes.objectives import compute_objective
from designloop.records import Action, Batch, Recipes, Snapshot
from designloop.space.enumeration import find_new_rows
from designloop.space.feedstock import is_makeable
from designloop.space.fixed_inputs import fix_inputs
from designloop.space.rules import is_within_space
from designloop.space.space import Space
from designloop.spec import Spec
from designloop.surrogates.base import PATH_COUNT

type ProgressCallback = Callable[[str, float], None]

CONVERGED_GAIN = 0.01
MAX_LOOKAHEAD_COUNT = 8
MAX_REPORTED_OUTLIERS = 3


def recommend_batch(
    snapshot: Snapshot,
    model: CampaignModel | None,
    count: int,
    seed: int,
    candidates: Recipes | None = None,
    progress: ProgressCallback | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
) -> Batch:
    """Return up to `count` rows to make or measure next.

    Args:
        model: None if there are too few results; the batch then fills the space.
        candidates: The only recipes to choose from; by default, the whole space.
        fixed: The inputs and test conditions that this batch holds at one value.
    """
    rng, config = np.random.default_rng(seed), model.config if model else EngineConfig()
    spec = fix_inputs(snapshot.spec, fixed) if fixed else snapshot.spec
    taken, rows = get_taken_recipes(snapshot), np.empty(0, dtype=np.intp)
    allowed_samples = is_within_space(spec, snapshot.recipes)
    if model and fixed:
        held = {name: spec.conditions[name].design_at for name in fixed if name in spec.conditions}
        model = replace(model, default_conditions=model.default_conditions | held)
    if candidates is None:
        domain = _create_domain(spec, taken, config)
    else:
        rows = find_new_rows(candidates, taken)
        rows = rows[_filter_candidates(spec, candidates.take(rows), fixed or {})]
        domain = candidates.take(rows)
    list_rows = (
        {}
        if candidates is None or not spec.costs
        else {key: row for row, key in enumerate(candidates.compute_keys())}
    )
    if list_rows:
        allowed_samples &= np.array([key in list_rows for key in snapshot.recipes.compute_keys()], dtype=bool)

    with limit_blas_threads():
        if model and model.is_informative and (isinstance(domain, Space) or len(domain) or spec.costs):
            optimizer = _create_optimizer(spec, domain, config, rng, progress)
            batch = _optimize_batch(
                snapshot, model, optimizer, count, allowed_samples, limit_step=candidates is None
            )
        else:
            batch = _fill_batch(snapshot, spec, domain, count, rng, config)
        indices = None
        if candidates is not None and batch.candidate_indices is not None:
            origins = zip(batch.candidate_indices.tolist(), batch.recipes.compute_keys(), strict=True)
            indices = np.array(
                [list_rows[key] if row < 0 else rows[row] for row, key in origins], dtype=np.intp
            )
        batch = replace(batch, candidate_indices=indices)
        return _finish_batch(
            snapshot, model, batch, seed, count, "recipe" if candidates is None else "candidate"
        )


def recommend_repeats(
    snapshot: Snapshot, model: CampaignModel | None, sample_index: int, count: int, seed: int
) -> Batch:
    """Return `count` repeats of a sample's recipe, each from a new heat; fewer if the budget runs out."""
    spec, recipe, name = (
        snapshot.spec,
        snapshot.recipes.take([sample_index]),
        snapshot.samples["sample"].iloc[sample_index],
    )
    if not is_makeable(spec, recipe).all():
        raise SpaceError(f"The feedstock cannot make the composition of {name}. Add the stock that it needs.")
    actions: list[Action] = []
    if spec.costs:
        costs, [key] = create_cost_model(snapshot), compute_composition_keys(recipe)
        while len(actions) < count and costs.can_afford(costs.estimate_cost(key, new_heat=True)):
            actions.append(costs.commit_coupon(key, new_heat=True))
    recipes = recipe.take(np.zeros(len(actions) if spec.costs else count, dtype=np.intp))
    with limit_blas_threads():
        advice = build_advice(model, recipes, [f"confirms {name}"] * len(recipes))
        return _finish_batch(
            snapshot, model, Batch(recipes, advice, actions=tuple(actions)), seed, count, "repeat"
        )


def estimate_improvement(
    snapshot: Snapshot, model: CampaignModel | None, sample_count: int
) -> dict[str, float]:
    """Return by how much `sample_count` more samples, all aimed at one goal, should better its best value.

    The samples are valued as one batch on calibrated paths. Several rounds would learn between them, so
    this is a lower bound. A goal is left out until a sample meets the limits.
    """
    if model is None or not model.is_informative:
        return {}
    spec, rng, improvements = snapshot.spec, np.random.default_rng(0), {}
    with limit_blas_threads():
        domain, baseline = (
            _create_domain(spec, get_taken_recipes(snapshot), model.config),
            build_baseline(snapshot, model),
        )
        if not baseline.has_feasible_sample:
            return {}
        optimizer = _create_optimizer(spec, domain, model.config, rng, None)
        sampler = create_objective_sampler(
            model, optimizer.sample_probes(baseline.measured), True, limit_step=True
        )
        acquisition = baseline.create_acquisition(sampler)
        selection, pool = optimizer.select_batch(
            acquisition, sampler.evaluate_candidates, min(sample_count, 4)
        )
        recipes = Recipes.concatenate(
            [baseline.measured, *(each.recipes for each in (*selection.picks, pool))]
        )
        paths = model.sample_paths(recipes, [each.name for each in spec.scored_properties])
    is_feasible, measured_count = sampler.compute_margins(recipes, paths) >= 0, len(baseline.measured_rows)
    for goal in sampler.goals:
        objectives = np.where(is_feasible, compute_objective(goal, paths[goal.name]), -np.inf)
        best = objectives[:, :measured_count].max(axis=1)
        objectives, best = objectives[np.isfinite(best)], best[np.isfinite(best)]
        gains, total = (objectives - best[:, None]).clip(0), 0.0
        for _ in range(min(sample_count, PATH_COUNT) if len(gains) else 0):
            pick = gains[:, gains.mean(axis=0).argmax()]
            gains, total = (gains - pick[:, None]).clip(0), total + float(pick.mean())
        improvements[goal.name] = total
    return improvements


def _create_domain(spec: Spec, taken: Recipes, config: EngineConfig) -> Space | Recipes:
    """Return the search space, or its untried recipes if they are few enough to enumerate."""
    space = Space(spec)
    remaining = space.list_remaining_recipes(taken, config.optimizer.max_enumerated)
    return space if remaining is None else remaining


def _filter_candidates(spec: Spec, candidates: Recipes, fixed: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Return which candidates the stock can make, and have the values that `fixed` holds."""
    mask, table = is_makeable(spec, candidates), candidates.to_frame()
    for name in fixed:
        if parameter := spec.process.get(name):
            mask &= (
                table[name] == parameter.choices[0]
                if parameter.choices
                else np.isclose(table[name], parameter.low, atol=0)
            )
        elif spec.composition and name in spec.elements:
            mask &= np.isclose(candidates.get_amounts([name])[:, 0], spec.composition.elements[name].low)
    return np.asarray(mask)


def _create_optimizer(
    spec: Spec,
    domain: Space | Recipes,
    config: EngineConfig,
    rng: np.random.Generator,
    progress: ProgressCallback | None,
) -> Optimizer:
    report_progress = progress or (lambda label, fraction: None)
    report_progress("Searching", 0.0)
    if isinstance(domain, Recipes):
        return ListOptimizer(spec, domain, rng)
    return SpaceOptimizer(
        spec, domain, config.optimizer, rng, lambda fraction: report_progress("Choosing", fraction)
    )


def _fill_batch(
    snapshot: Snapshot,
    spec: Spec,
    domain: Space | Recipes,
    count: int,
    rng: np.random.Generator,
    config: EngineConfig,
) -> Batch:
    taken = get_taken_recipes(snapshot)
    actions: list[Action] = []
    if spec.costs:
        recipes, rows, actions = plan_initial_batch(
            spec, domain, taken, count, rng, config, create_cost_model(snapshot)
        )
    else:
        recipes, rows = select_initial_recipes(spec, domain, taken, count, rng, config)
    advice = build_advice(None, recipes, ["fills the space evenly"] * len(recipes))
    return Batch(recipes, advice, candidate_indices=rows, actions=tuple(actions))


def _optimize_batch(
    snapshot: Snapshot,
    model: CampaignModel,
    optimizer: Optimizer,
    count: int,
    allowed_samples: NDArray[np.bool_],
    limit_step: bool,
) -> Batch:
    """`candidate_indices` holds the picks' origins, and -1 for an existing sample."""
    baseline = build_baseline(snapshot, model)
    actions: list[Action] = []
    probes = optimizer.sample_probes(baseline.measured)
    sampler = create_objective_sampler(model, probes, baseline.has_feasible_sample, limit_step)
    selection, pool = optimizer.select_batch(
        baseline.create_acquisition(sampler), sampler.evaluate_candidates, count
    )
    if snapshot.spec.costs:
        selection, actions = plan_batch(
            baseline, sampler, optimizer, (selection, pool), count, allowed_samples
        )
        # The coupons of a heat stay together, in the order of the heats' first picks.
        heats = [action.heat for action in actions]
        order = sorted(range(len(actions)), key=lambda index: heats.index(heats[index]))
        selection, actions = (
            replace(selection, picks=tuple(selection.picks[i] for i in order)),
            [actions[i] for i in order],
        )
    picks = Candidates.concatenate([pool.take([]), *selection.picks])
    reasons = describe_picks(snapshot, sampler, picks, baseline.measured) if len(picks) else []
    for index, action in enumerate(actions):
        if action.sample is not None:
            reasons[index] = (
                f"{reasons[index].partition(':')[0]}, once it has its {', '.join(action.measure)}"
            )
    next_picks = select_greedily(selection.acquisition, pool, min(count, MAX_LOOKAHEAD_COUNT)).picks
    details = {"reference": sampler.reference_values} | _estimate_gains(
        baseline, sampler, selection.picks, next_picks
    )
    advice = build_advice(model, picks.recipes, reasons)
    return Batch(
        picks.recipes, advice, details=details, candidate_indices=picks.origins, actions=tuple(actions)
    )


def _estimate_gains(
    baseline: Baseline,
    sampler: ObjectiveSampler,
    picks: tuple[Candidates, ...],
    next_picks: tuple[Candidates, ...],
) -> dict[str, Any]:
    """Return what this batch and the next should add, as fractions of the measured hypervolume."""
    calibrated = replace(sampler, posterior_scale=None)
    measured_only = replace(baseline, pending_rows=baseline.pending_rows[:0])
    volume = measured_only.create_acquisition(calibrated).hypervolume.volume if sampler.goals else 0
    if not (picks and baseline.has_feasible_sample and volume > 0):
        return {"gain": None, "next_gain": None, "converged": False}
    acquisition, totals = baseline.create_acquisition(calibrated), []
    candidates = calibrated.evaluate_candidates(
        Recipes.concatenate([each.recipes for each in (*picks, *next_picks)])
    )
    for row in range(len(candidates)):
        acquisition = acquisition.add_pending_candidates(candidates.take([row]))
        totals.append(acquisition.total_gain / volume)
    gain = totals[len(picks) - 1]
    return {"gain": gain, "next_gain": totals[-1] - gain, "converged": gain < CONVERGED_GAIN}


def _finish_batch(
    snapshot: Snapshot, model: CampaignModel | None, batch: Batch, seed: int, count: int, noun: str
) -> Batch:
    """Add the forecasts, the details to be stored and the remarks."""
    size, diagnostics = len(batch.recipes), model.diagnostics if model else {}
    forecasts = model.predict(batch.recipes) if model and size else pd.DataFrame(index=range(size))
    columns = [f"{name}_{part}" for name in snapshot.spec.properties for part in ("pred", "lo", "hi")]
    details = {
        **batch.details,
        **diagnostics,
        "compensation": get_stated_recoveries(snapshot),
        "versions": read_library_versions(),
    }
    remarks = []
    if size < count:
        remarks.append(_describe_shortfall(snapshot, batch, count, noun))
    if details.get("converged"):
        remarks.append(
            f"Little is left to gain: this batch should add less than {CONVERGED_GAIN:.0%} to the front."
        )
    for outlier in diagnostics.get("outliers", [])[-MAX_REPORTED_OUTLIERS:]:
        remarks.append(
            "{sample} has {property} = {value:.4g} where {expected:.4g} was expected, "
            "and no other result confirms it. "
            "Check the entry, or repeat the sample with propose --confirm.".format(**outlier)
        )
    remarks += diagnostics.get("overruled", [])
    return replace(
        batch,
        forecasts=forecasts.reindex(columns=columns),
        seed=seed,
        details=details,
        remarks=tuple(remarks),
    )


def _describe_shortfall(snapshot: Snapshot, batch: Batch, count: int, noun: str) -> str:
    size = len(batch.recipes)
    if (budget := compute_remaining_budget(snapshot)) is not None:
        costs = create_cost_model(snapshot)
        budget -= sum(action.cost for action in batch.actions)
        if budget < costs.heat_cost + costs.coupon_cost:
            return (
                f"The budget allows {size} of {count} rows, and leaves {max(budget, 0):g}. "
                "Raise costs.budget to go on."
            )
    if size == 0:
        return f"No new {noun} is left: every one is made, pending or excluded."
    return f"Only {size} new {noun}{'s are' if size > 1 else ' is'} left for this batch, not {count}."
