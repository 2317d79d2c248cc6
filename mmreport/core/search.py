"""Trust-region Newton search. It sees only a value, a gradient and a curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmreport.core.batched import dot
from mmreport.core.jit import kernel, part
from mmreport.core.lapack import cholesky, cholesky_solve, eigen
from mmreport.core.views import Matrix, Vector, lane, matrix, take_matrix

NEGLIGIBLE = 1e-9  # a fall in deviance that no printed digit would show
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


def descend(objective: Callable[[Vector], Point], point: Point, most: int) -> tuple[Point, bool]:
    """Go downhill until the predicted fall is negligible, or for at most so many evaluations. Return their number too."""
    radius, correction = 1.0, np.zeros_like(point.curvature)
    for _ in range(most):
        step, gain, length = propose(point, correction, radius)
        if not gain > NEGLIGIBLE:
            return point, True
        trial = objective(point.x + step)
        noise = 1e-13 * abs(point.value)
        ratio = (point.value - trial.value + noise) / (gain + noise)
        if ratio > 1e-3:
            _learn(correction, step, point.gradient, trial.gradient, trial.curvature)
            point = trial
        radius = max(radius, 2 * length) if ratio > 0.7 else radius if ratio > 0.2 else length / 3
    return point, False


def _learn(correction, step, before, after, curvature):
    miss = after - before - (curvature + correction) @ step
    d = miss @ step
    if np.abs(step).max() < 0.1 and abs(d) > 1e-2 * np.linalg.norm(miss) * np.linalg.norm(step):
        correction += np.outer(miss, miss) / d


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
    """Overwrite the gradient by the step, for a model with the given ascending curvatures. Return the predicted fall."""
    flat = _FLAT * max(abs(values[0]), abs(values[-1])) + 1e-100
    shift = max(flat - values[0], 0.0)
    for _ in range(100):  # Newton's method on 1/length, which rises to the root from below
        squared, derivative = 0.0, 0.0
        for i in range(len(x)):
            squared += (x[i] / (values[i] + shift)) ** 2
            derivative += (x[i] / (values[i] + shift)) ** 2 / (values[i] + shift)
        if squared <= (1.01 * radius) ** 2:
            break
        shift += squared / derivative * (np.sqrt(squared) / radius - 1)
    gain = 0.0
    for i in range(len(x)):
        move = -x[i] / (values[i] + shift)
        if i == 0 and values[0] < -flat and squared < radius**2:  # at a saddle only the curvature shows the way down
            move = np.copysign(np.sqrt(move**2 + radius**2 - squared), move)
        gain -= move * (x[i] + values[i] * move / 2)
        x[i] = move
    return gain
