"""Formulas, constraints and checks, evaluated on whole columns.

A comparison gives 1.0 or 0.0, or NaN where an operand is missing.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from designloop.errors import ExpressionError
from designloop.spec.grammar import CURVE_PARAMETERS, get_literal, parse_tree

TOLERANCE = 1e-9
ROUNDING_ERROR = 1e-14
type Lookup = Callable[[str], Any]

_FUNCTIONS: dict[str, Any] = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10}
_FUNCTIONS["raw"] = np.positive
_REDUCTIONS: dict[str, Any] = {"min": np.minimum, "max": np.maximum}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)


@dataclass(frozen=True)
class CurveFit:
    """A curve function's call, with `low`, `high` and `reference` in the unit of `condition`.

    `reference` is `low` for `tcr` and `intercept`. For `value_at`, all three are its `x`.
    """

    function: str
    property: str
    condition: str
    low: float
    high: float
    reference: float


@dataclass(frozen=True)
class Expression:
    """A parsed expression.

    Attributes:
        text: The source.
        tree: The syntax tree; in a `Spec`, with unit conversions inserted.
        is_difference: Whether the result is a difference of temperatures; None if the formula leaves it open.
    """

    text: str
    tree: ast.expr = field(compare=False, repr=False)
    is_difference: bool | None = field(default=None, compare=False, repr=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The distinct variables that it reads."""
        functions = {node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        names = (n.id for n in ast.walk(self.tree) if isinstance(n, ast.Name) and n not in functions)
        return tuple(dict.fromkeys(names))

    @property
    def is_predicate(self) -> bool:
        match self.tree:
            case ast.Call(ast.Name("raw"), [argument]):
                return Expression("", argument).is_predicate
            case ast.UnaryOp(ast.Not()) | ast.Compare() | ast.BoolOp():
                return True
        return False

    @cached_property
    def curve(self) -> CurveFit | None:
        """The curve function that it calls, which is always the whole formula."""
        match self.tree:
            case ast.Call(ast.Name(function), [ast.Name(source), ast.Name(condition), *arguments]) if (
                function in CURVE_PARAMETERS
            ):
                numbers = [value for value, _ in filter(None, map(get_literal, arguments))]
                low, high, reference = (numbers * 3)[:3]
                return CurveFit(function, source, condition, low, high, reference)
        return None

    def evaluate(self, values: Mapping[str, Any] | Lookup) -> NDArray[np.float64]:
        """Evaluate on scalars or arrays; NaN where the result is not finite, as after division by 0."""
        result = evaluate_tree(self.tree, values if callable(values) else values.__getitem__)
        return np.where(np.isfinite(result), result, np.nan)

    def __str__(self) -> str:
        return self.text


def parse_expression(text: str) -> Expression:
    return Expression(text, parse_tree(text))


def evaluate_tree(node: ast.expr, lookup: Lookup) -> NDArray[np.float64]:
    """Evaluate any node of an expression's tree."""
    with np.errstate(all="ignore"):
        return _evaluate_number(node, lookup)


def evaluate_constant(node: ast.expr) -> float | None:
    """Return the value of a node that contains only numbers and operators, and otherwise None."""
    if any(isinstance(n, ast.Name) or _is_string(n) for n in ast.walk(node)):
        return None
    return float(evaluate_tree(node, float))


def compute_magnitude(node: ast.expr, lookup: Lookup) -> Any:
    """Return the node's absolute value without cancellation, to which its rounding error is proportional."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return compute_magnitude(left, lookup) + compute_magnitude(right, lookup)
        case ast.BinOp(left, ast.Mult(), right):
            return compute_magnitude(left, lookup) * compute_magnitude(right, lookup)
        case ast.BinOp(left, ast.Div(), right):
            return compute_magnitude(left, lookup) / np.abs(_evaluate_number(right, lookup))
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand) | ast.Call(ast.Name("abs"), [operand]):
            return compute_magnitude(operand, lookup)
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
            return 1.0
    return np.abs(_evaluate_number(node, lookup))


def _is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _evaluate_number(node: ast.expr, lookup: Lookup) -> NDArray[np.float64]:
    try:
        return np.asarray(_evaluate_node(node, lookup), dtype=float)
    except TypeError, ValueError:
        raise ExpressionError(f'"{ast.unparse(node)}" is a string where a number is required.') from None


def _evaluate_node(node: ast.expr, lookup: Lookup) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return lookup(name)
        case ast.BinOp(left, operator, right):
            return _OPERATORS[type(operator)](_evaluate_number(left, lookup), _evaluate_number(right, lookup))
        case ast.UnaryOp(ast.Not(), operand):
            return 1 - _evaluate_truth(operand, lookup)
        case ast.UnaryOp(sign, operand):
            return _evaluate_number(operand, lookup) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BoolOp(ast.And(), operands):
            return _compute_conjunction([_evaluate_truth(operand, lookup) for operand in operands])
        case ast.BoolOp(ast.Or(), operands):
            return 1 - _compute_conjunction([1 - _evaluate_truth(operand, lookup) for operand in operands])
        case ast.Compare(first, operators, others):
            links = zip(operators, pairwise([first, *others]), strict=True)
            return _compute_conjunction([_evaluate_comparison(op, *pair, lookup) for op, pair in links])
        case ast.Call(ast.Name(function), arguments) if function in _REDUCTIONS:
            return reduce(_REDUCTIONS[function], [_evaluate_number(a, lookup) for a in arguments])
        case ast.Call(ast.Name(function), [argument]):
            return _FUNCTIONS[function](_evaluate_number(argument, lookup))
    raise ExpressionError(f'"{ast.unparse(node)}" requires a curve of readings.')


def _evaluate_truth(node: ast.expr, lookup: Lookup) -> Any:
    return np.sign(np.abs(_evaluate_number(node, lookup)))


def _compute_conjunction(truths: list[Any]) -> Any:
    """Kleene's three-valued `and`: false if any operand is false, else NaN if any is NaN."""
    return reduce(lambda left, right: np.where((left == 0) | (right == 0), 0.0, left * right), truths)


def _evaluate_comparison(operator: ast.cmpop, left: ast.expr, right: ast.expr, lookup: Lookup) -> Any:
    if _is_string(left) or _is_string(right):
        operands = _evaluate_node(left, lookup), _evaluate_node(right, lookup)
        is_equal = np.asarray(np.frompyfunc(_compare_strings, 2, 1)(*operands), dtype=float)
        return is_equal if isinstance(operator, ast.Eq) else 1 - is_equal
    left_values, right_values = _evaluate_number(left, lookup), _evaluate_number(right, lookup)
    # The tolerance is relative, so that 0.1 + 0.2 <= 0.3 holds and values near 1e-16 stay distinct.
    tolerance = TOLERANCE * np.minimum(np.abs(left_values), np.abs(right_values))
    tolerance = tolerance + ROUNDING_ERROR * (
        compute_magnitude(left, lookup) + compute_magnitude(right, lookup)
    )
    is_equal = (left_values == right_values) | (np.abs(left_values - right_values) < tolerance)
    is_less, is_greater = (left_values < right_values) & ~is_equal, (left_values > right_values) & ~is_equal
    results = (is_less, ~is_greater, is_greater, ~is_less, is_equal, ~is_equal)
    is_missing = np.isnan(left_values) | np.isnan(right_values)
    return np.where(is_missing, np.nan, results[_COMPARISONS.index(type(operator))])


def _compare_strings(left: object, right: object) -> float:
    if not isinstance(left, str) or not isinstance(right, str):
        return np.nan
    return float(left.casefold() == right.casefold())
