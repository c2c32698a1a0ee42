"""Cost accounting for a snapshot, in the currency of `[costs]`.

A measured or failed sample has spent its coupon, and each property's `cost` once if it has a value for it.
A heat is charged to its first such sample. Pending samples, their unmelted heats and open measurement
requests are committed. Cancelled and unmeasured samples cost nothing.
"""

from itertools import product

import numpy as np
import pandas as pd

from designloop.outcomes.groups import Indices, Mask
from designloop.outcomes.heats import compute_heat_ids
from designloop.outcomes.measurements import select_measurements
from designloop.records import Array, Snapshot, Tests
from designloop.spec.model import Costs


def compute_sample_costs(snapshot: Snapshot, *, is_spent: bool = True) -> Array:
    """Return the cost spent on (or else committed to) each sample, shape (sample_count,)."""
    return _sum_charges(_list_charges(snapshot), "sample", len(snapshot.samples), is_spent=is_spent)


def compute_spent_cost(snapshot: Snapshot) -> float:
    return float(compute_sample_costs(snapshot).sum())


def compute_committed_cost(snapshot: Snapshot) -> float:
    """Return the cost of the pending samples, their unmelted heats and the open measurement requests."""
    charges = _list_charges(snapshot)
    return float(charges["cost"][~charges["is_spent"]].sum())


def compute_remaining_budget(snapshot: Snapshot) -> float | None:
    """Return the budget less the spent and committed cost (possibly negative), or None without a budget."""
    costs = snapshot.spec.costs
    if costs is None or costs.budget is None:
        return None
    return costs.budget - float(_list_charges(snapshot)["cost"].sum())


def compute_round_costs(snapshot: Snapshot) -> pd.DataFrame:
    """Return `round`, `heats` (melted), `spent`, `committed` and `total_spent`, one row per round.

    Round 0 holds the samples that were not proposed. A measurement counts in the round that requested it.
    """
    charges = _list_charges(snapshot)
    proposed_rounds = np.array([proposal.number for proposal in snapshot.rounds], dtype=int)
    rounds = np.union1d(charges["round"], proposed_rounds)
    length = rounds.max(initial=0) + 1
    melts = charges[charges["is_heat"] & charges["is_spent"]]
    spent = _sum_charges(charges, "round", length, is_spent=True)[rounds]
    return pd.DataFrame(
        {
            "round": rounds,
            "heats": np.bincount(melts["round"], minlength=length)[rounds],
            "spent": spent,
            "committed": _sum_charges(charges, "round", length, is_spent=False)[rounds],
            "total_spent": spent.cumsum(),
        }
    )


def compute_measurement_rounds(snapshot: Snapshot, name: str) -> Indices:
    """Return, per sample, the last round that requested property `name`, or else the sample's own round."""
    rounds = snapshot.samples["round"].to_numpy(np.intp, copy=True)
    for proposal in snapshot.rounds:
        for sample_name, requested_name in proposal.details.get("requests", ()):
            if requested_name == name:
                rounds[(snapshot.samples["sample"] == sample_name).to_numpy()] = proposal.number
    return np.asarray(rounds)


def compute_measured_mask(tests: Tests, name: str, sample_count: int) -> Mask:
    """Return which samples have a value or a bound for property `name`, under any test conditions."""
    return np.bincount(tests.sample[np.isfinite(tests.values[name])], minlength=sample_count) > 0


def list_committed_measurements(snapshot: Snapshot) -> list[tuple[int, str]]:
    """Return the open requests, and every measurement of a pending sample proposed before `[costs]`."""
    requested_samples = {sample for sample, _ in snapshot.requests}
    is_proposed = snapshot.samples["round"].to_numpy() > 0
    pending_samples = set(np.flatnonzero(snapshot.has_state("pending") & is_proposed).tolist())
    names = select_measurements(snapshot.spec)
    return [*snapshot.requests, *product(sorted(pending_samples - requested_samples), names)]


def _list_charges(snapshot: Snapshot) -> pd.DataFrame:
    """Return one row per heat, coupon and priced measurement: sample, round, cost, is_spent, is_heat."""
    costs, sample_count = snapshot.spec.costs or Costs(), len(snapshot.samples)
    is_made = snapshot.has_state("measured", "failed")
    sample_rounds = snapshot.samples["round"].to_numpy(np.intp)
    # Made samples come first, so that a heat is committed only while none of its coupons exists.
    coupons = np.concatenate([np.flatnonzero(is_made), np.flatnonzero(snapshot.has_state("pending"))])
    first_coupons = coupons[np.unique(compute_heat_ids(snapshot)[coupons], return_index=True)[1]]
    groups = [
        (first_coupons, sample_rounds, costs.heat, is_made),
        (coupons, sample_rounds, costs.sample, is_made),
    ]
    committed = list_committed_measurements(snapshot)
    for name, property_spec in snapshot.spec.properties.items():
        if property_spec.cost:
            is_measured = is_made & compute_measured_mask(snapshot.tests, name, sample_count)
            is_charged = is_measured.copy()
            is_charged[[sample for sample, requested in committed if requested == name]] = True
            rounds = compute_measurement_rounds(snapshot, name)
            groups.append((np.flatnonzero(is_charged), rounds, property_spec.cost, is_measured))
    sizes = [len(samples) for samples, *_ in groups]
    return pd.DataFrame(
        {
            "sample": np.concatenate([samples for samples, *_ in groups]),
            "round": np.concatenate([rounds[samples] for samples, rounds, *_ in groups]),
            "cost": np.repeat([float(cost) for _, _, cost, _ in groups], sizes),
            "is_spent": np.concatenate([is_spent[samples] for samples, *_, is_spent in groups]),
            "is_heat": np.arange(sum(sizes)) < len(first_coupons),
        }
    )


def _sum_charges(charges: pd.DataFrame, key: str, length: int, *, is_spent: bool) -> Array:
    selected = charges[charges["is_spent"] == is_spent]
    return np.bincount(selected[key], selected["cost"], minlength=length).astype(float)
