"""An independent recipe checker: it parses the campaign file itself and uses exact rational arithmetic."""

import ast
import csv
import io
import operator
import tomllib
from fractions import Fraction

VALENCES = {"Al": 3, "Co": 9, "Cr": 6, "Cu": 11, "Fe": 8, "Mn": 7, "Mo": 6, "Nb": 5, "Ni": 10, "Ti": 4}
VALENCES |= {"V": 5, "Zr": 4, "Hf": 4, "Pd": 10, "Sn": 4}
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
OPERATORS |= {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
OPERATORS |= {ast.Eq: operator.eq, ast.NotEq: operator.ne}


class InactiveParameterError(Exception):
    """An expression reads a conditional parameter that has no value."""


def check_recipes(text, table):
    """Assert that the rows of `table` (CSV text or a DataFrame) are valid and distinct; return them."""
    campaign = tomllib.loads(text, parse_float=Fraction)
    csv_text = table if isinstance(table, str) else table.to_csv(index=False)
    process, recipes = campaign.get("process", {}), []
    for row in csv.DictReader(io.StringIO(csv_text)):
        values = check_composition(campaign["composition"], row) if "composition" in campaign else {}
        for name, parameter in process.items():
            is_text = isinstance(parameter.get("choices", [parameter.get("value")])[0], str)
            values[name] = None if row[name] == "" else row[name] if is_text else Fraction(row[name])
        recipes.append(values)
        for name, parameter in process.items():
            is_active = "when" not in parameter or evaluate_text(parameter["when"], values, campaign, False)
            assert (values[name] is not None) == is_active, (name, row)
            assert not is_active or is_allowed(parameter, values[name], parameter.get("step")), (name, row)
        for constraint in campaign.get("constraints", []):
            assert evaluate_text(constraint, values, campaign, True), (constraint, row)
    assert len({tuple(recipe.items()) for recipe in recipes}) == len(recipes), "duplicate recipe"
    return recipes


def check_batch(text, table):
    """As `check_recipes`, and assert that each `per_batch` parameter has one value."""
    recipes = check_recipes(text, table)
    for name, parameter in tomllib.loads(text).get("process", {}).items():
        if parameter.get("per_batch"):
            assert len({recipe[name] for recipe in recipes} - {None}) <= 1, name
    return recipes


def check_composition(composition, row):
    balance, elements = composition.get("balance"), composition.get("elements", {})
    amounts = {symbol: Fraction(row[symbol]) for symbol in [*elements, *filter(None, [balance])]}
    assert sum(amounts.values()) == 100, row
    assert min(amounts.values()) >= 0, row
    element_count = sum(amount > 0 for amount in amounts.values())
    assert composition.get("min_elements", 0) <= element_count <= composition.get("max_elements", 999), row
    for symbol, rule in elements.items():
        if not isinstance(rule, dict):
            rule = {"range" if isinstance(rule, list) else "value": rule}
        step = rule.get("step", None if symbol == balance else composition.get("step", Fraction(1, 100)))
        assert is_allowed(rule, amounts[symbol], step), (symbol, row)
    return amounts


def is_allowed(rule, value, step):
    if rule.get("optional") and value == 0:
        return True
    if "range" not in rule:
        return value in rule.get("choices", [rule.get("value")])
    low, high = rule["range"]
    origin = low if step is not None and (high - low) % step == 0 and "unit" in rule else 0
    return low <= value <= high and (step is None or (value - origin) % step == 0)


def evaluate_text(text, values, campaign, result_if_inactive):
    try:
        return evaluate_node(ast.parse(text, mode="eval").body, text, values, campaign)
    except InactiveParameterError:
        return result_if_inactive


def evaluate_node(node, text, values, campaign):
    def evaluate_child(child):
        return evaluate_node(child, text, values, campaign)

    match node:
        case ast.Constant(str(choice)):
            return choice
        case ast.Constant():
            return Fraction(ast.get_source_segment(text, node))
        case ast.Name("VEC"):
            return sum(VALENCES[symbol] * values[symbol] for symbol in VALENCES if symbol in values) / 100
        case ast.Name(name) if name not in values:
            return evaluate_text(campaign["properties"][name]["formula"], values, campaign, None)
        case ast.Name(name) if values[name] is None:
            raise InactiveParameterError
        case ast.Name(name):
            return values[name]
        case ast.BinOp(left, op, right):
            return OPERATORS[type(op)](evaluate_child(left), evaluate_child(right))
        case ast.UnaryOp(ast.Not(), operand):
            return not evaluate_child(operand)
        case ast.BoolOp(op, operands):
            return (all if isinstance(op, ast.And) else any)(map(evaluate_child, operands))
        case ast.Compare(left, ops, comparators):
            comparisons = zip(ops, [left, *comparators], comparators, strict=False)
            return all(OPERATORS[type(op)](evaluate_child(a), evaluate_child(b)) for op, a, b in comparisons)
    raise NotImplementedError(ast.dump(node))
