"""What every objective shares: the buffers of a factorisation, and the step from θ to Σ and back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.batched import add_inner, clear, transform
from mmreport.core.factor import Factor
from mmreport.core.inverse import invert
from mmreport.core.jit import kernel, part
from mmreport.core.pattern import Pattern, block, square
from mmreport.core.problem import Problem
from mmreport.core.search import Point
from mmreport.core.structures import Slope, Structure
from mmreport.core.threads import blas_threads
from mmreport.core.views import Batch, Matrix, Vector, lane, matrix

_STEP = 1e-5  # for differences, in standard errors


class Squares(NamedTuple):
    """The (width, width) matrices of all terms, each kind in one flat buffer."""

    lambdas: Vector
    sums: Vector  # S, summed over the levels
    gradients: Vector  # G
    derivatives: Vector  # ∂Σ/∂θ, one for each parameter
    sizes: NDArray[np.int64]  # each term's number of parameters


class Objective(ABC):
    """A deviance with its exact gradient and an approximate Hessian, as a function of a vector of parameters.

    The vector holds `fixed` parameters of the objective's own, then each term's θ. After a call, the attributes
    describe the point that was evaluated, in whitened units.

    Attributes
    ----------
    beta, modes : ndarray
        The fixed effects, and the conditional modes of the random effects.
    sigma : float
        The scale that Λ is relative to.
    lambdas, slopes : list
        Each term's Λ, and the gradient in its Σ.
    """

    beta: Vector
    modes: Vector
    sigma: float
    restarts: tuple[float, ...]  # sizes of Λ from which to look for a second maximum
    curved = True  # whether evaluations need to find the curvature

    def __init__(self, problem: Problem, fixed: int, lambdas: Sequence[Matrix]) -> None:
        self.problem, self.fixed, self.evaluations = problem, fixed, 0
        self.start = self._chart(lambdas, np.zeros(fixed))
        widths = [term.width for term in problem.terms]
        sizes = [term.structure.count(term.width) for term in problem.terms]
        self._parts = [slice(a, b) for a, b in pairwise(accumulate(sizes, initial=fixed))]
        flat = np.empty((5, sum(k * k for k in widths)))
        derivatives = np.empty(sum(size * k * k for size, k in zip(sizes, widths, strict=True)))
        self.squares = Squares(flat[0], flat[1], flat[2], derivatives, np.array(sizes, np.int64))
        self.lambdas, sums, gradients = (_split(flat[i], [(k, k) for k in widths]) for i in range(3))
        self.slopes = list(map(Slope, gradients, sums, (term.levels for term in problem.terms)))
        self._derivatives = _split(derivatives, [(size, k, k) for size, k in zip(sizes, widths, strict=True)])
        store, pivots, scratch = buffer_sizes(problem, len(problem.x) + sum(sizes) + 1)
        self.factor = Factor._make([*np.empty((4, store)), flat[3], flat[4], np.empty(pivots)])
        self.scratch, self._ones = np.empty(scratch), np.ones(len(self.start))

    def move(self, lambdas: Sequence[Matrix], x: Vector) -> Point:
        """Evaluate at each term's given Λ, with the `fixed` parameters taken from the front of `x`."""
        return self(self._chart(lambdas, x))

    def _chart(self, lambdas: Sequence[Matrix], x: Vector) -> Vector:
        """Parameterise afresh around each term's Λ. Return the whole vector."""
        charts = [term.structure.around(lambda_) for term, lambda_ in zip(self.problem.terms, lambdas, strict=True)]
        self.structures: list[Structure] = [structure for structure, _ in charts]
        return np.concatenate([x[: self.fixed], *(theta for _, theta in charts)])

    def __call__(self, x: Vector) -> Point:
        """Evaluate at `x`. A point where the arithmetic fails has a value that is not finite."""
        for t, structure in enumerate(self.structures):
            structure.expand(x[self._parts[t]], self.lambdas[t], self._derivatives[t])
        gradient, curvature = np.zeros(len(x)), np.zeros((len(x), len(x)))
        with blas_threads(self.problem.pattern.remainder):
            value = self._evaluate(x, gradient, curvature)
        self.point = Point(x, value, gradient, curvature, self._ones.copy())
        if self.fixed:  # under separation the coefficients must be free to grow geometrically
            self.point.scale[: self.fixed] = max(1.0, math.hypot(*x[: self.fixed].tolist()) / 4)
        for t, structure in enumerate(self.structures):
            structure.pull_back(self.slopes[t], self.point, self._parts[t].start)
        self.evaluations += 1
        return self.point

    def nearby(self, point: Point) -> Iterator[tuple[float, Vector]]:
        """Evaluate a small step from a point along each parameter. Give the step, and the observed Hessian's row."""
        steps = _STEP / np.sqrt(np.maximum(point.curvature.diagonal(), point.scale**-2))
        self.curved = False
        base = self._polished(point).gradient
        for step, x in zip(steps.tolist(), point.x + np.diag(steps), strict=True):
            yield step, (self(x).gradient - base) / step
        self.curved = True

    def exactly(self, x: Vector) -> Point:
        """Evaluate, with the observed Hessian for the curvature."""
        point = self(x)
        hessian = np.array([row for _, row in self.nearby(point)])
        return point._replace(curvature=(hessian + hessian.T) / 2)

    def unbounded(self) -> Matrix:
        """Orthonormal directions, one to a row, in which β is running off to infinity."""
        return np.empty((0, len(self.problem.x)))

    def conditional_covariances(self) -> list[Batch]:
        """For each term, the covariance of each level's effects given the data and β, relative to σ²."""
        pattern, blocks = self.problem.pattern, []
        _invert_whole(self.squares.sums, pattern, self.factor, self.scratch)
        dense = self.factor.inverse[len(self.factor.inverse) - pattern.remainder**2 :]
        for k, levels, start, _, height, _, front, *_ in pattern.terms.tolist():
            if height:
                blocks.append(self.factor.inverse[front:][: height**2 * levels].reshape(height, height, -1)[:k, :k])
            else:
                at = start - pattern.size + pattern.remainder + np.arange(k * levels).reshape(k, levels)
                blocks.append(dense[at[:, None] * pattern.remainder + at])
        return blocks

    def _polished(self, point: Point) -> Point:
        """The last point, with a gradient precise enough to take differences of."""
        return point

    @abstractmethod
    def _evaluate(self, x: Vector, gradient: Vector, curvature: Matrix) -> float:
        """Return the deviance. Write each term's G, the gradient in the `fixed` parameters, and the information."""


def _split(flat: Vector, shapes: Sequence[tuple[int, ...]]) -> list[NDArray]:
    parts, at = [], 0
    for shape in shapes:
        parts.append(np.ndarray(shape, buffer=flat, offset=at))
        at += parts[-1].nbytes
    return parts


def buffer_sizes(problem: Problem, vectors: int) -> tuple[int, int, int]:
    """The lengths of a store, of the pivots, and of scratch space for work on so many vectors at once."""
    pattern, (p, n) = problem.pattern, problem.x.shape
    store, pivots, work = pattern.remainder**2, 0, pattern.remainder * (pattern.remainder + vectors)
    for width, levels, _, _, height, edges, *_ in pattern.terms.tolist():
        store += height * (height * levels + edges)
        pivots += 2 * width * width * levels if height else 0
        work = max(work, (2 * vectors + 2 * width) * height * levels + width * edges)
    widest = max((term.width for term in problem.terms), default=0)
    return store, pivots, work + vectors * (4 * pattern.size + 2 * vectors) + n * (p + 3) + widest * (widest + 41)


@kernel
def _invert_whole(sums: Vector, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    invert(sums, pattern, factor, True, scratch)


@part
def add_outer(gradients: Vector, x: Matrix, y: Matrix, scale: float, pattern: Pattern) -> None:
    """Add ``scale * x_j y_jᵀ``, summed over the vectors given and each term's levels j, to each term's G."""
    for term in pattern.terms:
        add_inner(square(gradients, term), block(x, term), block(y, term), scale)


@part
def variance_steps(out: Matrix, a: Matrix, squares: Squares, pattern: Pattern) -> None:
    """For each parameter θ, the vector (∂Σ/∂θ) a."""
    row, at = 0, 0
    for t, term in enumerate(pattern.terms):
        for _ in range(squares.sizes[t]):
            clear(lane(out[row, : term.start]))
            clear(lane(out[row, term.start + term.width * term.levels :]))
            transform(
                block(out[row:], term)[:1], matrix(squares.derivatives, at, term.width, term.width), block(a, term)
            )
            row, at = row + 1, at + term.width * term.width
