"""Sentences about a fit, which claim no more than it supports."""

import math
import platform
from importlib import metadata
from itertools import groupby

import mmreport
from mmreport.inference.record import Fitted
from mmreport.present import effects, facts, labels
from mmreport.present.checks import checks_in_words as checks
from mmreport.present.comparisons import comparison_sentences as comparison
from mmreport.present.comparisons import deletions_sentences as deletions
from mmreport.present.design import grouping
from mmreport.present.equation import equation
from mmreport.present.facts import INTERCEPT, Spread
from mmreport.present.inline import count, fixed, join, percent, significant
from mmreport.present.interval_sentences import bootstrap, icc, r_squared, variance_intervals
from mmreport.present.margins import means_sentences as marginal_means
from mmreport.present.margins import pairwise_sentences as pairwise
from mmreport.present.margins import slopes_sentences as marginal_slopes
from mmreport.present.methods import methods, model
from mmreport.present.power import power_in_words as power
from mmreport.present.processes import magnitudes
from mmreport.present.term_tests import anova_sentences as anova
from mmreport.present.term_tests import hypothesis_sentence as hypothesis
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code, joined

__all__ = [
    "anova",
    "bootstrap",
    "checks",
    "comparison",
    "convergence",
    "data",
    "deletions",
    "equation",
    "estimates",
    "grouping",
    "hypothesis",
    "icc",
    "marginal_means",
    "marginal_slopes",
    "methods",
    "model",
    "pairwise",
    "power",
    "r_squared",
    "residuals",
    "variance_components",
    "variance_intervals",
    "versions",
]

_PACKAGES = ("numpy", "scipy", "pandas", "numba", "formulaic", "plotnine")

_FEW_LEVELS = 5
_FEW_ROWS = 30


def data(fitted: Fitted) -> Text:
    """Say how many rows and groups were fitted, and how many rows were dropped and why."""
    model = fitted.model
    source = f" from {code(model.source)}" if model.source else ""
    groups = [f"{count(size, 'level')} of {code(group)}" for group, size in facts.group_sizes(fitted).items()]
    covering = f", covering {join(groups)}" if groups else ""
    used = f"The model was fitted to {count(fitted.nobs, 'row')}{source}{covering}."
    dropped = model.rows_given - fitted.nobs
    reasons = "; ".join(f"{reason}: {count(rows)}" for reason, rows in model.dropped.items())
    verb = "was" if dropped == 1 else "were"
    lost = f"Of the {count(model.rows_given, 'row')} given, {count(dropped)} {verb} dropped ({reasons})."
    return Text(" ".join([used, lost if dropped else "No rows were dropped.", *model.notes]))


def convergence(fitted: Fitted) -> Text:
    """Give the verdict on the search: whether it reached a maximum, and whether that maximum is singular."""
    if fitted.classic:
        outcome = "gave no warning of failure" if fitted.converged else "warned that the search may have failed"
        singular = ", and called the fit singular" if fitted.singular else ""
        return Text(f"This fit is by lme4's procedure, whose checks {outcome}{singular}. It is not certified.")
    if fitted.unbounded:
        names = join(code(labels.plain(fitted, name)) for name in fitted.unbounded)
        verb = "has" if len(fitted.unbounded) == 1 else "have"
        return Text(f"The fit did not converge, because the data are separated: {names} {verb} no finite estimate.")
    if groups := fitted.separating_groups:
        return Text(f"The fit did not converge, because the data are separated by {join(map(code, groups))}.")
    if not fitted.converged:
        return Text("The fit did not converge. Its estimates are provisional, and should not be reported.")
    if fitted.singular:
        return Text(
            "The fit converged, but it is singular: at least one random effect, or combination of them, has an "
            "estimated variance of zero."
        )
    if not fitted.model.design.random:
        return Text("The fit converged to a maximum of the likelihood.")
    return Text("The fit converged to a maximum of the likelihood, and is not singular.")


def estimates(fitted: Fitted, level: float = 0.95, limit: int = 8, *, df: str = "satterthwaite") -> Block:
    """Put up to `limit` coefficients into words: in the data's units, or as rate or odds ratios.

    They are taken from the terms in turn. The intercept is described only when it is the sole coefficient, and an
    unbounded coefficient never.
    """
    if groups := fitted.separating_groups:
        return Paragraph(Text(f"No coefficient can be read, because the data are separated by {code(groups[0])}."))
    found = facts.estimates(fitted, level, df)
    chosen = [estimate for estimate in found if estimate.name != INTERCEPT] or found
    if not chosen:
        reason = "No fixed effect has a finite estimate." if fitted.unbounded else "The model has no fixed effects."
        return Paragraph(Text(reason))
    items = [Text(effects.describe(fitted, estimate, level)) for estimate in facts.foremost(fitted, chosen, limit)]
    before = _conditions(fitted) if chosen[0].name != INTERCEPT else ""
    after = f"The table gives {count(len(chosen) - limit, 'more coefficient')}." * (len(chosen) > limit)
    body = Bullets(tuple(items)) if len(items) > 1 else Paragraph(items[0])
    return Stack([Paragraph(Text(joined(facts.provisional(fitted), before))), body, Paragraph(Text(after))])


def variance_components(fitted: Fitted) -> Text:
    """Say how much each random effect varies, and how much variation is left over."""
    spreads = facts.spreads(fitted)
    random = [row for row in spreads if row.group in facts.group_sizes(fitted)]
    if not random:
        said = [] if fitted.effects else ["The model has no random effects."]
    elif all(row.term == INTERCEPT for row in random):
        sizes = join(f"{_size(row)} between levels of {code(row.group)}" for row in random)
        said = [f"The standard deviation of the intercept is {sizes}."]
    else:
        said = [_about_group(fitted, group, list(rows)) for group, rows in groupby(random, lambda row: row.group)]
    said += magnitudes(fitted)
    unit = " for a row of weight 1" * fitted.model.weighted
    said += [f"The residual standard deviation is {significant(row.sd)}{unit}." for row in spreads if not row.term]
    if (shape := facts.shape(fitted)) is not None:
        said.append(_shape(fitted, shape))
    if random and (scale := facts.on_scale(fitted)):
        said.append(f"Random effects are{scale}.")
    if any(row.sd == 0 for row in random):
        said.append("An estimate of zero means that these data show no such variation, not that there is none.")
    if few := [code(group) for group, levels in facts.group_sizes(fitted).items() if levels < _FEW_LEVELS]:
        said.append(f"With fewer than {_FEW_LEVELS} levels, the variation of {join(few)} is poorly determined.")
    return Text(joined(*said, facts.provisional(fitted)))


def residuals(fitted: Fitted) -> Text:
    """Say which residuals the plots show, and what to allow for in reading them."""
    if fitted.model.family.name in facts.DISCRETE_FAMILIES:
        said = [
            "Quantile residuals place each response within its fitted distribution, with ties broken at random, so "
            "that they are standard normal under a good model."
        ]
    elif fitted.model.family.name == "gamma":
        said = ["Scaled residuals are relative to the fitted mean, and a gamma model expects them to skew upwards."]
    else:
        said = ["Scaled residuals are in units of the residual standard deviation."]
    sizes = facts.group_sizes(fitted)
    if any(
        row.group in sizes and row.sd and fitted.nobs < _FEW_ROWS * sizes[row.group] for row in facts.spreads(fitted)
    ):
        said.append(
            "Where groups have few rows, expect them to be a little too narrow and to rise slightly with the fitted "
            "value, because the group effects come from the same rows and are shrunk towards zero."
        )
    return Text(" ".join(said))


def versions() -> Text:
    """Name the versions of mmreport, Python and the packages that the results rest on."""
    packages = join(f"{name}\u00a0{metadata.version(name)}" for name in _PACKAGES)
    python = platform.python_version()
    return Text(f"The results were computed by mmreport {mmreport.__version__} on Python {python}, with {packages}.")


def _conditions(fitted: Fitted) -> str:
    """Say what is held equal in the comparison that a coefficient makes."""
    model = fitted.model
    terms = {facts.term_of(fitted, name).label for name in fitted.fixef.index}
    held = ["the other predictors"] * (len(terms - {INTERCEPT}) > 1)
    held += ["the offset"] * bool(model.design.offset.any())
    held += ["the random effects"] * bool(model.design.random and model.family.link.name != "identity")
    return f"Each comparison holds {join(held)} constant." if held else ""


def _shape(fitted: Fitted, shape: float) -> str:
    if math.isinf(shape):
        return "The shape has no finite estimate, because the counts vary no more than Poisson counts."
    if fitted.model.family.name == "gamma":
        return f"The shape is {significant(shape)}, a residual coefficient of variation of {percent(fitted.sigma)}."
    return f"The shape is {significant(shape)}; the smaller it is, the more the counts vary beyond Poisson counts."


def _size(row: Spread) -> str:
    return "unbounded" if math.isinf(row.sd) else significant(row.sd)


def _about_group(fitted: Fitted, group: str, rows: list[Spread]) -> str:
    sizes = join(f"{_size(row)} for {labels.effect_name(fitted, row.term)}" for row in rows)
    said = f"Between levels of {code(group)}, the standard deviation is {sizes}."
    known = [value for row in rows for value in row.correlations.values() if value and not math.isnan(value)]
    return f"{said} Their correlation is {fixed(known[0])}." if len(rows) == 2 and known else said
