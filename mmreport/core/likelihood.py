"""The conditional log-likelihood of each family, and its derivatives in the linear predictor."""

import math
from typing import NamedTuple

import numpy as np

from mmreport.core.elementary import exp, log1p
from mmreport.core.jit import formula, kernel, part, shared
from mmreport.core.views import Matrix, Vector, lane, loose

# Kernels branch on these codes; a type for each family would compile everything again.
POISSON, LOGIT, PROBIT, CLOGLOG, NEGATIVE_BINOMIAL, GAMMA_LOG, GAMMA_INVERSE = range(7)
CODES = {
    ("poisson", "log"): POISSON,
    ("binomial", "logit"): LOGIT,
    ("binomial", "probit"): PROBIT,
    ("binomial", "cloglog"): CLOGLOG,
    ("negative_binomial", "log"): NEGATIVE_BINOMIAL,
    ("gamma", "log"): GAMMA_LOG,
    ("gamma", "inverse"): GAMMA_INVERSE,
}
LOGP, SCORE, WEIGHT, SLOPE = range(4)  # the rows that `differentiate` writes


class Response(NamedTuple):
    """A non-Gaussian response, in the problem's order of rows."""

    code: int
    y: Vector  # a count, a measurement, or a proportion of trials
    anchor: Vector  # log y, or 0 for a zero: likelihoods are measured from there, so that huge counts keep their digits
    prior: Vector  # the weight, times the trials
    offset: Vector
    shape: float = 1.0  # of a negative binomial or gamma distribution
    expected: bool = False  # whether a binomial W is Fisher's information, as in lme4, and not the observed curvature

    def of(self, rows: slice) -> "Response":
        """The response of some rows."""
        return self._replace(y=self.y[rows], anchor=self.anchor[rows], prior=self.prior[rows], offset=self.offset[rows])


@shared
def differentiate(out: Matrix, eta: Vector, response: Response) -> None:
    """For each row: log p(y | η) less a part that is free of η, s = ∂log p/∂η, W = −∂s/∂η and ∂W/∂η.

    The commonest families have a loop each, since a branch inside it would keep it from vectorising.
    """
    y, anchor, prior, shape, code = response.y, response.anchor, response.prior, response.shape, response.code
    rows = lane(out[LOGP]), lane(out[SCORE]), lane(out[WEIGHT]), lane(out[SLOPE])
    if code == POISSON:
        for i in range(len(eta)):
            _put(rows, i, prior[i], _poisson(y[i], eta[i], anchor[i]))
    elif code == LOGIT:
        for i in range(len(eta)):
            _put(rows, i, prior[i], _logit(y[i], eta[i]))
    elif code == NEGATIVE_BINOMIAL:
        for i in range(len(eta)):
            _put(rows, i, prior[i], _negative_binomial(y[i], eta[i], shape))
    else:
        for i in range(len(eta)):
            if code in (PROBIT, CLOGLOG):
                _put(rows, i, prior[i], _skewed_binomial(y[i], eta[i], code, response.expected))
            else:
                _put(rows, i, prior[i] * shape, _gamma(y[i], eta[i], anchor[i], code))


_Row = tuple[float, float, float, float]


@formula
def _put(rows: tuple[Vector, Vector, Vector, Vector], i: int, weight: float, row: _Row) -> None:
    rows[0][i], rows[1][i], rows[2][i], rows[3][i] = weight * row[0], weight * row[1], weight * row[2], weight * row[3]


@formula
def _poisson(y: float, eta: float, anchor: float) -> _Row:
    mean = exp(eta)
    return y * (eta - anchor) + (y - mean), y - mean, mean, mean


@formula
def _logit(y: float, eta: float) -> _Row:
    tail = exp(-abs(eta))
    likely = 1 / (1 + tail)
    mean, rest = (likely, tail * likely) if eta > 0 else (tail * likely, likely)
    logp = y * eta - max(eta, 0.0) - log1p(tail)
    return logp, y * rest - (1 - y) * mean, mean * rest, mean * rest * (rest - mean)


@part
def _gamma(y: float, eta: float, anchor: float, code: int) -> _Row:
    """For a shape of 1."""
    if code == GAMMA_LOG:
        ratio = np.exp(anchor - eta)
        return anchor - eta + 1 - ratio, ratio - 1, ratio, -ratio
    ratio, mean = y * eta, 1 / eta
    return np.log(ratio) + 1 - ratio, mean - y, mean**2, -2 * mean**3


@part
def _skewed_binomial(y: float, eta: float, code: int, expected: bool) -> _Row:
    if code == PROBIT:
        hit = _log_normal_cdf(eta) if y > 0 or expected else (0.0, 0.0, 0.0, 0.0)
        miss = _log_normal_cdf(-eta) if y < 1 or expected else (0.0, 0.0, 0.0, 0.0)
        miss = miss[0], -miss[1], miss[2], -miss[3]
    else:
        rate = np.exp(min(max(eta, -700.0), 700.0))
        chance = -math.expm1(-rate)
        slope = rate * np.exp(-rate) / chance
        weight = slope * (slope + rate - 1)
        hit, miss = (
            (np.log(chance), slope, weight, slope * rate - weight * (2 * slope + rate - 1)),
            (-rate, -rate, rate, rate),
        )
    weight = -hit[1] * miss[1] if expected else y * hit[2] + (1 - y) * miss[2]
    return y * hit[0] + (1 - y) * miss[0], y * hit[1] + (1 - y) * miss[1], weight, y * hit[3] + (1 - y) * miss[3]


@part
def _log_normal_cdf(x: float) -> _Row:
    log_density = -(x * x + math.log(2 * math.pi)) / 2
    if x > -35:
        logp = np.log(math.erfc(-x / math.sqrt(2)) / 2)
        slope = np.exp(log_density - logp)
    else:  # Mills's ratio, where erfc underflows
        slope = -x - 1 / (x + 2 / (x + 3 / x))
        logp = log_density - np.log(slope)
    weight = slope * (slope + x)
    return logp, slope, weight, slope - weight * (2 * slope + x)


@formula
def _negative_binomial(y: float, eta: float, size: float) -> _Row:
    mean = exp(eta)
    rest = size / (size + mean)
    weight = (y + size) * rest * mean / (size + mean)
    return y * eta - (y + size) * log1p(mean / size), (y - mean) * rest, weight, weight * (2 * rest - 1)


@kernel
def differentiate_each(out: Matrix, etas: Matrix, response: Response) -> None:
    """`differentiate` for several predictors at once; `out` has shape (4, predictors, rows)."""
    for i in range(len(etas)):
        differentiate(loose(out)[:, i], lane(etas[i]), response)
