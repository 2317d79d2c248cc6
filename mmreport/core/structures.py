"""Covariance structures: how a term's parameters θ give the factor Λ of its covariance Σ = ΛΛᵀ."""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from mmreport.core.batched import copy
from mmreport.core.jit import kernel
from mmreport.core.lapack import eigen, matmul
from mmreport.core.search import Point
from mmreport.core.views import Batch, Matrix, Vector, loose, take
from mmreport.core.whiten import Basis, standardise, whiten

SINGULAR = 1e-4  # a whitened standard deviation below this counts as zero


class Slope(NamedTuple):
    """What an evaluation tells a term about its covariance."""

    g: Matrix  # G, the gradient of the deviance in Σ
    s: Matrix  # S summed over the levels. The expected Hessian in Σ is about S ⊗ S / levels.
    levels: float


class Views(NamedTuple):
    """What a structure writes for the kernels."""

    lambda_: Matrix
    derivatives: Batch  # ∂Σ/∂θ, for each parameter
    root: Matrix  # for a joint structure only: F, and the inverse of its transpose
    dual: Matrix


class Structure(ABC):
    """One parameterisation of a term's covariance, in whitened units. All that depends on θ is here.

    Attributes
    ----------
    joint : bool
        Whether the levels are correlated with each other. Σ and G then cover them all.
    first_lengths : ndarray
        The log length scales of that correlation at the start. They come last in θ.
    """

    joint = False
    first_lengths: Vector = np.empty(0)

    def rounding(self, lambda_: Matrix) -> float:
        """How far rounding in Σ can move the deviance, where that is more than a certificate allows."""
        return 0.0

    def straightened(self) -> "Structure":
        """A parameterisation in which θ, apart from any length scales, is proportional to Λ."""
        return self

    def fresh(self) -> "Structure":
        """The structure for one more workspace to use."""
        return self

    def simpler(self, lambda_: Matrix) -> list[Matrix]:
        """Each Λ that has one source of variance fewer, and near which there may be another maximum."""
        return []

    @staticmethod
    @abstractmethod
    def whiten(out: Matrix, x: Matrix) -> Basis:
        """Recode the term's columns, as far as this leaves the set of possible covariances unchanged."""

    @abstractmethod
    def count(self, width: int) -> int:
        """The length of θ for a term of the given width."""

    @abstractmethod
    def spanning(self, width: int) -> Matrix:
        """A vector v for each parameter, one to a row, such that the matrices vvᵀ span the changes in Σ."""

    @abstractmethod
    def around(self, lambda_: Matrix, lengths: Vector) -> tuple["Structure", Vector]:
        """A parameterisation that is well conditioned near the given Λ, and the θ that gives its Σ."""

    @abstractmethod
    def lambda_at(self, theta: Vector) -> Matrix:
        """Λ alone."""

    @abstractmethod
    def expand(self, theta: Vector, views: Views) -> None:
        """Write Λ and its derivatives."""

    @abstractmethod
    def pull_back(self, slope: Slope, point: Point, at: int) -> None:
        """From position `at` in a point, write the gradient and scale of θ, and add ⟨G, ∂²Σ/∂θ²⟩ to the curvature."""

    @abstractmethod
    def score(self, lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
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

    def lambda_at(self, theta: Vector) -> Matrix:
        lower = np.zeros(self.rotation.shape)
        lower[self.entries[:, 0], self.entries[:, 1]] = theta
        return self.rotation @ lower

    def expand(self, theta: Vector, views: Views) -> None:
        _expand(theta, self.entries, self.rotation, views.lambda_, views.derivatives)

    def pull_back(self, slope: Slope, point: Point, at: int) -> None:
        _pull_back(self.entries, self.rotation, *slope, at, point.x, point.gradient, point.curvature, point.scale)


class Unstructured(_FreeEntries):
    """Any covariance. L is lower triangular, on principal axes so that vanishing variances come last."""

    whiten = staticmethod(whiten)

    def count(self, width: int) -> int:
        """The entries of a triangle."""
        return width * (width + 1) // 2

    def spanning(self, width: int) -> Matrix:
        """Each effect, and each sum of two."""
        return np.eye(width)[_triangle(width)[0]].max(axis=1)

    def around(self, lambda_: Matrix, lengths: Vector) -> tuple[Structure, Vector]:
        """Start from a diagonal L."""
        entries, from_diagonal = _triangle(len(lambda_))
        axes, sds, *_ = lapack.dgesvd(lambda_)
        return Unstructured(entries, np.ascontiguousarray(axes)), sds @ from_diagonal

    def score(self, lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
        """Where S is the identity, step down the gradient and clip the negative eigenvalues."""
        k = len(lambda_)
        new, scratch = np.empty((k, k)), np.empty(k * (5 * k + 41))
        return new, _score(new, np.ascontiguousarray(lambda_), *slope, share, floor, scratch)

    @staticmethod
    def empty_directions(lambda_: Matrix, below: float = SINGULAR) -> Matrix:
        """The principal axes with no variance."""
        axes, sds, *_ = lapack.dgesvd(lambda_)
        return axes.T[sds < below]

    def simpler(self, lambda_: Matrix) -> list[Matrix]:
        """Without the weakest principal axis that has any variance."""
        axes, sds, *_ = lapack.dgesvd(lambda_)
        rank = np.count_nonzero(sds >= SINGULAR)
        return [axes * sds * (np.arange(len(sds)) < rank - 1)] if rank else []


class Diagonal(_FreeEntries):
    """Independent effects, or a single one."""

    whiten = staticmethod(standardise)

    def count(self, width: int) -> int:
        """One for each effect."""
        return width

    def spanning(self, width: int) -> Matrix:
        """Each effect."""
        return np.eye(width)

    def around(self, lambda_: Matrix, lengths: Vector) -> tuple[Structure, Vector]:
        """Keep the standard deviations."""
        return _diagonal(len(lambda_)), np.hypot.reduce(lambda_, axis=1, initial=0.0)

    def score(self, lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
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

    def simpler(self, lambda_: Matrix) -> list[Matrix]:
        """Without each effect that has any variance."""
        units = _diagonal(len(lambda_)).rotation
        return [lambda_ * (1 - unit) for i, unit in enumerate(units) if abs(lambda_.item(i, i)) >= SINGULAR]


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


UNSTRUCTURED, DIAGONAL = Unstructured(_triangle(1)[0], np.eye(1)), _diagonal(1)  # for any width, through `around`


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
    levels: float,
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


@kernel
def _score(
    new: Matrix, lambda_: Matrix, g: Matrix, s: Matrix, levels: float, share: float, floor: float, scratch: Vector
) -> float:
    k = len(new)
    work, scratch = take(scratch, 5, k, k)
    back, root, before, slope, after, values = work[0], work[1], work[2], work[3], work[4], scratch[:k]
    copy(back, loose(s))
    eigen(back, values, scratch[k:])
    for i in range(k):
        scale = np.sqrt(max(values[i], 1e-14 * values[-1]) / levels + 1e-100)
        for j in range(k):
            after[i, j], back[i, j] = back[i, j] * scale, back[i, j] / scale
    matmul(root, after, loose(lambda_), 1.0, 0.0)
    matmul(before, root, root.T, 1.0, 0.0)
    matmul(root, back, loose(g), 1.0, 0.0)
    matmul(slope, root, back.T, 1 / levels, 0.0)
    for i in range(k):
        for j in range(k):
            root[i, j] = before[i, j] - share * slope[i, j]
    eigen(root, values, scratch[k:])
    for i in range(k):
        for j in range(k):
            root[i, j] *= np.sqrt(max(values[i], floor))
    matmul(loose(new), back.T, root.T, 1.0, 0.0)
    matmul(before, root.T, root, 1.0, -1.0)  # now the step
    gain = 0.0
    for i in range(k):
        for j in range(k):
            gain -= (slope[i, j] + before[i, j] / 2) * before[i, j]
    return levels * gain
