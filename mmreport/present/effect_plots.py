"""Plots of the fixed and the random effects."""

import math
import textwrap
from statistics import NormalDist

import numpy as np
import pandas as pd
import plotnine as p9

from mmreport.errors import ModelError
from mmreport.inference.record import Fitted
from mmreport.present import facts, labels, style
from mmreport.present.facts import INTERCEPT
from mmreport.present.figure import Plot
from mmreport.present.inline import count, join, significant
from mmreport.present.text import code, joined

_MOST_COEFFICIENTS = 50
_MOST_NAMED_ROWS = 60
_MOST_LEVELS = 500


def coefficients(fitted: Fitted, level: float = 0.95) -> Plot:
    """Plot the fixed effects with their confidence intervals.

    The intercept is left out unless it stands alone. A numeric predictor's slope is shown per standard deviation of
    that predictor, so that slopes in different units can share the axis.
    """
    found = facts.estimates(fitted, level)
    chosen = [row for row in found if row.name != INTERCEPT] or found
    if not chosen:
        raise ModelError("This fit has no finite fixed effect to plot.")
    shown = facts.foremost(fitted, chosen, _MOST_COEFFICIENTS)
    steps = [_step(fitted, row.name) for row in shown]
    names = [labels.plain(fitted, row.name) for row in shown]
    ticks = [
        textwrap.fill(labels.shortened(name, 70) + ", per SD" * (step != 1), 40)
        for name, step in zip(names, steps, strict=True)
    ]
    frame = pd.DataFrame([(row.estimate, row.conf_low, row.conf_high) for row in shown], columns=["x", "low", "high"])
    frame = frame.mul(steps, axis=0).assign(y=range(len(shown), 0, -1))
    plot = _intervals(frame, ticks[::-1]) + p9.labs(x=f"Estimate{facts.on_scale(fitted)}", y="")

    caption = f"Fixed effects{facts.on_scale(fitted)}, with {facts.confidence(level)} confidence intervals."
    if any(step != 1 for step in steps):
        caption += " Slopes marked “per SD” are for one standard deviation of their column."
    if len(shown) < len(chosen):
        caption += f" Of {count(len(chosen))}, {len(shown)} are shown, from the terms in turn."
    caption = joined(caption, labels.references(fitted), facts.provisional(fitted))
    alt = f"Points with intervals for {join(map(code, names))}. {_beyond_zero(frame)}"
    lines = max(len(tick.splitlines()) for tick in ticks)
    return (plot + style.theme(0.9 + len(shown) * (0.1 + 0.17 * lines))).described(caption, alt)


def random_effects(fitted: Fitted, group: str | None = None, level: float = 0.95) -> Plot:
    """Plot the predicted effect of each level of `group`, by default the first grouping factor, in rank order.

    Levels are named while their names fit. Of very many, an evenly spaced selection of the ranks is drawn.
    """
    group = facts.known_group(fitted, group)
    effects = _ranked(fitted.ranef[fitted.ranef["group"] == group], level)
    terms, levels = list(effects["term"].unique()), facts.group_sizes(fitted)[group]
    across = 2 if len(terms) == 4 else min(len(terms), 3)
    panel_rows = math.ceil(len(terms) / across)
    first = effects[effects["term"] == terms[0]].sort_values("y")
    named = levels * panel_rows <= _MOST_NAMED_ROWS
    drawn = effects[effects["y"].isin(style.evenly_spaced(levels, _MOST_LEVELS) + 1)]
    panels = {term: style.literal(textwrap.fill(labels.plain(fitted, term), 70 // across)) for term in terms}
    plot = (
        _intervals(
            drawn.assign(panel=pd.Categorical(drawn["term"].map(panels), list(panels.values()))),
            labels.shortened_apart(first["level"], 24) if named else None,
        )
        + p9.facet_wrap("panel", ncol=across, scales="free_x")
        + p9.labs(
            x=f"Difference from the average{facts.on_scale(fitted)}",
            y=style.literal(labels.shortened(group) + ", by rank" * (not named)),
        )
        + style.theme(0.7 + panel_rows * (0.4 + (max(0.16 * levels, 1.2) if named else 2.6)))
    )
    caption = (
        f"Predicted effects of the {count(levels, 'level')} of {code(group)}, each with a {facts.confidence(level)} "
        f"interval from its conditional standard deviation{', in the same order in each panel' * (len(terms) > 1)}."
    )
    if levels > _MOST_LEVELS:
        caption += f" {_MOST_LEVELS} levels are drawn, evenly spaced from the lowest to the highest."
    alt = (
        f"Ranked points with intervals, one for each level of {group}. The effects for "
        f"{labels.plain(fitted, terms[0])} run from "
        f"{significant(first['x'].min())} to {significant(first['x'].max())}. {_beyond_zero(first)}"
    )
    return plot.described(caption, alt)


def _intervals(frame: pd.DataFrame, names: list[str] | None) -> Plot:
    """Draw `x` between `low` and `high` at heights `y`, which count from 1 and have `names` if there is room."""
    colour, crowding = style.PALETTE[0], np.log([20, 100, 500])
    rows = np.log(frame["y"].nunique())
    dot, line, opacity = (
        np.interp(rows, crowding, ends) for ends in ([2.4, 1.4, 1], [0.7, 0.5, 0.3], [0.6, 0.45, 0.3])
    )
    heights = (
        p9.scale_y_continuous(labels=style.axis_numbers, expand=(0.02, 0))
        if names is None
        else p9.scale_y_continuous(
            breaks=list(range(1, len(names) + 1)), labels=[style.literal(name) for name in names], expand=(0, 0.7)
        )
    )
    return (
        Plot(frame, p9.aes("x", "y"))
        + p9.geom_vline(xintercept=0, color=style.MUTED, size=0.5)
        + p9.geom_segment(p9.aes(x="low", xend="high", yend="y"), color=colour, size=line, alpha=opacity)
        + p9.geom_point(color=colour, size=dot, stroke=0)
        + p9.scale_x_continuous(labels=style.axis_numbers)
        + heights
    )


def _ranked(effects: pd.DataFrame, level: float) -> pd.DataFrame:
    """Add the limits, and each level's rank by its first effect that varies."""
    effects = effects.drop_duplicates(["level", "term"])
    effects = effects.assign(estimate=effects["estimate"].where(effects["std_error"] > 0, 0))  # not rounding noise
    varying = effects.loc[effects["estimate"] != 0, "term"]
    leading = effects[effects["term"] == (varying if len(varying) else effects["term"]).iloc[0]]
    rank = leading.set_index("level")["estimate"].rank(method="first").astype(int)
    x, margin = effects["estimate"], NormalDist().inv_cdf((1 + level) / 2) * effects["std_error"]
    return effects.assign(x=x, low=x - margin, high=x + margin, y=rank[effects["level"]].to_numpy())


def _step(fitted: Fitted, name: str) -> float:
    """Return the standard deviation of a measured column, and 1 for an indicator or a contrast."""
    design = fitted.model.design
    values = design.x[design.columns.index(name)]
    coded = all(variable.is_factor for variable in facts.term_of(fitted, name).variables)
    return 1.0 if coded or np.isin(values, (-1, -0.5, 0, 0.5, 1)).all() else float(values.std(ddof=1)) or 1.0


def _beyond_zero(frame: pd.DataFrame) -> str:
    above, below = (frame["low"] > 0).sum(), (frame["high"] < 0).sum()
    return f"Intervals wholly above zero: {count(above)} of {count(len(frame))}; wholly below: {count(below)}."
