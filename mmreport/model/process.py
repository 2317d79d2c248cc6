"""Gaussian-process terms: the positions that their levels stand for, and each row's weights on them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mmreport.errors import DataError, ModelError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

KERNELS = ("squared_exponential", "exponential", "matern32", "matern52")
MOST_POSITIONS = 4000  # about fifteen square matrices of this order are held, 2 GB in all
MOST_BASIS_FUNCTIONS = 2000
_MOST_BASIS_VALUES = 2 * 10**8


@dataclass(frozen=True)
class Settings:
    """The options of ``gp()``.

    Attributes
    ----------
    k : int or None
        Basis functions along each input, for the Hilbert-space approximation; None for the exact process.
    c : float
        How far the basis reaches from the centre, in units of the largest distance between two positions.
    iso : bool
        Whether the inputs share one length scale.
    """

    k: int | None = None
    kernel: str = "squared_exponential"
    iso: bool = True
    c: float = 1.25

    def problem(self) -> str | None:
        """What is wrong with the options, if anything."""
        if self.k is not None and (type(self.k) is not int or self.k < 2):
            return "k must be a whole number of at least 2."
        if self.kernel not in KERNELS:
            return f"kernel must be one of {', '.join(map(repr, KERNELS))}."
        if type(self.iso) is not bool:
            return "iso must be TRUE or FALSE."
        return (
            None if type(self.c) in (int, float) and 0.5 < self.c < 100 else "c must be a number between 0.5 and 100."
        )


@dataclass(frozen=True, eq=False)
class Process:
    """A Gaussian process over some rows.

    Attributes
    ----------
    inputs : tuple of str
    centre, reach
        A position is measured from `centre`, in units of `reach`, the largest distance between two fitted positions.
    positions : ndarray
        The rows' distinct positions in those units, one to a row.
    places : ndarray
        Each row's place among them, or -1 for a row that belongs to another level of ``by``.
    """

    name: str
    inputs: tuple[str, ...]
    settings: Settings
    centre: NDArray[np.float64]
    reach: float
    positions: NDArray[np.float64]
    places: NDArray[np.intp]

    @classmethod
    def learn(cls, name: str, inputs: tuple[str, ...], settings: Settings, x: NDArray, mine: NDArray) -> "Process":
        """Make the process over the rows marked `mine`, whose inputs are the columns of `x`."""
        distinct, places = _distinct(x, mine)
        if len(distinct) < 3:
            raise DataError(f"{name} has {len(distinct)} distinct positions and needs at least 3. Use a fixed effect.")
        if settings.k is None and len(distinct) > MOST_POSITIONS:
            raise ModelError(
                f"{name} has {len(distinct):,} distinct positions, for which an exact process needs "
                f"{120 * len(distinct) ** 2 / 2**30:,.0f} GB; the limit is {MOST_POSITIONS:,}. Approximate it with k=, "
                f"as in gp({', '.join(inputs)}, k={(40, 20, 10)[min(len(inputs), 3) - 1]})."
            )
        centre, reach = distinct.mean(axis=0), _largest_distance(distinct)
        return cls(name, inputs, settings, centre, reach, (distinct - centre) / reach, places)

    def over(self, x: NDArray, mine: NDArray) -> "Process":
        """The same process over new rows."""
        distinct, places = _distinct(x, mine)
        return replace(self, positions=(distinct - self.centre) / self.reach, places=places)

    @property
    def points(self) -> NDArray[np.float64]:
        """What each level stands for: a position, or the frequencies of a basis function."""
        if self.settings.k is None:
            return self.positions
        return (
            np.array(list(product(range(1, self.settings.k + 1), repeat=len(self.inputs))))
            * np.pi
            / (2 * self.settings.c)
        )

    def labels(self) -> NDArray:
        """Each level's position in the data's units, or its basis function's number."""
        if self.settings.k is not None:
            return np.arange(1, self.settings.k ** len(self.inputs) + 1)
        rows = (self.positions * self.reach + self.centre).round(12 - int(np.ceil(np.log10(self.reach))))
        return (
            rows[:, 0]
            if len(self.inputs) == 1
            else np.array([", ".join(f"{x:.10g}" for x in row) for row in rows], object)
        )

    def weights(self) -> "csr_array":
        """Each row's weight on each level."""
        from scipy.sparse import csr_array

        mine = self.places >= 0
        if self.settings.k is None:
            values: Any = np.ones((mine.sum(), 1))
            columns, size = self.places[mine], len(self.positions)
        else:
            values = self._basis(self.settings.k, self.settings.c)[self.places[mine]]
            columns, size = np.tile(np.arange(values.shape[1], dtype=np.int32), len(values)), values.shape[1]
        return csr_array((values.ravel(), columns, np.append(0, mine.cumsum()) * values.shape[1]), (len(mine), size))

    def _basis(self, k: int, half: float) -> NDArray[np.float64]:
        size = k ** len(self.inputs)
        if size > MOST_BASIS_FUNCTIONS or size * len(self.places) > _MOST_BASIS_VALUES:
            most = int(min(MOST_BASIS_FUNCTIONS, _MOST_BASIS_VALUES / len(self.places)) ** (1 / len(self.inputs)))
            raise ModelError(
                f"{self.name} has {size:,} basis functions, too many for these rows. Use k={most} or less."
            )
        if np.abs(self.positions).max(initial=0) >= half:
            raise DataError(
                f"A position lies beyond the basis of {self.name}, which ends {half * self.reach:.4g} from the "
                f"data's centre. Fit with c={np.ceil(np.abs(self.positions).max() * 5) / 4:g} or more, or no k."
            )
        basis = np.ones((len(self.positions), 1))
        for x in self.positions.T:
            waves = np.sin(np.outer(x + half, np.arange(1, k + 1) * np.pi / (2 * half))) / np.sqrt(half)
            basis = (basis[:, :, None] * waves[:, None, :]).reshape(len(x), basis.shape[1] * k)
        return basis


def _distinct(x: NDArray, mine: NDArray) -> tuple[NDArray, NDArray[np.intp]]:
    distinct, inverse = np.unique(x[mine], return_inverse=True, axis=0 if x.shape[1] > 1 else None)
    places = np.full(len(x), -1)
    places[mine] = inverse.ravel()
    return distinct.reshape(-1, x.shape[1]), places


def _largest_distance(points: NDArray) -> float:
    """Only a point far from the centre can end the longest pair, so few are compared with all the others."""
    radii = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    order, longest = np.argsort(-radii), 0.0
    for i in order:
        if 2 * radii[i] <= longest * (1 + 1e-12):
            break
        partners = points[order[: np.searchsorted(-radii[order], radii[i] - longest, "right")]]
        longest = max(longest, float(np.linalg.norm(partners - points[i], axis=1).max()))
    return longest
