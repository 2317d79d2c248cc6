"""The kernels of the Laplace approximation: finding the conditional modes, and differentiating through them."""

from typing import NamedTuple

import numpy as np

from mmreport.core import likelihood
from mmreport.core.batched import copy, dot, largest_size
from mmreport.core.factor import Factor, factorise, multiply, solve
from mmreport.core.jit import kernel
from mmreport.core.lapack import matmul
from mmreport.core.likelihood import CLOGLOG, GAMMA_INVERSE, LOGP, PROBIT, SCORE, SLOPE, WEIGHT, Response
from mmreport.core.objective import add_outer, variance_steps
from mmreport.core.pattern import Pattern
from mmreport.core.rows import Rows, assemble, collect, expand, row_variances
from mmreport.core.views import Matrix, Vector, lane, loose, matrix, take_matrix
from mmreport.core.workspace import Squares

# After the likelihood's four rows, which are as they stood before Newton's last step, `by_row` holds:
FIXED = 4  # offset + Xβ
ETA = 5
CHANGE = 6  # that last step in η
LEVERAGE = 7  # the diagonal of ZKZᵀ
PULL = 8  # what quadrature adds to the deviance's derivative in η
ABSORBED = 9  # ZKZᵀc, where c is the derivative in η of all but the penalised likelihood
ROWS = 10
B, A = range(2)


class State(NamedTuple):
    """What one evaluation hands to the next."""

    by_row: Matrix
    by_effect: Matrix  # the modes b, and a = Zᵀs
    sensitivities: Matrix  # of the modes, to each parameter


@kernel
def predict(
    state: State,
    x: Vector,
    step: Vector,
    design: Matrix,
    offset: Vector,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> float:
    """Extrapolate the modes along a step to `x`, and set η from them. Return the step's length."""
    by_row, b = loose(state.by_row), loose(state.by_effect)[B : B + 1]
    matmul(b, matrix(step, 0, 1, len(step)), loose(state.sensitivities), 1.0, 1.0)
    expand(by_row[ETA : ETA + 1], b, pattern, rows, scratch)
    fixed, eta = lane(by_row[FIXED]), lane(by_row[ETA])
    copy(by_row[FIXED : FIXED + 1], matrix(offset, 0, 1, len(offset)))
    for c in range(len(design)):
        for i in range(len(fixed)):
            fixed[i] += x[c] * design[c, i]
    for i in range(len(eta)):
        eta[i] += fixed[i]
    return np.sqrt(dot(step, step))


@kernel
def newton_step(
    state: State, response: Response, lambdas: Vector, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector
) -> tuple[float, float]:
    """Move η towards the modes. Return log|A|, and a bound on the change in log W that Newton's method asked for."""
    by_row, b, a = loose(state.by_row), loose(state.by_effect)[B : B + 1], loose(state.by_effect)[A:]
    fixed, eta, change = lane(by_row[FIXED]), lane(by_row[ETA]), lane(by_row[CHANGE])
    score, weight = lane(by_row[SCORE]), lane(by_row[WEIGHT])
    likelihood.differentiate(by_row, eta, response)
    assemble(factor.cross, weight, pattern, rows, scratch)
    logdet = factorise(pattern, factor, lambdas, scratch)
    for i in range(len(eta)):
        change[i] = score[i] + weight[i] * (eta[i] - fixed[i])
    collect(b, by_row[CHANGE : CHANGE + 1], pattern, rows, scratch)
    solve(b, a, b, pattern, factor, scratch)
    expand(by_row[CHANGE : CHANGE + 1], b, pattern, rows, scratch)
    for i in range(len(eta)):
        change[i] += fixed[i] - eta[i]

    # A step damped so that W changes little always descends, with no line search.
    inverse, relative = response.code == GAMMA_INVERSE, scratch[: len(eta)]
    for i in range(len(eta) if inverse else 0):
        relative[i] = change[i] / eta[i]
    largest = largest_size(relative if inverse else change)
    largest *= 2.0 if inverse or response.code == PROBIT or response.code == CLOGLOG else 1.0
    damping = 1.0 if largest <= 1 else (1.0 if inverse else 1 + np.log(largest)) / largest
    for i in range(len(eta)):
        eta[i] += damping * change[i]
    return logdet, largest + 0.0 * (logdet + largest)


@kernel
def differentiate(
    gradient: Vector,
    state: State,
    design: Matrix,
    squares: Squares,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> float:
    """Complete G, and write the gradient in β. Return the deviance, less log|A| before the last Newton step."""
    by_row, a = loose(state.by_row), loose(state.by_effect)[A:]
    logp, score, weight, slope = lane(by_row[LOGP]), lane(by_row[SCORE]), lane(by_row[WEIGHT]), lane(by_row[SLOPE])
    change, leverage, pull = lane(by_row[CHANGE]), lane(by_row[LEVERAGE]), lane(by_row[PULL])
    pulls, scratch = take_matrix(scratch, 1, len(score))
    moved, scratch = take_matrix(scratch, 2, pattern.size)
    c, absorbed, value = lane(pulls[0]), lane(by_row[ABSORBED]), dot(lane(a[0]), lane(state.by_effect[B]))
    row_variances(leverage, factor.inverse, pattern, rows, scratch)
    for i in range(len(c)):  # Taylor's series carries the value across the last Newton step
        c[i] = leverage[i] * slope[i] + pull[i]
        value += change[i] * (c[i] - 2 * score[i] + change[i] * (weight[i] + change[i] * slope[i] / 3)) - 2 * logp[i]
        c[i] -= 2 * (score[i] - weight[i] * change[i])

    # Zᵀs − a is zero but for rounding, which huge weights magnify. Solving for it as well takes that out of s.
    collect(moved[:1], pulls, pattern, rows, scratch)
    for j in range(pattern.size):
        moved[0, j] += 2 * a[0, j]
    solve(moved[:1], moved[1:], moved[:1], pattern, factor, scratch)
    expand(by_row[ABSORBED:], moved[:1], pattern, rows, scratch)
    for i in range(len(c)):
        c[i] -= weight[i] * absorbed[i]
    for j in range(len(design)):
        gradient[j] = dot(lane(design[j]), c)
    add_outer(squares.gradients, a, a, -1.0, pattern)
    add_outer(squares.gradients, moved[1:], a, 0.5, pattern)
    add_outer(squares.gradients, a, moved[1:], 0.5, pattern)
    return value


@kernel
def inform(
    information: Matrix,
    others: Matrix,
    state: State,
    design: Matrix,
    squares: Squares,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> None:
    """Add the working linear model's average information, and write the sensitivities of the modes.

    `others` holds −∂s/∂φ for each parameter φ that lies between β and θ.
    """
    (p, n), size, q, fixed = design.shape, len(information), pattern.size, len(design) + len(others)
    out, moved, weight = loose(information), loose(state.sensitivities), lane(state.by_row[WEIGHT])
    weighted, scratch = take_matrix(scratch, fixed, n)
    cross, scratch = take_matrix(scratch, size, q)
    left, scratch = take_matrix(scratch, size, q)
    steps, scratch = take_matrix(scratch, size - fixed, q)
    for c in range(p):
        target = lane(weighted[c])
        for i in range(n):
            target[i] = weight[i] * design[c, i]
    copy(weighted[p:], loose(others))
    collect(cross[:fixed], weighted, pattern, rows, scratch)
    variance_steps(steps, loose(state.by_effect)[A:], squares, pattern)
    multiply(cross[fixed:], steps, pattern, factor, scratch)
    solve(moved, left, cross, pattern, factor, scratch)

    matmul(out[:fixed, :p], weighted, loose(design).T, 2.0, 0.0)
    matmul(out[:fixed, :fixed], cross[:fixed], moved[:fixed].T, -2.0, 1.0)
    matmul(out[fixed:], steps, left.T, 1.0, 0.0)
    for i in range(size):
        for j in range(i):
            out[j, i] = out[i, j]
        for j in range(q):
            state.sensitivities[i, j] = (steps[i - fixed, j] if i >= fixed else 0.0) - state.sensitivities[i, j]
