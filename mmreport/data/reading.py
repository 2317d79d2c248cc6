"""Delimited text files."""

import csv
import io
import os
import re
from collections import Counter
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.decoding import read_text
from mmreport.data.factor import Column, Factor
from mmreport.data.table import UNDECIDED, Rows, Table, convert, frame_table
from mmreport.data.text import Dialect, Text
from mmreport.errors import DataError

_DELIMITERS = "\t;,"
_QUOTED = re.compile(r'"[^"]*"')
_SUMMARY = re.compile(r"\s*(?:(?:grand )?totals?|sum|mean|average):?\s*", re.IGNORECASE)


def read_table(path: str | os.PathLike) -> pd.DataFrame:
    """Read a file of comma-, semicolon- or tab-separated values, which may be gzipped.

    A column of numbers becomes numeric, unless that could merge or lose identifiers such as ``007``. Such a column
    stays text, and a formula reads it as it would read the file.

    Parameters
    ----------
    path : str or path
        The file. Its first row names the columns.

    Returns
    -------
    DataFrame

    Raises
    ------
    DataError
        If the file is missing, is not delimited text, or has repeated names or ragged rows.
    """
    table = file_table(Path(path))
    columns, undecided = {}, {}
    for position, name in enumerate(table.names):
        text = convert(table.fetch(position), name, "any", table.rows, table.dialects[name])
        assert isinstance(text, Text)
        if text.depends_on_role:
            columns[name] = _plain(text.cells.keep(np.flatnonzero(text.cells.levels != "")))
            undecided[name] = astuple(table.dialects[name])
        else:
            columns[name] = _plain(text.read("any"))
    frame = pd.DataFrame(columns)
    if undecided:
        frame.attrs[UNDECIDED] = undecided
    return frame


def _plain(column: Column) -> Any:
    if not isinstance(column, Factor):
        return column
    return pd.Series(column.spread(column.levels.astype(object), None).tolist())


def as_table(data: Any) -> Table:
    """View a frame, a dict of columns or the file at a path as a table."""
    return file_table(Path(data)) if isinstance(data, str | os.PathLike) else frame_table(data)


def file_table(path: Path) -> Table:
    """Read a file as a table of text."""
    text = read_text(path.expanduser())
    header = text.lstrip().partition("\n")[0]
    delimiter = _delimiter(text.lstrip())
    quotes_text = '"NA"' in text or not _QUOTED.sub("", header).strip(delimiter + " ")
    if quotes_text and "NA" in text:
        bare = re.compile(rf'("[^"]*")|(?<![^{delimiter}\n])NA(?![^{delimiter}\n])')
        text = bare.sub(r"\1", text)
    cells, lines = _split(text, delimiter, path.name)
    names = _names(cells[0], path.name)
    if len(names) == 1 and 1 < len(names[0].split()) == len(cells[-1, 0].split()):
        raise DataError(f"{path.name} seems to be separated by spaces. Save it with commas, semicolons or tabs.")
    rows = Rows(len(cells) - 1, None, path.name, lines[1:])
    _refuse_summary_row(cells[1:], rows)
    dialect = Dialect(_decimal_mark(text, delimiter), quotes_text)
    return Table(names, cells[1:].T.__getitem__, rows, dict.fromkeys(names, dialect))


def _delimiter(text: str) -> str:
    """Choose the mark that splits most of the first lines as it splits the header."""
    header, *lines = _QUOTED.sub("", text[:100_000]).split("\n")[:50]
    marks = [mark for mark in _DELIMITERS if mark in header]
    return max(marks, key=lambda mark: sum(line.count(mark) == header.count(mark) for line in lines), default=",")


def _decimal_mark(text: str, delimiter: str) -> str:
    if delimiter == "," or "," not in text:
        return "."
    # Between tabs, 1,234 is as likely to be a thousand, so it is no evidence.
    doubtful = "" if delimiter == ";" else r"(?![1-9]\d{0,2},\d{3}\b)"
    number = rf'[{delimiter}\n][ "]*[-+]?{doubtful}\d+,\d+(?:[eE][-+]?\d+)?[ "]*(?![^{delimiter}\n])'
    return "," if re.search(number, text) else "."


def _split(text: str, delimiter: str, source: str) -> tuple[NDArray, NDArray]:
    """Return the cells of the rows that hold anything, and the line on which each of those rows ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    cells: list[str] = []
    lines: list[int] = []
    width = 0
    try:
        for row in reader:
            if not "".join(row).strip():
                continue
            width = width or len(row)
            if len(row) != width:
                raise DataError(
                    f"Row {reader.line_num} of {source} has {len(row)} cells, but the header has {width}. Put the "
                    f"column names in the first row, make the rows equally long, and quote cells with {delimiter!r}."
                )
            cells += row
            lines.append(reader.line_num)
    except csv.Error:
        row_number = lines[-1] + 1 if lines else 1
        raise DataError(f"Row {row_number} of {source} has a stray quotation mark. Close or remove it.") from None
    if len(lines) < 2:
        raise DataError(f"{source} is empty: it has no rows of data. It needs a row of column names, then the data.")
    return np.array(cells, object).reshape(-1, width), np.array(lines)


def _names(header: NDArray, source: str) -> list[str]:
    names = [name.strip() or f"column_{position}" for position, name in enumerate(header, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(f"{source} has {count} columns named {name!r}. Give each its own name in the first row.")
    return names


def _refuse_summary_row(cells: NDArray, rows: Rows) -> None:
    for column in cells.T:
        if _SUMMARY.fullmatch(column[-1]) and column[-1] not in column[:-1]:
            raise DataError(
                f"The last row, {rows.describe(-1)}, is marked {column[-1]!r}, so it seems to sum up the others. "
                "Delete it, or change that label if the row is an observation."
            )
