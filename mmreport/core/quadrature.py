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

from mmreport.core.laplace import Laplace
from mmreport.core.likelihood import LOGP, SCORE, SLOPE, WEIGHT, differentiate_each
from mmreport.core.modes import CHANGE, ETA, PULL
from mmreport.core.views import Batch, Vector

_CHUNK = 2**16  # nodes times rows worked on together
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
        z, mode = self.problem.rows.z[:, rows], self.state.by_row[:, rows]
        response = self.response.of(rows)
        moves = self._nodes @ np.einsum("iab,bi->ai", roots.repeat(sizes, axis=0), z)
        eta, moved = mode[ETA] - mode[CHANGE], np.empty((4, *moves.shape))
        differentiate_each(moved, eta + moves, response)

        beyond = _beyond_quadratic(moved[LOGP], mode[LOGP], mode[SCORE], mode[WEIGHT], moves)
        logs = (
            np.nan_to_num(np.add.reduceat(beyond, first, axis=1), nan=-np.inf, neginf=-np.inf)
            + self._log_weights[:, None]
        )
        shares = np.exp(logs - logs.max(axis=0))
        totals = shares.sum(axis=0)
        shares = (-2 * shares / totals).repeat(sizes, axis=1)
        pulls = np.where(shares != 0, shares * (moved[SCORE] - mode[SCORE] + mode[WEIGHT] * moves), 0.0)
        mode[PULL] = pulls.sum(axis=0) + mode[SLOPE] * np.einsum("ni,ni,ni->i", shares, moves, moves) / 2
        by_root[:] = np.add.reduceat(z.T[:, :, None] * (pulls.T @ self._nodes)[:, None], first)
        if self._shape:
            there = self._shape.by_row(moved, eta + moves, response)[0]
            beyond = _beyond_quadratic(there, *self._shape.by_row(mode, eta, response)[:3], moves)
            gradient[self.fixed - 1] += (shares * beyond).sum(where=shares != 0)
        return -2 * float((logs.max(axis=0) + np.log(totals)).sum())


def _beyond_quadratic(there: NDArray, here: Vector, score: Vector, weight: Vector, moves: NDArray) -> NDArray:
    return there - here - moves * (score - weight / 2 * moves)
