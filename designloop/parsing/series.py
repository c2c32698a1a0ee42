"""Properties in several columns: at fixed conditions (`rho @ 100 °C`) or as replicates (`HV 2`)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from designloop.errors import DataError
from designloop.parsing.column_matching import match_text
from designloop.parsing.fields import Field, Vocabulary, get_room_temperature
from designloop.parsing.headers import HeaderNumber, find_header_numbers
from designloop.parsing.schema import HEADER, ColumnSchema, Stated
from designloop.parsing.table import Column
from designloop.readers.cells import ROOM_TEMPERATURE
from designloop.spec import Spec
from designloop.spec.differences import is_difference
from designloop.units import convert_units, is_convertible

# Smaller bare numbers, such as the loads in `HV 5` and `HV 10`, are not condition values.
MIN_BARE_CONDITION_SPAN = 30
MAX_NUMBERS_PER_HEADER = 2


class _SeriesHeader(NamedTuple):
    column: Column
    field: str
    unit: str
    numbers: tuple[HeaderNumber, ...]
    choices: dict[str, str]


def match_series(
    spec: Spec, vocabulary: Vocabulary, columns: Sequence[Column], matched_fields: Sequence[str]
) -> list[ColumnSchema]:
    """Return the schemas of those `columns` that add numbers or choices to a property's name."""
    fields = [
        field for field in vocabulary.fields.values() if field.name.removesuffix("_sd") in spec.properties
    ]
    unmatched_curves = [name for name in spec.curves if name not in matched_fields]
    default_field = unmatched_curves[0] if len(spec.curves) == len(unmatched_curves) == 1 else None
    headers_by_field = defaultdict(list)
    for column in columns:
        if header := _parse_series_header(spec, fields, column, default_field):
            headers_by_field[header.field].append(header)
    return [schema for headers in headers_by_field.values() for schema in _resolve_numbers(spec, headers)]


def _parse_series_header(
    spec: Spec, fields: list[Field], column: Column, default_field: str | None
) -> _SeriesHeader | None:
    for name in column.names:
        text, choices = _remove_choices(spec, name)
        candidates: list[tuple[str, tuple[HeaderNumber, ...]]] = [(text, ())]
        for remainder, numbers in candidates:
            if (numbers or choices) and remainder and (match := match_text(fields, remainder)):
                return _SeriesHeader(column, match[0], match[1].unit, numbers, choices)
            if len(numbers) < MAX_NUMBERS_PER_HEADER:
                candidates += [(n.remainder, (*numbers, n)) for n in find_header_numbers(remainder)[:4]]
    # In a campaign with one curve, a header that is only `25 °C` is a point of that curve.
    if default_field and len(column.names) == 1:
        for number in find_header_numbers(column.names[0]):
            if not number.remainder:
                return _SeriesHeader(column, default_field, "", (number._replace(separator="only"),), {})
    return None


def _remove_choices(spec: Spec, text: str) -> tuple[str, dict[str, str]]:
    """Take `longitudinal` out of `YS (longitudinal)`, if it is a choice of a test condition."""
    choices = {}
    for name, condition in spec.conditions.items():
        for choice in condition.choices:
            word = re.escape(choice) if len(choice) < 3 else f"(?i:{re.escape(choice)})"
            remainder, count = re.subn(
                rf"[(\[]{word}[)\]]|(?<![^\W_]){word}(?![^\W_])[,;]?", "", text, count=1
            )
            if count and name not in choices:
                text, choices[name] = " ".join(remainder.split()).strip(" _,"), choice
    return text, choices


def _resolve_numbers(spec: Spec, headers: list[_SeriesHeader]) -> list[ColumnSchema]:
    """Decide, over all columns of one field, whether bare numbers count replicates or give a condition."""
    name = headers[0].field.removesuffix("_sd")
    headers = [_move_property_unit(spec, name, header) for header in headers]
    numbers = [number for header in headers for number in header.numbers]
    # In `YS-1, YS-2` the dash is a separator; in `R-55, R25` it is a sign.
    is_dash_separator = all(number.separator == "-" for number in numbers)
    bare = [number for number in numbers if not number.unit and number.separator != "@"]
    bare_values = {abs(number.value) if is_dash_separator else number.value for number in bare}
    is_replicate = len(bare_values) > 1 and bare_values == set(range(1, len(bare_values) + 1))
    is_replicate &= all(number.separator != "only" for number in bare)
    min_count = 2 if name in spec.curves and all(number.separator != "only" for number in bare) else 3
    is_condition = len(bare_values) >= min_count and max(map(abs, bare_values)) > MIN_BARE_CONDITION_SPAN
    schemas = []
    for header in headers:
        conditions: dict[str, float | str] = dict(header.choices)
        replicate = 0
        for number in header.numbers:
            condition = _find_condition(spec, name, number.unit)
            if number in bare and is_replicate:
                replicate = int(abs(number.value))
            elif condition and (number not in bare or is_condition):
                value = _remove_dash(header, numbers, number) if is_dash_separator else number.value
                conditions[condition] = _convert_condition(spec, condition, value, number.unit)
            elif number.unit != ROOM_TEMPERATURE.unit:
                # Without a test temperature, a property is measured at room temperature.
                break
        else:
            unit = Stated(header.unit, HEADER) if header.unit else None
            fixed = tuple(sorted(conditions.items()))
            schemas.append(
                ColumnSchema(header.column, header.field, unit, conditions=fixed, replicate=replicate)
            )
    return schemas


def _move_property_unit(spec: Spec, name: str, header: _SeriesHeader) -> _SeriesHeader:
    """In `YS_1_MPa`, the unit after the number is that of the property."""
    for index, number in enumerate(header.numbers):
        is_stated_unit = number.unit and is_convertible(number.unit, spec.properties[name].unit)
        if is_stated_unit and not header.unit and not _find_condition(spec, name, number.unit):
            numbers = (*header.numbers[:index], number._replace(unit=""), *header.numbers[index + 1 :])
            return header._replace(unit=number.unit, numbers=numbers)
    return header


def _remove_dash(header: _SeriesHeader, numbers: list[HeaderNumber], number: HeaderNumber) -> float:
    if number.unit != "K" and min(other.value for other in numbers) > -273:
        raise DataError(
            f'In the header "{header.column.header}", the dash may be a separator or a minus sign. '
            f'Write "{header.field} @ {number.value:g} {number.unit}", with or without the sign.'
        )
    return abs(number.value)


def _find_condition(spec: Spec, name: str, unit: str) -> str | None:
    """Return the property's only numeric condition that fits `unit`; any unit fits ""."""
    unit = "K" if unit == ROOM_TEMPERATURE.unit else unit
    curve = spec.properties[name].curve
    axis = (curve.condition,) if curve and curve.function == "intercept" else ()
    conditions = [spec.conditions[c] for c in dict.fromkeys((*spec.properties[name].conditions, *axis))]
    names = [c.name for c in conditions if not c.choices and (not unit or is_convertible(unit, c.unit))]
    return names[0] if len(names) == 1 else spec.curves.get(name) if not unit else None


def _convert_condition(spec: Spec, name: str, value: float, unit: str) -> float:
    condition = spec.conditions[name]
    if unit == ROOM_TEMPERATURE.unit:
        return get_room_temperature(condition)
    return float(convert_units(value, unit, condition.unit, difference=is_difference(spec, name)))
