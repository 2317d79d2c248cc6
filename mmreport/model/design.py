"""The numbers that a formula makes of a table's rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmreport.model.groups import Grouping


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """One bar term of a formula, such as ``(1 + x | g)``.

    Attributes
    ----------
    group : str
        The grouping factor's name; ``b:a`` for the inner factor of ``a/b``.
    columns : tuple of str
        The names of the effects that vary, such as ``("Intercept", "x")``.
    independent : bool
        Whether the effects are uncorrelated, as under ``||``.
    grouping : Grouping
        The levels that occur in the fitted rows.
    codes : ndarray of int32, shape (rows,)
        Each row's position in `levels`; -1 for a level that the fit has not seen.
    values : ndarray, shape (columns, rows)
        The columns, C-contiguous. They may share memory with the fixed columns.
    """

    group: str
    columns: tuple[str, ...]
    independent: bool
    grouping: Grouping
    codes: NDArray[np.int32]
    values: NDArray[np.float64]

    @property
    def levels(self) -> NDArray:
        """The label of each level. For a crossing such as ``a:b`` they are written on first use."""
        return self.grouping.labels

    @property
    def n_levels(self) -> int:
        """The number of levels, without writing their labels."""
        return len(self.grouping)


@dataclass(frozen=True, eq=False)
class Design:
    """Everything on the right of ``~``, for the fitted rows or for new ones.

    Attributes
    ----------
    columns : tuple of str
        The names of the fixed-effect columns, redundant ones included.
    x : ndarray, shape (columns, rows)
        The fixed-effect columns, C-contiguous.
    offset : ndarray, shape (rows,)
        The sum of the formula's offsets.
    random : tuple of RandomTerm
        In the order of the formula.
    """

    columns: tuple[str, ...]
    x: NDArray[np.float64]
    offset: NDArray[np.float64]
    random: tuple[RandomTerm, ...]
