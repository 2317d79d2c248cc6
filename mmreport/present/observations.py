"""The observations that a plot of effects shows, put on the footing of its means and thinned to stay readable."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.inference.engine import is_gaussian
from mmreport.inference.grid import Grid
from mmreport.inference.means import response_link
from mmreport.inference.record import Fitted
from mmreport.model.formula import columns_used, parse_formula
from mmreport.present.inline import count
from mmreport.present.text import code, joined

_MOST_POINTS = 3000
_MOST_BINS = 20


class Observations(NamedTuple):
    """Single rows, and means of many, each with `x`, `y` and `series`; and what a caption must say about them."""

    points: pd.DataFrame
    means: pd.DataFrame
    skewed: bool
    caption: str


def observe(fitted: Fitted, grid: Grid, x: str, by: str | None, discrete: bool, seed: int) -> Observations:
    """Binary outcomes are shown only as proportions. Of very many rows a sample is drawn, beside means of them all."""
    model, (y, adjusted) = fitted.model, _response(fitted, grid, [x, by])
    place = _positions(grid, x) if discrete else model.frame[x].to_numpy(float)
    rows = pd.DataFrame({"x": place, "y": y, "series": _positions(grid, by) if by else 0, "trials": model.trials})
    first, last = (0, np.inf) if discrete else grid.values[x][[0, -1]]
    in_grid = np.all([rows["x"].between(first, last), *(_positions(grid, name) >= 0 for name in grid.factors)], axis=0)
    rows = rows[in_grid]
    binary, many = model.family.name == "binomial" and model.trials.max() == 1, len(rows) > _MOST_POINTS
    points = rows[:0] if binary else rows.sample(_MOST_POINTS, random_state=seed) if many else rows
    means = _means(rows, discrete) if binary or many else rows[:0]
    sample = f"a sample of {count(len(points))} of the {count(len(rows))}" if many else "the"
    caption = joined(
        f"Faint points are {sample} observations{', adjusted to the same offset' * adjusted}." * bool(len(points)),
        f"Open circles are observed {'proportions' if binary else 'means'}{' in bins' * (not discrete)}, from all rows."
        * bool(len(means)),
        f"Each row goes with the nearest value of {code(by)}." if by and _is_rounded(grid, by) else "",
    )
    logarithmic = response_link(fitted).name == "log" and len(points) > 0
    return Observations(points, means, bool(logarithmic and points["y"].max() > 8 * points["y"].mean()), caption)


def _response(fitted: Fitted, grid: Grid, plotted: list[str | None]) -> tuple[NDArray, bool]:
    """The response in the units of the means, and whether it was moved to their offset."""
    model, link = fitted.model, response_link(fitted)
    in_offset = {name for name, _ in columns_used(parse_formula(model.formula).offsets)}
    adjusted = bool(in_offset and in_offset.isdisjoint(plotted) and link.name in ("identity", "log"))
    shift = grid.averages([])[0, -1] - model.design.offset if adjusted else 0.0
    return link.inverse(model.y + shift) if is_gaussian(model) else model.y / model.trials * np.exp(shift), adjusted


def _is_rounded(grid: Grid, name: str) -> bool:
    return name not in grid.factors and not grid.model.frame[name].isin(grid.values[name]).all()


def _positions(grid: Grid, name: str) -> NDArray:
    """Each row's place among a predictor's plotted values: the nearest for a covariate, and -1 for another level."""
    column, values = grid.model.frame[name], grid.values[name]
    if name in grid.factors:
        return pd.Index(values).get_indexer(column)
    order = np.argsort(values)
    return order[np.searchsorted((values[order][1:] + values[order][:-1]) / 2, column)]


def _means(rows: pd.DataFrame, discrete: bool) -> pd.DataFrame:
    """Average within each level, or within bins of about equal count."""
    bins = rows["x"]
    if not discrete and len(rows):
        size = int(np.clip(np.sqrt(len(rows) / rows["series"].nunique()) / 2, 2, _MOST_BINS))
        if bins.nunique() > size:
            bins = np.searchsorted(np.quantile(bins, np.linspace(0, 1, size + 1)[1:-1]), bins)
    weighted = rows[["x", "y"]].mul(rows["trials"], axis=0).assign(trials=rows["trials"])
    sums = weighted.groupby([rows["series"], np.asarray(bins)]).sum()
    return sums[["x", "y"]].div(sums["trials"], axis=0).reset_index(level=0)
