"""Insertion of unit conversions into all expressions of a campaign."""

import ast
import math
from dataclasses import replace

from designloop.errors import ExpressionError, UnitError
from designloop.spec.differences import is_difference
from designloop.spec.dimensions import DimensionalAnalysis
from designloop.spec.expression import CurveFit, Expression
from designloop.spec.grammar import get_literal, parse_tree
from designloop.spec.model import Property, Spec
from designloop.spec.quantities import Quantity, contains_scale, transform_node
from designloop.spec.tables import InvalidKeyError
from designloop.units import convert_units, is_convertible, parse_unit

_DESCRIPTOR_UNITS = {"density": "g/cm3", "melting_point": "K", "mixing_entropy": "J/(mol K)"}


def get_curve_unit(spec: Spec, fit: CurveFit) -> str:
    """Return the unit of a curve function's result before conversion to its property's unit."""
    if not fit.function.startswith("tcr"):
        return spec.properties[fit.property].unit
    condition_unit = spec.conditions[fit.condition].unit.strip() or "K"
    return f"1/({condition_unit})^2" if fit.function == "tcr_beta" else f"1/({condition_unit})"


def insert_conversions(spec: Spec, *, stored: bool) -> Spec:
    """Return `spec` with converted expressions. If `stored`, an ambiguous one is read as if in `raw()`."""
    converter = _Converter(replace(spec, properties=dict(spec.properties)), stored)
    properties = converter.spec.properties
    for property_spec in (*(p for p in spec.properties.values() if p.curve), *spec.computed):
        properties[property_spec.name] = replace(
            property_spec, formula=converter.convert_formula(property_spec)
        )
    convert = converter.convert_expression
    return replace(
        spec,
        properties={
            name: replace(
                p, prior_mean=p.prior_mean and convert(p.prior_mean, f"properties.{name}.prior_mean")
            )
            for name, p in properties.items()
        },
        process={
            name: replace(p, when=p.when and convert(p.when, f"process.{name}.when"))
            for name, p in spec.process.items()
        },
        constraints=tuple(convert(constraint, "constraints") for constraint in spec.constraints),
        checks=tuple(convert(check, "checks") for check in spec.checks),
        failed_when=spec.failed_when and convert(spec.failed_when, "failed_when"),
    )


class _Converter:
    """Converts expressions, formulas in dependency order so that inferred units propagate."""

    def __init__(self, spec: Spec, stored: bool) -> None:
        self.spec, self._stored = spec, stored
        self._inferred: dict[str, Quantity] = {}
        self._result_scales: dict[str, float] = {}

    def convert_expression(self, expression: Expression, key: str) -> Expression:
        return Expression(expression.text, self._analyze_expression(expression, key, "").node)

    def convert_formula(self, property_spec: Property) -> Expression:
        name, formula, key = (
            property_spec.name,
            property_spec.formula,
            f"properties.{property_spec.name}.formula",
        )
        assert formula is not None
        if formula.curve:
            return self._convert_curve(property_spec, formula, key)
        result = self._analyze_expression(formula, key, property_spec.unit)
        if not property_spec.unit.strip() and not result.kelvin_offsets and result.constant is None:
            self._inferred[name] = result
        if not math.isclose(result.applied_scale, 1):
            self._result_scales[name] = result.applied_scale
        is_open = result.zero_weight is None or (result.is_shifted and result.zero_weight != 0)
        return Expression(formula.text, result.node, None if is_open else result.zero_weight == 0)

    def _convert_curve(self, property_spec: Property, formula: Expression, key: str) -> Expression:
        assert isinstance(formula.tree, ast.Call)
        assert formula.curve is not None
        condition_unit = self.spec.conditions[formula.curve.condition].unit
        arguments = formula.tree.args[:2]
        for value, unit in filter(None, map(get_literal, formula.tree.args[2:])):
            try:
                arguments.append(ast.Constant(float(convert_units(value, unit, condition_unit))))
            except UnitError as error:
                raise InvalidKeyError(key, str(error)) from None
        formula = Expression(formula.text, ast.Call(formula.tree.func, arguments, []))
        fit = formula.curve
        assert fit is not None
        if fit.function != "value_at" and fit.low >= fit.high:
            raise InvalidKeyError(key, f"Expected low below high, got {fit.low:g} and {fit.high:g}.")
        if fit.function == "tcr_box" and not fit.low <= fit.reference <= fit.high:
            raise InvalidKeyError(
                key, f"The reference {fit.reference:g} must lie from {fit.low:g} to {fit.high:g}."
            )
        unit, target = get_curve_unit(self.spec, fit), property_spec.unit
        if not target.strip():
            self._inferred[property_spec.name] = Quantity(formula.tree, parse_unit(unit))
        # tcr and intercept instead give no value: a resistance curve has a TCR but no resistivity.
        elif unit.strip() and not is_convertible(unit, target) and fit.function not in ("tcr", "intercept"):
            raise InvalidKeyError(key, f"{fit.function} gives {unit}, which cannot be converted to {target}.")
        return formula

    def _analyze_expression(self, expression: Expression, key: str, unit: str) -> Quantity:
        tree = _ConstantResolver(self.spec).visit(parse_tree(expression.text))
        is_explicit = any(isinstance(node, ast.Constant) and node.kind for node in ast.walk(tree))
        is_raw = isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) and tree.func.id == "raw"
        # In raw(), formulas, checks and failed_when still convert names that are directly added or compared.
        converts_pairs = key in ("checks", "failed_when") or key.endswith(".formula")

        def resolve_raw(node: ast.expr) -> ast.expr:
            return (
                self._convert_name_pairs(node, unit if is_raw or self._stored else "")
                if converts_pairs
                else node
            )

        try:
            analysis = DimensionalAnalysis(self._resolve_name, resolve_raw, is_explicit)
            result = analysis.analyze_expression(tree, unit)
            for name in expression.names:
                scale = self._result_scales.get(name)
                if scale and not is_explicit and contains_scale(result.factors, scale):
                    raise ExpressionError(
                        f"its factor {scale:g} repeats the unit conversion of {name}. Remove it."
                    )
        except ExpressionError as error:
            if self._stored:
                return Quantity(resolve_raw(tree))
            units = ", ".join(f"{n} in {self._get_unit(n)}" for n in expression.names if self._get_unit(n))
            raise InvalidKeyError(
                key,
                f'In "{expression}"{f" ({units})" if units else ""}, {error} '
                f'To compute with the numbers as they are, write "raw({expression})".',
            ) from None
        return result

    def _get_unit(self, name: str) -> str:
        field = self.spec.get_field(name)
        return field.unit if field else _DESCRIPTOR_UNITS.get(name.lower(), "")

    def _resolve_name(self, name: str) -> Quantity:
        inferred = self._inferred.get(name)
        unit = inferred.unit if inferred else parse_unit(self._get_unit(name))
        weight = None if name in self.spec.elements else float(not is_difference(self.spec, name))
        if inferred is None:
            return Quantity(ast.Name(name), unit, zero_weight=weight)
        weight = weight if inferred.zero_weight is None else inferred.zero_weight
        return replace(inferred, node=ast.Name(name), zero_weight=weight, applied_scale=1.0, operands=())

    def _convert_name_pairs(self, tree: ast.expr, unit: str) -> ast.expr:
        """Convert a name to the unit of the name that it follows in a sum or comparison, and nothing else."""
        is_name_difference = isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Sub)
        operands = (tree.left, tree.right) if isinstance(tree, ast.BinOp) and is_name_difference else ()
        for node in list(ast.walk(tree)):
            match node:
                case ast.BinOp(ast.Name(first), ast.Add() | ast.Sub(), second):
                    node.right = self._convert_name(second, first)
                case ast.Compare(ast.Name(first), _, others):
                    node.comparators = [self._convert_name(other, first) for other in others]
        match operands:
            case ast.Name(first), ast.Name():
                return _convert_node(tree, self._get_unit(first), unit, difference=True)
        return tree

    def _convert_name(self, node: ast.expr, target_name: str) -> ast.expr:
        if not isinstance(node, ast.Name) or not all(map(self.spec.get_field, (node.id, target_name))):
            return node
        difference = is_difference(self.spec, target_name) or is_difference(self.spec, node.id)
        return _convert_node(
            node, self._get_unit(node.id), self._get_unit(target_name), difference=difference
        )


class _ConstantResolver(ast.NodeTransformer):
    """Replaces `pi` with its value unless a field has that name."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_pi = node.id in ("pi", "π") and self._spec.get_field(node.id) is None
        return ast.Constant(math.pi, "pi") if is_pi else node


def _convert_node(node: ast.expr, source: str, target: str, *, difference: bool) -> ast.expr:
    source_unit, target_unit = parse_unit(source), parse_unit(target)
    if not source_unit or not target_unit or source_unit.dimensions != target_unit.dimensions:
        return node
    shift = float(convert_units(0, source, target, difference=difference))
    return transform_node(node, source_unit.size / target_unit.size, shift)
