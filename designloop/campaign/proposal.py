"""Selecting a batch and recording it as a round."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from designloop.analysis.outlook import compute_round_basis
from designloop.campaign.modeling import flag_untested_conditions, load_model
from designloop.campaign.rounds import encode_fixed_conditions, get_fixed_conditions
from designloop.campaign.sheets import build_pending_sheet, build_run_sheet, select_passthrough_columns
from designloop.campaign.snapshots import load_snapshot, open_history
from designloop.campaign.types import Progress, Table
from designloop.campaign.validation import check_range, find_sample_index
from designloop.campaign.weighing import check_mass
from designloop.campaign.workspace import Workspace
from designloop.chemistry.elements import Basis
from designloop.errors import DesignLoopError, SpaceError
from designloop.records import Batch, Snapshot
from designloop.storage.snapshot import read_advice, read_snapshot

DEFAULT_BATCH_SIZE = 4
MAX_BATCH_SIZE = 1000
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class BatchRequest:
    """The arguments of `Campaign.propose` that determine the batch."""

    count: int = DEFAULT_BATCH_SIZE
    seed: int | None = None
    candidates: Table | None = None
    basis: Basis | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    confirm: str | None = None


def propose_round(
    workspace: Workspace,
    name: str,
    request: BatchRequest,
    mass: float | None,
    dry_run: bool,
    deliver: Callable[[pd.DataFrame], None] | None,
    progress: Progress | None,
) -> pd.DataFrame:
    """Return the run sheet of a new round. `deliver` is called inside the round's transaction."""
    check_mass(workspace.read_spec(name), mass)
    with ExitStack() as stack:
        if not dry_run:
            stack.enter_context(workspace.lock_rounds(name))
        snapshot = load_snapshot(workspace, name)
        spec, batch = snapshot.spec, select_batch(workspace, snapshot, request, progress)
        round_number: int | None = None
        samples: Sequence[str | None]
        if len(batch.recipes) and not dry_run:
            # Record under the spec that selected the batch: the file may have been edited since.
            writer = stack.enter_context(workspace.open_transaction(spec))
            round_number, samples = writer.write_round(batch)
            heats = writer.get_heat_names(samples) if spec.costs else []
        else:
            samples = [action.sample for action in batch.actions] or [None] * len(batch.recipes)
            # The offset keeps these labels distinct from those of any dry run that was ingested.
            offset = len(snapshot.samples) + 1
            heats = [a.heat if isinstance(a.heat, str) else f"new-{offset + a.heat}" for a in batch.actions]
        fixed_conditions = [get_fixed_conditions(spec, batch.details)] * len(samples)
        sheet = build_run_sheet(spec, batch, samples, heats, fixed_conditions, mass)
        sheet.attrs |= {"round": round_number, "details": dict(batch.details), "remarks": batch.remarks}
        if deliver:
            deliver(sheet)
    return sheet


def load_pending_sheet(workspace: Workspace, name: str, mass: float | None) -> pd.DataFrame:
    with open_history(workspace, name) as (connection, history):
        snapshot, advice = read_snapshot(connection, history), read_advice(connection, history)
    check_mass(snapshot.spec, mass)
    return build_pending_sheet(snapshot, advice, mass)


def select_batch(
    workspace: Workspace, snapshot: Snapshot, request: BatchRequest, progress: Progress | None
) -> Batch:
    """Return the next batch, without recording it."""
    from designloop.engine import recommender
    from designloop.space.fixed_inputs import fix_inputs

    spec, count = snapshot.spec, request.count
    seed = len(snapshot.rounds) + 1 if request.seed is None else int(request.seed)
    check_range("count", count, 1, MAX_BATCH_SIZE)
    check_range("seed", seed, 0, MAX_SEED)
    if request.confirm is not None and (request.fixed or request.candidates is not None):
        raise DesignLoopError(
            "confirm repeats a stored recipe, so it takes neither fixed inputs nor candidates."
        )
    details = encode_fixed_conditions(fix_inputs(spec, request.fixed), request.fixed)
    sample_index = None if request.confirm is None else find_sample_index(snapshot, request.confirm)
    candidates = None
    if request.candidates is not None:
        from designloop.parsing.entries import ReadOptions, read_recipes

        candidates = read_recipes(spec, request.candidates, ReadOptions(basis=request.basis))

    model = load_model(workspace, snapshot)
    if sample_index is not None:
        batch = recommender.recommend_repeats(snapshot, model, sample_index, count, seed)
    else:
        recipes = candidates.recipes if candidates else None
        try:
            batch = recommender.recommend_batch(
                snapshot, model, count, seed, recipes, progress, fixed=request.fixed
            )
        except SpaceError as error:
            if not request.fixed:
                raise
            assignments = ", ".join(f"{name}={value}" for name, value in request.fixed.items())
            raise SpaceError(f"With {assignments} fixed for this batch: {error}") from None

    details |= {**batch.details, **compute_round_basis(snapshot)}
    if request.fixed:
        # The gain within a restricted space must not count as evidence that the campaign has converged.
        details.pop("next_gain", None)
    advice = batch.advice.reset_index(drop=True)
    if model:
        conditions = {
            n: np.full(len(advice), value) for n, value in get_fixed_conditions(spec, details).items()
        }
        advice["flag"] = flag_untested_conditions(workspace, snapshot, advice["flag"], conditions)
    if candidates and batch.candidate_indices is not None:
        passthrough = (
            select_passthrough_columns(spec, candidates).iloc[batch.candidate_indices].reset_index(drop=True)
        )
        advice = pd.concat([advice, passthrough.rename(columns={"sample": "candidate"})], axis=1)
        advice = advice.loc[:, ~advice.columns.duplicated()]
    return replace(batch, advice=advice, details=details)
