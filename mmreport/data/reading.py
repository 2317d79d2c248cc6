"""One reader for every kind of file."""

import os
from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmreport.data.cells import Dialect
from mmreport.data.decoding import read_bytes
from mmreport.data.factor import Column, Factor, label_text
from mmreport.data.options import Options
from mmreport.data.table import READING, Measured, Rows, Table, frame_table
from mmreport.data.text import Text
from mmreport.errors import DataError

# The contents decide, because programs give names such as .xls to text.
_SIGNATURES = {
    "workbook": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "Parquet": (b"PAR1\x15",),
    "SPSS": (b"$FL2", b"$FL3"),
    "Stata": (b"<stata_dta>", *(bytes([version, order, 1]) for version in range(104, 116) for order in (1, 2))),
    "R": (b"X\n\x00\x00", b"RDX2\n", b"RDX3\n"),
    "PDF": (b"%PDF-",),
}
_R_SUFFIXES = (".rds", ".rda", ".rdata")  # R may also pack these with bzip2 or xz


def read_table(
    path: str | os.PathLike,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    skip_rows: int | Iterable[int] = (),
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    date_order: str | None = None,
    letter_case: str | None = None,
    value_labels: bool = True,
) -> pd.DataFrame:
    """Read delimited text, an Excel or ODS workbook, or a Parquet, SPSS, Stata or R file.

    A column of numbers becomes numeric, unless that could merge or lose identifiers such as ``007``. Such a column
    stays text, as does one with a fault, and a formula reads or refuses it as it would in the file. A fit of the frame
    states the reader's choices in ``fit.model.notes``. Each keyword makes one of those choices instead.

    Parameters
    ----------
    path : str or path
        The file, which may be gzipped.
    sheet : str or int, optional
        The name of a worksheet, or its position counted from 1; also a data frame in an R workspace.
    header : int, optional
        The row that names the columns. Rows are counted from 1, as a spreadsheet shows them.
    skip_rows : int or list of int, optional
        Rows to leave out, such as those of units or totals.
    delimiter : str, optional
        One character, or "comma", "semicolon", "tab", "bar" or "space".
    encoding : str, optional
        Such as "cp1250". By default UTF-8, UTF-16 or Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark. The other is then a thousands mark.
    missing : str, number or list, optional
        What marks a missing value besides an empty cell, in place of the usual marks.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/2024.
    letter_case : {"keep", "merge"}, optional
        What to do with labels that differ only in case, which are otherwise refused.
    value_labels : bool
        Whether labelled codes become factors, or stay numbers.

    Returns
    -------
    DataFrame

    Raises
    ------
    DataError
        If the file cannot be read, or has repeated names, ragged rows, or a row of units or totals.
    """
    options = Options(
        sheet, header, skip_rows, delimiter, encoding, decimal, missing, date_order, letter_case, value_labels
    )
    table = file_table(path, options)
    columns, dialects, notes = {}, {}, dict(table.column_notes)
    for position, name in enumerate(table.names):
        column = table.fetch(position)
        if isinstance(column, Measured):
            notes[name], column = column.notes(name), column.values
        elif isinstance(column, Text):
            text, notes[name] = column, []
            if (column := _settled(text, notes[name])) is None:
                column, notes[name], dialects[name] = _undecided(text), [], astuple(text.dialect or Dialect())
        columns[name] = column
    frame = pd.DataFrame(columns)
    reading = {"notes": table.notes, "column_notes": {k: v for k, v in notes.items() if v}, "dialects": dialects}
    if any(reading.values()):
        frame.attrs[READING] = reading
    return frame


def _settled(text: Text, notes: list[str]) -> Any:
    """Return a column's values, or None if they must wait for a formula, which may not even use them."""
    if text.depends_on_role:
        return None
    try:
        return text.as_dates(notes) if text.contents.has_certain_dates else _plain(text.read("any", notes))
    except DataError:
        return None


def _undecided(text: Text) -> pd.Series:
    return _plain(text.cells.keep(np.flatnonzero(text.cells.levels != "")))


def _plain(column: Column) -> Any:
    if not isinstance(column, Factor):
        return column
    levels = pd.Series([*column.levels.tolist(), *[None] * bool((column.codes < 0).any())])
    return levels.take(column.codes).reset_index(drop=True)


def as_table(data: Any) -> Table:
    """View a frame, a dict of columns or the file at a path as a table."""
    if isinstance(data, Table):
        return replace(data, notes=list(data.notes), dates=[])
    return file_table(data, Options()) if isinstance(data, str | os.PathLike) else frame_table(data)


def file_table(path: str | os.PathLike, options: Options) -> Table:
    """Read a file as a table whose columns wait for their roles."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise DataError(f"The file must be given by its path, such as 'birds.csv', not by {path!r:.60}.")
    file = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises for ~$birds.xlsx)
    try:
        table = _read(read_bytes(file), file, options)
    except MemoryError:
        raise DataError(f"{file.name} does not fit in memory. Save only the columns that the model needs.") from None
    if options.skip_rows and table.rows.lines is not None:
        rows = ", ".join(map(label_text, sorted(options.skip_rows)[:20])) + ", ..." * (len(options.skip_rows) > 20)
        table.notes.append(f"These rows of the file were left out on request: {rows}.")
    return table


def _read(raw: bytes, path: Path, options: Options) -> Table:
    kind = next((kind for kind, starts in _SIGNATURES.items() if raw.startswith(starts)), None)
    kind = kind or ("R" if path.suffix.lower() in _R_SUFFIXES else "text")
    if kind == "PDF":
        raise DataError(f"{path.name} is a PDF document. Copy its table into a spreadsheet, and give that file.")
    _refuse_idle_options(options, kind, path.name)
    if kind == "text":
        from mmreport.data.delimited import delimited_table

        return delimited_table(raw, options, path.name)
    if kind == "workbook":
        from mmreport.data.workbooks import workbook_table

        return workbook_table(raw, options, path.name)
    from mmreport.data.packages import read_package_file

    frame, notes = read_package_file(kind, raw, options, path.name)
    rows = Rows(len(frame), None, path.name, np.arange(1, len(frame) + 1))
    return replace(frame_table(frame), rows=rows, column_notes=notes)


def _refuse_idle_options(options: Options, kind: str, source: str) -> None:
    of_cells = ["header", "skip_rows", "decimal", "date_order", "letter_case"]
    idle = {"text": ["sheet"], "workbook": ["delimiter", "encoding"], "R": ["delimiter", *of_cells]}
    for name in idle.get(kind, ["sheet", "delimiter", *of_cells]):
        if getattr(options, name) not in (None, ()):
            raise DataError(f"The option {name} does not apply to {source}, which is in {kind} format. Leave it out.")
