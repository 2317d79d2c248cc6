"""Link functions."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Link:
    """The map between a mean and the linear predictor.

    Attributes
    ----------
    name : str
    apply : callable
        From the mean to the linear predictor.
    inverse : callable
        From the linear predictor to the mean.
    slope : callable
        The derivative of `inverse`.
    """

    name: str
    apply: Callable[[NDArray], NDArray] = field(repr=False)
    inverse: Callable[[NDArray], NDArray] = field(repr=False)
    slope: Callable[[NDArray], NDArray] = field(repr=False)


def _logit(mu: NDArray) -> NDArray:
    return np.log(mu) - np.log1p(-mu)


def _logistic(eta: NDArray) -> NDArray:
    return np.exp(np.minimum(eta, 0)) / (1 + np.exp(-np.abs(eta)))  # neither exponential can overflow


def _logistic_slope(eta: NDArray) -> NDArray:
    tail = np.exp(-np.abs(eta))
    return tail / (1 + tail) ** 2


def _probit(mu: NDArray) -> NDArray:
    from scipy.special import ndtri

    return ndtri(mu)


def _normal_cdf(eta: NDArray) -> NDArray:
    from scipy.special import ndtr

    return ndtr(eta)


def _normal_density(eta: NDArray) -> NDArray:
    return np.exp(-np.square(eta) / 2) / np.sqrt(2 * np.pi)


def _cloglog(mu: NDArray) -> NDArray:
    return np.log(-np.log1p(-mu))


def _gompertz(eta: NDArray) -> NDArray:
    return -np.expm1(-np.exp(np.minimum(eta, 700)))


def _gompertz_slope(eta: NDArray) -> NDArray:
    return np.exp(eta - np.exp(np.minimum(eta, 700)))


def _reciprocal(x: NDArray) -> NDArray:
    return 1 / np.where(x > 0, x, np.nan)  # no positive mean answers to a predictor at or below zero


def _reciprocal_slope(eta: NDArray) -> NDArray:
    return -np.square(_reciprocal(eta))


LINKS = {
    link.name: link
    for link in [
        Link("identity", np.positive, np.positive, np.ones_like),
        Link("log", np.log, np.exp, np.exp),
        Link("logit", _logit, _logistic, _logistic_slope),
        Link("probit", _probit, _normal_cdf, _normal_density),
        Link("cloglog", _cloglog, _gompertz, _gompertz_slope),
        Link("inverse", _reciprocal, _reciprocal, _reciprocal_slope),
    ]
}
