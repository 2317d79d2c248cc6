"""Chooses the order of elimination, and builds the pattern and the rows of Z that follow from it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import kernel
from mmreport.core.parts import Shape, arrange
from mmreport.core.pattern import Pattern
from mmreport.core.rows import Rows
from mmreport.core.sparsity import FEWEST, Plan, plan_for
from mmreport.core.views import Indices, Matrix

_Border = tuple[Indices, Indices, Indices]
_NONE = np.empty(0, np.uint32)
_BLAS_GAIN = 30  # how much faster BLAS multiplies than an indexed loop does


@kernel
def _find_parents(parents: Indices, inner: Indices, outer: Indices) -> bool:
    """Fill in the outer level that holds each inner level, or return False if the two are not nested."""
    for i in range(len(inner)):
        if parents[inner[i]] != outer[i]:
            if parents[inner[i]] != 0xFFFFFFFF:
                return False
            parents[inner[i]] = outer[i]
    return True


@kernel
def _sort_rows(order: Indices, start: Indices, codes: Indices) -> bool:
    """Counting sort, which leaves each level's first row in `start`. Returns False if the rows are in order already."""
    shuffled = False
    for i in range(1, len(codes)):
        shuffled |= codes[i] < codes[i - 1]
    if not shuffled:
        for i in range(len(codes)):
            start[codes[i] + 1] = i + 1
        return False
    for code in codes:
        start[code] += 1
    for j in range(1, len(start)):
        start[j] += start[j - 1]
    for i in range(len(codes) - 1, -1, -1):
        start[codes[i]] -= 1
        order[start[codes[i]]] = i
    return True


def longest_chain(shapes: Sequence[Shape]) -> tuple[list[int], list[Indices]]:
    """The nested terms, innermost first, that hold the most random effects, and the parents of each one's levels."""
    chains: dict[int, tuple[int, list[int], list[Indices]]] = {}
    for t in sorted(
        (t for t, shape in enumerate(shapes) if shape.members is None), key=lambda t: (shapes[t].levels, -t)
    ):
        best: tuple[int, list[int], list[Indices]] = (0, [], [])
        for outer, (size, chain, links) in reversed(chains.items()):
            if size > best[0]:
                parents = np.full(shapes[t].levels, 0xFFFFFFFF, np.uint32)
                if _find_parents(parents, shapes[t].codes, shapes[outer].codes):
                    best = size, chain, [parents, *links]
        chains[t] = best[0] + shapes[t].size, [t, *best[1]], best[2]
    return max(reversed(chains.values()), key=lambda chain: chain[0], default=(0, [], []))[1:]


def sort_rows(shape: Shape) -> tuple[Indices | None, Indices]:
    """The order that sorts the rows by a term's levels, or None if they are sorted, and each level's first row."""
    order, start = np.empty(len(shape.codes), np.uint32), np.zeros(shape.levels + 1, np.uint32)
    return order if _sort_rows(order, start, shape.codes) else None, start


def _edges(level: NDArray, column: NDArray, levels: int, columns: int) -> _Border:
    """Merge repeated (level, column) pairs into edges: each level's first edge, the columns, and each pair's edge."""
    if not columns:
        return np.zeros(levels + 1, np.uint32), _NONE, _NONE
    pairs = level.astype(np.int64) * columns + column
    if levels * columns > 4 * len(pairs) or columns >= FEWEST:
        distinct, slots = _distinct(pairs, levels * columns)
        start = np.searchsorted(distinct, np.arange(levels + 1) * columns)
        apart = columns >= FEWEST and len(distinct) < 1.5 * columns  # the levels hardly share a column
        if apart or _BLAS_GAIN * np.square(np.diff(start)).sum() < levels * columns**2:
            return start.astype(np.uint32), (distinct % columns).astype(np.uint32), slots.astype(np.uint32)
    every = np.arange(levels * columns, dtype=np.uint32)
    return np.arange(levels + 1, dtype=np.uint32) * columns, every % columns, pairs.astype(np.uint32)


def _distinct(values: NDArray, bound: int) -> tuple[NDArray, NDArray]:
    """The distinct values, and each one's place among them. Marking them in a table beats sorting, if it is small."""
    if bound > 30 * len(values):
        return np.unique(values, return_inverse=True)
    seen, places = np.zeros(bound, bool), np.empty(bound, np.uint32)
    seen[values] = True
    distinct = np.flatnonzero(seen)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[values]


def _entries(shapes: Sequence[Shape], z: Matrix) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """The rows, columns and values of the remainder's part of Z."""
    if not shapes:
        return _NONE, _NONE, np.empty(0)
    effects = [shape for shape in shapes for _ in range(shape.width)]
    if any(shape.members is not None for shape in shapes):
        return _sparse_entries(effects, z)
    columns = np.empty(z.shape[::-1], np.uint32)
    for c, (shape, first) in enumerate(zip(effects, accumulate((s.levels for s in effects), initial=0), strict=False)):
        np.add(shape.codes, first, out=columns[:, c])
    return np.arange(z.shape[1], dtype=np.uint32).repeat(len(z)), columns.ravel(), z.T.ravel()


def _sparse_entries(effects: Sequence[Shape], z: Matrix) -> tuple[Indices, Indices, NDArray[np.float64]]:
    from scipy import sparse

    blocks, n = [], z.shape[1]
    for shape, values in zip(effects, z, strict=True):
        if shape.members is None:
            blocks.append(sparse.csr_array((values, shape.codes.astype(np.intp), np.arange(n + 1)), (n, shape.levels)))
        else:
            weights = shape.members.data * values.repeat(np.diff(shape.members.indptr))
            blocks.append(sparse.csr_array((weights, shape.members.indices, shape.members.indptr), (n, shape.levels)))
    whole = sparse.hstack(blocks, format="csr").sorted_indices()
    return np.arange(n, dtype=np.uint32).repeat(np.diff(whole.indptr)), whole.indices.astype(np.uint32), whole.data


def lay_out(
    shapes: Sequence[Shape], tiers: int, parents: Sequence[Indices], start: Indices, z: Matrix
) -> tuple[Pattern, Rows]:
    """The pattern and rows for terms in order of elimination, with sorted rows."""
    height, rest = sum(shape.width for shape in shapes[:tiers]), sum(shape.size for shape in shapes[tiers:])
    row, column, value = _entries(shapes[tiers:], z[height:])
    place, borders = column, _borders(shapes[:tiers], parents, row, column, rest)
    if plan := rest >= FEWEST and _plan(shapes[tiers:], borders, row, column, z.shape[1]):
        place = np.argsort(plan.order).astype(np.uint32)[column]
        by_place = np.argsort(row.astype(np.int64) * rest + place, kind="stable")
        column, place, value = column[by_place], place[by_place], value[by_place]
        borders = _borders(shapes[:tiers], parents, row, place, rest)
    rows = Rows(start, z[:height], row, column, place, borders[0][2] if tiers else _NONE, value)
    return arrange(shapes, _links(parents, borders), plan or None), rows


def _borders(
    tiers: Sequence[Shape], parents: Sequence[Indices], row: Indices, column: Indices, rest: int
) -> list[_Border]:
    borders = [_edges(tiers[0].codes[row], column, tiers[0].levels, rest)] if tiers else []
    for parent, outer in zip(parents, tiers[1:], strict=True):
        first, columns, _ = borders[-1]
        borders.append(_edges(parent.repeat(np.diff(first)), columns, outer.levels, rest))
    return borders


def _plan(shapes: Sequence[Shape], borders: list[_Border], row: Indices, column: Indices, rows: int) -> Plan | None:
    """Once the tiers are gone, each of the last one's levels couples all its edges. With no tier, each row does."""
    if borders and len(borders[-1][1]) == (len(borders[-1][0]) - 1) * sum(shape.size for shape in shapes):
        return None
    coupled = borders[-1][:2] if borders else (np.searchsorted(row, np.arange(rows + 1)).astype(np.uint32), column)
    return plan_for([(shape.width, shape.levels, shape.joint) for shape in shapes], *coupled)


def _links(parents: Sequence[Indices], borders: list[_Border]) -> list[list[Indices]]:
    """Each tier's edges, their slots in the next tier, and its levels' ancestors."""
    return [
        [first, columns, slots if t + 1 < len(borders) else _NONE, *accumulate(parents[t:], lambda x, up: up[x])]
        for t, ((first, columns, _), (*_, slots)) in enumerate(pairwise([*borders, *borders[-1:]]))
    ]
