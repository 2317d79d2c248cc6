"""The conditional log-likelihood of each family, and its derivatives in the linear predictor."""

from typing import NamedTuple

import numpy as np

from mmreport.core.jit import part
from mmreport.core.views import Vector

# Kernels branch on these codes; a type for each family would compile everything again.
POISSON, BINOMIAL = range(2)
CODES = {("poisson", "log"): POISSON, ("binomial", "logit"): BINOMIAL}


class Response(NamedTuple):
    """A non-Gaussian response, in the problem's order of rows."""

    code: int
    y: Vector  # a count, or a proportion of trials
    prior: Vector  # the weight, times the trials
    offset: Vector


@part
def differentiate(score: Vector, weight: Vector, slope: Vector, eta: Vector, response: Response) -> None:
    """Write s = ∂log p/∂η, W = −∂s/∂η and ∂W/∂η."""
    y, prior = response.y, response.prior
    if response.code == POISSON:
        for i in range(len(eta)):
            weight[i] = slope[i] = prior[i] * np.exp(eta[i])
            score[i] = prior[i] * y[i] - weight[i]
    else:
        for i in range(len(eta)):
            slope[i] = np.exp(-abs(eta[i]))
        for i in range(len(eta)):
            likely = 1 / (1 + slope[i])
            mean, rest = (likely, slope[i] * likely) if eta[i] > 0 else (slope[i] * likely, likely)
            score[i] = prior[i] * (y[i] * rest - (1 - y[i]) * mean)
            weight[i] = prior[i] * mean * rest
            slope[i] = weight[i] * (rest - mean)


@part
def deviance(eta: Vector, response: Response) -> float:
    """−2 log p(y | η), less the constant that `Family.constant` gives."""
    y, prior, total = response.y, response.prior, 0.0
    if response.code == POISSON:
        for i in range(len(eta)):
            gap = eta[i] - np.log(
                max(y[i], 1.0)
            )  # measured from the perfect fit, so that huge counts keep their digits
            total += prior[i] * (y[i] * (np.exp(gap) - 1 - gap) if y[i] else np.exp(gap))
    else:
        for i in range(len(eta)):
            total += prior[i] * (np.log(1 + np.exp(-abs(eta[i]))) + max(eta[i], 0.0) - y[i] * eta[i])
    return 2 * total
