"""Delimited text files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from mmreport.data.bulk import read_in_bulk
from mmreport.data.decoding import decode
from mmreport.data.grid import Body, file_dialect, grid_table
from mmreport.data.layout import Header, Row, find_header, refuse_units_row
from mmreport.data.options import DELIMITERS, Options, option
from mmreport.data.table import Table
from mmreport.errors import DataError

_HEAD_ROWS, _LARGE = 2000, 2**21  # the second in characters
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')


def delimited_table(raw: bytes, options: Options, source: str) -> Table:
    """Read the bytes of a delimited file as a table of text."""
    text, notes = decode(raw, options.encoding, source)
    declared = _SEP_LINE.match(text)
    text = text[declared.end() :] if declared else text  # a spreadsheet neither shows nor counts that line
    delimiter = options.delimiter or (declared[1] if declared else _likely_delimiter(text[:100_000]))
    if delimiter != ",":
        name = f"{DELIMITERS[delimiter]}s" if delimiter in DELIMITERS else repr(delimiter)
        notes.append(f"The columns were read as separated by {name}.")
    if delimiter != " " and '" ' in text:
        text = re.sub(rf'" +(?=[{re.escape(delimiter)}\n]|$)', '"', text)
    text, na = _settle_na(text, delimiter)
    rows, is_whole = _first_rows(text, delimiter, options, source)
    header = _with_row_names(find_header(rows, options, source), rows, delimiter, bool(na))
    body = _body(rows, header, delimiter, source)
    refuse_units_row(rows[header.position + 1 :], header.cells, source)
    dialect = file_dialect(body, options, delimiter, na)
    if not is_whole:
        bulk = read_in_bulk(text, header, body, dialect, options.skip_rows)
        body = bulk or _body(list(_rows(text, delimiter, options, source)), header, delimiter, source)
        dialect = replace(dialect, marks="".join(sorted({*dialect.marks, *file_dialect(body, options).marks})))
    return grid_table(header, body, dialect, source, notes)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)


def _likely_delimiter(text: str) -> str:
    """Choose the mark that splits most of the first rows into equally many cells."""

    def agreement(mark: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            for cells in islice(_split(re.sub(r'(?<=") +(?=[,;\t])| +(?=\n)', "", text), mark), 200):
                widths[len(cells)] += len(cells) > 1
        return max(widths.values(), default=0)

    scores = {mark: agreement(mark) for mark in DELIMITERS if mark in text}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores.get(best) else ","


def _settle_na(text: str, delimiter: str) -> tuple[str, str]:
    """Where text is quoted and numbers are not, as by R, a bare NA is missing and a quoted one is a label."""
    mark = re.escape(delimiter)
    header, *lines = text[:100_000].lstrip().split("\n", 20)[:20]
    bare = [_QUOTED.sub("", line).strip(delimiter + " ") for line in (header, *lines)]
    if '"NA"' in text and any(bare):
        return re.sub(rf'("[^"]*")|(?<![^{mark}\n])NA(?![^{mark}\n])', _emptied, text), "label"
    return text, "missing" if not bare[0] and any(bare) else ""


def _emptied(match: re.Match) -> str:
    return match[1] or '""'


def _rows(text: str, delimiter: str, options: Options, source: str) -> Iterator[Row]:
    """Yield the rows that hold anything, each with the number that a spreadsheet would show."""
    number, skipped = 0, set(options.skip_rows)
    try:
        for number, cells in enumerate(_split(text, delimiter), 1):
            joined = "".join(cells)
            # Two lone marks, as for "ditto", would quietly turn the rows between them into one cell.
            if "\n" in joined and any(c[:1] in (delimiter, "\n") and "\n" in c and delimiter in c for c in cells):
                raise _stray_quote(number, source)
            if joined.strip() and number not in skipped:
                yield number, cells
    except csv.Error:
        raise _stray_quote(number + 1, source) from None


def _stray_quote(number: int, source: str) -> DataError:
    return DataError(f"Row {number} of {source} has a stray quotation mark. Close or remove it.")


def _first_rows(text: str, delimiter: str, options: Options, source: str) -> tuple[list[Row], bool]:
    """Return enough rows to show the layout, and whether they are all the rows."""
    if len(text) > _LARGE and (head := re.match(rf"(?:.*\n){{1,{4 * _HEAD_ROWS}}}", text)):  # some may be empty
        with suppress(DataError):  # the cut may fall inside quotes; a real fault is met again below
            rows = list(islice(_rows(head[0], delimiter, options, source), _HEAD_ROWS + 1))
            if len(rows) > _HEAD_ROWS:
                return rows[:-1], False
    return list(_rows(text, delimiter, options, source)), True


def _with_row_names(header: Header, rows: list[Row], delimiter: str, quoted: bool) -> Header:
    """R's write.table gives its column of row names no cell in the header."""
    body = [cells for _, cells in rows[header.position + 1 :]]
    one_longer = all(len(cells) == len(header.cells) + 1 for cells in body) and any(cells[-1].strip() for cells in body)
    # Between bare commas, the extra cell is more likely to come from a decimal comma.
    if one_longer and (quoted or delimiter != ",") and len({cells[0] for cells in body}) == len(body) > 1:
        return replace(header, cells=["", *header.cells])
    return header


def _body(rows: list[Row], header: Header, delimiter: str, source: str) -> Body:
    """Gather the rows below the header. They may differ in length only by empty cells after the last name."""
    below, width = rows[header.position + 1 :], len(header.cells)
    named = max(at for at, name in enumerate(header.cells, 1) if name) if any(header.cells) else 0
    usual = Counter(len(cells) for _, cells in below).most_common(1)[0][0]
    for number, cells in below:
        # In one row alone, even an empty extra cell may mean that a value was split and the rest pushed along.
        surplus = len(cells) > max(width, usual) and delimiter != " "
        if len(cells) < named or surplus or (len(cells) > width and "".join(cells[width:]).strip()):
            raise _ragged(number, cells, header, delimiter, source)
    return Body.of(below, width)


def _ragged(number: int, cells: list[str], header: Header, delimiter: str, source: str) -> DataError:
    width = len(header.cells)
    if len(cells) < width:
        fault = f"it ends before column {header.cells[len(cells)]!r}. Add the missing cells"
    else:
        fault = f"it goes on after column {header.cells[-1]!r}. Put quotes around any cell that holds {delimiter!r}"
    return DataError(
        f"Row {number} of {source} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header in row "
        f"{header.number} has {width}: {fault}, or leave the row out with {option('skip_rows', number)}."
    )
