"""Symmetric matrices on the remainder, which hold the waves' columns in their fronts and the rest as dense squares.

Columns are counted in order of elimination, from the start of the remainder. The first `sparse` are the waves'.
"""

import numpy as np

from mmreport.core.jit import part
from mmreport.core.lapack import add_gram, matmul
from mmreport.core.pattern import HOME, Pattern, dense_square, edges_of
from mmreport.core.ragged import Edges, stacked
from mmreport.core.views import Indices, Matrix, Vector, lane, tail


@part
def square_rows(column: int, pattern: Pattern) -> tuple[int, int]:
    """The square that holds a column has entry (i, j) at ``origin + i * step + j`` in a store. Return those two."""
    square = pattern.squares[pattern.places[HOME, column] if len(pattern.squares) > 1 else np.uint32(0)]
    return square.at - (square.start - pattern.size + pattern.remainder) * (square.order + 1), square.order


@part
def locate(out: Vector, columns: Indices, pattern: Pattern) -> None:
    """Where a store holds the entry of each of some ascending columns with the first, which is a wave's."""
    wave, first = pattern.parts[pattern.places[HOME, columns[0]]], columns[0] + pattern.size - pattern.remainder
    k, levels, edges = wave.width, wave.levels, edges_of(pattern, wave)
    effect = (first - wave.start) // levels
    level = first - wave.start - effect * levels
    row, edge = wave.front + k * k * levels + effect * wave.edges, np.int64(edges.start[level])
    for e in range(len(columns)):
        ahead = np.int64(columns[e]) - np.int64(columns[0])
        if first + ahead < wave.start + k * levels:  # another effect of the same level, so in the head's lower triangle
            out[e] = wave.front + (effect * levels + ahead) * k + effect * levels + level
        else:
            while edges.column[edge] < columns[e]:
                edge += 1
            out[e] = row + edge


@part
def subtract_border_gram(store: Vector, border: Matrix, edges: Edges, pattern: Pattern, scratch: Vector) -> None:
    """Subtract ``border.T @ border`` from the remainder's lower triangle."""
    if edges.full:
        square = dense_square(store, pattern.squares[0])
        add_gram(square, stacked(border, len(square)), -1.0)
        return
    for j in range(len(edges.start) - 1):
        first, last = np.int64(edges.start[j]), np.int64(edges.start[j + 1])
        while first < last and edges.column[first] < pattern.sparse:
            locate(scratch, edges.column[first:last], pattern)
            for a in range(len(border)):
                for e in range(last - first):
                    store[int(scratch[e])] -= border[a, first] * border[a, first + e]
            first += 1
        columns = edges.column[first:last]
        origin, step = square_rows(columns[0], pattern) if len(columns) else (0, 0)
        for a in range(len(border)):
            values = lane(border[a, first:])
            for e in range(len(columns)):
                row, value = tail(store, origin + step * columns[e]), values[e]
                for f in range(e + 1):
                    row[columns[f]] -= value * values[f]


@part
def border_sandwich(
    out: Matrix, border: Matrix, store: Vector, edges: Edges, pattern: Pattern, scratch: Vector
) -> None:
    """``out = border @ remainder``, on the edges alone."""
    if edges.full:
        square = dense_square(store, pattern.squares[0])
        matmul(stacked(out, len(square)), stacked(border, len(square)), square, 1.0, 0.0)
        return
    for j in range(len(edges.start) - 1):
        first, last = np.int64(edges.start[j]), np.int64(edges.start[j + 1])
        split = first
        while split < last and edges.column[split] < pattern.sparse:
            split += 1
        columns = edges.column[split:last]
        origin, step = square_rows(columns[0], pattern) if len(columns) else (0, 0)
        for a in range(len(border)):
            values, target = lane(border[a, split:]), lane(out[a, split:])
            for e in range(len(columns)):
                row, value, total = tail(store, origin + step * columns[e]), values[e], 0.0
                for f in range(e):
                    entry = row[columns[f]]
                    total += entry * values[f]
                    target[f] += entry * value
                target[e] = total + row[columns[e]] * value
        for f in range(split - 1, first - 1, -1):
            locate(scratch, edges.column[f:last], pattern)
            for a in range(len(border)):
                total = store[int(scratch[0])] * border[a, f]
                for e in range(1, last - f):
                    entry = store[int(scratch[e])]
                    total += entry * border[a, f + e]
                    out[a, f + e] += entry * border[a, f]
                out[a, f] = total


@part
def reorder(x: Matrix, way: int, pattern: Pattern, scratch: Vector) -> None:
    """Permute the remainder's part of some vectors by a row of ``pattern.places``."""
    for i in range(len(x) if pattern.places.size else 0):
        values = lane(x[i, pattern.size - pattern.remainder :])
        for j in range(len(values)):
            scratch[j] = values[pattern.places[way, j]]
        for j in range(len(values)):
            values[j] = scratch[j]
