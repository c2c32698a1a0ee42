"""Opening the selected workspace and its campaigns."""

import os
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from designloop.campaign import Campaign
    from designloop.campaign.workspace import Workspace

workspace_option: ContextVar[Path | None] = ContextVar("workspace_option", default=None)


def open_workspace() -> Workspace:
    from designloop.campaign.workspace import Workspace

    return Workspace(workspace_option.get())


def open_campaign(name: str) -> Campaign:
    from designloop.campaign import Campaign

    campaign = Campaign.open(name, workspace=workspace_option.get())
    # Matplotlib would otherwise write its font cache to the home directory.
    os.environ.setdefault("MPLCONFIGDIR", str(campaign.workspace.cache_directory / "matplotlib"))
    # Dask logs a traceback for a lost connection, which the commands report themselves.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    return campaign


def complete_campaign_name(incomplete: str) -> list[str]:
    return [name for name in open_workspace().list_campaigns() if name.startswith(incomplete)]
