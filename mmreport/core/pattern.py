"""Where the non-zero blocks of ZᵀZ and its factor lie, and how kernels reach them.

The terms are put in order of elimination. First come the *tiers*: a chain of terms, each nested in the next. A tier
is eliminated level by level and causes no fill. The other terms form the *remainder*. If that is sparse, *waves* of its
levels are eliminated next, each as a tier without a parent is. What is left is a dense square.

A level of a tier has a *front*: the rows of its own effects and of its ancestors' in the later tiers. The front's
`head` is square, and its `border` holds the edges to the remainder. A *store* is a flat array that holds one
matrix on this pattern: the heads and borders of each tier and wave, then the dense square.

A vector over all random effects holds each term as a (width, levels) block. For a solve, it is reordered to hold each
*part* so: each tier, each wave, and what is left of each term.
"""

from typing import Any, NamedTuple

import numpy as np

from mmreport.core.batched import gather, scatter
from mmreport.core.jit import part, viewer
from mmreport.core.ragged import Edges
from mmreport.core.views import Batch, Indices, Matrix, Vector, batch, lane, matrix, strided

Term = Any
TERM = np.dtype(
    [
        (field, np.int64)
        for field in (
            "width",  # effects per level
            "levels",
            "start",  # offset in a vector
            "square",  # offset in a buffer of (width, width) matrices, one per term
            "joint",  # whether the levels are correlated: they are then one level, whose structure gives F itself
            # The rest describe tiers and waves only.
            "height",  # rows of a front
            "edges",
            "front",  # offset in a store
            "pivot",  # offset in a buffer of (width, width, levels) batches
            "links",  # offset in Pattern.links
        )
    ]
)


class Pattern(NamedTuple):
    """The block structure of one design."""

    terms: Any  # array of TERM
    parts: Any  # array of TERM, in order of elimination; the terms themselves unless there are waves
    tiers: int
    waves: int
    size: int  # random effects in all
    remainder: int  # how many of them are in the remainder
    dense: int  # and how many of those are in its dense square
    links: (
        Indices  # each part's edges' starts and columns; for a tier, then their slots in its parent, and its ancestors
    )
    places: Indices  # (3, remainder), if there are waves


TO_PARTS, TO_TERMS, WAVE = range(3)  # the rows of `places`: two inverse permutations, and each ordered column's part


@viewer
def block(x: Matrix, term: Term) -> Batch:
    """One term's part of several vectors, one to a row."""
    return strided(x, term.start, (len(x), term.width, term.levels), (x.strides[0] // 8, term.levels, 1))


@viewer
def square(buffer: Vector, term: Term) -> Matrix:
    """One term's (width, width) matrix."""
    return matrix(buffer, term.square, term.width, term.width)


@viewer
def head(store: Vector, tier: Term) -> Batch:
    """The square parts of a tier's fronts."""
    return batch(store, tier.front, tier.height, tier.height, tier.levels)


@viewer
def border(store: Vector, tier: Term) -> Matrix:
    """The ragged parts of a tier's fronts."""
    return matrix(store, tier.front + tier.height * tier.height * tier.levels, tier.height, tier.edges)


@viewer
def dense_square(store: Vector, pattern: Pattern) -> Matrix:
    """The dense end of the remainder."""
    return matrix(store, len(store) - pattern.dense * pattern.dense, pattern.dense, pattern.dense)


@viewer
def dense_row(store: Vector, column: int, pattern: Pattern) -> Vector:
    """A row of the dense square, with both it and its entries counted from the start of the remainder."""
    return lane(store[len(store) - (pattern.remainder - np.int64(column) - 1) * pattern.dense - pattern.remainder :])


@viewer
def remainder_of(store: Vector, pattern: Pattern) -> Matrix:
    """All that a store holds of the remainder, as one row."""
    at = pattern.parts[pattern.tiers].front if pattern.remainder else len(store)
    return matrix(store, at, 1, len(store) - at)


@part
def edges_of(pattern: Pattern, tier: Term) -> Edges:
    """The edges of a tier's border."""
    links = pattern.links[tier.links :]
    return Edges(links[: tier.levels + 1], links[tier.levels + 1 :], tier.edges == tier.levels * pattern.remainder)


@viewer
def parent_slots(pattern: Pattern, tier: Term) -> Indices:
    """Where each of a tier's edges lies in the next tier's border."""
    return lane(pattern.links[tier.links + tier.levels + 1 + tier.edges :])


@viewer
def ancestors(pattern: Pattern, tier: Term, generations: int) -> Indices:
    """For each level of a tier, the level that holds it so many tiers later."""
    return lane(parent_slots(pattern, tier)[tier.edges + generations * tier.levels :])


@part
def gather_front(out: Batch, x: Matrix, pattern: Pattern, t: int, first: int) -> None:
    """Lay vectors out along the fronts of tier `t`, from the rows of tier `first` onwards."""
    for s in range(first, pattern.tiers):
        term = pattern.terms[s]
        row = out.shape[1] - term.height
        gather(out[:, row : row + term.width], block(x, term), ancestors(pattern, pattern.terms[t], s - t))


@part
def scatter_front(out: Matrix, x: Batch, pattern: Pattern, t: int, first: int) -> None:
    """Add what lies along the fronts of tier `t` into vectors: the transpose of `gather_front`."""
    for s in range(first, pattern.tiers):
        term = pattern.terms[s]
        row = x.shape[1] - term.height
        scatter(block(out, term), x[:, row : row + term.width], ancestors(pattern, pattern.terms[t], s - t))
