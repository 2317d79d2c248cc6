"""Trust-region Newton search. It sees only a value, a gradient and a curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmreport.core.batched import dot
from mmreport.core.jit import kernel, part
from mmreport.core.lapack import cholesky, cholesky_solve, eigen
from mmreport.core.views import Matrix, Vector, lane, matrix, take_matrix

NEGLIGIBLE = 1e-9  # a fall in deviance that no printed digit would show
_FAINT = 1e-5  # and one that rounding can hide
_NEAR = 1.0  # a predicted fall below which the curvature is steady enough to learn from
_FLAT = 1e-10  # curvature that is rounding error beside the largest


class Point(NamedTuple):
    """An objective's value and derivatives at `x`. Steps are measured in units of each parameter's `scale`."""

    x: Vector
    value: float
    gradient: Vector
    curvature: Matrix
    scale: Vector


def propose(point: Point, correction: Matrix, radius: float) -> tuple[Vector, float, float]:
    """The step that minimises the quadratic model within a radius, the fall that the model predicts, and its length."""
    size = len(point.x)
    step, scratch = np.empty(size), np.empty(size * (size + 44))
    return step, *_trust_step(step, point.gradient, point.curvature, correction, point.scale, radius, scratch)


def promised_fall(point: Point) -> float:
    """The fall that the quadratic model predicts within a unit step."""
    return propose(point, np.zeros(point.curvature.shape), 1.0)[1]


def descend(objective: Callable[[Vector], Point], point: Point, most: int) -> tuple[Point, bool]:
    """Go downhill for at most so many steps. Return the best point, and whether the predicted fall is negligible."""
    radius, correction = 1.0, np.zeros(point.curvature.shape)
    step, gain, length = propose(point, correction, radius)
    for _ in range(most):
        if not gain > NEGLIGIBLE:
            break
        trial = objective(point.x + step)
        ratio = _fall(point, trial, step, gain) / gain
        if ratio > 1e-3 and gain < _NEAR:
            _learn(
                correction,
                step,
                point.gradient,
                point.curvature,
                trial.gradient,
                trial.curvature,
                np.empty((2, len(step))),
            )
        else:
            correction.fill(0.0)
        point = trial if ratio > 1e-3 else point
        radius = max(radius, 2 * length) if ratio > 0.7 else radius if ratio > 0.2 else length / 3
        step, gain, length = propose(point, correction, radius)
    return point, not gain > NEGLIGIBLE


def _fall(point: Point, trial: Point, step: Vector, gain: float) -> float:
    """How far the value fell. Near the end that is lost in rounding, but the gradients still show it."""
    fall = point.value - trial.value
    if gain < _FAINT and abs(fall) < 10 * _FAINT:
        return -float((point.gradient + trial.gradient) @ step) / 2
    return fall


@kernel
def _learn(
    correction: Matrix, step: Vector, old_slope: Vector, old: Matrix, new_slope: Vector, new: Matrix, scratch: Matrix
) -> None:
    """A BFGS update of the correction, so that the corrected curvature explains the change in the gradient."""
    seen, expected = scratch[0], scratch[1]
    for i in range(len(step)):
        ahead = dot(new[i], step)
        seen[i] = new_slope[i] - old_slope[i] + (ahead - dot(old[i], step)) / 2
        expected[i] = ahead + dot(correction[i], step)
    along_seen, along_expected = dot(seen, step), dot(expected, step)
    if along_seen > 0.02 * along_expected > 0:
        for i in range(len(step)):
            for j in range(len(step)):
                correction[i, j] += seen[i] * seen[j] / along_seen - expected[i] * expected[j] / along_expected


@part
def _scaled_model(model: Matrix, curvature: Matrix, correction: Matrix, scale: Vector) -> None:
    for i in range(len(scale)):
        for j in range(len(scale)):
            model[i, j] = (curvature[i, j] + correction[i, j]) * scale[i] * scale[j]


@kernel
def _trust_step(
    step: Vector, gradient: Vector, curvature: Matrix, correction: Matrix, scale: Vector, radius: float, scratch: Vector
) -> tuple[float, float]:
    size = len(step)
    model, scratch = take_matrix(scratch, size, size)
    slope, values, along, scratch = scratch[:size], scratch[size : 2 * size], scratch[2 * size :], scratch[3 * size :]
    for i in range(size):
        slope[i] = gradient[i] * scale[i]
        step[i] = -slope[i]
    _scaled_model(model, curvature, correction, scale)
    definite = not np.isnan(cholesky(model))
    cholesky_solve(model, matrix(step, 0, 1, size))
    gain = -dot(slope, step) / 2
    if not (definite and dot(step, step) <= radius * radius):
        _scaled_model(model, curvature, correction, scale)
        eigen(model, values, scratch)
        for i in range(size):
            along[i] = dot(lane(model[i]), slope)
        gain = _solve_on_axes(along[:size], values, radius)
        for j in range(size):
            step[j] = 0.0
            for i in range(size):
                step[j] += along[i] * model[i, j]
    length = np.sqrt(dot(step, step))
    for i in range(size):
        step[i] *= scale[i]
    return gain, length


@part
def _solve_on_axes(x: Vector, values: Vector, radius: float) -> float:
    """Overwrite the gradient by the step, for a model with the given curvatures, and return the predicted fall.

    Negative curvature counts by its size. Near Λ = 0 it holds over so short a range that trusting it stalls the search.
    """
    shift = _FLAT * max(abs(values[0]), abs(values[-1])) + 1e-100
    for _ in range(100):  # Newton's method on 1/length, which rises to the root from below
        squared, derivative = 0.0, 0.0
        for i in range(len(x)):
            squared += (x[i] / (abs(values[i]) + shift)) ** 2
            derivative += x[i] ** 2 / (abs(values[i]) + shift) ** 3
        if squared <= (1.01 * radius) ** 2:
            break
        shift += squared / derivative * (np.sqrt(squared) / radius - 1)
    gain = 0.0
    for i in range(len(x)):
        move = -x[i] / (abs(values[i]) + shift)
        gain -= move * (x[i] + abs(values[i]) * move / 2)
        x[i] = move
    return gain
