"""lme4's simplex search. Its stalls come from rules for expanding and accepting that are not the textbook's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.classic.deviance import evaluate
from mmreport.core.classic.surface import Surface
from mmreport.core.jit import kernel, part
from mmreport.core.views import Matrix, Vector

_CENTRE, _REFLECTED, _TRIAL, _BEST = range(4)


class _Simplex(NamedTuple):
    vertices: Matrix
    values: Vector  # NaN for a vertex that has yet to be evaluated; the last entry is the best value seen
    points: Matrix
    lower: Vector
    tolerances: Vector
    evaluations: NDArray[np.int64]


def simplex(
    surface: Surface, start: Vector, lower: Vector, steps: Vector, tolerances: Vector, most: int
) -> tuple[Vector, bool]:
    """The best point evaluated, and whether the search stopped by itself within so many evaluations."""
    size = len(start)
    values = np.append(np.full(size + 1, np.nan), np.inf)
    vertices = start + np.vstack([np.zeros(size), np.diag(steps)])
    state = _Simplex(vertices, values, np.tile(start, (4, 1)), lower, tolerances, np.zeros(1, np.int64))
    finished = False
    while not finished and state.evaluations[0] <= most:
        finished = _advance(state, min(state.evaluations[0] + surface.batch, most + 1), surface.arguments)
    surface.evaluations += int(state.evaluations[0])
    return state.points[_BEST], finished


@kernel
def _advance(state: _Simplex, until: int, arguments: tuple[Any, ...]) -> bool:
    """Take rounds until the count of evaluations is reached. Return whether the search has stopped."""
    vertices, values, size = state.vertices, state.values, len(state.lower)
    centre, reflected, trial = state.points[_CENTRE], state.points[_REFLECTED], state.points[_TRIAL]
    while state.evaluations[0] < until:
        worst = best = 0
        for i in range(size + 1):
            if np.isnan(values[i]):
                values[i] = _value(state, vertices[i], arguments)
            worst, best = i if values[i] > values[worst] else worst, i if values[i] < values[best] else best
        if _centre_and_test(centre, vertices, worst, state.tolerances):
            return True
        if _step(reflected, centre, 1.0, vertices[worst], state.lower):
            return True
        kept, value = reflected, _value(state, reflected, arguments)
        expand = value < values[best]
        if expand or not value < values[worst]:
            if _step(trial, centre, 2.0 if expand else -0.5, vertices[worst], state.lower):
                return True
            other = _value(state, trial, arguments)
            if other < values[worst]:
                kept, value = trial, other
        if value < values[worst]:
            values[worst] = value
            for j in range(size):
                vertices[worst, j] = kept[j]
            continue
        for i in range(size + 1):
            values[i] = np.nan
            if i != best and _step(vertices[i], vertices[best], -0.5, vertices[i], state.lower):
                return True
    return False


@part
def _value(state: _Simplex, x: Vector, arguments: tuple[Any, ...]) -> float:
    value = evaluate(x, *arguments)[0]
    state.evaluations[0] += 1
    if value < state.values[-1]:
        state.values[-1] = value
        for j in range(len(x)):
            state.points[_BEST, j] = x[j]
    return np.inf if np.isnan(value) else value


@part
def _centre_and_test(centre: Vector, vertices: Matrix, worst: int, tolerances: Vector) -> bool:
    """Find the centroid of all but the worst vertex, and whether every vertex is within the tolerances of it."""
    small = True
    for j in range(len(centre)):
        total = 0.0
        for i in range(len(vertices)):
            total += vertices[i, j] if i != worst else 0.0
        centre[j] = total / len(centre)
        for i in range(len(vertices)):
            small &= abs(vertices[i, j] - centre[j]) < tolerances[j]
    return small


@part
def _step(out: Vector, centre: Vector, scale: float, away_from: Vector, lower: Vector) -> bool:
    """Step from the centre, clipped to the bounds. Return whether that lands on the centre or the other point."""
    on_centre = on_other = True
    for j in range(len(out)):
        x = max(centre[j] + scale * (centre[j] - away_from[j]), lower[j])
        on_centre &= abs(x - centre[j]) <= 1e-13 * (abs(x) + abs(centre[j]))
        on_other &= abs(x - away_from[j]) <= 1e-13 * (abs(x) + abs(away_from[j]))
        out[j] = x
    return on_centre or on_other
