"""What the text of single cells means, whatever the column is used for."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Factor

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV"]
# Among labels the case matters: Na is sodium, Nan a name and null a condition.
MISSING_LABELS = frozenset([".", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", *_SPREADSHEET_ERRORS])
MISSING_NUMBERS = frozenset(["", "na", "n.a.", "nat", "?", "missing", *map(str.casefold, MISSING_LABELS)])
MISSING_OR_ZERO = frozenset(["-", "--", "–", "—", "none"])
MISSING_CODES = (-999.0, -9999.0, -99999.0)
# A number with something around it, such as <0.5, 12%, (3.5) or 1,23.
DRESSED_NUMBER = re.compile(r"[-+−(]?[<>≤≥~$€£]?=? ?(?:\d+[.,'’\s])*\d+\s?[%€]?[-)]?")
QUANTITY = re.compile(r"[-+−]?\d+(?:[.,]\d+)? ?[^\W\d_]{0,3}[°/%²³\w]{0,3}(?<!\d)|\d\d?:\d\d(?::[\d.]+)?")


@dataclass(frozen=True, eq=False)
class Dialect:
    """How a file writes its values. The last four attributes are the user's options.

    Attributes
    ----------
    delimiter : str
        Empty for a workbook.
    marks : str
        The decimal marks that the file's columns are seen to use.
    na : str
        What NA among labels is, if the file's quoting shows it: "missing" or "label".
    """

    delimiter: str = ","
    marks: str = ""
    na: str = ""
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    date_order: str | None = None
    letter_case: str | None = None


def tidy(cell: Any) -> Any:
    """Remove the spaces around a text, and compose its accents so that texts which look equal are equal."""
    if not isinstance(cell, str):
        return cell
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell.strip().strip("\u200b\ufeff").strip())


def distinct_cells(cells: NDArray) -> Factor:
    """Return a file's column as codes for its distinct tidied cells."""
    factor = Factor(*pd.factorize(cells))
    return relabel(factor, [tidy(cell) for cell in factor.levels.tolist()])


def relabel(factor: Factor, labels: list) -> Factor:
    """Give the levels new labels, merging those that become equal."""
    if labels == factor.levels.tolist():
        return factor
    merged, levels = pd.factorize(np.array(labels, object))
    return Factor(factor.spread(merged, -1), levels)


def case_twins(labels: NDArray) -> tuple[int, int] | None:
    """Find the positions of two labels that differ only in letter case."""
    with suppress(TypeError):
        if len(set(map(str.lower, labels.tolist()))) == len(labels):  # the usual answer, with no loop in Python
            return None
    seen: dict[str, int] = {}
    for position, label in enumerate(labels.tolist()):
        if isinstance(label, str) and seen.setdefault(label.lower(), position) != position:
            return seen[label.lower()], position
    return None
