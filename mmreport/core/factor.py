"""The blocked factorisation of A = ΛᵀMΛ + I, where M = ZᵀWZ, and what follows from it.

With K = ΛA⁻¹Λᵀ, `solve` multiplies by K and by I − MK.

Any root F of Σ = ΛΛᵀ gives the same K. The one used here has orthogonal columns, none exactly zero. Rounding errors
then scale with each column, so dividing by F is exact enough, and no result is a difference of large numbers,
whether a variance is zero or huge.
"""

from typing import NamedTuple

from mmreport.core.batched import clear, copy, inverse_root, mirror, mirror_each, product, scatter, transform
from mmreport.core.jit import part, shared, viewer
from mmreport.core.lapack import cholesky, cholesky_solve, matmul, principal_axes
from mmreport.core.pattern import (
    TO_PARTS,
    TO_TERMS,
    Pattern,
    Square,
    Term,
    ancestors,
    block,
    border,
    columns_of,
    dense_square,
    edges_of,
    gather_front,
    head,
    parent_slots,
    remainder_of,
    scatter_front,
    square,
)
from mmreport.core.ragged import add_from_remainder, add_to_remainder, ragged_product
from mmreport.core.remainder import reorder, subtract_border_gram
from mmreport.core.views import Batch, Matrix, Vector, as_batch, batch, flip, lane, matrix, strided, take, take_matrix

_SMALLEST_SD = 1e-15


class Factor(NamedTuple):
    """The buffers of one factorisation."""

    cross: Vector  # store: M
    schur: Vector  # store: M as each block stood at its elimination; the squares are multiplied by F on the right
    upper: Vector  # store: L⁻¹Fᵀ times each level's own rows, with L its pivot's factor; the squares hold L
    inverse: Vector  # store: K
    roots: Vector  # F for each term
    duals: Vector  # F⁻ᵀ for each term
    pivots: Vector  # L⁻¹Fᵀ and L⁻¹F⁻¹ for each level of each tier and wave


@part
def pivots(factor: Factor, tier: Term) -> tuple[Batch, Batch]:
    """L⁻¹Fᵀ and L⁻¹F⁻¹ for each level of a tier."""
    both = batch(factor.pivots, 2 * tier.pivot, 2 * tier.width, tier.width, tier.levels)
    return both[: tier.width], both[tier.width :]


@part
def transform_dense(out: Matrix, by: Vector, turn: bool, x: Matrix, pattern: Pattern, dense: Square) -> None:
    """Apply each term's matrix, transposed if `turn`, to vectors on a square."""
    for term in pattern.parts[dense.first : dense.last]:
        at, shape = term.start - dense.start, (len(x), term.width, term.levels)
        target = strided(out, at, shape, (out.strides[0] // 8, term.levels, 1))
        source = strided(x, at, shape, (x.strides[0] // 8, term.levels, 1))
        transform(target, square(by, term).T if turn else square(by, term), source)


@viewer
def rows_of(x: Matrix, dense: Square, term: Term) -> Batch:
    """A term's rows of a square, as (level, effect, column)."""
    size = dense.order
    return strided(x, (term.start - dense.start) * size, (term.levels, term.width, size), (size, term.levels * size, 1))


@shared
def factorise(pattern: Pattern, factor: Factor, lambdas: Vector, scratch: Vector) -> float:
    """Factor A for the given Λ of each term, and return log|A|."""
    for term in pattern.terms:
        if not term.joint:
            _choose_root(square(factor.roots, term), square(factor.duals, term), square(lambdas, term), scratch)
    if pattern.tiers > 1:
        clear(factor.schur[pattern.terms[1].front : len(factor.schur) - remainder_of(factor.schur, pattern).size])
    copy(remainder_of(factor.upper, pattern), remainder_of(factor.cross, pattern))
    logdet = 0.0
    for tier in pattern.parts[: pattern.fronts]:
        logdet += _eliminate(pattern, factor, tier, scratch)
    for dense in pattern.squares:
        logdet += _factor_dense(pattern, factor, dense)
    return logdet


@part
def _choose_root(root: Matrix, dual: Matrix, lambda_: Matrix, scratch: Vector) -> None:
    k = len(root)
    copy(dual, lambda_)
    if k > 1:
        principal_axes(dual, scratch, root, scratch[k:])
    else:
        scratch[0], root[0, 0] = abs(dual[0, 0]), 1.0
    for c in range(k):
        sd = max(scratch[c], _SMALLEST_SD)
        for a in range(k):
            dual[a, c] = root[a, c] / sd
            root[a, c] *= sd


@part
def _eliminate(pattern: Pattern, factor: Factor, tier: Term, scratch: Vector) -> float:
    """Eliminate every level of a tier or wave, and pass what is left of each front to its parent."""
    k, rest, edges = tier.width, tier.height - tier.width, edges_of(pattern, tier)
    store = factor.cross if tier.term == 0 < pattern.tiers else factor.schur
    old_head, old_border = head(store, tier), border(store, tier)
    new_head, new_border = head(factor.upper, tier), border(factor.upper, tier)
    root, (pivot, dual_pivot) = square(factor.roots, tier), pivots(factor, tier)
    if tier.term >= pattern.tiers:  # the remainder is updated in `upper`, and in its lower triangle only
        size = k * (k * tier.levels + tier.edges)
        copy(matrix(store, tier.front, 1, size), matrix(factor.upper, tier.front, 1, size))
        mirror_each(old_head)

    inverse_factor = take(scratch, k, k, tier.levels)[0]
    transform(dual_pivot, root.T, old_head[:k, :k])
    transform(pivot, root.T, flip(dual_pivot))
    logdet = inverse_root(inverse_factor, pivot)
    transform(pivot, root, inverse_factor)
    transform(dual_pivot, square(factor.duals, tier), inverse_factor)

    product(new_head[:k], pivot, old_head[:k], 1.0, False)
    if tier.edges:
        ragged_product(new_border[:k], pivot, old_border[:k], edges.start, 1.0, False)
        subtract_border_gram(factor.upper, new_border[:k], edges, pattern, scratch)
    if rest:
        parent, coupling = pattern.terms[tier.term + 1], new_head[:k, k:]
        for row in range(k, tier.height):
            copy(new_head[row, k:], old_head[row, k:])
        product(new_head[k:, k:], flip(coupling), coupling, -1.0, True)
        scatter(head(factor.schur, parent), new_head[k:, k:], ancestors(pattern, tier, parent))
        if tier.edges:
            copy(new_border[k:], old_border[k:])
            ragged_product(new_border[k:], flip(coupling), new_border[:k], edges.start, -1.0, True)
            scatter(as_batch(border(factor.schur, parent)), as_batch(new_border[k:]), parent_slots(pattern, tier))
    return logdet


@part
def _factor_dense(pattern: Pattern, factor: Factor, dense: Square) -> float:
    lower, scaled = dense_square(factor.upper, dense), dense_square(factor.schur, dense)
    mirror(lower)
    transform_dense(scaled, factor.roots, True, lower, pattern, dense)
    for term in pattern.parts[dense.first : dense.last]:
        transform(rows_of(lower, dense, term), square(factor.roots, term).T, rows_of(scaled, dense, term))
    for i in range(len(lower)):
        lower[i, i] += 1.0
    return cholesky(lower)


@shared
def solve(b: Matrix, a: Matrix, x: Matrix, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    """For each row of `x`, find b = Kx and a = x − Mb, so that b = Σa."""
    rest = pattern.size - pattern.remainder
    copy(b, x)
    reorder(b, TO_PARTS, pattern, scratch)
    for tier in pattern.parts[: pattern.fronts]:
        k, forward = tier.width, block(a, tier)
        product(forward, block(b, tier), flip(pivots(factor, tier)[0]), 1.0, False)
        if tier.edges:
            add_to_remainder(b[:, rest:], border(factor.upper, tier)[:k], forward, edges_of(pattern, tier), -1.0)
        above = take(scratch, len(x), tier.height - k, tier.levels)[0]
        product(above, forward, head(factor.upper, tier)[:k, k:], -1.0, False)
        scatter_front(b, above, pattern, tier)
    for dense in pattern.squares:
        spherical = take_matrix(scratch, len(x), dense.order)[0]
        transform_dense(spherical, factor.roots, True, columns_of(b, dense), pattern, dense)
        cholesky_solve(dense_square(factor.upper, dense), spherical)
        transform_dense(columns_of(b, dense), factor.roots, False, spherical, pattern, dense)
        transform_dense(columns_of(a, dense), factor.duals, False, spherical, pattern, dense)
    for t in range(pattern.fronts - 1, -1, -1):
        tier = pattern.parts[t]
        k, (pivot, dual_pivot) = tier.width, pivots(factor, tier)
        backward, free = take(scratch, len(x), k, tier.levels)
        above = take(free, len(x), tier.height - k, tier.levels)[0]
        for i in range(len(x)):
            copy(backward[i], block(a, tier)[i])
        gather_front(above, b, pattern, tier)
        product(backward, above, flip(head(factor.upper, tier)[:k, k:]), -1.0, True)
        if tier.edges:
            add_from_remainder(backward, border(factor.upper, tier)[:k], b[:, rest:], edges_of(pattern, tier), -1.0)
        product(block(b, tier), backward, pivot, 1.0, False)
        product(block(a, tier), backward, dual_pivot, 1.0, False)
    reorder(b, TO_TERMS, pattern, scratch)
    reorder(a, TO_TERMS, pattern, scratch)


@shared
def multiply(out: Matrix, x: Matrix, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    """``out = x @ M``."""
    rest = pattern.size - pattern.remainder
    reorder(x, TO_PARTS, pattern, scratch)
    for i in range(len(out)):
        clear(lane(out[i]))
    for dense in pattern.squares:
        matmul(columns_of(out, dense), columns_of(x, dense), dense_square(factor.cross, dense), 1.0, 0.0)
    for tier in pattern.parts[: pattern.fronts]:
        if 0 < tier.term < pattern.tiers:  # the first tier's fronts hold the others' part of M
            continue
        spread, free = take(scratch, len(x), tier.height, tier.levels)
        result = take(free, len(x), tier.height, tier.levels)[0]
        gather_front(spread, x, pattern, tier)
        product(result, spread, head(factor.cross, tier), 1.0, False)
        if tier.edges:
            add_from_remainder(result, border(factor.cross, tier), x[:, rest:], edges_of(pattern, tier), 1.0)
            add_to_remainder(out[:, rest:], border(factor.cross, tier), spread, edges_of(pattern, tier), 1.0)
        scatter_front(out, result, pattern, tier)
    reorder(x, TO_TERMS, pattern, scratch)
    reorder(out, TO_TERMS, pattern, scratch)
