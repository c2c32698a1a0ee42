"""Step 3 of matching: assign each entry to the sample with its readings, a pending sample, or a new one."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from designloop.ingest.comparison import encode_column
from designloop.ingest.duplicates import ReadingMatches
from designloop.ingest.multiset import BLANK, match_compatible_rows, match_equal_rows
from designloop.ingest.names import NameMatches
from designloop.ingest.sources import Source
from designloop.ingest.table import IngestMode, InvalidEntriesError, Table
from designloop.outcomes.groups import Indices, Mask, compute_group_ids
from designloop.parsing.messages import format_names
from designloop.records import CellIssue
from designloop.storage.history import History
from designloop.storage.snapshot import find_open_requests


@dataclass(frozen=True)
class SampleMatches:
    """The result of step 3.

    Attributes:
        samples: Per entry, an index into the history's samples, followed by those of `new_names`.
        new_names: The names of the new samples; None for an unnamed one.
        additional_names: The new names that turned out to mean a stored sample, with its index.
        reassignments: Test index to sample index, where the table shows that two samples are one.
        conflicts: The issues that `--replace` or `--append` resolves.
    """

    samples: Indices
    new_names: list[str | None]
    additional_names: dict[str, int]
    reassignments: dict[int, int]
    conflicts: list[CellIssue]


def match_samples(
    table: Table,
    history: History,
    names: NameMatches,
    readings: ReadingMatches,
    source: Source,
    mode: IngestMode,
) -> SampleMatches:
    """Raises `InvalidEntriesError` if an unnamed row could be any of several pending samples."""
    group_ids, is_pooled = _group_entries(table, names)
    links = _list_links(table, history, names, readings)
    targets = links.drop_duplicates("owner")
    # Two new names cannot both replace one generated name, so the later one becomes a new sample.
    is_naming = names.has_new_name[targets["entry"]] & history.is_anonymous[targets["sample"]]
    targets = targets[~(is_naming & targets["sample"].where(is_naming).duplicated())]
    group_samples = np.full(len(table), BLANK)
    group_samples[group_ids[targets["entry"]]] = targets["sample"]
    group_samples[group_ids[names.samples != BLANK]] = names.samples[names.samples != BLANK]
    first_entries = np.unique(group_ids, return_index=True)[1]
    if len(history):
        is_copied = pd.Series(history.get_sources(history.samples)).isin(readings.copied_sources).to_numpy()
        has_readings = np.bincount(group_ids, table.has_readings)[group_ids] > 0
        matcher = _RecipeMatcher(table, history, names, first_entries, group_samples[group_ids], has_readings)
        matcher.match_entries(source.select_samples(history, table), is_copied, is_pooled, mode)
        group_samples[group_ids[first_entries]] = matcher.samples[first_entries]

    new_entries = first_entries[group_samples[group_ids[first_entries]] == BLANK]
    group_samples[group_ids[new_entries]] = len(history) + np.arange(len(new_entries))
    samples = group_samples[group_ids]
    # An unnamed row that repeats a test belongs to that test's sample, whatever the rest of its group does.
    targets = targets[names.is_unnamed[targets["entry"]]]
    samples[targets["entry"]] = targets["sample"]
    entry_names = np.append(names.names, np.full(1, None))[names.name_ids]
    renaming_entries = first_entries[(names.has_new_name & (samples < len(history)))[first_entries]]

    links = links[links["sample"] != samples[links["entry"]]]
    is_anonymous = history.is_anonymous[links["sample"]]
    named_links = links[~is_anonymous & ~names.is_unnamed[links["entry"]]]
    conflicts = [
        table.create_issue(
            entry,
            f"{entry_names[entry]} has readings of both {history.samples['name'][samples[entry]]} and "
            f"{history.samples['name'][sample]}.",
            "sample",
        )
        for entry, sample in named_links.drop_duplicates("owner")[["entry", "sample"]].to_numpy().tolist()
    ]
    moved_links = pd.concat([links[is_anonymous], named_links])
    return SampleMatches(
        samples=samples,
        new_names=entry_names[new_entries].tolist(),
        additional_names=dict(
            zip(entry_names[renaming_entries], samples[renaming_entries].tolist(), strict=True)
        ),
        reassignments=dict(
            zip(moved_links["test"].tolist(), samples[moved_links["entry"]].tolist(), strict=True)
        ),
        conflicts=conflicts,
    )


def _group_entries(table: Table, names: NameMatches) -> tuple[Indices, Mask]:
    """Return a group id per entry, shared by one sample's entries, and which entries are grouped by recipe.

    A group is one name or one unnamed row; in a long table or a curve, the unnamed rows of one recipe.
    """
    row_ids, entry_count = table.row_ids, len(table)
    is_single_point = table.is_curve_point & (np.bincount(row_ids)[row_ids] == 1)
    is_pooled = (table.entries.is_long | is_single_point) & names.is_unnamed
    keys = np.where(names.is_unnamed, row_ids, names.name_ids)
    if is_pooled.any():
        recipe_columns = [*names.setting_codes[:entry_count].T, names.heat_codes[:entry_count]]
        keys = np.where(
            is_pooled, compute_group_ids(names.composition_ids[:entry_count], recipe_columns), keys
        )
    return compute_group_ids(keys, [names.is_unnamed, is_pooled]), is_pooled


def _list_links(table: Table, history: History, names: NameMatches, readings: ReadingMatches) -> pd.DataFrame:
    """Return the stored tests that each name or unnamed entry (`owner`) repeats; the best sample first."""
    is_paired, paired_entries = readings.partners != BLANK, np.flatnonzero(readings.tests != BLANK)
    entries = np.concatenate([paired_entries, table.readings["entry"][is_paired]])
    tests = np.concatenate(
        [readings.tests[paired_entries], history.readings["test"][readings.partners[is_paired]]]
    )
    samples = history.tests["sample"][tests]
    priorities = (
        samples,
        ~history.analyses.amounts.any(axis=1)[samples],
        history.is_anonymous[samples],
        ~history.is_proposed[samples],
        samples != names.samples[entries],
    )
    owners = np.where(names.is_unnamed[entries], -1 - entries, names.name_ids[entries])
    links = pd.DataFrame({"owner": owners, "entry": entries, "test": tests, "sample": samples})
    return links.iloc[np.lexsort(priorities)]


class _RecipeMatcher:
    """Assigns entries that repeat no stored reading to stored samples with the same recipe."""

    def __init__(
        self,
        table: Table,
        history: History,
        names: NameMatches,
        entries: Indices,
        samples: Indices,
        has_readings: Mask,
    ) -> None:
        self.table, self.history, self.names, self.samples = table, history, names, samples
        self.has_readings = has_readings
        self.codes = np.column_stack([names.setting_codes, names.heat_codes])
        is_stored = np.isin(names.composition_ids[entries], names.composition_ids[len(table) :])
        self.entries = entries[is_stored & (samples[entries] == BLANK)]

    def match_entries(self, is_same_source: Mask, is_copied: Mask, is_pooled: Mask, mode: IngestMode) -> None:
        """`is_same_source` and `is_copied` mark the samples created by the table's own and copied sources."""
        if not len(self.entries):
            return
        table, history, is_unnamed = self.table, self.history, self.names.is_unnamed
        is_related, states = is_same_source | is_copied, history.sample_states
        is_untested = np.bincount(history.tests["sample"], minlength=len(history)) == 0
        has_state = np.isin(table.rows["state"], ("failed", "cancelled"))
        has_result = self.has_readings | has_state

        is_renamable = is_related & history.is_anonymous | is_copied & (mode != IngestMode.APPEND)
        self._assign_samples(self.names.has_new_name, is_renamable & is_untested, allow_blanks=True)
        state_codes = encode_column(table.rows["state"], states)
        is_state_only = is_unnamed & has_state & ~self.has_readings
        self._assign_samples(is_state_only, is_related, allow_blanks=True, extra_key=state_codes)
        self._assign_samples(is_state_only, True, allow_blanks=False, extra_key=state_codes)
        self._assign_pending_samples(is_unnamed & has_result, is_pooled)
        self._assign_samples(is_unnamed & has_result, is_related & is_untested, allow_blanks=True)
        self._assign_samples(is_unnamed & has_result, states == "unmeasured", allow_blanks=False)

        # A row with nothing but a stored recipe adds no sample.
        is_recipe_only = is_unnamed & ~has_result
        self._assign_samples(is_recipe_only, is_related, allow_blanks=False)
        self._assign_samples(is_recipe_only, True, allow_blanks=False)
        self._assign_samples(is_recipe_only, is_related | (states == "pending"), allow_blanks=True)
        self._assign_samples(is_recipe_only & pd.notna(table.rows["heat"]), True, allow_blanks=True)
        entries = self._select_open(is_recipe_only)
        recipe_ids = self._compute_recipe_ids()
        sample_by_recipe = np.full(len(recipe_ids), BLANK)
        sample_by_recipe[recipe_ids[len(table) :][::-1]] = np.arange(len(history))[::-1]
        self.samples[entries] = sample_by_recipe[recipe_ids[entries]]

    def _select_open(self, entry_mask: Mask) -> Indices:
        return self.entries[entry_mask[self.entries] & (self.samples[self.entries] == BLANK)]

    def _compute_recipe_ids(self) -> Indices:
        """Heats distinguish recipes only if the table has them."""
        has_heats = (self.names.heat_codes[: len(self.table)] != BLANK).any()
        return compute_group_ids(
            self.names.composition_ids, (self.codes if has_heats else self.codes[:, :-1]).T
        )

    def _assign_samples(
        self,
        entry_mask: Mask,
        sample_mask: Mask | bool,
        *,
        allow_blanks: bool,
        extra_key: Indices | None = None,
    ) -> None:
        """Assign entries one-to-one to the unassigned samples with an equal, or else compatible, recipe."""
        entries, offset = self._select_open(entry_mask), len(self.table)
        if not len(entries):
            return
        candidates = offset + np.flatnonzero(
            sample_mask & ~np.isin(np.arange(len(self.history)), self.samples)
        )
        extra_keys = [] if extra_key is None else [extra_key]
        entries, rows = match_equal_rows(entries, candidates, [self._compute_recipe_ids(), *extra_keys])
        self.samples[entries] = rows - offset
        if allow_blanks:
            keys = compute_group_ids(self.names.composition_ids, extra_keys)
            entries, candidates = self._select_open(entry_mask), candidates[~np.isin(candidates, rows)]
            entries, rows = match_compatible_rows(entries, candidates, keys, self.codes)
            self.samples[entries] = rows - offset

    def _assign_pending_samples(self, entry_mask: Mask, is_pooled: Mask) -> None:
        """One pending sample takes all rows of its recipe as replicates; several take one row each."""
        history, offset, composition_ids = self.history, len(self.table), self.names.composition_ids
        is_waiting = history.sample_states == "pending"
        is_waiting[[sample for sample, _ in find_open_requests(history)]] = True
        waiting = np.flatnonzero(is_waiting)
        entries = self._select_open(entry_mask)
        entries = entries[np.isin(composition_ids[entries], composition_ids[offset + waiting])]
        entries_by_candidates: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        assigned_samples = set(self.samples.tolist())
        for entry in entries.tolist():
            samples = waiting[composition_ids[offset + waiting] == composition_ids[entry]]
            is_equal = self.codes[offset + samples] == self.codes[entry]
            is_compatible = (
                is_equal | (self.codes[offset + samples] == BLANK) | (self.codes[entry] == BLANK)
            ).all(axis=1)
            is_exact = is_compatible & is_equal[:, :-1].all(axis=1)
            if candidates := samples[is_exact if is_exact.any() else is_compatible].tolist():
                unassigned = [sample for sample in candidates if sample not in assigned_samples]
                entries_by_candidates[tuple(unassigned or candidates)].append(entry)
        issues: dict[int, CellIssue] = {}
        for candidates, group in entries_by_candidates.items():
            settings = self.names.setting_codes[offset + np.array(candidates)]
            is_interchangeable = (settings == settings[0]).all() and not is_pooled[group].any()
            if len(candidates) == 1 or (is_interchangeable and len(group) <= len(candidates)):
                self.samples[group] = candidates[: len(group)]
            else:
                candidate_names = format_names(history.samples["name"][list(candidates)].tolist())
                message = f"The row matches several pending samples: {candidate_names}. Add a sample column."
                issues |= {entry: self.table.create_issue(entry, message) for entry in group}
        if issues:
            raise InvalidEntriesError(issues)
