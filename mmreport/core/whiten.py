"""Orthonormal bases for the columns of X and Z, in which every coding of one model is the same computation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from mmreport.core.batched import dot, transform
from mmreport.core.jit import kernel
from mmreport.core.lapack import add_gram, matmul
from mmreport.core.views import Matrix, Vector, as_batch, lane, loose
from mmreport.errors import DataError

_CHUNK, _STRIP = 512, 64  # rows of the data, and whitened columns, that are worked on together
_BLAS_FROM = 12  # columns; below this, loops beat BLAS on so narrow a matrix
_TRUSTED = 1e-3  # the share of a column's squared length that one pass over the Gram matrix resolves fully
_UNRESOLVED = 1e-9  # and the share below which it cannot be told from rounding
_REDUNDANT = 1e-7  # what is left of a column, relative to its spread: lme4's tolerance
_ROUNDING = 1e-12  # the same, relative to its size


class Basis(NamedTuple):
    """How whitened columns come from raw ones."""

    map: Matrix  # whitened = map @ raw; a redundant raw column has only zeros here
    kept: list[int]  # the raw columns that are not redundant

    def whitened(self, coefficients: NDArray) -> NDArray:
        """Turn coefficients of the raw columns, along the first axis, into those of the whitened columns."""
        return solve_triangular(self.map[:, self.kept].T, coefficients[self.kept], check_finite=False)


@kernel
def _gram(out: Matrix, x: Matrix) -> None:
    """The mean cross-products of the columns, in the lower triangle of a zeroed matrix."""
    n = x.shape[1]
    if len(x) >= _BLAS_FROM:
        add_gram(loose(out), loose(x).T, 1 / n)
        return
    for first in range(0, n, _CHUNK):
        for i in range(len(x)):
            for j in range(i + 1):
                out[i, j] += dot(lane(x[i, first : first + _CHUNK]), lane(x[j, first:])) / n


@kernel
def _apply(out: Matrix, by: Matrix, x: Matrix) -> None:
    """``out = by @ x``, where `by` is lower triangular but for any rows left out."""
    if len(x) >= _BLAS_FROM:
        for first in range(0, len(by), _STRIP):
            used = first + _STRIP + len(x) - len(by)
            matmul(
                loose(out)[first : first + _STRIP], loose(by)[first : first + _STRIP, :used], loose(x)[:used], 1.0, 0.0
            )
    else:
        transform(as_batch(loose(out)), loose(by), as_batch(loose(x)))


@kernel
def _gram_schmidt(step: Matrix, gram: Matrix, floor: Vector, first_pass: bool) -> bool:
    """Fill a zeroed `step` so that ``step @ x`` is orthonormal, as far as the Gram matrix of `x` can tell.

    A column whose squared length falls to its `floor` gets a row of zeros. Returns whether no second pass is needed.
    """
    settled, k = True, len(gram)
    for i in range(k):
        length, step[i, i] = gram[i, i], 1.0
        if first_pass:
            floor[i] = _ROUNDING**2 * length
        for j in range(i):
            weight = dot(lane(gram[i, :j]), lane(gram[j, :j]))
            gram[i, j] = (gram[i, j] - weight) / gram[j, j]
            gram[i, i] -= gram[i, j] ** 2
            if first_pass and j == 0 and gram[i, i] > _UNRESOLVED * length:
                floor[i] = max(floor[i], _REDUNDANT**2 * gram[i, i])
            for c in range(j + 1):
                step[i, c] -= gram[i, j] * step[j, c]
        if length <= floor[i]:
            scale, gram[i, i] = 0.0, np.inf
        elif gram[i, i] < _UNRESOLVED * length:
            scale, gram[i, i], settled = 1.0, np.inf, False  # measured again, once the earlier columns are out of it
        else:
            settled &= gram[i, i] > _TRUSTED * length
            gram[i, i] = np.sqrt(gram[i, i])
            scale = 1 / gram[i, i]
        floor[i] *= scale * scale
        for c in range(i + 1):
            step[i, c] *= scale
    return settled


def whiten(out: Matrix, x: Matrix) -> Basis:
    """Write columns with mean cross-products I that span those of `x` to the first rows of `out`.

    Repeated Cholesky QR, from left to right, so that of several dependent columns the later ones are dropped.
    """
    k = len(x)
    floor, total = np.empty(k), None
    while True:
        gram, step = np.zeros((k, k)), np.zeros((k, k))
        _gram(gram, x)
        if not math.isfinite(gram.trace()):
            raise DataError("A column's values are too large to square. Divide it by a large power of ten.")
        settled = _gram_schmidt(step, gram, floor, total is None)
        total = step if total is None else step @ total
        if settled:
            kept = total.diagonal().nonzero()[0].tolist()
            if len(kept) < k:
                step, total = step[kept], total[kept]
            _apply(out[: len(kept)], step, x)
            return Basis(total, kept)
        raw, x = x, np.empty_like(x)
        _apply(x, step, raw)


def standardise(out: Matrix, x: Matrix) -> Basis:
    """Scale each column to a mean square of 1: all that independent effects allow."""
    scales = np.sqrt(x.shape[1] / np.einsum("ij,ij->i", x, x))
    np.multiply(x, scales[:, None], out=out[: len(x)])
    return Basis(np.diag(scales), list(range(len(x))))
