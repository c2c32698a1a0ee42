"""The linear inequalities in `checks`, as constraints on predictions."""

import ast
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from designloop.spec.expression import Expression, evaluate_constant

type LinearForm = dict[str | None, float]
"""The coefficient of each name; the key None holds the constant term."""


@dataclass(frozen=True)
class OrderConstraint:
    """`lower * scale + shift < upper`, with each property in its own unit and `scale` positive."""

    lower: str
    upper: str
    scale: float = 1.0
    shift: float = 0.0


def find_order_constraints(checks: Iterable[Expression], names: Collection[str]) -> Iterator[OrderConstraint]:
    """Yield the inequalities that order two of `names`."""
    for form, constant in _find_inequalities(checks, names):
        if len(form) == 2:
            upper, lower = sorted(form, key=form.__getitem__)
            if form[upper] < 0 < form[lower]:
                yield OrderConstraint(lower, upper, form[lower] / -form[upper], constant / -form[upper])


def find_bounds(checks: Iterable[Expression], names: Collection[str]) -> dict[str, tuple[float, float]]:
    """Return the (low, high) interval of each of `names`; an unbounded end is infinite."""
    bounds = dict.fromkeys(names, (-math.inf, math.inf))
    for form, constant in _find_inequalities(checks, names):
        if len(form) == 1:
            [(name, coefficient)] = form.items()
            (low, high), limit = bounds[name], -constant / coefficient
            bounds[name] = (low, min(high, limit)) if coefficient > 0 else (max(low, limit), high)
    return bounds


def _find_inequalities(
    checks: Iterable[Expression], names: Collection[str]
) -> Iterator[tuple[dict[str, float], float]]:
    """Yield (coefficients, constant) of each required `sum(coefficient * name) + constant < 0`."""
    for check in checks:
        for smaller, larger in _find_ordered_operands(check.tree, negated=False):
            if form := _linearize_node(ast.BinOp(smaller, ast.Sub(), larger)):
                coefficients = {name: value for name, value in form.items() if name and value}
                if all(name in names for name in coefficients) and all(map(math.isfinite, form.values())):
                    yield coefficients, form.get(None, 0.0)


def _find_ordered_operands(node: ast.expr, negated: bool) -> Iterator[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _find_ordered_operands(operand, not negated)
        case ast.BoolOp(operator, operands) if isinstance(operator, ast.And) != negated:
            for operand in operands:
                yield from _find_ordered_operands(operand, negated)
        case ast.Compare(first, operators, others) if not negated or len(operators) == 1:
            for comparison, (left, right) in zip(operators, pairwise([first, *others]), strict=True):
                if not isinstance(comparison, ast.Eq | ast.NotEq):
                    is_ascending = isinstance(comparison, ast.Lt | ast.LtE) != negated
                    yield (left, right) if is_ascending else (right, left)


def _linearize_node(node: ast.expr) -> LinearForm | None:
    """Return the node as a linear form, or None if it is nonlinear."""
    if (constant := evaluate_constant(node)) is not None:
        return {None: constant}
    match node:
        case ast.Name(name):
            return {name: 1.0}
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            terms = [(operand, -1.0 if isinstance(sign, ast.USub) else 1.0)]
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            terms = [(left, 1.0), (right, -1.0 if isinstance(operator, ast.Sub) else 1.0)]
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right) if factor := evaluate_constant(right):
            terms = [(left, factor if isinstance(operator, ast.Mult) else 1 / factor)]
        case ast.BinOp(left, ast.Mult(), right) if factor := evaluate_constant(left):
            terms = [(right, factor)]
        case _:
            return None
    total: LinearForm = defaultdict(float)
    for term, weight in terms:
        if (form := _linearize_node(term)) is None:
            return None
        for key, coefficient in form.items():
            total[key] += weight * coefficient
    return total
