"""Put one coefficient into words."""

import re

from mmreport.inference.record import Fitted
from mmreport.present import facts, inline
from mmreport.present.facts import INTERCEPT, Estimate
from mmreport.present.ratios import as_ratio, ratio_name
from mmreport.present.text import code

_TREATMENT = re.compile(r"(?P<factor>[^\[]+)\[T\.(?P<level>.*)\]", re.DOTALL)
_INTERACTION = re.compile(r":(?![^\[(]*[\])])")  # a colon outside brackets


def parts(name: str) -> list[str]:
    """Split an interaction's name into the columns that it multiplies."""
    return _INTERACTION.split(name)


def describe(fitted: Fitted, estimate: Estimate, level: float) -> str:
    """Return a sentence on one coefficient, in the data's units where its coding allows."""
    ratio, interval = as_ratio(estimate)
    name, is_ratio = estimate.name, ratio_name(fitted) is not None
    setting = _setting(fitted, name)
    if setting is None:
        what = "The intercept" if name == INTERCEPT else f"The coefficient of {code(name)}"
        claim, interval = f"{what} is {estimate.rounded(estimate.estimate)}{facts.on_scale(fitted)}", estimate.interval
    elif is_ratio:
        claim = f"{setting}, {_outcome(fitted)} multiplied by {ratio}"
    else:
        change = f"changes by {'+' * (estimate.estimate > 0)}{estimate.rounded(estimate.estimate)}"
        change += facts.on_scale(fitted)
        claim, interval = f"{setting}, the expected {code(fitted.model.response)} {change}", estimate.interval
    evidence = f"{facts.confidence(level)} CI {interval}"
    if name == INTERCEPT:
        return f"{claim} ({evidence})."
    doubt = " The data leave its direction open." if estimate.conf_low < 0 < estimate.conf_high else ""
    return f"{claim} ({evidence}; {inline.p_value(estimate.p_value)}).{_caveat(fitted, name)}{doubt}"


def _setting(fitted: Fitted, name: str) -> str | None:
    """Say which comparison a coefficient makes, if it is a plain slope or a difference from a reference level."""
    frame = fitted.model.frame
    if name == INTERCEPT or len(parts(name)) > 1:
        return None
    if name in frame.columns:
        in_other_terms = any(f"({name}" in other for other in fitted.fixef.index)  # as in x + I(x^2)
        return None if in_other_terms else f"With each further unit of {code(name)}"
    contrast = _TREATMENT.fullmatch(name)
    if contrast is None:
        return None
    column = contrast["factor"]
    if column not in frame.columns:
        column = re.sub(r"^(?:C|factor)\((.*)\)$", r"\1", column).strip("`")
    reference = _reference_level(fitted, contrast["factor"], column)
    return reference and f"When {code(column)} is {code(contrast['level'])} rather than {code(reference)}"


def _reference_level(fitted: Fitted, factor: str, column: str) -> str | None:
    """Read the reference from the rows in which all of the factor's own columns are zero."""
    design, frame = fitted.model.design, fitted.model.frame
    own = [k for k, name in enumerate(design.columns) if name.startswith(f"{factor}[T.") and len(parts(name)) == 1]
    aliased = any(design.columns[k] in fitted.redundant for k in own)  # a dropped level joins the reference
    if column not in frame.columns or aliased:
        return None
    levels = frame[column][~design.x[own].any(axis=0)].unique()
    if len(levels) != 1:
        return None
    return str(levels[0]).removesuffix(".0") if isinstance(levels[0], float) else str(levels[0])


def _outcome(fitted: Fitted) -> str:
    """Name what a ratio multiplies, with its verb."""
    model = fitted.model
    if model.family.name != "binomial":
        return f"the expected {code(model.response)} is"
    event = f"that {code(model.response)} is {code(model.success)}" if model.success is not None else "of a success"
    return f"the odds {event} are" if model.family.link.name == "logit" else f"the probability {event} is"


def _caveat(fitted: Fitted, name: str) -> str:
    """Warn that a term inside an interaction is not an average effect."""
    interactions = [columns for columns in map(parts, fitted.fixef.index) if {*parts(name)} < {*columns}]
    others = [column for columns in interactions for column in columns if column not in parts(name)]
    partners = dict.fromkeys(column.partition("[")[0] for column in others)
    if not partners:
        return ""
    verb = "is" if len(partners) == 1 else "are"
    return f" This holds where {inline.join(map(code, partners))} {verb} coded as zero, because of an interaction."
