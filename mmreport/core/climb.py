"""Runs the search until its result can be certified as the nearest maximum of the likelihood."""

import math
from dataclasses import dataclass

import numpy as np

from mmreport.core.objective import Objective
from mmreport.core.search import Point, descend, promised_fall, propose
from mmreport.core.structures import SINGULAR, Slope
from mmreport.core.views import Matrix, Vector

CERTIFIED = 1e-6  # the most that the deviance may still be predicted to fall
_ROUNDS, _STEPS = 20, 12  # a round is some scoring leaps, then this many Newton steps in one parameterisation
_QUICK_ROUNDS = 3  # after these the average information is not working, and the observed Hessian takes over
_FAR = 0.3  # predicted fall for each random effect, above which a leap beats a Newton step
_FOOTHOLD = 0.01  # the reliability that the first leaps leave in every direction, since Λ = 0 is a saddle


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended, in whitened units and with the terms in order of elimination."""

    deviance: float
    beta: Vector
    scale: float  # what Λ is relative to: σ, for a Gaussian model
    shape: float | None
    lambdas: list[Matrix]
    lengths: list[Vector]  # each term's log length scales
    modes: Vector
    shortfall: float  # how far the deviance is predicted to be above the nearest minimum
    evaluations: int
    unbounded: Matrix  # orthonormal directions, one to a row, in which β runs off to infinity
    rivals: tuple[tuple[float, Vector], ...] = ()  # the deviance and β where the other certified climbs ended

    @property
    def certified(self) -> bool:
        """Whether neither a Newton step nor any added variance would raise the likelihood."""
        return self.shortfall < CERTIFIED


def climb(objective: Objective, point: Point, leap: bool) -> Optimum:
    """Find the maximum nearest to the point that was evaluated last."""
    for round_ in range(_ROUNDS):
        before = point.value
        point = _leap(objective, point, 0.0 if round_ else _FOOTHOLD) if leap or round_ else point
        if round_ < _QUICK_ROUNDS:
            point, finished = descend(objective, point, _STEPS)
        else:
            point, finished = descend(objective.exactly, objective.exactly(point.x), _STEPS)
        shortfall = promised_fall(point)
        point = point if point is objective.point else objective(point.x)
        if not math.isfinite(point.value + shortfall):
            shortfall = math.inf
            break
        shortfall = max(shortfall, _score(objective, objective.lambdas, objective.slopes)[1])
        shortfall -= min(shortfall, objective.rounding)
        stuck = round_ > _QUICK_ROUNDS and not before - point.value > CERTIFIED
        if (finished and shortfall < CERTIFIED) or stuck:
            break
    return Optimum(
        deviance=_snap(objective, point).value,
        beta=objective.beta,
        scale=objective.scale,
        shape=objective.shape,
        lambdas=[lambda_.copy() for lambda_ in objective.lambdas],
        lengths=objective.lengths,
        modes=objective.modes,
        shortfall=shortfall,
        evaluations=objective.evaluations,
        unbounded=objective.unbounded(),
    )


def _score(
    objective: Objective, lambdas: list[Matrix], slopes: list[Slope], share: float = 1.0, floor: float = 0.0
) -> tuple[list[Matrix], float]:
    """Each term's Λ after a share of a scoring step, and the predicted fall in deviance."""
    terms = zip(objective.structures, lambdas, slopes, strict=True)
    steps = [structure.score(lambda_, slope, share, floor) for structure, lambda_, slope in terms]
    return [lambda_ for lambda_, _ in steps], sum(gain for _, gain in steps)


def _leap(objective: Objective, point: Point, floor: float) -> Point:
    """Take scoring steps in Σ, which cross orders of magnitude and bring back a variance that has vanished."""
    for leaps in range(8 if objective.lambdas else 0):
        lambdas, gain = _score(objective, objective.lambdas, objective.slopes, floor=floor)
        if leaps and gain < _FAR * objective.problem.pattern.size:
            break
        kept = [lambda_.copy() for lambda_ in objective.lambdas]
        slopes = [slope._replace(g=slope.g.copy(), s=slope.s.copy()) for slope in objective.slopes]
        trial = objective.move(lambdas, _newton_step(point, objective.fixed))
        for share in (0.25, 0.03):
            if not trial.value < point.value:
                trial = objective.move(_score(objective, kept, slopes, share)[0], point.x)
        if not trial.value < point.value:
            return objective.move(kept, point.x)
        if gain < _FAR * objective.problem.pattern.size:
            return trial
        point = trial
    return point


def _newton_step(point: Point, size: int) -> Vector:
    """The first so many parameters after a step with the rest held still."""
    if not size:
        return point.x
    x, gradient, scale = point.x[:size], point.gradient[:size], point.scale[:size]
    part = Point(x, point.value, gradient, point.curvature[:size, :size].copy(), scale)
    return x + propose(part, np.zeros((size, size)), 3.0)[0]


def empty_directions(objective: Objective, below: float) -> list[Matrix]:
    """Each term's directions with a standard deviation below the given one, at the last point."""
    pairs = zip(objective.structures, objective.lambdas, strict=True)
    return [structure.empty_directions(lambda_, below) for structure, lambda_ in pairs]


def _without(lambda_: Matrix, axes: Matrix) -> Matrix:
    return lambda_ - axes.T @ axes @ lambda_ if len(axes) < len(lambda_) else np.zeros(lambda_.shape)


def _snap(objective: Objective, point: Point) -> Point:
    """Set variances that are all but zero to zero, unless that costs likelihood."""
    for below in (30 * SINGULAR, SINGULAR):
        empty = empty_directions(objective, below)
        if not any(
            len(axes) and (axes @ lambda_).any() for axes, lambda_ in zip(empty, objective.lambdas, strict=True)
        ):
            break
        kept = [lambda_.copy() for lambda_ in objective.lambdas]
        trial = objective.move(list(map(_without, kept, empty)), point.x)
        if trial.value < point.value + CERTIFIED / 10:
            return trial
        point = objective.move(kept, point.x)
    return point
