"""Sentences on intervals and on the variance explained."""

from typing import Any

from mmreport.inference import explained
from mmreport.inference.bootstrap import Bootstrap
from mmreport.inference.record import Fitted
from mmreport.present import facts, interval_facts, labels
from mmreport.present.facts import INTERCEPT
from mmreport.present.inline import count, fixed, join, percent
from mmreport.present.interval_facts import Intervals
from mmreport.present.text import Text, code, joined

_MANY_FAILURES = 0.05


def variance_intervals(fitted: Fitted, intervals: Intervals = True, level: float = 0.95) -> Text:
    """Name the method behind the variance components' intervals, and say which of them leave the question open."""
    if interval_facts.has_none(fitted, intervals):
        return Text("The fit did not converge, so the variance components have no intervals.")
    found = interval_facts.variance_intervals(fitted, intervals, level)
    said = [interval_facts.method_note(fitted, found)]
    sds, correlations = (found[found["kind"] == kind] for kind in ("sd", "correlation"))
    if zero := [_effect(fitted, row) for row in sds.itertuples() if row.conf_low == 0]:
        subject = "interval reaches" if len(zero) == 1 else "intervals reach"
        said.append(f"The {subject} zero for {join(zero, limit=5)}, so the data allow that there is no such variation.")
    elif len(sds) and (sds["method"] != "wald").all():
        said.append(f"No standard deviation's {facts.confidence(level)} interval reaches zero.")
    if (sds["method"] == "wald").any():
        said.append("An interval on the log scale cannot reach zero, so it does not show that a variance is present.")
    if open_ := [code(row.group) for row in correlations.itertuples() if row.conf_high - row.conf_low == 2]:
        said.append(f"The data do not determine the correlation within {join(open_)}: its interval is −1 to 1.")
    return Text(joined(*said) or "The model has no variance components.")


def r_squared(fitted: Fitted, *, offset: float = 0.0) -> Text:
    """Say how much of the variance the fixed effects account for, alone and with the random effects."""
    if fitted.unbounded or fitted.separating_groups:
        return Text("R² is not defined, because the data are separated.")
    marginal, conditional = explained.r_squared(fitted, offset)
    name = "marginal R²" if fitted.model.design.random else "R²"
    said = f"The fixed effects account for {percent(marginal)} of the variance{facts.on_scale(fitted)}"
    said += f" ({name} {_share(marginal)})"
    if fitted.model.design.random:
        said += f", and the fixed and random effects together for {percent(conditional)}"
        said += f" (conditional R² {_share(conditional)})"
    return Text(joined(f"{said}.", _unit(fitted, offset), facts.provisional(fitted)))


def icc(fitted: Fitted, *, offset: float = 0.0) -> Text:
    """Say how much of the variance that the fixed effects leave lies between groups."""
    if fitted.unbounded or fitted.separating_groups:
        return Text("The intraclass correlation is not defined, because the data are separated.")
    if not fitted.model.design.random or (shares := explained.icc(fitted, True, offset)).empty:
        return Text("The model has no groups of rows, and so no intraclass correlation.")
    where = "groups" if len(shares) > 1 else f"levels of {code(shares.index[0])}"
    said = f"Of the variance{facts.on_scale(fitted)} that the fixed effects leave, {percent(shares.sum())} lies between"
    said += f" {where} (adjusted ICC = {fixed(shares.sum())})"
    if len(shares) > 1:
        said += f": {join(f'{percent(share)} for {code(group)}' for group, share in shares.items())}"
    slopes = any(term.columns != (INTERCEPT,) for term in fitted.model.design.random)
    average = "With random slopes the share varies from row to row, and this is an average." * slopes
    return Text(joined(f"{said}.", average, facts.provisional(fitted)))


def bootstrap(result: Bootstrap) -> Text:
    """Say how many bootstrap refits were made, and how many failed or were singular."""
    said = [f"The results come from {interval_facts.draws_made(result.n, result.failed)}."]
    if result.singular:
        said.append(f"They include {count(result.singular, 'singular refit')}.")
    if result.failed > _MANY_FAILURES * result.n:
        said.append("With so many failures the remaining draws may not be typical.")
    return Text(" ".join(said))


def _effect(fitted: Fitted, row: Any) -> str:
    return code(row.group) if row.term == INTERCEPT else f"{code(labels.plain(fitted, row.term))} by {code(row.group)}"


def _share(value: float) -> str:
    return "below 0.01" if 0 < value < 0.005 else f"= {fixed(value)}"


def _unit(fitted: Fitted, offset: float) -> str:
    """Say what one response is, where the residual variance depends on that."""
    model = fitted.model
    if model.trials.max() > 1:
        return f"These are for a proportion of {fixed(model.trials.mean(), 1).removesuffix('.0')} trials, the average."
    if model.family.name in ("poisson", "negative_binomial") and model.design.offset.any():
        return f"These are for a count whose offset is {fixed(offset) if offset else '0, or one unit of exposure'}."
    return ""
