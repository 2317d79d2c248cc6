"""Adaptive Gauss-Hermite quadrature, for models with one grouping factor.

It is the Laplace approximation plus a correction for each level: −2 log E exp R(δ), with δ ~ N(0, K), where R is what
the log-likelihood has beyond its quadratic expansion at the mode. The prior cancels, so the correction depends on the
parameters only through the modes, K and the shape, and its gradient joins Laplace's at those three places.
"""

from functools import cache
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from mmreport.core.batched import clear
from mmreport.core.elementary import exp
from mmreport.core.jit import kernel, part
from mmreport.core.laplace import Laplace
from mmreport.core.likelihood import LOGP, SCORE, SLOPE, WEIGHT, Response, differentiate
from mmreport.core.modes import CHANGE, ETA, PULL
from mmreport.core.views import Batch, Indices, Matrix, Vector, lane, loose

_CHUNK = 2**15  # nodes times rows worked on together
_LEAST_VARIANCE = 1e-12  # keeps the derivative of K's square root finite


class _Chunk(NamedTuple):
    """Some levels and their rows."""

    levels: slice
    rows: slice
    level: Indices  # of each row, from the chunk's first


@cache
def _rule(points: int, axes: int) -> tuple[Matrix, Vector]:
    """The nodes of a product rule for the standard normal distribution, one to a row, and their log weights."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    grid = np.array(list(product(range(points), repeat=axes)))
    return nodes[grid], np.log(weights / weights.sum())[grid].sum(axis=1)


class Quadrature(Laplace):
    """The deviance with so many nodes along each axis of each level's effects."""

    def __init__(self, points: int, *laplace: Any) -> None:
        super().__init__(*laplace)
        self._nodes, self._log_weights = _rule(points, len(self.problem.rows.z))
        start = self.problem.rows.start.astype(np.int64)
        self._first, self._sizes = start[:-1], np.diff(start)
        cuts = [0, *(np.flatnonzero(np.diff(self._first * len(self._nodes) // _CHUNK)) + 1).tolist(), len(self._first)]
        self._chunks = [
            _Chunk(slice(a, b), slice(start[a], start[b]), np.arange(b - a, dtype=np.uint32).repeat(self._sizes[a:b]))
            for a, b in pairwise(cuts)
        ]

    def _refine(self, gradient: Vector) -> float:
        z, size, levels = self.problem.rows.z, len(self.problem.rows.z), len(self._sizes)
        k, m = (
            store[: size * size * levels].reshape(size, size, levels).transpose(2, 0, 1)
            for store in (self.factor.inverse, self.factor.cross)
        )
        variances, axes = np.linalg.eigh(k) if size > 1 else (k[:, 0], np.ones(k.shape))
        sds = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
        roots = (axes * sds[:, None] @ axes.mT).repeat(self._sizes, axis=0)
        spread, pulls = np.einsum("iab,bi->ai", roots, z, order="C"), np.empty(z.shape)
        value = sum(self._integrate(chunk, spread, pulls, gradient) for chunk in self._chunks)

        by_root = np.add.reduceat(z[:, None] * pulls, self._first, axis=2).transpose(2, 0, 1)
        rotated = axes.mT @ (by_root + by_root.mT) @ axes / (2 * (sds[:, None] + sds[:, :, None]))
        by_k, left = axes @ rotated @ axes.mT, np.eye(size) - m @ k
        by_sigma, at = (left @ by_k @ left.mT).sum(axis=0), 0
        for slope in self.slopes:
            slope.g[:] += by_sigma[at:, at:][: len(slope.g), : len(slope.g)]
            at += len(slope.g)
        k -= k @ by_k @ k  # the leverages then carry the correction's derivative in W, as they do that of log|A|
        return value

    def _integrate(self, chunk: _Chunk, spread: Matrix, pulls: Matrix, gradient: Vector) -> float:
        """The correction for some levels. Writes its derivatives in η and in the spread, and adds that in the shape."""
        mode, response = self.state.by_row[:, chunk.rows].copy(), self.response.of(chunk.rows)
        mode[ETA] -= mode[CHANGE]
        moves = np.dot(self._nodes, spread[:, chunk.rows])
        moved, own = np.empty((len(moves), 4, len(chunk.level))), np.zeros((len(spread), len(chunk.level)))
        shares = np.empty((len(moves) + 2, chunk.levels.stop - chunk.levels.start))
        value = _integrate(own, shares, moved, moves, mode, response, chunk.level, self._nodes, self._log_weights)
        self.state.by_row[PULL, chunk.rows], pulls[:, chunk.rows] = mode[PULL], own
        if self._shape:
            with np.errstate(all="ignore"):  # a node that is impossible gets no weight
                there = self._shape.by_row(moved.swapaxes(0, 1), mode[ETA] + moves, response)[0]
                here, by_row = self._shape.by_row(mode, mode[ETA], response), shares[:-2, chunk.level]
                beyond = there - here[0] - moves * (here[1] - here[2] / 2 * moves)
                gradient[self.fixed - 1] += (by_row * beyond).sum(where=by_row != 0)
        return value


@kernel
def _integrate(
    pulls: Matrix,
    shares: Matrix,
    moved: Batch,
    moves: Matrix,
    mode: Matrix,
    response: Response,
    level: Indices,
    nodes: Matrix,
    log_weights: Vector,
) -> float:
    """Evaluate the likelihood at each node, weigh the nodes, and differentiate. `shares` has two spare rows."""
    work, pull = lane(mode[CHANGE]), lane(mode[PULL])
    for n in range(len(nodes)):
        _remainders(lane(shares[n]), loose(moved[n]), lane(moves[n]), mode, response, level, log_weights[n])
    value = _weigh(shares[:-2], lane(shares[-2]), lane(shares[-1]))
    clear(pull)
    for n in range(len(nodes)):
        move, score, by_level = lane(moves[n]), lane(moved[n, SCORE]), lane(shares[n])
        for i in range(len(work)):
            work[i] = by_level[level[i]]
        for i in range(len(work)):
            share, beyond = work[i], score[i] - mode[SCORE, i] + mode[WEIGHT, i] * move[i]
            work[i] = share * beyond if share != 0.0 else 0.0
            pull[i] += work[i] + share * mode[SLOPE, i] * move[i] * move[i] / 2
        for a in range(len(pulls)):
            target, node = lane(pulls[a]), nodes[n, a]
            for i in range(len(work)):
                target[i] += node * work[i]
    return value


@part
def _remainders(
    out: Vector, moved: Matrix, move: Vector, mode: Matrix, response: Response, level: Indices, log_weight: float
) -> None:
    """Each level's R at one node, plus the node's log weight."""
    work, logp = lane(mode[CHANGE]), lane(moved[LOGP])
    for i in range(len(work)):
        work[i] = mode[ETA, i] + move[i]
    differentiate(moved, work, response)
    for i in range(len(work)):
        work[i] = logp[i] - mode[LOGP, i] - move[i] * (mode[SCORE, i] - mode[WEIGHT, i] / 2 * move[i])
    total, before = log_weight, level[0]
    for i in range(len(work)):
        total, before = work[i] + (total if level[i] == before else log_weight), level[i]
        out[before] = total


@part
def _weigh(shares: Matrix, top: Vector, total: Vector) -> float:
    """Return the correction, and turn each level's logs into its derivative in R. An impossible node gets none."""
    for j in range(len(top)):
        top[j], total[j] = -np.inf, 0.0
    for n in range(len(shares)):
        for j in range(len(top)):
            top[j] = shares[n, j] if shares[n, j] > top[j] else top[j]
    for n in range(len(shares)):
        for j in range(len(top)):
            shares[n, j] = exp(shares[n, j] - top[j]) if shares[n, j] > -np.inf else 0.0
            total[j] += shares[n, j]
    value = 0.0
    for j in range(len(top)):
        value, total[j] = value - 2 * (top[j] + np.log(total[j])), -2 / total[j]
    for n in range(len(shares)):
        for j in range(len(top)):
            shares[n, j] *= total[j]
    return value
