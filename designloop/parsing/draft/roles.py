"""The role of each column in a draft. A column becomes an input only on evidence in its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from designloop.chemistry.formula import parse_stated_basis
from designloop.parsing.captions import PROCESS_WORDS, TEST_WORDS, find_units
from designloop.parsing.column_parser import ColumnParser, normalize_choice
from designloop.parsing.headers import SD_WORDS, find_header_numbers, split_header
from designloop.parsing.schema import ColumnSchema
from designloop.parsing.table import Column, Mask, Table
from designloop.readers.cells import BOOLEANS, is_number
from designloop.records import Array
from designloop.units import is_convertible, parse_unit

MAX_CHOICES = 12
MIN_FILLED_FRACTION = 0.3
_PROCESS = re.compile(rf"{PROCESS_WORDS}|(?:\bcr|\bhr|cold|thickness)[\W_]*red", re.IGNORECASE)
_MACHINE_SETTING = re.compile(r"pressure|power(?!.?factor)|speed|feed", re.IGNORECASE)
_TEST = re.compile(TEST_WORDS, re.IGNORECASE)
_BARE_TEMPERATURE = re.compile(r"(?:T|(?i:temp|temperature))[\W_]*(?i:[ckf]|deg ?c)?\W*")
_CONDITION = re.compile(r"temp|\bT\b|stress|load|rate|cycle|freq|type|mode|direction", re.IGNORECASE)
_OUTCOME = re.compile(
    r"curie|onset|peak|transit|transform|transus|melting|liquidus|solidus|solvus|pred|calc|stamp|martensit"
    r"|austenite|supercool|undercool|hardness|strength|elong|yield|modulus|toughness|energy|conductiv|resist"
    r"|density|porosity|roughness|grain|coerciv|\blife|\blimit|fracture|failure|rupture|crack|defect"
    r"|(?<![a-z])(?:ys|uts|hv|hrc|tcr|ms|mf|af|dbtt)(?![a-z])|^reduction.{0,4}area",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"(?<![a-z])(?:id|name|no|nr|number|index|run|year|date|ref\w*|doi|operator|by"
    r"|notes?|comments?)(?![a-z])",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"crack|fail|broke|scrap|reject|defect", re.IGNORECASE)


class Role(StrEnum):
    PROCESS = "process"
    CONDITION = "conditions"
    FAILURE_FLAG = "failure flag"
    UNASSIGNED = "unassigned"


@dataclass(frozen=True)
class Variable:
    """A column of numbers or of a few `choices`, both taken from the rows that have results."""

    column: Column
    stem: str
    unit: str
    values: Array
    choices: tuple[str, ...]
    is_valid: bool = True

    @property
    def level_count(self) -> int:
        return len(self.choices) or len(np.unique(self.values))


def split_name_and_unit(header: str) -> tuple[str, str]:
    """Divide `Yield strength (MPa)` or `Hardness, HV`. An unbracketed letter is rarely a unit."""
    for split in split_header(header)[1:]:
        is_unit = parse_unit(split.unit) or (split.is_bracketed and parse_stated_basis(split.unit))
        is_distinct = (
            split.is_bracketed or len(split.unit) > 1 or split.unit in ("K", "C", "h", "%", "℃", "J")
        )
        is_condition = not split.is_bracketed and split.name[-1].isdigit() and find_header_numbers(header)
        if is_unit and is_distinct and not is_condition and split.name.count("(") == split.name.count(")"):
            unit = re.sub(r"[${}]", "", split.unit).replace("^\\circ", "°").replace("\\mu", "µ")
            return split.name, "°C" if unit == "C" else unit
    return header, ""


def read_variable(table: Table, column: Column, rows: Mask) -> Variable | None:
    """Return None for a column of blanks or of free text."""
    stem, unit = split_name_and_unit(column.header)
    parser, schema = ColumnParser(table, [column]), ColumnSchema(column, stem)
    cell_units = [unit for unit in parser.parse_numbers(column, rows).units if parse_unit(unit)]
    heading_units = [statement.unit for heading in column.headings[-1:] for statement in find_units(heading)]
    heading_units = [unit for unit in heading_units if not is_convertible(unit, "%")]
    unit = unit or next(iter(cell_units + heading_units), "")
    values = parser.read_numbers(schema, unit, np.ones(len(table), dtype=bool)).values
    values = values[np.isfinite(values) & rows]
    if len(values) > (parser.is_invalid & rows).sum():
        return Variable(column, stem, unit, values, (), is_valid=not parser.is_invalid.any())
    texts = [text for text in parser.read_texts([schema])[rows] if text]
    choices = tuple({normalize_choice(text): text for text in reversed(texts)}.values())
    is_categorical = 0 < len(choices) <= MAX_CHOICES and not all(map(is_number, choices))
    return Variable(column, column.header, "", values[:0], tuple(sorted(choices))) if is_categorical else None


def classify_variable(variable: Variable, rows: Mask, *, precedes_results: bool) -> Role:
    """`precedes_results` marks a column left of the goals in a table without alloys, which needs inputs."""
    header = variable.column.header
    filled_fraction = variable.column.is_filled[rows].mean()
    is_boolean = set(variable.values) <= {0, 1} and all(
        text.casefold() in BOOLEANS for text in variable.choices
    )
    if _FAILURE.search(header) and is_boolean:
        return Role.FAILURE_FLAG
    if _OUTCOME.search(header) or _IDENTIFIER.search(header) or filled_fraction < MIN_FILLED_FRACTION:
        return Role.UNASSIGNED
    is_test = _TEST.search(header) or (_BARE_TEMPERATURE.fullmatch(header) and not precedes_results)
    headings = " ".join(variable.column.headings)
    is_process = _PROCESS.search(header) or (
        _PROCESS.search(headings) and _CONDITION.search(header) and not _TEST.search(header)
    )
    if is_test and not is_process:
        is_varied = filled_fraction > 0.5 and variable.level_count > 1
        # A test stress or load that differs in nearly every row is a result.
        is_set = has_repeats(variable, rows) or re.search(r"(?i)temp|\bT\b", header)
        is_condition = is_varied and is_set and variable.is_valid and _CONDITION.search(header)
        return Role.CONDITION if is_condition else Role.UNASSIGNED
    is_setting = _MACHINE_SETTING.search(header) and has_repeats(variable, rows)
    return Role.PROCESS if is_process or is_setting or precedes_results else Role.UNASSIGNED


def has_repeats(variable: Variable, rows: Mask) -> bool:
    """Settings repeat a few levels; measurements do not."""
    return 2 * variable.level_count <= max(int(rows.sum()), 8)


def is_sd_column(column: Column) -> bool:
    return any(word in SD_WORDS for word in re.split(r"[\s,_()]+", column.header.casefold()))


def find_sample_column(columns: Sequence[Column]) -> Column | None:
    """Return a column headed like a name whose cells are all distinct."""
    for column in columns:
        is_name = re.search(r"(?i)(?<![a-z])(?:id|name|specimen|heat|melt|alloy|code)$", column.header)
        if is_name and "" not in column.texts and len(set(column.texts)) == len(column.texts):
            return column
    return None
