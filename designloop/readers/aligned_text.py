"""Text tables whose columns are separated by spaces."""

import re
from collections import Counter

from designloop.readers.cells import is_number

type Fields = list[re.Match[str]]

_WIDE_FIELD = re.compile(r"\S+(?: \S+)*")
_NARROW_FIELD = re.compile(
    r'"[^"]*"|(?:[<>] )?\S+(?: (?:±|\+/-) \S+| @ \S+(?: °[CF]| K\b)?| [(\[][^)\]]*[)\]])*'
)


def split_aligned_lines(lines: list[str]) -> list[list[str]] | None:
    """Split at runs of spaces or else at single spaces; None if no header has the data's field count."""
    for data_pattern in (_WIDE_FIELD, _NARROW_FIELD):
        rows = [list(data_pattern.finditer(line)) for line in lines]
        widths = Counter(len(fields) for fields in rows if _is_data(fields))
        for width, _ in sorted(widths.items(), key=lambda item: (-item[1], -item[0])):
            if width > 1 and (header := _find_header(lines, width)):
                index, fields = header
                titles = [[line.strip()] for line in lines[:index]]
                return titles + _assign_columns([fields, *rows[index + 1 :]])
    return None


def _is_data(fields: Fields) -> bool:
    return any(is_number(field[0]) for field in fields)


def _find_header(lines: list[str], width: int) -> tuple[int, Fields] | None:
    """Return the last line of `width` names before the data, or the one above it if that holds units."""
    header = None
    for index, line in enumerate(lines[:200]):
        # Instruments and numpy.savetxt prefix the header with "#".
        line = re.sub(r"^#", " ", line)
        splits = [list(pattern.finditer(line)) for pattern in (_WIDE_FIELD, _NARROW_FIELD)]
        if fields := next((fields for fields in splits if len(fields) == width), None):
            if _is_data(fields):
                break
            is_units_row = header and header[0] == index - 1 and re.search(r"[%°]|Pa\b|^\s*[-(\[]", line)
            if not is_units_row or re.search(r"[A-Za-z]{2} ?[(\[]", line):
                header = index, fields
    return header


def _assign_columns(rows: list[Fields]) -> list[list[str]]:
    """Place the fields of short rows under their headers, if all complete rows are aligned with those."""
    header = rows[0]

    def locate_columns(fields: Fields) -> list[int] | None:
        overlaps = [
            [index for index, name in enumerate(header) if name.start() < f.end() and f.start() < name.end()]
            for f in fields
        ]
        indices = [overlap[0] for overlap in overlaps if len(overlap) == 1]
        return indices if len(set(indices)) == len(fields) else None

    has_short_rows = any(0 < len(fields) < len(header) for fields in rows)
    is_aligned = has_short_rows and "  " in header[0].string.strip()
    is_aligned = is_aligned and all(locate_columns(fields) for fields in rows if len(fields) == len(header))
    table = []
    for fields in rows:
        texts = [field[0].strip('"') or field[0] for field in fields]
        if 0 < len(fields) < len(header) and is_aligned and (indices := locate_columns(fields)):
            by_column = dict(zip(indices, texts, strict=True))
            texts = [by_column.get(index, "") for index in range(len(header))]
        elif fields and len(fields) != len(header) and not _is_data(fields):
            texts = [" ".join(texts)]
        table.append(texts)
    return table
