"""Adjusting a family of pairwise comparisons for their number."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special

from mmreport.core.views import Vector

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
_WIDEST = 52.0  # the chance of a wider range underflows
_NORMAL = 1e7  # degrees of freedom that are as good as infinite


def adjusted(tests: pd.DataFrame, adjust: str, level: float) -> pd.DataFrame:
    """Adjust the p-values and intervals of one family. Comparisons that could not be made do not count.

    Holm's method has no intervals of its own, so it takes Bonferroni's.
    """
    made = tests[tests["p_value"].notna()]
    size, p, df = len(made), made["p_value"].to_numpy(), made["df"].to_numpy()
    if size < 2 or adjust == "none":
        return tests
    critical = -special.stdtrit(df, (1 - level) / (2 * size))
    if adjust == "tukey":
        means = (1 + np.sqrt(1 + 8 * size)) / 2
        p = tukey_tail(made["statistic"].abs().to_numpy(), means, df)
        critical = _tukey_critical(1 - level, means, df, critical)
    elif adjust == "holm":
        order = np.argsort(p)
        p = np.maximum.accumulate(p[order] * np.arange(size, 0, -1))[np.argsort(order)]
    else:
        p = p * size
    tests, margin = tests.copy(), critical * made["std_error"]
    changed = np.column_stack([np.minimum(p, 1), made["estimate"] - margin, made["estimate"] + margin])
    tests.loc[made.index, ["p_value", "conf_low", "conf_high"]] = changed
    return tests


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
