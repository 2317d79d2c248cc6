"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
from dataclasses import replace
from typing import Any

from mmreport.data.decoding import check_size
from mmreport.data.grid import Body, file_dialect, grid_table
from mmreport.data.layout import Row, find_header, is_filled, is_value, refuse_units_row
from mmreport.data.options import Options, option
from mmreport.data.table import Table, suggest
from mmreport.errors import DataError

_OPEN_DOCUMENT = "content.xml"  # the library cannot list the merged cells of these


def workbook_table(raw: bytes, options: Options, source: str) -> Table:
    """Read the chosen sheet, or else the first that holds a table."""
    import python_calamine as calamine

    try:
        packed = zipfile.ZipFile(io.BytesIO(raw)).infolist() if raw.startswith(b"PK") else []
        parts = {part.filename: part.file_size for part in packed}
        check_size(sum(parts.values()), source)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        candidates = visible or names if options.sheet is None else [choose(names, options.sheet, "sheet", source)]
        name, rows, notes = _first_table(book, candidates, options, merges=_OPEN_DOCUMENT not in parts)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{source} cannot be read as a workbook ({error}). If it is a zip archive, unpack it. If it is damaged or "
            "has a password, open it and save it again without one."
        ) from None
    header = find_header(rows, options, source if len(names) == 1 else f"Sheet {name!r} of {source}")
    below = rows[header.position + 1 :]
    refuse_units_row(below, header.cells, source)
    body = Body.of(below, len(header.cells))
    if len(names) > 1:
        notes.insert(0, f"The sheet {name!r} was read, of {len(names)} in the workbook.")
    table = grid_table(header, body, file_dialect(body, options), source, notes)
    if others := [other for other in names if other != name]:
        hint = f"That is sheet {name!r}; the others are {', '.join(others)}. Choose with {option('sheet', others[0])}."
        return replace(table, hint=f"{hint} {table.hint}".strip())
    return table


def choose(names: list[str], choice: str | int, kind: str, source: str) -> str:
    """Return the sheet or data frame that has a name, or else a position counted from 1."""
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    if name := (by_position if isinstance(choice, int) else by_position | {n: n for n in names}).get(str(choice)):
        return name
    raise DataError(
        f"{source} has no {kind} {choice!r}.{suggest(str(choice), names)} Give one of {', '.join(names)}, "
        "or a position counted from 1."
    )


def _first_table(book: Any, names: list[str], options: Options, merges: bool) -> tuple[str, list[Row], list[str]]:
    """Pass over sheets of notes, which have no two rows with a number beside another cell."""
    others = []
    for name in names:
        rows, notes = _rows(book.get_sheet_by_name(name, load_merged_cells=merges), options)
        filled = ([cell for cell in cells if cell != ""] for _, cells in rows[:200])
        if sum(len(cells) > 1 and any(map(is_value, cells)) for cells in filled) > max(2, min(len(rows), 200) / 2):
            return name, rows, notes
        others.append((name, rows, notes))
    return max(others, key=lambda sheet: len(sheet[1]), default=("", [], []))


def _rows(sheet: Any, options: Options) -> tuple[list[Row], list[str]]:
    grid = sheet.to_python(skip_empty_area=False)
    # A label merged down several rows belongs to each of them, though only the first stores it.
    merged = [(a, b) for a, b in sheet.merged_cell_ranges or () if a[0] < b[0] and a[1] == b[1] and a[0] < len(grid)]
    for (top, column), (bottom, _) in merged:
        for cells in grid[top + 1 : bottom + 1]:
            cells[column : column + 1] = grid[top][column : column + 1]
    skipped = set(options.skip_rows)
    rows = [
        (number, [cell if type(cell) in (str, float) else _as_cell(cell) for cell in cells])
        for number, cells in enumerate(grid, 1)
        if number not in skipped and is_filled(cells)
    ]
    return rows, ["A cell that is merged down several rows was read as the value of each."] * bool(merged)


def _as_cell(value: Any) -> str | float:
    """Write dates and truth values as a text file would, so that one reading serves both."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    return float(value) if type(value) is int else str(value)
