"""The syntax of expressions: text to a validated Python syntax tree.

A number with a unit, such as `25 [°C]`, is an `ast.Constant` whose `kind` is the unit.
"""

import ast
import re

from designloop.errors import ExpressionError, suggest_name
from designloop.units import parse_unit

MAX_LENGTH = 4000
MAX_DEPTH = 200
# A comparison evaluates its operands more than once, so nesting costs exponential time.
MAX_COMPARISON_DEPTH = 6
CURVE_PARAMETERS = {
    "tcr": ("low", "high"),
    "intercept": ("low", "high"),
    "tcr_alpha": ("low", "high", "reference"),
    "tcr_beta": ("low", "high", "reference"),
    "tcr_box": ("low", "high", "reference"),
    "value_at": ("x",),
}
"""The numeric parameters of each curve function, which follow the property and the condition."""

_UNARY_FUNCTIONS = ("abs", "sqrt", "exp", "log", "log10", "raw")
_FUNCTIONS = (*_UNARY_FUNCTIONS, "min", "max", *CURVE_PARAMETERS)
_SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "×": "*", "·": "*", "−": "-", "–": "-"}
_SPELLINGS |= {"#": "?", "²": "**2.0", "³": "**3.0"}
_TOKEN = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')|`(?P<quoted>[^`]+)`"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:\s*\[(?P<unit>[^\[\]]*)\])?"
    r"|(?P<name>[^\W\d²³]\w*)|[<>=!]=|\S"
)


def parse_tree(text: str) -> ast.expr:
    """Parse an expression. Any word may be a name, `yield` too; backticks quote a name with spaces."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(
            f"The expression has {len(text)} characters; the maximum is {MAX_LENGTH}. "
            "Split it into derived properties."
        )
    leaves: dict[str, ast.expr] = {}

    def translate_token(token: re.Match[str]) -> str:
        word = (token["name"] or "").lower()
        if word in ("and", "or", "not"):
            return word
        if (leaf := _parse_leaf(token)) is None:
            return _SPELLINGS.get(token[0], token[0])
        # Placeholders keep Python's keywords and literal syntax out of the language.
        leaves[placeholder := f"_{len(leaves)}"] = leaf
        return placeholder

    try:
        root = ast.parse(" ".join(map(translate_token, _TOKEN.finditer(text))), mode="eval")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise ExpressionError(
            f'Cannot parse "{text[:80]}". Check its parentheses, and write each product with *, as in 2*Al.'
        ) from None
    for node in list(ast.walk(root)):
        for field, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            children = [leaves.get(c.id, c) if isinstance(c, ast.Name) else c for c in children]
            setattr(node, field, children if isinstance(value, list) else children[0])
    _check_node(root.body, depth=0)
    return root.body


def _parse_leaf(token: re.Match[str]) -> ast.expr | None:
    if token["name"] in ("true", "false", "True", "False"):
        return ast.Constant(token["name"].lower())
    if name := token["quoted"] or token["name"]:
        return ast.Name(name)
    if token["string"]:
        return ast.Constant(token["string"][1:-1])
    if not token["number"]:
        return None
    if token["unit"] is not None and parse_unit(token["unit"]) is None:
        raise ExpressionError(f'In "{token[0]}", "{token["unit"]}" is not a known unit.')
    return ast.Constant(min(float(token["number"]), 1e308), token["unit"])


def get_literal(node: ast.expr) -> tuple[float, str] | None:
    """Return the value and unit of a possibly negated number, and otherwise None."""
    match node:
        case ast.Constant(float(value), unit):
            return value, unit or ""
        case ast.UnaryOp(ast.USub(), ast.Constant(float(value), unit)):
            return -value, unit or ""
    return None


def _check_node(node: ast.expr, depth: int, comparison_depth: int = 0) -> None:
    if depth > MAX_DEPTH or comparison_depth > MAX_COMPARISON_DEPTH:
        raise ExpressionError(
            f"The nesting exceeds {MAX_DEPTH} levels or {MAX_COMPARISON_DEPTH} comparisons. "
            "Split the expression into derived properties."
        )
    children: list[ast.expr]
    match node:
        case ast.Name() | ast.Constant(float()):
            children = []
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), right):
            children = [left, right]
        case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Not(), operand):
            children = [operand]
        case ast.BoolOp(_, operands):
            children = operands
        case ast.Compare(left, operators, others):
            is_equality = all(isinstance(operator, ast.Eq | ast.NotEq) for operator in operators)
            children = [o for o in (left, *others) if not (is_equality and isinstance(o, ast.Constant))]
        case ast.Call(ast.Name(function), arguments, []):
            _check_call(function, arguments, depth)
            children = arguments
        case ast.Constant(str()):
            raise ExpressionError('A string can only be compared, as in cooling == "water".')
        case _:
            raise ExpressionError(
                "Use only numbers (with a decimal point), names, + - * / ^, comparisons, and, or, not."
            )
    for child in children:
        _check_node(child, depth + 1, comparison_depth + isinstance(node, ast.Compare))


def _check_call(function: str, arguments: list[ast.expr], depth: int) -> None:
    if function not in _FUNCTIONS:
        raise ExpressionError(f'There is no function "{function}". {suggest_name(function, _FUNCTIONS)}')
    if parameters := CURVE_PARAMETERS.get(function):
        has_names = all(isinstance(argument, ast.Name) for argument in arguments[:2])
        has_numbers = len(arguments) == 2 + len(parameters) and all(map(get_literal, arguments[2:]))
        if depth or not has_names or not has_numbers:
            raise ExpressionError(
                f"{function}(property, condition, {', '.join(parameters)}) takes two names, then numbers, "
                "and must be the whole formula. To compute with it, give it a property of its own."
            )
    elif not arguments or (function in _UNARY_FUNCTIONS and len(arguments) > 1):
        expected = "one argument" if function in _UNARY_FUNCTIONS else "two or more arguments"
        raise ExpressionError(f"{function}() takes {expected}, got {len(arguments)}.")
