"""Linear algebra on ragged arrays, in which level j owns the columns from ``start[j]`` to ``start[j + 1]``.

The columns are either the data's rows, sorted by level, or the edges that join a level to the remainder.
"""

from typing import NamedTuple

from mmreport.core.batched import clear
from mmreport.core.jit import part, viewer
from mmreport.core.lapack import matmul
from mmreport.core.views import Batch, Indices, Matrix, lane, strided


class Edges(NamedTuple):
    """The remainder's columns that each level touches, ascending. If `full`, all of them, for BLAS to work on."""

    start: Indices
    column: Indices
    full: bool


@part
def ragged_product(out: Matrix, left: Batch, x: Matrix, start: Indices, scale: float, keep: bool) -> None:
    """``scale * left @ x`` on each level's columns, added to `out` if `keep`."""
    for a in range(len(out)):
        target = lane(out[a])
        if not keep:
            clear(target)
        for c in range(len(x)):
            weights, source = lane(left[a, c]), lane(x[c])
            for j in range(len(weights)):
                weight = scale * weights[j]
                for e in range(start[j], start[j + 1]):
                    target[e] += weight * source[e]


@part
def ragged_inner(out: Batch, x: Matrix, y: Matrix, start: Indices, keep: bool) -> None:
    """``x @ y.T`` on each level's columns, added to `out` if `keep`."""
    count = out.shape[2]
    chunk = 1 + 1024 * count // (1 + x.shape[1])  # levels whose columns stay in cache together
    for first in range(0, count, chunk):
        for a in range(len(x)):
            for c in range(len(y)):
                target, left, right = lane(out[a, c]), lane(x[a]), lane(y[c])
                for j in range(first, min(first + chunk, count)):
                    total = target[j] if keep else 0.0
                    for e in range(start[j], start[j + 1]):
                        total += left[e] * right[e]
                    target[j] = total


@viewer
def stacked(border: Matrix, width: int) -> Matrix:
    """A full border as one matrix, with a row for each effect and level."""
    return strided(border, 0, (border.size // width, width), (width, 1))


@viewer
def _flattened(x: Batch) -> Matrix:
    return strided(x, 0, (x.shape[0], x.shape[1] * x.shape[2]), (x.strides[0] // 8, 1))


@part
def add_from_remainder(out: Batch, border: Matrix, x: Matrix, edges: Edges, scale: float) -> None:
    """Add ``scale * x @ border.T`` to `out`, for vectors `x` on the remainder."""
    if edges.full:
        matmul(_flattened(out), x, stacked(border, x.shape[1]).T, scale, 1.0)
        return
    for i in range(len(x)):
        for a in range(len(border)):
            target, values, source = lane(out[i, a]), lane(border[a]), lane(x[i])
            for j in range(len(target)):
                total = 0.0
                for e in range(edges.start[j], edges.start[j + 1]):
                    total += values[e] * source[edges.column[e]]
                target[j] += scale * total


@part
def add_to_remainder(out: Matrix, border: Matrix, x: Batch, edges: Edges, scale: float) -> None:
    """Add ``scale * x @ border`` to vectors `out` on the remainder."""
    if edges.full:
        matmul(out, _flattened(x), stacked(border, out.shape[1]), scale, 1.0)
        return
    for i in range(len(out)):
        for a in range(len(border)):
            target, values, source = lane(out[i]), lane(border[a]), lane(x[i, a])
            for j in range(len(source)):
                weight = scale * source[j]
                for e in range(edges.start[j], edges.start[j + 1]):
                    target[edges.column[e]] += weight * values[e]
