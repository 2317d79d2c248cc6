"""The Laplace approximation to the deviance of a non-Gaussian model."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mmreport.core import modes
from mmreport.core.likelihood import GAMMA_INVERSE, GAMMA_LOG, NEGATIVE_BINOMIAL, SCORE, WEIGHT, Response
from mmreport.core.modes import ABSORBED, CHANGE, ETA, LEVERAGE, State
from mmreport.core.objective import Objective
from mmreport.core.problem import Problem
from mmreport.core.search import Point
from mmreport.core.shape import Shape
from mmreport.core.views import Matrix, Vector
from mmreport.core.workspace import invert_whole

if TYPE_CHECKING:
    from mmreport.core.climb import Optimum

_MOST_STEPS = 200
_LOOSEST, _TIGHTEST = 1e-3, 1e-10  # bounds on the last change in η when the modes count as found
_SATURATED = 1e-5  # a fitted probability or mean this close to its limit is on its way there


class Laplace(Objective):
    """The deviance as a function of β, any log shape, and θ. Each evaluation extrapolates its modes from the last.

    Parameters
    ----------
    constant : float
        The part of the deviance that depends on the response alone.
    eta : ndarray
        A guess at the linear predictor, in the problem's order of rows.
    scale : float
        The unit in which the linear predictor is measured.
    """

    large, scan = 3.0, (0.3, 2.0)

    def __init__(
        self,
        problem: Problem,
        response: Response,
        constant: float,
        eta: Vector,
        scale: float,
        lambdas: Sequence[Matrix],
    ) -> None:
        (p, n), q = problem.x.shape, problem.pattern.size
        self._shape = Shape(response) if response.code in (NEGATIVE_BINOMIAL, GAMMA_LOG, GAMMA_INVERSE) else None
        super().__init__(problem, p + bool(self._shape), lambdas)
        self.start[:p] = np.einsum("ij,j->i", problem.x, eta - response.offset) / n
        self.start[p : self.fixed] = self._shape.start if self._shape else 0.0
        self.response, self._scale, self._constant, self._guess = response, scale, constant, eta.copy()
        self.state = State(np.zeros((modes.ROWS, n)), np.zeros((2, q)), np.zeros((len(self.start), q)))
        self._system = problem.pattern, problem.rows, self.factor, self.scratch
        self._shape_scores = np.empty((self.fixed - p, n))

    @property
    def scale(self) -> float:
        """The unit of the linear predictor."""
        return self._scale

    @property
    def beta(self) -> Vector:
        """The fixed effects."""
        return self.scale * self.point.x[: len(self.problem.x)]

    @property
    def modes(self) -> Vector:
        """The conditional modes."""
        return self.scale * self.state.by_effect[modes.B]

    @property
    def shape(self) -> float | None:
        """The shape of a negative binomial or gamma distribution."""
        return self.response.shape if self._shape else None

    @property
    def fits_exactly(self) -> bool:
        """Whether a gamma model leaves nothing of the response but rounding error."""
        return self.response.code in (GAMMA_LOG, GAMMA_INVERSE) and self.response.shape > 1e11

    def revisit(self, optimum: "Optimum") -> Point:
        """Evaluate where an earlier search ended, from its modes: the last point's may be too far off to recover."""
        x = np.append(optimum.beta / self.scale, math.log(optimum.shape or 1))
        self.state.by_effect[modes.B] = np.nan_to_num(optimum.modes) / self.scale
        modes.predict(self.state, x, x[:0], self.problem.x, self.response.offset, *self._system)
        self._guess[:] = self.state.by_row[ETA]
        return self.move(optimum.lambdas, x, optimum.lengths)

    def unbounded(self) -> Matrix:
        """The directions of β that only rows fitted as impossible or certain have any say in."""
        x, by_row = self.problem.x, self.state.by_row
        informative = by_row[WEIGHT] > _SATURATED * self.response.prior
        if informative.all() or self.response.code in (GAMMA_LOG, GAMMA_INVERSE):
            return super().unbounded()
        informative |= (self.response.y > 0) != (by_row[ETA] > 0)
        shares, axes = np.linalg.eigh(x[:, informative] @ x[:, informative].T / x.shape[1])
        return axes.T[shares < 1e-12]

    def _chart(self, lambdas: Sequence[Matrix], x: Vector, lengths: Sequence[Vector]) -> Vector:
        self._last: Vector | None = None  # the sensitivities belong to the old parameters
        return super()._chart(lambdas, x, lengths)

    def _polished(self, point: Point) -> Point:
        return self(point.x)

    def _evaluate(self, x: Vector, gradient: Vector, curvature: Matrix) -> float:
        problem, state, p = self.problem, self.state, len(self.problem.x)
        if self._shape:
            self.response = self.response._replace(shape=math.exp(min(max(x[p], -30), 30)))
        value = self._find_modes(x)
        if not math.isfinite(value):
            self._last = None
            return math.nan
        invert_whole(self.squares, problem.pattern, self.factor, self.scratch)
        value += self._refine(gradient)
        value += modes.differentiate(gradient, state, problem.x, self.squares, *self._system)
        value += self._differentiate_shape(self._shape, gradient, curvature) if self._shape else 0.0
        if self.curved:
            modes.inform(curvature, self._shape_scores, state, problem.x, self.squares, *self._system)
        self._last, self._guess[:] = x, state.by_row[ETA]
        return value + self._constant

    def _working_model(self) -> tuple[Vector, Matrix, Vector, Matrix]:
        state, x = State._make(each.copy() for each in self.state), self.problem.x
        curvature, rows = np.zeros(self.point.curvature.shape), state.by_row
        modes.newton_step(state, self.response, self.squares.lambdas, *self._system)
        modes.inform(curvature, self._shape_scores, state, x, self.squares, *self._system)
        score = x @ (rows[SCORE] - rows[WEIGHT] * rows[CHANGE])
        return score, curvature[: len(x), : len(x)] / 2, state.by_effect[modes.B], state.sensitivities[: len(x)]

    def _refine(self, gradient: Vector) -> float:
        """What a better approximation adds to the deviance."""
        return 0.0

    def _find_modes(self, x: Vector) -> float:
        """Take Newton steps until they are negligible beside the search's own step. Return log|A|."""
        step = x[:0] if self._last is None else x - self._last
        size = modes.predict(self.state, x, step, self.problem.x, self.response.offset, *self._system)
        if self._last is None:
            size = 1.0 if self.evaluations < 2 else 0.0
        if self._last is None or (self.response.code == GAMMA_INVERSE and self.state.by_row[ETA].min() <= 0):
            self.state.by_row[ETA] = self._guess
        tolerance, before = max(_LOOSEST * min(size, 1.0), _TIGHTEST), math.inf
        for _ in range(_MOST_STEPS):
            logdet, change = modes.newton_step(self.state, self.response, self.squares.lambdas, *self._system)
            if not change > tolerance or before < change < 1e-6:  # found, failed, or down to rounding error
                return logdet + 0.0 * change
            before = change
        return math.nan

    def _differentiate_shape(self, shape: Shape, gradient: Vector, curvature: Matrix) -> float:
        """Add the derivatives in the log shape, and return the deviance's terms in the shape alone."""
        by_row, p = self.state.by_row, len(self.problem.x)
        logp, score, weight, second = shape.by_row(by_row, by_row[ETA] - by_row[CHANGE], self.response)
        own = shape.normaliser(self.response.shape)
        by_modes = score * (by_row[ABSORBED] - 2 * by_row[CHANGE])
        gradient[p] += (weight * by_row[LEVERAGE] + by_modes - 2 * logp).sum() - 2 * own[1]
        curvature[p, p] = -2 * (second.sum() + own[2])
        self._shape_scores[0] = -score
        return -2 * own[0]
