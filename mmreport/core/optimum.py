"""Runs the search until its result can be certified as a maximum of the likelihood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mmreport.core.objective import Objective
from mmreport.core.search import Point, descend, propose
from mmreport.core.structures import SINGULAR, Slope
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError

CERTIFIED = 1e-6  # the most that the deviance may still be predicted to fall
_ROUNDS, _STEPS = 20, 12  # a round is some scoring leaps, then this many Newton steps in one parameterisation
_QUICK_ROUNDS = 3  # after these the average information is not working, and the observed Hessian takes over
_FAR = 0.3  # predicted fall for each random effect, above which a leap beats a Newton step
_FOOTHOLD = 0.01  # the reliability that the first leaps leave in every direction, since Λ = 0 is a saddle
_LENGTHS = -math.log(2) * np.arange(11)  # the log length scales to scan, from the largest distance down
_CLIMBS, _SAME_HILL = 3, 1.0  # cells to climb from, unless their log length is this near to a maximum already found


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

    @property
    def certified(self) -> bool:
        """Whether neither a Newton step nor any added variance would raise the likelihood."""
        return self.shortfall < CERTIFIED


def maximise(objective: Objective) -> Optimum:
    """Search from the objective's start, and from others where that may have missed the highest maximum.

    The objective is left at the result.
    """
    with objective.threads:
        point = objective(objective.start)
        if not math.isfinite(point.value):
            raise ModelError("The likelihood cannot be computed at the start. Look for huge values in any offset.")
        if any(structure.joint for structure in objective.structures):
            return _among_length_scales(objective, point)
        best = _climb(objective, point, leap=True)
        if not _may_have_rivals(objective, best):
            return best
        for size in (size for size in objective.restarts if size or any(map(np.any, best.lambdas))):
            point = objective.revisit(replace(best, lambdas=[size * np.eye(len(lambda_)) for lambda_ in best.lambdas]))
            rival = _climb(objective, point, leap=not size) if math.isfinite(point.value) else best
            best = rival if rival.certified and rival.deviance < best.deviance - CERTIFIED else best
        objective.revisit(best)
        return replace(best, evaluations=objective.evaluations)


def _among_length_scales(objective: Objective, point: Point) -> Optimum:
    """Scan each process's length scale and size in turn, climb from the best cell, and then from other good ones."""
    lambdas, lengths = [lambda_.copy() for lambda_ in objective.lambdas], objective.lengths
    rivals = []
    for t in (t for t, structure in enumerate(objective.structures) if structure.joint):
        cells = sorted(_best_size(objective, point.x, lambdas, lengths, t, length) for length in _LENGTHS)
        lambdas, lengths = _placed(lambdas, lengths, t, *cells[0][1:])
        rivals += [(t, size, length) for _, size, length in cells[1:_CLIMBS]]
    found = [_climb(objective, objective.move(lambdas, point.x, lengths), leap=True)]
    best = found[0]
    for t, size, length in rivals:
        if all(abs(each.lengths[t].mean() - length) > _SAME_HILL or not each.lambdas[t].any() for each in found):
            lambdas, lengths = _placed(best.lambdas, best.lengths, t, size, length)
            point = objective.revisit(replace(best, lambdas=lambdas, lengths=lengths))
            found += [_climb(objective, point, leap=True)] if math.isfinite(point.value) else []
            best = min(found, key=lambda each: each.deviance - CERTIFIED * each.certified)
    if best is not found[-1]:
        objective.revisit(best)
    return replace(best, evaluations=objective.evaluations)


def _best_size(
    objective: Objective, x: Vector, lambdas: list[Matrix], lengths: list[Vector], t: int, length: float
) -> tuple[float, float, float]:
    """The least deviance over the scanned sizes at one length scale, with that size and the length."""
    objective.sloped = objective.curved = False
    places = [_placed(lambdas, lengths, t, size, length) for size in objective.scan]
    values = np.nan_to_num([objective.move(place[0], x, place[1]).value for place in places], nan=math.inf)
    objective.sloped = objective.curved = True
    return values.min(), objective.scan[values.argmin()], length


def _placed(
    lambdas: list[Matrix], lengths: list[Vector], t: int, size: float, length: float
) -> tuple[list[Matrix], list[Vector]]:
    lambdas, lengths = [*lambdas], [*lengths]
    lambdas[t], lengths[t] = np.array([[size]]), np.full(len(lengths[t]), length)
    return lambdas, lengths


def _may_have_rivals(objective: Objective, optimum: Optimum) -> bool:
    """Second maxima come with a singular fit to few levels, or to few rows for each effect."""
    terms, effects = objective.problem.terms, objective.problem.pattern.size
    thin = (
        any(term.levels <= min(10, 3 * term.width + 3) for term in terms)
        or objective.problem.x.shape[1] < 1.4 * effects
    )
    return thin and effects <= 2000 and not len(optimum.unbounded) and any(map(len, _empty(objective, SINGULAR)))


def _climb(objective: Objective, point: Point, leap: bool) -> Optimum:
    """Find the maximum nearest to the point that was evaluated last."""
    for round_ in range(_ROUNDS):
        before = point.value
        point = _leap(objective, point, 0.0 if round_ else _FOOTHOLD) if leap or round_ else point
        if round_ < _QUICK_ROUNDS:
            point, finished = descend(objective, point, _STEPS)
        else:
            point, finished = descend(objective.exactly, objective.exactly(point.x), _STEPS)
        shortfall = propose(point, np.zeros(point.curvature.shape), 1.0)[1]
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


def _empty(objective: Objective, below: float) -> list[Matrix]:
    pairs = zip(objective.structures, objective.lambdas, strict=True)
    return [structure.empty_directions(lambda_, below) for structure, lambda_ in pairs]


def _without(lambda_: Matrix, axes: Matrix) -> Matrix:
    return lambda_ - axes.T @ axes @ lambda_ if len(axes) < len(lambda_) else np.zeros(lambda_.shape)


def _snap(objective: Objective, point: Point) -> Point:
    """Set variances that are all but zero to zero, unless that costs likelihood."""
    for below in (30 * SINGULAR, SINGULAR):
        empty = _empty(objective, below)
        if not any(map(len, empty)):
            break
        kept = [lambda_.copy() for lambda_ in objective.lambdas]
        trial = objective.move(list(map(_without, kept, empty)), point.x)
        if trial.value < point.value + CERTIFIED / 10:
            return trial
        point = objective.move(kept, point.x)
    return point
