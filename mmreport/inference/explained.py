"""How the variance divides among fixed effects, groups and the residual: R² and intraclass correlations."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.effects import Effects
from mmreport.inference.engine import is_gaussian, problem_for
from mmreport.inference.parameters import refuse_separated
from mmreport.inference.record import Fitted

_LATENT = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}  # the variance of each link's error


def variance_partition(fitted: Fitted, offset: float = 0.0) -> pd.DataFrame:
    """The variance from each source on the scale of the link, and its share of the total."""
    fixed, groups, residual = _variances(fitted, offset)
    rows = [("fixed", None, fixed), *(("random", *each) for each in groups.items()), ("residual", None, residual)]
    table = pd.DataFrame(rows, columns=["source", "group", "variance"])
    return table.assign(share=table["variance"] / table["variance"].sum())


def r_squared(fitted: Fitted, offset: float = 0.0) -> pd.Series:
    """The share of the fixed effects alone, and with the random effects."""
    fixed, groups, residual = _variances(fitted, offset)
    explained = np.array([fixed, fixed + sum(groups.values())])
    return pd.Series(explained / (explained[1] + residual), ["marginal", "conditional"], name="r_squared")


def icc(fitted: Fitted, by_group: bool = False, offset: float = 0.0) -> pd.Series:
    """The share of the random effects, in what the fixed effects leave and in the whole."""
    if not fitted.model.design.random:
        raise ModelError("An intraclass correlation needs groups. Add a random term, such as (1 | group).")
    fixed, groups, residual = _variances(fitted, offset)
    random = sum(groups.values())
    if by_group:
        return pd.Series(groups, dtype=float, name="icc").rename_axis("group") / (random + residual)
    return pd.Series(random / (random + residual + np.array([0, fixed])), ["adjusted", "unadjusted"], name="icc")


def _variances(fitted: Fitted, offset: float) -> tuple[float, dict[str, float], float]:
    """The variance of the fixed part, of each grouping factor and of the residual."""
    refuse_separated(fitted, "there is no finite variance to divide")
    if not isinstance(offset, Real) or not math.isfinite(offset):
        raise ModelError(f"The offset must be one number, such as the log of a typical exposure, not {offset!r}.")
    groups, by_row = _random_variances(fitted)
    fixed = float(np.var(fitted.coefficients @ fitted.model.design.x, ddof=1)) if _has_predictors(fitted) else 0.0
    return fixed, groups, _distribution_variance(fitted, offset) + by_row


def _has_predictors(fitted: Fitted) -> bool:
    return bool(np.ptp(fitted.model.design.x, axis=1).any())


def _mean_variance(effects: Effects) -> float:
    """The variance of a term's part of a row, averaged over the rows."""
    return float(effects.row_variances(effects.term).mean())


def _is_by_row(fitted: Fitted, effects: Effects) -> bool:
    return effects.term.is_grouping and effects.term.n_levels == fitted.nobs and not is_gaussian(fitted.model)


def _random_variances(fitted: Fitted) -> tuple[dict[str, float], float]:
    """Each grouping factor's variance; and apart, that of terms with a level for each row, which is overdispersion."""
    groups, by_row = dict[str, float](), 0.0
    for each in fitted.effects:
        if _is_by_row(fitted, each):
            by_row += _mean_variance(each)
        else:
            groups[each.term.group] = groups.get(each.term.group, 0.0) + _mean_variance(each)
    return groups, by_row


def _distribution_variance(fitted: Fitted, offset: float) -> float:
    """The variance of the response about its mean, carried to the scale of the link."""
    model = fitted.model
    match model.family.name, model.family.link.name:
        case "gaussian", _ if not model.family.has_scale:  # Higgins and Thompson's typical variance: the ICC is then I²
            total = model.weights.sum()
            return float((fitted.nobs - 1) * total / (total**2 - model.weights @ model.weights))
        case "gaussian", _:
            return fitted.dispersion
        case "binomial", link:
            return _LATENT[link] / float(model.trials.mean())
        case "gamma", "log":
            return math.log1p(fitted.dispersion)
        case "gamma", _:
            return fitted.dispersion / float(model.y.mean()) ** 2
    extra = fitted.dispersion if fitted.shape else 0.0
    return float(np.logaddexp(math.log1p(extra), -_log_mean_count(fitted) - offset))


def _log_mean_count(fitted: Fitted) -> float:
    """The log of the mean count over all groups at an offset of zero, from the model with no predictors.

    Random slopes are taken at their columns' means, so that the result does not depend on where zero lies.
    """
    design = replace(fitted.model.design, columns=("Intercept",), x=np.ones((1, fitted.nobs)))
    model = replace(fitted.model, design=design)
    null = Fitted.search(model, replace(fitted.method, procedure=None), problem_for(model), fitted)
    variance = sum(_central_variance(each) for each in null.effects if not _is_by_row(null, each))
    return float(null.coefficients[0] + variance / 2)


def _central_variance(effects: Effects) -> float:
    if not effects.term.is_grouping:
        return _mean_variance(effects)
    return float(np.square(effects.factor.T @ effects.term.values.mean(axis=1)).sum())
