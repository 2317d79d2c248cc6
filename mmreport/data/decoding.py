"""From a path to the bytes and the text in it."""

import codecs
import gzip
import io
import zlib
from pathlib import Path
from typing import BinaryIO

from mmreport.data.options import option
from mmreport.data.table import suggest
from mmreport.errors import DataError

MAX_FILE_BYTES = 2**30
_PIECE = 2**24
# With every encoding as a candidate, short Windows-1252 files come back garbled.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def read_bytes(path: Path) -> bytes:
    """Return the contents of a file, unpacked if it is gzipped."""
    try:
        if path.is_dir():
            raise DataError(f"{path} is a folder. Give the path of a file inside it.")
        check_size(path.stat().st_size, path.name)
        with path.open("rb") as file:
            raw = _within_limit(file, path.name)
        return _within_limit(gzip.open(io.BytesIO(raw)), path.name) if raw.startswith(b"\x1f\x8b") else raw
    except FileNotFoundError:
        nearest = suggest(path.name, [other.name for other in path.parent.glob("*")])
        raise DataError(f"There is no file {path}.{nearest} Check the name and the working folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path.name} is a damaged gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _within_limit(file: BinaryIO | gzip.GzipFile, source: str) -> bytes:
    pieces: list[bytes] = []
    size = 0
    while piece := file.read(_PIECE):
        check_size(size := size + len(piece), source)
        pieces.append(piece)
    return b"".join(pieces)


def check_size(size: int, source: str) -> None:
    """Refuse a file that holds more bytes than the limit."""
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"{source} holds more than {MAX_FILE_BYTES / 2**30:g} GB, which is the limit for a file. Save only the "
            "columns that the model needs, or read them with pandas or polars and pass the frame."
        )


def decode(raw: bytes, encoding: str | None, source: str) -> tuple[str, list[str]]:
    """Return text with plain line endings, and a note of its encoding unless that is UTF-8."""
    from charset_normalizer import from_bytes

    candidates = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else list(_ENCODINGS)
    # A table is not prose, so no amount of punctuation may count against an encoding, nor outvote valid UTF-8.
    matches = from_bytes(raw, cp_isolation=candidates, threshold=float("inf"), preemptive_behaviour=False)
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if best is None:
        raise DataError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as CSV in UTF-8, or name "
            f"its encoding, as with {option('encoding', 'cp1250')}."
        )
    text = str(best).removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(f"{source} is not text: line {line} has a NUL character. Remove it, or save the table as CSV.")
    name = _ENCODINGS.get(best.encoding, best.encoding)
    return text, [] if name == "UTF-8" or raw.isascii() else [f"The text was read as {name}."]
