"""Step 1 of matching: look up each row's name, and complete and check the recipe that the row states."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from designloop.errors import suggest_name
from designloop.ingest.comparison import (
    AMOUNT_TOLERANCE,
    compute_difference_mask,
    compute_differences,
    describe_difference,
    encode_column,
    fill_blanks,
    merge_recipes,
    stack_codes,
    take_or_blank,
)
from designloop.ingest.multiset import BLANK
from designloop.ingest.sources import Source
from designloop.ingest.table import IngestMode, InvalidEntriesError, Table
from designloop.outcomes.groups import Indices, Mask
from designloop.outcomes.heats import compute_composition_ids
from designloop.parsing.refinement import MAX_IMPURITY_PERCENT, normalize_amounts, refine_compositions
from designloop.records import CellIssue, Recipes
from designloop.spec import Spec
from designloop.storage.corrections import MAX_SUGGESTION_CANDIDATES
from designloop.storage.history import History, Texts

MAX_SUGGESTIONS = 10


@dataclass(frozen=True)
class NameMatches:
    """The result of step 1.

    Attributes:
        names: The table's distinct names; `name_ids` indexes them per entry (-1 if unnamed).
        samples: Per entry, the stored sample with its name, or -1.
        recipes, analyses: Per entry, the stated recipe and analysis, with complete compositions.
        shows_plan: The entries that still show the proposed recipe of a sample that was made otherwise.
        composition_ids, setting_codes, heat_codes: The entries' full recipes followed by the stored
            samples', as codes that are equal for equal values. An inferred heat is blank.
        conflicts: The issues that `--replace` or `--append` resolves.
    """

    names: Texts
    name_ids: Indices
    samples: Indices
    recipes: Recipes
    analyses: Recipes
    shows_plan: Mask
    composition_ids: Indices
    setting_codes: Indices
    heat_codes: Indices
    conflicts: list[CellIssue]
    remarks: list[str]

    @property
    def is_unnamed(self) -> Mask:
        return np.asarray(self.name_ids == BLANK)

    @property
    def has_new_name(self) -> Mask:
        return np.asarray((self.name_ids != BLANK) & (self.samples == BLANK))


def match_names(table: Table, history: History, source: Source, mode: IngestMode) -> NameMatches:
    """Raises `InvalidEntriesError` for an unknown name without a recipe, or a contradictory recipe."""
    name_ids, names = pd.factorize(table.rows["sample"])
    is_named, name_count = name_ids != BLANK, len(names)
    sample_by_name = dict(zip(history.aliases["name"], history.aliases["sample"].tolist(), strict=True))
    sample_by_name |= {name: sample for sample, name in enumerate(history.samples["name"])}

    def select_names(entry_mask: Mask) -> Mask:
        return np.bincount(name_ids[is_named & entry_mask], minlength=name_count) > 0

    def expand_to_entries(values: Indices) -> Indices:
        return np.asarray(np.concatenate([values, [BLANK]])[name_ids])

    has_recipe = table.rows["has_recipe"] | table.entries.measured.amounts.any(axis=1)
    name_samples = _find_samples(history, sample_by_name, names, select_names(has_recipe))
    recipes, analyses, issues = _complete_compositions(
        table, history, source, mode, name_ids, expand_to_entries(name_samples)
    )
    has_recipe |= recipes.amounts.any(axis=1)
    is_unknown = np.isin(name_ids, np.flatnonzero((name_samples == BLANK) & ~select_names(has_recipe)))
    if table.spec.composition:
        is_unknown |= pd.notna(table.rows["heat"]) & ~is_named & ~recipes.amounts.any(axis=1)
    name_recipes = merge_recipes(recipes, name_ids, name_count)
    issues = _check_unknown_names(table, history, is_unknown) | issues
    issues |= _check_one_recipe_per_name(table, recipes, take_or_blank(name_recipes, name_ids))

    stored = take_or_blank(history.recipes, name_samples)
    changed = np.flatnonzero(_select_changed_recipes(table.spec, name_recipes, stored))
    shows_plan, conflicts, remarks = np.zeros(len(table), dtype=bool), [], []
    if len(changed):
        samples = name_samples[changed]
        is_same_source = source.select_last_written(history, history.recipe_versions)
        is_plan = ~compute_difference_mask(name_recipes.take(changed), history.proposed_recipes.take(samples))
        is_plan &= history.is_proposed[samples] & ~is_same_source[samples]
        shows_plan = np.isin(name_ids, changed[is_plan])
        is_same_source[history.reading_samples[source.select_readings(history, table)]] = True
        is_made = history.has_readings | (history.sample_states == "failed")
        for name_id in changed[~is_plan & is_made[samples]]:
            name, recipe = names[name_id], name_recipes.take([name_id])
            numbered_name, numbered_sample = _find_numbered_sample(history, sample_by_name, name, recipe)
            if numbered_sample != BLANK or mode == IngestMode.APPEND:
                if numbered_sample == BLANK:
                    remarks.append(f'{name} has another recipe: this sample is stored as "{numbered_name}".')
                names[name_id], name_samples[name_id] = numbered_name, numbered_sample
            elif mode == IngestMode.REJECT:
                new_text, old_text = describe_difference(recipe, stored.take([name_id]))
                message = f"{name} has {new_text} here, but was stored with {old_text}."
                entries = np.flatnonzero(name_ids == name_id).tolist()
                if is_same_source[name_samples[name_id]]:
                    conflicts.append(table.create_issue(entries[0], message))
                else:
                    message += " Pass --replace if this corrects it, or --append if it is another sample."
                    issues |= {entry: table.create_issue(entry, message, "sample") for entry in entries}
    if issues:
        raise InvalidEntriesError(issues)

    samples = expand_to_entries(name_samples)
    full_recipes = fill_blanks(recipes, take_or_blank(name_recipes, name_ids))
    full_recipes = fill_blanks(full_recipes, take_or_blank(history.recipes, samples))
    combined = Recipes.concatenate([full_recipes, history.recipes])
    # A generated heat name becomes significant once the table refers to it.
    is_stated = history.has_stated_heat | pd.Series(history.sample_heats).isin(table.rows["heat"]).to_numpy()
    return NameMatches(
        names=names,
        name_ids=name_ids,
        samples=samples,
        recipes=recipes,
        analyses=analyses,
        shows_plan=shows_plan,
        composition_ids=compute_composition_ids(combined),
        setting_codes=stack_codes(map(encode_column, combined.process.values()), len(combined)),
        heat_codes=encode_column(
            table.rows["heat"], np.where(is_stated, history.sample_heats, np.array(None))
        ),
        conflicts=conflicts,
        remarks=remarks,
    )


def _find_samples(
    history: History, sample_by_name: dict[str, int], names: Texts, has_recipe: Mask
) -> Indices:
    """Letter case is ignored for proposed samples, and for rows that could not create a sample."""
    samples = np.array([sample_by_name.get(name, BLANK) for name in names], dtype=np.intp)
    if sample_by_name and (samples == BLANK).any():
        sample_by_folded_name: dict[str, int] = {}
        for name, sample in sample_by_name.items():
            sample_by_folded_name[name.casefold()] = (
                BLANK if name.casefold() in sample_by_folded_name else sample
            )
        for index in np.flatnonzero(samples == BLANK).tolist():
            sample = sample_by_folded_name.get(names[index].casefold(), BLANK)
            if sample != BLANK and (history.is_proposed[sample] or not has_recipe[index]):
                samples[index] = sample
    return samples


def _complete_compositions(
    table: Table, history: History, source: Source, mode: IngestMode, name_ids: Indices, samples: Indices
) -> tuple[Recipes, Recipes, dict[int, CellIssue]]:
    """Complete each composition from its stored sample, its name's other rows, its heat or its analysis."""
    entries = table.entries
    standalone = replace(entries.recipes, process={})
    has_composition = standalone.amounts.any(axis=1)
    recipe_samples = analysis_samples = samples
    if mode == IngestMode.REPLACE:
        # What this source alone described is replaced, not refined.
        is_same_source = source.select_last_written(history, history.recipe_versions) & ~history.is_proposed
        recipe_samples = np.where(
            np.isin(samples, np.flatnonzero(is_same_source)) & has_composition, BLANK, samples
        )
        analysis_rows = {
            key: history.amounts[key][history.amounts["analysed"]] for key in ("event", "sample")
        }
        is_same_source = source.select_last_written(history, analysis_rows)
        analysis_samples = np.where(np.isin(samples, np.flatnonzero(is_same_source)), BLANK, samples)
    stored = take_or_blank(history.recipes, recipe_samples)
    is_incomplete = ~has_composition & ~stored.amounts.any(axis=1)
    by_name = merge_recipes(standalone, name_ids, len(table))
    inherited = take_or_blank(by_name, np.where(is_incomplete, name_ids, BLANK))
    if table.spec.costs:
        heat_ids = encode_column(history.sample_heats, table.rows["heat"])
        coupons = Recipes.concatenate([replace(history.recipes, process={}), standalone])
        by_heat = merge_recipes(coupons, heat_ids, len(coupons))
        entry_heats = np.where(is_incomplete, heat_ids[len(history) :], BLANK)
        inherited = fill_blanks(inherited, take_or_blank(by_heat, entry_heats))
    version_counts = np.bincount(history.recipe_versions["sample"])
    is_revised = np.isin(samples, np.flatnonzero(version_counts > 1))
    nominal, analyses, issues = refine_compositions(
        table.spec,
        entries,
        fill_blanks(stored, inherited),
        take_or_blank(history.analyses, analysis_samples),
        is_revised,
    )
    new_analyses = take_or_blank(analyses, np.where(samples == BLANK, np.arange(len(table)), BLANK))
    by_name = merge_recipes(new_analyses, name_ids, len(table))
    fallback = fill_blanks(take_or_blank(by_name, name_ids), new_analyses)
    nominal = fill_blanks(fill_blanks(nominal, inherited), replace(fallback, process={}))
    return nominal, replace(analyses, process={}), issues


def _select_changed_recipes(spec: Spec, recipes: Recipes, stored: Recipes) -> Mask:
    """Return the rows that contradict `stored`. Adding an undeclared impurity is a refinement instead."""
    is_changed = compute_difference_mask(recipes, stored)
    rows = np.flatnonzero(is_changed)
    differences = compute_differences(recipes.take(rows), stored.take(rows))
    elements = [name for name in differences if name not in recipes.process]
    new_amounts, old_amounts = (
        recipes.take(rows).get_amounts(elements),
        stored.take(rows).get_amounts(elements),
    )
    impurities = np.where((old_amounts == 0) & ~np.isin(elements, spec.elements), new_amounts, 0)
    impurity_totals, remainders = impurities.sum(axis=1), new_amounts - impurities
    is_balance = np.array(elements, dtype=object) == (spec.composition and spec.composition.balance)
    is_absorbed = (np.abs(remainders - old_amounts) <= AMOUNT_TOLERANCE) | is_balance
    is_rescaled = np.abs(normalize_amounts(remainders) - old_amounts) <= AMOUNT_TOLERANCE
    is_refined = is_absorbed.all(axis=1) | is_rescaled.all(axis=1)
    is_refined &= (impurity_totals > 0) & (impurity_totals <= MAX_IMPURITY_PERCENT)
    for name in recipes.process:
        is_refined &= ~differences[name]
    is_changed[rows[is_refined]] = False
    return is_changed


def _check_unknown_names(table: Table, history: History, is_unknown: Mask) -> dict[int, CellIssue]:
    issues, hints = {}, dict[str, str]()
    for entry in np.flatnonzero(is_unknown).tolist():
        field = "heat" if table.rows["heat"][entry] else "sample"
        name = table.rows[field][entry]
        if name not in hints and len(hints) < MAX_SUGGESTIONS:
            stored_names = history.sample_heats if field == "heat" else history.samples["name"]
            hints[name] = suggest_name(name, stored_names[-MAX_SUGGESTION_CANDIDATES:])
        hint = hints[name] if hints.get(name, "").startswith("Did") else "Check the name, or add the recipe."
        message = f'There is no {field} "{name}", and the row gives no recipe. {hint}'
        issues[entry] = table.create_issue(entry, message, field)
    return issues


def _check_one_recipe_per_name(
    table: Table, recipes: Recipes, first_recipes: Recipes
) -> dict[int, CellIssue]:
    issues = {}
    for entry in np.flatnonzero(compute_difference_mask(recipes, first_recipes)).tolist():
        text, first_text = describe_difference(recipes.take([entry]), first_recipes.take([entry]))
        name = table.rows["sample"][entry]
        message = f"{name} has {text} here, but {first_text} above. Give each recipe its own name."
        issues[entry] = table.create_issue(entry, message, "sample")
    return issues


def _find_numbered_sample(
    history: History, sample_by_name: dict[str, int], name: str, recipe: Recipes
) -> tuple[str, int]:
    """Return `name (N)` and the sample that `--append` stored with this recipe; else a free name and -1."""
    for number in count(2):
        sample = sample_by_name.get(numbered_name := f"{name} ({number})", BLANK)
        if sample == BLANK or not compute_difference_mask(recipe, history.recipes.take([sample]))[0]:
            break
    return numbered_name, sample
