"""Adaptive Gauss-Hermite quadrature, for models with one grouping factor.

It is the Laplace approximation plus a correction for each level: −2 log E exp R(δ), with δ ~ N(0, K), where R is what
the log-likelihood has beyond its quadratic expansion at the mode. The prior cancels, so the correction depends on the
parameters only through the modes, K and the shape, and its gradient joins Laplace's at those three places.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import kernel
from mmreport.core.laplace import Laplace
from mmreport.core.likelihood import LOGP, SCORE, SLOPE, WEIGHT, differentiate_each
from mmreport.core.modes import CHANGE, ETA, PULL
from mmreport.core.views import Batch, Matrix, Vector

_CHUNK = 2**15  # nodes times rows worked on together
_LEAST_VARIANCE = 1e-12  # keeps the derivative of K's square root finite


class Quadrature(Laplace):
    """The deviance with so many nodes along each axis of each level's effects."""

    def __init__(self, points: int, *laplace: Any) -> None:
        super().__init__(*laplace)
        nodes, weights = np.polynomial.hermite_e.hermegauss(points)
        grid = np.array(list(product(range(points), repeat=len(self.problem.rows.z))))
        self._nodes, self._log_weights = nodes[grid], np.log(weights / weights.sum())[grid].sum(axis=1)

    def _refine(self, gradient: Vector) -> float:
        size, levels = len(self.problem.rows.z), self.problem.terms[0].levels
        k, m = (
            store[: size * size * levels].reshape(size, size, levels).transpose(2, 0, 1)
            for store in (self.factor.inverse, self.factor.cross)
        )
        variances, axes = np.linalg.eigh(k)
        sds = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
        roots, by_root, value = axes * sds[:, None] @ axes.mT, np.empty(k.shape), 0.0
        with np.errstate(all="ignore"):  # a node that is impossible gets no weight
            for chunk in self._chunks():
                value += self._integrate(chunk, roots[chunk], by_root[chunk], gradient)

        rotated = axes.mT @ (by_root + by_root.mT) @ axes / (2 * (sds[:, None] + sds[:, :, None]))
        by_k, left = axes @ rotated @ axes.mT, np.eye(size) - m @ k
        by_sigma, at = (left @ by_k @ left.mT).sum(axis=0), 0
        for slope in self.slopes:
            slope.g[:] += by_sigma[at:, at:][: len(slope.g), : len(slope.g)]
            at += len(slope.g)
        k -= k @ by_k @ k  # the leverages then carry the correction's derivative in W, as they do that of log|A|
        return value

    def _chunks(self) -> Iterator[slice]:
        pieces = self.problem.rows.start[:-1].astype(np.int64) * len(self._nodes) // _CHUNK
        cuts = [0, *(np.flatnonzero(np.diff(pieces)) + 1).tolist(), len(pieces)]
        return (slice(a, b) for a, b in pairwise(cuts))

    def _integrate(self, levels: slice, roots: Batch, by_root: Batch, gradient: Vector) -> float:
        """The correction for some levels. Writes its derivatives in η and in K's root, and adds that in the shape."""
        start = self.problem.rows.start[levels.start : levels.stop + 1].astype(np.intp)
        rows, first, sizes = slice(start[0], start[-1]), start[:-1] - start[0], np.diff(start)
        z, mode = self.problem.rows.z[:, rows].copy(), self.state.by_row[:, rows].copy()
        response, mode[ETA] = self.response.of(rows), mode[ETA] - mode[CHANGE]
        spread = np.einsum("iab,bi->ai", roots.repeat(sizes, axis=0), z)
        moves, moved = np.einsum("na,ai->ni", self._nodes, spread), np.empty((4, len(self._nodes), len(mode[ETA])))
        differentiate_each(moved, mode[ETA] + moves, response)

        shares, pulls = np.empty((len(sizes), len(moves))), np.zeros((len(z), moves.shape[1]))
        value = _weigh_nodes(shares, moved[LOGP], moves, mode, self._log_weights, start - start[0])
        _pull(pulls, mode, moved[SCORE], moves, shares, self._nodes, np.arange(len(sizes)).repeat(sizes))
        self.state.by_row[PULL, rows] = mode[PULL]
        by_root[:] = np.add.reduceat(z.T[:, :, None] * pulls.T[:, None], first)
        if self._shape:
            there, here = (self._shape.by_row(*at, response) for at in ((moved, mode[ETA] + moves), (mode, mode[ETA])))
            beyond, by_row = (
                there[0] - here[0] - moves * (here[1] - here[2] / 2 * moves),
                shares.repeat(sizes, axis=0).T,
            )
            gradient[self.fixed - 1] += (by_row * beyond).sum(where=by_row != 0)
        return value


@kernel
def _weigh_nodes(
    shares: Matrix, logp: Matrix, moves: Matrix, mode: Matrix, log_weights: Vector, start: NDArray
) -> float:
    """Return the correction, and write its derivative in each level's R at each node. `logp` is overwritten."""
    for n in range(len(moves)):
        for i in range(moves.shape[1]):
            logp[n, i] -= mode[LOGP, i] + moves[n, i] * (mode[SCORE, i] - mode[WEIGHT, i] / 2 * moves[n, i])
    value = 0.0
    for j in range(len(shares)):
        top, total = -np.inf, 0.0
        for n in range(len(moves)):
            log = log_weights[n]
            for beyond in logp[n, start[j] : start[j + 1]]:
                log += beyond
            shares[j, n] = log if log > -np.inf else -np.inf  # an impossible node gets no weight
            top = max(top, shares[j, n])
        for n in range(len(moves)):
            shares[j, n] = np.exp(shares[j, n] - top)
            total += shares[j, n]
        for n in range(len(moves)):
            shares[j, n] *= -2 / total
        value -= 2 * (top + np.log(total))
    return value


@kernel
def _pull(
    out: Matrix, mode: Matrix, score: Matrix, moves: Matrix, shares: Matrix, nodes: Matrix, level: NDArray
) -> None:
    """Write the correction's derivative in each row's η, and add to `out` that in its spread along each axis."""
    for i in range(len(level)):
        total = 0.0
        for n in range(len(moves)):
            share = shares[level[i], n]
            if share != 0.0:
                pull = share * (score[n, i] - mode[SCORE, i] + mode[WEIGHT, i] * moves[n, i])
                total += pull + share * mode[SLOPE, i] * moves[n, i] ** 2 / 2
                for a in range(len(out)):
                    out[a, i] += pull * nodes[n, a]
        mode[PULL, i] = total
