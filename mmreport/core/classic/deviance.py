"""lme4's deviance: a pure function of θ, or of θ and β, in the user's units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.batched import copy, dot
from mmreport.core.factor import Factor, factorise, solve
from mmreport.core.jit import kernel, part
from mmreport.core.lapack import cholesky, cholesky_solve, matmul
from mmreport.core.likelihood import LOGP, SCORE, WEIGHT, Response, differentiate
from mmreport.core.pattern import Pattern
from mmreport.core.rows import Rows, assemble, collect, expand
from mmreport.core.views import Matrix, Vector, lane, loose, matrix
from mmreport.errors import ModelError

LINEAR = -1  # the response's code for a Gaussian model
# After the likelihood's four rows, `by_row` holds:
BEGUN = 4  # the same four, at the predictor that every evaluation begins from
START, FIXED, ETA, BEFORE = range(8, 12)  # that predictor; the part of η that is not solved for; η, and the one before
WORKING = 12  # from here: W times each column of X, and then W times the working response


class Settings(NamedTuple):
    """What an evaluation solves for, and how its value is formed."""

    columns: int  # how many columns of X enter the weighted least-squares problem: all or none
    joint: bool  # whether β is solved for with the modes
    dof: int  # of a Gaussian model: n, or n − p for REML
    tolerance: float  # PIRLS stops when the penalised deviance changes by this share
    saturated: float  # the sum of the likelihood's log p at a perfect fit
    constant: float


class System(NamedTuple):
    """The arrays of one fit."""

    mixing: Matrix  # the whitened Λ of every term, as a linear function of θ
    coded: Matrix  # the columns that the searched coefficients multiply
    x: Matrix  # whitened
    lambdas: Vector
    by_row: Matrix
    cross: Matrix  # Zᵀ times the working rows
    solved: Matrix  # K times those, then I − MK times them; b and a follow
    plain: Matrix  # the working rows times X
    gram: Matrix  # the same with the random effects absorbed: R_X transposed, and a last row that holds β


@part
def evaluate(
    parameters: Vector,
    settings: Settings,
    system: System,
    response: Response,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> tuple[float, int]:
    """The deviance, and the number of iterations of penalised iteratively reweighted least squares that it took."""
    by_row, thetas, p = loose(system.by_row), system.mixing.shape[1], settings.columns
    for i in range(len(system.lambdas)):
        system.lambdas[i] = dot(lane(system.mixing[i]), parameters)
    copy(by_row[FIXED : FIXED + 1], matrix(response.offset, 0, 1, len(response.offset)))
    fixed, eta, before = lane(by_row[FIXED]), lane(by_row[ETA]), lane(by_row[BEFORE])
    for c in range(len(parameters) - thetas):
        for i in range(len(fixed)):
            fixed[i] += parameters[thetas + c] * system.coded[c, i]
    effects, earlier = loose(system.solved)[-4:-2], loose(system.solved)[-2:]
    previous = np.inf
    for iteration in range(1, 101):
        at, source = (lane(by_row[START]), by_row[BEGUN:]) if iteration == 1 else (eta, by_row[:])
        if response.code != LINEAR or np.isnan(system.plain[0, 0]):
            _linearise(system, at, source, p, pattern, rows, factor, scratch)
        copy(by_row[BEFORE : BEFORE + 1], matrix(at, 0, 1, len(at)))
        copy(earlier, effects)
        logdet = factorise(pattern, factor, system.lambdas, scratch)  # not refreshed at the mode that it leads to
        logdet_x = _solve(system, settings, pattern, rows, factor, scratch)
        for halvings in range(21):
            penalised = _unit_deviances(by_row, settings, response) + dot(lane(effects[0]), lane(effects[1]))
            if response.code == LINEAR:
                restricted = logdet_x if settings.dof < len(eta) else 0.0
                return logdet + restricted + settings.dof * np.log(penalised) + settings.constant, 1
            if not halvings and abs(previous - penalised) < settings.tolerance * abs(penalised):
                return logdet + penalised + settings.constant, iteration
            if penalised <= previous or iteration == 1:
                break
            for i in range(len(eta)):
                eta[i] = (eta[i] + before[i]) / 2
            for i in range(2 * pattern.size):
                lane(system.solved[-4])[i] = (lane(system.solved[-4])[i] + lane(system.solved[-2])[i]) / 2
        if np.isnan(penalised):
            raise ModelError("PIRLS loop resulted in NaN value")
        if penalised - previous > settings.tolerance:
            raise ModelError("(maxstephalfit) PIRLS step-halvings failed to reduce deviance in pwrssUpdate")
        previous = penalised
    raise ModelError("pwrssUpdate did not converge in (maxit) iterations")


@part
def _unit_deviances(by_row: Matrix, settings: Settings, response: Response) -> float:
    eta, total = lane(by_row[ETA]), 0.0
    if response.code == LINEAR:
        for i in range(len(eta)):
            total += (response.y[i] - eta[i]) ** 2
        return total
    differentiate(by_row, eta, response)
    for logp in lane(by_row[LOGP]):
        total += logp
    return 2 * (settings.saturated - total)


@part
def _linearise(
    system: System, eta: Vector, source: Matrix, p: int, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector
) -> None:
    """Form the cross-products of the weighted least-squares problem at η."""
    working, fixed = loose(system.by_row)[WORKING : WORKING + p + 1], lane(system.by_row[FIXED])
    score, weight = lane(source[SCORE]), lane(source[WEIGHT])
    for c in range(p + 1):
        target = lane(working[c])
        for i in range(len(eta)):
            target[i] = weight[i] * system.x[c, i] if c < p else score[i] + weight[i] * (eta[i] - fixed[i])
    assemble(factor.cross, weight, pattern, rows, scratch)
    collect(loose(system.cross)[: p + 1], working, pattern, rows, scratch)
    system.plain[0, 0] = 0.0
    if p:
        matmul(loose(system.plain)[:, :p], working, loose(system.x).T, 1.0, 0.0)


@part
def _solve(system: System, settings: Settings, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector) -> float:
    """Solve for the whole of b, and of β if joint, and set η. Return log|R_X|²."""
    p, by_row, solved, gram = settings.columns, loose(system.by_row), loose(system.solved), loose(system.gram)
    b, a, cross, logdet = solved[: p + 1], solved[p + 1 : 2 * p + 2], loose(system.cross)[: p + 1], 0.0
    solve(b, a, cross, pattern, factor, scratch)
    copy(solved[-4:-3], b[p:])
    copy(solved[-3:-2], a[p:])
    beta = gram[p:, :p]
    if p:
        copy(gram, loose(system.plain))
        matmul(gram[:, :p], cross, b[:p].T, -1.0, 1.0)
        logdet = cholesky(gram[:p, :p])
        if np.isnan(logdet):
            raise ModelError("Downdated VtV is not positive definite")
        cholesky_solve(gram[:p, :p], beta)
    if p and settings.joint:
        matmul(solved[-4:-3], beta, b[:p], -1.0, 1.0)
        matmul(solved[-3:-2], beta, a[:p], -1.0, 1.0)
    expand(by_row[ETA : ETA + 1], solved[-4:-3], pattern, rows, scratch)
    if p and settings.joint:
        matmul(by_row[ETA : ETA + 1], beta, loose(system.x), 1.0, 1.0)
    eta, fixed = lane(by_row[ETA]), lane(by_row[FIXED])
    for i in range(len(eta)):
        eta[i] += fixed[i]
    return logdet


@kernel
def evaluate_each(
    values: Vector,
    iterations: NDArray[np.int64],
    points: Matrix,
    settings: Settings,
    system: System,
    response: Response,
    pattern: Pattern,
    rows: Rows,
    factor: Factor,
    scratch: Vector,
) -> None:
    """`evaluate` at each row of `points`."""
    for i in range(len(points)):
        values[i], iterations[i] = evaluate(lane(points[i]), settings, system, response, pattern, rows, factor, scratch)
