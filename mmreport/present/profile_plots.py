"""The plot of profile likelihoods."""

import math
import textwrap

import numpy as np
import pandas as pd
import plotnine as p9

from mmreport.errors import ModelError
from mmreport.inference.parameters import Selection, parameters_of, select
from mmreport.inference.profile import Profile, normal_quantile, profile
from mmreport.inference.record import Fitted
from mmreport.present import facts, labels, style
from mmreport.present.figure import Plot
from mmreport.present.inline import count, join

_MOST_PANELS = 12


def profiles(source: Fitted | Profile, parameters: Selection = None, level: float = 0.95) -> Plot:
    """Plot profile likelihoods, as the root of the rise in deviance. A quadratic deviance makes a symmetric V.

    `source` is a fit or the result of its `profile`. Of a fit with many parameters the variances come first.
    """
    cut = normal_quantile(level)
    traced, total = _traced(source, parameters, level)
    names = list(traced.points["parameter"].unique())[:_MOST_PANELS]
    if not names:
        raise ModelError("There is no parameter to plot. Choose some that the model has.")
    across = 2 if len(names) == 4 else min(len(names), 3)
    plain = {each.name: labels.plain_parameter(traced.fitted, each) for each in parameters_of(traced.fitted)}
    titles = {name: style.literal(textwrap.fill(plain[name], 72 // across)) for name in names}
    frame = traced.points[traced.points["parameter"].isin(names)]
    frame = frame.assign(panel=pd.Categorical(frame["parameter"].map(titles), list(titles.values())))
    plot = (
        Plot(frame.assign(height=frame["zeta"].abs()), p9.aes("value", "height"))
        + p9.geom_hline(yintercept=cut, color=style.PALETTE[1], size=0.7)
        + p9.geom_line(color=style.PALETTE[0], size=0.9)
        + p9.facet_wrap("panel", ncol=across, scales="free_x")
        + p9.scale_x_continuous(breaks=style.few_breaks, labels=style.axis_numbers)
        + p9.scale_y_continuous(breaks=list(range(9)), labels=style.axis_numbers)
        + p9.expand_limits(y=0)
        + p9.labs(x="Value of the parameter", y="Root of the rise in deviance")
        + style.theme(0.7 + 1.8 * math.ceil(len(names) / across))
    )
    caption = (
        f"Profiles of the {'restricted ' * traced.reml}likelihood. The {facts.confidence(level)} interval is where a "
        "curve lies below the amber line. A symmetric V means that a standard error describes the uncertainty well."
    )
    if total > len(names):
        caption += f" {len(names)} of the {count(total)} parameters are shown."
    reached = frame.groupby("parameter", sort=False)["zeta"].agg(lambda zeta: min(-zeta.min(), zeta.max()) >= cut)
    short = f" except for {join(plain[name] for name in names if not reached[name])}" * (not reached.all())
    shown = join((plain[name] for name in names), limit=_MOST_PANELS)
    alt = f"A curve for each of {shown}. They cross the line on both sides{short}."
    return plot.described(caption, alt)


def _traced(source: Fitted | Profile, parameters: Selection, level: float) -> tuple[Profile, int]:
    """The profiles to draw, and how many were asked for."""
    if isinstance(source, Profile):
        if parameters is not None:
            raise ModelError("Choose the parameters when tracing, as in fit.profile(parameters), or give the fit.")
        return source, source.points["parameter"].nunique()
    chosen = sorted(
        select(source, parameters), key=lambda each: (each.kind == "coefficient", each.kind == "correlation")
    )
    chosen = [each for each in chosen if each.name not in source.unbounded]
    names = [each.name for each in chosen[:_MOST_PANELS]]
    return profile(source, names, float(np.maximum(0.99, 1 - (1 - level) / 5)), progress=False), len(chosen)
