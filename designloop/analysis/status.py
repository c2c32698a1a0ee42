"""A campaign's status, computed from its snapshot without fitting a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designloop.analysis.front import tabulate_front
from designloop.analysis.next_step import NextStep, choose_next_step
from designloop.analysis.outlook import Outlook, compute_outlook, find_latest_round
from designloop.analysis.progress import build_progress_table, score_forecasts
from designloop.analysis.recipe_results import pool_results
from designloop.analysis.sample_tables import build_sample_table, compute_pending_mask
from designloop.outcomes.costs import compute_committed_cost, compute_spent_cost
from designloop.outcomes.front import compute_front_mask
from designloop.outcomes.heats import compute_heat_ids
from designloop.records import Snapshot
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.engine.model import CampaignModel

STATES = ("measured", "pending", "unmeasured", "failed", "cancelled")


@dataclass(frozen=True)
class CostSummary:
    """The cost `spent` on finished work and committed to `pending` work, in the currency of `[costs]`.

    `has_open_heat` says whether any heat can yield another sample.
    """

    spent: float
    pending: float
    budget: float | None
    heat_count: int
    has_open_heat: bool

    @property
    def remaining(self) -> float:
        return math.inf if self.budget is None else max(0.0, self.budget - self.spent - self.pending)


@dataclass(frozen=True)
class Status:
    """A campaign's status.

    Attributes:
        counts: The samples in each state, the `rounds`, the `usable` samples and the recipes `on_front`.
        pending: The proposed samples that await results; not rows that were ingested without any.
        requests: The `sample` and `property` of each measurement awaited on an already measured sample.
        best: The best eligible recipe per `goal`, with the columns of `RecipeResults.build_table`.
        front: The table of `tabulate_front`.
        progress: The table of `build_progress_table`.
        predictions: The table of `score_forecasts`.
        is_refreshed: Whether `outlook` comes from a dry run on the current data.
        costs: None without `[costs]`.
        diagnostics: `CampaignModel.diagnostics` as of `diagnostics_round`; current if that is None.
        expected_improvement: Per goal and in its unit, from `planned_samples` more samples.
    """

    spec: Spec
    counts: dict[str, int]
    pending: pd.DataFrame
    requests: pd.DataFrame
    best: pd.DataFrame
    front: pd.DataFrame
    progress: pd.DataFrame
    predictions: pd.DataFrame
    outlook: Outlook
    simulated: bool
    is_refreshed: bool
    costs: CostSummary | None
    diagnostics: Mapping[str, Any]
    diagnostics_round: int | None
    planned_samples: int | None = None
    expected_improvement: Mapping[str, float] = field(default_factory=dict)

    @property
    def converged(self) -> bool:
        return self.outlook.converged

    @property
    def next_step(self) -> NextStep:
        return choose_next_step(self)

    def summary(self) -> dict[str, Any]:
        """Return the status as one table row."""
        row: dict[str, Any] = {"campaign": self.spec.name, **self.counts}
        row |= {"expected_gain": self.outlook.gain, "converged": self.converged}
        if self.costs:
            row |= {
                "cost_spent": self.costs.spent,
                "cost_pending": self.costs.pending,
                "budget": self.costs.budget,
            }
        row |= {f"best_{best['goal']}": best[best["goal"]] for best in self.best.to_dict("records")}
        return row | {
            f"expected_improvement_{goal}": gain for goal, gain in self.expected_improvement.items()
        }


def compute_status(
    snapshot: Snapshot, fresh: Mapping[str, Any] | None = None, model: CampaignModel | None = None
) -> Status:
    """`fresh` holds the details of a dry run on the current data; only `[tolerances]` needs `model`."""
    spec, results = snapshot.spec, pool_results(snapshot)
    values = results.values
    eligible, on_front = results.is_eligible, compute_front_mask(snapshot)
    counts = {state: int(snapshot.has_state(state).sum()) for state in STATES}
    counts |= {"rounds": len(snapshot.rounds), "usable": int(eligible.sum())}
    counts["on_front"] = int(on_front.sum())
    best_indices = {
        goal.name: results.find_best_sample(index, eligible) for index, goal in enumerate(spec.goals)
    }
    best_indices = {name: index for name, index in best_indices.items() if index >= 0}
    best = results.build_table(np.array(list(best_indices.values()), dtype=np.intp))
    best.insert(0, "goal", list(best_indices))
    pending = build_sample_table(snapshot, values, np.flatnonzero(compute_pending_mask(snapshot)))
    names, is_measured = snapshot.samples["sample"].to_numpy(), snapshot.has_state("measured")
    requests = [(names[index], name) for index, name in snapshot.requests if is_measured[index]]
    progress = build_progress_table(results)
    gains = progress.set_index("round").get("front_size", pd.Series(dtype=float)).diff().dropna()
    model_round = None if fresh is not None or model else find_latest_round(snapshot, "weights")
    diagnostics = model.diagnostics if model else model_round.details if model_round else fresh or {}
    return Status(
        spec=spec,
        counts=counts,
        pending=pending.drop(columns=list(spec.properties)),
        requests=pd.DataFrame(requests, columns=["sample", "property"]),
        best=best,
        front=tabulate_front(results, False, model),
        progress=progress,
        predictions=score_forecasts(snapshot),
        outlook=compute_outlook(snapshot, gains, on_front, fresh),
        simulated=snapshot.simulated,
        is_refreshed=fresh is not None,
        costs=_summarize_costs(snapshot),
        diagnostics=diagnostics,
        diagnostics_round=model_round.number if model_round else None,
    )


def _summarize_costs(snapshot: Snapshot) -> CostSummary | None:
    if not (costs := snapshot.spec.costs):
        return None
    heat_ids = compute_heat_ids(snapshot)
    heat_sizes = np.unique(heat_ids[snapshot.has_state("measured", "failed")], return_counts=True)[1]
    return CostSummary(
        spent=compute_spent_cost(snapshot),
        pending=compute_committed_cost(snapshot),
        budget=costs.budget,
        heat_count=len(heat_sizes),
        has_open_heat=bool((heat_sizes < (costs.samples_per_heat or math.inf)).any()),
    )
