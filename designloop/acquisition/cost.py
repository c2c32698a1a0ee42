"""Greedy selection by expected gain per cost, over new heats, further coupons and missing measurements."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from designloop.acquisition.base import Acquisition, AcquisitionConfig, Candidates
from designloop.acquisition.greedy import Selection, find_best_candidate
from designloop.records import Action, Array, Recipes

MIN_COST = 1e-9
HEAT_CANDIDATE_COUNT = 5
COUPON_CANDIDATE_COUNT = 32
"""So many of the best compositions are valued as heats, each by its best coupons."""


@dataclass
class CostModel:
    """Prices new coupons, and tracks the heats and the budget while a batch is planned.

    Attributes:
        coupon_cost: The cost of one coupon with the measurements in `measure`.
        deferred_cost: The cost of the measurements that a new coupon leaves for later.
        open_heats: By composition key, the heat that can yield more coupons and how many.
    """

    heat_cost: float
    coupon_cost: float
    deferred_cost: float
    measure: tuple[str, ...]
    samples_per_heat: float
    remaining_budget: float
    open_heats: dict[Any, list[tuple[str | int, float]]] = field(default_factory=dict)
    new_heat_count: int = 0

    def estimate_cost(self, composition_key: Any, new_heat: bool = False) -> float:
        """Return the cost of one more coupon of a composition, with the melt if it needs one."""
        return self.coupon_cost + self.heat_cost * (new_heat or composition_key not in self.open_heats)

    def can_afford(self, cost: float) -> bool:
        return cost <= self.remaining_budget + MIN_COST

    def commit_coupon(self, composition_key: Any, new_heat: bool = False) -> Action:
        cost = self.estimate_cost(composition_key, new_heat)
        heats = self.open_heats.setdefault(composition_key, [])
        if new_heat or not heats:
            heats.append((self.new_heat_count, self.samples_per_heat))
            self.new_heat_count += 1
        heat, capacity = heats.pop()
        if capacity > 1:
            heats.append((heat, capacity - 1))
        elif not heats:
            del self.open_heats[composition_key]
        self.remaining_budget -= cost
        return Action(heat, None, self.measure, cost)


@dataclass(frozen=True)
class Completions:
    """Existing samples that lack a measurement: one action each, and the acquisition that excludes them."""

    candidates: Candidates
    actions: tuple[Action, ...]
    acquisition: Acquisition


def compute_composition_keys(recipes: Recipes) -> list[Any]:
    return Recipes(recipes.elements, recipes.amounts, {}).compute_keys()


def select_by_cost(
    acquisition: Acquisition,
    pool: Candidates,
    completions: Completions,
    costs: CostModel,
    count: int,
    config: AcquisitionConfig,
) -> tuple[Selection, list[Action]]:
    """Pick up to `count` rows with the greatest gain per cost within the budget; `costs` is updated."""
    selection = Selection(acquisition)
    actions: list[Action] = []
    keys, bounds = compute_composition_keys(pool.recipes), acquisition.compute_log_value(pool)
    confirmed, completion_costs = (
        completions.acquisition,
        np.array([each.cost for each in completions.actions]),
    )
    coupon_cost = max(costs.coupon_cost + config.completion_fraction * costs.deferred_cost, MIN_COST)
    while len(actions) < count:
        # Each option is its log gain per cost, whether it is a completion, and its row.
        options: list[tuple[float, bool, int]] = []
        is_open = np.array([key in costs.open_heats for key in keys], dtype=bool)
        if costs.can_afford(costs.coupon_cost):
            open_bounds = np.where(is_open, bounds, -np.inf)
            if (row := find_best_candidate(selection.acquisition, pool, open_bounds)) is not None:
                options.append((open_bounds[row] - np.log(coupon_cost), False, row))
            bounds[is_open] = open_bounds[is_open]
        if costs.can_afford(costs.coupon_cost + costs.heat_cost):
            for rows in _find_heat_candidates(selection.acquisition, pool, keys, bounds, is_open):
                value, best = _value_heat(selection.acquisition, pool.take(rows), costs, coupon_cost, config)
                options.append((value, False, rows[best]))
        if len(completions.candidates):
            values = confirmed.compute_log_value(completions.candidates) - np.log(
                completion_costs.clip(MIN_COST)
            )
            values[completion_costs > costs.remaining_budget + MIN_COST] = -np.inf
            options.append((values.max(), True, int(values.argmax())))
        value, is_completion, row = max(options, default=(-np.inf, False, 0))
        if value == -np.inf:
            break
        pick = (completions.candidates if is_completion else pool).take([row])
        actions.append(completions.actions[row] if is_completion else costs.commit_coupon(keys[row]))
        selection = selection.add_pick(pick)
        if is_completion:
            costs.remaining_budget -= actions[-1].cost
            confirmed = confirmed.add_pending_candidates(pick)
    return selection, actions


def _find_heat_candidates(
    acquisition: Acquisition, pool: Candidates, keys: list[Any], bounds: Array, is_open: Any
) -> list[list[int]]:
    """Return the best rows of each of the best compositions that need a melt."""
    closed_bounds = np.where(is_open, -np.inf, bounds)
    find_best_candidate(acquisition, pool, closed_bounds)
    bounds[~is_open] = closed_bounds[~is_open]
    groups: dict[Any, list[int]] = {}
    for row in np.argsort(-closed_bounds, kind="stable").tolist():
        if closed_bounds[row] > -np.inf:
            groups.setdefault(keys[row], []).append(row)
    # A composition with one row in the pool cannot show what its further coupons would add.
    ranked = list(groups.values())
    selected = [ranked[0], *(rows for rows in ranked[1:] if len(rows) > 1)] if ranked else []
    return [rows[:COUPON_CANDIDATE_COUNT] for rows in selected[:HEAT_CANDIDATE_COUNT]]


def _value_heat(
    acquisition: Acquisition,
    coupons: Candidates,
    costs: CostModel,
    coupon_cost: float,
    config: AcquisitionConfig,
) -> tuple[float, int]:
    """Return a new heat's greatest log gain per cost over any number of its coupons, and its best row."""
    log_gain, best_value, first_row = -np.inf, -np.inf, 0
    for count in range(1, int(min(config.max_planned_coupons, costs.samples_per_heat, len(coupons))) + 1):
        if not costs.can_afford(costs.heat_cost + count * costs.coupon_cost):
            break
        values = acquisition.compute_log_value(coupons)
        row = int(values.argmax())
        log_gain = float(np.logaddexp(log_gain, values[row]))
        value = log_gain - float(np.log(costs.heat_cost + count * coupon_cost))
        if value <= best_value:
            break
        best_value, first_row = value, row if count == 1 else first_row
        acquisition = acquisition.add_pending_candidates(coupons.take([row]))
    return best_value, first_row
