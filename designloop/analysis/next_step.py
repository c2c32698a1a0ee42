"""The command that `status`, `front` and the report suggest next."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from designloop.outcomes.measurements import select_measurements
from designloop.spec import Spec

if TYPE_CHECKING:
    from designloop.analysis.status import Status

CONFIRMATION_SAMPLE_COUNT = 3


@dataclass(frozen=True)
class NextStep:
    """`purpose` completes the sentence "Next, ...", and `arguments` are those of the command."""

    purpose: str
    arguments: tuple[str, ...]


def choose_next_step(status: Status) -> NextStep:
    """Return the first that applies: ingest, confirm the recommendation, write the report, or propose."""
    spec, name = status.spec, status.spec.name
    if len(status.pending) or len(status.requests):
        return NextStep(
            "ingest the results (propose --pending prints their run sheet)", ("ingest", name, "FILE")
        )
    remaining = status.costs.remaining if status.costs else math.inf
    coupon_cost, heat_cost = _compute_unit_costs(spec)
    # The tolerance absorbs rounding errors in sums of decimal costs.
    heat_count = (remaining + 1e-9) / heat_cost if heat_cost else math.inf
    is_finished = status.converged or bool(
        status.counts["usable"] and spec.scored_properties and not spec.goals
    )
    recommended = status.front[status.front["best_compromise"]]
    is_unconfirmed = (
        spec.scored_properties and (recommended["sample_count"] < CONFIRMATION_SAMPLE_COUNT).any()
    )
    # Confirm while the budget still allows it.
    if is_unconfirmed and heat_count >= 1 and (is_finished or heat_count < CONFIRMATION_SAMPLE_COUNT + 1):
        count, sample = int(min(CONFIRMATION_SAMPLE_COUNT, heat_count)), recommended["sample"].item()
        purpose = "confirm the winner" if is_finished else "confirm the winner with the rest of the budget"
        return NextStep(purpose, ("propose", name, "--confirm", sample, "-n", str(count)))
    if remaining + 1e-9 < (coupon_cost if status.costs and status.costs.has_open_heat else heat_cost):
        return NextStep("write the report, since the budget is exhausted", ("report", name))
    if is_finished:
        return NextStep("write the report", ("report", name))
    return NextStep("get a batch", ("propose", name))


def _compute_unit_costs(spec: Spec) -> tuple[float, float]:
    """Return the cost of one fully measured sample from an existing heat, and from a new heat."""
    if not spec.costs:
        return 0.0, 0.0
    coupon_cost = spec.costs.sample + sum(spec.properties[name].cost for name in select_measurements(spec))
    return coupon_cost, coupon_cost + spec.costs.heat
