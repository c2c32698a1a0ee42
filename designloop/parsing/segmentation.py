"""Division of a grid into tables. Every non-empty row becomes a header, a caption, data, or is ignored."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from designloop.errors import DataError
from designloop.parsing.captions import is_general_statement
from designloop.parsing.fields import Vocabulary
from designloop.parsing.header_rows import (
    HeaderBlock,
    build_grid_columns,
    find_header_block,
    get_row_texts,
    score_header_row,
)
from designloop.parsing.headers import UNIT_WORDS, is_unit_text, normalize_header
from designloop.parsing.table import Caption, CaptionKind, Column, Mask, Table
from designloop.parsing.transposition import MAX_HEADER_ROW, transpose_if_needed
from designloop.readers.cells import MISSING_NUMBER, ROOM_TEMPERATURE_PATTERN, format_cell, is_number
from designloop.readers.grid import Grid, Indices, format_row_ranges

MAX_REFERENCE_CELLS = 4
_FOOTER_HEADING = (
    r"(?i:notes?|r[eé]f[eé]rences?|sources?|l[eé]gende?|literature?|bibliograph\w+|quellen?|[ab]\w+merkung\w*"
    r"|remarks?|remarques?|参考文献|备注)[:：]?"
)
_FOOTER_KEY = re.compile(rf"\D+[:：]|{_FOOTER_HEADING}")
_CITATION_HINT = re.compile(
    r"(?i)^\[|\b(?:19|20)\d\d\b|et al|doi|https?:|^r[eé]f[eé]r|^litera|^bibli|^quell|^source|文献"
)
_MARKED_FOOTNOTE = re.compile(r"([*†‡]+) ?(\w.*|\(.*)")
_COMMENT = re.compile(
    rf"[#*†‡`=_-].*|(?i:end)|{_FOOTER_HEADING}"
    r"|(?=\D)(?=.*[ :]).*(?:[a-z]{3}|[A-Z]{4}|:).*"
    rf"|[^\x00-\u2bff]{{4}}.*|-?\d+ ?(?:°[CF]|℃| K)|{ROOM_TEMPERATURE_PATTERN}"
)
_REFERENCE = re.compile(r"(?:.*?[^\W\d_]{2}\S* ){3}.+|(?:https?://|doi:|10\.\d{4,}/).+", re.IGNORECASE)
_NUMBERED_CITATION = re.compile(r"(?:\[\d{1,4}\]|\d{1,4}[.)]) +[^\W\d_]{2}")
_REFERENCE_INDEX = re.compile(r"(?:Ref\.? ?)?[\[(]?(?:\d{1,4}|[a-z*†])[\]).]?")
_WITHOUT_DIGITS = re.compile(r"#.*|\D*")
_DITTO_MARK = re.compile(r"""(?m)^ *(?:["“”″〃]|''|-"-|[Dd]itto|do\.|dto\.|同上) *$""")


@dataclass
class _Segment:
    """The grid row indices of one table, by role."""

    header: HeaderBlock
    titles: list[int]
    data: list[int] = field(default_factory=list)
    comments: list[int] = field(default_factory=list)
    units_footer: list[int] = field(default_factory=list)
    ignored: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


def split_tables(grid: Grid, vocabulary: Vocabulary) -> list[Table]:
    """Return the tables of a grid, top to bottom; none if no row has a known header."""
    if not grid.cells.size:
        return []
    top_rows = [get_row_texts(grid, index) for index in range(min(len(grid.cells), MAX_HEADER_ROW))]
    scores = [score_header_row(row, vocabulary) for row in top_rows]
    if transposed := transpose_if_needed(grid, top_rows, scores, vocabulary):
        tables = _build_tables(transposed[0], 0, vocabulary)
        return [replace(t, captions=(*t.captions, *transposed[1]), is_transposed=True) for t in tables]
    if not any(scores):
        return []
    return _build_tables(grid, _find_first_header(grid, top_rows, scores, vocabulary), vocabulary)


def _find_first_header(grid: Grid, rows: list[list[str]], scores: list[float], vocabulary: Vocabulary) -> int:
    """Return the best-scoring row, unless an earlier row with several known names heads data of its own."""
    best = scores.index(max(scores))
    for index, row in enumerate(rows[:best]):
        if scores[index] >= 2 and not any(is_number(text) or text.endswith(":") for text in row):
            stop = find_header_block(grid, index, vocabulary).stop
            if stop < best and any(map(is_number, rows[stop])):
                return index
    return best


def _build_tables(grid: Grid, name_index: int, vocabulary: Vocabulary) -> list[Table]:
    is_filled = np.asarray(grid.cells != "")
    segments = _segment_rows(grid, is_filled, name_index, vocabulary)
    tables = [_build_table(grid, segment, segments[0], vocabulary) for segment in segments]
    accounted_count = 0
    for segment, table in zip(segments, tables, strict=True):
        other_rows = [*segment.titles, *range(segment.header.start, segment.header.stop), *segment.comments]
        other_rows += segment.units_footer
        other_rows += [index for indices in segment.ignored.values() for index in indices]
        accounted_count += is_filled[other_rows].sum()
        for column in table.columns:
            accounted_count += np.sum(
                column.is_filled if column.is_copy is None else column.is_filled & ~column.is_copy
            )
    assert accounted_count == is_filled.sum(), "a cell belongs to no table, caption or ignored row"
    return tables


def _segment_rows(grid: Grid, is_filled: Mask, name_index: int, vocabulary: Vocabulary) -> list[_Segment]:
    counts, leading_columns = is_filled.sum(axis=1), is_filled.argmax(axis=1)
    leading_cells = grid.cells[np.arange(len(counts)), leading_columns].tolist()
    header = find_header_block(grid, name_index, vocabulary)
    segments = [_Segment(header, np.flatnonzero(counts[: header.start]).tolist())]
    # Most rows are data; only those with one of these traits are examined cell by cell.
    labels = {cell for cell in leading_cells if isinstance(cell, str)}
    words = set(filter(_WITHOUT_DIGITS.fullmatch, labels))
    suspects = {
        w for w in words if not w.strip() or w[0] in "#-=" or is_unit_text(w) or vocabulary.score_header(w)
    }
    suspects |= {leading_cells[index] for index in range(header.start, header.stop)}
    hidden_rows, cell_counts, previous_data_row = set(grid.hidden_rows), counts.tolist(), header.stop - 1
    for index in np.flatnonzero(counts).tolist():
        segment = segments[-1]
        if index < segment.header.stop:
            continue
        follows_gap = index > max(previous_data_row, segment.header.stop - 1) + 1
        if index in hidden_rows:
            segment.ignored["hidden"].append(index)
        elif cell_counts[index] > 1 and not follows_gap and leading_cells[index] not in suspects:
            segment.data.append(index)
        elif new_segment := _classify_row(grid, index, segment, follows_gap, vocabulary):
            segments.append(new_segment)
        if index in hidden_rows or segment.data[-1:] == [index]:
            previous_data_row = index
    return segments


def _classify_row(
    grid: Grid, index: int, segment: _Segment, follows_gap: bool, vocabulary: Vocabulary
) -> _Segment | None:
    """Assign a row to `segment` or, if it is the header of another table, return that table's segment."""
    row, header_rows = get_row_texts(grid, index), segment.header.rows
    texts = [text for text in row if text]
    names = header_rows[segment.header.name_index - segment.header.start]
    left_edge = min(r.index(next(filter(None, r))) for r in header_rows if any(r))
    offset = row.index(texts[0]) - left_edge if texts else 0
    is_single_column = sum(map(bool, names)) == 1
    if all(re.fullmatch(r"-{3,}|={3,}", text) for text in texts):
        segment.ignored[""].append(index)
    elif row == names or (not any(map(is_number, texts)) and _is_other_header(texts, vocabulary)):
        return _start_segment(grid, index, segment, vocabulary)
    elif row in header_rows:
        segment.ignored["repeated header"].append(index)
    elif segment.data and normalize_header(texts[0]) in UNIT_WORDS and any(map(is_unit_text, texts)):
        segment.units_footer.append(index)
    elif (
        texts[0].startswith("# ")
        or (len(texts) == 1 and offset <= 0 and not is_single_column and _COMMENT.fullmatch(texts[0][:200]))
        or (follows_gap and len(texts) <= 3 and _FOOTER_KEY.fullmatch(texts[0]) and offset <= 0)
    ):
        segment.comments.append(index)
    elif (
        follows_gap
        and segment.data
        and (_is_reference(texts, row, left_edge) or _continues_footer(grid, segment, texts))
    ):
        is_citation = any(map(_CITATION_HINT.search, (*texts, *_list_footer_openers(grid, segment))))
        (segment.ignored["references or notes"] if is_citation else segment.comments).append(index)
    else:
        _check_unknown_header(grid, index, segment, row, follows_gap)
        segment.data.append(index)
    return None


def _is_other_header(texts: list[str], vocabulary: Vocabulary) -> bool:
    known_count = sum(vocabulary.score_header(text) == 1 for text in set(texts))
    return known_count >= 2 and not any(re.match(r"[-<>~]?\d", text) for text in texts)


def _is_reference(texts: list[str], row: list[str], left_edge: int) -> bool:
    """Match an optional index, then prose near the left edge, then at most a year or a link."""
    if _NUMBERED_CITATION.match(texts[0]):
        # Its unquoted commas may have split it into many cells.
        return True
    prose, *rest = texts[1:] if len(texts) > 1 and _REFERENCE_INDEX.fullmatch(texts[0]) else texts
    has_data = any(is_number(text) and not re.fullmatch(r"(?:19|20)\d\d", text) for text in rest)
    is_prose = bool(_REFERENCE.fullmatch(prose[:300])) and row.index(prose) <= left_edge + 1
    return is_prose and not has_data and len(texts) <= MAX_REFERENCE_CELLS


def _list_footer_openers(grid: Grid, segment: _Segment) -> list[str]:
    """Return the first cells of the lines such as `References` or `Operator:` below the last data row."""
    rows = [index for index in segment.comments[-20:] if index > segment.data[-1]]
    return list(filter(_FOOTER_KEY.fullmatch, (next(filter(None, get_row_texts(grid, i))) for i in rows)))


def _continues_footer(grid: Grid, segment: _Segment, texts: list[str]) -> bool:
    """Match a row without a sample name or a reading, within a footer."""
    cells = texts[1:] if _REFERENCE_INDEX.fullmatch(texts[0]) else texts
    has_data = any(re.search(r"\d", text) and " " not in text for text in cells[:1]) or any(
        re.match(r"[-<>~]?(?!(?:19|20)\d\d$)\d", text) for text in cells
    )
    is_state = any(text.casefold() in ("failed", "cancelled", "pending") for text in cells)
    return not (has_data or is_state) and bool(_list_footer_openers(grid, segment))


def _check_unknown_header(
    grid: Grid, index: int, segment: _Segment, row: list[str], follows_gap: bool
) -> None:
    """Reject words over the columns of numbers: the rows below them would be read with the wrong meaning."""
    if not segment.data or index + 1 == len(grid.cells) or any(re.match(r"[-<>~]?\d", text) for text in row):
        return
    above = get_row_texts(grid, segment.data[-1])
    words = [text for text, previous in zip(row, above, strict=True) if is_number(previous)]
    words = [text for text in words if text.casefold() not in MISSING_NUMBER]
    if len(words) > 1 and (follows_gap or all(map(is_unit_text, words))):
        raise DataError(
            f"Row {grid.row_numbers[index]} has headers or units of a second table ({', '.join(words[:3])}). "
            "Give it a complete header with the campaign's names, or a sheet of its own."
        )


def _start_segment(grid: Grid, index: int, previous: _Segment, vocabulary: Vocabulary) -> _Segment | None:
    """Begin a table at header row `index`; None if the row merely repeats the header of `previous`."""
    min_index = index
    while min_index > previous.header.stop and index - min_index < 2:
        above = get_row_texts(grid, min_index - 1)
        if above not in previous.header.rows and (above[0] or any(map(is_number, above))):
            break
        min_index -= 1
    block = find_header_block(grid, index, vocabulary, min_index)
    for indices in (previous.data, previous.comments, *previous.ignored.values()):
        while indices and indices[-1] >= block.start:
            indices.pop()
    titles = [row for row in previous.comments if row > (previous.data or [0])[-1]]
    is_repeat = all(row in previous.header.rows for row in block.rows)
    if is_repeat and (not titles or len(block.rows) < len(previous.header.rows)):
        previous.ignored["repeated header"] += range(block.start, index + 1)
        return None
    del previous.comments[len(previous.comments) - len(titles) :]
    return _Segment(block, titles)


def _build_table(grid: Grid, segment: _Segment, first_segment: _Segment, vocabulary: Vocabulary) -> Table:
    rows = np.array(segment.data, dtype=np.intp)
    cells, is_copy = _expand_merged_cells(grid, segment.header.stop)
    if segment.units_footer and segment.data[-1] > segment.units_footer[0]:
        raise DataError(
            f"Row {grid.row_numbers[segment.units_footer[0]]} changes the units. Repeat the header above it."
        )
    footer = [get_row_texts(grid, index) for index in segment.units_footer]
    header = replace(segment.header, rows=[*segment.header.rows, *footer])
    columns = [
        _expand_ditto_marks(replace(column, is_copy=None if is_copy is None else is_copy[rows, index]))
        for index, column in enumerate(build_grid_columns(grid, header, cells[rows], vocabulary))
        if column.names or column.is_filled.any()
    ]
    kinds = dict.fromkeys(first_segment.titles, CaptionKind.TITLE)
    kinds |= dict.fromkeys(segment.titles if segment is not first_segment else (), CaptionKind.SUBTITLE)
    last_row = segment.data[-1] if segment.data else 0
    kinds |= {i: CaptionKind.SECTION if i < last_row else CaptionKind.FOOTNOTE for i in segment.comments}
    captions = [Caption(CaptionKind.SHEET_NAME, (grid.name,))] if grid.name else []
    captions += _find_side_notes(grid, segment.header, columns)
    for index, kind in kinds.items():
        texts = tuple(filter(None, get_row_texts(grid, index)))
        if texts and not _attach_marked_footnote(columns, " ".join(texts)):
            captions.append(Caption(kind, texts, int(grid.row_numbers[index])))
    ignored = [
        f"{format_row_ranges(grid.row_numbers[indices])}: {reason}"
        for reason, indices in segment.ignored.items()
        if reason and indices
    ]
    return Table(
        tuple(columns),
        grid.row_numbers[rows],
        _find_ragged_rows(grid, segment.header, rows),
        grid.name,
        tuple(captions),
        grid.delimiter,
        ignored=(*grid.ignored, *ignored),
    )


def _find_side_notes(grid: Grid, header: HeaderBlock, columns: list[Column]) -> list[Caption]:
    """Return a general statement that stands in the header row, right of the table and a blank column."""
    names, last = header.rows[header.name_index - header.start], columns[-1]
    if not last.names or last.is_filled.any() or last.names[0] not in names[1:]:
        return []
    index = names.index(last.names[0])
    is_apart = not names[index - 1] or grid.column_numbers[index] > grid.column_numbers[index - 1] + 1
    caption = Caption(CaptionKind.TITLE, (names[index],), int(grid.row_numbers[header.name_index]))
    return [caption] if is_apart and is_general_statement(names[index]) else []


def _attach_marked_footnote(columns: list[Column], text: str) -> bool:
    """Make `* in ppm` a heading of the columns marked `*`, in place. Return whether there are any."""
    if (footnote := _MARKED_FOOTNOTE.fullmatch(text)) is None:
        return False
    marker = re.compile(rf"(?<![*†‡]){re.escape(footnote[1])}(?![*†‡\w])")
    indices = [i for i, column in enumerate(columns) if marker.search(" ".join(column.names))]
    for index in indices:
        columns[index] = replace(columns[index], headings=(*columns[index].headings, footnote[2]))
    return bool(indices)


def _expand_merged_cells(grid: Grid, start: int) -> tuple[NDArray[Any], Mask | None]:
    """Repeat each cell that is merged over several data rows; also mark the repetitions."""
    height, width = grid.cells.shape
    ranges = [
        (top, left, bottom)
        for top, left, bottom, _ in grid.merged_ranges
        if start <= top < min(bottom, height) and left < width
    ]
    if not ranges:
        return grid.cells, None
    cells, is_copy = grid.cells.copy(), np.zeros(grid.cells.shape, dtype=bool)
    for top, left, bottom in ranges:
        blank_rows = top + np.flatnonzero(cells[top : bottom + 1, left] == "")
        cells[blank_rows, left], is_copy[blank_rows, left] = cells[top, left], True
    return cells, is_copy


def _expand_ditto_marks(column: Column) -> Column:
    if not column.has_words or not _DITTO_MARK.search(column.joined_text):
        return column
    cells = column.cells.copy()
    for index in range(1, len(cells)):
        if cells[index - 1] != "" and _DITTO_MARK.fullmatch(format_cell(cells[index])):
            cells[index] = cells[index - 1]
    return replace(column, cells=cells)


def _find_ragged_rows(grid: Grid, header: HeaderBlock, rows: Indices) -> Mask:
    if grid.field_counts is None or not len(rows):
        return np.zeros(len(rows), dtype=bool)
    header_width, widths = grid.field_counts[header.start : header.stop].max(), grid.field_counts[rows]
    if grid.delimiter == " ":
        return np.asarray(widths != header_width)
    # Trailing commas on every row are harmless; on one row they betray an unquoted decimal comma.
    modal_width = max(header_width, np.bincount(widths).argmax())
    has_extra_cells = (grid.cells[rows, header_width:] != "").any(axis=1)
    return np.asarray(has_extra_cells | ((widths > modal_width) & (grid.delimiter == ",")))
