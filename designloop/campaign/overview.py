"""The campaign's status and front. A model is loaded only where the request needs one."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from designloop.analysis.front import build_front_table
from designloop.analysis.status import Status, compute_status
from designloop.campaign.modeling import load_model
from designloop.campaign.proposal import MAX_BATCH_SIZE, BatchRequest, select_batch
from designloop.campaign.types import Progress
from designloop.campaign.validation import check_range
from designloop.campaign.workspace import Workspace
from designloop.records import Snapshot

if TYPE_CHECKING:
    from designloop.engine.model import CampaignModel


def compute_front(workspace: Workspace, snapshot: Snapshot, include_all: bool) -> pd.DataFrame:
    return build_front_table(snapshot, include_all, _load_yield_model(workspace, snapshot))


def compute_campaign_status(
    workspace: Workspace,
    snapshot: Snapshot,
    refresh: bool,
    sample_count: int | None,
    progress: Progress | None,
) -> Status:
    details = select_batch(workspace, snapshot, BatchRequest(), progress).details if refresh else None
    status = compute_status(snapshot, details, _load_yield_model(workspace, snapshot))
    if sample_count is None:
        return status
    from designloop.engine.recommender import estimate_improvement

    check_range("samples", sample_count, 1, MAX_BATCH_SIZE)
    improvement = estimate_improvement(snapshot, load_model(workspace, snapshot), sample_count)
    return replace(status, planned_samples=sample_count, expected_improvement=improvement)


def _load_yield_model(workspace: Workspace, snapshot: Snapshot) -> CampaignModel | None:
    """With `[tolerances]`, the recommendation depends on the predicted yield."""
    return load_model(workspace, snapshot) if snapshot.spec.tolerances else None
