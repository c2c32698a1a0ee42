"""Compile constraint expressions to margins, which are non-negative where a constraint is satisfied."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from designloop.records import Array
from designloop.spec import Expression, Spec
from designloop.spec.expression import ROUNDING_ERROR, TOLERANCE, Lookup, compute_magnitude, evaluate_tree

type MarginFunction = Callable[[Lookup], Any]

LARGE_MARGIN = 1e30
_NEGATIONS: dict[type, type] = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq}
_NEGATIONS |= {negation: operator for operator, negation in _NEGATIONS.items()}


@dataclass(frozen=True)
class _Inequality:
    """`node >= 0`, or `node > 0` if `strict`.

    Division by zero violates it. It is satisfied where one of `conditional_names` is inactive.
    """

    node: ast.expr
    strict: bool
    conditional_names: list[str]

    def compute_allowance(self, magnitude: Any) -> Any:
        """Return the term added to the margin, given the operands' magnitude."""
        # The constant term makes 0 > 0 false.
        return -TOLERANCE * magnitude - 1e-200 if self.strict else ROUNDING_ERROR * magnitude

    def __call__(self, lookup: Lookup) -> Any:
        allowance = self.compute_allowance(compute_magnitude(self.node, lookup))
        margin = evaluate_tree(self.node, lookup) + allowance
        margin = np.where(np.isfinite(margin), margin, -LARGE_MARGIN)
        for name in self.conditional_names:
            margin = np.where(np.isnan(lookup(name)), LARGE_MARGIN, margin)
        return margin


def compile_constraints(spec: Spec) -> tuple[list[MarginFunction], list[Array]]:
    """Return the constraints' margins: functions of a name lookup, and linear forms of the amounts.

    A linear form has a coefficient for each of `spec.elements`, then a constant.
    """
    functions, linear_forms = [], []
    elements = spec.composition.elements.values() if spec.composition else ()
    max_amounts = np.array([*(element.high for element in elements), 1.0])
    for constraint in spec.constraints:
        for function in _compile_test(spec, constraint.tree, negated=False):
            if (
                elements
                and isinstance(function, _Inequality)
                and (form := _extract_linear_form(spec, function.node)) is not None
            ):
                form[-1] += function.compute_allowance(abs(form) @ max_amounts)
                linear_forms.append(form)
            else:
                functions.append(function)
    return functions, linear_forms


def _extract_linear_form(spec: Spec, node: ast.expr) -> Array | None:
    """Return the expression as a linear form of the amounts, or None if it is not one."""
    match node:
        case ast.Constant(float(number)):
            return np.array([0.0] * len(spec.elements) + [number])
        case ast.Name(name) if name in spec.elements:
            return np.array([symbol == name for symbol in (*spec.elements, None)], dtype=float)
        case ast.UnaryOp(ast.USub(), operand):
            return _extract_linear_form(spec, ast.BinOp(ast.Constant(0.0), ast.Sub(), operand))
        case ast.BinOp(left_node, op, right_node):
            left, right = _extract_linear_form(spec, left_node), _extract_linear_form(spec, right_node)
            if left is None or right is None:
                return None
            if isinstance(op, ast.Add | ast.Sub):
                return left + right if isinstance(op, ast.Add) else left - right
            if isinstance(op, ast.Mult) and not left[:-1].any():
                return right * float(left[-1])
            if isinstance(op, ast.Mult | ast.Div) and right[-1] and not right[:-1].any():
                return left * float(right[-1] if isinstance(op, ast.Mult) else 1 / right[-1])
    return None


def _compile_test(spec: Spec, node: ast.expr, negated: bool) -> list[MarginFunction]:
    """Return margins that are all non-negative exactly where the test is true (false, if `negated`)."""
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return _compile_test(spec, operand, not negated)
        case ast.BoolOp(op, operands):
            branches = [_compile_test(spec, operand, negated) for operand in operands]
            is_conjunction = isinstance(op, ast.And) != negated
        case ast.Compare(left, ops, comparators):
            operators = [_NEGATIONS[type(op)] if negated else type(op) for op in ops]
            comparisons = zip(operators, [left, *comparators], comparators, strict=False)
            branches = [_compile_comparison(spec, *comparison) for comparison in comparisons]
            is_conjunction = not negated
        case _:
            return _compile_comparison(spec, ast.Eq if negated else ast.NotEq, node, ast.Constant(0.0))
    if is_conjunction or len(branches) == 1:
        return [function for branch in branches for function in branch]
    return [partial(_evaluate_disjunction, branches)]


def _compile_comparison(spec: Spec, operator: type, left: ast.expr, right: ast.expr) -> list[MarginFunction]:
    test = ast.Compare(left, [operator()], [right])
    if any(isinstance(side, ast.Constant) and isinstance(side.value, str) for side in (left, right)):
        return [lambda lookup: np.where(evaluate_tree(test, lookup) == 0, -LARGE_MARGIN, LARGE_MARGIN)]
    conditional_names = _list_conditional_parameters(spec, Expression("", test))
    strict = operator in (ast.Lt, ast.Gt, ast.NotEq)
    less = _Inequality(ast.BinOp(right, ast.Sub(), left), strict, conditional_names)
    greater = _Inequality(ast.BinOp(left, ast.Sub(), right), strict, conditional_names)
    if operator is ast.NotEq:
        return [partial(_evaluate_disjunction, [[less], [greater]])]
    return [less, greater] if operator is ast.Eq else [less if operator in (ast.Lt, ast.LtE) else greater]


def _evaluate_disjunction(branches: list[list[MarginFunction]], lookup: Lookup) -> Any:
    return reduce(np.maximum, (reduce(np.minimum, (f(lookup) for f in branch)) for branch in branches))


def _list_conditional_parameters(spec: Spec, expression: Expression) -> list[str]:
    """Return the numeric parameters with a `when` that the expression reads, also through formulas."""
    names = []
    for name in expression.names:
        if name in spec.process and spec.process[name].when and not spec.process[name].choices:
            names.append(name)
        elif name in spec.properties and (formula := spec.properties[name].formula):
            names += _list_conditional_parameters(spec, formula)
    return names
