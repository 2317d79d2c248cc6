"""Finds the highest maximum, by climbing from several starts where maxima are known to multiply."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mmreport.core.climb import CERTIFIED, Optimum, climb, empty_directions
from mmreport.core.objective import Objective
from mmreport.core.search import Point, promised_fall
from mmreport.core.structures import SINGULAR
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError

_LENGTHS = -math.log(2) * np.arange(11)  # the log length scales to scan, from the largest distance down
_CLIMBS, _SAME_HILL = 3, 1.0  # cells to climb from, unless their log length is this near to a maximum already found
_ROWS_EACH, _MOST_EFFECTS = 1.4, 2000  # rows for each effect that count as few, and the size at which restarts end
_CLEARLY = 1e-3  # how much lower an uncertified deviance must be to show that a certified one is not the least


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
        best = climb(objective, point, leap=True)
        singular = any(map(len, empty_directions(objective, SINGULAR)))
        if _may_have_rivals(objective, singular) and not len(best.unbounded):
            best = _among_simpler(objective, _among_sizes(objective, best) if singular else best)
        if best.evaluations == objective.evaluations:
            return best
        objective.revisit(best)
        return replace(best, evaluations=objective.evaluations)


def _may_have_rivals(objective: Objective, singular: bool) -> bool:
    """Second maxima come with few levels, or with a singular fit to few rows for each effect."""
    terms, effects, rows = objective.problem.terms, objective.problem.pattern.size, objective.problem.x.shape[1]
    few_levels = any(term.levels <= min(10, 3 * term.width + 3) for term in terms)
    return (few_levels or (singular and rows < _ROWS_EACH * effects)) and effects <= _MOST_EFFECTS


def _among_sizes(objective: Objective, first: Optimum) -> Optimum:
    """Where variance may have gone to the wrong place, come down from a large Λ, and rise from none."""
    if sum(objective.sizes) == 1 and _rises_all_the_way(objective, first):
        return first
    best, varies = first, any(lambda_.any() for lambda_ in first.lambdas)
    for size, leap in [(objective.large, True), (objective.large, False), (1.0, False), (0.0, True)][: 3 + varies]:
        point = objective.revisit(replace(first, lambdas=[size * np.eye(len(lambda_)) for lambda_ in first.lambdas]))
        best = _better(best, climb(objective, point, leap)) if math.isfinite(point.value) else best
    return best


def _rises_all_the_way(objective: Objective, first: Optimum) -> bool:
    """Whether the deviance only grows with the one variance, which a scan shows for much less than a climb."""
    x = objective.point.x
    points = [np.append(x[:-1], objective.large / 3**power) for power in (3, 2, 1, 0)]
    with objective.values_only():
        values = [first.deviance, *(objective(each).value for each in points)]
    return all(before < after for before, after in pairwise(values))


def _among_simpler(objective: Objective, first: Optimum) -> Optimum:
    """Take one source of variance away at a time, and climb if the others promise to make up for it."""
    best, lambdas = first, first.lambdas
    for t, structure in enumerate(objective.structures if sum(objective.sizes) > 1 else ()):
        for lambda_ in structure.simpler(lambdas[t]):
            point = objective.revisit(replace(first, lambdas=[*lambdas[:t], lambda_, *lambdas[t + 1 :]]))
            if point.value - best.deviance < 3 * (promised_fall(point) + 1):
                best = _better(best, climb(objective, point, leap=False))
    return best


def _better(best: Optimum, rival: Optimum) -> Optimum:
    lower = rival.deviance < best.deviance - (CERTIFIED if rival.certified else _CLEARLY)
    return rival if lower or math.isnan(best.deviance) else best


def _among_length_scales(objective: Objective, point: Point) -> Optimum:
    """Scan each process's length scale and size in turn, climb from the best cell, and then from other good ones."""
    lambdas, lengths = [lambda_.copy() for lambda_ in objective.lambdas], objective.lengths
    rivals = []
    for t in (t for t, structure in enumerate(objective.structures) if structure.joint):
        cells = sorted(_best_size(objective, point.x, lambdas, lengths, t, length) for length in _LENGTHS)
        lambdas, lengths = _placed(lambdas, lengths, t, *cells[0][1:])
        rivals += [(t, size, length) for _, size, length in cells[1:_CLIMBS]]
    found = [climb(objective, objective.move(lambdas, point.x, lengths), leap=True)]
    best = found[0]
    for t, size, length in rivals:
        if all(abs(each.lengths[t].mean() - length) > _SAME_HILL or not each.lambdas[t].any() for each in found):
            lambdas, lengths = _placed(best.lambdas, best.lengths, t, size, length)
            point = objective.revisit(replace(best, lambdas=lambdas, lengths=lengths))
            found += [climb(objective, point, leap=True)] if math.isfinite(point.value) else []
            best = min(found, key=lambda each: each.deviance - CERTIFIED * each.certified)
    if best is not found[-1]:
        objective.revisit(best)
    return replace(best, evaluations=objective.evaluations)


def _best_size(
    objective: Objective, x: Vector, lambdas: list[Matrix], lengths: list[Vector], t: int, length: float
) -> tuple[float, float, float]:
    """The least deviance over the scanned sizes at one length scale, with that size and the length."""
    places = [_placed(lambdas, lengths, t, size, length) for size in objective.scan]
    with objective.values_only():
        values = np.nan_to_num([objective.move(place[0], x, place[1]).value for place in places], nan=math.inf)
    return values.min(), objective.scan[values.argmin()], length


def _placed(
    lambdas: list[Matrix], lengths: list[Vector], t: int, size: float, length: float
) -> tuple[list[Matrix], list[Vector]]:
    lambdas, lengths = [*lambdas], [*lengths]
    lambdas[t], lengths[t] = np.array([[size]]), np.full(len(lengths[t]), length)
    return lambdas, lengths
