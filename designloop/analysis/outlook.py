"""The expected gain of another round, and whether the campaign has converged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.errors import DesignLoopError
from designloop.outcomes.values import compute_recipe_ids
from designloop.records import Round, Snapshot
from designloop.spec import parse_spec

CONVERGENCE_THRESHOLD = 0.01
CONTRADICTING_GAIN = 0.03
"""A realised or expected gain above this overrules the engine's claim of convergence."""
STAGNATION_ROUND_COUNT = 3


@dataclass(frozen=True)
class Outlook:
    """`gain` is the expected hypervolume gain of another batch, relative to the front's; None if unknown.

    It was computed when round `as_of` was proposed or, if `as_of` is None, on the current data.
    """

    gain: float | None
    as_of: int | None
    converged: bool


def compute_round_basis(snapshot: Snapshot) -> dict[str, int]:
    """Return the details to store with a round, so that `get_current_details` can detect new data."""
    is_unproposed = snapshot.has_state("measured", "failed") & (snapshot.samples["round"] == 0)
    return {"own_samples": int(is_unproposed.sum())}


def find_latest_round(snapshot: Snapshot, key: str) -> Round | None:
    """Return the latest round with `key` in its details, unless the parsed campaign has changed."""
    latest = next((r for r in reversed(snapshot.rounds) if key in r.details), None)
    return latest if latest and _is_same_campaign(snapshot, latest.revision_text) else None


def get_current_details(snapshot: Snapshot, key: str) -> Mapping[str, Any]:
    """Return the details of `find_latest_round`; empty if unproposed samples were ingested since."""
    latest = find_latest_round(snapshot, key)
    return (
        latest.details if latest and compute_round_basis(snapshot).items() <= latest.details.items() else {}
    )


def compute_outlook(
    snapshot: Snapshot, gains: pd.Series, on_front: NDArray[np.bool_], fresh: Mapping[str, Any] | None
) -> Outlook:
    """Combine the engine's expected gain with the realised `gains`, which are indexed by round.

    `on_front` comes from `compute_front_mask`, and `fresh` holds the details of a current dry run.
    """
    if fresh is not None:
        return Outlook(fresh.get("gain"), None, bool(fresh.get("converged")))
    latest, details = find_latest_round(snapshot, "next_gain"), get_current_details(snapshot, "next_gain")
    if latest is None or (gain := details.get("next_gain")) is None:
        return Outlook(None, None, False)
    rounds = snapshot.samples["round"].to_numpy()
    # Later rounds leave the estimate valid only if they repeat earlier recipes that stay on the front.
    recipe_ids = compute_recipe_ids(snapshot)
    later_ids = recipe_ids[snapshot.has_state("measured", "failed") & (rounds > latest.number)]
    if not np.isin(later_ids, recipe_ids[on_front & (rounds <= latest.number)]).all():
        return Outlook(None, None, False)
    if not (snapshot.has_state("measured", "failed", "pending") & (rounds == latest.number)).any():
        gain = details["gain"]  # The batch was cancelled, so its own gain is still available.
    gains = gains[gains.index <= latest.number]
    # A batch that the budget truncated gains little, however much remains for the next.
    is_contradicted = max(gains.tail(1).sum(), gain) > CONTRADICTING_GAIN
    recent_gains = gains.tail(STAGNATION_ROUND_COUNT)
    is_stagnant = len(recent_gains) == STAGNATION_ROUND_COUNT and recent_gains.sum() < CONVERGENCE_THRESHOLD
    converged = (details.get("converged") and not is_contradicted) or (
        is_stagnant and gain < CONVERGENCE_THRESHOLD
    )
    return Outlook(gain, latest.number, bool(converged))


def _is_same_campaign(snapshot: Snapshot, revision_text: str) -> bool:
    """Compare parsed revisions, ignoring comments, the description, header aliases and the budget."""
    if revision_text == snapshot.spec.text:
        return True
    try:
        specs = [
            parse_spec(text, snapshot.spec.name, stored=True) for text in (revision_text, snapshot.spec.text)
        ]
    except DesignLoopError:
        return False
    stored, current = (
        replace(
            spec, text="", description="", columns={}, costs=spec.costs and replace(spec.costs, budget=None)
        )
        for spec in specs
    )
    return stored == current
