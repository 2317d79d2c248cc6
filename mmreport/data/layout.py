"""Where the table is among the rows of a file: its header, and the rows that are not observations."""

import re
from collections import Counter
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from mmreport.data.cells import MISSING_NUMBERS, tidy
from mmreport.data.dates import looks_like_date
from mmreport.data.factor import label_text
from mmreport.data.options import Options, option
from mmreport.errors import DataError

Row = tuple[int, list]  # the number that a spreadsheet shows, and the cells

_HEAD = 200
_VALUE = re.compile(r"[-+−(<>]?[.,]?\d[\d.,'’\s:eE+-]*[%)]?|[-+]?[Ii]nf")


@dataclass(frozen=True)
class Header:
    """The row that names the columns, and its place among the rows that hold anything."""

    position: int
    number: int
    cells: list[str]
    notes: list[str]


def is_filled(cells: list) -> bool:
    """Whether a row holds anything."""
    return any(tidy(cell) != "" for cell in cells)


def is_value(cell: Any) -> bool:
    """Whether a cell looks like a number or a date."""
    return not isinstance(cell, str) or bool(_VALUE.fullmatch(cell)) or looks_like_date(cell)


def _is_word(cell: Any) -> bool:
    return not is_value(cell) and cell.casefold() not in MISSING_NUMBERS


def find_header(rows: list[Row], options: Options, source: str) -> Header:
    """Find the column names among the first rows that hold anything."""
    if not rows:
        raise no_data(source)
    position = _given_header(rows, options.header, source) if options.header else _likely_header(_tidied(rows))
    number, cells = rows[position]
    if position + 1 == len(rows):
        raise no_data(source)
    names = [label_text(tidy(cell)) for cell in cells]
    if not options.header and all(is_value(name) for name in names if name):
        raise DataError(
            f"{source} has no column names: row {number} holds only numbers. Add a row of names above it, or if those "
            f"are the names say so with {option('header', number)}."
        )
    notes = [f"The column names were taken from row {number}, and the rows above it were left out."] if position else []
    return Header(position, number, names, notes)


def no_data(source: str) -> DataError:
    """Return the refusal of a file without observations."""
    return DataError(f"{source} is empty: it has no rows of data. It needs a row of column names, then the data.")


def _given_header(rows: list[Row], number: int, source: str) -> int:
    for position, (each, _) in enumerate(rows):
        if each == number:
            return position
    raise DataError(f"Row {number} of {source} is empty or skipped. Give as the header the row that names the columns.")


def _tidied(rows: list[Row]) -> list[tuple[int, dict[int, Any]]]:
    """Return the filled cells of the first rows, by column."""
    return [(n, {at: cell for at, cell in enumerate(map(tidy, cells)) if cell != ""}) for n, cells in rows[:_HEAD]]


def _numeric_columns(rows: list[dict[int, Any]]) -> set[int]:
    values = Counter(at for cells in rows for at, cell in cells.items() if is_value(cell))
    words = Counter(at for cells in rows for at, cell in cells.items() if _is_word(cell))
    return {at for at in values if values[at] > words[at]}


def _likely_header(head: list[tuple[int, dict[int, Any]]]) -> int:
    """Choose, of the rows above the first observations, the one with the most different words."""
    rows = [cells for _, cells in head]
    later = rows[len(rows) // 2 :]
    numeric, usual = _numeric_columns(later), median_high(map(len, later))

    def is_observation(cells: dict[int, Any]) -> bool:
        return len(cells) >= usual and 2 * sum(_is_word(cells.get(at, "")) for at in numeric) <= len(numeric)

    observed = [*map(is_observation, rows), True]
    start = next((at for at in range(len(rows)) if observed[at] and observed[at + 1]), len(rows))
    wide = [at for at in range(min(start + (not numeric), len(rows))) if 2 * len(rows[at]) > usual]
    if not wide or (len(rows[wide[0]]) < usual - 1 and start < len(rows) and not numeric):
        return min(start, len(rows) - 1)

    def merit(at: int) -> tuple[int, int]:
        # Of equals the first wins, since units follow names, unless an empty row sets it apart as a title.
        names = {cell for cell in rows[at].values() if not observed[at] or _is_word(cell) or at == wide[0]}
        words = len(names) if at == wide[0] else sum(map(_is_word, names))
        return words, head[at][0] - at if numeric and all(_is_word(rows[at].get(n, "")) for n in numeric) else 0

    return max(wide, key=merit)


def refuse_units_row(body: list[Row], names: list[str], source: str) -> None:
    """Refuse a first row that has words and no numbers where the others have numbers."""
    (number, first), *others = _tidied(body)
    numeric = _numeric_columns([cells for _, cells in others])
    words = sorted(at for at in numeric if _is_word(first.get(at, "")) and at < len(names))
    if words and not any(is_value(first.get(at, "")) for at in numeric) and 3 * len(words) >= len(numeric):
        raise DataError(
            f"Row {number} of {source} has {first[words[0]]!r} in column {names[words[0]]!r}, and no numbers where the "
            f"rows below have them, so it seems to give units or descriptions. Delete it, or leave it out with "
            f"{option('skip_rows', number)}."
        )
