"""The scree plot."""

import math

import pandas as pd
import plotnine as p9

from mmreport.present import style
from mmreport.present.figure import Plot
from mmreport.present.inline import percent

_MOST_LABELS = 10


def scree(frame: pd.DataFrame, finding: str) -> Plot:
    """Plot each component's share of its grouping factor's variance, and the running total."""
    groups, widest = list(frame["group"].unique()), int(frame["component"].max())
    frame = frame.fillna(0).assign(
        panel=pd.Categorical(frame["group"].map(style.literal), [style.literal(group) for group in groups]),
    )
    across = min(len(groups), 2)
    plot = (
        Plot(frame, p9.aes("component", "proportion"))
        + p9.geom_col(fill=style.PALETTE[0], width=0.7)
        + p9.geom_step(p9.aes(y="cumulative"), color=style.MUTED, size=0.4, direction="mid")
        + p9.geom_point(p9.aes(y="cumulative"), color=style.INK, size=1.6, stroke=0)
        + p9.geom_point(data=frame[~frame["supported"]], color=style.PALETTE[2], shape="x", size=3, stroke=1)
        + p9.facet_wrap("panel", ncol=across)
        + p9.scale_x_continuous(breaks=list(range(1, widest + 1, math.ceil(widest / _MOST_LABELS))))
        + p9.scale_y_continuous(labels=lambda shares: [percent(float(share)) for share in shares])
        + p9.expand_limits(y=[0, 1])
        + p9.labs(x="Principal component", y="Share of variance")
        + style.theme(0.6 + 2.2 * math.ceil(len(groups) / across))
        + p9.theme(panel_grid_major_x=p9.element_blank())
    )
    caption = "The share of variance in each principal component (bars), and the running total (dots)."
    caption += " A cross marks a dimension with no variance." * (not frame["supported"].all())
    return plot.described(caption, f"Falling bars, one for each principal component. {finding}")
