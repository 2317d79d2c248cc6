"""Linear algebra on batches: the same operation on every level's small matrix."""

from typing import Any

import numpy as np

from mmreport.core.jit import part
from mmreport.core.lapack import matmul
from mmreport.core.views import Batch, Indices, Matrix, Vector, lane

_CHUNK = 512  # levels worked on together, few enough to stay in the fastest cache
_WIDE = 16  # effects from which a batch of one matrix, as a process has, goes to BLAS


@part
def clear(x: Vector) -> None:
    """``x = 0``."""
    for t in range(len(x)):
        x[t] = 0.0


@part
def copy(out: Matrix, x: Matrix) -> None:
    """``out = x``."""
    for i in range(len(out)):
        target, source = lane(out[i]), lane(x[i])
        for t in range(len(target)):
            target[t] = source[t]


@part
def add(out: Matrix, x: Matrix) -> None:
    """``out += x``."""
    for i in range(len(out)):
        target, source = lane(out[i]), lane(x[i])
        for t in range(len(target)):
            target[t] += source[t]


@part
def dot(x: Vector, y: Vector) -> float:
    """``x @ y``."""
    total = 0.0
    for t in range(len(x)):
        total += x[t] * y[t]
    return total


@part
def largest_size(x: Vector) -> float:
    """``abs(x).max()``. Such numbers sort as their bits do, with NaN last, and comparing bits vectorises."""
    bits: Any = 0
    for t in range(len(x)):
        bits = max(bits, np.float64(abs(x[t])).view(np.int64))
    return np.int64(bits).view(np.float64)


@part
def mirror(x: Matrix) -> None:
    """Copy the lower triangle of a matrix to the upper, in strips that stay in cache."""
    for first in range(0, len(x), 16):
        for j in range(min(first + 16, len(x))):
            for i in range(max(first, j + 1), min(first + 16, len(x))):
                x[j, i] = x[i, j]


@part
def mirror_each(x: Batch) -> None:
    """Copy the lower triangle of each level's matrix to the upper."""
    for a in range(len(x)):
        copy(x[:a, a], x[a, :a])


@part
def product(out: Batch, left: Batch, right: Batch, scale: float, keep: bool) -> None:
    """``scale * left @ right`` for each level, added to `out` if `keep`."""
    for first in range(0, out.shape[2], _CHUNK):
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                target = lane(out[i, j, first : first + _CHUNK])
                if not keep:
                    clear(target)
                for c in range(left.shape[1]):
                    x, y = lane(left[i, c, first:]), lane(right[c, j, first:])
                    for t in range(len(target)):
                        target[t] += scale * x[t] * y[t]


@part
def transform(out: Batch, by: Matrix, x: Batch) -> None:
    """``out = x @ by.T`` for each level: one matrix applied to every row. Its zeros cost nothing."""
    if len(by) >= _WIDE and out.shape[2] == 1:
        matmul(out[:, :, 0], x[:, :, 0], by.T, 1.0, 0.0)
        return
    if len(by) >= _WIDE and len(out) == 1:
        matmul(out[0], by, x[0], 1.0, 0.0)
        return
    for i in range(out.shape[0]):
        for first in range(0, out.shape[2], _CHUNK):
            for a in range(out.shape[1]):
                target = lane(out[i, a, first : first + _CHUNK])
                clear(target)
                for c in range(x.shape[1]):
                    weight, source = by[a, c], lane(x[i, c, first:])
                    if weight != 0.0:
                        for t in range(len(target)):
                            target[t] += weight * source[t]


@part
def add_inner(out: Matrix, x: Batch, y: Batch, scale: float) -> None:
    """Add ``scale * x.T @ y``, summed over the levels, to `out`."""
    if len(out) >= _WIDE and x.shape[2] == 1:
        matmul(out, x[:, :, 0].T, y[:, :, 0], scale, 1.0)
        return
    if len(out) >= _WIDE and len(x) == 1:
        matmul(out, x[0], y[0].T, scale, 1.0)
        return
    for i in range(x.shape[0]):
        for a in range(x.shape[1]):
            for c in range(y.shape[1]):
                out[a, c] += scale * dot(lane(x[i, a]), lane(y[i, c]))


@part
def gather(out: Batch, x: Batch, index: Indices) -> None:
    """``out = x[:, :, index]``."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            target, source = lane(out[i, j]), lane(x[i, j])
            for t in range(len(target)):
                target[t] = source[index[t]]


@part
def scatter(out: Batch, x: Batch, index: Indices) -> None:
    """``out[:, :, index] += x``, counting repeats."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            target, source = lane(out[i, j]), lane(x[i, j])
            for t in range(len(source)):
                target[index[t]] += source[t]


@part
def inverse_root(out: Batch, x: Batch) -> float:
    """The inverse Cholesky factors of ``x + I``, and the sum of their log-determinants. Destroys `x`."""
    logdet, k = 0.0, len(x)
    for c in range(k):
        pivot = lane(out[c, c])
        for t in range(len(pivot)):
            pivot[t] = 1.0 / np.sqrt(1.0 + x[c, c, t])
        logdet -= 2 * _log_product(pivot)
        for i in range(c + 1, k):
            clear(lane(out[c, i]))
            clear(lane(out[i, c]))
        for j in range(k):
            if j != c:
                scaled = lane(out[c, j] if j < c else x[j, c])
                for t in range(len(scaled)):
                    scaled[t] *= pivot[t]
        below = x[c + 1 :, c : c + 1]
        product(out[c + 1 :, : c + 1], below, out[c : c + 1, : c + 1], -1.0, True)
        for i in range(c + 1, k):
            product(x[i:, i : i + 1], x[i:, c : c + 1], x[i : i + 1, c : c + 1], -1.0, True)
    return logdet


@part
def _log_product(x: Vector) -> float:
    """The sum of the logs of numbers between 1e-18 and 1, at one logarithm for every 16."""
    total = 0.0
    for first in range(0, len(x), 16):
        running = 1.0
        for value in x[first : first + 16]:
            running *= value
        total += np.log(running)
    return total
