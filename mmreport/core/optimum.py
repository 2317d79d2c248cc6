"""Finds the highest maximum, by climbing from several starts where maxima are known to multiply."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from mmreport.core.climb import CERTIFIED, Optimum, climb
from mmreport.core.objective import Objective
from mmreport.core.rivals import rival_starts
from mmreport.core.search import Point
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError

_LENGTHS = -math.log(2) * np.arange(11)  # the log length scales to scan, from the largest distance down
_CLIMBS, _SAME_HILL = 3, 1.0  # cells to climb from, unless their log length is this near to a maximum already found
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
        first = climb(objective, point, leap=True)
        starts = rival_starts(objective, first)
        found = [first, *(climb(objective, point, leap) for point, leap in starts if math.isfinite(point.value))]
        if first.evaluations == objective.evaluations:
            return first
        objective.revisit(best := reduce(_better, found))
        rivals = tuple((each.deviance, each.beta) for each in found if each.certified and each is not best)
        return replace(best, evaluations=objective.evaluations, rivals=rivals)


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
