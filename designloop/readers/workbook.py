"""What the workbook formats share: sheet selection, number formats and damaged files."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from designloop.errors import DataError, suggest_name
from designloop.readers.grid import Grid, ReadRequest, build_hidden_grid

MAX_UNPACKED_BYTES = 600_000_000
_FORMAT_TOKEN = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|[_*].|\[[^\]]*\]|General|[Ee][-+]|.')


class NumberFormat(NamedTuple):
    """A number format that changes a value's meaning: it shows `prefix`, `value * scale` and `suffix`."""

    prefix: str = ""
    scale: float = 1.0
    suffix: str = ""

    def render_value(self, value: float) -> str:
        digits = f"{value * self.scale:.13g}"
        # A fourth decimal keeps 1.234 from being read as a thousands separator.
        padding = "0" if re.search(r"\.\d{3}$", digits) else ""
        space = "" if self.suffix in ("", "%") else " "
        return f"{self.prefix}{digits}{padding}{space}{self.suffix}"


def parse_number_format(code: str) -> NumberFormat | None:
    """Read the bound, percent scaling and unit of an Excel format code such as `0.0%` or `0" ksi"`."""
    prefix, suffix, scale, has_digits = "", "", 1.0, False
    for token in _FORMAT_TOKEN.finditer(code):
        text, literal = token[0], token["quoted"] or token["escaped"]
        if text == ";":
            break
        if text in ("0", "#", "?", "General"):
            suffix, scale, has_digits = "", 100.0 if "%" in prefix else 1.0, True
        elif text == "," and has_digits:
            scale /= 1000
        elif literal is None and text in "dmyhs@":
            return None
        elif literal is not None or (len(text) == 1 and text not in ".()"):
            scale *= 100 if text == "%" else 1
            prefix, suffix = (prefix, suffix + (literal or text)) if has_digits else (literal or text, "")
    return build_number_format(prefix, scale, suffix)


def build_number_format(prefix: str, scale: float, suffix: str) -> NumberFormat | None:
    """Keep only a bound and a unit; None if the format has neither."""
    bound = prefix.strip() if prefix.strip() in ("<", ">", "≤", "≥") else ""
    unit = suffix.strip() if re.search(r"[^\W\d_]|[%℃]", suffix) else ""
    return NumberFormat(bound, scale if unit else 1.0, unit) if bound or unit else None


def read_sheets(
    is_visible: Mapping[str, bool], requested_sheet: str | None, read_sheet: Callable[[str], Grid]
) -> list[Grid]:
    """Read the requested sheet (a name or a 1-based number) or, without one, every visible sheet."""
    if requested_sheet is None:
        return [
            read_sheet(name) if visible else build_hidden_grid(name) for name, visible in is_visible.items()
        ]
    names = {str(number): name for number, name in enumerate(is_visible, 1)}
    names |= {name.strip().casefold(): name for name in is_visible}
    if (name := names.get(str(requested_sheet).strip().casefold())) is None:
        hint = suggest_name(str(requested_sheet), is_visible)
        raise DataError(f'The workbook has no sheet "{requested_sheet}". {hint}')
    return [read_sheet(name)]


@contextmanager
def report_damage(*library_errors: type[BaseException]) -> Iterator[None]:
    """Convert the errors of a malformed workbook to `DataError`."""
    archive_errors = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
    errors: tuple[type[BaseException], ...] = (
        *library_errors,
        *archive_errors,
        ParseError,
        LookupError,
        ValueError,
    )
    try:
        yield
    except errors as error:
        raise DataError(f"The file is damaged, password-protected, or not a workbook ({error}).") from None


def read_zipped_workbook(request: ReadRequest) -> list[Grid]:
    with report_damage(), zipfile.ZipFile(io.BytesIO(request.content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise DataError(f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
        if "content.xml" in archive.namelist():
            from designloop.readers.ods import read_ods

            return read_ods(archive, request)
        from designloop.readers.xlsx import read_xlsx

        return read_xlsx(archive, request)
