"""The shape of a negative binomial or gamma distribution, as one more parameter: φ = log shape."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mmreport.core.likelihood import LOGP, NEGATIVE_BINOMIAL, SCORE, WEIGHT, Response
from mmreport.core.views import Vector

_STIRLING_FROM = 50.0  # above this shape, differences of log-gammas lose digits that the series keeps


class Shape:
    """The derivatives in φ of one response's log-likelihood."""

    def __init__(self, response: Response) -> None:
        self._counts = response.code == NEGATIVE_BINOMIAL
        self._values, which = np.unique(response.y if self._counts else [1.0], return_inverse=True)
        self._weights = np.bincount(which, response.prior) if self._counts else response.prior.sum(keepdims=True)
        self.start = np.log(2.0) if self._counts else -np.log(response.anchor.var())

    def normaliser(self, shape: float) -> Vector:
        """The part of the log-likelihood that holds the shape but not η, and its first two derivatives in φ."""
        own = _stirling_error(np.array([shape]))
        if not self._counts:  # shape·log(shape) − shape − log Γ(shape)
            return self._weights[0] * (np.array([np.log(shape / (2 * np.pi)), 1, 0]) / 2 - own[:, 0])
        y = self._values  # log Γ(y + shape) − log Γ(shape) − y·log(shape)
        total, ratio = _stirling_error(y + shape), np.log1p(y / shape)
        share = shape / (y + shape)
        value = (y + shape - 0.5) * ratio - y + total[0]
        first = shape * ratio - y + (1 - share) / 2 + share * total[1]
        second = shape * ratio - share * (y + (1 - share) / 2) + share * ((1 - share) * total[1] + share * total[2])
        return (np.array([value, first, second]) - own) @ self._weights

    def by_row(self, rows: NDArray, eta: NDArray, response: Response) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """From what `differentiate` gave at η: the derivatives in φ of log p, s and W, and the second of log p."""
        if not self._counts:
            return rows[LOGP], rows[SCORE], rows[WEIGHT], rows[LOGP]
        size, mean = response.shape, np.exp(eta)
        share, log = mean / (size + mean), size * np.log1p(mean / size)
        return (
            response.prior * ((response.y + size) * share - log),
            rows[SCORE] * share,
            response.prior * size * share * (1 - share) - rows[WEIGHT] * (1 - 2 * share),
            response.prior * (2 * size * share - log) - rows[WEIGHT],
        )


def _stirling_error(x: Vector) -> NDArray:
    """What Stirling's formula leaves of log Γ(x), and its first two derivatives in log x."""
    big, small = np.maximum(x, _STIRLING_FROM), np.minimum(x, _STIRLING_FROM)
    powers = np.array([-1, -3, -5, -7])
    series = (
        np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680]) * powers ** np.arange(3)[:, None] @ big ** powers[:, None]
    )
    value = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    first = small * (special.digamma(small) - np.log(small)) + 0.5
    second = first + small**2 * special.zeta(2, small) - small - 0.5
    return np.where(x > _STIRLING_FROM, series, [value, first, second])
