"""The values that pass between layers."""

from designloop.records.columns import Array, Columns, concatenate_rows, take_rows
from designloop.records.entries import CellIssue, Entries
from designloop.records.recipes import IDENTITY_DECIMALS, Recipes
from designloop.records.scope import Scope
from designloop.records.snapshot import Action, Batch, Round, Snapshot, Tests

__all__ = [
    "IDENTITY_DECIMALS",
    "Action",
    "Array",
    "Batch",
    "CellIssue",
    "Columns",
    "Entries",
    "Recipes",
    "Round",
    "Scope",
    "Snapshot",
    "Tests",
    "concatenate_rows",
    "take_rows",
]
