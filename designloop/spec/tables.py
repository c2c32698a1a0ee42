"""The schema of each TOML table in a campaign file, and type validation against it."""

import math
from typing import Any, Literal

import msgspec
from msgspec import Struct

from designloop.errors import suggest_name


class InvalidKeyError(Exception):
    """An invalid key or value; `parse_spec` adds the file name."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}")


class FileTable(Struct):
    description: str = ""
    constraints: list[str] | str = []
    checks: list[str] | str = []
    failed_when: str | None = None
    learn_from: list[str] | str = []
    composition: dict[str, Any] | None = None
    process: dict[str, Any] = {}
    conditions: dict[str, Any] = {}
    properties: dict[str, Any] = {}
    columns: dict[str, list[str] | str] = {}
    costs: dict[str, Any] | None = None
    feedstock: dict[str, Any] = {}
    tolerances: dict[str, Any] = {}


class CompositionTable(Struct):
    basis: str | None = None
    balance: str | None = None
    step: float = 0.01
    min_elements: int | None = None
    max_elements: int | None = None
    pure_elements: list[str] | None = None
    elements: dict[str, Any] = {}


class ElementTable(Struct):
    range: tuple[float, float] | None = None
    value: float | None = None
    step: float | None = None
    optional: bool = False
    recovery: float | None = None


class ParameterTable(Struct):
    unit: str = ""
    range: tuple[float, float] | None = None
    choices: list[str | bool | float] | None = None
    value: str | bool | float | None = None
    step: float | None = None
    log: bool = False
    optional: bool = False
    per_batch: bool = False
    when: str | None = None
    difference: bool | None = None


class ConditionTable(Struct):
    unit: str = ""
    choices: list[str | bool] = []
    design_at: str | bool | float | None = None
    tolerance: float = 0.0
    difference: bool | None = None


class PropertyTable(Struct):
    unit: str = ""
    goal: Literal["max", "min"] | float | None = None
    min: float | None = None
    max: float | None = None
    formula: str | None = None
    conditions: list[str] | None = None
    model: str = "auto"
    kind: str | None = None
    increases_with: list[str] | str = []
    decreases_with: list[str] | str = []
    prior_mean: str | None = None
    physical_range: tuple[float, float] | None = None
    cost: float = 0.0
    difference: bool | None = None


class CostsTable(Struct):
    heat: float = 0.0
    sample: float = 0.0
    samples_per_heat: int | None = None
    budget: float | None = None


class FeedstockTable(Struct):
    composition: dict[str, float] = {}
    price: float | None = None


_STRING_LIST = 'a list of quoted strings, as in ["a", "b"]'
_NUMBER = "a number, without quotes or a unit"
_EXPECTED_BY_TYPE: dict[Any, str] = {
    bool: "true or false",
    bool | None: "true or false",
    float: _NUMBER,
    float | None: _NUMBER,
    int | None: "an integer",
    str: "a quoted string",
    str | None: "a quoted string",
    str | bool | float | None: "a number or a quoted string",
    tuple[float, float] | None: "two numbers, as in [600, 950]",
    Literal["max", "min"] | float | None: '"max", "min" or a number',
    dict[str, Any]: "a table, under a [heading]",
    dict[str, Any] | None: "a table, under a [heading]",
    dict[str, float]: "a table of numbers, as in { Cr = 70, Fe = 30 }",
    dict[str, list[str] | str]: "a table that maps each field to a quoted header or a list of them",
}


def parse_table[Table: Struct](schema: type[Table], raw_table: object, key: str) -> Table:
    """Validate the keys and value types of the TOML table at the dotted path `key`."""
    if not isinstance(raw_table, dict):
        raise InvalidKeyError(key, f"Expected a table, got {raw_table!r:.60}. Use a [{key}] heading.")
    types = {field.name: field.type for field in msgspec.structs.fields(schema)}
    values = {}
    for name, value in raw_table.items():
        path = f"{key}.{name}" if key else name
        if name not in types:
            if key and name in FileTable.__struct_fields__:
                raise InvalidKeyError(
                    path, f'Move "{name}" to the top of the file, above the first [heading].'
                )
            raise InvalidKeyError(path, f"Unknown key. {suggest_name(name, types)}")
        values[name] = parse_value(value, types[name], path, allow_infinite=name == "physical_range")
    return schema(**values)


def parse_value(value: object, value_type: Any, key: str, *, allow_infinite: bool = False) -> Any:
    """Convert a TOML value to `value_type`, rejecting NaN and, by default, infinity."""
    try:
        converted = msgspec.convert(value, value_type)
    except msgspec.ValidationError:
        expected = _EXPECTED_BY_TYPE.get(value_type, _STRING_LIST)
        raise InvalidKeyError(key, f"Expected {expected}, got {value!r:.60}.") from None
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, float) and (math.isnan(item) or (math.isinf(item) and not allow_infinite)):
            raise InvalidKeyError(key, f"Expected a finite number, got {item}.")
    return converted
