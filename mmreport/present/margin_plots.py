"""The plot of a predictor's effect over the data."""

import math
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9
from matplotlib.ticker import MaxNLocator

from mmreport.errors import ModelError
from mmreport.inference.combinations import SATTERTHWAITE
from mmreport.inference.grid import Grid
from mmreport.inference.means import OK, At, Margins, cell_text, marginal_means
from mmreport.inference.record import Fitted
from mmreport.present import facts, margins, observations, style
from mmreport.present.figure import Plot
from mmreport.present.inline import count, significant
from mmreport.present.labels import shortened_apart
from mmreport.present.observations import Observations
from mmreport.present.text import Text, code, joined

_CURVE_POINTS = 81
_MOST_LEVELS, _MOST_PANELS = 60, 12
_LABEL_ROOM = 70  # characters along the horizontal axis


def effects(
    fitted: Fitted,
    predictor: str,
    by: str | None = None,
    *,
    at: At = None,
    df: str = SATTERTHWAITE,
    level: float = 0.95,
    seed: int = 0,
) -> Plot:
    """Plot a factor's marginal means, or a covariate's fitted curve, with confidence limits over the observations.

    Parameters
    ----------
    predictor : str
        The column for the horizontal axis.
    by : str, optional
        A second predictor, shown by colour, or by panel if it has more than six values. A covariate is shown at its
        10th, 50th and 90th percentiles.
    at, df, level
        As in ``fit.marginal_means``.
    seed : int
        For the jitter, and for the sample that is drawn when there are many rows.
    """
    grid = Grid.of(fitted.model, at)
    x, by = grid.column(predictor), None if by is None else grid.column(by)
    discrete, chosen = x in grid.factors or len(Grid.of(fitted.model).values[x]) == 2, _chosen(grid, x, by, at)
    found = marginal_means(fitted, x, by=by, at=chosen, df=df, level=level)
    xs, series = found.grid.values[x], [cell_text(value) for value in found.grid.values[by]] if by else [""]
    _refuse_unreadable(found, x if discrete else None, by)
    means = found.values.assign(x=np.tile(np.arange(len(xs)) if discrete else xs, len(series)))
    means = means.assign(series=np.arange(len(series)).repeat(len(xs)), y=means["estimate"])
    seen = observations.observe(fitted, found.grid, x, by, discrete, seed)
    panels = len(series) > len(style.PALETTE)
    width = 0.7 / (1 if panels else len(series)) if discrete else 0.0

    def placed(frame: pd.DataFrame, jitter: float = 0.0) -> pd.DataFrame:
        """Set the series side by side within a level, and name them."""
        shift = 0 if panels else frame["series"] - (len(series) - 1) / 2
        shift = shift + np.random.default_rng(seed).uniform(-jitter, jitter, len(frame))
        names = [style.literal(f"{by} = " * panels + name) for name in series]
        return frame.assign(x=frame["x"] + width * shift, series=pd.Categorical.from_codes(frame["series"], names))

    plot = (
        Plot(placed(means[means["status"] == OK]), p9.aes("x", "y", color="series"))
        + _data_layers(placed(seen.points, 0.3), placed(seen.means), width)
        + _model_layers(discrete, coloured=len(series) > 1 and not panels)
        + _frame(fitted, found, seen, discrete, panels)
    )
    return plot.described(_caption(fitted, found, seen, discrete), _alt(fitted, found, means, discrete))


def _chosen(grid: Grid, x: str, by: str | None, at: At) -> dict[str, Any]:
    """Add values for the covariates that are plotted, unless they were given."""
    if x == by:
        raise ModelError(f"{x} is already on the axis. Choose another predictor for by, or leave it out.")
    chosen = {name: grid.values[name] for name in grid.columns(list(at or {}))}
    usual = Grid.of(grid.model).values
    if x not in grid.factors and len(usual[x]) == 1:
        ends = chosen.get(x, grid.model.frame[x])
        chosen[x] = np.linspace(ends.min(), ends.max(), _CURVE_POINTS)
    if by and by not in chosen and by not in grid.factors and len(usual[by]) == 1:
        chosen[by] = margins.typical(grid.model.frame[by])
    return chosen


def _refuse_unreadable(found: Margins, factor: str | None, by: str | None) -> None:
    for name, most in ((factor, _MOST_LEVELS), (by, _MOST_PANELS)):
        if name and (size := len(found.grid.values[name])) > most:
            raise ModelError(f"{name} has {size} values, and the plot has room for {most}. Choose some with at.")
    if not (found.values["status"] == OK).any():
        raise ModelError("None of these means can be estimated. Add the predictor that it interacts with as by.")
    if not factor and len(found.grid.values[found.of[0]]) < 2:
        raise ModelError(f"A curve needs a range of {found.of[0]}. Give at its two ends, or leave it out.")


def _data_layers(points: pd.DataFrame, means: pd.DataFrame, width: float) -> list:
    opacity, size = (np.interp(len(points), [100, 3000], ends) for ends in ([0.45, 0.16], [1.9, 1.2]))
    beside = means.assign(x=means["x"] + 0.2 * width)  # or they would hide the model's means
    layers = [
        (points, p9.geom_point(data=points, alpha=opacity, size=size, stroke=0, show_legend=False)),
        (means, p9.geom_point(data=beside, fill="white", size=2, stroke=0.6, show_legend=False)),
    ]
    return [layer for data, layer in layers if len(data)]


def _model_layers(discrete: bool, coloured: bool) -> list:
    limits = p9.aes(ymin="conf_low", ymax="conf_high")
    if discrete:
        ink: dict[str, Any] = {} if coloured else {"color": style.INK}  # or the means are lost among the observations
        return [p9.geom_linerange(limits, size=1.1, **ink), p9.geom_point(size=3.6, stroke=0, **ink)]
    band = p9.geom_ribbon(p9.aes(**limits, fill="series"), color="none", alpha=0.18, show_legend=False)
    return [band, p9.geom_line(size=1.1)]


def _frame(fitted: Fitted, found: Margins, seen: Observations, discrete: bool, panels: bool) -> list:
    """The scales, titles, panels and theme."""
    (x,), by = found.of, found.by[0] if found.by else None
    names = shortened_apart(map(cell_text, found.grid.values[x]), 30)
    upright = not discrete or len(names) * (max(map(len, names)) + 1) < _LABEL_ROOM / (3 if panels else 1)
    ticks = {"breaks": list(range(len(names))), "labels": list(map(style.literal, names))}
    ticks |= {"limits": (-0.5, len(names) - 0.5), "expand": (0, 0), "trans": "identity" if upright else "reverse"}
    rows = math.ceil(len(found.grid.values[by]) / 3) if by and panels else 1
    height = 0.9 + rows * ((1.7 if panels else 2.9) if upright else max(0.22 * len(names), 1.5))
    heights: dict[str, Any] = {"trans": "sqrt", "breaks": _round_squares} if seen.skewed else {"breaks": _round_numbers}
    colours = [style.PALETTE[0]] * _MOST_PANELS if panels else list(style.PALETTE)
    y = "Probability" if fitted.model.family.name == "binomial" else margins.response_name(fitted)
    return [
        p9.scale_x_continuous(**ticks if discrete else {"labels": style.axis_numbers, "breaks": _round_numbers}),
        p9.scale_y_continuous(labels=style.axis_numbers, **heights),
        p9.scale_color_manual(values=colours, drop=False),
        p9.scale_fill_manual(values=colours, drop=False, guide=None),
        *([p9.facet_wrap("series", ncol=3)] if panels else []),
        *([] if upright else [p9.coord_flip()]),
        p9.labs(x=style.literal(x), y=style.literal(y), color=style.literal(by or "")),
        style.theme(height),
        p9.theme(legend_position="top" if by and not panels else "none"),
    ]


def _round_numbers(limits: tuple[float, float]) -> list[float]:
    return list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*limits))


def _round_squares(limits: tuple[float, float]) -> list[float]:
    """Breaks that are about evenly spaced on a square-root axis."""
    return sorted({float(f"{limits[1] * share**2:.1g}") for share in np.linspace(0, 0.95, 6)})


def _caption(fitted: Fitted, found: Margins, seen: Observations, discrete: bool) -> str:
    split = f" and {code(found.by[0])}" if found.by else ""
    limits = f"{facts.confidence(found.level)} confidence {'intervals' if discrete else 'limits'}"
    source = facts.df_source(fitted, found.method)
    method = f"{source.removeprefix('the ')} degrees of freedom" if source else "Wald"
    return Text(
        joined(
            f"Marginal {margins.outcome(fitted, 'response')} by {code(found.of[0])}{split}, with {limits} ({method}).",
            margins.conditions(fitted, found),
            seen.caption,
            "The response is on a square-root axis." * seen.skewed,
            "Means with no finite or unique estimate are left out." * bool((found.values["status"] != OK).any()),
            facts.provisional(fitted),
        )
    )


def _alt(fitted: Fitted, found: Margins, means: pd.DataFrame, discrete: bool) -> str:
    x, estimates = found.of[0], means["estimate"]
    low, high = (
        f"{significant(estimates[row])} where {x} is "
        f"{cell_text(found.labels[x][row]) if discrete else significant(found.labels[x][row])}"
        for row in (estimates.idxmin(), estimates.idxmax())
    )
    curves = count(means["series"].nunique(), "fitted curve")
    drawn = f"{count(estimates.count(), 'mean')} with intervals" if discrete else f"{curves} with confidence limits"
    return f"{drawn}, over the data. The {margins.outcome(fitted, 'response')} runs from {low} to {high}."
