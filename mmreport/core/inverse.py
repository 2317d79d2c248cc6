"""The selected inverse: K on the pattern of M, and the diagonal blocks of S = M − MKM, the gradient of log|A| in Σ."""

import numpy as np

from mmreport.core.batched import add_inner, clear, copy, gather, mirror, product, transform
from mmreport.core.factor import Factor, pivots, rows_of, transform_dense
from mmreport.core.jit import part, shared
from mmreport.core.lapack import cholesky_inverse, matmul
from mmreport.core.pattern import (
    Pattern,
    Square,
    Term,
    ancestors,
    border,
    dense_square,
    edges_of,
    head,
    parent_slots,
    square,
)
from mmreport.core.ragged import ragged_inner, ragged_product
from mmreport.core.remainder import border_sandwich
from mmreport.core.views import Vector, as_batch, flip, take, take_matrix


@shared
def invert(sums: Vector, pattern: Pattern, factor: Factor, whole: np.bool_, scratch: Vector) -> None:
    """Sum each term's diagonal blocks of S. If `whole`, leave all of K in ``factor.inverse``."""
    clear(sums)
    for dense in pattern.squares:
        _invert_dense(sums, pattern, factor, dense, scratch)
    for t in range(pattern.fronts - 1, -1, -1):
        tier = pattern.parts[t]
        _invert_tier(sums, pattern, factor, tier, bool(whole) or tier.term > 0 or not pattern.tiers, scratch)


@part
def _invert_dense(sums: Vector, pattern: Pattern, factor: Factor, dense: Square, scratch: Vector) -> None:
    """S = F⁻ᵀA⁻¹FᵀM and K = FA⁻¹Fᵀ."""
    inverse, scaled = dense_square(factor.inverse, dense), dense_square(factor.schur, dense)
    copy(inverse, dense_square(factor.upper, dense))
    cholesky_inverse(inverse)
    mirror(inverse)
    half, rest = take_matrix(scratch, len(inverse), len(inverse))
    for term in pattern.parts[dense.first : dense.last]:
        total = take_matrix(rest, term.width, term.width)[0]
        clear(rest[: total.size])
        add_inner(total, rows_of(inverse, dense, term), rows_of(scaled, dense, term), 1.0)
        matmul(square(sums, term), square(factor.duals, term), total, 1.0, 1.0)
        transform(rows_of(half, dense, term), square(factor.roots, term), rows_of(inverse, dense, term))
    transform_dense(inverse, factor.roots, False, half, pattern, dense)


@part
def _invert_tier(sums: Vector, pattern: Pattern, factor: Factor, tier: Term, whole: bool, scratch: Vector) -> None:
    """With U a level's rows of the factor and Q = UKUᵀ over the later columns, step Takahashi's recursion back."""
    k, edges = tier.width, edges_of(pattern, tier)
    pivot, dual_pivot = pivots(factor, tier)
    u_head, u_border = head(factor.upper, tier)[:k], border(factor.upper, tier)[:k]
    k_head, k_border = head(factor.inverse, tier), border(factor.inverse, tier)
    if tier.height > k:
        parent = pattern.terms[tier.term + 1]
        gather(k_head[k:, k:], head(factor.inverse, parent), ancestors(pattern, tier, parent))
        gather(as_batch(k_border[k:]), as_batch(border(factor.inverse, parent)), parent_slots(pattern, tier))

    uk_head, scratch = take(scratch, k, tier.height - k, tier.levels)
    uk_border, scratch = take_matrix(scratch, k, tier.edges)
    q, scratch = take(scratch, k, k, tier.levels)
    product(uk_head, u_head[:, k:], k_head[k:, k:], 1.0, False)
    if tier.edges:
        ragged_inner(uk_head, u_border, k_border[k:], edges.start, True)
        border_sandwich(uk_border, u_border, factor.inverse, edges, pattern, scratch)
        ragged_product(uk_border, u_head[:, k:], k_border[k:], edges.start, 1.0, True)
    product(q, uk_head, flip(u_head[:, k:]), 1.0, False)
    if tier.edges:
        ragged_inner(q, uk_border, u_border, edges.start, True)

    add_inner(square(sums, tier), dual_pivot, u_head[:, :k], 1.0)
    work, coupled = take(scratch, k, k, tier.levels)[0], tier.edges > 0 or tier.height > k
    if coupled:
        product(work, q, dual_pivot, 1.0, False)
        add_inner(square(sums, tier), dual_pivot, work, -1.0)
    if whole:
        product(k_head[:k, :k], flip(pivot), pivot, 1.0, False)
    if whole and coupled:
        product(work, q, pivot, 1.0, False)
        product(k_head[:k, :k], flip(pivot), work, 1.0, True)
        product(k_head[:k, k:], flip(pivot), uk_head, -1.0, False)
        for a in range(k):
            copy(k_head[k:, a], k_head[a, k:])
        ragged_product(k_border[:k], flip(pivot), uk_border, edges.start, -1.0, False)
