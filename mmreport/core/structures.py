"""Covariance structures: how a term's parameters θ give the factor Λ of its covariance Σ = ΛΛᵀ."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import kernel
from mmreport.core.views import Batch, Matrix, Vector
from mmreport.core.whiten import Basis, standardise, whiten

SINGULAR = 1e-4  # a whitened standard deviation below this counts as zero


class Structure(ABC):
    """One parameterisation of a term's covariance, in whitened units.

    The core gives each term G, the gradient of the deviance in Σ. All that depends on θ is here.

    Attributes
    ----------
    width : int
        The size of Σ.
    size : int
        The length of θ.
    """

    width: int
    size: int

    @staticmethod
    @abstractmethod
    def whiten(out: Matrix, columns: Matrix) -> Basis:
        """Recode the term's columns, as far as this leaves the set of possible covariances unchanged."""

    @staticmethod
    @abstractmethod
    def count(width: int) -> int:
        """The length of θ for a term of the given width."""

    @classmethod
    @abstractmethod
    def around(cls, lambda_: Matrix) -> tuple["Structure", Vector]:
        """A parameterisation that is well conditioned near the given Λ, and the θ that gives its Σ."""

    @abstractmethod
    def expand(self, theta: Vector, lambda_: Matrix, slopes: Batch) -> None:
        """Write Λ, and ∂Σ/∂θ for each parameter."""

    @abstractmethod
    def pull_back(self, theta: Vector, g: Matrix, at: int, gradient: Vector, curvature: Matrix, scale: Vector) -> None:
        """From position `at`, write the gradient in θ and each parameter's typical size, and add ⟨G, ∂²Σ/∂θ²⟩."""

    @abstractmethod
    def additions(self, g: Matrix) -> Matrix:
        """Unit vectors v, one to a row, for which Σ + vvᵀ is allowed, among them the one with the least vᵀGv."""

    @staticmethod
    @abstractmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """Orthonormal directions, one to a row, in which the term has no variance."""


class _FreeEntries(Structure):
    """Λ = RL, where θ holds some entries of L and R is a fixed rotation. None is bounded."""

    def __init__(self, entries: NDArray[np.intp], rotation: Matrix) -> None:
        self.entries, self.rotation = entries, rotation
        self.size, self.width = len(entries), len(rotation)

    def expand(self, theta: Vector, lambda_: Matrix, slopes: Batch) -> None:
        _expand(theta, self.entries, self.rotation, lambda_, slopes)

    def pull_back(self, theta: Vector, g: Matrix, at: int, gradient: Vector, curvature: Matrix, scale: Vector) -> None:
        _pull_back(theta, self.entries, self.rotation, g, at, gradient, curvature, scale)


class Unstructured(_FreeEntries):
    """Any covariance. L is lower triangular, on principal axes so that vanishing variances come last."""

    whiten = staticmethod(whiten)

    @staticmethod
    def count(width: int) -> int:
        """The entries of a triangle."""
        return width * (width + 1) // 2

    @classmethod
    def around(cls, lambda_: Matrix) -> tuple[Structure, Vector]:
        """Start from a diagonal L."""
        entries = _triangle(len(lambda_))
        axes, sds, _ = np.linalg.svd(lambda_)
        return cls(entries, axes), sds[entries[:, 0]] * (entries[:, 0] == entries[:, 1])

    def additions(self, g: Matrix) -> Matrix:
        """The eigenvectors of G."""
        return np.linalg.eigh(g)[1].T

    @staticmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """The principal axes with no variance."""
        axes, sds, _ = np.linalg.svd(lambda_)
        return axes.T[sds < below]


class Diagonal(_FreeEntries):
    """Independent effects, or a single one."""

    whiten = staticmethod(standardise)

    @staticmethod
    def count(width: int) -> int:
        """One for each effect."""
        return width

    @classmethod
    def around(cls, lambda_: Matrix) -> tuple[Structure, Vector]:
        """Keep the standard deviations."""
        return _diagonal(len(lambda_)), np.hypot.reduce(lambda_, axis=1, initial=0.0)

    def additions(self, g: Matrix) -> Matrix:
        """The effects themselves."""
        return self.rotation

    @staticmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """The effects with no variance."""
        return np.eye(len(lambda_))[np.abs(lambda_.diagonal()) < below]


@cache
def _triangle(width: int) -> NDArray[np.intp]:
    return np.array([(row, column) for column in range(width) for row in range(column, width)])


@cache
def _diagonal(width: int) -> Diagonal:
    return Diagonal(np.array([(i, i) for i in range(width)]), np.eye(width))


@kernel
def _expand(theta: Vector, entries: NDArray[np.intp], rotation: Matrix, lambda_: Matrix, slopes: Batch) -> None:
    k = len(rotation)
    for a in range(k):
        for b in range(k):
            lambda_[a, b] = 0.0
        for i in range(len(theta)):
            lambda_[a, entries[i, 1]] += rotation[a, entries[i, 0]] * theta[i]
    for i in range(len(theta)):
        row, column = entries[i, 0], entries[i, 1]
        for a in range(k):
            for b in range(k):
                slopes[i, a, b] = rotation[a, row] * lambda_[b, column] + lambda_[a, column] * rotation[b, row]


@kernel
def _pull_back(
    theta: Vector,
    entries: NDArray[np.intp],
    rotation: Matrix,
    g: Matrix,
    at: int,
    gradient: Vector,
    curvature: Matrix,
    scale: Vector,
) -> None:
    for i in range(len(theta)):
        gradient[at + i], length = 0.0, 0.0
        for j in range(len(theta)):
            if entries[i, 1] == entries[j, 1]:
                rotated = 0.0
                for a in range(len(g)):
                    for b in range(len(g)):
                        rotated += rotation[a, entries[i, 0]] * g[a, b] * rotation[b, entries[j, 0]]
                gradient[at + i] += 2 * rotated * theta[j]
                curvature[at + i, at + j] += 2 * rotated
                length += theta[j] ** 2
        scale[at + i] = np.sqrt(max(length, 1.0))
