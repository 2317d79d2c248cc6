"""Figures of a reduction."""

import math
import textwrap
from typing import TYPE_CHECKING

import pandas as pd
import plotnine as p9

from mmreport.errors import ModelError
from mmreport.present import facts, style
from mmreport.present.figure import Plot
from mmreport.present.inline import count
from mmreport.present.labels import plain
from mmreport.workflows.reduction.steps import Step

if TYPE_CHECKING:
    from mmreport.workflows.reduction.reduction import Reduction

_MOST_STEPS, _MOST_PANELS = 50, 16
_KINDS = {"Left out": style.PALETTE[4], "In the model": style.PALETTE[0]}


def path(reduction: "Reduction") -> Plot:
    """Plot each decision's χ² beside the value that the criterion asks for."""
    rule, history = reduction.procedure.rule, reduction.history
    tested = [(number, step) for number, step in enumerate(history, 1) if not math.isnan(step.evidence.chisq)]
    if not tested:
        raise ModelError("This reduction has made no test, so there is nothing to plot.")
    shown = tested[-_MOST_STEPS:]
    frame = pd.DataFrame(
        {
            "label": f"{number}. {_at_stake(reduction, step)}",
            "chisq": step.evidence.chisq,
            "needed": rule.threshold(step.evidence.df, step.change == "drop", reduction.start.nobs),
            "kind": list(_KINDS)[step.taken == (step.change == "correlate")],
        }
        for number, step in shown
    )
    labels = [style.literal(textwrap.shorten(label, 48, placeholder="…")) for label in frame["label"]]
    frame = frame.assign(y=range(len(frame), 0, -1), kind=pd.Categorical(frame["kind"], list(_KINDS)))
    top = frame[["chisq", "needed"]].max(axis=None)
    breaks = [0, *(mark * 10**power for power in range(9) for mark in (1, 3) if mark * 10**power <= 1.2 * top)]
    plot = (
        Plot(frame, p9.aes("chisq", "y"))
        + p9.geom_segment(p9.aes(xend="needed", yend="y", color="kind"), size=0.6, alpha=0.45, show_legend=False)
        + p9.geom_point(p9.aes(x="needed"), shape="|", size=4, stroke=0.9, color=style.INK)
        + p9.geom_point(p9.aes(color="kind"), size=3.2, stroke=0)
        + p9.scale_color_manual(values=_KINDS, name=" ")
        + p9.scale_x_continuous(trans="log1p", breaks=breaks, labels=style.axis_numbers)
        + p9.expand_limits(x=0)
        + p9.scale_y_continuous(breaks=list(frame["y"]), labels=labels, expand=(0, 0.7))
        + p9.labs(x="Evidence for the parameters (χ², on a logarithmic scale)", y="")
        + style.theme(1.3 + 0.22 * len(frame))
    )
    caption = "The evidence at each step (dots), and what the criterion requires for the parameters to stay (ticks)."
    if any(step.group is None for _, step in shown):
        caption += " The correlations are first removed whatever their evidence, and tested again at the end."
    if len(shown) < len(tested):
        caption += f" The last {len(shown)} of {len(tested)} steps are shown."
    beyond = (frame["chisq"] > frame["needed"]).sum()
    alt = f"A dot and a tick for each of {count(len(frame), 'step')}. The dot lies beyond the tick in {beyond} of them."
    return plot.described(caption, alt)


def _at_stake(reduction: "Reduction", step: Step) -> str:
    if not step.group:
        return "all correlations"
    return f"{plain(reduction.start, step.effect) if step.effect else 'correlations'} | {step.group}"


def fixed_effects(reduction: "Reduction") -> Plot:
    """Plot each coefficient, with two standard errors either side, against the step."""
    names = list(reduction.start.fixef.index)
    if not names:
        raise ModelError("This model has no fixed effect to plot.")
    chosen = [name for name in names if name != facts.INTERCEPT] or names
    across = min(len(chosen), 3 if len(chosen) in (5, 6, 9) else 4)
    titles = {name: plain(reduction.start, name) for name in chosen[:_MOST_PANELS]}
    panels = {name: style.literal(textwrap.fill(title, 70 // across)) for name, title in titles.items()}
    frame = reduction.fixed_effects[reduction.fixed_effects["term"].isin(panels)]
    frame = frame.assign(
        panel=pd.Categorical(frame["term"].map(panels), list(panels.values())),
        low=frame["estimate"] - 2 * frame["std_error"],
        high=frame["estimate"] + 2 * frame["std_error"],
    )
    last = int(frame["step"].max())
    plot = (
        Plot(frame, p9.aes("step", "estimate"))
        + p9.geom_hline(yintercept=0, color=style.MUTED, size=0.5)
        + p9.geom_ribbon(p9.aes(ymin="low", ymax="high"), fill=style.PALETTE[0], alpha=0.2)
        + p9.geom_point(color=style.PALETTE[0], size=1.6, stroke=0)
        + p9.facet_wrap("panel", ncol=across, scales="free_y")
        + p9.scale_x_continuous(breaks=list(range(0, last + 1, max(math.ceil(last / 4), 1))))
        + p9.scale_y_continuous(labels=style.axis_numbers)
        + p9.labs(x="Step", y=f"Estimate{facts.on_scale(reduction.start)}")
        + style.theme(0.7 + 1.6 * math.ceil(len(panels) / across))
    )
    caption = "The fixed effects after each change to the model, with two standard errors either side."
    if len(panels) < len(chosen):
        caption += f" The first {len(panels)} of {len(chosen)} are shown."
    return plot.described(caption, f"A row of points within a band for each coefficient. {reduction.movement()}")
