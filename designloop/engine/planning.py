"""Cost-aware batches: the cost of a coupon, heats with coupons left, and samples that lack a measurement."""

from dataclasses import replace

import numpy as np
import pandas as pd

from designloop.acquisition.base import AcquisitionConfig, Candidates
from designloop.acquisition.cost import Completions, CostModel, compute_composition_keys, select_by_cost
from designloop.acquisition.greedy import Selection
from designloop.engine.baseline import Baseline
from designloop.engine.objectives import ObjectiveSampler
from designloop.optimizers.base import Optimizer
from designloop.outcomes.costs import compute_measured_mask, compute_remaining_budget
from designloop.outcomes.measurements import find_yielded_properties, select_measurements
from designloop.records import Action, Recipes, Snapshot
from designloop.spec import Spec

MAX_OPEN_HEAT_COUNT = 40
MAX_NEW_HEAT_COUNT = 6


def create_cost_model(snapshot: Snapshot, deferred: tuple[str, ...] = ()) -> CostModel:
    """`deferred` names the measurements that a new coupon leaves for later."""
    spec, costs = snapshot.spec, snapshot.spec.costs
    assert costs is not None
    measure = select_measurements(spec, deferred)
    budget, capacity = compute_remaining_budget(snapshot), costs.samples_per_heat or np.inf
    model = CostModel(
        costs.heat,
        costs.sample + _sum_costs(spec, measure),
        _sum_costs(spec, select_measurements(spec)) - _sum_costs(spec, measure),
        measure,
        capacity,
        np.inf if budget is None else budget,
    )
    rows = np.flatnonzero(snapshot.has_state("measured", "failed", "pending"))
    samples = snapshot.samples.iloc[rows].assign(row=rows, is_usable=~snapshot.has_state("failed")[rows])
    heats = samples.groupby("heat", sort=False).agg(
        row=("row", "first"), count=("row", "size"), is_usable=("is_usable", "any")
    )
    # A heat whose every coupon failed is taken to be lost.
    heats = heats[heats["is_usable"] & (heats["count"] < capacity)]
    keys = compute_composition_keys(snapshot.recipes.take(heats["row"].to_numpy(np.intp)))
    for key, name, count in zip(keys, heats.index, heats["count"], strict=True):
        model.open_heats.setdefault(key, []).append((name, capacity - count))
    return model


def plan_batch(
    baseline: Baseline,
    sampler: ObjectiveSampler,
    optimizer: Optimizer,
    search_result: tuple[Selection, Candidates],
    count: int,
    allowed_samples: np.ndarray,
) -> tuple[Selection, list[Action]]:
    """Replace the picks of a cost-blind search by those with the greatest gain per cost.

    `allowed_samples` (samples,) marks the existing samples that may be measured again.
    """
    snapshot, config = baseline.snapshot, sampler.model.config.acquisition
    (selection, pool), acquisition = search_result, baseline.create_acquisition(sampler)
    costs = create_cost_model(snapshot, _find_deferred_measurements(snapshot, count, config))
    pool = Candidates.concatenate([*selection.picks, pool])
    new_heats = pool.recipes.take(np.arange(min(len(selection.picks), MAX_NEW_HEAT_COUNT)))
    heats = Recipes.concatenate([new_heats, _select_open_heats(baseline, sampler, costs)])
    pool = optimizer.generate_coupons(acquisition, sampler.evaluate_candidates, heats, pool)
    completions = _find_completions(baseline, sampler, allowed_samples, pool)
    return select_by_cost(acquisition, pool, completions, costs, count, config)


def _sum_costs(spec: Spec, names: tuple[str, ...]) -> float:
    return sum(spec.properties[name].cost for name in names)


def _find_deferred_measurements(snapshot: Snapshot, count: int, config: AcquisitionConfig) -> tuple[str, ...]:
    """Return the dearest measurements, if a cheaper goal or limit can screen samples for them first."""
    spec, sample_count = snapshot.spec, len(snapshot.samples)
    required = select_measurements(spec)
    highest = max((spec.properties[name].cost for name in required), default=0)
    dearest = tuple(name for name in required if spec.properties[name].cost == highest)
    assert spec.costs is not None
    coupon_cost = spec.costs.sample + _sum_costs(spec, required)
    heat_share = spec.costs.heat / min(config.max_planned_coupons, spec.costs.samples_per_heat or np.inf)
    other_cost = heat_share + coupon_cost - _sum_costs(spec, dearest)
    budget = compute_remaining_budget(snapshot)
    operands = [
        find_yielded_properties(spec, spec.get_operands(each.name))
        for each in spec.scored_properties
        if spec.get_operands(each.name)
    ]
    if (
        highest <= config.min_deferral_ratio * other_cost
        # A screened coupon is wasted unless the budget also covers its completion.
        or (budget is not None and budget < count * (spec.costs.heat + coupon_cost))
        or not any(names.isdisjoint(dearest) for names in operands)
        or any(
            compute_measured_mask(snapshot.tests, name, sample_count).sum() < config.min_results_to_defer
            for name in dearest
        )
    ):
        return ()
    return dearest


def _select_open_heats(baseline: Baseline, sampler: ObjectiveSampler, costs: CostModel) -> Recipes:
    """Return a recipe of each heat that can yield more coupons; of very many, those with the best samples."""
    recipes = baseline.snapshot.recipes.take(np.concatenate([baseline.pending_rows, baseline.measured_rows]))
    first_rows: dict[object, int] = {}
    for row, key in enumerate(compute_composition_keys(recipes)):
        if key in costs.open_heats:
            first_rows.setdefault(key, row)
    recipes = recipes.take(np.array(list(first_rows.values()), dtype=np.intp))
    if len(recipes) > MAX_OPEN_HEAT_COUNT:
        scores = sampler.sample_objectives(recipes).mean(axis=0).sum(axis=1)
        recipes = recipes.take(np.argsort(-scores, kind="stable")[:MAX_OPEN_HEAT_COUNT])
    return recipes


def _find_completions(
    baseline: Baseline, sampler: ObjectiveSampler, allowed_samples: np.ndarray, pool: Candidates
) -> Completions:
    snapshot, spec = baseline.snapshot, baseline.snapshot.spec
    names = select_measurements(spec)
    is_missing = pd.DataFrame(
        {name: ~compute_measured_mask(snapshot.tests, name, len(snapshot.samples)) for name in names}
    )
    for row, name in snapshot.requests:
        if name in is_missing:
            is_missing.loc[row, name] = False
    # A goal or limit that has a value needs none of its operands.
    lacks_result = np.zeros(len(snapshot.samples), dtype=bool)
    for each in spec.scored_properties:
        operands = [name for name in (each.name, *spec.get_operands(each.name)) if name in is_missing]
        has_value = compute_measured_mask(snapshot.tests, each.name, len(snapshot.samples))
        lacks_result |= ~has_value & is_missing[operands].any(axis=1).to_numpy(bool)
    rows = baseline.measured_rows[(lacks_result & allowed_samples)[baseline.measured_rows]]
    actions = []
    for row in rows.tolist():
        measure = tuple(name for name in names if is_missing.at[row, name])
        heat, sample = snapshot.samples.loc[row, ["heat", "sample"]]
        actions.append(Action(heat, sample, measure, _sum_costs(spec, measure)))
    confirmed = replace(baseline, measured_rows=np.setdiff1d(baseline.measured_rows, rows))
    acquisition = confirmed.create_acquisition(sampler)
    # Measuring an existing sample repeats no recipe.
    acquisition = replace(
        acquisition, taken_keys=frozenset(), measured_features=acquisition.measured_features[:0]
    )
    origins = np.full((len(rows), *pool.origins.shape[1:]), -1, dtype=pool.origins.dtype)
    return Completions(
        sampler.evaluate_candidates(snapshot.recipes.take(rows), origins), tuple(actions), acquisition
    )
