"""Parsing and validation of campaign files."""

from designloop.spec.expression import CurveFit, Expression
from designloop.spec.load import parse_spec
from designloop.spec.model import Composition, Condition, Costs, Element, Feedstock, Parameter, Property, Spec
from designloop.spec.ordering import OrderConstraint

__all__ = [
    "Composition",
    "Condition",
    "Costs",
    "CurveFit",
    "Element",
    "Expression",
    "Feedstock",
    "OrderConstraint",
    "Parameter",
    "Property",
    "Spec",
    "parse_spec",
]
