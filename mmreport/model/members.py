"""Multiple membership: rows that belong to several levels of one factor, each with a weight."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Factor, as_factor, label_text, locate
from mmreport.data.table import Table, suggest
from mmreport.errors import DataError, ModelError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)


def read_cells(table: Table, name: str) -> Factor:
    """Read a column whose cells are labels, delimited text, lists or dicts of weights. A blank has no members."""
    if name not in table.names:
        raise ModelError(f"The table has no column {name!r}.{suggest(name, table.names)} Add it, or pass memberships=.")
    raw = table.typed(name)
    values = raw.to_list() if hasattr(raw, "to_list") and not isinstance(raw, pd.Categorical) else raw
    if any(isinstance(cell, _CONTAINERS) for cell in values):
        return cells_of(
            [
                cell.copy() if isinstance(cell, dict) else cell if isinstance(cell, str) else _listed(cell)
                for cell in values
            ]
        )
    column = table.column(name, "identifier")
    if not isinstance(column, Factor):
        codes, levels = pd.factorize(column)
        column = Factor(codes, levels)
    labels = np.array([*map(label_text, column.levels.tolist()), ""], object)
    return Factor(np.where(column.codes < 0, len(labels) - 1, column.codes), labels)


def cells_of(cells: Sequence[Any]) -> Factor:
    """A column with a cell of its own for each row."""
    return Factor(np.arange(len(cells)), np.fromiter(cells, object, len(cells)))


def _listed(cell: Any) -> tuple:
    labels = cell if isinstance(cell, _CONTAINERS) else [cell]
    return tuple(label for label in labels if not pd.isna(label))


@dataclass(frozen=True)
class Membership:
    """How the cells of a ``members()`` term become weights.

    Attributes
    ----------
    separator : str or None
        What splits text. By default a single column is split at commas, semicolons and bars, and several are not split.
    average : bool
        Whether each row's weights are divided by the sum of their sizes.
    """

    separator: str | None = None
    average: bool = False

    def weights(self, columns: Sequence[Factor], name: str) -> tuple["csr_array", NDArray]:
        """The weight of each member in each row, and the members' labels. A repeated member counts each time."""
        from scipy.sparse import coo_array

        marks = re.escape(self.separator) if self.separator else "[,;|]" if len(columns) == 1 else "(?!)"
        columns = [as_factor(column) for column in columns]
        pattern = re.compile(marks)
        parsed = [[_entries(cell, pattern) for cell in column.levels] for column in columns]
        codes, labels = pd.factorize(
            np.array([label for cells in parsed for cell in cells for label, _ in cell], object)
        )
        members = Factor(codes, labels).sorted()
        total, at = None, 0
        for column, cells in zip(columns, parsed, strict=True):
            owners = np.arange(len(cells)).repeat([len(cell) for cell in cells])
            values = _numbers([weight for cell in cells for _, weight in cell], name)
            by_cell = coo_array((values, (owners, members.codes[at : at + len(owners)])), (len(cells), len(labels)))
            total, at = by_cell.tocsr()[column.codes] + (0 if total is None else total), at + len(owners)
        assert total is not None
        total.eliminate_zeros()
        if self.average:
            total.data /= abs(total).sum(axis=1).repeat(np.diff(total.indptr))
        used = np.flatnonzero(np.bincount(total.indices, minlength=len(labels)))
        return total[:, used], members.levels[used]

    def locate(self, columns: Sequence[Factor], name: str, levels: NDArray) -> tuple["csr_array", NDArray]:
        """New rows' weights for the given members, and the sum of the squared weights of their other members."""
        from scipy.sparse import coo_array

        weights, labels = self.weights(columns, name)
        places = locate(labels, levels)
        known = np.flatnonzero(places >= 0)
        moved = coo_array((np.ones(len(known)), (known, places[known])), (len(labels), len(levels)))
        return (weights @ moved).tocsr(), weights.power(2) @ (places < 0)


def _entries(cell: Any, marks: re.Pattern) -> list[tuple[str, Any]]:
    if isinstance(cell, dict):
        return [(label_text(label), weight) for label, weight in cell.items()]
    labels = map(str.strip, marks.split(cell)) if isinstance(cell, str) else map(label_text, cell)
    return [(label, 1.0) for label in labels if label]


def _numbers(weights: list[Any], name: str) -> NDArray[np.float64]:
    numbers = np.array(weights)
    if numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
        raise DataError(f"A weight in {name} is not a finite number. Give numbers, with 0 for a row's non-members.")
    return numbers.astype(np.float64)
