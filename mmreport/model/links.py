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


LINKS = {
    link.name: link
    for link in [
        Link("identity", np.positive, np.positive, np.ones_like),
        Link("log", np.log, np.exp, np.exp),
        Link("logit", _logit, _logistic, _logistic_slope),
    ]
}
