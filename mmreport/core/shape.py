"""The shape of a negative binomial or gamma distribution, as one more parameter: φ = log shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.core.jit import kernel, part
from mmreport.core.likelihood import LOGP, NEGATIVE_BINOMIAL, SCORE, WEIGHT, Response
from mmreport.core.views import Vector

_SERIES_FROM = 12.0  # where five terms of Stirling's series are exact to rounding
_Derivatives = tuple[float, float, float]


class Shape:
    """The derivatives in φ of one response's log-likelihood."""

    def __init__(self, response: Response) -> None:
        self._counts = response.code == NEGATIVE_BINOMIAL
        self._values, which = np.unique(response.y if self._counts else [1.0], return_inverse=True)
        self._weights: Any = np.bincount(which, response.prior) if self._counts else response.prior.sum(keepdims=True)
        self.start = np.log(2.0) if self._counts else -np.log(response.anchor.var())

    def normaliser(self, shape: float) -> _Derivatives:
        """The part of the log-likelihood that holds the shape but not η, and its first two derivatives in φ."""
        return _normaliser(shape, self._counts, self._values, self._weights)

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


@kernel
def _normaliser(shape: float, counts: bool, values: Vector, weights: Vector) -> _Derivatives:
    own, total = _stirling_error(shape), 0.0
    for weight in weights:
        total += weight
    value, first, second = -total * own[0], -total * own[1], -total * own[2]
    if not counts:  # shape·log(shape) − shape − log Γ(shape)
        return value + total * np.log(shape / (2 * np.pi)) / 2, first + total / 2, second
    for i in range(len(values)):  # log Γ(y + shape) − log Γ(shape) − y·log(shape)
        y, weight = values[i], weights[i]
        error, ratio, share = _stirling_error(y + shape), np.log1p(y / shape), shape / (y + shape)
        value += weight * ((y + shape - 0.5) * ratio - y + error[0])
        first += weight * (shape * ratio - y + (1 - share) / 2 + share * error[1])
        second += weight * (shape * ratio + share * ((1 - share) * (error[1] - 0.5) - y + share * error[2]))
    return value, first, second


@part
def _stirling_error(x: float) -> _Derivatives:
    """What Stirling's formula leaves of log Γ(x), and its first two derivatives in log x.

    Differences of log-gammas would lose their digits as the shape grows. This does not.
    """
    value, first, second, z = 0.0, 0.0, 0.0, x
    while z < _SERIES_FROM:
        ratio = np.log1p(1 / z)
        value += (z + 0.5) * ratio - 1
        first += ratio - (z + 0.5) / (z * (z + 1))
        second += 0.5 / (z * (z + 1)) ** 2
        z += 1
    power = 1 / z
    for k, coefficient in enumerate((1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)):
        value += coefficient * power
        first -= coefficient * power * (2 * k + 1) / z
        second += coefficient * power * (2 * k + 1) * (2 * k + 2) / (z * z)
        power /= z * z
    return value, x * first, x * first + x * x * second
