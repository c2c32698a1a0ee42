"""Decoding of text files."""

import chardet

# EUC-KR and not its superset cp949, in which the cp1252 bytes of "°C" are a valid syllable.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030", "cp932", "euc-kr", "cp1251"]


def decode_text(content: bytes) -> str | None:
    """Return `content` as text, or None if it has none of the `ENCODINGS`."""
    encoding = chardet.detect(content, include_encodings=ENCODINGS)["encoding"]
    return content.decode(encoding) if encoding else None
