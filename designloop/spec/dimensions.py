"""Dimensional analysis of one expression, which inserts the unit conversions into its tree."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from designloop.errors import ExpressionError
from designloop.spec.expression import evaluate_tree
from designloop.spec.quantities import (
    Factors,
    Quantity,
    apply_kelvin_offsets,
    cancel_units,
    convert_quantity,
    defer_kelvin_offset,
    raise_factors,
    reduce_ratio,
)
from designloop.units import Unit, parse_unit

_PURE = Unit()
_KELVIN, _CELSIUS = parse_unit("K"), parse_unit("°C")


@dataclass
class DimensionalAnalysis:
    """Infers the unit of each node of an expression, bottom up.

    A bare number that is added to or compared with a quantity takes its unit. An operand of unknown unit
    makes the result unknown, and so does a bare factor between different dimensions (`YS + 10 * elongation`).

    Attributes:
        resolve_name: Returns the quantity of a field or descriptor.
        resolve_raw: Returns the node for the argument of `raw()`.
        is_explicit: Whether the expression has `pi` or a number with a unit. Its bare factors between 0.1
            and 10 are then pure numbers.
    """

    resolve_name: Callable[[str], Quantity]
    resolve_raw: Callable[[ast.expr], ast.expr]
    is_explicit: bool
    _has_manual_offset: bool = False
    _has_inserted_offset: bool = False

    def analyze_expression(self, tree: ast.expr, unit_text: str = "") -> Quantity:
        """Convert the expression to `unit_text`; if that is blank or unknown, only reduce a ratio."""
        result = self._analyze_node(tree)
        result = self._convert_result(result, unit_text)
        if self._has_manual_offset and self._has_inserted_offset:
            raise ExpressionError("273.15 may repeat an automatic temperature conversion. Remove it.")
        return result

    def _convert_result(self, result: Quantity, unit_text: str) -> Quantity:
        target = parse_unit(unit_text)
        if target is None:
            return cancel_units(reduce_ratio(result))
        if result.unit is None or result.constant is not None:
            return cancel_units(result)
        if result.unit.dimensions != target.dimensions:
            if result.factors or not result.unit.dimensions:
                return result
            raise ExpressionError(f"the result does not have the dimensions of {unit_text}.")
        changes_zero = result.unit.zero != target.zero
        if not any(symbol in unit_text for symbol in ("°", "º", "℃", "deg")) and not target.zero:
            result = apply_kelvin_offsets(result)
        if result.is_shifted:
            result = replace(result, zero_weight=None)
        converted = self._convert_operand(result, target)
        weight = converted.zero_weight
        if weight and not math.isclose(weight, 1) and changes_zero:
            raise ExpressionError(
                f"a multiple of a temperature has no defined value in {unit_text}. "
                "Give the property the unit of its operands."
            )
        return converted

    def _convert_operand(self, operand: Quantity, target: Unit, target_factors: Factors = ()) -> Quantity:
        assert operand.unit is not None
        self._has_inserted_offset |= bool(operand.zero_weight) and operand.unit.zero != target.zero
        return convert_quantity(operand, target, target_factors)

    def _analyze_node(self, node: ast.expr, *, in_product: bool = False) -> Quantity:
        match node:
            case ast.Constant(float(), "pi"):
                return Quantity(node, _PURE, constant=math.pi, zero_weight=0)
            case ast.Constant(float(), str(unit_text)):
                return Quantity(node, parse_unit(unit_text), zero_weight=1)
            case ast.Constant(float()):
                return self._create_constant(node)
            case ast.Name(name):
                return self.resolve_name(name)
            case ast.UnaryOp(ast.USub(), ast.Constant(float(value), str(unit_text))) if unit_text != "pi":
                return self._analyze_node(ast.Constant(-value, unit_text))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as operator, operand):
                inner = self._analyze_node(operand, in_product=in_product)
                sign = -1 if isinstance(operator, ast.USub) else 1
                constant, weight = (value and sign * value for value in (inner.constant, inner.zero_weight))
                return replace(
                    inner, node=ast.UnaryOp(operator, inner.node), constant=constant, zero_weight=weight
                )
            case ast.UnaryOp(operator, operand):
                return Quantity(ast.UnaryOp(operator, self._analyze_node(operand).node), _PURE)
            case ast.BoolOp(operator, operands):
                return Quantity(ast.BoolOp(operator, [self._analyze_node(o).node for o in operands]), _PURE)
            case ast.Compare(first, operators, others):
                nodes = [
                    q.node for q in self._align_operands([*map(self._analyze_node, (first, *others))])[0]
                ]
                return Quantity(ast.Compare(nodes[0], operators, nodes[1:]), _PURE)
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                terms = [self._analyze_node(term, in_product=in_product) for term in (left, right)]
                return self._analyze_sum(terms[0], operator, terms[1], in_product)
            case ast.BinOp(left, ast.Pow(), right):
                return _analyze_power(self._analyze_node(left, in_product=True), self._analyze_node(right))
            case ast.BinOp(left, operator, right):
                first_factor = self._analyze_node(left, in_product=in_product or _has_variables(right))
                second_factor = self._analyze_node(right, in_product=in_product or _has_variables(left))
                return _analyze_product(first_factor, operator, second_factor)
            case ast.Call(ast.Name(function), arguments):
                return self._analyze_call(function, arguments)
        return Quantity(node)

    def _create_constant(self, node: ast.expr) -> Quantity:
        value = float(evaluate_tree(node, float))
        decades = math.log10(abs(value)) if value and math.isfinite(value) else 0
        is_pure = decades == 0 or (self.is_explicit and abs(decades) < 1)
        return Quantity(node, _PURE, () if is_pure else ((decades, 1),), value, zero_weight=0)

    def _analyze_call(self, function: str, arguments: list[ast.expr]) -> Quantity:
        if function == "raw":
            return Quantity(self.resolve_raw(arguments[0]))
        if function in ("min", "max") and len(arguments) == 1:
            raise ExpressionError(
                f"{function}() compares two or more values within one test; with one argument it does not "
                "range over a curve. For the span of a curve, use tcr_box or value_at."
            )
        is_linear = function in ("abs", "min", "max")
        operands = [self._analyze_node(argument, in_product=not is_linear) for argument in arguments]
        if function == "sqrt":
            return _analyze_power(operands[0], self._create_constant(ast.Constant(0.5)))
        operands, result = self._align_operands(operands if is_linear else [reduce_ratio(operands[0])])
        node = ast.Call(ast.Name(function), [operand.node for operand in operands], [])
        if all(operand.constant is not None for operand in operands):
            return Quantity(
                node, _PURE, result.factors if is_linear else (), float(evaluate_tree(node, float)), 0
            )
        if is_linear:
            return replace(result, node=node)
        return Quantity(node, _PURE if result.unit == _PURE else None)

    def _analyze_sum(
        self, left: Quantity, operator: ast.operator, right: Quantity, in_product: bool
    ) -> Quantity:
        sign = -1 if isinstance(operator, ast.Sub) else 1
        if left.constant is not None and right.constant is not None:
            return self._create_constant(ast.BinOp(left.node, operator, right.node))
        if right.constant is not None:
            result = self._add_constant(left, sign * right.constant, in_product)
            return replace(result, node=ast.BinOp(result.node, operator, right.node))
        if left.constant is not None:
            result = self._add_constant(right, sign * left.constant, in_product)
            weight = result.zero_weight and sign * result.zero_weight
            return replace(result, node=ast.BinOp(left.node, operator, result.node), zero_weight=weight)
        if isinstance(right.node, ast.Constant) and left.unit and right.unit:
            if sign < 0 and left.zero_weight and left.unit.zero and right.unit == _KELVIN:
                raise ExpressionError("a number in K may be a temperature or a difference. Write it in °C.")
            right = replace(right, zero_weight=int(sign < 0 and bool(left.zero_weight)))
        elif isinstance(left.node, ast.Constant) and sign > 0:
            left = replace(left, zero_weight=0)
        (left, right), result = self._align_operands([left, right], is_sum=True)
        weight = None
        if left.zero_weight is not None and right.zero_weight is not None:
            weight = round(left.zero_weight + sign * right.zero_weight, 9)
        return replace(result, node=ast.BinOp(left.node, operator, right.node), zero_weight=weight)

    def _add_constant(self, quantity: Quantity, addend: float, in_product: bool) -> Quantity:
        """Return `quantity` with the unit that it has once the bare number `addend` is added."""
        unit = quantity.unit
        if unit and not unit.dimensions and unit.ratio_power and in_product and abs(addend) == 1:
            # As in R * (1 + tcr * dT), where 1 is a pure number and not 1 ppm.
            if isinstance(quantity.node, ast.Name):
                raise ExpressionError("1 may be a pure number or a percentage. Write 1 [1] or 1 [%].")
            return convert_quantity(quantity, _PURE)
        if 273 <= abs(addend) <= 273.2:
            self._has_manual_offset |= self._has_inserted_offset
            if quantity.zero_weight and unit == (_CELSIUS if addend > 0 else _KELVIN):
                return Quantity(quantity.node, _KELVIN if addend > 0 else _CELSIUS, zero_weight=1)
            self._has_manual_offset = True
        return replace(reduce_ratio(quantity), is_shifted=True, operands=())

    def _align_operands(
        self, operands: list[Quantity], *, is_sum: bool = False
    ) -> tuple[list[Quantity], Quantity]:
        """Convert terms or compared values to one unit. Return them, and a quantity that describes all."""
        operands = [_reduce_against_constants(operand, operands) for operand in operands]
        variables = [operand for operand in operands if operand.constant is None] or operands
        factors = tuple(factor for operand in variables for factor in operand.factors)
        units = [operand.unit for operand in variables if operand.unit]
        is_consistent = len({unit.dimensions for unit in units}) <= 1
        if not is_consistent and not factors and len(units) == len(variables):
            raise ExpressionError("values of different dimensions are added or compared.")
        if not is_consistent or len(units) < len(variables):
            return operands, replace(variables[0], unit=None, factors=factors, kelvin_offsets=(), operands=())
        anchor = variables[0]
        if any(unit.zero for unit in units):
            # A difference adopts a temperature's scale, and a multiple of a temperature requires kelvin.
            is_scaled = any(operand.zero_weight and operand.zero_weight % 1 for operand in variables)
            anchor = min(variables, key=lambda q: (not q.zero_weight, is_scaled and q.unit != _KELVIN))
        assert anchor.unit is not None
        has_difference = not is_sum and any(not operand.zero_weight for operand in variables)
        aligned = []
        for operand in operands:
            if operand is anchor or operand.constant is not None:
                aligned.append(operand)
                continue
            source = replace(operand, zero_weight=0) if has_difference else operand
            aligned.append(self._convert_operand(source, anchor.unit, anchor.factors))
        return aligned, replace(
            anchor,
            factors=tuple(factor for q in aligned if q.constant is None for factor in q.factors),
            is_shifted=any(operand.is_shifted for operand in variables),
            kelvin_offsets=tuple(offset for operand in aligned for offset in operand.kelvin_offsets),
            operands=(),
        )


def _has_variables(node: ast.expr) -> bool:
    return any(isinstance(child, ast.Name) for child in ast.walk(node))


def _reduce_against_constants(quantity: Quantity, operands: list[Quantity]) -> Quantity:
    """Reduce a ratio that is compared with a bare number, which may itself include the conversion."""
    limits = [abs(operand.constant) for operand in operands if operand.constant is not None]
    if not limits:
        return quantity
    reduced = reduce_ratio(quantity)
    if reduced.node is not quantity.node and quantity.unit:
        for limit in limits:
            if 0 < limit < math.inf and abs(math.log10(limit) + math.log10(quantity.unit.size)) <= 0.5:
                raise ExpressionError(
                    f"the limit {limit:g} may include the conversion of the ratio's units. "
                    f"If it is a pure number, write {limit:g} [1]."
                )
    return reduced


def _multiply_units(left: Unit | None, right: Unit | None, exponent: float) -> Unit | None:
    try:
        product = left.multiply(right, exponent) if left and right else None
    except OverflowError:
        return None
    return product if product and 1e-100 < product.size < 1e100 else None


def _analyze_product(left: Quantity, operator: ast.operator, right: Quantity) -> Quantity:
    exponent = -1 if isinstance(operator, ast.Div) else 1
    factors = left.factors + raise_factors(right.factors, exponent)
    scalings = [(left, right), (right, left)] if exponent > 0 else [(left, right)]
    for quantity, multiplier in scalings:
        value = multiplier.constant
        if isinstance(multiplier.node, ast.Constant) and multiplier.unit == _PURE:
            value = float(evaluate_tree(multiplier.node, float))
        if value and math.isfinite(value):
            node = ast.BinOp(left.node, operator, right.node)
            value = value if exponent > 0 else 1 / value
            constant, weight = (item and item * value for item in (quantity.constant, quantity.zero_weight))
            return replace(quantity, node=node, factors=factors, constant=constant, zero_weight=weight)
    left, right = defer_kelvin_offset(left), defer_kelvin_offset(right)
    return Quantity(
        ast.BinOp(left.node, operator, right.node),
        _multiply_units(left.unit, right.unit, exponent),
        factors,
        kelvin_offsets=left.kelvin_offsets + right.kelvin_offsets,
        operands=((left, 1), (right, exponent)),
    )


def _analyze_power(base: Quantity, exponent: Quantity) -> Quantity:
    if exponent.constant is None or not math.isfinite(exponent.constant):
        base = reduce_ratio(base)
        node = ast.BinOp(base.node, ast.Pow(), reduce_ratio(exponent).node)
        return Quantity(node, _PURE if base.unit == exponent.unit == _PURE else None)
    base = defer_kelvin_offset(base)
    node = ast.BinOp(base.node, ast.Pow(), exponent.node)
    return Quantity(
        node,
        _multiply_units(_PURE, base.unit, exponent.constant),
        raise_factors(base.factors, exponent.constant),
        None if base.constant is None else float(evaluate_tree(node, float)),
        kelvin_offsets=base.kelvin_offsets,
        operands=((base, exponent.constant),),
    )
