"""Tests of the response's distribution about draws of its mean: dispersion, zeros, skewness, tails and spread.

Given a draw the rows are independent, so each statistic has a known distribution and nothing is refitted. Averaging
a statistic over draws keeps its mean and narrows it, which makes the verdict steadier and the test a little cautious.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.core.views import Matrix
from mmreport.inference.engine import is_gaussian
from mmreport.inference.posterior import draw_predictors
from mmreport.inference.quantiles import SEED, distribution, quantile_residuals
from mmreport.inference.record import Fitted
from mmreport.replicate.repetition import root_seed

_MOST_DRAWS, _MOST_VALUES = 20, 400_000  # draws, and draws times rows
_FEWEST_ROWS = 20


class Finding(NamedTuple):
    """A test's result, or in `note` the reason that it does not apply."""

    observed: float = np.nan
    expected: float = np.nan
    p_value: float = np.nan
    note: str = ""


class _Draws(NamedTuple):
    """A row for each draw, and a column for each row of the data."""

    means: Matrix
    residuals: Matrix


def residual_tests(fitted: Fitted, seed: Any = SEED) -> pd.DataFrame:
    """By test: `observed`, `expected`, `p_value`, and a `note` where the test does not apply."""
    tests: dict[str, Callable[[Fitted, _Draws], Finding]]
    tests = {"dispersion": _dispersion, "zeros": _zeros, "skewness": _skewness, "tails": _tails, "spread": _spread}
    rng = np.random.default_rng(root_seed(seed))
    if reason := _obstacle(fitted):
        findings = [Finding(note=reason)] * len(tests)
    else:
        draws = _draw(fitted, rng)
        findings = [test(fitted, draws) for test in tests.values()]
    return pd.DataFrame(findings, pd.Index(list(tests), name="test"))


def _obstacle(fitted: Fitted) -> str:
    model = fitted.model
    if fitted.separating_groups:
        return "the outcome never varies within a group"
    if model.weighted and not is_gaussian(model) and (model.weights != 1).any():
        return "with prior weights this family states no distribution for a row"
    if model.family.name == "binomial" and model.trials.max() == 1:
        return "the mean of a 0/1 response fixes its whole distribution"
    return ""


def _draw(fitted: Fitted, rng: np.random.Generator) -> _Draws:
    count = int(np.clip(_MOST_VALUES // fitted.nobs, 1, _MOST_DRAWS))
    means = fitted.model.family.link.inverse(np.array(list(islice(draw_predictors(fitted, rng), count))))
    return _Draws(means, quantile_residuals(fitted, means, rng))


def _moments(fitted: Fitted, means: Matrix) -> tuple[Matrix, Matrix, Matrix, Any]:
    """The response's mean and variance V, with V′ and V″/2. V is quadratic in every family, so these fix all moments."""
    model, dispersion = fitted.model, fitted.dispersion
    linear, square = {
        "poisson": (1, 0),
        "binomial": (1, -1 / model.trials),
        "negative_binomial": (1, dispersion),
        "gamma": (0, dispersion),
    }[model.family.name]
    mean = means * model.trials
    variance = model.trials * model.family.variance(means, dispersion)
    return mean, np.maximum(variance, 1e-100 * linear), linear + 2 * square * mean, square


def _dispersion(fitted: Fitted, draws: _Draws) -> Finding:
    """Average the family's second orthogonal polynomial: Pearson's squared residual, less what the mean explains.

    A row's weight falls with its skewness, so that one rare event cannot decide the test.
    """
    if is_gaussian(fitted.model):
        return Finding(note="a Gaussian model estimates its residual variance freely")
    mean, variance, slope, bend = _moments(fitted, draws.means)
    gap, skew_squared = fitted.model.y - mean, slope**2 / variance
    weight = (bend > -1) / (1 + skew_squared)
    excess = _total(weight * (gap * (gap - slope) / variance - 1))
    second = _total(weight**2 * 2 * (1 + bend))
    third = _total(weight**3 * 4 * (1 + bend) * (skew_squared + 2 + 4 * bend))
    return Finding(max(1 + excess / _total(weight), 0), 1.0, _two_sided(excess, second, third))


def _zeros(fitted: Fitted, draws: _Draws) -> Finding:
    """Count the zeros, less the part of that count that follows from the responses being high or low."""
    if fitted.model.family.has_scale:
        return Finding(note="the response is continuous")
    mean, variance, slope, _ = _moments(fitted, draws.means)
    family, shapes = distribution(fitted, draws.means)
    zero, observed = family.pmf(0, *shapes), np.count_nonzero(fitted.model.y == 0)
    pull = zero * mean / variance  # minus the regression of being zero on the response
    expected = _total(zero - pull * (fitted.model.y - mean))
    second = _total(zero * (1 - zero) - pull**2 * variance)
    third = zero * (1 - zero) * (1 - 2 * zero) - 3 * pull * zero * mean * (1 - 2 * zero)
    third = _total(third + 3 * pull**2 * zero * (mean**2 - variance) + pull**3 * variance * slope)
    return Finding(observed, np.clip(expected, 0, fitted.nobs), _two_sided(observed - expected, second, third))


def _skewness(fitted: Fitted, draws: _Draws) -> Finding:
    """D'Agostino's test."""
    from scipy import stats

    return _of_shape(draws, stats.skew, stats.skewtest)


def _tails(fitted: Fitted, draws: _Draws) -> Finding:
    """Anscombe and Glynn's test of kurtosis."""
    from scipy import stats

    return _of_shape(draws, stats.kurtosis, stats.kurtosistest)


def _of_shape(draws: _Draws, measure: Callable, test: Callable) -> Finding:
    """Measures of shape ignore the residuals' centre and scale, so it does not matter that those were estimated."""
    if draws.residuals.shape[1] < _FEWEST_ROWS:
        return Finding(note=f"it needs {_FEWEST_ROWS} rows")
    score = test(draws.residuals, axis=1).statistic.mean()
    return Finding(measure(draws.residuals, axis=1).mean(), 0.0, 2 * special.ndtr(-abs(score)))


def _spread(fitted: Fitted, draws: _Draws) -> Finding:
    """Koenker's test that squared residuals are unrelated to the rank of the mean."""
    from scipy import stats

    if fitted.nobs < _FEWEST_ROWS:
        return Finding(note=f"it needs {_FEWEST_ROWS} rows")
    if np.ptp(fitted.fitted) <= 1e-12 * fitted.fitted.abs().max():
        return Finding(note="every row has the same fitted value")
    ranks, squares = _centred(stats.rankdata(draws.means, axis=1)), _centred(draws.residuals) ** 2
    score = _total(ranks * squares) / np.sqrt(_total(ranks**2) * squares.var())
    ratio = np.sqrt(squares[ranks > 0].mean() / squares[ranks < 0].mean())
    return Finding(ratio, 1.0, 2 * special.ndtr(-abs(score)))


def _centred(values: Matrix) -> Matrix:
    return values - values.mean(axis=1, keepdims=True)


def _total(values: NDArray) -> float:
    """Sum over the data's rows, and average over the draws."""
    return float(values.sum(axis=-1).mean())


def _two_sided(excess: float, second: float, third: float) -> float:
    """A p-value from the scaled Poisson distribution with the same three moments, which is right for rare events too."""
    second, direction = max(second, 1e-100), np.copysign(1, third)
    jump = max(abs(third) / second, 1e-3 * np.sqrt(second))
    rate = second / jump**2
    events = rate + direction * excess / jump
    above = special.gammainc(events, rate) if events > 0 else 1.0
    below = special.gammaincc(events + 1, rate) if events > -1 else 0.0
    return float(min(1, 2 * min(above, below)))
