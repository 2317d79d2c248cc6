"""Plots of the residuals, on a scale where a model that fits gives standard normal values for every family."""

import numpy as np
import pandas as pd
import plotnine as p9
from numpy.typing import NDArray
from scipy import special

from mmreport.inference.influence import leverage
from mmreport.inference.quantiles import SEED, quantile_residuals, simulated_residuals
from mmreport.inference.record import Fitted
from mmreport.present import facts, style
from mmreport.present.figure import Plot
from mmreport.present.inline import count, fixed, percent
from mmreport.present.text import code

_MOST_POINTS = 4000
_MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal value
_PANELS = (
    "Residual by fitted value",
    "Absolute residual by fitted value",
    "Residual by normal quantile",
    "Residual by leverage",
)


def residuals(fitted: Fitted, seed: int = 0) -> Plot:
    """Plot the residuals against the fitted values, with their running mean.

    Counts and binary responses get randomised quantile residuals, drawn with `seed`, which have no stripes. Of
    very many rows a sample is drawn, with the extremes; the running mean uses them all.
    """
    values, name = _residuals(fitted, seed)
    # Under separation the linear predictor is only where the search gave up, but the fitted mean has settled.
    x, scale = (fitted.fitted, "") if fitted.unbounded else (fitted.linear_predictor, facts.on_scale(fitted))
    frame = pd.DataFrame({"x": np.asarray(x), "y": values})
    drawn, means = frame.iloc[_sample(values, seed)], _binned_means(frame)
    crowded = len(drawn) > 600
    plot = (
        Plot(drawn, p9.aes("x", "y"))
        + p9.geom_hline(yintercept=0, color=style.MUTED, size=0.5)
        + p9.geom_point(color=style.PALETTE[0], alpha=0.3 if crowded else 0.6, size=1.4 if crowded else 2, stroke=0)
        + (p9.geom_line(data=means, color=style.PALETTE[1], size=1.1) if len(means) > 1 else None)
        + _axes(f"Fitted value{scale}", name)
    )
    caption = f"{facts.capitalised(name)}s against the fitted values of {code(fitted.model.response)}."
    if len(means) > 1:
        caption += f" The amber line joins their means in {len(means)} bins."
    if len(drawn) < len(frame):
        caption += f" Of {count(len(frame), 'row')}, a sample and the extremes are drawn, {count(len(drawn))} in all."
    alt = (
        f"Scatter plot of {count(len(values), 'residual')} against fitted values. They run from "
        f"{fixed(values.min(), 1)} to {fixed(values.max(), 1)}, and {percent(np.mean(np.abs(values) < 2))} lie "
        "within 2 of zero."
    )
    return plot.described(caption, alt)


def normal_quantiles(fitted: Fitted, seed: int = 0) -> Plot:
    """Plot the sorted residuals against the quantiles of a normal distribution.

    The residuals are those of `residuals`, and the line passes through their quartiles.
    """
    values, name = _residuals(fitted, seed)
    size = len(values)
    frame = _against_normal(values)
    lower, upper = np.quantile(values, [0.25, 0.75])
    slope, middle = (upper - lower) / (2 * special.ndtri(0.75)), (upper + lower) / 2
    plot = (
        Plot(frame, p9.aes("x", "y"))
        + p9.geom_abline(intercept=middle, slope=slope, color=style.PALETTE[1], size=0.9)
        + p9.geom_point(color=style.PALETTE[0], alpha=0.7, size=1.4 if size > 600 else 2, stroke=0)
        + _axes("Normal quantile", name)
    )
    caption = f"Sorted {name}s against normal quantiles. The amber line passes through the quartiles."
    ends = frame.iloc[[0, -1]]
    alt = (
        f"Normal quantile plot of {count(size, 'residual')}. The smallest and largest are "
        f"{' and '.join(fixed(y, 1) for y in ends['y'])}, where the reference line is at "
        f"{' and '.join(fixed(middle + slope * x, 1) for x in ends['x'])}."
    )
    return plot.described(caption, alt)


def residual_panel(fitted: Fitted, seed: int = SEED) -> Plot:
    """Plot the simulated residuals four ways: against the fitted values, by size, by quantile and against leverage.

    They are those of `Fit.simulated_residuals`. Unlike ordinary ones they show no trend from the shrinkage of the
    random effects, so any pattern beyond chance is the model's.
    """
    table = simulated_residuals(fitted, seed)
    values, x = table["residual"].to_numpy(), table["mean" if fitted.unbounded else "linear_predictor"].to_numpy()
    trend, size = pd.DataFrame({"x": x, "y": values}), pd.DataFrame({"x": x, "y": np.abs(values)})
    leverages, rows = leverage(fitted).to_numpy(), _sample(values, seed)
    leaning = pd.DataFrame({"x": leverages.round(10), "y": values}).iloc[np.union1d(rows, leverages.argsort()[-20:])]
    points = _in_panels(trend.iloc[rows], size.iloc[rows], _against_normal(values), leaning)
    means = _in_panels(_binned_means(trend), _binned_means(size))
    guides = _in_panels(*(pd.DataFrame({"a": [a], "b": [b]}) for a, b in [(0, 0), (_MEAN_SIZE, 0), (0, 1), (0, 0)]))
    crowded = len(rows) > 600
    plot = (
        Plot(points, p9.aes("x", "y"))
        + p9.geom_point(color=style.PALETTE[0], alpha=0.3 if crowded else 0.6, size=1.1 if crowded else 1.6, stroke=0)
        + p9.geom_abline(p9.aes(intercept="a", slope="b"), guides, color=style.INK, size=0.5, linetype="dashed")
        + (p9.geom_line(data=means, color=style.PALETTE[1], size=1.1) if len(means) > 2 else None)
        + p9.facet_wrap("panel", scales="free")
        + _axes("", "")
        + style.theme(5.2)
        + p9.theme(axis_title=p9.element_blank())
    )
    scale = "" if fitted.unbounded else facts.on_scale(fitted)
    caption = (
        f"Simulated residuals of {code(fitted.model.response)}, which are standard normal if the model is true. "
        f"Dashed lines show what it expects{', and amber lines join means in bins' * (len(means) > 2)}."
    )
    caption += f" Fitted values are{scale}." * bool(scale)
    caption += f" Of {count(len(values), 'row')}, a sample and the extremes are drawn." * (len(rows) < len(values))
    alt = (
        f"Four scatter plots of {count(len(values), 'simulated residual')}, which run from {fixed(values.min(), 1)} "
        f"to {fixed(values.max(), 1)}. {percent(np.mean(np.abs(values) < 2))} lie within 2 of zero, and the largest "
        f"leverage is {fixed(leverages.max())}."
    )
    return plot.described(caption, alt)


def _in_panels(*frames: pd.DataFrame) -> pd.DataFrame:
    stacked = pd.concat([frame.assign(panel=name) for frame, name in zip(frames, _PANELS, strict=False)])
    return stacked.astype({"panel": pd.CategoricalDtype(_PANELS)}).reset_index(drop=True)


def _against_normal(values: NDArray) -> pd.DataFrame:
    size = len(values)
    ranks = _with_tails(style.evenly_spaced(size, _MOST_POINTS // 4), size, points=100)
    return pd.DataFrame({"x": special.ndtri((ranks + 0.5) / size), "y": np.sort(values)[ranks]})


def _axes(x: str, y: str) -> list:
    numbers = [scale(labels=style.axis_numbers) for scale in (p9.scale_x_continuous, p9.scale_y_continuous)]
    return [*numbers, p9.labs(x=x, y=facts.capitalised(y)), style.theme(3.4)]


def _residuals(fitted: Fitted, seed: int) -> tuple[NDArray, str]:
    """Return the residuals to plot, and their name."""
    model, mean = fitted.model, np.asarray(fitted.fitted)
    if model.family.name not in facts.DISCRETE_FAMILIES:
        return np.asarray(fitted.residuals("pearson", scaled=True)), "scaled residual"
    return quantile_residuals(fitted, mean, np.random.default_rng(seed)), "quantile residual"


def _sample(values: NDArray, seed: int) -> NDArray:
    """Choose the rows to draw."""
    size = len(values)
    ranks = np.random.default_rng(seed).choice(size, min(size, _MOST_POINTS), replace=False)
    return np.argsort(values)[_with_tails(ranks, size, points=4)]


def _with_tails(ranks: NDArray, size: int, points: int) -> NDArray:
    """Add the extremes, and ranks at widening steps inwards, so that thinning leaves no false gap in the tails."""
    ends = np.geomspace(1, min(size, 5 * size / len(ranks)), points).astype(int) - 1
    return np.unique(np.concatenate([ranks, ends, size - 1 - ends]))


def _binned_means(frame: pd.DataFrame) -> pd.DataFrame:
    """Average within bins of about equal count. Rows with the same fitted value share a bin."""
    bins = int(np.clip(np.sqrt(len(frame)) / 2, 2, 25))
    edges = np.quantile(frame["x"], np.linspace(0, 1, bins + 1)[1:-1])
    rounding = 1e-9 * max(np.ptp(frame["x"]), frame["x"].abs().max())
    return frame.groupby(np.searchsorted(edges + rounding, frame["x"])).mean()
