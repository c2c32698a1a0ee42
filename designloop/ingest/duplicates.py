"""Step 2 of matching: find the readings that the store already has, and those that contradict it.

A table is a *copy* of a source if it repeats more than half of that source's readings, or of its own.
Conflicts count only against such a source or the table's own. Weak evidence (one equal number) also counts
if most rows with a stored composition repeat a reading.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from designloop.ingest.comparison import encode_column, is_rounded, stack_codes
from designloop.ingest.multiset import BLANK, compute_row_ids, match_equal_rows
from designloop.ingest.names import NameMatches
from designloop.ingest.reading_grid import ReadingGrid, Scope
from designloop.ingest.sources import Source, select_identical_ingests
from designloop.ingest.table import IngestMode, Table
from designloop.outcomes.groups import Indices, Mask, compute_group_ids
from designloop.records import CellIssue
from designloop.storage.history import History


@dataclass(frozen=True)
class ReadingMatches:
    """The result of step 2. Indices refer to the history; -1 means none.

    Attributes:
        tests: Per entry, the stored test that it repeats or edits.
        partners: Per incoming reading, the stored reading that it repeats or contradicts.
        is_conflict: The incoming readings that contradict their partner.
        is_outdated: The incoming readings whose value another source has since corrected.
        redescribed: Entries, and the stored tests that they seem to be under another recipe or condition.
        copied_sources: The sources that the table is a copy of.
        conflicts: The ambiguous rows.
    """

    tests: Indices
    partners: Indices
    is_conflict: Mask
    is_outdated: Mask
    redescribed: tuple[Indices, Indices]
    copied_sources: list[str]
    conflicts: list[CellIssue]


def match_readings(
    table: Table, history: History, names: NameMatches, source: Source, mode: IngestMode
) -> ReadingMatches:
    if len(table.readings["entry"]) and len(history.readings["id"]):
        return _ReadingMatcher(table, history, names, source, mode).match_readings()
    partners, no_rows = np.full(len(table.readings["entry"]), BLANK), np.empty(0, dtype=np.intp)
    is_paired = partners != BLANK
    return ReadingMatches(
        np.full(len(table), BLANK), partners, is_paired, is_paired, (no_rows, no_rows), [], []
    )


class _ReadingMatcher:
    """Arrays are indexed by grid row: the entries, then the stored tests."""

    def __init__(
        self, table: Table, history: History, names: NameMatches, source: Source, mode: IngestMode
    ) -> None:
        self.table, self.history, self.names, self.mode = table, history, names, mode
        self.grid = ReadingGrid(table, history, source.select_readings(history, table))
        self.is_same_source = self.grid.is_same_source.any(axis=1)
        test_samples = history.tests["sample"]
        self.samples = np.concatenate([names.samples, test_samples])
        self.is_anonymous = np.concatenate(
            [np.zeros(len(table), dtype=bool), history.is_anonymous[test_samples]]
        )
        event_source_ids, self.source_names = pd.factorize(history.events["origin"])
        self.source_ids = np.concatenate(
            [np.full(len(table), BLANK), event_source_ids[history.tests["event"]]]
        )

        tests = np.arange(len(table), len(self.samples))
        self.tests = tests[np.lexsort((-history.samples["round"][test_samples], ~self.is_same_source[tests]))]
        recipe_rows = np.concatenate([np.arange(len(table)), len(table) + test_samples])
        condition_codes = [
            encode_column(table.entries.conditions[name], column)
            for name, column in history.conditions.items()
        ]
        conditions = stack_codes(condition_codes, len(recipe_rows))
        named, no_heats = np.flatnonzero(names.samples != BLANK), np.full(len(recipe_rows), BLANK)
        self.by_name = Scope(named, self.tests, self.samples, conditions, no_heats)
        self.by_recipe = Scope(
            np.flatnonzero(names.is_unnamed),
            self.tests,
            names.composition_ids[recipe_rows],
            np.hstack([names.setting_codes[recipe_rows], conditions]),
            names.heat_codes[recipe_rows],
        )
        # A row may name, or rename, a sample that no other row names.
        renamable = self.tests[~np.isin(self.samples[self.tests], names.samples)]
        anonymous = renamable[self.is_anonymous[renamable]]
        self.by_new_name = self.by_recipe._replace(
            entries=np.flatnonzero(names.has_new_name),
            tests=anonymous if mode == IngestMode.APPEND else renamable,
        )
        unproposed = named[~history.is_proposed[names.samples[named]]]
        by_merge = self.by_recipe._replace(entries=unproposed, tests=anonymous)
        scopes = (self.by_name, self.by_recipe, self.by_new_name, by_merge)
        self.scopes = [scope for scope in scopes if len(scope.entries) and len(scope.tests)]

        recipe_ids = compute_group_ids(names.composition_ids, names.setting_codes.T)
        is_pending = (history.sample_states == "pending") & ~np.isin(np.arange(len(history)), names.samples)
        self.recipe_ids = recipe_ids[: len(table)]
        pending_counts = np.bincount(recipe_ids[len(table) :][is_pending], minlength=len(recipe_ids))
        self.pending_counts = np.where(names.is_unnamed, pending_counts[self.recipe_ids], 0)

    def match_readings(self) -> ReadingMatches:
        grid, entry_count = self.grid, len(self.table)
        for scope in self.scopes:
            grid.pair_repeated(scope)
        for scope in self.scopes:
            grid.pair_edited(scope)
        if self.mode != IngestMode.REPLACE:
            self._unpair_other_curves()
        conflicts = self._unpair_pending_results()
        self._unpair_coincidences(self._select_copied_sources()[self.source_ids])
        is_copied_source = self._select_copied_sources(self._count_rounded_readings())
        is_copied = is_copied_source[self.source_ids]
        redescribed = (self.tests[:0], self.tests[:0])
        if self.mode != IngestMode.APPEND:
            conflicts += self._check_single_reading_rename(is_copied)
            self._pair_replaced(is_copied)
            redescribed = self._find_redescribed(is_copied)

        entries, columns = np.nonzero(grid.readings[:entry_count] != BLANK)
        order = np.argsort(grid.readings[entries, columns])
        cells = entries[order], columns[order]
        partner_rows = grid.partners[cells]
        return ReadingMatches(
            tests=np.where(grid.primary_tests == BLANK, BLANK, grid.primary_tests - entry_count),
            partners=np.where(partner_rows == BLANK, BLANK, grid.readings[partner_rows, cells[1]]).astype(
                np.intp
            ),
            is_conflict=grid.is_conflict[cells],
            is_outdated=grid.is_outdated[cells],
            redescribed=(redescribed[0], redescribed[1] - entry_count),
            copied_sources=self.source_names[is_copied_source].tolist(),
            conflicts=conflicts,
        )

    def _select_repeated_cells(self) -> Mask:
        return np.asarray((self.grid.partners != BLANK) & ~self.grid.is_conflict & self.grid.is_evidence)

    def _count_by_source(self, cells: Mask) -> Indices:
        """Return, per source, the number of these cells of the entries that are paired with it."""
        return np.bincount(self.source_ids[self.grid.partners[cells]], minlength=len(self.source_names))

    def _count_stored_readings(self) -> Indices:
        counts = ((self.grid.readings[self.tests] != BLANK) & self.grid.is_evidence).sum(axis=1)
        return np.bincount(self.source_ids[self.tests], counts, minlength=len(self.source_names)).astype(
            np.intp
        )

    def _count_rounded_readings(self) -> Indices:
        """Return, per source, the number of unpaired readings that it has with more or fewer decimals."""
        grid, counts = self.grid, np.zeros(len(self.source_names), dtype=np.intp)
        for scope in self.scopes:
            for column in np.flatnonzero(grid.is_evidence):
                entries, tests = grid.match_free_cells(scope, int(column), [])
                incoming = self.table.readings["value"][grid.readings[entries, column]]
                stored = self.history.readings["value"][grid.readings[tests, column]]
                is_match = is_rounded(incoming, stored) | is_rounded(stored, incoming)
                counts += np.bincount(self.source_ids[tests[is_match]], minlength=len(counts))
        return np.where(counts > 1, counts, 0)

    def _is_overlap_repeated(self) -> bool:
        """Return whether several, and over half, of the rows with a stored composition repeat a reading."""
        keys, is_repeated = self.by_recipe.keys, self._select_repeated_cells().any(axis=1)
        is_comparable = np.isin(keys[: len(self.table)], keys[self.tests]) | (self.names.samples != BLANK)
        repeated_count = len(np.unique(self.table.row_ids[is_repeated]))
        return 2 * repeated_count > max(
            2, len(np.unique(self.table.row_ids[is_comparable & self.table.has_readings]))
        )

    def _select_copied_sources(self, rounded_counts: Indices | int = 0) -> Mask:
        table_count = np.sum((self.grid.readings[: len(self.table)] != BLANK) & self.grid.is_evidence)
        repeated_counts = self._count_by_source(self._select_repeated_cells()) + rounded_counts
        return np.asarray(2 * repeated_counts > np.minimum(self._count_stored_readings(), table_count))

    def _unpair_coincidences(self, is_copied: Mask) -> None:
        """Drop the pairs that rest on too little: a replicate may share a value with a stored test."""
        grid, entries = self.grid, np.flatnonzero(self.grid.primary_tests != BLANK)
        primary_tests = grid.primary_tests[entries]
        is_renamed = ~self.names.is_unnamed[entries] & (self.samples[entries] != self.samples[primary_tests])
        evidence_counts = self._select_repeated_cells()[entries].sum(axis=1)
        # A new name with one equal reading stays paired, for `_check_single_reading_rename` to report.
        is_merged = is_renamed & ~self.names.has_new_name[entries]
        is_weak = (is_merged | grid.is_approximate[entries]) & (evidence_counts < 2)
        is_weak &= not self._is_overlap_repeated()
        is_weak |= grid.is_conflict[entries].any(axis=1)
        is_trusted = is_copied[primary_tests] | self.is_same_source[primary_tests] & (
            ~is_renamed | self.is_anonymous[primary_tests]
        )
        has_only_geometry = (
            (evidence_counts == 0) & grid.is_free[entries].any(axis=1) & ~self.is_same_source[primary_tests]
        )
        grid.unpair_entries(entries[is_weak & ~is_trusted | has_only_geometry])

    def _unpair_other_curves(self) -> None:
        """A second curve may equal a stored one at a few points. It keeps them, to be fitted on its own."""
        grid, is_point = self.grid, self.table.is_curve_point
        if not is_point.any():
            return
        curve_ids = compute_group_ids(self.samples, [self.source_ids])
        is_missed = np.zeros(len(curve_ids), dtype=bool)
        for scope in self.scopes:
            description_ids = grid.compute_description_ids(scope)
            entries, tests = grid.select_unpaired(scope.entries), grid.select_unpaired(scope.tests)
            is_missed[tests] |= np.isin(description_ids[tests], description_ids[entries[is_point[entries]]])
        entries = np.flatnonzero(is_point & (grid.primary_tests != BLANK))
        curves = curve_ids[grid.primary_tests[entries]]
        miss_counts = np.bincount(curve_ids[is_missed], minlength=len(curve_ids))
        grid.unpair_entries(entries[miss_counts[curves] > np.bincount(curves)[curves]])

    def _unpair_pending_results(self) -> list[CellIssue]:
        """Decide whether an unnamed row that repeats a test is a copy, or the result of a pending repeat."""
        grid, table, history = self.grid, self.table, self.history
        is_pending = self.pending_counts > 0
        entries = np.flatnonzero(is_pending & (grid.primary_tests != BLANK))
        if not len(entries) or self.mode == IngestMode.REPLACE:
            return []
        repeated_cells = self._select_repeated_cells()
        has_other_recipes = self._count_by_source(repeated_cells & ~is_pending[:, None]) > 0
        source_ids = self.source_ids[grid.primary_tests[entries]]
        entries = entries[~has_other_recipes[source_ids]]
        if self.mode == IngestMode.APPEND:
            grid.unpair_entries(entries)
            return []
        if select_identical_ingests(history, table.entries).any():
            return []
        is_complete_source = self._count_by_source(repeated_cells) >= self._count_stored_readings()
        primary_tests = grid.primary_tests[entries]
        is_complete = is_complete_source[self.source_ids[primary_tests]]
        first_entries = np.unique(table.row_ids, return_index=True)[1]
        row_counts = np.bincount(self.recipe_ids[first_entries], minlength=self.recipe_ids.max() + 1)
        fills_pending = row_counts[self.recipe_ids[entries]] == self.pending_counts[entries]
        repeated_samples = self.samples[grid.primary_tests[entries]]
        repeated_names = history.samples["name"][repeated_samples]
        is_ambiguous = fills_pending == is_complete
        conflicts = [
            table.create_issue(
                entry,
                f"The row repeats readings of {name}, but a sample with its recipe is also pending. "
                "Name the sample in a sample column.",
            )
            for entry, name in zip(entries[is_ambiguous].tolist(), repeated_names[is_ambiguous], strict=True)
        ]
        grid.unpair_entries(entries[fills_pending & ~is_complete])
        return conflicts

    def _check_single_reading_rename(self, is_copied: Mask) -> list[CellIssue]:
        """One equal reading cannot show whether a new name is a renamed sample or a repeat of its recipe."""
        entries = self.by_new_name.entries[self.grid.primary_tests[self.by_new_name.entries] != BLANK]
        entries = entries[~self.is_anonymous[self.grid.primary_tests[entries]]]
        repeated_cells, primary_tests = self._select_repeated_cells(), self.grid.primary_tests[entries]
        is_confirmed = (
            is_copied[primary_tests]
            & (self._count_by_source(repeated_cells) > 1)[self.source_ids[primary_tests]]
        )
        is_confirmed |= (repeated_cells[entries].sum(axis=1) > 1) | self._is_overlap_repeated()
        entries = entries[~is_confirmed]
        return [
            self.table.create_issue(
                entry,
                f"{self.table.rows['sample'][entry]} has the recipe and the reading of "
                f"{self.history.samples['name'][self.samples[primary_test]]}.",
                "sample",
            )
            for entry, primary_test in zip(
                entries.tolist(), self.grid.primary_tests[entries].tolist(), strict=True
            )
        ]

    def _pair_replaced(self, is_copied: Mask) -> None:
        """Pair the new readings with those that the table's own or copied sources had in their rows."""
        has_pending = (self.pending_counts > 0) & (self.mode != IngestMode.REPLACE)
        for scope in self.scopes:
            self.grid.pair_replaced(scope._replace(tests=scope.tests[is_copied[scope.tests]]))
            is_same_source = (
                self.is_same_source & self.is_anonymous if scope is self.by_new_name else self.is_same_source
            )
            source_scope = scope._replace(
                entries=scope.entries[~has_pending[scope.entries]],
                tests=scope.tests[is_same_source[scope.tests]],
            )
            self.grid.pair_replaced(source_scope)
            if not self.table.entries.is_long:
                self.grid.pair_disjoint(source_scope)

    def _find_redescribed(self, is_copied: Mask) -> tuple[Indices, Indices]:
        """Match the new rows with the tests that the table lacks, by their readings or their row number."""
        grid, table, stored = self.grid, self.table, self.history.readings
        is_open = np.zeros(len(self.samples), dtype=bool)
        is_open[grid.select_unpaired(np.flatnonzero(self.pending_counts == 0))] = True
        is_open[grid.select_unpaired(self.tests[(is_copied | self.is_same_source)[self.tests]])] = True
        primary_tests = grid.primary_tests[grid.primary_tests != BLANK]
        is_open[: len(table)] &= grid.primary_tests == BLANK
        is_open[primary_tests] = False
        matches = np.full(len(table), BLANK)
        if not is_open[self.tests].any():
            return matches[:0], matches[:0]
        row_numbers = np.concatenate([table.rows["row"], np.zeros(len(self.tests), dtype=int)])
        row_numbers[len(table) + stored["test"]] = stored["source_row"]
        result_ids = compute_row_ids(grid.values)
        repeated_counts = self._count_by_source(self._select_repeated_cells())
        is_mostly_repeated = (
            is_copied & (2 * repeated_counts >= self._count_stored_readings())[self.source_ids]
        )
        criteria = [
            (is_copied | self.is_same_source & self.is_same_source[primary_tests].any(), [result_ids]),
            (self.is_same_source, [result_ids, row_numbers]),
            *(
                (is_mostly_repeated & (values != BLANK), [values])
                for values in grid.values.T[grid.is_evidence]
            ),
            (is_mostly_repeated, [row_numbers]),
        ]
        attempts = [(self.by_new_name.entries, is_copied, [result_ids])]
        for is_eligible, columns in criteria:
            attempts.append((self.by_name.entries, is_eligible, [self.samples, *columns]))
            attempts.append((self.by_recipe.entries, is_eligible, columns))
        for entries, is_eligible, columns in attempts:
            tests = self.tests[(is_open & is_eligible)[self.tests]]
            entries, tests = match_equal_rows(entries[is_open[entries]], tests, columns)
            matches[entries], is_open[entries], is_open[tests] = tests, False, False
        entries = np.flatnonzero(matches != BLANK)
        return entries, matches[entries]
