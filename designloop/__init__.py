"""An active-learning engine for alloy design."""

from typing import TYPE_CHECKING, Any

from designloop.errors import DesignLoopError

if TYPE_CHECKING:
    from designloop.campaign import Campaign

__all__ = ["Campaign", "DesignLoopError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `designloop --help` loads no numerical library.
    if name == "Campaign":
        from designloop.campaign import Campaign

        return Campaign
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
