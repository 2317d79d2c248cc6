"""From a path to the text in it."""

import gzip
import zlib
from pathlib import Path

from mmreport.data.table import suggest
from mmreport.errors import DataError

_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or another zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"X\n\x00": "an R data file",
    b"RDX": "an R data file",
    b"%PDF": "a PDF document",
}


def read_text(path: Path) -> str:
    """Return the text of a file, which may be gzipped, with plain line endings."""
    raw = _read_bytes(path)
    kind = next((kind for magic, kind in _OTHER_FORMATS.items() if raw.startswith(magic)), None)
    text = None if kind else _decode(raw)
    if text is None or "\0" in text:
        raise DataError(
            f"{path.name} is {kind or 'not text in UTF-8, UTF-16 or Windows-1252'}, which cannot be read. "
            "Save it as CSV, or read it with pandas and pass the frame."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise DataError(f"{path} is a folder. Give the path of a CSV file inside it.")
        raw = path.read_bytes()
        return gzip.decompress(raw) if raw.startswith(_GZIP) else raw
    except FileNotFoundError:
        nearest = suggest(path.name, [other.name for other in path.parent.glob("*")])
        raise DataError(f"There is no file {path}.{nearest} Check the name and the working folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path.name} is a damaged gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _decode(raw: bytes) -> str | None:
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        # With every encoding as a candidate, short Windows-1252 files come back garbled.
        best = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        return None if best is None else str(best)
