"""Put one coefficient into words."""

import numpy as np

from mmreport.data.factor import label_text
from mmreport.inference.means import response_link
from mmreport.inference.record import Fitted
from mmreport.model.variables import Term, Variable
from mmreport.present import facts, inline, labels
from mmreport.present.facts import INTERCEPT, Estimate
from mmreport.present.margins import response_name
from mmreport.present.ratios import as_ratio, ratio_name
from mmreport.present.text import code


def describe(fitted: Fitted, estimate: Estimate, level: float) -> str:
    """Return a sentence on one coefficient, in the data's units where its coding allows."""
    name, term = estimate.name, facts.term_of(fitted, estimate.name)
    value, interval = estimate.rounded(estimate.estimate) + facts.on_scale(fitted), estimate.interval
    setting = _setting(fitted, term, name)
    if setting is None:
        subject = "intercept" if name == INTERCEPT else f"coefficient of {code(labels.plain(fitted, name))}"
        claim = f"The {subject} is {value}"
    elif outcome := _multiplied(fitted):
        ratio, interval = as_ratio(estimate)
        claim = f"{setting}, {outcome} multiplied by {ratio}"
    else:
        sign = "+" if estimate.estimate > 0 else ""
        claim = f"{setting}, {_shifted(fitted)} changes by {sign}{estimate.rounded(estimate.estimate)}"
    evidence = f"{facts.confidence(level)}\u00a0CI\u00a0{interval}"
    if name == INTERCEPT or any(term.full):  # the mean of a level: that it differs from zero is no finding
        return f"{claim} ({evidence})."
    doubt = " The data leave its direction open." if estimate.conf_low < 0 < estimate.conf_high else ""
    if setting and not doubt and fitted.model.family.link.name == "inverse":
        doubt = f" The mean itself {'falls' if estimate.estimate > 0 else 'rises'}."
    return f"{claim} ({evidence}; {inline.p_value(estimate.p_value)}).{doubt}{_caveat(fitted, term)}"


def _setting(fitted: Fitted, term: Term, name: str) -> str | None:
    """Say which comparison a coefficient makes, if it is a plain slope or a difference from a reference level."""
    columns = fitted.model.design.columns[term.columns]
    if len(term.variables) != 1 or any(term.full) or {*columns} & {*fitted.redundant}:
        return None
    (variable,) = term.variables
    if _shares_its_source(fitted, variable):
        return None
    if not variable.is_factor:
        return _step(fitted, variable, name) if len(columns) == 1 else None
    if not (levels := [*map(code, labels.treatment_levels(variable))]):
        return None
    return f"When {code(labels.short_name(variable))} is {levels[columns.index(name) + 1]} rather than {levels[0]}"


def _shares_its_source(fitted: Fitted, variable: Variable) -> bool:
    """Whether another predictor must move with this one, as in ``x + I(x^2)``."""
    others = (other for term in fitted.model.terms.values() for other in term.variables if other.name != variable.name)
    return any({*variable.sources} & {*other.sources} for other in others)


def _step(fitted: Fitted, variable: Variable, name: str) -> str:
    """Say what one unit of a numeric column is in the data."""
    model = fitted.model
    column = model.design.x[model.design.columns.index(name)]
    if np.ptp(column) == 1 and len(ends := np.unique(column)) == 2:
        return f"When {code(name)} is {label_text(ends[1])} rather than {label_text(ends[0])}"
    source = facts.numeric_source(model, variable)
    if source is not None and (linear := facts.rescaling(source, column)):
        noun, unit = "day" if variable.sources[0] in model.dates else "unit", linear[1]
        size = (
            noun if unit == 1 else f"{inline.count(int(unit)) if unit % 1 == 0 else inline.significant(unit)} {noun}s"
        )
        return f"With each further {size} of {code(variable.sources[0])}"
    if variable.node.calls("log", "log2", "log10") and len(variable.node.args) == 1 and not variable.node.options:
        factor = {"log": "e (2.72)", "log2": "2", "log10": "10"}[variable.node.value]
        return f"When {code(variable.node.args[0].label)} is multiplied by {factor}"
    return f"With each further unit of {code(name)}"


def _multiplied(fitted: Fitted) -> str | None:
    """Name what the exponential of a coefficient multiplies, with its verb."""
    if fitted.model.family.link.name == "logit":
        return f"the odds {facts.event(fitted)} are"
    if ratio_name(fitted):
        return f"the expected {code(facts.response(fitted))} is"
    return f"the geometric mean of {code(response_name(fitted))} is" if response_link(fitted).name == "log" else None


def _shifted(fitted: Fitted) -> str:
    """Name what a coefficient adds to."""
    expected, link = f"the expected {code(facts.response(fitted))}", fitted.model.family.link.name
    if fitted.model.family.name == "binomial":
        return f"the {link.replace('cloglog', 'complementary log-log')} of the probability {facts.event(fitted)}"
    return f"the reciprocal of {expected}" if link == "inverse" else expected


def _caveat(fitted: Fitted, term: Term) -> str:
    """Say where a term holds that also stands inside an interaction, for it is then no average effect."""
    own = {variable.name for variable in term.variables}
    wider = [other for other in fitted.model.terms.values() if own < {variable.name for variable in other.variables}]
    partners = {v.name: v for other in wider for v in other.variables if v.name not in own}
    if not partners:
        return ""
    return f" Because of an interaction, this holds {inline.join(map(_where_zero, partners.values()))}."


def _where_zero(variable: Variable) -> str:
    name = code(labels.short_name(variable))
    if not variable.is_factor:
        return f"where {name} is zero"
    if levels := labels.treatment_levels(variable):
        return f"where {name} is {code(levels[0])}"
    centred = variable.contrast is not None and abs(variable.contrast.matrix.sum(axis=0)).max() < 1e-9
    return f"on average over the levels of {name}" if centred else f"where the contrasts of {name} are zero"
