"""Finds the levels of a sparse remainder that are cheaper to eliminate one by one than to leave to LAPACK.

This is the minimum-degree ordering, with multiple elimination: a *wave* is a set of one term's levels that have few
neighbours, and none among themselves. Each level's neighbours are held as a row of bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import intrinsic, kernel, part
from mmreport.core.views import Indices

FEWEST = 250  # effects in a remainder that can repay the search
_SHARE = 11  # a level goes in a wave if its neighbours are at most 1 / this of the levels left
_WORTHWHILE = 0.5  # the most that waves may leave of the dense work
_NEVER, _WAITING = -2, -1  # for a level's wave


class Wave(NamedTuple):
    """Some levels of a term, and their edges to the columns that are eliminated later."""

    term: int
    levels: int
    start: Indices
    column: Indices


class Waves(NamedTuple):
    """An order of elimination for the remainder."""

    waves: list[Wave]
    left: list[int]  # the number of each term's levels that stay in the dense square
    order: Indices  # the remainder's columns, in order of elimination


def find_waves(shapes: list[tuple[int, int, bool]], start: Indices, column: Indices) -> Waves | None:
    """Order a remainder, or return None if it is best left dense.

    Parameters
    ----------
    shapes : list
        Each term's width, its levels, and whether they are correlated.
    start, column : ndarray
        Ragged sets of columns, each of which is fully coupled.
    """
    widths, counts, joint = np.array(shapes).T
    size = int(widths @ counts)
    if _SHARE * len(column) > size * (len(start) - 1):
        return None
    firsts, term = np.cumsum(counts) - counts, np.arange(len(counts)).repeat(counts)
    level = np.concatenate([np.tile(np.arange(a, a + n), k) for a, n, k in zip(firsts, counts, widths, strict=True)])
    bits, wave = np.zeros((len(term) + 1, len(term) // 64 + 1), np.uint64), np.where(joint[term], _NEVER, _WAITING)
    _link(bits, start, level[column])
    count = _choose_waves(wave, bits, term, np.empty((2, len(term)), np.int64))
    left = np.bincount(term[wave < 0], minlength=len(counts))
    if (widths @ left) ** 3 > _WORTHWHILE * size**3:
        return None
    order = np.argsort(np.where(wave < 0, count, wave)[level], kind="stable").astype(np.uint32)
    return Waves(
        [_wave(np.flatnonzero(wave == w), bits, term, level[order]) for w in range(count)], left.tolist(), order
    )


def _wave(members: NDArray, bits: NDArray, term: NDArray, level: NDArray) -> Wave:
    """`level` gives the level of each column, in order of elimination."""
    row, column = np.unpackbits(bits[members].view(np.uint8), 1, bitorder="little").view(bool).take(level, 1).nonzero()
    start = np.searchsorted(row, np.arange(len(members) + 1))
    return Wave(int(term[members[0]]), len(members), start.astype(np.uint32), column.astype(np.uint32))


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
def _choose_waves(wave: NDArray, bits: NDArray, term: NDArray, work: NDArray) -> int:
    """Write each level's wave, and leave it the neighbours that it has by then. Return the number of waves."""
    degree, touched, left = work[0], work[1], len(wave)
    for j in range(len(wave)):
        degree[j], touched[j] = _join(bits, j, j), -1
    for w in range(len(wave)):
        least, chosen = left // _SHARE, -1
        for j in range(len(wave)):
            if wave[j] == _WAITING and degree[j] < least:
                least, chosen = degree[j], term[j]
        if chosen < 0:
            return w
        for j in range(len(wave)):
            if wave[j] == _WAITING and term[j] == chosen and touched[j] < w and degree[j] <= least + least // 8 + 1:
                wave[j], left = w, left - 1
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
