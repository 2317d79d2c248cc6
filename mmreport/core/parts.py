"""Builds a pattern's tables: the place of each term, and of each part of one, in the vectors and stores."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.pattern import TERM, Pattern
from mmreport.core.views import Indices
from mmreport.core.waves import Waves

_STRIP = 1024  # levels that go through every step of a kernel together, so that they stay in cache
_NO_LINKS, _NO_PLACES = np.empty(0, np.uint32), np.empty((3, 0), np.uint32)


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


def arrange(shapes: Sequence[Shape], links: list[list[Indices]], found: Waves | None) -> Pattern:
    """The pattern of some terms, given each tier's links and any waves."""
    tiers, whole = len(links), [(t, shape.levels) for t, shape in enumerate(shapes)]
    terms = parts = _table(shapes, whole, links, tiers)
    size, rest = sum(shape.size for shape in shapes), sum(shape.size for shape in shapes[tiers:])
    fronts, dense, places = tiers, rest, _NO_PLACES
    if found:
        links = links + [[wave.start, wave.column] for wave in found.waves]
        pieces = [(tiers + wave.term, wave.levels) for wave in found.waves] + list(enumerate(found.left, tiers))
        parts = _table(shapes, whole[:tiers] + [piece for piece in pieces if piece[1]], links, tiers)
        fronts = len(links)
        part = np.arange(len(parts)).repeat(parts["width"] * parts["levels"])[size - rest :]
        dense, places = int((part >= fronts).sum()), np.array([found.order, found.order.argsort(), part], np.uint32)
    elif tiers and not rest and shapes[0].levels > _STRIP:
        parts = np.concatenate([_strips(term) for term in terms])
        fronts = len(parts)
    flat = np.concatenate([_NO_LINKS, *(x for each in links for x in each)])
    return Pattern(terms, parts, tiers, fronts, size, rest, dense, flat, places)


def _table(shapes: Sequence[Shape], pieces: list[tuple[int, int]], links: list[list[Indices]], tiers: int) -> NDArray:
    """A record for each piece, which is so many levels of a term. Those with links have fronts."""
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
