"""Grids with one sample per column."""

import numpy as np

from designloop.parsing.fields import Vocabulary
from designloop.parsing.headers import UNIT_WORDS, normalize_header
from designloop.parsing.table import Caption, CaptionKind
from designloop.readers.cells import is_number
from designloop.readers.grid import Grid, format_row_ranges

MAX_HEADER_ROW = 200


def transpose_if_needed(
    grid: Grid, rows: list[list[str]], scores: list[float], vocabulary: Vocabulary
) -> tuple[Grid, list[Caption]] | None:
    """Transpose a grid whose known names run down its first column; also return the titles set aside."""
    best_row = rows[scores.index(max(scores))]
    names = [text for text in best_row if vocabulary.score_header(text) == 1]
    if (
        sum(normalize_header(name) not in UNIT_WORDS for name in names) > 1
        or len(grid.cells) > MAX_HEADER_ROW
    ):
        return None
    left = min((row.index(next(filter(None, row))) for row in rows if any(row)), default=0)
    has_values = [any(row[left + 1 :]) for row in rows]
    numeric_labels = {row[left] for row in rows if any(map(is_number, row[left + 1 :]))}
    labels = {row[left] for row, is_data in zip(rows, has_values, strict=True) if is_data}
    score = sum(map(vocabulary.score_header, labels))
    if score < 2 or not any(map(vocabulary.score_header, numeric_labels)):
        return None
    start = has_values.index(True)
    is_caption = [
        any(row) and not has_values[i] and (i < start or " " in row[left]) for i, row in enumerate(rows)
    ]
    captions = [
        Caption(CaptionKind.TITLE if index < start else CaptionKind.FOOTNOTE, (rows[index][left],))
        for index in np.flatnonzero(is_caption).tolist()
    ]
    kept = ~np.array(is_caption) & ~np.isin(np.arange(len(rows)), grid.hidden_rows)
    cells = grid.cells.copy()
    sample_field = vocabulary.fields["sample"]
    sample_headers = set(map(normalize_header, ("sample", *sample_field.aliases, *sample_field.synonyms)))
    is_corner = normalize_header(rows[start][left]) in ("", "property", "parameter", "quantity", "name")
    has_names = is_corner and normalize_header(rows[start][-1]) not in ("value", *UNIT_WORDS)
    if has_names and sample_headers.isdisjoint(map(normalize_header, labels)):
        cells[start, left] = "sample"
    ignored = (
        [f"{format_row_ranges(grid.row_numbers[list(grid.hidden_rows)])}: hidden"] if grid.hidden_rows else []
    )
    transposed = Grid(
        grid.name,
        cells[kept, left:].T,
        grid.column_numbers[left:],
        grid.row_numbers[kept],
        delimiter=grid.delimiter,
        ignored=tuple(ignored),
    )
    return transposed, captions
