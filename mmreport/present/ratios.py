"""Coefficients under a log or logit link, read as ratios."""

import math

from mmreport.inference.record import Fitted
from mmreport.present.facts import Estimate
from mmreport.present.inline import Number, decimals_for, fixed, significant, to_place

_LARGEST_LOGARITHM = 700


def ratio_name(fitted: Fitted) -> str | None:
    """Name what the exponential of a coefficient is, or return None if it is nothing in particular."""
    family = fitted.model.family
    of_means = {"binomial": "risk ratio", "poisson": "rate ratio", "negative_binomial": "rate ratio"}
    return {"logit": "odds ratio", "log": of_means.get(family.name, "ratio of means")}.get(family.link.name)


def as_ratio(estimate: Estimate) -> tuple[Number, str]:
    """Return the ratio and its interval, with enough digits to tell 1.00025 per metre from 1."""
    logarithms = (estimate.estimate, estimate.conf_low, estimate.conf_high)
    values = [math.inf if value > _LARGEST_LOGARITHM else math.exp(value) for value in logarithms]
    if estimate.conf_high - estimate.conf_low < 1 and 1e-3 < values[0] < 1e6:
        place = max(decimals_for(values[2] - values[1], 2), decimals_for(values[0], 2), 2 * (values[0] < 10))
        ratio, low, high = (to_place(value, place) for value in values)
    else:
        ratio, low, high = (fixed(value, 2) if 0.1 <= value < 10 else significant(value, 2) for value in values)
    return ratio, f"{low} to {high}"
