"""Adjusting a family of pairwise comparisons for their number."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.core.views import Vector

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
_COLUMNS = ("estimate", "std_error", "df", "statistic", "p_value", "conf_low", "conf_high")
_WIDEST = 52.0  # the chance of a wider range underflows
_NORMAL = 1e7  # degrees of freedom that are as good as infinite


def adjusted(tests: pd.DataFrame, families: NDArray, adjust: str, level: float) -> pd.DataFrame:
    """Adjust the p-values and intervals within each family. Comparisons that could not be made do not count."""
    estimate, error, df, t, p, low, high = (tests[name].to_numpy(copy=True) for name in _COLUMNS)
    for family in () if adjust == "none" else np.unique(families):
        made = np.flatnonzero((families == family) & ~np.isnan(p))
        if len(made) > 1:
            p[made], critical = _within_family(p[made], abs(t[made]), df[made], adjust, 1 - level)
            low[made], high[made] = estimate[made] + np.outer([-1, 1], critical * error[made])
    return tests.assign(p_value=np.minimum(p, 1), conf_low=low, conf_high=high)


def _within_family(p: Vector, t: Vector, df: Vector, adjust: str, alpha: float) -> tuple[Vector, Vector]:
    """The adjusted p-values and critical values. Holm's method has none of the latter, so it takes Bonferroni's."""
    size = len(p)
    critical = -special.stdtrit(df, alpha / (2 * size))
    if adjust == "tukey":
        means = (1 + np.sqrt(1 + 8 * size)) / 2
        return tukey_tail(t, means, df), _tukey_critical(alpha, means, df, critical)
    if adjust == "holm":
        order = np.argsort(p)
        return np.maximum.accumulate(p[order] * np.arange(size, 0, -1))[np.argsort(order)], critical
    return p * size, critical


def tukey_tail(t: Vector, means: float, df: Vector) -> Vector:
    """The chance that the largest t statistic among all pairs of some equal means exceeds `t`.

    SciPy integrates the studentised range one value at a time, which takes minutes for the pairs of 40 means. Here
    the range's tail is tabulated once, and averaged over the estimated SD by the trapezium rule about its mode.
    """
    t, df, nodes = t[:, None], np.minimum(df, _NORMAL)[:, None], np.linspace(-5, 3, 161)
    log_sd = np.sinh(nodes) / np.sqrt(2 * df)
    density = np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2)) @ np.cosh(nodes)
    log_sd -= np.log1p(t**2 / df) / 2
    width = np.sqrt(2) * t * np.exp(log_sd)
    log_tail = np.interp(width, *_range_tail(means)) - width**2 / 4
    return np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2) + log_tail) @ np.cosh(nodes) / density


@lru_cache(maxsize=16)
def _range_tail(means: float) -> tuple[Vector, Vector]:
    """Widths w, and log P(range of standard normals > w) + w² / 4, which is nearly linear."""
    width, step = _WIDEST * np.linspace(0, 1, 1500)[:, None] ** 2, 0.125
    top = width / 2 + np.arange(-8, 8, step)
    below = special.ndtr(top)
    with np.errstate(divide="ignore"):
        some_far_below = -np.expm1((means - 1) * np.log1p(-np.minimum(special.ndtr(top - width) / below, 1)))
    density = means * np.exp(width**2 / 4 - top**2 / 2) / np.sqrt(2 * np.pi) * below ** (means - 1)
    return width[:, 0], np.log(step * (density * some_far_below).sum(axis=1))


def _tukey_critical(alpha: float, means: float, df: Vector, start: Vector) -> Vector:
    """Invert the tail by Newton's method on the logarithms, between which it is concave, from above."""
    t = start
    for _ in range(30):
        excess, further = (np.log(tukey_tail(at, means, df) / alpha) for at in (t, t * np.exp(1e-4)))
        t = t * np.exp(1e-4 * excess / (excess - further))
        if abs(excess).max() < 1e-5:
            break
    return t
