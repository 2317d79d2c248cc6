"""Quantiles of a new non-Gaussian response whose linear predictor is normal, by quadrature and with no simulation.

A response is at most y just when its mean is below a random threshold that depends on y. So the probability is that
of one variable lying below another, and either may be integrated over. The narrower gives the smoother integrand.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mmreport.core.views import Vector
from mmreport.model import Family

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
_CHANCES, _WEIGHTS = special.ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()
_FACTOR, _WIDENINGS = 4.0, 30  # a quantile beyond so many such factors from the mean is zero or infinite
_PRECISION = 1e-5  # relative
_CHUNK = 20_000


class _Law(NamedTuple):
    """Functions of y and the size, which is the trials or the shape."""

    cdf: Callable[..., NDArray]  # given the mean
    threshold: Callable[..., NDArray]  # the mean at which `cdf` is a given chance


_LAWS = {
    "poisson": _Law(
        lambda y, _, mean: special.gammaincc(y + 1, mean),
        lambda y, _, chance: special.gammainccinv(y + 1, chance),
    ),
    "binomial": _Law(
        lambda y, n, mean: special.betainc(n - y, y + 1, 1 - mean),
        lambda y, n, chance: special.betaincinv(y + 1, n - y, 1 - chance),
    ),
    "negative_binomial": _Law(
        lambda y, k, mean: special.betainc(k, y + 1, k / (k + mean)),
        lambda y, k, chance: k / special.betaincinv(k, y + 1, chance) - k,
    ),
    "gamma": _Law(
        lambda y, k, mean: special.gammainc(k, k * y / mean),
        lambda y, k, chance: k * y / special.gammaincinv(k, chance),
    ),
}


def quantiles(family: Family, chance: float, eta: Vector, spread: Vector, size: Vector) -> Vector:
    """For each row, the least response (or number of successes) that is not exceeded with the given chance."""
    rows, which = np.unique(np.column_stack([eta, spread, size]), axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        found = [_invert(family, chance, rows[at : at + _CHUNK].T) for at in range(0, len(rows), _CHUNK)]
    return np.concatenate([[], *found])[which.ravel()]


def _invert(family: Family, chance: float, rows: NDArray) -> Vector:
    """Widen a bracket from the mean and then halve it, keeping cdf(low) < chance <= cdf(high)."""
    counts, binomial = family.name != "gamma", family.name == "binomial"
    start = family.link.inverse(rows[0]) * (rows[2] if binomial else 1.0)
    low, high = (
        np.full(len(start), -1.0 if counts else 0.0),
        rows[2].copy() if binomial else np.full(len(start), np.inf),
    )
    y, open_ = np.clip(np.floor(start), 0, high - 1) if counts else start.copy(), np.isfinite(start)
    while open_.any():
        below = _cdf(family, y[open_], *rows[:, open_]) < chance
        low[open_], high[open_] = np.where(below, y[open_], low[open_]), np.where(below, high[open_], y[open_])
        y = np.where(np.isinf(high), _FACTOR * low + counts, np.floor((low + high) / 2) if counts else (low + high) / 2)
        open_ &= (high - low > np.maximum(_PRECISION * low, counts)) & (y < _FACTOR**_WIDENINGS * (start + counts))
        open_ &= counts | (y > start / _FACTOR**_WIDENINGS)
    return np.where(np.isfinite(start), high, np.nan)


def _cdf(family: Family, y: Vector, eta: Vector, spread: Vector, size: Vector) -> Vector:
    law, link, found = _LAWS[family.name], family.link, np.empty(len(y))
    width = abs(link.apply(law.threshold(y, size, 0.16)) - link.apply(law.threshold(y, size, 0.84))) / 2
    narrow = spread < width

    y_, eta_, spread_, size_ = (each[narrow, None] for each in (y, eta, spread, size))
    # Under the inverse link a predictor below zero stands for an infinite mean.
    found[narrow] = np.nan_to_num(law.cdf(y_, size_, link.inverse(eta_ + spread_ * _NODES))) @ _WEIGHTS

    y_, eta_, spread_, size_ = (each[~narrow, None] for each in (y, eta, spread, size))
    gaps = (link.apply(law.threshold(y_, size_, _CHANCES)) - eta_) / spread_
    found[~narrow] = special.ndtr(-gaps if link.name == "inverse" else gaps) @ _WEIGHTS
    return found
