"""Covariance structures: how a term's parameters θ give the factor Λ of its covariance Σ = ΛΛᵀ."""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from mmreport.core.jit import kernel
from mmreport.core.search import Point
from mmreport.core.views import Batch, Matrix, Vector
from mmreport.core.whiten import Basis, standardise, whiten

SINGULAR = 1e-4  # a whitened standard deviation below this counts as zero


class Slope(NamedTuple):
    """What an evaluation tells a term about its covariance."""

    g: Matrix  # G, the gradient of the deviance in Σ
    s: Matrix  # S summed over the levels. The expected Hessian in Σ is about S ⊗ S / levels.
    levels: int


class Structure(ABC):
    """One parameterisation of a term's covariance, in whitened units. All that depends on θ is here."""

    @staticmethod
    @abstractmethod
    def whiten(out: Matrix, x: Matrix) -> Basis:
        """Recode the term's columns, as far as this leaves the set of possible covariances unchanged."""

    @staticmethod
    @abstractmethod
    def count(width: int) -> int:
        """The length of θ for a term of the given width."""

    @staticmethod
    @abstractmethod
    def spanning(width: int) -> Matrix:
        """A vector v for each parameter, one to a row, such that the matrices vvᵀ span the changes in Σ."""

    @classmethod
    @abstractmethod
    def around(cls, lambda_: Matrix) -> tuple["Structure", Vector]:
        """A parameterisation that is well conditioned near the given Λ, and the θ that gives its Σ."""

    @abstractmethod
    def expand(self, theta: Vector, lambda_: Matrix, derivatives: Batch) -> None:
        """Write Λ, and ∂Σ/∂θ for each parameter."""

    @abstractmethod
    def pull_back(self, slope: Slope, point: Point, at: int) -> None:
        """From position `at` in a point, write the gradient and scale of θ, and add ⟨G, ∂²Σ/∂θ²⟩ to the curvature."""

    @staticmethod
    @abstractmethod
    def score(lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
        """Take a share of a Fisher-scoring step in Σ, staying among the allowed covariances.

        `floor` is the least variance to leave in any direction, relative to that of a level's own estimate.

        Returns the new Λ and the predicted fall in deviance. The fall is zero only at an optimum: where G vanishes on
        the variances that are present, and no added variance would help.
        """

    @staticmethod
    @abstractmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """Orthonormal directions, one to a row, in which the term has no variance."""


class _FreeEntries(Structure):
    """Λ = RL, where θ holds some entries of L and R is a fixed rotation. None is bounded."""

    def __init__(self, entries: NDArray[np.intp], rotation: Matrix) -> None:
        self.entries, self.rotation = entries, rotation

    def expand(self, theta: Vector, lambda_: Matrix, derivatives: Batch) -> None:
        _expand(theta, self.entries, self.rotation, lambda_, derivatives)

    def pull_back(self, slope: Slope, point: Point, at: int) -> None:
        _pull_back(self.entries, self.rotation, *slope, at, point.x, point.gradient, point.curvature, point.scale)


class Unstructured(_FreeEntries):
    """Any covariance. L is lower triangular, on principal axes so that vanishing variances come last."""

    whiten = staticmethod(whiten)

    @staticmethod
    def count(width: int) -> int:
        """The entries of a triangle."""
        return width * (width + 1) // 2

    @staticmethod
    def spanning(width: int) -> Matrix:
        """Each effect, and each sum of two."""
        return np.eye(width)[_triangle(width)[0]].max(axis=1)

    @classmethod
    def around(cls, lambda_: Matrix) -> tuple[Structure, Vector]:
        """Start from a diagonal L."""
        entries, from_diagonal = _triangle(len(lambda_))
        axes, sds, *_ = lapack.dgesvd(lambda_)
        return cls(entries, np.ascontiguousarray(axes)), sds @ from_diagonal

    @staticmethod
    def score(lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
        """Where S is the identity, step down the gradient and clip the negative eigenvalues."""
        precisions, axes, _ = lapack.dsyev(slope.s / slope.levels)
        scales = np.sqrt(np.maximum(precisions, 1e-14 * precisions[-1] + 1e-100))
        back, root = axes / scales, lambda_.T @ (axes * scales)
        before, g = root.T @ root, back.T @ slope.g @ back / slope.levels
        variances, axes, _ = lapack.dsyev(before - share * g)
        root = axes * np.sqrt(np.maximum(variances, floor))
        step = root @ root.T - before
        return back @ root, -slope.levels * float(np.vdot(g + step / 2, step))

    @staticmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """The principal axes with no variance."""
        axes, sds, *_ = lapack.dgesvd(lambda_)
        return axes.T[sds < below]


class Diagonal(_FreeEntries):
    """Independent effects, or a single one."""

    whiten = staticmethod(standardise)

    @staticmethod
    def count(width: int) -> int:
        """One for each effect."""
        return width

    @staticmethod
    def spanning(width: int) -> Matrix:
        """Each effect."""
        return np.eye(width)

    @classmethod
    def around(cls, lambda_: Matrix) -> tuple[Structure, Vector]:
        """Keep the standard deviations."""
        return _diagonal(len(lambda_)), np.hypot.reduce(lambda_, axis=1, initial=0.0)

    @staticmethod
    def score(lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
        """Step each variance by itself."""
        new, gain = np.zeros(lambda_.shape), 0.0
        for i in range(len(new)):
            before, g, information = lambda_.item(i, i) ** 2, slope.g.item(i, i), slope.s.item(i, i) ** 2 / slope.levels
            step = max(
                -share * g / (information + 1e-100), floor * slope.levels / (slope.s.item(i, i) + 1e-100) - before
            )
            new[i, i] = (before + step) ** 0.5
            gain -= step * (g + information * step / 2)
        return new, gain

    @staticmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """The effects with no variance."""
        return _diagonal(len(lambda_)).rotation[np.abs(lambda_.diagonal()) < below]


def lower_root(factor: Matrix) -> Matrix:
    """The lower-triangular matrix, with no negative diagonal entry, that has the same covariance as a factor."""
    root = np.asarray(np.linalg.qr(factor.T, mode="r")).T
    return root * np.where(root.diagonal() < 0, -1, 1)


@cache
def _triangle(width: int) -> tuple[NDArray[np.intp], Matrix]:
    """The entries of a lower triangle, and the matrix that spreads a diagonal over them."""
    entries = np.array([(row, column) for column in range(width) for row in range(column, width)])
    return entries, np.array([(entries == i).all(axis=1) for i in range(width)], float)


@cache
def _diagonal(width: int) -> Diagonal:
    return Diagonal(np.array([(i, i) for i in range(width)]), np.eye(width))


@kernel
def _expand(theta: Vector, entries: NDArray[np.intp], rotation: Matrix, lambda_: Matrix, derivatives: Batch) -> None:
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
                derivatives[i, a, b] = rotation[a, row] * lambda_[b, column] + lambda_[a, column] * rotation[b, row]


@kernel
def _pull_back(
    entries: NDArray[np.intp],
    rotation: Matrix,
    g: Matrix,
    s: Matrix,
    levels: int,
    at: int,
    x: Vector,
    gradient: Vector,
    curvature: Matrix,
    scale: Vector,
) -> None:
    for i in range(len(entries)):
        for j in range(len(entries)):
            if entries[i, 1] == entries[j, 1]:
                rotated_g, rotated_s = 0.0, 0.0
                for a in range(len(g)):
                    for b in range(len(g)):
                        weight = rotation[a, entries[i, 0]] * rotation[b, entries[j, 0]]
                        rotated_g, rotated_s = rotated_g + weight * g[a, b], rotated_s + weight * s[a, b]
                gradient[at + i] += 2 * rotated_g * x[at + j]
                curvature[at + i, at + j] += 2 * rotated_g
                if i == j:  # the spread of the levels' own estimates of this effect, noise included
                    scale[at + i] = np.sqrt(levels / (abs(rotated_s) + 1e-30))
