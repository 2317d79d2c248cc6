"""The Laplace approximation to the deviance of a non-Gaussian model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmreport.core.batched import copy, dot
from mmreport.core.factor import Factor, factorise, multiply, solve
from mmreport.core.inverse import invert
from mmreport.core.jit import kernel
from mmreport.core.lapack import matmul
from mmreport.core.likelihood import Response, deviance, differentiate
from mmreport.core.objective import Objective, Squares, add_outer, variance_steps
from mmreport.core.pattern import Pattern
from mmreport.core.problem import Problem
from mmreport.core.rows import Rows, assemble, collect, expand, row_variances
from mmreport.core.search import Point
from mmreport.core.views import Matrix, Vector, lane, loose, matrix, take_matrix

_MOST_STEPS = 200
_LOOSEST, _TIGHTEST = 1e-3, 1e-10  # bounds on the last change in η when the modes count as found
_SATURATED = 1e-5  # a fitted probability or mean this close to its limit is on its way there
_FIXED, _ETA, _CHANGE, _SCORE, _WEIGHT, _SLOPE = range(6)
_B, _A = range(2)


class _State(NamedTuple):
    by_row: Matrix  # offset + Xβ; η; Newton's last step in η; and s, W and ∂W/∂η before that step
    by_effect: Matrix  # the modes b, and a = Zᵀs


class Laplace(Objective):
    """The deviance as a function of β and θ. Each evaluation starts from modes extrapolated from the last.

    Parameters
    ----------
    constant : float
        The part of the deviance that depends on the response alone.
    eta : ndarray
        A guess at the linear predictor, in the problem's order of rows.
    """

    sigma = 1.0
    restarts = (0.0, 1.0, 3.0)

    def __init__(
        self, problem: Problem, response: Response, constant: float, eta: Vector, lambdas: Sequence[Matrix]
    ) -> None:
        (p, n), q = problem.x.shape, problem.pattern.size
        super().__init__(problem, p, lambdas)
        self.start[:p] = np.einsum("ij,j->i", problem.x, eta - response.offset) / n
        self.response, self._constant, self._guess = response, constant, eta.copy()
        self._state = _State(np.empty((6, n)), np.empty((2, q)))
        self._sensitivities = np.empty((len(self.start), q))  # of the modes, to each parameter
        self.eta = self._state.by_row[_ETA]

    def _chart(self, lambdas: Sequence[Matrix], x: Vector) -> Vector:
        """Parameterise afresh, which makes the sensitivities useless."""
        self._last: Vector | None = None
        return super()._chart(lambdas, x)

    def _polished(self, point: Point) -> Point:
        return self(point.x)

    def unbounded(self) -> Matrix:
        """The directions of β that only rows fitted as impossible or certain have any say in."""
        x, weight = self.problem.x, self._state.by_row[_WEIGHT]
        informative = weight > _SATURATED * self.response.prior
        if informative.all():
            return super().unbounded()
        informative |= (self.response.y > 0) != (self.eta > 0)
        shares, axes = np.linalg.eigh(x[:, informative] @ x[:, informative].T / len(weight))
        return axes.T[shares < 1e-12]

    def _evaluate(self, x: Vector, gradient: Vector, curvature: Matrix) -> float:
        problem, state = self.problem, self._state
        system = problem.pattern, problem.rows, self.factor, self.scratch
        logdet = self._find_modes(x)
        value = logdet + _differentiate(gradient, state, self.response, problem.x, self.squares, *system)
        if not math.isfinite(value):
            self._last = None
            return math.nan
        if self.curved:
            _inform(curvature, self._sensitivities, state, problem.x, self.squares, *system)
        self._last, self.beta, self.modes = x, x[: self.fixed], state.by_effect[_B]
        self._guess[:] = self.eta
        return value + self._constant

    def _find_modes(self, x: Vector) -> float:
        """Take Newton steps until they are negligible beside the search's own step. Return log|A|."""
        problem, state = self.problem, self._state
        step = np.zeros(len(x)) if self._last is None else x - self._last
        size = _predict(state, x, step, self._sensitivities, problem.x, self.response.offset, *self._design)
        if self._last is None:
            self.eta[:], size = self._guess, 1.0 if self.evaluations < 2 else 0.0
        tolerance, before = max(_LOOSEST * min(size, 1.0), _TIGHTEST), math.inf
        for _ in range(_MOST_STEPS):
            logdet, change = _newton_step(state, self.response, self.squares.lambdas, self.factor, *self._design)
            if not change > tolerance or before < change < 1e-6:  # found, failed, or down to rounding error
                return logdet + 0.0 * change
            before = change
        return math.nan

    @property
    def _design(self) -> tuple[Pattern, Rows, Vector]:
        return self.problem.pattern, self.problem.rows, self.scratch


@kernel
def _predict(
    state: _State,
    x: Vector,
    step: Vector,
    sensitivities: Matrix,
    design: Matrix,
    offset: Vector,
    pattern: Pattern,
    rows: Rows,
    scratch: Vector,
) -> float:
    """Extrapolate the modes along a step to `x`, and set η from them. Return the step's length."""
    by_row, b = loose(state.by_row), loose(state.by_effect)[_B : _B + 1]
    matmul(b, matrix(step, 0, 1, len(step)), loose(sensitivities), 1.0, 1.0)
    expand(by_row[_ETA : _ETA + 1], b, pattern, rows, scratch)
    fixed, eta = lane(by_row[_FIXED]), lane(by_row[_ETA])
    copy(by_row[_FIXED : _FIXED + 1], matrix(offset, 0, 1, len(offset)))
    for c in range(len(design)):
        for i in range(len(fixed)):
            fixed[i] += x[c] * design[c, i]
    for i in range(len(eta)):
        eta[i] += fixed[i]
    return np.sqrt(dot(step, step))


@kernel
def _newton_step(
    state: _State, response: Response, lambdas: Vector, factor: Factor, pattern: Pattern, rows: Rows, scratch: Vector
) -> tuple[float, float]:
    """Move η towards the modes. Return log|A| and the largest change that Newton's method asked for."""
    by_row, b, a = loose(state.by_row), loose(state.by_effect)[_B : _B + 1], loose(state.by_effect)[_A:]
    fixed, eta, change = lane(by_row[_FIXED]), lane(by_row[_ETA]), lane(by_row[_CHANGE])
    score, weight = lane(by_row[_SCORE]), lane(by_row[_WEIGHT])
    differentiate(score, weight, lane(by_row[_SLOPE]), eta, response)
    assemble(factor.cross, weight, pattern, rows, scratch)
    logdet = factorise(pattern, factor, lambdas, scratch)
    for i in range(len(eta)):
        change[i] = score[i] + weight[i] * (eta[i] - fixed[i])
    collect(b, by_row[_CHANGE : _CHANGE + 1], pattern, rows, scratch)
    solve(b, a, b, pattern, factor, scratch)
    expand(by_row[_CHANGE : _CHANGE + 1], b, pattern, rows, scratch)
    largest = 0.0
    for i in range(len(eta)):
        change[i] += fixed[i] - eta[i]
        largest = max(largest, abs(change[i]))
    # log W changes no faster than η does, so a step damped like this always descends, with no line search.
    damping = (1 + np.log(largest)) / largest if largest > 1 else 1.0
    for i in range(len(eta)):
        eta[i] += damping * change[i]
    return logdet, largest + 0.0 * logdet


@kernel
def _differentiate(
    gradient: Vector,
    state: _State,
    response: Response,
    design: Matrix,
    squares: Squares,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> float:
    """Write G and the gradient in β. Return the deviance, less log|A| before the last Newton step."""
    by_row, a = loose(state.by_row), loose(state.by_effect)[_A:]
    change, score, weight, slope = lane(by_row[_CHANGE]), lane(by_row[_SCORE]), lane(by_row[_WEIGHT]), by_row[_SLOPE]
    invert(squares.sums, pattern, factor, True, scratch)

    # c = ∂log|A|/∂η, and what the modes' response to it adds to the gradient.
    pulls, scratch = take_matrix(scratch, 2, len(score))
    moved, scratch = take_matrix(scratch, 2, pattern.size)
    c, absorbed = lane(pulls[0]), lane(pulls[1])
    row_variances(c, factor.inverse, pattern, rows, scratch)
    for i in range(len(c)):
        c[i] *= lane(slope)[i]
    value = deviance(lane(by_row[_ETA]), response) + dot(lane(a[0]), lane(state.by_effect[_B])) + dot(c, change)
    collect(moved[:1], pulls[:1], pattern, rows, scratch)
    solve(moved[:1], moved[1:], moved[:1], pattern, factor, scratch)
    expand(pulls[1:], moved[:1], pattern, rows, scratch)
    for i in range(len(c)):
        c[i] -= weight[i] * (absorbed[i] - 2 * change[i]) + 2 * score[i]
    for j in range(len(design)):
        gradient[j] = dot(lane(design[j]), c)

    copy(matrix(squares.gradients, 0, 1, len(squares.sums)), matrix(squares.sums, 0, 1, len(squares.sums)))
    add_outer(squares.gradients, a, a, -1.0, pattern)
    add_outer(squares.gradients, moved[1:], a, 0.5, pattern)
    add_outer(squares.gradients, a, moved[1:], 0.5, pattern)
    return value


@kernel
def _inform(
    information: Matrix,
    sensitivities: Matrix,
    state: _State,
    design: Matrix,
    squares: Squares,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> None:
    """Write the working linear model's average information, and the derivatives of the modes."""
    (p, n), size, q = design.shape, len(information), pattern.size
    out, moved, weight = loose(information), loose(sensitivities), lane(state.by_row[_WEIGHT])
    weighted, scratch = take_matrix(scratch, p, n)
    cross, scratch = take_matrix(scratch, size, q)
    left, scratch = take_matrix(scratch, size, q)
    steps, scratch = take_matrix(scratch, size - p, q)
    for c in range(p):
        target = lane(weighted[c])
        for i in range(n):
            target[i] = weight[i] * design[c, i]
    collect(cross[:p], weighted, pattern, rows, scratch)
    variance_steps(steps, loose(state.by_effect)[_A:], squares, pattern)
    multiply(cross[p:], steps, pattern, factor, scratch)
    solve(moved, left, cross, pattern, factor, scratch)

    matmul(out[:p, :p], weighted, loose(design).T, 2.0, 0.0)
    matmul(out[:p, :p], cross[:p], moved[:p].T, -2.0, 1.0)
    matmul(out[p:], steps, left.T, 1.0, 0.0)
    for i in range(size):
        for j in range(i):
            out[j, i] = out[i, j]
        for j in range(q):
            sensitivities[i, j] = (steps[i - p, j] if i >= p else 0.0) - sensitivities[i, j]
