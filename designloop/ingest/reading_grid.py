"""A table's entries and the stored tests as one grid of integer codes, in which readings are paired."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from designloop.ingest.comparison import encode_column, stack_codes
from designloop.ingest.multiset import BLANK, compute_row_ids, match_compatible_rows, match_equal_rows
from designloop.ingest.table import Table
from designloop.outcomes.groups import Indices, Mask, compute_group_ids
from designloop.storage.history import History


class Scope(NamedTuple):
    """The grid rows that may be paired, and what they must have in common.

    Attributes:
        entries, tests: Row indices, in order of preference.
        keys: Shape (row_count,): the sample or the composition, which must be equal.
        descriptors: Shape (row_count, column_count): the conditions and settings, which may be blank.
        heats: Shape (row_count,): must be equal unless blank.
    """

    entries: Indices
    tests: Indices
    keys: Indices
    descriptors: Indices
    heats: Indices


class ReadingGrid:
    """Rows are the entries followed by the stored tests; columns are the properties.

    Each stored reading pairs with at most one incoming reading, so equal replicates are all kept.

    Attributes:
        readings: Per cell, the index of the incoming or stored reading, or -1. Excluded readings are
            present, so that they stay excluded when their file is ingested again.
        values: Per cell, a code of the property, value and bound, or -1.
        is_free: The cells that hold an unpaired reading.
        partners: Per cell of an entry, the row of the test that it is paired with, or -1.
        is_conflict: The paired cells whose values differ.
        is_outdated: The paired cells that hold a value which another source has since corrected.
        primary_tests: Per entry, the row of the first test that it was paired with, or -1.
        is_approximate: The entries paired although one side leaves a setting or condition blank.
        is_evidence: Per column, whether equal values suggest a copy; specimen geometry does not.
    """

    def __init__(self, table: Table, history: History, is_source_reading: Mask) -> None:
        incoming, stored, properties = table.readings, history.readings, history.spec.properties
        self.entry_count, incoming_count = len(table), len(incoming["entry"])
        shape = (len(table) + len(history.tests["id"]), len(properties))
        rows = np.concatenate([incoming["entry"], len(table) + stored["test"]])
        columns = pd.Index(list(properties), dtype=object).get_indexer(
            pd.Index(np.concatenate([incoming["name"], stored["name"]]), dtype=object)
        )
        bounds = np.concatenate([incoming["bound"], stored["bound"]])
        values = compute_group_ids(columns, [encode_column(incoming["value"], stored["value"]), bounds])
        fates = np.concatenate([np.full(incoming_count, None), stored["fate"]])
        is_present = (columns != BLANK) & (pd.isna(fates) | (fates == "excluded"))

        def build_matrix(cells: Indices) -> Indices:
            matrix = np.full(shape, BLANK, dtype=np.int32)
            matrix[rows[is_present], columns[is_present]] = cells[is_present]
            return np.asarray(matrix)

        self.readings = build_matrix(
            np.concatenate([np.arange(incoming_count), np.arange(len(stored["id"]))])
        )
        self.values, self.sds = (
            build_matrix(values),
            build_matrix(encode_column(incoming["sd"], stored["sd"])),
        )
        self.is_same_source = (
            build_matrix(np.concatenate([np.zeros(incoming_count, dtype=bool), is_source_reading])) == 1
        )
        is_former = (columns != BLANK) & (fates == "superseded") & ~self.is_same_source[rows, columns]
        self._former = rows[is_former], columns[is_former], values[is_former]
        self.is_free = self.readings != BLANK
        self.partners = np.full((len(table), shape[1]), BLANK, dtype=np.int32)
        self.is_conflict = np.zeros(self.partners.shape, dtype=bool)
        self.is_outdated = np.zeros(self.partners.shape, dtype=bool)
        self.primary_tests = np.full(len(table), BLANK)
        self.is_approximate = np.zeros(len(table), dtype=bool)
        self.is_evidence = np.array([field.model != "none" for field in properties.values()], dtype=bool)

    def select_unpaired(self, rows: Indices) -> Indices:
        """Return the rows that have readings, none of which is paired."""
        is_free = self.is_free[rows]
        return rows[is_free.any(axis=1) & (is_free == (self.readings[rows] != BLANK)).all(axis=1)]

    def pair_repeated(self, scope: Scope) -> None:
        """Pair the rows that share a reading and contradict each other in nothing."""
        if not len(scope.entries) or not len(scope.tests):
            return
        codes = np.column_stack([scope.descriptors, scope.heats, self.values, self.sds])
        entries, tests = self.select_unpaired(scope.entries), self.select_unpaired(scope.tests)
        self._pair_rows(*match_equal_rows(entries, tests, [scope.keys, *codes.T]))
        # A merged row pairs with several tests, one per iteration; so does a test with a long table's rows.
        while True:
            entries, tests = self._select_overlapping(scope)
            entries, tests = match_compatible_rows(entries, tests, scope.keys, codes, self.is_free)
            if not len(entries):
                return
            self.is_approximate[entries] |= (scope.descriptors[entries] != scope.descriptors[tests]).any(
                axis=1
            )
            self._pair_rows(entries, tests)

    def pair_edited(self, scope: Scope) -> None:
        """Pair equally described rows that share one current or superseded value, but differ in others."""
        former_rows, former_columns, former_values = self._former
        for column in np.flatnonzero(self.is_evidence):
            is_column = former_columns == column
            candidates = [self.values[:, column]]
            versions = pd.Series(former_rows[is_column]).groupby(former_rows[is_column]).cumcount().to_numpy()
            for version in np.unique(versions):
                selected = np.flatnonzero(is_column)[versions == version]
                candidates.append(self.values[:, column].copy())
                candidates[-1][former_rows[selected]] = former_values[selected]
            for values in candidates:
                entries = self.select_unpaired(scope.entries)
                self._pair_rows(
                    *self.match_free_cells(scope._replace(entries=entries), int(column), [values])
                )

    def pair_replaced(self, scope: Scope) -> None:
        """Pair equally described rows that both have an unpaired reading of some property."""
        for column in range(self.values.shape[1]):
            self._pair_rows(*self.match_free_cells(scope, column, []))

    def pair_disjoint(self, scope: Scope) -> None:
        """Pair equally described unpaired rows, although they have no property in common."""
        entries, tests = self.select_unpaired(scope.entries), self.select_unpaired(scope.tests)
        self._pair_rows(*match_equal_rows(entries, tests, [scope.keys, *scope.descriptors.T]))

    def unpair_entries(self, entries: Indices) -> None:
        rows, columns = np.nonzero(self.partners[entries] != BLANK)
        rows = entries[rows]
        self.is_free[rows, columns] = self.is_free[self.partners[rows, columns], columns] = True
        self.partners[entries] = self.primary_tests[entries] = BLANK
        self.is_conflict[entries] = self.is_outdated[entries] = self.is_approximate[entries] = False

    def compute_description_ids(self, scope: Scope) -> Indices:
        return compute_row_ids(stack_codes([scope.keys, *scope.descriptors.T], len(scope.keys)))

    def match_free_cells(self, scope: Scope, column: int, values: list[Indices]) -> tuple[Indices, Indices]:
        """Match equally described rows that have an unpaired reading in `column`, and equal `values`."""
        entries, tests = (rows[self.is_free[rows, column]] for rows in (scope.entries, scope.tests))
        return match_equal_rows(entries, tests, [scope.keys, *scope.descriptors.T, *values])

    def _select_overlapping(self, scope: Scope) -> tuple[Indices, Indices]:
        """Return the rows with a free reading that the other side has, those with the fewest first."""
        sides = [rows[self.is_free[rows].any(axis=1)] for rows in (scope.entries, scope.tests)]
        cells = [self._combine_codes(scope.keys[rows, None], self.values[rows]) for rows in sides]
        results = []
        for side, other in ((0, 1), (1, 0)):
            is_shared = np.isin(cells[side], cells[other][self.is_free[sides[other]]])
            counts = (is_shared & self.is_free[sides[side]]).sum(axis=1)
            order = np.argsort(counts, kind="stable")
            is_matched = counts[order] > 0
            matched_rows = order[is_matched]
            results.append(sides[side][matched_rows])
        return results[0], results[1]

    def _pair_rows(self, entries: Indices, tests: Indices) -> None:
        """Pair the cells that are free in both rows."""
        self.primary_tests[entries] = np.where(
            self.primary_tests[entries] == BLANK, tests, self.primary_tests[entries]
        )
        pairs, columns = np.nonzero(self.is_free[entries] & self.is_free[tests])
        incoming, stored = (entries[pairs], columns), (tests[pairs], columns)
        self.is_free[incoming] = self.is_free[stored] = False
        self.partners[incoming] = tests[pairs]
        sds = self.sds[incoming], self.sds[stored]
        is_different = self.values[incoming] != self.values[stored]
        is_different |= (sds[0] != sds[1]) & (sds[0] != BLANK) & (sds[1] != BLANK)
        former_cells = self._combine_codes(self._former[0], self._former[2])
        is_former = np.isin(self._combine_codes(tests[pairs], self.values[incoming]), former_cells)
        self.is_conflict[incoming], self.is_outdated[incoming] = (
            is_different & ~is_former,
            is_different & is_former,
        )

    @staticmethod
    def _combine_codes(first: Indices, second: Indices) -> Indices:
        return np.asarray((first.astype(np.int64) << 32) + second)
