"""A commented campaign file, drafted from a user's table."""

from designloop.parsing.draft.campaign_text import draft_campaign

__all__ = ["draft_campaign"]
