"""One-to-one matching of rows of integer codes, on whole columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.outcomes.groups import Indices, Mask, compute_group_ids, count_occurrences, split_groups

BLANK = -1
"""The code of an unknown value, and the index of a missing match."""


def compute_row_ids(codes: NDArray[Any]) -> Indices:
    """Return a group id per row of `codes` (row_count, column_count), shared by equal rows."""
    return compute_group_ids(np.zeros(len(codes), dtype=np.intp), codes.T)


def match_equal_rows(
    left: Indices, right: Indices, columns: Iterable[NDArray[Any]]
) -> tuple[Indices, Indices]:
    """Intersect two multisets: the n-th left row with some values is paired with the n-th such right row.

    Args:
        left, right: Disjoint row indices, each in order of preference.
        columns: The values to compare, indexed by row.

    Returns:
        The matched left rows and their right rows.
    """
    if not len(left) or not len(right):
        return left[:0], right[:0]
    rows = np.concatenate([left, right])
    keys = compute_group_ids(np.zeros(len(rows), dtype=np.intp), (column[rows] for column in columns))
    occurrences = np.concatenate([count_occurrences(side) for side in np.split(keys, [len(left)])])
    keys = compute_group_ids(keys, [occurrences])
    right_by_key = np.full(len(keys), BLANK)
    right_by_key[keys[len(left) :]] = right
    matches = right_by_key[keys[: len(left)]]
    return left[matches != BLANK], matches[matches != BLANK]


def match_compatible_rows(
    left: Indices, right: Indices, keys: Indices, codes: Indices, flags: Mask | None = None
) -> tuple[Indices, Indices]:
    """Pair rows with equal `keys` whose `codes` are equal wherever neither is `BLANK`.

    Rows are grouped by their pattern of blanks, and each pair of patterns is one multiset intersection,
    the most similar patterns first. The cost is therefore linear in the number of rows.

    Args:
        left, right: Disjoint row indices, each in order of preference.
        keys: Shape (row_count,).
        codes: Shape (row_count, column_count).
        flags: Shape (row_count, flag_count). If given, paired rows must have a true flag in common.
    """
    left, right = left[np.isin(keys[left], keys[right])], right[np.isin(keys[right], keys[left])]
    if not len(left):
        return left, right
    if flags is None:
        flags = np.ones((len(keys), 1), dtype=bool)
    sides, occurrences = [], []
    for rows in (left, right):
        pattern_ids = compute_row_ids(np.hstack([codes[rows] != BLANK, flags[rows]]))
        sides.append([rows[group] for group in split_groups(pattern_ids)])
        occurrences.append(pd.DataFrame({"key": keys[rows], "pattern": pattern_ids}).drop_duplicates())
    pattern_pairs = occurrences[0].merge(occurrences[1], on="key").drop(columns="key").drop_duplicates()
    candidates = []
    for left_pattern, right_pattern in pattern_pairs.to_numpy().tolist():
        left_rows, right_rows = sides[0][left_pattern], sides[1][right_pattern]
        first_rows = [left_rows[0], right_rows[0]]
        if flags[first_rows].all(axis=0).any():
            known_counts = (codes[first_rows] != BLANK).sum(axis=0)
            rank = (np.sum(known_counts == 1), -np.sum(known_counts == 2), left_pattern, right_pattern)
            candidates.append((rank, left_rows, right_rows, np.flatnonzero(known_counts == 2)))
    matches, is_free = np.full(len(keys), BLANK), np.ones(len(keys), dtype=bool)
    for _, left_rows, right_rows, common in sorted(candidates, key=lambda candidate: candidate[0]):
        columns = [keys, *(codes[:, column] for column in common)]
        rows, partners = match_equal_rows(
            left_rows[is_free[left_rows]], right_rows[is_free[right_rows]], columns
        )
        matches[rows], is_free[rows], is_free[partners] = partners, False, False
    left = left[matches[left] != BLANK]
    return left, matches[left]
