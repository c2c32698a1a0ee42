"""The samples of each recorded round, and the test conditions that it fixed."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from designloop.errors import DataError
from designloop.records import Entries, Round, Snapshot
from designloop.spec import Spec
from designloop.units import convert_units, is_convertible, round_significant

FIXED_CONDITIONS_KEY = "fixed_conditions"


def list_round_samples(snapshot: Snapshot) -> dict[int, list[str]]:
    """Map each round number to the samples of its run sheet: new ones, then those measured again."""
    new_samples = snapshot.samples.groupby("round")["sample"].agg(list)
    samples = {}
    for proposal in snapshot.rounds:
        requested_samples = [sample for sample, _ in proposal.details.get("requests", ())]
        samples[proposal.number] = list(
            dict.fromkeys(new_samples.get(proposal.number, []) + requested_samples)
        )
    return samples


def map_samples_to_rounds(snapshot: Snapshot) -> dict[str, Round]:
    """Map each sample that was on a run sheet to the last round that listed it."""
    samples = list_round_samples(snapshot)
    return {sample: proposal for proposal in snapshot.rounds for sample in samples[proposal.number]}


def encode_fixed_conditions(fixed_spec: Spec, fixed_names: Collection[str]) -> dict[str, Any]:
    """Return the round details that record the fixed test conditions, each with its unit."""
    conditions = {
        c.name: [c.design_at, c.unit] for c in fixed_spec.conditions.values() if c.name in fixed_names
    }
    return {FIXED_CONDITIONS_KEY: conditions} if conditions else {}


def get_fixed_conditions(spec: Spec, details: Mapping[str, Any]) -> dict[str, Any]:
    """Return a round's overrides of `design_at`, in the campaign's current units."""
    overrides = {}
    for name, (value, unit) in details.get(FIXED_CONDITIONS_KEY, {}).items():
        if condition := spec.conditions.get(name):
            if unit != condition.unit and is_convertible(unit, condition.unit):
                value = float(round_significant(convert_units(value, unit, condition.unit)))
            if value != condition.design_at:
                overrides[name] = value
    return overrides


def check_fixed_conditions_are_stated(snapshot: Snapshot, entries: Entries) -> None:
    """Reject a reading that omits a condition which its round fixed: it would count as at `design_at`."""
    spec, readings = snapshot.spec, entries.readings
    for proposal in snapshot.rounds:
        for name, value in get_fixed_conditions(spec, proposal.details).items():
            round_samples = snapshot.samples["sample"][snapshot.samples["round"] == proposal.number]
            samples = entries.rows["sample"].iloc[readings["entry"]].fillna("").str.upper().to_numpy()
            property_names = [p.name for p in spec.properties.values() if name in p.conditions]
            is_unstated = pd.isna(entries.conditions[name][readings["entry"]])
            is_unstated &= readings["property"].isin(property_names).to_numpy()
            if ambiguous_samples := sorted(set(round_samples).intersection(samples[is_unstated])):
                assignment = f"{name}={value if isinstance(value, str) else format(value, 'g')}"
                raise DataError(
                    f"{entries.source or 'The table'} gives no {name} for {', '.join(ambiguous_samples)}, "
                    f"but round {proposal.number} was proposed with {assignment}.\n"
                    f"Nothing was stored. Add a {name} column, or pass --set {assignment}."
                )
