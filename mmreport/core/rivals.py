"""Where a likelihood may have a higher maximum than the one in hand. Each source yields the points to climb from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmreport.core.climb import Optimum, empty_directions
from mmreport.core.objective import Objective
from mmreport.core.search import Point, promised_fall
from mmreport.core.structures import SINGULAR
from mmreport.core.views import Matrix

_ROWS_EACH = 1.4  # rows for each random effect that count as few
_MOST_EFFECTS = 2000  # beyond this, the maxima that come of little data are too dear to look for
_UNEVEN = 1.25  # the levels' mean size over their harmonic mean, from which small and large ones can disagree
_RELIABLE = 0.8  # unless even the small ones are estimated this well
_SMALL_LEVELS = 1.2  # the size of Λ at which levels of one or two rows begin to count
_NO_RESIDUAL = 1e4  # and that at which σ is all but gone
_STRAINED = 2.0  # the growth in a variance from which it can have a maximum of its own


class Start(NamedTuple):
    """The objective's last point, and whether to leave it by a leap."""

    point: Point
    leap: bool


def rival_starts(objective: Objective, first: Optimum) -> Iterator[Start]:
    """The starts that the design and the first maximum give reason to try. The objective must be at that maximum."""
    terms, effects, rows = objective.problem.terms, objective.problem.pattern.size, objective.problem.x.shape[1]
    if not terms or len(first.unbounded):
        return
    affordable = effects <= _MOST_EFFECTS
    few_levels = [t for t, term in enumerate(terms) if term.levels <= min(10, 3 * term.width + 3)]
    thin = (few_levels and sum(objective.sizes) > 1) or rows < _ROWS_EACH * effects
    if affordable and thin and any(map(len, empty_directions(objective, SINGULAR))):
        yield from _other_sizes(objective, first)
        yield from _simpler(objective, first, range(len(terms)))
        return
    uneven = [t for t, term in enumerate(terms) if term.imbalance > _UNEVEN and _reliability(objective, t) < _RELIABLE]
    if _within_and_between_disagree(objective):
        yield Start(_at_size(objective, first, objective.large), leap=True)
    if affordable:
        simpler = _simpler(objective, first, [t for t in few_levels if terms[t].width > 1])
        yield from (start for start in simpler if _is_promising(start.point, first))
        yield from _small_against_large(objective, first, uneven)


def _other_sizes(objective: Objective, first: Optimum) -> Iterator[Start]:
    """With little data, variance can settle in the wrong place. Come down from large Λ, and rise from none."""
    for size, leap in (objective.large, True), (objective.large, False), (1.0, False), (0.0, True):
        if size or any(lambda_.any() for lambda_ in first.lambdas):
            yield Start(_at_size(objective, first, size), leap)
    if objective.may_fit_exactly:
        yield Start(_at_size(objective, first, _NO_RESIDUAL), leap=False)


def _simpler(objective: Objective, first: Optimum, terms: Iterable[int]) -> Iterator[Start]:
    """Take one source of variance away at a time, for the others to make up for."""
    for t in terms:
        for lambda_ in objective.structures[t].simpler(first.lambdas[t]):
            yield Start(_with_term(objective, first, t, lambda_), leap=False)


def _is_promising(point: Point, first: Optimum) -> bool:
    return point.value - first.deviance < 3 * (promised_fall(point) + 1)


def _small_against_large(objective: Objective, first: Optimum, terms: Iterable[int]) -> Iterator[Start]:
    """A term's few large levels may agree while its small ones scatter. Each side then has its maximum."""
    for t in terms:
        for size in (0.0, _SMALL_LEVELS) if first.lambdas[t].any() else (_SMALL_LEVELS,):
            point = _with_term(objective, first, t, size * np.eye(len(first.lambdas[t])))
            if point.value < first.deviance + 1:
                yield Start(point, leap=False)


def _reliability(objective: Objective, t: int) -> float:
    """The share of a typical level's own estimate that shrinkage leaves, summed over the term's effects."""
    lambda_, slope = objective.lambdas[t], objective.slopes[t]
    return float(np.vdot(lambda_, slope.s @ lambda_)) / slope.levels


def _within_and_between_disagree(objective: Objective) -> bool:
    """Whether coefficients taken from within the levels could pay for the larger variances that they would need.

    A predictor whose slope within levels is unlike its slope between them gives a maximum near each (Maddala, 1971).
    """
    x = objective.problem.x
    if len(x) < 2 and (x == x[:, :1]).all():  # there is no slope
        return False
    gain, before, after = objective.within()
    if not gain > 1:
        return False
    cost, strained = 0.0, False
    for term in objective.problem.terms:
        old, new = (np.square(b[term.effects]).reshape(term.width, -1).sum(axis=1) + 1e-100 for b in (before, after))
        cost, strained = cost + term.levels * np.log(new / old).sum(), strained or (new > _STRAINED * old).any()
    return bool(strained and gain > cost / 2)


def _at_size(objective: Objective, first: Optimum, size: float) -> Point:
    return objective.revisit(replace(first, lambdas=[size * np.eye(len(lambda_)) for lambda_ in first.lambdas]))


def _with_term(objective: Objective, first: Optimum, t: int, lambda_: Matrix) -> Point:
    return objective.revisit(replace(first, lambdas=[*first.lambdas[:t], lambda_, *first.lambdas[t + 1 :]]))
