"""From the cells of a text file or a worksheet to a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mmreport.data.cells import Dialect, distinct_cells, tidy
from mmreport.data.layout import Header, Row
from mmreport.data.numerals import read_numerals
from mmreport.data.options import Options, option
from mmreport.data.table import Measured, Rows, Table
from mmreport.data.text import Text
from mmreport.data.totals import refuse_totals
from mmreport.errors import DataError

_SAMPLE = 200


@dataclass(eq=False)
class Body:
    """The rows below the header.

    Attributes
    ----------
    numbers : ndarray
        Each row's number, as a spreadsheet shows it.
    columns : sequence of ndarray
        Each column's cells. In a large file some hold floats, and `cells_of` then reads their text again.
    """

    numbers: NDArray
    columns: Sequence[NDArray]
    cells_of: Callable[[int], NDArray] | None = None
    styles: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: list[Row], width: int) -> "Body":
        """Gather rows, cut or padded to a width."""
        cells = np.empty((len(rows), width), object)
        cells[:] = [row if len(row) == width else (row + [""] * width)[:width] for _, row in rows]
        return cls(np.array([number for number, _ in rows]), list(cells.T))


def file_dialect(body: Body, options: Options, delimiter: str = "", na: str = "") -> Dialect:
    """Return the dialect of a file, with the decimal marks that its columns prove."""
    marks = set()
    for column in body.columns:
        spread = column[:: len(column) // _SAMPLE + 1].tolist()
        cells = [cell.strip() for cell in spread if isinstance(cell, str) and cell.strip()]
        numerals = read_numerals(np.array(cells, object))
        if numerals.proven and np.isnan(numerals.values).mean() < 0.5:
            marks.add(numerals.mark)
    given = (options.decimal, options.missing, options.date_order, options.letter_case)
    return Dialect(delimiter, "".join(sorted(marks)), na, *given)


def grid_table(header: Header, body: Body, dialect: Dialect, source: str, notes: list[str]) -> Table:
    """Name the columns that hold anything, and read each when it is asked for."""
    rows = Rows(len(body.numbers), None, source, body.numbers)
    given = header.cells + [""] * (len(body.columns) - len(header.cells))
    kept = [at for at, column in enumerate(body.columns) if given[at] or any(tidy(cell) != "" for cell in column)]
    names = _names({at: given[at] for at in kept}, header.number, source)
    if not given[kept[0]]:
        notes = [*notes, f"The first column has no name, as with R's row names, and was called {names[0]!r}."]

    @cache
    def text(position: int) -> Text:
        column = body.columns[kept[position]]
        cells = body.cells_of(kept[position]) if body.cells_of and column.dtype != object else column
        return Text(names[position], distinct_cells(cells), dialect, rows.describe)

    def fetch(position: int) -> Text | Measured:
        column = body.columns[kept[position]]
        if column.dtype == object:
            return text(position)
        return Measured(column, body.styles[kept[position]], lambda: text(position))

    table = Table(names, fetch, rows, notes=[*notes, *header.notes])
    refuse_totals([body.columns[at] for at in kept], table)
    hint = (
        f"If the names are not in row {header.number}, give their row, as with {option('header', header.number + 1)}."
    )
    return replace(table, hint=hint if header.position else "")


def _names(given: dict[int, str], number: int, source: str) -> list[str]:
    places: dict[str, int] = {}
    for at, cell in given.items():
        name = " ".join(cell.split("\n")) or f"column_{at + 1}"
        if places.setdefault(name, at) != at:
            raise DataError(
                f"{source} has {list(given.values()).count(cell)} columns named {name!r}: columns {places[name] + 1} "
                f"and {at + 1} in row {number}. Give each its own name."
            )
    return list(places)
