"""Builds a pattern's tables: the place of each term, and of each part of one, in the vectors and stores."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.pattern import SQUARE, TERM, Pattern
from mmreport.core.sparsity import Piece, Plan
from mmreport.core.views import Indices

_STRIP = 1024  # levels that go through every step of a kernel together, so that they stay in cache
_NO_LINKS, _NO_PLACES, _NO_SQUARES = np.empty(0, np.uint32), np.empty((3, 0), np.uint32), np.empty(0, SQUARE)


class Shape(NamedTuple):
    """What the ordering needs to know of a term."""

    codes: Any  # Indices
    levels: int
    width: int
    members: Any = None  # a sparse array of each row's weight on each level, if there are no codes
    joint: bool = False

    @property
    def size(self) -> int:
        """The number of its random effects."""
        return self.width * self.levels


def arrange(shapes: Sequence[Shape], links: list[list[Indices]], plan: Plan | None) -> Pattern:
    """The pattern of some terms, given each tier's links and any plan for the remainder."""
    tiers, whole = len(links), [(t, shape.levels) for t, shape in enumerate(shapes)]
    terms = parts = _table(shapes, whole, links, tiers)
    size, rest = sum(shape.size for shape in shapes), sum(shape.size for shape in shapes[tiers:])
    fronts, counts = tiers, [len(shapes) - tiers] if rest else []
    if plan:
        links = links + [[wave.start, wave.column] for wave in plan.waves]
        pieces = [wave.piece for wave in plan.waves] + [piece for square in plan.squares for piece in square]
        parts = _table(shapes, whole[:tiers] + [(tiers + t, levels) for t, levels in pieces], links, tiers)
        fronts, counts = len(links), [len(square) for square in plan.squares]
    elif tiers and not rest and shapes[0].levels > _STRIP:
        parts = np.concatenate([_strips(term) for term in terms])
        fronts = len(parts)
    squares, flat = _squares(parts, fronts, counts, size), np.concatenate([_NO_LINKS, *chain.from_iterable(links)])
    sparse = squares.item(0)[0] - size + rest if rest else 0
    places = _places(plan.order, parts[tiers:fronts], squares, tiers) if plan else _NO_PLACES
    return Pattern(terms, parts, squares, tiers, fronts, size, rest, sparse, flat, places)


def _squares(parts: NDArray, fronts: int, counts: list[int], size: int) -> NDArray:
    """A record for each dense square, which holds so many of the parts that follow those with fronts."""
    if not counts:
        return _NO_SQUARES
    starts, at, records = [*parts["start"].tolist(), size], int(parts["front"][fronts]), []
    for first, last in pairwise(accumulate(counts, initial=fronts)):
        records.append((starts[first], starts[last] - starts[first], at, first, last))
        at += (starts[last] - starts[first]) ** 2
    return np.array(records, SQUARE)


def _places(order: Indices, waves: NDArray, squares: NDArray, tiers: int) -> Indices:
    by_wave = (tiers + np.arange(len(waves))).repeat(waves["width"] * waves["levels"])
    home = np.concatenate([by_wave, np.arange(len(squares)).repeat(squares["order"])])
    return np.array([order, order.argsort(), home], np.uint32)


def _table(shapes: Sequence[Shape], pieces: list[Piece], links: list[list[Indices]], tiers: int) -> NDArray:
    """A record for each piece. Those with links have fronts."""
    widths = [shape.levels if shape.joint else shape.width for shape in shapes]
    squares = list(accumulate((width * width for width in widths), initial=0))
    records, start, front, pivot, link = [], 0, 0, 0, 0
    for i, (t, levels) in enumerate(pieces):
        width, levels, joint = widths[t], 1 if shapes[t].joint else levels, shapes[t].joint
        height, edges = (sum(widths[t:tiers]) or width, len(links[i][1])) if i < len(links) else (0, 0)
        records.append((t, width, levels, levels, start, squares[t], joint, height, edges, front, pivot, link))
        start += width * levels
        if height:
            front += height * (height * levels + edges)
            pivot += width * width * levels
            link += sum(map(len, links[i]))
    return np.array(records, TERM)


def _strips(tier: np.void) -> NDArray:
    """Cut a tier that has no edges."""
    first = np.arange(0, tier["levels"], _STRIP)
    strips = np.full(len(first), tier)
    strips["levels"] = np.minimum(tier["levels"] - first, _STRIP)
    strips["pivot"] += first * tier["width"] ** 2
    for offset in ("start", "front", "links"):
        strips[offset] += first
    return strips
