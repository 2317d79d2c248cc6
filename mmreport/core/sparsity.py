"""Finds an order of elimination that spares LAPACK the zeros of a sparse remainder.

Levels that nothing connects, such as the items of different laboratories, go in separate dense squares. Within a large
square, loosely coupled levels are taken out first by the minimum-degree rule, with multiple elimination: a *wave* is a
set of one term's levels that have few neighbours, and none among themselves. Neighbours are held as rows of bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import intrinsic, kernel, part
from mmreport.core.views import Indices

FEWEST = 250  # effects in a remainder, or levels in a square, that can repay the search
_SHARE = 11  # a level goes in a wave if its neighbours are at most 1 / this of the levels left in its square
_SMALLEST_SQUARE = 24  # smaller sets of levels share a square, since each has its overhead
_WORTHWHILE = 0.5  # the most that an order may leave of the dense work
_NEVER, _WAITING = -2, -1  # for a level's wave

Piece = tuple[int, int]  # a term, and so many of its levels


class Wave(NamedTuple):
    """Some levels of a term, and their edges to the columns that are eliminated later."""

    piece: Piece
    start: Indices
    column: Indices


class Plan(NamedTuple):
    """An order of elimination for the remainder."""

    waves: list[Wave]
    squares: list[list[Piece]]
    order: Indices  # the remainder's columns, in order of elimination


def plan_for(shapes: list[tuple[int, int, bool]], start: Indices, column: Indices) -> Plan | None:
    """Order a remainder, or return None if it is best left as one dense square.

    Parameters
    ----------
    shapes : list
        Each term's width, its levels, and whether they are correlated.
    start, column : ndarray
        Ragged sets of columns, each of which is fully coupled.
    """
    widths, counts, joint = np.array(shapes).T
    firsts, term = np.cumsum(counts) - counts, np.arange(len(counts)).repeat(counts)
    level = np.concatenate([np.tile(np.arange(a, a + n), k) for a, n, k in zip(firsts, counts, widths, strict=True)])
    members, wave = level[column], np.where(joint[term], _NEVER, _WAITING)
    square = np.zeros(len(term), np.int64) if joint.any() else _squares(start, members, len(term))
    bits, count, sizes = np.zeros((len(term) + 1, len(term) // 64 + 1), np.uint64), 0, np.bincount(square)
    if sizes.max() >= FEWEST and _SHARE * len(column) < np.bincount(square[level]).max() * (len(start) - 1):
        _link(bits, start, members)
        count = _choose_waves(wave, bits, term, square, sizes, np.empty((2, len(term)), np.int64))
    left = np.zeros((len(sizes), len(counts)), np.int64)
    np.add.at(left, (square[wave < 0], term[wave < 0]), 1)
    if ((left @ widths) ** 3).sum() > _WORTHWHILE * len(level) ** 3:
        return None
    order = np.argsort(np.where(wave < 0, count + square, wave)[level], kind="stable").astype(np.uint32)
    waves = [_wave(np.flatnonzero(wave == w), bits, term, level[order]) for w in range(count)]
    return Plan(waves, [[(t, n) for t, n in enumerate(row) if n] for row in left.tolist()], order)


def _squares(start: Indices, members: NDArray, levels: int) -> NDArray:
    """Number the connected sets of levels, from 0."""
    leader = np.arange(levels)
    _connect(leader, start, members)
    sizes = np.bincount(leader)
    large = sizes >= _SMALLEST_SQUARE
    labels = np.where(large, levels + np.arange(len(sizes)), np.cumsum(sizes * ~large) // _SMALLEST_SQUARE)
    return np.unique(labels[leader], return_inverse=True)[1]


def _wave(members: NDArray, bits: NDArray, term: NDArray, level: NDArray) -> Wave:
    """`level` gives the level of each column, in order of elimination."""
    row, column = np.unpackbits(bits[members].view(np.uint8), 1, bitorder="little").view(bool).take(level, 1).nonzero()
    start = np.searchsorted(row, np.arange(len(members) + 1))
    return Wave((int(term[members[0]]), len(members)), start.astype(np.uint32), column.astype(np.uint32))


@kernel
def _connect(leader: NDArray, start: Indices, members: NDArray) -> None:
    """Point each level at the first of those that it is connected to, by union and find."""
    for j in range(len(start) - 1):
        for e in range(start[j] + 1, start[j + 1]):
            one, other = _head(leader, members[e]), _head(leader, members[start[j]])
            leader[max(one, other)] = min(one, other)
    for j in range(len(leader)):
        leader[j] = _head(leader, j)


@part
def _head(leader: NDArray, level: int) -> int:
    while leader[level] != level:
        leader[level] = leader[leader[level]]
        level = leader[level]
    return level


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@part
def _bit(level: int) -> Any:
    return np.uint64(1) << np.uint64(level % 64)


@part
def _join(bits: NDArray, level: Any, others: int) -> np.int64:
    """Give a level the neighbours in another row as well. Return how many it then has."""
    degree = np.int64(0)
    for w in range(bits.shape[1]):
        bits[level, w] |= bits[others, w]
        degree += np.int64(_ones(bits[level, w]))
    return degree


@kernel
def _link(bits: NDArray, start: Indices, level: NDArray) -> None:
    """Make the levels of each set neighbours of each other and of themselves. The last row is spare."""
    for j in range(len(start) - 1):
        members = level[start[j] : start[j + 1]]
        for each in members:
            bits[-1, each // 64] |= _bit(each)
        for each in members:
            _join(bits, each, len(bits) - 1)
        for each in members:
            bits[-1, each // 64] = 0


@kernel
def _choose_waves(wave: NDArray, bits: NDArray, term: NDArray, square: NDArray, left: NDArray, work: NDArray) -> int:
    """Write each level's wave, and leave it the neighbours that it has by then. Return the number of waves."""
    degree, touched = work[0], work[1]
    for j in range(len(wave)):
        degree[j], touched[j] = _join(bits, j, j), -1
        wave[j] = wave[j] if left[square[j]] >= FEWEST else _NEVER
    for w in range(len(wave)):
        least, chosen = len(wave), -1
        for j in range(len(wave)):
            if wave[j] == _WAITING and degree[j] < least and degree[j] < left[square[j]] // _SHARE:
                least, chosen = degree[j], term[j]
        if chosen < 0:
            return w
        for j in range(len(wave)):
            few = degree[j] <= least + least // 8 + 1 and degree[j] < left[square[j]] // _SHARE
            if wave[j] == _WAITING and term[j] == chosen and touched[j] < w and few:
                wave[j], left[square[j]] = w, left[square[j]] - 1
                _eliminate(bits, j, degree, touched, w)
    return len(wave)


@part
def _eliminate(bits: NDArray, level: int, degree: NDArray, touched: NDArray, wave: int) -> None:
    """Make a level's neighbours neighbours of each other, and no longer of it."""
    bits[level, level // 64] &= ~_bit(level)
    for w in range(bits.shape[1]):
        word = bits[level, w]
        while word:
            below = word - np.uint64(1)
            other, word = 64 * w + np.int64(_ones(~word & below)), word & below
            bits[other, level // 64] &= ~_bit(level)
            degree[other], touched[other] = _join(bits, other, level), wave
