"""The exception hierarchy. Every message is written for the user and names a remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class DesignLoopError(Exception):
    """The base class of all errors that a user's request or data can cause."""


class CampaignFileError(DesignLoopError):
    """The campaign file is missing or invalid."""


class ExpressionError(DesignLoopError):
    """A formula, constraint or check cannot be parsed or evaluated."""


class UnitError(DesignLoopError):
    """A unit is unknown, or has other dimensions than required."""


class DataError(DesignLoopError):
    """A file, table, formula or cell is invalid or ambiguous."""


class BasisRequiredError(DataError):
    """A table does not state whether its compositions are in wt% or at%."""


class SpaceError(DesignLoopError):
    """No recipe satisfies the campaign's ranges and constraints."""


class ModelError(DesignLoopError):
    """The requested model or analysis cannot be computed."""


class InsufficientDataError(ModelError):
    """Too few recipes have results to fit a model."""


class StoreError(DesignLoopError):
    """The store is locked, damaged, full or from a newer release, or a query failed."""


class LabError(DesignLoopError):
    """The lab's program returned no results."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest valid name or, if none is close, lists them all."""
    spellings = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(name.casefold(), spellings, n=1):
        return f'Did you mean "{spellings[matches[0]]}"?'
    return f"Choose from: {', '.join(spellings.values())}." if spellings else "There are none."


def check_choice(value: str, choices: Collection[str], description: str) -> None:
    """Raise `ModelError` unless `value` is in `choices`; `description` completes "is not ..."."""
    if value not in choices:
        raise ModelError(f'"{value}" is not {description}. {suggest_name(value, choices)}')
