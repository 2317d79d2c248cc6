"""The table and the plot that set a recoded model's two fits side by side."""

import math

import numpy as np
import plotnine as p9

from mmreport.fitting import Fit
from mmreport.present import style
from mmreport.present.figure import Plot
from mmreport.present.inline import fixed, join, percent, significant
from mmreport.present.labels import plain, plainly
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code
from mmreport.workflows.coding import LEVELS, Coding


def side_by_side(coding: Coding) -> Table:
    """Each procedure's verdict, likelihood, condition number, slope and standard errors."""
    names = list(coding.fit.fixef.index)
    slope = [coding.column] * (coding.column in names)
    labels = ["Verdict", "Log-likelihood", "Condition number", *(f"Slope of {name}" for name in slope)]
    labels += [f"SE of {plain(coding.fit, name)}" for name in names]

    def cells(fit: Fit | None) -> list[str]:
        if fit is None:
            return ["stopped", *[""] * (len(labels) - 1)]
        condition = fit.classic.condition_number if fit.classic else coding.condition_number
        verdict = "failed to converge" if not fit.converged else "singular" if fit.singular else "converged"
        numbers = [*fit.fixef[slope], *np.sqrt(np.diag(fit.vcov))]
        shown = "not found" if math.isnan(condition) else significant(condition, 2)
        return [verdict, fixed(fit.loglik, 3), shown, *(significant(number, 4) for number in numbers)]

    columns = [Column("As lme4 fits it", cells(coding.classic)), Column("Default", cells(coding.fit))]
    note = "The condition number is that of the Hessian which each procedure works on. Near 1 is best."
    return Table([Column("", labels, numeric=False), *columns], note=note)


def messages(coding: Coding) -> Block:
    """What each procedure says of its fit."""
    classic = [message.text for message in coding.classic.messages] if coding.classic else [coding.stopped]
    blocks: list[Block] = []
    default = [plainly(coding.fit, message.text) for message in coding.fit.messages]
    for who, texts in {"lme4's procedure": classic, "The default": default}.items():
        blocks += [
            Paragraph(Text(f"{who} {'says:' if texts else 'gives no message.'}")),
            Bullets(tuple(map(Text, texts))),
        ]
    return Stack(blocks)


def surface(coding: Coding) -> Plot:
    """The likelihood in the intercept and the slope, under the region that lme4's standard errors imply."""
    blue, amber = style.PALETTE[:2]
    plot = Plot(coding.regions(), p9.aes("intercept", "slope"))
    plot += p9.geom_polygon(p9.aes(group="level"), fill=blue, color=blue, alpha=0.22, size=0.3)
    caption = (
        f"The likelihood surface in the intercept and the slope of {code(coding.column)}, with the variances held: "
        f"regions of {join(map(percent, LEVELS))} in blue. A thin diagonal ridge is hard to search and to measure."
    )
    if (implied := coding.classic_region()) is not None:
        plot += p9.geom_path(data=implied, color=amber, linetype="dashed", size=0.9)
        caption += " The dashed line is the 95% region that lme4's standard errors imply."
    plot += p9.scale_x_continuous(labels=style.axis_numbers)
    plot += p9.scale_y_continuous(labels=style.axis_numbers)
    plot += p9.labs(x="Intercept", y=style.literal(f"Slope of {coding.column}"))
    correlation = coding.fit.vcov.loc["Intercept", coding.column] / np.sqrt(
        coding.fit.vcov.loc["Intercept", "Intercept"] * coding.fit.vcov.loc[coding.column, coding.column]
    )
    alt = f"Nested regions around the estimates of the intercept and the slope, correlated at {fixed(correlation, 4)}."
    return (plot + style.theme(4.2)).described(caption, alt)
