"""Expression nodes with inferred units, and their conversion.

A bare number in a formula is ambiguous: in `Rs * thickness / 10` it converts units, and in `3.14 * d^2 / 4`
it does not. A conversion is therefore inserted only where no bare factor can already be part of it.
"""

import ast
import math
from dataclasses import dataclass, replace

from designloop.errors import ExpressionError
from designloop.units import Unit

type Factors = tuple[tuple[float, float], ...]
"""The bare numbers that multiply a quantity, as (log10 of the absolute value, exponent)."""

# In decades: 0.5%, which admits 9.81 for 9.80665 and 6.9 for 6.895.
FACTOR_TOLERANCE = 0.0022
_GEOMETRIC_FACTORS = [math.log10(value) for value in (*range(2, 10), 0.25, 0.5, 1.5, math.pi, math.pi / 4)]


@dataclass(frozen=True)
class Quantity:
    """A node of an expression, with what dimensional analysis knows about it.

    Attributes:
        node: The node, including the conversions inserted so far.
        unit: Its unit, taking every bare factor as a pure number; None if unknown.
        factors: The bare factors in it.
        constant: Its value, if it consists of bare numbers only.
        zero_weight: Its change when every temperature scale's zero moves by one degree: 1 for a temperature,
            0 for a difference, None if it is not linear in temperatures.
        is_shifted: Whether a bare number was added, as in `T - 25`, which may be a temperature or not.
        kelvin_offsets: For each °C or °F operand of a product, a placeholder addend and the value that makes
            the operand absolute. They are applied only if the product is converted to a known unit.
        applied_scale: The product of the conversion factors inserted above the node.
        operands: The operands and exponents of a product or power; otherwise empty.
    """

    node: ast.expr
    unit: Unit | None = None
    factors: Factors = ()
    constant: float | None = None
    zero_weight: float | None = None
    is_shifted: bool = False
    kelvin_offsets: tuple[tuple[ast.Constant, float], ...] = ()
    applied_scale: float = 1.0
    operands: tuple[tuple[Quantity, float], ...] = ()


def raise_factors(factors: Factors, exponent: float) -> Factors:
    return tuple((decades, power * exponent) for decades, power in factors)


def contains_scale(factors: Factors, scale: float) -> bool:
    """Return whether one factor, the powers of ten, the non-geometric factors or all equal `scale`."""
    subsets = [
        *([factor] for factor in factors),
        [factor for factor in factors if math.isclose(factor[0], round(factor[0]))],
        [factor for factor in factors if not _is_geometric(factor[0])],
        list(factors),
    ]
    totals = (sum(decades * power for decades, power in subset) for subset in subsets if subset)
    return any(abs(total - math.log10(scale)) < FACTOR_TOLERANCE for total in totals)


def _is_geometric(decades: float) -> bool:
    return any(abs(decades - other) < FACTOR_TOLERANCE / 5 for other in _GEOMETRIC_FACTORS)


def transform_node(node: ast.expr, scale: float, shift: float = 0.0) -> ast.expr:
    """Return the node for `node * scale + shift`."""
    if not math.isclose(scale, 1):
        node = ast.BinOp(node, ast.Mult(), ast.Constant(float(f"{scale:.15g}")))
    return ast.BinOp(node, ast.Add(), ast.Constant(shift)) if shift else node


def convert_quantity(quantity: Quantity, target: Unit, target_factors: Factors = ()) -> Quantity:
    """Convert to a unit of equal dimensions, unless the bare factors already do so.

    Args:
        quantity: A quantity with a known unit.
        target: The unit of the result.
        target_factors: The bare factors of the operand that it is added to or compared with.

    Raises:
        ExpressionError: If the bare factors may or may not include the conversion.
    """
    assert quantity.unit is not None
    scale = quantity.unit.size / target.size
    factors = quantity.factors + raise_factors(target_factors, -1)
    if factors and not math.isclose(scale, 1):
        if contains_scale(factors, scale):
            return replace(
                quantity, unit=target, factors=(), operands=(), zero_weight=quantity.zero_weight and None
            )
        total = sum(decades * power for decades, power in factors)
        if abs(total - math.log10(scale)) <= 1 or not all(_is_geometric(decades) for decades, _ in factors):
            number = f"{10 ** factors[0][0]:.6g}"
            raise ExpressionError(
                f"the units require a factor of {scale:.6g}, which its numbers may already include. To have "
                f"it applied, remove any conversion factor and mark each pure number, as in {number} [1]."
            )
    shift = (quantity.zero_weight or 0) * (quantity.unit.zero - target.zero) / target.size
    node = transform_node(quantity.node, scale, shift)
    return replace(
        quantity, node=node, unit=target, applied_scale=quantity.applied_scale * scale, operands=()
    )


def defer_kelvin_offset(quantity: Quantity) -> Quantity:
    """Prepare a temperature in °C or °F to be the operand of a product or power."""
    unit = quantity.unit
    if unit is None or not unit.zero or not quantity.zero_weight or quantity.is_shifted:
        return quantity
    placeholder = ast.Constant(0.0)
    offset = (placeholder, quantity.zero_weight * unit.zero / unit.size)
    return replace(quantity, node=ast.BinOp(quantity.node, ast.Add(), placeholder), kelvin_offsets=(offset,))


def apply_kelvin_offsets(quantity: Quantity) -> Quantity:
    """Make the temperatures in a product absolute."""
    if quantity.kelvin_offsets and quantity.factors:
        raise ExpressionError(
            "a temperature in °C or °F occurs in a product with a bare number. "
            "To use kelvin, write it as in (temperature + 273.15)."
        )
    for placeholder, offset in quantity.kelvin_offsets:
        placeholder.value = offset
    return replace(quantity, kelvin_offsets=())


def reduce_ratio(quantity: Quantity) -> Quantity:
    """Convert a ratio of like quantities, such as MPa/GPa, to a pure number. % and ppm are kept."""
    if quantity.unit is None or quantity.unit.dimensions or quantity.unit.ratio_power:
        return quantity
    return convert_quantity(apply_kelvin_offsets(quantity), Unit())


def cancel_units(quantity: Quantity) -> Quantity:
    """Convert the like units that cancel within a product, as MPa and GPa in `count * YS / UTS`."""
    if quantity.factors or quantity.kelvin_offsets:
        return quantity
    powers = _collect_unit_powers(quantity)
    scale = 1.0
    for dimensions in {unit.dimensions for unit, _ in powers if unit.dimensions}:
        like_powers = [(unit, power) for unit, power in powers if unit.dimensions == dimensions]
        decades = sum(power * math.log10(unit.size) for unit, power in like_powers)
        if sum(power for _, power in like_powers) == 0 and abs(decades) < 30:
            scale *= 10**decades
    unit = quantity.unit and replace(quantity.unit, size=quantity.unit.size / scale)
    return replace(
        quantity,
        node=transform_node(quantity.node, scale),
        unit=unit,
        applied_scale=quantity.applied_scale * scale,
        operands=(),
    )


def _collect_unit_powers(quantity: Quantity) -> list[tuple[Unit, float]]:
    if not quantity.operands:
        return [(quantity.unit, 1)] if quantity.unit else []
    return [
        (unit, power * exponent)
        for operand, exponent in quantity.operands
        for unit, power in _collect_unit_powers(operand)
    ]
