import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from designloop.errors import ExpressionError
from designloop.spec.expression import parse_expression

VALUES = {"Al": 3.0, "yield": 0.1, "grain size": 8.0, "unknown": np.nan, "cooling": "Water"}
EXPRESSIONS = st.recursive(
    st.sampled_from([("Al", 3.0), ("yield", 0.1), ("`grain size`", 8.0), ("2.5", 2.5), ("1e-2", 0.01)]),
    lambda operands: st.one_of(
        st.builds(lambda a, b: (f"({a[0]} + {b[0]})", a[1] + b[1]), operands, operands),
        st.builds(lambda a, b: (f"({a[0]} − {b[0]})", a[1] - b[1]), operands, operands),
        st.builds(lambda a, b: (f"({a[0]}×{b[0]})", a[1] * b[1]), operands, operands),
        st.builds(lambda a, b: (f"max({a[0]}, -{b[0]})", max(a[1], -b[1])), operands, operands),
    ),
    max_leaves=12,
)


@given(EXPRESSIONS)
def test_arithmetic_matches_python(case):
    text, expected = case
    assert parse_expression(text).evaluate(VALUES) == expected


@given(
    st.lists(
        st.sampled_from([*"()+-*/^<=>,.[]'`#:", "Al", "1", "not ", " or ", "min", "lambda ", "tcr"])
    ).map("".join)
)
def test_any_text_is_evaluated_or_rejected(text):
    with contextlib.suppress(ExpressionError):
        assert parse_expression(text).evaluate(lambda name: 2.0).shape == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 + 3*Al^2", 29),
        ("yield + 0.2 <= 0.3", 1),
        ("yield + 0.2 > 0.3", 0),
        ("yield + 0.2 - 0.3 == 0", 1),
        ("2e-16 <= 1e-16", 0),
        ("1e-19 > 0", 1),
        ("1 ≤ Al < 3", 0),
        ("cooling = 'water' AND not Al > 4", 1),
        ("unknown > 1", np.nan),
        ("unknown > 1 and Al > 4", 0),
        ("unknown > 1 or Al < 4", 1),
        ("Al / 0", np.nan),
        ("9^9^9^9", np.nan),
    ],
)
def test_expression_value(text, expected):
    np.testing.assert_equal(parse_expression(text).evaluate(VALUES), expected)


@pytest.mark.parametrize(
    "text",
    [
        "Al.real",
        "Al[0]",
        "print(1)",
        "'a' * 9",
        "-" * 500 + "1",
        "1+" * 5000 + "1",
        "abs(" * 60 + "Al" + " < 1)" * 60,
    ],
)
def test_unsupported_syntax_and_excessive_size_are_rejected(text):
    with pytest.raises(ExpressionError):
        parse_expression(text)
