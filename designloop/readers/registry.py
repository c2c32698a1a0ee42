"""The supported file formats. The content selects the reader, whatever the file's name."""

import pkgutil
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from designloop.errors import DataError
from designloop.readers.grid import MAX_CELLS, Grid, ReadRequest

MAX_BYTES = 250_000_000


class FileReader(NamedTuple):
    """`signature` matches the start of the content; `function` is `ReadRequest -> list[Grid] | DataFrame`.

    The function is named by its import path, so that only the libraries of the format in use are loaded.
    """

    signature: bytes
    function: str


READERS = (
    FileReader(rb"PAR1", "designloop.readers.registry:read_parquet_frame"),
    FileReader(rb"PK\x03\x04", "designloop.readers.workbook:read_zipped_workbook"),
    FileReader(rb"\xd0\xcf\x11\xe0", "designloop.readers.xls:read_xls"),
    FileReader(rb"(?:\xef\xbb\xbf)?\[Header\]", "designloop.readers.ppms:read_ppms"),
    FileReader(rb"", "designloop.readers.text:read_text"),
)
"""In order of precedence; delimited text is the default."""


def read_file(
    path: Path, sheet: str | None = None, encoding: str | None = None
) -> tuple[bytes, list[Grid] | pd.DataFrame]:
    """Return the content and the cells of a file or, for "-", of standard input."""
    content = _read_bytes(path)
    if not content.strip():
        raise DataError("The file is empty.")
    reader = next(reader for reader in READERS if re.match(reader.signature, content))
    return content, pkgutil.resolve_name(reader.function)(ReadRequest(path, content, sheet, encoding))


def read_parquet_frame(request: ReadRequest) -> pd.DataFrame:
    from designloop.storage.parquet import read_parquet

    return read_parquet(request.path, MAX_CELLS)


def _read_bytes(path: Path) -> bytes:
    size_error = DataError(f"The file exceeds the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif path.stat().st_size > MAX_BYTES:
            raise size_error
        else:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f"The file cannot be opened: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise size_error
    return content
