"""Parsers for the sections of a campaign file. Checks that span sections are in `references`."""

from collections.abc import Sequence
from typing import Any

from designloop.chemistry.elements import ATOMIC_MASSES, Basis
from designloop.errors import ExpressionError, suggest_name
from designloop.registry import MODEL_NAMES
from designloop.spec.expression import Expression, parse_expression
from designloop.spec.model import (
    PROPERTY_KINDS,
    Composition,
    Condition,
    Costs,
    Element,
    Feedstock,
    Parameter,
    Property,
)
from designloop.spec.tables import (
    CompositionTable,
    ConditionTable,
    CostsTable,
    ElementTable,
    FeedstockTable,
    InvalidKeyError,
    ParameterTable,
    PropertyTable,
    parse_table,
    parse_value,
)

MIN_STEP = 1e-6
MAX_RECOVERY = 1.5
FEEDSTOCK_SUM_TOLERANCE = 0.05
_BASES: dict[str, Basis] = {"wt": "wt%", "weight": "wt%", "mass": "wt%", "at": "at%", "atomic": "at%"}


def to_name_tuple(names: Sequence[str]) -> tuple[str, ...]:
    """Normalize one string, or a sequence of strings, to a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


def parse_formula(text: str, key: str) -> Expression:
    try:
        return parse_expression(text)
    except ExpressionError as error:
        raise InvalidKeyError(key, str(error)) from None


def parse_predicate(text: str, key: str) -> Expression:
    expression = parse_formula(text, key)
    if not expression.is_predicate:
        raise InvalidKeyError(key, f'"{text}" must be a comparison, as in "Al + Sn <= 6".')
    return expression


def parse_composition(raw_table: object) -> Composition:
    table = parse_table(CompositionTable, raw_table, "composition")
    basis = _BASES.get((table.basis or "").lower().strip(" .%"))
    if basis is None:
        raise InvalidKeyError("composition.basis", f'Expected "wt%" or "at%", got {table.basis or "none"}.')
    _check_step(table.step, "composition.step")
    elements = {}
    if table.balance is not None:
        _check_symbol(table.balance, "composition.balance")
        elements[table.balance] = Element(table.balance, 0.0, 100.0, table.step)
    for symbol, entry in table.elements.items():
        elements[symbol] = _parse_element(symbol, entry, table)
    if not elements:
        raise InvalidKeyError("composition.elements", "No element is listed. Add ranges, as in Al = [0, 5].")
    _check_minimum(table.max_elements, 1, "composition.max_elements")
    _check_minimum(table.min_elements, 1, "composition.min_elements")
    element_count = sum(element.high > 0 for element in elements.values())
    for limit, description in ((table.max_elements, "max_elements"), (element_count, "the element count")):
        if table.min_elements and limit is not None and table.min_elements > limit:
            raise InvalidKeyError(
                "composition.min_elements", f"{table.min_elements} exceeds {description} ({limit})."
            )
    pure_elements = None if table.pure_elements is None else tuple(dict.fromkeys(table.pure_elements))
    return Composition(
        basis, elements, table.balance, table.max_elements, table.step, table.min_elements, pure_elements
    )


def _parse_element(symbol: str, entry: Any, composition: CompositionTable) -> Element:
    key = f"composition.elements.{symbol}"
    if symbol in CompositionTable.__struct_fields__:
        raise InvalidKeyError(key, f'Move "{symbol}" up, under [composition].')
    _check_symbol(symbol, key)
    if isinstance(entry, str):
        raise InvalidKeyError(
            key, f'Expected a number or a range, got "{entry}". For a balance, set balance = "{symbol}".'
        )
    if not isinstance(entry, dict):
        entry = {"range" if isinstance(entry, list) else "value": entry}
    table = parse_table(ElementTable, entry, key)
    if symbol == composition.balance and table.range is None and table.value is None:
        table.range = (0.0, 100.0)
    if (table.range is None) == (table.value is None):
        raise InvalidKeyError(key, "Set exactly one of range = [low, high] and value.")
    low, high = table.range or (table.value or 0.0, table.value or 0.0)
    _check_range(low, high, key)
    if low < 0 or high > 100:
        raise InvalidKeyError(key, f"[{low:g}, {high:g}] is outside 0 to 100 percent.")
    _check_step(table.step, f"{key}.step")
    if table.recovery is not None and not 0 < table.recovery < MAX_RECOVERY:
        raise InvalidKeyError(
            f"{key}.recovery",
            f"{table.recovery:g} is not above 0 and below {MAX_RECOVERY:g}. "
            "Give the ratio of analysed to charged amount, as in 0.88.",
        )
    step = table.step or composition.step
    return Element(symbol, low, high, step, table.optional and low > 0, table.recovery)


def parse_parameter(name: str, raw_table: object) -> Parameter:
    key = f"process.{name}"
    table = parse_table(ParameterTable, raw_table, key)
    if sum(option is not None for option in (table.range, table.choices, table.value)) != 1:
        raise InvalidKeyError(key, "Set exactly one of range = [low, high], choices = [...] and value.")
    values = (table.choices or []) if table.value is None else [table.value]
    choices = _parse_choices([value for value in values if not isinstance(value, float)], f"{key}.choices")
    levels = tuple(sorted({value for value in values if isinstance(value, float)}))
    if table.range is None and bool(choices) == bool(levels):
        raise InvalidKeyError(
            f"{key}.choices", f"Expected one or more choices, all strings or all numbers, got {values}."
        )
    if choices and (table.step is not None or table.log or table.optional):
        raise InvalidKeyError(
            key, 'step, log and optional require numbers. To omit the treatment, add a choice "none".'
        )
    low, high = table.range or ((levels[0], levels[-1]) if levels else (0.0, 0.0))
    _check_range(low, high, f"{key}.range")
    if table.step is not None and table.step <= 0:
        raise InvalidKeyError(f"{key}.step", f"Expected a step above 0, got {table.step:g}.")
    if table.log and low <= 0:
        raise InvalidKeyError(
            f"{key}.log", f"A log range must start above 0, got {low:g}. To allow 0, add optional = true."
        )
    return Parameter(
        name=name,
        unit=table.unit,
        low=low,
        high=high,
        step=table.step,
        levels=levels if len(levels) > 1 else (),
        choices=choices,
        log=table.log,
        optional=table.optional,
        per_batch=table.per_batch,
        when=None if table.when is None else parse_predicate(table.when, f"{key}.when"),
        difference=table.difference,
    )


def parse_condition(name: str, raw_table: object) -> Condition:
    key = f"conditions.{name}"
    table = parse_table(ConditionTable, raw_table, key)
    choices = _parse_choices(table.choices, f"{key}.choices")
    design_at = _format_choice(table.design_at) if isinstance(table.design_at, bool) else table.design_at
    if design_at is not None and choices and design_at not in choices:
        raise InvalidKeyError(
            f"{key}.design_at", f'"{design_at}" is not a choice. {suggest_name(str(design_at), choices)}'
        )
    if isinstance(design_at, str) and not choices:
        raise InvalidKeyError(
            f"{key}.design_at", f'Expected a number without quotes, got "{design_at}". Or list the choices.'
        )
    _check_minimum(table.tolerance, 0, f"{key}.tolerance")
    return Condition(name, table.unit, choices, design_at, table.tolerance, table.difference)


def parse_property(name: str, raw_table: object, condition_names: tuple[str, ...]) -> Property:
    key = f"properties.{name}"
    table = parse_table(PropertyTable, raw_table, key)
    _check_model(table, key)
    _check_limits(table, key)
    _check_minimum(table.cost, 0, f"{key}.cost")
    for condition in table.conditions or ():
        if condition not in condition_names:
            message = f'"{condition}" is not under [conditions]. {suggest_name(condition, condition_names)}'
            raise InvalidKeyError(f"{key}.conditions", message)
    formula = None if table.formula is None else parse_formula(table.formula, f"{key}.formula")
    curve_condition = formula.curve.condition if formula and formula.curve else None
    selected_conditions = condition_names if table.conditions is None else table.conditions
    return Property(
        name=name,
        unit=table.unit,
        goal=table.goal,
        min=table.min,
        max=table.max,
        formula=formula,
        conditions=tuple(c for c in condition_names if c in selected_conditions and c != curve_condition),
        model=table.model,
        kind=None if table.kind is None else _parse_kind(table.kind, f"{key}.kind"),
        increases_with=tuple(dict.fromkeys(to_name_tuple(table.increases_with))),
        decreases_with=tuple(dict.fromkeys(to_name_tuple(table.decreases_with))),
        prior_mean=None if table.prior_mean is None else parse_formula(table.prior_mean, f"{key}.prior_mean"),
        physical_range=table.physical_range,
        cost=table.cost,
        difference=table.difference,
    )


def _check_model(table: PropertyTable, key: str) -> None:
    model_names = (*MODEL_NAMES, "none")
    if table.model not in model_names:
        raise InvalidKeyError(
            f"{key}.model", f'Unknown model "{table.model}". {suggest_name(table.model, model_names)}'
        )
    if table.model == "none" and (table.goal, table.min, table.max) != (None, None, None):
        raise InvalidKeyError(
            f"{key}.model", 'model = "none" disables prediction, which goal, min and max require. Remove one.'
        )


def _check_limits(table: PropertyTable, key: str) -> None:
    low = float("-inf") if table.min is None else table.min
    high = float("inf") if table.max is None else table.max
    if low >= high:
        raise InvalidKeyError(f"{key}.min", f"min ({low:g}) must be below max ({high:g}).")
    if isinstance(table.goal, float):
        if not low <= table.goal <= high:
            raise InvalidKeyError(f"{key}.goal", f"The target {table.goal:g} must lie within min and max.")
        low = high = table.goal
    if table.physical_range is None:
        return
    key, (physical_low, physical_high) = f"{key}.physical_range", table.physical_range
    interval = f"[{physical_low:g}, {physical_high:g}]"
    if physical_low >= physical_high:
        raise InvalidKeyError(key, f"Expected [low, high] with low below high, got {interval}.")
    if low > physical_high or high < physical_low:
        raise InvalidKeyError(key, f"No value in {interval} satisfies goal, min and max.")


def _parse_kind(text: str, key: str) -> str:
    kind = text.strip().lower().replace(" ", "_").replace("ization", "isation")
    if kind not in PROPERTY_KINDS:
        raise InvalidKeyError(key, f'Unknown kind "{text}". {suggest_name(kind, PROPERTY_KINDS)}')
    return kind


def parse_costs(raw_table: object) -> Costs:
    table = parse_table(CostsTable, raw_table, "costs")
    _check_minimum(table.heat, 0, "costs.heat")
    _check_minimum(table.sample, 0, "costs.sample")
    _check_minimum(table.samples_per_heat, 1, "costs.samples_per_heat")
    _check_minimum(table.budget, 0, "costs.budget")
    return Costs(table.heat, table.sample, table.samples_per_heat, table.budget)


def parse_feedstock(name: str, raw_table: object) -> Feedstock:
    table = parse_table(FeedstockTable, raw_table, f"feedstock.{name}")
    _check_minimum(table.price, 0, f"feedstock.{name}.price")
    key = f"feedstock.{name}.composition"
    for symbol, amount in table.composition.items():
        _check_symbol(symbol, key)
        _check_minimum(amount, 0, f"{key}.{symbol}")
    total = sum(table.composition.values())
    if abs(total - 100) > FEEDSTOCK_SUM_TOLERANCE:
        raise InvalidKeyError(
            key, f"The amounts sum to {total:g} wt%; expected 100, as in {{ Cr = 70, Fe = 30 }}."
        )
    amounts = {symbol: amount * (100 / total) for symbol, amount in table.composition.items() if amount}
    return Feedstock(name, amounts, table.price)


def parse_tolerance(name: str, raw_value: object) -> float:
    standard_deviation: float = parse_value(raw_value, float, f"tolerances.{name}")
    _check_minimum(standard_deviation, 0, f"tolerances.{name}")
    return standard_deviation


def _format_choice(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _parse_choices(values: Sequence[object], key: str) -> tuple[str, ...]:
    choices = tuple(map(_format_choice, values))
    if "" in choices or len(set(map(str.casefold, choices))) < len(choices):
        raise InvalidKeyError(key, f"Choices must be non-empty and distinct ignoring case, got {values}.")
    return choices


def _check_symbol(symbol: str, key: str) -> None:
    if symbol not in ATOMIC_MASSES:
        is_miscased = symbol.title() in ATOMIC_MASSES
        remedy = f'Write "{symbol.title()}".' if is_miscased else "Use its symbol, as in Al."
        raise InvalidKeyError(key, f'"{symbol}" is not an element. {remedy}')


def _check_minimum(value: float | None, minimum: float, key: str) -> None:
    if value is not None and not value >= minimum:
        raise InvalidKeyError(key, f"Expected {minimum:g} or more, got {value:g}.")


def _check_range(low: float, high: float, key: str) -> None:
    if low > high:
        raise InvalidKeyError(key, f"The lower bound exceeds the upper bound. Write [{high:g}, {low:g}].")


def _check_step(step: float | None, key: str) -> None:
    if step is not None and not MIN_STEP <= step <= 100:
        raise InvalidKeyError(key, f"Expected a weighing step from {MIN_STEP:f} to 100, got {step:g}.")
