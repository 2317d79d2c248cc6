"""Plots of influence and of power."""

import numpy as np
import pandas as pd
import plotnine as p9

from mmreport.data.factor import label_text
from mmreport.errors import ModelError, whole_number
from mmreport.inference.influence import Influence
from mmreport.present import facts, style
from mmreport.present.figure import Plot
from mmreport.present.inline import count, percent, significant
from mmreport.present.labels import shortened_apart
from mmreport.present.power import Power
from mmreport.present.readings import influence_method
from mmreport.present.text import code

_LONGEST_LABEL = 30
_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def influence(influence: Influence, limit: int = 20) -> Plot:
    """Plot Cook's distance for the `limit` most influential levels, from `Fit.influence`."""
    distances = influence.levels["cooks_distance"].dropna()
    if distances.empty:
        raise ModelError(f"There is nothing to plot, because every refit without a level of {influence.group} failed.")
    top = distances.nlargest(whole_number(limit, "limit"))
    frame = pd.DataFrame({"x": top.to_numpy(), "y": -np.arange(len(top))})
    names = [label_text(level) for level in top.index]
    labels = [*map(style.literal, shortened_apart(names, _LONGEST_LABEL))]
    plot = (
        Plot(frame, p9.aes("x", "y"))
        + p9.geom_segment(p9.aes(x=0, xend="x", yend="y"), color=style.PALETTE[0], size=0.6)
        + p9.geom_point(color=style.PALETTE[0], size=2.4)
        + p9.scale_x_continuous(labels=style.axis_numbers, expand=(0.01, 0, 0.05, 0))
        + p9.scale_y_continuous(breaks=frame["y"].tolist(), labels=labels, expand=(0, 0.6))
        + p9.labs(x="Cook's distance", y=style.literal(influence.group))
        + style.theme(min(0.9 + 0.18 * len(top), 20))
        + p9.theme(panel_grid_major_y=p9.element_blank())
    )
    total = len(influence.levels)
    which = "each level" if len(top) == total else f"each of the {len(top)} most influential of {count(total, 'level')}"
    caption = f"How far the coefficients move without {which} of {code(influence.group)}. {influence_method(influence)}"
    alt = (
        f"Dot plot of Cook's distances. The largest is {significant(top.iloc[0], 2)}, for {names[0]}, and the median "
        f"is {significant(distances.median(), 2)}."
    )
    return plot.described(caption, alt)


def power(power: Power, target: float = 0.8) -> Plot:
    """Plot the result of `power` against the number of groups, with its limits and a line at `target`."""
    needed, frame = power.needed(target), power.table.reset_index()
    plot = (
        Plot(frame, p9.aes("groups", "power", ymin="conf_low", ymax="conf_high"))
        + p9.geom_hline(yintercept=target, color=style.PALETTE[1], size=0.8, linetype="dashed")
        + (p9.geom_line(color=style.PALETTE[0], size=0.9) if len(frame) > 1 else None)
        + p9.geom_pointrange(color=style.PALETTE[0], size=0.6)
        + p9.scale_x_continuous(breaks=frame["groups"].tolist() if len(frame) < 9 else True, labels=style.axis_numbers)
        + p9.scale_y_continuous(limits=(0, 1), breaks=_SHARES, labels=[percent(share) for share in _SHARES])
        + p9.labs(x=f"Levels of {style.literal(power.group)}", y="Power")
        + style.theme(3.4)
    )
    caption = (
        f"Power to detect {code(power.term)}, from {count(frame['simulations'].iloc[0], 'simulation')} at each size, "
        f"with exact {facts.confidence(power.level)} limits. The dashed line marks {percent(target)}."
    )
    first, last = frame.iloc[0], frame.iloc[-1]
    reached = f"reaches {percent(target)} from {count(needed)}" if needed else f"ends below {percent(target)}"
    alt = (
        f"Power curve, from {percent(first['power'])} with {count(first['groups'], 'level')} to "
        f"{percent(last['power'])} with {count(last['groups'])}. It {reached}."
    )
    return plot.described(caption, alt)
