"""Rows that sum up other rows, and would pass for one more group."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mmreport.data.cells import tidy
from mmreport.data.layout import is_value
from mmreport.data.options import option
from mmreport.data.table import Measured, Table
from mmreport.errors import DataError

_LAST_ROWS = 5
_MOST_TYPED_ROWS = 20_000  # longer tables are written by programs, so only their end is searched
_TOTAL = re.compile(r"(?:.*\s)?(?:(?:sub-?)?total[es]?|totaal|gesamt|gesamtergebnis|summe)(?:\s.*|:)?", re.I)
_STATISTIC = re.compile(r"(?:sum|mean|average|mittelwert|moyenne):?", re.I)
_OVERALL = re.compile(r"(?:overall|avg\.?|means|averages|(?:overall|grand|column) (?:mean|average)s?):?", re.I)
_COINCIDENCE = 1e-6


def refuse_totals(columns: list[NDArray], table: Table) -> None:
    """Refuse a total or a mean at the end of a table, or a subtotal within it."""
    texts = {at: column for at, column in enumerate(columns) if column.dtype == object}
    if found := _subtotal(texts, table.rows.count) or _final_total(texts, table):
        row, at = found
        assert table.rows.lines is not None
        raise DataError(
            f"In column {table.names[at]!r}, {table.rows.describe(row)} is marked {tidy(texts[at][row])!r} and seems "
            "to sum up other rows. Delete it, or leave it out with "
            f"{option('skip_rows', int(table.rows.lines[row]))}. If it is an observation, change that label."
        )


def _label(texts: dict[int, NDArray], row: int) -> tuple[int, str]:
    """Return the first word of a row, with its column."""
    cells = ((at, tidy(column[row])) for at, column in texts.items())
    return next(((at, cell) for at, cell in cells if cell != "" and not is_value(cell)), (0, ""))


def _final_total(texts: dict[int, NDArray], table: Table) -> tuple[int, int] | None:
    last = table.rows.count - 1
    for row in range(max(last - _LAST_ROWS, 0) + 1, last + 1):
        at, label = _label(texts, row)
        marked = _TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)
        if not label or not (marked or row == last) or np.count_nonzero(texts[at] == texts[at][row]) > 1:
            continue
        is_remark = at > 0 and np.mean(texts[at] == "") > 0.5
        if marked and not is_remark:
            return row, at
        if row == last < _MOST_TYPED_ROWS and (_adds_up(table) or _averages(table, texts[at])):
            return row, at
    return None


def _subtotal(texts: dict[int, NDArray], count: int) -> tuple[int, int] | None:
    """Find rows marked as totals that alone leave some column empty."""
    for column in texts.values() if count < _MOST_TYPED_ROWS else ():
        empty = np.flatnonzero(column == "").tolist()
        if 0 < 2 * len(empty) < count and all(_TOTAL.fullmatch(_label(texts, row)[1]) for row in empty):
            at = _label(texts, empty[0])[0]
            if np.isin(np.flatnonzero(texts[at] == texts[at][empty[0]]), empty).all():
                return empty[0], at
    return None


def _last_numbers(table: Table) -> Iterator[tuple[float, NDArray]]:
    """Yield each number of the last row, with the numbers above it if there are enough to compare."""
    for column in map(table.fetch, range(len(table.names))):
        values = column.values if isinstance(column, Measured) else column.cells.spread(column.contents.numbers, np.nan)
        others = values[:-1][np.isfinite(values[:-1])]
        if np.isfinite(values[-1]) and np.count_nonzero(others) > _LAST_ROWS:
            yield float(values[-1]), others


def _adds_up(table: Table) -> bool:
    """Whether the last row's numbers are the sums of their columns, which marks a total in any language."""
    with np.errstate(all="ignore"):
        sums = [abs(last - others.sum()) < 1e-4 * abs(last) for last, others in _last_numbers(table)]
    return 2 * sum(sums) > len(sums)


def _averages(table: Table, labels: NDArray) -> bool:
    """Whether the last row's numbers are all the means of their columns, and it cannot be an observation."""
    with np.errstate(all="ignore"):
        columns = [(last, others) for last, others in _last_numbers(table) if np.ptp(others)]
        if not columns or not all(abs(last - others.mean()) <= _rounding(last) for last, others in columns):
            return False
        if _OVERALL.fullmatch(tidy(labels[-1])):
            return True
        # The centre point of a design is at the mean on purpose, and so is one value imputed for one individual.
        chances = [2 * _rounding(last) / others.std() for last, others in columns if not _is_centre(last, others)]
        in_groups = 2 * len(set(labels[:-1].tolist())) <= len(labels) - 1
        return bool(in_groups and len(chances) > 1 and np.prod(chances) < _COINCIDENCE)


def _rounding(value: float) -> float:
    """How far rounding to its last digit may have moved a number, with a margin for ties."""
    decimals = np.format_float_positional(value, precision=10, fractional=False, trim="-").partition(".")[2]
    return 0.501 * 10.0 ** -len(decimals)


def _is_centre(value: float, others: NDArray) -> bool:
    return bool(abs(value - (others.min() + others.max()) / 2) <= _rounding(value))
