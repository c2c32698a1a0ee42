"""Checks on the arguments of `Campaign` methods."""

from designloop.errors import DataError, DesignLoopError, suggest_name
from designloop.records import Snapshot

MAX_SUGGESTION_CANDIDATES = 2000
MAX_SUGGESTION_LENGTH = 200


def check_range(name: str, value: int, minimum: int, maximum: int) -> None:
    if not minimum <= value <= maximum:
        raise DesignLoopError(f"{name} must be an integer from {minimum} to {maximum:,}; got {value:,}.")


def check_positive(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise DesignLoopError(f"{name} must be at least 1; got {value}.")


def find_sample_index(snapshot: Snapshot, sample: str) -> int:
    """Return the row of `snapshot.samples` that has this name."""
    names: list[str] = snapshot.samples["sample"].tolist()
    if sample in names:
        return names.index(sample)
    suggestion = suggest_name(sample, names[-MAX_SUGGESTION_CANDIDATES:])
    if len(suggestion) > MAX_SUGGESTION_LENGTH:
        suggestion = f'Its most recent sample is "{names[-1]}".'
    raise DataError(f'{snapshot.spec.name} has no sample "{sample}". {suggestion}')
