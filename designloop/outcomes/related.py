"""Conversion of a `learn_from` campaign's data to the fields and units of the campaign that uses it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from designloop import units
from designloop.chemistry.elements import convert_basis
from designloop.errors import UnitError
from designloop.outcomes.tests import (
    add_curve_fits,
    create_blank_column,
    create_blank_tests,
    fill_formulas,
    normalize_choices,
)
from designloop.outcomes.values import compute_design_mask
from designloop.records import Columns, Recipes, Snapshot, Tests
from designloop.spec import Condition, Parameter, Spec
from designloop.spec.differences import is_difference


def convert_snapshot(spec: Spec, source: Snapshot) -> Snapshot:
    """Match fields by name, ignoring case. A field that is absent or not convertible is left missing."""
    recipes = _convert_recipes(spec, source.spec, source.recipes)
    actual_recipes = _convert_recipes(spec, source.spec, source.actual_recipes)
    tests = _convert_tests(spec, source.spec, source.tests)
    tests = add_curve_fits(spec, tests, np.zeros(len(tests), dtype=np.intp))
    fill_formulas(spec, tests, recipes)
    return Snapshot(spec, source.samples, recipes, actual_recipes, tests, source.forecasts.iloc[:0])


def _convert_recipes(spec: Spec, source_spec: Spec, recipes: Recipes) -> Recipes:
    elements = tuple(dict.fromkeys((*spec.elements, *recipes.elements)))
    amounts = convert_basis(recipes.get_amounts(elements), elements, source_spec.basis, spec.basis)
    process = _convert_columns(spec, spec.process, source_spec.process, recipes.process, len(recipes))
    return Recipes(elements, amounts, process)


def _convert_tests(spec: Spec, source_spec: Spec, source: Tests) -> Tests:
    conditions = _convert_columns(
        spec, spec.conditions, source_spec.conditions, source.conditions, len(source)
    )
    tests = create_blank_tests(spec, source.sample, conditions)
    # Tests are filtered to the source's `design_at` only in the conditions that `spec` does not declare.
    shared_names = {name.casefold() for name in spec.conditions}
    filter_conditions = {
        name: replace(condition, design_at=None) if name.casefold() in shared_names else condition
        for name, condition in source_spec.conditions.items()
    }
    filter_spec = replace(source_spec, conditions=filter_conditions)
    source_properties = {name.casefold(): p for name, p in source_spec.properties.items()}
    for name, property_spec in spec.properties.items():
        if (match := source_properties.get(name.casefold())) is None:
            continue
        readings = (source.values[match.name], source.sds[match.name], source.bounds[match.name])
        mask = compute_design_mask(filter_spec, source.conditions, match.name)
        with suppress(UnitError):
            converted = units.convert_readings(
                *readings, match.unit, property_spec.unit, difference=is_difference(spec, name)
            )
            for target, column in zip((tests.values, tests.sds, tests.bounds), converted, strict=True):
                np.copyto(target[name], column, where=mask)
    return tests.take(np.any([np.isfinite(column) for column in tests.values.values()], axis=0))


def _convert_columns(
    spec: Spec,
    fields: Mapping[str, Parameter | Condition],
    source_fields: Mapping[str, Parameter | Condition],
    source_columns: Columns,
    row_count: int,
) -> Columns:
    source_fields = {name.casefold(): field for name, field in source_fields.items()}
    columns = {name: create_blank_column(row_count, bool(field.choices)) for name, field in fields.items()}
    for name, field in fields.items():
        match = source_fields.get(name.casefold())
        if match and match.choices and field.choices:
            columns[name] = normalize_choices(field.choices, source_columns[match.name])
        elif match and not match.choices and not field.choices:
            with suppress(UnitError):
                columns[name] = units.convert_units(
                    source_columns[match.name], match.unit, field.unit, difference=is_difference(spec, name)
                )
    return columns
