"""The plot of each group's own fit over its data."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import plotnine as p9
from numpy.typing import NDArray

from mmreport.data.factor import label_text
from mmreport.errors import ModelError, whole_number
from mmreport.inference.prediction import linear_predictor
from mmreport.inference.record import Fitted
from mmreport.model.design import RandomTerm
from mmreport.present import facts, style
from mmreport.present.facts import known_group
from mmreport.present.figure import Plot
from mmreport.present.inline import count, join
from mmreport.present.labels import response_axis, shortened, shortened_apart
from mmreport.present.text import code

_MOST_POINTS, _MOST_AVERAGED, _MOST_STEPS = 300, 60, 30  # in each panel
_MOST_PANELS = 60


def group_fits(
    fitted: Fitted,
    x: str | None = None,
    group: str | None = None,
    *,
    levels: Sequence[Any] | None = None,
    most: int = 20,
) -> Plot:
    """Plot a panel for each level of a group: its data, its own fit, and the fit of the fixed effects alone.

    Parameters
    ----------
    x : str, optional
        The predictor to draw along. By default one with a random slope, or else one that varies within the levels.
    group : str, optional
        By default the first grouping factor.
    levels : list, optional
        The levels to show. By default all, or `most` of them, evenly spaced in the rank of their effects.
    """
    group, frame = known_group(fitted, group), fitted.model.frame
    term = next(term for term in fitted.model.design.random if term.group == group)
    if not all(each.is_grouping for each in fitted.model.design.random):
        raise ModelError("Group fits are not drawn for a model with members() or gp(). See random_effects and process.")
    x = _predictor(fitted, term, x)
    chosen = _ranked(fitted, term, whole_number(most, "most")) if levels is None else _named(term, levels)
    if len(chosen) > _MOST_PANELS:
        raise ModelError(f"{len(chosen):,} panels are more than the limit of {_MOST_PANELS}. Show fewer levels.")
    rows = [np.flatnonzero(term.codes == level) for level in chosen]
    labels = frame[x].cat.categories if frame[x].dtype == "category" else None
    places = frame[x].to_numpy(float) if labels is None else frame[x].cat.codes.to_numpy()
    across = math.ceil(len(rows) / math.ceil(len(rows) / 5))
    titles = [*map(style.literal, shortened_apart((label_text(term.levels[at]) for at in chosen), 72 // across))]
    points = _points(fitted, places, rows)
    rooted = fitted.model.family.link.name == "log" and bool(points["y"].max() > 10 * max(points["y"].median(), 1))
    line = p9.geom_line(p9.aes(color="fit", group="fit"), _lines(fitted, x, places, rows), size=0.9)
    plot = (
        Plot(points, p9.aes("x", "y"))
        + p9.geom_jitter(
            width=0.15 * (labels is not None),
            height=0,
            random_state=0,
            color=style.INK,
            alpha=0.5,
            size=1.7,
            stroke=0,
        )
        + line
        + (p9.geom_point(p9.aes(color="fit"), line.data, size=1.8, stroke=0) if labels is not None else None)
        + p9.facet_wrap("panel", ncol=across, labeller=cast(Any, lambda panel: titles[int(panel)]))
        + style.scale_color(name=" ")
        + _x_scale(labels, across)
        + _y_scale(points["y"].max(), rooted)
        + p9.labs(x=style.literal(x), y=style.literal(response_axis(fitted)) + " (square-root axis)" * rooted)
        + style.theme(1.2 + 1.35 * math.ceil(len(rows) / across))
        + p9.theme(panel_spacing_x=0.02, panel_spacing_y=0.02, legend_key=p9.element_blank())
    )
    alt = f"{count(len(rows), 'panel')} of {response_axis(fitted)} against {x}, each with points and two fitted lines."
    return plot.described(_caption(fitted, term, x, rows, ranked=levels is None), alt)


def _predictor(fitted: Fitted, term: RandomTerm, x: str | None) -> str:
    frame, slopes = fitted.model.frame, " ".join(term.columns[facts.INTERCEPT in term.columns :])
    fixed = [name for each in fitted.model.terms.values() for variable in each.variables for name in variable.sources]
    names = list(dict.fromkeys([*fixed, *(name for name in frame if name in term.columns)]))
    if not names:
        raise ModelError("This model has no predictor to draw a fit along. Use plots.random_effects for its groups.")
    if x is not None and x not in names:
        raise ModelError(f"The model has no predictor {x!r}. It has {join(map(repr, names))}.")
    varies = frame[names].groupby(term.codes).nunique().gt(1).mean()
    return x or max(names, key=lambda name: (varies[name] > 0.5, name in slopes, frame[name].dtype != "category"))


def _ranked(fitted: Fitted, term: RandomTerm, most: int) -> NDArray:
    """Levels in the order of their mean departure from the fixed effects, passing over those with a single row."""
    departures = fitted.linear_predictor.to_numpy() - linear_predictor(fitted.model.design, fitted.coefficients, [])
    sizes = np.bincount(term.codes)
    order = np.argsort(np.bincount(term.codes, departures) / sizes, kind="stable")
    order = order[sizes[order] > 1] if (sizes > 1).sum() >= most else order
    most = min(most, len(order))  # the middle of each share: the extremes of thousands would flatten the rest
    return order[((np.arange(most) + 0.5) * len(order) / most).astype(int)]


def _named(term: RandomTerm, levels: Sequence[Any]) -> NDArray:
    known = {label_text(level): position for position, level in enumerate(term.levels.tolist())}
    wanted = list(dict.fromkeys(map(label_text, levels if np.ndim(levels) else [levels])))
    if missing := [level for level in wanted or ["(none)"] if level not in known]:
        raise ModelError(f"{term.group} has no level {missing[0]!r}. Its levels are {join(known)}.")
    return np.array([known[level] for level in wanted])


def _thinned(rows: NDArray, most: int) -> NDArray:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _points(fitted: Fitted, places: NDArray, rows: list[NDArray]) -> pd.DataFrame:
    drawn, observed = [_thinned(each, _MOST_POINTS) for each in rows], fitted.model.y / fitted.model.trials
    panels, at = np.repeat(range(len(rows)), list(map(len, drawn))), np.concatenate(drawn)
    return pd.DataFrame({"panel": panels, "x": places[at], "y": observed[at]})


def _lines(fitted: Fitted, x: str, places: NDArray, rows: list[NDArray]) -> pd.DataFrame:
    """Both fits, averaged over each level's rows with `x` set in turn to values within the level's range."""
    frame, (values, examples), parts = fitted.model.frame, np.unique(places, return_index=True), []
    for panel, own in enumerate(rows):
        within = examples[(values >= places[own].min()) & (values <= places[own].max())]
        within = within if len(within) > 1 else examples  # a predictor that is constant in the level
        steps, averaged = within[style.evenly_spaced(len(within), _MOST_STEPS)], _thinned(own, _MOST_AVERAGED)
        parts.append(np.broadcast_arrays(panel, steps[:, None], averaged))
    panels, steps, averaged = (np.concatenate([part[k].ravel() for part in parts]) for k in range(3))
    grid = frame.iloc[averaged].reset_index(drop=True)
    grid[x] = frame[x].array.take(steps)
    fits = {"Own fit": fitted.predict(grid), "Fixed effects alone": fitted.predict(grid, random=False)}
    means = pd.DataFrame({"panel": panels, "x": places[steps], **fits}).groupby(["panel", "x"], as_index=False).mean()
    lines = means.melt(["panel", "x"], var_name="fit", value_name="y").dropna()
    return lines.assign(fit=pd.Categorical(lines["fit"], list(fits)))


def _x_scale(labels: pd.Index | None, across: int) -> p9.scale_x_continuous:
    if labels is None:
        return p9.scale_x_continuous(breaks=style.few_breaks, labels=style.axis_numbers)
    room, texts = 60 // across, [label_text(label) for label in labels]
    shown = style.evenly_spaced(len(texts), max(2, room // (1 + max(map(len, texts))))).tolist()
    names = [style.literal(shortened(texts[at], max(5, room // len(shown)))) for at in shown]
    return p9.scale_x_continuous(breaks=shown, labels=names, expand=(0, 0.4))


def _y_scale(highest: float, rooted: bool) -> p9.scale_y_continuous:
    if not rooted:
        return p9.scale_y_continuous(breaks=style.few_breaks, labels=style.axis_numbers)
    return p9.scale_y_sqrt(breaks=[root**2 for root in style.few_breaks((0, highest**0.5))], labels=style.axis_numbers)


def _caption(fitted: Fitted, term: RandomTerm, x: str, rows: list[NDArray], ranked: bool) -> str:
    some = len(rows) < term.n_levels
    shown = f"{len(rows)} of the {count(term.n_levels, 'level')}" if some else "each level"
    order = f", {'evenly spaced in rank ' * some}from low effects to high" * ranked
    said = [f"The data and the fit along {code(x)} for {shown} of {code(term.group)}{order}."]
    sources = {name for each in fitted.model.terms.values() for variable in each.variables for name in variable.sources}
    if sources - {x} or fitted.model.design.offset.any() or len(facts.group_sizes(fitted)) > 1:
        said.append("The lines average over the rest of the model, as it is in each level's own rows.")
    if max(map(len, rows)) > _MOST_POINTS:
        said.append(f"A panel shows at most {_MOST_POINTS} rows.")
    return " ".join([*said, facts.provisional(fitted)]).strip()
