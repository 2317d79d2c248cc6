"""Put one coefficient into words."""

from mmreport.data.factor import label_text
from mmreport.inference.record import Fitted
from mmreport.model.variables import Term, Variable
from mmreport.present import facts, inline
from mmreport.present.facts import INTERCEPT, Estimate
from mmreport.present.ratios import as_ratio, ratio_name
from mmreport.present.text import code


def describe(fitted: Fitted, estimate: Estimate, level: float) -> str:
    """Return a sentence on one coefficient, in the data's units where its coding allows."""
    name, term = estimate.name, facts.term_of(fitted, estimate.name)
    value, interval = estimate.rounded(estimate.estimate) + facts.on_scale(fitted), estimate.interval
    setting = _setting(fitted, term, name)
    if setting is None:
        claim = f"The intercept is {value}" if name == INTERCEPT else f"The coefficient of {code(name)} is {value}"
    elif ratio_name(fitted):
        ratio, interval = as_ratio(estimate)
        claim = f"{setting}, {_outcome(fitted)} multiplied by {ratio}"
    else:
        sign = "+" if estimate.estimate > 0 else ""
        claim = f"{setting}, the expected {code(fitted.model.response)} changes by {sign}{value}"
    evidence = f"{facts.confidence(level)}\u00a0CI\u00a0{interval}"
    if name == INTERCEPT or any(term.full):  # the mean of a level: that it differs from zero is no finding
        return f"{claim} ({evidence})."
    doubt = " The data leave its direction open." if estimate.conf_low < 0 < estimate.conf_high else ""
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
        return f"With each further unit of {code(name)}" if len(columns) == 1 else None
    if (levels := _treatment_levels(variable)) is None:
        return None
    return f"When {code(_short_name(variable))} is {levels[columns.index(name) + 1]} rather than {levels[0]}"


def _shares_its_source(fitted: Fitted, variable: Variable) -> bool:
    """Whether another predictor must move with this one, as in ``x + I(x^2)``."""
    others = (other for term in fitted.model.terms.values() for other in term.variables if other.name != variable.name)
    return any({*variable.sources} & {*other.sources} for other in others)


def _treatment_levels(variable: Variable) -> list[str] | None:
    """Return a factor's levels, the reference first, if it has treatment contrasts."""
    if variable.levels is None or variable.contrast is None or variable.contrast.name != "treatment":
        return None
    return [code(label_text(level)) for level in variable.levels.tolist()]


def _short_name(variable: Variable) -> str:
    """Call ``factor(year)`` just ``year``."""
    source = variable.sources[0] if variable.sources else ""
    return source if variable.name in (f"factor({source})", f"C({source})") else variable.name


def _outcome(fitted: Fitted) -> str:
    """Name what a ratio multiplies, with its verb."""
    model = fitted.model
    if model.family.name != "binomial":
        return f"the expected {code(model.response)} is"
    event = f"that {code(model.response)} is {code(model.success)}" if model.success is not None else "of a success"
    return f"the odds {event} are" if model.family.link.name == "logit" else f"the probability {event} is"


def _caveat(fitted: Fitted, term: Term) -> str:
    """Say where a term holds that also stands inside an interaction, for it is then no average effect."""
    own = {variable.name for variable in term.variables}
    wider = [other for other in fitted.model.terms.values() if own < {variable.name for variable in other.variables}]
    partners = {v.name: v for other in wider for v in other.variables if v.name not in own}
    if not partners:
        return ""
    return f" Because of an interaction, this holds {inline.join(map(_where_zero, partners.values()))}."


def _where_zero(variable: Variable) -> str:
    name = code(_short_name(variable))
    if not variable.is_factor:
        return f"where {name} is zero"
    if levels := _treatment_levels(variable):
        return f"where {name} is {levels[0]}"
    centred = variable.contrast is not None and abs(variable.contrast.matrix.sum(axis=0)).max() < 1e-9
    return f"on average over the levels of {name}" if centred else f"where the contrasts of {name} are zero"
