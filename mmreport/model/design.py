"""The numbers that a formula makes of a table's rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mmreport.model.groups import Grouping
from mmreport.model.members import Membership
from mmreport.model.process import Process

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """One bar term of a formula, such as ``(1 + x | g)``, or one Gaussian process.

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
        Each row's position in `levels`; -1 for a level that the fit has not seen. None unless `is_grouping`.
    values : ndarray, shape (columns, rows)
        The columns, C-contiguous. They may share memory with the fixed columns.
    members : sparse array or None
        Each row's weight on each level, for a ``members()`` or ``gp()`` term.
    membership, process
        What those weights were made from.
    strangers : ndarray or None
        For new rows, the sum of the squared weights of the members that the fit has not seen.
    """

    group: str
    columns: tuple[str, ...]
    independent: bool
    grouping: Grouping
    codes: Any
    values: NDArray[np.float64]
    members: "csr_array | None" = None
    membership: Membership | None = None
    process: Process | None = None
    strangers: NDArray[np.float64] | None = None

    @property
    def is_grouping(self) -> bool:
        """Whether each row belongs to exactly one level, which `codes` then gives."""
        return self.members is None

    @property
    def weights(self) -> "csr_array":
        """Each row's weight on each level, for any kind of term."""
        from scipy.sparse import csr_array

        if self.members is not None:
            return self.members
        seen = self.codes >= 0
        return csr_array(
            (np.ones(seen.sum()), self.codes[seen], np.append(0, seen.cumsum())), (len(seen), self.n_levels)
        )

    @property
    def unseen(self) -> NDArray[np.float64]:
        """For each row, the sum of its squared weights on levels that the fit has not seen."""
        if self.is_grouping:
            return (self.codes < 0) * 1.0
        return np.zeros(self.values.shape[1]) if self.strangers is None else self.strangers

    @property
    def sizes(self) -> NDArray[np.intp]:
        """The number of rows in each level."""
        return np.bincount(self.codes if self.members is None else self.members.indices, minlength=self.n_levels)

    def times(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each row's share of the effects, which have shape (columns, levels); none for an unseen level."""
        if self.members is not None:
            return np.einsum("kn,nk->n", self.values, self.members @ effects.T)
        return np.einsum("kn,kn->n", self.values, effects.take(self.codes, axis=1)) * (self.codes >= 0)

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
