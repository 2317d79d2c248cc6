"""Products with Z, the only steps that visit every row of the data."""

from typing import NamedTuple

from mmreport.core.batched import clear, mirror, mirror_each
from mmreport.core.jit import part, shared
from mmreport.core.pattern import (
    Pattern,
    border,
    dense_square,
    gather_front,
    head,
    remainder_of,
    scatter_front,
)
from mmreport.core.ragged import ragged_inner, ragged_product
from mmreport.core.remainder import locate, square_rows
from mmreport.core.views import Indices, Matrix, Vector, lane, loose, matrix, tail, take, take_matrix


class Rows(NamedTuple):
    """Z, with its rows sorted by the levels of the first tier."""

    start: Indices  # the first row of each of those levels
    z: Matrix  # (height, rows): the tiers' columns
    # The remainder's columns, as entries in order of row and then of elimination:
    row: Indices
    column: Indices
    place: Indices  # the column in order of elimination
    edge: Indices  # the entry's place in the first tier's border
    value: Vector


@shared
def assemble(cross: Vector, weights: Vector, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    """Fill a store with ZᵀWZ."""
    z, weighted = loose(rows.z), take_matrix(scratch, 1, len(weights))[0]
    for a in range(len(z)):
        tier, column, target = pattern.terms[0], lane(z[a]), lane(weighted[0])
        for i in range(len(target)):
            target[i] = weights[i] * column[i]
        ragged_inner(head(cross, tier)[a : a + 1], weighted, z[: a + 1], rows.start, False)
        edges = lane(border(cross, tier)[a])
        clear(edges)
        for e in range(len(rows.edge)):
            edges[rows.edge[e]] += target[rows.row[e]] * rows.value[e]
    clear(lane(remainder_of(cross, pattern)[0]))
    first, coupled = 0, False
    for e in range(len(rows.row)):
        first, value = first if rows.row[first] == rows.row[e] else e, weights[rows.row[e]] * rows.value[e]
        if rows.place[e] < pattern.sparse:
            for f in range(_locate_rest_of_row(scratch, e, pattern, rows)):
                cross[int(scratch[f])] += value * rows.value[e + f]
            first = e + 1
        elif value != 0.0:
            origin, step = square_rows(rows.place[e], pattern)
            coupled, target = coupled or first < e, tail(cross, origin + step * rows.place[e])
            for f in range(first, e + 1):
                target[rows.place[f]] += value * rows.value[f]
    for tier in pattern.parts[: pattern.fronts]:
        if not 0 < tier.term < pattern.tiers:
            mirror_each(head(cross, tier))
    for square in pattern.squares[: len(pattern.squares) * coupled]:
        mirror(dense_square(cross, square))


@part
def _locate_rest_of_row(out: Vector, e: int, pattern: Pattern, rows: Rows) -> int:
    """Locate the pairs of an entry in a wave with itself and with its row's later entries. Return their number."""
    last = e + 1
    while last < len(rows.row) and rows.row[last] == rows.row[e]:
        last += 1
    locate(out, rows.place[e:last], pattern)
    return last - e


@shared
def expand(out: Matrix, b: Matrix, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    """``out = b @ Z.T``: from random effects to rows."""
    for i in range(len(out)):
        target, source = lane(out[i]), lane(b[i, pattern.size - pattern.remainder :])
        clear(target)
        if pattern.tiers:
            spread = take(scratch, 1, len(rows.z), pattern.terms[0].levels)[0]
            gather_front(spread, b[i : i + 1], pattern, pattern.terms[0])
            ragged_product(out[i : i + 1], spread, loose(rows.z), rows.start, 1.0, True)
        for e in range(len(rows.row)):
            target[rows.row[e]] += rows.value[e] * source[rows.column[e]]


@shared
def collect(out: Matrix, x: Matrix, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    """``out = x @ Z``: from rows to random effects."""
    for i in range(len(out)):
        clear(lane(out[i]))
        target, source = lane(out[i, pattern.size - pattern.remainder :]), lane(x[i])
        for e in range(len(rows.row)):
            target[rows.column[e]] += rows.value[e] * source[rows.row[e]]
    if pattern.tiers:
        sums = take(scratch, len(x), len(rows.z), pattern.terms[0].levels)[0]
        ragged_inner(sums, x, loose(rows.z), rows.start, False)
        scatter_front(out, sums, pattern, pattern.terms[0])


@shared
def row_variances(out: Vector, inverse: Vector, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    """The diagonal of ZKZᵀ, from a store that holds K."""
    z = loose(rows.z)
    clear(out)
    for a in range(len(z)):
        tier, column = pattern.terms[0], lane(z[a])
        kz, edges = matrix(scratch, 0, 1, len(out)), lane(border(inverse, tier)[a])
        ragged_product(kz, head(inverse, tier)[a : a + 1], z, rows.start, 1.0, False)
        for e in range(len(rows.edge)):
            scratch[rows.row[e]] += 2 * rows.value[e] * edges[rows.edge[e]]
        for i in range(len(out)):
            out[i] += column[i] * scratch[i]
    first = 0
    for e in range(len(rows.row)):
        first = first if rows.row[first] == rows.row[e] else e
        total = 0.0
        if rows.place[e] < pattern.sparse:
            for f in range(_locate_rest_of_row(scratch, e, pattern, rows)):
                total += (2 if f else 1) * rows.value[e + f] * inverse[int(scratch[f])]
            first = e + 1
        else:
            origin, step = square_rows(rows.place[e], pattern)
            entries = tail(inverse, origin + step * rows.place[e])
            for f in range(first, e):
                total += 2 * rows.value[f] * entries[rows.place[f]]
            total += rows.value[e] * entries[rows.place[e]]
        out[rows.row[e]] += rows.value[e] * total
