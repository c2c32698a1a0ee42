"""The rows of a header (group headings, names, units, sub-headers) and the columns that they define."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.errors import DataError
from designloop.parsing.fields import Vocabulary
from designloop.parsing.glossary import translate_terms
from designloop.parsing.headers import (
    ANALYSIS_WORDS,
    MEAN_WORDS,
    SD_WORDS,
    UNIT_WORDS,
    find_header_numbers,
    is_unit_text,
    normalize_header,
    parse_element_header,
    strip_brackets,
)
from designloop.parsing.table import Column, Table
from designloop.readers.cells import convert_to_cell, format_cell, is_number
from designloop.readers.grid import Grid, check_size
from designloop.units import is_same_unit

MAX_ROWS_BESIDE_HEADER = 2
_SUB_HEADERS = {normalize_header(word) for word in (*SD_WORDS, *MEAN_WORDS)}
_SAMPLE_NAME = re.compile(r"(?!HV|[Ks]-1$)[A-Za-z]+[-_ ]?\d+|[A-Za-z]-[A-Za-z]")
NOT_A_READING = re.compile(r"pred|calc|sim|model|target|spec|expected|lit|min$|max$", re.IGNORECASE)


@dataclass(frozen=True)
class HeaderBlock:
    """The texts of the grid rows `start..stop`, of which row `name_index` has the most known names."""

    start: int
    name_index: int
    rows: list[list[str]]

    @cached_property
    def stop(self) -> int:
        return self.start + len(self.rows)


def get_row_texts(grid: Grid, index: int) -> list[str]:
    return [format_cell(cell) for cell in grid.cells[index].tolist()]


def score_header_row(row: Sequence[str], vocabulary: Vocabulary) -> float:
    """Sum the scores of a row's distinct names; a row of mostly numbers counts less."""
    filled = [text for text in row if text]
    names = [text for text in filled if not is_number(text)]
    score = sum(map(vocabulary.score_header, set(names)))
    return score if 2 * len(names) >= len(filled) else 0.4 * score


def find_header_block(grid: Grid, name_index: int, vocabulary: Vocabulary, min_index: int = 0) -> HeaderBlock:
    """Extend the row of names upwards, down to `min_index`, and downwards, over units and sub-headers."""
    rows, start, stop = [get_row_texts(grid, name_index)], name_index, name_index + 1
    while start > max(min_index, name_index - MAX_ROWS_BESIDE_HEADER):
        row = get_row_texts(grid, start - 1)
        merged_widths = [right - left + 1 for top, left, _, right in grid.merged_ranges if top == start - 1]
        if not _is_heading_row(row, rows[-1], merged_widths):
            break
        rows, start = [row, *rows], start - 1
    while stop < min(len(grid.cells), name_index + 1 + MAX_ROWS_BESIDE_HEADER):
        row = get_row_texts(grid, stop)
        if not _is_sub_header_row(row, rows[-1], vocabulary):
            break
        rows, stop = [*rows, row], stop + 1
    return HeaderBlock(start, name_index, rows)


def _is_heading_row(row: list[str], names: list[str], merged_widths: list[int]) -> bool:
    """Distinguish group headings from a title at the table's left edge and from `key: value` lines."""
    indices = [index for index, text in enumerate(row) if text]
    named = [index for index, text in enumerate(names) if text]
    if not indices or re.search(r"^#|[:=]$", row[indices[0]]) or ": " in row[0]:
        return False
    if any(map(is_number, row)):
        return False
    if len(indices) == 1 and indices[0] <= named[0]:
        is_element = parse_element_header(names[named[0]]) is not None
        return is_element and bool(merged_widths) and merged_widths[0] < len(named) - 1
    is_key_value = indices[:2] == [0, 1] and len(indices) == 2 and row[1][0].isdigit()
    return not is_key_value and not (merged_widths and merged_widths[0] >= len(named))


def _is_sub_header_row(row: list[str], above: list[str], vocabulary: Vocabulary) -> bool:
    """Distinguish units or sub-headers from a data row, which may also lack plain numbers."""
    indices = [index for index, text in enumerate(row) if text]
    is_spanned = {i: not above[i] or (i + 1 in indices and not above[i + 1]) for i in indices}
    if not indices or (indices == [0] and row[0].isalpha()):
        # A lone "C" or "W" is a sample without results.
        return False
    if any(is_number(row[index]) for index in indices):
        # Replicate numbers or condition values under a spanning name, with no sample beside them.
        is_labelled = any(not is_spanned[index] and not is_unit_text(row[index]) for index in indices)
        return not is_labelled and not row[0] and len(indices) > 1 and bool(above[indices[0]])
    qualifiers = []
    for index in indices:
        text = row[index]
        is_qualifier = (
            is_unit_text(text) or strip_brackets(text) != text or normalize_header(text) in _SUB_HEADERS
        )
        is_name = vocabulary.score_header(text) or not re.search(r"\d", text) or find_header_numbers(text)
        if (
            (is_qualifier and not _SAMPLE_NAME.fullmatch(text))
            or (is_spanned[index] and is_name)
            or normalize_header(text) in UNIT_WORDS
        ):
            qualifiers.append(text)
    is_distinctive = any(
        len(text) > 1 or text in "%KhΩ" or vocabulary.score_header(text) for text in qualifiers
    )
    has_data_name = bool(_SAMPLE_NAME.fullmatch(row[0]) and above[0] and not is_spanned[0])
    return is_distinctive and not has_data_name and 3 * len(qualifiers) >= 2 * len(indices)


def build_grid_columns(
    grid: Grid, block: HeaderBlock, cells: NDArray[Any], vocabulary: Vocabulary
) -> list[Column]:
    """Return a column for each grid column; `cells` is (data rows, grid columns)."""
    rows = [list(row) for row in block.rows]
    for level, row in enumerate(rows):
        spans = [(left, right) for top, left, _, right in grid.merged_ranges if top == block.start + level]
        spans = [(left, right) for left, right in spans if right > left]
        is_units_row = block.start + level > block.name_index and _is_units_row(row)
        for index in range(1, len(row)):
            is_merged = any(left < index <= right for left, right in spans)
            # Without merges, as in a CSV, a heading extends to the next one.
            is_implied = not spans and not is_units_row and any(lower[index] for lower in rows[level + 1 :])
            starts_group = level and rows[level - 1][index] != rows[level - 1][index - 1]
            if not row[index] and (is_merged or (is_implied and not starts_group)):
                row[index] = row[index - 1]
    name_level = block.name_index - block.start
    unit_rows = [level != name_level and _is_units_row(row) for level, row in enumerate(block.rows)]
    stacks = []
    for index in range(len(rows[0])):
        # Above the names, a unit that was only extended to this column is a heading.
        is_unit = [
            is_units and (level > name_level or bool(block.rows[level][index]))
            for level, is_units in enumerate(unit_rows)
        ]
        texts = [row[index] for row in rows]
        # T and HV are units, but also the names of fields.
        known = [
            t for t, unit in zip(texts, is_unit, strict=True) if not unit and vocabulary.score_header(t) == 1
        ]
        stacks.append(_parse_header_stack(texts, is_unit, known[0] if known else ""))
    return _name_columns(stacks, list(cells.T), grid.column_numbers.tolist())


def build_frame_table(frame: pd.DataFrame) -> Table:
    """Convert a DataFrame. A named index is a column; the levels of a MultiIndex are header rows."""
    check_size(*frame.shape)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    labels = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
    texts = [[format_cell(convert_to_cell(part)) for part in label] for label in labels]
    if frame.columns.nlevels > 1:
        texts = [[re.sub(r"^Unnamed: \d+_level_\d+$", "", text) for text in stack] for stack in texts]
    unit_rows = [level > 0 and _is_units_row(row) for level, row in enumerate(zip(*texts, strict=False))]
    stacks = [_parse_header_stack(stack, unit_rows) for stack in texts]
    cells = [_convert_series(series) for _, series in frame.items()]
    columns = _name_columns(stacks, cells, range(1, len(cells) + 1))
    return Table(tuple(columns), np.arange(len(frame)) + 1, np.zeros(len(frame), dtype=bool))


def _convert_series(series: pd.Series) -> NDArray[Any]:
    if series.dtype == np.float32:
        # Through the shortest decimal form, so that 0.1 does not become 0.10000000149.
        return np.asarray(series.to_numpy().astype(str), dtype=float)
    if series.dtype.kind in "fiu":
        floats = np.asarray(series.array, dtype=float)
        # Larger integers, such as serial numbers, would lose digits.
        if series.dtype.kind == "f" or not (np.abs(floats) >= 2**53).any():
            return floats
    values = series.tolist()
    return np.array(
        [value if type(value) is str else convert_to_cell(value) for value in values], dtype=object
    )


def _is_units_row(row: Sequence[str]) -> bool:
    """C, V and K are units in a row of units, and elements in a row of elements."""
    texts = [text for text in row if text and normalize_header(text) not in UNIT_WORDS]
    has_elements = any(parse_element_header(text) and not is_unit_text(text) for text in texts)
    is_only_elements = (
        len(texts) > 1 and len(set(texts)) == len(texts) and all(map(parse_element_header, texts))
    )
    return not has_elements and not is_only_elements and 2 * sum(map(is_unit_text, texts)) >= len(texts) > 0


def _parse_header_stack(
    texts: Sequence[str], is_unit: Sequence[bool], field_name: str = ""
) -> tuple[list[str], str]:
    """Divide a column's header cells into name parts, outermost first, and a unit label."""
    if len(texts) == 1:
        return list(filter(None, texts)), ""
    parts: list[str] = []
    unit_label = ""
    is_alone = len(set(texts) - {""}) == 1
    for text, in_units_row in zip(texts, is_unit, strict=False):
        normalized, bare = normalize_header(text), strip_brackets(text)
        if (
            not text
            or text in parts
            or (parts and normalized in MEAN_WORDS)
            or (bare == "-" and not is_alone)
        ):
            continue
        is_name = normalized in _SUB_HEADERS or normalized in ANALYSIS_WORDS or is_alone or text == field_name
        if (
            not is_name
            and is_unit_text(text)
            and (in_units_row or (parts and not parse_element_header(text)))
        ):
            if unit_label and not is_same_unit(unit_label, bare):
                raise DataError(
                    f'Column "{" ".join(parts)}" has two units, {unit_label} and {bare}. Remove one.'
                )
            unit_label = bare
        elif not is_name and in_units_row and not NOT_A_READING.search(bare) and not bare[:1].isdigit():
            unit_label = "" if normalized in UNIT_WORDS else bare
        elif parts and bare != text:
            parts[-1] += f" {text}"
        elif parts and NOT_A_READING.fullmatch(re.sub(r"icted$|ulated$", "", bare)):
            parts[-1] += f" ({text})"
        else:
            parts.append(text)
    return parts, unit_label


def _name_columns(
    stacks: list[tuple[list[str], str]], cells: list[NDArray[Any]], numbers: Sequence[int]
) -> list[Column]:
    names = [tuple(" ".join(parts[start:]) for start in reversed(range(len(parts)))) for parts, _ in stacks]
    labelled = [
        [name if not label or name[:-1].endswith(label) else f"{name} ({label})" for name in column_names]
        for column_names, (_, label) in zip(names, stacks, strict=True)
    ]
    counts = Counter(header for headers in labelled for header in headers)
    occurrences: Counter[str] = Counter()
    columns = []
    for index, (parts, label) in enumerate(stacks):
        headers = [
            *(h for h in labelled[index] if counts[h] == 1),
            *labelled[index],
            f"column {numbers[index]}",
        ]
        occurrences[headers[0]] += 1
        suffix = f" #{occurrences[headers[0]]}" if occurrences[headers[0]] > 1 else ""
        variants = tuple(dict.fromkeys((*names[index], *map(translate_terms, names[index]))))
        columns.append(Column(headers[0] + suffix, variants, cells[index], tuple(parts[:-1]), label))
    return columns
