"""The public API: the `Campaign` class, and the functions that it delegates to."""

from designloop.campaign.api import Campaign
from designloop.campaign.types import Progress

__all__ = ["Campaign", "Progress"]
