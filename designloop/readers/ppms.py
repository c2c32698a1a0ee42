"""Quantum Design PPMS exports: a `[Header]` preamble, then CSV data with one channel per bridge."""

import re
from dataclasses import replace

from designloop.errors import DataError
from designloop.readers.grid import Grid, ReadRequest
from designloop.readers.text import decode_content, parse_delimited_text

_CHANNEL_HEADER = re.compile(r"Bridge (\d) Resist(?:ivity|ance)|Resistance Ch(\d)|Res\. ch(\d)")


def read_ppms(request: ReadRequest) -> list[Grid]:
    # The preamble is not CSV: its TITLE may have an unbalanced quote.
    preamble, *data = re.split(r"(?m)^\[Data\].*\n", decode_content(request), maxsplit=1)
    if not data or not data[0].strip():
        raise DataError("The PPMS export has a [Header] but no [Data] rows.")
    line_count = preamble.count("\n") + 1
    grid = parse_delimited_text(data[0], "\t" if "\t" in data[0].partition("\n")[0] else ",")
    columns_by_channel: dict[str, list[int]] = {}
    for index, header in enumerate(grid.cells[0]):
        if (channel := parse_channel_number(header)) and (grid.cells[1:, index] != "").any():
            columns_by_channel.setdefault(channel, []).append(index)
    channels, remarks = {}, []
    for channel, indices in columns_by_channel.items():
        index = indices[0]
        if _lacks_geometry(preamble, channel) and re.search(r"(?i)\(ohm-\w+\)", grid.cells[0, index]):
            remarks.append(f"Channel {channel} has length and cross section 1, so it holds a resistance.")
            index = indices[-1]
            grid.cells[0, index] = re.sub(r"(?i)\(ohm-\w+\)", "(Ohm)", grid.cells[0, index])
        channels[channel] = grid.cells[0, index]
    ignored = (f"rows 1-{line_count}: PPMS preamble",)
    row_numbers = grid.row_numbers + line_count
    return [
        replace(grid, row_numbers=row_numbers, channels=channels, remarks=tuple(remarks), ignored=ignored)
    ]


def parse_channel_number(header: str) -> str | None:
    """Return "2" for `Bridge 2 Resistivity (Ohm-m)`; None for a header of no measurement channel."""
    match = _CHANNEL_HEADER.match(header)
    return next(filter(None, match.groups())) if match else None


def _lacks_geometry(preamble: str, channel: str) -> bool:
    return all(
        re.search(rf"(?im)^INFO, *1(?:\.0*)? *, *Sample ?{channel} {dimension}", preamble)
        for dimension in ("Cross Section", "Length")
    )
