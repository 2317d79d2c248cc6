"""Tests of the response's distribution about draws of its mean: dispersion, zeros, shape, spread and curvature.

Given a draw the rows are independent, so each statistic has a known distribution and nothing is refitted. Averaging
a statistic over draws keeps its mean and narrows it, which makes the verdict steadier and the test a little cautious.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.core.views import Matrix
from mmreport.inference.engine import is_gaussian
from mmreport.inference.prediction import linear_predictor
from mmreport.inference.predictor_draws import draw_predictors
from mmreport.inference.quantiles import SEED, distribution, quantile_residuals
from mmreport.inference.record import Fitted
from mmreport.replicate.repetition import root_seed

_MOST_DRAWS, _MOST_VALUES = 20, 400_000  # draws, and draws times rows
_FEWEST_ROWS = 20
_NEARLY_POISSON = 1e-3  # extra variance below which a shape is on its boundary, and free to absorb nothing


class Finding(NamedTuple):
    """A test's result, or in `note` the reason that it does not apply."""

    observed: float = np.nan
    expected: float = np.nan
    p_value: float = np.nan
    note: str = ""


@dataclass
class _Draws:
    """A row for each draw and a column for each row of the data, made only if a test asks."""

    fitted: Fitted
    rng: np.random.Generator

    @cached_property
    def predictors(self) -> Matrix:
        count = int(np.clip(_MOST_VALUES // self.fitted.nobs, 1, _MOST_DRAWS))
        return np.array(list(islice(draw_predictors(self.fitted, self.rng), count)))

    @cached_property
    def means(self) -> Matrix:
        return self.fitted.model.family.link.inverse(self.predictors)

    @cached_property
    def residuals(self) -> Matrix:
        return quantile_residuals(self.fitted, self.means, self.rng)


def residual_tests(fitted: Fitted, seed: Any = SEED) -> pd.DataFrame:
    """By test: `observed`, `expected`, `p_value`, and a `note` where the test does not apply."""
    tests = {
        "dispersion": _dispersion,
        "zeros": _zeros,
        "skewness": _skewness,
        "tails": _tails,
        "spread": _spread,
        "curvature": _curvature,
    }
    draws, findings = _Draws(fitted, np.random.default_rng(root_seed(seed))), []
    for name, test in tests.items():
        reason = _obstacle(fitted, name)
        findings.append(Finding(note=reason) if reason else test(fitted, draws))
    return pd.DataFrame(findings, pd.Index(list(tests), name="test"))


def _obstacle(fitted: Fitted, test: str) -> str:
    """Why a test does not apply, if it does not."""
    model, gaussian = fitted.model, is_gaussian(fitted.model)
    binary = model.family.name == "binomial" and model.trials.max() == 1
    free = gaussian and model.family.has_scale
    reasons = {
        "the outcome never varies within a group": fitted.separating_groups,
        "with prior weights this family states no distribution for a row": not gaussian and (model.weights != 1).any(),
        "the mean of a 0/1 response fixes its whole distribution": binary and test != "curvature",
        "a Gaussian model estimates its residual variance freely": free and test == "dispersion",
        "the response is continuous": model.family.name in ("gaussian", "gamma") and test == "zeros",
        f"there are fewer than {_FEWEST_ROWS} rows": fitted.nobs < _FEWEST_ROWS and test not in ("dispersion", "zeros"),
        "every row has the same fitted value": test == "spread" and _distinct(fitted.fitted.to_numpy()) < 2,
        "the fixed effects leave no room for a curve": test == "curvature" and not _can_bend(fitted),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _fixed_part(fitted: Fitted) -> NDArray:
    return linear_predictor(fitted.model.design, fitted.coefficients, [])


def _can_bend(fitted: Fitted) -> bool:
    return _distinct(_fixed_part(fitted)) > max(len(fitted.fixef), 2)


def _distinct(values: NDArray) -> int:
    return 1 + int((np.diff(np.sort(values)) > 1e-10 * np.abs(values).max()).sum())


def _moments(fitted: Fitted, means: Matrix) -> tuple[Matrix, Matrix, Matrix, Any]:
    """The response's mean and variance V, with V′ and V″/2. V is always quadratic, so these fix every moment."""
    model, dispersion = fitted.model, fitted.dispersion
    quadratics: dict[str, tuple[int, Any]] = {
        "gaussian": (0, 0),
        "poisson": (1, 0),
        "binomial": (1, -1 / model.trials),
        "negative_binomial": (1, dispersion),
        "gamma": (0, dispersion),
    }
    linear, square = quadratics[model.family.name]
    mean = means * model.trials
    variance = model.trials * model.family.variance(means, dispersion) / model.weights
    return mean, np.maximum(variance, 1e-100 * linear), linear + 2 * square * mean, square


def _dispersion(fitted: Fitted, draws: _Draws) -> Finding:
    """Average the family's second orthogonal polynomial: Pearson's squared residual, less what the mean explains.

    A row's weight falls with its skewness, so that one rare event cannot decide the test.
    """
    mean, variance, slope, bend = _moments(fitted, draws.means)
    gap, skew_squared = fitted.model.y - mean, slope**2 / variance
    weight = (bend > -1) / (1 + skew_squared)
    excess = _total(weight * (gap * (gap - slope) / variance - 1))
    second = _total(weight**2 * 2 * (1 + bend))
    third = _total(weight**3 * 4 * (1 + bend) * (skew_squared + 2 + 4 * bend))
    return Finding(max(1 + excess / _total(weight), 0), 1.0, _two_sided(excess, second, third))


def _zeros(fitted: Fitted, draws: _Draws) -> Finding:
    """Count the zeros, less the part of that count that follows from the responses being high or low."""
    mean, variance, slope, _ = _moments(fitted, draws.means)
    family, shapes = distribution(fitted, draws.means)
    zero, observed = family.pmf(0, *shapes), int((fitted.model.y == 0).sum())
    pull = zero * mean / variance  # minus the regression of being zero on the response
    expected = _total(zero - pull * (fitted.model.y - mean))
    second = _total(zero * (1 - zero) - pull**2 * variance)
    third = zero * (1 - zero) * (1 - 2 * zero) - 3 * pull * zero * mean * (1 - 2 * zero)
    third = _total(third + 3 * pull**2 * zero * (mean**2 - variance) + pull**3 * variance * slope)
    left = 1 - _taken_by_shape(fitted, zero, mean**2 / variance) / max(second, 1e-100)
    p_value = _two_sided(observed - expected, second * left, third * max(left, 0) ** 1.5)
    return Finding(observed, np.clip(expected, 0, fitted.nobs), p_value)


def _taken_by_shape(fitted: Fitted, zero: Matrix, reach: Matrix) -> float:
    """The variance of the count of zeros that an estimated shape absorbs, with the second polynomial for its score."""
    if not fitted.shape or fitted.dispersion * fitted.fitted.mean() < _NEARLY_POISSON:
        return 0.0
    return (1 + fitted.dispersion) * _total(zero * reach**2) ** 2 / (2 * _total(reach**2))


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
    score = test(draws.residuals, axis=1).statistic.mean()
    return Finding(measure(draws.residuals, axis=1).mean(), 0.0, 2 * special.ndtr(-abs(score)))


def _spread(fitted: Fitted, draws: _Draws) -> Finding:
    """Koenker's test that squared residuals are unrelated to the rank of the mean."""
    from scipy import stats

    ranks, squares = _centred(stats.rankdata(draws.means, axis=1)), _centred(draws.residuals) ** 2
    score = _total(ranks * squares) / np.sqrt(_total(ranks**2) * squares.var())
    ratio = np.sqrt(squares[ranks > 0].mean() / squares[ranks < 0].mean())
    return Finding(ratio, 1.0, 2 * special.ndtr(-abs(score)))


def _curvature(fitted: Fitted, draws: _Draws) -> Finding:
    """Tukey's test of adding the square of the fixed part. Extra dispersion alone does not set it off."""
    mean, variance, slope, _ = _moments(fitted, draws.means)
    sd, eta = np.sqrt(variance), _centred(_fixed_part(fitted)[None])
    reach = fitted.model.trials * np.abs(fitted.model.family.link.slope(draws.predictors)) / sd
    square = np.linalg.qr(np.stack([reach, reach * eta, reach * eta**2], axis=-1))
    bend = square.Q[..., 2] * np.sign(square.R[:, 2:, 2])  # of length 1, and unrelated to any straight line
    pearson = (fitted.model.y - mean) / sd
    score, second = _total(bend * pearson), max(_total((bend * pearson) ** 2), 1.0)
    return Finding(score / np.sqrt(_total(pearson**2)), 0.0, _two_sided(score, second, _total(bend**3 * slope / sd)))


def _centred(values: Matrix) -> Matrix:
    return values - values.mean(axis=1, keepdims=True)


def _total(values: NDArray) -> float:
    """Sum over the data's rows, and average over the draws."""
    return float(values.sum(axis=-1).mean())


def _two_sided(excess: float, second: float, third: float) -> float:
    """A p-value from the scaled Poisson distribution with the same three moments, which suits rare events too."""
    second, direction = max(second, 1e-100), np.copysign(1, third)
    jump = max(abs(third) / second, 1e-3 * np.sqrt(second))
    rate = second / jump**2
    events = rate + direction * excess / jump
    above = special.gammainc(events, rate) if events > 0 else 1.0
    below = special.gammaincc(events + 1, rate) if events > -1 else 0.0
    return float(min(1, 2 * min(above, below)))
