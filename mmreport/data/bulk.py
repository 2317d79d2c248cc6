"""The rows of a large text file, read by pandas' compiled parser when they are regular."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.cells import MISSING_CODES, Dialect, distinct_cells, tidy
from mmreport.data.grid import Body
from mmreport.data.layout import Header
from mmreport.data.text import Text

# Before pandas 3.1 the default could be wrong in the last digit.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def read_in_bulk(text: str, header: Header, head: Body, dialect: Dialect, skip_rows: Sequence[int]) -> Body | None:
    """Return the rows below the header, or None if they need the slow reader, which can say what is wrong.

    Columns that the first rows, `head`, show to be measurements go straight to floats, because making a Python string
    of each cell costs more than everything else together.
    """
    first = int(head.numbers[0])
    above = re.match(rf"(?:.*\n){{{first - 1}}}", text)
    if not above or any(line.count('"') % 2 for line in above[0].split("\n")) or not dialect.delimiter.isascii():
        return None
    raw = text[above.end() :].rstrip("\n").encode()
    columns: list[NDArray] = []
    for measured in (_measurements(head, dialect), {}):  # a late word among the numbers needs the text after all
        with suppress(ValueError):  # pandas' ParserError is one too
            columns = _parse(raw, len(head.columns), dialect, measured)
            break
    if not columns or not _is_regular(raw, columns, dialect.delimiter):
        return None
    numbers = first + np.arange(len(columns[0]))
    kept = _filled(columns) & ~np.isin(numbers, skip_rows)
    rows = slice(None) if kept.all() else kept

    def cells_of(position: int) -> NDArray:
        return _parse(raw, len(columns), dialect, {}, usecols=[position])[0][rows]

    def settled(position: int, values: NDArray) -> NDArray:
        if position not in measured:
            return values[rows]
        if np.isin(values, MISSING_CODES).any() or (np.abs(values) >= 2**53).any():
            return cells_of(position)
        if measured[position].contents.numerals.proven:
            return values[rows]
        whole = bool((values[rows] == np.rint(values[rows])).all())
        return values[rows].astype(np.int64) if whole else cells_of(position)

    styles = {position: column.contents.style for position, column in measured.items()}
    return Body(numbers[rows], [settled(*each) for each in enumerate(columns)], cells_of, styles)


def _measurements(head: Body, dialect: Dialect) -> dict[int, Text]:
    """Find the columns of plain numbers that seldom repeat, and share one decimal mark."""
    found = {}
    for position, cells in enumerate(head.columns if dialect.missing is None and not dialect.decimal else ()):
        column = Text("", distinct_cells(cells), dialect, str)
        contents, share = column.contents, len(column.cells.levels) / len(cells)
        plain = contents.is_numeric and not contents.numerals.grouped and not column.depends_on_role
        usual_gaps = set(column.cells.levels[contents.blank]) <= {"", "NA"}
        fractional = contents.numerals.proven and contents.numerals.mark == _decimal(dialect)
        if plain and usual_gaps and (share > 0.5 if fractional else share == 1 and "".join(cells).isdigit()):
            found[position] = column
    return found


def _decimal(dialect: Dialect) -> str:
    return "," if "," in dialect.marks and dialect.delimiter != "," else "."


def _parse(raw: bytes, width: int, dialect: Dialect, measured: dict[int, Text], **options: Any) -> list[NDArray]:
    frame = pd.read_csv(
        io.BytesIO(raw),
        sep=dialect.delimiter,
        header=None,
        dtype={position: np.float64 if position in measured else object for position in range(width)},
        decimal=_decimal(dialect),
        keep_default_na=False,
        na_values={position: ["", "NA"] for position in measured},
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,  # in pieces, the parser overlooks a long row at the start of each
        **_EXACT,
        **options,
    )
    if frame.shape[1] != width and not options:
        raise ValueError("the rows are not as wide as the header")
    return [frame[position].to_numpy() for position in frame]


def _is_regular(raw: bytes, columns: list[NDArray], delimiter: str) -> bool:
    """The parser pads short rows in silence, so account for every line ending and every delimiter."""
    count = len(columns[0])
    if raw.count(b"\n") != count - 1:
        return False
    surplus = raw.count(delimiter.encode()) - (len(columns) - 1) * count
    if b'"' in raw:
        surplus -= sum("".join(column.tolist()).count(delimiter) for column in columns if column.dtype == object)
    if delimiter == " " and (b"  " in raw or b" \n" in raw or b"\n " in raw):
        return False
    return surplus == 0 or surplus == -(len(columns) - 1) * len(re.findall(b"\n(?=\n)", raw))


def _filled(columns: list[NDArray]) -> NDArray[np.bool_]:
    empty = np.arange(len(columns[0]))
    for column in sorted(columns, key=lambda column: column.dtype == object):
        cells = column[empty]
        if column.dtype != object:
            empty = empty[np.isnan(cells)]
        else:
            codes, distinct = pd.factorize(cells)
            empty = empty[np.array([tidy(cell) == "" for cell in distinct], bool)[codes]]
    filled = np.ones(len(columns[0]), bool)
    filled[empty] = False
    return filled
