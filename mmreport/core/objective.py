"""What every objective shares: the step from θ to Σ and back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from mmreport.core.batched import add_inner, clear, transform
from mmreport.core.jit import part
from mmreport.core.pattern import Pattern, block, square
from mmreport.core.problem import Problem
from mmreport.core.search import Point
from mmreport.core.structures import Structure
from mmreport.core.threads import interruptibly
from mmreport.core.views import Matrix, Vector, lane, matrix
from mmreport.core.workspace import Squares, Workspace

if TYPE_CHECKING:
    from mmreport.core.climb import Optimum

_STEP = 1e-5  # for differences, in standard errors
_FREE = 30.0  # a size of Λ that hardly shrinks the effects


class Objective(Workspace, ABC):
    """A deviance with its exact gradient and an approximate Hessian, as a function of a vector of parameters.

    The vector holds `fixed` parameters of the objective's own, then each term's θ. After a call, the attributes
    describe the point that was evaluated, in whitened units.
    """

    large: float  # a size of Λ from which to look for a second maximum
    scan: tuple[float, ...]  # and those to try for a process at each length scale
    curved = sloped = True  # whether evaluations need to find the curvature, and the gradient

    def __init__(self, problem: Problem, fixed: int, lambdas: Sequence[Matrix]) -> None:
        super().__init__(problem, len(problem.x) + 1)
        self.fixed, self.evaluations = fixed, 0
        self._kinds = self.structures
        self._parts = [slice(a, b) for a, b in pairwise(accumulate(self.sizes, initial=fixed))]
        self.start = self._chart(lambdas, np.zeros(fixed), [each.first_lengths for each in self.structures])
        self._x = self.start
        self._ones = np.ones(len(self.start))

    @property
    @abstractmethod
    def beta(self) -> Vector:
        """The fixed effects."""

    @property
    @abstractmethod
    def modes(self) -> Vector:
        """The conditional modes of the random effects."""

    @property
    @abstractmethod
    def scale(self) -> float:
        """What Λ is relative to."""

    @property
    def shape(self) -> float | None:
        """The shape of the response's distribution, if it has one."""
        return None

    @property
    def may_fit_exactly(self) -> bool:
        """Whether there are effects enough to pass through every row, and a σ that could then vanish."""
        return False

    @property
    def fits_exactly(self) -> bool:
        """Whether the model leaves nothing of the response but rounding error."""
        return False

    @property
    def rounding(self) -> float:
        """The fall in deviance that cannot be told from rounding error, beyond the usual."""
        return sum(each.rounding(lambda_) for each, lambda_ in zip(self.structures, self.lambdas, strict=True))

    def revisit(self, optimum: "Optimum") -> Point:
        """Evaluate where an earlier search ended."""
        return self.move(optimum.lambdas, optimum.beta, optimum.lengths)

    @property
    def lengths(self) -> list[Vector]:
        """Each term's log length scales, relative to its largest distance; none unless it is a process."""
        pairs = zip(self.structures, self._parts, strict=True)
        return [self._x[part.stop - len(each.first_lengths) : part.stop] for each, part in pairs]

    def straighten(self) -> Point:
        """Stay at the last point, but from now on with θ proportional to Λ, apart from any length scales."""
        self._kinds = [kind.straightened() for kind in self._kinds]
        return self.move(self.lambdas, self._x)

    def rechart(self, lambdas: Sequence[Matrix], x: Vector, t: int, structure: Structure, theta: Vector) -> Point:
        """Move, but with term `t` in the given parameterisation."""
        x = self._chart(lambdas, x, self.lengths)
        self.structures[t], x[self._parts[t]] = structure, theta
        return self(x)

    def move(self, lambdas: Sequence[Matrix], x: Vector, lengths: Sequence[Vector] | None = None) -> Point:
        """Evaluate at each term's given Λ, with the `fixed` parameters taken from the front of `x`.

        Length scales stay as they are unless they are given.
        """
        return self(self._chart(lambdas, x, lengths or self.lengths))

    def _chart(self, lambdas: Sequence[Matrix], x: Vector, lengths: Sequence[Vector]) -> Vector:
        """Parameterise afresh around each term's Λ. Return the whole vector."""
        charts = [each.around(*state) for each, *state in zip(self._kinds, lambdas, lengths, strict=True)]
        self.structures = [structure for structure, _ in charts]
        return np.concatenate([x[: self.fixed], *(theta for _, theta in charts)])

    def __call__(self, x: Vector) -> Point:
        """Evaluate at `x`. A point where the arithmetic fails has a value that is not finite."""
        for t, structure in enumerate(self.structures):
            structure.expand(x[self._parts[t]], self.views[t])
        self._x, gradient, curvature = x, np.zeros(len(x)), np.zeros((len(x), len(x)))
        with self.threads:
            arguments = x, gradient, curvature
            value = interruptibly(self._evaluate, *arguments) if self.long else self._evaluate(*arguments)
        self.point = Point(x, value, gradient, curvature, self._ones.copy())
        if self.fixed:  # under separation the coefficients must be free to grow geometrically
            self.point.scale[: self.fixed] = max(1.0, math.hypot(*x[: self.fixed].tolist()) / 4)
        for t, structure in enumerate(self.structures if self.sloped else ()):
            structure.pull_back(self.slopes[t], self.point, self._parts[t].start)
        self.evaluations += 1
        return self.point

    @contextmanager
    def values_only(self) -> Iterator[None]:
        """Spare the evaluations within this block their derivatives."""
        before, self.sloped, self.curved = (self.sloped, self.curved), False, False
        yield
        self.sloped, self.curved = before

    def nearby(self, point: Point) -> Iterator[tuple[float, Vector]]:
        """Evaluate a small step from a point along each parameter. Give the step, and the observed Hessian's row."""
        steps = max(_STEP, math.sqrt(self.rounding)) / np.sqrt(np.maximum(point.curvature.diagonal(), point.scale**-2))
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

    def within(self) -> tuple[float, Vector, Vector]:
        """Set the random effects all but free at the last point, and let β follow, in a quadratic model.

        Returns the fall in deviance as β moves, and the modes before and after. The factor is overwritten.
        """
        for lambda_ in self.lambdas:
            lambda_.fill(0.0)
            lambda_.flat[:: len(lambda_) + 1] = _FREE
        score, information, modes, sensitivities = self._working_model()
        step = lapack.dposv(information, score)[1] if len(score) else score
        return float(score @ step), modes, modes + step @ sensitivities

    @abstractmethod
    def _working_model(self) -> tuple[Vector, Matrix, Vector, Matrix]:
        """At the last β and the Λ in the buffers: β's score and information, the modes, and their derivatives in β."""

    def unbounded(self) -> Matrix:
        """Orthonormal directions, one to a row, in which β is running off to infinity."""
        return np.empty((0, len(self.problem.x)))

    def _polished(self, point: Point) -> Point:
        """The last point, with a gradient precise enough to take differences of."""
        return point

    @abstractmethod
    def _evaluate(self, x: Vector, gradient: Vector, curvature: Matrix) -> float:
        """Return the deviance. Write each term's G, the gradient in the `fixed` parameters, and the information."""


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
