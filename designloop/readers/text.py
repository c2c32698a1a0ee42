"""Delimited text: CSV, TSV and tables separated by spaces."""

import csv
import io
import re
from collections import Counter

import numpy as np

from designloop.errors import DataError
from designloop.readers.aligned_text import split_aligned_lines
from designloop.readers.decoding import decode_text
from designloop.readers.grid import Grid, ReadRequest, check_size

_DELIMITERS = (",", ";", "\t", "|")
_SENTINEL = "\x03"
_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)[^\r\n]*')
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def read_text(request: ReadRequest) -> list[Grid]:
    text = decode_content(request)
    if declaration := _SEPARATOR_LINE.match(text):
        return [parse_delimited_text(text[declaration.end() :], declaration[1])]
    sample_lines = [line[:2000] for line in text[:200_000].splitlines()[:200] if line.strip()]
    if not _has_delimiter(sample_lines) and (rows := split_aligned_lines(_LINE_BREAK.split(text))):
        return [_build_grid(rows, " ", len(text))]
    return [parse_delimited_text(text, _detect_delimiter("\n".join(sample_lines[:60])))]


def decode_content(request: ReadRequest) -> str:
    try:
        text = request.content.decode(request.encoding) if request.encoding else decode_text(request.content)
    except (LookupError, UnicodeError) as error:
        raise DataError(f"The file cannot be decoded: {error}. Name its --encoding.") from None
    if text is None or "\0" in text:
        raise DataError("The file is not a table in a known encoding. Save it as XLSX, or pass --encoding.")
    check_size(max(text.count("\n"), text.count("\r")), 1)
    return text.lstrip("\ufeff").rstrip("\x1a")


def parse_delimited_text(text: str, delimiter: str) -> Grid:
    if delimiter in '"\r\n':
        raise DataError(f"sep={delimiter!r} is not a valid delimiter.")
    check_size(1, text.count(delimiter) // (text.count("\n") + text.count("\r") + 1))
    # An unclosed quote absorbs the sentinel line.
    lines = io.StringIO(f"{_escape_ditto_marks(text, delimiter)}\n{_SENTINEL}", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[list[str]] = []
    # Equal cells share one string, which saves a quarter of the memory of a large table.
    strings: dict[str, str] = {}
    try:
        rows.extend(list(map(strings.setdefault, row, row, strict=True)) for row in reader)
    except csv.Error:
        rows.append([])
    if rows.pop() != [_SENTINEL]:
        raise DataError(f'Row {len(rows) + 1} opens a quote (") that is never closed, or has a huge cell.')
    if reader.line_num > len(rows) + 1:
        _check_multiline_cells(rows, delimiter)
    return _build_grid(rows, delimiter, len(text))


def _build_grid(rows: list[list[str]], delimiter: str, character_count: int) -> Grid:
    field_counts = np.fromiter(map(len, rows), dtype=np.intp, count=len(rows))
    width = int(field_counts.max(initial=0))
    check_size(len(rows), width, character_count)
    for index in np.flatnonzero(field_counts < width).tolist():
        rows[index] += [""] * (width - len(rows[index]))
    cells = np.array(rows, dtype=object).reshape(len(rows), width)
    row_numbers, column_numbers = np.arange(len(rows)) + 1, np.arange(width) + 1
    return Grid(None, cells, row_numbers, column_numbers, delimiter=delimiter, field_counts=field_counts)


def _has_delimiter(lines: list[str]) -> bool:
    """Return whether most lines have a delimiter other than a decimal comma."""
    pattern = re.compile(r"[;\t|]|(?<!\d),|,(?!\d)|,\d+,")
    return 2 * sum(bool(pattern.search(line)) for line in lines) >= len(lines)


def _detect_delimiter(sample: str) -> str:
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in candidates]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _escape_ditto_marks(text: str, delimiter: str) -> str:
    """Quote each field that is a lone `"`, where that gives its line the table's field count."""
    separator = re.escape(delimiter)
    unmatched_quote = re.compile(rf'(?<![^{separator}\r\n]) *" *(?![^{separator}\r\n])')
    if '"' not in text or not unmatched_quote.search(text):
        return text

    def count_fields(line: str) -> int:
        try:
            return len(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)))
        except csv.Error:
            return 0

    lines = _LINE_BREAK.split(text)
    counts = Counter(
        count_fields(line) for line in lines if delimiter in line and not unmatched_quote.search(line)
    )
    width = max(counts, key=lambda count: (count > 0, counts[count]), default=0)
    for index, line in enumerate(lines):
        escaped = unmatched_quote.sub('""""', line)
        if escaped != line and count_fields(line) != width == count_fields(escaped):
            lines[index] = escaped
    return "\n".join(lines)


def _check_multiline_cells(rows: list[list[str]], delimiter: str) -> None:
    """Reject a pair of stray quotes that has joined several complete rows into one."""
    width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
    for number, row in enumerate(rows, 1):
        lines = _LINE_BREAK.split(delimiter.join(row))
        if len(lines) > 1 and width and all(line.count(delimiter) >= width[0][0] - 1 for line in lines):
            raise DataError(
                f'Row {number} opens a quote (") that encloses the next {len(lines) - 1} rows. '
                "Remove the quote, or save the file from a spreadsheet."
            )
