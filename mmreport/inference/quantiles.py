"""Randomised quantile residuals, which are standard normal in every family if the means are the true ones."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.inference.engine import is_gaussian
from mmreport.inference.predictor_draws import draw_predictors
from mmreport.inference.record import Fitted
from mmreport.replicate.repetition import root_seed

SEED = 0
_SMALLEST_TAIL = 1e-300
_POISSON = 1e-9  # a negative binomial's dispersion times its mean, below which it cannot be told from Poisson's


def simulated_residuals(fitted: Fitted, seed: Any = SEED) -> pd.DataFrame:
    """Each row's quantile residual, about one draw of the linear predictor given the data."""
    rng = np.random.default_rng(root_seed(seed))
    eta = next(draw_predictors(fitted, rng))
    mean = fitted.model.family.link.inverse(eta)
    columns = {"linear_predictor": eta, "mean": mean, "residual": quantile_residuals(fitted, mean, rng)}
    return pd.DataFrame(columns, fitted.model.index)


def quantile_residuals(fitted: Fitted, mean: NDArray, rng: np.random.Generator) -> NDArray:
    """The normal quantile of each response's place in its distribution. A count's is drawn within its step."""
    model, y = fitted.model, fitted.model.y
    if is_gaussian(model):
        return (y - mean) * np.sqrt(model.weights) / fitted.sigma
    family, shapes = distribution(fitted, mean)
    below, above = family.cdf(y, *shapes), family.sf(y, *shapes)  # 1 - below would lose the upper tail to rounding
    if model.family.name != "gamma":
        share, step = rng.random(mean.shape), family.pmf(y, *shapes)
        below, above = np.maximum(below - step, 0) + share * step, above + (1 - share) * step
    return np.sign(above - below) * special.ndtri(np.maximum(np.minimum(below, above), _SMALLEST_TAIL))


def distribution(fitted: Fitted, mean: NDArray) -> tuple[Any, tuple]:
    """A non-Gaussian response's distribution in SciPy, and its arguments."""
    from scipy import stats

    dispersion = fitted.dispersion
    match fitted.model.family.name:
        case "binomial":
            return stats.binom, (fitted.model.trials, mean)
        case "gamma":
            return stats.gamma, (1 / dispersion, 0, mean * dispersion)
        case "negative_binomial" if dispersion * mean.max() > _POISSON:
            return stats.nbinom, (1 / dispersion, 1 / (1 + dispersion * mean))
    return stats.poisson, (mean,)
