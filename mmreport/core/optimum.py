"""Runs the search until its result can be certified as a maximum of the likelihood."""

import math
from dataclasses import dataclass

import numpy as np

from mmreport.core.objective import Objective
from mmreport.core.search import Point, descend, propose
from mmreport.core.structures import SINGULAR
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError

CERTIFIED = 1e-6  # the most that the deviance may still be predicted to fall
_STEPS, _ROUNDS = 10, 40  # evaluations between changes of parameterisation, and how many such changes


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended, in whitened units and with the terms in order of elimination."""

    deviance: float
    beta: Vector
    sigma: float
    lambdas: list[Matrix]
    modes: Vector
    shortfall: float  # how far the deviance is predicted to be above the nearest minimum
    evaluations: int
    unbounded: Matrix  # orthonormal directions, one to a row, in which β runs off to infinity

    @property
    def certified(self) -> bool:
        """Whether neither a Newton step nor any added variance would raise the likelihood."""
        return self.shortfall < CERTIFIED


def maximise(objective: Objective) -> Optimum:
    """Search from the objective's start."""
    point = objective(objective.start)
    if not math.isfinite(point.value):
        raise ModelError(
            "The likelihood cannot be computed at the start. Check `start`, and any offset, for huge values."
        )
    for _ in range(_ROUNDS):
        before = point.value
        point, finished = descend(objective, point, _STEPS)
        if objective.point is not point:
            point = objective(point.x)
        shortfall, lambdas = _certify(objective, point)
        if finished and (shortfall < CERTIFIED or before - point.value < CERTIFIED and lambdas is objective.lambdas):
            break
        point = objective(objective.chart(lambdas, point.x))
    point = _snap(objective, point)
    lambdas = [lambda_.copy() for lambda_ in objective.lambdas]
    beta, modes = objective.beta.copy(), objective.modes.copy()
    return Optimum(
        point.value, beta, objective.sigma, lambdas, modes, shortfall, objective.evaluations, objective.unbounded()
    )


def _certify(objective: Objective, point: Point) -> tuple[float, list[Matrix]]:
    """The largest fall in deviance that a Newton step or an added variance promises, and each Λ to go on from."""
    shortfall, lambdas = propose(point, np.zeros_like(point.curvature), 1.0)[1], objective.lambdas
    for t, (term, structure) in enumerate(zip(objective.problem.terms, objective.structures, strict=True)):
        for v in structure.additions(objective.gradients[t]):
            slope, information = v @ objective.gradients[t] @ v, (v @ objective.sums[t] @ v) ** 2 / term.levels
            if slope < 0 and slope**2 > 2 * information * max(shortfall, CERTIFIED):
                shortfall, added = slope**2 / (2 * information), v * math.sqrt(-slope / information)
                lambdas = [*objective.lambdas]
                lambdas[t] = np.linalg.qr(np.vstack([lambdas[t].T, added]), mode="r").T
    return shortfall, lambdas


def _snap(objective: Objective, point: Point) -> Point:
    """Set variances that are all but zero to zero, unless that costs likelihood."""
    kept, snapped = [lambda_.copy() for lambda_ in objective.lambdas], []
    empty = [
        structure.empty_directions(lambda_, 30 * SINGULAR) for structure, lambda_ in zip(objective.structures, kept)
    ]
    if not any(map(len, empty)):
        return point
    snapped = [lambda_ - axes.T @ axes @ lambda_ for lambda_, axes in zip(kept, empty, strict=True)]
    trial = objective(objective.chart(snapped, point.x))
    return trial if trial.value < point.value + 1e-8 else objective(objective.chart(kept, point.x))
