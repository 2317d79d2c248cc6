"""Where the non-zero blocks of ZᵀZ and its factor lie, and how kernels reach them.

The terms are put in order of elimination. First come the *tiers*: a chain of terms, each nested in the next. A tier
is eliminated level by level and causes no fill. The other terms form the *remainder*. If that is sparse, *waves* of its
levels go next, each like a tier without a parent. What is left is one dense *square*, or several.

A level of a tier or wave has a *front*: the rows of its own effects and of its ancestors' in the later tiers. The
front's `head` is square, and its `border` holds the edges to the remainder. A *store* is a flat array that holds one
matrix on this pattern: the heads and borders of each tier and wave, then the squares.

A vector over all random effects holds each term as a (width, levels) block. The factorisation works on *parts*: a tier
or a strip of its levels, a wave, or a term's levels in a square. Vectors are reordered to hold each part so.
"""

from typing import Any, NamedTuple

import numpy as np

from mmreport.core.batched import add, copy, gather, scatter
from mmreport.core.jit import part, viewer
from mmreport.core.ragged import Edges
from mmreport.core.views import Batch, Indices, Matrix, Vector, lane, matrix, strided

Term = Any
Square = Any
TERM = np.dtype(
    [
        (field, np.int64)
        for field in (
            "term",  # its place, or its term's, in Pattern.terms
            "width",  # effects per level
            "levels",
            "stride",  # the length of a row in its block and heads: its levels, or for a strip the whole tier's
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
SQUARE = np.dtype(
    [
        (field, np.int64)
        for field in (
            "start",  # offset in a reordered vector
            "order",
            "at",  # offset in a store
            "first",  # its parts run from this one
            "last",  # to just before this
        )
    ]
)


class Pattern(NamedTuple):
    """The block structure of one design."""

    terms: Any  # array of TERM
    parts: Any  # array of TERM, in order of elimination
    squares: Any  # array of SQUARE
    tiers: int  # how many of the terms are tiers
    fronts: int  # and how many of the parts have fronts
    size: int  # random effects in all
    remainder: int  # how many of them are in the remainder
    sparse: int  # and how many of those are in waves
    links: Indices  # each tier's or wave's edges: starts, columns; for a tier, slots in its parent, and ancestors
    places: Indices  # (3, remainder), if it is reordered

    @property
    def largest_square(self) -> int:
        """The order of the largest dense factorisation."""
        return max(self.squares["order"].tolist(), default=0)


TO_PARTS, TO_TERMS, HOME = range(3)  # rows of `places`: two inverse permutations, and each column's wave or square


@viewer
def block(x: Matrix, term: Term) -> Batch:
    """One term's part of several vectors, one to a row."""
    return strided(x, term.start, (len(x), term.width, term.levels), (x.strides[0] // 8, term.stride, 1))


@viewer
def square(buffer: Vector, term: Term) -> Matrix:
    """One term's (width, width) matrix."""
    return matrix(buffer, term.square, term.width, term.width)


@viewer
def head(store: Vector, tier: Term) -> Batch:
    """The square parts of a tier's fronts."""
    shape = tier.height, tier.height, tier.levels
    return strided(store, tier.front, shape, (tier.height * tier.stride, tier.stride, 1))


@viewer
def border(store: Vector, tier: Term) -> Matrix:
    """The ragged parts of a tier's fronts."""
    return matrix(store, tier.front + tier.height * tier.height * tier.stride, tier.height, tier.edges)


@viewer
def dense_square(store: Vector, square: Square) -> Matrix:
    """One of the dense squares."""
    return matrix(store, square.at, square.order, square.order)


@viewer
def columns_of(x: Matrix, square: Square) -> Matrix:
    """A square's part of several reordered vectors."""
    return strided(x, square.start, (len(x), square.order), (x.strides[0] // 8, 1))


@viewer
def remainder_of(store: Vector, pattern: Pattern) -> Matrix:
    """All that a store holds of the remainder, as one row."""
    at = pattern.terms[pattern.tiers].front if pattern.remainder else len(store)
    return matrix(store, at, 1, len(store) - at)


@part
def edges_of(pattern: Pattern, tier: Term) -> Edges:
    """The edges of a tier's border."""
    links = pattern.links[tier.links :]
    return Edges(links[: tier.levels + 1], links[tier.levels + 1 :], tier.edges == tier.levels * pattern.remainder)


@viewer
def parent_slots(pattern: Pattern, tier: Term) -> Indices:
    """Where each of a tier's edges lies in the next tier's border."""
    return lane(pattern.links[tier.links + tier.stride + 1 + tier.edges :])


@viewer
def ancestors(pattern: Pattern, tier: Term, later: Term) -> Indices:
    """For each level of a tier, the level of a later tier that holds it."""
    return lane(parent_slots(pattern, tier)[tier.edges + (later.term - tier.term - 1) * tier.stride :])


@part
def gather_front(out: Batch, x: Matrix, pattern: Pattern, tier: Term) -> None:
    """Lay vectors out along a tier's fronts. If `out` is short of the levels' own rows, they are left out."""
    for i in range(len(out) if out.shape[1] == tier.height else 0):
        copy(out[i, : tier.width], block(x, tier)[i])
    for term in pattern.terms[tier.term + 1 : pattern.tiers]:
        row = out.shape[1] - term.height
        gather(out[:, row : row + term.width], block(x, term), ancestors(pattern, tier, term))


@part
def scatter_front(out: Matrix, x: Batch, pattern: Pattern, tier: Term) -> None:
    """Add what lies along a tier's fronts into vectors: the transpose of `gather_front`."""
    for i in range(len(x) if x.shape[1] == tier.height else 0):
        add(block(out, tier)[i], x[i])
    for term in pattern.terms[tier.term + 1 : pattern.tiers]:
        row = x.shape[1] - term.height
        scatter(block(out, term), x[:, row : row + term.width], ancestors(pattern, tier, term))
