"""The `[composition]` of a draft: the table's basis, balance, element ranges and steps."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from designloop.chemistry.elements import ATOMIC_MASSES, Basis
from designloop.chemistry.formula import Formula, parse_formula
from designloop.errors import BasisRequiredError, DataError
from designloop.parsing.amounts import read_amount_column
from designloop.parsing.compositions import CAMPAIGN, Compositions, read_compositions
from designloop.parsing.element_columns import TRACE_SCALES
from designloop.parsing.entries import create_parser
from designloop.parsing.fields import ReadOptions, build_vocabulary
from designloop.parsing.resolver import resolve_schema
from designloop.parsing.schema import TableSchema
from designloop.parsing.table import Column, Table
from designloop.records import Array, Recipes
from designloop.spec import Composition, Element, Spec

DEFAULT_STEP = 0.01
MIN_STEP = 1e-6
MIN_STEPS_PER_RANGE = 10
# Ti and Hf replace each other. With both at their maxima, too little nickel would remain.
MAX_BALANCE_DROP = 10
_SAMPLED_FORMULA_COUNT = 100


@dataclass(frozen=True)
class Alloys:
    """The valid compositions of a table, the columns that gave them, and any assumption made."""

    recipes: Recipes
    basis: Basis
    balance: str | None
    columns: tuple[Column, ...]
    formula_column: Column | None
    assumption: str = ""


def find_alloys(
    table: Table, columns: Sequence[Column], options: ReadOptions, balance: str | None
) -> Alloys | None:
    """Read the compositions from element columns or else from formulas; None if the table has neither."""
    if balance is not None and balance not in ATOMIC_MASSES:
        raise DataError(f'--balance is "{balance}"; expected an element symbol such as Fe.')
    formula_column = next((column for column in columns if _sample_formulas(column)), None)
    table = replace(table, columns=tuple(columns))
    element_schema = _resolve_schema(table, None, options.parse_basis())
    elements = [column for column in element_schema.elements if not column.is_measured] or list(
        element_schema.elements
    )
    parser, all_rows = create_parser(element_schema), np.ones(len(table), dtype=bool)
    marked = [
        c.symbol for c in elements if read_amount_column(parser, c, all_rows, None).is_balance.mean() > 0.5
    ]
    blank = [c.symbol for c in elements if not c.column.is_filled.any()]
    symbols = {column.symbol for column in elements}
    # Steel tables list C and Mn, and leave out the iron.
    is_steel = {"C", "Mn"} <= symbols and "Fe" not in symbols
    stated_balance = balance or next(iter(marked), None)
    attempts: list[tuple[str | None, Column | None, str]] = [(stated_balance, None, "")]
    attempts += [(balance, formula_column, "")] if formula_column else []
    attempts += [(blank[0], None, "")] if len(blank) == 1 and not stated_balance else []
    attempts += [("Fe", None, "the table has C and Mn but no Fe, as for steels")] if is_steel else []
    if balance and formula_column and balance not in symbols:
        attempts.insert(0, attempts.pop(1))
    for candidate, source, assumption in attempts:
        schema = _resolve_schema(table, source, options.parse_basis()) if source else element_schema
        if alloys := _read_alloys(schema, candidate, source):
            return replace(alloys, assumption=assumption)
    if len(symbols) > 1 or any(column.basis for column in elements):
        raise DataError(
            f"The element columns ({', '.join(column.symbol for column in elements)}) do not sum to 100%. "
            "Name the element that makes up the rest with --balance, as in --balance Fe."
        )
    return None


def _build_spec(basis: Basis, balance: str | None) -> Spec:
    elements = {balance: Element(balance, 0, 100, DEFAULT_STEP)} if balance else {}
    return Spec("draft", "", composition=Composition(basis, elements, balance))


def _resolve_schema(table: Table, formula_column: Column | None, basis: Basis | None) -> TableSchema:
    """Resolve the element columns alone or, with `formula_column`, that column alone."""
    spec = _build_spec("wt%", None)
    options = ReadOptions(columns={"formula": formula_column.header} if formula_column else {}, basis=basis)
    schema = resolve_schema(spec, table, build_vocabulary(spec, options), options)
    if formula_column:
        return replace(schema, elements=(), fields={"formula": schema.fields["formula"]})
    return replace(schema, fields={})


def _read_alloys(schema: TableSchema, balance: str | None, formula_column: Column | None) -> Alloys | None:
    # Only a table with a composition needs a basis, so a trial reading comes first.
    trial = _read_compositions(schema, "wt%", balance)
    if trial is None:
        return None
    basis = _find_basis(schema, trial, formula_column)
    compositions = _read_compositions(schema, basis, balance) or trial
    recipes = compositions.recipes.take(compositions.is_complete)
    lower_quantiles = np.quantile(recipes.amounts, 0.05, axis=0)
    if balance is None and lower_quantiles.max() >= 50:
        # With the base metal known, the rows that leave it blank can be read too.
        balance = recipes.elements[int(lower_quantiles.argmax())]
        compositions = _read_compositions(schema, basis, balance) or compositions
        recipes = compositions.recipes.take(compositions.is_complete)
    if balance:
        # A few titanium alloys among steels must not let titanium range up to 90%.
        has_base = recipes.get_amounts([balance])[:, 0] >= recipes.amounts.max(axis=1) / 2
        recipes = recipes.take(has_base) if has_base.mean() > 0.5 else recipes
    columns = [c.column for c in (*compositions.columns, *(e for e in schema.elements if e.is_measured))]
    return Alloys(recipes, basis, balance, (*columns, *filter(None, [schema.basis_column])), formula_column)


def _read_compositions(schema: TableSchema, basis: Basis, balance: str | None) -> Compositions | None:
    """Return the nominal compositions, or else the analyses, if most rows that state one are valid."""
    parser = create_parser(schema)
    is_stored = np.zeros(len(schema.table), dtype=bool)
    for compositions in read_compositions(_build_spec(basis, balance), schema, parser, is_stored):
        if 2 * compositions.is_complete.sum() > pd.notna(compositions.stated.bases).sum():
            return compositions
    return None


def _find_basis(schema: TableSchema, compositions: Compositions, formula_column: Column | None) -> Basis:
    """Return `--basis` or else the table's most frequent stated basis."""
    major_columns = [
        c for c in compositions.columns if c.unit_text not in TRACE_SCALES
    ] or compositions.columns
    is_stated = (
        schema.basis
        or schema.basis_column
        or any(c.basis and c.basis.origin != CAMPAIGN for c in major_columns)
    )
    if formula_column and not is_stated:
        # Subscripts denote atoms. Dashes are used for both bases: Ti-6Al-4V is wt%, but Ti-48Al-2Cr is at%.
        is_stated = all(f.is_basis_stated or f.basis == "at%" for f in _sample_formulas(formula_column))
    if not is_stated:
        raise BasisRequiredError(
            "No header or title states the basis of the compositions. "
            "Pass --basis wt% or --basis at%, or put the basis in the headers."
        )
    if schema.basis and schema.basis.origin == "--basis":
        return schema.basis.value
    bases = compositions.stated.bases[compositions.is_complete]
    return "at%" if 2 * np.sum(bases == "at%") > len(bases) else "wt%"


def _sample_formulas(column: Column) -> list[Formula]:
    """Return the column's first formulas; nothing unless most of its texts are formulas."""
    texts = (
        [text for text in pd.unique(column.texts)[:_SAMPLED_FORMULA_COUNT] if text]
        if column.has_words
        else []
    )
    formulas = []
    for text in texts:
        try:
            formula = parse_formula(text)
        except DataError:
            continue
        # FCC and BCC spell elements too.
        if len(formula.amounts) > 1 and re.search("[a-z]", text):
            formulas.append(formula)
    return formulas if 2 * len(formulas) > len(texts) else []


def format_composition(alloys: Alloys) -> Iterator[str]:
    recipes = alloys.recipes
    yield f'\n[composition]\nbasis = "{alloys.basis}"'
    if alloys.balance:
        comment = f"CHECK THIS: {alloys.assumption}" if alloys.assumption else "the remainder of 100"
        yield f'balance = "{alloys.balance}"   # {comment}'
    yield f"step = {DEFAULT_STEP}   # the weighing resolution"
    max_elements = int(np.count_nonzero(recipes.amounts, axis=1).max())
    if max_elements < recipes.amounts.any(axis=0).sum():
        yield f"max_elements = {max_elements}   # the most in any alloy of the table"
    yield "\n[composition.elements]   # [minimum, maximum], or one fixed amount"
    for symbol, amounts in zip(recipes.elements, recipes.amounts.round(6).T, strict=True):
        step = DEFAULT_STEP if symbol == alloys.balance else _choose_step(amounts)
        low = math.floor(round(amounts.min() / step, 6)) * step
        high = math.ceil(round(amounts.max() / step, 6)) * step
        if symbol == alloys.balance:
            lowest_remainder = 100 - recipes.amounts.max(axis=0).sum() + amounts.max()
            if low - lowest_remainder > MAX_BALANCE_DROP:
                yield f"{symbol} = [{low:.12g}, 100]   # the balance: no alloy of the table has less"
        elif step < DEFAULT_STEP and high:
            step_text = np.format_float_positional(step)
            yield f"{symbol} = {{ range = [{low:.12g}, {high:.12g}], step = {step_text} }}"
        elif high:
            yield f"{symbol} = {low:.12g}" if low == high else f"{symbol} = [{low:.12g}, {high:.12g}]"


def _choose_step(amounts: Array) -> float:
    """Return a power of ten that resolves the element's largest amount into enough steps."""
    if not amounts.any():
        return DEFAULT_STEP
    exponent = math.floor(math.log10(amounts.max() / MIN_STEPS_PER_RANGE) + 1e-9)
    return min(max(float(f"1e{exponent}"), MIN_STEP), DEFAULT_STEP)
