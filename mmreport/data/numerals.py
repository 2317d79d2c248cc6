"""Numbers as each locale writes them."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import label_numbers

_OTHER = {".": ",", ",": "."}
_GAPS = " '’\u00a0\u2009\u202f"
_PLAIN = {
    mark: str.maketrans({"−": "-", mark: ".", other: None} | dict.fromkeys(_GAPS)) for mark, other in _OTHER.items()
}
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}([{other}{_GAPS}])[0-9]{{3}}(?:\1[0-9]{{3}})*)(?:[{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?"
    )
    for mark, other in _OTHER.items()
}
_TWO_WAYS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True, eq=False)
class Numerals:
    """The distinct cells of a column, read with one decimal mark.

    Attributes
    ----------
    values : ndarray
        NaN where a cell is no number.
    mark : str
        The decimal mark.
    proven : bool
        Whether some cell is a number with this mark only.
    grouped : bool
        Whether some cell has a thousands mark.
    doubtful : int or None
        The first cell, such as ``1,234``, that the rest of the column leaves open to two readings.
    """

    values: NDArray[np.float64]
    mark: str = "."
    proven: bool = False
    grouped: bool = False
    doubtful: int | None = None


def read_with(cells: NDArray, mark: str) -> Numerals:
    """Read cells with a given decimal mark. A workbook's numeric cells are numbers already."""
    values, grouped = label_numbers(cells), False
    for position, cell in enumerate(cells.tolist()):
        if isinstance(cell, str) and (values[position] != values[position] or _OTHER[mark] in cell):
            match = _NUMBER[mark].fullmatch(cell)
            values[position] = float(cell.translate(_PLAIN[mark])) if match else np.nan
            grouped = grouped or bool(match and match[1])
    return Numerals(values, mark, False, grouped)


def read_numerals(cells: NDArray) -> Numerals:
    """Read cells with the decimal mark that makes numbers of most of them."""
    texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
    point = read_with(cells, ".")
    if "," not in "".join(texts) and any("." in text and _proves(text, ".") for text in texts):
        return Numerals(point.values, ".", True, point.grouped)
    if not re.search("[.,]", "".join(texts)):
        return point
    comma = read_with(cells, ",")
    lead = int(np.isnan(comma.values).sum() - np.isnan(point.values).sum())
    best = point if lead >= 0 else comma
    two_ways = [at for at, cell in enumerate(cells.tolist()) if isinstance(cell, str) and _TWO_WAYS.fullmatch(cell)]
    if lead:
        two_ways = (
            [] if _groups_for_certain(texts, best.mark) else [at for at in two_ways if best.mark not in cells[at]]
        )
    return Numerals(best.values, best.mark, bool(lead), best.grouped, two_ways[0] if two_ways else None)


def _proves(text: str, mark: str) -> bool:
    return bool(_NUMBER[mark].fullmatch(text) and not _NUMBER[_OTHER[mark]].fullmatch(text))


def _groups_for_certain(texts: list[str], mark: str) -> bool:
    """A lone 1,234 among 1.5 and 2.25 may be a slip of the finger, but not beside 2,345.5 or 1,000,000."""
    return any(_OTHER[mark] in text and _proves(text, mark) for text in texts)


def reads_as_thousands(cells: NDArray) -> bool:
    """Whether cells such as 950 and 1.200 occur together, as no way of rounding decimals would write them."""
    texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
    return any(text.isdigit() for text in texts) and any(_TWO_WAYS.fullmatch(t) and t[-1] == "0" for t in texts)
